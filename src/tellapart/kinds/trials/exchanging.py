"""Choosing a stage of several points that each have few outcomes.

Simulated people answer all the points but one. Their posteriors times the candidates' chances are
their predictions for each candidate in that place, and every outcome of it is scored.
"""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from tellapart.adaptive.candidates import Candidates
from tellapart.adaptive.choosing import Decision, RaceRound, Racing
from tellapart.core.arrays import Array
from tellapart.core.randomness import generator
from tellapart.inference.likelihood import Evidence
from tellapart.inference.linear import LEAST_LOG_IN_SINGLE
from tellapart.inference.weights import log_sum
from tellapart.kinds.trials.choosers import LogChances
from tellapart.kinds.trials.sums import SummedTrials

FEW_OUTCOMES = 20
"""At a point. With more, it is quicker to draw one for each person."""
_NODES, _PEOPLE = (48, 192), (24, 56)
"""For each model, in each round. People are divided by the root of the number of outcomes."""
_MOST_SCREENED, _FIELD = 2048, 256
"""Candidates in the first round: for all places together, and for each."""
_LEAST_KEPT, _KEPT_A_PLACE = 32, 6
"""For the second round."""
_SECONDS = 8e-4
"""For `RaceRound.seconds`."""


class Exchanging(Racing):
    """Candidates are so quick to score that all the places share one shortlist."""

    def __init__(self, candidates: Candidates) -> None:
        super().__init__(candidates, _EveryOutcome, _FIELD)

    def best(self, decision: Decision, unused: Array | None) -> Array:
        candidates, rng = self.candidates, generator(decision.stream)
        rows = candidates.at_random(unused, rng)
        listed = rng.permutation(np.flatnonzero(candidates.beside(rows[:0], unused)))
        listed = listed[:_MOST_SCREENED]
        for round in range(len(_NODES)):
            listed = np.union1d(listed, rows)
            this_round = self.round_type(
                candidates.replaced(candidates.table.take(listed)), decision, round, rng
            )
            best_rank = np.full(len(listed), np.inf)
            for place in range(len(rows)):
                others = np.delete(rows, place)
                free = listed[candidates.beside(others, unused)[listed]]
                field = np.union1d(rng.permutation(free)[: self.field], rows[place])
                values = this_round.values(listed.searchsorted(others), listed.searchsorted(field))
                ranked = candidates.ranked(others, field, values)
                rows[place] = next(candidates.allowed(others, ranked))
                at = listed.searchsorted(ranked)
                best_rank[at] = np.minimum(best_rank[at], np.arange(len(ranked)))
            listed = listed[np.argsort(best_rank)[: max(_LEAST_KEPT, _KEPT_A_PLACE * len(rows))]]
        return np.sort(rows)


class _EveryOutcome(RaceRound):
    def __init__(
        self, candidates: Candidates, decision: Decision, round: int, rng: np.random.Generator
    ) -> None:
        super().__init__(candidates, decision, round, rng)
        self.logs = np.array(self._log_chances(_NODES[round]))
        """[models, outcomes, candidates, nodes]"""
        self.chances = np.exp(self.logs)
        self.count = math.ceil(self.people(_PEOPLE) / math.sqrt(self.logs.shape[1]))
        self.own_chances = np.exp(np.concatenate(self._log_chances(self.count), axis=-1))
        """[outcomes, candidates, people]"""

    @staticmethod
    def seconds(trials: int) -> float:
        return _SECONDS

    def values(self, others: Array, field: Array) -> Array:
        # All are [models, people, ...].
        logs = self._log_likelihoods(others)
        models, _, nodes = logs.shape
        top = logs.max(axis=2, keepdims=True)
        log_weight = np.maximum(logs - top, LEAST_LOG_IN_SINGLE)
        weight = np.exp(log_weight)
        total = weight.sum(axis=2, keepdims=True)
        weight /= total
        before = top + np.log(total / nodes)
        chances = self.chances[:, :, field]
        log_predicted = np.log(weight @ chances.reshape(models, -1, nodes).swapaxes(1, 2))
        gain = np.zeros_like(log_predicted)
        if "gain" in self.scorer.utility.needs:
            # Only its mean matters. A point adds the entropy that the parameters explain.
            so_far = (weight * log_weight).sum(axis=2, keepdims=True) - np.log(total / nodes)
            entropy = -(chances * self.logs[:, :, field]).sum(axis=1)
            unexplained = weight @ entropy.swapaxes(1, 2)
            gain = np.tile(so_far - unexplained, chances.shape[1]) - log_predicted
        after = (before + log_predicted).reshape(models, -1)
        columns = [*map(Evidence, after, gain.reshape(models, -1))]
        # People were drawn from the models' mixture.
        share = -log_sum(before).repeat(log_predicted.shape[-1]) - math.log(self.count)
        table = replace(self.analysis.table(columns, self.candidates.table), log_multiplicity=share)
        return self.scorer.terms(table).reshape(-1, len(field)).sum(axis=0)

    def _log_likelihoods(self, rows: Array) -> Array:
        """[models, people, nodes], of the people's answers at these candidates."""
        models, outcomes, _, nodes = self.logs.shape
        cumulative = self.own_chances[:-1, rows].cumsum(axis=0)
        answers = (self.rng.random(cumulative.shape[1:]) > cumulative).sum(axis=0)
        is_given = np.equal.outer(np.arange(outcomes), answers).astype(np.float32)
        is_given = is_given.reshape(-1, answers.shape[1])
        return is_given.T @ self.logs[:, :, rows].reshape(models, -1, nodes)

    def _log_chances(self, count: int) -> list[Array]:
        """Each model's [outcomes, candidates, draws], for draws from its posterior."""
        task = cast(SummedTrials, self.analysis.task)
        log_chances, points = LogChances(task), task.points_of(self.candidates.table)
        return [
            log_chances(thinned.model, points, self.draw(thinned, count))
            for thinned in self.analysis.beliefs
        ]
