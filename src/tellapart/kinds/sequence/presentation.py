"""Sequences in words, in data files, in lists of conditions and in plots."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import generator
from tellapart.core.text import counted
from tellapart.kinds.choices.task import written_choices
from tellapart.kinds.sequence.columns import Columns, whole_if_possible
from tellapart.kinds.sequence.table_files import as_file
from tellapart.kinds.sequence.task import SequenceTask
from tellapart.learning.histories import Histories
from tellapart.models.model import Model, show_values
from tellapart.presentation import Lists, Presentation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LISTS = 100
"""Of a random schedule, unless a number is asked for: one each for a usual sample."""


class SequencePresentation(Presentation):
    task: SequenceTask
    row_noun = "block"

    def describe(self, design: Design) -> str:
        size = counted(design["trials"][0], "trial")
        if design.size > 1:
            size = f"{design.size} blocks of {size}"
        settings = show_values({name: design[name][0] for name in self.task.ranges})
        return f"{size} with {settings}" if settings else size

    def simulated_columns(
        self, model: Model, design: Design, theta: Parameters, people: int, rng: np.random.Generator
    ) -> dict[str, Array]:
        data = self.task.simulate(model, design, theta, people, rng)
        columns = data_columns(self.task.layout, data)
        options = self.study.data
        if options.success is not None and (
            "shown" in data.recorded or data.levels.get("reward") != 2
        ):
            raise TellapartError("[data] success cannot code this schedule's rewards; remove it")
        columns["choice"] = written_choices(data, options)
        return {"participant": data.owners + 1, **columns}

    def lists(self, design: Design, seed: int) -> Lists:
        count = _LISTS if self.task.schedule.is_random else 1
        own = partial(listed, self.task, design)
        return Lists(design.total_trials, count, lambda number: own(generator((seed, number))))

    @property
    def predictions_caption(self) -> str:
        return (
            "What each model's participants would get, and how often they would repeat their "
            "last choice at the same cue or pair."
        )

    def plot_predictions(self, design: Design) -> "Figure":
        from tellapart.kinds.sequence.plots import courses

        return courses(self.task, self.study.models, design)


def data_columns(layout: Columns, data: Histories) -> dict[str, Array]:
    """As a data file holds them, with NaN for a reward that was not shown."""
    problem = data.by_problem().owners - data.row_starts[data.owners]
    columns = {"problem": problem + 1, "trial": data.column("trial")}
    for name in (*layout.inputs, "available"):
        if name in data.recorded:
            columns |= layout.spread(name, whole_if_possible(data.recorded[name]))
    columns["choice"] = data.choices.astype(np.int64) + 1
    columns |= {name: data.column(name) for name in layout.outcomes}
    if "shown" in data.recorded:
        rewards = np.where(data.recorded["shown"], data.recorded["rewards"], np.nan)
        columns |= layout.spread("reward", rewards)
    return columns


def listed(task: SequenceTask, design: Design, rng: np.random.Generator) -> dict[str, Array]:
    """One participant's table, as a list of conditions holds it."""
    tables = task.tables(design, 1, rng)
    return as_file(task.layout, {name: values[0] for name, values in tables.items()})
