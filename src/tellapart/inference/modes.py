"""A posterior's modes, by Newton's method from many starts, each with Laplace's approximation.

Samplers follow the bulk of the prior as the data take hold. In a nearly noiseless model that can
lead all of them to a mode that fits far worse than the best, while a climb keeps to its own basin.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtri

from tellapart.core.arrays import Array
from tellapart.core.randomness import even_points
from tellapart.inference.fit import climb, derivatives, stencil
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import LOG_ZERO
from tellapart.inference.mixture import Mixture, scale_root
from tellapart.inference.nodes import log_normal_density
from tellapart.inference.weights import relative
from tellapart.models.prior import Prior

_STARTS = (64, 256, 1024)
"""In successive searches, until one has reached every mode that matters more than once."""
_SPREAD = 1.3
"""Of the starts, over that of the prior, since the data may point to its tails."""
_ARRIVED = 0.01
"""A rise in the log density so small that a climb ends."""
_MOST_STEPS = 40
"""A climb that is still rising then is on a thin ridge, whose evidence needs no summit."""
_NEGLIGIBLE = 1e-3
"""A share of the evidence."""
_MOST_MODES = 63
_SAME_MODE = 2
"""Standard deviations, within which two climbs have ended at one place."""
_WHOLE_NUMBER_SD = 0.1
"""In z. Whole numbers stay where a climb starts, and have no curvature."""


class Modes(NamedTuple):
    proposal: Mixture
    """With a component at each."""
    log_evidence: float
    unseen: float
    """The share of the evidence in modes that only one climb reached. About as much again lies in
    modes that none did (Good 1953)."""


def find_modes(
    likelihood: Likelihood, prior: Prior, rng: np.random.Generator, known: float = -math.inf
) -> Modes:
    """Of one data set. The search is brief if it finds no more log evidence than is `known`."""
    axes = len(prior.axes)

    def log_density(_: Array, z: Array) -> Array:
        theta, tilt = prior.from_normal(z.reshape(1, -1, axes))
        fit = (likelihood.paired(theta) + tilt).reshape(z.shape[:-1])
        return np.maximum(fit + log_normal_density(z), LOG_ZERO)

    moves = likelihood.step * stencil(np.eye(axes)[prior.continuous])
    z = np.empty((0, axes))
    for count in _STARTS:
        starts = _SPREAD * ndtri(even_points(count, axes, rng.random(axes)))
        _, ends = climb(log_density, prior, starts, likelihood.step, _ARRIVED, _MOST_STEPS)
        z = np.vstack([z, ends])
        around = log_density(z, z[:, None] + np.vstack([np.zeros(axes), moves]))
        roots = _roots(around[:, 1:] - around[:, :1], prior, likelihood.step)
        modes = _distinct(z, roots, around[:, 0])
        if modes.unseen < _NEGLIGIBLE or modes.log_evidence < known:
            break
    return modes


def _roots(rises: Array, prior: Prior, step: float) -> Array:
    """Cholesky factors of the inverse Hessians. No direction is wider than the prior."""
    smooth = np.eye(len(prior.axes))[prior.continuous]
    _, curvatures, directions = derivatives(rises, len(smooth))
    scaled = smooth.T @ directions / np.sqrt(np.maximum(curvatures / step**2, 1))[:, None]
    whole = np.diag(~prior.continuous * _WHOLE_NUMBER_SD**2)
    return scale_root(scaled @ scaled.swapaxes(1, 2) + whole)


def _distinct(z: Array, roots: Array, heights: Array) -> Modes:
    """From where the climbs ended. The highest end at each mode stands for it."""
    log_masses = heights + np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
    log_masses += z.shape[1] / 2 * math.log(2 * math.pi)
    left = np.argsort(-heights)
    left = left[relative(log_masses)[left] > _NEGLIGIBLE**2]
    peaks, arrivals = [], []
    while len(left):
        distances = np.linalg.solve(roots[left[0]], (z[left] - z[left[0]]).T)
        is_there = np.linalg.norm(distances, axis=0) < _SAME_MODE
        peaks.append(left[0])
        arrivals.append(is_there.sum())
        left = left[~is_there]
    log_evidence = logsumexp(log_masses[peaks])
    shares = np.exp(log_masses[peaks] - log_evidence)
    order = np.argsort(-shares)
    kept = np.array(peaks)[order[:_MOST_MODES]]
    unseen = shares[np.equal(arrivals, 1)].sum() + shares[order[_MOST_MODES:]].sum()
    return Modes(Mixture.of(z[None, kept], roots[None, kept]), log_evidence, min(unseen, 1.0))
