"""How common each model is, in a population whose members follow different ones.

This is the variational method of Stephan et al. (2009), with the protection of Rigoux et al.
(2014), under a uniform prior over the frequencies.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, digamma, expit, gammainc, gammainccinv, gammaincinv, gammaln

from tellapart.core.arrays import Array

_MOST_ROUNDS = 200


class Frequencies(NamedTuple):
    """Arrays are [models, ...], with any further axes for separate groups."""

    counts: Array
    """The parameters of the Dirichlet posterior over the frequencies."""
    exceedance: Array
    """The probability that each model is the commonest."""
    omnibus_risk: Array
    """[...]: the probability that all models are equally common."""

    @property
    def mean(self) -> Array:
        return self.counts / self.counts.sum(axis=0)

    @property
    def sd(self) -> Array:
        return np.sqrt(self.mean * (1 - self.mean) / (self.counts.sum(axis=0) + 1))

    @property
    def protected_exceedance(self) -> Array:
        return self.exceedance * (1 - self.omnibus_risk) + self.omnibus_risk / len(self.counts)


def model_frequencies(log_evidence: Array) -> Frequencies:
    """From log evidence [models, ..., participants]. Each person needs one finite value."""
    models, *groups, people = log_evidence.shape
    evidence = np.exp(log_evidence - log_evidence.max(axis=0))
    evidence = evidence.reshape(models, math.prod(groups), people)
    counts = _dirichlet_counts(evidence)
    log_share = digamma(counts) - digamma(counts.sum(axis=0))
    divergence = gammaln(counts.sum(axis=0)) - math.lgamma(models)
    divergence += ((counts - 1) * log_share - gammaln(counts)).sum(axis=0)
    fit = np.log(np.einsum("mg,mgp->gp", np.exp(log_share), evidence)).sum(axis=1)
    equal = np.log(evidence.mean(axis=0)).sum(axis=1)
    risk = expit(equal - fit + divergence)
    counts = counts.reshape(models, *groups)
    return Frequencies(counts, _exceedance(counts), risk.reshape(groups))


def _dirichlet_counts(evidence: Array) -> Array:
    """The counts that come back when each person is shared among the models in their light.

    Merely repeating that takes thousands of rounds on weak evidence, so this is Newton's method.
    """
    evidence = np.ascontiguousarray(evidence.swapaxes(0, 1))
    counts = 1 + (evidence / evidence.sum(axis=1, keepdims=True)).sum(axis=2)
    active = np.arange(len(counts))
    identity = np.eye(counts.shape[1])
    for _ in range(_MOST_ROUNDS):
        now = counts[active]
        weight = np.exp(digamma(now))
        ratios = evidence / (weight[:, None] @ evidence)
        excess = 1 + weight * ratios.sum(axis=2) - now
        overlap = weight[:, :, None] * (ratios @ ratios.swapaxes(1, 2)) * weight[:, None]
        # The inverse of digamma's slope is about `run`, which only steers the steps.
        run = now - 0.5 + 0.1 / now
        slopes = overlap + identity * (run - now + 1)[:, None]
        step = run * np.linalg.solve(slopes, excess[..., None])[..., 0]
        counts[active] = np.maximum(now + step, np.maximum(now / 4, 1))
        moving = (np.abs(step) > 1e-6).any(axis=1)
        if not moving.any():
            break
        if moving.mean() < 0.7:
            active, evidence = active[moving], evidence[moving]
    return counts.T


def _exceedance(counts: Array) -> Array:
    """A Dirichlet is independent gammas, rescaled: integrate over the greatest one's log."""
    if len(counts) == 2:  # The same integral in closed form, which is a hundred times faster.
        return betainc(counts[::-1], counts, 0.5)
    top = counts.max(axis=0)
    x = np.geomspace(gammaincinv(top, 1e-9), gammainccinv(top, 1e-12), 100, axis=-1)
    shape = counts[..., None]
    below = np.maximum(gammainc(shape, x), 1e-300)
    density = np.exp(shape * np.log(x) - x - gammaln(shape))
    chance = (density * below.prod(axis=0) / below).sum(axis=-1)
    return chance / chance.sum(axis=0)
