"""From a file to a grid of cells whose first row is the header."""

import csv
import io
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.errors import TellapartError
from tellapart.core.text import counted, listing
from tellapart.reading.cells import name_key, tidy

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".json", ".xlsx", ".xlsm")
MAX_ROWS = 10_000_000
MAX_BYTES = 250_000_000
HEADER_DEPTH = 50


class Grid(NamedTuple):
    cells: Array
    header_row: int


class _Header(NamedTuple):
    """A row that may be the header. The greatest is the likeliest."""

    known_names: int
    filled: int
    height: int


def read_grid(path: Path, expected: set[str]) -> Grid:
    """Read a file from the row that holds most of the `expected` name keys."""
    suffix = path.suffix.lower()
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TellapartError(
                f"{path} is over the limit of {MAX_BYTES // 10**6} MB; remove unused columns"
            )
        if suffix in (".xlsx", ".xlsm"):
            return _read_workbook(path, expected)
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise TellapartError(f"cannot read {path}: {error.strerror or error}") from error
    except UnicodeDecodeError as error:
        raise TellapartError(f"{path} is not UTF-8 text; save it as CSV UTF-8 or .xlsx") from error
    if "\0" in text:
        raise TellapartError(f"{path} holds NUL characters; save it as CSV UTF-8 or .xlsx")
    if not text.strip():
        raise TellapartError(f"{path} is empty")
    return _read_json(path, text) if suffix == ".json" else _read_delimited(path, text, expected)


def check_rows(name: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise TellapartError(f"{name} is over the limit of {MAX_ROWS:,} rows")


def _find_header(rows: Sequence[Sequence[object]], expected: set[str]) -> _Header:
    names = [{name_key(cell) for cell in row} - {""} for row in rows[:HEADER_DEPTH]]
    return max(_Header(len(row & expected), len(row), -i) for i, row in enumerate(names))


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]


def _read_delimited(path: Path, text: str, expected: set[str]) -> Grid:
    separator, skipped, header = _layout(text, expected)
    lines = text.count("\n") - skipped
    check_rows(str(path), lines - 1)
    cells = _parsed(path, text, separator, skipped, len(header))
    if len(cells) < lines + (not text.endswith("\n")):
        _refuse_swallowed_rows(path, cells, separator, skipped)
    width = max((i + 1 for i, name in enumerate(cells[0]) if tidy(name)), default=0)
    for row, column in np.argwhere(cells[:, width:] != ""):
        if value := tidy(cells[row, width + column]):
            raise TellapartError(
                f"{path}, row {skipped + row + 1}: {value!r} lies beyond the last column of the "
                f"header ({listing(header)}); name its column, or quote cells that hold "
                f"{separator!r}"
            )
    return Grid(cells[:, :width], skipped + 1)


def _layout(text: str, expected: set[str]) -> tuple[str, int, list[str]]:
    """The separator, the number of lines above the header, and the header."""
    top = [line[: csv.field_size_limit()] for line in text.split("\n", HEADER_DEPTH)[:HEADER_DEPTH]]
    headers = {s: _find_header(_split(top, s), expected) for s in ",;\t| " if s in "".join(top)}
    headers.setdefault(",", _find_header(_split(top, ","), expected))
    # Spaces come last, since they would also split a title such as "Choice and reward".
    separator = max(
        headers, key=lambda s: (headers[s].known_names > 0, s != " ", headers[s], s == ",")
    )
    skipped = -headers[separator].height
    return separator, skipped, _split(top, separator)[skipped]


def _parsed(path: Path, text: str, separator: str, skipped: int, columns: int) -> Array:
    import pandas as pd

    # Title lines are emptied, so that a stray quote in one cannot swallow the header.
    text = "\n" * skipped + text.split("\n", skipped)[-1]
    try:
        return pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            skiprows=skipped,
            names=range(columns + 1),  # A spare column takes a trailing separator.
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        ).to_numpy()
    except pd.errors.ParserError as error:
        cause = re.sub(r"Expected \d+ fields in (line \d+).*", r"\1 has too many cells", str(error))
        raise TellapartError(
            f"{path}: {cause.split('C error: ')[-1].strip()}; check its separators and quotes"
        ) from error


def _refuse_swallowed_rows(path: Path, cells: Array, separator: str, skipped: int) -> None:
    """Two stray quotes, such as ditto marks, make one cell of all the rows between them."""
    separators = cells.shape[1] - 2
    for place, cell in enumerate(cells.flat):
        if (rows := str(cell).count("\n")) and cell.count(separator) == separators * rows:
            raise TellapartError(
                f"{path}, row {skipped + place // cells.shape[1] + 1}: a cell opens a quote "
                f"that takes in {counted(rows, 'more row')}; remove the stray quotes"
            )


def _read_workbook(path: Path, expected: set[str]) -> Grid:
    import pandas as pd

    sheets = _load_sheets(path)
    if not sheets:
        raise TellapartError(f"{path} is empty")
    headers = {name: _find_header(rows, expected) for name, rows in sheets.items()}
    best = max(headers, key=headers.__getitem__)
    enough = min(headers[best].known_names, 2)
    rivals = [repr(name) for name, header in headers.items() if header.known_names >= enough > 0]
    if len(rivals) > 1:
        raise TellapartError(
            f"{path} has data on several sheets: {listing(rivals)}; "
            "put them on one sheet, or save each as a file of its own"
        )
    skipped = -headers[best].height
    return Grid(pd.DataFrame(sheets[best][skipped:], dtype=object).to_numpy(), skipped + 1)


def _load_sheets(path: Path) -> dict[str, list[list[str]]]:
    from openpyxl import load_workbook

    sheets = {}
    try:
        with path.open("rb") as file:
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some programs state a size that would cut rows off.
                sheets[sheet.title] = [[tidy(cell) for cell in row] for row in sheet.values]
    except (BadZipFile, KeyError, SyntaxError, ValueError) as error:
        raise TellapartError(f"{path} is empty, damaged or not an .xlsx workbook") from error
    return {name: rows for name, rows in sheets.items() if any(map(any, rows))}


def _read_json(path: Path, text: str) -> Grid:
    try:
        records = json.loads(text, parse_int=str, parse_float=str)
    except (json.JSONDecodeError, RecursionError) as error:
        raise TellapartError(f"{path} is not valid JSON: {error}") from error
    if isinstance(records, dict):
        records = records.get("trials")  # A jsPsych data collection that was saved whole.
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise TellapartError(f"{path} must be a list with one object for each row, as from jsPsych")
    names = list(dict.fromkeys(name for record in records for name in record))
    rows = [[tidy(record.get(name)) for name in names] for record in records]
    return Grid(np.array([names, *rows], dtype=object), 0)
