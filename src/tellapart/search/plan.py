"""How a search scores designs: by formula, by enumeration or by simulation."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import Stream
from tellapart.inference.belief import Unidentified
from tellapart.scoring.draws import FIRST_ROWS, Draws
from tellapart.scoring.estimates import exact_score, settle_level
from tellapart.scoring.scorer import Scorer, chunk_size, prepare
from tellapart.scoring.utilities import Utility
from tellapart.study import Study
from tellapart.tasks.analysis import Analysis, NoiseFree

EXACT_SECONDS = 4e-3
_FIT_SECONDS = 2e-3
_POLYNOMIAL_SECONDS = 2e-4
"""The usual cost of an enumeration, of fitting the only outcome, and of a polynomial."""
_MOST_EFFORT = 0.06
"""Rough seconds for the slowest enumeration that is still quicker than searching through noise."""
_HEADROOM = 2
"""A design may cost this many times what the probes were allowed, and is otherwise simulated."""
_NEGLIGIBLE = 3e-3
"""The probability of the rarest outcomes that a search may leave out."""
_TOLERANCE = 1e-3
"""For the nodes. Their error is much the same in neighbouring designs, so it spares the ranks."""
_USUAL_ERRORS = 1.2
"""The same for a simulation, as a multiple of the error of a final score."""
_SCHEDULE_SLACK = 2
"""Schedules gain more from rows than from nodes. With more, a climb seeks out the nodes' error."""
_FINEST = 4
"""No finer level of nodes moves an optimum."""
_AMPLE_ROOM, _LEAST_EFFORT = 0.1, 0.3
"""If an ordinary design is within this share of the ceiling, there is less to gain and less noise,
so a search's rows fall in proportion, down to the second share."""


@dataclass(frozen=True)
class Plan:
    """A way to score designs, on nodes of one level. Without `exact` it is simulation."""

    scorer: Scorer
    level: int
    seconds: float
    """Roughly, for one exact value or one simulated row."""
    exact: Callable[[Design], float] | None = None
    effort: float = 1.0
    """The share of the usual rows that a search needs."""


def make_plan(
    study: Study,
    utility: Utility,
    probes: Sequence[Design],
    stream: Stream,
    affordable: float,
    allowed: float,
) -> Plan:
    """The cheapest that is accurate enough on these designs, which stand for the study's space.

    `affordable` is the rough seconds that each exact value may take, and `allowed` is those of all
    the simulations.
    """
    scorer = Scorer(_analysis(study, utility, probes, stream), utility)
    usable = [design for design in probes if _is_identified(scorer, design)] or probes
    plain, rich = usable[0], usable[-1]
    if any(scorer.at(design).is_infinite(design) for design in (plain, rich)):
        require_finite(utility, math.inf)
    if scorer.analysis.is_certain:
        return Plan(scorer, 0, _FIT_SECONDS, partial(_only_outcome, scorer))
    if not scorer.leaves_out_nuisance and (
        polynomial := scorer.analysis.polynomial(rich, scorer.terms)
    ):
        return Plan(scorer, 0, _POLYNOMIAL_SECONDS, polynomial)
    effort = min(affordable, _MOST_EFFORT)
    # A budget allows designs with far more outcomes than these have.
    if not study.task.budget and (level := _exact_level(scorer, usable, effort)) is not None:
        exact = partial(_enumerate, scorer, level, _HEADROOM * effort, stream)
        return Plan(scorer, level, EXACT_SECONDS, exact)
    level, value = _simulated_level(scorer.at(plain), plain, stream, allowed)
    seconds = max(scorer.cost(design, level) for design in usable)
    if not utility.ceiling:
        return Plan(scorer, level, seconds)
    room = 1 - value / utility.ceiling(study.probabilities)
    return Plan(scorer, level, seconds, effort=float(np.clip(room / _AMPLE_ROOM, _LEAST_EFFORT, 1)))


def simulate(scorer: Scorer, level: int, count: int, stream: Stream, design: Design) -> Array:
    """Each row's value, or -inf if the design cannot be scored."""
    try:
        return scorer.at(design).sample(design, level, count, stream)
    except Unidentified:
        return np.full(count, -np.inf)


def require_finite(utility: Utility, values: Array | float) -> None:
    """Refuse to rank designs by a utility that is infinite for some."""
    if np.isposinf(values).any():
        raise TellapartError(
            f"{utility.name} is infinite for some designs, where an outcome can rule out every "
            "rival, so it cannot rank them. Use information"
        )


def _analysis(study: Study, utility: Utility, probes: Sequence[Design], stream: Stream) -> Analysis:
    # Noise adds to a squared error at every distinct point, and so would scatter a budget.
    if utility.is_squared_error and study.task.budget:
        return NoiseFree.for_designs(study.task, study.models, probes)
    return prepare(study, probes, stream)


def _is_identified(scorer: Scorer, design: Design) -> bool:
    return scorer.at(design) is scorer or simulate(scorer, 0, 1, (0,), design)[0] > -math.inf


def _exact_level(scorer: Scorer, probes: Sequence[Design], effort: float) -> int | None:
    """None if enumeration would be too slow for a search."""
    level = 0
    rich = probes[-1]
    for design in (rich, probes[0]):
        found = exact_score(scorer.at(design), design, _TOLERANCE, effort, _NEGLIGIBLE)
        if found is None:
            return None
        level = max(level, found.level - 1)
    if not all(scorer.at(each).exact(each, level, effort, _NEGLIGIBLE) for each in probes[1:-1]):
        return None
    # Finer nodes place the optimum better, so take them while they are nearly free.
    while level < _FINEST and scorer.at(rich).exact(rich, level + 1, EXACT_SECONDS, _NEGLIGIBLE):
        level += 1
    return level


def _simulated_level(
    scorer: Scorer, design: Design, stream: Stream, allowed: float
) -> tuple[int, float]:
    """The level, and the design's rough value."""
    if scorer.utility.heavy_tailed:
        raise TellapartError(
            f"{scorer.utility.name} cannot be optimised here: this study is too large to "
            "enumerate, and data sets too rare to simulate dominate the mean. "
            "Use information or log_bayes_factor"
        )
    draws = Draws(scorer, design, stream)
    rough = draws(1, FIRST_ROWS).values
    require_finite(scorer.utility, rough)
    tolerance = _USUAL_ERRORS * scorer.usual_error(rough.mean())
    if scorer.analysis.task.sets_every_trial:
        tolerance *= _SCHEDULE_SLACK
    # Nodes need be no finer than the noise that all the search's rows together would leave.
    noise = rough.std() * math.sqrt(scorer.cost(design, 1) / allowed)
    tolerance = max(tolerance, noise)
    return settle_level(draws, tolerance)[0], rough.mean()


def _enumerate(scorer: Scorer, level: int, effort: float, stream: Stream, design: Design) -> float:
    """A design that would take over `effort` seconds is simulated for that long instead."""
    try:
        found = scorer.at(design).exact(design, level, effort, _NEGLIGIBLE)
    except Unidentified:
        return -math.inf
    if found:
        return found[0]
    rows = min(effort / scorer.cost(design, level), chunk_size(scorer.analysis, design))
    return simulate(scorer, level, math.ceil(rows), stream, design).mean()


def _only_outcome(scorer: Scorer, design: Design) -> float:
    return simulate(scorer, 0, 1, (0,), design).item()
