"""Numba, with compiled code kept on disk wherever that can be written."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(*signature: Any, using: Any = njit, **options: Any) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        try:
            return using(*signature, cache=True, **options)(function)
        except RuntimeError:  # The installation and the home folder are both read-only.
            return using(*signature, **options)(function)

    return decorate
