"""What a session is told: one stage of trials, or one bandit problem."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.dataset import Dataset
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError, unknown
from tellapart.reading.design import read_design
from tellapart.study import Study
from tellapart.tasks.bandit.task import Bandit
from tellapart.tasks.task import Data, Task
from tellapart.tasks.trials.responses import Normal, Responses
from tellapart.tasks.trials.task import Trials

Row = dict[str, Any]


@dataclass(frozen=True)
class Step:
    design: Design
    response: Any
    """Plain JSON, in the one form that `read_step` gives it."""
    rows: list[Row]
    """As a data file would hold it. A missed trial's `response` or `choice` is None."""

    @property
    def answered(self) -> list[Row]:
        return [row for row in self.rows if None not in row.values()]

    def to_dict(self) -> dict[str, Any]:
        return {
            "design": {k: v.tolist() for k, v in self.design.items()},
            "response": self.response,
        }


def count_trials(rows: Sequence[Row]) -> int:
    return sum(row.get("trials", 1) for row in rows)


def read_step(study: Study, design: Any, response: Any) -> Step:
    # Text would be taken for the name of a file, and it may come from a participant's browser.
    if not isinstance(design, Mapping):
        raise TellapartError(f"the design must be a dict like ask()'s, not {design!r:.80}")
    table, task = read_design(study, design), study.task
    if isinstance(task, Trials):
        return read_stage(task, table, response)
    assert isinstance(task, Bandit)
    if table.size > 1 and any(
        np.ndim(v) > (k in ("rates", "environment")) for k, v in design.items()
    ):
        raise TellapartError("tell one bandit problem at a time")
    return _problem(task.arms, table.take(np.arange(1)), response)


def data_of(task: Task, steps: Sequence[Step]) -> tuple[Design, Data]:
    """The answered trials as one data set, just as `compare` would have them."""
    answered = [rows for step in steps if (rows := step.answered)]
    columns = _columns([row for rows in answered for row in rows])
    problem = np.repeat(np.arange(len(answered)), list(map(len, answered)))
    columns["participant"] = np.zeros_like(problem)
    if isinstance(task, Bandit):
        columns |= {"problem": problem, "choice": columns["choice"] - 1}
    return next(task.batches(Dataset(("",), columns, "", getattr(task, "arms", 0))))[1:]


def latest_data(task: Task, step: Step) -> Data:
    """The same for one step, without the time that it takes to merge equal points."""
    if not isinstance(task, Trials):
        return data_of(task, [step])[1]
    points = _columns(step.answered)
    totals, trials = points.pop("response"), points.pop("trials")
    squares = totals[None] ** 2 if isinstance(task.response, Normal) else None
    constant = task.response.constant(totals, trials).sum()
    return Responses(points, trials[None], totals[None], squares, constant)


def _columns(rows: Sequence[Row]) -> dict[str, Array]:
    return {name: np.array([row[name] for row in rows], float) for name in rows[0]}


def read_stage(task: Trials, design: Design, given: Any) -> Step:
    points, normal = design.rows(), isinstance(task.response, Normal)
    if len(points) == 1 and len(_listed(given)) != 1:
        given = [given]
    responses: list[Any] = []
    rows: list[Row] = []
    for point, response in zip(points, _sized(given, len(points), "point"), strict=True):
        trials = int(point["trials"])
        if normal:
            responses.append([_measure(each) for each in _sized(response, trials, "trial")])
            rows += [point | {"trials": 1, "response": each} for each in responses[-1]]
        else:
            most = trials if task.response.name == "binomial" else 10**12
            responses.append(_whole("the response", response, 0, most))
            rows.append(point | {"response": responses[-1]})
    return Step(design, responses, rows)


def _problem(arms: int, design: Design, given: Any) -> Step:
    keys, trials = ("choices", "rewards"), design.total_trials
    given = dict.fromkeys(keys) if given is None else given
    for key in given if isinstance(given, Mapping) else ():
        if key not in keys:
            raise TellapartError(unknown("key of the response", key, keys))
    if not isinstance(given, Mapping) or len(given) < len(keys):
        raise TellapartError(
            f'a response is like {{"choices": [1, 2, 2], "rewards": [0, 1, 1]}}, not {given!r:.80}'
        )
    choices = [_whole("a choice", c, 1, arms) for c in _sized(given["choices"], trials, "trial")]
    rewards = [_whole("a reward", r, 0, 1) for r in _sized(given["rewards"], trials, "trial")]
    rows = [{"choice": c, "reward": r} for c, r in zip(choices, rewards, strict=True)]
    for trial, row in enumerate(rows, 1):
        if row["reward"] is None and row["choice"] is not None:
            raise TellapartError(f"trial {trial} has a choice but no reward; give 0 or 1")
    return Step(design, {"choices": choices, "rewards": rewards}, rows)


def _listed(given: Any) -> list[Any]:
    given = given.tolist() if isinstance(given, np.ndarray) else given
    return list(given) if isinstance(given, list | tuple) else [given]


def _sized(given: Any, size: int, unit: str) -> list[Any]:
    values = [None] * size if given is None else _listed(given)
    if len(values) != size:
        raise TellapartError(
            f"the response needs one value for each {unit}: {size}, not {len(values)}. Give None "
            'for a missed one, or set "trials" in the design to the number that were run'
        )
    return values


def _is_number(value: Any) -> bool:
    value = value.item() if isinstance(value, np.generic) else value
    return isinstance(value, int | float) and abs(value) < 1e100


def _whole(what: str, value: Any, low: int, high: int) -> int | None:
    if value is not None and not (_is_number(value) and low <= value <= high and value % 1 == 0):
        raise TellapartError(
            f"{what} must be a whole number from {low} to {high:,}, or None if it was missed, "
            f"not {value!r:.80}"
        )
    return None if value is None else int(value)


def _measure(value: Any) -> float | None:
    if value is not None and not _is_number(value):
        raise TellapartError(
            f"the response must be a finite number, or None if it was missed, not {value!r:.80}"
        )
    return None if value is None else float(value)
