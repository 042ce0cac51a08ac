"""A model of independent trials: a function from design variables and parameters to a mean."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from tellapart.core.errors import TellapartError

Function = TypeVar("Function", bound=Callable[..., Any])


def with_log_odds(log_odds: Callable[..., Any]) -> Callable[[Function], Function]:
    """Give a model its log odds, for where its probability is too near 0 or 1 to hold.

    A probability within 1e-16 of 1 rounds to 1, which would rule out an error altogether. Models
    made of arithmetic and elementwise functions are spared that without it, down to 1e-300.

    Parameters
    ----------
    log_odds : callable
        Takes the same arguments as the model, and returns log(p / (1 - p)).

    Returns
    -------
    callable
        A decorator for the model's function, which otherwise stays as it is.

    Examples
    --------
    >>> from scipy.special import expit
    >>> @with_log_odds(lambda x, slope: slope * x)
    ... def logistic(x, slope):
    ...     return expit(slope * x)
    """

    def decorate(function: Function) -> Function:
        vars(function)["log_odds"] = log_odds
        return function

    return decorate


@dataclass(frozen=True)
class Curve:
    function: Callable[..., Any]
    variables: tuple[str, ...]
    parameters: tuple[str, ...]

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.variables + self.parameters

    @property
    def states_log_odds(self) -> bool:
        return hasattr(self.function, "log_odds")

    @cached_property
    def in_log_odds(self) -> "Curve | None":
        """The same model's log odds: as it was given them, or else from its arithmetic."""
        log_odds = getattr(self.function, "log_odds", None)
        if log_odds is None:
            from tellapart.compile.tails import traced_log_odds

            log_odds = traced_log_odds(self.function, self.arguments)
        return replace(self, function=log_odds) if log_odds else None

    def require_rng(self, role: str) -> None:
        if "rng" not in self.variables:
            raise TellapartError(
                f"{role} must take an argument rng and draw its random numbers from it, "
                "so that a seed repeats a result"
            )

    @classmethod
    def of(
        cls,
        function: Callable[..., Any],
        variables: Collection[str],
        priors: Collection[str],
        gaps: tuple[str, ...] | None = None,
    ) -> "Curve":
        """Sort a function's arguments by name. One with a default and no prior keeps it.

        If the responses have `gaps`, an argument `**gaps` stands for those parameters.
        """
        arguments = [*inspect.signature(function).parameters.values()]
        if arguments and str(arguments[-1]).partition(":")[0] == "**gaps":
            if gaps is None:
                raise TellapartError('a model of ratings needs response = "categorical" in [task]')
            arguments[-1:] = [inspect.Parameter(k, inspect.Parameter.KEYWORD_ONLY) for k in gaps]
        for argument in arguments:
            if argument.kind not in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY):
                raise TellapartError(f"arguments are matched by name, so {argument} cannot be")
        others = [argument for argument in arguments if argument.name not in variables]
        return cls(
            function,
            tuple(argument.name for argument in arguments if argument.name in variables),
            tuple(a.name for a in others if a.default is a.empty or a.name in priors),
        )
