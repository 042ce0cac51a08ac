"""Sessions of independent trials."""
