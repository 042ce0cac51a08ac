"""Whether any model could have produced real choices."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from tellapart.core.arrays import Array, Parameters, chunks
from tellapart.kinds.choices.players import Player
from tellapart.learning import lockstep
from tellapart.learning.histories import Histories
from tellapart.tasks.misfit import Fit, Posteriors, Statistic

_CELLS_A_PART = 100_000
"""Trials times arms, which bounds the memory."""
_LONGEST_RUN = 5
"""Longer runs on one arm are pooled with it."""
_ROUNDING = 1e-6
"""In a log evidence. A model that only guesses must not seem to beat guessing."""
_OUTCOMES = ("loss", "win")
_PAIRS = tuple(f"{earlier}, {later}" for earlier in _OUTCOMES for later in _OUTCOMES)
_RUNS = (*map(str, range(1, _LONGEST_RUN)), f"{_LONGEST_RUN}+")


def choice_statistics(player: Player, data: Histories, theta: Parameters) -> Iterator[Statistic]:
    """Learning curves and stay rates, with each choice predicted from the real trials before it.

    Whole sessions cannot be simulated again, since data do not record the reward rates.
    """
    for people in chunks(len(data), _CELLS_A_PART / (data.arms * data.sizes.mean())):
        yield from _statistics(player, data[people], people, lockstep.select(theta, people))


def _statistics(
    player: Player, data: Histories, people: Array, theta: Parameters
) -> Iterator[Statistic]:
    rows = np.arange(len(data.choices))
    before = rows - data.firsts
    chosen, leading = data.chosen, data.leading
    last, won = np.roll(chosen, 1, axis=0), np.roll(data.wins, 1)
    chances = player.probabilities(data, theta)
    owner = people.repeat(data.sizes)

    def rate(name: str, along: str, arms: Array, place: Array, counts: Array) -> Statistic:
        """Of choosing one of these arms, on the trials that count."""
        hits = arms[rows, data.choices][counts, None]
        p = np.einsum("ta,tad->td", arms[counts], chances[counts]).clip(0, 1)
        trials = np.ones(len(p))
        return Statistic(name, along, place[counts], owner[counts], trials, hits, p, p * (1 - p))

    moves = (before == 0) | (chosen != last).any(axis=1)
    run = np.roll(rows - np.maximum.accumulate(rows * moves), 1).clip(max=_LONGEST_RUN - 1)
    pair = 2 * np.roll(won, 1) + won
    trial = data.column("trial")
    has_leader = leading.sum(axis=1) < data.arms
    yield rate("choice of the leading arm", "trial", leading, trial, has_leader)
    yield rate("stay rate", "last outcome", last, won, before > 0)._replace(labels=_OUTCOMES)
    yield rate("stay rate", "last two outcomes", last, pair, before > 1)._replace(labels=_PAIRS)
    yield rate("stay rate", "trials on the arm", last, run, before > 0)._replace(labels=_RUNS)
    first_arm = np.broadcast_to(np.arange(data.arms) == 0, chosen.shape)
    yield rate("choice of the first arm", "", first_arm, 0 * rows, before >= 0)


def against_rivals(batches: Sequence[Histories], posteriors: Posteriors) -> Fit:
    """By Markov's inequality, a rival beats the true model k-fold at most once in k times."""
    histories = Histories.joined(batches)
    log_evidence = np.max([[each.log_evidence for each in own] for own in posteriors], axis=0)
    log_guessing: Array = -histories.sizes * math.log(histories.arms)
    if "available" in histories.recorded:
        on_offer = histories.recorded["available"].sum(axis=1)
        log_guessing = -np.bincount(histories.owners, np.log(on_offer))
    lead = np.array([log_guessing, _log_habits(histories)]) - log_evidence
    p = np.exp(np.minimum(math.log(2) - np.logaddexp(*lead), 0))
    return Fit(p, log_evidence > log_guessing + _ROUNDING)


def _log_habits(histories: Histories) -> Array:
    """The evidence for a rival whose choice depends freely on two choices and a reward before."""
    arms = histories.arms
    choices = histories.choices.astype(np.intp)
    context = 1 + (np.roll(choices, 2) * arms + np.roll(choices, 1)) * 2
    context += np.roll(histories.wins, 1)
    starts = histories.problem_starts[:-1]
    contexts = 2 * arms**2 + 1
    context[starts] = context[np.minimum(starts + 1, len(choices) - 1)] = 0
    context += histories.owners * contexts

    def log_rising(keys: Array, width: int, start: float) -> Array:
        cells, counts = np.unique(keys, return_counts=True)
        return np.bincount(cells // width, special.gammaln(start + counts) - math.lgamma(start))

    chosen = log_rising(context * arms + choices, contexts * arms, 0.5)
    return chosen - log_rising(context, contexts, arms / 2)
