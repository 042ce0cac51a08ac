"""Bandit data from a user's simulator."""

import numpy as np

from tellapart.core.arrays import Parameters
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.kinds.bandit.settings import BanditSettings
from tellapart.kinds.choices.players import SimulatorPlayer
from tellapart.learning.histories import Histories
from tellapart.tasks.simulators import Run, check_simulator
from tellapart.tasks.task import Task


class BanditSimulator(SimulatorPlayer[BanditSettings]):
    def simulate(
        self, design: Design, theta: Parameters, count: int, rng: np.random.Generator
    ) -> Histories:
        schedule = self.settings.schedule(design)
        lengths, arms = schedule.lengths, schedule.arms
        if len(schedule.rates) > len(lengths):
            raise self._by_trial_refusal()
        rates = np.broadcast_to(schedule.rates, (count, *schedule.rates.shape))
        if schedule.spreads.any():
            total = 1 / schedule.spreads[:, None]
            rates = rng.beta(rates * total, (1 - rates) * total)
        run = Run(self.model, count, {**theta, "rates": rates}, {"trials": lengths})
        expects = "(choices, rewards), with the problems end to end,"
        choices, rewards = run.results((2, int(lengths.sum())), expects, rng).swapaxes(0, 1)
        run.require_arms(choices, arms)
        run.require((rewards == 0) | (rewards == 1), rewards, "reward", "0 or 1")
        choices = choices.astype(np.int8)
        rewards = rewards.astype(np.int8)
        problem = np.repeat(np.arange(len(lengths)), lengths)
        chances = rates[np.arange(count)[:, None], problem, choices]
        run.require(chances != 1 - rewards, rewards, "reward", "possible at the chosen arm's rate")
        return Histories.of(schedule, choices, rewards)

    def check(self, task: Task) -> None:
        if task.sets_every_trial:
            raise self._by_trial_refusal()
        for space in task.spaces([self.model]):
            for rich, place in ((space, 0.5), (space.richest(), 0.0), (space.richest(), 1.0)):
                design = rich.decode(np.linspace(place, 1 - place, rich.size))
                assert design is not None
                check_simulator(task, self.model, design)

    def _by_trial_refusal(self) -> TellapartError:
        return TellapartError(
            f"model {self.model.name!r} is a Simulator, whose rates last for a whole problem, so "
            "they cannot be set trial by trial. Write it as a Learner"
        )
