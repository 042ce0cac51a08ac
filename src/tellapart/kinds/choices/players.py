"""What a task of choices needs of each form of model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic

import numpy as np
from typing_extensions import TypeVar

from tellapart.core.arrays import Array, Parameters, width
from tellapart.core.costs import Costs
from tellapart.core.design import Design
from tellapart.core.randomness import generator
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.node_density import FisherDistance
from tellapart.learning import lockstep
from tellapart.learning.histories import Histories
from tellapart.learning.kernel import Kernel
from tellapart.learning.likelihood import LearnerLikelihood
from tellapart.models.learner import Learner
from tellapart.models.model import Model, OwnForm
from tellapart.models.simulator import Simulation
from tellapart.tasks.task import Task

Settings = TypeVar("Settings", default=Any)

# Rough nanoseconds, as timed on one core of an AMD EPYC.
_VECTORISED_TRIAL = 100
"""A trial of a simulator that takes all people at once."""
_PYTHON_TRIAL, _PYTHON_CALL = 2000, 10_000
"""A trial, and a call, of a simulator that takes one person at a time."""
_NUMPY_TRIAL = 1000
"""Simulating a trial of a learner that cannot be compiled."""
_COMPILED_ARM, _NUMPY_ARM = 0.4, 15
"""A learner's likelihood for each arm, trial and node."""
_SUM_OVER_NODES, _PLACING_A_NODE = 8, 200
"""What the integral adds for each node, and what a data set's own node adds to that."""


@dataclass(frozen=True)
class Player(ABC, Generic[Settings, OwnForm]):
    """A model that makes a task's choices. Methods that a `Task` has too mean the same here."""

    settings: Settings
    model: Model[OwnForm]

    trials_a_chunk: ClassVar[float] = math.inf

    @abstractmethod
    def simulate(
        self, design: Design, theta: Parameters, count: int, rng: np.random.Generator
    ) -> Histories: ...

    @abstractmethod
    def check(self, task: Task) -> None: ...

    @abstractmethod
    def costs(self, design: Design) -> Costs: ...

    def behaviour(self, design: Design, theta: Parameters) -> Array:
        return self.simulate(design, theta, width(theta), generator((0,))).choices

    def fisher_distance(self, designs: Sequence[Design]) -> FisherDistance | None:
        return None

    def likelihood(self, data: Any) -> Likelihood:
        """Of histories, or of the tallies that are all that it needs of them."""
        raise self.model.without_likelihood("This analysis")

    def probabilities(self, data: Histories, theta: Parameters) -> Array:
        """[trials, arms, draws] given the trials before, for parameters [data sets, draws]."""
        raise self.model.without_likelihood("This analysis")


class SimulatorPlayer(Player[Settings, Simulation]):
    def costs(self, design: Design) -> Costs:
        if self.model.form.vectorised:
            return Costs(_VECTORISED_TRIAL * design.total_trials, 0, 0)
        return Costs(_PYTHON_TRIAL * design.total_trials + _PYTHON_CALL, 0, 0)


class LearnerPlayer(Player[Settings, Learner]):
    trials_a_chunk = 150_000
    """They are slow to weigh, so a sample should not overshoot by many."""
    compiled_trial: ClassVar[float]
    """Nanoseconds to simulate one trial of this task, if the learner can be compiled."""

    @abstractmethod
    def example(self, design: Design) -> Histories:
        """One participant's histories, whatever their choices."""

    def matched(self, data: Histories) -> tuple[Learner, Histories]:
        """The learner and the data, with the same columns."""
        return self.model.form, data

    def likelihood(self, data: Histories) -> Likelihood:
        return LearnerLikelihood(self.model.name, *self.matched(data))

    def probabilities(self, data: Histories, theta: Parameters) -> Array:
        return lockstep.probabilities(self.model.name, *self.matched(data), theta)

    def costs(self, design: Design) -> Costs:
        data = self.example(design)
        trial, arm = self.compiled_trial, _COMPILED_ARM
        if not Kernel(self.model.name, *self.matched(data)).graph:
            trial, arm = _NUMPY_TRIAL, _NUMPY_ARM
        node = arm * design.total_trials * data.arms + _SUM_OVER_NODES
        return Costs(trial * design.total_trials, node, node + _PLACING_A_NODE)
