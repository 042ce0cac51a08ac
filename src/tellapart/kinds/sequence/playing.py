"""From tables of what each arm would give, to histories of what people chose and got."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.kinds.sequence.columns import FEEDBACK, Columns, whole_if_possible
from tellapart.kinds.sequence.schedule import Tables
from tellapart.learning.histories import Environment, Histories
from tellapart.learning.likelihood import play
from tellapart.models.learner import Learner

_HIDDEN = "table's "
"""Sets a table's column apart from the history's column of the same name."""


def played(
    name: str,
    learner: Learner,
    columns: Columns,
    tables: Tables,
    theta: Parameters,
    uniforms: Array,
) -> Histories:
    """A learner's histories, one on each table. `uniforms` has a draw for each trial."""
    seen = tables
    if "shown" not in tables and set(FEEDBACK) & set(learner.columns()):
        seen = tables | {"shown": np.zeros((*tables["problem"].shape, columns.arms))}
    environment = _environment(columns, seen)
    learner, histories = matched(learner, _blank(columns, seen))
    play(name, learner, histories, theta, environment, uniforms)
    return _as_recorded(histories, tables)


def replayed(columns: Columns, tables: Tables, choices: Array) -> Histories:
    """The histories of people who made these choices, [participants, trials]."""
    histories = _blank(columns, tables)
    histories.choices[:] = choices.ravel()
    environment = _environment(columns, tables)
    rows = np.arange(choices.size)
    later = np.delete(rows, histories.problem_starts[:-1])
    known = {k: np.moveaxis(_by_trial(x), 0, -1)[..., None] for k, x in environment.hidden.items()}
    for name in environment.carried:
        following = _by_trial(tables[f"next_{name}"])[rows, histories.choices]
        histories.column(name)[later] = following[later - 1]
        known[name] = histories.column(name).T[..., None]
    for name, by_arm in environment.respond(known).items():
        histories.column(name)[:] = by_arm[histories.choices, ..., rows, 0]
    return _as_recorded(histories, tables)


def matched(learner: Learner, histories: Histories) -> tuple[Learner, Histories]:
    """A learner that keeps to the arms on offer, and histories with every column that it takes.

    Unless they say otherwise, all arms are available and only the chosen one is shown.
    """
    if "available" in histories.recorded:
        learner = learner.among_available()
    lacking = {"available", *FEEDBACK}.intersection(learner.columns()) - histories.recorded.keys()
    if not lacking:
        return learner, histories
    chosen = histories.chosen
    usual = {
        "available": np.ones_like(chosen),
        "shown": chosen,
        "rewards": chosen * histories.rewards[:, None].astype(float),
    }
    recorded = {**histories.recorded, **{name: usual[name] for name in sorted(lacking)}}
    return learner, replace(histories, recorded=recorded)


@dataclass(frozen=True)
class _Feedback:
    """What each choice would give. It is hashable, so that it is traced only once."""

    columns: Columns

    def __call__(self, known: Mapping[str, Array]) -> dict[str, Array]:
        found: dict[str, Any] = {
            k.removeprefix(_HIDDEN): x for k, x in known.items() if k.startswith(_HIDDEN)
        }
        for name in self.columns.outcomes:
            if found[name].ndim == 4:
                by_cue = enumerate(found[name])
                found[name] = sum(np.where(known["cue"] == cue, each, 0) for cue, each in by_cue)
        if "reward" not in found:  # No learner may take it, but checks of fit need a net outcome.
            found["reward"] = sum(found[name] for name in self.columns.outcomes)
        if "shown" in found:
            is_chosen = np.eye(self.columns.arms)[..., None, None]
            found["shown"] = np.maximum(found["shown"][None], is_chosen)
            found["rewards"] = found["shown"] * found["reward"][None]
        return found


def _environment(columns: Columns, tables: Tables) -> Environment:
    carried = tuple(name for name in columns.inputs if f"next_{name}" in tables)
    names = [*columns.outcomes, *(f"next_{name}" for name in carried)]
    outcomes = [*names, "reward"]
    if "shown" in tables:
        names.append("shown")
        outcomes += FEEDBACK
    hidden = {name: tables[name] for name in names}
    for name in columns.outcomes:
        if tables[name].ndim == 4 and "cue" not in carried:
            cue = tables["cue"].astype(np.intp)[..., None, None]
            hidden[name] = np.take_along_axis(tables[name], cue, axis=2)[:, :, 0]
    # Numba would compile again for an array that is read-only.
    hidden = {_HIDDEN + name: np.array(values, order="C") for name, values in hidden.items()}
    return Environment(hidden, _Feedback(columns), tuple(dict.fromkeys(outcomes)), carried)


def _blank(columns: Columns, tables: Tables) -> Histories:
    """With what is known before any choice, and room for the rest."""
    people, trials = tables["problem"].shape
    size = people * trials
    possible = {name: whole_if_possible(tables[name].ravel()) for name in columns.outcomes}
    recorded = {name: np.zeros(size, values.dtype) for name, values in possible.items()}
    for name in columns.inputs:
        values = _by_trial(tables[name])
        if f"next_{name}" in tables:
            following = tables[f"next_{name}"].reshape(-1, *values.shape[1:])
            values = np.concatenate([values, following])
        possible[name] = whole_if_possible(values)
        recorded[name] = possible[name][:size]
        if f"next_{name}" in tables:
            recorded[f"next_{name}"] = np.zeros_like(recorded[name])
    if "available" in tables:
        recorded["available"] = _by_trial(tables["available"]) == 1
    if "shown" in tables:
        recorded["shown"] = np.zeros((size, columns.arms), bool)
        recorded["rewards"] = np.zeros((size, columns.arms))
    rewards = recorded.pop("reward", np.zeros(size))
    problem_starts = np.append(np.flatnonzero(np.diff(tables["problem"], prepend=-1)), size)
    row_starts = np.searchsorted(problem_starts, np.arange(people + 1) * trials)
    choices, levels = np.zeros(size, np.int8), columns.levels(possible)
    return Histories(columns.arms, choices, rewards, problem_starts, row_starts, recorded, levels)


def _as_recorded(histories: Histories, tables: Tables) -> Histories:
    """With only what a data file would hold, whichever model played."""
    kept = {name for name in tables if not name.startswith("next_")}
    if "shown" in kept:
        kept.add("rewards")
    return replace(histories, recorded={k: x for k, x in histories.recorded.items() if k in kept})


def _by_trial(values: Array) -> Array:
    """From [participants, trials, ...] to their trials end to end."""
    return values.reshape(-1, *values.shape[2:])
