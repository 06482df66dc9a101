"""Image formats and label tables."""
