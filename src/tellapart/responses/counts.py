"""What binomial and Poisson responses share: one row of data may total several trials."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from tellapart.core.arrays import Array
from tellapart.reading.outcomes import MISSED_HINT, truths
from tellapart.reading.tables import Column
from tellapart.responses.exponential import ExponentialFamily
from tellapart.responses.response import Measures, Prediction
from tellapart.responses.totals import Total, scatter


class Counts(ExponentialFamily):
    largest_count: ClassVar[int]

    def can_be(self, y: Measures) -> Array:
        return (y[0] >= 0) & (y[0] <= self.largest_count) & (y[0] == np.floor(y[0]))

    def read(self, columns: Sequence[Column], trials: Array, sizes: Column | None) -> Measures:
        (column,) = columns
        values = truths(column)
        column.require(values >= 0, f"is not a count or true/false; {MISSED_HINT}")
        column.require(
            values % 1 == 0,
            "is a proportion or a mean, not a count; multiply it by its number of trials, "
            "and give that number in a column 'n'",
        )
        return (column.as_counts(values),)

    def totals(self, values: Measures, trials: Array, prediction: Prediction) -> list[Total]:
        mean = self.total_response(values, trials, prediction)
        variance = mean.variance
        weight = 1 / (variance + 1)  # Adding 1 keeps a rare count from taking over.
        squares = weight * (mean.observed - mean.expected) ** 2
        # A count's fourth cumulant is at most its variance.
        return [mean, scatter(squares, weight * variance, weight**2 * (2 * variance**2 + variance))]
