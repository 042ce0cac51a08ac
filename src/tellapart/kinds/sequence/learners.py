"""A learner on a sequence of trials."""

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.core.design import Design
from tellapart.core.randomness import generator
from tellapart.inference.likelihood import Likelihood
from tellapart.kinds.choices.players import LearnerPlayer
from tellapart.kinds.sequence.playing import matched, played
from tellapart.kinds.sequence.settings import SequenceSettings
from tellapart.learning.checks import check_on
from tellapart.learning.histories import Histories
from tellapart.models.learner import Learner
from tellapart.tasks.task import Task

_TRIED = 16
"""Participants, and draws from the prior, on which a learner is tried."""
_COMPARED = 32
"""Participants whose likelihoods show whether a parameter has an effect."""


class SequenceLearner(LearnerPlayer[SequenceSettings]):
    compiled_trial = 100

    def simulate(
        self, design: Design, theta: Parameters, count: int, rng: np.random.Generator
    ) -> Histories:
        model = self.model
        uniforms, tables = self.settings.draws(design, count, rng)
        return played(model.name, model.form, self.settings.layout, tables, theta, uniforms)

    def check(self, task: Task) -> None:
        if self.settings.stated_schedule:
            self._check_on(self.settings.guesses(task.probes()[0], _TRIED))

    def _check_on(self, data: Histories) -> None:
        learner, data = self.matched(data)
        check_on(self.model.name, learner, self.model.prior.draw(_TRIED, generator((0,))), data)

    def behaviour(self, design: Design, theta: Parameters) -> Array:
        rng = generator((0,))
        data = self.simulate(design, self.model.prior.draw(_COMPARED, rng), _COMPARED, rng)
        return np.nan_to_num(np.vstack([*self.likelihood(data).shared(theta)]), neginf=0)

    def example(self, design: Design) -> Histories:
        return self.settings.guesses(design, 1)

    def matched(self, data: Histories) -> tuple[Learner, Histories]:
        return matched(self.model.form, data)

    def likelihood(self, data: Histories) -> Likelihood:
        if self.settings.stated_schedule is None:  # Until now there were no trials to try it on.
            self._check_on(data)
        return super().likelihood(data)
