"""What several families compute from an image, and share."""
