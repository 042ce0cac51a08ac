"""Designs of independent trials as a search sees them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tellapart.core.arrays import ROUNDING, Array
from tellapart.core.design import Design
from tellapart.core.randomness import even_points
from tellapart.kinds.trials.settings import TrialsSettings
from tellapart.models.model import Model
from tellapart.tasks.space import Space
from tellapart.tasks.variable import KNOTS, Variable

MOST_DISTINCT = 16
"""Points among which a budget is divided."""
_PARTS = (0, 1), (0.2, 1), (0.4, 1), (0, 0.7), (0.2, 0.8), (0, 0.4)
"""Of a range, over which a search first spreads its points."""
_BUNCHES = 3, 4, 6
"""Or it bunches them at so few places, as the best designs for a few parameters do."""
_LEAST_SHARE = 1e-12
"""Of a budget, so that shares which are all 0 count as equal."""
_STEPS, _FINE_STEPS = 120, 2001
"""Along a range: where predictions are compared, and where geometric spacing is inverted."""
_PEOPLE, _SETTINGS = 200, 6
"""From the prior, and of the other variables, over which changes in predictions are averaged."""


class TrialsSpace(Space):
    """The coordinates are each point's variables, and then under a budget each point's share."""

    reach = 0.05

    def __init__(
        self, task: TrialsSettings, scales: Mapping[str, Variable], points: int, order_matters: bool
    ) -> None:
        self.task, self.scales, self.points = task, scales, points
        self.order_matters = order_matters
        self.labels = [*scales] * points
        self.units = np.arange(self.size).reshape(points, -1)
        sortable = len(scales) == 1 and not task.budget and not order_matters
        self.unordered = self.units[: points if sortable else 0, 0]
        self.labels += ["share"] * (points if task.divides_budget else 0)

    def values(self, x: Array) -> Array:
        values = x.copy()
        for coordinates, scale in zip(self.units.T, self.scales.values(), strict=True):
            values[..., coordinates] = scale.as_numbers(scale.at(x[..., coordinates]))
        return values

    def decode(self, x: Array) -> Design | None:
        task = self.task
        design = Design({**self.points_at(x), "trials": np.full(self.points, task.trials)})
        if task.divides_budget:
            allowed = task.allows_each(design)
            costs = np.ones(self.points)
            costs[allowed] = task.trial_costs(design.take(allowed))
            design["trials"] = task.spend(costs, x[self.units.size :] + _LEAST_SHARE)
            design = design.take(design["trials"] > 0)
            if design.size and any(variable.gap for variable in task.ranges.values()):
                design = task.merged(design, by=task.labels)
        elif task.budget:
            design = design.take(task.can_afford(task.trial_costs(design).cumsum()))
        if not design.size:
            return None
        for name, variable in task.ranges.items():
            if (spaced := variable.spaced(design[name])) is None:
                return None
            design[name] = spaced
        if not task.allows(design):
            return None
        # Keeping a gap may have moved a point to where it costs more.
        return design if not task.cost or task.can_afford(task.total_cost(design)) else None

    def points_at(self, x: Array) -> Mapping[str, Array]:
        places = zip(self.scales.items(), x[self.units.T], strict=True)
        return {name: scale.at(u) for (name, scale), u in places}

    def resized(self, points: int) -> "TrialsSpace":
        return TrialsSpace(self.task, self.scales, points, self.order_matters)

    def natural_starts(self) -> list[Array]:
        """Points evenly spaced over parts of the range, bunched at a few places, or geometric."""
        starts = []
        for places in sorted({self.points, *(k for k in _BUNCHES if k < self.points)})[::-1]:
            for low, high in _PARTS:
                place = np.arange(self.points) * places // self.points
                starts.append(self.with_units(np.linspace(low, high, places)[place, None]))
        even = np.linspace(0, 1, self.points)
        geometric = [scale.position(scale.geometric(even)) for scale in self.scales.values()]
        return [*starts, self.with_units(np.column_stack(geometric))]

    def richer(self, x: Array) -> tuple[Space, Array] | None:
        """Twice the points, of which the new ones have no trials yet."""
        points = min(2 * self.points, MOST_DISTINCT)
        if self.task.budget and not self.task.cost:
            points = min(points, int(self.task.budget))
        if points <= self.points or not self.task.divides_budget:
            return None
        new = even_points(points - self.points, len(self.scales))
        where, shares = np.split(x, [self.units.size])
        lifted = np.concatenate([where, new.ravel(), shares, np.zeros(len(new))])
        return self.resized(points), lifted

    def tidy(self, design: Design) -> Design:
        if self.order_matters:
            return design
        if self.task.divides_budget:
            return self.task.merged(design, by=self.task.labels)
        return design.take(np.lexsort(list(design.values())[::-1]))


def search_scale(task: TrialsSettings, models: Sequence[Model], name: str) -> Variable:
    """A scale that gives room to wherever the models' predictions change, at any magnitude."""
    variable = task.ranges[name]
    if variable.listed is not None or variable.low == variable.high:
        return variable
    width = variable.high - variable.low
    near = width * np.geomspace(ROUNDING, 1, _STEPS)
    line = np.concatenate(
        [variable.low + near, near, -near, variable.low + np.linspace(0, width, _STEPS)]
    )
    line = variable.nearest(np.append(line, variable.high))
    line = np.unique(line)
    if len(line) < 3:
        return variable
    parts = [np.diff(line)]
    if variable.low >= 0:
        fractions = np.linspace(0, 1, _FINE_STEPS)
        parts.append(np.diff(np.interp(line, variable.geometric(fractions), fractions)))
    changes = [_changes(task, model, name, line) for model in models if model.probability]
    if moving := [change / change.sum() for change in changes if change.any()]:
        parts.append(np.sum(moving, axis=0))
    position = np.append(0, np.cumsum(sum(part / part.sum() for part in parts)))
    return replace(variable, knots=np.interp(np.linspace(0, position[-1], KNOTS), position, line))


def _changes(task: TrialsSettings, model: Model, name: str, line: Array) -> Array:
    """The root mean square change in a model's mean between neighbouring values of a variable."""
    theta = model.prior.draw(_PEOPLE, np.random.default_rng(0))
    squares = np.zeros(len(line) - 1)
    for place in even_points(1 if len(task.ranges) == 1 else _SETTINGS, len(task.ranges)):
        others = zip(task.ranges.items(), place, strict=True)
        points = {k: np.full(len(line), v.at(np.array(u))) for (k, v), u in others} | {name: line}
        allowed = np.flatnonzero(task.allows_each(points))
        if len(allowed) > 1:
            means = task.predict(model, {k: v[allowed] for k, v in points.items()}, theta)[0]
            squares[allowed[:-1]] += (np.diff(means, axis=0) ** 2).mean(axis=1)
    return np.sqrt(squares)
