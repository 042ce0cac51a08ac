"""The posteriors so far, in the place of the priors."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from tellapart.adaptive.tracking import Tracker
from tellapart.core.arrays import Array, Parameters
from tellapart.core.design import Design
from tellapart.core.randomness import systematic
from tellapart.inference.belief import Belief
from tellapart.inference.likelihood import Evidence, Likelihood
from tellapart.inference.linear import LOG_ZERO
from tellapart.inference.nuisance import cells_of_interest, in_cells
from tellapart.inference.weights import log_sum
from tellapart.tasks.analysis import Analysis
from tellapart.tasks.outcomes import Outcomes


class Thinned(Belief):
    """A posterior's thinned points, standing in for a prior."""

    def __init__(self, tracker: Tracker, probability: float) -> None:
        super().__init__(replace(tracker.belief.model, probability=probability), None)
        self.tracker = tracker

    def draw(self, count: int, rng: np.random.Generator) -> Parameters:
        picks = systematic(self.tracker.thinned_weight, count, rng.random())
        return {name: values[picks] for name, values in self.tracker.thinned_theta.items()}

    def evidence(self, likelihood: Likelihood, level: int) -> Evidence:
        theta = self.tracker.thinned_theta
        return self.summed(likelihood.shared(theta), theta, self.tracker.thinned_weight)

    def summed(self, blocks: Iterable[Array], theta: Parameters, weight: Array) -> Evidence:
        """From log likelihoods [data sets, points] at weighted points."""
        from tellapart.inference.sums import sum_blocks

        log_weight = np.log(weight)
        if self.model.has_nuisance:
            cells = cells_of_interest(theta, weight, self.model.of_interest)
            blocks, log_weight = in_cells(blocks, weight, cells)
        return Evidence(*sum_blocks(blocks, log_weight)[:2])


class PosteriorAnalysis(Analysis):
    """The models that are still possible, as the data so far leave them."""

    beliefs: Sequence[Thinned]

    def thinned_afresh(self, points: int) -> "PosteriorAnalysis":
        new = [Thinned(b.tracker.thinned_afresh(points), b.model.probability) for b in self.beliefs]
        return PosteriorAnalysis(self.task, new)

    def table(self, columns: Sequence[Evidence], design: Design) -> Outcomes:
        """From each model's evidence, with rows that each count once."""
        log_evidence = np.array([each.log_evidence for each in columns])
        gain = np.array([each.gain for each in columns])
        return Outcomes(self.task, self.beliefs, design, 0, None, log_evidence, gain)


def pooled(table: Outcomes, count: int) -> Outcomes:
    """The table with weights for rows of which each model gave `count` (Veach's balance heuristic).

    Once one model leads, a design's worth lies in outcomes that only its rivals often give.
    """
    # Only ratios of evidence matter, and those keep enough digits in the quicker single precision.
    top = np.maximum(table.log_evidence.max(axis=0), LOG_ZERO)
    log_ratios = (table.log_evidence - top).astype(np.float32)
    return replace(
        table,
        given_log_evidence=log_ratios,
        given_gain=table.gain,
        # The floor is for a row that no node explains, which then counts for nothing.
        log_multiplicity=-np.maximum(log_sum(log_ratios), 0) - math.log(count),
    )
