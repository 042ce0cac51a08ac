"""Each kind of task's procedure."""

from collections.abc import Mapping
from typing import Any

from tellapart.adaptive.procedure import Procedure
from tellapart.adaptive.steps import Step
from tellapart.core.arrays import in_python
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError, unknown
from tellapart.reading.design import read_design
from tellapart.study import Study
from tellapart.tasks.registry import kind_named
from tellapart.tasks.task import Task


def procedure_of(task: Task) -> Procedure:
    return kind_named(task.kind).Procedure.of(task)


def read_step(study: Study, design: Any, response: Any) -> Step:
    return procedure_of(study.task).read(step_design(study, design), response)


def read_held(study: Study, held: Mapping[str, Any]) -> dict[str, Any]:
    """The values at which variables are to be held, as plain numbers and words."""
    values = {}
    names = (*study.task.labels, *study.task.variables)
    for name, given in held.items():
        if not names:
            raise TellapartError(f"a {study.task.kind} task has no design variable to hold")
        if name not in names:
            raise TellapartError(unknown("design variable", name, names))
        values[name] = in_python(given)
        if not isinstance(values[name], str | int | float):
            raise TellapartError(f"{name} can be held at one value, not at {given!r:.80}")
    return values


def step_design(study: Study, given: Any) -> Design:
    # Text would be taken for the name of a file, and it may come from a participant's browser.
    if not isinstance(given, Mapping):
        raise TellapartError(f"the design must be a dict like ask()'s, not {given!r:.80}")
    procedure = procedure_of(study.task)
    return procedure.one_step(read_design(study, {**procedure.unstated, **given}), given)
