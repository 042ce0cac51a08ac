"""Psychometric functions: the chance of a correct response, from `guess` up to 1 - `lapse`."""

import numpy as np
from scipy.special import expit, ndtr

from tellapart.core.arrays import Array


def logistic(stimulus: Array, threshold: Array, slope: Array, guess: Array, lapse: Array) -> Array:
    return guess + (1 - guess - lapse) * expit(slope * (stimulus - threshold))


def weibull(stimulus: Array, threshold: Array, slope: Array, guess: Array, lapse: Array) -> Array:
    """For a stimulus on a log scale, such as decibels."""
    # Past these bounds the result is the same, and the exponentials are many times slower.
    rate = np.exp(np.clip(slope * (stimulus - threshold), -40, 4))
    return guess + (1 - guess - lapse) * (1 - np.exp(-rate))


def probit(stimulus: Array, threshold: Array, slope: Array, guess: Array, lapse: Array) -> Array:
    return guess + (1 - guess - lapse) * ndtr(slope * (stimulus - threshold))


_PRIORS = {
    "threshold": "uniform(-40, 0)",
    "slope": "loguniform(0.05, 5)",
    "guess": 0.5,
    "lapse": 0.02,
}

MODELS = {f.__name__: (f, _PRIORS) for f in (logistic, weibull, probit)}

RANGES = {"stimulus": {"min": -40, "max": 0, "step": 0.5}}
