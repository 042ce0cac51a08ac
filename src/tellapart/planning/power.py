"""How likely a group is to give decisive evidence, and how many participants that takes."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError, unknown, whole_number, within
from tellapart.core.estimate import Method
from tellapart.core.randomness import seed_or_fresh
from tellapart.core.workers import Jobs, workers
from tellapart.inference.belief import Unidentified
from tellapart.planning import calibrated, mixed
from tellapart.planning.evaluate import PREPARING, SCORING, checked_error
from tellapart.planning.groups import DRAWS, Pool, group_log_bayes_factor, group_pool, verdicts
from tellapart.planning.replicates import Curves, Needed, Replicates
from tellapart.planning.results import record
from tellapart.reading.design import DesignSource, read_design
from tellapart.scoring.calibration import Calibration
from tellapart.scoring.choice import checked_threshold
from tellapart.scoring.classifier import Classifier
from tellapart.scoring.scorer import prepare
from tellapart.scoring.utilities import THRESHOLD
from tellapart.study import Study
from tellapart.tasks.analysis import Analysis
from tellapart.tasks.task import apportion

PARTICIPANTS = (1, 2, 5, 10, 20, 50, 100)
MOST_PARTICIPANTS = 10_000
MOST_NUMBERS = 500
"""In a list of participants or of sizes."""


@dataclass(frozen=True)
class PowerRow:
    """What to expect of a group in which everyone follows `model`."""

    participants: int
    model: str
    mean_log_bayes_factor: float
    mean_log_bayes_factor_se: float
    power: float
    power_se: float
    misleading: float
    misleading_se: float
    method: Method


@dataclass(frozen=True)
class DesignPower:
    """One design's power."""

    design: Design
    rows: list[PowerRow] = field(repr=False)
    needed_by_model: dict[str, Needed] = field(repr=False)
    needed: Needed
    """The participants that reach the target whichever model is true."""
    mixed: "mixed.MixedPower | None" = field(repr=False)
    """The same in a population with the stated frequencies."""
    calibrations: list[Calibration] = field(repr=False)
    """For each number of participants, if a classifier stood in for the likelihoods."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "design": self.design,
            "rows": [asdict(row) for row in self.rows],
            "needed": asdict(self.needed),
            "needed_by_model": {name: asdict(n) for name, n in self.needed_by_model.items()},
            "calibrations": [asdict(each) for each in self.calibrations],
        } | ({"mixed": asdict(self.mixed)} if self.mixed else {})


@dataclass(frozen=True)
class Power(DesignPower):
    """A design's power, beside that of conventional designs and of itself at other sizes."""

    baselines: dict[str, DesignPower] = field(repr=False)
    sizes: dict[int, DesignPower] = field(repr=False)
    scale: str
    """What `sizes` count: `problems`, or the mean `trials` of a point or problem."""
    threshold: float
    target: float
    notes: list[str]
    seed: int
    study: Study = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        names = "scale", "threshold", "target", "notes", "seed"
        return record(
            self.study,
            **super().to_dict(),
            baselines=[{"name": name} | each.to_dict() for name, each in self.baselines.items()],
            sizes=[{"size": size} | each.to_dict() for size, each in self.sizes.items()],
            **{name: getattr(self, name) for name in names},
        )


def power(
    study: Study,
    design: DesignSource,
    *,
    participants: int | Iterable[int] = PARTICIPANTS,
    threshold: float = THRESHOLD,
    target: float = 0.8,
    sizes: int | Iterable[int] | None = None,
    scale: str | None = None,
    baselines: bool = True,
    frequencies: Mapping[str, float] | None = None,
    se: float | None = None,
    seed: int | None = None,
    jobs: Jobs = 1,
) -> Power:
    """The chances that a group's Bayes factor passes the threshold, for or against the truth.

    `sizes` are other numbers of problems or trials to try, as `scale` says; the default is half
    and twice the design's. `frequencies` are the models' shares of a mixed population. Every
    chance has a standard error of `se` or less. Unless that is stated, it is 0.002 for the design
    itself and 0.005 for the baselines and other sizes.
    """
    table, seed = read_design(study, design), seed_or_fresh(seed)
    _require_suitable(study, target, frequencies is not None)
    scale = _checked_scale(study, scale)
    scaled = {size: _scaled(study, table, scale, size) for size in _sizes(table, scale, sizes)}
    most = MOST_PARTICIPANTS if frequencies is None else mixed.MOST_PARTICIPANTS
    question = _Question(
        study,
        _numbers("participants", participants, most, may_be_empty=False),
        checked_threshold(threshold),
        target,
        None if frequencies is None else mixed.checked_frequencies(study, frequencies),
        checked_error(se) or 0.002,
        seed,
    )
    with workers(jobs):
        own = question.answer(table, "Power")
        rougher = replace(question, se=se or 0.005)
        conventional = rougher.beside(own, study.task.baselines(table) if baselines else {})
        resized = rougher.beside(own, scaled, f" {scale}")
    return Power(
        **vars(own),
        baselines=conventional,
        sizes=resized,
        scale=scale,
        threshold=threshold,
        target=target,
        notes=_notes(own, question),
        seed=seed,
        study=study,
    )


@dataclass(frozen=True)
class _Question:
    study: Study
    participants: list[int]
    threshold: float
    target: float
    frequencies: dict[str, float] | None
    se: float
    seed: int

    def answer(self, design: Design, stage: str) -> DesignPower:
        analysis = prepare(self.study, [design], (self.seed, PREPARING))
        names = [analysis.models[model].name for model in analysis.generating]
        replicates = partial(Replicates, analysis, design, (self.seed, SCORING), stage)
        population = None
        if self.frequencies:
            asked = self.participants, self.threshold, self.target, self.se
            population = mixed.mixed_power(replicates, analysis, self.frequencies, *asked)
        if isinstance(analysis, Classifier):
            aims = MOST_PARTICIPANTS, self.threshold, self.target
            curves, calibrations = calibrated.calibrated_curves(
                analysis, design, self.participants, *aims, (self.seed, SCORING)
            )
        else:
            alike = replicates(partial(_everyone_alike, analysis, self.threshold), DRAWS // 2)
            ladder = alike.ladder(self.target, MOST_PARTICIPANTS)
            curves, calibrations = alike.curves([*self.participants, *ladder], self.se), []
        rows = [_row(curves, n, m, name) for n in self.participants for m, name in enumerate(names)]
        needed = {name: curves.needed([m], self.target) for m, name in enumerate(names)}
        overall = curves.needed(range(len(names)), self.target)
        return DesignPower(design, rows, needed, overall, population, calibrations)

    def beside(
        self, own: DesignPower, designs: Mapping[Any, Design], unit: str = ""
    ) -> dict[Any, DesignPower]:
        found = {}
        for label, design in designs.items():
            with suppress(Unidentified):
                stage = f"Power with {label}{unit}"
                found[label] = own if design == own.design else self.answer(design, stage)
        return found


def _everyone_alike(
    analysis: Analysis, threshold: float, one: Pool, sizes: Sequence[int], rng: np.random.Generator
) -> Array:
    pools, found = {1: one}, np.empty((len(one.log_evidence), len(sizes), len(one.chances), 3))
    for i, size in enumerate(sizes):
        pool = group_pool(pools, size, rng)
        for level, summed in enumerate(pool.log_evidence):
            for model, chances in enumerate(pool.chances):
                log_factors = group_log_bayes_factor(analysis, summed, model)
                found[level, i, model] = verdicts(log_factors, chances, threshold)
    return found


def _row(curves: Curves, size: int, model: int, name: str) -> PowerRow:
    method: Method = "exact" if curves.enumerated and size == 1 else "simulation"
    values: list[Any] = [*curves.at(size, model), method]
    return PowerRow(size, name, *values)


def _require_suitable(study: Study, target: float, is_mixed: bool) -> None:
    for model in study.models if is_mixed else ():
        model.require_likelihood("power in a population with stated frequencies")
    if np.count_nonzero(study.probabilities) < 2:
        raise TellapartError("power needs two models of positive probability; add a rival")
    if not 0 < target < 1:
        raise TellapartError(f"the target is a power between 0 and 1, such as 0.8, not {target}")


def _numbers(name: str, given: Any, most: int, may_be_empty: bool = True) -> list[int]:
    many = isinstance(given, Iterable) and not isinstance(given, str)
    numbers = list(islice(given, MOST_NUMBERS + 1)) if many else [given]
    if len(numbers) > MOST_NUMBERS or not (numbers or may_be_empty):
        raise TellapartError(f"{name} takes from 1 to {MOST_NUMBERS} numbers")
    return sorted({whole_number(name, number, 1, most) for number in numbers})


def _checked_scale(study: Study, scale: str | None) -> str:
    scales = ["problems", "trials"] if study.task.kind == "bandit" else ["trials"]
    if scale is not None and scale not in scales:
        raise TellapartError(unknown("scale", scale, scales))
    return scale or scales[0]


def _sizes(design: Design, scale: str, given: int | Iterable[int] | None) -> list[int]:
    if given is not None:
        return _numbers("sizes", given, 1_000_000)
    own = design.size if scale == "problems" else round(design.total_trials / design.size)
    # The longest designs allowed have no room to double.
    return sorted({-(-own // 2), own, 2 * own if design.total_trials <= 10_000 else own})


def _scaled(study: Study, design: Design, scale: str, size: int) -> Design:
    """The same mix of problems or points, in a longer or shorter session."""
    if scale == "problems":
        scaled = design.take((2 * np.arange(size) + 1) * design.size // (2 * size))
    elif size == round(design.total_trials / design.size):
        return design
    else:
        trials = apportion(size * design.size, design["trials"])
        scaled = Design(design | {"trials": trials}).take(trials > 0)
    with within(f"sizes: with {size:,} {scale}"):
        return study.task.design(scaled)


def _notes(own: DesignPower, question: _Question) -> list[str]:
    aim = f"a power of {question.target:g}"
    notes = [
        f"No number of participants up to {MOST_PARTICIPANTS:,} reaches {aim} when {name} is true: "
        "with this design a rival predicts all but the same data."
        for name, needed in own.needed_by_model.items()
        if needed.participants is None
    ]
    if own.mixed and own.mixed.needed.participants is None:
        notes.append(
            f"No number of participants up to {mixed.MOST_PARTICIPANTS:,} reaches {aim} "
            "in the mixed population."
        )
    if any(np.isinf(row.mean_log_bayes_factor) for row in own.rows):
        notes.append(
            "A mean log Bayes factor is infinite, because an outcome of this design can rule out "
            "every rival. The chances are unaffected."
        )
    limit = "the integrals over the parameters could not be refined further"
    if own.calibrations:
        notes.append(calibrated.NOTE)
        limit = f"the groups share {own.calibrations[0].simulated:,} simulated participants"
    if (worst := max(max(row.power_se, row.misleading_se) for row in own.rows)) > question.se:
        notes.append(
            f"A standard error of {worst:.2g} is above the {question.se:g} that was asked for, "
            f"because {limit}."
        )
    return notes
