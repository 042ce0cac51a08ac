"""The utility around a chosen design, for people to look at."""

from dataclasses import dataclass

import numpy as np

from tellapart.core.arrays import Array
from tellapart.search.found import Found
from tellapart.search.local import MOST_EXCHANGED
from tellapart.search.objective import Objective

_MOST_PROFILES = 6
_SMOOTH, _ROUGH_MAP, _ROUGH_PROFILE = 41, 11, 15
"""Values along an axis, where scores are cheap and where they are not."""
_ROUGHEST_MAP = 7
"""Where even the fewest rows for each design would take too long."""
_SECONDS = 2.5
_MOST_ROWS = 4000
"""For all the simulations, and for each design. A plot needs only the shape."""


@dataclass(frozen=True)
class Slice:
    """The utility as one or two numbers of a design move, and all its others stay as chosen."""

    labels: tuple[str, ...]
    axes: tuple[Array, ...]
    values: Array
    """Indexed like the axes. NaN where the constraints allow no design."""
    chosen: tuple[float, ...]
    whole: bool
    """Whether the design has no other numbers, so that this is the entire surface."""


def has_shape(found: Found) -> bool:
    """Among many points of several variables, a map of one would show little but noise."""
    units, width = found.space.units.shape
    return units <= MOST_EXCHANGED or width == 1


def slices(objective: Objective, found: Found) -> list[Slice]:
    """One map of a unit's first two free numbers, or a profile for each of several points."""
    space = found.space
    free = space.values(np.zeros(space.size)) != space.values(np.ones(space.size))
    units = space.units[:, free[space.units[0]]] if free[space.units].any() else space.units
    if units.shape[1] > 1:
        levels = _SMOOTH if objective.is_instant else _ROUGH_MAP
        if (
            not objective.is_exact
            and levels**2 * objective.least_rows * objective.seconds > _SECONDS
        ):
            levels = _ROUGHEST_MAP
        return [_slice(objective, found, units[0, :2], levels, share=1.0)]
    distinct = np.unique(found.x[units[:, 0]], return_index=True)[1]
    picks = np.unique(np.linspace(0, len(distinct) - 1, _MOST_PROFILES).round().astype(int))
    levels = _SMOOTH if objective.is_exact else _ROUGH_PROFILE
    return [_slice(objective, found, units[i], levels, 1 / len(picks)) for i in distinct[picks]]


def _slice(objective: Objective, found: Found, moving: Array, levels: int, share: float) -> Slice:
    space = found.space
    line = np.linspace(0, 1, levels)
    points = np.tile(found.x, (*[levels] * len(moving), 1))
    points[..., moving] = np.stack(np.meshgrid(*[line] * len(moving), indexing="ij"), axis=-1)
    flat = points.reshape(-1, space.size).copy()
    if {*moving} <= {*space.unordered} and len(moving) > 1:
        flat[:, moving] = np.sort(flat[:, moving])
    affordable = _SECONDS * share / objective.seconds / len(flat)
    count = int(np.clip(affordable, objective.least_rows, _MOST_ROWS))
    values = objective.sample([space.decode(x) for x in flat], count, batch=1).mean(axis=1)
    along = space.values(np.tile(line[:, None], space.size))
    return Slice(
        tuple(space.labels[i] for i in moving),
        tuple(along[:, i] for i in moving),
        np.where(np.isfinite(values), values, np.nan).reshape(points.shape[:-1]),
        tuple(space.values(found.x)[moving].tolist()),
        whole=len(moving) >= int((along[0] != along[-1]).sum()),
    )
