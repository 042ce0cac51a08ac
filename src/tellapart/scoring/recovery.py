"""The recovery matrix: how often each model wins when each generated the data."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.estimate import Method
from tellapart.core.randomness import Stream
from tellapart.core.workers import spread
from tellapart.scoring.estimates import FINEST, settle_level
from tellapart.scoring.scorer import Scorer, chunk_size, simulated_table
from tellapart.scoring.utilities import UTILITIES, share_of_wins
from tellapart.tasks.outcomes import Analysis

_ROWS = 10_000
_TOLERANCE = 5e-4


@dataclass(frozen=True)
class Recovery:
    models: list[str]
    chances: Array
    """[generating model, winning model]"""
    se: Array
    method: Method


def recovery_matrix(analysis: Analysis, design: Design, stream: Stream) -> Recovery:
    scorer, models = Scorer(analysis, UTILITIES["recovery"]), analysis.generating
    names = [analysis.models[model].name for model in models]
    if not analysis.lower_bound and (exact := _enumerated(analysis, design)):
        return Recovery(names, *exact, "exact")
    level, _, inner = settle_level(scorer, design, 0.002, stream)
    size = chunk_size(analysis, design)
    work = partial(_simulated, analysis, design, level, size, stream)
    parts = spread(work, range(-(-_ROWS // size)), "Recovering models")
    chances, rows = np.mean(parts, axis=0), size * len(parts)
    error = np.sqrt((chances * (1 - chances) + 1 / rows) / rows + inner**2)
    return Recovery(names, chances, error, "simulation")


def _enumerated(analysis: Analysis, design: Design) -> tuple[Array, Array] | None:
    """The chances on ever finer nodes, and their last change. None if that is too costly."""
    found, last, models = None, None, analysis.generating
    for level in range(1, FINEST):
        if (table := analysis.task.enumerate(analysis, design, level, 1.0, 1e-11)) is None:
            break
        chances = np.exp(table.log_evidence[models] + table.log_multiplicity)
        chances = chances @ share_of_wins(table.log_posterior[models]).T
        if analysis.is_closed_form(design):
            return chances, np.zeros_like(chances)
        if last is not None:
            found = chances, np.abs(chances - last)
            if level > 2 and found[1].max() < _TOLERANCE:
                break
        last = chances
    return found


def _simulated(
    analysis: Analysis, design: Design, level: int, size: int, stream: Stream, chunk: int
) -> Array:
    table = simulated_table(analysis, design, level, size, (*stream, chunk))
    wins = share_of_wins(table.log_posterior[analysis.generating])
    return wins.reshape(len(wins), -1, size).mean(axis=2).T
