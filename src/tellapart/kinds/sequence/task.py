"""The sequence task."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.costs import Costs
from tellapart.core.dataset import Dataset
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import generator
from tellapart.inference.belief import Belief
from tellapart.kinds.choices.task import ChoiceTask, each_participant
from tellapart.kinds.sequence import simulators
from tellapart.kinds.sequence.columns import FEEDBACK
from tellapart.kinds.sequence.learners import SequenceLearner
from tellapart.kinds.sequence.playing import replayed
from tellapart.kinds.sequence.settings import SequenceSettings
from tellapart.kinds.sequence.space import SettingsSpace
from tellapart.learning.histories import Histories
from tellapart.models.learner import COUNTS, Learner
from tellapart.models.model import Form, Model
from tellapart.models.simulator import Simulation
from tellapart.tasks.space import Space
from tellapart.tasks.task import Enumeration

_PROBES = 3
_LIKE_THE_DATA = 64
"""Designs over the study's ranges, which stand for the unknown ones that gave real data."""
_TRIALS_A_SECOND = 200_000
"""Roughly, that can be enumerated and weighed on fine nodes."""
_SCHEDULE_NANOSECONDS = 50_000
"""To draw one participant's table."""


class SequenceTask(SequenceSettings, ChoiceTask):
    kind = "sequence"
    other_arguments = "in [task] inputs or outcomes"
    relative_error = 0.01
    players: ClassVar = {Learner: SequenceLearner, Simulation: simulators.SequenceSimulator}

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.ranges)

    @property
    def words(self) -> Mapping[str, Sequence[str]]:
        return {name: each.words for name, each in self.ranges.items() if each.words}

    @property
    def design_columns(self) -> Sequence[str]:
        return [*self.ranges, "trials"]

    def spaces(self, models: Sequence[Model]) -> list[Space]:
        return [SettingsSpace(self)]

    def probes(self, short: bool = False) -> list[Design]:
        return self.scattered(_PROBES)

    def baselines(self, like: Design) -> dict[str, Design]:
        usual = self.schedule.usual
        if usual.keys() == self.ranges.keys():
            return {"standard settings": self.design_of({**usual, "trials": like["trials"][0]})}
        middle = {name: values[0] for name, values in self.probes()[0].items()}
        return {"mid-range settings": self.design_of(middle | {"trials": like["trials"][0]})}

    def is_within_limits(self, baseline: Design) -> bool:
        for name, variable in self.ranges.items():
            value = baseline[name][:1]
            if variable.words and value[0] not in variable.words:
                return False
            if not (variable.words or np.allclose(variable.nearest(value), value)):
                return False
        return self.meets_constraint(baseline)

    def bounds_reached(self, design: Design) -> list[str]:
        return [
            f"{name} = {bound:g}"
            for name, each in self.ranges.items()
            for bound in (each.low, each.high)
            if each.count > 1 and not each.words and bound in design[name]
            if bound not in self.limits.get(name, ())
        ]

    def form(self, definition: object, priors: Sequence[str]) -> Form:
        if not isinstance(definition, Learner):
            raise TellapartError(
                f"a sequence model must be a tellapart.Learner or Simulator, not {definition!r}"
            )
        inputs, outcomes = self.layout.inputs, self.layout.outcomes
        for name in (*inputs, *outcomes):
            if name in (*definition.start, *priors):
                raise TellapartError(
                    f"{name!r} is a column in [task], so it cannot be a state or a parameter too"
                )
        learner = definition.with_columns(self.layout.of_learner, (*outcomes, "rewards"))
        if "shown" in learner.choose_takes:
            raise TellapartError("only update may take shown, since it includes the chosen arm")
        takes = (*learner.choose_takes, *learner.update_takes)
        if "reward" not in outcomes and {"reward", *COUNTS, *FEEDBACK}.intersection(takes):
            raise TellapartError(
                f"it learns from 'reward', but [task] outcomes has only {', '.join(outcomes)}"
            )
        return learner

    def joined(self, parts: Sequence[Histories]) -> Histories:
        return self._with_levels(super().joined(parts))

    def _with_levels(self, data: Histories) -> Histories:
        values = {"reward": data.rewards, **data.recorded}
        return replace(data, levels=self.layout.levels(values))

    def batches(self, dataset: Dataset) -> Iterator[tuple[Array, Design, Histories]]:
        data = self._with_levels(Histories.of_dataset(dataset))
        yield np.arange(len(data)), Design({"trials": [len(data.choices) // len(data)]}), data

    def costs(self, model: Model, design: Design) -> Costs:
        costs = super().costs(model, design)
        return costs._replace(simulation=costs.simulation + _SCHEDULE_NANOSECONDS * design.size)

    def enumerate(
        self,
        beliefs: Sequence[Belief],
        design: Design,
        level: int,
        effort: float,
        negligible: float,
    ) -> Enumeration | None:
        """Every sequence of choices, where the schedule leaves nothing to chance."""
        if self.schedule.is_random:
            return None
        trials = design.total_trials
        table = self.tables(design, 1, generator((0,)))
        available = table.get("available", np.ones((1, trials, self.layout.arms)))[0]
        options = [np.flatnonzero(arms) for arms in available]
        count = math.prod(map(len, options))
        if count * trials > effort * _TRIALS_A_SECOND:
            return None
        choices = np.empty((count, trials), np.int8)
        remaining = np.arange(count)
        for trial, arms in enumerate(options):
            remaining, digit = np.divmod(remaining, len(arms))
            choices[:, trial] = arms[digit]
        tables = {name: values.repeat(count, axis=0) for name, values in table.items()}
        return Enumeration(replayed(self.layout, tables, choices), np.zeros(count))

    def simulator_arguments(self) -> tuple[Sequence[str], Sequence[str]]:
        observed = "choices", "rewards", "trial", "horizon", *self.layout.inputs
        return ("trials", "arms", *self.layout.of_schedule), (*observed, *self.layout.outcomes)

    def participants(self, data: Histories) -> Iterator[Mapping[str, Array]]:
        return each_participant(data, (*self.layout.inputs, *self.layout.outcomes))

    def summaries(self, data: Histories, slots: int) -> Array:
        return simulators.summaries(self.layout, data)

    def designs_like(self, data: Histories, rng: np.random.Generator) -> Iterator[Design]:
        """Data do not record the schedule's settings, so they are drawn from the study's ranges."""
        designs = self.scattered(_LIKE_THE_DATA)
        for at, trials in zip(rng.integers(len(designs), size=len(data)), data.sizes, strict=True):
            has_any_length = "trials" in self.schedule.curve.variables
            yield Design(designs[at] | {"trials": [trials]}) if has_any_length else designs[at]
