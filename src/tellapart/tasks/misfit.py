"""Whether any of the models could have produced real data.

Each task gives a p value that errs on the large side, so data from a model are flagged at most
about once in 1 / ALARM times.
"""

from typing import NamedTuple

from tellapart.core.arrays import Array

ALARM = 0.001
"""A p value below this means that no model fits."""


class Fit(NamedTuple):
    """P values for "some model produced these data". People may follow different models."""

    each: Array
    group: float
    beats_guessing: Array | None = None
    """Whether some model does for each data set, in a task where one can guess."""
