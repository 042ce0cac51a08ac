"""Quick samples of many simulated data sets' posteriors, each from a proposal of its own.

No sample's error is checked. The errors average out over data sets, and comparing two numbers of
points shows what is left of them.
"""

from collections.abc import Callable, Iterator

import numpy as np

from tellapart.core.arrays import Array, chunks
from tellapart.inference import laplace
from tellapart.inference.fit import points_a_step
from tellapart.inference.importance import POINTS_AT_ONCE, ROUGH, Weighed, adapted, capped, weighed
from tellapart.inference.likelihood import Evidence, Likelihood
from tellapart.inference.linear import LOG_ZERO, restore_zeros
from tellapart.inference.mixture import Mixture, scale_root
from tellapart.inference.nodes import Nodes
from tellapart.inference.weights import effective_size
from tellapart.models.prior import Prior

NodesAt = Callable[[int, int], Nodes]
"""Shared nodes, from their level and the most that there may be."""

_LEVEL_OF_STARTS, _STARTING_PART = 2, 64
"""Where shared nodes are cheap, this part of the most affordable ones saves a step of Newton's."""
_NODES_FOR_MOMENTS = (4, 128)
"""Their level, and how many."""
_SHOWING, _COUNTED = 5, 12
"""Those nodes show a posterior that has the first effective number of them. The greatest weights
are capped so that the second number count."""
_LEAST_VARIANCE = 0.02
"""In z, for what lies between the nodes."""
_WIDENING = 1.25
"""Moments from few points are too narrow more often than too wide."""
ADAPTING_AN_AXIS = 160
"""About the likelihoods that it takes to adapt a proposal."""
_LEAST_EFFICIENCY = 0.1
"""With fewer effective points than this share, the posterior is too unlike its proposal."""


def quick_samples(
    likelihood: Likelihood,
    prior: Prior,
    nodes: NodesAt,
    count: int,
    rng: np.random.Generator,
    for_tails: bool = False,
) -> Iterator[tuple[Array, Weighed]]:
    """Some data sets' numbers and samples at a time. A poor sample is followed by a better one.

    Samples `for_tails` have wider proposals, and a share of their points from the prior.
    """

    def drawn(rows: Array, proposal: Mixture) -> Iterator[tuple[Array, Weighed]]:
        if for_tails:
            proposal = proposal.with_prior(prior)
        for part in chunks(len(rows), POINTS_AT_ONCE / count):
            own = likelihood[rows[part]]
            yield rows[part], weighed(own, prior, proposal.for_rows(part), count, rng)

    for rows in chunks(len(likelihood), POINTS_AT_ONCE / points_a_step(len(prior.axes))):
        first = first_proposal(likelihood[rows], prior, nodes, rng, for_tails)
        is_poor = []
        for part, sample in drawn(rows, first):
            yield part, sample
            is_poor.append(sample.efficiency < _LEAST_EFFICIENCY)
        poor = np.flatnonzero(np.concatenate(is_poor))
        if len(poor):
            start = first.for_rows(poor).merged()
            second = adapted(likelihood[rows[poor]], prior, rng, start, ROUGH)
            yield from drawn(rows[poor], second)


def evidence_of(samples: Iterator[tuple[Array, Weighed]], data_sets: int) -> Evidence:
    """From each data set's last sample."""
    found = Evidence(*np.empty((2, data_sets)))
    for rows, sample in samples:
        found.log_evidence[rows] = restore_zeros(sample.log_evidence)
        found.gain[rows] = np.einsum("rn,rn->r", sample.weight, sample.fit) - sample.log_evidence
    return found


def proposal_cost(likelihood: Likelihood, axes: int) -> int:
    """About how many likelihoods it takes to find one data set's proposal."""
    if likelihood.is_near_normal:
        return laplace.search_cost(likelihood, axes)
    return ADAPTING_AN_AXIS * axes


def first_proposal(
    likelihood: Likelihood, prior: Prior, nodes: NodesAt, rng: np.random.Generator, for_tails: bool
) -> Mixture:
    """Laplace's approximation, or where that would mislead, one with the posterior's moments."""
    if prior.continuous.all() and likelihood.is_near_normal:
        starts = max(laplace.STARTS, likelihood.most_nodes // _STARTING_PART)
        proposal = laplace.about_modes(likelihood, prior, nodes(_LEVEL_OF_STARTS, starts))
        if not for_tails:
            return proposal
        proposal = adapted(likelihood, prior, rng, proposal, ROUGH)
    elif likelihood.abridgement > 1:
        start = _by_moments(likelihood.abridged(), prior, nodes(*_NODES_FOR_MOMENTS), rng)
        proposal = adapted(likelihood, prior, rng, start, ROUGH)
    else:
        proposal = _by_moments(likelihood, prior, nodes(*_NODES_FOR_MOMENTS), rng)
    return proposal._replace(root=_WIDENING * proposal.root)


def _by_moments(
    likelihood: Likelihood, prior: Prior, nodes: Nodes, rng: np.random.Generator
) -> Mixture:
    """From shared nodes, and adapted further for a posterior too narrow to show on them."""
    log_weight = np.vstack([*likelihood.shared(nodes.theta)]) + nodes.log_weight
    log_weight = np.maximum(log_weight, LOG_ZERO)
    weight = capped(log_weight, min(_COUNTED, len(nodes.z)))
    centre = weight @ nodes.z
    squares = np.tensordot(weight, nodes.z[:, :, None] * nodes.z[:, None], 1)
    scatter = squares - centre[:, :, None] * centre[:, None]
    scatter += _LEAST_VARIANCE * np.eye(nodes.z.shape[1])
    proposal = Mixture.of(centre[:, None], scale_root(scatter)[:, None])
    narrow = np.flatnonzero(effective_size(log_weight) <= _SHOWING)
    if len(narrow):
        better = adapted(likelihood[narrow], prior, rng, proposal.for_rows(narrow), ROUGH)
        proposal.centre[narrow], proposal.root[narrow] = better.centre, better.root
    return proposal
