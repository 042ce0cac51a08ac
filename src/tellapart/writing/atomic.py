"""Replacing a file whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path

from tellapart.core.errors import TellapartError


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write bytes, or text as UTF-8, making the folder. A failure leaves any earlier file whole."""
    target = Path(os.path.realpath(path))  # A link stays a link.
    draft = target.parent / f".tellapart-{secrets.token_hex(8)}.tmp"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise TellapartError(f"cannot write {path}: it is read-only, or is not a plain file")
        try:
            with draft.open("xb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise TellapartError(f"cannot write {path}: {error.strerror or error}") from None
