"""Label tables: reading them as text, and finding the images that their rows name."""
