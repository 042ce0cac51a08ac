"""Control variates, which take out of a simulation the noise that comes of who was drawn.

A utility depends on the people's parameters. Each is drawn from a normal score z, and both z and
z^2 - 1 have a mean of 0, so any multiple of them can be taken from each row.
"""

from dataclasses import dataclass

import numpy as np

from tellapart.core.arrays import Array
from tellapart.scoring.draws import Draws

_ROWS_A_COEFFICIENT = 20
"""With fewer, fitting the coefficients would hide a noticeable part of the error."""


@dataclass
class Controls:
    draws: Draws
    coefficients: Array | None = None

    def adjusted(self, values: Array, done: int) -> Array:
        """Whole chunks of values that follow `done` others. The first call fits the regression."""
        chunks = self.draws.chunks(done + len(values), done)
        if self.coefficients is None:
            controls = np.vstack([self._of_chunk(rows) for rows in chunks])
            centred = controls - controls.mean(axis=0)
            self.coefficients = np.linalg.lstsq(centred, values - values.mean(), rcond=None)[0]
            self.coefficients *= len(values) >= _ROWS_A_COEFFICIENT * len(self.coefficients)
        return values - np.concatenate([self._of_chunk(x) @ self.coefficients for x in chunks])

    def _of_chunk(self, rows: range) -> Array:
        """[rows, controls]"""
        z = self.draws.normal_scores(rows)
        return np.hstack([z, z**2 - 1])
