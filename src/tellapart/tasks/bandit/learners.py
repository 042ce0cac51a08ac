"""A learner's simulator and likelihood."""

from collections.abc import Iterator
from copy import copy

import numpy as np

from tellapart.core.arrays import Array, Parameters, width
from tellapart.inference.likelihood import Likelihood
from tellapart.models.learner import Learner
from tellapart.tasks.bandit.histories import Histories, Schedule
from tellapart.tasks.bandit.kernel import Kernel
from tellapart.tasks.bandit.lockstep import Lockstep, equal_lengths, log_likelihood, select

_BLOCK = 2**19
"""Likelihoods at a time. Each block may need a pass in NumPy, whose overhead is milliseconds."""
# Loading Numba costs about as much as NumPy spends on 10 million trials times values, and
# integration calls a likelihood hundreds of times, as a session does for each step.
_MANY_TRIALS = 5_000
_MUCH_WORK = 100_000


def simulate(
    name: str, learner: Learner, theta: Parameters, schedule: Schedule, uniforms: Array
) -> Histories:
    """One participant for each value in `theta`.

    `uniforms` is [2, participants, trials], for choices and for rewards. Designs that are given
    the same ones differ only where they must.
    """
    people, arms = uniforms.shape[1], schedule.arms
    outcomes = np.empty(uniforms.shape, np.int8)
    starts = np.cumsum(schedule.lengths) - schedule.lengths
    for horizon, problems in equal_lengths(schedule.lengths):
        tiled = {key: np.tile(theta[key], len(problems))[:, None] for key in learner.parameters}
        run = Lockstep(name, learner, tiled, arms, len(problems) * people, horizon)
        rates = np.repeat(schedule.rates[problems].T, people, axis=1)
        spreads = np.repeat(schedule.spreads[problems], people)
        for trials in starts[problems] + np.arange(horizon)[:, None]:
            draws = uniforms.transpose(0, 2, 1)[:, trials].reshape(2, -1)
            played = _play(run, rates, spreads, draws)
            outcomes.transpose(0, 2, 1)[:, trials] = played.reshape(2, len(problems), people)
    return Histories.of(schedule, *outcomes)


def _play(run: Lockstep, rates: Array, spreads: Array, draws: Array) -> Array:
    """The choices and rewards of one trial."""
    played = np.zeros(draws.shape, np.int8)
    choices, rewards = played
    chances = run.probabilities()[..., 0]
    # Scaling by the sum keeps rounding from ever picking a last arm that has no chance.
    remaining = draws[0] * chances.sum(axis=0)
    for chance in chances[:-1]:
        remaining -= chance
        choices += remaining >= 0
    chosen = choices.astype(np.intp) * len(choices) + np.arange(len(choices))
    paying = rates.take(chosen)
    if spreads.any():
        wins, losses = run.wins.take(chosen), run.losses.take(chosen)
        paying = (paying + spreads * wins) / (1 + spreads * (wins + losses))
    rewards[:] = draws[1] < paying
    run.observe(choices, rewards)
    return played


class LearnerLikelihood(Likelihood):
    """The probability of participants' choices, given the rewards that they saw.

    Large jobs are compiled. Size alone decides, never what a process has already loaded, so a
    seed gives the same result on any number of workers.
    """

    step = 2e-3

    def __init__(self, name: str, learner: Learner, histories: Histories) -> None:
        self.name, self.learner, self.histories = name, learner, histories
        self._kernel = Kernel(name, learner, histories.arms)
        self._many_trials = len(histories.choices) >= _MANY_TRIALS

    def __len__(self) -> int:
        return len(self.histories)

    def __getitem__(self, rows: Array) -> "LearnerLikelihood":
        part = copy(self)
        part.histories = self.histories[rows]
        return part

    def paired(self, theta: Parameters) -> Array:
        return self._evaluate(self.histories, theta, self._worth_compiling(theta))

    def shared(self, theta: Parameters) -> Iterator[Array]:
        one_row = {key: values[None] for key, values in theta.items()}
        size = max(1, _BLOCK // max(1, width(theta)))
        for top in range(0, len(self), size):
            block = self.histories[np.arange(top, min(top + size, len(self)))]
            yield self._evaluate(block, one_row, self._worth_compiling(theta))

    def _worth_compiling(self, theta: Parameters) -> bool:
        work = len(self.histories.choices) * width(theta)
        return work > 0 and (self._many_trials or work >= _MUCH_WORK)

    def _evaluate(self, histories: Histories, theta: Parameters, compiled: bool) -> Array:
        if not compiled:
            return log_likelihood(self.name, self.learner, histories, theta)
        logs = self._kernel(histories, theta)
        doubtful = np.isnan(logs)
        if doubtful.any():
            rows, columns = (np.flatnonzero(doubtful.any(axis)) for axis in (1, 0))
            part = select(theta, rows, columns)
            again = log_likelihood(self.name, self.learner, histories[rows], part)
            logs[doubtful] = again[doubtful[np.ix_(rows, columns)]]
        return logs
