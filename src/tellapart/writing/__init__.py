"""Files that tellapart writes."""
