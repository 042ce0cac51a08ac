"""Keep each person's samples where the group is.

Samples drawn under the stated priors say little about a group that lies far from them. Small rounds
of samples first follow the group to where it settles, and a full round is then drawn there.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.randomness import Stream, systematic
from tellapart.population.chains import group_at
from tellapart.population.gibbs import Draws
from tellapart.population.samples import Normal, Samples

SAMPLE_NOISE = 0.04
"""About how far the noise of people's samples moves an estimate, in posterior sds. It was measured
from the scatter over seeds, with two and with four parameters."""

_SAMPLES_A_SQUARED_SCORE = 128
"""A full round grows as the group's covariance does, which keeps that noise about the same."""
_USUAL_ROUND, _LARGEST_ROUND = 512, 8192
_SMALLEST_ROUND = 64
_SMALL_ROUNDS_IN_A_FULL = 6
_NUMBERS_IN_A_ROUND = 6_000_000
"""Scores and weights. Past this each person gets fewer samples, which bounds the memory."""

_GROUPS = 48
"""Draws of a group distribution that a reference is made to cover."""
_WIDE_GROUP = 0.9
"""It reaches this quantile of each variance, which matters where the data leave one unsure."""
_WIDENING_TO_FOLLOW = 2.0
"""Of a small round's variance, which leaves the group room to grow."""
_WIDENING = 0.7
"""A full round's variance grows by this over the root of the number of parameters, for the groups
that the chains have not met yet."""
_RIDGE = 0.03
"""Each variance grows by this share. Short chains can find a flat group, and misjudge its plane."""
_OUTGROWN = 1.1
"""Along some line, the group's mean square about the reference is this many times its variance."""

_ENOUGH_SAMPLES = {0.5: 0.5, 0.1: 0.1}
"""Effective samples, in usual rounds, for the median person and for the tenth percentile."""
_ENOUGH_WITH_EFFECTS = _ENOUGH_SAMPLES | {0.02: 0.1}
"""The few people with extreme covariates have the fewest, and count most in an effect."""
_GROUPS_TRIED = 4
_PEOPLE_TRIED = 64
_FEWEST_MEMBERS = 1
"""With fewer on average, a model's group is its hyperprior, which the first round covers."""


class RoundSizes(NamedTuple):
    """Samples for each person."""

    small: int
    full: int


def round_sizes(people: int, scores: int) -> RoundSizes:
    full = np.clip(_SAMPLES_A_SQUARED_SCORE * scores**2, _USUAL_ROUND, _LARGEST_ROUND)
    full = max(min(int(full), _NUMBERS_IN_A_ROUND // (people * (scores + 1))), _SMALLEST_ROUND)
    if not scores:  # With no group to follow, the first round is the only one.
        return RoundSizes(full, full)
    return RoundSizes(max(full // _SMALL_ROUNDS_IN_A_FULL, _SMALLEST_ROUND), full)


class Whereabouts(NamedTuple):
    """Where the chains have found one model's members."""

    groups: Sequence[Normal]
    """Draws of its group distribution, each as often as it has members. It may have none."""
    shifts: Array
    """[people, scores]: how far each one's groups and covariates move their mean."""
    membership: Array
    """[people]: how often each follows the model."""

    @classmethod
    def of(
        cls, draws: Draws, rungs: slice, model: int, samples: Samples, terms: Array
    ) -> "Whereabouts":
        size = samples.scores.shape[2]
        members = draws.counts[:, :, rungs, model]
        groups = []
        if samples.likelihood is not None and members.any():
            places = np.unravel_index(systematic(members.ravel(), _GROUPS, 0.5), members.shape)
            groups = [group_at(draws, place, model, size) for place in zip(*places, strict=True)]
        effects = draws.coefficients[:, :, 0, model, 1:, :size].mean(axis=(0, 1))
        return cls(groups, terms[1:].T @ effects, (draws.model == model).mean(axis=(0, 1, 2)))

    @property
    def overall(self) -> Normal:
        """One normal distribution that covers the groups, and the shifts that effects make."""
        means = np.array([group.mean for group in self.groups])
        covariance = np.mean([group.covariance for group in self.groups], axis=0)
        variances = np.array([np.diag(group.covariance) for group in self.groups])
        stretch = np.sqrt(np.quantile(variances, _WIDE_GROUP, axis=0) / variances.mean(axis=0))
        covariance *= np.outer(stretch, stretch)
        # People count by their squared shift, since those near the centre are covered already.
        squares = (self.shifts**2).sum(axis=1, keepdims=True)
        shifts = self.shifts * np.sqrt(squares / (squares.mean() or 1))
        for offsets in (means - means.mean(axis=0), shifts):
            covariance += offsets.T @ offsets / len(offsets)
        return Normal(means.mean(axis=0), covariance + _RIDGE * np.diag(np.diag(covariance)))

    def has_outgrown(self, samples: Samples) -> bool:
        """Whether the group reaches past the last round, which may then be holding it back."""
        if not self.groups:
            return False
        spread, reach = self._about_the_reference(samples)
        ratios = np.linalg.eigvals(np.linalg.solve(reach, spread))
        return bool(ratios.real.max() > _OUTGROWN)

    def is_covered_by(self, samples: Samples) -> bool:
        """Whether the samples reach past the model's likely groups, and enough of them count."""
        if not self.groups or self.membership.sum() < _FEWEST_MEMBERS:
            return True
        # Short chains misjudge the correlations too often for every line to be tried here.
        spread, reach = self._about_the_reference(samples)
        if np.any(np.diag(spread) > _OUTGROWN * np.diag(reach)):
            return False
        people = systematic(self.membership, _PEOPLE_TRIED, 0.5)
        enough = _ENOUGH_SAMPLES
        if self.shifts.any():
            people = np.arange(len(self.shifts))
            enough = _ENOUGH_WITH_EFFECTS
        tried = self.groups[:: _GROUPS // _GROUPS_TRIED]
        sizes = samples.effective_sizes(tried, people, self.shifts[people])
        usual = min(round_sizes(*self.shifts.shape).full, _USUAL_ROUND)
        return bool((np.quantile(sizes, list(enough)) / usual >= list(enough.values())).all())

    def followed_by(self, samples: Samples, stream: Stream) -> Samples:
        """With a small round, stretched the way that the group is moving."""
        mean, covariance = self.overall
        move = mean - samples.rounds[-1].reference.mean
        reference = Normal(mean, _WIDENING_TO_FOLLOW * covariance + np.outer(move, move))
        return samples.extended(reference, round_sizes(*self.shifts.shape).small, stream)

    def filled_by(self, samples: Samples, stream: Stream) -> Samples:
        """With a full round."""
        if not self.groups:
            return samples
        mean, covariance = self.overall
        reference = Normal(mean, (1 + _WIDENING / math.sqrt(len(mean))) * covariance)
        return samples.extended(reference, round_sizes(*self.shifts.shape).full, stream)

    def _about_the_reference(self, samples: Samples) -> tuple[Array, Array]:
        """The group's mean square about the last round's centre, and that round's covariance."""
        reference = samples.rounds[-1].reference
        mean, covariance = self.overall
        move = mean - reference.mean
        return covariance + np.outer(move, move), reference.covariance
