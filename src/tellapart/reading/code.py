"""Loading what a user wrote in a Python file."""

import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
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
        with _importing_from(path.resolve().parent) as siblings:
            defined = runpy.run_path(str(path), run_name=f"<{path.name}>")
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        line = f", line {frames[-1].lineno}" if frames else ""
        raise TellapartError(f"{path}{line}: {type(error).__name__}: {error}") from error
    if name not in defined:
        public = [key for key in defined if not key.startswith("_")]
        raise TellapartError(f"{path} has an {unknown('name', name, public)}")
    sources = [p.read_text("utf-8-sig", errors="surrogateescape") for p in (path, *siblings)]
    return defined[name], "\n".join([name, *sources])


@contextmanager
def _importing_from(folder: Path) -> Iterator[list[Path]]:
    """Let code import the files in its folder, as a script can, and list those that it did.

    They are forgotten afterwards: so they too are pickled whole, an edit shows at the next load,
    and two studies can each have a helpers.py.
    """
    earlier = _forget_modules(folder)
    imported = list[Path]()
    sys.path.insert(0, str(folder))
    try:
        yield imported
    finally:
        sys.path.remove(str(folder))
        imported += [folder / f"{name}.py" for name in _forget_modules(folder)]
        sys.modules.update(earlier)


def _forget_modules(folder: Path) -> dict[str, ModuleType]:
    forgotten = {}
    for path in sorted(folder.glob("*.py")):
        file = getattr(sys.modules.get(path.stem), "__file__", None)
        if file and Path(file).resolve() == path.resolve() and path.stem != "__main__":
            forgotten[path.stem] = sys.modules.pop(path.stem)
    return forgotten
