"""Samples of many simulated data sets' posteriors, from quick ones to those that cover a ridge."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tellapart.core.arrays import Array, chunks
from tellapart.inference.importance import (
    POINTS_AT_ONCE,
    ROUGH,
    Weighed,
    adapted,
    scattered,
    weighed,
)
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.mixture import Mixture
from tellapart.inference.quick import NodesAt, first_proposal
from tellapart.models.prior import Prior


class Thoroughness(NamedTuple):
    starts: int
    """Components that set out from all over the prior. With none, the proposal is the quick one."""
    points: int


def with_starts(starts: int) -> Thoroughness:
    """With 128 points for each start, and as many for the prior."""
    return Thoroughness(starts, 128 * (starts + 1))


QUICK = Thoroughness(0, 512), Thoroughness(0, 2048)
SCATTERED = tuple(map(with_starts, (7, 15, 31, 63, 127)))
_LEAST_EFFECTIVE = 60
"""A sample in which fewer points count is followed by one with more starts."""


def samples(
    likelihood: Likelihood,
    prior: Prior,
    nodes: NodesAt,
    thoroughness: Thoroughness,
    rng: np.random.Generator,
) -> Iterator[tuple[Array, Weighed, Mixture]]:
    """Some data sets' numbers, samples and proposals at a time. A better one follows a poor one."""
    better = [each for each in SCATTERED if each.starts > thoroughness.starts]
    poor = np.arange(len(likelihood))
    for starts, points in [thoroughness, *better[:1]]:
        if starts:
            start = scattered(len(poor), starts, len(prior.axes), rng)
            proposals = adapted(likelihood[poor], prior, rng, start, ROUGH)
        else:
            proposals = first_proposal(likelihood, prior, nodes, rng, for_tails=True)
        effective = np.empty(len(poor))
        for part in chunks(len(poor), POINTS_AT_ONCE / points):
            proposal = proposals.for_rows(part).with_prior(prior)
            sample = weighed(likelihood[poor[part]], prior, proposal, points, rng)
            effective[part] = sample.efficiency * points
            yield poor[part], sample, proposal
        poor = poor[effective < _LEAST_EFFECTIVE]
        if not len(poor):
            break
