"""The points among which a session chooses."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from tellapart.adaptive.candidates import Candidates
from tellapart.adaptive.region import Region
from tellapart.core.arrays import Array
from tellapart.core.errors import TellapartError
from tellapart.kinds.trials.space import search_scale
from tellapart.kinds.trials.task import Trials
from tellapart.models.model import Model

MOST_CANDIDATES = 20_000
MOST_IN_A_STAGE = 100


def candidates_of(task: Trials, models: Sequence[Model]) -> Candidates:
    if task.points > MOST_IN_A_STAGE:
        raise TellapartError(
            f"a session's stage of {task.points} points is over the limit of "
            f"{MOST_IN_A_STAGE}; use shorter stages, or find a fixed design"
        )
    gaps = {name: variable.gap for name, variable in task.ranges.items() if variable.gap}
    rule = task.allows if task.rule else None
    region = _region(task, models)
    points = region.scattered() if region else _listed(task)
    candidates = Candidates(points, task.trials, task.points, gaps, rule)
    candidates.region = region
    candidates.can_be_refined = task.points == 1 and bool(region and region.continuous)
    if task.cost:
        candidates.cost = task.trial_costs
    if task.table and task.ranges.keys() - task.table.columns.keys():
        candidates.stimulus = [*task.table.columns]
    return candidates


def _region(task: Trials, models: Sequence[Model]) -> Region | None:
    """None if the points are few enough to list."""
    if (
        task.table
        or math.prod(variable.count for variable in task.ranges.values()) <= MOST_CANDIDATES
    ):
        return None
    scales = {name: search_scale(task, models, name) for name in task.ranges}
    return Region(scales, partial(_allowed, task))


def _listed(task: Trials) -> dict[str, Array]:
    if task.table:
        return _allowed(task, {name: task.pool.rows[name] for name in task.every_column})
    lines = (variable.values(MOST_CANDIDATES) for variable in task.ranges.values())
    grids = np.meshgrid(*lines, indexing="ij")
    return _allowed(task, dict(zip(task.ranges, map(np.ravel, grids), strict=True)))


def _allowed(task: Trials, points: dict[str, Array]) -> dict[str, Array]:
    if not (task.constraint or task.rule):
        return points
    rows = np.flatnonzero(task.allows_each(points))
    if task.rule and task.points == 1:
        rows = rows[[task.rule({k: v[[row]] for k, v in points.items()}) for row in rows]]
    return {name: values[rows] for name, values in points.items()}
