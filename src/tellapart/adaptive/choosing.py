"""The best next design: the usual utilities, with the posterior in the place of the prior."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tellapart.adaptive.candidates import Candidates
from tellapart.adaptive.posterior import Posterior
from tellapart.adaptive.screening import screen
from tellapart.core.arrays import Array, Parameters, distinct_rows
from tellapart.core.design import Design
from tellapart.core.randomness import Stream, generator, systematic
from tellapart.inference.belief import Belief
from tellapart.inference.likelihood import Evidence, Likelihood
from tellapart.inference.linear import LinearLikelihood
from tellapart.inference.nodes import Nodes
from tellapart.inference.weights import log_sum
from tellapart.models.model import Model
from tellapart.models.rule import Rule
from tellapart.scoring.scorer import Scorer, simulated_table
from tellapart.tasks.analysis import Analysis
from tellapart.tasks.bandit.enumeration import Enumeration, enumerate_outcomes
from tellapart.tasks.bandit.rules import Tallies
from tellapart.tasks.bandit.task import Bandit
from tellapart.tasks.outcomes import Outcomes
from tellapart.tasks.task import Task
from tellapart.tasks.trials.enumeration import log_choices
from tellapart.tasks.trials.responses import Binomial
from tellapart.tasks.trials.task import Trials

_MOST_CELLS = 64_000
"""Candidates times outcomes in a table of predictions."""
_ROWS = 192
"""Simulated outcomes from each model."""
_SCREENED = 1024
"""Candidates that get a rough value, over all the points of a stage."""


class Guides(Belief):
    """A posterior's guides, standing in for a prior."""

    def __init__(self, model: Model, posterior: Posterior) -> None:
        super().__init__(model, None)
        self.posterior = posterior

    def draw(self, count: int, rng: np.random.Generator) -> Parameters:
        picks = systematic(self.posterior.guide_weight, count, rng.random())
        return {name: values[picks] for name, values in self.posterior.guide_theta.items()}

    def evidence(self, likelihood: Likelihood, level: int) -> Evidence:
        from tellapart.inference.sums import sum_over

        theta, weight = self.posterior.guide_theta, self.posterior.guide_weight
        nodes = Nodes(np.empty(0), theta, np.log(weight), np.empty(0))
        return Evidence(*sum_over(nodes, likelihood)[:2])


class Outlook(Analysis):
    """The models that are still possible, as the data so far leave them."""

    def __init__(self, task: Task, guides: list[Guides], probabilities: Array) -> None:
        self.task, self.guides, self.beliefs = task, guides, list(guides)
        self.models = [each.model for each in guides]
        self.probabilities, self.generating = probabilities, list(range(len(guides)))


class Chooser(ABC):
    guides = 384
    """How many nodes of each model it needs."""

    def __init__(self, candidates: Candidates) -> None:
        self.candidates = candidates

    @abstractmethod
    def best(self, scorer: Scorer, unused: Array | None, stream: Stream) -> Array:
        """The rows of the best next stage. `unused` is None if repeats are allowed."""


class Enumerating(Chooser):
    """Scores every candidate on every outcome."""

    def best(self, scorer: Scorer, unused: Array | None, stream: Stream) -> Array:
        values = self.values(scorer)
        return (values if unused is None else np.where(unused, values, -np.inf)).argmax(
            axis=0, keepdims=True
        )

    @abstractmethod
    def values(self, scorer: Scorer) -> Array: ...

    def _terms(self, scorer: Scorer, column: Callable[[Guides], Evidence]) -> Array:
        assert isinstance(scorer.analysis, Outlook)
        log_evidence, gain = np.array(list(map(column, scorer.analysis.guides))).swapaxes(0, 1)
        table = Outcomes(scorer.analysis, gain[0], self.candidates.table, 0)
        table.log_evidence, table.gain = log_evidence, gain
        table.log_multiplicity = np.zeros(len(table.data))
        return scorer.terms(table)


class Counts(Enumerating):
    """One binomial point: each model's predictions are one matrix-vector product."""

    def __init__(self, task: Trials, candidates: Candidates) -> None:
        super().__init__(candidates)
        self.task = task
        self.guides = int(np.clip(600_000 // (len(candidates) * (task.trials + 2)), 192, 1024))

    def values(self, scorer: Scorer) -> Array:
        return self._terms(scorer, self._column).reshape(-1, len(self.candidates)).sum(axis=0)

    def _column(self, guides: Guides) -> Evidence:
        posterior = guides.posterior
        if (table := posterior.nodes.tables.get("counts")) is None:
            table = posterior.nodes.tables["counts"] = self._table(guides.model, posterior)
        means = (table @ posterior.guide_weight.astype(np.float32)).astype(float)
        chances = means.reshape(-1, len(self.candidates))[:-1]
        chances /= chances.sum(axis=0)
        log_chances = np.log(chances)
        # Utilities need only the mean gain, which is the entropy that the parameters explain.
        gain = means[-len(self.candidates) :] - (chances * log_chances).sum(axis=0)
        return Evidence(log_chances.ravel(), np.tile(gain, len(chances)))

    def _table(self, model: Model, posterior: Posterior) -> Array:
        """[(counts + 1) * candidates, guides]: each count's chance, and then minus the entropy."""
        trials, points = self.task.trials, self.task.points_of(self.candidates.table)
        p = self.task.predict(model, points, posterior.guide_theta).mean
        hit, miss = (np.log(np.maximum(x, 1e-30).astype(np.float32)) for x in (p, 1 - p))
        table = np.zeros((trials + 2, *p.shape), np.float32)
        for count, ways in enumerate(log_choices(trials).tolist()):
            log_chance = np.maximum(count * hit + (trials - count) * miss + ways, -30)
            table[-1] += np.exp(log_chance, out=table[count]) * log_chance
        return table.reshape(-1, p.shape[1])


class Polynomials(Enumerating):
    """One problem for rule models: a polynomial in the rates, of which only the terms change."""

    guides = 1024

    def __init__(
        self, task: Bandit, models: Sequence[Model], candidates: Candidates, found: Enumeration
    ) -> None:
        from scipy.sparse import csr_matrix

        super().__init__(candidates)
        assert isinstance(found.data, Tallies)
        (first, tally), (record, monomial) = (
            distinct_rows(found.data.counts),
            distinct_rows(found.totals),
        )
        self.histories = csr_matrix((found.weights, (monomial, tally)))
        self.monomials = _monomials(task, candidates, found.totals[record])
        tallies = Tallies(task.arms, found.data.counts[first], 1)
        self.likelihoods = {}
        for model, likelihood in zip(models, task.likelihoods(models, tallies), strict=True):
            assert isinstance(likelihood, LinearLikelihood)
            # One model tells apart far fewer outcomes than all of them do together.
            own, place = distinct_rows(likelihood.statistics)
            rest = likelihood.constant - likelihood.constant[own][place]
            self.likelihoods[model.name] = likelihood[own], place, rest

    def values(self, scorer: Scorer) -> Array:
        terms = np.minimum(self._terms(scorer, self._column), 1e200)
        return self.monomials @ (self.histories @ terms)

    def _column(self, guides: Guides) -> Evidence:
        likelihood, place, rest = self.likelihoods[guides.model.name]
        log_evidence, gain = guides.evidence(likelihood, 0)
        return Evidence(log_evidence[place] + rest, gain[place])


class Simulating(Chooser):
    """Any task: each point in turn is exchanged for the best one, on common random numbers."""

    def best(self, scorer: Scorer, unused: Array | None, stream: Stream) -> Array:
        rng = generator(stream)
        rows = self.candidates.at_random(unused, rng)
        # The first round chooses beside random points, so a second mends its choices.
        for point in [*range(len(rows)), *range(len(rows) - 1)]:
            others = np.delete(rows, point)
            options = rng.permutation(np.flatnonzero(self.candidates.beside(others, unused)))
            value = partial(self._value, scorer, stream, rows, point)
            shortlist = self._shortlist(scorer, others, options, rng)
            rows[point] = self._climb(value, rows[point], options, shortlist)
        return np.sort(rows)

    def _shortlist(
        self, scorer: Scorer, others: Array, options: Array, rng: np.random.Generator
    ) -> Array:
        """Places among the options of those that look best. Bandit problems have no quick look."""
        if not isinstance(self.candidates.task, Trials) or not len(options):
            return np.empty(0, np.intp)
        some = options[: max(_SCREENED // self.candidates.stage, 128)]
        rough = screen(
            scorer, self.candidates.table.take(np.append(others, some)), len(others), rng
        )
        return np.argsort(-rough)[: max(4, 12 // self.candidates.stage)]

    def _value(self, scorer: Scorer, stream: Stream, rows: Array, point: int, option: int) -> float:
        rows = np.where(np.arange(len(rows)) == point, option, rows)
        if not self.candidates.allows(rows):
            return -math.inf
        return simulated_value(scorer, self.candidates.table.take(rows), _ROWS, stream)

    def _climb(
        self, value: Callable[[int], float], start: int, options: Array, shortlist: Array
    ) -> int:
        """Try the shortlist, options spread over the space, and the neighbours of the best."""
        places, known = self.candidates.places[options], {start: value(start)}
        tries, distance = max(6, 18 // self.candidates.stage), np.full(len(options), np.inf)
        for attempt in range(min(2 * tries, len(options))):
            if attempt < len(shortlist):
                pick = shortlist[attempt]
            elif attempt < tries:
                pick = distance.argmax()
            else:
                best = self.candidates.places[max(known, key=known.__getitem__)]
                # Prefer options that are near the best, yet not beside one already tried.
                pick = (distance / (((places - best) ** 2).sum(axis=1) + 1e-4) ** 1.5).argmax()
            known[options[pick]] = value(options[pick])
            distance = np.minimum(distance, ((places - places[pick]) ** 2).sum(axis=1))
        return max(known, key=known.__getitem__)


def simulated_value(scorer: Scorer, design: Design, count: int, stream: Stream) -> float:
    """Every model's outcomes are pooled and reweighted (Veach and Guibas's balance heuristic).

    Once one model leads, a design's worth lies in outcomes that only its rivals often give.
    """
    table = simulated_table(scorer.analysis, design, 0, count, stream)
    table.log_multiplicity = -log_sum(table.log_evidence) - math.log(count)
    return float(scorer.terms(table).sum())


def make_chooser(task: Task, models: Sequence[Model]) -> Chooser:
    candidates = Candidates(task, models)
    if isinstance(task, Trials) and isinstance(task.response, Binomial) and task.points == 1:
        if len(candidates) * (task.trials + 2) <= _MOST_CELLS:
            return Counts(task, candidates)
    elif isinstance(task, Bandit) and all(isinstance(model.form, Rule) for model in models):
        schedule = task.schedule(candidates.table.take(np.arange(1)))
        if found := enumerate_outcomes(models, schedule, 1.0, open_rates=True):
            return Polynomials(task, models, candidates, found)
    return Simulating(candidates)


def _monomials(task: Bandit, candidates: Candidates, totals: Array) -> Array:
    """[candidates, records]: the chance of the rewards, given each arm's wins and pulls."""
    rates, spreads, _ = task.schedule(candidates.table)

    def rising(start: Array | float) -> Array:
        factors = np.reshape(start, (-1, 1)) + spreads[:, None] * np.arange(task.trials)
        return np.cumprod(np.column_stack([np.ones(len(spreads)), factors]), axis=1)

    chances = np.ones((len(rates), len(totals)))
    for rate, wins, pulls in zip(rates.T, *np.split(totals.T, 2), strict=True):
        chances *= rising(rate)[:, wins] * rising(1 - rate)[:, pulls - wins] / rising(1.0)[:, pulls]
    return chances
