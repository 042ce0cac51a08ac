"""Write a study, its models and the engine into one script."""

import hashlib
import math
import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tellapart.adaptive.candidates import Candidates
from tellapart.adaptive.rows import Layout
from tellapart.adaptive.script import script, sources
from tellapart.adaptive.session import Session
from tellapart.adaptive.starting import first_state
from tellapart.bundling import models, responses
from tellapart.bundling.source import Code, literal
from tellapart.compile import javascript
from tellapart.compile.graph import Case
from tellapart.compile.symbols import as_nodes, symbols
from tellapart.core.arrays import slices
from tellapart.core.errors import TellapartError
from tellapart.core.version import __version__
from tellapart.kinds.trials.task import Trials
from tellapart.reading.cells import NO_ID
from tellapart.reading.outcomes import as_coded
from tellapart.responses.catalogue import owners_of_keys
from tellapart.study import Study
from tellapart.writing.atomic import write_atomically

_ENGINE = "special arrays prior mixture families posterior utilities nuisance scoring choosing"
_SESSION = "steps state session"
_COMMENT_OR_INDENT = re.compile(r"^\s*(//.*\n|/\*\*(?s:.*?)\*/\n)|^\s+", re.MULTILINE)
_TASK_KEYS = {"kind", "response", "points", "trials", "cost", "budget", *owners_of_keys()}
_MODEL_KEYS = {"use", "probability", "share", "likelihood", "jeffreys"}
_MODEL_KEYS |= {"priors", "constraint", "samples", "correlations", "nuisance"}
"""What the engine follows of a study. It refuses any other key, lest it ignore one."""
_CELLS_AT_ONCE = 20_000
"""Each may hold hundreds of categories."""
_CHECKED_CELLS = 1_000_000
"""Candidates times draws from a prior, on which a model must be valid."""
_USE_A_SERVER = "run this study with `tellapart serve`"


def bundle(
    study: Study,
    out: str | PathLike[str],
    *,
    seed: int | None = None,
    utility: str | None = None,
    min_trials: int = 0,
    max_trials: int | None = 1000,
    stop_probability: float | None = None,
    stop_sd: Mapping[str, float] | None = None,
    repeats: bool = True,
) -> Path:
    """Write one script that runs a study's adaptive sessions in a browser, with no server.

    Parameters
    ----------
    study
        Of independent trials. Its models are translated, so they may use arithmetic, `np.where`
        and elementwise functions.
    out
        The folder for `tellapart.js`.
    seed
        For the simulations that choose some designs. All participants share it, and it is 0 if
        left out.
    utility, min_trials, max_trials, stop_probability, stop_sd, repeats
        As for a `Session`.

    Returns
    -------
    Path
        The script.

    Raises
    ------
    TellapartError
        If the study has something that a bundle cannot do, with the key or the line at fault.
    """
    task = _covered(study)
    stopping: dict[str, Any] = {"min_trials": min_trials, "max_trials": max_trials}
    stopping |= {"stop_probability": stop_probability, "stop_sd": stop_sd}
    rehearsal = Session(study, seed=seed or 0, utility=utility, repeats=repeats, **stopping)
    state = first_state(study)
    candidates = state.chooser.candidates
    points = task.points_of(candidates.table)
    for model in state.models:
        count = _CHECKED_CELLS // len(candidates)
        draws = model.prior.draw(count, np.random.default_rng(0))
        for piece in slices(count, _CELLS_AT_ONCE / len(candidates)):
            task.predict(model, points, {name: values[piece] for name, values in draws.items()})
    has_rivals = len(state.models) > 1
    description = {
        **_designs(task, candidates),
        "response": responses.described(task, state.models, points),
        "names": study.names,
        "models": [models.described(task, each, points, has_rivals) for each in state.models],
        "seed": rehearsal.seed,
        "utility": rehearsal.utility,
        "repeats": bool(repeats) and task.repeats,
        "stopping": stopping | {"stop_sd": list((stop_sd or {}).items())},
        "layout": _layout(study, task),
    }
    # Browsers keep sessions under this, so that two studies on one site stay apart.
    description["digest"] = hashlib.sha256(literal(description).encode()).hexdigest()[:16]
    engine = sources("tellapart.bundling", *_ENGINE.split(), *_SESSION.split())
    text = _COMMENT_OR_INDENT.sub("", script(f"const study = {literal(description)};", *engine))
    path = Path(out) / "tellapart.js"
    write_atomically(path, f"// Written by tellapart {__version__} (MIT licence).\n{text}")
    return path


def _covered(study: Study) -> Trials:
    task = study.task
    if not isinstance(task, Trials):
        raise TellapartError(
            f"a bundle runs independent trials, not a {task.kind}; {_USE_A_SERVER}"
        )
    first_state(study)  # What no session can do has its own message.
    lacking = [f"{key} in [task]" for key in study.tables["task"] if key not in _TASK_KEYS]
    for name, table in study.tables["models"].items():
        lacking += [f"{key} in [models.{name}]" for key in table if key not in _MODEL_KEYS]
    if task.response.name not in responses.FAMILIES:
        lacking = [f"{task.response.name} responses"]
    if task.rule and task.points > 1:
        lacking = ["a rule in [design] for stages of several points"]
    if lacking:
        raise TellapartError(f"a bundle cannot follow {lacking[0]}; {_USE_A_SERVER}")
    return task


def _designs(task: Trials, candidates: Candidates) -> dict[str, Any]:
    """A word is held as its place among its variable's words."""
    names = list(task.every_column)
    cost = None
    if task.cost:
        values: dict[str, Any] = {name: symbols("data", name, ()) for name in names}
        formula = task.cost(values)
        cost = Code(javascript.function([Case((), (as_nodes(formula).item(),))], names, []))
    return {
        "variables": names,
        "words": [task.words.get(name) for name in names],
        "candidates": [v.as_numbers(candidates.table[k]) for k, v in task.every_column.items()],
        "fromTable": [bool(task.table and name in task.table.columns) for name in names],
        "gaps": [candidates.gaps.get(name, 0) for name in names],
        "points": task.points,
        "trials": task.trials,
        "cost": cost,
        "budget": task.budget or math.inf,
    }


class _Place(int):
    """In a row, this stands for the value with that place among a session's own."""


def _layout(study: Study, task: Trials) -> dict[str, Any]:
    """The columns that `export` would write for this study."""
    layout = Layout.of(task.kind, study)
    own = ["participant", "stage", *task.every_column, "trials", *task.response.measures]
    row = {name: _Place(place) for place, name in enumerate(own)}
    context = {"stage": row.pop("stage")}
    columns = [
        {"name": name, "place" if isinstance(cell, _Place) else "value": cell}
        for name, cell in layout.named(row, context, {}).items()
    ]
    codes = None
    if study.data.success is not None:
        both = as_coded({"trials": 2, "response": 1}, study.data.success)
        codes = [each["response"] for each in reversed(both)]
    reserved = sorted(layout.reserved(own))
    return {"columns": columns, "reserved": reserved, "codes": codes, "blanks": NO_ID}
