"""Laplace's approximation to the posteriors of many data sets at once, by Newton's method."""

from typing import NamedTuple

import numpy as np

from tellapart.core.arrays import Array
from tellapart.inference.fit import STRIDES, derivatives, points_a_step, stencil
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import LOG_ZERO, RULED_OUT
from tellapart.inference.mixture import Mixture, scale_root
from tellapart.inference.nodes import Nodes, log_normal_density
from tellapart.models.prior import Prior

STARTS = 64
"""Nodes, from the best of which the search for a mode begins."""
_USUAL_STEPS, _MOST_STEPS = 5, 15
_LAST_STEPS = 3
"""Usually, from a mode of some of the trials to one of all."""
_FIRST_SD = 0.3
"""Of the posterior in z, until its curvature is known."""
_SPACING = 0.3
"""Of the finite differences, in the posterior's standard deviations. It bridges small kinks."""
_CURVATURES = (1 / 9, 100)
"""So that one step widens the approximation at most threefold, or narrows it tenfold."""
_SETTLED = 4
_NO_PROGRESS = 0.3
"""A search ends when no curvature changes by the first factor, and it rises by under the second."""
_LONGEST_STEP = 2.0
_REACH = 8.0
"""In z. Models are spared values beyond it."""
_FEW_AXES = 3
"""A search begins on each side of so many axes: of more, those most often hiding a rival mode."""
_PILOT_PART, _PILOT_ROWS = 16, (12, 32)
"""That is judged from this part of the data sets, within these bounds."""
_RIVAL_DISTANCE, _RIVAL_MASS = 9, 2
"""A rival lies past this squared Mahalanobis distance, with a log mass at most this much less."""
_SAME_MODE = 1
"""Two searches that end within this squared Mahalanobis distance have found one mode."""
_MINOR_MODE = 8
"""A mode whose log mass is this far below the greatest is not worth sampling."""


class _Modes(NamedTuple):
    """One for each search."""

    centre: Array
    root: Array
    """A Cholesky factor of its covariance."""
    log_mass: Array


def search_cost(likelihood: Likelihood, axes: int) -> int:
    """About how many likelihoods it takes to find one data set's modes."""
    steps = _USUAL_STEPS / likelihood.abridgement + _LAST_STEPS * (likelihood.abridgement > 1)
    searches = 1 + axes if axes <= _FEW_AXES else 1
    return int(searches * steps * points_a_step(axes))


def about_modes(likelihood: Likelihood, prior: Prior, starts: Nodes) -> Mixture:
    """A component for each search. One alone can end on a thin mode beside one of more mass."""
    across = np.arange(len(prior.axes))
    if len(across) > _FEW_AXES:
        count = min(len(likelihood), np.clip(len(likelihood) // _PILOT_PART, *_PILOT_ROWS))
        pilot = likelihood[np.arange(count) * len(likelihood) // count]
        rivals = _rivals(_searched(pilot, prior, starts, across))
        across = np.argsort(-rivals, kind="stable")[: min(np.count_nonzero(rivals), _FEW_AXES)]
    centre, root, log_mass = _searched(likelihood, prior, starts, across)
    is_minor = log_mass < log_mass.max(axis=1, keepdims=True) - _MINOR_MODE
    kept = np.where(is_minor, log_mass.argmax(axis=1)[:, None], np.arange(1 + len(across)))
    rows = np.arange(len(kept))[:, None]
    return Mixture.of(centre[rows, kept], root[rows, kept])


def _rivals(modes: _Modes) -> Array:
    """For each search but the first, the number of data sets in which it found a rival mode."""
    moves = modes.centre - modes.centre[:, :1]
    is_apart = _squared_mahalanobis(moves, modes.root[:, :1]) > _RIVAL_DISTANCE
    has_mass = modes.log_mass > modes.log_mass[:, :1] - _RIVAL_MASS
    return (is_apart & has_mass)[:, 1:].sum(axis=0)


def _searched(likelihood: Likelihood, prior: Prior, starts: Nodes, across: Array) -> _Modes:
    """[data sets, searches]: from the best start, and from the best across each of these axes."""
    rough = likelihood.abridged() if likelihood.abridgement > 1 else likelihood
    heights = np.vstack([*rough.shared(starts.theta)]) + log_normal_density(starts.z)
    # A start in the middle of an axis has no side, and in a symmetric model no slope.
    heights[:, np.isclose(starts.z, 0).any(axis=1)] = -np.inf
    picks = [heights.argmax(axis=1)]
    for side in (starts.z > 0).T[across]:
        is_across = side != side[picks[0], None]
        picks.append(np.where(is_across, heights, -np.inf).argmax(axis=1))
    owners = np.arange(len(likelihood)).repeat(len(picks))
    first_root = np.tile(_FIRST_SD * np.eye(len(prior.axes)), (len(owners), 1, 1))
    modes = _mode(rough[owners], prior, starts.z[np.ravel(picks, order="F")], first_root)
    if rough is not likelihood:
        modes = _continued(likelihood, prior, modes, owners)
    return _Modes(*(each.reshape(-1, len(picks), *each.shape[1:]) for each in modes))


def _continued(likelihood: Likelihood, prior: Prior, rough: _Modes, owners: Array) -> _Modes:
    """The searches go on with all the trials, but for those that have met their owner's first."""
    first = np.searchsorted(owners, owners)
    moves = rough.centre - rough.centre[first]
    is_apart = _squared_mahalanobis(moves, rough.root[first]) > _SAME_MODE
    going, place = np.unique(np.where(is_apart, np.arange(len(owners)), first), return_inverse=True)
    found = _mode(likelihood[owners[going]], prior, rough.centre[going], rough.root[going])
    return _Modes(*(each[place] for each in found))


def _squared_mahalanobis(moves: Array, root: Array) -> Array:
    """Of moves [..., axes], under covariances with these Cholesky factors."""
    return (np.linalg.solve(root, moves[..., None]) ** 2).sum(axis=(-2, -1))


def _mode(likelihood: Likelihood, prior: Prior, z: Array, root: Array) -> _Modes:
    """Newton's method, from a first approximation to each posterior.

    Differences are taken along the axes of the last approximation, so they suit every scale.
    """
    axes = z.shape[1]
    offsets = _SPACING * stencil(np.eye(axes))
    z, root = z.copy(), root.copy()
    value = _log_posterior(likelihood, prior, z[:, None])[:, 0]
    active = np.arange(len(z))
    for _ in range(_MOST_STEPS):
        part = likelihood[active]
        here = z[active, None]
        around = _log_posterior(part, prior, here + offsets @ root[active].swapaxes(1, 2))
        slopes, curvatures, turn = derivatives(around - value[active, None], axes)
        curvatures = (curvatures / _SPACING**2).clip(*_CURVATURES)
        directions = root[active] @ turn
        step = np.einsum("rad,rd->ra", directions, slopes / _SPACING / curvatures)
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
        tries = here + STRIDES[:, None] * step[:, None]
        heights = _log_posterior(part, prior, tries)
        gain = heights.max(axis=1) - value[active]
        better = gain > 0
        z[active[better]] = tries[better, heights[better].argmax(axis=1)]
        value[active[better]] = heights[better].max(axis=1)
        root[active] = directions / np.sqrt(curvatures)[:, None]
        is_rescaled = np.maximum(curvatures, 1 / curvatures).max(axis=1) > _SETTLED
        is_rescaled &= value[active] > RULED_OUT
        active = active[(gain > _NO_PROGRESS) | is_rescaled]
        if not len(active):
            break
    root = scale_root(root @ root.swapaxes(1, 2))
    return _Modes(z, root, value + np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1))


def _log_posterior(likelihood: Likelihood, prior: Prior, z: Array) -> Array:
    """At z [data sets, points, axes], but for a constant."""
    theta, tilt = prior.from_normal(z.clip(-_REACH, _REACH))
    return np.maximum(likelihood.paired(theta) + tilt + log_normal_density(z), LOG_ZERO)
