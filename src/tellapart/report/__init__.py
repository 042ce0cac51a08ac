"""Results for people to read: in words and tables, and as a page."""
