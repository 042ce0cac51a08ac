"""Best fits of many data sets at once, within the priors' ranges."""

from collections.abc import Callable
from functools import partial
from itertools import combinations

import numpy as np

from tellapart.core.arrays import Array, chunks
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import LOG_ZERO, restore_zeros
from tellapart.inference.nodes import Nodes
from tellapart.models.prior import Prior

STRIDES = np.array([0.04, 0.3, 1.0, 2.5])
_MOST_STEPS = 400
"""Most climbs take about five, but a narrow, curved valley can take a hundred. A climb that is cut
short there overstates the misfit, and a search would then choose the design for that."""
_EDGE = 7.0
"""In z, this is as good as the bound of a bounded prior."""
_ROWS_AT_ONCE = 2048
"""Bounds the memory of the finite differences."""

Height = Callable[[Array, Array], Array]
"""From some rows' numbers and z [rows, points, axes], what is to be maximised at each point."""


def best_fit(
    likelihood: Likelihood, prior: Prior, starts: Nodes, tolerance: float = 1e-3
) -> tuple[Array, Array]:
    """Each data set's greatest log likelihood, and the z at which it is.

    Newton's method runs from the best of the `starts` until a step gains less than the
    tolerance. It works on z, so the priors' ranges and constraint hold by themselves.
    """
    found = [(block.argmax(axis=1), block.max(axis=1)) for block in likelihood.shared(starts.theta)]
    nearest, value = map(np.concatenate, zip(*found, strict=True))
    z = starts.z[nearest]
    if prior.continuous.any():
        value = np.empty(len(z))
        for rows in chunks(len(z), _ROWS_AT_ONCE):
            height = partial(_log_likelihood, likelihood[rows], prior)
            value[rows], z[rows] = climb(height, prior, z[rows], likelihood.step, tolerance)
    return restore_zeros(value), z


def climb(
    height: Height, prior: Prior, z: Array, step: float, tolerance: float, steps: int = _MOST_STEPS
) -> tuple[Array, Array]:
    """Newton's method from each of z [rows, axes]: the heights that it reaches, and where.

    It goes uphill even where the surface is not concave, since every curvature counts as downward.
    """
    axes = np.eye(len(prior.axes))[prior.continuous]
    edge = np.array([_EDGE if np.isfinite(p.support).any() else 1e6 for p in prior.axes.values()])
    active = np.arange(len(z))
    value = height(active, z[:, None])[:, 0]
    for _ in range(steps):
        here = z[active, None]
        rises = height(active, here + step * stencil(axes)) - value[active, None]
        slopes, curvatures, directions = derivatives(rises, len(axes))
        curvatures += 1e-9 * curvatures.max(axis=1, keepdims=True) + 1e-200
        move = step * np.einsum("rad,rd->ra", directions, slopes / curvatures) @ axes
        move /= np.maximum(np.abs(move / (1 + np.abs(z[active]) / 4)).max(axis=1), 1)[:, None]
        tries = np.clip(here + STRIDES[:, None] * move[:, None], -edge, edge)
        heights = height(active, tries)
        gain = heights.max(axis=1) - value[active]
        better = gain > 0
        z[active[better]] = tries[better, heights[better].argmax(axis=1)]
        value[active[better]] = heights[better].max(axis=1)
        active = active[gain > tolerance + 1e-8 * np.abs(value[active])]
        if not len(active):
            break
    return value, z


def stencil(axes: Array) -> Array:
    """The moves of finite differences along these unit vectors."""
    return np.vstack([axes, -axes, *(one + other for one, other in combinations(axes, 2))])


def points_a_step(axes: int) -> int:
    """Where one Newton step finds the height: on its stencil, and at each stride."""
    return axes * (axes + 3) // 2 + len(STRIDES)


def derivatives(rises: Array, axes: int) -> tuple[Array, Array, Array]:
    """From the rises over a stencil: slopes and sizes of curvatures along the Hessian's
    eigenvectors, in units of the stencil's step, and those eigenvectors."""
    ahead = rises[:, :axes]
    behind = rises[:, axes : 2 * axes]
    hessian = (ahead + behind)[:, :, None] * np.eye(axes)
    for column, (i, j) in enumerate(combinations(range(axes), 2), start=2 * axes):
        hessian[:, i, j] = hessian[:, j, i] = rises[:, column] - ahead[:, i] - ahead[:, j]
    curvatures, directions = np.linalg.eigh(hessian)
    slopes = np.einsum("ra,rad->rd", (ahead - behind) / 2, directions)
    return slopes, np.abs(curvatures), directions


def _log_likelihood(likelihood: Likelihood, prior: Prior, rows: Array, z: Array) -> Array:
    theta, tilt = prior.from_normal(z)
    return np.where(tilt > -np.inf, np.maximum(likelihood[rows].paired(theta), LOG_ZERO), LOG_ZERO)
