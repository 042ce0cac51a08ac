"""What every kind of task provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, Protocol

import numpy as np
from typing_extensions import TypeVar

from tellapart.core.arrays import Array, Parameters
from tellapart.core.costs import Costs
from tellapart.core.dataset import Dataset
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import generator
from tellapart.inference.belief import Belief
from tellapart.inference.jeffreys import JeffreysBelief
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.node_density import FisherDistance
from tellapart.models.model import Form, Model
from tellapart.tasks.misfit import Fit, Posteriors, Statistic
from tellapart.tasks.space import Space


class Data(Protocol):
    """A batch of data sets. Only the task that made it looks inside."""

    def __len__(self) -> int: ...


Batch = TypeVar("Batch", bound=Data, default=Any)


class Enumeration(NamedTuple):
    """Every outcome of a design, each as a data set."""

    data: Data
    log_multiplicity: Array
    """What turns each data set's log evidence into its log probability."""
    log_evidence: Array | None = None
    """[models, data sets], if listing the outcomes gave it."""
    left_out: float = 0.0
    """The probability of the outcomes that were too rare to list."""
    chances: Array | None = None
    """In place of the log evidence, each outcome's probability under each model, all above 0."""


Polynomial = Callable[[Design], float]


_COSTS_A_TRIAL = Costs(100, 10, 30)
_TRIED = 32
"""Draws from the prior on which a model is tried."""


class Task(ABC, Generic[Batch]):
    """What participants do. `Batch` is the form in which it holds data sets.

    The abstract methods are enough for every verb. The rest are checks, fast paths and what
    simulator-only models need.
    """

    kind: ClassVar[str]
    is_sequential: ClassVar[bool] = True
    """Whether a trial depends on those before it."""
    goes_by_trial: ClassVar[bool] = True
    """Whether its data hold every trial, and not only each point's sums."""
    other_arguments: ClassVar[str] = "a variable in [design]"
    """What else than a parameter a model's argument may be."""
    relative_error: ClassVar[float] = 0.0
    """A share of a utility that is error enough by default, where data sets are slow to weigh."""
    budget: Any = None
    """Trials, or their cost, for the search to divide."""
    repeats: bool = True
    """Whether a stimulus may be used at more than one point."""

    @property
    def columns(self) -> frozenset[str]:
        """The outcome table's columns that this task can fill."""
        return frozenset({"log_evidence", "gain", "best_fit"})

    @property
    def sets_every_trial(self) -> bool:
        """Whether its spaces are `ScheduleSpace`s."""
        return False

    @property
    def variables(self) -> tuple[str, ...]:
        """The design variables that the user named."""
        return ()

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns that a design carries along, and that no model takes."""
        return ()

    @property
    def words(self) -> Mapping[str, Sequence[str]]:
        """Each column of a design that holds words, with those that it allows."""
        return {}

    @property
    @abstractmethod
    def design_columns(self) -> Sequence[str]:
        """Those that a design's file may have."""

    @abstractmethod
    def design(self, columns: Mapping[str, Array]) -> Design:
        """Check a user's design, and fill in what it leaves to the study."""

    @abstractmethod
    def spaces(self, models: Sequence[Model]) -> list[Space]:
        """The alternative families of designs, each in its simplest form."""

    @abstractmethod
    def probes(self, short: bool = False) -> list[Design]:
        """Designs from all over the task. `short` adds some that leave parameters in doubt."""

    @abstractmethod
    def form(self, definition: object, priors: Sequence[str]) -> Form:
        """A model's definition with its arguments sorted, if it suits this task."""

    @abstractmethod
    def simulate(
        self, model: Model, design: Design, theta: Parameters, count: int, rng: np.random.Generator
    ) -> Batch:
        """A data set for each draw. Like generators give like data on like designs."""

    @abstractmethod
    def joined(self, parts: Sequence[Batch]) -> Batch:
        """Batches simulated from one design, as one."""

    @abstractmethod
    def batches(self, dataset: Dataset) -> Iterator[tuple[Array, Design, Batch]]:
        """Real data in batches: participants' numbers, a design like theirs, and their data."""

    @abstractmethod
    def likelihoods(self, models: Sequence[Model], data: Batch) -> list[Likelihood]:
        """Each model's, for every data set in the batch."""

    @abstractmethod
    def goodness_of_fit(
        self, models: Sequence[Model], batches: Sequence[Batch], posteriors: Posteriors
    ) -> Fit:
        """For real data sets end to end, from their posteriors under each model."""

    def statistics(self, model: Model, data: Batch, theta: Parameters) -> Iterator[Statistic]:
        """What to pool over people to check a group's fit, for parameters [data sets, draws].

        A large batch may give each statistic in several parts. With none, only each person is.
        """
        return iter(())

    def belief(self, model: Model, designs: Sequence[Design]) -> Belief:
        """The model's prior, with nodes that suit such designs."""
        kind = JeffreysBelief if model.prior.depends_on_design else Belief
        return kind(model, self.fisher_distance(model, designs))

    # What a search's result is set beside.

    def baselines(self, like: Design) -> dict[str, Design]:
        """Conventional designs of the same size, within the study's limits if they can be."""
        return {}

    def is_within_limits(self, baseline: Design) -> bool:
        """False for a baseline that is only a yardstick, since the study would not allow it."""
        return True

    def bounds_reached(self, design: Design) -> list[str]:
        """The user's bounds on which this design sits, in words."""
        return []

    # Checks of users' models.

    def check(self, model: Model) -> None:
        """Try a model on draws from its prior, and raise if it misbehaves."""
        rng = generator((0,))
        for design in self.probes():
            self.simulate(model, design, model.prior.draw(_TRIED, rng), _TRIED, rng)

    def own_tests(self, model: Model) -> dict[str, Callable[[np.random.Generator], str]]:
        """Tests for the verb `check`, by name. Each says what it found, or raises."""
        return {}

    def for_models(self, models: Sequence[Model]) -> "Task[Batch]":
        """The task as these models use it. Raises if they leave some part without a use."""
        return self

    def behaviour(self, model: Model, design: Design, theta: Parameters) -> Array:
        """Numbers that change with any parameter that has an effect."""
        rng = generator((0,))
        data = self.simulate(model, design, model.prior.draw(_TRIED, rng), _TRIED, rng)
        return np.vstack([*self.likelihoods([model], data)[0].shared(theta)])

    def unusual(
        self, model: Model, design: Design, theta: Parameters, count: int, rng: np.random.Generator
    ) -> Batch:
        """Data sets that the design allows, with what the model makes rare made common."""
        return self.simulate(model, design, theta, count, rng)

    # Fast paths.

    def fisher_distance(self, model: Model, designs: Sequence[Design]) -> FisherDistance | None:
        """How fast the model's predictions for such designs change with its parameters."""
        return None

    def any_data(self, model: Model, design: Design) -> Batch:
        """One data set of the design, whatever its values, to show what its likelihood is like."""
        rng = generator((0,))
        return self.simulate(model, design, model.prior.draw(1, rng), 1, rng)

    def costs(self, model: Model, design: Design) -> Costs:
        """By default, those of a few NumPy operations for each trial."""
        return Costs(*(each * design.total_trials for each in _COSTS_A_TRIAL))

    def trials_a_chunk(self, model: Model) -> float:
        """The most to simulate at a time, if they are slow to weigh under this model."""
        return math.inf

    def enumerate(
        self,
        beliefs: Sequence[Belief],
        design: Design,
        level: int,
        effort: float,
        negligible: float,
    ) -> Enumeration | None:
        """Every outcome, or None if that takes much over `effort` seconds.

        Outcomes may be left out while their total probability stays below `negligible`.
        """
        return None

    def polynomial(
        self, models: Sequence[Model], design: Design, terms: Callable[[Enumeration], Array]
    ) -> Polynomial | None:
        """The sum of `terms` over all outcomes, in closed form for every design of the study."""
        return None

    # For tasks with the column "squared_error".

    def squared_error(self, model: Model, data: Batch) -> Likelihood:
        """Minus the squared error."""
        raise NotImplementedError

    def expected(self, model: Model, design: Design, theta: Parameters) -> Batch:
        """Each draw's data as they would be with no noise."""
        raise NotImplementedError

    # For models that can only be simulated.

    def simulator_arguments(self) -> tuple[Sequence[str], Sequence[str]]:
        """What a user's simulator may take of a design, and its summaries of the data."""
        raise self._needs_likelihoods()

    def participants(self, data: Batch) -> Iterator[Mapping[str, Array]]:
        """Each data set as a user's summaries take it."""
        raise self._needs_likelihoods()

    def summaries(self, data: Batch, slots: int) -> Array:
        """[data sets, summaries] for a classifier, equally many for any design and these slots.

        With no slots they are for a search, and must serve every design that the task allows.
        """
        raise self._needs_likelihoods()

    def designs_like(self, data: Batch, rng: np.random.Generator) -> Iterator[Design]:
        """For each real data set, a design from which to simulate others like it."""
        raise self._needs_likelihoods()

    def _needs_likelihoods(self) -> TellapartError:
        return TellapartError(f'with kind = "{self.kind}", every model needs a likelihood')


def order_matters(models: Sequence[Model]) -> bool:
    """Whether a design's rows must stay in order: only a simulator can carry anything over."""
    return any(model.is_simulator for model in models)


def whole_trials(values: Array, most: int) -> Array:
    """Check a design's column of trials."""
    wrong = (values % 1 != 0) | (values < 1) | (values > most)
    if wrong.any():
        raise TellapartError(
            f"row {wrong.argmax() + 1}: trials must be a whole number from 1 to {most:,}, "
            f"not {values[wrong][0]:g}"
        )
    return values.astype(np.int64)


def apportion(total: int, weights: Array) -> Array:
    """Whole numbers that sum to the total, as nearly in proportion to the weights as can be."""
    ideal = total * weights / weights.sum()
    counts = np.floor(ideal).astype(np.int64)
    counts[np.argsort(counts - ideal, kind="stable")[: total - counts.sum()]] += 1
    return counts
