"""Draws of one model's parameters: each person's, and their population's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from tellapart.core.arrays import Array, Parameters, chunks
from tellapart.core.randomness import Stream, even_points, generator
from tellapart.inference.integration import TOLERANCE
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.posterior import Posterior
from tellapart.models.model import Model
from tellapart.models.prior import Prior
from tellapart.population.fitting import Population
from tellapart.population.samples import Samples

_ROUGH_TOLERANCE = 0.02
"""Enough to find a posterior's shape, from which fresh samples are then drawn. One that lacked more
of a ridge would give too short an interval."""
_POINTS = 256
"""Stand for a population, and give its mean to about 0.005 of the sd between people."""
_POINTS_WITH_CONSTRAINT = 4096
"""A constraint puts an edge in the integrand, and may leave few of them."""
_WIDENING = 2.0
"""Points spread this much wider than the people, since the tails carry a skewed mean."""
_POINTS_AT_ONCE = 100_000


@dataclass(frozen=True)
class ModelDraws:
    """Every array starts with axes of chains and draws."""

    people: Parameters
    """[people]"""
    means: Parameters = field(default_factory=dict)
    """Of the population, in the parameters' own units."""
    sds: Parameters = field(default_factory=dict)
    """Between its people, likewise."""
    score_means: Parameters = field(default_factory=dict)
    """Of the normal scores."""
    score_sds: Parameters = field(default_factory=dict)
    """Of the normal scores, within groups."""
    effects: Mapping[tuple[str, str], Array] = field(default_factory=dict)
    """By term and parameter, in within-group sds of the normal score."""
    correlations: Mapping[tuple[str, str], Array] = field(default_factory=dict)
    """Between the normal scores of two parameters, within groups."""

    @property
    def of_the_group(self) -> dict[str, Array]:
        """All but the people's, by the names that ArviZ shows."""
        return {
            **{f"{name}.mean": each for name, each in self.means.items()},
            **{f"{name}.sd": each for name, each in self.sds.items()},
            **{f"{name}.score_mean": each for name, each in self.score_means.items()},
            **{f"{name}.score_sd": each for name, each in self.score_sds.items()},
            **{f"{name}.effect.{term}": each for (term, name), each in self.effects.items()},
            **{f"{a}.correlation.{b}": each for (a, b), each in self.correlations.items()},
        }


def tolerance_for(model: Model) -> float:
    """Of each log evidence. Under Jeffreys' prior the nodes themselves must serve as draws."""
    return TOLERANCE if model.prior.depends_on_design else _ROUGH_TOLERANCE


def separate_draws(
    model: Model,
    likelihood: Likelihood,
    posteriors: Sequence[Posterior],
    count: int,
    stream: Stream,
) -> Parameters:
    """[draws, people]: from each person's own posterior, under the stated priors."""
    if model.prior.depends_on_design:
        rng = generator(stream)
        z = np.array([each.draws(count, rng).z for each in posteriors])
    else:
        z = Samples.of_posteriors(model.prior, likelihood, posteriors, count, stream).z
    theta, _ = model.prior.from_normal(z.swapaxes(0, 1))
    return {name: theta[name] for name in model.prior.free}


def draws_of(population: Population, term_names: list[str]) -> ModelDraws:
    """From a population with a single model."""
    (samples,) = population.samples
    prior = samples.prior
    names = prior.continuous_names
    draws = population.draws
    coefficients = draws.coefficients[:, :, 0, 0]
    sd = draws.sd[:, :, 0, 0]
    root = draws.root[:, :, 0, 0]
    covariance = root @ root.swapaxes(2, 3)
    means, sds = population_moments(prior, coefficients, covariance, population.terms)
    theta = samples.theta(draws.sample[:, :, 0])
    return ModelDraws(
        people={name: theta[name] for name in prior.free},
        means={name: means[..., j] for j, name in enumerate(names)},
        sds={name: sds[..., j] for j, name in enumerate(names)},
        score_means={name: coefficients[..., 0, j] for j, name in enumerate(names)},
        score_sds={name: sd[..., j] for j, name in enumerate(names)},
        effects={
            (term, name): coefficients[..., row, j] / sd[..., j]
            for row, term in enumerate(term_names, start=1)
            for j, name in enumerate(names)
        },
        correlations={
            (names[j], names[k]): covariance[..., j, k] / (sd[..., j] * sd[..., k])
            for j, k in combinations(range(len(names)), 2)
        },
    )


def population_moments(
    prior: Prior, coefficients: Array, covariance: Array, terms: Array
) -> tuple[Array, Array]:
    """Each continuous parameter's mean and sd [..., parameters], by quasi-Monte Carlo.

    The normal scores have these coefficients [..., terms, scores] and covariances. The population
    has the same mix of groups and covariates as the participants, whose `terms` these are.
    """
    count = _POINTS if prior.constraint is None else _POINTS_WITH_CONSTRAINT
    noise = ndtri(even_points(count, len(prior.axes)))
    in_order = terms.T[np.lexsort(terms[::-1])]
    spread_terms = in_order[(2 * np.arange(count) + 1) * len(in_order) // (2 * count)]
    leading = covariance.shape[:-2]
    coefficients = coefficients.reshape(-1, *coefficients.shape[-2:])
    covariance = covariance.reshape(-1, *covariance.shape[-2:])
    moments = []
    for part in chunks(len(covariance), _POINTS_AT_ONCE / count):
        centres = spread_terms @ coefficients[part]
        values, weight = _weighted_people(prior, centres, covariance[part], noise)
        mean = np.average(values, axis=1, weights=weight)
        variance = np.average((values - mean[:, None]) ** 2, axis=1, weights=weight)
        moments.append([mean, np.sqrt(variance)])
    mean, sd = np.concatenate(moments, axis=1).reshape(2, *leading, -1)
    return mean, sd


def _weighted_people(
    prior: Prior, centres: Array, covariance: Array, noise: Array
) -> tuple[Array, Array]:
    """Parameters and their weights, both [draws, points, parameters]."""
    scores = np.repeat(noise[None], len(centres), axis=0)
    own = noise[:, prior.continuous]
    if prior.constraint is None:  # Only each parameter's own marginal matters.
        sd = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
        scores[..., prior.continuous] = centres + _WIDENING * sd[:, None] * own
        theta = prior.from_scores(scores)
        weight = np.exp((1 - _WIDENING**2) * own**2 / 2)
    else:
        scores[..., prior.continuous] = centres + own @ np.linalg.cholesky(covariance).swapaxes(
            1, 2
        )
        theta = prior.from_scores(scores)
        weight = np.maximum(prior.constraint.holds(theta), np.finfo(float).eps)[..., None]
    values = np.stack([theta[name] for name in prior.continuous_names], axis=-1)
    return values, np.broadcast_to(weight, values.shape)
