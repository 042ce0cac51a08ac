"""Sessions of bandit problems."""
