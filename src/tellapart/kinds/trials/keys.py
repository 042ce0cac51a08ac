"""The `[task]` and `[design]` tables of a study of independent trials."""

import inspect
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, create_model

from tellapart.core.errors import TellapartError, unknown, whole_number, within
from tellapart.core.inequalities import Constraint, Formula
from tellapart.kinds.trials.settings import MOST_POINTS, MOST_TRIALS, DesignRule
from tellapart.kinds.trials.stimuli import Stimuli
from tellapart.kinds.trials.sums import with_response
from tellapart.kinds.trials.task import Trials
from tellapart.reading.code import load_object
from tellapart.reading.schema import Positive, Table, checked
from tellapart.reading.study_task import check_budget, make_variable, settings_in
from tellapart.responses.catalogue import make_response, owners_of_keys
from tellapart.responses.response import Response
from tellapart.tasks.variable import MOST_VARIABLES, Variable

_RESERVED = ("participant", "response", "trials", "arms")


class TrialsTable(Table):
    kind: Literal["trials"]
    response: str = "binomial"
    points: Annotated[int, Field(ge=1, le=MOST_POINTS)] | None = None
    trials: Annotated[int, Field(ge=1, le=MOST_TRIALS)] | None = None
    budget: Positive | None = None
    cost: Any = None


_FAMILIES_KEYS: dict[str, Any] = dict.fromkeys(owners_of_keys(), (Any, None))
"""Each family checks its own."""
_TaskTable = create_model("TaskTable", __base__=TrialsTable, **_FAMILIES_KEYS)


def make_task(given: Mapping[str, Any], design: Mapping[str, Any], folder: Path) -> Trials:
    with within("[task]"):
        task = checked(_TaskTable, given)
        check_budget(given, "points")
        response = make_response(task.response, dict(task))
    with within("[design]"):
        settings = settings_in(design)
        ranges = {k: make_variable(k, v) for k, v in design.items() if k not in settings}
        table = None
        if "table" in settings:
            with within("table"):
                table = _table(settings["table"], folder, ranges, response)
        if ranges or not table:
            _check_variables(ranges, task.points or 1, response)
        ranges = (table.variables if table else {}) | ranges
        constraint = rule = cost = None
        if "constraint" in settings:
            constraint = Constraint(str(settings["constraint"]), ranges)
            _require_numbers("a constraint", constraint.names, ranges, table)
        if "rule" in settings:
            rule = _rule(settings["rule"], ranges, folder)
        repeats = settings.get("repeats", True)
        if not isinstance(repeats, bool):
            raise TellapartError(f"repeats must be true or false, with no quotes, not {repeats!r}")
    with within("[task]"):
        budget = task.budget
        if task.cost is not None:
            cost = Formula("cost", str(task.cost), ranges)
            _require_numbers("a cost", cost.names, ranges, table)
        elif budget:
            budget = whole_number("with no cost, budget", given["budget"], 1, MOST_TRIALS)
    points, trials = task.points or 1, task.trials or 1
    made = Trials(response, points, trials, budget, ranges, constraint, rule, table, repeats, cost)
    made = with_response(made, response)
    with within("[design]"):
        _check_room(made)
    with within("[task]"):
        _check_trials(made)
    return made


def _check_variables(ranges: Mapping[str, Variable], points: int, response: Response) -> None:
    if not 1 <= len(ranges) <= MOST_VARIABLES:
        raise TellapartError(
            f"give from 1 to {MOST_VARIABLES} variables, as in lag = {{ min = 0, max = 600 }}"
        )
    for name, variable in ranges.items():
        if name in (*_RESERVED, *response.measures) or not str(name).isidentifier():
            raise TellapartError(f"{name!r} cannot name a design variable; choose another name")
        if variable.spaced(np.full(points, variable.low)) is None:
            raise TellapartError(
                f"{name}: {points} points do not fit with gaps of {variable.gap:g}"
            )


def _table(given: Any, folder: Path, ranges: Mapping[str, Variable], response: Response) -> Stimuli:
    table = Stimuli.read(given, folder)
    for name in table.columns:
        if name in ranges:
            raise TellapartError(f"{name!r} is both a column and a key of [design]; remove one")
        if name.lower() in (*_RESERVED, *response.measures):
            raise TellapartError(f"data files need the name {name!r}; rename that column")
    return table


def _require_numbers(
    what: str, names: Collection[str], ranges: Mapping[str, Variable], table: Stimuli | None
) -> None:
    if table:
        table.require_usable(names)
    for name in sorted(names):
        if ranges[name].words:
            raise TellapartError(f"{what} needs numbers, but {name} is words")


def _check_room(task: Trials) -> None:
    if not task.is_listed:
        return
    room = task.pool.count
    needed = task.points if task.cost else task.budget or task.points
    if not task.repeats and needed > room:
        raise TellapartError(
            f"with no repeats, {needed:,} points need as many stimuli, but {room:,} are allowed"
        )


def _check_trials(task: Trials) -> None:
    if task.cost is None:
        task.check_length(task.budget or task.points * task.trials)
        return
    least = task.trial_costs(task.pool.rows if task.is_listed else task.probes()[0]).min()
    if not task.can_afford(least):
        raise TellapartError(f"budget {task.budget:g} buys no trial; the cheapest costs {least:g}")
    if task.budget and task.budget / least > MOST_TRIALS:
        raise TellapartError(
            f"budget {task.budget:g} buys over the limit of {MOST_TRIALS:,} trials"
        )
    task.check_length(task.budget // least if task.budget else task.points * task.trials)


def _rule(given: Any, ranges: Mapping[str, Variable], folder: Path) -> DesignRule:
    function = load_object(given, folder) if isinstance(given, str) else given
    if not callable(function):
        raise TellapartError(f'rule must be a function, as in "rules.py:allowed", not {given!r}')
    takes = list(inspect.signature(function).parameters)
    for name in takes:
        if name not in ranges:
            raise TellapartError(f"rule takes an {unknown('design variable', name, ranges)}")
    return DesignRule(function, takes)
