"""Labels from tables, arrays and folder names."""
