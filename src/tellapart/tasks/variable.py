"""A design variable: the values that it may take, and the scale on which it is searched."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from tellapart.core.arrays import ROUNDING, Array, are_words

MOST_VARIABLES = 12
KNOTS = 257
"""Along a scale. It is linear between them."""
_RESOLUTION = 2e-3
"""The share of the scale to which a position's value is rounded."""
_LEAST_RANGE = 1e-290
"""Keeps the reciprocal of that finite."""
_DIGITS = 3
_LEAST_STEP = 0.01
"""The share of a range from 0 at which geometric spacing begins, or at 1 if that is less."""


@dataclass(frozen=True, eq=False)
class Variable:
    low: float
    high: float
    step: float | None = None
    listed: Array | None = None
    """The only values allowed, in order."""
    gap: float = 0.0
    """The least distance between two points."""
    knots: Array = field(default_factory=lambda: np.empty(0))
    """Values at even steps along the search's scale. Without them it is linear."""

    @staticmethod
    def of(values: Array) -> "Variable":
        """One that takes only these numbers or words."""
        listed = np.unique(values)
        if are_words(listed):
            return Words(0, len(listed) - 1, listed=listed)
        return Variable(listed[0], listed[-1], listed=listed)

    @property
    def count(self) -> float:
        """How many values it may take."""
        if self.listed is not None:
            return len(self.listed)
        if self.step:
            return math.floor((self.high - self.low) / self.step + ROUNDING) + 1
        return 1 if self.low == self.high else math.inf

    @property
    def words(self) -> tuple[str, ...]:
        """Empty if its values are numbers."""
        return ()

    def as_numbers(self, values: Array) -> Array:
        """The values themselves, or each word's place among `words`."""
        return values

    def values(self, most: int) -> Array:
        """Every allowed value or, if there are more than `most`, a spread of them."""
        if self.count > most:
            return np.unique(self.at(np.linspace(0, 1, most)))
        if self.listed is not None:
            return self.listed
        return self.nearest(self.low + (self.step or 0) * np.arange(self.count))

    def at(self, u: Array) -> Array:
        """The allowed values at positions from 0 to 1, with no more digits than matter."""
        if self.listed is not None:
            return self.listed[np.minimum(u * len(self.listed), len(self.listed) - 1).astype(int)]
        knots = self.knots if len(self.knots) else np.array([self.low, self.high])
        position = u * (len(knots) - 1)
        knot = np.minimum(position, len(knots) - 2).astype(int)
        rise = knots[knot + 1] - knots[knot]
        values = knots[knot] + (position - knot) * rise
        if not self.step:
            unit = _RESOLUTION * np.maximum(rise * (len(knots) - 1), _LEAST_RANGE)
            scale = 10 ** -np.floor(np.log10(unit))
            values = np.round(values * scale) / scale
        return self.nearest(np.where(u <= 0, self.low, np.where(u >= 1, self.high, values)))

    def position(self, values: Array) -> Array:
        """About where on the scale these values are."""
        line = np.linspace(0, 1, KNOTS)
        return np.interp(values, self.at(line), line)

    def nearest(self, values: Array) -> Array:
        if self.listed is not None:
            return self.listed[np.abs(values[..., None] - self.listed).argmin(axis=-1)]
        if self.step:
            steps = np.clip(np.round((values - self.low) / self.step), 0, self.count - 1)
            values = _without_rounding_error(self.low + self.step * steps, self.step)
        return np.clip(values, self.low, self.high)

    def spaced(self, values: Array) -> Array | None:
        """The same points pushed apart to keep the gap, or None if they cannot be."""
        if not self.gap:
            return values
        gap = math.ceil(self.gap / self.step - ROUNDING) * self.step if self.step else self.gap
        order = np.argsort(values)
        room = gap * np.arange(len(values))
        slack = np.maximum.accumulate(values[order] - room)
        top = self.nearest(np.array(self.high)) - room[-1]
        moved = self.nearest(_without_rounding_error(np.minimum(slack, top) + room, gap))
        return (
            moved[np.argsort(order)] if (np.diff(moved) > self.gap * (1 - ROUNDING)).all() else None
        )

    def rounded(self, values: Array) -> Array:
        """The nearest allowed values, to the digits that a person would use."""
        spread = np.ptp(values) or math.inf
        digits = _DIGITS + math.floor(math.log10(max(1, np.abs(values).max() / spread)))
        short = np.array([float(f"{value:.{digits}g}") for value in values])
        return self.nearest(np.where(np.isclose(values, self.high, ROUNDING, 0), self.high, short))

    def linear(self, u: Array) -> Array:
        return self.low + u * (self.high - self.low)

    def geometric(self, u: Array) -> Array:
        """Geometric spacing. A range that does not lie above 0 is first shifted so that it does."""
        shift = (
            0.0
            if self.low > 0
            else min(1.0, _LEAST_STEP * (self.high - self.low) or 1.0) - self.low
        )
        low, high = self.low + shift, self.high + shift
        return np.clip(low * (high / low) ** u - shift, self.low, self.high)

    def on_log_scale(self) -> "Variable":
        return replace(self, knots=self.geometric(np.linspace(0, 1, KNOTS)))


class Words(Variable):
    """A variable whose values are words. `low` and `high` bound their places in `listed`."""

    listed: Array

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(self.listed.tolist())

    def as_numbers(self, values: Array) -> Array:
        return np.searchsorted(self.listed, values).astype(float)

    def position(self, values: Array) -> Array:
        return (self.as_numbers(values) + 0.5) / self.count

    def nearest(self, values: Array) -> Array:
        return values

    def rounded(self, values: Array) -> Array:
        return values

    def linear(self, u: Array) -> Array:
        """Words have no spacing, so they take turns."""
        return np.resize(self.listed, len(u))

    geometric = linear


def _without_rounding_error(values: Array, unit: float) -> Array:
    return np.round(values, 10 - math.floor(math.log10(unit)))
