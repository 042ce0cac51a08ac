"""How thoroughly simulated people's posteriors must be sampled.

A sample that covers one stretch of a ridge, or one of two modes, looks as good as one that covers
all. But a simulated person's true parameters are a draw from their posterior. So the share of
people whose truth would be a heavy point in their sample is the share that samples miss.
"""

import math
from collections.abc import Sequence

import numpy as np

from tellapart.core.design import Design
from tellapart.core.progress import announce
from tellapart.core.randomness import Stream, generator
from tellapart.inference.belief import Belief
from tellapart.inference.importance import sample_prior
from tellapart.inference.nodes import log_normal_density
from tellapart.inference.thoroughness import Thoroughness, samples
from tellapart.tasks.task import Task

HOPELESS = 0.25
"""If `_MANY_STARTS` miss this share, the modes are too thin for any number."""
_MANY_STARTS = 31
_POINTS_OF_THE_PRIOR = 2**14
"""From which the people are drawn."""
_HEAVY = 0.05
"""A truth with this share of a sample's weight lies where the sample has hardly been."""


class Pilot:
    """People who are simulated from one model, whose prior can be sampled."""

    def __init__(
        self, task: Task, belief: Belief, design: Design, people: int, stream: Stream
    ) -> None:
        self._belief = belief
        self._rng = generator(stream)
        truth = sample_prior(belief.prior, _POINTS_OF_THE_PRIOR).draws(people, self._rng)
        data = task.simulate(belief.model, design, truth.theta, people, self._rng)
        (self._likelihood,) = task.likelihoods([belief.model], data)
        theta, tilt = belief.prior.from_normal(truth.z[:, None])
        fit = (self._likelihood.paired(theta) + tilt)[:, 0]
        self._z = truth.z
        self._log_joint = fit + log_normal_density(truth.z)

    def missed(self, thoroughness: Thoroughness) -> float:
        """The mean share of a posterior that such samples miss."""
        belief = self._belief
        is_heavy = np.empty(len(self._z), bool)
        found = samples(self._likelihood, belief.prior, belief.nodes, thoroughness, self._rng)
        for rows, sample, proposal in found:
            log_proposal = proposal.log_density(self._z[rows, :, None])[:, 0]
            log_weight = self._log_joint[rows] - log_proposal - math.log(sample.weight.shape[1])
            is_heavy[rows] = log_weight > sample.log_evidence + math.log(_HEAVY)
        return float(is_heavy.mean())

    def least(self, choices: Sequence[Thoroughness], most: float) -> tuple[Thoroughness, float]:
        """The first that misses no more than `most`, or else the last tried, and what it misses."""
        for tried, thoroughness in enumerate(choices):
            announce(f"Piloting {self._belief.model.name}", tried / len(choices))
            missed = self.missed(thoroughness)
            if missed <= most or (thoroughness.starts >= _MANY_STARTS and missed > HOPELESS):
                break
        return thoroughness, missed
