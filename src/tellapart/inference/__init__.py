"""Integrals and maxima over a model's parameters, for any likelihood."""
