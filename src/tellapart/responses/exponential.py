"""The fast paths of a family with sufficient statistics."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tellapart.core.arrays import Array, distinct_rows, ranks
from tellapart.core.costs import Costs
from tellapart.responses.response import Measures, Points, Prediction, Response, Responses

OWN_NOISE = slice(None)
_COSTS_A_POINT = Costs(120, 0.03, 30)
_FIXED_COSTS = Costs(200, 1.2, 80)
"""Of a data set, besides those of its points."""
_POOLS = 5
"""Of neighbouring points: enough to show a bend, with many trials in each."""


class ExponentialFamily(Response):
    """The log likelihood is statistics @ terms, so only sums over a point's trials are kept."""

    columns = frozenset({"complexity", "squared_error"})

    @abstractmethod
    def statistics(self, sums: tuple[Array, ...], trials: Array) -> Array:
        """[data sets, statistics * points], from sums [data sets, points]."""

    @abstractmethod
    def terms(self, prediction: Prediction) -> Array:
        """[statistics * points, ...]"""

    @abstractmethod
    def fisher_distance(self, prediction: Prediction) -> Array:
        """Between neighbours on the last axis, in standard errors of one trial."""

    @abstractmethod
    def sample_sums(
        self,
        prediction: Prediction,
        trials: Array,
        rng: np.random.Generator,
        noise: Array | slice = OWN_NOISE,
    ) -> tuple[Array, ...]:
        """Each [points, data sets], for trials [points, 1].

        Points with the same number in `noise` get the same random numbers.
        """

    def single_terms(self, prediction: Prediction) -> Array:
        """`terms` in single precision, which is enough to choose a session's next design."""
        return self.terms(prediction).astype(np.float32)

    def outcomes(self, numbers: Array, trials: Array) -> tuple[Array, ...]:
        """The sums that have these numbers [data sets, points], each below `outcome_count`."""
        raise NotImplementedError

    def log_orders(self, trials: int) -> Array:
        """For each outcome of a point, the log of the number of sequences that give it."""
        raise NotImplementedError

    def outcome_statistics(self, trials: int) -> Array:
        """[outcomes, statistics] of one point."""
        numbers = np.arange(int(self.outcome_count(trials)))[:, None]
        size = np.array([[trials]])
        return self.statistics(self.outcomes(numbers, size), size)

    def outcome_log_chances(self, prediction: Prediction, trials: int) -> Array:
        statistics = self.outcome_statistics(trials)
        terms = self.terms(prediction).reshape(statistics.shape[1], *prediction[0].shape)
        return np.tensordot(statistics, terms, 1) + self.log_orders(trials)[:, None, None]

    def costs(self, points: int, trials: int) -> Costs:
        return Costs(*(np.multiply(_COSTS_A_POINT, points) + _FIXED_COSTS).tolist())

    def expected(self, prediction: Prediction) -> tuple[Array, Array]:
        mean, _ = self.moments(prediction)
        return mean, np.zeros_like(mean)

    def require_digits(
        self, model: str, data: Responses, typical: Callable[[], Prediction]
    ) -> None:
        """Raise if rounding would spoil the likelihood of a model that predicts about this."""

    def collected(self, points: Points, trials: Array, y: Measures) -> Responses:
        starts = np.cumsum(trials) - trials
        sums = tuple(np.add.reduceat(each, starts, axis=1) for each in self.sums(y))
        return merged(Responses(points, trials[None].astype(float), sums))

    @property
    def described(self) -> tuple[str, ...]:
        return ("means",)

    def description(self, data: Responses) -> Responses:
        return replace(data, values=(data.values[0] / data.trials,))


def merged(data: Responses) -> Responses:
    """The same sums, with each distinct point once."""
    column = next(iter(data.points.values()))
    if len(np.unique(column)) == len(column):
        return data
    first, place = distinct_rows(ranks(data.points.values()))
    gather = place.reshape(-1, 1) == np.arange(len(first))
    return replace(
        data,
        points={name: values[first] for name, values in data.points.items()},
        trials=data.trials @ gather,
        values=tuple(each @ gather for each in data.values),
    )


def residual_views(test: Callable[..., Array], data: Responses, *moments: Array) -> list[Array]:
    """P values [data sets, tests] for each point, and for neighbours along each variable.

    Pooling neighbours shows a trend that single trials cannot. `test` takes the totals, the
    trials, and each of one trial's moments [points, data sets] summed over them.
    """
    summed = (data.trials * each.T for each in moments)
    cells = np.array(np.broadcast_arrays(data.values[0], data.trials, *summed))
    firsts = np.unique(np.arange(_POOLS) * cells.shape[-1] // _POOLS)
    orders = [np.argsort(values, kind="stable") for values in data.points.values()]
    pooled = [np.add.reduceat(cells[..., order], firsts, axis=-1) for order in orders]
    return [test(*view) for view in (cells, *pooled)]
