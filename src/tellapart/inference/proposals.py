"""Proposals for importance sampling, and how they find their posteriors."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri

from tellapart.core.arrays import Array
from tellapart.core.randomness import even_points
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import LOG_ZERO, RULED_OUT
from tellapart.inference.nodes import log_normal_density
from tellapart.inference.weights import effective_size, relative
from tellapart.models.prior import Prior

_DEGREES = 6
"""Of Student's t, whose tails are heavier than any posterior's in z."""
FARTHEST = 1000.0
"""In z. Models are spared values beyond it."""
_MOST_ROUNDS = 60


class Proposals(NamedTuple):
    """A multivariate t distribution over z for each data set."""

    centre: Array
    """[rows, axes]"""
    root: Array
    """[rows, axes, axes]: Cholesky factors of the scale."""

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """z [rows, count, axes], and its log density."""
        rows, axes = self.centre.shape
        cube = even_points(min(rows, 12) * count, axes + 1, rng.random(axes + 1))
        standard = ndtri(cube[:, 1:]) / np.sqrt(chdtri(_DEGREES, cube[:, :1]) / _DEGREES)
        # Several sets of points, with signs flipped, keep the rows' errors from leaning one way.
        standard = np.resize(standard, (rows, count, axes)) * rng.choice([-1, 1], (rows, 1, axes))
        z = self.centre[:, None] + standard @ self.root.swapaxes(1, 2)
        return z, self._log_density_at(np.einsum("rna,rna->rn", standard, standard))

    def log_sum(self, z: Array) -> Array:
        """The log of the rows' summed densities at z [points, axes]."""
        total = np.zeros(len(z))
        power = (_DEGREES + z.shape[1]) / 2
        peaks = self._log_density_at(np.zeros(1))[:, 0]
        columns = np.ascontiguousarray(z.T)
        for centre, inverse, peak in zip(self.centre, np.linalg.inv(self.root), peaks, strict=True):
            standard = inverse @ (columns - centre[:, None])
            kernel = 1 + np.einsum("an,an->n", standard, standard) / _DEGREES
            total += np.exp(peak - power * np.log(kernel))
        return np.log(total + 1e-300)

    def _log_density_at(self, squared_distance: Array) -> Array:
        axes = self.centre.shape[1]
        power = (_DEGREES + axes) / 2
        scale = math.lgamma(_DEGREES / 2) + axes / 2 * math.log(_DEGREES * math.pi)
        log_root = np.log(np.diagonal(self.root, axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        kernel = -power * np.log1p(squared_distance / _DEGREES)
        return kernel + math.lgamma(power) - scale - log_root


def adapt(
    likelihood: Likelihood, prior: Prior, rng: np.random.Generator, scatter_starts: bool = False
) -> Proposals:
    """Move a proposal from the prior onto each posterior, by matching weighted moments."""
    rows = len(likelihood)
    axes = len(prior.axes)
    count = 48 * axes + 16
    centre = np.zeros((rows, axes))
    root = np.tile(np.eye(axes), (rows, 1, 1))
    if scatter_starts:
        centre = ndtri(even_points(rows, axes, rng.random(axes)))
        root = 0.3 * root
    active = np.arange(rows)
    highest = np.full(rows, -np.inf)
    for _ in range(_MOST_ROUNDS):
        z, log_proposal = Proposals(centre[active], root[active]).draw(count, rng)
        log_target = np.add(*log_joint_parts(likelihood[active], prior, z))
        log_weight = log_target - log_proposal
        # Capping the greatest weights keeps enough points alive to estimate a scale.
        cap = np.partition(log_weight, -count // 8, axis=1)[:, -count // 8, None]
        weight = relative(np.minimum(log_weight, cap) - 1e6 * (log_weight < RULED_OUT))
        weight /= weight.sum(axis=1, keepdims=True)
        # Scatter about the old centre stretches the proposal the way that it is travelling.
        moves = z - centre[active, None]
        scatter = (weight[..., None] * moves).swapaxes(1, 2) @ moves
        root[active] = scale_root(scatter + 0.02 * root[active] @ root[active].swapaxes(1, 2))
        centre[active] += np.einsum("rn,rna->ra", weight, moves)
        size = effective_size(log_weight)
        top = log_target.max(axis=1)
        settled = (size > count / 3) | ((size > count / 12) & (top < highest[active] + 0.3))
        highest[active] = np.maximum(highest[active], top)
        active = active[~settled]
        if not len(active):
            break
    return Proposals(centre, root)


def log_joint_parts(likelihood: Likelihood, prior: Prior, z: Array) -> tuple[Array, Array]:
    """The log likelihood and the log prior density, both kept finite."""
    theta, tilt = prior.from_normal(z.clip(-FARTHEST, FARTHEST))
    log_prior = np.maximum(log_normal_density(z) + tilt, LOG_ZERO)
    return np.maximum(likelihood.paired(theta), LOG_ZERO), log_prior


def scale_root(scatter: Array) -> Array:
    ridge = 1e-12 * np.trace(scatter, axis1=-2, axis2=-1)[..., None, None] + 1e-30
    return np.linalg.cholesky(scatter + ridge * np.eye(scatter.shape[-1]))
