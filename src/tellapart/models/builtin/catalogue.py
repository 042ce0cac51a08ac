"""The built-in models by task and name."""

from collections.abc import Mapping
from inspect import signature
from typing import Any, NamedTuple

from tellapart.models.builtin import discounting, heuristics, learning, psychometric, retention


class Entry(NamedTuple):
    definition: Any
    priors: Mapping[str, str | float]
    constraint: str | None = None


def _entries(*families: Mapping[str, Any]) -> dict[str, Entry]:
    return {name: Entry(*entry) for family in families for name, entry in family.items()}


BUILT_IN = {
    "bandit": _entries(heuristics.MODELS, learning.MODELS),
    "trials": _entries(retention.MODELS, discounting.MODELS, psychometric.MODELS),
}

_RANGES = {"lag": {"min": 0, "max": 600}, **discounting.RANGES, **psychometric.RANGES}


def default_variables(models: Mapping[str, Any]) -> dict[str, Any]:
    """Ranges for the design variables of those of a study's models that are built in."""
    uses = [t.get("use", name) for name, t in models.items() if isinstance(t, Mapping)]
    entries = [BUILT_IN["trials"][use] for use in map(str, uses) if use in BUILT_IN["trials"]]
    taken = {name for entry in entries for name in signature(entry.definition).parameters}
    return {name: values for name, values in _RANGES.items() if name in taken}
