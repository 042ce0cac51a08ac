"""The best next point of a continuous range, by an evolutionary search.

As a posterior narrows, the best points come to lie closer together than any fixed candidates. The
search starts from a few of those and from near the points already asked, so it depends on nothing
that a resumed session would lack.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tellapart.adaptive.candidates import Candidates
from tellapart.adaptive.choosing import Chooser, Decision, Enumerating
from tellapart.adaptive.region import Columns, Region
from tellapart.adaptive.steps import Step
from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.randomness import generator


class _Effort(NamedTuple):
    scattered: int
    """Times the squared number of variables: fixed candidates that join the first generation."""
    offspring: int
    """In a generation."""
    generations: float
    """After the first, for each continuous variable."""


_EXACT = _Effort(8, 64, 0.5)
_BRIEF = _Effort(4, 112, 0)
"""For one model on a line or a plane, where the best point lies near those already asked."""
_SIMULATED = _Effort(6, 96, 1)
"""A simulated utility ranks less surely, and a response with many values has sharper optima."""
_PARENTS = 2
"""For each continuous variable."""
_RECALLED = 16
"""The latest steps, whose points are the first parents. Several places may be useful in turn."""
_MORE_AT_FIRST = 8
"""Before any step there are no parents, and no one is waiting."""
_LOG_STRIDES = -3, -0.75
"""Powers of ten, as shares of a scale. No one stride suits both early and late steps."""
_STILL = 0.3
"""The chance that a variable stays as it is, which keeps it on a bound."""
_DIFFERENTIAL = 0.3
"""The share of moves along a line between parents, which follow ridges (Storn and Price 1997)."""
_REDRAWN = 0.25
"""The chance that a listed or stepped variable takes a value at random."""


def refined(chooser: Chooser, decision: Decision, steps: Sequence[Step]) -> Design:
    """The best point that the search finds. Its generations share their random numbers."""
    candidates = chooser.candidates
    names = candidates.names
    rng = generator(decision.stream)
    axes = len(_region(candidates).continuous)
    effort = _SIMULATED
    if isinstance(chooser, Enumerating):
        is_simple = len(decision.analysis.models) == 1 and len(names) <= 2
        effort = _BRIEF if steps and is_simple else _EXACT
        decision = decision.thinned_afresh(chooser.points)
    count = effort.scattered * max(len(names), 2) ** 2 * (1 if steps else _MORE_AT_FIRST)
    rows = rng.choice(len(candidates), min(count, len(candidates)), replace=False)
    points = _take(candidates.table, rows, names)
    if steps:
        asked = _joined([step.design for step in steps[-_RECALLED:]], names)
        points = _joined([points, _offspring(candidates, asked, effort.offspring, rng)], names)
    values = chooser.scores_of(points, decision, 0)
    for _ in range(math.ceil(effort.generations * axes)):
        parents = _take(points, np.argsort(-values)[: _PARENTS * axes], names)
        offspring = _offspring(candidates, parents, effort.offspring, rng)
        if len(offspring[names[0]]):
            points = _joined([points, offspring], names)
            values = np.append(values, chooser.scores_of(offspring, decision, 0))
    best = chooser.winner(points, values, decision)
    return Design(_take(points, best, names) | {"trials": [candidates.trials]})


def _offspring(
    candidates: Candidates, parents: Columns, count: int, rng: np.random.Generator
) -> Columns:
    """Allowed points near these, which need not be allowed themselves."""
    region = _region(candidates)
    places = region.places(parents)
    own, start, end = (places.shape[1] * rng.random((3, count))).astype(np.intp)
    shape = len(places), count
    moves = 10 ** rng.uniform(*_LOG_STRIDES, count) * rng.standard_normal(shape)
    moves *= rng.random(shape) > _STILL
    along = int(_DIFFERENTIAL * count)
    moves[:, :along] = (places[:, end[:along]] - places[:, start[:along]]) * rng.random(along)
    points = _take(parents, own, candidates.names)
    for name in candidates.names:
        if name not in region.continuous:
            listed = candidates.table[name]
            stays = np.isin(points[name], listed) & (rng.random(count) > _REDRAWN)
            points[name] = np.where(stays, points[name], rng.choice(listed, count))
    return region.moved(points, places[:, own], moves)


def _region(candidates: Candidates) -> Region:
    assert candidates.region is not None
    return candidates.region


def _take(points: Columns, rows: Array, names: Sequence[str]) -> Columns:
    return {name: points[name][rows] for name in names}


def _joined(parts: Sequence[Columns], names: Sequence[str]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in names}
