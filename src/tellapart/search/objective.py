"""What a search maximises: a utility, made ready once to score many designs."""

import math
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.progress import announce
from tellapart.core.randomness import Stream, generator
from tellapart.core.workers import spread
from tellapart.scoring.scorer import chunk_size
from tellapart.scoring.utilities import Utility
from tellapart.search.plan import EXACT_SECONDS, Plan, make_plan, require_finite, simulate
from tellapart.search.starts import typical_designs
from tellapart.study import Study
from tellapart.tasks.space import Space

SECONDS = 25.0
"""What a search may spend on simulation at an effort of 1, by the tasks' rough costs."""
_OVERRUN = 2
"""A search that cannot know its own length stops at this many times `SECONDS`."""
_EVALUATIONS_A_COORDINATE = 1500
_SECONDS_A_COORDINATE = 0.8
"""An exact search needs no more than either to settle."""
_ROWS_A_COORDINATE = 70_000
"""Leaves a simulated search about 0.002 nats from the best design."""
_CLASSIFIER_NOISE = 10
"""A classifier's rows are scored only under the model that made them, so more are needed."""
_LEAST_ROWS = (8, 48)
_OVERHEAD_SECONDS = 0.03
"""With under 48 rows for a design the time goes on overheads, unless the rows take this long."""
_LEAST_TRIALS = 5000
"""In a batch. A learner is not compiled for fewer, and then takes longer."""
_FULL_SAMPLER, _LEAST_SAMPLER = 10, 0.15
"""A sampler keeps its size down to a tenth of the effort, and never less than this share of it."""
_WORTH_SENDING = 2e-3
"""Seconds. A quicker evaluation is not sent to a worker."""


class Objective:
    """Scores batches of designs, either exactly or on random numbers that the batch shares.

    Attributes
    ----------
    allowance : int
        What a search should spend in all: evaluations where they are exact, and otherwise
        simulated rows. It is a count, so a seed gives the same search on any machine.
    limit : float
        What it must not spend, in the same units.
    seconds : float
        The rough cost of one such unit.
    probes : list of Design
        A few designs that stand for the whole space.
    """

    def __init__(
        self, study: Study, utility: Utility, spaces: Sequence[Space], stream: Stream, effort: float
    ) -> None:
        self.stream, self.effort = stream, effort
        self.spent = self.batches = 0
        self.probes = [design for space in spaces for design in typical_designs(space)]
        size = sum(space.richest().size for space in spaces)
        evaluations = _SECONDS_A_COORDINATE * size / EXACT_SECONDS
        affordable = _OVERRUN * SECONDS / evaluations
        self.plan = make_plan(
            study, utility, self.probes, (*stream, 0), affordable, effort * SECONDS
        )
        self.is_exact = self.plan.exact is not None
        self.seconds = self.plan.seconds
        self.allowance = int(effort * self._usual_allowance(study, size))
        self.limit = _OVERRUN * SECONDS * max(1, effort) / self.seconds
        compiled = _LEAST_TRIALS // self.probes[0].total_trials + 1
        rows = _OVERHEAD_SECONDS / self.seconds
        if study.task.goes_by_trial and not self.is_exact:
            rows = max(rows, math.ceil(compiled / len(study.models)))
        self.least_rows = int(np.clip(rows, *_LEAST_ROWS))
        if study.task.sets_every_trial:
            self.least_rows = max(self.least_rows, compiled)
        self.is_instant = self.is_exact and self.seconds < _WORTH_SENDING
        self._known: dict[object, float] = {}

    def __call__(self, space: Space, points: Sequence[Array] | Array, count: int = 1) -> Array:
        """The value at each point, from `count` rows unless exact. Ruled-out ones are -inf."""
        return self.sample([space.decode(x) for x in points], count).mean(axis=1)

    def sample(
        self, designs: Sequence[Design | None], count: int, batch: int | None = None
    ) -> Array:
        """[designs, rows], with one row if exact. Each batch has fresh random numbers."""
        distinct = {design.key: design for design in designs if design is not None}
        if exact := self.plan.exact:
            found = self._exact(exact, distinct)
        else:
            found = self._simulated([*distinct.values()], count, batch)
        announce("Searching", self.spent / max(self.allowance, 1))
        require_finite(self.plan.scorer.utility, found)
        by_key = dict(zip(distinct, found, strict=True))
        ruled_out = np.full(found.shape[1], -np.inf)
        return np.array([ruled_out if d is None else by_key[d.key] for d in designs])

    def rows(self, share: float, scores: float) -> int:
        """The rows for each of this many scores, which together have a share of the allowance."""
        return max(self.least_rows, int(share * self.allowance / scores))

    def at_least(self, count: int, scores_each: float = 0) -> int:
        """Steps or particles that a sampler takes beyond its allowance, but within the limit."""
        share = _FULL_SAMPLER * self.effort
        if scores_each and not self.is_exact:
            share = min(share, self.limit / (count * scores_each * self.least_rows))
        return int(count * np.clip(share, _LEAST_SAMPLER, 1))

    def part(self, share: float) -> "Objective":
        """For a search within a search: a share of the allowance, and random numbers of its own."""
        self.batches += 1
        part = copy(self)
        part.stream = (*self.stream, self.batches, 0)
        part.allowance = math.ceil(share * self.allowance)
        part.spent = 0
        return part

    def generator(self) -> np.random.Generator:
        """Fresh random numbers for a search's own choices."""
        self.batches += 1
        return generator((*self.stream, self.batches))

    def _usual_allowance(self, study: Study, size: int) -> float:
        if self.is_exact:
            seconds = min(SECONDS, _SECONDS_A_COORDINATE * size)
            return min(_EVALUATIONS_A_COORDINATE * size, seconds / self.seconds)
        rows = _ROWS_A_COORDINATE * size
        if not study.has_likelihoods:
            rows *= _CLASSIFIER_NOISE
        return self.plan.effort * min(rows, SECONDS / self.seconds)

    def _exact(self, exact: Callable[[Design], float], designs: Mapping[Any, Design]) -> Array:
        new = {key: design for key, design in designs.items() if key not in self._known}
        mapper = map if self.is_instant else spread
        self._known.update(zip(new, mapper(exact, [*new.values()]), strict=True))
        self.spent += len(new)
        return np.reshape([self._known[key] for key in designs], (-1, 1))

    def _simulated(self, designs: Sequence[Design], count: int, batch: int | None) -> Array:
        self.batches += 1
        chunks = -(-count // chunk_size(self.plan.scorer.analysis, self.probes[-1]))
        work = partial(_chunk, self.plan, count // chunks, (*self.stream, batch or self.batches))
        parts = spread(work, [*product(designs, range(chunks))])
        found = np.reshape(parts, (-1, chunks * (count // chunks)))
        self.spent += found.size
        return found


def _chunk(plan: Plan, count: int, stream: Stream, item: tuple[Design, int]) -> Array:
    design, number = item
    return simulate(plan.scorer, plan.level, count, (*stream, number), design)
