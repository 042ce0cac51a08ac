"""A utility's mean over outcomes, by enumeration or by simulation, at one level of detail."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.randomness import Stream
from tellapart.scoring.classifier import Classifier
from tellapart.scoring.utilities import Utility
from tellapart.study import Study
from tellapart.tasks.analysis import Analysis
from tellapart.tasks.outcomes import Outcomes

_TRIALS_A_CHUNK = 1_500_000
_ROWS_A_CHUNK = 2000
"""Each keeps a chunk to tens of megabytes, and leaves enough chunks to share among workers."""
_FEWEST_ROWS = 8
_TRIALS_A_POINT = 10
"""A point's totals and predictions take about the memory of this many trials."""
_FITS_COST = 30
"""An enumerated row's best fit or gain takes about this many times as long as its evidence."""
_USUAL_ERROR = 0.002
_USUAL_SHARE = 0.003
"""The default standard error, and for a large value without a ceiling its share of that value."""
_EVIDENCE_ERROR, _FALL_A_LEVEL = 0.01, 4
"""About that of a likely outcome's log evidence at level 0, and how it falls with each level."""
_LEAST_SQUARED_ERROR = 1e-12
"""A squared error has the response's units, so only rounding bounds its own error."""


def prepare(study: Study, designs: Sequence[Design], stream: Stream) -> Analysis:
    """The study's way to weigh data from designs like these. Several stand for its whole space."""
    if study.has_likelihoods:
        return Analysis.for_designs(study.task, study.models, designs)
    return (Classifier if len(designs) == 1 else Classifier.for_search)(study, designs, stream)


def chunk_size(analysis: Analysis, design: Design) -> int:
    """Rows to simulate at a time from each model. The number of workers has no say in this."""
    length = design.total_trials if analysis.goes_by_trial else _TRIALS_A_POINT * design.size
    trials = _TRIALS_A_CHUNK
    if analysis.is_bayesian:
        trials = int(min(trials, *map(analysis.task.trials_a_chunk, analysis.models)))
    return max(_FEWEST_ROWS, min(_ROWS_A_CHUNK, trials // (length * len(analysis.generating))))


def simulated_table(
    analysis: Analysis, design: Design, level: int, count: int, stream: Stream
) -> Outcomes:
    """`count` rows from each generating model in turn."""
    return analysis.outcomes(analysis.simulate_each(design, count, stream), design, level)


class Sample(NamedTuple):
    values: Array
    """Of a utility, one for each row."""
    log_evidence: Array
    """[model that weighs, model that generated, rows], among generating models. It may hold only
    the first rows, or none."""


@dataclass(frozen=True)
class Scorer:
    """U(d), the sum over models m and data y of p(m) p(y | m, d) u(m, y) (Lindley 1956)."""

    analysis: Analysis
    utility: Utility

    @property
    def leaves_out_nuisance(self) -> bool:
        """That takes each row's true parameters, which an enumeration does not have."""
        return "gain" in self.utility.needs and any(m.has_nuisance for m in self.analysis.models)

    def exact(
        self, design: Design, level: int, effort: float, negligible: float
    ) -> tuple[float, float] | None:
        """The sum over every outcome, and the probability left out or in doubt. None if costly."""
        if self.leaves_out_nuisance:
            return None
        if self.utility.can_be_infinite:
            negligible = 0.0
        if "log_evidence" not in self.utility.needs:
            effort /= _FITS_COST
        table = self.analysis.enumerate(design, level, effort, negligible)
        if table is None:
            return None
        if self.utility.summed:
            return self.utility.summed(table), table.left_out
        in_doubt = 0.0 if negligible else self._near_threshold(table)
        return float(self.terms(table).sum()), table.left_out + in_doubt

    def _near_threshold(self, table: Outcomes) -> float:
        """The chance of a Bayes factor so near the threshold that finer nodes could cross it."""
        if self.utility.threshold is None or self.is_closed_form(table.design):
            return 0.0
        gaps = np.abs(table.log_bayes_factors - math.log(self.utility.threshold))
        is_near = gaps < _EVIDENCE_ERROR / _FALL_A_LEVEL**table.level
        return float(table.probabilities @ (table.chances * is_near).sum(axis=1))

    def terms(self, table: Outcomes) -> Array:
        """Each enumerated outcome's part of the utility."""
        if self.utility.needs == ("log_evidence",):
            return np.concatenate([self._terms(block) for block in table.evidence_in_blocks()])
        return self._terms(table)

    def _terms(self, table: Outcomes) -> Array:
        total = np.zeros(table.log_evidence.shape[1])
        for model in self.analysis.generating:
            log_chance = table.log_evidence[model] + table.log_multiplicity
            part = _weighted(log_chance, self.utility.local(table, model))
            total += table.probabilities[model] * part
        return total

    def sample(self, design: Design, level: int, count: int, stream: Stream) -> Array:
        """Independent values whose mean is the utility. Designs share a stream's random numbers."""
        return self.sample_with_evidence(design, level, count, stream).values

    def sample_with_evidence(
        self, design: Design, level: int, count: int, stream: Stream
    ) -> Sample:
        """As `sample`, with the evidence of its data sets if the utility needed that."""
        analysis = self.analysis
        local = self.utility.local
        models = self.analysis.generating
        if not analysis.is_bayesian or self.utility.is_squared_error or self.leaves_out_nuisance:
            data = (analysis.simulate(model, design, count, stream) for model in models)
            tables = [analysis.outcomes(batch, design, level) for batch in data]
            if self.leaves_out_nuisance:
                truths = (analysis.parameters(model, count, stream) for model in models)
                tables = list(map(Outcomes.without_nuisance, tables, models, truths))
            values = np.array(list(map(local, tables, models)))
        else:
            table = simulated_table(analysis, design, level, count, stream)
            values = self.averaged_over_models(table)
            tables = [table]
        log_evidence = np.empty(0)
        if "log_evidence" in self.utility.needs:
            log_evidence = np.hstack([each.log_evidence[models] for each in tables])
        return Sample(
            analysis.probabilities[models] @ values.reshape(len(models), count),
            log_evidence.reshape(len(models), len(models), -1),
        )

    def averaged_over_models(self, table: Outcomes) -> Array:
        """Each row's local utility, averaged over the models that might have generated it.

        This is Rao-Blackwellisation: it leaves the mean as it is, and removes much of the variance.
        """
        posteriors = table.log_posterior[self.analysis.generating]
        return np.sum([*map(_weighted, posteriors, self.local(table))], axis=0)

    def local(self, table: Outcomes) -> list[Array]:
        """Each row's utility, if each generating model had given it."""
        return [self.utility.local(table, model) for model in self.analysis.generating]

    def cost(self, design: Design, level: int) -> float:
        """Rough seconds for each value of `sample`."""
        # An integral over nuisance parameters, on a row's own nodes, takes about as long as a fit.
        return self.analysis.cost(
            design, level, self.utility.needs_fits or self.leaves_out_nuisance
        )

    def is_infinite(self, design: Design) -> bool:
        """Whether the models' supports make the utility infinite, which simulation may not show."""
        rules_out = (self.analysis.can_rule_out_rivals(m, design) for m in self.analysis.generating)
        return self.utility.can_be_infinite and any(rules_out)

    def is_closed_form(self, design: Design) -> bool:
        """Whether a value is the same at every level."""
        is_numerical = self.utility.needs_fits or self.leaves_out_nuisance
        return not is_numerical and self.analysis.is_closed_form(design)

    def at(self, design: Design) -> "Scorer":
        """Fisher information belongs to one design, so what uses it cannot be prepared ahead."""
        analysis = self.analysis
        if "complexity" in self.utility.needs or any(
            model.prior.depends_on_design for model in analysis.models
        ):
            return Scorer(
                analysis.for_designs(analysis.task, analysis.models, [design]), self.utility
            )
        return self

    def piloted(self, design: Design, se: float | None) -> "Scorer":
        """As `Analysis.piloted`."""
        return replace(self, analysis=self.analysis.piloted(design, se))

    def usual_error(self, value: float) -> float:
        """The standard error to aim for when the user states none."""
        share = self.analysis.task.relative_error
        if self.utility.ceiling:
            return max(_USUAL_ERROR, share * abs(value))
        share = max(share, _USUAL_SHARE)
        least = _LEAST_SQUARED_ERROR if self.utility.is_squared_error else _USUAL_ERROR
        return max(least, share * abs(value)) if math.isfinite(value) else math.inf


def _weighted(log_weight: Array, local: Array) -> Array:
    """weight * local, where the impossible counts for nothing, and the merely rare still counts."""
    with np.errstate(invalid="ignore", over="ignore"):
        product = (np.exp(log_weight.astype(local.dtype, copy=False)) * local).astype(float)
    if np.isfinite(product).all():
        return product
    return np.where(log_weight == -np.inf, 0.0, np.where(np.isinf(local), local, product))
