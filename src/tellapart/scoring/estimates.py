"""Refine a design's score until its error is small enough, and say what that error is."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.estimate import Estimate
from tellapart.core.randomness import Stream
from tellapart.scoring.controls import Controls
from tellapart.scoring.draws import FIRST_ROWS, Draws
from tellapart.scoring.scorer import Scorer

MOST_ROWS = 50_000_000
"""Simulated data sets for each model."""
FINEST = 14
"""The last level of nodes."""
_EXACT_ENOUGH = 8e-5
"""The error of an exact value, which is promised to 1e-4."""
_NEGLIGIBLE = 1e-4
"""The probability of the rarest outcomes that an enumeration to that error may leave out."""
_ROUNDING = 1e-6
"""Sums over nodes hold about seven digits, which is all that a large value can have."""
_FASTEST_FALL = 4
"""One small change between levels can be luck, so an error falls by at most this factor."""
_STILL_TO_COME = 0.7
"""All further levels together move a value by less than this share of the last move."""
_INNER_SHARE = 0.7
"""Of a simulation's standard error, for the inner integrals: just under half of the variance."""
_SPARE = 1.03
"""Rows drawn for each one that seems needed, so that a second round seldom is."""
_MARGIN = 1.5
"""In variance, so that an error which a refusal suggests is not refused in turn."""
_LEAST_ROWS, _PATIENT_SECONDS = (500, 2000), 2.0
"""The fewest rows whose error can be trusted. The greater is taken unless it would take longer.

An error that is some times the usual one needs so many times fewer, since an outcome that was never
seen can shift a mean in inverse proportion to the rows.
"""
_MOST_FREE_ROWS, _FREE_SECONDS = 40_000, 0.25
"""The most that are added while time is free."""
_COMPARED_ROWS = (400, 2000)
_COMPARING_SECONDS = 1.0
"""To accept a level: rows for each model and for all together, unless they take longer."""
_MORE_ROWS = 4
"""Rows grow by this factor on the way there, so that a level far too coarse is soon left."""
_UNLIKE = 0.5
"""Two levels are far apart if their differences have this share of the values' own sd."""
_MOST_COMPARED = 4000
"""Where noise hides the move, the rows double until they pass this count."""
_SECONDS_A_LEVEL = 20


@dataclass(frozen=True)
class Score:
    """An estimate, with what it takes to compare it with another from the same stream."""

    scorer: Scorer
    estimate: Estimate
    level: int
    sample: Array
    target: float = math.inf
    """The standard error that a simulation aimed for."""
    log_evidence: Array | None = None
    """Of the first rows of `sample`, as in `Sample`."""
    draws: Draws | None = None
    """The simulated data sets that `score` weighed, or would have."""

    def minus(self, other: "Score") -> Estimate:
        """The difference, whose error allows for the random numbers that both scores share."""
        mine, theirs = self.estimate, other.estimate
        method = mine.method if mine.method == theirs.method else "simulation"
        variance = mine.se**2 + theirs.se**2
        both = min(len(self.sample), len(other.sample))
        if both and math.isfinite(variance):
            covariance = np.cov(self.sample[:both], other.sample[:both])[0, 1]
            variance -= 2 * covariance / max(len(self.sample), len(other.sample))
        return Estimate(mine.value - theirs.value, math.sqrt(max(variance, 0)), method)


def score(
    scorer: Scorer, design: Design, stream: Stream, se: float | None = None, stage: str = ""
) -> Score:
    """By enumeration where that is cheap and as accurate as asked, and otherwise by simulation."""
    tolerance = min(se or math.inf, _EXACT_ENOUGH)
    # Leaving out the rarest outcomes is quicker, but would spoil a more exact answer.
    rough = tolerance == _EXACT_ENOUGH and not scorer.is_closed_form(design)
    # Near a threshold, the least error in an outcome's evidence gains or loses its whole chance.
    rough &= scorer.utility.threshold is None
    negligible = _NEGLIGIBLE if rough else 0.0
    found = exact_score(scorer, design, tolerance, effort=1.0, negligible=negligible)
    draws = Draws(scorer, design, stream)
    if not (found and found.estimate.se <= (se or scorer.usual_error(found.estimate.value))):
        draws = Draws(scorer.piloted(design, se), design, stream)
        found = simulated_score(draws, se, stage)
    return replace(found, draws=draws)


def exact_score(
    scorer: Scorer, design: Design, tolerance: float, effort: float, negligible: float
) -> Score | None:
    """Refine the nodes until the value settles. None if no enumeration is affordable."""
    exact = partial(scorer.exact, design, effort=effort, negligible=negligible)
    found = None
    for level, value, error in refinements(scorer, design, tolerance, exact):
        found = Score(scorer, Estimate(value, float(error), "exact"), level, np.empty(0))
        # A utility with no ceiling has no natural unit, so a small one needs a relative error.
        scale = 1.0 if scorer.utility.ceiling else np.clip(abs(value), _ROUNDING, 1.0)
        if error <= max(tolerance * scale, _ROUNDING * (abs(value) - 1)):
            break
    return found


def refinements(
    scorer: Scorer,
    design: Design,
    tolerance: float,
    exact: Callable[[int], tuple[Any, float] | None],
) -> Iterator[tuple[int, Any, Array]]:
    """Each level, the values on its nodes, and their errors, for as long as `exact` gives any.

    It takes a level, and gives the values and the probability that was left out of them.
    """
    closed_form = scorer.is_closed_form(design)
    last, before = None, np.array(tolerance)
    first = 1 if tolerance > _NEGLIGIBLE else 2
    for level in range(first, FINEST):
        found = exact(level)
        if found is None:
            return
        values, left_out = found
        missed = abs(left_out) * np.maximum(1, values) if left_out else np.zeros(np.shape(values))
        if closed_form:
            yield level, values, missed
        elif last is not None:
            with np.errstate(invalid="ignore"):
                change = np.where(values == last, 0.0, np.abs(values - last))
            least = np.maximum(before / _FASTEST_FALL, scorer.analysis.roughness(level))
            yield level, values, np.maximum(change, least) + missed
            before = change
        last = values


def simulated_score(draws: Draws, se: float | None, stage: str = "") -> Score:
    """Nested Monte Carlo (Ryan 2003), whose inner integrals' bias is corrected by a finer level.

    The correction is the mean difference between two levels, on the same data sets.
    """
    scorer, design = draws.scorer, draws.design
    pilot = draws(1, FIRST_ROWS).values
    if not np.isfinite(pilot).all() or scorer.is_infinite(design):
        return Score(scorer, Estimate(math.inf, 0.0, "simulation"), 1, np.empty(0))
    if scorer.utility.heavy_tailed:
        level = settle_level(draws, math.inf)[0] + 2
        sample = draws(level, _affordable(scorer, design, level), stage).values
        return Score(scorer, Estimate(float(sample.mean()), math.inf, "simulation"), level, sample)
    target = se or scorer.usual_error(pilot.mean())
    # Coarse nodes can inflate the pilot's variance, so it only spares the wait for a tiny error.
    laxity = target / scorer.usual_error(pilot.mean())
    if laxity < 1:
        _require_reachable(pilot.var() / target**2, target)
    level, correction, inner = settle_level(draws, _INNER_SHARE * target)
    allowed = max(target**2 - inner**2, target**2 / 2)
    sample, log_evidence = np.empty(0), None
    wanted: float = _affordable(scorer, design, level, max(laxity, 1))
    controls = Controls(draws)
    while len(sample) < wanted:
        _require_reachable(wanted, target)
        count = math.ceil(_SPARE * wanted if len(sample) else wanted)
        more = draws(level, count, stage, len(sample))
        if not len(sample):
            log_evidence = more.log_evidence
        if not np.isfinite(more.values).all():
            return Score(scorer, Estimate(math.inf, 0.0, "simulation"), level, np.empty(0))
        sample = np.append(sample, controls.adjusted(more.values, len(sample)))
        variance = sample.var(ddof=1)
        if scorer.utility.ceiling:
            # An outcome that was never seen could still shift a bounded mean by about 1 / n.
            variance += 1 / len(sample)
        wanted = variance / allowed
    error = math.sqrt(variance / len(sample) + inner**2)
    estimate = Estimate(float(sample.mean() + correction), error, "simulation")
    return Score(scorer, estimate, level, sample, target, log_evidence)


def settle_level(draws: Draws, tolerance: float) -> tuple[int, float, float]:
    """As `settle`, for the utility."""
    level, move, error = settle(
        draws.scorer, draws.design, tolerance, lambda level, count: draws(level, count).values
    )
    return level, float(move), float(error)


def settle(
    scorer: Scorer,
    design: Design,
    tolerance: float,
    sample: Callable[[int, int], Array],
    seconds: float = _SECONDS_A_LEVEL,
    level: int = 0,
) -> tuple[int, Array, Array]:
    """From `level` on, the first whose error, judged by the next on the same data, is tolerable.

    `sample(level, count)` has rows on its last axis. Returns that level, how far the next moves
    each mean, and the error left after that move. No level takes much over `seconds`.
    """
    if scorer.is_closed_form(design):
        return 0, np.zeros(()), np.zeros(())

    each, together = _COMPARED_ROWS
    usual = max(each, together // len(scorer.analysis.generating))
    sample = cache(sample)
    count = FIRST_ROWS
    while True:
        coarse, fine = sample(level, count), sample(level + 1, count)
        with np.errstate(invalid="ignore"):
            moves = np.where(fine == coarse, 0.0, fine - coarse)
            move, scatter = moves.mean(axis=-1), moves.std(axis=-1)
            are_unlike = scatter.max() > _UNLIKE * fine.std(axis=-1).max()
            laxity = np.fmax(1, tolerance / _INNER_SHARE / scorer.usual_error(fine.mean()))
        noise = scatter / math.sqrt(moves.shape[-1])
        cost = scorer.cost(design, level + 1)
        trusted = np.clip(_COMPARING_SECONDS / laxity / cost, FIRST_ROWS, max(each, usual / laxity))
        trusted = 2 ** round(math.log2(trusted))  # As chunks of rows double.
        is_last = level == FINEST or scorer.cost(design, level + 2) * trusted > seconds
        to_come = np.maximum(_STILL_TO_COME * np.abs(move), scorer.analysis.roughness(level + 1))
        error = np.hypot(to_come, noise)
        # The greatest of n normal errors is about sqrt(2 log n) of them.
        by_chance = noise.max() * math.sqrt(1 + 2 * math.log(move.size))
        is_biased = to_come.max() > tolerance + by_chance
        is_too_coarse = (is_biased or (are_unlike and noise.max() > tolerance)) and not is_last
        is_only_noise = np.abs(move).max() < by_chance and noise.max() < 2 * tolerance
        most = min(_MOST_COMPARED if is_only_noise else usual, seconds / (2 * cost))
        if count < trusted and not is_too_coarse:
            count = min(_MORE_ROWS * count, trusted)
        elif error.max() < tolerance or is_last:
            return level, move, error
        elif moves.shape[-1] < most and not is_too_coarse:
            count = min(2 * moves.shape[-1], math.ceil(most))
        elif is_only_noise and most < usual and not is_too_coarse:
            # Finer levels could afford fewer rows still, so their noise would be no less.
            return level, move, error
        else:
            level, count = level + 1, FIRST_ROWS


def _affordable(scorer: Scorer, design: Design, level: int, laxity: float = 1) -> int:
    seconds = scorer.cost(design, level)
    least = np.clip(_PATIENT_SECONDS / seconds, *_LEAST_ROWS) / laxity
    return int(np.clip(_FREE_SECONDS / seconds, least, _MOST_FREE_ROWS))


def _require_reachable(rows: float, target: float) -> None:
    if rows > MOST_ROWS:
        least = target * math.sqrt(_MARGIN * rows / MOST_ROWS)
        raise TellapartError(
            f"a standard error of {target:g} needs about {rows:.2g} simulated data sets, over the "
            f"limit of {MOST_ROWS:,}; ask for {least:.2g} or more"
        )
