"""Bayesian optimisation, for a few variables whose simulated scores are too slow to be precise.

Every score informs one Gaussian process (Rasmussen and Williams 2006, chapter 2), so neighbouring
designs lend each other their rows. Each batch of designs is drawn by Thompson sampling.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from tellapart.core.arrays import Array
from tellapart.search.objective import Objective
from tellapart.search.starts import random_points
from tellapart.tasks.space import Space

_MOST_VARIABLES = 4
_ROWS_A_VARIABLE = 60_000
"""Where so many are cheap, stochastic ascent is quick too, and supposes less of the utility."""
_EFFORT_A_VARIABLE = 0.2
"""With this share of the usual effort it does as well as stochastic ascent does with all."""
_BATCHES = 5
_DESIGNS_A_VARIABLE = 8
"""In a batch."""
_CANDIDATES = 400
_MARGIN = 0.1
"""Candidates this near to a bound go onto it, where the best design often is."""
_LENGTHS = (0.15, 0.3, 0.6, 1.2)
"""The kernel's length scales that are tried for each variable, as shares of its range."""
_AMPLITUDES = (0.5, 1, 2)
"""Likewise its standard deviations, in those of the scores."""
_JITTER = 1e-6
"""Keeps a covariance positive definite, in the same units."""


class Scores(NamedTuple):
    points: Array
    values: Array
    noise: Array
    """Their covariance. A batch shares its simulated people, and so a part of its error."""


def suits(objective: Objective, space: Space) -> bool:
    is_scarce = not objective.is_exact and objective.allowance < _ROWS_A_VARIABLE * space.size
    return space.is_smooth and space.size <= _MOST_VARIABLES and is_scarce


def bayesian_optimisation(
    objective: Objective, space: Space, starts: list[Array], share: float
) -> Array:
    """The candidate of the highest posterior mean."""
    share *= min(1, _EFFORT_A_VARIABLE * space.size / space.effort)
    rng = objective.generator()
    scattered = [_onto_bounds(space, x) for x in random_points(space, _CANDIDATES, rng)]
    distinct: dict[object, Array] = {}
    for x in map(space.in_order, [*starts[:2], *scattered]):
        if design := space.decode(x):
            distinct.setdefault(design.key, x)
    candidates = np.array([*distinct.values()])
    count = _DESIGNS_A_VARIABLE * space.size
    chosen = np.arange(min(count, len(candidates)))
    scores = Scores(candidates[:0], np.empty(0), np.empty((0, 0)))
    for _ in range(_BATCHES):
        scores = _with_batch(scores, objective, space, candidates[chosen], share / _BATCHES)
        mean, covariance = _posterior(scores, candidates)
        draws = rng.multivariate_normal(mean, covariance, count, method="cholesky")
        chosen = np.unique(draws.argmax(axis=1))
    return candidates[mean.argmax()]


def _onto_bounds(space: Space, x: Array) -> Array:
    stretched = np.clip((x - _MARGIN) / (1 - 2 * _MARGIN), 0, 1)
    return stretched if space.decode(stretched) else x


def _with_batch(
    scores: Scores, objective: Objective, space: Space, points: Array, share: float
) -> Scores:
    from scipy.linalg import block_diag

    rows = objective.sample([*map(space.decode, points)], objective.rows(share, len(points)))
    shared = rows.mean(axis=0)
    noise = (shared.var() + np.diag((rows - shared).var(axis=1))) / len(shared)
    return Scores(
        np.vstack([scores.points, points]),
        np.append(scores.values, rows.mean(axis=1)),
        block_diag(scores.noise, noise),
    )


def _posterior(scores: Scores, places: Array) -> tuple[Array, Array]:
    """The standardised utility's mean and covariance, under the kernel of the highest evidence."""
    scale = scores.values.std() or 1
    values = (scores.values - scores.values.mean()) / scale
    noise = scores.noise / scale**2 + _JITTER * np.eye(len(values))

    def log_evidence(settings: tuple[float, ...]) -> float:
        covariance = _matern(scores.points, scores.points, settings) + noise
        return -(values @ np.linalg.solve(covariance, values) + np.linalg.slogdet(covariance)[1])

    best = max(product(_AMPLITUDES, *[_LENGTHS] * places.shape[1]), key=log_evidence)
    across = _matern(scores.points, places, best)
    weights = np.linalg.solve(_matern(scores.points, scores.points, best) + noise, across).T
    covariance = _matern(places, places, best) - weights @ across
    return weights @ values, covariance + _JITTER * np.eye(len(places))


def _matern(first: Array, second: Array, settings: tuple[float, ...]) -> Array:
    """The kernel of order 5/2, from its amplitude and then its length scales."""
    amplitude, *lengths = settings
    distance = math.sqrt(5) * np.linalg.norm((first[:, None] - second) / lengths, axis=-1)
    return amplitude**2 * (1 + distance + distance**2 / 3) * np.exp(-distance)
