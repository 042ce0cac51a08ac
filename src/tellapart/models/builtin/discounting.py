"""Delay discounting: the chance of choosing the later of two rewards."""

import numpy as np

from tellapart.core.arrays import Array


def hyperbolic_discounting(
    sooner: Array,
    sooner_delay: Array,
    later: Array,
    later_delay: Array,
    k: Array,
    tau: Array,
    lapse: Array,
) -> Array:
    return _choice(later / (1 + k * later_delay) - sooner / (1 + k * sooner_delay), tau, lapse)


def exponential_discounting(
    sooner: Array,
    sooner_delay: Array,
    later: Array,
    later_delay: Array,
    k: Array,
    tau: Array,
    lapse: Array,
) -> Array:
    return _choice(
        later * np.exp(-k * later_delay) - sooner * np.exp(-k * sooner_delay), tau, lapse
    )


def _choice(advantage: Array, tau: Array, lapse: Array) -> Array:
    # SciPy's expit is several times slower.
    return lapse + (1 - 2 * lapse) / (1 + np.exp(np.clip(-tau * advantage, -500, 500)))


# Without lapses one slip of the finger would outweigh every other choice.
_PRIORS = {"k": "loguniform(1e-5, 1)", "tau": "loguniform(0.01, 10)", "lapse": 0.01}

MODELS = {
    "hyperbolic_discounting": (hyperbolic_discounting, _PRIORS),
    "exponential_discounting": (exponential_discounting, _PRIORS),
}

RANGES = {
    "sooner": {"min": 2, "max": 98, "step": 2},
    "sooner_delay": [0],
    "later": [100],
    "later_delay": [1, 2, 3, 5, 7, 14, 21, 30, 60, 90, 180, 270, 365, 730, 1825, 3650],
}
