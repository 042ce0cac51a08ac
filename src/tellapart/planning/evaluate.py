"""Score one design."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.estimate import Estimate
from tellapart.core.randomness import seed_or_fresh
from tellapart.core.result import Result
from tellapart.core.workers import Jobs, workers
from tellapart.planning.notes import notes_on_errors, notes_on_value
from tellapart.planning.results import record
from tellapart.reading.design import DesignSource, read_design
from tellapart.scoring.choice import choose_utility
from tellapart.scoring.estimates import Score, score
from tellapart.scoring.recovery import Recovery, recovery_matrix
from tellapart.scoring.scorer import Scorer, prepare
from tellapart.scoring.utilities import THRESHOLD, Utility
from tellapart.study import Study

# Streams under a seed. A design is never scored on the numbers that chose it.
SEARCHING, PREPARING, SCORING, RECOVERING, COUNTING = range(5)


@dataclass(frozen=True)
class Evaluation(Estimate, Result):
    """A design's utility: its `value`, standard error `se` and `method`."""

    design: Design
    """What each participant gets."""
    utility: str
    """The name of the utility."""
    threshold: float | None
    """The Bayes factor that counts as decisive, if that is the utility."""
    notes: list[str]
    """What a reader should know before relying on the value."""
    lower_bound: bool
    """Whether a classifier stood in for a likelihood, so that the true value is no lower."""
    seed: int
    """Repeats this result."""
    study: Study = field(repr=False)
    """The task and models that it is about."""

    _jobs: Jobs = field(repr=False)
    _score: Score = field(repr=False, compare=False)

    @cached_property
    def recovery(self) -> Recovery | None:
        """How often each model wins on data from each. None if only one can generate data."""
        if not self.study.has_rivals:
            return None
        with workers(self._jobs):
            return recovery_matrix(self._score)

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON holds it.

        Returns
        -------
        dict
            Of plain numbers, texts and lists, as `--json` prints it.
        """
        names = "design", "utility", "value", "se", "method", "lower_bound", "notes", "seed"
        return record(self, *names, *(["threshold"] if self.threshold else []))


def evaluate(
    study: Study,
    design: DesignSource,
    *,
    utility: str | None = None,
    se: float | None = None,
    threshold: float = THRESHOLD,
    seed: int | None = None,
    jobs: Jobs = 1,
) -> Evaluation:
    """Score a design.

    Parameters
    ----------
    study : Study
        The task and the models.
    design : str, path, mapping or DataFrame
        Such as "lag=1,2,4", a CSV file, or {"lag": [1, 2, 4]}.
    utility : str, optional
        By default "information", or "parameter_information" if the study has one model.
    se : float, optional
        The standard error to reach. By default 0.002, or 0.3% of a large value with no ceiling.
    threshold : float
        The Bayes factor that counts for the utility "decisive".
    seed : int, optional
        Repeats a result. If it is left out, a fresh one is used and reported.
    jobs : int or str
        A number of processes, -1 for all cores, or the address of a Dask scheduler.

    Returns
    -------
    Evaluation
        The `value`, its `se` and `method`, and `notes` on anything that limits it.
    """
    chosen = choose_utility(study, utility, threshold)
    table = read_design(study, design)
    seed = seed_or_fresh(seed)
    with workers(jobs):
        found = fresh_score(study, chosen, table, seed, checked_error(se))
    return evaluation(study, chosen, table, found, seed, jobs)


def evaluation(
    study: Study,
    utility: Utility,
    design: Design,
    found: Score,
    seed: int,
    jobs: Jobs,
) -> Evaluation:
    return Evaluation(
        **vars(found.estimate),
        design=design,
        utility=utility.name,
        threshold=utility.threshold,
        notes=notes_on_errors({"the value": found})
        + notes_on_value(study, utility, found.estimate),
        lower_bound=not study.has_likelihoods,
        seed=seed,
        study=study,
        _jobs=jobs,
        _score=found,
    )


def fresh_score(
    study: Study,
    utility: Utility,
    design: Design,
    seed: int,
    se: float | None,
    stage: str = "Scoring",
) -> Score:
    """On random numbers that no search has seen, and that all designs share."""
    scorer = Scorer(prepare(study, [design], (seed, PREPARING)), utility)
    return score(scorer, design, (seed, SCORING), se, stage)


def checked_error(se: float | None) -> float | None:
    if se is not None and not 1e-100 < se < math.inf:
        raise TellapartError(f"the standard error must be above 0, not {se}")
    return se
