"""Spreading chunks of work over cores or a cluster.

Each chunk has a seed of its own and results come back in order, so the number of workers never
changes an answer.
"""

import pickle
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from numbers import Integral
from typing import Any, TypeVar

from tellapart.core.errors import TellapartError, require_extra
from tellapart.core.progress import announce

Jobs = int | str
"""A number of processes, -1 for one on each core, or the address of a Dask scheduler."""

Item = TypeVar("Item")
Result = TypeVar("Result")
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]

MOST_JOBS = 1024
PATIENCE = 120.0
"""Seconds to wait while a cluster has no workers."""
_IN_FLIGHT = 2048
_DIED = (
    "a worker died during the run; it may have run out of memory, or a model may have crashed it"
)

_mapper: ContextVar[Mapper] = ContextVar("mapper", default=map)


def spread(
    function: Callable[[Item], Result], items: Sequence[Item], stage: str = ""
) -> list[Result]:
    """Map over the current workers. With a `stage`, announce progress under that name."""
    results = []
    for result in (_mapper.get() if len(items) > 1 else map)(function, items):
        results.append(result)
        if stage:
            announce(stage, len(results) / len(items))
    return results


@contextmanager
def workers(jobs: Jobs) -> Iterator[None]:
    """Have `spread` use these workers. With 1, it keeps to whichever it has."""
    with ExitStack() as stack:
        if jobs != 1:
            mapper = _cluster(jobs, stack) if isinstance(jobs, str) else _processes(jobs)
            stack.callback(_mapper.reset, _mapper.set(mapper))
        yield


def _packed(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Pickle a function once for all its chunks, with any code that the user wrote."""
    import cloudpickle  # type: ignore[import-untyped, unused-ignore]

    try:
        return partial(_call, cloudpickle.dumps(function))
    except (TypeError, pickle.PicklingError) as error:
        raise TellapartError(
            f"the study cannot be sent to workers ({error}); have its models use no open file, "
            "lock or connection, or run with one job"
        ) from error


def _call(packed: bytes, item: Any) -> Any:
    return _unpacked(packed)(item)


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> Callable[[Any], Any]:
    """A worker keeps the last function, and so the nodes that it built for the first chunk."""
    try:
        return pickle.loads(packed)
    except ImportError as error:
        raise TellapartError(
            f"a worker cannot load the study: {error}. Install that on the workers, or move the "
            "code into the models' file"
        ) from error


def _processes(jobs: int) -> Mapper:
    if not isinstance(jobs, Integral) or not (jobs == -1 or 1 <= jobs <= MOST_JOBS):
        raise TellapartError(f"jobs must be from 1 to {MOST_JOBS}, or -1 for all cores, not {jobs}")
    from concurrent.futures import BrokenExecutor

    from joblib import Parallel, delayed, parallel_config

    def mapper(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        calls = map(delayed(_packed(function)), items)
        with parallel_config("loky", inner_max_num_threads=1):
            results = Parallel(jobs, return_as="generator")(calls)
        try:
            for _ in items:
                yield next(results)
            next(results, None)
        except BrokenExecutor as error:
            raise TellapartError(f"{_DIED}. Try fewer jobs") from error
        finally:
            with warnings.catch_warnings():  # After Ctrl-C, joblib warns that work was dropped.
                warnings.simplefilter("ignore")
                results.close()

    return mapper


def _cluster(address: str, stack: ExitStack) -> Mapper:
    require_extra("cluster", "Running on a cluster", "distributed")
    from distributed import Client

    try:
        client = stack.enter_context(Client(address, timeout=10, set_as_default=False))
    except (OSError, ValueError) as error:
        raise TellapartError(f"no Dask scheduler answers at {address!r}: {error}") from None

    def mapper(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        # Nothing is scattered, so the scheduler can redo whatever a dead worker held.
        work, futures = _packed(function), deque[Any]()
        for start in range(0, len(items), _IN_FLIGHT // 2):
            futures += client.map(work, items[start : start + _IN_FLIGHT // 2], pure=False)
            while len(futures) > _IN_FLIGHT // 2:
                yield from _ready(client, futures, address)
        while futures:
            yield from _ready(client, futures, address)

    return mapper


def _ready(client: Any, futures: deque[Any], address: str) -> list[Any]:
    """Take the next results in one trip, waiting for as long as the cluster has workers."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker
    from distributed import TimeoutError as StillRunning

    batch, staffed = [futures.popleft()], time.monotonic()
    try:
        while time.monotonic() - staffed < PATIENCE:
            with suppress(StillRunning):
                batch[0].exception(timeout=1)
            if batch[0].done():
                while futures and futures[0].done():
                    batch.append(futures.popleft())
                return client.gather(batch)
            if client.nthreads():
                staffed = time.monotonic()
            else:
                announce("Waiting for workers", (time.monotonic() - staffed) / PATIENCE)
    except KilledWorker as error:
        raise TellapartError(f"{_DIED}, and so did each that took over its work") from error
    except (CancelledError, OSError) as error:
        raise TellapartError(f"the Dask scheduler at {address!r} was lost: {error}") from error
    raise TellapartError(
        f"the Dask scheduler at {address!r} has had no workers for {PATIENCE:g} seconds; "
        f"start some with: dask worker {address}"
    )
