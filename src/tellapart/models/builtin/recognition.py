"""Signal detection: the chance of each rating of an item, from sure new to sure old."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy.special import ndtr

from tellapart.core.arrays import Array


def unequal_variance(
    item: Array, d: Array, sd_old: Array, criterion: Array, **gaps: Array
) -> list[Array]:
    """Strength is normal(0, 1) for new items, and normal(d, sd_old) for old ones."""
    is_old = _is_old(item)
    mean, sd = np.where(is_old, d, 0), np.where(is_old, sd_old, 1)
    criteria = accumulate(gaps.values(), initial=criterion)
    return _areas_between([(each - mean) / sd for each in criteria])


def dual_process(
    item: Array, d: Array, recollection: Array, criterion: Array, **gaps: Array
) -> list[Array]:
    """A recollected item gets the top rating. Others are rated by familiarity (Yonelinas 1994)."""
    recollected = np.where(_is_old(item), recollection, 0)
    familiar = unequal_variance(item, d, np.ones(1), criterion, **gaps)
    *lower, top = ((1 - recollected) * chance for chance in familiar)
    return [*lower, top + recollected]


def _is_old(item: Array) -> Array:
    if not set(item.flat) <= {"old", "new"}:
        raise LookupError('item must be "old" or "new"')
    return item == "old"


def _areas_between(cuts: list[Array]) -> list[Array]:
    """Of a standard normal density. Each is found from the nearer tail, which keeps its digits."""
    # The distribution function is a step at 0 plus this tail.
    tails = [0, *(np.copysign(ndtr(-np.abs(z)), -z) for z in cuts), 0]
    steps: list[Any] = [0, *(1.0 - np.signbit(z) for z in cuts), 1]
    ends = pairwise(zip(tails, steps, strict=True))
    return [(tail - last) + (step - before) for (last, before), (tail, step) in ends]


_MOST_GAPS = 18
"""For a scale of 20 ratings."""
_CRITERIA = {
    "criterion": "normal(-0.5, 1)",
    **{f"gap_{n + 1}": "lognormal(-0.7, 1)" for n in range(_MOST_GAPS)},
}

MODELS: dict[str, Any] = {
    "unequal_variance": (
        unequal_variance,
        {"d": "lognormal(0.1, 0.8)", "sd_old": "lognormal(0.2, 0.3)", **_CRITERIA},
    ),
    "dual_process": (
        dual_process,
        {"d": "lognormal(-0.4, 0.8)", "recollection": "beta(1.5, 3)", **_CRITERIA},
    ),
}

RANGES = {"item": ["new", "old"]}
