"""Counts with no upper limit."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, pdtr, pdtrc, xlogy

from tellapart.core.arrays import Array
from tellapart.inference.linear import floored_log
from tellapart.responses.counts import Counts
from tellapart.responses.exponential import OWN_NOISE, residual_views
from tellapart.responses.response import Measures, Prediction, Responses

_MOST_INVERTED = 1e4
"""Inversion takes time in proportion to the sd, so counts with larger means are drawn afresh."""


@dataclass(frozen=True)
class Poisson(Counts):
    name = "poisson"
    label = "mean count"
    limits = (0.0, 1e12)
    expects = "a mean count from 0 to 1e12"
    observed = "a whole count from 0 to 1e12"
    largest_count = 10**12

    def log_density(self, y: Measures, prediction: Prediction) -> Array:
        return xlogy(y[0], prediction[0]) - prediction[0] - gammaln(y[0] + 1)

    def sample(self, prediction: Prediction, rng: np.random.Generator) -> Measures:
        return (1.0 * rng.poisson(prediction[0]),)

    def statistics(self, sums: tuple[Array, ...], trials: Array) -> Array:
        return np.hstack(np.broadcast_arrays(*sums, trials))

    def terms(self, prediction: Prediction) -> Array:
        (mean,) = prediction
        return np.concatenate([floored_log(mean), -mean])

    def constant(self, y: Measures, trials: Array) -> Array:
        return xlogy(y[0], trials) - gammaln(y[0] + 1)

    def fisher_distance(self, prediction: Prediction) -> Array:
        return 2 * np.diff(np.sqrt(prediction[0]))

    def sample_sums(
        self,
        prediction: Prediction,
        trials: Array,
        rng: np.random.Generator,
        noise: Array | slice = OWN_NOISE,
    ) -> tuple[Array, ...]:
        from tellapart.responses.quantiles import count_quantiles, least_count

        mean = trials * prediction[0]
        large = mean > _MOST_INVERTED
        small = np.where(large, 0, mean)
        first = least_count(small)
        chance = np.exp(xlogy(first, small) - small - gammaln(first + 1))
        totals = count_quantiles(rng.random(mean.shape)[noise], first, chance, 0 * small, small)
        totals[large] = rng.poisson(mean[large])
        return (totals,)

    def moments(self, prediction: Prediction) -> tuple[Array, Array]:
        (mean,) = prediction
        return mean, mean

    def p_values(self, data: Responses, prediction: Prediction) -> list[Array]:
        return residual_views(_mid_p, data, *prediction)

    def summaries(self, data: Responses, slots: Array) -> list[Array]:
        trials, totals = data.trials @ slots, data.values[0] @ slots
        return [np.sqrt(totals / trials), np.log((totals + 0.5) / trials)]


def _mid_p(totals: Array, trials: Array, expected: Array) -> Array:
    """Two-sided."""
    fewer = np.maximum(totals - 1, 0)
    above = pdtrc(totals, expected) + np.where(totals, pdtrc(fewer, expected), 1)
    below = pdtr(totals, expected) + np.where(totals, pdtr(fewer, expected), 0)
    return np.minimum(above, below)
