"""Recommendation on heterogeneous networks."""
