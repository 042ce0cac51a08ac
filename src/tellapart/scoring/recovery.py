"""The recovery matrix: how often each model wins when each generated the data."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.estimate import Method
from tellapart.inference.odds import log_posterior
from tellapart.scoring.draws import Draws
from tellapart.scoring.estimates import Score, refinements, settle
from tellapart.scoring.scorer import Scorer
from tellapart.scoring.utilities import UTILITIES, share_of_wins

_SECONDS = 3.0
"""What one set of simulations may take, by the tasks' rough costs."""
_TOLERANCE = 5e-4
"""For an enumeration."""
_INNER = 0.007
"""The error that the nodes may leave in a simulated cell."""
_ROWS = (1000, 10_000)
"""From each model, for errors of at most 0.016 and 0.005 in a cell."""
_NEGLIGIBLE = 1e-11
"""The probability left out of an enumeration, which is too little to need counting as error."""


@dataclass(frozen=True)
class Recovery:
    """The recovery matrix, also called the confusion matrix (Wilson and Collins 2019).

    Attributes
    ----------
    models : list of str
        The models of positive probability, which label both axes.
    chances : ndarray
        [generating model, winning model]. The winner has the highest posterior probability.
    se : ndarray
        The standard error of each chance.
    method : {"exact", "simulation"}
        Whether the outcomes were enumerated.
    """

    models: list[str]
    chances: Array
    se: Array
    method: Method


def recovery_matrix(score: Score) -> Recovery:
    """By enumeration where that is cheap, and otherwise from the data sets that gave a score."""
    draws = score.draws
    assert draws is not None
    analysis, design = draws.scorer.analysis, draws.design
    names = [analysis.models[model].name for model in analysis.generating]
    scorer = Scorer(analysis, UTILITIES["recovery"])
    if exact := _enumerated(scorer, design):
        return Recovery(names, *exact, "exact")
    first = score.level if len(score.sample) else 0
    if "log_evidence" not in draws.scorer.utility.needs or draws.scorer.leaves_out_nuisance:
        draws, first = Draws(scorer, design, draws.stream), 0
    # Every cell must settle: their mean hardly moves while nodes trade one error for another.
    level, move, inner = settle(scorer, design, _INNER, partial(_wins, draws), _SECONDS, first)
    rows = int(np.clip(_SECONDS / scorer.cost(design, level), *_ROWS))
    wins = _wins(draws, level, rows)
    chances, rows = (wins.mean(axis=-1) + move).clip(0, 1), wins.shape[-1]
    error = np.sqrt((chances * (1 - chances) + 1 / rows) / rows + inner**2)
    return Recovery(names, chances, error, "simulation")


def _enumerated(scorer: Scorer, design: Design) -> tuple[Array, Array] | None:
    """The chances and their errors. None if that is too costly."""
    analysis = scorer.analysis

    def exact(level: int) -> tuple[Array, float] | None:
        table = analysis.enumerate(design, level, effort=1.0, negligible=_NEGLIGIBLE)
        if table is None:
            return None
        chances = np.exp(table.log_evidence[analysis.generating] + table.log_multiplicity)
        return chances @ share_of_wins(table.log_posterior[analysis.generating]).T, 0.0

    found = None
    for _, chances, errors in refinements(scorer, design, _TOLERANCE, exact):
        found = chances, errors
        if errors.max() < _TOLERANCE:
            break
    return found


def _wins(draws: Draws, level: int, count: int) -> Array:
    """[generating model, winning model, rows], for at least `count` rows."""
    analysis = draws.scorer.analysis
    log_evidence = draws(level, count, "Recovering models").log_evidence
    by_row = log_evidence.reshape(len(log_evidence), -1)
    wins = share_of_wins(log_posterior(by_row, analysis.probabilities[analysis.generating]))
    return wins.reshape(log_evidence.shape).swapaxes(0, 1)
