"""Likelihoods of an exponential family: statistics of the data times terms in the parameters."""

from collections.abc import Callable, Hashable, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from tellapart.core.arrays import Array, Parameters, slices, width
from tellapart.inference.likelihood import Likelihood

LOG_ZERO = -1e25
"""Stands for log 0 in the terms, so that a count of 0 times it is 0 and not NaN."""
RULED_OUT = 1e-5 * LOG_ZERO
"""A log likelihood below this has a LOG_ZERO in it."""
LEAST_LOG_IN_SINGLE = -30
"""Keeps single-precision products clear of subnormal numbers, which are slow."""

_TERMS_A_BLOCK, _LOGS_A_BLOCK = 100_000, 100_000
"""So that a block stays within a cache."""
_FEWEST_ROWS = 48
"""A product of fewer spends its time reading the terms."""
_REMEMBERED = 4
"""Large tables of terms, which each chunk of a simulation would otherwise work out again."""


def floored_log(x: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.maximum(np.log(x), LOG_ZERO)


def restore_zeros(log_values: Array) -> Array:
    return np.where(log_values < RULED_OUT, -np.inf, log_values)


class LinearLikelihood(Likelihood):
    """statistics [data sets, F] @ terms(theta) [F, ...] + constant [data sets].

    For shared nodes that is one matrix product. Batches with the same `key` have the same terms.
    """

    def __init__(
        self,
        statistics: Array,
        terms: Callable[[Parameters], Array],
        constant: Array | float = 0.0,
        precision: type = np.float64,
        key: Hashable = None,
    ) -> None:
        self.key = key
        self.statistics = statistics
        self.terms = terms
        self.precision = precision
        self.constant = np.broadcast_to(constant, len(statistics))
        self.most_nodes = min(60_000, 10_000_000 // statistics.shape[1])

    def __len__(self) -> int:
        return len(self.statistics)

    def __getitem__(self, rows: Array) -> "LinearLikelihood":
        part = copy(self)
        part.statistics = self.statistics[rows]
        part.constant = self.constant[rows]
        return part

    def paired(self, theta: Parameters) -> Array:
        width = next(iter(theta.values())).shape[1]
        blocks = []
        for columns in slices(width, _TERMS_A_BLOCK / self.statistics.size):
            terms = self.terms({name: x[:, columns] for name, x in theta.items()})
            blocks.append(np.einsum("rf,frn->rn", self.statistics, terms))
        return np.hstack(blocks) + self.constant[:, None]

    def shared(self, theta: Parameters) -> Iterator[Array]:
        count = self.statistics.shape[1]
        find = _remembered if self.key and count * width(theta) > _TERMS_A_BLOCK else _shared_terms
        terms = find(_Request((self.key, id(theta)), count, self.precision, self.terms, theta))
        statistics: Array = np.hstack(
            [self.statistics, self.constant[:, None]], dtype=self.precision
        )
        for rows in slices(len(self), max(_FEWEST_ROWS, _LOGS_A_BLOCK // terms.shape[1])):
            yield statistics[rows] @ terms


@dataclass(frozen=True)
class _Request:
    key: Hashable
    count: int
    precision: type
    terms: Callable[[Parameters], Array] = field(compare=False)
    theta: Parameters = field(compare=False)


def _shared_terms(request: _Request) -> Array:
    """[F + 1, nodes], with a last row of ones for the constant."""
    nodes = width(request.theta)
    table: Array = np.ones((request.count + 1, nodes), request.precision)
    for columns in slices(nodes, _TERMS_A_BLOCK / request.count):
        terms = request.terms({name: x[columns] for name, x in request.theta.items()})
        # Subnormal numbers would slow the product severalfold.
        table[:-1, columns] = np.where(np.abs(terms) < 1e-30, 0, terms).reshape(request.count, -1)
    return table


_remembered = lru_cache(_REMEMBERED)(_shared_terms)
