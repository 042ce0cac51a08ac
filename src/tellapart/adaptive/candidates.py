"""The points, or bandit problems, among which a session chooses."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement, product

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import even_points
from tellapart.models.model import Model
from tellapart.tasks.bandit.designs import rate_names
from tellapart.tasks.bandit.task import Bandit
from tellapart.tasks.task import Task
from tellapart.tasks.trials.space import search_scale
from tellapart.tasks.trials.task import Trials
from tellapart.tasks.variable import Variable

MOST_CANDIDATES = 20_000
_ALONG_A_LINE = 201
_SCATTERED = 2048
_RATES = 21


class Candidates:
    """A table with a row for each, and the rules on which of them may share a stage."""

    def __init__(self, task: Task, models: Sequence[Model]) -> None:
        assert isinstance(task, Bandit | Trials)
        self.task, self.stage = task, getattr(task, "points", 1)
        columns = _points(task, models) if isinstance(task, Trials) else _problems(task)
        self.values = np.column_stack(list(columns.values()))
        self.names = list(columns)
        self.table = Design(columns | {"trials": np.full(len(self.values), task.trials)})
        if not len(self):
            raise TellapartError("[design]: the constraint and the rule leave no design to ask")
        ranks = [np.unique(values, return_inverse=True)[1] for values in columns.values()]
        self.places = np.column_stack([rank / max(rank.max(), 1) for rank in ranks])

    def __len__(self) -> int:
        return len(self.values)

    def among(self, design: Design) -> Array:
        """Which candidates a design holds. The order of a bandit's arms makes no difference."""
        if not design.keys() >= set(self.names):
            return np.zeros(len(self), bool)
        shown = np.column_stack([design[name] for name in self.names])
        if isinstance(self.task, Bandit) and self.task.vary != "environment":
            shown.sort()
        return np.isclose(self.values, shown[:, None], rtol=1e-9, atol=0).all(axis=2).any(axis=0)

    def beside(self, others: Array, unused: Array | None) -> Array:
        """Which candidates keep their gaps from these. `unused` is None if repeats are allowed."""
        free = np.ones(len(self), bool) if unused is None else unused.copy()
        free[others] = unused is None
        for name, variable in getattr(self.task, "ranges", {}).items():
            if variable.gap:
                distances = np.abs(self.table[name] - self.table[name][others, None])
                free &= (distances > variable.gap * (1 - 1e-9)).all(axis=0)
        return free

    def allows(self, rows: Array) -> bool:
        task = self.task
        return not isinstance(task, Trials) or task.allows(task.points_of(self.table.take(rows)))

    def at_random(self, unused: Array | None, rng: np.random.Generator) -> Array:
        """The rows of an allowed stage."""
        for attempt in range(2000):
            rows = np.empty(0, np.intp)
            while len(rows) < self.stage and len(free := np.flatnonzero(self.beside(rows, unused))):
                # Where gaps are tight, only points packed from one end will fit.
                rows = np.append(rows, free[0] if attempt == 100 else rng.choice(free))
            if len(rows) == self.stage and self.allows(rows):
                return rows
        raise TellapartError(
            f"found no stage of {self.stage} points that meets the gaps and the rule in [design]"
        )


def _points(task: Trials, models: Sequence[Model]) -> dict[str, Array]:
    counts = [_count(variable) for variable in task.ranges.values()]
    if math.prod(counts) <= MOST_CANDIDATES:
        table = np.array(list(product(*map(_allowed, task.ranges.values()))))
    else:
        if sum(count > 1 for count in counts) == 1:
            cube = np.linspace(0, np.ones(len(counts)), _ALONG_A_LINE)
        else:
            # The best designs are often on a bound, so a share of the points are put there.
            cube = (1.2 * even_points(_SCATTERED, len(counts)) - 0.1).clip(0, 1)
        scales = [search_scale(task, models, name) for name in task.ranges]
        table = np.unique(
            np.array([s.at(u) for s, u in zip(scales, cube.T, strict=True)]).T, axis=0
        )
    table = table[task.allows_each(dict(zip(task.ranges, table.T, strict=True)))]
    if task.rule and task.points == 1:
        table = table[
            [task.rule(dict(zip(task.ranges, row[:, None], strict=True))) for row in table]
        ]
    return dict(zip(task.ranges, table.T, strict=True))


def _problems(task: Bandit) -> dict[str, Array]:
    if task.vary == "environment":
        lines = [_thinned(variable.on_log_scale(), _RATES) for variable in task.environment]
        return dict(zip(("alpha", "beta"), np.array(list(product(*lines))).T, strict=True))
    levels = max(n for n in range(2, 62) if math.comb(n + task.arms - 1, task.arms) <= _SCATTERED)
    rates = _thinned(task.rates, levels if _count(task.rates) <= levels else min(levels, _RATES))
    table = np.array(list(combinations_with_replacement(rates, task.arms)))
    return dict(zip(rate_names(task.arms), table.T, strict=True))


def _count(variable: Variable) -> float:
    if variable.listed is not None:
        return len(variable.listed)
    if variable.step:
        return math.floor((variable.high - variable.low) / variable.step + 1e-9) + 1
    return 1 if variable.low == variable.high else math.inf


def _allowed(variable: Variable) -> Array:
    if variable.listed is not None:
        return variable.listed
    return variable.nearest(variable.low + (variable.step or 0) * np.arange(_count(variable)))


def _thinned(variable: Variable, most: int) -> Array:
    if _count(variable) <= most:
        return _allowed(variable)
    return np.unique(variable.at(np.linspace(0, 1, most)))
