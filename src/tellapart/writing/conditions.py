"""A design as counterbalanced lists, for PsychoPy and jsPsych."""

import json
from os import PathLike
from pathlib import Path

from tellapart.core.arrays import Array, as_rows
from tellapart.core.errors import TellapartError, whole_number
from tellapart.core.randomness import seed_or_fresh
from tellapart.presentation import presentation_of
from tellapart.reading.design import DesignSource, read_design
from tellapart.reading.programs import JSPSYCH_NAMES, PSYCHOPY_NAMES, alias
from tellapart.study import Study
from tellapart.writing.atomic import replace_together, restore
from tellapart.writing.tables import rows_text

MOST_LISTS = 10_000
MOST_ROWS = 2_000_000
"""In all the lists together."""
_MOST_UNASKED = 120
"""Lists. Full balance can take more than any sample has people."""

Conditions = list[dict[str, float]]


def conditions(
    study: Study, design: DesignSource, lists: int | None = None, seed: int | None = None
) -> list[Conditions]:
    """Counterbalanced lists to hand out in turn, each with a row for every problem or trial.

    What could change the design's value is left as the design has it: the arms if a model has a
    side, and the order too if a model is a simulator.

    Parameters
    ----------
    study, design
        The task and models, and what each participant gets.
    lists
        How many. If left out, the least that balances both order and arms, up to 120.
    seed
        Repeats the shuffling.

    Returns
    -------
    list
        Each list's rows, as dicts.
    """
    table = read_design(study, design)
    seed = seed_or_fresh(seed)
    plan = presentation_of(study).lists(table, seed)
    if plan.rows > MOST_ROWS:
        raise TellapartError(f"{plan.rows:,} trials in a list is over the limit of {MOST_ROWS:,}")
    most = min(MOST_LISTS, MOST_ROWS // plan.rows)
    usual = min(plan.balanced_after, _MOST_UNASKED, most)
    count = whole_number("lists", usual if lists is None else lists, 1, most)
    return [_rows(number, plan.columns(number)) for number in range(count)]


def write_conditions(
    study: Study,
    design: DesignSource,
    folder: str | PathLike[str],
    lists: int | None = None,
    seed: int | None = None,
) -> list[Path]:
    """Write list_1.csv and so on for PsychoPy, and timeline_variables.json for jsPsych.

    A variable whose name the program keeps for itself, as PsychoPy does `t` and jsPsych `stimulus`,
    is written as `design_t` or `design_stimulus`, which `read_data` knows.

    Parameters
    ----------
    study, design, lists, seed
        As for `conditions`.
    folder
        Where to write.

    Returns
    -------
    list of Path
        The files written.
    """
    made = conditions(study, design, lists, seed)
    files = {
        Path(folder, f"list_{number}.csv"): rows_text(_for_program(rows, PSYCHOPY_NAMES))
        for number, rows in enumerate(made, 1)
    }
    timelines = [_for_program(rows, JSPSYCH_NAMES) for rows in made]
    files[Path(folder, "timeline_variables.json")] = json.dumps(timelines) + "\n"
    restore(Path(folder))
    if (stale := Path(folder, f"list_{len(made) + 1}.csv")).exists():
        raise TellapartError(
            f"{stale} is from an export with more lists, and would be mistaken for one of these; "
            "remove the old lists, or write to another folder"
        )
    replace_together(files)
    return list(files)


def _for_program(rows: Conditions, reserved: frozenset[str]) -> Conditions:
    names = {name: alias(name) if name in reserved else name for name in rows[0]}
    for name in reserved.intersection(names):
        if alias(name) in names:
            raise TellapartError(f"{name!r} must be written as {alias(name)!r}; rename one of them")
    return [{names[name]: value for name, value in row.items()} for row in rows]


def _rows(number: int, columns: dict[str, Array]) -> Conditions:
    return [{"list_number": number + 1, **row} for row in as_rows(columns)]
