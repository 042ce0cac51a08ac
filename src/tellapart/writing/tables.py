"""Tables as CSV, with text that a spreadsheet will not run."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_FORMULA = re.compile(r"[=@\t\r]|[+-](?!([\d.]*|inf)\Z)")


def csv_text(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(inert, header))
    writer.writerows(map(inert, row) for row in rows)
    return text.getvalue()


def rows_text(rows: Sequence[Mapping[str, Any]]) -> str:
    """A column for each key that any row has."""
    header = list({name: None for row in rows for name in row})
    return csv_text(header, (map(row.get, header) for row in rows))


def inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. A number or a sign is none."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
