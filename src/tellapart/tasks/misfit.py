"""Whether any of the models could have produced real data.

Each task gives a p value that errs on the large side, so data from a model are flagged at most
about once in 1 / ALARM times.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tellapart.core.arrays import Array
from tellapart.inference.posterior import Posterior

ALARM = 0.001
"""A p value below this means that no model fits."""
Posteriors = Sequence[Sequence[Posterior]]
"""For each model, those of all the data sets end to end."""


class Fit(NamedTuple):
    """P values for "some model produced this data set"."""

    each: Array
    beats_guessing: Array | None = None
    """Whether some model does for each data set, in a task where one can guess."""


class Statistic(NamedTuple):
    """Something counted or measured in real data, beside what a model expects of it.

    A row is a total over one or more of one data set's trials. Given the parameters, each row's
    residual must have a mean of 0 whatever came before it, so that rows can be pooled.
    """

    name: str
    along: str
    """What `place` means. Empty for a statistic that is checked but not plotted."""
    place: Array
    """[rows]. Rows at the same or at neighbouring places are pooled."""
    owner: Array
    """[rows]: the data set's number in its batch."""
    trials: Array
    """[rows]"""
    observed: Array
    """[rows, draws or 1]"""
    expected: Array
    """[rows, draws]"""
    variance: Array
    """[rows, draws]"""
    scale: float = 1.0
    """How heavy its tails are, in Bernstein's inequality: 1 for counts, 0 for normal totals."""
    labels: tuple[str, ...] = ()
    """Words for the places 0, 1, and so on, where they are not quantities."""
