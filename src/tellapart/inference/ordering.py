"""An order for a posterior's points, in which resampling adds little noise."""

from functools import cache

import numpy as np

from tellapart.core.arrays import Array
from tellapart.inference.posterior import Posterior

_BITS = 10
_REACH = 4
"""Each axis is cut into 2 ** _BITS cells, over this many standard deviations either way."""


def along_a_curve(posterior: Posterior) -> Array:
    """The points in Morton's order, in which neighbours lie near each other.

    Resampling in such an order spreads its picks evenly, so half as many do as well.
    """
    return morton_order(posterior.z, posterior.weight)


def morton_order(points: Array, weight: Array) -> Array:
    """The same for any points [count, axes], whose weights sum to one."""
    moves = points.T - (weight @ points)[:, None]
    reach = _REACH * np.sqrt(moves**2 @ weight) + np.finfo(float).eps
    cells = ((moves / reach[:, None] + 1) * 2 ** (_BITS - 1)).clip(0, 2**_BITS - 1)
    axes = len(moves)
    return np.argsort(0.5 ** np.arange(axes) @ _spaced(axes)[cells.astype(np.intp)])


@cache
def _spaced(axes: int) -> Array:
    """Each cell's number, with room between its binary digits for those of the other axes."""
    digits = np.arange(2**_BITS)[:, None] >> np.arange(_BITS) & 1
    return digits @ 2.0 ** (axes * (np.arange(_BITS) - _BITS))
