"""Sequential Monte Carlo from the prior to a posterior that has several modes or a thin ridge."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp

from tellapart.core.arrays import Array
from tellapart.core.randomness import systematic
from tellapart.inference.linear import LOG_ZERO, RULED_OUT
from tellapart.inference.nodes import log_normal_density
from tellapart.inference.weights import relative

_ISLANDS, _PARTICLES, _MOVES = 12, 400, 12
_MOST_TEMPERATURES = 300


def temper(
    log_likelihood: Callable[[Array], Array], axes: int, rng: np.random.Generator
) -> tuple[Array, Array, float]:
    """Points z, log weights that sum to the evidence under a standard normal, and its log's error.

    Islands of particles never mix, so the scatter of their estimates shows the error.
    """
    z = rng.standard_normal((_ISLANDS, _PARTICLES, axes))
    islands = np.arange(_ISLANDS)[:, None]
    height = log_likelihood(z)
    log_evidence = np.zeros(_ISLANDS)
    power = 0.0
    stride = 0.5
    for _ in range(_MOST_TEMPERATURES):
        rise = _greatest_rise(height, 1 - power)
        log_weight = np.where(height > RULED_OUT, rise * height, LOG_ZERO)
        log_evidence += logsumexp(log_weight, axis=1) - math.log(_PARTICLES)
        weight = relative(log_weight)
        kept = np.array([systematic(row, _PARTICLES, rng.random()) for row in weight])
        z = z[islands, kept]
        height = height[islands, kept]
        power = power + rise
        for _ in range(_MOVES):
            # Differential evolution: a stride of 1 jumps between modes.
            ends = z[islands, rng.integers(_PARTICLES, size=(2, *height.shape))]
            strides = stride * np.exp(rng.standard_normal(height.shape))
            strides[rng.random(height.shape) < 0.1] = 1
            tried = z + strides[..., None] * (ends[0] - ends[1])
            new = log_likelihood(tried)
            gain = power * (new - height) + log_normal_density(tried) - log_normal_density(z)
            taken = (gain > -rng.standard_exponential(height.shape)) & (new > RULED_OUT)
            z[taken], height[taken] = tried[taken], new[taken]
            stride *= math.exp(taken.mean() - 0.35)
        if power > 1 - 1e-12:
            break
    evidence = relative(log_evidence)
    error = evidence.std(ddof=1) / evidence.mean() / math.sqrt(_ISLANDS)
    log_weight = np.repeat(log_evidence, _PARTICLES) - math.log(height.size)
    return z.reshape(-1, axes), log_weight, error if power > 1 - 1e-12 else math.inf


def _greatest_rise(height: Array, most: float) -> float:
    """The step in the likelihood's power that leaves the weights worth 70% of the particles."""
    below = height[height >= min(RULED_OUT, height.max())] - height.max()
    while (weight := np.exp(most * below)).mean() ** 2 < 0.7 * (weight**2).mean():
        most *= 0.7
    return most
