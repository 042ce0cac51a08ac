"""A learner's simulator and likelihood."""

from collections.abc import Iterator
from copy import copy
from weakref import WeakKeyDictionary

import numpy as np

from tellapart.core.arrays import Array, Parameters, chunks, width
from tellapart.inference.likelihood import Likelihood
from tellapart.learning import lockstep
from tellapart.learning.histories import Environment, Histories
from tellapart.learning.kernel import Kernel
from tellapart.learning.lockstep import log_likelihood
from tellapart.models.learner import Learner

_BLOCK = 2**19
"""Likelihoods at a time. Each block may need a pass in NumPy, whose overhead is milliseconds."""
# Loading Numba costs about as much as NumPy spends on 10 million trials times values, or on 5,000
# steps from one trial to the next. Integration calls a likelihood hundreds of times, as a session
# does for each step.
_MANY_TRIALS = 5_000
_MUCH_WORK = 100_000
_WORK_A_STEP = 1500
"""A step's overhead in NumPy, in trials times values."""

_MOST_NODES = 1500
"""Data sets share no work at a shared node, so nodes of their own soon pay."""
_LONG = 2000
"""With more trials each, posteriors fall between any shared nodes that would pay."""
_ABRIDGEMENT = 8
"""Their proposals are first adapted to this part of the trials."""

_STEPS_PLAYED: WeakKeyDictionary[Learner, int] = WeakKeyDictionary()
"""In NumPy, by each learner."""


def play(
    name: str,
    learner: Learner,
    histories: Histories,
    theta: Parameters,
    environment: Environment,
    uniforms: Array,
) -> None:
    """As `lockstep.play`, but compiled for a large job, or once small ones have added up.

    Both give the same result, so it does no harm that earlier jobs have a say.
    """
    job = histories, theta, environment, uniforms
    steps = _STEPS_PLAYED.get(learner, 0)
    if len(uniforms) + steps < _MANY_TRIALS or not Kernel(name, learner, histories).play(*job):
        _STEPS_PLAYED[learner] = steps + int(histories.horizons.max(initial=0))
        lockstep.play(name, learner, *job)


class LearnerLikelihood(Likelihood):
    """The probability of participants' choices, given the rewards that they saw.

    Large jobs are compiled. Size alone decides, never what a process has already loaded, so a
    seed gives the same result on any number of workers.
    """

    step = 2e-3
    is_near_normal = False
    """A low learning rate or inverse temperature leaves the others free, which makes a funnel."""

    def __init__(self, name: str, learner: Learner, histories: Histories) -> None:
        self.name = name
        self.learner = learner
        self.histories = histories
        self._kernel = Kernel(name, learner, histories)
        self._many_trials = len(histories.choices) >= _MANY_TRIALS
        self._is_long = len(histories.choices) > _LONG * len(histories)
        self.most_nodes = 0 if self._is_long else _MOST_NODES

    def __len__(self) -> int:
        return len(self.histories)

    def __getitem__(self, rows: Array) -> "LearnerLikelihood":
        if np.array_equal(rows, np.arange(len(self))):
            return self
        part = copy(self)
        part.histories = self.histories[rows]
        return part

    def paired(self, theta: Parameters) -> Array:
        return self._evaluate(self.histories, theta, self._worth_compiling(theta))

    def shared(self, theta: Parameters) -> Iterator[Array]:
        one_row = {key: values[None] for key, values in theta.items()}
        for rows in chunks(len(self), _BLOCK / max(1, width(theta))):
            yield self._evaluate(self[rows].histories, one_row, self._worth_compiling(theta))

    @property
    def abridgement(self) -> int:
        return _ABRIDGEMENT if self._is_long else 1

    def abridged(self) -> "LearnerLikelihood":
        part = copy(self)
        part.histories = self.histories.first(np.ceil(self.histories.sizes / self.abridgement))
        return part

    def _worth_compiling(self, theta: Parameters) -> bool:
        work = len(self.histories.choices) * width(theta)
        overhead = _WORK_A_STEP * self.histories.horizons.max(initial=0)
        return work > 0 and (self._many_trials or work + overhead >= _MUCH_WORK)

    def _evaluate(self, histories: Histories, theta: Parameters, compiled: bool) -> Array:
        if not compiled:
            return log_likelihood(self.name, self.learner, histories, theta)
        logs = self._kernel.log_likelihood(histories, theta)
        doubtful = np.isnan(logs)
        if doubtful.any():
            rows = np.flatnonzero(doubtful.any(axis=1))
            # Each data set's doubtful values come first, so few others are worked out again.
            columns = np.argsort(~doubtful[rows], axis=1)[:, : doubtful.sum(axis=1).max()]
            part = {key: x[rows[:, None] % len(x), columns] for key, x in theta.items()}
            again = log_likelihood(self.name, self.learner, histories[rows], part)
            places = rows[:, None], columns
            logs[places] = np.where(doubtful[places], again, logs[places])
        return logs
