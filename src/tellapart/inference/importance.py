"""Importance sampling for many data sets at once, each from a proposal of its own."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from tellapart.core.arrays import Array, Parameters, chunks, slices
from tellapart.core.randomness import even_points, systematic
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import LOG_ZERO, RULED_OUT
from tellapart.inference.mixture import Mixture, fit_mixture, scale_root
from tellapart.inference.nodes import log_normal_density
from tellapart.inference.posterior import SAMPLING, Posterior
from tellapart.inference.weights import effective_size, normalised, relative
from tellapart.models.prior import Prior

POINTS_AT_ONCE = 2**14
"""Over all data sets. Arrays of this size stay in the processor's cache."""

_CELLS_AT_ONCE = 2**23
_SHARED_AT_ONCE = 2**12
"""Of a dense sample: data sets times points that are held, and points that a model is given."""
_REACH = 8.0
"""In z, past both the prior's centre and the proposal's. Models are spared values beyond it."""
_MOST_ROUNDS = 60
"""A round shrinks a proposal's volume up to sixfold, so these cover over 100 nats."""
_POINTS_TO_ADAPT = 32
"""For each axis and one more. That leaves about five capped points for each."""
_ELITE = 6
"""The greatest of this many equal parts of the weights is capped while a proposal adapts."""
_MEMORY = 0.02
"""The share of its last scale that an adapting proposal keeps, so that it cannot collapse."""
_NO_PROGRESS = 0.3
"""A rise in the highest log density so small that the proposal has arrived."""
_SCATTERED_SCALE = 0.5
"""Proposals that start all over the prior are this much narrower, so that each is local."""
_POINTS_TO_FIT = 32
"""For each axis of each component of a mixture."""


def sample(
    likelihood: Likelihood, prior: Prior, proposal: Mixture, count: int, rng: np.random.Generator
) -> list[Posterior]:
    """Each data set's posterior, from about `count` points of its proposal."""
    found = []
    for rows in chunks(len(likelihood), POINTS_AT_ONCE / count):
        own = Mixture(proposal.centre[rows], proposal.root[rows], proposal.slots)
        z, theta, fit, log_weight = weighed(likelihood[rows], prior, own, count, rng)
        for row in range(len(rows)):
            values = {name: x[row] for name, x in theta.items()}
            found.append(Posterior(z[row], values, fit[row], log_weight[row], SAMPLING))
    return found


def sample_densely(
    likelihood: Likelihood, prior: Prior, count: int, rng: np.random.Generator
) -> Iterator[Posterior]:
    """Each data set's posterior, from one large sample of the prior.

    People who met the same design then share the model's predictions.
    """
    for rows in chunks(len(likelihood), _CELLS_AT_ONCE / count):
        z, drawn, log_weight = _drawn(prior, Mixture.standard(len(prior.axes)), count, rng)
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


def quick_sample(
    likelihood: Likelihood, prior: Prior, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """z and log weights [data sets, count] for simulated data sets, with no check of the error."""
    parts = []
    for rows in chunks(len(likelihood), POINTS_AT_ONCE / count):
        part = likelihood[rows]
        z, _, _, log_weight = weighed(
            part, prior, adapted(part, prior, rng).with_prior(prior), count, rng
        )
        parts.append((z, log_weight))
    z, log_weight = map(np.concatenate, zip(*parts, strict=True))
    return z, log_weight


def adapted(
    likelihood: Likelihood, prior: Prior, rng: np.random.Generator, starts: int = 1
) -> Mixture:
    """Proposals that have moved from the prior onto each posterior, by matching moments.

    This is population Monte Carlo with capped weights (Koblents and Miguez 2015). Several
    `starts` set out from all over the prior, and each becomes a component.
    """
    axes = len(prior.axes)
    owners = np.arange(len(likelihood)).repeat(starts)
    centre = np.zeros((len(owners), 1, axes))
    root = np.tile(np.eye(axes), (len(owners), 1, 1, 1))
    if starts > 1:
        places = ndtri(even_points(starts, axes, rng.random(axes)))
        centre[:, 0] = np.tile(places, (len(likelihood), 1))
        root *= _SCATTERED_SCALE
    count = _POINTS_TO_ADAPT * (axes + 1)
    for active in chunks(len(owners), POINTS_AT_ONCE / count):
        highest = np.full(len(owners), -np.inf)
        for _ in range(_MOST_ROUNDS):
            proposal = Mixture.of(centre[active], root[active])
            z, _, fit, log_weight = weighed(likelihood[owners[active]], prior, proposal, count, rng)
            centre[active], root[active] = _matched(
                proposal, z, capped(log_weight, count // _ELITE)
            )
            efficiency = effective_size(log_weight) / count
            height = (fit + log_normal_density(z)).max(axis=1)
            stalled = height < highest[active] + _NO_PROGRESS
            highest[active] = np.maximum(highest[active], height)
            arrived = (efficiency > 1 / 3) | (stalled & (efficiency > 1 / 12))
            active = active[~arrived]
            if not len(active):
                break
    return Mixture.of(centre.reshape(-1, starts, axes), root.reshape(-1, starts, axes, axes))


def fitted(
    posteriors: Sequence[Posterior], components: int, rng: np.random.Generator, trust: float = 0.0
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
    parts = [fit_mixture(np.array([points[i] for i in rows]), components, rng) for rows in pieces]
    centres, roots, _ = zip(*parts, strict=True)
    return Mixture.of(np.concatenate(centres), np.concatenate(roots))


def weighed(
    likelihood: Likelihood, prior: Prior, proposal: Mixture, count: int, rng: np.random.Generator
) -> tuple[Array, Parameters, Array, Array]:
    """z, parameters, log likelihoods and log weights, all finite and [data sets, points]."""
    z, theta, log_weight = _drawn(prior, proposal, count, rng)
    fit = np.maximum(likelihood.paired(theta), LOG_ZERO)
    return z, theta, fit, fit + log_weight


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
    weight = relative(np.minimum(log_weight, cap)) * possible
    return weight / weight.sum(axis=1, keepdims=True)


def _matched(proposal: Mixture, z: Array, weight: Array) -> tuple[Array, Array]:
    """A single component's next centre and root.

    Scatter about the old centre stretches the proposal the way that it is travelling.
    """
    moves = z.swapaxes(1, 2)[:, None] - proposal.centre[..., None]
    weighted = moves * weight[:, None, None]
    scatter = weighted @ moves.swapaxes(2, 3)
    scatter += _MEMORY * proposal.root @ proposal.root.swapaxes(2, 3)
    return proposal.centre + weighted.sum(axis=3), scale_root(scatter)
