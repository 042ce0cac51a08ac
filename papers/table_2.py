"""The Markov chain in Table 2 of Zhang and Lee (2010), for one problem with two arms.

It shares no code with the library, whose `mcmc` has another target. `priors` holds a row of Beta
parameters for each of: gamma, then gamma_win and gamma_lose, or epsilon.
"""

from math import lgamma, log

import numpy as np
from numba import njit

TRIALS, J = 15, 50
SIGMA = 0.1
"""The proposal's standard deviation. The paper leaves it open."""
WIN, LOSS, UNEQUAL = range(3)
"""The occasions that are counted: after a win, after a loss, and when the arms' values differ."""


@njit
def play(rates, follows, is_greedy, rng):
    """One problem's counts, [occasion, outcome]. Outcome 0 is to stay, shift or explore.

    `follows` is the chance of outcome 0 on each occasion.
    """
    counts, wins, pulls = np.zeros((3, 2)), np.ones(2), np.ones(2)
    arm = int(rng.random() < 0.5)
    for _ in range(TRIALS - 1):
        won = rng.random() < rates[arm]
        wins[arm] += won
        pulls[arm] += 1
        occasion, expected = (WIN, arm) if won else (LOSS, 1 - arm)
        lead = wins[0] * pulls[1] - wins[1] * pulls[0]
        worse = int(lead > 0)
        if is_greedy:
            arm = worse if rng.random() < (follows[UNEQUAL] if lead else 0.5) else 1 - worse
        else:
            arm = expected if rng.random() < follows[occasion] else 1 - expected
        counts[occasion, int(arm != expected)] += 1
        counts[UNEQUAL, int(arm != worse)] += lead != 0
    return counts


@njit
def log_evidence(counts, prior):
    a, b = prior[0] + counts[0], prior[1] + counts[1]
    before = lgamma(prior[0]) + lgamma(prior[1]) - lgamma(prior[0] + prior[1])
    return lgamma(a) + lgamma(b) - lgamma(a + b) - before


@njit
def log_factor(counts, priors):
    """For wsls over its rival: Eq. 10, or Eq. 11 with the first trial left out of the ties."""
    wsls = log_evidence(counts[WIN] + counts[LOSS], priors[0])
    if len(priors) == 3:
        return wsls - log_evidence(counts[WIN], priors[1]) - log_evidence(counts[LOSS], priors[2])
    ties = TRIALS - 1 - counts[UNEQUAL].sum()
    return wsls - log_evidence(counts[UNEQUAL], priors[1]) + ties * log(2)


@njit
def log_factors(rates, priors, count, rng):
    """Log Bayes factors for the true model, [count, generating model]."""
    found, follows = np.empty((count, 2)), np.empty(3)
    for i in range(count):
        follows[:] = rng.beta(priors[0, 0], priors[0, 1])
        found[i, 0] = log_factor(play(rates, follows, False, rng), priors)
        follows[:] = rng.beta(priors[1, 0], priors[1, 1])
        follows[LOSS] = rng.beta(priors[-1, 0], priors[-1, 1])
        found[i, 1] = -log_factor(play(rates, follows, len(priors) == 2, rng), priors)
    return found


def chain(priors, steps, burn_in, rng, sign=1, redraws=True):
    """Rates, [steps, arms]. The printed `sign` is -1. Without `redraws` it is Müller's method."""

    def weigh(rates):
        return np.logaddexp(*log_factors(rates, priors, J, rng).T).sum()

    rates, draws = rng.random(2), []
    weight = weigh(rates)
    for _ in range(burn_in + steps):
        proposal = rng.normal(rates, SIGMA)
        if proposal.min() >= 0 and proposal.max() <= 1:
            weight, proposed = weigh(rates) if redraws else weight, weigh(proposal)
            if np.log(rng.random()) < sign * (proposed - weight):
                rates, weight = proposal, proposed
        draws.append(rates)
    return np.array(draws[burn_in:])
