"""Simulated people who do a design twice, and what each session says of their parameters."""

from typing import NamedTuple

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.core.design import Design
from tellapart.core.randomness import Stream, generator
from tellapart.inference.belief import Belief
from tellapart.inference.integration import find_posteriors
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.nodes import log_normal_density
from tellapart.inference.posterior import INTERVAL, Posterior
from tellapart.inference.quick import quick_samples
from tellapart.planning.estimation import separate_draws, tolerance_for
from tellapart.tasks.task import Task

_PEOPLE_A_JOB = 128
_SESSIONS = 2
_EVEN_SHARE = 0.15
_EVEN_REACH = 4.5
"""This share of the normal scores is drawn evenly, out to that far. The tails of a skewed parameter
carry its variance, and would otherwise take ten times the people."""
_POINTS = 512
"""Of each posterior."""
_LEAST_EFFECTIVE = 60
"""A quick sample in which fewer points count only guides a better one."""
_FAR_SDS = 8
_FAR_TAIL = 1e-6
_MOST_MISSED = 3
"""The truth is hardly ever so far from a posterior in both ways. If it is in more of a job's
sessions than this, quick samples miss modes of this model, and none of them is trusted."""


class Estimates(NamedTuple):
    """Arrays that end in an axis of sessions, or in axes of sessions and people."""

    truth: Array
    mean: Array
    sd: Array
    noise: Array
    """The variance that sampling the posterior adds to `mean`."""
    tail: Array
    """The posterior probability at and beyond the truth, on the side that has less."""
    points: Array
    """The effective number from which the posterior is known."""

    @property
    def is_covered(self) -> Array:
        """Whether the interval holds the truth.

        The truth is one more draw from the posterior, so it takes a rank among the points. Without
        that, coverage would be too low by about 1 / `points`.
        """
        return (self.points * self.tail + 1 / 2) / (self.points + 1) >= INTERVAL[0]


def two_sessions(task: Task, belief: Belief, design: Design, stream: Stream) -> tuple[Array, Array]:
    """People's weights, and [the fields of `Estimates`, parameters, sessions, people]."""
    rng = generator(stream)
    once, weight = _people(belief, rng)
    theta = {name: np.tile(values, _SESSIONS) for name, values in once.items()}
    data = task.simulate(belief.model, design, theta, _SESSIONS * _PEOPLE_A_JOB, rng)
    (likelihood,) = task.likelihoods([belief.model], data)
    truth = _table(belief, theta)
    found = None
    if belief.layout.has_slopes and not belief.needs_nodes:
        found = _quick(belief, likelihood, truth, (*stream, 0))
    if found is None or np.sum(weight * _is_missed(found).reshape(_SESSIONS, -1)) > _MOST_MISSED:
        guides = list(find_posteriors(belief, likelihood, rng, tolerance_for(belief.model)))
        found = _guided(belief, likelihood, guides, truth, (*stream, 1))
    return weight, found.reshape(*found.shape[:2], _SESSIONS, _PEOPLE_A_JOB)


def _people(belief: Belief, rng: np.random.Generator) -> tuple[Parameters, Array]:
    """Their parameters, and their density under the priors over that from which they came."""
    prior = belief.prior
    if prior.constraint or not belief.has_density:
        return belief.draw(_PEOPLE_A_JOB, rng), np.ones(_PEOPLE_A_JOB)
    shape = _PEOPLE_A_JOB, len(prior.axes)
    share = _EVEN_SHARE * prior.continuous
    even = rng.uniform(-_EVEN_REACH, _EVEN_REACH, shape)
    z = np.where(rng.random(shape) < share, even, rng.standard_normal(shape))
    usual_density = np.exp(log_normal_density(z[..., None]))
    even_density = (np.abs(z) <= _EVEN_REACH) / (2 * _EVEN_REACH)
    density = (1 - share) * usual_density + share * even_density
    return prior.from_normal(z)[0], np.prod(usual_density / density, axis=1)


def _quick(belief: Belief, likelihood: Likelihood, truth: Array, stream: Stream) -> Array:
    """As `_summaries`, with no search for other modes."""
    rng = generator(stream)
    found = np.empty((len(Estimates._fields), *truth.shape))
    guides: dict[int, Posterior] = {}
    samples = quick_samples(likelihood, belief.prior, belief.nodes, _POINTS, rng, for_tails=True)
    for rows, sample in samples:
        found[..., rows] = _summaries(truth[:, rows], _table(belief, sample.theta), sample.weight)
        guides.update(zip(rows.tolist(), map(sample.posterior, range(len(rows))), strict=True))
    rough = np.array([row for row in guides if guides[row].effective_size < _LEAST_EFFECTIVE])
    if len(rough):
        own = likelihood[rough], [guides[row] for row in rough], truth[:, rough]
        found[..., rough] = _guided(belief, *own, (*stream, 0))
    return found


def _guided(
    belief: Belief, likelihood: Likelihood, guides: list[Posterior], truth: Array, stream: Stream
) -> Array:
    """As `_summaries`, from fresh draws about these rough posteriors."""
    draws = separate_draws(belief.model, likelihood, guides, _POINTS, (*stream, 0))
    values = generator(stream).permutation(_table(belief, draws), axis=1).swapaxes(1, 2)
    return _summaries(truth, values, np.full(values.shape[1:], 1 / _POINTS))


def _is_missed(summaries: Array) -> Array:
    found = Estimates(*summaries)
    is_far = np.abs(found.truth - found.mean) > _FAR_SDS * found.sd
    return np.any(is_far & (found.tail < _FAR_TAIL), axis=0)


def _table(belief: Belief, theta: Parameters) -> Array:
    return np.array([theta[name] for name in belief.prior.free], float)


def _summaries(truth: Array, values: Array, weight: Array) -> Array:
    """The fields of `Estimates`, from values [parameters, sessions, points] and their weights."""

    def expected(each: Array) -> Array:
        return np.einsum("psn,sn->ps", each, weight)

    mean = expected(values)
    deviations = values - mean[..., None]
    # Each half of the points is a sample by itself, so the two differ by the noise of the whole.
    halves = np.sign(np.linspace(-1, 1, values.shape[-1]))
    noise = expected(deviations * halves) ** 2
    tail = np.minimum(expected(values <= truth[..., None]), expected(values >= truth[..., None]))
    points = np.broadcast_to(1 / (weight**2).sum(axis=1), mean.shape)
    return np.array(Estimates(truth, mean, np.sqrt(expected(deviations**2)), noise, tail, points))
