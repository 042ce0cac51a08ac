"""A sequence task in a session, one block at a time. Each block is learned afresh."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tellapart.adaptive.candidates import Candidates
from tellapart.adaptive.choosing import Chooser, RacingBySimulation
from tellapart.adaptive.procedure import Procedure
from tellapart.adaptive.region import Columns, Region
from tellapart.adaptive.steps import Row, Step, measure, sized, whole
from tellapart.core.arrays import Parameters, as_rows
from tellapart.core.dataset import DataOptions, Dataset
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError, unknown, within
from tellapart.core.text import in_words
from tellapart.kinds.choices.task import exported_choice
from tellapart.kinds.sequence.choosers import BlocksRound
from tellapart.kinds.sequence.presentation import data_columns, listed
from tellapart.kinds.sequence.task import SequenceTask
from tellapart.models.model import Model
from tellapart.reading.data import read_data
from tellapart.study import Study
from tellapart.tasks.task import Task

_CANDIDATES = 256
"""Settings of the schedule. Each is slow to score, and a utility changes smoothly among them."""
_AS_IN_A_BANDIT = {"choices": "choice", "rewards": "reward"}
_EMPTY = ""
"""A cell of an answered trial that holds nothing, such as a reward that was not shown."""


class Blocks(Procedure):
    task: SequenceTask
    has_conditions = True

    def chooser(self, models: Sequence[Model]) -> Chooser:
        designs = self.task.scattered(_CANDIDATES)
        columns = {name: np.hstack([each[name] for each in designs]) for name in designs[0]}
        candidates = Candidates(columns, self.task.trials)
        candidates.region = Region(self.task.ranges, self._allowed)
        return RacingBySimulation(candidates, BlocksRound)

    def _allowed(self, designs: Columns) -> Columns:
        if not self.task.constraint:
            return designs
        holds = self.task.constraint.holds(designs)
        return {name: values[holds] for name, values in designs.items()}

    def read(self, design: Design, given: Any) -> Step:
        """The response has a list for each column of a data file."""
        trials = design.total_trials
        given = {"choice": None} if given is None else given
        if not isinstance(given, Mapping):
            raise TellapartError(
                f'a response is like {{"choice": [1, 2], "reward": [0, 1]}}, not {given!r:.80}'
            )
        roles, required = self._keys(design)
        columns: dict[str, list[Any]] = {}
        for key, values in given.items():
            name = _AS_IN_A_BANDIT.get(key, key)
            if name not in roles or name in columns:
                raise TellapartError(unknown("key of the response", key, roles))
            with within(name):
                columns[name] = [_plain(measure(x)) for x in sized(values, trials, "trial")]
        is_missed = columns.get("choice") == [None] * trials
        for name in required:
            if name not in columns and not is_missed:
                raise TellapartError(f"the response has no {name!r}; it needs {in_words(required)}")
        for choice in columns["choice"]:
            whole("a choice", choice, 1, self.task.layout.arms)
        if None in columns.get("problem", ()):
            raise TellapartError("the response needs a problem for every trial, missed or not")
        columns = {name: columns[name] for name in roles if name in columns}
        cells = zip(*columns.values(), strict=True)
        step = Step(design, columns, [_row(dict(zip(columns, row, strict=True))) for row in cells])
        if step.answered:
            with within("the response"):
                self.dataset([step])
        return step

    def _keys(self, design: Design) -> tuple[list[str], list[str]]:
        """The columns that a response may have, and those that the schedule makes it need."""
        layout = self.task.layout
        example = data_columns(layout, self.task.guesses(design, 1))
        del example["trial"]
        optional = layout.by_arm("reward") if "reward" in layout.outcomes else []
        if example["problem"].max() == 1:
            optional.append("problem")
        required = [name for name in example if name not in optional]
        return [*required, *optional], required

    def respond(
        self, model: Model, design: Design, theta: Parameters, rng: np.random.Generator
    ) -> Any:
        columns = data_columns(self.task.layout, self.task.simulate(model, design, theta, 1, rng))
        del columns["trial"]
        return {name: np.where(np.isnan(x), None, x) for name, x in columns.items()}  # type: ignore[call-overload]

    def conditions(self, design: Design, rng: np.random.Generator) -> list[Row]:
        return as_rows(listed(self.task, design, rng))

    def all_at_once(self, steps: int) -> Task:
        return replace(self.task, blocks=steps)

    def dataset(self, steps: Sequence[Step]) -> Dataset:
        import pandas as pd

        arms = self.task.layout.arms
        study = Study(self.task, (), DataOptions(arms=tuple(range(1, arms + 1))))
        blocks = [(at, step.rows) for at, step in enumerate(steps) if step.answered]
        rows = [row for at, own in blocks for row in _numbered(at, own)]
        return read_data(study, pd.DataFrame(rows))

    @staticmethod
    def exported(
        number: int, design: Mapping[str, Any], rows: Sequence[Row], options: DataOptions
    ) -> Iterator[tuple[Row, Row]]:
        setting = {name: values[0] for name, values in design.items() if name != "trials"}
        for row in _numbered(number, rows):
            if options.success is not None and (
                row.get("reward") not in (0, 1, None) or "reward_1" in row
            ):
                raise TellapartError(
                    "[data] success cannot code these rewards; export with no study"
                )
            row["choice"] = exported_choice(row["choice"], options)
            yield row, setting

    def recorded(self, stated: dict[str, Any]) -> dict[str, Any]:
        """A schedule is known by its code or its rows, and not by where they are kept."""
        arms, inputs, outcomes = self.task.layout
        entries = {key: value for key, value in stated.items() if key != "task.schedule"}
        entries |= {f"task.schedule.{key}": x for key, x in self.task.schedule.source.items()}
        entries |= {"task.inputs": sorted(inputs), "task.outcomes": sorted(outcomes)}
        return entries | {"task.arms": arms, "task.trials": self.task.trials}


def _plain(value: float | None) -> float | None:
    return int(value) if value is not None and value.is_integer() else value


def _row(cells: Row) -> Row:
    """Only a missed trial holds None."""
    if cells["choice"] is None:
        return cells
    return {name: _EMPTY if value is None else value for name, value in cells.items()}


def _numbered(block: int, rows: Sequence[Row]) -> Iterator[Row]:
    """With problems that differ from block to block, and trials that count within them."""
    problem, trial, last = 0, 0, object()
    for row in rows:
        if row.get("problem") != last:
            problem, trial, last = problem + 1, 0, row.get("problem")
        trial += 1
        place = {"problem": f"b{block}p{problem}", "trial": trial}
        yield place | {name: value for name, value in row.items() if name != "problem"}
