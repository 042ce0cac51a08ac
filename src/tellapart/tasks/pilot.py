"""How thoroughly simulated people's posteriors must be sampled.

A sample that covers one stretch of a ridge, or one of two modes, looks as good as one that covers
all. But a simulated person's true parameters are a draw from their posterior. So the share of
people whose truth would be a heavy point in their sample is the share that samples miss.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tellapart.core.arrays import Array, chunks
from tellapart.core.design import Design
from tellapart.core.progress import announce
from tellapart.core.randomness import Stream, generator
from tellapart.inference.belief import Belief
from tellapart.inference.importance import sample_prior
from tellapart.inference.nodes import log_normal_density
from tellapart.inference.posterior import Posterior
from tellapart.inference.thoroughness import Thoroughness, samples
from tellapart.tasks.task import Task

HOPELESS = 0.25
"""If `_MANY_STARTS` miss this share, the modes are too thin for any number."""
_MANY_STARTS = 31
_FEWEST_PEOPLE, _PEOPLE_A_BATCH = 32, 128
_SECONDS, _LIKELIHOODS = 0.4, 800
"""Long sessions get fewer people, by the task's rough cost of so many likelihoods a person."""
_POINTS_OF_THE_PRIOR = 2**14
"""From which the people are drawn."""
_HEAVY = 0.05
"""A truth with this share of a sample's weight lies where the sample has hardly been."""


@dataclass(frozen=True)
class Pilot:
    """People who are simulated from one model, whose prior can be sampled."""

    task: Task
    belief: Belief
    design: Design
    most_people: int
    stream: Stream

    def missed(self, thoroughness: Thoroughness) -> float:
        """The mean share of a posterior that such samples miss."""
        nanoseconds = _LIKELIHOODS * self.task.costs(self.belief.model, self.design).own_node
        people = int(np.clip(1e9 * _SECONDS / nanoseconds, _FEWEST_PEOPLE, self.most_people))
        prior = sample_prior(self.belief.prior, _POINTS_OF_THE_PRIOR)
        is_heavy = []
        for batch, rows in enumerate(chunks(people, _PEOPLE_A_BATCH)):
            rng = generator((*self.stream, batch))
            is_heavy.append(self._is_heavy(prior.draws(len(rows), rng), thoroughness, rng))
        return float(np.concatenate(is_heavy).mean())

    def least(self, choices: Sequence[Thoroughness], most: float) -> tuple[Thoroughness, float]:
        """The first that misses no more than `most`, or else the last tried, and what it misses."""
        for tried, thoroughness in enumerate(choices):
            announce(f"Piloting {self.belief.model.name}", tried / len(choices))
            missed = self.missed(thoroughness)
            if missed <= most or (thoroughness.starts >= _MANY_STARTS and missed > HOPELESS):
                break
        return thoroughness, missed

    def _is_heavy(
        self, truth: Posterior, thoroughness: Thoroughness, rng: np.random.Generator
    ) -> Array:
        """For a person at each of these points, whether it would be heavy in their sample."""
        model, prior = self.belief.model, self.belief.prior
        data = self.task.simulate(model, self.design, truth.theta, len(truth), rng)
        (likelihood,) = self.task.likelihoods([model], data)
        theta, tilt = prior.from_normal(truth.z[:, None])
        log_joint = (likelihood.paired(theta) + tilt)[:, 0] + log_normal_density(truth.z)
        is_heavy = np.empty(len(truth), bool)
        found = samples(likelihood, prior, self.belief.nodes, thoroughness, rng)
        for rows, sample, proposal in found:
            log_proposal = proposal.log_density(truth.z[rows, :, None])[:, 0]
            log_weight = log_joint[rows] - log_proposal - math.log(sample.weight.shape[1])
            is_heavy[rows] = log_weight > sample.log_evidence + math.log(_HEAVY)
        return is_heavy
