"""Control variates, which take out of a simulation the noise that comes of who was drawn.

A utility depends on the people's parameters. Each is drawn from a normal score z, and any multiple
of a function of z whose mean is 0 can be taken from each row.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from tellapart.core.arrays import Array
from tellapart.scoring.draws import Draws

_ROWS_A_COEFFICIENT = 20
"""With fewer, fitting the coefficients would hide a noticeable part of the error."""
_FUNCTIONS = 4
"""Of each normal score. The first two suit a utility that is unbounded, and the last two one that
levels off."""


@dataclass
class Controls:
    draws: Draws
    coefficients: Array | None = None

    def adjusted(self, values: Array, done: int) -> Array:
        """Whole chunks of values that follow `done` others. The first call fits the regression."""
        chunks = self.draws.chunks(done + len(values), done)
        if self.coefficients is None:
            controls = np.vstack([self._of_chunk(rows) for rows in chunks])
            affordable = len(values) // _ROWS_A_COEFFICIENT
            axes = controls.shape[1] // _FUNCTIONS
            used = axes * min(_FUNCTIONS, affordable // max(axes, 1))
            centred = (controls - controls.mean(axis=0))[:, :used]
            self.coefficients = np.zeros(controls.shape[1])
            self.coefficients[:used] = np.linalg.lstsq(centred, values, rcond=None)[0]
        return values - np.concatenate([self._of_chunk(x) @ self.coefficients for x in chunks])

    def _of_chunk(self, rows: range) -> Array:
        """[rows, controls]"""
        z = self.draws.normal_scores(rows)
        quantile = ndtr(z) - 1 / 2
        return np.hstack([z, z**2 - 1, quantile**2 - 1 / 12, quantile])
