"""A density's sum over trials, for many data sets and parameter values, as a Numba kernel.

What depends on the responses alone, or not on them at all, is left to NumPy, which works it out
once. The kernel does the rest, in double precision and in loops that vectorise.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from tellapart.compile import rewriting
from tellapart.compile.graph import (
    COMPARISONS,
    OPERATIONS,
    Case,
    Node,
    Untraceable,
    ancestry,
    constant,
)
from tellapart.compile.loading import load
from tellapart.compile.numba_source import block, indented, operation
from tellapart.compile.stand_ins import stand_ins
from tellapart.compile.symbols import Symbolic, as_nodes, symbols
from tellapart.compile.tracing import trace
from tellapart.core.arrays import Array

_LANES = 128
"""Sums at a time: few enough that their terms stay in the processor's first cache."""
_VECTORISED = {"exp": "exp64({0})", "log": "log64({0})"}
_QUICK = COMPARISONS | {
    *("add", "subtract", "multiply", "divide", "negative", "absolute", "sqrt"),
    *("maximum", "minimum", "where"),
}
"""Any other operation gets a loop of its own, so that it cannot keep these from vectorising."""
_NANOSECONDS = dict.fromkeys(_QUICK, 0.08) | dict.fromkeys(_VECTORISED, 1.3)
_SCALAR_NANOSECONDS, _GATHER_NANOSECONDS = 12, 0.4
"""Of any other operation, and of fetching a response."""

_FAR_TAIL = 35
"""In standard deviations. The series then errs by under 1e-10."""

_TEMPLATE = """\
import math

import numpy as np
from numba import float64
from numpy import inf, nan

from tellapart.core.compiling import compiled
from tellapart.core.vector_math import exp64, log64


@compiled(nogil=True, error_model="numpy", fastmath={{"contract", "arcp"}})
def kernel(out, rows, point_starts, {arguments}):
    # One array, so that LLVM can see that its parts do not overlap. The sums come first.
    work = np.empty({size})
    row, cell = np.empty({lanes}, np.uint64), np.empty({lanes}, np.uint64)
    for left in range(0, len(out), {lanes}):
        used = min({lanes}, len(out) - left)
        lanes = (used + 15) // 16 * 16
        for v in range(lanes):
            at = min(left + v, len(out) - 1)
            row[v], cell[v], work[v] = rows[at * len(rows) // len(out)], at % fixed_0.shape[1], 0
        for point in range(len(point_starts) - 1):
{of_point}
            for trial in range(point_starts[point], point_starts[point + 1]):
{of_trial}
        for v in range(used):
            out[left + v] = work[v]
"""


class DensityKernel:
    """One log density, divided between NumPy and a compiled loop.

    With `by_trial`, no trials share a point, so what depends on the variables is compiled too.
    """

    def __init__(self, result: Node, measures: Collection[str], by_trial: bool) -> None:
        nodes = [node for node in ancestry([result]) if node.operation != "constant"]
        self._measured: set[Node] = set()
        for node in nodes:
            is_measure = node.operation == "data" and node.label[0] in measures
            if is_measure or self._measured.intersection(node.inputs):
                self._measured.add(node)
        varying = {x for x in nodes if "data" in x.sources} if by_trial else self._measured
        self.inner = [node for node in nodes if node in varying and not node.is_data]
        needed = {each for node in self.inner for each in node.inputs} - set(self.inner)
        self.observed = [node for node in nodes if node in needed and node.is_data]
        """The kernel's inputs that depend on the data alone."""
        self.fixed = [node for node in nodes if node in needed and not node.is_data]
        """Those that are the same for all of a point's trials."""
        if not self.fixed or any(node.operation not in OPERATIONS for node in self.inner):
            raise Untraceable("no parameters, or a function that Numba does not have")
        self._places = {node: at for at, node in enumerate([*self.observed, *self.fixed], 1)}
        """Where `work` keeps each node that is known."""
        self._run = load(self._source())

    @property
    def nanoseconds(self) -> float:
        """Roughly, for one trial at one value of the parameters."""
        costs = (_NANOSECONDS.get(node.operation, _SCALAR_NANOSECONDS) for node in self.inner)
        return sum(costs) + _GATHER_NANOSECONDS * len(self._measured.intersection(self.observed))

    def of_responses(self, columns: Mapping[str, Array]) -> list[Array]:
        """What `sums` needs of the measures and variables, which are [trials, data sets or 1]."""
        trials = (len(next(iter(columns.values()))), 1)
        found = _evaluated(self.observed, columns)
        return [np.ascontiguousarray(each * np.ones(trials)) for each in found]

    def sums(
        self, responses: list[Array], rows: Array, starts: Array, given: Mapping[str, Array]
    ) -> Array:
        """[rows, values], for these rows of the responses, whose points begin at these trials.

        The variables are [points, 1, 1], and the parameters [1, rows or 1, values].
        """
        shape = np.broadcast_shapes(*(each.shape[1:] for each in given.values()))
        fixed = []
        for each in _evaluated(self.fixed, given):
            fixed.append(np.empty((len(np.atleast_1d(each)), shape[0] * shape[1])))
            fixed[-1].reshape(-1, *shape)[:] = each
        out = np.empty(len(rows) * shape[1])
        self._run(out, rows, starts, *responses, *fixed)
        return out.reshape(len(rows), -1)

    def _source(self) -> str:
        observed = [f"observed_{at}" for at in range(len(self.observed))]
        fixed = [f"fixed_{at}" for at in range(len(self.fixed))]
        of_point = []
        for name, node in zip(fixed, self.fixed, strict=True):
            copy = _loop([f"{self._slot(node)} = {name}[point, cell[v]]"])
            of_point += block(f"if point < len({name}):", copy)
        of_trial = []
        for name, node in zip(observed, self.observed, strict=True):
            if node in self._measured:
                of_trial += _loop([f"{self._slot(node)} = {name}[trial, row[v]]"])
            else:
                of_trial.append(f"{self._slot(node)} = {name}[trial, 0]")
        for node in self.inner:
            if node.operation not in _QUICK:
                of_trial += self._storing(node.inputs) + self._storing([node])
        result = self.inner[-1]
        of_trial += _loop([*self._lines([result]), f"work[v] += {self._name(result)}"])
        return _TEMPLATE.format(
            arguments=", ".join(observed + fixed),
            lanes=_LANES,
            size=_LANES * (1 + len(self._places)),
            of_point=indented(of_point, 3),
            of_trial=indented(of_trial, 4),
        )

    def _storing(self, results: Iterable[Node]) -> list[str]:
        """A loop that keeps these for later loops, with whatever else of it they need."""
        new = [node for node in self._needed(results) if node not in self._places]
        later = {each for node in self.inner if node not in new for each in node.inputs}
        kept = [node for node in new if node in results or node in later]
        lines = self._lines(new)
        self._places |= {node: at for at, node in enumerate(kept, 1 + len(self._places))}
        return _loop(lines + [f"{self._slot(x)} = {self._name(x)}" for x in kept]) if new else []

    def _needed(self, results: Iterable[Node]) -> list[Node]:
        nodes = ancestry(results, lambda node: () if node in self._places else node.inputs)
        return [node for node in nodes if node.operation != "constant"]

    def _lines(self, results: Iterable[Node]) -> list[str]:
        return [f"{self._name(x)} = float64({self._expression(x)})" for x in self._needed(results)]

    def _expression(self, node: Node) -> str:
        if node in self._places:
            return self._slot(node)
        if node.operation in _VECTORISED:
            return _VECTORISED[node.operation].format(self._name(node.inputs[0]))
        return operation(node, self._name)

    def _name(self, node: Node) -> str:
        if node.operation == "constant":
            return f"({node.label!r})"
        return f"x{[*self.observed, *self.fixed, *self.inner].index(node)}"

    def _slot(self, node: Node) -> str:
        if node.is_data and node not in self._measured:
            return f"{self._name(node)}_for_all"
        return f"work[{_LANES * self._places[node]} + v]"


@lru_cache
def density_kernel(
    function: Callable[..., object],
    data: tuple[str, ...],
    parameters: tuple[str, ...],
    measures: tuple[str, ...],
    by_trial: bool,
    words: tuple[tuple[str, str], ...],
) -> DensityKernel | None:
    """For the trials whose variables have these words. None if it cannot be compiled."""

    def run(_: object) -> list[object]:
        given: dict[str, object] = {name: symbols("data", name, (1, 1)) for name in data}
        given |= {name: symbols("parameter", name, (1, 1)) for name in parameters}
        return [function(**given | {name: np.full((1, 1), word) for name, word in words})]

    try:
        with stand_ins(function):
            cases = trace(run, {})
        return DensityKernel(_joined(rewriting.rewritten(cases, _simpler)), measures, by_trial)
    except Exception:  # A function can fail on symbols in any way, and still work on arrays.
        return None


def _joined(cases: Iterable[Case]) -> Node:
    """One expression, which is NaN where no case applies."""
    result = constant(np.nan)
    for conditions, (own,) in cases:
        for condition in conditions:
            own = Node("where", condition, own, result)
        result = own
    return result


def _simpler(node: Node) -> Node | None:
    """Powers, `logaddexp` and `log_ndtr`, by the exponential and the logarithm that vectorise."""
    if node.operation == "log_ndtr":
        return as_nodes(_log_ndtr(Symbolic(node.inputs[0]))).item()
    if node.operation == "logaddexp":
        gap = Node("absolute", Node("subtract", *node.inputs))
        gap = Node("where", Node("equal", *node.inputs), constant(0), gap)
        total = Node("add", constant(1), Node("exp", Node("negative", gap)))
        return Node("add", Node("maximum", *node.inputs), Node("log", total))
    power = rewriting.power(node)
    return power and Node("exp", *power.inputs)


def _log_ndtr(z: Any) -> Any:
    """Far in the tail, where the probability underflows, by its asymptotic series."""
    step = 1 / z**2
    series = 1 - step * (1 - 3 * step * (1 - 5 * step))
    is_far = z < -_FAR_TAIL
    factor = np.where(is_far, series / (-z * np.sqrt(2 * np.pi)), special.ndtr(z))
    return np.log(factor) - np.where(is_far, z**2 / 2, 0)


def _evaluated(results: list[Node], given: Mapping[str, Array]) -> list[Array]:
    values: dict[Node, Array] = {}
    with np.errstate(all="ignore"):
        for node in ancestry(results):
            if node.inputs:
                function = getattr(special, node.operation, None) or getattr(np, node.operation)
                value = function(*(values[each] for each in node.inputs))
            else:
                value = node.label if node.operation == "constant" else given[node.label[0]]
            values[node] = np.asarray(value, float)
    return [values[node] for node in results]


def _loop(lines: list[str]) -> list[str]:
    return block("for v in range(lanes):", lines)
