"""Summaries of measurements, from which a classifier can learn their distribution."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from tellapart.core.arrays import Array, slices, stride

_QUANTILES = np.array([0, 0.1, 0.25, 0.5, 0.75, 0.9, 1])
_MOST_POOLS = 6
"""Of neighbouring slots, each with its own shape. More would slow training and gain little."""
_TINY = 1e-12
_FLOOR = 0.01
"""Added to a distance before its log is taken, as a share of the mean distance."""


def sample_sds(trials: Array, totals: Array, squares: Array) -> Array:
    spread = np.maximum(squares - totals**2 / trials, 0) * (trials > 1)
    return np.sqrt(spread / np.maximum(trials - 1, 1))


def location_and_scale(trials: Array, totals: Array, squares: Array) -> list[Array]:
    """The mean and sd, each also on a scale that suits values over orders of magnitude."""
    sds = sample_sds(trials, totals, squares)
    return [totals / trials, np.arcsinh(totals / trials), sds, np.log(sds + _TINY)]


def shapes(measures: Sequence[Array], slots: Array) -> list[Array]:
    """Quantiles of each measure [data sets, trials] and of its spread, and their covariances."""
    columns = []
    for pool in slices(slots.shape[1], stride(slots.shape[1], _MOST_POOLS)):
        weight = slots[:, pool].max(axis=1)
        own = [each[:, weight > weight.max() / 2] for each in measures]
        for values in own:
            quantiles = _quantiles(values)
            median = quantiles[:, [len(_QUANTILES) // 2]]
            columns += [np.arcsinh(quantiles), _log_sizes(values), _log_sizes(values - median)]
        centred = [values - values.mean(axis=1, keepdims=True) for values in own]
        columns += [(a * b).mean(axis=1, keepdims=True) for a, b in combinations(centred, 2)]
    return columns


def _log_sizes(values: Array) -> Array:
    sizes = np.abs(values)
    return np.log(_quantiles(sizes) + _FLOOR * sizes.mean(axis=1, keepdims=True) + _TINY)


def _quantiles(values: Array) -> Array:
    """The nearest order statistics. For short rows, sorting is quicker than np.quantile."""
    return np.sort(values)[:, np.round(_QUANTILES * (values.shape[1] - 1)).astype(np.intp)]
