"""People's data, once read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tellapart.core.arrays import Array

Cell = str | int | float | bool

MOST_ARMS = 16


@dataclass(frozen=True)
class DataOptions:
    """A study's `[data]` table: how to read its data files."""

    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The column, or columns, that the user named for a role. Empty for none at all."""
    missing: Mapping[str, tuple[Cell, ...]] = field(default_factory=dict)
    """Codes for a missed trial, by role or column."""
    where: Mapping[str, tuple[Cell, ...]] = field(default_factory=dict)
    """Only rows with one of these values in each of these columns are kept."""
    arms: int | tuple[Cell, ...] | None = None
    """The data's number of arms, or their labels in order, where the task's will not do."""
    success: Cell | None = None
    """Of a two-valued reward or response, the value that counts as 1."""
    header: tuple[str, ...] = ()
    """The names of the columns of a file with no header: the key `columns`."""
    sheet: str | None = None
    group: str | None = None
    """The column with each participant's group."""
    covariates: tuple[str, ...] = ()
    """Columns with one number for each participant."""


@dataclass(frozen=True)
class Dataset:
    """Answered trials, sorted by participant and, in a bandit task, by problem and trial.

    `columns` are equally long. `participant` indexes `participants`. Bandit data also have
    `problem` (numbered from 0 across the whole data set), `choice` (0 to arms - 1), `reward`
    (0 or 1), `trial` (from 1) and `horizon` (the problem's length); the last two count missed
    trials. A sequence has those, with any rewards, and its inputs and other outcomes. It may have
    `available`, `shown` and `rewards`, which are [trials, arms].
    Independent trials have each design variable, `trials`, and each measure of the
    response. A count is the total over its row's trials.
    """

    participants: tuple[str, ...]
    """Their ids, in order of appearance."""
    columns: Mapping[str, Array]
    """An array for each role, with an entry for each answered trial or row of counts."""
    summary: str
    """What was read, in a sentence: how much, from which columns, and what was left out."""
    arms: int = 0
    """How many the choices were among, or 0 for independent trials."""
    groups: tuple[str, ...] | None = None
    """Each participant's group, if `[data]` names a column for it."""
    covariates: dict[str, Array] = field(default_factory=dict)
    """For each column in `[data] covariates`, each participant's value."""
    out_of_range: tuple[str, ...] = ()
    """A clause for each design variable whose values are far from the study's range."""
    pooled: tuple[str, ...] = ()
    """A clause for each unused column that divides the trials into conditions."""
    read_as: tuple[str, DataOptions] | None = field(default=None, repr=False)
    """What the study took the data to be, and its `[data]`. None if no file was read."""

    @property
    def cautions(self) -> list[str]:
        """Reasons to doubt any answer from these data, to be given beside it."""
        return [*self.out_of_range, *self.pooled]

    @property
    def notes(self) -> list[str]:
        """What to do about each kind of caution."""
        units = "Give the data, the study's ranges and the priors the same units"
        pooled = (
            "Keep one condition with [data] where, or list them all there to pool them. If it "
            "tells people apart, add the column to [data] participant"
        )
        return [
            *(f"In the data, {clause}. {units}." for clause in self.out_of_range),
            *(f"In the data, {clause}. {pooled}." for clause in self.pooled),
        ]
