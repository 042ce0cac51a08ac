"""The points, or bandit problems, among which a session chooses."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from tellapart.adaptive.region import Region
from tellapart.core.arrays import ROUNDING, Array, close_to, ranks, stride
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import Stream, generator
from tellapart.models.model import show_values

_ATTEMPTS, _PACKED_ATTEMPT = 2000, 100
"""Random stages that are tried, and the try that packs points from one end, for tight gaps."""


class Candidates:
    """A table with a row for each, and the rules on which of them may share a stage."""

    region: Region | None = None
    """From which they were scattered, if there are too many to list."""
    can_be_refined = False
    """Whether a step is one point of the region, which is quick enough to score for a search."""
    origin: Array | None = None
    """If they were picked from other candidates by `holding`, which of those they are."""
    stimulus: Sequence[str] = ()
    """The columns that make two candidates repeats of each other, if it takes fewer than all."""
    cost: Callable[[Design], Array] | None = None
    """Of one trial at each point."""

    def __init__(
        self,
        columns: Mapping[str, Array],
        trials: int,
        stage: int = 1,
        gaps: Mapping[str, float] | None = None,
        rule: Callable[[Design], bool] | None = None,
    ) -> None:
        self.trials, self.stage, self.rule = trials, stage, rule
        self.gaps = gaps or {}
        self.names = list(columns)
        size = len(columns[self.names[0]])
        if not size:
            raise TellapartError("[design]: the constraint and the rule leave no design to ask")
        self.table = Design({**columns, "trials": np.full(size, trials)})

    @cached_property
    def _places(self) -> Array:
        places = ranks([self.table[name] for name in self.names])
        return places / np.maximum(places.max(axis=0), 1)

    @cached_property
    def costs(self) -> Array:
        """Only their ratios matter to a choice."""
        return self.cost(self.table) if self.cost else np.ones(len(self))

    def __len__(self) -> int:
        return self.table.size

    def presented(self, rows: Array, stream: Stream) -> Design:
        """These candidates as the participant gets them."""
        return self.table.take(rows)

    def replaced(self, columns: Mapping[str, Array]) -> "Candidates":
        """Other points under the same rules."""
        new = copy(self)
        trials = np.full(len(columns[self.names[0]]), self.trials)
        new.table = Design({**columns, "trials": trials})
        vars(new).pop("_places", None)
        vars(new).pop("costs", None)
        return new

    def holding(self, held: Mapping[str, Any]) -> "Candidates":
        """Those that have these values. Scattered ones are moved there."""
        region = self.region and self.region.holding(held)
        columns = region.scattered() if region else {name: self.table[name] for name in self.names}
        matches = np.all([close_to(columns[name], value) for name, value in held.items()], axis=0)
        if not matches.any():
            raise TellapartError(f"[design] allows no point with {show_values(held)}")
        new = self.replaced({name: values[matches] for name, values in columns.items()})
        new.region = region
        new.can_be_refined = self.can_be_refined and bool(region and region.continuous)
        new.origin = None if region else matches
        return new

    def among(self, design: Design) -> Array:
        """Which candidates a design holds."""
        found = np.zeros(len(self), bool)
        for row in design.rows() if design.keys() >= set(self.names) else ():
            alike = [close_to(self.table[k], row[k]) for k in self.stimulus or self.names]
            found |= np.all(alike, axis=0)
        return found

    def beside(self, others: Array, unused: Array | None) -> Array:
        """Which candidates keep their gaps from these. `unused` is None if repeats are allowed."""
        free = np.ones(len(self), bool) if unused is None else unused.copy()
        free[others] = unused is None
        if unused is not None and self.stimulus:
            free &= ~self.among(self.table.take(others))
        for name, gap in self.gaps.items():
            taken = np.r_[-np.inf, np.sort(self.table[name][others]), np.inf]
            values = self.table[name]
            above = np.searchsorted(taken, values)
            free &= np.minimum(taken[above] - values, values - taken[above - 1]) > gap * (
                1 - ROUNDING
            )
        return free

    def by_distance(self, row: int, options: Array) -> Array:
        return options[np.argsort(self._distances(row, options))]

    def _distances(self, row: int, options: Array) -> Array:
        return ((self._places[options] - self._places[row]) ** 2).sum(axis=1)

    def local_bests(self, ranked: Array, regions: int) -> Iterator[int]:
        """The first row, then the first that is not among its nearest, and so on."""
        size = stride(len(ranked), regions)
        while len(ranked):
            yield ranked[0]
            ranked = ranked[np.sort(np.argsort(self._distances(ranked[0], ranked))[size:])]

    def allows(self, rows: Array) -> bool:
        return self.rule is None or self.rule(self.table.take(rows))

    def ranked(self, others: Array, rows: Array, values: Array) -> Array:
        """Best first, by the value of a stage of each with the others, for its cost."""
        return rows[np.argsort(-values / (self.costs[others].sum() + self.costs[rows]))]

    def allowed(self, others: Array, rows: Iterable[int]) -> Iterator[int]:
        """Those of the rows that the rule allows beside the others."""
        return (row for row in rows if self.rule is None or self.allows(np.append(others, row)))

    def at_random(self, unused: Array | None, rng: np.random.Generator) -> Array:
        """The rows of an allowed stage."""
        for each in (rng, generator((0,))):
            if (rows := self._search(unused, each)) is not None:
                return rows
        raise TellapartError(
            f"found no stage of {self.stage} points that meets the gaps and the rule in [design]"
        )

    def have_a_stage(self, unused: Array) -> bool:
        """If so, `at_random` will find one."""
        if unused.sum() < self.stage:
            return False
        # With none used, having no stage is the study's fault, which `at_random` reports.
        is_easy = (
            self.stage == 1 or not (self.gaps or self.rule or self.stimulus) or bool(unused.all())
        )
        return is_easy or self._search(unused, generator((0,))) is not None

    def _search(self, unused: Array | None, rng: np.random.Generator) -> Array | None:
        for attempt in range(_ATTEMPTS):
            rows = np.empty(0, np.intp)
            while len(rows) < self.stage and len(free := np.flatnonzero(self.beside(rows, unused))):
                rows = np.append(rows, free[0] if attempt == _PACKED_ATTEMPT else rng.choice(free))
            if len(rows) == self.stage and self.allows(rows):
                return rows
        return None
