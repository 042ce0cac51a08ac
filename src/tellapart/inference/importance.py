"""Importance sampling for many data sets at once, each from a proposal of its own."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from tellapart.core.arrays import Array, Parameters, chunks, slices
from tellapart.core.randomness import even_points, systematic
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import LOG_ZERO, RULED_OUT
from tellapart.inference.mixture import EM_STEPS, Mixture, fit_mixture, scale_root
from tellapart.inference.nodes import log_normal_density
from tellapart.inference.posterior import SAMPLING, Posterior
from tellapart.inference.weights import normalised
from tellapart.models.prior import Prior

POINTS_AT_ONCE = 2**14
"""Over all data sets. Arrays of this size stay in the processor's cache."""

_CELLS_AT_ONCE = 2**23
_SHARED_AT_ONCE = 2**12
"""Of a dense sample: data sets times points that are held, and points that a model is given."""
_DENSE_SHIFT = 0.1
"""In z. Large samples overlap on the lattice, and would share their errors if they did not move."""
_REACH = 8.0
"""In z, past both the prior's centre and the proposal's. Models are spared values beyond it."""
_MOST_ROUNDS = 60
"""A round shrinks a proposal's volume up to sixfold, so these cover over 100 nats."""
_ELITE = 6
"""The greatest of this many equal parts of the weights is capped while a proposal adapts."""
_MEMORY = 0.02
"""The share of its last scale that an adapting proposal keeps, so that it cannot collapse."""
_NO_PROGRESS = 0.3
"""A rise in the highest log density so small that the proposal has arrived."""
_STALLED_EFFICIENCY = 1 / 12
"""Unless a smaller share of its points count."""
_SCATTERED_SCALE = 0.5
"""Proposals that start all over the prior are this much narrower, so that each is local."""
_NEGLIGIBLE = -60
"""A log weight this far below another adds nothing, and exp is slow where it underflows."""
_POINTS_TO_FIT = 32
"""For each axis of each component of a mixture."""


class Adaptation(NamedTuple):
    points: int
    """Of a round, for each axis and one more."""
    efficiency: float
    """A proposal has arrived when this share of them count."""


CAREFUL, ROUGH = Adaptation(32, 1 / 3), Adaptation(20, 1 / 10)
"""For real data sets, and for simulated ones. Fewer points could not show a covariance."""


class Weighed(NamedTuple):
    """An importance sample for each of some data sets. Arrays begin [data sets, points]."""

    z: Array
    theta: Parameters
    fit: Array
    """The log likelihood, which is finite."""
    log_weight: Array
    weight: Array
    """Scaled to sum to one."""
    log_evidence: Array
    """[data sets]"""

    @property
    def efficiency(self) -> Array:
        """The effective share of each data set's points, or 0 if all are ruled out."""
        effective = 1 / np.einsum("rn,rn->r", self.weight, self.weight)
        return effective / self.weight.shape[1] * (self.log_evidence > RULED_OUT)

    def posterior(self, row: int) -> Posterior:
        theta = {name: values[row] for name, values in self.theta.items()}
        return Posterior(self.z[row], theta, self.fit[row], self.log_weight[row], SAMPLING)


def sample(
    likelihood: Likelihood, prior: Prior, proposal: Mixture, count: int, rng: np.random.Generator
) -> list[Posterior]:
    """Each data set's posterior, from about `count` points of its proposal."""
    found: list[Posterior] = []
    for rows in chunks(len(likelihood), POINTS_AT_ONCE / count):
        own = weighed(likelihood[rows], prior, proposal.for_rows(rows), count, rng)
        found += map(own.posterior, range(len(rows)))
    return found


def sample_densely(
    likelihood: Likelihood, prior: Prior, count: int, rng: np.random.Generator
) -> Iterator[Posterior]:
    """Each data set's posterior, from one large sample of the prior.

    People who met the same design then share the model's predictions.
    """
    for rows in chunks(len(likelihood), _CELLS_AT_ONCE / count):
        standard = Mixture.standard(len(prior.axes))
        centre = rng.normal(0, _DENSE_SHIFT, standard.centre.shape)
        z, drawn, log_weight = _drawn(prior, standard._replace(centre=centre), count, rng)
        theta = {name: x[0] for name, x in drawn.items()}
        own = likelihood[rows]
        fits = np.empty((len(rows), z.shape[1]))
        for points in slices(z.shape[1], _SHARED_AT_ONCE):
            fits[:, points] = np.vstack([*own.shared({k: x[points] for k, x in theta.items()})])
        for fit in fits:
            floored = np.maximum(fit, LOG_ZERO)
            yield Posterior(z[0], theta, floored, floored + log_weight[0], SAMPLING)


def sample_prior(prior: Prior, count: int) -> Posterior:
    """The posterior before any data."""
    standard = Mixture.standard(len(prior.axes))
    z, theta, log_weight = _drawn(prior, standard, count, np.random.default_rng(0))
    values = {name: x[0] for name, x in theta.items()}
    return Posterior(z[0], values, np.zeros(z.shape[1]), normalised(log_weight[0]), SAMPLING)


def scattered(data_sets: int, starts: int, axes: int, rng: np.random.Generator) -> Mixture:
    """Components all over the prior. Each data set has its own, so that they share no gap."""
    places = even_points(starts, axes, rng.random((data_sets, 1, axes)))
    root = np.tile(_SCATTERED_SCALE * np.eye(axes), (data_sets, starts, 1, 1))
    return Mixture.of(ndtri(places), root)


def adapted(
    likelihood: Likelihood,
    prior: Prior,
    rng: np.random.Generator,
    start: Mixture,
    care: Adaptation = CAREFUL,
) -> Mixture:
    """Proposals whose components have each moved onto the posterior, by matching moments.

    This is population Monte Carlo with capped weights (Koblents and Miguez 2015).
    """
    _, starts, axes = start.centre.shape
    owners = np.arange(len(likelihood)).repeat(starts)
    centre = start.centre.reshape(-1, 1, axes).copy()
    root = start.root.reshape(-1, 1, axes, axes).copy()
    count = care.points * (axes + 1)
    for active in chunks(len(owners), POINTS_AT_ONCE / count):
        highest = np.full(len(owners), -np.inf)
        for _ in range(_MOST_ROUNDS):
            proposal = Mixture.of(centre[active], root[active])
            found = weighed(likelihood[owners[active]], prior, proposal, count, rng)
            weight = capped(found.log_weight, count // _ELITE)
            centre[active], root[active] = _matched(proposal, found.z, weight)
            efficiency = found.efficiency
            height = (found.fit + log_normal_density(found.z)).max(axis=1)
            stalled = height <= highest[active] + _NO_PROGRESS
            highest[active] = np.maximum(highest[active], height)
            is_ruled_out = found.log_evidence <= RULED_OUT
            is_stuck = stalled & ((efficiency > _STALLED_EFFICIENCY) | is_ruled_out)
            arrived = (efficiency > care.efficiency) | is_stuck
            active = active[~arrived]
            if not len(active):
                break
    return Mixture.of(centre.reshape(-1, starts, axes), root.reshape(-1, starts, axes, axes))


def fitted(
    posteriors: Sequence[Posterior],
    components: int,
    rng: np.random.Generator,
    trust: float = 0.0,
    steps: int = EM_STEPS,
) -> Mixture:
    """A proposal for each posterior, fitted to the points that it has.

    Where few points count, the greatest weights are capped. The share `trust` of the weight stays
    as it was, so that a component closes in on a thin mode which a single point has found.
    """
    axes = posteriors[0].z.shape[1]
    count = _POINTS_TO_FIT * axes * max(components, 4)
    points = []
    for posterior in posteriors:
        least = min(6 * axes * components, len(posterior) // _ELITE)
        weight = posterior.weight
        if posterior.effective_size < least:
            weight = trust * weight + (1 - trust) * capped(posterior.log_weight[None], least)[0]
        points.append(posterior.z[systematic(weight, count, rng.random())])
    pieces = chunks(len(points), POINTS_AT_ONCE / count)
    parts = [
        fit_mixture(np.array([points[i] for i in rows]), components, rng, steps) for rows in pieces
    ]
    centres, roots, _ = zip(*parts, strict=True)
    return Mixture.of(np.concatenate(centres), np.concatenate(roots))


def weighed(
    likelihood: Likelihood, prior: Prior, proposal: Mixture, count: int, rng: np.random.Generator
) -> Weighed:
    """About `count` points of each data set's proposal."""
    z, theta, log_share = _drawn(prior, proposal, count, rng)
    fit = np.maximum(likelihood.paired(theta), LOG_ZERO)
    log_weight = fit + log_share
    weight = _relative(log_weight)
    total = weight.sum(axis=1)
    log_evidence = log_weight.max(axis=1) + np.log(total)
    return Weighed(z, theta, fit, log_weight, weight / total[:, None], log_evidence)


def _drawn(
    prior: Prior, proposal: Mixture, count: int, rng: np.random.Generator
) -> tuple[Array, Parameters, Array]:
    """z, parameters, and the log of the share of the prior for which each point stands."""
    z, log_proposal = proposal.draw(count, rng)
    lowest = proposal.centre.min(initial=0) - _REACH
    highest = proposal.centre.max(initial=0) + _REACH
    theta, tilt = prior.from_normal(z.clip(lowest, highest))
    log_prior = np.maximum(log_normal_density(z) + tilt, LOG_ZERO)
    return z, theta, log_prior - log_proposal - math.log(z.shape[1])


def capped(log_weight: Array, alive: int) -> Array:
    """Weights [data sets, points] whose greatest are made equal, so that enough of them count."""
    cap = np.partition(log_weight, -alive, axis=1)[:, -alive, None]
    possible = log_weight >= np.minimum(RULED_OUT, log_weight.max(axis=1, keepdims=True))
    weight = _relative(np.minimum(log_weight, cap)) * possible
    return weight / weight.sum(axis=1, keepdims=True)


def _relative(log_weight: Array) -> Array:
    """Weights whose greatest in each row is 1. In single precision, exp is ten times as quick."""
    below = np.maximum(log_weight - log_weight.max(axis=1, keepdims=True), _NEGLIGIBLE)
    return np.exp(below, dtype=np.float32).astype(float)


def _matched(proposal: Mixture, z: Array, weight: Array) -> tuple[Array, Array]:
    """A single component's next centre and root.

    Scatter about the old centre stretches the proposal the way that it is travelling.
    """
    moves = z.swapaxes(1, 2)[:, None] - proposal.centre[..., None]
    weighted = moves * weight[:, None, None]
    scatter = weighted @ moves.swapaxes(2, 3)
    scatter += _MEMORY * proposal.root @ proposal.root.swapaxes(2, 3)
    return proposal.centre + weighted.sum(axis=3), scale_root(scatter)
