"""Any measures, whose distribution each model gives for itself."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.errors import TellapartError, unknown, within
from tellapart.core.randomness import generator
from tellapart.core.text import in_words, listing, number
from tellapart.models.density import Density, DensityForm
from tellapart.models.model import Form
from tellapart.reading.cells import name_key
from tellapart.reading.outcomes import MISSED_HINT, truths
from tellapart.reading.tables import Column
from tellapart.responses.binomial import Binomial
from tellapart.responses.response import (
    Check,
    Measures,
    Panel,
    Prediction,
    Response,
    Responses,
    is_number,
    items_of,
    require_single_trials,
)
from tellapart.responses.totals import Total

_RANKS = 10
"""That a response can have among those simulated for its trial."""
_FIFTHS = {"at centre": (4, 5), "in tails": (0, 9)}
"""The ranks that show a distribution's peak and its tails."""
_FIFTH = 2 / _RANKS
_NO_MEASURE = ("participant", "trials", "rng")


@dataclass(frozen=True)
class Support:
    """The values that one measure can have: those listed, or else any between two bounds."""

    low: float = -math.inf
    high: float = math.inf
    listed: tuple[float, ...] = ()

    def holds(self, values: Array) -> Array:
        if self.listed:
            return np.isin(values, self.listed)
        return np.isfinite(values) & (values >= self.low) & (values <= self.high)

    def __str__(self) -> str:
        if self.listed:
            return f"one of {listing([*map(number, self.listed)])}"
        bounds = {"at least": self.low, "at most": self.high}
        stated = [f"{words} {number(x)}" for words, x in bounds.items() if math.isfinite(x)]
        return " and ".join(stated) or "a finite number"


@dataclass(frozen=True)
class Measured(Response):
    """The task's side of a density. `kinds/trials/densities.py` joins it to a model's functions."""

    name = "density"
    label = ""
    expects = "a log density"
    caption = (
        "Each model's responses under its priors: the median, with bands that hold 50% and 90% of "
        "trials. A measure that is 0 or 1 shows its mean."
    )

    measures: tuple[str, ...] = ("response",)
    support: Mapping[str, Support] = field(default_factory=dict)
    """Of those measures for which the study states it."""

    @classmethod
    def from_keys(cls, given: Mapping[str, Any]) -> "Measured":
        from tellapart.reading.schema import typed

        keys = typed(given, measures=(Any, ["response"]), support=(dict[str, Any], {}))
        measures = _measures(keys.measures)
        return cls(measures, {k: _support(k, each, measures) for k, each in keys.support.items()})

    def form(self, definition: object, variables: Sequence[str], priors: Sequence[str]) -> Form:
        if not isinstance(definition, Density):
            raise TellapartError(
                'with response = "density", use must name a ta.Density(log_density=..., '
                f"sample=...), not {definition!r:.80}"
            )
        return DensityForm.of(definition, self.measures, variables, priors)

    def prediction(self, model: str, returned: Any, check: Check) -> Prediction:
        """A log density has no limits."""
        return (returned,)

    def __str__(self) -> str:
        return f"{super().__str__()} ({self.observed})"

    @property
    def observed(self) -> str:
        return f"such that {in_words(f'{k} is {self.support_of(k)}' for k in self.measures)}"

    def support_of(self, measure: str) -> Support:
        return self.support.get(measure, Support())

    def can_be(self, y: Measures) -> Array:
        each = [self.support_of(k).holds(x) for k, x in zip(self.measures, y, strict=True)]
        return np.asarray(np.all(each, axis=0))

    def read(self, columns: Sequence[Column], trials: Array, sizes: Column | None) -> Measures:
        require_single_trials(trials, sizes)
        y = tuple(map(truths, columns))
        for name, column, values in zip(self.measures, columns, y, strict=True):
            support = self.support_of(name)
            column.require(~np.isnan(values), f"is not a number or true/false; {MISSED_HINT}")
            column.require(
                support.holds(values), f"is outside its support, which is {support}; {MISSED_HINT}"
            )
        return y

    def log_density(self, y: Measures, prediction: Prediction) -> Array:
        raise TypeError("only a model has a density")

    def sample(self, prediction: Prediction, rng: np.random.Generator) -> Measures:
        raise TypeError("only a model has a sampler")

    def _replicates(self, prediction: Prediction) -> Array:
        """[measures, replicates, ...]: a few responses drawn from each prediction."""
        rng = generator((0,))
        return np.stack([self.sample(prediction, rng) for _ in range(_RANKS - 1)], axis=1)

    def _fifths(self, y: Measures, replicates: Array) -> dict[str, Array]:
        """1 where a measure is in the central fifth of its prediction, and likewise the outer.

        If the model is right, a response's rank among its replicates is uniform (Talts et al.
        2018), with ties broken at random. A measure with two values has no shape to check.
        """
        rng = generator((1,))
        found = {}
        for name, observed, drawn in zip(self.measures, y, replicates, strict=True):
            if len(self.support_of(name).listed) not in (1, 2):
                ties = (drawn == observed).sum(axis=0)
                rank = (drawn < observed).sum(axis=0) + rng.integers(ties + 1)
                for part, ranks in _FIFTHS.items():
                    found[f"{name} {part}"] = 1.0 * np.isin(rank, ranks)
        return found

    def p_values(self, data: Responses, prediction: Prediction) -> list[Array]:
        """Besides responses that are too rare, too many or too few in a part of the prediction."""
        views = super().p_values(data, prediction)
        y = tuple(each.T for each in data.values)
        for is_in in self._fifths(y, self._replicates(prediction)).values():
            chance = np.full(is_in.shape, _FIFTH)
            views += Binomial().p_values(replace(data, values=(is_in.T,)), (chance,))[1:]
        return views

    def totals(self, values: Measures, trials: Array, prediction: Prediction) -> list[Total]:
        """Each measure's mean, and its shares in the parts of its prediction."""
        replicates = self._replicates(prediction)
        totals = []
        for name, observed, drawn in zip(self.measures, values, replicates, strict=True):
            variance = drawn.var(axis=0, ddof=1)
            scale = float(np.sqrt(variance.max()))
            totals.append(Total(f"mean {name}", observed, drawn.mean(axis=0), variance, scale))
        chance = np.full(prediction[0].shape, _FIFTH)
        for name, is_in in self._fifths(values, replicates).items():
            totals.append(Total(f"share of {name}", is_in, chance, chance * (1 - chance)))
        return totals

    @property
    def panels(self) -> tuple[str, ...]:
        return self.measures

    def draw(self, panel: Panel, name: str, prediction: Prediction) -> None:
        # Every point gets the same random numbers, which keeps the bands smooth.
        each_point = zip(*prediction, strict=True)
        drawn = np.array([self.sample(own, np.random.default_rng(1)) for own in each_point])
        values = drawn[:, self.measures.index(name)]
        is_binary = np.isin(values, (0, 1)).all()
        panel.bands(values.mean(axis=1, keepdims=True) if is_binary else values)

    def in_browser(self, grid: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        supports = [vars(self.support_of(name)) for name in self.measures]
        return super().in_browser(grid) | grid() | {"supports": supports}


def _measures(given: Any) -> tuple[str, ...]:
    names = items_of(given)
    if not names or len({*map(name_key, names)}) < len(names):
        raise TellapartError(
            f'measures must list different names, as in ["correct", "rt"], not {given!r:.80}'
        )
    for name in names:
        if name in _NO_MEASURE or not (isinstance(name, str) and name.isidentifier()):
            raise TellapartError(f"{name!r} cannot name a measure; choose another name")
    return tuple(names)


def _support(name: str, given: Any, measures: Sequence[str]) -> Support:
    from tellapart.reading.schema import Number, typed

    if name not in measures:
        raise TellapartError(f"support: {unknown('measure', name, measures)}")
    with within(f"support.{name}"):
        if isinstance(given, Mapping):
            bounds = typed(given, min=(Number, -math.inf), max=(Number, math.inf))
            if bounds.min >= bounds.max:
                raise TellapartError(f"min {bounds.min:g} is not below max {bounds.max:g}")
            return Support(bounds.min, bounds.max)
        values = items_of(given)
        if not (values and all(map(is_number, values))):
            raise TellapartError(
                f"expected {{ min = ..., max = ... }} or a list of numbers, not {given!r:.80}"
            )
        return Support(min(values), max(values), tuple(sorted({*map(float, values)})))
