"""The rule models' simulator, and their likelihood from tallies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.core.costs import Costs
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.inference.bernoulli import BernoulliLikelihood
from tellapart.inference.node_density import FisherDistance
from tellapart.kinds.bandit.settings import BanditSettings
from tellapart.kinds.choices.players import Player
from tellapart.learning.histories import Histories
from tellapart.models.model import Model
from tellapart.models.rule import AFTER_LOSS, AFTER_WIN, SITUATIONS, UNEQUAL_ARMS, Rule
from tellapart.tasks.task import Task

_TRIAL_NANOSECONDS = 20
_FIXED_COSTS = Costs(300, 1.5, 100)
"""Of a data set, besides simulating its trials. Tallies make its length irrelevant to a node."""


@dataclass(frozen=True)
class Tallies:
    """All that the rule models need to know of a batch of participants."""

    arms: int
    counts: Array
    """[participants, entries], laid out as in `counting`."""
    problems: Array | int

    @classmethod
    def of(cls, histories: Histories, greedy: bool) -> "Tallies":
        from tellapart.kinds.bandit.counting import count

        h = histories
        counts = count(h.choices, h.rewards, h.problem_starts, h.row_starts, h.arms, greedy)
        return cls(h.arms, counts, np.diff(h.row_starts))

    def __len__(self) -> int:
        return len(self.counts)


def rules_among(models: Sequence[Model]) -> list[Model[Rule]]:
    """Those to which the fast paths of tallies apply."""
    return [model for model in models if isinstance(model.form, Rule)]


class RulePlayer(Player[BanditSettings, Rule]):
    def simulate(
        self, design: Design, theta: Parameters, count: int, rng: np.random.Generator
    ) -> Histories:
        from tellapart.kinds.bandit import counting

        rule, schedule = self.model.form, self.settings.schedule(design)
        uniforms = rng.random((2, count, design.total_trials), np.float32)
        chances = np.zeros((count, len(SITUATIONS)))
        for name, situations in rule.situations.items():
            chances[:, situations] = theta[name][:, None]
        problems = schedule.trial_rates, schedule.spreads, schedule.lengths
        return Histories.of(schedule, *counting.simulate(chances, rule.greedy, *problems, uniforms))

    def check(self, task: Task) -> None:
        model = self.model
        for name in model.form.parameters:
            low, high = model.prior.support(name)
            if low < 0 or high > 1:
                raise TellapartError(
                    f"model {model.name!r}: {name} is a probability, but "
                    f"{model.prior.describe()[name]} reaches outside 0 to 1"
                )

    def costs(self, design: Design) -> Costs:
        simulation = _FIXED_COSTS.simulation + _TRIAL_NANOSECONDS * design.total_trials
        return _FIXED_COSTS._replace(simulation=simulation)

    def likelihood(self, data: Tallies) -> BernoulliLikelihood:
        rule = self.model.form
        columns = [
            sum(data.counts[:, 2 * situation + missed].astype(np.intp) for situation in situations)
            for situations in rule.situations.values()
            for missed in (0, 1)
        ]
        return BernoulliLikelihood(rule.parameters, np.array(columns).T, _log_spread(rule, data))

    def fisher_distance(self, designs: Sequence[Design]) -> FisherDistance:
        trials = max(design.total_trials for design in designs)
        return partial(_fisher_distance, self.model.form, trials)

    def probabilities(self, data: Histories, theta: Parameters) -> Array:
        rule = self.model.form
        chance = {
            situation: theta[name].repeat(data.sizes, axis=0)
            for name, situations in rule.situations.items()
            for situation in situations
        }
        if rule.greedy:
            favoured = ~data.leading
            p = chance[UNEQUAL_ARMS]
        else:
            won = np.roll(data.wins, 1)[:, None]
            favoured = np.roll(data.chosen, 1, axis=0) == won
            favoured[data.problem_starts[:-1]] = False
            p = np.where(won, chance[AFTER_WIN], chance[AFTER_LOSS])
        count = favoured.sum(axis=1, keepdims=True)
        p = p * (count > 0)
        each_favoured = p / np.maximum(count, 1)
        each_other = (1 - p) / (data.arms - count)
        return np.where(favoured[..., None], each_favoured[:, None], each_other[:, None])


def _fisher_distance(rule: Rule, trials: float, theta: Parameters) -> Array:
    marks = np.arcsin(np.sqrt([theta[name] for name in rule.parameters]))
    return 2 * math.sqrt(trials / len(rule.parameters)) * np.diff(marks)


def _log_spread(rule: Rule, tallies: Tallies) -> Array:
    """The part of the log likelihood that comes of spreading a move evenly over several arms."""
    counts, arms = tallies.counts, tallies.arms
    if rule.greedy:
        return -counts[:, 2 * len(SITUATIONS) :] @ np.log(np.arange(2, arms + 1))
    shifts = counts[:, 2 * AFTER_WIN + 1] + counts[:, 2 * AFTER_LOSS]
    return -tallies.problems * math.log(arms) - shifts * math.log(arms - 1)
