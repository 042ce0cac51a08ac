"""What a search maximises: a utility, made ready once to score many designs."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.progress import announce
from tellapart.core.randomness import Stream, generator
from tellapart.core.workers import spread
from tellapart.inference.belief import Unidentified
from tellapart.scoring.estimates import exact_score, settle_level
from tellapart.scoring.scorer import Scorer, chunk_size, prepare
from tellapart.scoring.utilities import Utility
from tellapart.search.starts import typical_designs
from tellapart.study import Study
from tellapart.tasks.outcomes import Analysis
from tellapart.tasks.space import Space
from tellapart.tasks.task import Data

SECONDS = 25.0
"""What a search may spend on simulation at an effort of 1, by the tasks' rough costs."""
_ROWS_A_COORDINATE = 70_000
_EXACT_EFFORT = 0.06
_NEGLIGIBLE = 3e-3


class Objective:
    """Scores batches of designs, either exactly or on random numbers that the batch shares.

    `allowance` is what a search should spend in all: evaluations where they are exact, and
    otherwise simulated rows. It is a count, so a seed gives the same search on any machine.
    """

    def __init__(
        self, study: Study, utility: Utility, spaces: Sequence[Space], stream: Stream, effort: float
    ) -> None:
        self.study, self.stream, self.spent, self.batches = study, stream, 0, 0
        self.probes = [design for space in spaces for design in typical_designs(space)]
        self.scorer = Scorer(self._analysis(utility), utility)
        self._known: dict[object, float] = {}
        self._exact: Callable[[Design], float] | None = None
        usable = list(filter(partial(_is_identified, study, self.scorer), self.probes))
        usable = usable or self.probes
        seconds = self._choose_method([usable[0], usable[-1]])
        size = sum(space.richest().size for space in spaces)
        most = 1500 * size if self.is_exact else _ROWS_A_COORDINATE * size
        # A classifier's rows are scored only under the model that made them, so they are noisier.
        most *= 10 if self.scorer.analysis.lower_bound else 1
        budget = min(SECONDS, 0.8 * size) if self.is_exact else SECONDS
        self.allowance = int(effort * min(most, budget / seconds))
        self.seconds, self.effort = seconds, effort
        # With under 48 rows for a design the time goes on overheads, unless the rows are slow.
        self.least_rows = int(np.clip(0.03 / seconds, 8, 48))

    @property
    def is_exact(self) -> bool:
        return self._exact is not None

    def __call__(self, space: Space, points: Sequence[Array] | Array, count: int = 1) -> Array:
        """The value at each point, from `count` rows unless exact. Ruled-out ones are -inf."""
        return self.sample([space.decode(x) for x in points], count).mean(axis=1)

    def sample(
        self, designs: Sequence[Design | None], count: int, batch: int | None = None
    ) -> Array:
        """[designs, rows], with one row if exact. Each batch has fresh random numbers."""
        distinct = {design.key: design for design in designs if design is not None}
        if self._exact:
            new = [design for key, design in distinct.items() if key not in self._known]
            mapper = map if self.seconds < 2e-3 else spread
            self._known.update(zip((d.key for d in new), mapper(self._exact, new), strict=True))
            found, width = {key: np.array([self._known[key]]) for key in distinct}, 1
            self.spent += len(new)
        else:
            self.batches += 1
            size = chunk_size(self.scorer.analysis, self.probes[-1])
            chunks = -(-count // size)
            stream, width = (*self.stream, batch or self.batches), chunks * (count // chunks)
            work = partial(_simulate, self.study, self.scorer, self.level, count // chunks, stream)
            parts = spread(work, [(d, chunk) for d in distinct.values() for chunk in range(chunks)])
            found = dict(zip(distinct, np.reshape(parts, (-1, width)), strict=True))
            self.spent += len(distinct) * width
        announce("Searching", self.spent / max(self.allowance, 1))
        values = np.array([np.full(width, -np.inf) if d is None else found[d.key] for d in designs])
        if np.isposinf(values).any():
            raise _infinite(self.scorer.utility)
        return values

    def at_least(self, count: int) -> int:
        """Steps or particles that a sampler takes whatever they cost, unless effort is tiny."""
        return int(count * np.clip(10 * self.effort, 0.15, 1))

    def generator(self) -> np.random.Generator:
        """Fresh random numbers for a search's own choices."""
        self.batches += 1
        return generator((*self.stream, self.batches))

    def _analysis(self, utility: Utility) -> Analysis:
        if utility.name == "sse" and self.study.task.budget:
            return _NoiseFree(self.study.task, self.study.models, self.probes)
        return prepare(self.study, self.probes, (*self.stream, 0))

    def _choose_method(self, probes: Sequence[Design]) -> float:
        """Settle how designs are scored, and return the rough seconds for one unit of that."""
        study, scorer, self.level = self.study, self.scorer, 2
        if isinstance(scorer.analysis, _NoiseFree):
            if not any(study.models[m].prior.axes for m in scorer.analysis.generating):
                self._exact = partial(_without_noise, scorer)
                return 2e-3
            return scorer.cost(probes[0], self.level)
        scorers = [_scorer_at(study, scorer, design) for design in probes]
        if self._use_polynomial(probes[-1]):
            return 2e-4
        found = [
            exact_score(each, design, 1e-3, _EXACT_EFFORT, _NEGLIGIBLE)
            for each, design in zip(scorers, probes, strict=True)
        ]
        if all(found) and not study.task.budget:
            self.level = max(each.level for each in found if each) - 1
            # Finer nodes place the optimum better, so take them while they are nearly free.
            while self.level < 4 and scorers[-1].exact(probes[-1], self.level + 1, 4e-3, 1e-3):
                self.level += 1
            self._exact = partial(_enumerate, study, scorer, self.level, self.stream)
            return 4e-3
        if scorer.utility.heavy_tailed:
            raise TellapartError(
                f"{scorer.utility.name} cannot be optimised here: this study is too large to "
                "enumerate, and data sets too rare to simulate dominate the mean. "
                "Use information or log_bayes_factor"
            )
        rough = scorers[0].sample(probes[0], 1, 128, (*self.stream, 0)).mean()
        if math.isinf(rough):
            raise _infinite(scorer.utility)
        tolerance = 1.2 * scorer.usual_error(rough)
        self.level = settle_level(scorers[0], probes[0], tolerance, (*self.stream, 0))[0]
        return scorer.cost(probes[-1], self.level)

    def _use_polynomial(self, design: Design) -> bool:
        analysis = self.scorer.analysis
        if not analysis.lower_bound:
            level = 0 if analysis.is_closed_form(design) else 4
            self._exact = self.study.task.polynomial(analysis, design, level, self.scorer.terms)
        return self.is_exact


class _NoiseFree(Analysis):
    """Under a budget, noise would add to `sse` for every distinct point, and scatter the trials."""

    def simulate(self, model: int, design: Design, count: int, stream: Stream) -> Data:
        theta = self.beliefs[model].draw(count, generator((*stream, model, 0)))
        return self.task.expected(self.models[model], design, theta)


def _scorer_at(study: Study, scorer: Scorer, design: Design) -> Scorer:
    """Fisher information belongs to one design, so what uses it cannot be prepared ahead."""
    if "complexity" in scorer.utility.needs or any(model.jeffreys for model in study.models):
        return Scorer(Analysis(study.task, study.models, [design]), scorer.utility)
    return scorer


def _is_identified(study: Study, scorer: Scorer, design: Design) -> bool:
    try:
        if (own := _scorer_at(study, scorer, design)) is not scorer:
            own.sample(design, 0, 1, (0,))
    except Unidentified:
        return False
    return True


def _simulate(
    study: Study, scorer: Scorer, level: int, count: int, stream: Stream, item: tuple[Design, int]
) -> Array:
    design, chunk = item
    try:
        return _scorer_at(study, scorer, design).sample(design, level, count, (*stream, chunk))
    except Unidentified:
        return np.full(count, -np.inf)


def _enumerate(study: Study, scorer: Scorer, level: int, stream: Stream, design: Design) -> float:
    try:
        found = _scorer_at(study, scorer, design).exact(design, level, 30.0, _NEGLIGIBLE)
    except Unidentified:
        return -math.inf
    return found[0] if found else _simulate(study, scorer, level, 2000, stream, (design, 0)).mean()


def _without_noise(scorer: Scorer, design: Design) -> float:
    return scorer.sample(design, 0, 1, (0,)).item()


def _infinite(utility: Utility) -> TellapartError:
    return TellapartError(
        f"{utility.name} is infinite for some designs, where an outcome can rule out every rival, "
        "so it cannot rank them. Use information"
    )
