"""Ways to look for the best design."""
