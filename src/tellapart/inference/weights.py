"""Arithmetic on log weights."""

import numpy as np

from tellapart.core.arrays import Array


def log_sum(log_values: Array) -> Array:
    """log sum exp over the first axis, which is short."""
    if len(log_values) == 1:
        return log_values[0]
    top = log_values.max(axis=0)
    # The floor changes no sum, and spares exp its slow path for results that underflow.
    below = np.maximum(log_values - np.maximum(top, np.finfo(top.dtype).min), -80)
    return top + np.log(np.exp(below).sum(axis=0))


def normalised(log_weight: Array) -> Array:
    shifted = log_weight - log_weight.max()
    return shifted - np.log(np.exp(shifted).sum())


def relative(log_weight: Array) -> Array:
    """Weights, scaled so that the greatest along the last axis is 1."""
    return np.exp(log_weight - log_weight.max(axis=-1, keepdims=True))


def effective_size(log_weight: Array) -> Array:
    """How many equal weights the ones along the last axis are worth."""
    weight = relative(log_weight)
    return weight.sum(axis=-1) ** 2 / (weight**2).sum(axis=-1)
