"""How fast a model's predictions change along each axis of z."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from tellapart.core.arrays import Array, Parameters
from tellapart.core.randomness import even_points
from tellapart.models.prior import Prior

Ruler = Callable[[Parameters], Array]
"""How far each of F predictions moves, in standard errors, between neighbours on the last axis.

Parameters [..., n] give [F, ..., n - 1].
"""
_EDGES = np.linspace(-6, 6, 41)
CENTRES = (_EDGES[1:] + _EDGES[:-1]) / 2


def survey(prior: Prior, ruler: Ruler, follow_prior: bool) -> tuple[Array, Array]:
    """For each continuous axis, the predictions' move across each cell, and whether they jump."""
    axes = np.flatnonzero(prior.continuous)
    probes = (1.3 if follow_prior else 2.0) * ndtri(even_points(12, len(prior.axes)))
    z = np.tile(probes[None, :, None, :], (len(axes), 1, len(_EDGES), 1))
    for row, axis in enumerate(axes):
        z[row, :, :, axis] = _EDGES
    moves = _moves(prior, ruler, z)
    lengths = (moves**4).mean(axis=1) ** 0.25
    if follow_prior:
        lengths *= np.exp(-(CENTRES**2) / 16)
    return lengths, _jumps(prior, ruler, z, moves)


def _moves(prior: Prior, ruler: Ruler, z: Array) -> Array:
    """Between neighbours on lines z [axes, lines, points, coordinates]."""
    theta, tilt = prior.from_normal(z)
    moves = np.sqrt((ruler(theta) ** 2).sum(axis=0))
    return np.where(np.isfinite(tilt[..., 1:] + tilt[..., :-1]), np.minimum(moves, 1e4), 0)


def _jumps(prior: Prior, ruler: Ruler, z: Array, moves: Array) -> Array:
    """A jump is a move that stays as long, however narrow its cell is made."""
    each, longest = np.arange(len(z)), moves.max(axis=(1, 2))
    jumps = longest > 0.01
    for _ in range(3):
        line, cell = np.divmod(moves.reshape(len(z), -1).argmax(axis=1), moves.shape[2])
        z = np.linspace(z[each, line, cell], z[each, line, cell + 1], 33, axis=1)[:, None]
        moves = _moves(prior, ruler, z)
        jumps &= moves.max(axis=(1, 2)) > 0.3 * longest
        if not jumps.any():
            break
    return jumps
