"""The distribution of a model's parameters over a group, from each member's data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaln, digamma, gammaln, logsumexp, ndtri

from tellapart.core.arrays import Array, Parameters
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import Stream, even_points, generator
from tellapart.inference.families import Betas, Family
from tellapart.inference.importance import posterior_points
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import restore_zeros
from tellapart.inference.nodes import log_normal_density
from tellapart.models.distributions import Distribution
from tellapart.models.prior import Prior

Marginal = Callable[[Array], Array]
"""The group's log likelihood followed by its gradient, from natural parameters [parameters, 2]."""

_MOST_ROUNDS = 30
_POISSON_MEAN = 10
_WIDENING = 1.3
_LOG_CONCENTRATIONS = (-3.0, 18.0)
"""About the hyperprior's centre."""


class RuledOut(TellapartError):
    """Someone's data are impossible under the model, whatever its parameters."""


class GroupFit(NamedTuple):
    """One parameter's distribution over the group."""

    family: Family
    h: Array
    covariance: Array
    """Of h."""
    method: str
    settled: bool = True

    @property
    def distribution(self) -> Distribution:
        return self.family.member(self.h)

    def summary(self) -> dict[str, float]:
        """The distribution's mean and sd, with their posterior standard deviations."""
        mean, sd = self.family.moments(self.h).tolist()
        variances, directions = np.linalg.eigh(self.covariance)
        steps = (directions * np.sqrt(variances.clip(0))).T / 2
        moments = self.family.moments
        errors = np.hypot(*(moments(self.h + step) - moments(self.h - step) for step in steps))
        return {"mean": mean, "mean_se": float(errors[0]), "sd": sd, "sd_se": float(errors[1])}


def fit_counts(family: Betas, hits: Array, misses: Array) -> GroupFit:
    """The posterior mode of a hierarchical Beta-binomial model."""

    def marginal(natural: Array) -> Array:
        ((a, b),) = natural
        total = digamma(a + b + hits + misses) - digamma(a + b)
        slopes = digamma(a + hits) - digamma(a) - total, digamma(b + misses) - digamma(b) - total
        return np.sum([betaln(a + hits, b + misses) - betaln(a, b), *slopes], axis=1)

    h = np.array([family.centre], dtype=float)
    for _ in range(_MOST_ROUNDS):
        h, covariance, _, inside = _mode([family], marginal, h)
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
        log_joint -= log_rising(np.arange(1, 2 * most + 1), hits + misses)[
            whole[:, None] + whole - 1
        ]
        weight = np.exp(log_joint - logsumexp(log_joint))
        if weight[-1].sum() + weight[:, -1].sum() < 1e-12:
            break
        most *= 2
    shapes = np.array(np.meshgrid(whole, whole, indexing="ij")).reshape(2, -1)
    a, b = shapes @ weight.ravel()
    every = np.log([shapes[0] / shapes[1], 1 / (1 / shapes).sum(axis=0)])
    covariance = np.cov(every, aweights=weight.ravel(), ddof=0)
    return GroupFit(family, np.log([a / b, a * b / (a + b)]), covariance, "exact")


def fit_by_reweighting(
    families: Mapping[str, Family], prior: Prior, likelihood: Likelihood, stream: Stream
) -> dict[str, GroupFit]:
    """The posterior mode, for any likelihood.

    Points from each person's posterior under one group distribution are reweighted to stand for
    nearby ones. They are drawn afresh under the best of those until it stays put.
    """
    members = list(families.values())
    h = np.array([family.centre for family in members], dtype=float)
    for _ in range(_MOST_ROUNDS):
        current = {k: families[k].member(own) for k, own in zip(families, h, strict=True)}
        reference = replace(prior, marginals={**prior.marginals, **current})
        marginal = _reweighted(families, h, reference, likelihood, stream)
        h, covariance, gain, inside = _mode(members, marginal, h)
        if settled := inside and gain < 0.1 + len(likelihood) / 50:
            break
    blocks = [covariance[i : i + 2, i : i + 2] for i in range(0, h.size, 2)]
    return {
        name: GroupFit(families[name], own, block, "importance sampling", settled)
        for name, own, block in zip(families, h, blocks, strict=True)
    }


def _reweighted(
    families: Mapping[str, Family], h: Array, prior: Prior, likelihood: Likelihood, stream: Stream
) -> Marginal:
    """The marginal likelihood near h, which `prior` has, up to a constant."""

    def statistics(theta: Parameters) -> Array:
        return np.stack([x for k, f in families.items() for x in f.statistics(theta[k])], axis=1)

    people = len(likelihood)
    count = int(np.clip(400_000 // people, 64 * len(prior.axes), 4096))
    points = posterior_points(likelihood, prior, count, generator(stream))
    table, log_weight = map(
        np.concatenate, zip(*((statistics(t), w) for t, w in points), strict=True)
    )
    if impossible := np.isinf(restore_zeros(log_weight.max(axis=1))).sum():
        raise RuledOut(f"the data of {impossible} of {people} participants rule it out")
    # Normalising by points of the prior takes care of any constraint. One more factor of the
    # share that it leaves prefers, among like fits, the one that it cuts least.
    z = _WIDENING * ndtri(even_points(1 << 15, len(prior.axes)))[None]
    log_share = log_normal_density(z) - log_normal_density(z / _WIDENING)
    sums = [(1, log_weight, table)]
    uncut = [(-1, replace(prior, constraint=None))] if prior.constraint else []
    for times, each in [(len(uncut) - people, prior), *uncut]:
        theta, tilt = each.from_normal(z)
        sums.append((times, log_share + tilt, statistics(theta)))
    start = _natural(list(families.values()), h)

    def marginal(natural: Array) -> Array:
        return np.sum([k * _tilted(w, t, (natural - start).ravel()) for k, w, t in sums], axis=0)

    return marginal


def _tilted(log_weight: Array, statistics: Array, change: Array) -> Array:
    """The sum over rows of log sum exp(log weight + change @ statistics), and its gradient."""
    tilted = log_weight + change @ statistics
    top = tilted.max(axis=1, keepdims=True)
    weight = np.exp(np.maximum(tilted - top, -60))
    total = weight.sum(axis=1, keepdims=True)
    means = (statistics @ weight[..., None])[..., 0] / total
    return np.hstack([top + np.log(total), means]).sum(axis=0)


def _natural(families: Sequence[Family], h: Array) -> Array:
    return np.array([family.natural(own) for family, own in zip(families, h, strict=True)])


def _mode(
    families: Sequence[Family], marginal: Marginal, start: Array
) -> tuple[Array, Array, float, bool]:
    """The best h near `start`, its covariance, what it gains, and whether it is a true peak."""
    units = np.array([(family.width(h), 1) for family, h in zip(families, start, strict=True)])
    shifts = np.eye(start.size)

    def terms(x: Array) -> Array:
        h = start + units * x.reshape(-1, 2)
        log_hyperprior = sum(f.log_hyperprior(own) for f, own in zip(families, h, strict=True))
        return np.append(_natural(families, h), log_hyperprior)

    def loss(x: Array) -> tuple[float, Array]:
        here = terms(x)
        value, *slope = marginal(here[:-1].reshape(-1, 2))
        jacobian = np.array([terms(x + step) - terms(x - step) for step in 1e-5 * shifts]) / 2e-5
        return -value - here[-1], -jacobian @ np.append(slope, 1)

    # Reweighting can narrow a distribution much further than it can widen one.
    near = np.tile([[-1.5, 1.5], [-1.0, 2.0]], (len(start), 1))
    limits = np.add.outer([f.centre[1] for f in families] - start[:, 1], _LOG_CONCENTRATIONS)
    bounds = near.copy()
    bounds[1::2] = np.clip(limits, -1.0, 2.0)
    found = minimize(loss, 0 * near[:, 0], jac=True, bounds=bounds, options={"ftol": 1e-12})
    hessian = np.array([loss(found.x + step)[1] - found.jac for step in 1e-3 * shifts]) / 1e-3
    curvatures, directions = np.linalg.eigh((hessian + hessian.T) / 2)
    # No direction is less certain than the hyperprior leaves it.
    covariance = (directions / np.maximum(curvatures, 0.05)) @ directions.T
    inside = bool((np.abs(found.x[:, None] - near) > 1e-6).all())
    h, gain = start + units * found.x.reshape(-1, 2), loss(0 * found.x)[0] - found.fun
    return h, covariance * np.outer(units, units), gain, inside
