"""Each person's likelihood under one model, as weighted samples of the parameters.

They are drawn in rounds: first under the stated priors, and then under references that follow the
group as it is fitted. The rounds are pooled by Veach's balance heuristic.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from tellapart.core.arrays import Array, Parameters, chunks
from tellapart.core.randomness import Stream, generator
from tellapart.core.workers import spread
from tellapart.inference import thoroughness
from tellapart.inference.integration import refined
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import LOG_ZERO, restore_zeros
from tellapart.inference.nodes import Layout, log_normal_density
from tellapart.inference.ordering import along_a_curve
from tellapart.inference.posterior import Posterior
from tellapart.inference.quick import quick_samples
from tellapart.inference.ridges import along_ridges
from tellapart.inference.weights import effective_size, log_sum
from tellapart.models.prior import Prior

_COMPONENTS = (3, 7, 7, 7, 7, 15, 15, 15)
"""Of the proposal, in successive tries."""
_MANY_DRAWS = 1024
"""So many repay a finer proposal from the start."""
_POINTS_A_DRAW = 2.5
"""A proposal's points are worth about two fifths as many draws."""
_POINTS_AN_AXIS = 400
"""A try that fails is followed by another no larger than this, since refitting gains more."""
_DRAWS_A_JOB = 2**17
"""Over all its people, whose points are held until the last of them is done."""


class Normal(NamedTuple):
    """A joint normal distribution of the continuous parameters' normal scores."""

    mean: Array
    covariance: Array

    def log_density(self, scores: Array) -> Array:
        root = np.linalg.cholesky(self.covariance)
        # With the points along the last axis, NumPy's loops are several times as quick.
        columns = scores.reshape(math.prod(scores.shape[:-1]), len(root)).T
        inverse = np.linalg.inv(root)
        standard = inverse @ columns - (inverse @ self.mean)[:, None]
        return (
            log_normal_density(standard.T).reshape(scores.shape[:-1]) - np.log(np.diag(root)).sum()
        )


class Round(NamedTuple):
    """Points from each person's posterior under one reference."""

    reference: Normal
    log_evidence: Array
    """[people]"""
    z: Array
    """[people, draws, axes], on the scale of the stated prior."""
    log_weight: Array
    """[people, draws]. Each person's weights average 1."""

    @classmethod
    def of_draws(cls, reference: Normal, log_evidence: Array, z: Array) -> "Round":
        return cls(reference, log_evidence, z, np.zeros(z.shape[:2]))


@dataclass(frozen=True, eq=False)
class Samples:
    prior: Prior
    likelihood: Likelihood | None
    """None where people keep their stated evidence."""
    rounds: tuple[Round, ...]

    @classmethod
    def of_evidence(cls, log_evidence: Array) -> "Samples":
        """For a model with no group distribution to fit."""
        nothing = Prior({})
        z = np.empty((len(log_evidence), 1, 0))
        return cls(nothing, None, (Round.of_draws(_stated(nothing), log_evidence, z),))

    @classmethod
    def of_posteriors(
        cls,
        prior: Prior,
        likelihood: Likelihood,
        posteriors: Sequence[Posterior],
        count: int,
        stream: Stream,
    ) -> "Samples":
        """With `count` draws a person, guided by their posteriors under the stated prior."""
        log_evidence = np.array([each.log_evidence for each in posteriors])
        if not prior.continuous.any():
            rng = generator(stream)
            z = np.array([each.draws(count, rng).z for each in posteriors])
            return cls(prior, None, (Round.of_draws(_stated(prior), log_evidence, z),))
        # Nodes that people share would let a group collapse onto one, so each gets fresh points.
        _, z = _drawn(prior, likelihood, posteriors, count, stream)
        return cls(prior, likelihood, (Round.of_draws(_stated(prior), log_evidence, z),))

    @classmethod
    def quick(
        cls,
        prior: Prior,
        likelihood: Likelihood,
        count: int,
        rng: np.random.Generator,
        starts: int = 0,
    ) -> "Samples":
        """For many simulated people, whose population is near the stated prior.

        With `starts`, their points are drawn from larger and more thorough samples.
        """
        z = np.empty((len(likelihood), count, len(prior.axes)))
        log_weight = np.empty((len(likelihood), count))
        nodes = Layout(prior, None).nodes
        if starts:
            wanted = thoroughness.with_starts(starts)
            for rows, sample, _ in thoroughness.samples(likelihood, prior, nodes, wanted, rng):
                draws = [sample.posterior(row).draws(count, rng) for row in range(len(rows))]
                z[rows] = [each.z for each in draws]
                log_weight[rows] = [each.log_weight for each in draws]
        else:
            for rows, sample in quick_samples(likelihood, prior, nodes, count, rng, for_tails=True):
                z[rows], log_weight[rows] = sample.z, sample.log_weight
        log_evidence = log_sum(log_weight.T)
        log_weight += math.log(z.shape[1]) - log_evidence[:, None]
        return cls(
            prior, None, (Round(_stated(prior), restore_zeros(log_evidence), z, log_weight),)
        )

    def __len__(self) -> int:
        return self.z.shape[1]

    @cached_property
    def z(self) -> Array:
        return _rotated(np.hstack([each.z for each in self.rounds]))

    @cached_property
    def scores(self) -> Array:
        """[people, samples, continuous parameters]"""
        return self.prior.normal_scores(self.z)[..., self.prior.continuous]

    @cached_property
    def log_weight(self) -> Array:
        """[people, samples]. A group's likelihood is the mean of weight times its density."""
        densities = [
            each.reference.log_density(self.scores)
            + (math.log(each.z.shape[1]) - each.log_evidence.clip(LOG_ZERO)[:, None])
            for each in self.rounds
        ]
        # The rounds' evidence is under the prior as a constraint has normalised it.
        scale = len(self) * self.prior.allowed.mass
        own = _rotated(np.hstack([each.log_weight for each in self.rounds]))
        return own + math.log(scale) - log_sum(np.array(densities))

    def theta(self, picks: Array) -> Parameters:
        """[..., people]: the parameters of the samples with these numbers."""
        return self.prior.from_normal(self.z[np.arange(len(self.z)), picks])[0]

    def effective_sizes(self, groups: Sequence[Normal], people: Array, shifts: Array) -> Array:
        """[groups, people]: how many samples count under each group, moved by their own shifts."""
        residuals = self.scores[people] - shifts[:, None]
        log_weight = self.log_weight[people]
        return np.array([effective_size(log_weight + x.log_density(residuals)) for x in groups])

    def extended(self, reference: Normal, count: int, stream: Stream) -> "Samples":
        """With a further round of draws under this reference, which supersedes smaller ones.

        The last round stays, for its tails, and so does the first, for a group that is no better
        known than its hyperprior.
        """
        assert self.likelihood is not None
        stated = {each.name: getattr(self.prior, each.name) for each in fields(Prior)}
        prior = _Reweighted(**stated, reference=reference)
        log_weights = self.log_weight + reference.log_density(self.scores) - math.log(len(self))
        guides = [
            Posterior(z, {}, log_weight, log_weight, "", math.inf)
            for z, log_weight in zip(self.z, log_weights, strict=True)
        ]
        log_evidence, z = _drawn(prior, self.likelihood, guides, count, stream)
        log_evidence[self.rounds[0].log_evidence == -math.inf] = -math.inf
        first, *later = self.rounds
        kept = [each for each in later[:-1] if each.z.shape[1] >= count] + later[-1:]
        return replace(self, rounds=(first, *kept, Round.of_draws(reference, log_evidence, z)))


@dataclass(frozen=True, eq=False, kw_only=True)
class _Reweighted(Prior):
    """The stated prior's z, tilted so that the normal scores follow the reference."""

    reference: Normal

    @property
    def envelope(self) -> tuple[Array, Array]:
        mean, root = super().envelope
        mean[self.continuous] = self.reference.mean
        root[np.ix_(self.continuous, self.continuous)] = np.linalg.cholesky(
            self.reference.covariance
        )
        to_z = np.linalg.inv(self._root)
        return to_z @ mean, np.linalg.cholesky(to_z @ root @ root.T @ to_z.T)

    def from_normal(self, z: Array) -> tuple[Parameters, Array]:
        theta, tilt = super().from_normal(z)
        scores = self.normal_scores(z)[..., self.continuous]
        return theta, tilt + self.reference.log_density(scores) - _stated(self).log_density(scores)


def _rotated(samples: Array) -> Array:
    """Each person's, by their own amount. It depends only on how many people and samples there are.

    A sweep offers everyone the samples with the same numbers. If those were all of one round,
    people would move together, which biases the group.
    """
    turns = np.random.default_rng(0).integers(samples.shape[1], size=(len(samples),))
    for own, turn in zip(samples, turns, strict=True):
        own[:] = np.concatenate([own[turn:], own[:turn]])
    return samples


def _stated(prior: Prior) -> Normal:
    correlations = prior.correlation_matrix[np.ix_(prior.continuous, prior.continuous)]
    return Normal(np.zeros(len(correlations)), correlations)


def _drawn(
    prior: Prior, likelihood: Likelihood, guides: Sequence[Posterior], count: int, stream: Stream
) -> tuple[Array, Array]:
    """Each person's log evidence, and z [people, count, axes]."""
    jobs = [
        (likelihood[rows], [guides[row] for row in rows], (*stream, number))
        for number, rows in enumerate(chunks(len(guides), _DRAWS_A_JOB / count))
    ]
    log_evidence, z = zip(*spread(partial(_draw, prior, count), jobs), strict=True)
    return np.concatenate(log_evidence), np.concatenate(z)


def _draw(
    prior: Prior, count: int, job: tuple[Likelihood, Sequence[Posterior], Stream]
) -> tuple[Array, Array]:
    likelihood, guides, stream = job
    rng = generator(stream)
    unsampled = [replace(each, known_error=math.inf) for each in guides]
    # With this error, a sample is worth at least half as many points as are drawn from it.
    tolerance = math.sqrt(2 / count)
    components = _COMPONENTS[count >= _MANY_DRAWS :]
    first = round(_POINTS_A_DRAW * count)
    points = first, max(first, _POINTS_AN_AXIS * len(prior.axes))
    found = refined(unsampled, likelihood, prior, rng, tolerance, components, points)
    found = along_ridges(found, likelihood, prior, rng)
    z = [each.draws(count, rng, along_a_curve(each)).z for each in found]
    return np.array([each.log_evidence for each in found]), np.array(z)
