"""The likelihood of any family, as a sum of its log density over trials."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from tellapart.core.arrays import Array, Parameters, chunks, slices, width
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import generator
from tellapart.inference.laplace import STARTS
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import LOG_ZERO
from tellapart.responses.response import Points, Prediction, Response, Responses

_CELLS_A_BLOCK = 60_000
"""Densities at a time, which then stay within a cache."""
_LEAST_CELLS = 4000
"""With fewer densities at a time, most of the work would be calling the model."""
_MOST_NODES = 300
"""A density costs as much at a node that data sets share as at one of their own."""
_ABRIDGED_TRIALS, _LEAST_ABRIDGEMENT = 120, 3
"""A search for modes begins on so many trials, if there are this many times more."""


@dataclass(frozen=True)
class DensityLikelihood(Likelihood):
    model: str
    predict: Callable[[Points, Parameters], Prediction]
    response: Response
    data: Responses
    """With a point for each trial."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "most_nodes", max(_MOST_NODES // self.abridgement, STARTS))

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: Array) -> "DensityLikelihood":
        values = tuple(each[rows] for each in self.data.values)
        return replace(self, data=Responses(self.data.points, self.data.trials[:1], values))

    def paired(self, theta: Parameters) -> Array:
        total = np.zeros((len(self), width(theta)))
        theta = theta or {"": np.empty((1, 1))}
        for trials, points in self._blocks(total.size):
            y = tuple(each.T[trials, :, None] for each in self.data.values)
            for columns in slices(total.shape[1], _CELLS_A_BLOCK / y[0].size):
                prediction = self.predict(points, {k: x[:, columns] for k, x in theta.items()})
                with np.errstate(all="ignore"):
                    total[:, columns] += self.response.log_density(y, prediction).sum(axis=0)
        if np.isnan(total).any():
            raise TellapartError(f"model {self.model!r} gave a response a log density of NaN")
        return np.maximum(total, LOG_ZERO)

    def shared(self, theta: Parameters) -> Iterator[Array]:
        one_row = {name: values[None] for name, values in theta.items()}
        for rows in chunks(len(self), 4 * _CELLS_A_BLOCK / width(theta)):
            yield self[rows].paired(one_row)

    @property
    def abridgement(self) -> int:
        times = self.data.trials.shape[1] // _ABRIDGED_TRIALS
        return times if times >= _LEAST_ABRIDGEMENT else 1

    def abridged(self) -> "DensityLikelihood":
        # At random, since a stride could fall in step with a design's order.
        count = self.data.trials.shape[1]
        kept = np.sort(generator((0,)).permutation(count)[: count // self.abridgement])
        points = {name: values[kept] for name, values in self.data.points.items()}
        values = tuple(each[:, kept] for each in self.data.values)
        return replace(self, data=Responses(points, self.data.trials[:, kept], values))

    def _blocks(self, cells_a_trial: int) -> Iterator[tuple[slice, Points]]:
        """Trials at the same point share its prediction, where they are enough to be worth it."""
        points, count = self.data.points, self.data.trials.shape[1]
        edges = run_edges(points, count)
        if count * cells_a_trial >= _LEAST_CELLS * (len(edges) - 1):
            for start, stop in pairwise(edges):
                yield slice(start, stop), {k: x[start : start + 1] for k, x in points.items()}
        else:
            for trials in slices(count, _CELLS_A_BLOCK / cells_a_trial):
                yield trials, {k: x[trials] for k, x in points.items()}


def run_edges(points: Points, count: int) -> list[int]:
    """Among `count` trials, where each run at the same point begins, and where the last ends."""
    changes = np.any([values[1:] != values[:-1] for values in points.values()], axis=0)
    return [0, *np.flatnonzero(changes) + 1, count]
