"""Constraints as users type them: "a + c <= 1", or "0 < low < high and high < 2 * low"."""

import ast
import operator
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from tellapart.core.arrays import ROUNDING, Array, Parameters
from tellapart.core.errors import TellapartError, unknown

LONGEST = 500
_SLACK = 1e-15
"""So that rounding does not make 0.1 + 0.2 <= 0.3 fail."""
_TESTS_OF_LINEARITY = (-3.7, 41.3)
"""Any values will do at which a curved margin is unlikely to meet its chord from 0 to 1."""

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
}


@dataclass(frozen=True)
class Inequality:
    smaller: ast.expr
    larger: ast.expr
    strict: bool

    def margin(self, values: Parameters) -> Array:
        """How much room is left: positive where the inequality holds."""
        with np.errstate(all="ignore"):
            return _evaluate(self.larger, values) - _evaluate(self.smaller, values)

    def holds(self, values: Parameters) -> Array:
        margin = self.margin(values)
        return margin > 0 if self.strict else margin >= -_SLACK

    def is_linear(self, name: str, values: Parameters) -> bool:
        """In one name, at all these values of the others where it is defined."""
        tried = np.array([0, 1, *_TESTS_OF_LINEARITY])
        at_0, at_1, *elsewhere = (self.margin({**values, name: x}) for x in tried)
        with np.errstate(all="ignore"):
            if_linear = [at_0 + x * (at_1 - at_0) for x in _TESTS_OF_LINEARITY]
            return np.allclose(elsewhere, if_linear, rtol=ROUNDING, equal_nan=True)


class Constraint:
    """Inequalities that must all hold. The text is interpreted, never executed."""

    def __init__(self, text: str, known: Collection[str]) -> None:
        self.text = text
        with _reading("constraint", text, like="a + c <= 1"):
            tree = ast.parse(text.strip(), mode="eval").body
            self.inequalities = tuple(_inequalities(tree))
            self.holds(dict.fromkeys(known, np.ones(1)))
        self.names = _names(tree, known)

    def holds(self, values: Parameters) -> Array:
        result: Any = True
        for inequality in self.inequalities:
            result = result & inequality.holds(values)
        return result


class Formula:
    """Arithmetic on named values, as on one side of an inequality."""

    def __init__(self, what: str, text: str, known: Collection[str]) -> None:
        self.text = text
        with _reading(what, text, like="lag + 5"):
            self._tree = ast.parse(text.strip(), mode="eval").body
            self(dict.fromkeys(known, np.ones(1)))
        self.names = _names(self._tree, known)

    def __call__(self, values: Parameters) -> Array:
        with np.errstate(all="ignore"):
            return _evaluate(self._tree, values)


@contextmanager
def _reading(what: str, text: str, like: str) -> Iterator[None]:
    try:
        if len(text) > LONGEST:
            raise TellapartError(f"it is longer than {LONGEST} characters")
        yield
    except TellapartError as error:
        raise TellapartError(f"{what} {text[:LONGEST]!r}: {error}") from None
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        raise TellapartError(f"{what} {text!r} is not like {like!r}") from None


def _names(tree: ast.expr, known: Collection[str]) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} & {*known}


def _inequalities(node: ast.expr) -> Iterator[Inequality]:
    match node:
        case ast.BoolOp(op=ast.And(), values=parts):
            for part in parts:
                yield from _inequalities(part)
        case ast.Compare(left=first, ops=signs, comparators=rest):
            for left, sign, right in zip([first, *rest], signs, rest, strict=False):
                if isinstance(sign, ast.Lt | ast.LtE):
                    yield Inequality(left, right, isinstance(sign, ast.Lt))
                elif isinstance(sign, ast.Gt | ast.GtE):
                    yield Inequality(right, left, isinstance(sign, ast.Gt))
                else:
                    raise TellapartError("compare with <, <=, > or >=")
        case _:
            raise TellapartError("write inequalities such as 'a + c <= 1', joined by 'and'")


def _evaluate(node: ast.expr, values: Parameters) -> Any:
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return np.float64(number)
        case ast.Name(id=name):
            if name not in values:
                raise TellapartError(unknown("name", name, values))
            return values[name]
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluate(operand, values))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluate(left, values), _evaluate(right, values))
        case ast.Call(func=ast.Name(id=name), args=[inner], keywords=[]) if name in _FUNCTIONS:
            return _FUNCTIONS[name](_evaluate(inner, values))
    raise TellapartError(
        f"{ast.unparse(node)!r} is not allowed; use + - * / ** and {', '.join(_FUNCTIONS)}"
    )
