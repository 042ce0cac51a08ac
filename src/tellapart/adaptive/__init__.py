"""Experiments that choose each design from the responses so far."""
