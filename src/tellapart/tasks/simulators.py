"""Calling a user's simulator and summaries, and refusing what they must not return."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError, within
from tellapart.core.randomness import generator
from tellapart.models.model import Model
from tellapart.models.simulator import Simulation, call
from tellapart.tasks.task import Task

_TRIED = 37
"""Participants in a check. An odd number, so that a wrong axis is unlikely to fit."""


@dataclass(frozen=True)
class Run:
    """One model's simulator, with the inputs for a batch of participants."""

    model: Model[Simulation]
    count: int
    own: Mapping[str, Array]
    """Inputs with a first axis of participants."""
    shared: Mapping[str, Array]

    def results(
        self,
        shape: tuple[int, ...],
        expects: str,
        rng: np.random.Generator,
        read: Callable[[Any], Any] = lambda found: found,
    ) -> Array:
        """[participants, *shape]. A pair of arrays has its 2 first in `shape`.

        `read` turns what the simulator returned into numbers.
        """
        form = self.model.form

        def result(row: int | slice, wanted: tuple[int, ...]) -> Array:
            given = {name: values[row] for name, values in self.own.items()}
            try:
                found = call(form.run, {**given, **self.shared, "rng": rng})
            except Exception as error:
                self.refuse(f"raised {type(error).__name__}: {error}", row, error)
            with within(f"simulator {self.model.name!r}"):
                array = _numbers(read(found))
            if array is None or array.shape != wanted:
                self.refuse(f"returned {_shown(found)}, not {expects} of shape {wanted}", row)
            return array

        with np.errstate(all="ignore"):
            if form.vectorised:
                return np.moveaxis(result(slice(None), (*shape[:-1], self.count, shape[-1])), -2, 0)
            return np.array([result(row, shape) for row in range(self.count)])

    def require(self, valid: Array, values: Array, what: str, expects: str) -> None:
        """Raise for the first of [participants, trials] values that is not valid."""
        if not valid.all():
            row, trial = np.argwhere(~valid)[0]
            found = f"returned the {what} {values[row, trial]:g} on trial {trial + 1}"
            self.refuse(f"{found}, where it must be {expects}", int(row))

    def require_arms(self, choices: Array, arms: int) -> None:
        is_arm = np.isin(choices, range(arms))
        self.require(is_arm, choices, "choice", f"an arm from 0 to {arms - 1}")

    def refuse(self, problem: str, row: int | slice, cause: Exception | None = None) -> NoReturn:
        whose = "Its" if isinstance(row, int) else f"The first of {self.count} participants'"
        own = {k: v[row if isinstance(row, int) else 0] for k, v in self.own.items()}
        inputs = _inputs({**own, **self.shared})
        raise TellapartError(
            f"simulator {self.model.name!r} {problem}. {whose} inputs were {inputs}"
        ) from cause


def check_simulator(task: Task, model: Model[Simulation], design: Design) -> None:
    """Raise unless the simulator and its summaries run on the prior, and a seed repeats data."""
    theta = model.prior.draw(_TRIED, generator((0,)))
    first, again = (
        list(task.participants(task.simulate(model, design, theta, _TRIED, generator((1,)))))
        for _ in range(2)
    )
    if not all(np.array_equal(a[k], b[k]) for a, b in zip(first, again, strict=True) for k in a):
        raise TellapartError(
            f"simulator {model.name!r} gave different data for the same inputs and seed; draw "
            "every random number from rng, and keep nothing between calls"
        )
    if model.form.summaries:
        own_summaries(model, first)


def own_summaries(model: Model[Simulation], people: Iterable[Mapping[str, Array]]) -> Array:
    """[participants, summaries], from the function that came with a simulator."""
    assert model.form.summaries is not None
    rows: list[Array] = []

    def refusal(problem: str, person: Mapping[str, Array]) -> TellapartError:
        return TellapartError(
            f"the summaries of simulator {model.name!r} {problem}. "
            f"Their inputs were {_inputs(person)}"
        )

    for person in people:
        try:
            with np.errstate(all="ignore"):
                found = call(model.form.summaries, person)
        except Exception as error:
            raise refusal(f"raised {type(error).__name__}: {error}", person) from error
        row = _numbers(found)
        if row is None or not np.isfinite(row).all():
            raise refusal(f"returned {found!r:.80}, not finite numbers", person)
        if rows and row.size != rows[0].size:
            raise refusal(f"returned {row.size} numbers, after {rows[0].size} before", person)
        rows.append(row.ravel())
    return np.array(rows)


def _numbers(found: Any) -> Array | None:
    try:
        array = np.asarray(found)
    except ValueError:
        return None
    return array.astype(float, copy=False) if array.dtype.kind in "biuf" else None


def _shown(found: Any) -> str:
    array = _numbers(found)
    return f"{found!r:.60}" if array is None else f"shape {array.shape}"


def _inputs(values: Mapping[str, Array]) -> str:
    def shown(value: Array) -> str:
        value = value.squeeze() if value.size == 1 else value
        style: Any = {"float_kind": "{:.6g}".format}
        return " ".join(np.array2string(value, threshold=16, formatter=style).split())

    return ", ".join(f"{name} = {shown(np.asarray(value))}" for name, value in values.items())
