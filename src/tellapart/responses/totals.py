"""What a row's trials add up to, beside what a model expects."""

from typing import NamedTuple

from tellapart.core.arrays import Array

_CHI_SQUARE_SCALE = 3.0
"""Gives Bernstein's inequality the far tail of a sum of squares."""


class Total(NamedTuple):
    """The fields are those of a `Statistic`."""

    name: str
    observed: Array
    expected: Array
    variance: Array
    scale: float = 1.0
    is_plotted: bool = True
    """Whether it is followed along each design variable, or only pooled over all rows."""


def scatter(squares: Array, expected: Array, variance: Array) -> Total:
    """From sums of squared residuals."""
    name = "scatter about each person's curve"
    return Total(name, squares, expected, variance, _CHI_SQUARE_SCALE, is_plotted=False)
