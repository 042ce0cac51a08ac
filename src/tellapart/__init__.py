"""Find the experiment that best tells your models apart.

Names are imported when first used, so that `import tellapart` and `--help` are instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tellapart.core.version import __version__

if TYPE_CHECKING:
    from tellapart.core.design import Design
    from tellapart.core.errors import TellapartError
    from tellapart.core.estimate import Estimate
    from tellapart.models.learner import Learner, softmax
    from tellapart.planning.design import design
    from tellapart.planning.evaluate import evaluate
    from tellapart.reading.data import read_data
    from tellapart.reading.study import load_study, make_study
    from tellapart.study import Study

_HOMES = {
    "Design": "core.design",
    "Estimate": "core.estimate",
    "Learner": "models.learner",
    "Study": "study",
    "TellapartError": "core.errors",
    "design": "planning.design",
    "evaluate": "planning.evaluate",
    "load_study": "reading.study",
    "make_study": "reading.study",
    "read_data": "reading.data",
    "softmax": "models.learner",
}

__all__ = [
    "Design",
    "Estimate",
    "Learner",
    "Study",
    "TellapartError",
    "__version__",
    "design",
    "evaluate",
    "load_study",
    "make_study",
    "read_data",
    "softmax",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tellapart' has no attribute {name!r}")
    return getattr(import_module(f"tellapart.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
