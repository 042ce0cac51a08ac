"""The arrays that pass between layers."""

import math
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

Parameters: TypeAlias = Mapping[str, Array]
"""Values of a model's parameters, by name. The arrays all have one shape."""

LARGEST = 1e100
"""Of any number that a user gives, so that its square and products are still finite."""
ROUNDING = 1e-9
"""Relative differences below this come from arithmetic, or from writing a number to a file."""
_MOST_CODES = 2**30
"""Times the next column's range, this must still fit in 64 bits."""
_DENSE = 8
"""Up to this many possible codes for each row, looking them up is quicker than sorting them."""
_REUSED_BYTES = 2**24
"""Linux's allocator takes fresh pages from the system for every array that is larger than any it
has yet freed (mallopt(3)), which can add a sixth to a job's time. So one of this size is freed."""
np.empty(_REUSED_BYTES, np.uint8)
SAME_RESULT = 1e-6
"""Relative. One model's results, found in two ways, may differ so far in single precision."""


def distinct_rows(table: Array) -> tuple[Array, Array]:
    """The first row of each kind in a table of counts, and the kind of every row.

    np.unique with axis=0 gives the same, ten times more slowly.
    """
    codes = np.zeros(len(table), np.int64)
    for column in table.T:
        if codes.max() > _MOST_CODES:
            codes = np.unique(codes, return_inverse=True)[1]
        codes = codes * (int(column.max()) + 1) + column
    if codes.max() > _DENSE * len(codes):
        return np.unique(codes, return_index=True, return_inverse=True)[1:]
    first = np.full(codes.max() + 1, -1)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first[first >= 0], np.cumsum(first >= 0)[codes] - 1


def are_words(values: Array) -> bool:
    return values.dtype.kind == "U"


def numbers_or_words(given: Any) -> Array:
    values = np.asarray(given)
    return values if are_words(values) else values.astype(float, copy=False)


def close_to(values: Array, value: float | str) -> Array:
    """Which are this word, or this number but for rounding."""
    if are_words(values) or isinstance(value, str):
        return values == value
    return np.abs(values - value) <= ROUNDING * np.abs(values)


def ranks(columns: Iterable[Array]) -> Array:
    """[rows, columns]: each cell's rank among its column's distinct numbers or words."""
    return np.column_stack([np.unique(values, return_inverse=True)[1] for values in columns])


def width(theta: Parameters) -> int:
    """The number of values for each data set. A model with no parameters has one."""
    return next((values.shape[-1] for values in theta.values()), 1)


def with_width(theta: Parameters, count: int) -> Parameters:
    """With a nameless entry, so that even a model with no parameters has `count` values."""
    return {"": np.empty(count), **theta}


def stride(count: int, most: int) -> int:
    """The least step through `count` items that takes at most `most` of them."""
    return math.ceil(count / most)


def as_rows(columns: Mapping[str, Array]) -> list[dict[str, Any]]:
    """A table as plain numbers and words, a dict for each row."""
    cells = zip(*(values.tolist() for values in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in cells]


def in_python(value: Any) -> Any:
    """One of NumPy's scalars as Python's own. Anything else stays as it is."""
    return value.item() if isinstance(value, np.generic) else value


def chunks(count: int, most: float) -> list[Array]:
    """The numbers below `count`, in order, cut into even pieces of at most `most` or of one."""
    return [np.arange(piece.start, piece.stop) for piece in slices(count, most)] or [np.arange(0)]


def slices(count: int, most: float) -> list[slice]:
    """The same pieces as `chunks`, for views of an array and not copies. None is empty."""
    pieces = max(1, -(-count // max(1, int(most))))
    size, longer = divmod(count, pieces)
    edges = [piece * size + min(piece, longer) for piece in range(pieces + 1)]
    return [slice(*pair) for pair in pairwise(edges) if count]
