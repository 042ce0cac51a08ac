"""From answered rows to the checked columns of a data set, for each kind of task."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.errors import TellapartError
from tellapart.reading.cells import NO_ID, fold, read_id, to_numbers
from tellapart.reading.roles import Roles, setting
from tellapart.reading.tables import Column, Table

_MISSED_HINT = "if it marks a missed trial, add it to [data] missing"


def identify(column: Column) -> tuple[list[str], Array]:
    """A column's distinct ids, and each row's index into them."""
    column.require(
        ~column.among(NO_ID), "is no id; fill it in, or leave the row out with [data] where"
    )
    ids = [read_id(text) for text in column.texts]
    spellings: dict[str, str] = {}
    for code, text in enumerate(ids):
        if (other := spellings.setdefault(fold(text), text)) != text:
            column.require(
                column.codes != code,
                f"may be the same as {other!r}; spell them alike or rename one",
            )
    distinct, codes = np.unique(np.array(ids, dtype=object), return_inverse=True)
    return distinct.tolist(), codes[column.codes]


def group(keys: Sequence[Array]) -> Array:
    """Number the distinct combinations of integer `keys` in order of appearance."""
    import pandas as pd

    groups = np.zeros(len(keys[0]), dtype=np.int64)
    for key in keys:
        groups = pd.factorize(groups * (key.max() + 1) + key)[0]
    return groups


def trial_order(table: Table, roles: Roles, participant: Array, problem: Array) -> Array:
    """The rows in order of participant, problem and trial."""
    if "trial" not in roles:
        return np.lexsort((problem, participant))
    column = table.column(*roles["trial"])
    trial = column.numbers()
    order = np.lexsort((trial, problem, participant))
    repeats = np.flatnonzero((np.diff(problem[order]) == 0) & (np.diff(trial[order]) == 0))
    if len(repeats):
        first, second = order[repeats[0] : repeats[0] + 2]
        own = np.flatnonzero(participant == participant[first])[:50_000]
        extra = _separating_columns(table.take(own), roles, problem[own], trial[own])
        fix = setting("problem", [*extra, *roles.get("problem", ())]) if extra else "[data] problem"
        also = "" if "participant" in roles else ", and those of a person with [data] participant"
        raise TellapartError(
            f"{table.place(second)}: trial {trial[second]:.15g} repeats row {table.rows[first]} "
            "in the same problem. Unless a row was entered twice, the numbers restart: "
            f"name all the columns that identify a problem with {fix}{also}"
        )
    return order


def _separating_columns(table: Table, roles: Roles, problem: Array, trial: Array) -> Sequence[str]:
    """The unused columns that make trial numbers unique with the fewest problems, if any do."""
    used = {name for names in roles.values() for name in names}
    unused = [name for name in table.header if name not in used and table.header.count(name) == 1]
    codes = {name: table.column(name).codes for name in unused if name}
    sizes = {name: group([problem, codes[name]]).max() for name in codes}
    splitting = [name for name in codes if sizes[name] > group([problem]).max()]
    candidates = sorted(splitting, key=sizes.__getitem__)[:8]
    trial = np.unique(trial, return_inverse=True)[1]
    # Response times separate trials too, but into problems of one trial each.
    best: Sequence[str] = ()
    fewest = len(table) // 2
    for names in (names for size in (1, 2, 3) for names in combinations(candidates, size)):
        problems = group([problem, *(codes[name] for name in names)])
        if problems.max() < fewest and group([problems, trial]).max() == len(table) - 1:
            best, fewest = names, problems.max()
    return best


def rewards(column: Column) -> Array:
    """Wins as 1 and losses as 0."""
    column.require(
        ~column.blank(), "leaves a choice without a reward; fill it in, or clear the choice too"
    )
    values = _truths(column)
    column.require(
        np.isin(values, (-1, 0, 1)),
        "is not a win or a loss. The bandit task has Bernoulli rewards: 0/1, -1/1 or true/false",
    )
    losses = values[values < 1]
    if len(losses):
        column.require(
            (values == 1) | (values == losses[0]),
            "makes a third kind of reward among -1, 0 and 1, where a bandit has two; recode them, "
            f"or, {_MISSED_HINT}",
        )
    return (values == 1).astype(np.int64)


def responses(table: Table, roles: Roles, kind: str) -> tuple[Array, Array]:
    """Each row's number of trials, and its total response over them."""
    column = table.column(*roles["response"])
    sizes = table.column(*roles["trials"]) if "trials" in roles else None
    trials = sizes.counts(least=1) if sizes else np.ones(len(table), dtype=np.int64)
    if kind == "normal":
        if sizes:
            sizes.require(trials == 1, "trials share a row; give each measurement its own row")
        return trials, column.numbers()
    values = _truths(column)
    column.require(values >= 0, f"is not a count or true/false; {_MISSED_HINT}")
    column.require(
        values % 1 == 0,
        "is a proportion or a mean, not a count; multiply it by its number of trials, "
        "and give that number in a column 'n'",
    )
    column.require(values <= 1e12, "is over the limit of 1e12 for a count")
    if kind == "binomial":
        column.require(
            values <= trials,
            f"is more than the row's {sizes.name!r}; give counts, not percentages"
            if sizes
            else "is not 0 or 1; counts need their number of trials in a column 'n', "
            'or one named by [data] trials = "..."',
        )
    return trials, values.astype(np.int64)


def _truths(column: Column) -> Array:
    """Numbers, with true as 1, false as 0 and NaN for other words."""
    values = to_numbers(column.texts)[column.codes]
    return np.select([column.among(["true"]), column.among(["false"])], [1, 0], values)
