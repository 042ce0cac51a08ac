"""People's choices and their outcomes, trial by trial."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.dataset import Dataset


class Environment(NamedTuple):
    """What follows from a simulated learner's choices."""

    hidden: Mapping[str, Array]
    """Columns of floats that the learner does not see, each [participants or 1, trials, ...]."""
    respond: Callable[[Mapping[str, Any]], Mapping[str, Array]]
    """From a trial's hidden columns, `wins` and `losses`, to what each arm would give.

    It is written like a learner's functions, and is compiled with them.
    """
    outcomes: tuple[str, ...] = ("reward",)
    """The columns that `respond` gives."""
    carried: tuple[str, ...] = ()
    """Inputs that `respond` gets too. Each takes the outcome `next_NAME` of the trial before."""


class Problems(Protocol):
    """Those that one participant gets."""

    @property
    def arms(self) -> int: ...

    @property
    def lengths(self) -> Array: ...


@dataclass(frozen=True)
class Histories:
    """A batch of participants' answered trials, end to end. No problem is empty."""

    arms: int
    choices: Array
    """int8, from 0."""
    rewards: Array
    """In a bandit task int8, 0 or 1. A learner can take any numbers."""
    problem_starts: Array
    """Problem p is trials problem_starts[p]:problem_starts[p + 1]."""
    row_starts: Array
    """Participant r has problems row_starts[r]:row_starts[r + 1]."""
    recorded: Mapping[str, Array] = field(default_factory=dict)
    """Further columns, by name, with a first axis of trials."""
    levels: Mapping[str, int] = field(default_factory=lambda: {"reward": 2})
    """The columns that hold only the whole numbers below some count, and so can be indexes."""

    def column(self, name: str) -> Array:
        """One value for each trial, by the name that a learner knows it by.

        `trial`, from 1, and `horizon` need only be recorded where trials were missed.
        """
        columns = {"choice": self.choices, "reward": self.rewards, **self.recorded}
        return columns[name] if name in columns else self._clock[name]

    @cached_property
    def _clock(self) -> dict[str, Array]:
        lengths = np.diff(self.problem_starts)
        trial = np.arange(1, len(self.choices) + 1) - self.firsts
        return {"trial": trial, "horizon": lengths.repeat(lengths)}

    @property
    def horizons(self) -> Array:
        """Each problem's length, missed trials included."""
        if "horizon" in self.recorded:
            return self.recorded["horizon"][self.problem_starts[:-1]]
        return np.diff(self.problem_starts)

    @classmethod
    def blank(cls, schedule: Problems, people: int) -> "Histories":
        """For a simulation to fill in."""
        return cls.of(schedule, *np.zeros((2, people, schedule.lengths.sum()), np.int8))

    @classmethod
    def of(cls, schedule: Problems, choices: Array, rewards: Array) -> "Histories":
        """From [participants, trials] arrays of people who all had the same schedule."""
        rows = len(choices)
        problems, arms = len(schedule.lengths), schedule.arms
        problem_starts = _starts(np.tile(schedule.lengths, rows))
        row_starts = np.arange(rows + 1, dtype=np.int64) * problems
        return cls(arms, choices.ravel(), rewards.ravel(), problem_starts, row_starts)

    @classmethod
    def of_dataset(cls, dataset: Dataset) -> "Histories":
        """Everyone's trials, with every column that was read."""
        columns = dict(dataset.columns)
        starts = np.flatnonzero(np.diff(columns.pop("problem"), prepend=-1, append=-1))
        owners = columns.pop("participant")[starts[:-1]]
        row_starts = np.searchsorted(owners, np.arange(len(dataset.participants) + 1))
        columns |= {name: columns[name].astype(np.int64) for name in ("trial", "horizon")}
        choices, rewards = columns.pop("choice").astype(np.int8), columns.pop("reward")
        return cls(dataset.arms, choices, rewards, starts, row_starts, columns)

    @classmethod
    def joined(cls, parts: Sequence["Histories"]) -> "Histories":
        names = {name for part in parts for name in part.recorded}
        return cls(
            parts[0].arms,
            np.concatenate([part.choices for part in parts]),
            np.concatenate([part.rewards for part in parts]),
            _starts(np.concatenate([np.diff(part.problem_starts) for part in parts])),
            _starts(np.concatenate([np.diff(part.row_starts) for part in parts])),
            {name: np.concatenate([part.column(name) for part in parts]) for name in names},
            parts[0].levels,
        )

    def __len__(self) -> int:
        return len(self.row_starts) - 1

    def __getitem__(self, rows: Array) -> "Histories":
        problems, row_starts = _gather(self.row_starts, rows)
        trials, problem_starts = _gather(self.problem_starts, problems)
        choices, rewards = self.choices[trials], self.rewards[trials]
        recorded = {name: values[trials] for name, values in self.recorded.items()}
        return Histories(
            self.arms, choices, rewards, problem_starts, row_starts, recorded, self.levels
        )

    @property
    def sizes(self) -> Array:
        """Each participant's number of trials."""
        return np.diff(self.problem_starts[self.row_starts])

    @property
    def owners(self) -> Array:
        """Each trial's participant."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def firsts(self) -> Array:
        """For each trial, the first of its problem."""
        return self.problem_starts[:-1].repeat(np.diff(self.problem_starts))

    @property
    def chosen(self) -> Array:
        """[trials, arms]: true for each trial's choice."""
        return self.choices[:, None] == np.arange(self.arms)

    @property
    def wins(self) -> Array:
        """1 where a reward beats the mean of 0 and the problem's earlier rewards, and else 0.

        So rewards of 0 and 1 stay as they are.
        """
        firsts = self.firsts
        earlier = self.rewards.cumsum() - self.rewards
        mean = (earlier - earlier[firsts]) / (np.arange(len(firsts)) - firsts + 1)
        return (self.rewards > mean).astype(np.int8)

    @property
    def leading(self) -> Array:
        """[trials, arms]: whose (wins + 1) / (pulls + 1) is the greatest so far in the problem."""
        chosen = self.chosen
        events = np.array([chosen * self.wins[:, None], chosen])
        so_far = events.cumsum(axis=1) - events
        wins, pulls = so_far - so_far[:, self.firsts]
        values = (wins + 1) / (pulls + 1)
        return values == values.max(axis=1, keepdims=True)

    @property
    def totals(self) -> Array:
        """[participants, 2 * arms]: each arm's wins, then each arm's pulls."""
        cells = self.owners * self.arms + self.choices
        sums = [np.bincount(cells, x, len(self) * self.arms) for x in (self.rewards, None)]
        return np.hstack([each.reshape(-1, self.arms) for each in sums])

    def openings(self, problems: int, trials: int) -> "Histories":
        """The first trials of the first few problems, each as a participant of its own."""
        firsts = self.problem_starts[:-1][:problems]
        lengths = np.diff(self.problem_starts)[:problems].clip(max=trials)
        starts = _starts(lengths)
        rows = np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)
        recorded = {name: self.column(name)[rows] for name in (*self.recorded, "horizon")}
        played = self.choices[rows], self.rewards[rows]
        return Histories(self.arms, *played, starts, np.arange(len(starts)), recorded, self.levels)

    def first(self, trials: Array) -> "Histories":
        """Only so many of each participant's trials."""
        owners = self.owners
        places = np.arange(len(owners)) - self.problem_starts[self.row_starts][owners]
        kept = places < trials[owners]
        is_begun = kept[self.problem_starts[:-1]]
        problem_starts = _starts(kept)[self.problem_starts[np.append(is_begun, True)]]
        starts = problem_starts, _starts(is_begun)[self.row_starts]
        recorded = {name: values[kept] for name, values in self.recorded.items()}
        played = self.choices[kept], self.rewards[kept]
        return Histories(self.arms, *played, *starts, recorded, self.levels)

    def by_problem(self) -> "Histories":
        """With each problem as a participant of its own."""
        return replace(self, row_starts=np.arange(len(self.problem_starts)))


def _starts(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def _gather(starts: Array, groups: Array) -> tuple[Array, Array]:
    """The members of some groups, and where each group starts among them."""
    lengths = starts[groups + 1] - starts[groups]
    new_starts = _starts(lengths)
    shifts = np.repeat(starts[groups] - new_starts[:-1], lengths)
    return np.arange(new_starts[-1]) + shifts, new_starts
