"""Importance sampling fitted to each data set, for posteriors that fall between shared nodes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, logsumexp, ndtri

from tellapart.core.arrays import Array, Parameters
from tellapart.core.randomness import even_points
from tellapart.inference.likelihood import Evidence, Likelihood
from tellapart.inference.linear import LOG_ZERO, RULED_OUT, restore_zeros
from tellapart.inference.nodes import log_normal_density
from tellapart.inference.tempering import temper
from tellapart.models.prior import Prior

_DEGREES = 6
"""Of Student's t, whose tails are heavier than any posterior's in z."""
_FARTHEST = 1000.0
_MOST_ROUNDS = 60
_SCOUTS = 16


class Proposals(NamedTuple):
    """A multivariate t distribution over z for each data set."""

    centre: Array
    """[rows, axes]"""
    root: Array
    """[rows, axes, axes]: Cholesky factors of the scale."""

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """z [rows, count, axes], and its log density."""
        rows, axes = self.centre.shape
        cube = even_points(min(rows, 12) * count, axes + 1, rng.random(axes + 1))
        standard = ndtri(cube[:, 1:]) / np.sqrt(chdtri(_DEGREES, cube[:, :1]) / _DEGREES)
        # Several sets of points, with signs flipped, keep the rows' errors from leaning one way.
        standard = np.resize(standard, (rows, count, axes)) * rng.choice([-1, 1], (rows, 1, axes))
        z = self.centre[:, None] + standard @ self.root.swapaxes(1, 2)
        return z, self._log_density_at(np.einsum("rna,rna->rn", standard, standard))

    def log_sum(self, z: Array) -> Array:
        """The log of the rows' summed densities at z [points, axes]."""
        total, power = np.zeros(len(z)), (_DEGREES + z.shape[1]) / 2
        peaks, columns = self._log_density_at(np.zeros(1))[:, 0], np.ascontiguousarray(z.T)
        for centre, inverse, peak in zip(self.centre, np.linalg.inv(self.root), peaks, strict=True):
            standard = inverse @ (columns - centre[:, None])
            kernel = 1 + np.einsum("an,an->n", standard, standard) / _DEGREES
            total += np.exp(peak - power * np.log(kernel))
        return np.log(total + 1e-300)

    def _log_density_at(self, squared_distance: Array) -> Array:
        axes = self.centre.shape[1]
        power = (_DEGREES + axes) / 2
        scale = math.lgamma(_DEGREES / 2) + axes / 2 * math.log(_DEGREES * math.pi)
        log_root = np.log(np.diagonal(self.root, axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        kernel = -power * np.log1p(squared_distance / _DEGREES)
        return kernel + math.lgamma(power) - scale - log_root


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


def effective_size(log_weight: Array) -> Array:
    """How many equal weights the ones along the last axis are worth."""
    weight = _relative(log_weight)
    return weight.sum(axis=-1) ** 2 / (weight**2).sum(axis=-1)


def sampled_evidence(likelihood: Likelihood, prior: Prior, count: int) -> Evidence:
    """The evidence of many data sets, each from `count` points of a proposal of its own."""
    rng, parts = np.random.default_rng(count), []
    for rows in np.array_split(np.arange(len(likelihood)), -(-len(likelihood) * count // 65536)):
        part = likelihood[rows]
        z, log_proposal = adapt(part, prior, rng).draw(count, rng)
        log_likelihood, log_prior = _evaluate(part, prior, z)
        log_weight = log_likelihood + log_prior - log_proposal - math.log(count)
        log_evidence = logsumexp(log_weight, axis=1)
        mean = np.average(log_likelihood, weights=_relative(log_weight), axis=1)
        parts.append([restore_zeros(log_evidence), mean - log_evidence])
    return Evidence(*np.hstack(parts))


def posterior_points(
    likelihood: Likelihood, prior: Prior, count: int, rng: np.random.Generator
) -> Iterator[tuple[Parameters, Array]]:
    """Parameters and log weights [data sets, count] for each posterior, in consecutive blocks."""
    for rows in np.array_split(np.arange(len(likelihood)), -(-len(likelihood) * count // 65536)):
        part = likelihood[rows]
        z, log_proposal = adapt(part, prior, rng).draw(count, rng)
        theta, tilt = prior.from_normal(z.clip(-_FARTHEST, _FARTHEST))
        log_joint = np.maximum(part.paired(theta) + log_normal_density(z) + tilt, LOG_ZERO)
        yield theta, log_joint - log_proposal


def adapt(
    likelihood: Likelihood, prior: Prior, rng: np.random.Generator, scatter_starts: bool = False
) -> Proposals:
    """Move a proposal from the prior onto each posterior, by matching weighted moments."""
    rows, axes = len(likelihood), len(prior.axes)
    count = 48 * axes + 16
    centre, root = np.zeros((rows, axes)), np.tile(np.eye(axes), (rows, 1, 1))
    if scatter_starts:
        centre, root = ndtri(even_points(rows, axes, rng.random(axes))), 0.3 * root
    active, highest = np.arange(rows), np.full(rows, -np.inf)
    for _ in range(_MOST_ROUNDS):
        z, log_proposal = Proposals(centre[active], root[active]).draw(count, rng)
        log_target = np.add(*_evaluate(likelihood[active], prior, z))
        log_weight = log_target - log_proposal
        # Capping the greatest weights keeps enough points alive to estimate a scale.
        cap = np.partition(log_weight, -count // 8, axis=1)[:, -count // 8, None]
        weight = _relative(np.minimum(log_weight, cap) - 1e6 * (log_weight < RULED_OUT))
        weight /= weight.sum(axis=1, keepdims=True)
        # Scatter about the old centre stretches the proposal the way that it is travelling.
        moves = z - centre[active, None]
        scatter = (weight[..., None] * moves).swapaxes(1, 2) @ moves
        root[active] = _root(scatter + 0.02 * root[active] @ root[active].swapaxes(1, 2))
        centre[active] += np.einsum("rn,rna->ra", weight, moves)
        size, top = effective_size(log_weight), log_target.max(axis=1)
        settled = (size > count / 3) | ((size > count / 12) & (top < highest[active] + 0.3))
        highest[active] = np.maximum(highest[active], top)
        active = active[~settled]
        if not len(active):
            break
    return Proposals(centre, root)


def posterior_cloud(
    likelihood: Likelihood, prior: Prior, tolerance: float, rng: np.random.Generator | None = None
) -> Cloud:
    """One data set's posterior, refined until its log evidence is within the tolerance.

    Several proposals find their own way from the prior. If they end up apart, or cannot reach
    the tolerance, the posterior has modes or a thin ridge, and tempering maps it first.
    """
    rng, axes = rng or np.random.default_rng(0), len(prior.axes)
    scouts = adapt(likelihood[np.zeros(_SCOUTS, dtype=np.intp)], prior, rng, scatter_starts=True)
    standard = (scouts.centre - scouts.centre[:, None]) @ np.linalg.inv(scouts.root).swapaxes(1, 2)
    distance = (standard**2).sum(axis=-1)
    if np.minimum(distance, distance.T).max() < 8 + 3 * axes:
        cloud = _fill_in(likelihood, prior, Proposals(*(x[:4] for x in scouts)), tolerance, rng)
        if cloud.error < 2 * tolerance or cloud.log_evidence == -np.inf:
            return cloud

    def log_target(z: Array) -> Array:
        return np.add(*_evaluate(likelihood, prior, z.reshape(1, -1, axes))).reshape(z.shape[:-1])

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
        found, log_mixture = _joined(found, new), np.logaddexp(log_mixture, new.log_sum(z))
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
    z, log_target, log_mixture = np.empty((0, axes)), np.empty(0), np.empty(0)
    while True:
        fresh = new.draw(count, rng)[0].reshape(-1, axes)
        mixture = _joined(mixture, new)
        log_mixture = np.append(
            np.logaddexp(log_mixture, new.log_sum(z)),
            mixture.log_sum(fresh),
        )
        z = np.vstack([z, fresh])
        log_target = np.append(log_target, np.add(*_evaluate(likelihood, prior, fresh[None])))
        log_weight = log_target - log_mixture - math.log(count)
        error = _stratified_error(log_weight.reshape(-1, count))
        if error < tolerance or len(mixture.centre) > _MOST_ROUNDS or log_weight.max() < -1e20:
            return Cloud(z, prior.from_normal(z.clip(-_FARTHEST, _FARTHEST))[0], log_weight, error)
        new = _around_heaviest(z, log_weight, 1 + len(mixture.centre) // 4, rng)


def _around_heaviest(
    z: Array, log_weight: Array, count: int, rng: np.random.Generator
) -> Proposals:
    """Proposals at points with outsize weights, shaped like the posterior near each."""
    weight = _relative(log_weight)
    centres = z[rng.choice(len(z), count, p=weight**2 / (weight**2).sum())]
    bulk = z[rng.choice(len(z), 4000, p=np.sqrt(weight) / np.sqrt(weight).sum())]
    return _shaped_like(bulk, centres, 600)


def _shaped_like(bulk: Array, centres: Array, neighbours: int) -> Proposals:
    scatters = []
    for centre in centres:
        moves = bulk - centre
        scatter = whole = moves.T @ moves / len(moves) + 1e-20 * np.eye(len(centre))
        for _ in range(2):
            distance = ((moves @ np.linalg.inv(_root(scatter)).T) ** 2).sum(axis=1)
            near = moves[np.argsort(distance)[:neighbours]]
            scatter = 2 * near.T @ near / len(near) + 1e-10 * whole
        scatters.append(scatter)
    return Proposals(centres, _root(np.array(scatters)))


def _stratified_error(log_weight: Array) -> float:
    weight = np.exp(log_weight - log_weight.max())
    return float(np.sqrt(weight.shape[1] * weight.var(axis=1).sum()) / weight.sum())


def _evaluate(likelihood: Likelihood, prior: Prior, z: Array) -> tuple[Array, Array]:
    """The log likelihood and the log prior density, both kept finite."""
    theta, tilt = prior.from_normal(z.clip(-_FARTHEST, _FARTHEST))
    log_prior = np.maximum(log_normal_density(z) + tilt, LOG_ZERO)
    return np.maximum(likelihood.paired(theta), LOG_ZERO), log_prior


def _relative(log_weight: Array) -> Array:
    return np.exp(log_weight - log_weight.max(axis=-1, keepdims=True))


def _root(scatter: Array) -> Array:
    ridge = 1e-12 * np.trace(scatter, axis1=-2, axis2=-1)[..., None, None] + 1e-30
    return np.linalg.cholesky(scatter + ridge * np.eye(scatter.shape[-1]))


def _joined(first: Proposals, second: Proposals) -> Proposals:
    return Proposals(*map(np.concatenate, zip(first, second, strict=True)))
