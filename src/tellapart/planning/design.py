"""Find the best design, and set it beside conventional ones."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.estimate import Estimate
from tellapart.core.randomness import seed_or_fresh
from tellapart.core.workers import Jobs, workers
from tellapart.inference.belief import Unidentified
from tellapart.planning.evaluate import (
    COUNTING,
    SEARCHING,
    Evaluation,
    checked_error,
    evaluation,
    fresh_score,
)
from tellapart.planning.notes import notes_on_errors, notes_on_gain, notes_on_search
from tellapart.planning.results import plain
from tellapart.reading.design import DesignSource, named_designs
from tellapart.scoring.choice import choose_utility
from tellapart.scoring.estimates import Score
from tellapart.scoring.people_ratio import ShareInformation, share_information
from tellapart.scoring.utilities import THRESHOLD, Utility
from tellapart.search.objective import Objective
from tellapart.search.plan import require_finite
from tellapart.search.running import checked_effort, choose_search, require_searchable, run_search
from tellapart.search.surface import Slice, has_shape, slices
from tellapart.study import Study

if TYPE_CHECKING:
    from tellapart.planning.priors import GroupPriors
    from tellapart.reading.data import DataSource

_SPREAD_ROWS = 4000
"""Enough to see whether the utility is flat."""


@dataclass(frozen=True)
class Baseline(Estimate):
    """A conventional design's utility."""

    name: str
    """What sort of design it is."""
    design: Design
    """What each participant gets."""
    gain: Estimate
    """The chosen design's utility less this one's."""
    allowed: bool
    """Whether it is within the study's limits. A Beta environment can draw rates outside them."""
    people_ratio: float | None
    """About how many participants it needs for each one that the chosen design needs. None with
    fewer than two generating models, or where either design tells them nothing."""
    people_ratio_se: float | None
    """The standard error of `people_ratio`."""
    is_own: bool = False
    """Whether it is one of the user's, from `against`."""

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON holds it.

        Returns
        -------
        dict
            Of plain numbers, texts and lists, as `--json` prints it.
        """
        names = (
            "name",
            "design",
            "value",
            "se",
            "method",
            "allowed",
            "people_ratio",
            "people_ratio_se",
        )
        own = {name: getattr(self, name) for name in names}
        return plain(own | {"gain": self.gain.value, "gain_se": self.gain.se})


@dataclass(frozen=True)
class BestDesign(Evaluation):
    """The design that a search chose, scored again on fresh random numbers."""

    baselines: list[Baseline]
    """Conventional designs of the same size, and those of `against`."""
    search: str
    """The name of the search that ran."""
    effort: float
    """How much it was allowed to compute, with 1 for the usual."""
    diagnostics: Mapping[str, Any] = field(repr=False)
    """What `mcmc` or `smc` reports of its sampling."""
    samples: list[Design] = field(repr=False)
    """Good designs, from the searches that sample them."""
    session: Design | None = field(repr=False)
    """From `mcmc` on a bandit task: a session whose problems are drawn from the good designs."""
    pilot: "GroupPriors | None" = field(repr=False)
    """What was inferred from pilot data. `study` then has those priors."""
    shows_surface: bool = field(repr=False)
    """Whether the report draws `surface`. It does not where one point among many would move."""
    _slices: Callable[[], list[Slice]] = field(repr=False)

    @cached_property
    def surface(self) -> list[Slice]:
        """The utility around the design. It is computed when first asked for."""
        if self.design.is_by_trial:
            raise TellapartError(
                "a design that sets every trial has no surface; use plots.schedule"
            )
        with workers(self._jobs):
            return self._slices()

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON holds it.

        Returns
        -------
        dict
            Of plain numbers, texts and lists, as `--json` prints it.
        """
        extras = {"samples": self.samples, "session": self.session, "diagnostics": self.diagnostics}
        baselines = [each.to_dict() for each in self.baselines]
        own = {"baselines": baselines, "search": self.search, "effort": self.effort}
        pilot = {"pilot": self.pilot.to_dict()} if self.pilot else {}
        return super().to_dict() | own | pilot | plain({k: v for k, v in extras.items() if v})


def design(
    study: Study,
    *,
    pilot: "DataSource | None" = None,
    hyperprior: str = "weak",
    against: Mapping[str, DesignSource] | None = None,
    utility: str | None = None,
    search: str = "auto",
    se: float | None = None,
    threshold: float = THRESHOLD,
    sharpness: float | None = None,
    effort: float = 1.0,
    seed: int | None = None,
    jobs: Jobs = 1,
) -> BestDesign:
    """Find the design that maximises a utility.

    Parameters
    ----------
    study : Study
        The task, the designs that it allows, and the models.
    pilot : path or DataFrame, optional
        Data from which the priors are first inferred, as by `infer_priors`.
    hyperprior : str
        For that inference.
    against : mapping, optional
        Designs of your own by name, such as your last experiment, to set among the baselines.
    utility, se, threshold, seed, jobs
        As for `evaluate`. `se` is for the final scores.
    search : {"auto", "grid", "mcmc", "smc", "transdimensional"}
        The last three also sample the good designs.
    sharpness : float, optional
        The power J to which "mcmc" raises the utility, 50 by default.
    effort : float
        Scales how much the search may compute.

    Returns
    -------
    BestDesign
        The `design`, its `value` on fresh random numbers, and conventional `baselines`.
    """
    chosen = choose_utility(study, utility, threshold)
    run = choose_search(search, sharpness)
    require_searchable(study, run)
    se = checked_error(se)
    effort = checked_effort(effort)
    seed = seed_or_fresh(seed)
    own = named_designs(study, against)
    with workers(jobs):
        inferred = _from_pilot(study, pilot, hyperprior, seed)
        study = inferred.study if inferred else study
        best, found, objective = run_search(study, chosen, (seed, SEARCHING), effort, run)
        scoring = partial(_scored, study, chosen, seed, se)
        winner = scoring(best, "Scoring")
        score = winner.score
        require_finite(chosen, score.estimate.value)
        others = {}
        for name, other in (own | (found.baselines or study.task.baselines(best))).items():
            with suppress(Unidentified):
                others[name] = other, winner if other == best else scoring(other, f"Scoring {name}")
        baselines = [_baseline(study, name, *other, winner) for name, other in others.items()]
        baselines = [replace(each, is_own=each.name in own) for each in baselines]
        gains = {each.name: each.gain for each in baselines if each.allowed}
        notes = notes_on_gain(score.estimate.value, gains, partial(_spread, objective, best))
        notes += notes_on_search(study.task.bounds_reached(best), found.diagnostics)
        notes += notes_on_errors({name: other.score for name, (_, other) in others.items()})
        if found.session:
            drawn = scoring(found.session, "Scoring the drawn session").score.estimate
            notes.append(f"The session drawn from the good designs scores {drawn}.")
    scored = evaluation(study, chosen, best, score, seed, jobs)
    scored.notes.extend(notes + (inferred.notes if inferred else []))
    return BestDesign(
        **vars(scored),
        baselines=baselines,
        search=search,
        effort=effort,
        diagnostics=found.diagnostics,
        samples=found.samples,
        session=found.session,
        pilot=inferred,
        shows_surface=not best.is_by_trial and has_shape(found),
        _slices=partial(slices, objective, found),
    )


def _from_pilot(
    study: Study, pilot: "DataSource | None", hyperprior: str, seed: int
) -> "GroupPriors | None":
    if pilot is None:
        if hyperprior != "weak":
            raise TellapartError("a hyperprior is for inferring priors; give pilot data too")
        return None
    from tellapart.planning.priors import infer_priors

    return infer_priors(study, pilot, hyperprior=hyperprior, seed=seed)


class _Scored(NamedTuple):
    score: Score
    information: ShareInformation | None


def _scored(
    study: Study, utility: Utility, seed: int, se: float | None, design: Design, stage: str
) -> _Scored:
    found = fresh_score(study, utility, design, seed, se, stage)
    if not study.has_rivals:
        return _Scored(found, None)
    return _Scored(found, share_information(found, design, (seed, COUNTING)))


def _baseline(study: Study, name: str, design: Design, own: _Scored, best: _Scored) -> Baseline:
    gain = best.score.minus(own.score)
    ratio = best.information.over(own.information) if best.information and own.information else None
    if own.score is best.score:
        gain = replace(gain, se=0.0)
        ratio = ratio and replace(ratio, se=0.0)
    return Baseline(
        **vars(own.score.estimate),
        name=name,
        design=design,
        gain=gain,
        allowed=study.task.is_within_limits(design),
        people_ratio=ratio.value if ratio else None,
        people_ratio_se=ratio.se if ratio else None,
    )


def _spread(objective: Objective, best: Design) -> Estimate:
    """How much the best design gains over the worst of a few scattered ones."""
    count = max(4 * objective.least_rows, min(objective.allowance // 200, _SPREAD_ROWS))
    values = objective.sample([best, *objective.probes], count)
    values = values[np.isfinite(values).all(axis=1)]
    gains = values[0] - values[values.mean(axis=1).argmin()]
    return Estimate(gains.mean(), gains.std() / math.sqrt(len(gains)), "simulation")
