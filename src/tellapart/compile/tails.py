"""A curve's log odds, worked out from its arithmetic where its probability rounds to 0 or 1.

Each number is kept as a bulk and a tail, so that 1 - 1e-40 is not taken for 1. The
arithmetic here runs on symbols too, which is how a bundle gets it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from tellapart.compile.graph import Node, ancestry
from tellapart.compile.stand_ins import stand_ins
from tellapart.compile.symbols import symbols
from tellapart.compile.tracing import trace
from tellapart.core.arrays import Array

_APART = 1e-9
"""A term that is less than this share of another goes to the tail."""
_AGREEMENT = 1e-7
"""Log odds that give another probability than the function does, by this share, are not used."""
_LEAST_LOG = -690.0
"""Functions that only approach 0 stop at about e to this power, short of underflowing."""

Split = tuple[Array, Array]


def traced_log_odds(
    function: Callable[..., Any], names: Sequence[str]
) -> Callable[..., Array] | None:
    """A function of the same arguments, or None if this one cannot be traced."""

    def run(_: object) -> list[Any]:
        return [function(**{name: symbols("parameter", name, (1, 1)) for name in names})]

    try:
        with stand_ins(function):
            (case,) = trace(run, {})
        (probability,) = case.results
    except Exception:  # A user's code may fail on symbols in any way.
        return None
    return partial(_log_odds, function, probability)


def _log_odds(function: Callable[..., Any], probability: Node, /, **arguments: Array) -> Array:
    values: dict[Node, Split] = {}
    for node in ancestry([probability]):
        if node.inputs:
            values[node] = _apply(node.operation, *(values[each] for each in node.inputs))
        else:
            leaf = node.label if node.operation == "constant" else arguments[node.label[0]]
            values[node] = np.multiply(leaf, 1.0), np.zeros(())
    bulk, tail = values[probability]
    found = np.log(bulk + tail) - np.log((1 - bulk) - tail)
    plain = np.clip(function(**arguments), 0, 1)
    agrees = np.abs(special.expit(found) - plain) <= _AGREEMENT * plain + _APART / 10
    return np.where(agrees, found, special.logit(plain))


def _apply(operation: str, *inputs: Split) -> Split:
    (a, a_tail), (b, b_tail) = inputs[0], inputs[-1]
    match operation:
        case "add":
            return _sum(a, b, a_tail + b_tail)
        case "subtract":
            return _sum(a, -b, a_tail - b_tail)
        case "negative":
            return -a, -a_tail
        case "multiply":
            return a * b, a * b_tail + a_tail * b + a_tail * b_tail
        case "divide":
            return a / b, (a_tail - a / b * b_tail) / (b + b_tail)
        case "where":
            first, second = (np.where(a + a_tail, *each) for each in zip(*inputs[1:], strict=True))
            return first, second
        case "exp":
            return _exp(a + a_tail), np.zeros(())
        case "expm1":
            is_low = a < -1
            return np.where(is_low, -1, np.expm1(a + a_tail)), np.where(is_low, _exp(a), 0)
        case "tanh":
            return np.sign(a), -np.sign(a) * 2 / (1 + _exp(2 * np.abs(a)))
        case "erfc":
            beyond = np.maximum(special.erfc(np.abs(a)), (np.abs(a) < np.inf) * np.exp(_LEAST_LOG))
            return np.where(a < 0, 2, beyond), np.where(a < 0, -beyond, 0)
    plain = getattr(special if operation == "gammaln" else np, operation)
    return plain(*(bulk + tail for bulk, tail in inputs)) * 1.0, np.zeros(())


def _sum(a: Array, b: Array, tail: Array) -> Split:
    smaller = np.where(np.abs(a) < np.abs(b), a, b)
    larger = np.where(np.abs(a) < np.abs(b), b, a)
    is_apart = np.abs(smaller) < _APART * np.abs(larger)
    bulk = np.where(is_apart, larger, a + b)
    tail = tail + np.where(is_apart, smaller, 0)
    # Where the bulks cancel, the tail is all that is left.
    return np.where(bulk == 0, tail, bulk), np.where(bulk == 0, 0, tail)


def _exp(x: Array) -> Array:
    return np.exp(np.where(np.abs(x) < np.inf, np.clip(x, _LEAST_LOG, -_LEAST_LOG), x))
