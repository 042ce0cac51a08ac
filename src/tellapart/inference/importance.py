"""Importance sampling fitted to each data set, for posteriors that fall between shared nodes."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from tellapart.core.arrays import Array, Parameters
from tellapart.inference.likelihood import Evidence, Likelihood
from tellapart.inference.linear import LOG_ZERO, restore_zeros
from tellapart.inference.nodes import log_normal_density
from tellapart.inference.proposals import FARTHEST, adapt, log_joint_parts
from tellapart.inference.weights import relative
from tellapart.models.prior import Prior


def sampled_evidence(likelihood: Likelihood, prior: Prior, count: int) -> Evidence:
    """The evidence of many data sets, each from `count` points of a proposal of its own."""
    rng = np.random.default_rng(count)
    parts = []
    for rows in np.array_split(np.arange(len(likelihood)), -(-len(likelihood) * count // 65536)):
        part = likelihood[rows]
        z, log_proposal = adapt(part, prior, rng).draw(count, rng)
        log_likelihood, log_prior = log_joint_parts(part, prior, z)
        log_weight = log_likelihood + log_prior - log_proposal - math.log(count)
        log_evidence = logsumexp(log_weight, axis=1)
        mean = np.average(log_likelihood, weights=relative(log_weight), axis=1)
        parts.append([restore_zeros(log_evidence), mean - log_evidence])
    return Evidence(*np.hstack(parts))


def posterior_points(
    likelihood: Likelihood, prior: Prior, count: int, rng: np.random.Generator
) -> Iterator[tuple[Parameters, Array]]:
    """Parameters and log weights [data sets, count] for each posterior, in consecutive blocks."""
    for rows in np.array_split(np.arange(len(likelihood)), -(-len(likelihood) * count // 65536)):
        part = likelihood[rows]
        z, log_proposal = adapt(part, prior, rng).draw(count, rng)
        theta, tilt = prior.from_normal(z.clip(-FARTHEST, FARTHEST))
        log_joint = np.maximum(part.paired(theta) + log_normal_density(z) + tilt, LOG_ZERO)
        yield theta, log_joint - log_proposal
