"""Independent trials, a stage at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from tellapart.adaptive.choosing import Chooser
from tellapart.adaptive.procedure import Procedure
from tellapart.adaptive.steps import Row, Step, columns_of, listed, measure, sized, whole
from tellapart.core.arrays import Array, Parameters
from tellapart.core.dataset import Dataset
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.text import in_words
from tellapart.inference.linear import LOG_ZERO
from tellapart.kinds.trials.candidates import candidates_of
from tellapart.kinds.trials.choosers import OnePoint
from tellapart.kinds.trials.exchanging import FEW_OUTCOMES, Exchanging
from tellapart.kinds.trials.predictions import likelihood_terms
from tellapart.kinds.trials.racing import racing
from tellapart.kinds.trials.settings import MOST_POINTS
from tellapart.kinds.trials.sums import SummedTrials
from tellapart.kinds.trials.task import Trials
from tellapart.models.model import Model
from tellapart.reading.source import source_of
from tellapart.tasks.task import Task

_MOST = 10**12
"""For a count, as in a data file."""
_MOST_CELLS = 128_000
"""Models times candidates times outcomes, in a session's tables of predictions."""
_FIXED_STAGES = 6
"""The best fixed design has this many stages, which are repeated in turn."""


class Stages(Procedure):
    task: Trials
    implied: ClassVar[dict[str, Any]] = {
        "task.response": "binomial",
        "task.points": 1,
        "task.trials": 1,
        "design.repeats": True,
    }

    @classmethod
    def of(cls, task: Task) -> Procedure:
        return SummedStages(task) if isinstance(task, SummedTrials) else cls(task)

    def chooser(self, models: Sequence[Model]) -> Chooser:
        return racing(self.task, candidates_of(self.task, models))

    def read(self, design: Design, given: Any) -> Step:
        """A count is told for each point, and any other response for each trial."""
        points = design.rows()
        largest = self.task.response.largest_count
        if len(points) == 1 and len(listed(given)) != 1:
            given = [given]
        responses: list[Any] = []
        rows: list[Row] = []
        for point, response in zip(points, sized(given, len(points), "point"), strict=True):
            trials = int(point["trials"])
            if largest:
                responses.append(whole("the response", response, 0, min(largest * trials, _MOST)))
                rows.append(point | {"response": responses[-1]})
            else:
                told = self._checked([*map(self._measures, sized(response, trials, "trial"))])
                responses.append([*map(_as_told, told)])
                rows += [point | {"trials": 1} | each for each in told]
        return Step(design, responses, rows)

    def _measures(self, given: Any) -> Row:
        """One trial's, by name."""
        response = self.task.response
        names = response.measures
        if given is None or (len(names) == 1 and not isinstance(given, Mapping)):
            given = dict.fromkeys(names, given)
        if not isinstance(given, Mapping) or given.keys() != set(names):
            raise TellapartError(f"a response is a dict of {in_words(names)}, not {given!r:.80}")
        return {name: measure(response.as_number(given[name])) for name in names}

    def _checked(self, trials: list[Row]) -> list[Row]:
        """With the answered trials' measures as a data file would hold them."""
        response = self.task.response
        answered = [row for row in trials if None not in row.values()]
        y = tuple(np.array([row[name] for row in answered]) for name in response.measures)
        if answered and not (valid := response.can_be(y)).all():
            wrong = _as_told(answered[valid.argmin()])
            raise TellapartError(f"the response must be {response.observed}, not {wrong}")
        for name, values in zip(response.measures, y, strict=True):
            for row, value in zip(answered, response.as_written(values).tolist(), strict=True):
                row[name] = value
        return trials

    def respond(
        self, model: Model, design: Design, theta: Parameters, rng: np.random.Generator
    ) -> Any:
        response = self.task.response
        drawn = self.task.responder(model).measurements(design, theta, 1, rng)
        y = response.as_written(np.vstack(drawn))
        told = (_as_told(dict(zip(response.measures, trial, strict=True))) for trial in y.T)
        return [list(islice(told, trials)) for trials in design["trials"]]

    def expected(self, model: Model, design: Design, theta: Parameters) -> tuple[Array, Array]:
        responder = self.task.responder(model)
        return responder.family.expected(responder.predict(self.task.points_of(design), theta))

    def all_at_once(self, steps: int) -> Task:
        task = self.task
        if task.budget:
            return task
        if not task.repeats:
            most = min(MOST_POINTS, task.pool.count if task.is_listed else MOST_POINTS)
            return replace(task, points=min(task.points * steps, most))
        stages = min(steps, max(1, _FIXED_STAGES // task.points))
        if task.rule or any(variable.gap for variable in task.ranges.values()):
            stages = 1  # These speak of one stage.
        return replace(task, points=task.points * stages, trials=task.trials * steps // stages)

    @property
    def unstated(self) -> dict[str, Any]:
        """A whole design's trials would fill the budget."""
        return {"trials": self.task.trials} if self.task.budget else {}

    def cost(self, design: Design) -> float | None:
        return self.task.total_cost(design) if self.task.cost else None

    def recorded(self, stated: dict[str, Any]) -> dict[str, Any]:
        """A rule and a table are known by their content, and not by where that is kept."""
        if self.task.table:
            stated = stated | {"design.table": self.task.table.digest()}
        if not self.task.rule:
            return stated
        code = source_of(self.task.rule.function)
        others = {key: value for key, value in stated.items() if key != "design.rule"}
        return others | {f"design.rule.{key}": value for key, value in code.items()}

    def dataset(self, steps: Sequence[Step]) -> Dataset:
        columns = self._columns([row for step in steps for row in step.answered])
        return Dataset(("",), columns | {"participant": np.zeros_like(columns["trials"])}, "")

    def _columns(self, rows: Sequence[Row]) -> dict[str, Array]:
        """Rows hold a category as it was told, and columns hold its number."""
        response = self.task.response
        return columns_of(
            [row | {k: response.as_number(row[k]) for k in response.measures} for row in rows]
        )


class SummedStages(Stages):
    """With the fast paths of a family that has sufficient statistics."""

    task: SummedTrials

    def chooser(self, models: Sequence[Model]) -> Chooser:
        task = self.task
        candidates = candidates_of(task, models)
        cells = len(models) * len(candidates) * (task.response.outcome_count(task.trials) + 1)
        if task.points == 1 and cells <= _MOST_CELLS:
            return OnePoint(task, candidates, models)
        has_few_outcomes = task.response.outcome_count(task.trials) <= FEW_OUTCOMES
        if task.points > 1 and has_few_outcomes and not any(m.has_nuisance for m in models):
            return Exchanging(candidates)
        return racing(task, candidates)

    def respond(
        self, model: Model, design: Design, theta: Parameters, rng: np.random.Generator
    ) -> Any:
        if not self.task.response.largest_count:
            return super().respond(model, design, theta, rng)
        prediction = self.task.predict(model, self.task.points_of(design), theta)
        return self.task.sample_sums(design, prediction, rng).values[0][0]

    def step_likelihood(self, step: Step) -> Callable[[Model, Parameters], Array]:
        """One binomial point is the commonest step, and needs no data set to be built."""
        response = self.task.response
        if not response.is_binary or len(step.rows) > 1:
            return super().step_likelihood(step)
        (row,) = step.rows
        counts = np.array([row["response"], row["trials"] - row["response"]], float)
        points = self.task.points_of(step.design)

        def log_likelihood(model: Model, theta: Parameters) -> Array:
            terms = likelihood_terms(model, response, points, theta, counts == 0)
            return np.maximum(counts @ terms, LOG_ZERO)

        return log_likelihood


def _as_told(measures: Row) -> Any:
    """A lone measure needs no name."""
    return measures if len(measures) > 1 else next(iter(measures.values()))
