"""A store as users open it: its tables, search and audit."""
