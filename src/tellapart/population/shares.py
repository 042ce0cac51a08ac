"""What the chains say of the models' shares: the commonest model, and how sure that is.

Exceedance and its protection are those of Stephan et al. (2009) and Rigoux et al. (2014).
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count

import numpy as np
from scipy.special import betainc, expit, gammaln

from tellapart.core.arrays import Array, distinct_rows
from tellapart.core.randomness import systematic
from tellapart.inference.weights import log_sum, normalised

_BRIDGING_ROUNDS = 5
"""From a geometric bridge, these leave far less than the sampling error."""


@dataclass(frozen=True, eq=False)
class Shares:
    """Given the counts of members, the shares are Dirichlet. This is a mixture of those."""

    counts: Array
    """[kinds, models]: each distinct set of counts that the chains met."""
    log_weight: Array
    """[kinds]: their posterior probabilities, under the flat prior."""
    kinds: Array
    """The kind of every draw."""
    omnibus_risk: float
    """The probability that the shares are exactly equal, at even prior odds. It is 0 where no
    rung has equal shares."""
    precision: int
    """How many draws of the shares stand for their posterior."""

    @classmethod
    def of(cls, counts: Array, concentrations: Array, precision: int) -> "Shares":
        """From counts [..., rungs, models], pooling the rungs by Shirts and Chodera's MBAR."""
        table = counts.reshape(-1, counts.shape[-1])
        firsts, kinds = distinct_rows(table)
        log_priors = np.array([_log_prior(table[firsts], each) for each in concentrations])
        by_rung = kinds.reshape(-1, len(concentrations)).T
        log_evidence = np.zeros(len(concentrations))
        for rung in range(len(concentrations) - 1):
            half = (log_priors[rung + 1] - log_priors[rung]) / 2
            rise = log_sum(half[by_rung[rung]]) - log_sum(-half[by_rung[rung + 1]])
            log_evidence[rung + 1] = log_evidence[rung] + rise
        log_times = np.log(np.bincount(kinds))
        for _ in range(_BRIDGING_ROUNDS):
            log_likelihood = log_times - log_sum(log_priors - log_evidence[:, None])
            log_evidence = log_sum((log_priors + log_likelihood).T)
        risk = float(expit(log_evidence[-1] - log_evidence[0]) * math.isinf(concentrations[-1]))
        log_weight = normalised(log_priors[0] + log_likelihood)
        return cls(table[firsts], log_weight, kinds.reshape(counts.shape[:-1]), risk, precision)

    @property
    def weight_of_draws(self) -> Array:
        """What makes the draws of all the rungs a sample of the posterior."""
        return (np.exp(self.log_weight) / np.bincount(self.kinds.ravel()))[self.kinds]

    @cached_property
    def draws(self) -> Array:
        """[draws, models]"""
        picks = systematic(np.exp(self.log_weight), self.precision, 0.5)
        gammas = np.random.default_rng(0).standard_gamma(1 + self.counts[picks])
        return gammas / gammas.sum(axis=1, keepdims=True)

    @property
    def mean(self) -> Array:
        alpha = 1 + self.counts
        return np.exp(self.log_weight) @ alpha / alpha[0].sum()

    @property
    def exceedance(self) -> Array:
        """The probability that each model is the commonest."""
        models = self.counts.shape[1]
        if models == 2:
            return np.exp(self.log_weight) @ betainc(1 + self.counts[:, ::-1], 1 + self.counts, 0.5)
        return np.bincount(self.draws.argmax(axis=1), minlength=models) / self.precision

    @property
    def protected_exceedance(self) -> Array:
        risk = self.omnibus_risk
        return (1 - risk) * self.exceedance + risk / self.counts.shape[1]


def decisive_probability(threshold: float) -> float:
    """The protected exceedance whose odds are the threshold."""
    return threshold / (1 + threshold)


@cache
def fewest_decisive(models: int, threshold: float) -> int:
    """The least group that can be decisive: one whose members all plainly follow one model."""
    for people in count(1):
        unanimous = np.zeros((1, 2, models), int)
        unanimous[..., 0] = people
        shares = Shares.of(unanimous, np.array([1, math.inf]), 10_000)
        if shares.protected_exceedance[0] >= decisive_probability(threshold):
            break
    return people


def _log_prior(counts: Array, concentration: float) -> Array:
    """Of one assignment of people with these counts: the Dirichlet-multinomial's."""
    models = counts.shape[1]
    people = counts[0].sum()
    if math.isinf(concentration):
        return np.full(len(counts), -people * math.log(models))
    by_count = gammaln(concentration + np.arange(people + 1)) - gammaln(concentration)
    rising = by_count[counts].sum(axis=1)
    return rising - gammaln(models * concentration + people) + gammaln(models * concentration)
