"""What the source of every compiled learner is made of."""

from collections.abc import Callable
from textwrap import indent

from tellapart.tasks.bandit.tracing import Node, Trace, Untraceable, ancestry

_LARGEST = 1500
"""Operations in a trace. Larger ones take longer to compile than they save."""
# Booleans are held as 0 and 1, which LLVM folds away.
FORMS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "negative": "-{0}",
    "positive": "{0}",
    "maximum": "{0} if ({0} > {1}) | ({0} != {0}) else {1}",
    "minimum": "{0} if ({0} < {1}) | ({0} != {0}) else {1}",
    "where": "{1} if {0} != 0 else {2}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "logical_and": "({0} != 0) & ({1} != 0)",
    "logical_or": "({0} != 0) | ({1} != 0)",
    "logical_xor": "({0} != 0) ^ ({1} != 0)",
    "logical_not": "{0} == 0",
    **{name: f"np.{name}({{0}}, {{1}})" for name in ("power", "remainder", "floor_divide")},
    **{name: f"np.{name}({{0}})" for name in ("exp", "expm1", "log", "log1p", "log2", "tanh")},
    **{name: f"np.{name}({{0}})" for name in ("sqrt", "absolute", "sign", "floor", "ceil")},
}


def block(header: str, lines: list[str]) -> list[str]:
    return [header, *(f"    {line}" for line in lines)] if lines else []


def indented(lines: list[str], levels: int) -> str:
    return indent("\n".join(lines), "    " * levels)


def nodes_of(trace: Trace) -> list[Node]:
    """All of them, each after its inputs, if a kernel can hold them."""
    updated = [node for states in trace.updates for node in states]
    nodes = list(ancestry([*trace.start, *trace.probabilities, *updated]))
    if len(nodes) > _LARGEST or any(n.inputs and n.operation not in FORMS for n in nodes):
        raise Untraceable
    return nodes


def by_outcome(trace: Trace, assignments: Callable[[list[Node]], list[str]]) -> list[str]:
    """The lines that update the states."""
    branches = enumerate(map(assignments, trace.updates))
    return [
        line for outcome, lines in branches for line in block(f"if outcome == {outcome}:", lines)
    ]
