"""The design points and responses of independent trials."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.dataset import DataOptions
from tellapart.core.errors import TellapartError
from tellapart.core.text import counted, in_words, number
from tellapart.kinds.trials.task import Trials
from tellapart.reading.cells import name_key
from tellapart.reading.outcomes import successes
from tellapart.reading.programs import JSPSYCH_NAMES, PSYCHOPY_NAMES, alias
from tellapart.reading.roles import Role, describe_absent, setting
from tellapart.reading.rows import Rows
from tellapart.reading.tables import group
from tellapart.reading.task_reader import Reading, TaskReader
from tellapart.tasks.variable import Variable

_USUAL = {"response": ("response", "correct")}
_FAR = 2
"""A value is far outside a range once it is this many times the range's size beyond it."""
_TINY = 1 / 300
"""Data that reach only this share of a range's size are in another unit, as seconds are for ms."""
_LEAST_COUNTER = 3
"""Fewer rows cannot show that a column counts them."""
_FEW_COUNTS = 12
"""Fewer real counts out of one n may all be 0 or 1 by chance."""


class TrialsReader(TaskReader):
    task: Trials

    def __init__(self, task: Trials, options: DataOptions) -> None:
        super().__init__(task, options)
        self.answer, *others = task.response.measures
        self.results = (*others, "trials")

    def own_roles(self) -> list[Role]:
        variables = [_variable_role(name, self.task) for name in self.task.every_column]
        measures = [
            Role(name, _USUAL.get(name, (name,)), categories=self.task.response.categories)
            for name in self.task.response.measures
        ]
        return [*variables, *measures, Role("trials", ("trials", "n"), required=False)]

    def own_keys(self) -> tuple[str, ...]:
        return ("success",) if self.task.response.is_binary else ()

    def meaning(self) -> str:
        words = {k: f"{k} ({', '.join(each)})" for k, each in self.task.words.items()}
        variables = ", ".join(words.get(name, name) for name in sorted(self.task.variables))
        return f"{self.task.response} at {variables}"

    def also_missed(self, rows: Rows) -> Rows:
        """A count of 0 out of 0 holds no answer. A category's count of 0 is no trial at all."""
        if "trials" not in rows.columns:
            return rows
        _refuse_counter(rows, self.answer, self.task.response.is_binary)
        columns = [rows.table.column(*rows.columns[role]) for role in ("trials", self.answer)]
        is_empty = columns[0].among([0]) & (
            columns[1].among([0]) | bool(self.task.response.categories)
        )
        answered = rows.answered & ~is_empty
        if not answered.any():
            raise TellapartError(f"{rows.table.name} has no answered trials")
        if self.task.response.categories:
            return rows.take(~is_empty)
        return replace(rows, answered=answered)

    def read(self, rows: Rows, participant: Array) -> Reading:
        participant = participant[rows.answered]
        design, remarks = self._looked_up(rows)
        for name, variable in self.task.ranges.items():
            if name in design:
                continue
            if name not in rows.columns:
                design[name] = variable.values(1).repeat(len(participant))
                remarks.append(
                    f"{name} has no column, and is {number(design[name][0])} as in the study"
                )
            elif variable.words:
                design[name] = rows.column(name).words(variable.words)
            else:
                design[name] = rows.column(name).numbers()
        sizes = rows.column("trials") if "trials" in rows.columns else None
        trials = sizes.counts(least=1) if sizes else np.ones(len(participant), dtype=np.int64)
        response = self.task.response
        if self.options.success is None:
            y = response.read([*map(rows.column, response.measures)], trials, sizes)
        else:
            is_success, recoding = successes(rows.column(self.answer), self.options.success)
            y = (is_success * trials,)
            remarks.append(f"response {recoding}")
        measures = dict(zip(response.measures, y, strict=True))

        columns = {"participant": participant, **design, "trials": trials, **measures}
        order = np.argsort(participant, kind="stable")
        point = group(list(design.values()))
        return Reading(
            {name: values[order] for name, values in columns.items()},
            f"{counted(trials.sum(), 'trial')} at {counted(point.max() + 1, 'design point')}",
            remarks,
            known=[point, *measures.values()],
        )

    def _looked_up(self, rows: Rows) -> tuple[dict[str, Array], list[str]]:
        """The variables that the data leave to the table of stimuli, and a remark on that."""
        table, ranges = self.task.table, self.task.ranges
        if table is None:
            return {}, []
        absent = [k for k in ranges if k in table.columns and k not in rows.columns]
        absent = [name for name in absent if ranges[name].count > 1]
        if not absent:
            return {}, []
        key = next((name for name in _keys(self.task) if name in rows.columns), None)
        if key is None:
            raise TellapartError(
                f"{describe_absent(rows.table, rows.roles[absent[0]])}, or give the column "
                f"{_keys(self.task)[0]!r}, which tells the table's rows apart"
            )
        column, known = rows.column(key), table.variables[key]
        values = column.words(known.words) if known.words else column.numbers()
        column.require(np.isin(values, table.columns[key]), "is not in the table of stimuli")
        order = table.columns[key].argsort()
        found = order[np.searchsorted(table.columns[key], values, sorter=order)]
        remark = f"looked up {in_words(absent)} in the table, by {key}"
        return {name: table.columns[name][found] for name in absent}, [remark]

    def cautions(self, columns: Mapping[str, Array]) -> list[str]:
        return [
            f"{name} runs from {columns[name].min():g} to {columns[name].max():g}, "
            f"{_relation(columns[name], variable)} the study's range of {variable.low:g} to "
            f"{variable.high:g}"
            for name, variable in self.task.ranges.items()
            if not variable.words and _relation(columns[name], variable)
        ]


def _relation(values: Array, variable: Variable) -> str | None:
    """How the values lie to a variable's range, if that suggests another unit."""
    low, high = variable.low, variable.high
    size = max(abs(low), abs(high), high - low)
    beyond = np.maximum(low - values, values - high)
    if size and beyond.max() > _FAR * size:  # A constant of 0 is the same in every unit.
        return "far outside"
    if low < high and (beyond > 0).all():
        return "wholly outside"
    if 0 < np.abs(values).max() < _TINY * size:
        return "a tiny part of"
    return None


def _keys(task: Trials) -> list[str]:
    """The columns by which data may name a row of the table of stimuli."""
    return [name for name in task.labels if task.table and name in task.table.identifiers]


def _variable_role(name: str, task: Trials) -> Role:
    """The name in a list of conditions goes first, since jsPsych writes its own `stimulus`."""
    ranges = task.every_column
    can_be_looked_up = bool(task.table and name in task.table.columns and _keys(task))
    required = name in task.ranges and ranges[name].count > 1 and not can_be_looked_up
    if name in PSYCHOPY_NAMES | JSPSYCH_NAMES and alias(name) not in ranges:
        return Role(name, usual=(alias(name),), rarer=(name,), required=required)
    return Role(name, usual=(name,), required=required)


def _refuse_counter(rows: Rows, answer: str, is_binomial: bool) -> None:
    """A column called N may number the trials, or be a set size, where each row is one trial."""
    if not rows.is_guessed("trials") or len(rows.answers) < _LEAST_COUNTER:
        return
    column, response = rows.column("trials"), rows.column(answer)
    sizes = column.values()
    answers = response.labels()[0]
    could_be_single = len(answers) <= 2 or not is_binomial
    counts_up = np.mean(np.diff(sizes) == 1) > 0.5
    # Counts out of a real n that are all 0 or 1 are unlikely, unless there are only a few.
    all_low = is_binomial and len(answers) == 2 and not (response.values() > 1).any()
    is_unlikely = all_low and (sizes > 1).any() and (np.ptp(sizes) or len(sizes) >= _FEW_COUNTS)
    if (could_be_single and counts_up) or (is_unlikely and name_key(column.name) == "n"):
        raise TellapartError(
            f"{rows.table.name}: column {column.name!r} may be a counter, and not each row's "
            "number of trials. If each row is one trial, set [data] trials = []. If it is that "
            f"number, set {setting('trials', [column.name])}"
        )
