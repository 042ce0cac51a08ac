"""Power and evidence for groups, where a classifier stands in for the likelihoods."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.dataset import Dataset
from tellapart.core.design import Design
from tellapart.core.randomness import Stream, generator
from tellapart.planning.evaluate import PREPARING, SCORING
from tellapart.planning.groups import group_log_bayes_factor, verdicts
from tellapart.planning.replicates import Curves, quarter_octaves
from tellapart.scoring.calibration import Calibration, Groups, calibrate
from tellapart.scoring.classifier import MOST_DESIGNS, Classifier
from tellapart.study import Study
from tellapart.tasks.misfit import Fit
from tellapart.tasks.task import Data

NOTE = (
    "A classifier stood in for the likelihoods, and its summed scores were calibrated on held-out "
    "simulated groups. It can miss evidence that a likelihood would find."
)
_FITTING, _CHECKING, _GROUPING, _LAYOUTS = range(4)


class HeldOut:
    """Two sets of participants whom the classifier never saw: to fit, and to check."""

    def __init__(self, classifier: Classifier, designs: Sequence[Design], stream: Stream) -> None:
        self.classifier, count = classifier, classifier.affordable(designs)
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
        size, count, found = calibration.participants, self.checking.count, []
        for model, sums in enumerate(self.checking[size]):
            log_factors = group_log_bayes_factor(self.classifier, calibration(sums[:-1]), model)
            values = np.array(verdicts(log_factors, np.full(count, 1 / count), threshold))
            variances = [log_factors.var(), *(values[1:] * (1 - values[1:]) + 1 / count)]
            found.append([values, self.checking.error(np.sqrt(variances), size)])
        return np.array(found)

    def evidence(self, weighed: Array, size: int) -> tuple[Calibration, Array, Array, Array]:
        """For real groups of a size: the calibration, log evidence, its error, and p values."""
        calibration, simulated = self.calibration(size), self.checking[size]
        sd = calibration.slope * simulated[:, :-1].std(axis=2).max(axis=0)
        error = np.outer(self.fitting.error(sd, size), np.ones(weighed.shape[1]))
        milder = [np.searchsorted(np.sort(each), weighed[-1]) for each in simulated[:, -1]]
        p = 1 - np.min(milder, axis=0) / (self.checking.count + 1)
        return calibration, calibration(weighed[:-1]), error, p


def calibrated_curves(
    classifier: Classifier,
    design: Design,
    participants: Sequence[int],
    most: int,
    threshold: float,
    target: float,
    stream: Stream,
) -> tuple[Curves, list[Calibration]]:
    """Power at these sizes, and at others up to `most` until every model passes the target."""
    held_out = HeldOut(classifier, [design], stream)
    calibrations = [held_out.calibration(size) for size in participants]
    found = {each.participants: held_out.power(each, threshold) for each in calibrations}
    for size in quarter_octaves(most):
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
    calibrations: list[Calibration]
    """For one participant, and for the group."""


def classify(study: Study, dataset: Dataset, seed: int) -> Classified:
    """Weigh real data with a classifier trained on the participants' own layouts."""
    # A model of probability 0 still gets its evidence, so the classifier must know it.
    even = tuple(replace(model, probability=1 / len(study.models)) for model in study.models)
    numbers, _, batches = zip(*study.task.batches(dataset), strict=True)
    designs = _layouts(study, batches, generator((seed, SCORING, _LAYOUTS)))
    classifier = Classifier(replace(study, models=even), designs, (seed, PREPARING))
    held_out = HeldOut(classifier, designs, (seed, SCORING))
    weighed = np.hstack([classifier.weigh(classifier.summaries(batch)) for batch in batches])
    weighed = weighed[:, np.argsort(np.concatenate(numbers))]
    one, *each, p = held_out.evidence(weighed, 1)
    many, *group, group_p = held_out.evidence(weighed.sum(axis=1, keepdims=True), weighed.shape[1])
    return Classified(np.array(each), np.array(group), Fit(p, group_p.item()), [one, many])


def _layouts(study: Study, batches: Sequence[Data], rng: np.random.Generator) -> list[Design]:
    """Designs like the participants', each person's equally often."""
    repeats = math.ceil(200 / sum(map(len, batches)))
    designs = [d for batch in [*batches] * repeats for d in study.task.designs_like(batch, rng)]
    if all(design == designs[0] for design in designs):
        return designs[:1]
    return [designs[i] for i in rng.permutation(len(designs))[:MOST_DESIGNS]]
