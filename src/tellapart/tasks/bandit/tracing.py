"""Run a learner's functions on symbols in place of numbers, to record their arithmetic.

A symbolic array is a NumPy array of objects with the shape that a batch of one would have, so
indexing, views and broadcasting are NumPy's own. Only the ufuncs are replaced.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from hashlib import blake2b
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tellapart.core.arrays import Array
from tellapart.models.learner import Learner

COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
_LOGIC = {"logical_and", "logical_or", "logical_xor", "logical_not"}
_ON_BOOLEANS = {
    "add": "logical_or",
    "maximum": "logical_or",
    "bitwise_or": "logical_or",
    "multiply": "logical_and",
    "minimum": "logical_and",
    "bitwise_and": "logical_and",
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
}


class Untraceable(Exception):
    """The function needs real numbers, or does something that a kernel cannot."""


class Node(NDArrayOperatorsMixin):
    """One number: a leaf, or an operation on other nodes. Equal expressions have equal keys."""

    def __init__(self, operation: str, *inputs: "Node", label: str = "", boolean: bool = False):
        self.operation = operation
        self.inputs = inputs
        self.label = label
        self.boolean = boolean
        text = " ".join([operation, label, *(node.key for node in inputs)])
        self.key: str = blake2b(text.encode(), digest_size=16).hexdigest()
        sources = [node.sources for node in inputs] or [frozenset({operation} - {"constant"})]
        self.sources: frozenset[str] = frozenset().union(*sources)
        """Which of "data", "parameter" and "state" it depends on."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)  # As with Python's numbers, `trial += 1` only rebinds the name.
        return _ufunc(ufunc, method, *inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _elementwise("where", *args) if function is np.where else NotImplemented

    def __bool__(self) -> NoReturn:
        raise Untraceable


class Symbolic(np.ndarray[Any, Any]):
    """An array of nodes, perhaps with plain numbers among them."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return _ufunc(ufunc, method, *inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.where:
            return _elementwise("where", *args)
        result = super().__array_function__(function, types, args, kwargs)
        is_symbolic = isinstance(result, np.ndarray) and result.dtype == object
        return result.view(Symbolic) if is_symbolic else result

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        if np.dtype(dtype) != float:
            raise Untraceable
        return _elementwise("positive", self)


def _ufunc(ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
    if method == "reduce":
        result = _reduce(ufunc.__name__, *inputs, **options)
    elif method == "__call__" and options.keys() <= {"casting", "subok"}:
        result = _elementwise(ufunc.__name__, *inputs)
    else:
        raise Untraceable
    if out is None:
        return result
    out[0][...] = result
    return out[0]


def _elementwise(operation: str, *inputs: Any) -> Any:
    operands = [np.asarray(each, object) for each in inputs]
    result = np.frompyfunc(partial(_apply, operation), len(inputs), 1)(*operands)
    return result.view(Symbolic) if isinstance(result, np.ndarray) else result


def _reduce(
    operation: str,
    array: Any,
    axis: int | None = 0,
    dtype: Any = None,
    keepdims: bool = False,
    where: Any = True,
) -> Any:
    if where is not True:
        raise Untraceable
    if operation == "add":  # A sum counts booleans, though + does not.
        array = _elementwise("positive", array)
    fold = np.frompyfunc(partial(_apply, operation), 2, 1, identity=None)
    result = fold.reduce(np.asarray(array), axis=axis, keepdims=keepdims)
    return result.view(Symbolic) if isinstance(result, np.ndarray) else result


def _apply(operation: str, *operands: Any) -> Node:
    nodes = [_node(operand) for operand in operands]
    if operation == "positive":
        return Node(operation, *nodes) if nodes[0].boolean else nodes[0]
    if operation == "expit":
        return _apply("divide", 1, _apply("add", 1, _apply("exp", _apply("negative", *nodes))))
    if operation == "clip":
        return _apply("minimum", _apply("maximum", *nodes[:2]), nodes[2])
    if operation == "square" or (operation == "power" and nodes[1].key == _node(2).key):
        return _apply("multiply", nodes[0], nodes[0])
    if operation == "subtract" and nodes[0].key == _node(1).key:
        return _complement(nodes[1])
    if operation == "where":
        return Node(operation, *nodes, boolean=nodes[1].boolean and nodes[2].boolean)
    if all(node.boolean for node in nodes):
        operation = _ON_BOOLEANS.get(operation, operation)
    return Node(operation, *nodes, boolean=operation in COMPARISONS | _LOGIC)


def _complement(node: Node) -> Node:
    """One minus it. For a logistic, 1 - a / (a + b) is b / (a + b), which keeps its digits."""
    if node.operation == "divide" and node.inputs[1].operation == "add":
        part, total = node.inputs
        for same, other in (total.inputs, total.inputs[::-1]):
            if same.key == part.key and other.operation == "exp":
                return Node("divide", other, total)
    return Node("subtract", _node(1), node)


def _node(value: Any) -> Node:
    if isinstance(value, Node):
        return value
    return Node("constant", label=repr(float(value)), boolean=isinstance(value, bool | np.bool_))


class Trace(NamedTuple):
    """A learner's arithmetic. Lists of states have one entry for each state and arm."""

    start: list[Node]
    probabilities: list[Node]
    updates: list[list[Node]]
    """The next states after each outcome, 2 * choice + reward."""


def trace(learner: Learner, arms: int) -> Trace:
    """Record a learner. Leaves are labelled with their place in the states or the parameters."""

    def symbols(source: str, labels: Iterable[object], *shape: int) -> Array:
        leaves = np.fromiter((Node(source, label=str(label)) for label in labels), object)
        return leaves.reshape(*shape, 1, 1).view(Symbolic)

    theta = {name: symbols("parameter", [at]) for at, name in enumerate(learner.parameters)}
    states = {
        name: symbols("state", range(at * arms, (at + 1) * arms), arms)
        for at, name in enumerate(learner.start)
    }
    counts = {
        name: symbols("data", (f"{name}[{arm}]" for arm in range(arms)), arms)
        for name in ("wins", "losses")
    }
    clock = {name: Node("data", label=f"float64({name})") for name in ("trial", "horizon")}

    def call(method: Callable[..., Any], takes: Sequence[str], **outcome: int) -> Any:
        arrays = {name: array.copy() for name, array in {**theta, **states, **counts}.items()}
        known = {**arrays, **clock, **outcome, "arms": arms}
        return method({name: known[name] for name in takes}, arms)

    def after(choice: int, reward: int) -> list[Node]:
        changed = call(learner.next_states, learner.update_takes, choice=choice, reward=reward)
        return _flat({**states, **changed}.values(), arms)

    return Trace(
        _flat(learner.first_states(theta, arms).values(), arms),
        _flat([call(learner.probabilities, learner.choose_takes)], arms),
        [after(choice, reward) for choice in range(arms) for reward in (0, 1)],
    )


def _flat(arrays: Iterable[Array], arms: int) -> list[Node]:
    return [_node(entry) for array in arrays for entry in np.asarray(array).reshape(arms)]


def ancestry(
    nodes: Iterable[Node], inputs: Callable[[Node], Iterable[Node]] = lambda node: node.inputs
) -> Iterator[Node]:
    """These nodes and all that they come from, each once and after its own inputs."""
    seen: set[str] = set()

    def visit(node: Node) -> Iterator[Node]:
        if node.key not in seen:
            seen.add(node.key)
            for each in inputs(node):
                yield from visit(each)
            yield node

    for node in nodes:
        yield from visit(node)
