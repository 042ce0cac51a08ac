"""Choosing the next point or points, by simulating their responses."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tellapart.adaptive.candidates import Candidates
from tellapart.adaptive.choosing import Race, Racing
from tellapart.adaptive.posterior_analysis import Thinned
from tellapart.adaptive.tracking import MORE_FOR_NUISANCE
from tellapart.core.arrays import Array, Parameters, slices, with_width
from tellapart.core.randomness import generator
from tellapart.inference.linear import LOG_ZERO
from tellapart.kinds.trials.sums import SummedTrials
from tellapart.kinds.trials.task import Trials
from tellapart.models.model import Model
from tellapart.responses.response import Prediction

_CELLS_A_BLOCK = 50_000
"""So that a block stays within a cache."""
_OUTCOMES_IN_SINGLE = 1000
"""Counts so small lose nothing in single precision that could change a choice."""
_MOST_SHARING = 24
"""A larger field is only screened, which is not worth a call of the sampler for each point."""

_POINTS_SCORED, _SMALLEST_FIELD = 1024, 128
"""In the first round: for all of a stage's places together, and at least for each."""


class Logs(NamedTuple):
    """Log likelihoods at some of the points."""

    each: Callable[[slice], Array]
    """[points, people, nodes]"""
    summed: Callable[[slice], Array]
    """[people, nodes]"""


class RacingPoints(Racing):
    """Any number of points. The whole field is scored in one array."""

    nodes = (48, 128, 384)
    people = (16, 64, 192)
    """For each model, in each round of a race."""

    def __init__(self, task: Trials, candidates: Candidates) -> None:
        super().__init__(candidates)
        self.task = task
        self.field = max(_POINTS_SCORED // task.points, _SMALLEST_FIELD)

    def values(self, race: Race, field: Array, round: int) -> Array:
        design = self.candidates.table.take(np.append(race.others, field))
        analysis, people = race.decision.analysis, race.people(self.people[round])
        # The field shares its noise.
        noise = np.minimum(np.arange(design.size), len(race.others))
        points = self.task.points_of(design)
        simulated = []
        for thinned in analysis.beliefs:
            prediction = self.task.predict(thinned.model, points, _draw(thinned, people, race.rng))
            simulated.append(self._simulated(thinned.model, prediction, noise, race))
        data = np.concatenate(simulated, axis=1)
        columns = []
        for thinned in analysis.beliefs:
            nodes = self.nodes[round] * (MORE_FOR_NUISANCE if thinned.model.has_nuisance else 1)
            theta = _draw(thinned, nodes, race.rng)
            logs = self._logs(thinned.model, data, self.task.predict(thinned.model, points, theta))
            blocks = _with_each(logs, len(race.others), (design.size, data.shape[1], nodes))
            columns.append(thinned.summed(blocks, theta, np.full(nodes, 1 / nodes)))
        parts = race.terms(analysis.table(columns, design), people)
        return parts.reshape(len(field), -1).sum(axis=1)

    @abstractmethod
    def _simulated(self, model: Model, prediction: Prediction, noise: Array, race: Race) -> Array:
        """[points, people, ...]. Points with the same number in `noise` share random numbers."""

    @abstractmethod
    def _logs(self, model: Model, data: Array, prediction: Prediction) -> Logs:
        """The log likelihood of what was simulated, at the nodes of this prediction."""


class RacingSums(RacingPoints):
    """An exponential family, whose log likelihoods are a matrix product at each point."""

    task: SummedTrials

    def _simulated(self, model: Model, prediction: Prediction, noise: Array, race: Race) -> Array:
        family = self.task.response
        trials = np.full((1, 1), float(self.task.trials))
        sums = family.sample_sums(prediction, trials, race.rng, noise)
        statistics = family.statistics(tuple(each.reshape(-1, 1) for each in sums), trials)
        return statistics.reshape(*prediction[0].shape, -1)

    def _logs(self, model: Model, data: Array, prediction: Prediction) -> Logs:
        family = self.task.response
        if family.outcome_count(self.task.trials) <= _OUTCOMES_IN_SINGLE:
            data, terms = data.astype(np.float32), family.single_terms(prediction)
        else:
            terms = family.terms(prediction)
        terms = terms.reshape(-1, *prediction[0].shape).swapaxes(0, 1)
        return Logs(
            lambda rows: data[rows] @ terms[rows],
            lambda rows: np.tensordot(data[rows], terms[rows], ([0, 2], [0, 1])),
        )


class RacingDensities(RacingPoints):
    """Any other family. A density costs tens of times more than a term of a matrix product."""

    nodes = (32, 48, 128)
    people = (24, 64, 128)

    def _simulated(self, model: Model, prediction: Prediction, noise: Array, race: Race) -> Array:
        """[points, people, trials, measures]. Sharing noise takes a call for each point."""
        family = self.task.responder(model).family
        shape = (*prediction[0].shape, self.task.trials)
        each_trial = [np.broadcast_to(part[..., None], shape) for part in prediction]
        if len(noise) - noise[-1] > _MOST_SHARING:
            return np.stack(family.sample(tuple(each_trial), race.rng), axis=-1)
        common = race.stream()
        points = zip(zip(*each_trial, strict=True), noise.tolist(), strict=True)
        y = [family.sample(own, generator((*common, stream))) for own, stream in points]
        return np.moveaxis(np.array(y), 1, -1)

    def _logs(self, model: Model, data: Array, prediction: Prediction) -> Logs:
        family = self.task.responder(model).family

        def logs(rows: slice) -> Array:
            at_nodes = tuple(part[rows, None] for part in prediction)
            trials = np.transpose(data[rows], (2, 3, 0, 1))[..., None]
            with np.errstate(all="ignore"):
                total = sum(family.log_density(tuple(y), at_nodes) for y in trials)
            return np.maximum(total, LOG_ZERO)

        def summed(rows: slice) -> Array:
            each = (logs(slice(row, row + 1))[0] for row in range(rows.start, rows.stop))
            return sum(each, np.zeros(()))

        return Logs(logs, summed)


def _draw(thinned: Thinned, count: int, rng: np.random.Generator) -> Parameters:
    return with_width(thinned.draw(count, rng), count)


def _with_each(logs: Logs, fixed: int, shape: tuple[int, int, int]) -> Iterator[Array]:
    """Log likelihoods [data sets, nodes] of the first `fixed` points with each of the rest."""
    points, people, nodes = shape
    base = logs.summed(slice(0, fixed))
    for rows in slices(points - fixed, _CELLS_A_BLOCK / (people * nodes)):
        own = logs.each(slice(fixed + rows.start, fixed + rows.stop))
        if fixed:
            own += base
        yield own.reshape(-1, nodes)
