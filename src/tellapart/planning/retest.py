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
from tellapart.inference.posterior import INTERVAL
from tellapart.inference.thoroughness import QUICK, SCATTERED, Thoroughness, samples
from tellapart.planning.estimation import separate_draws, tolerance_for
from tellapart.tasks.pilot import HOPELESS, Pilot
from tellapart.tasks.task import Task

_PEOPLE_A_JOB = 128
_SESSIONS = 2
_EVEN_SHARE = 0.15
_EVEN_REACH = 4.5
"""This share of the normal scores is drawn evenly, out to that far. The tails of a skewed parameter
carry its variance, and would otherwise take ten times the people."""
_PILOT_PEOPLE = 1024
_COVERAGE_LOST = 0.6
"""About what coverage loses, for each share of the posteriors that samples miss."""
_DRAWS = 512
"""From a posterior that took real data's methods."""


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


def thoroughness_needed(
    task: Task, belief: Belief, design: Design, tolerance: float, stream: Stream
) -> Thoroughness | None:
    """The least that loses no more coverage than the tolerance. None means real data's methods."""
    if belief.needs_nodes:
        return None
    pilot = Pilot(task, belief, design, _PILOT_PEOPLE, stream)
    thoroughness, missed = pilot.least(QUICK + SCATTERED, tolerance / _COVERAGE_LOST)
    return None if missed > HOPELESS else thoroughness


def two_sessions(
    task: Task, belief: Belief, design: Design, thoroughness: Thoroughness | None, stream: Stream
) -> tuple[Array, Array]:
    """People's weights, and [the fields of `Estimates`, parameters, sessions, people]."""
    rng = generator(stream)
    once, weight = _people(belief, rng)
    theta = {name: np.tile(values, _SESSIONS) for name, values in once.items()}
    data = task.simulate(belief.model, design, theta, _SESSIONS * _PEOPLE_A_JOB, rng)
    (likelihood,) = task.likelihoods([belief.model], data)
    truth = _table(belief, theta)
    if thoroughness is None:
        found = _as_if_real(belief, likelihood, truth, (*stream, 0))
    else:
        found = _sampled(belief, likelihood, truth, thoroughness, rng)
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


def _sampled(
    belief: Belief,
    likelihood: Likelihood,
    truth: Array,
    thoroughness: Thoroughness,
    rng: np.random.Generator,
) -> Array:
    """As `_summaries`, by importance sampling."""
    found = np.empty((len(Estimates._fields), *truth.shape))
    for rows, sample, _ in samples(likelihood, belief.prior, belief.nodes, thoroughness, rng):
        found[..., rows] = _summaries(truth[:, rows], _table(belief, sample.theta), sample.weight)
    return found


def _as_if_real(belief: Belief, likelihood: Likelihood, truth: Array, stream: Stream) -> Array:
    """As `_summaries`, from the draws that `fit` would take for each session alone."""
    rng = generator(stream)
    guides = list(find_posteriors(belief, likelihood, rng, tolerance_for(belief.model)))
    draws = separate_draws(belief.model, likelihood, guides, _DRAWS, (*stream, 0))
    values = rng.permutation(_table(belief, draws), axis=1).swapaxes(1, 2)
    return _summaries(truth, values, np.full(values.shape[1:], 1 / _DRAWS))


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
