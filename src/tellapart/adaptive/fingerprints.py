"""Parts of a study in a form that is the same whichever way they were written."""

import ast
import hashlib
import textwrap
from contextlib import suppress
from typing import Any

from tellapart.models.model import Model
from tellapart.reading.source import source_of
from tellapart.tasks.variable import Variable


def of_model(model: Model) -> dict[str, Any]:
    samples = b"".join(values.tobytes() for values in model.prior.samples.values())
    return {
        "probability": model.probability,
        "priors": [f"{name}: {text}" for name, text in model.describe_prior().items()],
        "code": _digest(of_code(model.source).encode(errors="replace")),
        "samples": _digest(samples),
    }


def of_range(variable: Variable) -> Any:
    limits = {"min": variable.low, "max": variable.high, "step": variable.step, "gap": variable.gap}
    return limits if variable.listed is None else variable.listed


def of_rule(rule: Any) -> str:
    return _digest(of_code(source_of(rule.args[0])).encode(errors="replace"))


def of_code(source: str) -> str:
    """Without comments or layout, where the text is whole Python."""
    with suppress(SyntaxError, ValueError):
        return ast.unparse(ast.parse(textwrap.dedent(source)))
    return source


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
