"""Choosing the next point, from a table of every outcome's chance."""

import threading
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import xlogy

from tellapart.adaptive.candidates import Candidates
from tellapart.adaptive.choosing import Decision, Enumerating
from tellapart.adaptive.posterior_analysis import Thinned
from tellapart.adaptive.tracking import Thinning, Tracker
from tellapart.core.arrays import Array, slices, width
from tellapart.inference.likelihood import Evidence
from tellapart.inference.linear import LEAST_LOG_IN_SINGLE
from tellapart.inference.nuisance import cells_of_interest
from tellapart.kinds.trials.sums import SummedTrials
from tellapart.models.model import Model
from tellapart.responses.response import Points

_CELLS_A_TABLE = 300_000
_FEWEST_POINTS = 128
_FEWEST_BEFORE_A_FINAL = 64
_MOST_POINTS = 1024
"""Of each posterior. Between these, a table of predictions stays within a cache."""
_FINALISTS = 256, 32
_POINTS_IN_FINALS = 128, 1024
"""Few points rank the best candidates by luck where parameters are more than two, or some are a
nuisance. So the best are scored again, on more points."""
_MANY_CANDIDATES = 2048
"""Among more, it takes both of those rounds."""
_POINTS_TO_REFINE = 64
"""A search builds tables at every step. These few show where parameters lie, but not where two
models differ."""
_CELLS_A_BLOCK = 100_000
_WORTH_SCREENING = 512
"""Candidates. With fewer, another call of the model costs more than it saves."""
_SCREENING_NODES = 8
_LEAST_WEIGHT = 1e-5
"""Nodes with less lie outside the posterior."""
_LEAST_SPREAD = 1e-4
"""In the chances, summed over those nodes. A candidate with less teaches next to nothing."""
_KEPT_BYTES = 500 * 2**20
"""Of tables of predictions, for all of a study's sessions together."""


class LogChances:
    """Of each of a point's outcomes, in single precision."""

    def __init__(self, task: SummedTrials) -> None:
        self.task = task
        self._statistics = task.response.outcome_statistics(task.trials).astype(np.float32)
        self._log_orders = task.response.log_orders(task.trials).astype(np.float32)[:, None]
        self.outcomes = len(self._statistics)

    def __call__(self, model: Model, down: Points, across: Points) -> Array:
        """[outcomes, down, across], of which one is the design and the other the parameters."""
        terms = self.task.response.single_terms(self.task.predict(model, down, across))
        logs: Array = terms.reshape(self._statistics.shape[1], -1)
        if self.task.trials > 1:  # One trial's terms are its outcomes' log chances.
            logs = self._statistics @ logs + self._log_orders
            np.minimum(logs, 0, out=logs)
        np.maximum(logs, LEAST_LOG_IN_SINGLE, out=logs)
        return logs.reshape(self.outcomes, -1, terms.shape[-1])


class OnePoint(Enumerating):
    """One point with few outcomes: each model's predictions are one matrix-vector product."""

    def __init__(self, task: SummedTrials, candidates: Candidates, models: Sequence[Model]) -> None:
        super().__init__(candidates)
        self.task = task
        family = task.response
        rows = len(candidates) * (family.outcome_count(task.trials) + 1)
        if any(model.has_nuisance or len(model.prior.axes) > 2 for model in models):
            self.finalists = _FINALISTS if len(candidates) > _MANY_CANDIDATES else _FINALISTS[1:]
        fewest = _FEWEST_BEFORE_A_FINAL if self.finalists else _FEWEST_POINTS
        self.points = int(np.clip(_CELLS_A_TABLE // rows, fewest, _MOST_POINTS))
        if candidates.can_be_refined and len(models) == 1:
            self.points = _POINTS_TO_REFINE
        self._log_chances = LogChances(task)
        self._tables: WeakKeyDictionary[Thinning, _Table] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def over(self, candidates: Candidates) -> "OnePoint":
        new = copy(self)
        new.candidates = candidates
        new._tables = WeakKeyDictionary()
        return new

    def scores(self, decision: Decision, round: int) -> Array:
        if round:
            decision = decision.thinned_afresh(_POINTS_IN_FINALS[round])
        beliefs = decision.analysis.beliefs
        if len(beliefs) == 1:  # Only information about the parameters is left to gain.
            return self._predicted(beliefs[0])[1] / self.candidates.costs
        return super().scores(decision, round)

    def values(self, terms: Array) -> Array:
        return terms.reshape(-1, len(self.candidates)).sum(axis=0)

    def evidence(self, thinned: Thinned) -> Evidence:
        log_chances, gain = self._predicted(thinned)
        return Evidence(log_chances.ravel(), np.concatenate([gain] * len(log_chances)))

    def _predicted(self, thinned: Thinned) -> tuple[Array, Array]:
        """Log chances [outcomes, candidates], and each candidate's mean gain.

        Utilities need only that mean, which is the entropy that the parameters explain.
        """
        tracker = thinned.tracker
        table = self._kept_table(thinned.model, tracker)
        means = table.mean(tracker.thinned_weight)
        chances = means[:-1] / means[:-1].sum(axis=0)
        log_chances = np.log(chances)
        unexplained = means[-1]
        if thinned.model.has_nuisance:
            unexplained[table.varying] = _within_cells(table.by_node[:-1], thinned)
        return log_chances, unexplained - (chances * log_chances).sum(axis=0)

    def _kept_table(self, model: Model, tracker: Tracker) -> "_Table":
        """Tables last while their nodes stay, except for those that were used longest ago."""
        if (table := self._tables.get(tracker.thinning)) is None:
            table = self._table(model, tracker)
        with self._lock:
            self._tables.pop(tracker.thinning, None)
            self._tables[tracker.thinning] = table
            most_bytes = table.constant.size * table.by_node.shape[-1] * table.by_node.itemsize
            if len(self._tables) * most_bytes > _KEPT_BYTES:
                self._tables.pop(next(iter(self._tables)))
        return table

    def _table(self, model: Model, tracker: Tracker) -> "_Table":
        """Of many candidates, most may have the same outcome whatever the parameters. A few nodes
        show which: some from all over the posterior, and those at each parameter's extremes."""
        theta = tracker.thinned_theta
        points = self.task.points_of(self.candidates.table)
        can_screen = model.prior.free and tracker.belief.layout.is_smooth
        if len(self.candidates) < _WORTH_SCREENING or not can_screen:
            constant = np.zeros((self._log_chances.outcomes + 1, len(self.candidates)))
            return _Table(constant, slice(None), self._chances(model, points, theta))
        alive = np.flatnonzero(tracker.thinning.weight > _LEAST_WEIGHT)
        ends = [np.argsort(theta[name][alive])[[0, -1]] for name in model.prior.free]
        few = alive[
            np.concatenate([np.arange(0, len(alive), len(alive) // _SCREENING_NODES + 1), *ends])
        ]
        # NumPy is several times quicker with the long axis last.
        rough = self._chances(model, {name: x[few] for name, x in theta.items()}, points)
        spread = np.abs(rough[:-1] - rough[:-1, :1]).sum(axis=(0, 1))
        varying = np.flatnonzero(spread > _LEAST_SPREAD)
        points = {name: values[varying] for name, values in points.items()}
        return _Table(rough[:, 0].astype(float), varying, self._chances(model, points, theta))

    def _chances(self, model: Model, down: Points, across: Points) -> Array:
        """[outcomes + 1, down, across]: each outcome's chance, then minus the entropy."""
        size = width(down)
        columns = width(across)
        table = np.empty((self._log_chances.outcomes + 1, size, columns), np.float32)
        for rows in slices(size, _CELLS_A_BLOCK / len(table) / columns):
            some = {name: values[rows] for name, values in down.items()}
            log_chances = self._log_chances(model, some, across)
            chances = np.exp(log_chances, out=table[:-1, rows])
            np.einsum("ocn,ocn->cn", chances, log_chances, out=table[-1, rows])
        return table


class _Table(NamedTuple):
    """Each outcome's chance, then minus the entropy."""

    constant: Array
    """[outcomes + 1, candidates], for those whose predictions do not vary."""
    varying: Array | slice
    by_node: Array
    """[outcomes + 1, varying candidates, nodes]"""

    def mean(self, weight: Array) -> Array:
        means = self.constant.copy()
        means[:, self.varying] = self.by_node @ weight.astype(np.float32)
        return means


def _within_cells(chances: Array, thinned: Thinned) -> Array:
    """Minus the outcome's entropy, given only the parameters of interest."""
    tracker = thinned.tracker
    weight = tracker.thinned_weight
    cells = cells_of_interest(tracker.thinned_theta, weight, thinned.model.of_interest)
    shares = cells * weight[:, None]
    total = shares.sum(axis=0)
    pooled = chances @ (shares / total).astype(np.float32)
    return xlogy(pooled, pooled).sum(axis=0) @ total
