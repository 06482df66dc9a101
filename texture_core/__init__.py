"""Classify and index collections of grayscale images by texture and shape."""
