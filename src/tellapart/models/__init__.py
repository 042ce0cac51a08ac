"""Priors, the kinds of model, and the built-in models."""
