"""The distribution of a rule model's parameter over a group, from each member's counts."""

import numpy as np
from scipy.special import betaln, digamma, gammaln, logsumexp

from tellapart.core.arrays import Array
from tellapart.inference.families import Betas
from tellapart.inference.group import MOST_ROUNDS, GroupFit, nearby_mode

_POISSON_MEAN = 10


def fit_counts(family: Betas, hits: Array, misses: Array) -> GroupFit:
    """The posterior mode of a hierarchical Beta-binomial model."""

    def marginal(natural: Array) -> Array:
        ((a, b),) = natural
        total = digamma(a + b + hits + misses) - digamma(a + b)
        slopes = digamma(a + hits) - digamma(a) - total, digamma(b + misses) - digamma(b) - total
        return np.sum([betaln(a + hits, b + misses) - betaln(a, b), *slopes], axis=1)

    h = np.array([family.centre], dtype=float)
    for _ in range(MOST_ROUNDS):
        h, covariance, _, inside = nearby_mode([family], marginal, h)
        if inside:
            break
    return GroupFit(family, h[0], covariance, "exact", inside)


def fit_counts_poisson(family: Betas, hits: Array, misses: Array) -> GroupFit:
    """Posterior means of a and b, each Poisson(10) without its 0, as in Zhang and Lee (2010)."""

    def log_rising(start: Array, counts: Array) -> Array:
        values, times = np.unique(counts, return_counts=True)
        return (gammaln(start[:, None] + values) - gammaln(start)[:, None]) @ times

    most = 64
    while True:
        whole = np.arange(1, most + 1)
        log_prior = whole * np.log(_POISSON_MEAN) - gammaln(whole + 1)
        log_joint = np.add.outer(*(log_rising(whole, x) + log_prior for x in (hits, misses)))
        by_total = log_rising(np.arange(1, 2 * most + 1), hits + misses)
        log_joint -= by_total[whole[:, None] + whole - 1]
        weight = np.exp(log_joint - logsumexp(log_joint))
        if weight[-1].sum() + weight[:, -1].sum() < 1e-12:
            break
        most *= 2
    shapes = np.array(np.meshgrid(whole, whole, indexing="ij")).reshape(2, -1)
    a, b = shapes @ weight.ravel()
    every = np.log([shapes[0] / shapes[1], 1 / (1 / shapes).sum(axis=0)])
    covariance = np.cov(every, aweights=weight.ravel(), ddof=0)
    return GroupFit(family, np.log([a / b, a * b / (a + b)]), covariance, "exact")
