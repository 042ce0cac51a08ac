"""A model of independent trials: a function from design variables and parameters to a mean."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from tellapart.core.errors import TellapartError


@dataclass(frozen=True)
class Curve:
    function: Callable[..., Any]
    variables: tuple[str, ...]
    parameters: tuple[str, ...]

    @classmethod
    def of(
        cls, function: Callable[..., Any], variables: Collection[str], priors: Collection[str]
    ) -> "Curve":
        """Sort a function's arguments by name. One with a default and no prior keeps it."""
        arguments = inspect.signature(function).parameters.values()
        for argument in arguments:
            if argument.kind not in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY):
                raise TellapartError(f"arguments are matched by name, so {argument} cannot be")
        others = [argument for argument in arguments if argument.name not in variables]
        return cls(
            function,
            tuple(argument.name for argument in arguments if argument.name in variables),
            tuple(a.name for a in others if a.default is a.empty or a.name in priors),
        )
