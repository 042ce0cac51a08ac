"""Find the experiment that best tells your models apart.

Names are imported when first used, so that `import tellapart` and `--help` are instant. They are
listed once, in `__init__.pyi`, where editors and type checkers see them too.
"""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

from tellapart.core.result import Result as _Result

_LISTED = Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8")
_HOMES = {name: home for home, name in re.findall(r"^from (\S+) import (\w+)", _LISTED, re.M)}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("tellapart.plots")
    if name not in _HOMES:
        raise AttributeError(f"module 'tellapart' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__


def _as_html(result: Any) -> str:
    from tellapart.report.page import in_a_notebook

    return in_a_notebook(result)


_Result.as_html = _as_html
