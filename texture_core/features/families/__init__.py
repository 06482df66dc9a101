"""The built-in feature families, one file each."""
