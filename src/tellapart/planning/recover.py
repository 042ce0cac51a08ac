"""How well a design measures each parameter."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.progress import announce
from tellapart.core.randomness import Stream, generator, seed_or_fresh
from tellapart.core.result import Result
from tellapart.core.workers import Jobs, spread, workers
from tellapart.inference.belief import Belief
from tellapart.planning.evaluate import checked_error
from tellapart.planning.fit import with_parameters_to_fit
from tellapart.planning.results import record
from tellapart.planning.retest import Estimates, thoroughness_needed, two_sessions
from tellapart.reading.design import DesignSource, read_design
from tellapart.study import Study
from tellapart.tasks.task import Task

ESTIMATOR = "each person's posterior mean, under the stated priors"
MEASURES = "correlation", "reliability", "coverage"
ERROR = 0.01
POOR_RELIABILITY = 0.5
"""Koo and Li's (2016) bound."""

_FIRST_JOBS = 8
"""With fewer people, the errors of a skewed parameter's correlations are themselves unsure."""
_MOST_JOBS = 800
_MOST_NOISE = 0.5
"""The greatest share of the estimates' variance that is put down to sampling."""
_PEOPLE_KEPT = 500
"""For the plots."""


@dataclass(frozen=True)
class ParameterRecovery(Result):
    """What a design's estimates are worth, over people drawn from each model's priors."""

    rows: list[dict[str, Any]]
    """`model`, `parameter`, the `correlation` of estimate with truth, the `reliability` between
    two sessions, and the `coverage` of 95% intervals. Each has an `_se`, from so many `people`."""
    design: Design
    """What each participant gets."""
    estimator: str
    """How the parameters were estimated, in words."""
    examples: dict[tuple[str, str], Array] = field(repr=False)
    """By model and parameter, for some of the people: the truth, and each session's estimate."""
    notes: list[str]
    """What to know before relying on the result."""
    seed: int
    """Repeats this result."""
    study: Study = field(repr=False)
    """The task and models that it is about."""

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON holds it, which is without the examples.

        Returns
        -------
        dict
            Of plain numbers, texts and lists, as `--json` prints it.
        """
        return record(self, "rows", "design", "estimator", "notes", "seed", method="simulation")


def recover(
    study: Study,
    design: DesignSource,
    *,
    se: float | None = None,
    seed: int | None = None,
    jobs: Jobs = 1,
) -> ParameterRecovery:
    """Find how well a design measures each parameter, from simulated people who do it twice.

    An estimate is a person's posterior mean under the stated priors, from one session. That is
    what `fit` gives in a large group that varies as the priors say.

    Parameters
    ----------
    study
        The task and the models. Each model of positive probability is taken in turn.
    design
        What one participant gets in a session.
    se
        The largest standard error to accept; 0.01 if left out.
    seed
        Repeats a result. Left out, a new one is drawn and recorded.
    jobs
        Processes to use, -1 for all cores, or the address of a Dask scheduler.

    Returns
    -------
    ParameterRecovery
        For each parameter, its correlation with the truth, retest reliability and coverage.

    Examples
    --------
    >>> study = ta.make_study(task={"kind": "bandit", "trials": 50}, models={"wsls": {}})
    >>> ta.recover(study, "rates=0.3,0.7", seed=1).rows[0]["reliability"] > 0.9
    True
    """
    table = read_design(study, design)
    seed = seed_or_fresh(seed)
    target = checked_error(se) or ERROR
    fittable, notes = with_parameters_to_fit(study, [m for m in study.models if m.probability])
    rows = []
    examples = {}
    with workers(jobs):
        for index, model in enumerate(fittable.models):
            belief = study.task.belief(model, [table])
            weight, found = _until_precise(study.task, belief, table, target, (seed, index))
            for name, own in zip(model.prior.free, found, strict=True):
                about = {"model": model.name, "parameter": name}
                rows.append(about | _measures(own, weight) | {"people": len(weight)})
                examples[model.name, name] = _examples(own, weight, (seed, index))
    notes += _notes(rows, target)
    return ParameterRecovery(rows, table, ESTIMATOR, examples, notes, seed, study)


def _until_precise(
    task: Task, belief: Belief, design: Design, target: float, stream: Stream
) -> tuple[Array, list[Estimates]]:
    """The weights of as many people as the errors need, and each parameter's estimates."""
    parts: list[tuple[Array, Array]] = []
    pilot = (*stream, _MOST_JOBS)
    thoroughness = thoroughness_needed(task, belief, design, min(target, ERROR), pilot)
    wanted = _FIRST_JOBS
    while True:
        streams = [(*stream, number) for number in range(len(parts), wanted)]
        parts += spread(partial(two_sessions, task, belief, design, thoroughness), streams)
        weight, table = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
        found = list(map(Estimates, *table))
        worst = max(_worst_error(_measures(own, weight)) for own in found)
        if worst <= target or len(parts) == _MOST_JOBS:
            return weight, found
        announce(f"Recovering {belief.model.name}", (target / worst) ** 2)
        wanted = min(math.ceil(len(parts) * (worst / target) ** 2), 2 * len(parts), _MOST_JOBS)


def _measures(found: Estimates, weight: Array) -> dict[str, float]:
    """Each with its standard error, from the scatter of people's influences (the delta method)."""
    weight = weight / weight.mean()

    def mean(values: Array | float) -> float:
        return float(np.mean(weight * values))

    def standardised(values: Array, noise: Array | float = 0.0) -> tuple[Array, Array]:
        """The values, and their squares less the noise, on a scale where those average 1."""
        deviations = values - mean(values)
        squares = deviations**2
        if mean(noise) < _MOST_NOISE * mean(squares):
            squares = squares - noise
        variance = mean(squares) or 1.0
        return deviations / math.sqrt(variance), squares / variance

    truth, truth_squared = standardised(found.truth)
    estimate, estimate_squared = standardised(found.mean, found.noise)
    # A correlation's influence is xy - r (x^2 + y^2) / 2 (Devlin et al. 1975).
    ratios = (
        (truth * estimate, (truth_squared + estimate_squared) / 2),
        (estimate * estimate[::-1], estimate_squared),
        (found.is_covered, np.ones(1)),
    )
    measures = {}
    for name, (terms, scale) in zip(MEASURES, ratios, strict=True):
        value = mean(terms)
        influences = weight * (terms - value * scale).mean(axis=0)
        measures[name] = min(value, 1.0)
        measures[f"{name}_se"] = float(influences.std(ddof=1) / math.sqrt(len(influences)))
    return measures


def _examples(found: Estimates, weight: Array, stream: Stream) -> Array:
    """People as the priors have them, by rejection of those who were drawn too often."""
    kept = generator(stream).random(len(weight)) < weight / weight.max()
    return np.vstack([found.truth[0], found.mean])[:, kept][:, :_PEOPLE_KEPT]


def _worst_error(row: dict[str, Any]) -> float:
    return max(row[f"{name}_se"] for name in MEASURES)


def _notes(rows: list[dict[str, Any]], target: float) -> list[str]:
    notes = []
    for row in rows:
        which = f"{row['parameter']} in {row['model']}"
        if row["reliability"] < POOR_RELIABILITY:
            notes.append(
                f"This design measures {which} poorly: with a reliability of "
                f"{row['reliability']:.2f}, it says little about how people differ."
            )
        if _worst_error(row) > target:
            notes.append(
                f"For {which}, a standard error of {_worst_error(row):.2g} is above the "
                f"{target:g} aimed for, even with {row['people']:,} simulated people."
            )
    return notes
