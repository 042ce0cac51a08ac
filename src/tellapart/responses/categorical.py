"""One of several categories, such as the ratings on a scale."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import gammaln

from tellapart.core.arrays import Array, in_python, slices
from tellapart.core.costs import Costs
from tellapart.core.errors import TellapartError
from tellapart.core.text import listing
from tellapart.inference.linear import floored_log
from tellapart.reading.cells import fold
from tellapart.reading.outcomes import MISSED_HINT
from tellapart.reading.tables import Column
from tellapart.responses.binomial import Binomial
from tellapart.responses.exponential import OWN_NOISE, ExponentialFamily
from tellapart.responses.response import (
    Category,
    Check,
    Measures,
    Panel,
    Prediction,
    Responses,
    is_number,
    items_of,
)
from tellapart.responses.totals import Total

_MOST_CATEGORIES = 400
"""A colour wheel has 360."""
_SUM_TOLERANCE = 1e-6
"""Allows for probabilities that were computed in single precision."""
_MOST_LISTED = 5_000_000
"""Counts in the table of one point's outcomes."""
_MOST_SHARES = 7
"""With more categories, neighbours are pooled to check a fit."""


@dataclass(frozen=True)
class Categorical(ExponentialFamily):
    """A prediction is each category's probability, and a response the number of its category.

    The sums are the categories' counts. The likelihood is that of the trials in order.
    """

    name = "categorical"
    label = "probability"
    limits = (0.0, 1.0)
    expects = "a probability from 0 to 1"
    caption = "Each category's share of the responses, under each model and its priors."
    columns = frozenset({"complexity"})

    categories: tuple[Category, ...] = ()

    @classmethod
    def from_keys(cls, given: Mapping[str, Any]) -> "Categorical":
        stated = given.get("categories")
        items = items_of(stated)
        are_valid = all(is_number(each) or (isinstance(each, str) and fold(each)) for each in items)
        if not (are_valid and 2 <= len(items) <= _MOST_CATEGORIES):
            raise TellapartError(
                f"categories must list from 2 to {_MOST_CATEGORIES} words or numbers, as in "
                f'["less", "equal", "more"], not {stated!r:.80}'
            )
        spellings = [fold(f"{each:.15g}" if is_number(each) else each) for each in items]
        for place, spelling in enumerate(spellings):
            if spelling in spellings[:place]:
                raise TellapartError(f"categories lists {items[place]!r} twice, in any letter case")
        return cls(tuple(items))

    def __str__(self) -> str:
        return f"{super().__str__()} ({self.observed})"

    @property
    def observed(self) -> str:
        return f"one of the categories {listing([*map(repr, self.categories)])}"

    @property
    def gaps(self) -> tuple[str, ...]:
        """Names for the steps between the criteria that cut a scale into these categories."""
        return tuple(f"gap_{n}" for n in range(1, len(self.categories) - 1))

    def log_density(self, y: Measures, prediction: Prediction) -> Array:
        return floored_log(np.select([y[0] == k for k in range(len(prediction))], prediction))

    def sample(self, prediction: Prediction, rng: np.random.Generator) -> Measures:
        cumulative = np.cumsum(prediction, axis=0)
        uniforms = cumulative[-1] * rng.random(cumulative.shape[1:])
        return ((cumulative[:-1] <= uniforms).sum(axis=0, dtype=float),)

    def prediction(self, model: str, returned: object, check: Check) -> Prediction:
        count = len(self.categories)
        if isinstance(returned, np.ndarray) and returned.shape[:1] == (count,):
            returned = list(returned)
        if not isinstance(returned, list | tuple) or len(returned) != count:
            found = len(returned) if isinstance(returned, list | tuple) else "no list"
            raise TellapartError(
                f"model {model!r} must return a list of {count} probabilities, one for each of "
                f"the categories in [task], but returned {found}"
            )
        chances = tuple(
            check(each, *self.limits, f"{self.expects}, for category {category!r}")
            for each, category in zip(returned, self.categories, strict=True)
        )
        expects = "1, as it is the sum of the categories' probabilities"
        check(sum(chances), 1 - _SUM_TOLERANCE, 1 + _SUM_TOLERANCE, expects)
        return chances

    def can_be(self, y: Measures) -> Array:
        return np.isin(y[0], np.arange(len(self.categories)))

    def read(self, columns: Sequence[Column], trials: Array, sizes: Column | None) -> Measures:
        (column,) = columns
        found = np.array([column.among([each]) for each in self.categories])
        column.require(found.sum(axis=0) > 0, f"is not {self.observed}; {MISSED_HINT}")
        return (found.argmax(axis=0),)

    def as_number(self, told: object) -> object:
        if told is None:
            return None
        told = in_python(told)
        for number, category in enumerate(self.categories):
            if isinstance(told, Category) and told in (category, str(category)):
                return number
        raise TellapartError(
            f"the response must be {self.observed}, or None if it was missed, not {told!r:.80}"
        )

    def as_numbers(self, simulated: Any) -> Any:
        if not isinstance(simulated, list | tuple | np.ndarray):
            return simulated
        distinct, place = np.unique(simulated, return_inverse=True)
        return np.array([*map(self.as_number, distinct)])[place].reshape(np.shape(simulated))

    def as_written(self, values: Array) -> Array:
        return np.array(self.categories, dtype=object)[values.astype(np.intp)]

    def sums(self, y: Measures, trials: Array | float = 1.0) -> tuple[Array, ...]:
        return tuple((y[0] == k) * trials for k in range(len(self.categories)))

    def statistics(self, sums: tuple[Array, ...], trials: Array) -> Array:
        return np.hstack(sums, dtype=float)

    def terms(self, prediction: Prediction) -> Array:
        return floored_log(np.concatenate(prediction))

    def single_terms(self, prediction: Prediction) -> Array:
        return floored_log(np.concatenate(prediction, dtype=np.float32))

    def fisher_distance(self, prediction: Prediction) -> Array:
        return 2 * np.diff(np.sqrt(np.concatenate(prediction)))

    def sample_sums(
        self,
        prediction: Prediction,
        trials: Array,
        rng: np.random.Generator,
        noise: Array | slice = OWN_NOISE,
    ) -> tuple[Array, ...]:
        """Each count is binomial, among the trials that earlier categories have left."""
        from_here_on = np.cumsum(prediction[::-1], axis=0)[::-1]
        counts: list[Array] = []
        for chance, total in zip(prediction[:-1], from_here_on, strict=False):
            share = chance / np.maximum(total, np.finfo(float).tiny)
            counts += Binomial().sample_sums((share,), trials, rng, noise)
            trials = trials - counts[-1]
        return (*counts, trials)

    def outcome_count(self, trials: int) -> float:
        count = math.comb(trials + len(self.categories) - 1, trials)
        return count if count * len(self.categories) <= _MOST_LISTED else math.inf

    def outcomes(self, numbers: Array, trials: Array) -> tuple[Array, ...]:
        tables = [_compositions(int(n), len(self.categories)) for n in trials[0]]
        by_point = [table[:, own] for table, own in zip(tables, numbers.T, strict=True)]
        return tuple(np.stack(by_point, axis=-1))

    def log_orders(self, trials: int) -> Array:
        counts = _compositions(trials, len(self.categories))
        return gammaln(trials + 1) - gammaln(counts + 1.0).sum(axis=0)

    def costs(self, points: int, trials: int) -> Costs:
        return super().costs(points * (len(self.categories) - 1), trials)

    def expected(self, prediction: Prediction) -> tuple[Array, Array]:
        chances = np.stack(prediction, axis=1)
        return chances, np.zeros_like(chances)

    def totals(self, values: Measures, trials: Array, prediction: Prediction) -> list[Total]:
        totals = []
        for pool in slices(len(values), math.ceil(len(values) / _MOST_SHARES)):
            first, *others = map(str, self.categories[pool])
            name = f"share of responses {' to '.join([first, *others[-1:]])}"
            expected = trials * np.sum(prediction[pool], axis=0).clip(0, 1)
            variance = expected * (1 - expected / trials)
            totals.append(Total(name, np.sum(values[pool], axis=0), expected, variance))
        return totals

    def p_values(self, data: Responses, prediction: Prediction) -> list[Array]:
        """Each category's count is binomial."""
        return [
            view
            for counts, chance in zip(data.values, prediction, strict=True)
            for view in Binomial().p_values(_only(counts, data), (chance,))
        ]

    def draw(self, panel: Panel, name: str, prediction: Prediction) -> None:
        panel.shares([*map(str, self.categories)], np.mean(prediction, axis=2))

    def in_browser(self, grid: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        return super().in_browser(grid) | {"categories": self.categories}

    @property
    def described(self) -> tuple[str, ...]:
        return ("counts",)

    def description(self, data: Responses) -> Responses:
        return replace(data, values=(np.stack(data.values, axis=-1),))

    def summaries(self, data: Responses, slots: Array) -> list[Array]:
        by_category = (Binomial().summaries(_only(counts, data), slots) for counts in data.values)
        return [column for columns in by_category for column in columns]


def _only(counts: Array, data: Responses) -> Responses:
    """One category's counts, as the successes of a binomial response."""
    return Responses(data.points, data.trials, (counts,))


@lru_cache(maxsize=32)
def _compositions(trials: int, categories: int) -> Array:
    """[categories, outcomes]: every way to divide the trials, by placing dividers among them."""
    places = trials + categories - 1
    dividers = np.array([*combinations(range(places), categories - 1)]).T
    counts = np.diff(dividers, axis=0, prepend=-1, append=places) - 1
    return counts.astype(np.min_scalar_type(trials))
