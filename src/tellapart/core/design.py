"""A design: everything that one participant gets."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tellapart.core.arrays import Array, are_words, as_rows, numbers_or_words
from tellapart.core.errors import TellapartError

WHOLE_NUMBERS = ("trials", "arms")
NUMBERING = ("problem", "trial")
"""What takes the place of `trials` in a design that has a row for each trial."""


class Design(dict[str, Array]):
    """A table by columns, with a row for each point, or each bandit problem or trial.

    Parameters
    ----------
    columns
        Equally long sequences of numbers or words, by name.
    """

    def __init__(self, columns: Mapping[str, Any]) -> None:
        counts = WHOLE_NUMBERS if "trials" in columns else WHOLE_NUMBERS + NUMBERING
        for name, values in columns.items():
            whole = name in counts
            self[name] = _whole(name, values) if whole else numbers_or_words(values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Design, (dict(self),)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Design) and self.key == other.key

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        return f"Design({ {name: values.tolist() for name, values in self.items()} })"

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(next(iter(self.values())))

    @property
    def variables(self) -> dict[str, Array]:
        """Its columns other than `trials`."""
        return {name: values for name, values in self.items() if name != "trials"}

    @property
    def is_by_trial(self) -> bool:
        """Whether it has a row for each trial, in the order in which they are run."""
        return "trial" in self and "trials" not in self

    @property
    def lengths(self) -> Array:
        """The trials of each problem or point."""
        return np.bincount(self["problem"])[1:] if self.is_by_trial else self["trials"]

    @property
    def total_trials(self) -> int:
        """All that one participant gets."""
        return int(self.lengths.sum())

    @property
    def key(self) -> tuple[tuple[str, object], ...]:
        """A hashable stand-in."""
        return tuple(
            (name, tuple(values.tolist()) if are_words(values) else values.tobytes())
            for name, values in self.items()
        )

    def rows(self) -> list[dict[str, Any]]:
        """The table as plain numbers and words.

        Returns
        -------
        list of dict
            A dict for each row, by column.
        """
        return as_rows(self)

    def take(self, rows: Array) -> "Design":
        """Pick some rows.

        Parameters
        ----------
        rows
            Their numbers from 0, or a mask.

        Returns
        -------
        Design
            Those rows, in that order.
        """
        return Design({name: values[rows] for name, values in self.items()})


def numbered(lengths: Array) -> dict[str, Array]:
    """The columns `problem` and `trial`, each from 1, for problems of these lengths."""
    problem = np.repeat(np.arange(len(lengths)), lengths)
    firsts = lengths.cumsum() - lengths
    return {"problem": problem + 1, "trial": np.arange(len(problem)) - firsts[problem] + 1}


def rearranged(design: Design, problems: Array, lengths: Array) -> Design:
    """Some problems of a design by trial, from 0, each cut short or begun again to a new length."""
    numbers = numbered(lengths)
    source = problems.repeat(lengths)
    firsts = design.lengths.cumsum() - design.lengths
    rows = firsts[source] + (numbers["trial"] - 1) % design.lengths[source]
    return Design(design.take(rows) | numbers)


def _whole(name: str, given: Any) -> Array:
    values = np.asarray(given)
    if values.dtype.kind != "i":
        values = values.astype(float).ravel()
        with np.errstate(invalid="ignore"):
            wrong = values != values.astype(np.int64)
        if wrong.any():
            raise TellapartError(
                f"row {wrong.argmax() + 1}: {name} must be a whole number, not {values[wrong][0]}"
            )
    return np.asarray(given, dtype=np.int64)
