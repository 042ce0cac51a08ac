"""A bandit study's `[task]` and `[design]` tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from tellapart.core.dataset import MOST_ARMS
from tellapart.core.errors import TellapartError, within
from tellapart.kinds.bandit.given import MOST_TRIALS
from tellapart.kinds.bandit.task import Bandit
from tellapart.reading.schema import Table, checked
from tellapart.reading.study_task import check_budget, make_variable
from tellapart.tasks.variable import Variable

_USUAL_SHAPES = {"min": 0.1, "max": 100}
"""Of a Beta environment: from rates that are nearly all 0 or 1, to nearly equal ones."""
_SHAPE_LIMITS = 1e-3, 1e6
"""Past these, an environment hardly changes."""


class BanditTable(Table):
    kind: Literal["bandit"]
    arms: Annotated[int, Field(ge=2, le=MOST_ARMS)] | None = None
    trials: Annotated[int, Field(ge=1, le=MOST_TRIALS)] | None = None
    problems: Annotated[int, Field(ge=1, le=MOST_TRIALS)] | None = None
    budget: Annotated[int, Field(ge=2, le=MOST_TRIALS)] | None = None


class BanditDesignTable(Table):
    rates: Any = None
    vary: Literal["shared", "problem", "trial", "environment"] = "shared"
    arms: Any = None
    alpha: Any = None
    beta: Any = None


def make_task(given: Mapping[str, Any], given_design: Mapping[str, Any], folder: Path) -> Bandit:
    with within("[task]"):
        task = checked(BanditTable, given)
        check_budget(given, "problems")
        if not (task.trials or task.budget):
            raise TellapartError("give the trials in each problem, or a budget of trials in all")
        if (task.trials or 1) * (task.problems or 1) > MOST_TRIALS:
            raise TellapartError(f"trials times problems is over the limit of {MOST_TRIALS:,}")
    with within("[design]"):
        design = checked(BanditDesignTable, given_design)
        shapes = "alpha", "beta"
        for key in ("rates",) if design.vary == "environment" else shapes:
            if key in given_design:
                raise TellapartError(f"{key} has no effect with vary = {design.vary!r}")
        if design.vary == "trial":
            _check_for_trials(task)
        rates = _within("rates", design.rates, {"min": 0, "max": 1}, 0, 1)
        alpha, beta = (_within(k, vars(design)[k], _USUAL_SHAPES, *_SHAPE_LIMITS) for k in shapes)
        arms = _arm_options(task.arms, design.arms)
    return Bandit(
        arms, task.trials or 1, task.problems or 1, task.budget, design.vary, rates, (alpha, beta)
    )


def _check_for_trials(task: BanditTable) -> None:
    if task.budget:
        raise TellapartError(
            'vary = "trial" needs problems of a known length; give trials in place of the budget'
        )


def _arm_options(stated: int | None, given: Any) -> tuple[int, ...]:
    if given is None:
        return (stated or 2,)
    arms = _within("arms", given, {"min": 2}, 2, MOST_ARMS)
    step = arms.step or 1
    options = arms.listed
    if options is None:
        options = np.arange(arms.low, arms.high + 1, max(step, 1))
    if step % 1 or (options % 1).any() or stated not in (None, *options):
        raise TellapartError("arms must be whole numbers, and include [task] arms if that is given")
    return tuple(sorted(map(int, options[options <= arms.high]), key=lambda k: k != stated))


def _within(name: str, given: Any, usual: Mapping[str, float], low: float, high: float) -> Variable:
    is_range = isinstance(given, Mapping | None)
    found = make_variable(name, {**usual, **(given or {})} if is_range else given)
    if found.low < low or found.high > high or found.gap:
        raise TellapartError(f"{name} must lie from {low:g} to {high:g}, and takes no gap")
    return found
