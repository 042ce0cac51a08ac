"""A learner on bandit problems."""

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.core.design import Design
from tellapart.kinds.bandit.schedule import Schedule
from tellapart.kinds.bandit.settings import BanditSettings
from tellapart.kinds.choices.players import LearnerPlayer
from tellapart.learning.checks import check_learner, probabilities_in_play
from tellapart.learning.histories import Histories
from tellapart.learning.likelihood import play
from tellapart.models.learner import Learner
from tellapart.tasks.task import Task

_TRIED = 32
"""Draws from the prior on which a learner is tried."""


class BanditLearner(LearnerPlayer[BanditSettings]):
    compiled_trial = 40

    def simulate(
        self, design: Design, theta: Parameters, count: int, rng: np.random.Generator
    ) -> Histories:
        schedule = self.settings.schedule(design)
        uniforms = rng.random((2, count, design.total_trials), np.float32)
        return simulate(self.model.name, self.model.form, theta, schedule, uniforms)

    def check(self, task: Task) -> None:
        model, settings = self.model, self.settings
        theta = model.prior.draw(_TRIED, np.random.default_rng(0))
        for arms in settings.arm_options:
            check_learner(model.name, model.form, theta, arms, settings.budget or settings.trials)

    def behaviour(self, design: Design, theta: Parameters) -> Array:
        model, arms = self.model, self.settings.schedule(design).arms
        return probabilities_in_play(model.name, model.form, theta, arms, design.total_trials)

    def example(self, design: Design) -> Histories:
        return Histories.blank(self.settings.schedule(design), 1)


def simulate(
    name: str, learner: Learner, theta: Parameters, schedule: Schedule, uniforms: Array
) -> Histories:
    """One participant for each value in `theta`.

    `uniforms` is [2, participants, trials], for choices and for rewards.
    """
    histories = Histories.blank(schedule, uniforms.shape[1])
    play(name, learner, histories, theta, schedule.environment(uniforms[1]), uniforms[0].ravel())
    return histories
