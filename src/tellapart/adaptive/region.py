"""The points that a session may ask, where they are too many to list."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tellapart.core.arrays import ROUNDING, Array, distinct_rows, ranks
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import even_points
from tellapart.tasks.variable import Variable, Words

SCATTERED = 2048
"""Candidates, where there are too many to list."""
_ALONG_A_LINE = 201
_OVERHANG = 0.1
"""The best designs are often on a bound, so points are scattered this far past each, and moved."""
_DIGITS_OF_A_MOVE = 2
_FINEST = 1e-9
"""The least move, as a share of a range."""

Columns = dict[str, Array]


@dataclass(frozen=True)
class Region:
    scales: Mapping[str, Variable]
    allowed: Callable[[Columns], Columns]
    """Keeps the points that meet the study's constraint."""

    def scattered(self) -> Columns:
        """Distinct points, spread evenly on the scales."""
        if sum(scale.count > 1 for scale in self.scales.values()) == 1:
            cube = np.linspace(0, np.ones(len(self.scales)), _ALONG_A_LINE)
        else:
            cube = even_points(SCATTERED, len(self.scales))
            cube = ((1 + 2 * _OVERHANG) * cube - _OVERHANG).clip(0, 1)
        columns = [scale.at(u) for scale, u in zip(self.scales.values(), cube.T, strict=True)]
        distinct = distinct_rows(ranks(columns))[0]
        return self.allowed({k: v[distinct] for k, v in zip(self.scales, columns, strict=True)})

    @cached_property
    def continuous(self) -> list[str]:
        """The variables that take any value in a range."""
        return [name for name, scale in self.scales.items() if scale.count == math.inf]

    def places(self, points: Columns) -> Array:
        """[continuous variables, points]: where they lie on the scales, from 0 to 1."""
        return np.array([np.interp(points[k], *knots) for k, knots in self._knots.items()])

    def moved(self, points: Columns, places: Array, moves: Array) -> Columns:
        """The allowed ones among points that have moved so far from their places on the scales.

        A value keeps only the digits that its move affects, so it has no more than matter.
        """
        knots = zip(places + moves, self._knots.values(), strict=True)
        new = np.array([np.interp(place, line, values) for place, (values, line) in knots])
        old = np.array([points[name] for name in self.continuous])
        low, high = self._bounds
        change = np.maximum(np.abs(new - old), _FINEST * (high - low))
        scale = 10 ** (_DIGITS_OF_A_MOVE - np.ceil(np.log10(change)))
        new = np.where((new > low) & (new < high), np.rint(new * scale) / scale, new)
        new = np.minimum(np.maximum(np.where(moves, new, old), low), high)
        return self.allowed(points | dict(zip(self.continuous, new, strict=True)))

    @cached_property
    def _bounds(self) -> Array:
        """[2, continuous variables, 1]"""
        return np.transpose([values[[0, -1]] for values, _ in self._knots.values()])[..., None]

    @cached_property
    def _knots(self) -> dict[str, tuple[Array, Array]]:
        """Values along each continuous scale, and their places."""
        knots = {name: self.scales[name].knots for name in self.continuous}
        return {name: (values, np.linspace(0, 1, len(values))) for name, values in knots.items()}

    def holding(self, held: Mapping[str, Any]) -> "Region":
        """The part in which these variables have these values."""
        fixed = {name: _fixed(name, self.scales[name], value) for name, value in held.items()}
        return replace(self, scales={**self.scales, **fixed})


def _fixed(name: str, scale: Variable, value: Any) -> Variable:
    if value in scale.words:
        return Words.of(np.array([value]))
    if not (scale.words or isinstance(value, str)):
        nearest = scale.nearest(np.array([value], float))
        if np.isclose(nearest[0], value, rtol=ROUNDING, atol=0):
            return Variable(nearest[0], nearest[0], listed=nearest)
    raise TellapartError(f"[design] allows no point with {name} = {value}")
