"""Nested sampling (Skilling 2006), for a posterior that has steps, several modes or a thin ridge.

Particles from the prior are held above a floor in the likelihood, which rises level by level. They
move by differential evolution (ter Braak 2006). Unlike tempering, this goes on closing in where a
narrow peak stands on a broad base.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from tellapart.core.arrays import Array
from tellapart.core.randomness import systematic
from tellapart.inference.importance import sample
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import LOG_ZERO
from tellapart.inference.mixture import Mixture, fit_mixture
from tellapart.inference.nodes import log_normal_density
from tellapart.inference.posterior import BLOCKS, SAMPLING, Posterior
from tellapart.models.prior import Prior

_ISLANDS = BLOCKS
"""Populations that never mix, so that the scatter of their estimates shows the error."""
_PARTICLES = 192
_LEFT_BEHIND = 120
"""At each level, so that the volume above the floor falls by about one nat."""
_MOVES = 10
"""Metropolis steps at each level, which leave few copies of a resampled particle."""
_MOST_LEVELS = 200
_NEGLIGIBLE = 8
"""The search ends when the evidence above the floor is this many nats under that below it."""
_POINTS_A_LEVEL = 2048
_MOST_COMPONENTS = 48
"""Of the proposal that the levels make. Its cost grows as their square."""
_ACCEPTANCE = 0.35
"""The stride is tuned to this."""
_JUMPS = 0.1
"""The share of moves with a stride of 1, which carries a particle from one mode to another."""
_REACH = 4.0
"""In z, past the farthest particle. Models are spared values beyond it."""


def nested_sample(likelihood: Likelihood, prior: Prior, rng: np.random.Generator) -> Posterior:
    """One data set's posterior.

    The levels also make a proposal that spans every scale from the prior's to the peak's. Where
    that suits, importance sampling from it is the more precise.
    """
    islands = sample_islands(likelihood, prior, rng)
    found = islands.draws(_ISLANDS * _PARTICLES, rng)
    axes = len(prior.axes)
    z = np.hstack([*islands.z.reshape(_ISLANDS, -1, _PARTICLES, axes)])  # [levels, points, axes]
    z = z[:: math.ceil(len(z) / _MOST_COMPONENTS)]
    by_level = fit_mixture(z, 1, rng)
    proposal = Mixture.of(by_level.centre.swapaxes(0, 1), by_level.root.swapaxes(0, 1))
    (sampled,) = sample(likelihood, prior, proposal, _POINTS_A_LEVEL * len(z), rng)
    return sampled if sampled.is_better_than(found) else found


def sample_islands(
    likelihood: Likelihood,
    prior: Prior,
    rng: np.random.Generator,
    spread: float = 1.0,
) -> Posterior:
    """Every particle of one data set, island by island, and within each level by level.

    The particles may `spread` wider than the prior, which their weights undo.
    """

    def log_likelihood(tried: Array) -> Array:
        farthest = np.abs(z).max() + _REACH
        near = tried.clip(-farthest, farthest)
        theta, tilt = prior.from_normal(near.reshape(1, -1, len(prior.axes)))
        return np.maximum(likelihood.paired(theta) + tilt, LOG_ZERO).reshape(z.shape[:-1])

    z = spread * rng.standard_normal((_ISLANDS, _PARTICLES, len(prior.axes)))
    fit = log_likelihood(z)
    islands = np.arange(_ISLANDS)[:, None]
    log_share = np.full((_ISLANDS, 1), -math.log(_PARTICLES))  # Of the prior, for each particle.
    log_evidence = np.full(_ISLANDS, LOG_ZERO)
    levels = []
    stride = 0.5
    for level in range(1, _MOST_LEVELS + 1):
        ranked = np.sort(fit, axis=1)
        above = logsumexp(fit + log_share, axis=1)
        is_flat = ranked[:, 0] == ranked[:, -1]
        has_ended = np.all(is_flat | (above < log_evidence - _NEGLIGIBLE))
        floor = np.minimum(np.nextafter(ranked[:, [_LEFT_BEHIND]], np.inf), ranked[:, -1:])
        goes_on = (fit >= floor) & (not has_ended and level < _MOST_LEVELS)
        log_weight = np.where(goes_on, LOG_ZERO, fit + log_share)
        levels.append((z, fit, log_weight))
        log_evidence = np.logaddexp(log_evidence, logsumexp(log_weight, axis=1))
        if not goes_on.any():
            break
        log_share = log_share + np.log(goes_on.mean(axis=1, keepdims=True))
        kept = np.array([systematic(row, _PARTICLES, rng.random()) for row in goes_on])
        z = z[islands, kept]
        fit = fit[islands, kept]
        for _ in range(_MOVES):
            tried = z + _differences(z, stride, rng)
            new = log_likelihood(tried)
            gain = log_normal_density(tried / spread) - log_normal_density(z / spread)
            taken = (gain > -rng.standard_exponential(fit.shape)) & (new >= floor)
            z[taken] = tried[taken]
            fit[taken] = new[taken]
            stride *= math.exp(taken.mean() - _ACCEPTANCE)
    z, fit, log_weight = (np.hstack(each) for each in zip(*levels, strict=True))
    z = z.reshape(fit.size, -1)
    log_spread_density = log_normal_density(z / spread) - len(prior.axes) * math.log(spread)
    log_weight = log_weight.ravel() + log_normal_density(z) - log_spread_density
    theta, tilt = prior.from_normal(z)
    fit = fit.ravel() - tilt.clip(LOG_ZERO)
    found = Posterior(z, theta, fit, log_weight - math.log(_ISLANDS), SAMPLING)
    return found if has_ended else replace(found, known_error=math.inf)


def _differences(z: Array, stride: float, rng: np.random.Generator) -> Array:
    """For each particle, a multiple of the line between two others of its island.

    Resampling leaves relatives side by side, so the two come from the half that is farthest from
    it. A line to its own copy would draw particles inward, and overstate the evidence.
    """
    shape = z.shape[:-1]
    gaps = rng.integers(_PARTICLES // 4, 3 * _PARTICLES // 4, size=(2, *shape))
    start, end = z[np.arange(_ISLANDS)[:, None], (np.arange(_PARTICLES) + gaps) % _PARTICLES]
    strides = stride * np.exp(rng.standard_normal(shape))
    strides[rng.random(shape) < _JUMPS] = 1
    return strides[..., None] * (end - start)
