"""Loading what a user wrote in a Python file."""

import runpy
import traceback
from pathlib import Path
from typing import Any

from tellapart.core.errors import TellapartError, unknown


def load_object(reference: str, folder: Path) -> tuple[Any, str]:
    """The object that "file.py:name" refers to, and a text that changes whenever its code does.

    The file is run, not imported, so its functions are pickled whole and workers need no copy.
    """
    file, _, name = reference.rpartition(":")
    path = folder / file
    if not file.endswith(".py"):
        raise TellapartError(f'{reference!r} should have the form "my_models.py:name"')
    if not path.is_file():
        raise TellapartError(f"there is no file {path}")
    try:
        defined = runpy.run_path(str(path), run_name=f"<{path.name}>")
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        line = f", line {frames[-1].lineno}" if frames else ""
        raise TellapartError(f"{path}{line}: {type(error).__name__}: {error}") from error
    if name not in defined:
        public = [key for key in defined if not key.startswith("_")]
        raise TellapartError(f"{path} has an {unknown('name', name, public)}")
    source = path.read_text(encoding="utf-8", errors="surrogateescape")
    return defined[name], f"{name}\n{source}"
