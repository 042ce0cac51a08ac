"""Tables of cells that remember their file and row, so that a message can point at one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.dataset import Cell
from tellapart.core.errors import TellapartError
from tellapart.core.text import listing
from tellapart.reading.cells import NOT_AVAILABLE, fold, name_key, tidy, to_numbers
from tellapart.reading.formats import read_grid

_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


@dataclass(frozen=True)
class Column:
    """A column as its distinct `texts` and each row's index into them, so each is parsed once."""

    table: "Table"
    name: str
    texts: list[str]
    codes: Array

    def require(self, valid: Array, complaint: str) -> None:
        """Stop at the first row that is not `valid`. `complaint` follows the cell's value."""
        if not valid.all():
            row = int(valid.argmin())
            text = self.texts[self.codes[row]]
            value = repr(text[:60]) if text else "an empty cell"
            place = f"{self.table.place(row)}, column {self.name!r}"
            raise TellapartError(f"{place}: {value} {complaint}")

    def among(self, values: Iterable[Cell]) -> Array:
        """Which rows hold one of `values`: texts in any letter case, numbers in any spelling."""
        values = list(values)
        words = {fold(value) for value in values}
        found = np.array([fold(text) in words for text in self.texts], dtype=bool)
        if numbers := [value for value in values if not isinstance(value, str)]:
            found |= np.isin(to_numbers(self.texts), numbers)
        return found[self.codes]

    def blank(self) -> Array:
        return self.among(NOT_AVAILABLE)

    def numbers(self) -> Array:
        """The column as finite floats."""
        values = to_numbers(self.texts)[self.codes]
        self.require(
            ~np.isnan(values), "is not a number; write it as 1250.5, with no unit or thousands mark"
        )
        return values

    def counts(self, least: int = 0) -> Array:
        """The column as integers of `least` or more."""
        values = self.numbers()
        self.require(
            (values % 1 == 0) & (values >= least), f"is not a whole number from {least} up"
        )
        self.require(values <= 1e12, "is over the limit of 1e12 for a count")
        return values.astype(np.int64)


@dataclass(frozen=True)
class Table:
    name: str
    header: tuple[str, ...]
    cells: Array
    files: Array
    rows: Array

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, row: int) -> str:
        return f"{self.files[row]}, row {self.rows[row]}"

    def take(self, rows: Array) -> "Table":
        return replace(self, cells=self.cells[rows], files=self.files[rows], rows=self.rows[rows])

    def find(self, *names: str) -> list[str]:
        """The columns with one of these names, whatever their letter case and spaces."""
        keys = {name_key(name) for name in names}
        return [name for name in self.header if name_key(name) in keys]

    def index(self, name: str) -> int:
        """The position of the one column called `name`. An exact spelling goes first."""
        found = [column for column in self.header if column == name] or self.find(name)
        if not found:
            raise TellapartError(f"{self.name} has no column {name!r}; {self.describe_columns()}")
        if len(found) > 1:
            raise TellapartError(f"{self.name} has {len(found)} columns {name!r}; rename one")
        return self.header.index(found[0])

    def describe_columns(self) -> str:
        return f"its columns are: {listing([repr(name) for name in self.header if name], 30)}"

    def column(self, name: str) -> Column:
        index = self.index(name)
        return Column(self, self.header[index], *_distinct(self.cells[:, index]))


def read_table(path: Path, expected: Iterable[str]) -> Table:
    """Read delimited text, a workbook or JSON. The header is the row with most `expected` names."""
    cells, header_row = read_grid(path, {name_key(name) for name in expected})
    table = _make_table(str(path), cells[0], cells[1:], header_row + 1)
    _refuse_totals(table)
    return table


def frame_table(frame: Any) -> Table:
    """The table in a pandas DataFrame, its named index included. Rows count from 0, as in iloc."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    cells = np.empty(frame.shape, dtype=object)
    for index, (_, values) in enumerate(frame.items()):
        # Only objects need converting first: they may be lists, which cannot be hashed.
        codes, distinct = (values.map(tidy) if values.dtype == object else values).factorize()
        cells[:, index] = np.array([*map(str, distinct), ""], dtype=object)[codes]
    return _make_table("DataFrame", frame.columns, cells, 0)


def stack(name: str, tables: Sequence[Table]) -> Table:
    """The tables one below the other, with the columns that they all have."""
    keys = [[name_key(column) for column in table.header] for table in tables]
    header = tuple(
        column
        for column in tables[0].header
        if all(
            table.header.count(column) == 1 or own.count(name_key(column)) == 1
            for table, own in zip(tables, keys, strict=True)
        )
    )
    cells = [table.cells[:, [table.index(column) for column in header]] for table in tables]
    files = [table.files for table in tables]
    rows = [table.rows for table in tables]
    return Table(name, header, np.concatenate(cells), np.concatenate(files), np.concatenate(rows))


def _distinct(cells: Array) -> tuple[list[str], Array]:
    import pandas as pd

    codes, raw = pd.factorize(cells, use_na_sentinel=False)
    tidied = [tidy(cell) if isinstance(cell, str) else "" for cell in raw]
    merged, texts = pd.factorize(np.array(tidied, dtype=object))
    return texts.tolist(), merged[codes]


def _make_table(name: str, names: Iterable[object], cells: Array, first_row: int) -> Table:
    """Leave out empty rows, and the header where joining files has repeated it."""
    header = tuple(map(tidy, names))
    idle = np.arange(len(cells))
    for index, title in enumerate(header):
        if len(idle):
            texts, codes = _distinct(cells[idle, index])
            idle = idle[np.array([text in ("", title) for text in texts])[codes]]
    rows = np.delete(np.arange(len(cells)), idle)
    if not len(rows):
        raise TellapartError(f"{name} has no rows of data")
    files = np.array([name], dtype=object).repeat(len(rows))
    return Table(name, header, cells[rows] if len(idle) else cells, files, rows + first_row)


def _refuse_totals(table: Table) -> None:
    """A last row of sums can look just like data."""
    for index, cell in enumerate(table.cells[-1]):
        if tidy(cell):
            if fold(cell) in _TOTALS and cell not in table.cells[:-1, index]:
                raise TellapartError(f"{table.place(-1)} is a {cell!r} row, not data; remove it")
            return
