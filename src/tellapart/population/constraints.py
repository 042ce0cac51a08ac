"""A constraint cuts a group's distribution, which is then normalised again.

The sampler allows for that by adding, for each member, the draws that the constraint would have
rejected before theirs (Rao, Lin and Dunson 2016). It looks the constraint up on a fine grid.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tellapart.core.arrays import Array
from tellapart.models.prior import Prior
from tellapart.population.group_updates import Group, kernel
from tellapart.population.vectors import add_gram, add_multiple, random_start

_CELLS = 2**19
_REACH = 5.0
"""The grid runs this far each way in the normal scores, and its outer cells run on for ever."""
_GRIDS_KEPT = 16
"""A fit and a cohort each lay out the same priors many times."""
_TRIES = 64
"""Draws that measure a group's allowed share, and the most that one member may need."""


class Regions(NamedTuple):
    """What each model's constraint allows. The first axis is the model."""

    allowed: Array
    """[cells]"""
    sides: Array
    """Cells along each axis of the grid; 0 with no constraint."""
    strides: Array
    """[scores]: 0 for one that the constraint does not name."""


class Tries(NamedTuple):
    """Room for many draws from a group at once."""

    rows: Array
    """[terms + scores, draws]: each draw's terms, and its residuals about the group's mean."""
    score: Array
    cell: Array
    is_kept: Array
    """[draws] each."""
    normals: Array
    """A pool of standard normal numbers."""


def tries_for(rows: int, people: int, normals: Array) -> Tries:
    draws = max(people, _TRIES)
    floats = np.zeros((rows + 1, draws), np.float32)
    cell, is_kept = np.zeros((2, draws), np.int32)
    return Tries(floats[1:], floats[0], cell, is_kept, normals)


def regions_of(priors: Sequence[Prior], scores: int) -> Regions:
    cells = _CELLS if any(prior.constraint for prior in priors) else 1
    allowed = np.ones((len(priors), cells), bool)
    sides = np.zeros(len(priors), np.int64)
    strides = np.zeros((len(priors), scores), np.int64)
    for model, prior in enumerate(priors):
        if prior.constraint is None:
            continue
        is_named = np.isin(list(prior.axes), list(prior.constraint.names)) & prior.continuous
        if not is_named.any():
            continue
        named = int(is_named.sum())
        sides[model] = side = int(_CELLS ** (1 / named))
        strides[model, np.flatnonzero(is_named[prior.continuous])] = side ** np.arange(named)[::-1]
        allowed[model, : side**named] = _grid(prior, tuple(np.flatnonzero(is_named)), side)
    return Regions(allowed, sides, strides)


@lru_cache(_GRIDS_KEPT)
def _grid(prior: Prior, axes: tuple[int, ...], side: int) -> Array:
    """Whether the constraint holds in each cell of a grid over these axes."""
    assert prior.constraint is not None
    # Whole numbers and samples keep their priors, so each cell takes a draw of those.
    scores = np.random.default_rng(0).standard_normal((side ** len(axes), len(prior.axes)))
    places = np.indices([side] * len(axes)).reshape(len(axes), -1).T
    scores[:, axes] = _REACH * ((2 * places + 1) / side - 1)
    return prior.constraint.holds(prior.from_scores(scores))


@kernel
def allowed_share(
    regions: Regions, model: int, group: Group, size: int, tries: Tries, rng: np.random.Generator
) -> float:
    """Of a group that has no effects, by simulation."""
    tries.rows[0, :_TRIES] = 1
    _reject(regions, model, (group[0][:1], group[1]), size, tries, _TRIES, rng)
    hits = _TRIES - _count(tries.is_kept[:_TRIES])
    # Its reciprocal is wanted, and this form leaves that all but unbiased.
    return (hits + 1) / (_TRIES + 1)


@kernel
def add_rejected(
    regions: Regions,
    model: int,
    group: Group,
    size: int,
    terms: Array,
    member: Array,
    gram: Array,
    tries: Tries,
    rng: np.random.Generator,
) -> None:
    """To the Gram matrix. Every member draws, and then those who were rejected draw again.

    Once few are waiting, each takes several turns at a time. Those after an allowed draw are void.
    """
    rows = tries.rows
    is_kept = tries.is_kept
    for i in range(len(member)):
        is_kept[i] = member[i] == np.int32(model)
    for term in range(1, len(terms)):
        _compress(terms[term], is_kept, len(member), rows[term])
    waiting = int(gram[0, 0])
    turns_taken = 0
    while waiting and turns_taken < _TRIES:
        turns = max(_TRIES // waiting, 1)
        turns_taken += turns
        drawn = turns * waiting
        rows[0, :drawn] = 1
        for term in range(1, len(terms)):
            for i in range(waiting, drawn):
                rows[term, i] = rows[term, i - waiting]
        _reject(regions, model, group, size, tries, drawn, rng)
        later = is_kept[waiting:drawn]
        for i in range(len(later)):
            later[i] &= is_kept[i]
        for row in range(len(terms) + size):
            values = rows[row]
            for i in range(drawn):
                values[i] *= np.float32(is_kept[i])
        add_gram(gram, rows, len(terms) + size, drawn)
        last_turn = slice(drawn - waiting, drawn)
        for term in range(1, len(terms)):
            _compress(rows[term, last_turn], is_kept[last_turn], waiting, rows[term])
        waiting = _count(is_kept[last_turn])


@kernel
def _reject(
    regions: Regions,
    model: int,
    group: Group,
    size: int,
    tries: Tries,
    count: int,
    rng: np.random.Generator,
) -> None:
    """Draw so many residuals, and mark those that the constraint rejects to be kept."""
    coefficients, root = group
    terms = len(coefficients)
    residuals = tries.rows[terms:]
    for j in range(size - 1, -1, -1):
        residuals[j, :count] = 0
        noise = tries.normals[random_start(tries.normals, count, rng) :]
        for later in range(j, size):
            add_multiple(residuals[later, :count], root[later, j], noise)
    side = np.float32(regions.sides[model])
    cells_a_unit = np.float32(side / (2 * _REACH))
    score = tries.score[:count]
    cell = tries.cell[:count]
    cell[:] = 0
    for j in range(size):
        stride = np.int32(regions.strides[model, j])
        if stride == 0:
            continue
        score[:] = _REACH
        add_multiple(score, 1, residuals[j])
        for term in range(terms):
            add_multiple(score, coefficients[term, j], tries.rows[term])
        for i in range(count):
            place = min(max(cells_a_unit * score[i], np.float32(0)), side - np.float32(1))
            cell[i] += np.int32(stride * np.int32(place))
    allowed = regions.allowed[model]
    is_kept = tries.is_kept
    for i in range(count):
        is_kept[i] = not allowed[np.uint32(cell[i])]


@kernel
def _count(flags: Array) -> int:
    total = 0
    for i in range(len(flags)):
        total += flags[i]
    return total


@kernel
def _compress(values: Array, is_kept: Array, length: int, target: Array) -> None:
    """Move the kept values to the front of `target`, without a branch."""
    kept = 0
    for i in range(length):
        target[np.uint64(kept)] = values[i]
        kept += is_kept[i]
