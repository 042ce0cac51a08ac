"""Long work says how far it has come to whoever is listening. By default nobody is."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def announce(stage: str, fraction: float) -> None:
    if listener := _listener.get():
        listener(stage, min(fraction, 1.0))


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call `listener(stage, fraction done)` as the work inside goes on."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
