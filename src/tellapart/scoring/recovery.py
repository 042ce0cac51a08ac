"""The recovery matrix: how often each model wins when each generated the data."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.estimate import Method
from tellapart.core.randomness import Stream
from tellapart.core.workers import spread
from tellapart.scoring.estimates import refinements, settle_level
from tellapart.scoring.scorer import Scorer, chunk_size, simulated_table
from tellapart.scoring.utilities import UTILITIES, share_of_wins
from tellapart.tasks.analysis import Analysis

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
    scorer = Scorer(analysis, UTILITIES["recovery"])
    models = analysis.generating
    names = [analysis.models[model].name for model in models]
    if exact := _enumerated(analysis, design):
        return Recovery(names, *exact, "exact")
    level, _, inner = settle_level(scorer, design, 0.002, stream)
    size = chunk_size(analysis, design)
    work = partial(_simulated, analysis, design, level, size, stream)
    parts = spread(work, range(-(-_ROWS // size)), "Recovering models")
    chances = np.mean(parts, axis=0)
    rows = size * len(parts)
    error = np.sqrt((chances * (1 - chances) + 1 / rows) / rows + inner**2)
    return Recovery(names, chances, error, "simulation")


def _enumerated(analysis: Analysis, design: Design) -> tuple[Array, Array] | None:
    """The chances and their errors. None if that is too costly."""

    def exact(level: int) -> tuple[Array, float] | None:
        if (table := analysis.enumerate(design, level, 1.0, 1e-11)) is None:
            return None
        chances = np.exp(table.log_evidence[analysis.generating] + table.log_multiplicity)
        return chances @ share_of_wins(table.log_posterior[analysis.generating]).T, 0.0

    found = None
    for _, chances, errors in refinements(exact, _TOLERANCE, analysis.is_closed_form(design)):
        found = chances, errors
        if errors.max() < _TOLERANCE:
            break
    return found


def _simulated(
    analysis: Analysis, design: Design, level: int, size: int, stream: Stream, chunk: int
) -> Array:
    table = simulated_table(analysis, design, level, size, (*stream, chunk))
    wins = share_of_wins(table.log_posterior[analysis.generating])
    return wins.reshape(len(wins), -1, size).mean(axis=2).T
