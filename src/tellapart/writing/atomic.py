"""Replacing files whole or not at all."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tellapart.core.errors import TellapartError


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write bytes, or text as UTF-8, making the folder. A failure leaves any earlier file whole."""
    replace_together({Path(path): content})


def replace_together(files: Mapping[Path, str | bytes], stale: Iterable[Path] = ()) -> None:
    """Write every file beside its place first, and only then move them in and remove the stale."""
    with ExitStack() as cleanup:
        drafts = {path: _draft(path, content, cleanup) for path, content in files.items()}
        with _failing_as(", ".join(map(str, files))), _uninterrupted():
            for path, draft in drafts.items():
                draft.replace(os.path.realpath(path))
            for path in stale:
                path.unlink(missing_ok=True)


def check_writable(path: Path, inputs: Iterable[Path | str] = ()) -> None:
    """Raise now what writing would raise after long work. Nothing is made."""
    with _failing_as(path):
        target = Path(os.path.realpath(path))
        if target.exists() and any(map(target.samefile, filter(os.path.exists, inputs))):
            raise TellapartError(f"{path} is also an input; write the output somewhere else")
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise TellapartError(f"cannot write {path}: it is read-only, or is not a plain file")
        probe = _beside(next(p for p in (target, *target.parents) if p.parent.exists()))
        probe.touch(exist_ok=False)
        probe.unlink()


def _draft(path: Path, content: str | bytes, cleanup: ExitStack) -> Path:
    check_writable(path)
    target = Path(os.path.realpath(path))  # A link stays a link.
    draft = _beside(target)
    with _failing_as(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        cleanup.callback(draft.unlink, missing_ok=True)
        with draft.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
    return draft


def _beside(target: Path) -> Path:
    return target.parent / f".tellapart-{secrets.token_hex(8)}.tmp"


@contextmanager
def _failing_as(name: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TellapartError(f"cannot write {name}: {error.strerror or error}") from None


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the end. Only the main thread ever receives it."""
    usual = signal.getsignal(signal.SIGINT)
    held = []
    if usual is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if held:
            signal.raise_signal(signal.SIGINT)
