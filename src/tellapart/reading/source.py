"""A record of a user's model: its code, and every function and value that this reaches."""

import dis
import hashlib
import inspect
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.origins import is_tellaparts, is_users, is_users_module
from tellapart.models.definition import Definition
from tellapart.reading.functions import nested, record_function

_LONGEST_SHOWN = 20
"""Items in a list or an array. Longer ones are recorded by a digest."""
_DIGITS = 10
"""Libraries and processors differ in the last digits of what they compute."""
_ABSENT = object()


def source_of(definition: Any) -> dict[str, Any]:
    """Plain JSON by dotted name: "code", and such as "code.helper" and "code.helper.FLOOR".

    Of libraries, tellapart included, it has only names, so upgrading them changes nothing.
    """
    record = _Record()
    stated = definition.stated() if isinstance(definition, Definition) else {"": definition}
    for name, part in stated.items():
        function = getattr(part, "func", part)
        if isinstance(function, FunctionType) and not is_tellaparts(function.__code__.co_filename):
            record.folders.add(os.path.dirname(function.__code__.co_filename))
        record.add(f"code{name}", part)
    record.add_attributes()
    return record.entries


def digest_of_numbers(values: Array) -> str:
    mantissa, exponent = np.frexp(np.asarray(values, float) + 0.0)
    rounded = np.ldexp(mantissa.round(_DIGITS), exponent)
    return f"{rounded.size:,} numbers ({_digest(rounded.astype('<f8').tobytes())})"


class _Record:
    def __init__(self) -> None:
        self.entries: dict[str, Any] = {}
        self.folders: set[str] = set()
        """Those of the model's own functions, which a lab may have installed as a package."""
        self._places: dict[int, tuple[str, Any]] = {}
        self._objects: list[tuple[str, Any]] = []
        self._names = {"__call__"}

    def add(self, place: str, value: Any) -> None:
        if (plain := _plain(value)) is not _ABSENT:
            self.entries[place] = plain
        elif id(value) in self._places:
            self.entries[place] = self._places[id(value)][0]
        else:
            if self._is_own(value) or isinstance(value, dict | list):  # These can lead back here.
                self._places[id(value)] = place, value
            for name, part in self._parts(place, value).items():
                self.add(f"{place}.{name}", part)

    def add_attributes(self) -> None:
        """Of modules, classes and other objects, only those attributes that the code names."""
        done: set[tuple[str, str]] = set()
        while pending := [
            (place, name, owner)
            for place, owner in self._objects
            for name in sorted(self._names)
            if (place, name) not in done
        ]:
            for place, name, owner in pending:
                done.add((place, name))
                value = inspect.getattr_static(owner, name, _ABSENT)
                if inspect.ismemberdescriptor(value):  # One of __slots__.
                    value = getattr(owner, name, _ABSENT)
                is_pythons = name.startswith("__") and not self._is_own(value)
                if value is not _ABSENT and not is_pythons:
                    self.add(f"{place}.{name}", value)

    def _parts(self, place: str, value: Any) -> Mapping[Any, Any]:
        """Record one object, and return the objects that it holds."""
        if isinstance(value, FunctionType) and self._is_own(value):
            self.entries[place] = record_function(value.__code__)
            self._names.update(name for code in nested(value.__code__) for name in code.co_names)
            return _referred_to(value)
        if isinstance(value, dict):
            return {key: value[key] for key in sorted(value, key=str)}
        if isinstance(value, list | tuple):
            return dict(enumerate(value))
        if isinstance(value, partial):
            keywords = dict(sorted(value.keywords.items()))
            return {"func": value.func, **dict(enumerate(value.args)), **keywords}
        if isinstance(value, MethodType) and self._is_own(value.__func__):
            return {"method": value.__func__, "self": value.__self__}
        for wrapped in ("__wrapped__", "pyfunc", "fget", "func"):  # Caches, Numba, np.vectorize.
            if not isinstance(value, ModuleType) and self._is_own(getattr(value, wrapped, None)):
                self.add(place, getattr(value, wrapped))
                return {}
        if self._is_own(value):
            self._objects.append((place, value))
            return {}
        self.entries[place] = str(getattr(value, "__name__", type(value).__name__))
        if hasattr(value, "dist") and hasattr(value, "kwds"):  # One of SciPy's distributions.
            return {"dist": value.dist, "args": value.args, "kwds": value.kwds}
        return {}

    def _is_own(self, value: Any) -> bool:
        if isinstance(value, FunctionType):
            file = value.__code__.co_filename
            return is_users(file) or os.path.dirname(file) in self.folders
        if isinstance(value, ModuleType):
            return is_users_module(value)
        kind = value if isinstance(value, type) else type(value)
        # A class from a models' file, a script or a notebook has no module that can be imported.
        home = inspect.getmodule(kind)
        is_local = home is None or home.__name__ == "__main__" or is_users_module(home)
        return is_local or kind is SimpleNamespace


def _plain(value: Any) -> Any:
    """Numbers and text, alone or in arrays and lists, as JSON."""
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, float):
        return float(f"{value:.{_DIGITS}g}") if np.isfinite(value) else str(value)
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, complex | range | slice | bytes):
        return repr(value)
    if isinstance(value, set | frozenset):
        return _plain(sorted(value, key=str))
    if hasattr(type(value), "__array__"):
        array = np.asarray(value)
        if array.size > _LONGEST_SHOWN and array.dtype.kind in "biuf":
            return digest_of_numbers(array)
        return _plain(array.tolist())
    if isinstance(value, list | tuple):
        items = [*map(_plain, value)]
        if any(item is _ABSENT for item in items):
            return _ABSENT
        if len(items) > _LONGEST_SHOWN:
            return f"{len(items):,} items ({_digest(json.dumps(items).encode())})"
        return items
    return _ABSENT


def _referred_to(function: FunctionType) -> dict[str, Any]:
    """The global and enclosed variables that a function reads, and its default arguments."""
    code = function.__code__
    steps = [step for each in nested(code) for step in dis.get_instructions(each)]
    names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    found = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable has no value yet.
            found[name] = cell.cell_contents
    arguments = reversed(code.co_varnames[: code.co_argcount])
    found |= zip(arguments, reversed(function.__defaults__ or ()), strict=False)
    found |= function.__kwdefaults__ or {}
    return {name: found[name] for name in sorted(found)}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
