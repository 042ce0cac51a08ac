"""Spreading chunks of work over cores or a cluster.

Each chunk has a seed of its own and results come back in order, so the number of workers never
changes an answer.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from tellapart.core.errors import TellapartError, require_extra
from tellapart.core.progress import announce

Jobs = int | str
"""A number of processes, -1 for one on each core, or the address of a Dask scheduler."""

Item = TypeVar("Item")
Result = TypeVar("Result")
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]

MOST_JOBS = 1024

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


def _processes(jobs: int) -> Mapper:
    if not (jobs == -1 or 1 <= jobs <= MOST_JOBS):
        raise TellapartError(f"jobs must be from 1 to {MOST_JOBS}, or -1 for all cores, not {jobs}")
    from joblib import Parallel, delayed, parallel_config

    def mapper(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterable[Any]:
        with parallel_config("loky", inner_max_num_threads=1):
            return Parallel(jobs, return_as="generator")(map(delayed(function), items))

    return mapper


def _cluster(address: str, stack: ExitStack) -> Mapper:
    require_extra("cluster", "Running on a cluster", "distributed")
    from distributed import Client

    try:
        client = stack.enter_context(Client(address, timeout=10, set_as_default=False))
    except (OSError, ValueError) as error:
        raise TellapartError(f"no Dask scheduler answers at {address!r}: {error}") from None

    def mapper(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterable[Any]:
        return (future.result() for future in client.map(function, items, pure=False))

    return mapper
