"""Seeds, and ways to draw that are more even than independent random numbers."""

import secrets

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.errors import whole_number

Stream = tuple[int, ...]
"""The user's seed, then numbers that pick one independent stream under it."""

_FRESH_SEEDS = 1_000_000
"""Few enough digits to type in again."""
_STEPS = (
    0.61803398875, 0.279755661892, 0.783033879801, 0.578013105868, 0.11377117771, 0.314111559444,
    0.523266892799, 0.17550196332, 0.671754454815, 0.241930887734, 0.044184738087, 0.408454001382,
    0.212574205799, 0.701374307425, 0.0762363377, 0.870495510471,
)  # fmt: skip
"""Along each axis, from one point to the next. `benchmarks/lattice.py` searched for those that
integrate best. Steps from a formula, such as the R_d sequence's, line up in some pairs of axes."""
_MARGIN = 1e-12
"""Keeps points off 0 and 1, where normal scores are infinite."""


def seed_or_fresh(seed: int | None) -> int:
    """The user's seed, or a new one for the result to record."""
    return secrets.randbelow(_FRESH_SEEDS) if seed is None else whole_number("the seed", seed, 0)


def generator(stream: Stream) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(stream[0], spawn_key=stream[1:]))


def even_points(count: int, dimensions: int, shift: Array | float = 0.5) -> Array:
    """[count, dimensions] points of a Kronecker sequence, any stretch of which is evenly spread.

    Sobol's are better only in whole blocks of few axes, and take SciPy a second to import.
    """
    steps = np.array(_STEPS[:dimensions])
    if dimensions > len(_STEPS):
        steps = np.append(steps, np.random.default_rng(0).random(dimensions - len(_STEPS)))
    return np.clip((shift + np.arange(count)[:, None] * steps) % 1, _MARGIN, 1 - _MARGIN)


def systematic(weight: Array, count: int, shift: float) -> Array:
    """Systematic resampling: indexes in proportion to the weights. `shift` is in [0, 1)."""
    cumulative = np.cumsum(weight)
    marks = (np.arange(count) + shift) * (cumulative[-1] / count)
    return np.searchsorted(cumulative[:-1], marks)
