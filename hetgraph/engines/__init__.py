"""Engines sum the paths of a meta-path and keep each node's top k. All give the same answer."""
