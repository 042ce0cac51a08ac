"""Successes and failures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, gammaln, xlog1py, xlogy

from tellapart.core.arrays import Array
from tellapart.inference.linear import floored_log
from tellapart.reading.outcomes import success_hint, truths
from tellapart.reading.tables import Column
from tellapart.responses.counts import Counts
from tellapart.responses.exponential import OWN_NOISE, residual_views
from tellapart.responses.response import Measures, Prediction, Responses

FEW_DIGITS = 1e-9
"""A probability this near to 1 keeps under seven digits of its complement."""
_LEAST_SINGLE = 1e-30
"""Smaller chances are as good as 0, and are several times slower in single precision."""


@dataclass(frozen=True)
class Binomial(Counts):
    """The likelihood is that of the trials in order, so counts and single trials agree."""

    name = "binomial"
    label = "probability"
    limits = (0.0, 1.0)
    expects = "a probability from 0 to 1"
    observed = "0 or 1"
    largest_count = 1

    def log_density(self, y: Measures, prediction: Prediction) -> Array:
        return xlogy(y[0], prediction[0]) + xlog1py(1 - y[0], -prediction[0])

    def sample(self, prediction: Prediction, rng: np.random.Generator) -> Measures:
        return (1.0 * (rng.random(prediction[0].shape) < prediction[0]),)

    def read(self, columns: Sequence[Column], trials: Array, sizes: Column | None) -> Measures:
        (column,) = columns
        needs_sizes = "counts need their number of trials in a column 'n', or in [data] trials"
        if hint := success_hint(column):
            values = truths(column)
            column.require(values >= 0, f"is not 0 or 1; {hint}")
            if (trials == 1).all():
                column.require(np.isin(values, (0, 1)), f"is not 0 or 1; {hint}. Or, {needs_sizes}")
        y = super().read(columns, trials, sizes)
        complaint = f"is not 0 or 1; {needs_sizes}"
        if sizes:
            complaint = f"is more than the row's {sizes.name!r}; give counts, not percentages"
        column.require(y[0] <= trials, complaint)
        return y

    def statistics(self, sums: tuple[Array, ...], trials: Array) -> Array:
        return np.hstack([sums[0], trials - sums[0]])

    def terms(self, prediction: Prediction) -> Array:
        (p,) = prediction
        return floored_log(np.concatenate([p, 1 - p]))

    def single_terms(self, prediction: Prediction) -> Array:
        (p,) = prediction
        terms = np.empty((2, *p.shape), np.float32)
        np.maximum(p, _LEAST_SINGLE, out=terms[0])
        np.maximum(1 - p, _LEAST_SINGLE, out=terms[1])
        return np.log(terms, out=terms).reshape(-1, *p.shape[1:])

    def fisher_distance(self, prediction: Prediction) -> Array:
        (p,) = prediction
        return 2 * np.diff(np.arctan2(np.sqrt(p), np.sqrt(1 - p)))

    def sample_sums(
        self,
        prediction: Prediction,
        trials: Array,
        rng: np.random.Generator,
        noise: Array | slice = OWN_NOISE,
    ) -> tuple[Array, ...]:
        from tellapart.responses.quantiles import count_quantiles, least_count

        flipped = prediction[0] > 0.5
        p = np.minimum(prediction[0], 1 - prediction[0])
        uniforms = rng.random(flipped.shape)[noise]
        first = least_count(trials * p)
        odds = p / (1 - p)
        log_first = xlogy(first, p) + xlog1py(trials - first, -p)
        if first.any():
            log_first += gammaln(trials + 1) - gammaln(first + 1) - gammaln(trials - first + 1)
        uniforms = np.where(flipped, 1 - uniforms, uniforms)
        rarer = count_quantiles(uniforms, first, np.exp(log_first), -odds, (trials + 1) * odds)
        return (np.where(flipped, trials - rarer, rarer),)

    def outcome_count(self, trials: int) -> float:
        return trials + 1

    def outcomes(self, numbers: Array, trials: Array) -> tuple[Array, ...]:
        return (numbers,)

    def log_orders(self, trials: int) -> Array:
        counts = np.arange(trials + 1)
        return gammaln(trials + 1) - gammaln(counts + 1) - gammaln(trials - counts + 1)

    def moments(self, prediction: Prediction) -> tuple[Array, Array]:
        (p,) = prediction
        return p, p * (1 - p)

    def p_values(self, data: Responses, prediction: Prediction) -> list[Array]:
        return residual_views(_mid_p, data, *prediction)

    def summaries(self, data: Responses, slots: Array) -> list[Array]:
        trials, totals = data.trials @ slots, data.values[0] @ slots
        return [totals / trials, np.log((totals + 0.5) / (trials - totals + 0.5))]


def _mid_p(totals: Array, trials: Array, expected: Array) -> Array:
    """Two-sided. Unequal chances pooled as one binomial only widen its tails."""

    def at_least(hits: Array, p: Array) -> Array:
        tail = betainc(np.maximum(hits, 1), np.maximum(trials - hits + 1, 1), p)
        return np.where(hits == 0, 1, np.where(hits > trials, 0, tail))

    chance = np.clip(expected / trials, 0, 1)
    above = at_least(totals, chance) + at_least(totals + 1, chance)
    below = at_least(trials - totals, 1 - chance) + at_least(trials - totals + 1, 1 - chance)
    return np.minimum(above, below)
