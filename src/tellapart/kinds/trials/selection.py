"""Designs whose points come from a list: a table's rows, or values that may not repeat."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_softmax, logsumexp

from tellapart.core.arrays import Array, Parameters, with_width
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.inference.linear import LEAST_LOG_IN_SINGLE, LOG_ZERO
from tellapart.kinds.trials.settings import MOST_POINTS, TrialsSettings
from tellapart.kinds.trials.space import TrialsSpace
from tellapart.models.model import Model
from tellapart.responses.response import Measures, Points, Prediction, Response
from tellapart.tasks.selection import Additions, Selection
from tellapart.tasks.space import Space

_MOST_OUTCOMES = 16
"""Of one point. Where it has more, this many are drawn."""
_MOST_DRAWN = 8
"""Trials in such an outcome. So few outcomes could not stand for those of more."""
_MANY_POINTS = 16
"""From here on, greedy addition beats stochastic ascent over several variables."""
_PACKETS = 48
"""A budget that allows repeats is added in about this many packets of trials."""


class ListedSpace(TrialsSpace, Selection):
    """Coordinates are as for any points, and each point becomes the nearest row that is free."""

    def __init__(self, task: TrialsSettings, points: int, order_matters: bool) -> None:
        super().__init__(task, task.pool.scales, points, order_matters)
        self.pool = task.pool

    def resized(self, points: int) -> "ListedSpace":
        return ListedSpace(self.task, points, self.order_matters)

    def points_at(self, x: Array) -> Design:
        return self.pool.rows.take(self.rows_at(x))

    def rows_at(self, x: Array) -> Array:
        places = self.pool.places
        nearness = 2 * x[self.units] @ places.T - self.pool.squared_lengths
        if self.task.repeats:
            return nearness.argmax(axis=1)
        rows, free = [], np.ones(len(places), bool)
        for each in nearness:
            rows.append(np.where(free, each, -np.inf).argmax())
            free &= self.pool.items != self.pool.items[rows[-1]]
        return np.array(rows)

    def holding(self, rows: Array) -> tuple[Space, Array]:
        shares: Array = np.empty(0)
        if self.task.divides_budget:
            rows, packets = np.unique(rows, return_counts=True)
            shares = packets * self.additions.costs[rows]
        x = np.append(self.pool.places[rows], shares / shares.max(initial=0))
        return self.resized(len(rows)), x

    @cached_property
    def additions(self) -> Additions:
        task, rows = self.task, self.pool.rows
        trials = task.trials
        costs = np.ones(rows.size)
        if task.budget:
            costs = task.trial_costs(rows)
            if task.repeats:
                trials = max(1, int(task.budget / np.median(costs) / _PACKETS))
                costs = trials * costs
        outcomes = task.response.outcome_count(trials)
        return Additions(
            Design(rows | {"trials": np.full(rows.size, trials)}),
            None if task.repeats else self.pool.items,
            costs,
            task.budget or task.points,
            int(min(outcomes, _MOST_OUTCOMES)),
            lists_outcomes=outcomes <= _MOST_OUTCOMES,
        )

    def chances(
        self,
        rows: Array,
        models: Sequence[Model],
        nodes: Sequence[Parameters],
        rng: np.random.Generator,
    ) -> list[Array]:
        task, additions = self.task, self.additions
        points = task.points_of(additions.rows.take(rows))
        trials = int(additions.rows["trials"][0])
        predictions = [task.predict(m, points, x) for m, x in zip(models, nodes, strict=True)]
        if additions.lists_outcomes:
            logs = [task.response.outcome_log_chances(each, trials) for each in predictions]
        else:
            families = [task.responder(model).family for model in models]
            drawn = [
                self._outcomes(model, points, min(trials, _MOST_DRAWN), rng) for model in models
            ]
            y = tuple(np.hstack(each)[:, :: len(models)] for each in zip(*drawn, strict=True))
            logs = _among(y, families, predictions)
        return [np.exp(np.maximum(each, LEAST_LOG_IN_SINGLE), dtype=np.float32) for each in logs]

    def _outcomes(
        self, model: Model, points: Points, trials: int, rng: np.random.Generator
    ) -> Measures:
        """[trials, outcomes, rows], from people who follow a model."""
        theta = with_width(model.prior.draw(_MOST_OUTCOMES, rng), _MOST_OUTCOMES)
        people = self.task.predict(model, points, theta)
        each_trial = tuple(np.broadcast_to(part.T, (trials, *part.T.shape)) for part in people)
        return self.task.responder(model).family.sample(each_trial, rng)


def _among(
    y: Measures, families: Sequence[Response], predictions: Sequence[Prediction]
) -> list[Array]:
    """Each model's log chances of the outcomes that were drawn, as if there were no others."""
    trials = [tuple(each[..., None] for each in trial) for trial in zip(*y, strict=True)]
    with np.errstate(all="ignore"):
        logs: list[Any] = [
            sum(np.maximum(family.log_density(trial, prediction), LOG_ZERO) for trial in trials)
            for family, prediction in zip(families, predictions, strict=True)
        ]
    # Importance weights: outcomes were drawn from the models' mixture, about as the nodes have it.
    means = [logsumexp(each, axis=2, keepdims=True) - np.log(each.shape[2]) for each in logs]
    return [log_softmax(each - logsumexp(means, axis=0), axis=0) for each in logs]


def is_best_built_by_rows(task: TrialsSettings, models: Sequence[Model]) -> bool:
    """Whether to list the ranges' points, since a design has too many coordinates to climb in."""
    has_few_outcomes = task.response.outcome_count(task.trials) <= _MOST_OUTCOMES
    is_large = task.points >= _MANY_POINTS and len(task.ranges) > 1 and not task.budget
    has_gaps = any(variable.gap for variable in task.ranges.values())
    if not (has_few_outcomes and is_large) or has_gaps or not task.repeats:
        return False
    try:
        return all(model.has_likelihood for model in models) and task.pool.count > task.points
    except TellapartError:  # The points are too many to list, or the constraint allows too few.
        return False


def listed_space(task: TrialsSettings, points: int, order_matters: bool) -> ListedSpace:
    """With no repeats a budget buys one trial at each point, and so sets their number."""
    if task.budget and not task.repeats:
        cheapest = np.sort(task.trial_costs(task.pool.rows))[: task.pool.count]
        points = int(np.searchsorted(cheapest.cumsum(), task.budget, side="right"))
        if points > MOST_POINTS:
            raise TellapartError(
                f"with no repeats, the budget buys {points:,} points, which is over the limit of "
                f"{MOST_POINTS}"
            )
    return ListedSpace(task, points, order_matters)
