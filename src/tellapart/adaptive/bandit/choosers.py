"""Choosing the next bandit problem."""

from collections.abc import Sequence

import numpy as np

from tellapart.adaptive.candidates import SCATTERED, Candidates
from tellapart.adaptive.choosing import Enumerating, Racing, from_each_model
from tellapart.adaptive.outlook import Guides, Outlook, pooled
from tellapart.core.arrays import Array, distinct_rows
from tellapart.inference.likelihood import Evidence
from tellapart.inference.linear import LinearLikelihood
from tellapart.inference.weights import log_sum, relative
from tellapart.models.model import Model
from tellapart.scoring.scorer import Scorer
from tellapart.scoring.utilities import Utility
from tellapart.tasks.bandit.enumeration import Enumeration
from tellapart.tasks.bandit.histories import Histories
from tellapart.tasks.bandit.rules import Tallies
from tellapart.tasks.bandit.task import Bandit

_SIZES = ((32, 16), (16, 32), (5, 128))
"""In each round of a race, the problems that are simulated, and every model's people on each."""


class Polynomials(Enumerating):
    """One problem for rule models: a polynomial in the rates, of which only the terms change."""

    guides = 1024

    def __init__(
        self, task: Bandit, models: Sequence[Model], candidates: Candidates, found: Enumeration
    ) -> None:
        from scipy.sparse import csr_matrix

        super().__init__(candidates)
        assert isinstance(found.data, Tallies)
        first, tally = distinct_rows(found.data.counts)
        record, monomial = distinct_rows(found.totals)
        self.histories = csr_matrix((found.weights, (monomial, tally)))
        self.monomials = np.exp(task.schedule(candidates.table).log_chances(found.totals[record]))
        tallies = Tallies(task.arms, found.data.counts[first], 1)
        self.likelihoods = {}
        for model, likelihood in zip(models, task.likelihoods(models, tallies), strict=True):
            assert isinstance(likelihood, LinearLikelihood)
            # One model tells apart far fewer outcomes than all of them do together.
            own, place = distinct_rows(likelihood.statistics)
            rest = likelihood.constant - likelihood.constant[own][place]
            self.likelihoods[model.name] = likelihood[own], place, rest

    def values(self, terms: Array) -> Array:
        return self.monomials @ (self.histories @ np.minimum(terms, 1e200))

    def evidence(self, guides: Guides) -> Evidence:
        likelihood, place, rest = self.likelihoods[guides.model.name]
        log_evidence, gain = guides.evidence(likelihood, 0)
        return Evidence(log_evidence[place] + rest, gain[place])


class RacingProblems(Racing):
    """Any models. The rates cancel from the evidence, so one pool of histories serves the field."""

    field = SCATTERED

    def __init__(self, task: Bandit, candidates: Candidates) -> None:
        super().__init__(candidates)
        self.task = task

    def values(
        self,
        outlook: Outlook,
        utility: Utility,
        others: Array,
        rng: np.random.Generator,
        field: Array,
        round: int,
    ) -> Array:
        problems, people = _SIZES[round]
        people = from_each_model(people, outlook)
        sources = rng.permutation(len(field))[:problems]
        design = self.candidates.table.take(field[sources])
        stream = (int(rng.integers(2**32)),)
        sessions = [outlook.simulate(m, design, people, stream) for m in outlook.generating]
        histories = Histories.joined(sessions).by_problem()
        table = outlook.outcomes(histories, design, 0)
        table.log_multiplicity = pooled(table, people * design.size)
        terms = np.minimum(Scorer(outlook, utility).terms(table), 1e200)
        log_weight = self.task.schedule(self.candidates.table.take(field)).log_chances(
            histories.totals
        )
        weight = relative(log_weight - log_sum(log_weight[sources]))
        # An extra, average history keeps a problem that few resemble from winning by luck.
        return len(terms) * (weight @ terms + terms.mean()) / (weight.sum(axis=1) + 1)
