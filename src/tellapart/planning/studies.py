"""Whole simulated studies, each given the verdict that `compare` would give, by a shorter chain.

A chain is costly, but a linear estimate of the shares is nearly free and mostly foretells its
verdict. So many studies are drawn and ranked by that, and an evenly spread few are analysed.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import log_ndtr, ndtri

from tellapart.core.arrays import Array, slices
from tellapart.inference.odds import log_posterior
from tellapart.inference.weights import relative
from tellapart.planning.cohort import Cohort
from tellapart.planning.replicates import Needed, quarter_octaves
from tellapart.planning.short_chains import Mixing, Verdict, short_verdict
from tellapart.population.shares import decisive_probability, fewest_decisive

MOST_PARTICIPANTS = 1000
"""The largest study that is planned."""
USUAL_SE = 0.02
"""Of a power. It rests on whole studies, so it is rougher than that of a sum of evidences."""
ROUGHEST_SE = 0.15
"""This still places `needed` within a factor of about two."""

_BATCH = 8
_CANDIDATES = 32
"""The studies that are ranked for each one of a batch."""
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
"""Steps of this size cover the ranks evenly, however many are taken."""
_SHARED = 0.2
"""The part of a ranked study's variance that comes from who is in it, and that the cohort's control
variates do not remove. Over independent cohorts it ran from under 0.05 to 0.3."""
_SLOPES = np.linspace(0.1, 3, 12)
"""Of power's probit against the log of the size. A z test at a power of 0.8 has 1.4."""
_LOG_SLOPE_PRIOR = -0.5 * ((_SLOPES - 1.1) / 0.4) ** 2 + np.log(_SLOPES)
"""The last term makes the prior flat in the probit at any one size, and not in the crossing."""
_CROSSINGS = np.geomspace(2, 4 * MOST_PARTICIPANTS, 400)
_NEIGHBOURHOOD = 0.7
"""In the log of the size: how far from the crossing that line is trusted, as an sd."""
_NEAR = 0.4
"""Likewise: studies within this of the crossing count towards its precision."""
_JITTER = 0.25
"""Likewise: sizes so far apart show the slope too."""
_LARGE_STUDY = 1000
_MOST_ROUGHENING = 2.5
"""Past so many people times parameters, a crossing's error grows in step, up to this factor."""
_SAW_TOOTH = 40
"""Below this size power can rise by steps, so the size that is named is tried by itself."""

Results = dict[int, list[tuple[float, bool, bool, bool]]]
"""By size, each study's rank from 0 to 1; whether it was decisive for the commonest model, or for
another; and whether it named the commonest."""


@dataclass
class Studies:
    """From one supposed population, or from draws of one."""

    cohort: Cohort
    shares: Array
    """[populations, models]"""
    probabilities: Array
    threshold: float
    rng: np.random.Generator
    results: Results
    mixing: Mixing
    _cumulative: dict[int, Array] = field(default_factory=dict)

    def people(self, size: int, studies: int) -> tuple[Array, Array]:
        """[studies, size] rows of the cohort, and each study's commonest model."""
        populations = self.rng.integers(len(self.shares), size=studies)
        for each in set(populations) - set(self._cumulative):
            self._cumulative[each] = np.cumsum(self.cohort.chances(self.shares[each], each))[:-1]
        quantiles = np.sort(self.rng.random((studies, size)))
        rows = [
            self._cumulative[p].searchsorted(q) for p, q in zip(populations, quantiles, strict=True)
        ]
        return np.array(rows), self.shares[populations].argmax(axis=1)

    def run(self, size: int, studies: int, se: float) -> None:
        """Analyse so many more of this size, for a power that is to have this error."""
        influences = self.cohort.influences(self.shares.mean(axis=0), size)
        results = self.results.setdefault(size, [])
        for batch in slices(studies, _BATCH):
            candidates = _CANDIDATES * (batch.stop - batch.start)
            people, commonest = self.people(size, candidates)
            log_shares = np.array([own[people].sum(axis=1) for own in influences])
            is_commonest = np.arange(len(log_shares))[:, None] == commonest
            rivals = np.where(is_commonest, -np.inf, log_shares).max(axis=0)
            order = np.argsort(log_shares[commonest, np.arange(candidates)] - rivals)
            for _ in range(batch.start, batch.stop):
                rank = (results[-1][0] + _GOLDEN_RATIO) % 1 if results else self.rng.random()
                study = order[int(rank * candidates)]
                named, is_decisive = self._verdict(people[study], se)
                is_named = bool(named == commonest[study])
                results.append(
                    (rank, is_decisive and is_named, is_decisive and not is_named, is_named)
                )

    def chances(self, size: int) -> tuple[Array, Array]:
        """The share of the studies with each result, and its standard error."""
        found, variance = self._estimates(size)
        variance *= self._design_effect([size])
        variance += found * (1 - found) * size * self.cohort.error_a_person
        return found, np.sqrt(variance)

    def measure(self, size: int, se: float) -> None:
        """Add studies until their sampling leaves the power with this error or less."""
        self.run(size, max(math.ceil(1 / se) - len(self.results.get(size, [])), 0), se)
        while self._estimates(size)[1][0] > se**2:
            self.run(size, _BATCH, se)

    def needed(self, target: float, se: float, start: int, most: int) -> Needed:
        """The size at which power reaches the target, from studies of up to `most` people."""
        fewest = min(fewest_decisive(self.shares.shape[1], self.threshold), most)
        ladder = np.clip(quarter_octaves(most), fewest, None)
        crossing = min(max(start, fewest), most)
        while True:
            centre = np.clip(crossing, fewest, most)
            wanted = math.log(max(crossing, fewest)) + self.rng.uniform(-_JITTER, _JITTER)
            size = int(ladder[np.abs(np.log(ladder) - wanted).argmin()])
            aim = self._roughened(se, centre)
            self.run(size, int(np.clip(len(self.results.get(size, [])) // 4, 2, _BATCH)), aim)
            sizes, successes, counts = self._effective_counts()
            distances = np.abs(np.log(sizes / centre))
            worth = 1 / self._design_effect(sizes[distances < _NEIGHBOURHOOD])
            last = crossing
            found = _crossing(sizes, worth * successes, worth * counts, centre, target)
            crossing, low, high = found
            is_settled = abs(math.log(crossing / last)) < _JITTER
            near = counts[distances < _NEAR].sum()
            enough = max(target * (1 - target) / aim**2, 1 / aim)
            if low > most or (is_settled and near >= enough):
                break
        best, low, high = (max(math.ceil(each), fewest) for each in (crossing, low, high))
        while best < min(_SAW_TOOTH, high + 3):
            self.measure(best, se)
            power, variance = self._estimates(best)
            if power[0] + math.sqrt(variance[0]) >= target:
                break
            best += 1
        low = min(low, most + 1)
        return Needed(
            best if best <= most else None,
            low if low <= MOST_PARTICIPANTS else None,
            max(best, high) if max(best, high) <= most else None,
        )

    def _roughened(self, se: float, size: float) -> float:
        """The error that a power at the target may have, in studies of this size."""
        roughening = np.clip(size * self.cohort.parameters / _LARGE_STUDY, 1, _MOST_ROUGHENING)
        return float(min(se * roughening, max(se, ROUGHEST_SE)))

    def _design_effect(self, sizes: Iterable[int]) -> float:
        """How many times the variance grows, since the studies of these sizes share people."""
        drawn = sum(size * len(self.results[size]) for size in sizes)
        return 1 + _SHARED * drawn / self.cohort.effective_people(self.shares.mean(axis=0))

    def _estimates(self, size: int) -> tuple[Array, Array]:
        """Each result's share, and its variance from the differences between successive ranks."""
        outcomes = np.array(sorted(self.results[size]))[:, 1:]
        changes = np.abs(np.diff(outcomes, axis=0)).sum(axis=0)
        # What no study has shown could still have a chance of about one in their number.
        return outcomes.mean(axis=0), (changes / 2 + 1) / len(outcomes) ** 2

    def _effective_counts(self) -> tuple[Array, Array, Array]:
        """The sizes, with the successes and counts of unranked studies that would tell as much."""
        sizes = np.array(list(self.results))
        counts = np.array([len(each) for each in self.results.values()])
        power, variance = np.array([self._estimates(size) for size in sizes])[:, :, 0].T
        gain = (power * (1 - power) @ counts + len(sizes)) / (variance @ counts**2)
        return sizes, max(gain, 1) * power * counts, max(gain, 1) * counts

    def _verdict(self, people: Array, se: float) -> Verdict:
        """For one person, it is that of their posterior."""
        if len(people) > 1:
            study = self.cohort.study(people)
            return short_verdict(study, self.threshold, se, self.mixing, self.rng)
        posterior = np.exp(
            log_posterior(self.cohort.log_evidence[:, people[0]], self.probabilities)
        )
        is_decisive = posterior.max() >= decisive_probability(self.threshold)
        return Verdict(int(posterior.argmax()), bool(is_decisive))


def _crossing(sizes: Array, successes: Array, counts: Array, near: float, target: float) -> Array:
    """The median and 95% interval of the size at the target, by local probit regression."""
    weight = np.exp(-0.5 * (np.log(sizes / near) / _NEIGHBOURHOOD) ** 2)
    crossings = _CROSSINGS[np.abs(np.log(_CROSSINGS / near)) < 2 * _NEIGHBOURHOOD]
    probit = ndtri(target) + _SLOPES[:, None, None] * np.log(sizes / crossings[:, None])
    fit = log_ndtr(probit) @ (weight * successes)
    fit += log_ndtr(-probit) @ (weight * (counts - successes))
    cumulative = np.cumsum(relative((fit + _LOG_SLOPE_PRIOR[:, None]).T.ravel()))
    places = cumulative.searchsorted(np.array([0.5, 0.025, 0.975]) * cumulative[-1])
    return crossings[places // len(_SLOPES)]
