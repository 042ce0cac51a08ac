"""What a study says of its independent trials, and which points it allows."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tellapart.core.arrays import ROUNDING, Array, Parameters, distinct_rows, ranks
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.inequalities import Constraint, Formula
from tellapart.kinds.trials.densities import DensityResponder
from tellapart.kinds.trials.pool import Pool
from tellapart.kinds.trials.predictions import CurveResponder
from tellapart.kinds.trials.responder import Responder
from tellapart.kinds.trials.simulators import SimulatorResponder
from tellapart.kinds.trials.stimuli import MOST_ROWS, Stimuli
from tellapart.models.curve import Curve
from tellapart.models.density import DensityForm
from tellapart.models.model import Model, show_values
from tellapart.models.simulator import Simulation
from tellapart.responses.response import Points, Prediction, Response
from tellapart.tasks.task import apportion
from tellapart.tasks.variable import Variable

RESPONDERS: Mapping[type, type[Responder]] = {
    Curve: CurveResponder,
    DensityForm: DensityResponder,
    Simulation: SimulatorResponder,
}
MOST_POINTS = 500
MOST_TRIALS = 1_000_000
"""At one point."""


@dataclass(frozen=True)
class DesignRule:
    """The user's own test of a whole design, and the variables whose values it takes."""

    function: Callable[..., object]
    takes: list[str]

    def __call__(self, points: Points) -> bool:
        order = np.lexsort(list(points.values())[::-1])
        arguments = {name: points[name][order] for name in self.takes}
        try:
            return bool(np.asarray(self.function(**arguments)).all())
        except Exception as error:
            raise TellapartError(f"[design] rule raised {error!r} at {arguments}") from error


@dataclass(frozen=True, eq=False)
class TrialsSettings:
    response: Response
    points: int
    trials: int
    budget: float | None
    """Trials, or their cost, for the search to divide, in place of `points` and `trials`."""
    ranges: Mapping[str, Variable]
    constraint: Constraint | None = None
    """What each point must meet."""
    rule: DesignRule | None = None
    table: Stimuli | None = None
    repeats: bool = True
    cost: Formula | None = None
    """Of one trial."""

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.ranges)

    @cached_property
    def words(self) -> Mapping[str, Sequence[str]]:
        return {name: each.words for name, each in self.every_column.items() if each.words}

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(name for name in self.every_column if name not in self.ranges)

    @cached_property
    def every_column(self) -> Mapping[str, Variable]:
        """The table's columns, then the other variables."""
        return {**(self.table.variables if self.table else {}), **self.ranges}

    @property
    def is_listed(self) -> bool:
        """Whether designs come from the `pool`. Among more points, repeats are easy to avoid."""
        are_few = math.prod(variable.count for variable in self.ranges.values()) <= MOST_ROWS
        return bool(self.table) or (not self.repeats and (are_few or bool(self.budget)))

    @cached_property
    def pool(self) -> Pool:
        """Rows that the models cannot tell apart may still differ to the cost or the rule."""
        used = {*self.ranges, *(self.cost.names if self.cost else ())}
        used |= {*(self.rule.takes if self.rule else ())}
        ranges = {name: each for name, each in self.every_column.items() if name in used}
        return Pool.of(self.table, ranges, self.constraint)

    @property
    def divides_budget(self) -> bool:
        """With no repeats each point has one trial, and a budget only limits their number."""
        return bool(self.budget) and self.repeats

    def trial_costs(self, points: Points) -> Array:
        """Of one trial at each point. With no cost stated, a budget counts trials."""
        costs = np.ones(len(points[self.variables[0]]))
        if self.cost is None:
            return costs
        costs *= self.cost(points)
        if (wrong := ~((costs > 0) & (costs < math.inf))).any():
            there = {name: points[name][wrong.argmax()] for name in sorted(self.cost.names)}
            raise TellapartError(
                f"cost {self.cost.text!r} must be above 0, but is {costs[wrong][0]:g}"
                + f" at {show_values(there)}" * bool(there)
            )
        return costs

    def total_cost(self, design: Design) -> float:
        return float(self.trial_costs(design) @ design["trials"])

    def can_afford(self, cost: Array | float) -> Array:
        return np.less_equal(cost, (self.budget or math.inf) * (1 + ROUNDING))

    def spend(self, costs: Array, shares: Array) -> Array:
        """Each point's trials, whose costs are as nearly these shares of the budget as can be."""
        assert self.budget
        if self.cost is None:
            return apportion(int(self.budget), shares)
        ideal = self.budget * shares / shares.sum() / costs
        trials = np.floor(ideal)
        wanted = np.flatnonzero(shares > ROUNDING * shares.max())
        for point in wanted[np.argsort((trials - ideal)[wanted], kind="stable")]:
            trials[point] += self.can_afford(trials @ costs + costs[point])
        cheapest = wanted[costs[wanted].argmin()]
        trials[cheapest] += max(0, (self.budget - trials @ costs) // costs[cheapest])
        return np.minimum(trials, MOST_TRIALS).astype(np.int64)

    def even_trials(self, points: Points) -> Array:
        """As the study has them or, under a budget, equally many at each point."""
        if not self.divides_budget:
            return np.full(len(points[self.variables[0]]), self.trials)
        costs = self.trial_costs(points)
        return self.spend(costs, costs)

    def points_of(self, design: Points) -> dict[str, Array]:
        return {name: design[name] for name in self.ranges}

    def responder(self, model: Model) -> Responder:
        return model.entry_in(RESPONDERS)(model, self.response, self.variables)

    def predict(self, model: Model, points: Points, theta: Parameters) -> Prediction:
        return self.responder(model).predict(points, theta)

    def allows_each(self, points: Points) -> Array:
        """Which points meet the constraint."""
        size = len(points[self.variables[0]])
        return np.broadcast_to(self.constraint.holds(points) if self.constraint else True, size)

    def allows(self, points: Points) -> bool:
        """Whether a design of these points meets the constraint, `repeats` and the user's rule."""
        if not (self.repeats or self.table):
            distinct, each = distinct_rows(ranks(self.points_of(points).values()))
            if len(distinct) < len(each):
                return False
        if not self.allows_each(points).all():
            return False
        return self.rule is None or self.rule(points)

    def merged(self, design: Design, by: Iterable[str] = ()) -> Design:
        """The same design with each distinct point once, in order. `by` names other columns."""
        first, place = distinct_rows(ranks(design[name] for name in (*self.ranges, *by)))
        return Design(design.take(first) | {"trials": np.bincount(place, design["trials"])})
