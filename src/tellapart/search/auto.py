"""The default search: many starts, exchanges to leave local optima, then a local polish.

Where the study allows richer designs, each richer space starts from the best of the simpler one,
and is preferred only if it does better.
"""

import numpy as np

from tellapart.core.arrays import Array
from tellapart.search.found import Found
from tellapart.search.local import (
    exchange,
    first_as_good,
    pattern_search,
    polish,
    race,
    simplified,
    stochastic_ascent,
)
from tellapart.search.objective import Objective
from tellapart.search.starts import random_points
from tellapart.tasks.space import Space

_MOST_EXCHANGED = 8
"""With more units than this, one unit's effect is lost in a simulation's noise."""


def auto(objective: Objective, space: Space) -> Found:
    sizes = [each.size for each in space.chain()]
    stages = []
    starts = space.natural_starts()
    climb = _climb_exactly if objective.is_exact else _climb_through_noise
    for size in sizes:
        share = 0.9 * size / sum(sizes)
        x = simplified(objective, space, climb(objective, space, starts, share), 0.06 * share)
        stages.append(Found(space, x))
        if richer := space.richer(x):
            space = richer[0]
            starts = [richer[1]]
    return stages[first_as_good(objective, [s.space.decode(s.x) for s in stages], 0.1)]


def _climb_exactly(objective: Objective, space: Space, starts: list[Array], share: float) -> Array:
    evaluations = share * objective.allowance
    points = starts + random_points(space, max(8, int(evaluations / 12)), objective.generator())
    ranked = race(objective, space, points, share, keep=len(points))
    hills = _far_apart(space, ranked, int(np.clip(evaluations / (70 * space.size), 2, 8)))
    tops = [pattern_search(objective, space, x, 1 / 8, 1 / 32) for x in [*starts[:1], *hills]]
    tops = race(objective, space, tops, share, keep=len(tops))
    finalists = _far_apart(space, tops, 1 + int(evaluations / (400 * space.size)))
    return race(objective, space, [polish(objective, space, x, share) for x in finalists], share)[0]


def _climb_through_noise(
    objective: Objective, space: Space, starts: list[Array], share: float
) -> Array:
    points = starts + random_points(space, 16, objective.generator())
    finalists = race(objective, space, points, 0.2 * share, keep=2)
    if 1 < len(space.units) <= _MOST_EXCHANGED:
        finalists[0] = exchange(objective, space, finalists[0], 0.25 * share)
        share *= 0.7
    climbed = [stochastic_ascent(objective, space, x, 0.15 * share) for x in finalists]
    x = race(objective, space, finalists[:1] + climbed, 0.06 * share)[0]
    return race(objective, space, [x, polish(objective, space, x, 0.35 * share)], 0.04 * share)[0]


def _far_apart(space: Space, ranked: list[Array], count: int) -> list[Array]:
    """The first few points that are not near an earlier one, whatever the order of their parts."""
    kept: list[Array] = []
    for x in ranked:
        x = x.copy()
        x[space.unordered] = np.sort(x[space.unordered])
        if len(kept) < count and all(np.abs(x - other).max() > 0.15 for other in kept):
            kept.append(x)
    return kept
