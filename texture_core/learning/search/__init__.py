"""Similar images and duplicates."""
