"""Choosing the next block's settings."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import cast

import numpy as np

from tellapart.adaptive.choosing import Simulating
from tellapart.core.arrays import Array, Parameters, slices
from tellapart.core.randomness import generator
from tellapart.kinds.sequence.playing import played
from tellapart.kinds.sequence.schedule import Tables
from tellapart.kinds.sequence.task import SequenceTask

_PEOPLE_A_TABLE = 4
"""Of each model. People differ far more than tables do, and a table is much slower to draw."""
_TRIALS_AT_ONCE = 100_000
"""For each model."""


class BlocksRound(Simulating):
    """Many candidates are played and weighed together, by the same people with the same luck."""

    def values(self, others: Array, field: Array) -> Array:
        task, stream = cast(SequenceTask, self.analysis.task), self.stream()
        people = [self.draw(thinned, self.count) for thinned in self.analysis.beliefs]
        uniforms = self.rng.random((len(people), self.count * task.trials), np.float32)
        count = math.ceil(self.count / _PEOPLE_A_TABLE)
        values = []
        for part in slices(len(field), _TRIALS_AT_ONCE / uniforms.shape[1]):
            designs = map(self.candidates.table.take, field[part, None])
            drawn = [task.tables(design, count, generator(stream)) for design in designs]
            values += [self._values([*run], people, uniforms) for _, run in groupby(drawn, _shapes)]
        return np.concatenate(values)

    def _values(
        self, drawn: Sequence[Tables], people: Sequence[Parameters], uniforms: Array
    ) -> Array:
        """From a few tables for each candidate, and each model's people with their luck."""
        task = cast(SequenceTask, self.analysis.task)
        own = np.arange(self.count) % len(drawn[0]["problem"])
        tables = {name: np.concatenate([each[name][own] for each in drawn]) for name in drawn[0]}
        histories = []
        for model, theta, luck in zip(self.analysis.models, people, uniforms, strict=True):
            theta = {name: np.tile(values, len(drawn)) for name, values in theta.items()}
            luck = np.tile(luck, len(drawn))
            histories.append(played(model.name, model.form, task.layout, tables, theta, luck))
        table = self.weighing.outcomes(task.joined(histories), self.candidates.table, 0)
        return self.terms(table, self.count).reshape(-1, len(drawn), self.count).sum(axis=(0, 2))


def _shapes(tables: Tables) -> dict[str, tuple[int, ...]]:
    """These differ where a design variable sets the number of cues."""
    return {name: values.shape for name, values in tables.items()}
