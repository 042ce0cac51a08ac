"""A design's worth in participants.

The people needed to measure a model's share go inversely as one person's Fisher information about
it. So the ratio of two designs' information is about the ratio of the people that they need.
"""

import math
from typing import NamedTuple

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.estimate import Estimate
from tellapart.core.randomness import Stream
from tellapart.inference.weights import relative
from tellapart.scoring.draws import Draws
from tellapart.scoring.estimates import Score
from tellapart.scoring.scorer import Scorer
from tellapart.scoring.utilities import UTILITIES

MAJORITY = 0.75
"""The share at which the information is taken, which is also the one that `power` supposes."""

_LEAST_LEVEL = 2
"""Of nodes. The errors of coarser ones would pass for information."""
_EFFORT = 0.1
"""Rough seconds for an enumeration, past which outcomes are simulated."""
_NEGLIGIBLE = 1e-4
"""The probability of the rarest outcomes, which an enumeration may leave out."""
_ROWS = (1500, 10_000)
"""From each model. The fewer give a ratio to about 3%."""
_SECONDS = 0.1
"""What more than the fewest rows may take."""
_NO_INFORMATION = 1e-9
"""So little is only rounding."""


class ShareInformation(NamedTuple):
    """One person's Fisher information about a share, for the model that makes it least."""

    estimate: Estimate
    sample: Array
    """Independent values whose mean it is. Empty if it was enumerated."""

    def over(self, other: "ShareInformation") -> Estimate | None:
        """The ratio, whose error allows for shared random numbers. None if either may be 0."""
        both = self.estimate, other.estimate
        if any(each.value <= 2 * each.se + _NO_INFORMATION for each in both):
            return None
        variance = sum((each.se / each.value) ** 2 for each in both)
        if shared := min(len(self.sample), len(other.sample)):
            covariance = np.cov(self.sample[:shared], other.sample[:shared])[0, 1]
            covariance /= max(len(self.sample), len(other.sample))
            variance -= 2 * covariance / (both[0].value * both[1].value)
        ratio = both[0].value / both[1].value
        method = both[0].method if both[0].method == both[1].method else "simulation"
        return Estimate(ratio, ratio * math.sqrt(max(variance, 0)), method)


def share_information(score: Score, design: Design, stream: Stream) -> ShareInformation:
    """By enumeration where that is cheap, or else from the data sets that gave the `score`."""
    analysis = score.scorer.analysis
    level = max(score.level, _LEAST_LEVEL)
    table = analysis.enumerate(design, level, _EFFORT, _NEGLIGIBLE)
    if table is not None:
        chances = table.chances[analysis.generating]
        value = float(_terms(chances).sum(axis=1, dtype=float).min())
        # No outcome's term is above the sum of its chances over the rivals' share.
        error = abs(table.left_out) * len(chances) / (1 - MAJORITY)
        return ShareInformation(Estimate(value, error, "exact"), np.empty(0))
    log_evidence = score.log_evidence
    is_fine = level == score.level or analysis.is_closed_form(design)
    if log_evidence is None or not log_evidence.size or not is_fine:
        rows = int(np.clip(_SECONDS / analysis.cost(design, level, fits=False), *_ROWS))
        rows = min(rows, len(score.sample) or rows)
        scorer = Scorer(analysis, UTILITIES["information"])
        log_evidence = Draws(scorer, design, stream)(level, rows).log_evidence
    # Rows come from each model equally often, so the models' mean evidence weighs them.
    evidence = relative(np.maximum(log_evidence.T.astype(float), np.finfo(float).min)).T
    terms = (_terms(evidence) / evidence.mean(axis=0)).mean(axis=1)
    least = terms[terms.mean(axis=1).argmin()]
    error = float(least.std()) / math.sqrt(len(least))
    return ShareInformation(Estimate(float(least.mean()), error, "simulation"), least)


def _terms(own: Array) -> Array:
    """From each model's evidence [models, ...]: the squared score times the mixture's density."""
    rivals = (own.sum(axis=0) - own) / (len(own) - 1)
    return (own - rivals) ** 2 / (MAJORITY * own + (1 - MAJORITY) * rivals)
