"""A text that changes whenever a model that was given in Python does."""

import dis
import hashlib
import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from tellapart.models.learner import Learner
from tellapart.models.simulator import Simulator


def source_of(definition: Any) -> str:
    """Its code, with the constants and the user's own functions that this refers to."""
    has_parts = isinstance(definition, Simulator | Learner)
    parts = vars(definition).values() if has_parts else [definition]
    return "\n".join(text for part in parts for text in _texts(part, set()))


def _texts(part: Any, seen: set[Any]) -> Iterator[str]:
    if isinstance(part, partial):
        yield from _texts(part.func, seen)
        yield from _settings(dict(enumerate(part.args)) | part.keywords, part.func, seen)
        return
    try:
        yield inspect.getsource(part) if callable(part) else repr(part)
    except (OSError, TypeError):
        yield getattr(part, "__qualname__", type(part).__name__)
    if isinstance(part, FunctionType):
        seen.add(part)
        yield from _settings(_referred_to(part), part, seen)


def _settings(values: Mapping[Any, Any], user: Any, seen: set[Any]) -> Iterator[str]:
    for name, value in values.items():
        if isinstance(value, FunctionType):
            if value not in seen and _folder(value) == _folder(user):
                yield from _texts(value, seen)
        elif (constant := _constant(value)) is not None:
            yield repr((name, constant))


def _constant(value: Any) -> Any:
    """Numbers and text, alone or in containers, as plain Python. None for anything else."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return hashlib.sha256(value.astype(float).tobytes()).hexdigest()
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, dict | list | tuple):
        return [*map(_constant, value.items() if isinstance(value, dict) else value)]
    return value if isinstance(value, int | float | str) else None


def _referred_to(function: FunctionType) -> dict[str, Any]:
    known = function.__globals__
    found = {name: known[name] for name in sorted(_names(function.__code__)) if name in known}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable has no value yet.
            found[name] = cell.cell_contents
    return found


def _names(code: CodeType) -> set[str]:
    inner = [_names(each) for each in code.co_consts if isinstance(each, CodeType)]
    steps = dis.get_instructions(code)
    return {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}.union(*inner)


def _folder(function: Any) -> Path | None:
    return Path(function.__code__.co_filename).parent if hasattr(function, "__code__") else None
