"""The outcome table, which is what a design becomes before any utility looks at it."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.inference.likelihood import Evidence, Likelihood
from tellapart.inference.odds import log_bayes_factors, log_posterior
from tellapart.tasks.task import Data

if TYPE_CHECKING:
    from tellapart.tasks.analysis import Analysis

_BLOCK = 12_000


class Outcomes:
    """Data sets are the rows. Columns are [models, rows], and are computed when first asked for."""

    log_multiplicity: Array
    """In an enumeration, what turns a row's evidence into its probability."""
    left_out = 0.0
    """In an enumeration, the probability of the outcomes that have no row."""

    def __init__(self, analysis: "Analysis", data: Data, design: Design, level: int) -> None:
        self.analysis = analysis
        self.data = data
        self.design = design
        self.level = level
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
    def log_bayes_factors(self) -> Array:
        return log_bayes_factors(self.log_evidence, self.probabilities)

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
