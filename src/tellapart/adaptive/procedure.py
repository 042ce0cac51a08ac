"""How a task runs one step at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from tellapart.adaptive.choosing import Chooser
from tellapart.adaptive.steps import Row, Step
from tellapart.core.arrays import Array, Parameters
from tellapart.core.dataset import DataOptions, Dataset
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.inference.linear import LOG_ZERO
from tellapart.models.model import Model
from tellapart.tasks.task import Data, Task


class Procedure(ABC):
    implied: ClassVar[dict[str, Any]] = {}
    """What it means to leave a study's key out, so that to a store writing it in is no change."""
    has_conditions: ClassVar[bool] = False
    """Whether a page needs a step's `conditions`, since it cannot work them out itself."""

    def __init__(self, task: Task) -> None:
        self.task = task

    @classmethod
    def of(cls, task: Task) -> "Procedure":
        """A kind may have a quicker one for some of its tasks."""
        return cls(task)

    @abstractmethod
    def chooser(self, models: Sequence[Model]) -> Chooser:
        """The quickest that suits the task."""

    @abstractmethod
    def read(self, design: Design, given: Any) -> Step:
        """Check a response to one step's design."""

    @abstractmethod
    def respond(
        self, model: Model, design: Design, theta: Parameters, rng: np.random.Generator
    ) -> Any:
        """What one person with these parameters would have a session told."""

    @abstractmethod
    def all_at_once(self, steps: int) -> Task:
        """The task of a fixed design that is as long as this many steps."""

    @abstractmethod
    def dataset(self, steps: Sequence[Step]) -> Dataset:
        """The answered trials, as a data file would give them."""

    @staticmethod
    def exported(
        number: int, design: Mapping[str, Any], rows: Sequence[Row], options: DataOptions
    ) -> Iterator[tuple[Row, Row]]:
        """Each row of a stored step by role, and what else is known of it. This needs no study."""
        return ((row, {"stage": number}) for row in rows)

    def recorded(self, stated: dict[str, Any]) -> dict[str, Any]:
        """What a store keeps of `[task]` and `[design]`, given their entries by dotted key."""
        return stated

    def expected(self, model: Model, design: Design, theta: Parameters) -> tuple[Array, Array]:
        """One trial's mean response [points, ..., values], and its variance if it is simulated."""
        raise TellapartError(
            f"in a {self.task.kind} task each choice depends on those before it, so a design has "
            "no mean response; take the parameters from `draws`"
        )

    def conditions(self, design: Design, rng: np.random.Generator) -> list[Row] | None:
        """The trials of a step, where the design alone does not say what they hold."""
        return None

    def cost(self, design: Design) -> float | None:
        """Of a step, if the study states a cost."""
        return None

    def is_quick(self, model: Model) -> bool:
        """Whether a model's evidence costs so little that it may always be found afresh."""
        return False

    @property
    def unstated(self) -> dict[str, Any]:
        """The columns that a step's design may leave out, where a whole design's would differ."""
        return {}

    def one_step(self, design: Design, given: Mapping[str, Any]) -> Design:
        """A step's part of a design that the task has filled in."""
        return design

    def data(self, steps: Sequence[Step]) -> tuple[Design, Data]:
        """The answered trials as one data set, just as `compare` would have them."""
        return next(self.task.batches(self.dataset(steps)))[1:]

    def step_likelihood(self, step: Step) -> Callable[[Model, Parameters], Array]:
        """A function that gives a model's log likelihood at each of a vector of values."""
        data = self.data([step])[1]

        def log_likelihood(model: Model, theta: Parameters) -> Array:
            (likelihood,) = self.task.likelihoods([model], data)
            if not theta:
                return np.maximum(next(likelihood.shared(theta))[0], LOG_ZERO)
            one_row = {name: values[None] for name, values in theta.items()}
            return np.maximum(likelihood.paired(one_row)[0], LOG_ZERO)

        return log_likelihood
