"""The default summaries of independent trials, which a classifier reads."""

from collections.abc import Mapping

import numpy as np

from tellapart.core.arrays import Array, distinct_rows, ranks
from tellapart.responses.response import Response, Responses
from tellapart.tasks.variable import KNOTS, Variable

SLOTS_FOR_MANY = 16
"""The most that are summarised apart, where one classifier must read designs of every kind."""
_GEOMETRIC_SHARE = 0.75
"""Of the scale on which places are evenly spaced. The rest is linear."""
_BANDWIDTH, _LEAST_WEIGHT = 1.2, 1e-4
"""Of a place's Gaussian kernel, in the places' spacing. Its floor leaves no place without data."""
_REACH = 2
"""Trials further than so many spacings from a place say no more of where its data lie."""


def summaries(
    data: Responses, response: Response, ranges: Mapping[str, Variable], slots: int
) -> Array:
    """Each slot's place, trials and responses. Slots make designs of any size look alike."""
    distinct, point = distinct_rows(ranks(data.points.values()))
    pool = _slots(len(distinct), slots)[point]
    trials = data.trials @ pool
    columns = [np.log(trials)]
    for name, variable in ranges.items():
        for place in _places(variable, data.points[name]):
            columns.append((data.trials * place) @ pool / trials)
    return _joined(columns + response.summaries(data, pool), len(data))


def summaries_by_place(data: Responses, response: Response, name: str, along: Variable) -> Array:
    """The trials and responses near fixed places on the only variable.

    They change smoothly as points move, split or lose their trials, which slots in order do not.
    """
    values, *geometric = _places(along, data.points[name])
    position = (values - along.low) / (along.high - along.low)
    if geometric:
        position += _GEOMETRIC_SHARE * (geometric[0] - position)
    gaps = position[:, None] * (SLOTS_FOR_MANY - 1) - np.arange(SLOTS_FOR_MANY)
    pool = np.exp(-((gaps / _BANDWIDTH) ** 2) / 2) + _LEAST_WEIGHT
    pool /= pool.sum(axis=1, keepdims=True)
    trials = data.trials @ pool
    offsets = data.trials @ (pool * gaps.clip(-_REACH, _REACH)) / (trials + 1)
    return _joined([np.sqrt(trials), offsets, *response.summaries(data, pool)], len(data))


def _joined(columns: list[Array], rows: int) -> Array:
    return np.hstack([np.broadcast_to(each, (rows, each.shape[1])) for each in columns])


def _slots(points: int, slots: int) -> Array:
    """[points, slots]: neighbours share a slot if slots are few, and else a point fills several."""
    point, slot = np.ogrid[:points, :slots]
    return 1.0 * (
        slot == point * slots // points if points > slots else point == slot * points // slots
    )


def _places(variable: Variable, values: Array) -> list[Array]:
    """On a linear scale and, for ranges over orders of magnitude, on a geometric one.

    Each word has an indicator.
    """
    if variable.words:
        return [values == word for word in variable.words]
    if variable.low < 0 or variable.low == variable.high:
        return [values]
    fractions = np.linspace(0, 1, KNOTS)
    return [values, np.interp(values, variable.geometric(fractions), fractions)]
