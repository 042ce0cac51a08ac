"""All that follows from a study and the steps so far. A step makes a new state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from tellapart.adaptive.choosing import Chooser, Decision
from tellapart.adaptive.posterior_analysis import PosteriorAnalysis, Thinned
from tellapart.adaptive.procedure import Procedure
from tellapart.adaptive.refining import refined
from tellapart.adaptive.steps import Step, count_trials
from tellapart.adaptive.tracking import RELIABLE, Tracker
from tellapart.core.arrays import ROUNDING, Array
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import Stream
from tellapart.inference.conflict import edges_reached
from tellapart.inference.integration import find_posteriors
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.odds import log_posterior
from tellapart.inference.posterior import Posterior
from tellapart.models.model import Model, show_values
from tellapart.scoring.utilities import UTILITIES, Utility
from tellapart.tasks.misfit import ALARM
from tellapart.tasks.task import Data, Task

_TOLERANCE = 0.006
"""Past this error in a log evidence, it is computed afresh as `compare` would."""
_ESS_TO_REPORT = 1000
"""A mean then errs by a thirtieth of the posterior's standard deviation."""
_LEAST_DOUBT = 1e-4
"""Designs are chosen as if each model kept this chance, or they would all seem worthless."""
_NEGLIGIBLE_GAP = 50
"""A model whose log evidence trails by this much no longer affects the designs."""
_STEPS_AT_A_BOUND = 12
"""Steps running on one bound of a variable, after which a session says so."""


@dataclass(frozen=True, eq=False)
class State:
    procedure: Procedure
    models: tuple[Model, ...]
    """Those of positive prior probability."""
    chooser: Chooser
    trackers: tuple[Tracker, ...]
    unused: Array | None = None
    """Which candidates have not been shown. None if repeats are allowed."""
    steps: tuple[Step, ...] = ()
    trials: int = 0
    answered: int = 0
    cost: float = 0.0
    _afresh: dict[int, Posterior] = field(default_factory=dict, init=False)

    @property
    def task(self) -> Task:
        return self.procedure.task

    def after(self, step: Step) -> "State":
        answered = count_trials(step.answered)
        trackers = self._updated(step) if answered else self.trackers
        if all(each.posterior.is_ruled_out for each in trackers):
            raise TellapartError(
                f"every model rules out these data: {step.to_dict()}. They were not recorded. "
                "If they are right, tell them as missed, and give the models a lapse rate next time"
            )
        unused = self.unused
        if unused is not None:
            unused = unused & ~self.chooser.candidates.among(step.design)
        return replace(
            self,
            trackers=trackers,
            unused=unused,
            steps=(*self.steps, step),
            trials=self.trials + count_trials(step.rows),
            answered=self.answered + answered,
            cost=self.cost + (self.procedure.cost(step.design) or 0),
        )

    def without_repeats(self) -> "State":
        return replace(self, unused=np.ones(len(self.chooser.candidates), bool))

    def holding(self, held: Mapping[str, Any]) -> "State":
        """For choosing one step in which some variables have these values."""
        chooser = self.chooser.holding(held)
        unused = None
        if self.unused is not None and chooser.candidates.origin is not None:
            unused = self.unused[chooser.candidates.origin]
        elif self.unused is not None:
            unused = np.ones(len(chooser.candidates), bool)
            for step in self.steps:
                unused &= ~chooser.candidates.among(step.design)
        state = replace(self, chooser=chooser, unused=unused)
        if state.exhausted:
            within = " within the budget" if self.task.budget else ""
            raise TellapartError(f"no designs are left with {show_values(held)}{within}")
        return state

    @cached_property
    def available(self) -> Array | None:
        """The unused candidates that the budget can still buy. None if all may be asked."""
        if not self.task.budget:
            return self.unused
        affordable = self.can_afford(self.chooser.candidates.costs)
        return affordable if self.unused is None else affordable & self.unused

    def can_afford(self, cost: Array | float) -> Array:
        return np.less_equal(self.cost + cost, (self.task.budget or np.inf) * (1 + ROUNDING))

    @cached_property
    def exhausted(self) -> bool:
        available = self.available
        return available is not None and not self.chooser.candidates.have_a_stage(available)

    @property
    def analysis(self) -> PosteriorAnalysis:
        alive = [m for m, each in enumerate(self.trackers) if not each.posterior.is_ruled_out]
        chances = np.maximum(self.rough_probabilities[alive], _LEAST_DOUBT)
        trackers = [self.trackers[m] for m in alive]
        return PosteriorAnalysis(self.task, [*map(Thinned, trackers, chances / chances.sum())])

    def best_design(self, utility: Utility, stream: Stream) -> Design:
        analysis = self.analysis
        utility = utility if len(analysis.models) > 1 else UTILITIES["parameter_information"]
        decision, available = Decision(analysis, utility, stream), self.available
        # A search could all but repeat a used point, or overspend the last of a budget.
        is_free = self.unused is None and (available is None or available.all())
        if is_free and self.chooser.candidates.can_be_refined:
            return refined(self.chooser, decision, self.steps)
        rows = self.chooser.best(decision, available)
        return self.chooser.candidates.presented(rows, stream)

    @property
    def rough_probabilities(self) -> Array:
        """From the tracked points alone, which serve to choose designs."""
        return self._probabilities([each.posterior for each in self.trackers])

    @property
    def probabilities(self) -> Array:
        """As `compare` would give them."""
        if len(self.models) == 1:
            return np.ones(1)
        rough = self._probabilities(self.posteriors)
        # A hopeless model's evidence is the slowest to refine, and here it would change nothing.
        return rough if rough.max() > 1 - ROUNDING else self._probabilities(self.precise_posteriors)

    @property
    def posteriors(self) -> list[Posterior]:
        """Close enough to check the fit, and for a dry run's means over people."""
        found = []
        for m, tracker in enumerate(self.trackers):
            tracked = tracker.posterior
            checked = self._within(m, RELIABLE)
            agrees = np.isclose(tracked.log_evidence, checked.log_evidence, 0, RELIABLE)
            found.append(tracked if agrees and tracked.error < RELIABLE else checked)
        return found

    @property
    def reported_posteriors(self) -> list[Posterior]:
        """Close enough to describe the parameters. A ridge or several modes take more points."""
        found = self.posteriors
        for m, tracker in enumerate(self.trackers):
            if tracker.may_lack_a_mode:
                found[m] = self._within(m, 0)
            elif tracker.components > 1 and found[m].effective_size < _ESS_TO_REPORT:
                found[m] = max(found[m], self._within(m, 0), key=lambda each: each.effective_size)
        return found

    @property
    def precise_posteriors(self) -> list[Posterior]:
        """Close enough to give the evidence."""
        tolerances = [0 if self.procedure.is_quick(m) else _TOLERANCE for m in self.models]
        return [self._within(m, tolerance) for m, tolerance in enumerate(tolerances)]

    @cached_property
    def misfit(self) -> bool:
        """By the same check as `compare`'s."""
        if not self.answered:
            return False
        data = self.procedure.data(self.steps)[1]
        posteriors = [[each] for each in self.posteriors]
        return bool(self.task.goodness_of_fit(self.models, [data], posteriors).each[0] < ALARM)

    @cached_property
    def notes(self) -> list[str]:
        """Signs that the truth lies outside the likeliest model's priors or the design's ranges."""
        best = int(self.rough_probabilities.argmax())
        model = self.models[best]
        notes = [
            f"The data press {name} against the {end} end of its prior in {model.name}, "
            f"{model.prior.describe()[name]}. The truth may lie beyond it, outside the interval."
            for name, end in edges_reached(model.prior, self.posteriors[best]).items()
        ]
        if len(self.steps) >= _STEPS_AT_A_BOUND:
            reached = [
                set(self.task.bounds_reached(step.design))
                for step in self.steps[-_STEPS_AT_A_BOUND:]
            ]
            notes += [
                f"The last {_STEPS_AT_A_BOUND} steps were all at the bound {bound}. "
                "The designs that suit this person may lie beyond it."
                for bound in sorted(set.intersection(*reached))
            ]
        return notes

    def _updated(self, step: Step) -> tuple[Tracker, ...]:
        all_data: list[Data] = []

        def everything(model: Model) -> Likelihood:
            if not all_data:  # They are read only if some model needs them, and only once.
                all_data.append(self.procedure.data((*self.steps, step))[1])
            return self.task.likelihoods([model], *all_data)[0]

        log_likelihood = self.procedure.step_likelihood(step)
        least = max(each.posterior.log_evidence for each in self.trackers) - _NEGLIGIBLE_GAP
        trackers = list(self.trackers)
        for m, (model, tracker) in enumerate(zip(self.models, self.trackers, strict=True)):
            if not tracker.posterior.is_ruled_out:
                fit = log_likelihood(model, tracker.posterior.theta)
                matters = tracker.posterior.log_evidence > least
                trackers[m] = tracker.after(fit, partial(everything, model), matters)
        return tuple(trackers)

    def _probabilities(self, posteriors: Sequence[Posterior]) -> Array:
        if len(self.models) == 1:
            return np.ones(1)
        log_evidence = np.array([each.log_evidence for each in posteriors])
        return np.exp(log_posterior(log_evidence, np.array([m.probability for m in self.models])))

    def _within(self, index: int, tolerance: float) -> Posterior:
        """One model's tracked posterior if it is this good, or else the one `compare` would find.

        Where a model jumps, a thin mode can lie between the points, and their error not show it.
        """
        tracker = self.trackers[index]
        is_good = tracker.posterior.error < tolerance and not tracker.belief.layout.jumps.any()
        if is_good or not self.answered:
            return tracker.posterior
        if index not in self._afresh:
            model = self.models[index]
            design, data = self.procedure.data(self.steps)
            belief = self.task.belief(model, [design])
            (likelihood,) = self.task.likelihoods([model], data)
            (self._afresh[index],) = find_posteriors(belief, likelihood, np.random.default_rng(0))
        return self._afresh[index]
