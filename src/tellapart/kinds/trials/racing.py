"""Choosing the next point or points, by simulating their responses."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from tellapart.adaptive.candidates import Candidates
from tellapart.adaptive.choosing import Decision, RaceRound, Racing, nodes_for
from tellapart.adaptive.posterior_analysis import Thinned
from tellapart.adaptive.tracking import MORE_FOR_NUISANCE
from tellapart.core.arrays import Array, Parameters, ranks, slices, width
from tellapart.core.randomness import Stream, generator
from tellapart.inference.likelihood import Evidence
from tellapart.inference.linear import LEAST_LOG_IN_SINGLE, LOG_ZERO, restore_zeros
from tellapart.inference.ordering import morton_order
from tellapart.kinds.trials.sums import SummedTrials
from tellapart.kinds.trials.task import Trials
from tellapart.models.model import Model
from tellapart.responses.exponential import ExponentialFamily
from tellapart.responses.response import Prediction, Response

_CELLS_A_BLOCK = 100_000
"""So that a block stays within a cache."""
_OUTCOMES_IN_SINGLE = 1000
"""Counts so small lose nothing in single precision that could change a choice."""
_MOST_SHARING = 32
"""A larger field is only screened, which is not worth a call of the sampler for each point."""
_POINTS_SCORED, _SMALLEST_FIELD = 1024, 128
"""In the first round: for all of a stage's places together, and at least for each."""
_SECONDS_FOR_SUMS, _SECONDS_FOR_BINS = 2.2e-3, 6e-3
"""For `RaceRound.seconds`."""
_MANY_TRIALS = 30, 10
"""At a lone point, and at each of several. From here on a density's responses are binned."""
_BINS, _DRAWS_A_BIN = (32, 64, 128), 16
"""In each round, and the responses that are drawn to place each."""


def racing(task: Trials, candidates: Candidates) -> Racing:
    """With the quickest way to simulate this task."""
    is_stage = task.points > 1
    round_type: type[RaceRound] = _Densities
    if isinstance(task, SummedTrials):
        round_type = _SumsInAStage if is_stage else _Sums
    elif task.trials >= _MANY_TRIALS[is_stage]:
        round_type = _BinnedDensities
    return Racing(candidates, round_type, max(_POINTS_SCORED // task.points, _SMALLEST_FIELD))


class Logs(NamedTuple):
    """One model's log likelihoods at some of the points."""

    each: Callable[[slice], Array]
    """[points, nodes, people]"""
    summed: Callable[[slice], Array]
    """[nodes, people]"""

    @classmethod
    def linear(cls, terms: Array, statistics: Array) -> "Logs":
        """From [points, nodes, F] and [points, F, people]."""
        return cls(
            lambda rows: terms[rows] @ statistics[rows],
            lambda rows: np.tensordot(terms[rows], statistics[rows], ([0, 2], [0, 1])),
        )


class _Points(RaceRound):
    """Any number of points. The whole field is scored in one array."""

    node_counts: tuple[int, ...]
    people_counts: tuple[int, ...]
    """For each model, in each round."""

    def __init__(
        self, candidates: Candidates, decision: Decision, round: int, rng: np.random.Generator
    ) -> None:
        super().__init__(candidates, decision, round, rng)
        self.task = cast(Trials, self.analysis.task)
        self.families = [self.task.responder(model).family for model in self.analysis.models]
        self.count = self.people(self.people_counts)

    def values(self, others: Array, field: Array) -> Array:
        rows = np.append(others, field)
        # The field shares its noise.
        noise = np.minimum(np.arange(len(rows)), len(others))
        nodes = self._nodes()
        logs = self._logs(rows, noise, nodes)
        columns = []
        for thinned, theta, own in zip(self.analysis.beliefs, nodes, logs, strict=True):
            base = own.summed(slice(0, len(others)))
            parts = slices(len(field), _CELLS_A_BLOCK / base.size)
            blocks = (own.each(slice(len(others) + x.start, len(others) + x.stop)) for x in parts)
            columns.append(_evidence(thinned, theta, blocks, base))
        table = self.analysis.table(columns, self.candidates.table)
        return self.terms(table, self.count).reshape(len(field), -1).sum(axis=1)

    @abstractmethod
    def _logs(self, rows: Array, noise: Array, nodes: Sequence[Parameters]) -> list[Logs]:
        """Each model's, of what people from all the models give at these candidates.

        Points with the same number in `noise` share random numbers.
        """

    def _nodes(self) -> list[Parameters]:
        return [self.draw(each, self._node_count(each.model)) for each in self.analysis.beliefs]

    def _node_count(self, model: Model) -> int:
        return self.node_counts[self.round] * (MORE_FOR_NUISANCE if model.has_nuisance else 1)

    def _people(self) -> list[Parameters]:
        return [self.draw(thinned, self.count) for thinned in self.analysis.beliefs]

    def _predictions(self, rows: Array, thetas: Sequence[Parameters]) -> list[Prediction]:
        points = self.task.points_of(self.candidates.table.take(rows))
        pairs = zip(self.analysis.models, thetas, strict=True)
        return [self.task.predict(model, points, theta) for model, theta in pairs]


class _Sums(_Points):
    """An exponential family, whose log likelihoods are a matrix product at each point."""

    node_counts = (48, 128, 384)
    people_counts = (16, 64, 192)

    @staticmethod
    def seconds(trials: int) -> float:
        return _SECONDS_FOR_SUMS

    def _logs(self, rows: Array, noise: Array, nodes: Sequence[Parameters]) -> list[Logs]:
        family = cast(ExponentialFamily, self.task.response)
        people = tuple(map(np.hstack, zip(*self._predictions(rows, self._people()), strict=True)))
        trials = np.full((1, 1), float(self.task.trials))
        sums = family.sample_sums(people, trials, self.rng, noise)
        statistics = family.statistics(tuple(each.reshape(-1, 1) for each in sums), trials)
        statistics = statistics.reshape(*people[0].shape, -1).swapaxes(1, 2)
        terms_of, precision = family.terms, "float64"
        if family.outcome_count(self.task.trials) <= _OUTCOMES_IN_SINGLE:
            terms_of, precision = family.single_terms, "float32"
        statistics = np.ascontiguousarray(statistics, precision)
        terms = (terms_of(x).reshape(-1, *x[0].shape) for x in self._predictions(rows, nodes))
        return [Logs.linear(each.transpose(1, 2, 0), statistics) for each in terms]


class _SumsInAStage(_Sums):
    """Beside other points, a candidate makes less difference, which more people show better than
    more nodes do. Those are for each parameter."""

    node_counts = (12, 24, 48)
    people_counts = (32, 128, 384)

    def _node_count(self, model: Model) -> int:
        return nodes_for(len(model.prior.axes), super()._node_count(model))


class _Densities(_Points):
    """Any other family. A density costs tens of times more than a term of a matrix product."""

    node_counts = (32, 48, 128)
    people_counts = (24, 64, 128)

    def _logs(self, rows: Array, noise: Array, nodes: Sequence[Parameters]) -> list[Logs]:
        people = self._predictions(rows, self._people())
        trials = self.task.trials
        drawn = [
            _sampled(family, prediction, trials, noise, self.stream())
            for family, prediction in zip(self.families, people, strict=True)
        ]
        y = np.concatenate(drawn, axis=-1)
        pairs = zip(self.families, self._predictions(rows, nodes), strict=True)
        return [_density_logs(family, prediction, y) for family, prediction in pairs]


class _BinnedDensities(_Densities):
    """Many trials at a point. Its responses are put in bins that the posterior finds equally
    likely, so the density is needed once for each bin, and not for each person and trial.

    The people are some of the nodes. Those, and a candidate's bins, serve every place.
    """

    people_counts = (64, 128, 384)

    def __init__(
        self, candidates: Candidates, decision: Decision, round: int, rng: np.random.Generator
    ) -> None:
        super().__init__(candidates, decision, round, rng)
        if len(self.families) > 1:  # A lone model's people must do for two.
            self.count //= 2
        self._kept_nodes, self._common = super()._nodes(), self.stream()
        self._chances: dict[int, tuple[Array, ...]] = {}
        """By candidate: each model's [nodes, bins]."""

    @staticmethod
    def seconds(trials: int) -> float:
        return _SECONDS_FOR_BINS

    def _nodes(self) -> list[Parameters]:
        return self._kept_nodes

    def _logs(self, rows: Array, noise: Array, nodes: Sequence[Parameters]) -> list[Logs]:
        from tellapart.kinds.trials.race_kernels import bin_counts

        if new := sorted({*rows} - self._chances.keys()):
            self._chances.update(zip(new, self._binned(np.array(new)), strict=True))
        chances = [*map(np.array, zip(*(self._chances[row] for row in rows), strict=True))]
        people = np.hstack(
            [x[:, np.arange(self.count) * x.shape[1] // self.count] for x in chances]
        )
        uniforms = self.rng.random((noise[-1] + 1, people.shape[1], self.task.trials))
        counts = bin_counts(people, np.sort(uniforms), noise).swapaxes(1, 2)
        return [Logs.linear(np.log(each), counts) for each in chances]

    def _binned(self, rows: Array) -> Iterator[tuple[Array, ...]]:
        """Each candidate's entry in `_chances`."""
        bins = _BINS[self.round]
        pairs = [*zip(self.families, self._predictions(rows, self._kept_nodes), strict=True)]
        drawn = []
        for m, (family, prediction) in enumerate(pairs):
            trials = math.ceil(bins * _DRAWS_A_BIN / len(pairs) / prediction[0].shape[1])
            y = _sampled(family, prediction, trials, np.zeros_like(rows), (*self._common, m))
            drawn.append(y.transpose(2, 1, 3, 0).reshape(len(rows), -1, len(y)))
        middles = np.array([_middles(each, bins) for each in np.hstack(drawn)])
        y = middles.transpose(2, 0, 1)[:, None]
        every = [_density_logs(family, prediction, y) for family, prediction in pairs]
        for part in slices(len(rows), _CELLS_A_BLOCK / (bins * self.node_counts[self.round])):
            yield from zip(*_bin_chances([logs.each(part) for logs in every]), strict=True)


def _sampled(
    family: Response, prediction: Prediction, trials: int, noise: Array, common: Stream
) -> Array:
    """[measures, trials, points, people]. Sharing noise takes a call for each point."""
    each_trial = [np.broadcast_to(part, (trials, *part.shape)) for part in prediction]
    if len(noise) - noise[-1] > _MOST_SHARING:
        return np.array(family.sample(tuple(each_trial), generator(common)))
    y = [
        family.sample(tuple(part[:, at] for part in each_trial), generator((*common, stream)))
        for at, stream in enumerate(noise.tolist())
    ]
    return np.moveaxis(np.array(y), 0, 2)


def _density_logs(family: Response, prediction: Prediction, y: Array) -> Logs:
    """Of responses [measures, trials, points, people]."""

    def each(rows: slice) -> Array:
        at_nodes = tuple(part[rows, :, None] for part in prediction)
        trials = y[:, :, rows, None].swapaxes(0, 1)
        with np.errstate(all="ignore"):
            total = sum(family.log_density(tuple(trial), at_nodes) for trial in trials)
        return np.maximum(total, LOG_ZERO)

    def summed(rows: slice) -> Array:
        points = (each(slice(row, row + 1))[0] for row in range(rows.start, rows.stop))
        return sum(points, np.zeros((prediction[0].shape[1], y.shape[-1])))

    return Logs(each, summed)


def _middles(y: Array, bins: int) -> Array:
    """[bins, measures]: of draws [count, measures], the middle one of each run of neighbours."""
    order = morton_order(ranks(y.T), np.full(len(y), 1 / len(y)))
    return y[order[(2 * np.arange(bins) + 1) * len(y) // (2 * bins)]]


def _bin_chances(logs: Sequence[Array]) -> list[Array]:
    """Each model's [points, nodes, bins], from its log densities at the bins' middles.

    The bins are equally likely under the mixture of all the nodes, so a bin's width goes as the
    inverse of that mixture's density.
    """
    top = np.max([each.max(axis=1, keepdims=True) for each in logs], axis=0)
    densities = [np.exp(np.maximum(x - top, LEAST_LOG_IN_SINGLE), dtype=np.float32) for x in logs]
    mixture = sum(each.mean(axis=1, keepdims=True) for each in densities)
    masses = [each / mixture for each in densities]
    return [each / each.sum(axis=2, keepdims=True) for each in masses]


def _evidence(
    thinned: Thinned, theta: Parameters, blocks: Iterable[Array], base: Array
) -> Evidence:
    """Of each point with the others, from blocks of its log likelihoods and the sum of theirs."""
    from tellapart.kinds.trials.race_kernels import moments

    nodes = width(theta)
    if thinned.model.has_nuisance:
        by_person = ((block + base).swapaxes(1, 2).reshape(-1, nodes) for block in blocks)
        return thinned.summed(by_person, theta, np.full(nodes, 1 / nodes))
    parts = [moments(np.ascontiguousarray(block), base) for block in blocks]
    top, total, weighted = np.hstack(parts).reshape(3, -1)
    log_mean = np.log(total / nodes)
    return Evidence(restore_zeros(top + log_mean), weighted / total - log_mean)
