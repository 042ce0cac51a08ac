"""What a session is told: one stage of trials, or one bandit problem."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tellapart.core.arrays import LARGEST, Array, in_python, numbers_or_words
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError

Row = dict[str, Any]


@dataclass(frozen=True)
class Step:
    design: Design
    response: Any
    """Plain JSON, in the one form that `Procedure.read` gives it."""
    rows: list[Row]
    """As a data file would hold it. A missed trial's `response` or `choice` is None."""
    extra: Sequence[Row] = ()
    """The researcher's own fields for each row, if there are any."""

    @property
    def answered(self) -> list[Row]:
        return [row for row in self.rows if None not in row.values()]

    def to_dict(self) -> dict[str, Any]:
        return {
            "design": {k: v.tolist() for k, v in self.design.items()},
            "response": self.response,
        }


def count_trials(rows: Sequence[Row]) -> int:
    return sum(row.get("trials", 1) for row in rows)


def columns_of(rows: Sequence[Row]) -> dict[str, Array]:
    return {name: numbers_or_words([row[name] for row in rows]) for name in rows[0]}


def listed(given: Any) -> list[Any]:
    given = given.tolist() if hasattr(given, "tolist") else given
    return list(given) if isinstance(given, list | tuple) else [given]


def sized(given: Any, size: int, unit: str) -> list[Any]:
    values = [None] * size if given is None else listed(given)
    if len(values) != size:
        raise TellapartError(
            f"the response needs one value for each {unit}: {size}, not {len(values)}. Give None "
            'for a missed one, or set "trials" in the design to the number that were run'
        )
    return values


def _is_number(value: Any) -> bool:
    return isinstance(in_python(value), int | float) and abs(value) < LARGEST


def whole(what: str, value: Any, low: int, high: int) -> int | None:
    if value is not None and not (_is_number(value) and low <= value <= high and value % 1 == 0):
        raise TellapartError(
            f"{what} must be a whole number from {low} to {high:,}, or None if it was missed, "
            f"not {value!r:.80}"
        )
    return None if value is None else int(value)


def measure(value: Any) -> float | None:
    if value is not None and not _is_number(value):
        raise TellapartError(
            f"the response must be a finite number, or None if it was missed, not {value!r:.80}"
        )
    return None if value is None else float(value)


def label(what: str, given: Any) -> str:
    text = str(given) if isinstance(given, str | int | np.integer) else ""
    if not (0 < len(text) <= 200 and text.isprintable() and text == text.strip()):
        raise TellapartError(
            f"{what} must be a whole number, or up to 200 printable characters with no space "
            f"at either end, not {given!r:.80}"
        )
    return text
