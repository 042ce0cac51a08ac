"""The default summaries of independent trials, which a classifier reads."""

from collections.abc import Mapping

import numpy as np

from tellapart.core.arrays import Array, distinct_rows, ranks
from tellapart.responses.response import Response, Responses
from tellapart.tasks.variable import KNOTS, Variable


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
    columns += response.summaries(data, pool)
    return np.hstack([np.broadcast_to(each, (len(data), each.shape[1])) for each in columns])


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
