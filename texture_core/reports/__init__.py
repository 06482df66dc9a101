"""What people take away: exports, pages and pictures."""
