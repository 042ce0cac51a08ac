"""A model of learning from trial to trial, written as two short NumPy functions."""

import dis
import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np

from tellapart.compile.symbols import as_array
from tellapart.core.arrays import Array
from tellapart.core.errors import TellapartError, unknown
from tellapart.models.availability import among_available, softmax_of_array
from tellapart.models.definition import Definition

OUTCOME = ("choice", "reward")
COUNTS = ("wins", "losses")
PROVIDED = (*OUTCOME, "trial", "horizon", "arms", *COUNTS)

Start = float | str | Sequence[Any] | Array


def softmax(scores: Array | Sequence[Any]) -> Array:
    """Probabilities in proportion to exp(scores), which never overflow.

    Parameters
    ----------
    scores : array or list
        One for each arm, on axis 0.

    Returns
    -------
    array
        Each arm's probability, in the same shape.
    """
    return softmax_of_array(_stacked(scores))


class Learner(Definition):
    """A model that chooses an arm from its state, then updates that state from the reward.

    The functions' arguments are matched by name: the states, then `choice`, `reward`, `trial`,
    `horizon`, `arms`, `wins` and `losses`. A sequence task adds its inputs and outcomes,
    `available`, `shown` and `rewards`. Any other argument without a default value is a parameter.
    Every array ends in two further axes, which hold a batch.

    Parameters
    ----------
    choose : callable
        Returns each arm's probability, on axis 0.
    start : dict, optional
        Each state's value as a problem begins. A number or a parameter's name serves for every
        arm, and a list of these has one for each arm. A NumPy array gives a state of its shape.
    update : callable, optional
        Changes the states in place, or returns a dict of new ones.
    arms : int, optional
        The number of arms, if the model makes sense for only one.

    Examples
    --------
    >>> def choose(values, beta):
    ...     return softmax(beta * values)
    >>> def update(values, choice, reward, alpha):
    ...     values[choice] += alpha * (reward - values[choice])
    >>> Learner(start={"values": 0.5}, choose=choose, update=update)
    Learner(states=('values',), parameters=('beta', 'alpha'))
    """

    def __init__(
        self,
        *,
        choose: Callable[..., Any],
        start: Mapping[str, Start] | None = None,
        update: Callable[..., Any] | None = None,
        arms: int | None = None,
    ) -> None:
        self.start = _checked_start({} if start is None else start)
        self.choose, self.update = choose, update
        self.arms = _checked_arms(arms, self.start)
        self._match_arguments((), ())

    def _match_arguments(self, columns: Sequence[str], outcomes: Sequence[str]) -> None:
        given = (*self.start, *PROVIDED, *columns)
        self.choose_takes = _arguments("choose", self.choose, given)
        self._choose_arguments = self.choose_takes
        self._renormalises = False
        self._among_available: Learner | None = None
        self.update_takes = () if self.update is None else _arguments("update", self.update, given)
        _check_roles(self, outcomes)
        self._rebound = [name for name in _rebound_names(self.update) if name in self.start]
        starts = [entry for entries in self.start.values() for entry in entries]
        names = [entry for entry in starts if isinstance(entry, str)]
        names += [*self.choose_takes, *self.update_takes]
        self.parameters = tuple(dict.fromkeys(name for name in names if name not in given))

    def stated(self) -> dict[str, Any]:
        starts = {f".start.{name}": list(each) for name, each in self.start.items()}
        return starts | {".choose": self.choose, ".update": self.update}

    def with_columns(self, columns: Sequence[str], outcomes: Sequence[str] = ()) -> "Learner":
        """The same for a task whose trials have these further columns, which are no parameters.

        Parameters
        ----------
        columns
            Their names.
        outcomes
            Those that are known only after the choice, which `choose` may not take.

        Returns
        -------
        Learner
            A copy.
        """
        learner = copy(self)
        learner._match_arguments(columns, outcomes)
        return learner

    def among_available(self) -> "Learner":
        """The same for trials whose column `available` says which arms are on offer.

        Returns
        -------
        Learner
            One whose probabilities are normalised again over those arms.
        """
        if self._among_available is None:
            learner = self._among_available = copy(self)
            learner.choose_takes = tuple(dict.fromkeys([*self.choose_takes, "available"]))
            learner._renormalises = True
        return self._among_available

    def columns(self, takes: Sequence[str] | None = None) -> tuple[str, ...]:
        """The columns of trials among these arguments, or else all that it needs.

        Parameters
        ----------
        takes
            Names of its functions' arguments.

        Returns
        -------
        tuple of str
            Those that are no state, parameter or count.
        """
        if takes is None:
            takes = (*OUTCOME, *self.choose_takes, *self.update_takes)
        others = {*self.start, *self.parameters, *COUNTS, "arms"}
        return tuple(name for name in dict.fromkeys(takes) if name not in others)

    def __repr__(self) -> str:
        return f"Learner(states={tuple(self.start)}, parameters={self.parameters})"

    def first_states(self, theta: Mapping[str, Any], arms: int) -> dict[str, Array]:
        """The states as a problem begins.

        Parameters
        ----------
        theta
            The parameters, by name.
        arms
            How many the task has.

        Returns
        -------
        dict
            An array for each state.
        """
        if self.arms not in (None, arms):
            raise TellapartError(f"it is written for {self.arms} arms, but the task has {arms}")
        states = {}
        for name, entries in self.start.items():
            first: Any = entries
            if isinstance(entries, tuple):
                values = [theta[entry] if isinstance(entry, str) else entry for entry in entries]
                first = values * (arms // len(values))
            states[name] = _shaped(first, self._shape(name, arms), f"start's {name!r}")
        return states

    def probabilities(self, known: Mapping[str, Any], arms: int) -> Array:
        """Call `choose` with what it takes of `known`.

        Parameters
        ----------
        known
            The states, the parameters and the trial's columns, by name.
        arms
            How many the task has.

        Returns
        -------
        array
            Each arm's, on axis 0.
        """

        def choose() -> Array:
            arguments = _taken(self._choose_arguments, known, arms)
            return _shaped(self.choose(**arguments), (arms,), "what choose returns")

        if self._renormalises:
            return among_available(choose, known["available"].copy())
        return choose()

    def next_states(self, known: Mapping[str, Any], arms: int) -> dict[str, Array]:
        """Call `update` likewise, and collect the states that it may have changed.

        Parameters
        ----------
        known
            The states, the parameters and the trial's columns, by name.
        arms
            How many the task has.

        Returns
        -------
        dict
            An array for each of those states.
        """
        arguments = _taken(self.update_takes, known, arms)
        returned = self._named(None if self.update is None else self.update(**arguments))
        for name in self._rebound:
            if name not in returned:
                raise TellapartError(
                    f"update assigns to the name {name!r}, which does not change the state. "
                    f'Write {name}[:] = ..., or return {{"{name}": {name}}}'
                )
        states = {name: value for name, value in arguments.items() if name in self.start}
        for name, value in returned.items():
            if name not in self.start:
                raise TellapartError(f"update returned an {unknown('state', name, self.start)}")
            states[name] = _shaped(value, self._shape(name, arms), f"update's {name!r}")
        return states

    def _shape(self, state: str, arms: int) -> tuple[int, ...]:
        first = self.start[state]
        return (arms,) if isinstance(first, tuple) else first.shape

    def _named(self, returned: Any) -> Mapping[str, Any]:
        if returned is None or isinstance(returned, Mapping):
            return returned or {}
        if len(self.start) == 1:
            return dict.fromkeys(self.start, returned)
        example = ", ".join(f'"{name}": ...' for name in self.start)
        raise TellapartError(f"update must name the states that it returns, as in {{{example}}}")


def _taken(takes: Sequence[str], known: Mapping[str, Any], arms: int) -> dict[str, Any]:
    return {name: arms if name == "arms" else known[name] for name in takes}


def _stacked(values: Any) -> Array:
    if isinstance(values, list | tuple):
        return np.stack(np.broadcast_arrays(*map(as_array, values)))
    return as_array(values)


def _shaped(value: Any, shape: tuple[int, ...], what: str) -> Array:
    """As [*shape, batch, batch], where a batch axis may have length 1."""
    if value is None:
        raise TellapartError(f"{what} is None; is a return statement missing?")
    array = _stacked(value)
    if array.shape in ((), shape):
        return np.broadcast_to(array, shape)[..., None, None]
    if array.shape[:-2] != shape:
        needs = f"one entry for each of the {shape[0]} arms" if len(shape) == 1 else f"{shape}"
        raise TellapartError(
            f"{what} has shape {array.shape}, but it needs {needs}: a list of them, or an array "
            "shaped like a state, with the arms on axis 0"
        )
    return array


def _checked_start(start: Mapping[str, Start]) -> dict[str, tuple[float | str, ...] | Array]:
    """A tuple has one entry for all arms, or one for each. An array stands as it is."""
    if not isinstance(start, Mapping):
        raise TellapartError(f'start must be a dict, such as {{"values": 0.5}}, not {start!r}')
    checked: dict[str, tuple[float | str, ...] | Array] = {}
    for name, value in start.items():
        if name in PROVIDED:
            raise TellapartError(f"a learner is given {name!r}, so call that state something else")
        check = partial(_start_entry, name, taken=(*start, *PROVIDED))
        if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "biuf":
            checked[name] = np.reshape([*map(check, value.astype(float).flat)], value.shape)
        elif isinstance(value, list | tuple | np.ndarray) and len(value) > 1:
            checked[name] = tuple(map(check, value))
        else:
            checked[name] = (check(value),)
    return checked


def _start_entry(state: str, entry: Any, taken: Sequence[str]) -> float | str:
    if isinstance(entry, str) and entry.isidentifier() and entry not in taken:
        return entry
    if isinstance(entry, Real) and np.isfinite(float(entry)):
        return float(entry)
    raise TellapartError(
        f"state {state!r} cannot start at {entry!r}. Give a finite number, a parameter's name, "
        "a list of these with one for each arm, or a NumPy array of any shape"
    )


def _checked_arms(arms: Any, start: Mapping[str, Any]) -> int | None:
    if arms is not None and not (isinstance(arms, Integral) and int(arms) >= 2):
        raise TellapartError(f"a learner's arms must be a whole number from 2, not {arms!r}")
    for name, entries in start.items():
        if isinstance(entries, tuple) and len(entries) > 1:
            arms = arms or len(entries)
            if len(entries) != arms:
                raise TellapartError(f"state {name!r} has {len(entries)} values for {arms} arms")
    return arms


def _arguments(role: str, function: Callable[..., Any], given: Sequence[str]) -> tuple[str, ...]:
    if not callable(function):
        raise TellapartError(f"a learner's {role} must be a function, not {function!r}")
    arguments = inspect.signature(function).parameters.values()
    for each in arguments:
        if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise TellapartError(
                f"{role}'s arguments are matched by name, so {str(each)!r} cannot be "
                f"{each.kind.description}. List each argument that it needs"
            )
    return tuple(a.name for a in arguments if a.default is a.empty or a.name in given)


def _check_roles(learner: Learner, outcomes: Sequence[str]) -> None:
    for name in (*OUTCOME, *outcomes):
        if name in learner.choose_takes:
            raise TellapartError(
                f"choose runs before the trial's {name} is known. "
                "To use the last one, have update keep it in a state"
            )
    if learner.update is not None and not learner.start:
        raise TellapartError('update has no state to change. Add one: start={"values": 0.5}')
    for name in learner.start:
        if name not in (*learner.choose_takes, *learner.update_takes):
            raise TellapartError(
                f"neither choose nor update has an argument for the state {name!r}; "
                "check its spelling"
            )


def _rebound_names(function: Callable[..., Any] | None) -> list[str]:
    """Local names set by `name = ...`, which the caller never sees, unlike `name += ...`."""
    code = getattr(inspect.unwrap(function), "__code__", None) if function else None
    names: list[str] = []
    for before, step in pairwise(dis.get_instructions(code) if code else ()):
        augmented = before.opname == "BINARY_OP" and before.argrepr.endswith("=")
        if step.opname.startswith(("STORE_FAST", "STORE_DEREF")):
            # Python 3.13 fuses two instructions into one, whose argument is both of their names.
            both = step.argval if isinstance(step.argval, tuple) else (step.argval,)
            stored = both[: step.opname.count("STORE")]
            names += stored[augmented or before.opname.startswith("INPLACE") :]
    return names
