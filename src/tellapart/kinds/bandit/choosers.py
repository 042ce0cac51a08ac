"""Choosing the next bandit problem."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from tellapart.adaptive.candidates import Candidates
from tellapart.adaptive.choosing import Enumerating, RaceRound
from tellapart.adaptive.posterior_analysis import Thinned
from tellapart.core.arrays import Array, distinct_rows
from tellapart.inference.likelihood import Evidence
from tellapart.inference.weights import log_sum, relative
from tellapart.kinds.bandit.enumeration import Listing
from tellapart.kinds.bandit.rules import RulePlayer, Tallies
from tellapart.kinds.bandit.task import Bandit
from tellapart.learning.histories import Histories
from tellapart.models.model import Model

# In each round of a race: the problems that are simulated, and each model's people on them.
_PROBLEMS = (32, 16, 7)
_PEOPLE = (16, 32, 128)
_HUGE = 1e200
"""Stands for an infinite utility, since 0 times infinity is NaN."""


class Polynomials(Enumerating):
    """One problem for rule models: a polynomial in the rates, of which only the terms change."""

    points = 1024

    def __init__(
        self, task: Bandit, models: Sequence[Model], candidates: Candidates, found: Listing[Tallies]
    ) -> None:
        from scipy.sparse import csr_matrix

        super().__init__(candidates)
        first, tally = distinct_rows(found.data.counts)
        record, monomial = distinct_rows(found.totals)
        self.histories = csr_matrix((found.weights, (monomial, tally)))
        self.monomials = np.exp(task.schedule(candidates.table).log_chances(found.totals[record]))
        tallies = Tallies(task.arms, found.data.counts[first], 1)
        self.likelihoods = {}
        for model in models:
            likelihood = RulePlayer(task, model).likelihood(tallies)
            # One model tells apart far fewer outcomes than all of them do together.
            own, place = distinct_rows(likelihood.statistics)
            rest = likelihood.constant - likelihood.constant[own][place]
            self.likelihoods[model.name] = likelihood[own], place, rest

    def values(self, terms: Array) -> Array:
        return self.monomials @ (self.histories @ np.minimum(terms, _HUGE))

    def evidence(self, thinned: Thinned) -> Evidence:
        likelihood, place, rest = self.likelihoods[thinned.model.name]
        log_evidence, gain = thinned.evidence(likelihood, 0)
        return Evidence(log_evidence[place] + rest, gain[place])


class ProblemsRound(RaceRound):
    """Any models. The rates cancel from the evidence, so one pool of histories serves the field."""

    def values(self, others: Array, field: Array) -> Array:
        analysis, people = self.analysis, self.people(_PEOPLE)
        sources = self.rng.permutation(len(field))[: _PROBLEMS[self.round]]
        design = self.candidates.table.take(field[sources])
        sessions = cast(Histories, analysis.simulate_each(design, people, self.stream()))
        histories = sessions.by_problem()
        terms = self.terms(analysis.outcomes(histories, design, 0), people * design.size)
        terms = np.minimum(terms, _HUGE)
        schedule = cast(Bandit, analysis.task).schedule(self.candidates.table.take(field))
        log_chances = schedule.log_chances(histories.totals)
        weight = relative(log_chances - log_sum(log_chances[sources]))
        # An extra, average history keeps a problem that few resemble from winning by luck.
        return len(terms) * (weight @ terms + terms.mean()) / (weight.sum(axis=1) + 1)
