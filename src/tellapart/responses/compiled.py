"""A model's likelihood of independent trials, by compiled code wherever that agrees with NumPy."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tellapart.core.arrays import Array, Parameters, are_words, chunks, slices, width
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import LOG_ZERO, LinearLikelihood
from tellapart.models.curve import Curve
from tellapart.responses.binomial import FEW_DIGITS
from tellapart.responses.likelihood import DensityLikelihood, run_edges
from tellapart.responses.response import Points

if TYPE_CHECKING:
    from tellapart.compile.numba_density import DensityKernel

_MANY_TRIALS = 2000
"""In a batch. Fewer would not repay compiling, which would also hold up a session."""
_MANY_POINTS = 16
"""With fewer, most of a curve's time goes on placing the nodes."""
_MOST_WORDINGS = 32
"""Runs of trials with the same words. Each is traced and summed on its own."""
_CELLS_A_BLOCK = 100_000
"""For what NumPy works out."""
_AGREEMENT = 1e-7
"""Relative, and for each trial."""
_HITS, _MISSES = "sum of hits", "sum of misses"
"""No argument of a model can have these names."""


def compiled_density(general: DensityLikelihood, density: Curve) -> Likelihood:
    """The same likelihood, which is that of this log density."""
    if general.data.values[0].size < _MANY_TRIALS:
        return general
    return _Density(general, density)


def compiled_binary(general: LinearLikelihood, curve: Curve, points: Points) -> Likelihood:
    """The same likelihood, which is that of counts with this curve's chance at these points."""
    hits, misses = np.split(general.statistics, 2, axis=1)
    if hits.size < _MANY_TRIALS or hits.shape[1] < _MANY_POINTS:
        return general
    counts = {_HITS: hits, _MISSES: misses}
    log_chance = Curve(_LogChance(curve.function), (*curve.variables, *counts), curve.parameters)
    return _Compiled(_Batch(general, log_chance, counts, points, general.constant, by_trial=True))


def kernels(
    density: Curve, measures: tuple[str, ...], points: Points, by_trial: bool = False
) -> list["DensityKernel"]:
    """One for each run of points with the same words, or none if any cannot be compiled."""
    from tellapart.compile.numba_density import density_kernel

    words = _words(density, points)
    firsts = run_edges(words, len(next(iter(points.values()))))[:-1]
    try:
        hash(density.function)
    except TypeError:
        return []
    if len(firsts) > _MOST_WORDINGS:
        return []
    given = density.function, density.variables, density.parameters, measures, by_trial
    found = [density_kernel(*given, tuple((k, x[at]) for k, x in words.items())) for at in firsts]
    return [each for each in found if each] if all(found) else []


def _words(density: Curve, points: Points) -> Points:
    return {k: x for k, x in points.items() if k in density.variables and are_words(x)}


@dataclass(frozen=True)
class _LogChance:
    """Of a point's hits and misses. It is NaN where the probability has lost its digits."""

    curve: Callable[..., Any]

    def __call__(self, **given: Array) -> Array:
        hits, misses = given.pop(_HITS), given.pop(_MISSES)
        p = self.curve(**given)
        total = np.where((p >= 0) & (p <= 1), 0.0, np.nan)
        for count, chance in ((hits, p), (misses, 1 - p)):
            log_chance = np.where(chance > FEW_DIGITS, np.log(chance), np.nan)
            total = total + np.where(count > 0, count * log_chance, 0.0)
        return total


class _Run(NamedTuple):
    """Trials with the same words, as their kernel takes them."""

    kernel: "DensityKernel"
    responses: list[Array]
    starts: Array
    points: Points


@dataclass
class _Batch:
    """What all the parts of one batch share."""

    general: Likelihood
    density: Curve
    measures: Mapping[str, Array]
    """Each [data sets, trials]."""
    points: Points
    constant: Array
    by_trial: bool
    """As for `DensityKernel`."""
    is_checked: bool = False

    @property
    def trials(self) -> int:
        return len(next(iter(self.points.values())))

    @cached_property
    def runs(self) -> list[_Run]:
        found = kernels(self.density, tuple(self.measures), self.points, self.by_trial)
        edges = pairwise(run_edges(_words(self.density, self.points), self.trials))
        return [self._run(kernel, *edge) for kernel, edge in zip(found, edges, strict=False)]

    def _run(self, kernel: "DensityKernel", start: int, stop: int) -> _Run:
        points = {name: x[start:stop] for name, x in self.points.items() if not are_words(x)}
        starts = np.array(run_edges({} if self.by_trial else points, stop - start))
        columns = {name: values[:, None] for name, values in points.items()}
        columns |= {name: values.T[start:stop] for name, values in self.measures.items()}
        distinct = {name: values[starts[:-1], None, None] for name, values in points.items()}
        return _Run(kernel, kernel.of_responses(columns), starts, distinct)


class _Compiled(Likelihood):
    """NumPy takes over where the kernel gives no number, and so names any fault of the model."""

    def __init__(self, batch: _Batch) -> None:
        self._batch = batch
        self._rows = np.arange(len(batch.general))
        self.most_nodes = batch.general.most_nodes

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: Array) -> "_Compiled":
        part = copy(self)
        part._rows = self._rows[rows]
        return part

    def paired(self, theta: Parameters) -> Array:
        batch = self._batch
        if not (batch.runs and len(self)):
            return batch.general[self._rows].paired(theta)
        total = batch.constant[self._rows, None] + sum(self._sums(x, theta) for x in batch.runs)
        total = np.maximum(total, LOG_ZERO)
        rows, columns = np.nonzero(~(total < np.inf))
        for cells in slices(len(rows), _CELLS_A_BLOCK / batch.trials):
            doubtful = rows[cells], columns[cells]
            total[doubtful] = self._in_numpy(theta, *doubtful)
        if not batch.is_checked and not self._agrees(theta, total):
            batch.runs = []
            return self.paired(theta)
        return total

    def shared(self, theta: Parameters) -> Iterator[Array]:
        return self._batch.general[self._rows].shared(theta)

    def _sums(self, run: _Run, theta: Parameters) -> Array:
        cells = len(run.starts) * len(next(iter(theta.values())))
        blocks = []
        for columns in slices(width(theta), _CELLS_A_BLOCK / cells):
            given = {name: values[None, :, columns] for name, values in theta.items()}
            given.update(run.points)
            blocks.append(run.kernel.sums(run.responses, self._rows, run.starts, given))
        return np.hstack(blocks)

    def _in_numpy(self, theta: Parameters, rows: Array, columns: Array) -> Array:
        own = {name: values[rows % len(values), columns, None] for name, values in theta.items()}
        return np.maximum(self._batch.general[self._rows[rows]].paired(own)[:, 0], LOG_ZERO)

    def _agrees(self, theta: Parameters, total: Array) -> bool:
        """Once in a batch, since a function may have changed since it was traced."""
        self._batch.is_checked = True
        ends = np.array([0, len(total) - 1])
        likeliest = total[ends].argmax(axis=1)
        expected = self._in_numpy(theta, ends, likeliest)
        least = _AGREEMENT * self._batch.trials
        return np.allclose(total[ends, likeliest], expected, rtol=_AGREEMENT, atol=least)


class _Density(_Compiled):
    def __init__(self, general: DensityLikelihood, density: Curve) -> None:
        measures = dict(zip(general.response.measures, general.data.values, strict=True))
        constant = np.zeros(len(general))
        super().__init__(
            _Batch(general, density, measures, general.data.points, constant, by_trial=False)
        )
        self._general = general

    def shared(self, theta: Parameters) -> Iterator[Array]:
        one_row = {name: values[None] for name, values in theta.items()}
        for rows in chunks(len(self), _CELLS_A_BLOCK / width(theta)):
            yield self[rows].paired(one_row)

    @property
    def abridgement(self) -> int:
        return self._general.abridgement

    def abridged(self) -> Likelihood:
        return _Density(self._general[self._rows].abridged(), self._batch.density)
