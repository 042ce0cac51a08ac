"""Counts drawn by inversion, so that nearby designs get nearly the same data from one seed."""

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.compiling import elementwise

_NEGLIGIBLE, _TAIL_SDS = 1e-18, 8
"""A chance, and a distance below the mean, beyond which no count is ever drawn in practice."""


@elementwise("float64(float64, float64, float64, float64, float64)")
def count_quantiles(uniform: float, count: float, chance: float, a: float, b: float) -> float:
    """Walk up from a count with this chance, by Panjer's recursion: p(k) = (a + b/k) p(k - 1)."""
    uniform -= chance
    while uniform > 0:
        ratio = a + b / (count + 1)
        chance *= ratio
        if ratio < 1 and chance < _NEGLIGIBLE:
            break
        count += 1
        uniform -= chance
    return count


def least_count(mean: Array) -> Array:
    """A count below which there is no probability worth the name."""
    return np.floor(np.maximum(mean - _TAIL_SDS * np.sqrt(mean), 0))
