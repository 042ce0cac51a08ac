"""Bandit designs that set every trial's rates, as a search sees them."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.text import number
from tellapart.kinds.bandit.designs import rate_names, rates_of, with_reversals, with_trial_rates
from tellapart.kinds.bandit.space import BanditSpace
from tellapart.learning.histories import Histories
from tellapart.tasks.space import BestIn, ScaledSpace, ScheduleSpace
from tellapart.tasks.variable import Variable

_DIGITS = 12
"""Rates keep this many, which drops only the error of floating point."""
_LEAST_REVERSAL = 0.2
"""As a share of the range. Rates that differ by less are fixed rates in all but name."""


@dataclass(eq=False)
class TrialSpace(ScheduleSpace):
    """Each coordinate runs from the lowest rate allowed to the highest.

    A climb passes between the steps of the study's rates, but ends on the bounds.
    """

    fixed: BanditSpace
    """The same study's designs with fixed rates."""

    def __post_init__(self) -> None:
        task, arms = self.fixed.task, self.fixed.arms
        self.shape = task.problems, task.trials, arms
        self.lengths = np.full(task.problems, task.trials)
        self.low, high = task.rates.at(np.array([0.0, 1.0]))
        self.range = high - self.low
        self.labels = rate_names(arms) * (task.problems * task.trials)
        self.units = np.arange(self.size).reshape(-1, arms)
        self.unordered = self.units[0, :0]

    def values(self, x: Array) -> Array:
        return np.round(self.low + self.range * x, _DIGITS)

    def decode(self, x: Array) -> Design:
        return with_trial_rates(self.values(x)[self.units], self.lengths)

    def encode(self, design: Design) -> Array:
        rates = self.fixed.task.schedule(design).trial_rates
        return np.clip((rates.ravel() - self.low) / (self.range or 1), 0, 1)

    def tidy(self, design: Design) -> Design:
        return with_trial_rates(self.fixed.task.rates.nearest(rates_of(design)), self.lengths)

    def conventional(self, best_in: BestIn) -> dict[str, Design]:
        space, x = best_in(self.fixed)
        fixed = space.tidy(cast(Design, space.decode(x)))
        found = {"optimised fixed rates": fixed}
        if self.lengths[0] > 1 and self.range:
            reversals = ReversalSpace(self.fixed.task.rates, self.fixed.arms, self.lengths)
            _, x = best_in(reversals)
            good, poor, every = map(number, reversals.values(x))
            name = f"optimised regular reversals of {good} and {poor} every {every}"
            found[name] = cast(Design, reversals.decode(x))
        return found

    def weighted_score(self, x: Array, data: Histories, weights: Array) -> Array:
        """For the arm that was chosen, d log p / d rate = (reward - rate) / (rate (1 - rate))."""
        rates = self.values(x)[self.units]
        choices, rewards = (each.reshape(len(data), -1) for each in (data.choices, data.rewards))
        score = np.empty_like(rates)
        for arm, rate in enumerate(rates.T):
            chosen = choices == arm
            score[:, arm] = weights @ (chosen & (rewards == 1)) - rate * (weights @ chosen)
        variance = rates * (1 - rates)
        return (self.range * score / np.where(variance > 0, variance, np.inf)).ravel()

    def pooled(self, gradient: Array, trials: float) -> Array:
        """Nearby trials of an arm tend to want like rates, and so does a trial in every problem."""
        from scipy.ndimage import gaussian_filter1d

        own = gradient.reshape(self.shape)
        in_time = own + trials**2 * gaussian_filter1d(own, trials, axis=1)
        return (in_time + np.sqrt(len(own)) * in_time.mean(axis=0)).ravel()


@dataclass(eq=False)
class ReversalSpace(ScaledSpace):
    """The coordinates are the good arm's rate, the others', and the trials between reversals."""

    reach = BanditSpace.reach
    is_smooth = True

    rates: Variable
    arms: int
    lengths: Array

    def __post_init__(self) -> None:
        every = Variable(1, self.lengths[0] // 2, step=1).on_log_scale()
        self.labels = ["good", "poor", "every"]
        self.scales = [self.rates, self.rates, every]
        self.units = np.array([[0, 1]])
        self.unordered = self.units[0, :0]

    def decode(self, x: Array) -> Design | None:
        good, poor, every = self.values(x)
        if abs(good - poor) < _LEAST_REVERSAL * np.ptp(self.rates.at(np.array([0.0, 1.0]))):
            return None
        return with_reversals(good, poor, int(every), self.arms, self.lengths)

    def natural_starts(self) -> list[Array]:
        pairs = (0.8, 0.2), (1.0, 0.0), (0.5, 0.0), (1.0, 0.5)
        return [np.array([*pair, every]) for pair in pairs for every in (0.5, 0.75, 1.0)]
