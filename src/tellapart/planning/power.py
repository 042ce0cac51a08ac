"""How likely a group is to give decisive evidence, and how many participants that takes."""

from collections.abc import Iterable, Mapping, Sized
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.estimate import Method
from tellapart.core.randomness import seed_or_fresh
from tellapart.core.workers import Jobs, workers
from tellapart.inference.belief import Unidentified
from tellapart.planning import calibrated, mixed, studies
from tellapart.planning.cohort import Cohort, simulate_cohort
from tellapart.planning.effect_power import EffectPower, effect_power
from tellapart.planning.evaluate import PREPARING, RECOVERING, SCORING, checked_error
from tellapart.planning.mixed import Supposition
from tellapart.planning.power_results import DesignPower, Power, PowerRow
from tellapart.planning.priors import infer_priors
from tellapart.planning.replicates import LARGEST_GROUP, Curves, Replicates
from tellapart.planning.sizes import at_sizes, checked_scale, whole_numbers
from tellapart.reading.design import DesignSource, named_designs, read_design
from tellapart.scoring.calibration import Calibration
from tellapart.scoring.choice import checked_threshold
from tellapart.scoring.classifier import Classifier
from tellapart.scoring.utilities import THRESHOLD
from tellapart.study import Study
from tellapart.tasks.analysis import Analysis

if TYPE_CHECKING:
    from tellapart.reading.data import DataSource

PARTICIPANTS = (1, 2, 5, 10, 20, 50, 100)

_USUAL_SE, _SE_ASIDE = 0.002, 0.005
"""Of the best case where that is cheap: for the design, and for baselines and other sizes."""
_PROMISED_SE = 0.03
"""Of the best case where it is not. No sample size rests on its finer digits."""
_VERDICTS_ROUGHER = 10
"""Their error is this many times one that is asked for, up to their usual one."""
_CHEAP_STUDY, _FAR_MORE = 4000, 1.5
"""In people times parameters. Past that a design that is set beside another is tried only with up
to this many times the other's people. Large studies of many models take most of the time, and
need a larger cohort."""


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
    against: Mapping[str, DesignSource] | None = None,
    majority: float | None = None,
    frequencies: Mapping[str, float] | None = None,
    pilot: "DataSource | None" = None,
    effect: Mapping[str, float] | None = None,
    se: float | None = None,
    seed: int | None = None,
    jobs: Jobs = 1,
) -> Power | EffectPower:
    """Find how many participants `compare` needs to show decisively which model is the commonest.

    Parameters
    ----------
    study, design
        The task and models, and what each participant gets.
    participants
        The sizes of group whose chances are shown.
    threshold, target
        The odds that count as decisive, and the chance of them to aim for.
    sizes, scale
        Other numbers of problems or trials to try; half and twice the design's if left out.
    baselines
        Whether to set conventional designs beside this one.
    against
        Designs of your own by name, to set beside it too.
    majority
        The share that each model holds in turn, while the rest share evenly. It is 0.75 unless the
        shares come from `frequencies`, a `pilot` or the study.
    frequencies
        Each model's share of one population.
    pilot
        Data from which the shares and the group distributions are inferred, with their uncertainty.
    effect
        By parameter, how far two groups differ, in within-group standard deviations. The result is
        then an `EffectPower`: the people in each group with which `fit` finds that difference.
    se
        The standard error of the chances in `rows`. If left out it is 0.002 where that is cheap,
        and at most 0.03. Verdicts get ten times a given one, up to 0.02.
    seed, jobs
        As for `compare`.

    Returns
    -------
    Power
        `needed`, with the chances in `mixed`. `rows` and `best_case` suppose that everyone follows
        one model, with exactly the stated priors.
    """
    table = read_design(study, design)
    seed = seed_or_fresh(seed)
    _require_suitable(study, target, effect)
    if effect is not None:
        _refuse_beside_effect(
            majority=majority,
            frequencies=frequencies,
            sizes=None if isinstance(sizes, Sized) and not len(sizes) else sizes,
            scale=scale,
            threshold=None if threshold == THRESHOLD else threshold,
        )
    scale = checked_scale(study, scale)
    others = named_designs(study, against) | (study.task.baselines(table) if baselines else {})
    scaled = at_sizes(study, table, scale, sizes)
    with workers(jobs):
        inferred = None if pilot is None else infer_priors(study, pilot, seed=seed)
        study = inferred.study if inferred else study
        if effect is not None:
            aims = participants, target, checked_error(se)
            return effect_power(study, table, effect, *aims, inferred, seed)
        question = _Question(
            study,
            mixed.supposition(
                study, majority, frequencies, inferred.populations if inferred else []
            ),
            whole_numbers("participants", participants, LARGEST_GROUP, may_be_empty=False),
            checked_threshold(threshold),
            target,
            checked_error(se),
            seed,
        )
        own = question.answer(table, "Power")
        rougher = replace(question, own=own)
        conventional = rougher.beside(others)
        resized = rougher.beside(scaled, f" {scale}")
    notes = _notes(own, question) + _missed_errors(conventional | resized, rougher.promised_se)
    return Power(
        **vars(own),
        baselines=conventional,
        sizes=resized,
        scale=scale,
        threshold=threshold,
        target=target,
        pilot=inferred,
        notes=(inferred.notes if inferred else []) + notes,
        seed=seed,
        study=study,
    )


@dataclass(frozen=True)
class _Question:
    study: Study
    supposed: Supposition
    participants: list[int]
    threshold: float
    target: float
    se: float | None
    seed: int
    own: DesignPower | None = None
    """The answer for the user's design, if this question is about those that are set beside it."""

    @property
    def is_aside(self) -> bool:
        """Whether a rough `needed` is enough."""
        return self.own is not None

    @property
    def promised_se(self) -> float:
        """The most that a chance in the best case may have."""
        return self.se or self._leeway * _PROMISED_SE

    @property
    def _aims(self) -> mixed.Aims:
        se = self._leeway * studies.USUAL_SE
        if self.se:
            se = max(self.se, min(_VERDICTS_ROUGHER * self.se, se))
        guesses = self.own.needed_by_model if self.own else {}
        return mixed.Aims(self.threshold, self.target, se, self._largest_study, guesses)

    @property
    def _largest_study(self) -> int:
        if self.own is None or self.se:
            return studies.MOST_PARTICIPANTS
        parameters = sum(len(m.prior.movable) or 1 for m in self.study.models if m.probability)
        far_more = int(_FAR_MORE * (self.own.needed.participants or 0))
        return min(studies.MOST_PARTICIPANTS, max(_CHEAP_STUDY // parameters, far_more))

    @property
    def _leeway(self) -> int:
        return 2 if self.is_aside else 1

    def answer(self, design: Design, stage: str) -> DesignPower:
        study = self.study
        calibrations: list[Calibration] = []
        if study.has_likelihoods:
            analysis = Analysis.for_designs(study.task, study.models, [design])
            analysis = analysis.piloted(design, studies.USUAL_SE)
            cohort = self._cohort(analysis, design)
            curves = self._best_case(analysis, design, cohort, stage)
        else:
            analysis = classifier = Classifier(study, [design], (self.seed, PREPARING))
            cohort = self._cohort(analysis, design)
            aims = self.participants, self.threshold, self.target, (self.seed, SCORING)
            curves, calibrations = calibrated.calibrated_curves(classifier, design, *aims)
        names = [analysis.models[model].name for model in analysis.generating]
        shown = [] if self.is_aside else self.participants
        rows = [_row(curves, n, m, name) for n in self.participants for m, name in enumerate(names)]
        unbounded = {
            analysis.models[model].name
            for model in analysis.generating
            if analysis.can_rule_out_rivals(model, design)
        }
        infinite: dict[str, Any] = {
            "mean_log_bayes_factor": np.inf,
            "mean_log_bayes_factor_se": 0.0,
        }
        return DesignPower(
            design,
            rows=[replace(row, **infinite) if row.model in unbounded else row for row in rows],
            best_case=curves.needed(range(len(names)), self.target),
            best_case_by_model={k: curves.needed([m], self.target) for m, k in enumerate(names)},
            mixed=mixed.mixed_power(
                analysis, cohort, self.supposed, shown, self._aims, (self.seed, RECOVERING)
            ),
            calibrations=calibrations,
        )

    def beside(self, designs: Mapping[Any, Design], unit: str = "") -> dict[Any, DesignPower]:
        own = self.own
        assert own is not None
        found = {}
        for label, design in designs.items():
            with suppress(Unidentified):
                stage = f"Power with {label}{unit}"
                found[label] = own if design == own.design else self.answer(design, stage)
        return found

    def _cohort(self, analysis: Analysis, design: Design) -> Cohort:
        stream = self.seed, RECOVERING, 0
        rough_up_to = self._largest_study if self.is_aside else None
        return simulate_cohort(analysis, design, self.supposed.priors, rough_up_to, stream)

    def _best_case(self, analysis: Analysis, design: Design, cohort: Cohort, stage: str) -> Curves:
        """By the first of three ways that keeps the promise."""
        sizes = self.participants
        groups = Replicates(
            analysis, design, self.threshold, self.target, (self.seed, SCORING), stage
        )
        if curves := groups.if_cheap(sizes, self.se or (_SE_ASIDE if self.is_aside else _USUAL_SE)):
            return curves
        # Where no parameter can move, the cohort has its evidence from nodes of unknown error.
        priors = [analysis.models[model].prior for model in analysis.generating]
        if all(prior.movable or not prior.axes for prior in priors):
            curves = groups.bootstrapped(cohort, sizes)
            is_rough_enough = self.is_aside and self.se is None
            if is_rough_enough or curves.se[..., 1:].max() <= self.promised_se:
                return curves
        return groups.at_any_cost(sizes, self.promised_se)


def _row(curves: Curves, size: int, model: int, name: str) -> PowerRow:
    method: Method = "exact" if curves.enumerated and size == 1 else "simulation"
    values: list[Any] = [*curves.at(size, model), method]
    return PowerRow(size, name, *values)


def _refuse_beside_effect(**options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise TellapartError(
                f"{name} plans a comparison of models; leave it out with an effect"
            )


def _require_suitable(study: Study, target: float, effect: Mapping[str, float] | None) -> None:
    if effect is None and not study.has_rivals:
        raise TellapartError(
            "power to tell models apart needs two of positive probability; add a rival, or plan "
            "a comparison of two groups with --effect"
        )
    if not 0 < target < 1:
        raise TellapartError(f"the target is a power between 0 and 1, such as 0.8, not {target}")


def _missed_errors(others: Mapping[Any, DesignPower], se: float) -> list[str]:
    rows = [row for each in others.values() for row in each.rows]
    worst = max((max(row.power_se, row.misleading_se) for row in rows), default=0)
    note = f"For the other designs, a standard error of {worst:.2g} is above the {se:g} aimed for."
    return [note] if worst > se else []


def _notes(own: DesignPower, question: _Question) -> list[str]:
    aim = f"a power of {question.target:g}"
    notes = [
        f"No number of participants up to {studies.MOST_PARTICIPANTS:,} reaches {aim} when {name} "
        "is the commonest: with this design, the data of such a group leave too much doubt."
        for name, needed in own.needed_by_model.items()
        if needed.participants is None
    ]
    notes += [
        f"No number of participants up to {LARGEST_GROUP:,} reaches {aim} even if everyone "
        f"follows {name}: with this design a rival predicts all but the same data."
        for name, needed in own.best_case_by_model.items()
        if needed.participants is None
    ]
    if any(np.isinf(row.mean_log_bayes_factor) for row in own.rows):
        notes.append(
            "A mean log Bayes factor is infinite, because an outcome of this design can rule out "
            "every rival. The chances are unaffected."
        )
    limit = "the integrals over the parameters could not be refined further"
    if own.calibrations:
        notes.append(calibrated.NOTE)
        limit = f"the groups share {own.calibrations[0].simulated:,} simulated participants"
    worst = max(max(row.power_se, row.misleading_se) for row in own.rows)
    if worst > question.promised_se:
        notes.append(
            f"A standard error of {worst:.2g} is above the {question.promised_se:g} aimed for, "
            f"because {limit}."
        )
    return notes
