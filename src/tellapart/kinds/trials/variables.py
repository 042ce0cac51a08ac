"""The design variables that models use, and points on which to try the models."""

from collections.abc import Sequence

import numpy as np

from tellapart.core.arrays import stride
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import even_points
from tellapart.core.text import listing
from tellapart.kinds.trials.settings import TrialsSettings
from tellapart.models.model import Model
from tellapart.tasks.variable import MOST_VARIABLES, Variable

_CORNERS = 16
_TOWARDS_LOW = 4
"""The power of a position that crowds points near a range's lower end, where curves are steep."""


def ranges_in_use(task: TrialsSettings, models: Sequence[Model]) -> dict[str, Variable]:
    """A table's column that no model takes is only carried along.

    Any other idle variable is refused, since a search would report arbitrary values as best.
    """
    taken = {name for model in models for name in model.form.variables}
    stimuli = task.table.columns if task.table else {}
    if stimuli and not taken & stimuli.keys():
        raise TellapartError(
            f"[design]: no model takes any column of the table ({listing([*stimuli])}); "
            "name the columns after the arguments of the models' functions"
        )
    ranges = {k: v for k, v in task.ranges.items() if k in taken or k not in stimuli}
    if len(ranges) > MOST_VARIABLES:
        raise TellapartError(
            f"[design]: {len(ranges)} variables is over the limit of {MOST_VARIABLES}"
        )
    idle = [name for name in ranges if name not in taken]
    # With no variable in use, the result says that the utility is flat.
    if 0 < len(idle) < len(ranges) and not (task.constraint or task.rule):
        raise TellapartError(
            f"[design]: no model takes {idle[0]!r}; remove it, or give a model's function "
            "an argument of that name"
        )
    return ranges


def scattered_points(task: TrialsSettings, count: int) -> Design:
    """Allowed points at the corners, all over the ranges, and near their lower ends."""
    if task.table:
        rows = task.pool.rows
        extremes = [rows[name].argsort()[end] for name in task.ranges for end in (0, -1)]
        return rows.take(np.unique([*extremes, *range(0, rows.size, stride(rows.size, count))]))
    cube = even_points(count, len(task.ranges))
    places = np.vstack([np.round(cube[:_CORNERS]), cube, cube**_TOWARDS_LOW])
    points = {k: v.at(u) for (k, v), u in zip(task.ranges.items(), places.T, strict=True)}
    return Design(points | {"trials": np.ones(len(places))}).take(task.allows_each(points))
