"""Tables as CSV, with text that a spreadsheet will not run."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

_FORMULA = re.compile(r"[=@\t\r]|[+-](?!([\d.]*|inf)\Z)")


def csv_text(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(inert, header))
    writer.writerows(map(inert, row) for row in rows)
    return text.getvalue()


def inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. A number or a sign is none."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
