"""How much a design loses when people come from other priors than it was made for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.errors import within
from tellapart.core.estimate import Estimate
from tellapart.core.randomness import seed_or_fresh
from tellapart.core.result import Result
from tellapart.core.workers import Jobs, workers
from tellapart.planning.alternatives import Other, other_studies
from tellapart.planning.evaluate import PREPARING, SCORING, SEARCHING, checked_error, fresh_score
from tellapart.planning.notes import notes_on_errors
from tellapart.planning.results import record
from tellapart.reading.design import DesignSource, read_design
from tellapart.scoring.choice import choose_utility
from tellapart.scoring.estimates import Score, score
from tellapart.scoring.scorer import Scorer, prepare
from tellapart.scoring.utilities import THRESHOLD, Utility
from tellapart.search.running import checked_effort, run_search
from tellapart.study import Study
from tellapart.tasks.analysis import Analysis
from tellapart.tasks.outcomes import Outcomes

_SMALL = 0.05
"""A loss of less than this share of the best value does not matter."""
_QUICK_SECONDS, _ROUGHER = 0.5, 2.5
"""Where a score takes longer, scenarios get this many times its error, for a sixth of the work."""


@dataclass(frozen=True)
class Scenario:
    """The design among people who come from other priors."""

    name: str
    """What is different about the priors."""
    priors: dict[str, dict[str, str]]
    """Each model's priors as text, by parameter."""
    value: Estimate
    """The design's utility, if the analysis uses these priors."""
    best: Estimate
    """The same for `best_design`, which was made for them."""
    best_design: Design
    """The best design for these priors."""
    loss: Estimate
    """`best` less `value`."""
    with_original_analysis: Estimate | None
    """The design's utility if the analysis keeps the study's priors, where that has a meaning."""

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON holds it.

        Returns
        -------
        dict
            Of plain numbers, texts and lists, as `--json` prints it.
        """
        return {k: asdict(v) if isinstance(v, Estimate) else v for k, v in vars(self).items()}


@dataclass(frozen=True)
class Sensitivity(Estimate, Result):
    """A design's utility under the study's priors, and its `scenarios` under others."""

    design: Design
    """What each participant gets."""
    utility: str
    """The name of the utility."""
    scenarios: list[Scenario] = field(repr=False)
    """One for each of the other priors."""
    notes: list[str]
    """What to know before relying on the result."""
    seed: int
    """Repeats this result."""
    study: Study = field(repr=False)
    """The task and models that it is about."""

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON holds it.

        Returns
        -------
        dict
            Of plain numbers, texts and lists, as `--json` prints it.
        """
        names = "design", "utility", "value", "se", "method", "notes", "seed"
        scenarios = [scenario.to_dict() for scenario in self.scenarios]
        return record(self, *names, scenarios=scenarios)


def sensitivity(
    study: Study,
    design: DesignSource,
    others: Other | Sequence[Other] | Mapping[str, Other] | None = None,
    *,
    utility: str | None = None,
    se: float | None = None,
    threshold: float = THRESHOLD,
    effort: float = 1.0,
    seed: int | None = None,
    jobs: Jobs = 1,
) -> Sensitivity:
    """Set a design beside the best one for each of some other priors.

    Parameters
    ----------
    study, design
        The task and models, and what each participant gets.
    others
        A study or a dict such as `{"wsls": {"gamma": "beta(2, 2)"}}`, a list of these, or a dict of
        them by name. If left out, the study's priors are made wider, lower and higher.
    se
        As for `design`, but if it is left out and scores are slow, the scenarios get 2.5 times it.
    utility, threshold, effort, seed, jobs
        As for `design`.

    Returns
    -------
    Sensitivity
        The design's `value`, and what it loses in each of the `scenarios`.
    """
    chosen = choose_utility(study, utility, threshold)
    table = read_design(study, design)
    seed = seed_or_fresh(seed)
    se = checked_error(se)
    alternatives = other_studies(study, others)
    effort = checked_effort(effort)
    scenarios = []
    with workers(jobs):
        own = fresh_score(study, chosen, table, seed, se)
        missed = notes_on_errors({"the value": own})
        if se is None and len(own.sample) * own.scorer.cost(table, own.level) > _QUICK_SECONDS:
            se = _ROUGHER * own.target
        for name, other in alternatives.items():
            with within(f"under the priors {name!r}"):
                rival = run_search(other, chosen, (seed, SEARCHING), effort)[0]
                value = best = fresh_score(other, chosen, table, seed, se)
                if rival != table:
                    best = fresh_score(other, chosen, rival, seed, se)
                kept = _with_original_analysis(study, other, chosen, table, seed, se)
            scores = {"the value": value, "the best value": best, "the original analysis": kept}
            missed += notes_on_errors({f"{k} under {name!r}": v for k, v in scores.items() if v})
            loss = best.minus(value)
            original = kept.estimate if kept else None
            scenarios.append(
                Scenario(name, other.priors, value.estimate, best.estimate, rival, loss, original)
            )
    return Sensitivity(
        **vars(own.estimate),
        design=table,
        utility=chosen.name,
        scenarios=scenarios,
        notes=_notes(table, scenarios) + missed,
        seed=seed,
        study=study,
    )


@dataclass(frozen=True)
class _Mistaken(Scorer):
    """Data come from the analysis's priors, and are judged under the `assumed` ones."""

    assumed: Analysis

    def exact(self, design: Design, level: int, effort: float, negligible: float) -> None:
        return None

    def local(self, table: Outcomes) -> list[Array]:
        assert table.data is not None
        return super().local(self.assumed.outcomes(table.data, table.design, table.level))

    def cost(self, design: Design, level: int) -> float:
        return 2 * super().cost(design, level)

    def piloted(self, design: Design, se: float | None) -> "_Mistaken":
        truth, assumed = (each.piloted(design, se) for each in (self.analysis, self.assumed))
        return _Mistaken(truth, self.utility, assumed)

    def is_infinite(self, design: Design) -> bool:
        return False

    def is_closed_form(self, design: Design) -> bool:
        return super().is_closed_form(design) and self.assumed.is_closed_form(design)


def _with_original_analysis(
    study: Study, other: Study, utility: Utility, design: Design, seed: int, se: float | None
) -> Score | None:
    if not (utility.judges_verdict and study.has_likelihoods):
        return None
    truth, assumed = (prepare(each, [design], (seed, PREPARING)) for each in (other, study))
    found = score(_Mistaken(truth, utility, assumed), design, (seed, SCORING), se, "Scoring")
    if math.isfinite(found.estimate.value):
        return found
    # Information has a ceiling, so it is infinite only when the priors rule out the true model.
    ruled_out = replace(found.estimate, value=-math.inf)
    return replace(found, estimate=ruled_out) if utility.ceiling else None


def _notes(design: Design, scenarios: list[Scenario]) -> list[str]:
    notes = []
    if (trials := scenarios[0].best_design.total_trials) != design.total_trials:
        notes.append(
            f"This design has {design.total_trials:,} trials and the study's task has {trials:,}, "
            "so the losses include that difference. Change [task] to compare like with like."
        )
    for each in scenarios:
        if each.loss.value > max(_SMALL * abs(each.best.value), 2 * each.loss.se):
            notes.append(
                f"Under the priors {each.name!r} the design loses {each.loss} of the "
                f"{each.best.value:.3g} that the best design for them reaches."
            )
    return notes or [f"The design is within {_SMALL:.0%} of the best under all these priors."]
