"""Sending a function to workers."""

import pickle
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from tellapart.core.errors import TellapartError

WORKER_DIED = (
    "a worker died during the run; it may have run out of memory, or a model may have crashed it"
)


def packed(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Pickle a function once for all its chunks, with any code that the user wrote."""
    import cloudpickle  # type: ignore[import-untyped, unused-ignore]

    try:
        return partial(_call, cloudpickle.dumps(function))
    except (TypeError, pickle.PicklingError) as error:
        raise TellapartError(
            f"the study cannot be sent to workers ({error}); have its models use no open file, "
            "lock or connection, or run with one job"
        ) from error


def _call(pickled: bytes, item: Any) -> Any:
    return _unpacked(pickled)(item)


@lru_cache(maxsize=1)
def _unpacked(pickled: bytes) -> Callable[[Any], Any]:
    """A worker keeps the last function, and so the nodes that it built for the first chunk."""
    try:
        return pickle.loads(pickled)
    except ImportError as error:
        raise TellapartError(
            f"a worker cannot load the study: {error}. Install that on the workers, or move the "
            "code into the models' file"
        ) from error
