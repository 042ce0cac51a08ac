"""One real data set's posterior, however narrow, bent or divided."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from tellapart.core.arrays import Array, Parameters
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import restore_zeros
from tellapart.inference.nodes import log_normal_density
from tellapart.inference.proposals import FARTHEST, Proposals, adapt, log_joint_parts, scale_root
from tellapart.inference.tempering import temper
from tellapart.inference.weights import relative
from tellapart.models.prior import Prior

_SCOUTS = 16
_MOST_PROPOSALS = 60


class Cloud(NamedTuple):
    """Weighted points that stand for one data set's posterior."""

    z: Array
    theta: Parameters
    log_weight: Array
    """The weights sum to the evidence."""
    error: float
    """The standard error of the log evidence."""

    @property
    def log_evidence(self) -> float:
        return float(restore_zeros(logsumexp(self.log_weight)))


def posterior_cloud(
    likelihood: Likelihood, prior: Prior, tolerance: float, rng: np.random.Generator | None = None
) -> Cloud:
    """One data set's posterior, refined until its log evidence is within the tolerance.

    Several proposals find their own way from the prior. If they end up apart, or cannot reach
    the tolerance, the posterior has modes or a thin ridge, and tempering maps it first.
    """
    rng = rng or np.random.default_rng(0)
    axes = len(prior.axes)
    scouts = adapt(likelihood[np.zeros(_SCOUTS, dtype=np.intp)], prior, rng, scatter_starts=True)
    standard = (scouts.centre - scouts.centre[:, None]) @ np.linalg.inv(scouts.root).swapaxes(1, 2)
    distance = (standard**2).sum(axis=-1)
    if np.minimum(distance, distance.T).max() < 8 + 3 * axes:
        cloud = _fill_in(likelihood, prior, Proposals(*(x[:4] for x in scouts)), tolerance, rng)
        if cloud.error < 2 * tolerance or cloud.log_evidence == -np.inf:
            return cloud

    def log_target(z: Array) -> Array:
        return np.add(*log_joint_parts(likelihood, prior, z.reshape(1, -1, axes))).reshape(
            z.shape[:-1]
        )

    z, log_weight, error = temper(lambda z: log_target(z) - log_normal_density(z), axes, rng)
    rough = Cloud(z, prior.from_normal(z)[0], log_weight, error)
    fine = _fill_in(likelihood, prior, _cover(z, log_target(z), scouts, rng), tolerance, rng)
    # Proposals that miss part of the posterior give too little evidence, and cannot know it.
    covered = fine.log_evidence >= rough.log_evidence - 2.5 * rough.error
    return fine if (covered and fine.error < rough.error / 3) or rough.error > 0.9 else rough


def _cover(z: Array, log_target: Array, found: Proposals, rng: np.random.Generator) -> Proposals:
    """Add proposals at those draws from the posterior that the ones so far serve worst."""
    log_mixture = found.log_sum(z)
    for _ in range(12):
        worst = np.argsort(log_mixture - log_target)[: len(z) // 40]
        new = _shaped_like(z, z[rng.choice(worst, 6, replace=False)], 60)
        found = _joined(found, new)
        log_mixture = np.logaddexp(log_mixture, new.log_sum(z))
    return found


def _fill_in(
    likelihood: Likelihood,
    prior: Prior,
    first: Proposals,
    tolerance: float,
    rng: np.random.Generator,
) -> Cloud:
    """Add proposals where the weights are greatest (Raftery and Bao's incremental mixtures)."""
    axes = len(prior.axes)
    count = 256 * max(axes, 2)
    new = _joined(first, Proposals(np.zeros((1, axes)), np.eye(axes)[None]))
    mixture = Proposals(np.empty((0, axes)), np.empty((0, axes, axes)))
    z = np.empty((0, axes))
    log_target = np.empty(0)
    log_mixture = np.empty(0)
    while True:
        fresh = new.draw(count, rng)[0].reshape(-1, axes)
        mixture = _joined(mixture, new)
        log_mixture = np.append(
            np.logaddexp(log_mixture, new.log_sum(z)),
            mixture.log_sum(fresh),
        )
        z = np.vstack([z, fresh])
        log_target = np.append(log_target, np.add(*log_joint_parts(likelihood, prior, fresh[None])))
        log_weight = log_target - log_mixture - math.log(count)
        error = _stratified_error(log_weight.reshape(-1, count))
        if error < tolerance or len(mixture.centre) > _MOST_PROPOSALS or log_weight.max() < -1e20:
            return Cloud(z, prior.from_normal(z.clip(-FARTHEST, FARTHEST))[0], log_weight, error)
        new = _around_heaviest(z, log_weight, 1 + len(mixture.centre) // 4, rng)


def _around_heaviest(
    z: Array, log_weight: Array, count: int, rng: np.random.Generator
) -> Proposals:
    """Proposals at points with outsize weights, shaped like the posterior near each."""
    weight = relative(log_weight)
    centres = z[rng.choice(len(z), count, p=weight**2 / (weight**2).sum())]
    bulk = z[rng.choice(len(z), 4000, p=np.sqrt(weight) / np.sqrt(weight).sum())]
    return _shaped_like(bulk, centres, 600)


def _shaped_like(bulk: Array, centres: Array, neighbours: int) -> Proposals:
    scatters = []
    for centre in centres:
        moves = bulk - centre
        scatter = whole = moves.T @ moves / len(moves) + 1e-20 * np.eye(len(centre))
        for _ in range(2):
            distance = ((moves @ np.linalg.inv(scale_root(scatter)).T) ** 2).sum(axis=1)
            near = moves[np.argsort(distance)[:neighbours]]
            scatter = 2 * near.T @ near / len(near) + 1e-10 * whole
        scatters.append(scatter)
    return Proposals(centres, scale_root(np.array(scatters)))


def _stratified_error(log_weight: Array) -> float:
    weight = np.exp(log_weight - log_weight.max())
    return float(np.sqrt(weight.shape[1] * weight.var(axis=1).sum()) / weight.sum())


def _joined(first: Proposals, second: Proposals) -> Proposals:
    return Proposals(*map(np.concatenate, zip(first, second, strict=True)))
