"""Chances for groups, with errors from independent replicates.

Each replicate simulates participants of its own, so the spread between replicates includes the
error of that pool. It weighs them on two levels of nodes, which shows the inner integrals' error.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import Stream, generator
from tellapart.core.workers import spread
from tellapart.planning.cohort import Cohort
from tellapart.planning.groups import DRAWS, Pool, enumerated_pool, group_verdicts, simulated_pool
from tellapart.scoring.estimates import FINEST
from tellapart.tasks.analysis import Analysis

LARGEST_GROUP = 10_000

Replicate = Callable[[Sequence[int], int], Array]
"""From sizes of group and its own number to `group_verdicts`."""

_GROUPS = DRAWS // 2
"""About how many a replicate draws of each size, from each model."""
_RESAMPLES = 16
"""Of the bootstrap, which then knows its error to 20%."""
_GROUPS_A_PERSON = 2
"""In the bootstrap. More groups would be no use against the error of the people themselves."""
_PAIRED = (4, 10, 20, 40, 80)
"""Replicates on two levels, after each of which the nodes are judged."""
_ENOUGH, _MOST = 20, 40_000
_LEAST_ROWS, _ROWS = 800, 3000
"""Simulated participants in a replicate, from all the models together."""
_SECONDS = 0.02
"""What a replicate may spend on more than the least of them, by the tasks' rough costs."""
_CHEAP, _SLOWEST = 3e-5, 2e-3
"""Rough seconds for a participant from each model, past which nodes are refined no further: at
first, and once nothing else will do."""
_GRIDDED_AXES = 3
"""With more parameters, cheap nodes are never fine enough."""


@dataclass(frozen=True)
class Needed:
    """The fewest participants that reach the target power. None if none tried will do."""

    participants: int | None
    """That number."""
    low: int | None
    """The least that might do, given the errors of the powers."""
    high: int | None
    """With `low`, the same if every power were two standard errors higher or lower."""


@dataclass(frozen=True)
class Curves:
    sizes: list[int]
    values: Array
    """[sizes, cases, quantities]"""
    se: Array
    enumerated: bool

    def at(self, size: int, case: int) -> list[Any]:
        """Each quantity, followed by its error."""
        place = self.sizes.index(size), case
        return np.column_stack([self.values[place], self.se[place]]).ravel().tolist()

    def needed(self, cases: Sequence[int], target: float) -> Needed:
        """What it takes for all these cases to reach the target."""
        power = self.values[:, list(cases), 1]
        se = self.se[:, list(cases), 1]
        return Needed(*(self._crossing((power + k * se).min(axis=1), target) for k in (0, 2, -2)))

    def _crossing(self, power: Array, target: float) -> int | None:
        if not (power >= target).any():
            return None
        if (i := int(np.argmax(power >= target))) == 0:
            return self.sizes[0]
        # Between neighbouring sizes, power is all but linear on these scales.
        probits = ndtri(power[i - 1 : i + 1].clip(1e-12, 1 - 1e-12))
        root = np.interp(ndtri(target), probits, np.sqrt(self.sizes[i - 1 : i + 1]))
        return max(math.ceil(root**2 - 1e-9), self.sizes[i - 1] + 1)


@dataclass(frozen=True)
class Replicates:
    analysis: Analysis
    design: Design
    threshold: float
    target: float
    stream: Stream
    stage: str
    largest: int = _ROWS
    """The largest group whose power is in doubt."""

    def if_cheap(self, sizes: Sequence[int], se: float) -> Curves | None:
        """As `at_any_cost`, but None if that would take more than a few seconds."""
        _, is_enumerated = self._replicate_at(2)
        if is_enumerated or self.analysis.is_closed_form(self.design):
            return self.at_any_cost(sizes, se)
        axes = max(len(self.analysis.models[m].prior.axes) for m in self.analysis.generating)
        if axes > _GRIDDED_AXES or self._cost(2) > _CHEAP:
            return None
        sized, sizes = self._with_ladder(sizes)
        levels = (level for level in range(1, FINEST) if self._cost(level) <= _CHEAP)
        return next(filter(None, (sized._at_level(n, sizes, se, False) for n in levels)), None)

    def at_any_cost(self, sizes: Sequence[int], se: float) -> Curves:
        """Refine the nodes, and add replicates, until every chance has this error or less."""
        sized, sizes = self._with_ladder(sizes)
        level = 1
        while True:
            last = level == FINEST or self._cost(level + 1) > _SLOWEST
            if found := sized._at_level(level, sizes, se, last):
                return found
            level += 1

    def bootstrapped(self, cohort: Cohort, sizes: Sequence[int]) -> Curves:
        """From people who have been simulated already, with whatever error they leave."""
        replicate = partial(self._resampled, np.array([cohort.log_evidence, cohort.rough_evidence]))
        sizes = sorted({*sizes, *_ladder(replicate, self.target)})
        runs = np.array(spread(partial(replicate, sizes), range(_RESAMPLES), self.stage))
        values, variance = _summary(runs[:, 0])
        variance[..., 1:] += 1 / cohort.log_evidence.shape[1] ** 2
        return Curves(sizes, values, np.sqrt(variance + _moves(runs)[0] ** 2), enumerated=False)

    def _resampled(self, log_evidence: Array, sizes: Sequence[int], number: int) -> Array:
        rng = generator((*self.stream, number, 2))
        _, models, people = log_evidence.shape
        each = people // models
        rows = rng.integers(each, size=people) + np.arange(people) // each * each
        pool = Pool.of_mixture(log_evidence[..., rows], min(_GROUPS_A_PERSON * people, DRAWS))
        return group_verdicts(self.analysis, self.threshold, pool, sizes, rng)

    def _cost(self, level: int) -> float:
        return self.analysis.cost(self.design, level, fits=False)

    def _with_ladder(self, sizes: Sequence[int]) -> tuple["Replicates", list[int]]:
        ladder = _ladder(self._replicate_at(2)[0], self.target)
        return replace(self, largest=ladder[-1]), sorted({*sizes, *ladder})

    def _replicate_at(self, *levels: int) -> tuple[Replicate, bool]:
        used = [0] if self.analysis.is_closed_form(self.design) else list(levels)
        pool = enumerated_pool(self.analysis, self.design, used)
        return partial(self._replicate, used, pool), pool is not None

    def _replicate(
        self, levels: list[int], pool: Pool | None, sizes: Sequence[int], number: int
    ) -> Array:
        stream = (*self.stream, number)
        pool = pool or simulated_pool(self.analysis, self.design, levels, self._count, (*stream, 0))
        return group_verdicts(self.analysis, self.threshold, pool, sizes, generator((*stream, 1)))

    @cached_property
    def _count(self) -> int:
        """Participants from each model. Costly ones are fewer, but still many times a group."""
        models = len(self.analysis.generating)
        affordable = _SECONDS / self._cost(2)
        least = max(_LEAST_ROWS // models, 20 * self.largest)
        return int(min(max(affordable, least), max(500, _ROWS // models)))

    def _at_level(self, level: int, sizes: list[int], se: float, last: bool) -> Curves | None:
        """None if the nodes are too coarse.

        The first replicates show how the finer of two levels moves each value. Later ones only
        average out the simulation, so the coarser level and that move are enough for them.
        """
        replicate, enumerated = self._replicate_at(level, level - 1)
        if not (both := self._on_both_levels(partial(replicate, sizes), se, last)):
            return None
        move, noise = _moves(np.array(both))
        runs = [run[0] for run in both]
        inner = move**2 + noise**2
        # More replicates are no use against an error that the nodes leave.
        aim = max(se, math.sqrt(inner[..., 1:].max()) / 2)
        allowed = np.maximum(aim**2 - inner, aim**2 / 4)
        replicate = replicate if enumerated else self._replicate_at(level - 1)[0]
        while True:
            values, variance = _summary(np.array(runs))
            # What no group has shown could still have a chance of about one in their number.
            variance[..., 1:] += 1 / (_GROUPS**2 * len(runs))
            if len(runs) >= (needed := float((variance / allowed)[..., 1:].max())):
                values[..., 1:] = values[..., 1:].clip(0, 1)
                return Curves(sizes, values, np.sqrt(variance / len(runs) + inner), enumerated)
            numbers = range(len(runs), _affordable(1.1 * needed, se))
            more = spread(partial(replicate, sizes), numbers, self.stage)
            runs += [run[-1] + move for run in more]

    def _on_both_levels(
        self, replicate: Callable[[int], Array], se: float, last: bool
    ) -> list[Array]:
        """Enough replicates to show that the nodes leave room for `se`, or none if they do not."""
        runs: list[Array] = []
        for wanted in _PAIRED:
            runs += spread(replicate, range(len(runs), wanted), self.stage)
            move, noise = (each[..., 1:] for each in _moves(np.array(runs)))
            if not last and (np.abs(move) - 2 * noise).max() > 0.7 * se:
                return []
            if wanted >= _ENOUGH and (last or np.hypot(move, noise).max() < 0.86 * se):
                return runs
            if wanted >= _ENOUGH and noise.max() < se / 3:
                break
        return []


def quarter_octaves(most: int) -> list[int]:
    return sorted({min(most, k << shift) for k in range(1, 8) for shift in range(14)})


def _ladder(replicate: Replicate, target: float) -> list[int]:
    """Sizes a quarter of an octave apart, around where one replicate crosses the target."""
    rungs = quarter_octaves(LARGEST_GROUP)
    margin = 6 * math.sqrt(target * (1 - target) / _GROUPS) + 0.04
    low = target - margin
    high = min(target + margin, (1 + target) / 2)
    for top in (8, 64, LARGEST_GROUP):
        powers = replicate([size for size in rungs if size <= top], _MOST)[0, :, :, 1].T
        if (powers >= high).any(axis=1).all():
            break
    sizes = set()
    for power in np.maximum.accumulate(powers, axis=1):
        first, last = np.searchsorted(power, [low, high])
        sizes.update(rungs[max(first - 1, 0) : last + 2])
    return sorted(sizes)


def _summary(runs: Array) -> tuple[Array, Array]:
    """The mean and variance over replicates."""
    # Evidence that is infinite for a few participants stays so when more join them.
    infinite = np.logical_or.accumulate(~np.isfinite(runs).all(axis=0), axis=0)
    finite = np.where(infinite, 0, runs)
    return np.where(infinite, np.inf, finite.mean(axis=0)), finite.var(axis=0, ddof=1)


def _moves(runs: Array) -> tuple[Array, Array]:
    """How far the finer nodes move each value, and the error of that."""
    with np.errstate(invalid="ignore"):
        moves = np.nan_to_num(runs[:, 0] - runs[:, -1], posinf=0, neginf=0)
    return moves.mean(axis=0), moves.std(axis=0, ddof=1) / math.sqrt(len(runs))


def _affordable(replicates: float, se: float) -> int:
    if replicates > _MOST:
        least = se * math.sqrt(1.5 * replicates / _MOST)
        raise TellapartError(
            f"a standard error of {se:g} needs too many simulations; ask for {least:.2g} or more"
        )
    return math.ceil(replicates)
