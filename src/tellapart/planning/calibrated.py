"""Power and evidence for groups, where a classifier stands in for the likelihoods."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from tellapart.core.arrays import Array
from tellapart.core.dataset import Dataset
from tellapart.core.design import Design
from tellapart.core.randomness import Stream, generator
from tellapart.planning.evaluate import PREPARING, SCORING
from tellapart.planning.groups import group_log_bayes_factors, verdicts
from tellapart.planning.replicates import LARGEST_GROUP, Curves, quarter_octaves
from tellapart.population.fitting import Population, fit_population
from tellapart.population.samples import Samples
from tellapart.scoring.calibration import Calibration, Groups, calibrate
from tellapart.scoring.classifier import MOST_DESIGNS, Classifier
from tellapart.study import Study
from tellapart.tasks.misfit import ALARM, Fit
from tellapart.tasks.task import Data

NOTE = (
    "A classifier stood in for the likelihoods, and its summed scores were calibrated on held-out "
    "simulated groups. It can miss evidence that a likelihood would find."
)
_OUTLIER = 0.01
_LEEWAY = 0.5
"""In sds between people. A group's mean summaries may lie this far from the simulations', beyond
chance, since the layouts only resemble the real ones."""
_ROWS_FOR_MEANS = 2000
_STIFFNESS = 1000.0
_HANDICAP = 1.0
"""In log evidence: how wrong each person's score is allowed to be, in a group that is shifted."""
_FITTING, _CHECKING, _GROUPING, _LAYOUTS, _MEANS, _POOLING = range(6)


class HeldOut:
    """Two sets of participants whom the classifier never saw: to fit, and to check."""

    def __init__(self, classifier: Classifier, designs: Sequence[Design], stream: Stream) -> None:
        self.classifier = classifier
        count = classifier.affordable(designs)
        self.names = [classifier.models[model].name for model in classifier.generating]
        rng = generator((*stream, _GROUPING))
        self.fitting, self.checking = (
            Groups(rng.permutation(classifier.held_out(designs, count, (*stream, n)), axis=2), rng)
            for n in (_FITTING, _CHECKING)
        )

    def calibration(self, size: int) -> Calibration:
        return calibrate(self.names, self.fitting, self.checking, size)

    def power(self, calibration: Calibration, threshold: float) -> Array:
        """[generating models, value and error, quantities], as `verdicts` lists those."""
        size = calibration.participants
        count = self.checking.count
        found = []
        for model, sums in enumerate(self.checking[size]):
            log_factors = group_log_bayes_factors(self.classifier, calibration(sums[:-1]))[model]
            values = np.array(verdicts(log_factors, np.full(count, 1 / count), threshold))
            variances = [log_factors.var(), *(values[1:] * (1 - values[1:]) + 1 / count)]
            found.append([values, self.checking.error(np.sqrt(variances), size)])
        return np.array(found)

    def evidence(
        self, calibration: Calibration, summed: Array, is_unfamiliar: Array | bool
    ) -> Array:
        """[value and error, models, groups], from real groups' summed scores.

        Nothing was checked on data unlike the training, so there the error is the whole limit.
        """
        size = calibration.participants
        sd = calibration.slope * self.fitting[size][:, :-1].std(axis=2).max(axis=0)
        error = np.where(is_unfamiliar, calibration.limit, self.fitting.error(sd[:, None], size))
        return np.array(np.broadcast_arrays(calibration(summed), error))

    def p_values(self, distances: Array) -> Array:
        """How often the most obliging model's participants lie as far from the usual."""
        nearer = [np.searchsorted(np.sort(each), distances) for each in self.checking[1][:, -1]]
        return 1 - np.min(nearer, axis=0) / (self.checking.count + 1)


def _group_p_value(p: Array) -> float:
    """From one far outlier, or from many near ones."""
    if len(p) == 1:
        return float(p[0])
    # The layouts only resemble the real ones, so a group may have twice its share of outliers.
    many = bdtrc((p < _OUTLIER).sum() - 1, len(p), 2 * _OUTLIER)
    return float(min(1, 2 * len(p) * p.min(), 2 * many))


def calibrated_curves(
    classifier: Classifier,
    design: Design,
    participants: Sequence[int],
    threshold: float,
    target: float,
    stream: Stream,
) -> tuple[Curves, list[Calibration]]:
    """Power at these sizes, and at others until every model passes the target."""
    held_out = HeldOut(classifier, [design], stream)
    calibrations = [held_out.calibration(size) for size in participants]
    found = {each.participants: held_out.power(each, threshold) for each in calibrations}
    for size in quarter_octaves(LARGEST_GROUP):
        if size not in found:
            found[size] = held_out.power(held_out.calibration(size), threshold)
        if (found[size][:, :, 1] @ [1, -2]).min() >= target:
            break
    table = np.array([found[size] for size in sorted(found)])
    return Curves(sorted(found), table[:, :, 0], table[:, :, 1], enumerated=False), calibrations


class Classified(NamedTuple):
    """Log evidence and errors, up to a constant in each column."""

    each: Array
    """[value and error, models, participants]"""
    group: Array
    """[value and error, models, 1]"""
    fit: Fit
    p_value: float
    """For the group's fit."""
    population: Population | None
    """None for one participant."""
    assurance: float
    """The most that the leading model's probability can be trusted to be."""
    calibrations: list[Calibration]
    """For one participant, and for the group."""
    notes: list[str]


def classify(study: Study, dataset: Dataset, seed: int) -> Classified:
    """Weigh real data with a classifier trained on the participants' own layouts."""
    # A model of probability 0 still gets its evidence, so the classifier must know it.
    even = tuple(replace(model, probability=1 / len(study.models)) for model in study.models)
    numbers, _, batches = zip(*study.task.batches(dataset), strict=True)
    designs = _layouts(study, batches, generator((seed, SCORING, _LAYOUTS)))
    classifier = Classifier(replace(study, models=even), designs, (seed, PREPARING))
    held_out = HeldOut(classifier, designs, (seed, SCORING))
    summaries = np.vstack([classifier.summaries(batch) for batch in batches])
    weighed = classifier.weigh(summaries[np.argsort(np.concatenate(numbers))])
    scores = weighed[:-1]
    p_values = held_out.p_values(weighed[-1])
    p_value = _group_p_value(p_values)
    is_unfamiliar = p_value < ALARM or _is_shifted(classifier, designs, summaries, seed)
    one = held_out.calibration(1)
    many = held_out.calibration(scores.shape[1])
    each = held_out.evidence(one, scores, p_values < ALARM)
    group = held_out.evidence(many, scores.sum(axis=1, keepdims=True), is_unfamiliar)
    notes = [NOTE]
    if np.isclose(np.ptp(np.hstack([each[0], group[0]]), axis=0), one.limit).any():
        notes.append(
            f"Log Bayes factors are cut at {one.limit:.1f}, the most that the held-out "
            "simulations could check."
        )
    # Outliers' scores mean little, so they count for no model.
    usable = np.where(p_values < ALARM, 0, each[0])[study.probabilities > 0]
    population = _population(usable, seed) if min(usable.shape) > 1 else None
    assurance = float(not is_unfamiliar)
    if is_unfamiliar and p_value >= ALARM and population:
        best = population.shares.protected_exceedance.argmax()
        usable[best] -= _HANDICAP
        assurance = float(_population(usable, seed).shares.protected_exceedance[best])
    if is_unfamiliar:
        notes.append(
            "The data are unlike the simulations that trained the classifier, so its scores may "
            "all err one way. State priors nearer the data, or give the models likelihoods."
        )
    fit = Fit(p_values)
    return Classified(each, group, fit, p_value, population, assurance, [one, many], notes)


def _population(log_evidence: Array, seed: int) -> Population:
    samples = [Samples.of_evidence(own) for own in log_evidence]
    return fit_population(samples, (seed, SCORING, _POOLING))


def _is_shifted(
    classifier: Classifier, designs: Sequence[Design], summaries: Array, seed: int
) -> bool:
    """Whether the group's mean summaries lie apart from those of any mixture of the models.

    The scores' small errors cancel over people like the training's, but add up over others.
    """
    from scipy.optimize import nnls

    rows = classifier.simulated_summaries(designs, _ROWS_FOR_MEANS, (seed, SCORING, _MEANS))
    simulated = classifier.network.inputs(rows)
    means = simulated.mean(axis=1)
    offsets = means - classifier.network.inputs(summaries).mean(axis=0)
    # The last row makes the shares sum to one.
    system = np.vstack([offsets.T, np.full(len(means), _STIFFNESS)])
    distance = nnls(system, np.append(np.zeros(offsets.shape[1]), _STIFFNESS))[1]
    # A normal vector is longer than this with a chance below ALARM (Laurent and Massart 2000).
    variances = np.linalg.eigvalsh([np.cov(own.T) for own in simulated])
    bounds = np.sqrt(variances.sum(axis=1)) + np.sqrt(-2 * math.log(ALARM) * variances[:, -1])
    return bool(distance > _LEEWAY + bounds.max() / math.sqrt(len(summaries)))


def _layouts(study: Study, batches: Sequence[Data], rng: np.random.Generator) -> list[Design]:
    """Designs like the participants', each person's equally often."""
    repeats = math.ceil(200 / sum(map(len, batches)))
    designs = [d for batch in [*batches] * repeats for d in study.task.designs_like(batch, rng)]
    if all(design == designs[0] for design in designs):
        return designs[:1]
    return [designs[i] for i in rng.permutation(len(designs))[:MOST_DESIGNS]]
