"""What every result records, and its form as JSON."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tellapart.core.design import Design
from tellapart.core.version import __version__
from tellapart.study import Study

FORMAT = 1
"""The version of the JSON that results are written as."""


def record(result: Any, *names: str, **others: Any) -> dict[str, Any]:
    """Some of a result's fields as plain JSON, with its study's priors and the versions."""
    study: Study = result.study
    about = {
        "priors": study.priors,
        "model_probabilities": dict(zip(study.names, study.probabilities, strict=True)),
        "version": __version__,
        "format": FORMAT,
    }
    return plain({name: getattr(result, name) for name in names} | others | about)


def plain(value: Any, key: str = "") -> Any:
    """JSON has no infinity: an infinite value is "inf" or "-inf", and an unknown error is null."""
    if isinstance(value, Design):
        return value.rows()
    if isinstance(value, Mapping):
        return {
            str(name): plain(item, key if _is_error(key) else str(name))
            for name, item in value.items()
        }
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist(), key)
    if isinstance(value, list | tuple):
        return [plain(item, key) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) or _is_error(key) else str(value)
    return value


def _is_error(key: str) -> bool:
    return key == "se" or key.endswith("_se")
