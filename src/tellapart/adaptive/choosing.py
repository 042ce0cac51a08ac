"""The best next design: the usual utilities, with the posterior in the place of the prior."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from tellapart.adaptive.candidates import Candidates
from tellapart.adaptive.posterior_analysis import PosteriorAnalysis, Thinned, pooled
from tellapart.adaptive.region import Columns
from tellapart.core.arrays import Array, Parameters, with_width
from tellapart.core.randomness import Stream, generator
from tellapart.inference.likelihood import Evidence
from tellapart.scoring.scorer import Scorer
from tellapart.scoring.utilities import Utility
from tellapart.tasks.outcomes import Outcomes

_FINALISTS = (8, 3, 1)
"""How many of each group go on from each round of a race."""
_FINAL_BEST, _FINAL_REGIONS = 5, 4
"""Of a search's points, which are scored again more closely."""
_FIELD = 24
_PEOPLE, _NODES_AN_AXIS = (32, 64, 256), (12, 16, 24)
"""Where the task has no quicker way: those who start, and for each model in each round."""
_FEWEST_AXES, _MOST_AXES = 2, 8
_SECONDS_TO_ENUMERATE, _SECONDS_A_TRIAL = 5e-4, 4e-4
"""For `Chooser.seconds`, as measured on one core of an AMD EPYC."""
_MOST_HELD = 64
"""Sets of held values whose candidates are kept, since conditions take turns."""


class Decision(NamedTuple):
    """What one step's choice rests on."""

    analysis: PosteriorAnalysis
    utility: Utility
    stream: Stream

    def thinned_afresh(self, points: int) -> "Decision":
        return self._replace(analysis=self.analysis.thinned_afresh(points))


class Chooser(ABC):
    points = 384
    """How many points of each model's posterior it needs."""
    finalists: tuple[int, ...] = ()
    """If the first round of `scores` is rough, how many of the best go on to each of the last."""

    def __init__(self, candidates: Candidates) -> None:
        self.candidates = candidates
        self._held: dict[frozenset[tuple[str, Any]], Chooser] = {}

    def seconds(self) -> float:
        """Roughly, to choose a step, for each parameter of each model. It is never timed."""
        return _SECONDS_TO_ENUMERATE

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


class RaceRound(ABC):
    """One round of a race, which serves each place in a stage. Later rounds simulate more."""

    def __init__(
        self, candidates: Candidates, decision: Decision, round: int, rng: np.random.Generator
    ) -> None:
        self.candidates, self.round, self.rng = candidates, round, rng
        self.analysis = decision.analysis
        self.scorer = Scorer(decision.analysis, decision.utility)

    @staticmethod
    def seconds(trials: int) -> float:
        """As `Chooser.seconds`, for all the rounds of one place that has so many trials."""
        return _SECONDS_A_TRIAL * trials

    @abstractmethod
    def values(self, others: Array, field: Array) -> Array:
        """The utility of a stage of the other places' candidates with each one of the field."""

    def people(self, counts: Sequence[int]) -> int:
        """From each model. Fewer where models are many, since each must weigh all the people."""
        return math.ceil(counts[self.round] * min(1, math.sqrt(2 / len(self.analysis.models))))

    def draw(self, thinned: Thinned, count: int) -> Parameters:
        return with_width(thinned.draw(count, self.rng), count)

    def stream(self) -> Stream:
        """A new one, for common random numbers."""
        return (int(self.rng.integers(2**32)),)

    def terms(self, table: Outcomes, count: int) -> Array:
        """Each row's part of the utility, where every model gave `count` of them."""
        return self.scorer.terms(pooled(table, count))


class Racing(Chooser):
    """Each place in a stage has a race, in which ever fewer candidates get ever more simulation.

    The races go round by round, and each round's leader takes its place. So the first round
    chooses beside random points, and later ones mend its choices.
    """

    def __init__(self, candidates: Candidates, round_type: type[RaceRound], field: int) -> None:
        super().__init__(candidates)
        self.round_type = round_type
        self.field = field
        """How many start a race."""

    def seconds(self) -> float:
        return self.candidates.stage * self.round_type.seconds(self.candidates.trials)

    def best(self, decision: Decision, unused: Array | None) -> Array:
        candidates, rng = self.candidates, generator(decision.stream)
        rows = candidates.at_random(unused, rng)
        fields = [rng.permutation(len(candidates)) for _ in rows]
        for round, count in enumerate(_FINALISTS):
            this_round = self.round_type(candidates, decision, round, rng)
            for place in range(len(rows)):
                others = np.delete(rows, place)
                options = fields[place][candidates.beside(others, unused)[fields[place]]]
                field = np.union1d(options[: self.field], rows[place])
                ranked = candidates.ranked(others, field, this_round.values(others, field))
                # Neighbours share their luck, so each region's best goes on as well as the best.
                groups = [ranked, candidates.local_bests(ranked, count)]
                if len(options) > self.field:
                    groups.append(candidates.by_distance(ranked[0], options))
                allowed = (candidates.allowed(others, group) for group in groups)
                going_on = [row for group in allowed for row in islice(group, count)]
                rows[place], fields[place] = going_on[0], np.unique(going_on)
        return np.sort(rows)

    def winner(self, points: Columns, values: Array, decision: Decision) -> Array:
        """A search's best points are neighbours that share their luck, so others join them."""
        ranked = np.argsort(-values)
        regions = self.candidates.replaced(points).local_bests(ranked, _FINAL_REGIONS)
        rows = np.union1d(ranked[:_FINAL_BEST], [*regions])
        finalists = {name: points[name][rows] for name in self.candidates.names}
        return rows[[self.scores_of(finalists, decision, -1).argmax()]]

    def scores(self, decision: Decision, round: int) -> Array:
        candidates = self.candidates
        this_round = self.round_type(candidates, decision, round, generator(decision.stream))
        return (
            this_round.values(np.empty(0, np.intp), np.arange(len(candidates))) / candidates.costs
        )


class Simulating(RaceRound):
    """Each stage is simulated as a fixed design is, on common random numbers."""

    def __init__(
        self, candidates: Candidates, decision: Decision, round: int, rng: np.random.Generator
    ) -> None:
        super().__init__(candidates, decision, round, rng)
        self.count = self.people(_PEOPLE)
        axes = max(len(model.prior.axes) for model in self.analysis.models)
        self.weighing = self.analysis.thinned_afresh(nodes_for(axes, _NODES_AN_AXIS[round]))

    def values(self, others: Array, field: Array) -> Array:
        stream, values = self.stream(), []
        for row in field:
            design = self.candidates.table.take(np.append(others, row))
            data = self.analysis.simulate_each(design, self.count, stream)
            values.append(self.terms(self.weighing.outcomes(data, design, 0), self.count).sum())
        return np.array(values)


class RacingBySimulation(Racing):
    """For any task."""

    def __init__(self, candidates: Candidates, round_type: type[Simulating] = Simulating) -> None:
        super().__init__(candidates, round_type, _FIELD)


def nodes_for(axes: int, each: int) -> int:
    """So many for each of a model's parameters, within limits."""
    return each * min(max(axes, _FEWEST_AXES), _MOST_AXES)
