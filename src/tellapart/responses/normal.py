"""Measurements with normal noise."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import chdtrc, ndtr

from tellapart.core.arrays import Array
from tellapart.core.errors import TellapartError
from tellapart.responses.exponential import OWN_NOISE, ExponentialFamily, merged, residual_views
from tellapart.responses.response import Check, Measures, Prediction, Response, Responses
from tellapart.responses.shapes import location_and_scale, sample_sds
from tellapart.responses.totals import Total, scatter

_LARGEST = 1e100
"""Its square is still finite."""
_MOST_SQUARES = 1e13
"""In variances. Rounding then moves a log likelihood by about 0.001."""


@dataclass(frozen=True)
class NormalTrials(Response):
    """A prediction is the mean and the sd. Every trial is kept, as a simulator's shape needs."""

    name = "normal"
    label = "mean response"
    limits = (-_LARGEST, _LARGEST)
    expects = "a finite mean"

    sd: float | None = None
    """None if every model gives its own."""

    def log_density(self, y: Measures, prediction: Prediction) -> Array:
        mean, sd = prediction
        return -0.5 * ((y[0] - mean) / sd) ** 2 - np.log(sd * math.sqrt(2 * math.pi))

    def sample(self, prediction: Prediction, rng: np.random.Generator) -> Measures:
        return (rng.normal(prediction[0], prediction[1]),)

    def prediction(self, model: str, returned: object, check: Check) -> Prediction:
        mean, sd = returned, self.sd
        if isinstance(returned, tuple) and len(returned) == 2:
            mean, sd = returned
        if sd is None:
            raise TellapartError(f"model {model!r} must return (mean, sd), as [task] gives no sd")
        return check(mean, *self.limits, self.expects), check(
            sd, 1 / _LARGEST, _LARGEST, "an sd above 0"
        )

    def can_be(self, y: Measures) -> Array:
        return np.abs(y[0]) <= _LARGEST

    @property
    def described(self) -> tuple[str, ...]:
        return "means", "sds"

    def description(self, data: Responses) -> Responses:
        normal = Normal(self.sd)
        return normal.description(merged(replace(data, values=normal.sums(data.values))))


class Normal(NormalTrials, ExponentialFamily):
    """The sums are of the responses and of their squares."""

    @classmethod
    def from_keys(cls, given: Mapping[str, Any]) -> "Normal":
        from tellapart.reading.schema import Positive, typed

        return cls(typed(given, sd=(Positive, None)).sd)

    def with_simulators(self) -> Response:
        return NormalTrials(self.sd)

    def sums(self, y: Measures, trials: Array | float = 1.0) -> tuple[Array, ...]:
        return y[0], y[0] ** 2

    def statistics(self, sums: tuple[Array, ...], trials: Array) -> Array:
        totals, squares = sums
        return np.hstack(np.broadcast_arrays(squares, totals, trials))

    def terms(self, prediction: Prediction) -> Array:
        mean, sd = prediction
        precision = 1 / sd**2
        rest = -0.5 * precision * mean**2 - np.log(sd * math.sqrt(2 * math.pi))
        return np.concatenate([-0.5 * precision, precision * mean, rest])

    def fisher_distance(self, prediction: Prediction) -> Array:
        mean, sd = prediction
        of_mean = np.diff(mean) / np.sqrt(sd[..., 1:] * sd[..., :-1])
        of_sd = math.sqrt(2) * np.diff(np.log(sd))
        return np.concatenate([of_mean, of_sd]) if of_sd.any() else of_mean

    def sample_sums(
        self,
        prediction: Prediction,
        trials: Array,
        rng: np.random.Generator,
        noise: Array | slice = OWN_NOISE,
    ) -> tuple[Array, ...]:
        mean, sd = prediction
        totals = trials * mean + sd * np.sqrt(trials) * rng.standard_normal(mean.shape)[noise]
        chi_square = 2 * rng.standard_gamma((trials - 1) / 2, mean.shape)[noise]
        return totals, totals**2 / trials + sd**2 * chi_square

    def require_digits(
        self, model: str, data: Responses, typical: Callable[[], Prediction]
    ) -> None:
        """The likelihood is a small difference between sums of squares."""
        totals, squares = data.values
        _, sd = typical()
        if (squares @ sd[:, 0] ** -2.0).max() > _MOST_SQUARES:
            size = np.abs(totals / data.trials).max()
            raise TellapartError(
                f"model {model!r}: responses as large as {size:.3g} with an sd of {sd.min():.3g} "
                "need more digits than a number holds; subtract a baseline from the means and "
                "the data"
            )

    def moments(self, prediction: Prediction) -> tuple[Array, Array]:
        mean, sd = prediction
        return mean, sd**2

    def totals(self, values: Measures, trials: Array, prediction: Prediction) -> list[Total]:
        mean = self.total_response(values, trials, prediction)._replace(scale=0.0)
        degrees = np.broadcast_to(trials, mean.expected.shape)
        return [mean, scatter(_chi_squares(values, trials, prediction), degrees, 2 * degrees)]

    def p_values(self, data: Responses, prediction: Prediction) -> list[Array]:
        """The last view is of the scatter about the means."""
        by_data_set = tuple(each.T for each in prediction)
        squares = _chi_squares(data.values, data.trials, by_data_set).sum(axis=1)
        of_scatter = chdtrc(data.trials.sum(axis=1), np.maximum(squares, 0))
        return [*residual_views(_z_test, data, *self.moments(prediction)), of_scatter[:, None]]

    def description(self, data: Responses) -> Responses:
        means, sds = data.values[0] / data.trials, sample_sds(data.trials, *data.values)
        return replace(data, values=(means, sds))

    def summaries(self, data: Responses, slots: Array) -> list[Array]:
        return location_and_scale(*(each @ slots for each in (data.trials, *data.values)))


def _z_test(totals: Array, trials: Array, expected: Array, variance: Array) -> Array:
    return 2 * ndtr(-np.abs(totals - expected) / np.sqrt(variance))


def _chi_squares(sums: Measures, trials: Array, prediction: Prediction) -> Array:
    """Each point's summed squares of standardised residuals."""
    mean, sd = prediction
    totals, squares = sums
    return (squares - 2 * mean * totals + trials * mean**2) / sd**2
