"""The diffusion model of a choice and its response time in seconds (Ratcliff 1978).

Noise is 1 and the start is midway, so the time is independent of the choice. Both functions work
in units in which the bounds are at -1 and 1.
"""

import numpy as np
from scipy.special import expit

from tellapart.core.arrays import Array
from tellapart.models.density import Density

_SERIES_MEET = 2 / np.pi
"""The time at which the series for short and for long times converge equally fast."""
_LEAST_TIME = 1e-30
"""Stands for any time up to 0, where the density is 0."""
_UNDERFLOW = 500
"""exp(-500) is lost beside any other term here. Smaller exponentials are only slower."""
_LEAST_DRIFT = 1e-4
"""Keeps an inverse Gaussian's mean finite. It changes the density by about one part in 1e8."""


def log_density(
    correct: Array,
    rt: Array,
    coherence: Array,
    gain: Array,
    boundary: Array,
    delay: Array,
    lapse: Array,
    longest: Array,
) -> Array:
    drift, unit = gain * coherence * boundary / 2, (boundary / 2) ** 2
    time = np.maximum((rt - delay) / unit, _LEAST_TIME)
    by_drift = (2 * correct - 1) * drift - drift**2 / 2 * time  # Girsanov's theorem.
    exponent, factor = _exit_density(time)
    decided = np.log((1 - lapse) / (2 * unit)) + by_drift + exponent
    guessed = np.where((rt >= 0) & (rt <= longest), np.log(lapse / (2 * longest)), -np.inf)
    # log(factor e^decided + e^guessed), with the greater exponent taken out.
    lesser = np.exp(-np.minimum(np.abs(decided - guessed), _UNDERFLOW))
    total = np.where(decided > guessed, factor + lesser, factor * lesser + 1)
    return np.maximum(decided, guessed) + np.log(total)


def sample(
    rng: np.random.Generator,
    coherence: Array,
    gain: Array,
    boundary: Array,
    delay: Array,
    lapse: Array,
    longest: Array,
) -> dict[str, Array]:
    drift, unit = gain * coherence * boundary / 2, (boundary / 2) ** 2
    for_lapse, for_choice, for_guess = rng.random((3, *drift.shape))
    is_guess = for_lapse < lapse
    return {
        "correct": for_choice < np.where(is_guess, 0.5, expit(2 * drift)),
        "rt": np.where(is_guess, longest * for_guess, delay + unit * _exit_times(rng, drift)),
    }


def _exit_density(time: Array) -> tuple[Array, Array]:
    """Of reaching either bound with no drift, as an exponent and the factor of its exponential.

    It takes three terms of the faster of the two series of Navarro and Fuss (2009). The fourth is
    below 1e-15 of the first.
    """
    rate = np.maximum(4 / time, np.pi**2 * time)
    shortness = np.maximum(_SERIES_MEET / time, 1)
    ratio = np.exp(-np.minimum(rate, _UNDERFLOW / 3))
    series = 1 - ratio * (3 - 5 * ratio * ratio)
    return -rate / 8, np.pi / 2 * shortness * np.sqrt(shortness) * series


def _exit_times(rng: np.random.Generator, drift: Array) -> Array:
    """By rejection from the time to reach a single bound, which accepts at least half."""
    mean = 1 / np.maximum(np.abs(drift).ravel(), _LEAST_DRIFT)
    times = np.empty(drift.size)
    pending = np.arange(drift.size)
    while len(pending):
        time = times[pending] = rng.wald(mean[pending], 1)
        exponent, factor = _exit_density(time)
        log_envelope = np.log(2 / np.pi / time**3) / 2 - 1 / (2 * time)
        pending = pending[rng.random(len(time)) > factor * np.exp(exponent - log_envelope)]
    return times.reshape(drift.shape)


_PRIORS = {
    "gain": "lognormal(2, 0.7)",
    "boundary": "lognormal(0.4, 0.4)",
    "delay": "uniform(0.1, 0.6)",
    "lapse": "beta(1, 30)",
    "longest": 5.0,
}

_SUPPORT = {"correct": [0, 1], "rt": {"min": 0}}

MODELS = {"diffusion": (Density(log_density, sample), _PRIORS, None, _SUPPORT)}

RANGES = {"coherence": {"min": 0, "max": 0.5, "step": 0.02}}
