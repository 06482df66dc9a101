"""From an image file to planes of gray values."""
