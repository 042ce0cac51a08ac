"""What every family of responses provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from tellapart.core.arrays import Array, in_python
from tellapart.core.costs import Costs
from tellapart.core.errors import TellapartError
from tellapart.models.curve import Curve
from tellapart.models.density import Density
from tellapart.models.model import Form
from tellapart.reading.tables import Column
from tellapart.responses.shapes import location_and_scale, shapes
from tellapart.responses.totals import Total

Points = Mapping[str, Array]
"""Each design variable's value at each point."""

Prediction = tuple[Array, ...]
"""The parameters of a response's distribution, each [points, ...]. Plots draw the first."""

Measures = tuple[Array, ...]
"""Responses, with an array for each of `Response.measures`."""

Check = Callable[[object, float, float, str], Array]
"""Makes an array of what a model returned, if it is within two limits, which the text describes."""
Category = str | int | float

REPLICATES = 99
"""Simulated responses, where a family has no formula. A rank among them is a whole percent."""
_COSTS_A_TRIAL = Costs(150, 30, 40)


@dataclass(frozen=True)
class Responses:
    """A batch of data sets from the same points."""

    points: Points
    trials: Array
    """[data sets or 1, points]"""
    values: tuple[Array, ...]
    """Each [data sets, points]. An exponential family keeps its `sums` over a point's trials. Any
    other keeps the measures, and has a point of its own for each trial."""
    constant: Array | float = 0.0
    """The part of each data set's log likelihood that no model affects."""

    def __len__(self) -> int:
        return len(self.values[0])


class Panel(Protocol):
    """One model's part of the plot of predictions."""

    def bands(self, values: Array) -> None:
        """Draw the median and the spread of values [points, people]."""

    def shares(self, names: Sequence[str], shares: Array) -> None:
        """Stack shares [names, points]."""


@dataclass(frozen=True)
class Response(ABC):
    """A family is a dataclass, whose fields are the keys that it takes from `[task]`.

    `log_density` and `sample` are enough for every verb. Their arguments broadcast together.
    """

    name: ClassVar[str]
    label: ClassVar[str]
    """What the first part of a prediction is, for an axis."""
    limits: ClassVar[tuple[float, float]]
    """Of what a model may return."""
    expects: ClassVar[str]
    """Those limits in words."""
    caption: ClassVar[str] = (
        "Each model's mean response under its priors: the median, with bands that hold 50% and 90% "
        "of people."
    )
    largest_count: ClassVar[int | None] = None
    """The most that a trial can give, if responses are counts that one row of data may total."""
    columns: ClassVar[frozenset[str]] = frozenset()
    """The outcome table's columns that it can fill, besides those that any likelihood can."""

    @property
    def measures(self) -> tuple[str, ...]:
        """The columns of data that one response fills."""
        return ("response",)

    @property
    def observed(self) -> str:
        """What one trial's response must be, in words."""
        return "a finite number"

    @property
    def categories(self) -> tuple[Category, ...]:
        """Those that a response must be among, if it is no quantity."""
        return ()

    def __str__(self) -> str:
        return f"{self.name} responses"

    @property
    def is_binary(self) -> bool:
        return self.largest_count == 1

    @abstractmethod
    def log_density(self, y: Measures, prediction: Prediction) -> Array:
        """Of each single response."""

    @abstractmethod
    def sample(self, prediction: Prediction, rng: np.random.Generator) -> Measures:
        """One response for each element of the prediction."""

    # Studies and their models.

    @classmethod
    def from_keys(cls, given: Mapping[str, Any]) -> "Response":
        """From those of its keys that the study states, which it may check."""
        return cls(**given)

    @property
    def gaps(self) -> tuple[str, ...] | None:
        """The parameters for which a model's argument `**gaps` stands, if it may have one."""
        return None

    def form(self, definition: object, variables: Sequence[str], priors: Sequence[str]) -> Form:
        """A model's definition with its arguments sorted, if it suits this family."""
        if isinstance(definition, Density):
            raise TellapartError('a Density needs response = "density" and its measures in [task]')
        if not callable(definition):
            raise TellapartError(f"use must name a function, not {definition!r}")
        return Curve.of(definition, variables, priors, self.gaps)

    def prediction(self, model: str, returned: object, check: Check) -> Prediction:
        """From what the function of the model with this name returned."""
        return (check(returned, *self.limits, self.expects),)

    # Data.

    def can_be(self, y: Measures) -> Array:
        """Which of these one trial can give."""
        return np.asarray(np.isfinite(y).all(axis=0))

    def read(self, columns: Sequence[Column], trials: Array, sizes: Column | None) -> Measures:
        """From a file's column for each measure. `sizes` is the one that gave each row's trials."""
        require_single_trials(trials, sizes)
        y = tuple(column.numbers() for column in columns)
        columns[0].require(self.can_be(y), f"is not {self.observed}")
        return y

    def as_number(self, told: object) -> object:
        """What stands in `Measures` for a measure as a user gives it."""
        return told

    def as_numbers(self, simulated: Any) -> Any:
        """The same for all that a user's simulator returned."""
        return simulated

    def as_written(self, values: Array) -> Array:
        """The reverse of `as_number`, for an array."""
        return values

    def sums(self, y: Measures, trials: Array | float = 1.0) -> tuple[Array, ...]:
        """What each row of data, of so many trials, adds to `Responses.values`."""
        return y

    def constant(self, y: Measures, trials: Array) -> Array:
        """Each row's part of `Responses.constant`."""
        return np.zeros(len(trials))

    def collected(self, points: Points, trials: Array, y: Measures) -> Responses:
        """From every response [data sets, trials], with the points' trials end to end."""
        each_trial = {name: np.repeat(values, trials) for name, values in points.items()}
        return Responses(each_trial, np.ones((1, trials.sum())), y)

    # What a model predicts, and how well that fits.

    def moments(self, prediction: Prediction) -> tuple[Array, Array]:
        """The mean and variance of one trial's first measure, here by simulation."""
        rng = np.random.default_rng(0)
        mean, squares = np.zeros((2, *prediction[0].shape))
        for count in range(1, REPLICATES + 1):  # Welford's (1962) running sums.
            change = self.sample(prediction, rng)[0] - mean
            mean += change / count
            squares += change**2 * (count - 1) / count
        return mean, squares / (REPLICATES - 1)

    def expected(self, prediction: Prediction) -> tuple[Array, Array]:
        """One trial's mean response [points, ..., values], and the variance of that estimate."""
        mean, variance = self.moments(prediction)
        return mean, variance / REPLICATES

    def totals(self, values: Measures, trials: Array, prediction: Prediction) -> list[Total]:
        """What to pool over people, from values [rows, 1] and a prediction [rows, draws]."""
        mean = self.total_response(values, trials, prediction)
        # The scale is how far one trial can lie from its mean.
        return [mean._replace(scale=float(np.sqrt(mean.variance.max())))]

    def total_response(self, values: Measures, trials: Array, prediction: Prediction) -> Total:
        expected, variance = (trials * each for each in self.moments(prediction))
        return Total("mean response", values[0], expected, variance)

    def p_values(self, data: Responses, prediction: Prediction) -> list[Array]:
        """Views [data sets, tests] of how well predictions [points, data sets] fit.

        Tests within a view are independent. Here each response's density is ranked among those of
        responses that the prediction gives (a Monte Carlo test; Besag and Clifford 1989).
        """
        rng = np.random.default_rng(0)
        observed = self.log_density(tuple(each.T for each in data.values), prediction)
        as_rare = np.ones(observed.shape)
        for _ in range(REPLICATES):
            as_rare += self.log_density(self.sample(prediction, rng), prediction) <= observed
        return [as_rare.T / (REPLICATES + 1)]

    @property
    def panels(self) -> tuple[str, ...]:
        """The names of each model's panels. A lone one needs none besides `label`."""
        return ("",)

    def draw(self, panel: Panel, name: str, prediction: Prediction) -> None:
        """Fill the panel of this name from a prediction [points, people]."""
        panel.bands(prediction[0])

    def in_browser(self, grid: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """What its class in `bundling/js/families.js` reads. `grid` lays out likely responses."""
        keys = "name", "observed", "measures", "expects"
        return {key: getattr(self, key) for key in keys}

    # Fast paths.

    def costs(self, points: int, trials: int) -> Costs:
        """Of a data set with so many points, and so many trials in all."""
        return Costs(*(each * trials for each in _COSTS_A_TRIAL))

    def outcome_count(self, trials: int) -> float:
        """How many different sums a point can give. If that is finite, they can be enumerated."""
        return math.inf

    def outcome_log_chances(self, prediction: Prediction, trials: int) -> Array:
        """[outcomes, points, values], if they can be enumerated."""
        raise NotImplementedError

    # For models that can only be simulated.

    def with_simulators(self) -> "Response":
        """The family as a study with a simulator needs it."""
        return self

    @property
    def described(self) -> tuple[str, ...]:
        """The names by which a user's summaries take the values of `description`."""
        return self.measures

    def description(self, data: Responses) -> Responses:
        """The data as a user's summaries take them."""
        return data

    def summaries(self, data: Responses, slots: Array) -> list[Array]:
        """For a classifier: the responses in each slot, where `slots` is [points, slots]."""
        trials = data.trials @ slots
        columns = shapes(data.values, slots)
        for each in data.values:
            columns += location_and_scale(trials, each @ slots, each**2 @ slots)
        return columns


def require_single_trials(trials: Array, sizes: Column | None) -> None:
    if sizes:
        sizes.require(
            trials == 1,
            "trials share a row; give each measurement its own row, or, if this column is not "
            "their number, set [data] trials = []",
        )


def items_of(given: Any) -> list[Any]:
    """Of a list, as plain Python values. Anything else has none."""
    is_list = isinstance(given, list | tuple | range | np.ndarray)
    return [in_python(x) for x in given] if is_list else []


def is_number(item: Any) -> bool:
    return type(item) in (int, float) and math.isfinite(item)
