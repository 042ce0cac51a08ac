"""The best next design: the usual utilities, with the posterior in the place of the prior."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import copy
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from tellapart.adaptive.candidates import Candidates
from tellapart.adaptive.posterior_analysis import PosteriorAnalysis, Thinned, pooled
from tellapart.adaptive.region import Columns
from tellapart.core.arrays import Array
from tellapart.core.randomness import Stream, generator
from tellapart.inference.likelihood import Evidence
from tellapart.scoring.scorer import Scorer, simulated_table
from tellapart.scoring.utilities import Utility
from tellapart.tasks.outcomes import Outcomes

_FINALISTS = (8, 3)
"""How many of each group go on from each round of a race."""
_PEOPLE = (32, 64, 256)
"""Simulated from each model in each round, where the task has no quicker way."""
_MOST_HELD = 64
"""Sets of held values whose candidates are kept, since conditions take turns."""


class Decision(NamedTuple):
    """What one step's choice rests on."""

    analysis: PosteriorAnalysis
    utility: Utility
    stream: Stream

    def thinned_afresh(self, points: int) -> "Decision":
        old = self.analysis
        new = [Thinned(b.tracker.thinned_afresh(points), b.model.probability) for b in old.beliefs]
        return self._replace(analysis=PosteriorAnalysis(old.task, new))


class Chooser(ABC):
    points = 384
    """How many points of each model's posterior it needs."""
    finalists: tuple[int, ...] = ()
    """If the first round of `scores` is rough, how many of the best go on to each of the last."""

    def __init__(self, candidates: Candidates) -> None:
        self.candidates = candidates
        self._held: dict[frozenset[tuple[str, Any]], Chooser] = {}

    def over(self, candidates: Candidates) -> "Chooser":
        """The same way of choosing, among other candidates."""
        new = copy(self)
        new.candidates = candidates
        return new

    def holding(self, held: Mapping[str, Any]) -> "Chooser":
        """Among the candidates that have these values."""
        key = frozenset(held.items())
        if (found := self._held.get(key)) is None:
            found = self.over(self.candidates.holding(held))
            if len(self._held) < _MOST_HELD:
                self._held[key] = found
        return found

    def scores_of(self, points: Columns, decision: Decision, round: int) -> Array:
        """`scores`, for any points."""
        return self.over(self.candidates.replaced(points)).scores(decision, round)

    def winner(self, points: Columns, values: Array, decision: Decision) -> Array:
        """The row of the best point, in an array. The best of rough values may be so by luck."""
        rows = np.arange(len(values))
        for round, count in enumerate(self.finalists, -len(self.finalists)):
            ranked = np.argsort(-values)[:count]
            rows = rows[ranked[values[ranked] != -np.inf]]
            finalists = {name: points[name][rows] for name in self.candidates.names}
            values = self.scores_of(finalists, decision, round)
        return rows[[values.argmax()]]

    @abstractmethod
    def best(self, decision: Decision, unused: Array | None) -> Array:
        """The rows of the best next stage. `unused` is None if repeats are allowed."""

    @abstractmethod
    def scores(self, decision: Decision, round: int) -> Array:
        """Each candidate's utility per cost as a stage of its own, closer in later rounds."""


class Enumerating(Chooser):
    """Scores every candidate on every outcome."""

    def best(self, decision: Decision, unused: Array | None) -> Array:
        values = self.scores(decision, 0)
        if unused is not None:
            values = np.where(unused, values, -np.inf)
        return self.winner(self.candidates.table, values, decision)

    def scores(self, decision: Decision, round: int) -> Array:
        analysis, utility, _ = decision
        columns = [self.evidence(each) for each in analysis.beliefs]
        table = analysis.table(columns, self.candidates.table)
        return self.values(Scorer(analysis, utility).terms(table)) / self.candidates.costs

    @abstractmethod
    def evidence(self, thinned: Thinned) -> Evidence:
        """One model's, for every outcome."""

    @abstractmethod
    def values(self, terms: Array) -> Array:
        """Each candidate's utility, from each outcome's part."""


class Race(NamedTuple):
    """For one place in a stage."""

    decision: Decision
    others: Array
    """The candidates that hold the other places."""
    rng: np.random.Generator

    def people(self, count: int) -> int:
        """From each model. Fewer where models are many, since each must weigh all the people."""
        return math.ceil(count * min(1, math.sqrt(2 / len(self.decision.analysis.models))))

    def stream(self) -> Stream:
        """A new one, for common random numbers."""
        return (int(self.rng.integers(2**32)),)

    def terms(self, table: Outcomes, count: int) -> Array:
        """Each row's part of the utility, where every model gave `count` of them."""
        return Scorer(self.decision.analysis, self.decision.utility).terms(pooled(table, count))


class Racing(Chooser):
    """Exchanges each point in turn for the winner of a race, in which ever fewer candidates get
    ever more simulation."""

    field: int
    """How many start a race."""
    finalists = (8,)

    def best(self, decision: Decision, unused: Array | None) -> Array:
        rng = generator(decision.stream)
        rows = self.candidates.at_random(unused, rng)
        # The first pass chooses beside random points, so a second mends its choices.
        for point in [*range(len(rows)), *range(len(rows) - 1)]:
            others = np.delete(rows, point)
            options = rng.permutation(np.flatnonzero(self.candidates.beside(others, unused)))
            rows[point] = self._winner(Race(decision, others, rng), rows[point], options)
        return np.sort(rows)

    def scores(self, decision: Decision, round: int) -> Array:
        race = Race(decision, np.empty(0, np.intp), generator(decision.stream))
        return self.values(race, np.arange(len(self.candidates)), round) / self.candidates.costs

    @abstractmethod
    def values(self, race: Race, field: Array, round: int) -> Array:
        """The utility of the stage with each one of the field, more closely in later rounds."""

    def _winner(self, race: Race, holder: int, options: Array) -> int:
        def is_allowed(row: int) -> bool:
            return self.candidates.allows(np.append(race.others, row))

        def scores(field: Array, round: int) -> Array:
            costs = self.candidates.costs
            return self.values(race, field, round) / (costs[race.others].sum() + costs[field])

        field = np.append(holder, options[: self.field])
        for round, count in enumerate(_FINALISTS):
            ranked = field[np.argsort(-scores(field, round))]
            # Neighbours share their luck, so the best of every region goes on as well as the best.
            groups = [ranked, self.candidates.local_bests(ranked, count)]
            if round == 0 and len(options) > self.field:
                groups.append(self.candidates.by_distance(ranked[0], options))
            going_on = [row for group in groups for row in islice(filter(is_allowed, group), count)]
            field = np.unique([holder, *going_on])
        return field[scores(field, len(_FINALISTS)).argmax()]


class RacingBySimulation(Racing):
    """For any task: each stage is simulated as a fixed design is, on common random numbers."""

    points = 128
    field = 24

    def values(self, race: Race, field: Array, round: int) -> Array:
        analysis, people = race.decision.analysis, race.people(_PEOPLE[round])
        stream = race.stream()
        designs = (self.candidates.table.take(np.append(race.others, row)) for row in field)
        tables = (simulated_table(analysis, each, 0, people, stream) for each in designs)
        return np.array([race.terms(table, people).sum() for table in tables])
