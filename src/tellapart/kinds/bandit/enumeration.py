"""Every outcome of a short bandit session.

The rates cancel from every Bayes factor, so with them left open a utility is a polynomial.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic

import numpy as np

from tellapart.core.arrays import Array, distinct_rows
from tellapart.core.design import Design
from tellapart.kinds.bandit.rules import Tallies, rules_among
from tellapart.kinds.bandit.schedule import Schedule
from tellapart.learning.histories import Histories
from tellapart.models.model import Model
from tellapart.models.rule import AFTER_LOSS, Rule
from tellapart.tasks.task import Batch, Enumeration

_STATES_A_SECOND = 4_000_000
_HISTORIES_A_SECOND = 100_000
_LONGEST = 64
"""Past this many trials there are always too many states."""
_LONGEST_GREEDY = 24


@dataclass(frozen=True)
class Listing(Generic[Batch]):
    data: Batch
    weights: Array
    """The summed chance of the rewards in each row's histories; with open rates, their number."""
    totals: Array
    """With open rates, [rows, 2 * arms]: each arm's wins, then each arm's pulls."""

    @property
    def enumeration(self) -> Enumeration:
        with np.errstate(divide="ignore"):
            return Enumeration(self.data, np.log(self.weights))


def enumerate_outcomes(
    models: Sequence[Model], schedule: Schedule, effort: float, open_rates: bool = False
) -> Listing | None:
    """Rule models merge histories with equal tallies. Any other model needs them all."""
    if len(rules_among(models)) == len(models):
        return all_tallies([model.form for model in models], schedule, effort, open_rates)
    trials = int(schedule.lengths.sum())
    few = trials < _LONGEST and (2 * schedule.arms) ** trials <= effort * _HISTORIES_A_SECOND
    return all_histories(schedule, open_rates) if few else None


def all_tallies(
    rules: Sequence[Rule], schedule: Schedule, effort: float, open_rates: bool
) -> Listing[Tallies] | None:
    problems, arms = len(schedule.lengths), schedule.arms
    greedy = any(rule.greedy for rule in rules)
    if schedule.lengths.sum() > (_LONGEST_GREEDY if greedy else _LONGEST):
        return None
    from tellapart.kinds.bandit.counting import enumerate_tallies

    most = int(effort * _STATES_A_SECOND * (2 / arms) ** 2)
    # With two arms, only a rule with a parameter of its own for losses needs them counted apart.
    after_loss = arms > 2 or any((AFTER_LOSS,) in rule.situations.values() for rule in rules)
    settings = schedule.trial_rates, schedule.spreads, schedule.lengths
    counts, totals, weights = enumerate_tallies(*settings, (greedy, after_loss, open_rates), most)
    return Listing(Tallies(arms, counts, problems), weights, totals) if len(weights) else None


def all_histories(schedule: Schedule, open_rates: bool = False) -> Listing:
    trials = int(schedule.lengths.sum())
    arms = schedule.arms
    choices, rewards = np.divmod(np.indices([2 * arms] * trials, np.int8).reshape(trials, -1), 2)
    rows = np.arange(choices.shape[1])
    weights = np.ones(len(rows))
    totals = np.zeros((len(rows), 2 * arms), np.int8)
    each_trial = zip(schedule.trial_rates, choices, rewards, strict=True)
    for spread, length in zip(schedule.spreads, schedule.lengths, strict=True):
        record = np.zeros_like(totals)
        for rates, choice, won in islice(each_trial, length):
            wins = record[rows, choice]
            pulls = record[rows, arms + choice]
            pays = (rates[choice] + spread * wins) / (1 + spread * pulls)
            weights *= 1 if open_rates else np.where(won, pays, 1 - pays)
            record[rows, choice] = wins + won
            record[rows, arms + choice] = pulls + 1
        totals += record
    return Listing(Histories.of(schedule, choices.T, rewards.T), weights, totals)


class Polynomial:
    """The sum of coefficient * prod(rate ** wins * (1 - rate) ** losses) over rows."""

    def __init__(self, totals: Array, coefficients: Array) -> None:
        firsts, monomial = distinct_rows(totals)
        self.coefficients = np.bincount(monomial, coefficients)
        self.wins, pulls = np.split(totals[firsts].T.astype(np.intp), 2)
        self.losses = pulls - self.wins

    def __call__(self, design: Design) -> float:
        powers = np.arange(_LONGEST + 1)
        monomials = np.ones(len(self.coefficients))
        for arm, (wins, losses) in enumerate(zip(self.wins, self.losses, strict=True)):
            rate = design[f"rate_{arm + 1}"][0]
            monomials *= (rate**powers)[wins] * ((1 - rate) ** powers)[losses]
        possible = monomials > 0
        return float(self.coefficients[possible] @ monomials[possible])
