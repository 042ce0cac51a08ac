"""The outcome table, which is what a design becomes before any utility looks at it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.randomness import Stream, generator
from tellapart.inference.belief import Belief
from tellapart.inference.likelihood import Evidence, Likelihood
from tellapart.inference.odds import log_posterior
from tellapart.models.model import Model
from tellapart.tasks.task import Data, Task

_BLOCK = 12_000


class Analysis:
    """A task and its models, prepared to weigh data from designs like these."""

    lower_bound = False
    """Whether the evidence is only approximate, so that utilities fall short of the truth."""

    def __init__(self, task: Task, models: Sequence[Model], designs: Sequence[Design]) -> None:
        self.task, self.models = task, models
        self.beliefs = [Belief(model, task.ruler(model, designs)) for model in models]
        self.probabilities = np.array([model.probability for model in models])
        self.generating = [m for m, model in enumerate(models) if model.probability]

    def simulate(self, model: int, design: Design, count: int, stream: Stream) -> Data:
        """Data from `count` participants who follow one model."""
        theta = self.beliefs[model].draw(count, generator((*stream, model, 0)))
        rng = generator((*stream, model, 1))
        return self.task.simulate(self.models[model], design, theta, count, rng)

    def outcomes(self, data: Data, design: Design, level: int) -> "Outcomes":
        return Outcomes(self, data, design, level)

    def is_closed_form(self, design: Design) -> bool:
        """Whether the evidence is the same at every level."""
        table = self.outcomes(self.simulate(self.generating[0], design, 1, (0,)), design, 0)
        return all(map(Belief.has_closed_form, self.beliefs, table.likelihoods))


class Outcomes:
    """Data sets are the rows. Columns are [models, rows], and are computed when first asked for."""

    log_multiplicity: Array
    """In an enumeration, what turns a row's evidence into its probability."""
    left_out = 0.0
    """In an enumeration, the probability of the outcomes that have no row."""

    def __init__(self, analysis: Analysis, data: Data, design: Design, level: int) -> None:
        self.analysis, self.data, self.design, self.level = analysis, data, design, level
        self.probabilities = analysis.probabilities

    @cached_property
    def likelihoods(self) -> list[Likelihood]:
        return self.analysis.task.likelihoods(self.analysis.models, self.data)

    @cached_property
    def _evidence(self) -> Array:
        nothing = Evidence(np.full(len(self.data), -np.inf), np.zeros(len(self.data)))
        found = [
            belief.evidence(likelihood, self.level) if belief.model.probability else nothing
            for belief, likelihood in zip(self.analysis.beliefs, self.likelihoods, strict=True)
        ]
        return np.array(found).swapaxes(0, 1)

    @cached_property
    def log_evidence(self) -> Array:
        return self._evidence[0]

    @cached_property
    def log_posterior(self) -> Array:
        return log_posterior(self.log_evidence, self.probabilities)

    @cached_property
    def gain(self) -> Array:
        """What each data set teaches about each model's parameters, in nats."""
        return self._evidence[1]

    @cached_property
    def best_fit(self) -> Array:
        """The greatest log likelihood."""
        pairs = zip(self.analysis.beliefs, self.likelihoods, strict=True)
        return np.array([belief.best_fit(likelihood, self.level) for belief, likelihood in pairs])

    @cached_property
    def complexity(self) -> Array:
        """FIA's penalty, [models, 1]."""
        return np.array([[belief.complexity(self.level)] for belief in self.analysis.beliefs])

    def evidence_in_blocks(self) -> Iterator["Outcomes"]:
        """An enumeration's evidence alone, in pieces whose arithmetic stays within a cache."""
        for start in range(0, len(self.data), _BLOCK):
            block = Outcomes(self.analysis, None, self.design, self.level)
            block.log_evidence = self.log_evidence[:, start : start + _BLOCK]
            block.log_multiplicity = self.log_multiplicity[start : start + _BLOCK]
            yield block

    def squared_error(self, model: int) -> Array:
        """The least squared error to which one model can be fitted."""
        error = self.analysis.task.squared_error(self.analysis.models[model], self.data)
        return -self.analysis.beliefs[model].best_fit(error, self.level, tolerance=1e-12)
