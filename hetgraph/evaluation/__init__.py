"""Cross-validation, tuning and comparison."""
