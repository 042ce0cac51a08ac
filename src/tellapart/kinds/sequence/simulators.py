"""Sequences from a user's simulator, and their summaries for a classifier."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.kinds.choices.players import SimulatorPlayer
from tellapart.kinds.sequence.columns import Columns, by_context, whole_if_possible
from tellapart.kinds.sequence.playing import replayed
from tellapart.kinds.sequence.settings import SequenceSettings
from tellapart.learning.histories import Histories
from tellapart.tasks.simulators import Run, check_simulator
from tellapart.tasks.task import Task

_COUNTED_CUES = 8
"""The cues whose choices are counted apart. Higher ones share their counts."""


class SequenceSimulator(SimulatorPlayer[SequenceSettings]):
    def simulate(
        self, design: Design, theta: Parameters, count: int, rng: np.random.Generator
    ) -> Histories:
        """A simulator gets the whole table, and returns its choices."""
        model, columns = self.model, self.settings.layout
        _, tables = self.settings.draws(design, count, rng)
        trials = design.total_trials
        each_arm = (count, trials, columns.arms)
        given = {name: whole_if_possible(values) for name, values in tables.items()}
        available = np.broadcast_to(tables.get("available", 1) == 1, each_arm)
        given["available"] = available
        given["shown"] = np.broadcast_to(tables.get("shown", 0) == 1, each_arm)
        taken = [name for name in model.form.run.variables if name in columns.of_schedule]
        for name in taken:
            if name not in given:
                raise TellapartError(
                    f"simulator {model.name!r} takes {name!r}, but no schedule gave it"
                )
        sizes: dict[str, Any] = {"trials": np.int64(trials), "arms": np.int64(columns.arms)}
        run = Run(model, count, {**theta, **{name: given[name] for name in taken}}, sizes)
        choices = run.results((trials,), "each trial's choice,", rng)
        run.require_arms(choices, columns.arms)
        on_offer = np.take_along_axis(available, choices.astype(np.intp)[..., None], axis=2)
        run.require(on_offer[..., 0], choices, "choice", "an available arm")
        return replayed(columns, tables, choices)

    def check(self, task: Task) -> None:
        for design in task.probes():
            check_simulator(task, self.model, design)


def summaries(columns: Columns, data: Histories) -> Array:
    """[participants, summaries]: a bandit's, then the same within each context, then stay rates."""
    from tellapart.kinds.bandit import summaries as bandit

    context, order, is_new = by_context(columns, data)
    starts = np.append(np.flatnonzero(is_new), len(order))
    row_starts = np.searchsorted(starts, data.problem_starts[data.row_starts])
    apart = Histories(data.arms, data.choices[order], data.rewards[order], starts, row_starts)
    as_bandits = [bandit.summaries(replace(each, rewards=each.wins)) for each in (data, apart)]

    cases = context % _COUNTED_CUES * data.arms + data.choices
    shares = _counts(data, data.owners, cases, _COUNTED_CUES * data.arms) / data.sizes[:, None]
    returns = np.flatnonzero(~is_new & (context[order] == 0))
    stays = _first_stage_stays(data, context, order[returns], order[returns - 1])
    return np.hstack([*as_bandits, shares, stays])


def _first_stage_stays(data: Histories, context: Array, now: Array, last: Array) -> Array:
    """The log odds of repeating the `last` choice, by where it led and whether that paid.

    In a task of two stages, this tells planning from habit (Daw et al. 2011).
    """
    transition = (context[last + 1] + data.choices[last]) % 2
    stayed = data.choices[now] == data.choices[last]
    shape = (2, 2, 2)
    cases = np.ravel_multi_index((data.wins[last + 1], transition, stayed), shape)
    counts = _counts(data, data.owners[now], cases, math.prod(shape)) + 0.5
    return np.log(counts[:, 1::2] / counts[:, ::2])


def _counts(data: Histories, owners: Array, cases: Array, size: int) -> Array:
    """[participants, size]: how many of these trials are of each case."""
    return np.bincount(owners * size + cases, minlength=len(data) * size).reshape(-1, size)
