"""A model that can only be simulated."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from tellapart.core.errors import TellapartError, unknown
from tellapart.models.curve import Curve
from tellapart.models.definition import Definition


@dataclass(frozen=True)
class Simulator(Definition):
    """A model that can only be simulated. A classifier stands in for its likelihood.

    Parameters
    ----------
    function
        Simulates one participant, with its arguments matched by name. In a bandit task it takes
        `rates` [problems, arms] and `trials` [problems], and returns every trial's choice (from 0)
        and every trial's reward. In a sequence task it takes the columns of the schedule's table,
        and returns the choices. With independent trials it takes the design variables, with an
        entry for each trial, and returns each trial's response. `rng` is a NumPy generator, and any
        other argument is a parameter.
    summaries
        Turns one participant's data into numbers that may help to tell the models apart.
    vectorised
        Whether the function simulates many participants at once, along a new first axis.
    """

    function: Callable[..., Any]
    _: KW_ONLY
    summaries: Callable[..., Any] | None = None
    vectorised: bool = False

    def __post_init__(self) -> None:
        for given in (self.function, *([] if self.summaries is None else [self.summaries])):
            if not callable(given):
                raise TellapartError(f"a Simulator is made of functions, not {given!r}")

    def stated(self) -> dict[str, Any]:
        return {"": self.function, ".summaries": self.summaries}


@dataclass(frozen=True)
class Simulation:
    """A simulator whose arguments have been sorted for one task."""

    run: Curve
    summaries: Curve | None
    vectorised: bool

    @classmethod
    def of(
        cls,
        simulator: Simulator,
        inputs: Collection[str],
        observed: Collection[str],
        priors: Collection[str],
    ) -> "Simulation":
        run = Curve.of(simulator.function, (*inputs, "rng"), priors)
        run.require_rng("a simulator")
        summaries = Curve.of(simulator.summaries, observed, ()) if simulator.summaries else None
        if summaries and summaries.parameters:
            raise TellapartError(
                f"summaries: {unknown('argument', summaries.parameters[0], observed)}"
            )
        return cls(run, summaries, simulator.vectorised)

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.run.parameters

    @property
    def variables(self) -> tuple[str, ...]:
        return self.run.variables + (self.summaries.variables if self.summaries else ())


def call(function: Curve, given: Mapping[str, Any]) -> Any:
    """With copies of the arguments that it takes, since it may change them in place."""
    return function.function(**{k: _own(given[k]) for k in function.arguments})


def _own(value: Any) -> Any:
    return value.copy() if hasattr(value, "copy") else value
