"""A large pool of simulated people, from which whole studies are drawn and analysed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from tellapart.core.arrays import Array, Parameters, chunks, slices
from tellapart.core.design import Design
from tellapart.core.randomness import Stream, even_points, generator
from tellapart.core.workers import spread
from tellapart.inference.weights import log_sum, relative
from tellapart.models.prior import Prior
from tellapart.planning.control_variates import balanced, moments
from tellapart.population.chains import table_of
from tellapart.population.gibbs import Table
from tellapart.population.samples import Round, Samples
from tellapart.tasks.analysis import Analysis

_PEOPLE = 4000
"""From all the models together."""
_LEAST_PEOPLE = 600
"""From each, unless that would pass `_MOST_SAMPLED`."""
_MOST_SAMPLED = 40_000
"""People times models, whose samples take under 1 GiB."""
_MOST_SECONDS, _LIKELIHOODS = 25, 800
"""Very long sessions get fewer people, by the task's rough costs for so many likelihoods each."""
_FEWEST_PEOPLE = 100
_SAMPLED_IF_CHEAP, _CHEAP_SECONDS = 16_000, 3
"""Two or three models get more people if those are cheap, since the pool's error is a main one."""
_FEWER_IF_ROUGH = 3
_PEOPLE_A_PARTICIPANT, _AND_FOR_EACH_MODEL = 0.25, 0.2
"""From each model, at least. With fewer, people recur within a study, which understates power, and
the more so the more models there are to fit them."""
_SHARED_IF_TILTED = 0.03
"""What standing for other populations adds to the variance that studies share, as a part of a
verdict's, in studies as large as a model's part of the cohort."""
_PEOPLE_A_JOB = 500
_PEOPLE_IN_CACHE = 16
_SAMPLES = 256
"""For each person and model."""
_PRIOR_POINTS = 2**15
"""Of a lattice, for a prior's moments. Their error then shifts no study of 1,000."""
_RIDGE = 8.0
"""Stands for the hyperpriors' precision. From 4 to 16, it foretells verdicts about as well."""
_LEVEL = 2
"""Of the nodes, for a model whose people keep their stated evidence."""


@dataclass(frozen=True)
class Cohort:
    """Equally many people from each generating model in turn."""

    table: Table
    """With `samples` as [people, samples, models, scores + 1], whose rows are quick to take."""
    log_evidence: Array
    """[models, people], under the stated priors."""
    rough_evidence: Array
    """The same from half of the samples, which shows their error."""
    moments: list[Array]
    """For each model, [moments, people]: how far a person's posterior has moved from the prior."""
    log_tilts: Array
    """[populations, people]: each population's density over the stated priors'."""
    error_a_person: float
    """The share of their variance that tilted studies have in common, for each participant."""

    @property
    def parameters(self) -> int:
        """Over all the models, and at least one for each. A chain's cost goes by this."""
        return int(np.maximum(self.table.sizes, 1).sum())

    def chances(self, shares: Array, population: int) -> Array:
        """Of drawing each person, in a population with these shares."""
        tilts = relative(self.log_tilts[population].reshape(len(shares), -1))
        # Under the stated priors, the scores average 0.
        chances = balanced(self._stated_chances(shares), self._scores(shares))
        chances *= (tilts / tilts.mean(axis=1, keepdims=True)).ravel()
        return chances / chances.sum()

    def effective_people(self, shares: Array) -> float:
        """How many equally likely people the pool is worth, in a population with these shares."""
        return float(1 / (self._stated_chances(shares) ** 2).sum())

    def influences(self, shares: Array, size: int) -> Array:
        """[models, people]: summed over a study of this size, these estimate the log shares.

        It is one step of Fisher scoring, in the shares and the group distributions together. It
        starts midway to equal shares, since the verdict weighs the two.
        """
        midway = (shares + 1 / len(shares)) / 2
        scores = self._scores(midway)
        chances = self._stated_chances(midway)
        precision = size * (scores * chances) @ scores.T + _RIDGE * np.eye(len(scores))
        step = np.linalg.inv(precision)[: len(shares)] @ scores
        return np.log(midway)[:, None] / size + step

    def _stated_chances(self, shares: Array) -> Array:
        each = self.log_evidence.shape[1] // len(shares)
        return shares.repeat(each) / each

    def _scores(self, shares: Array) -> Array:
        """[log shares and moments, people]: the gradient of each person's log likelihood."""
        joint = relative(self.log_evidence.T) * shares + np.finfo(float).tiny
        members = (joint / joint.sum(axis=1, keepdims=True)).T
        return np.vstack([members - shares[:, None], *map(np.multiply, members, self.moments)])

    def study(self, people: Array) -> Table:
        """These people, for the sampler."""
        samples = np.empty((*self.table.samples.shape[1:], len(people)), np.float32)
        for block in slices(len(people), _PEOPLE_IN_CACHE):
            samples[..., block] = np.moveaxis(self.table.samples[people[block]], 0, -1)
        return self.table._replace(samples=samples, terms=np.ones((1, len(people)), np.float32))


class _Batch(NamedTuple):
    """Some of a cohort's people, in the same layout."""

    table: Table
    log_evidence: Array
    rough_evidence: Array
    moments: list[Array]
    """Of each person's posterior, without the prior's taken off."""
    priors: list[Prior]
    """Under which each model's samples were drawn."""


def simulate_cohort(
    analysis: Analysis,
    design: Design,
    populations: Sequence[Sequence[Prior]],
    rough_up_to: int | None,
    stream: Stream,
) -> Cohort:
    """From the stated priors, which stand for the `populations` of each generating model's prior.

    A rough one, for studies up to some size, has fewer people, unless they must cover many
    populations.
    """
    each = _people_from_each(analysis, design, None if populations else rough_up_to)
    jobs = []
    log_tilts = []
    for place, model in enumerate(analysis.generating):
        rng = generator((*stream, model))
        belief = analysis.beliefs[model]
        theta = belief.draw(each, rng)
        log_tilts.append(_log_tilts(theta, each, belief.prior, [own[place] for own in populations]))
        for number, rows in enumerate(chunks(each, _PEOPLE_A_JOB)):
            own = {name: values[rows] for name, values in theta.items()}
            jobs.append((model, own, len(rows), (*stream, model, number)))
    batches = spread(partial(_simulated, analysis, design), jobs, "Simulating people")
    first = batches[0]
    by_model = zip(*(batch.moments for batch in batches), strict=True)
    return Cohort(
        first.table._replace(samples=np.concatenate([batch.table.samples for batch in batches])),
        np.hstack([batch.log_evidence for batch in batches]),
        np.hstack([batch.rough_evidence for batch in batches]),
        [np.hstack(own) - _prior_moments(p) for own, p in zip(by_model, first.priors, strict=True)],
        np.hstack(log_tilts),
        error_a_person=_SHARED_IF_TILTED * bool(populations) / each,
    )


def _people_from_each(analysis: Analysis, design: Design, rough_up_to: int | None) -> int:
    models = len(analysis.generating)
    wanted = max(_PEOPLE // models, min(_LEAST_PEOPLE, _MOST_SAMPLED // models**2))
    a_second = _people_a_second(analysis, design)
    usual = min(wanted, _MOST_SECONDS * a_second)
    if rough_up_to:
        enough = (_PEOPLE_A_PARTICIPANT + _AND_FOR_EACH_MODEL * models) * rough_up_to
        each = np.clip(enough, usual / _FEWER_IF_ROUGH, usual)
    else:
        each = max(usual, min(_SAMPLED_IF_CHEAP // models**2, _CHEAP_SECONDS * a_second))
    return max(int(each), _FEWEST_PEOPLE)


def _people_a_second(analysis: Analysis, design: Design) -> float:
    """From each model, by the task's rough costs."""
    if not analysis.is_bayesian:
        return math.inf
    models = [analysis.models[model] for model in analysis.generating]
    nanoseconds = _LIKELIHOODS * sum(analysis.task.costs(m, design).own_node for m in models)
    return 1e9 / (nanoseconds * len(models))


def _log_tilts(theta: Parameters, count: int, stated: Prior, priors: Sequence[Prior]) -> Array:
    """[priors, people]. With no other priors, the stated one is the only population."""
    if not priors:
        return np.zeros((1, count))
    log_densities = np.array([np.zeros(count) + prior.log_density(theta) for prior in priors])
    return log_densities - stated.log_density(theta)


def _simulated(
    analysis: Analysis, design: Design, job: tuple[int, Parameters, int, Stream]
) -> _Batch:
    """Simulate people from one model, and take their samples under every generating one."""
    model, theta, count, stream = job
    rng = generator(stream)
    data = analysis.task.simulate(analysis.models[model], design, theta, count, rng)
    outcomes = analysis.outcomes(data, design, _LEVEL)
    found = []
    for index in analysis.generating:
        rival = analysis.models[index]
        if analysis.is_bayesian and rival.prior.movable:
            likelihood, starts = outcomes.likelihoods[index], analysis.beliefs[index].starts
            found.append(Samples.quick(rival.prior, likelihood, _SAMPLES, rng, starts))
        else:
            found.append(Samples.of_evidence(outcomes.log_evidence[index].astype(float)))
    table = table_of(found, np.ones((1, count)))
    return _Batch(
        table._replace(samples=np.ascontiguousarray(np.moveaxis(table.samples, -1, 0))),
        np.array([own.rounds[0].log_evidence for own in found]),
        np.array([_from_half(own.rounds[0]) for own in found]),
        [_posterior_moments(own) for own in found],
        [own.prior for own in found],
    )


def _from_half(drawn: Round) -> Array:
    half = drawn.log_weight[:, : math.ceil(drawn.log_weight.shape[1] / 2)]
    return drawn.log_evidence + log_sum(half.T) - math.log(half.shape[1])


def _posterior_moments(samples: Samples) -> Array:
    """Each person's first and second moments of the normal scores, under the stated prior."""
    log_prior = samples.rounds[0].reference.log_density(samples.scores)
    return moments(samples.scores, relative(samples.log_weight + log_prior))


def _prior_moments(prior: Prior) -> Array:
    z = ndtri(even_points(_PRIOR_POINTS, len(prior.axes)))[None]
    return moments(prior.normal_scores(z)[..., prior.continuous], np.exp(prior.from_normal(z)[1]))
