"""How thoroughly simulated people's posteriors must be sampled.

A sample that covers one stretch of a ridge, or one of two modes, looks as good as one that covers
all. But a simulated person's true parameters are a draw from their posterior. So the share of
people whose truth would be a heavy point in their sample is the share that samples miss.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tellapart.core.arrays import Array, chunks
from tellapart.core.design import Design
from tellapart.core.progress import announce
from tellapart.core.randomness import Stream, generator
from tellapart.inference.belief import Belief
from tellapart.inference.importance import (
    POINTS_AT_ONCE,
    ROUGH,
    Weighed,
    adapted,
    sample_prior,
    scattered,
    weighed,
)
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.mixture import Mixture
from tellapart.inference.nodes import log_normal_density
from tellapart.inference.quick import first_proposal
from tellapart.tasks.task import Task


class Thoroughness(NamedTuple):
    starts: int
    """Components that set out from all over the prior. With none, the proposal is the quick one."""
    points: int


_QUICK = Thoroughness(0, 512), Thoroughness(0, 2048)
_SCATTERED = tuple(Thoroughness(starts, 128 * (starts + 1)) for starts in (7, 15, 31, 63, 127))
_LEAST_EFFECTIVE = 60
"""A sample in which fewer points count is followed by one with more starts."""
_PILOT_PEOPLE = 1024
_POINTS_OF_THE_PRIOR = 2**15
"""From which the pilot's people are drawn."""
_HEAVY = 0.05
"""A truth with this share of a sample's weight lies where the sample cannot place an interval."""
_COVERAGE_LOST = 0.6
"""About the share of such truths that an interval then misses, and otherwise would hold."""
_MANY_STARTS, _HOPELESS = 31, 0.15
"""If so many starts lose this much coverage, the modes are too thin for any number."""


def thoroughness_needed(
    task: Task, belief: Belief, design: Design, tolerance: float, stream: Stream
) -> Thoroughness | None:
    """The least that loses no more of a pilot's coverage than the tolerance.

    It is None where the posteriors need the methods for real data.
    """
    if belief.needs_nodes:
        return None
    rng = generator(stream)
    people = sample_prior(belief.prior, _POINTS_OF_THE_PRIOR).draws(_PILOT_PEOPLE, rng)
    data = task.simulate(belief.model, design, people.theta, _PILOT_PEOPLE, rng)
    (likelihood,) = task.likelihoods([belief.model], data)
    theta, tilt = belief.prior.from_normal(people.z[:, None])
    log_joint = (likelihood.paired(theta) + tilt)[:, 0] + log_normal_density(people.z)
    is_heavy = np.empty(_PILOT_PEOPLE, bool)
    choices = _QUICK + _SCATTERED if belief.layout.has_slopes else _SCATTERED
    for tried, thoroughness in enumerate(choices):
        announce(f"Piloting {belief.model.name}", tried / len(choices))
        for rows, proposal, sample in samples(belief, likelihood, thoroughness, rng):
            log_proposal = proposal.log_density(people.z[rows, :, None])[:, 0]
            log_weight = log_joint[rows] - log_proposal - math.log(sample.weight.shape[1])
            is_heavy[rows] = log_weight > sample.log_evidence + math.log(_HEAVY)
        lost = _COVERAGE_LOST * is_heavy.mean()
        if lost <= tolerance:
            break
        if thoroughness.starts >= _MANY_STARTS and lost > _HOPELESS:
            return None
    return thoroughness


def samples(
    belief: Belief, likelihood: Likelihood, thoroughness: Thoroughness, rng: np.random.Generator
) -> Iterator[tuple[Array, Mixture, Weighed]]:
    """Some data sets' numbers, proposals and samples at a time. A better one follows a poor one."""
    prior = belief.prior
    better = [each for each in _SCATTERED if each.starts > thoroughness.starts]
    poor = np.arange(len(likelihood))
    for starts, points in [thoroughness, *better[:1]]:
        if starts:
            start = scattered(len(poor), starts, len(prior.axes), rng)
            proposals = adapted(likelihood[poor], prior, rng, start, ROUGH)
        else:
            proposals = first_proposal(likelihood, prior, belief.nodes, rng, for_tails=True)
        effective = np.empty(len(poor))
        for part in chunks(len(poor), POINTS_AT_ONCE / points):
            proposal = proposals.for_rows(part).with_prior(prior)
            sample = weighed(likelihood[poor[part]], prior, proposal, points, rng)
            effective[part] = sample.efficiency * points
            yield poor[part], proposal, sample
        poor = poor[effective < _LEAST_EFFECTIVE]
        if not len(poor):
            break
