"""What a study says of its sequence task, and the designs that follow from that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError, unknown
from tellapart.core.inequalities import Constraint
from tellapart.core.randomness import even_points, generator
from tellapart.kinds.sequence.columns import Columns
from tellapart.kinds.sequence.playing import replayed
from tellapart.kinds.sequence.schedule import Schedule, Tables, end_to_end
from tellapart.learning.histories import Histories
from tellapart.tasks.task import whole_trials
from tellapart.tasks.variable import Variable

MOST_TRIALS = 20_000
_SCATTERED = 512
"""Designs that are tried against a constraint."""


@dataclass(frozen=True, eq=False)
class SequenceSettings:
    layout: Columns
    trials: int
    stated_schedule: Schedule | None
    ranges: Mapping[str, Variable]
    limits: Mapping[str, tuple[float, float]]
    """Outside these, a built-in schedule's settings mean nothing."""
    constraint: Constraint | None
    blocks: int = 1
    """Rows of a design, each drawn and learned afresh. Only a session has several."""

    @property
    def schedule(self) -> Schedule:
        if self.stated_schedule is None:
            raise TellapartError(
                "this needs to simulate the task, so [task] needs a schedule: a built-in's name "
                'such as "reversal", a function as in "task.py:name", or a CSV file'
            )
        return self.stated_schedule

    def tables(self, design: Design, count: int, rng: np.random.Generator) -> Tables:
        """One for each of `count` participants."""
        rows = [{k: self._as_passed(k, v) for k, v in row.items()} for row in design.rows()]
        return end_to_end([self.schedule.draw(row, count, rng) for row in rows])

    def draws(self, design: Design, count: int, rng: np.random.Generator) -> tuple[Array, Tables]:
        """A uniform number for each choice, and the tables. Every model gets the same."""
        # First, so that they stay the same where a schedule draws more numbers for one design.
        uniforms = rng.random(count * design.total_trials, np.float32)
        return uniforms, self.tables(design, count, rng)

    def guesses(self, design: Design, count: int) -> Histories:
        """The histories of people who choose at random."""
        rng = generator((0,))
        tables = self.tables(design, count, rng)
        luck = rng.random((count, design.total_trials, self.layout.arms))
        return replayed(self.layout, tables, (luck + tables.get("available", 0)).argmax(axis=2))

    def _as_passed(self, name: str, value: Any) -> Any:
        """A variable that takes only whole numbers reaches the schedule as an integer."""
        if name == "trials" or (_is_whole(self.ranges[name]) and value % 1 == 0):
            return int(value)
        return value

    def design_of(self, settings: Mapping[str, Any]) -> Design:
        """From one value of each variable, and perhaps of `trials`."""
        row = {name: settings[name] for name in self.ranges}
        row["trials"] = settings.get("trials", self.trials)
        return Design({name: np.full(self.blocks, value) for name, value in row.items()})

    def design(self, columns: Mapping[str, Array]) -> Design:
        fixed = {
            name: each.at(np.array(0.0)) for name, each in self.ranges.items() if each.count == 1
        }
        settings: dict[str, Any] = {**self.schedule.usual, **fixed, "trials": self.trials}
        for name, values in columns.items():
            if name not in (*self.ranges, "trials"):
                raise TellapartError(unknown("design variable", name, [*self.ranges, "trials"]))
            if values.size not in (1, self.blocks) or len(np.unique(values)) > 1:
                raise TellapartError(
                    f"a sequence's design is one row, but {name} has {values.size} values"
                )
            settings[name] = values.flat[0]
        for name in self.ranges:
            if name not in settings:
                raise TellapartError(f"it gives no value of {name}")
            self.require_meaningful(name, settings[name])
        whole_trials(np.array([settings["trials"]]), MOST_TRIALS)
        return self.design_of(settings)

    def require_meaningful(self, name: str, value: float) -> None:
        if name not in self.limits:
            return
        low, high = self.limits[name]
        if self.ranges[name].words:
            raise TellapartError(f"{name} must be a number")
        if not low <= value <= high:
            raise TellapartError(f"{name} must lie from {low:g} to {high:g}, not at {value:g}")

    def at(self, x: Array) -> Design | None:
        """The design at a point of the unit cube, if it meets the constraint."""
        places = zip(self.ranges.items(), x, strict=True)
        design = self.design_of({name: each.at(np.array(u)) for (name, each), u in places})
        return design if self.meets_constraint(design) else None

    def meets_constraint(self, design: Design) -> bool:
        return self.constraint is None or bool(np.all(self.constraint.holds(design)))

    def scattered(self, count: int) -> list[Design]:
        """Distinct allowed designs: the middle and the two extremes, then an even spread."""
        size = len(self.schedule.variables)
        points = [np.full(size, u) for u in (0.5, 0.0, 1.0)]
        if size:
            points += list(even_points(_SCATTERED, size))
        designs = {}
        for design in filter(None, map(self.at, points)):
            designs[design.key] = design
            if len(designs) == count:
                break
        if not designs:
            raise TellapartError("[design]: no design was found that meets the constraint")
        return list(designs.values())


def _is_whole(variable: Variable) -> bool:
    if variable.listed is not None:
        return not variable.words and not (variable.listed % 1).any()
    return variable.low % 1 == 0 and variable.step is not None and variable.step % 1 == 0
