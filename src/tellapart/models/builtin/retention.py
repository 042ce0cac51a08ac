"""The six retention curves of Myung and Pitt (2009): the chance of recall after a lag."""

import numpy as np

from tellapart.core.arrays import Array


def power(lag: Array, a: Array, b: Array) -> Array:
    return a * (lag + 1) ** -b


def exponential(lag: Array, a: Array, b: Array) -> Array:
    return a * np.exp(-b * lag)


def hyperbolic(lag: Array, a: Array, b: Array) -> Array:
    return a / (a + lag**b)


def power_asymptote(lag: Array, a: Array, b: Array, c: Array) -> Array:
    return power(lag, a, b) + c


def exponential_asymptote(lag: Array, a: Array, b: Array, c: Array) -> Array:
    return exponential(lag, a, b) + c


def exponential_exponent(lag: Array, a: Array, b: Array, c: Array) -> Array:
    return exponential(lag**c, a, b)


_TWO = {"a": "uniform(0, 1)", "b": "uniform(0, 3)"}
_THREE = _TWO | {"c": "uniform(0, 1)"}

MODELS = {
    "power": (power, _TWO),
    "exponential": (exponential, _TWO),
    "hyperbolic": (hyperbolic, _TWO),
    "power_asymptote": (power_asymptote, _THREE, "a + c <= 1"),
    "exponential_asymptote": (exponential_asymptote, _THREE, "a + c <= 1"),
    "exponential_exponent": (exponential_exponent, _THREE),
}
