"""A progress bar."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tellapart.core.progress import listening
from tellapart.core.text import printable


@contextmanager
def progress() -> Iterator[None]:
    """Show how far the work inside has come, if standard error is a terminal.

    Use it as `with ta.progress(): ...`.

    Yields
    ------
    None
    """
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)

        def show(stage: str, fraction: float) -> None:
            # Rich stops the clock of a task that is complete, and another stage may follow.
            bar.update(task, description=printable(stage), completed=fraction, total=1.001)

        with listening(show):
            yield
