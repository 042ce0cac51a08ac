"""The columns of a sequence of trials, and their names in files."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tellapart.core.arrays import Array
from tellapart.learning.histories import Histories

FEEDBACK = ("shown", "rewards")
"""What a learner may take of the arms that it did not choose."""
_MOST_LEVELS = 256
"""Of a column that a compiled learner can use as an index."""
_EXACT_INTEGERS = 2**53


class Columns(NamedTuple):
    """What a person sees before each choice, and gets after it."""

    arms: int
    inputs: tuple[str, ...]
    outcomes: tuple[str, ...]

    @property
    def of_schedule(self) -> tuple[str, ...]:
        """All that a schedule's table may have."""
        following = [f"next_{name}" for name in self.inputs]
        return *self.outcomes, *self.inputs, "available", "shown", "problem", *following

    @property
    def of_learner(self) -> tuple[str, ...]:
        """Those that a learner may take, besides a bandit's."""
        return *self.outcomes, *self.inputs, "available", *FEEDBACK

    def by_arm(self, name: str) -> list[str]:
        """The names in a file of a column that has a value for each arm."""
        return [f"{name}_{arm + 1}" for arm in range(self.arms)]

    def spread(self, name: str, values: Array) -> dict[str, Array]:
        """A file's columns, from [trials] or [trials, arms]."""
        if values.ndim == 1:
            return {name: values}
        return dict(zip(self.by_arm(name), values.T, strict=True))

    def levels(self, values: Mapping[str, Array]) -> dict[str, int]:
        """For `Histories.levels`, from all the values that each column may hold."""
        limits = dict.fromkeys(self.outcomes, 2) | dict.fromkeys(self.inputs, _MOST_LEVELS)
        return {
            name: max(2, int(values[name].max()) + 1)
            for name, limit in limits.items()
            if values[name].dtype.kind == "i" and values[name].ndim == 1
            if values[name].min() >= 0 and values[name].max() < limit
        }


def whole_if_possible(values: Array) -> Array:
    """As integers if they all are, so that they can be indexes, and otherwise as floats."""
    is_whole = values.dtype.kind != "f" or (
        (values == values.round()).all() and abs(values).max() < _EXACT_INTEGERS
    )
    return values.astype(np.int64 if is_whole else float)


def by_context(columns: Columns, data: Histories) -> tuple[Array, Array, Array]:
    """Which trials pose the same choice: those with one cue, or else with the same arms on offer.

    Returns each trial's context, from 0; the trials by problem, then by context, then in time; and,
    in that order, whether a trial is its problem's first in its context.
    """
    context = _contexts(columns, data)
    problem = data.by_problem().owners
    order = np.lexsort((context, problem))
    is_new = (np.diff(context[order], prepend=-1) != 0) | (np.diff(problem[order], prepend=-1) > 0)
    return context, order, is_new


def _contexts(columns: Columns, data: Histories) -> Array:
    for name in sorted(columns.inputs, key=lambda name: name != "cue"):
        if name in data.levels:
            return data.column(name)
    if "available" in data.recorded:
        available = data.recorded["available"]
        # Forced trials teach about the free ones, so they have no context of their own.
        return np.where(available.sum(axis=1) > 1, available.argmax(axis=1), 0)
    return np.zeros(len(data.choices), np.int64)
