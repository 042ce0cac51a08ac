"""Fields that a researcher records with a step, such as a response time. No model sees them."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from tellapart.adaptive.steps import Row, listed
from tellapart.core.arrays import in_python
from tellapart.core.errors import TellapartError

MOST_FIELDS = 100
LONGEST_NAME = 200
LONGEST_TEXT = 10_000
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")
"""A null, or half of a surrogate pair, would spoil the export for everyone."""


def read_extra(given: Any, rows: int) -> list[Row]:
    """The fields for each of a step's rows. A list gives each row its own value."""
    if not isinstance(given, Mapping) or len(given) > MOST_FIELDS:
        raise TellapartError(
            f'extra takes up to {MOST_FIELDS} fields, like {{"rt": 0.52}}, not {given!r:.80}'
        )
    columns = {}
    for name, value in given.items():
        if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= LONGEST_NAME):
            raise TellapartError(
                f"extra: a name has 1 to {LONGEST_NAME} printable characters, unlike {name!r:.80}"
            )
        values = listed(value)
        if not isinstance(value, list | tuple | np.ndarray):
            values *= rows
        if len(values) != rows:
            raise TellapartError(
                f"extra: {name} has {len(values)} values; give one, or one for each of the "
                f"step's {rows} rows"
            )
        columns[name] = [_cell(name, each) for each in values]
    return [{name: values[row] for name, values in columns.items()} for row in range(rows)]


def _cell(name: str, value: Any) -> Any:
    value = in_python(value)
    if isinstance(value, str):
        is_valid = len(value) <= LONGEST_TEXT and not _UNWRITABLE.search(value)
    else:
        is_valid = value is None or (isinstance(value, int | float) and abs(value) < math.inf)
    if not is_valid:
        raise TellapartError(
            f"extra: {name} must be a finite number, true, false, None or text of up to "
            f"{LONGEST_TEXT:,} characters, not {value!r:.80}"
        )
    return value
