"""Bandit problems, one at a time."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, product
from typing import Any, ClassVar

import numpy as np

from tellapart.adaptive.candidates import Candidates
from tellapart.adaptive.choosing import Chooser, Racing
from tellapart.adaptive.procedure import Procedure
from tellapart.adaptive.region import SCATTERED
from tellapart.adaptive.steps import Row, Step, columns_of, sized, whole
from tellapart.core.arrays import Array, Parameters, distinct_rows
from tellapart.core.dataset import DataOptions, Dataset
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError, unknown
from tellapart.core.randomness import Stream, generator
from tellapart.kinds.bandit.choosers import Polynomials, ProblemsRound
from tellapart.kinds.bandit.designs import rate_names, rates_of, with_rates
from tellapart.kinds.bandit.enumeration import all_tallies
from tellapart.kinds.bandit.rules import rules_among
from tellapart.kinds.bandit.task import Bandit
from tellapart.kinds.choices.task import exported_choice
from tellapart.models.model import Model
from tellapart.tasks.task import Task

_RATES = 21
"""Levels of a continuous rate: steps of 0.05 from 0 to 1."""
_MOST_MONOMIALS = 5_000_000
"""For all the candidates together."""
_WHOLE_PROBLEMS = "a session's rates last for a whole problem, and cannot be set trial by trial"
_LEVELS = range(2, 62)
"""Of a rate, among which the most is taken that keeps the candidates few."""


class Problems(Procedure):
    task: Bandit
    implied: ClassVar[dict[str, Any]] = {
        "task.arms": 2,
        "task.problems": 1,
        "design.vary": "shared",
        "design.rates.min": 0,
        "design.rates.max": 1,
        "design.alpha.min": 0.1,
        "design.alpha.max": 100,
        "design.beta.min": 0.1,
        "design.beta.max": 100,
    }

    def chooser(self, models: Sequence[Model]) -> Chooser:
        if self.task.vary == "trial":
            raise TellapartError(f'{_WHOLE_PROBLEMS}; change vary = "trial", or use design')
        if len(self.task.arm_options) > 1:
            raise TellapartError("a session needs one number of arms; remove arms from [design]")
        sided = self.task.has_side(models)
        kind = Candidates if sided or self.task.vary == "environment" else _InAnyOrder
        candidates = kind(_problems(self.task, sided), self.task.trials)
        if all(map(self.is_quick, models)):
            schedule = self.task.schedule(candidates.table.take(np.arange(1)))
            found = all_tallies([model.form for model in models], schedule, 1.0, open_rates=True)
            if found and len(candidates) * len(distinct_rows(found.totals)[0]) <= _MOST_MONOMIALS:
                return Polynomials(self.task, models, candidates, found)
        return Racing(candidates, ProblemsRound, SCATTERED)

    def read(self, design: Design, given: Any) -> Step:
        keys = ("choices", "rewards")
        trials = design.total_trials
        given = dict.fromkeys(keys) if given is None else given
        for key in given if isinstance(given, Mapping) else ():
            if key not in keys:
                raise TellapartError(unknown("key of the response", key, keys))
        if not isinstance(given, Mapping) or len(given) < len(keys):
            raise TellapartError(
                f'a response is like {{"choices": [1, 2], "rewards": [0, 1]}}, not {given!r:.80}'
            )
        choices = [
            whole("a choice", c, 1, self.task.arms)
            for c in sized(given["choices"], trials, "trial")
        ]
        rewards = [whole("a reward", r, 0, 1) for r in sized(given["rewards"], trials, "trial")]
        rows = [{"choice": c, "reward": r} for c, r in zip(choices, rewards, strict=True)]
        for trial, row in enumerate(rows, 1):
            if row["reward"] is None and row["choice"] is not None:
                raise TellapartError(f"trial {trial} has a choice but no reward; give 0 or 1")
        return Step(design, {"choices": choices, "rewards": rewards}, rows)

    def respond(
        self, model: Model, design: Design, theta: Parameters, rng: np.random.Generator
    ) -> Any:
        history = self.task.simulate(model, design, theta, 1, rng)
        return {"choices": history.choices + 1, "rewards": history.rewards}

    def all_at_once(self, steps: int) -> Task:
        return replace(self.task, problems=steps)

    def dataset(self, steps: Sequence[Step]) -> Dataset:
        rows = [
            row | {"problem": problem, "trial": trial, "horizon": len(step.rows)}
            for problem, step in enumerate(step for step in steps if step.answered)
            for trial, row in enumerate(step.rows, 1)
            if row["choice"] is not None
        ]
        columns = columns_of(rows)
        columns["participant"] = np.zeros_like(columns["problem"])
        columns["choice"] -= 1
        return Dataset(("",), columns, "", self.task.arms)

    @staticmethod
    def exported(
        number: int, design: Mapping[str, Any], rows: Sequence[Row], options: DataOptions
    ) -> Iterator[tuple[Row, Row]]:
        setting = {name: values[0] for name, values in design.items() if name != "trials"}
        arms = setting.get("arms") or sum(name.startswith("rate_") for name in setting)
        for trial, row in enumerate(rows, 1):
            choice = exported_choice(row["choice"], options, arms)
            yield {"problem": number, "trial": trial} | row | {"choice": choice}, setting

    def recorded(self, stated: dict[str, Any]) -> dict[str, Any]:
        """A session has one number of arms, which either table may give."""
        others = {key: value for key, value in stated.items() if "design.arms" not in key}
        return others | {"task.arms": self.task.arms}

    def is_quick(self, model: Model) -> bool:
        return bool(rules_among([model]))

    def one_step(self, design: Design, given: Mapping[str, Any]) -> Design:
        if design.is_by_trial:
            raise TellapartError(_WHOLE_PROBLEMS)
        # The short forms are lists even for one problem.
        lists = (
            np.ndim(values) > (name in ("rates", "environment")) for name, values in given.items()
        )
        if design.size > 1 and any(lists):
            raise TellapartError("tell one bandit problem at a time")
        return design.take(np.arange(1))


class _InAnyOrder(Candidates):
    """Sorted rates, each of which stands for all its orders."""

    def presented(self, rows: Array, stream: Stream) -> Design:
        """In a random order, or the best arm would always be the last."""
        return _reordered(self.table.take(rows), generator(stream).permutation)

    def among(self, design: Design) -> Array:
        return super().among(_reordered(design, np.sort))


def _reordered(design: Design, reorder: Callable[[Array], Array]) -> Design:
    return (
        design if "alpha" in design else with_rates(reorder(rates_of(design)[0]), design["trials"])
    )


def _problems(task: Bandit, sided: bool) -> dict[str, Array]:
    if task.vary == "environment":
        lines = [variable.on_log_scale().values(_RATES) for variable in task.environment]
        return dict(zip(("alpha", "beta"), np.array([*product(*lines)]).T, strict=True))
    sizes = {n: n**task.arms if sided else math.comb(n + task.arms - 1, task.arms) for n in _LEVELS}
    levels = max((n for n, size in sizes.items() if size <= SCATTERED), default=2)
    rates = task.rates.values(levels if task.rates.count <= levels else min(levels, _RATES))
    if sided:
        table = np.array([*product(rates, repeat=task.arms)])
    else:
        table = np.array([*combinations_with_replacement(rates, task.arms)])
    return dict(zip(rate_names(task.arms), table.T, strict=True))
