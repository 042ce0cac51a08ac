"""What a task of independent trials needs of each form of model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic

import numpy as np

from tellapart.core.arrays import Array, Parameters, width, with_width
from tellapart.core.costs import Costs
from tellapart.core.design import Design
from tellapart.core.randomness import generator
from tellapart.inference.likelihood import Likelihood
from tellapart.models.curve import Curve
from tellapart.models.model import Model, OwnForm
from tellapart.responses.likelihood import DensityLikelihood
from tellapart.responses.response import Measures, Points, Prediction, Response, Responses
from tellapart.tasks.task import Task


@dataclass(frozen=True)
class Responder(ABC, Generic[OwnForm]):
    """A model that gives the task's responses. `settings.py` lists one for each form.

    Methods that a `Task` has too mean the same here.
    """

    model: Model[OwnForm]
    response: Response
    variables: tuple[str, ...]
    """The task's design variables."""

    @abstractmethod
    def predict(self, points: Points, theta: Parameters) -> Prediction:
        """[points, ...] for parameters of any one shape."""

    @abstractmethod
    def check(self, task: Task, design: Design) -> None:
        """Try the model at this design's points, and raise if it misbehaves."""

    @property
    def family(self) -> Response:
        """What gives the density of this model's predictions, and samples from them."""
        return self.response

    @property
    def formula(self) -> Curve:
        """The function that a bundle translates."""
        raise NotImplementedError

    def points_of(self, design: Points) -> dict[str, Array]:
        return {name: design[name] for name in self.variables}

    def measurements(
        self, design: Design, theta: Parameters, count: int, rng: np.random.Generator
    ) -> Measures:
        """[participants, trials]: every single response."""
        prediction = self.predict(self.points_of(design), with_width(theta, count))
        each_trial = tuple(np.repeat(part, design["trials"], axis=0) for part in prediction)
        return tuple(each.T for each in self.family.sample(each_trial, rng))

    def behaviour(self, design: Design, theta: Parameters) -> Array:
        return np.array(self.measurements(design, theta, width(theta), generator((0,))))

    def likelihood(self, data: Responses) -> Likelihood:
        """Trial by trial."""
        return DensityLikelihood(self.model.name, self.predict, self.family, data)

    def costs(self, design: Design) -> Costs:
        return self.response.costs(design.size, design.total_trials)

    def own_tests(self, design: Design) -> dict[str, Callable[[np.random.Generator], str]]:
        return {}

    def require_unit_sum(self, design: Design) -> None:
        """Raise if the model states a density that does not sum to one."""
