"""Results go to standard output, and everything else to standard error."""

import json
import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, TextIO

import typer

import tellapart as ta
from tellapart.core.text import printable
from tellapart.writing.atomic import check_writable


def say(text: str = "", stream: TextIO | None = None, **style: Any) -> None:
    stream = stream or sys.stdout
    text = printable(text)
    encoding = stream.encoding or "utf-8"
    if not "±".encode(encoding, "ignore"):
        text = text.replace("±", "+/-")
    text = text.encode(encoding, "backslashreplace").decode(encoding)
    typer.echo(typer.style(text, **style) if style else text, stream)


def paragraph(text: str, stream: TextIO | None = None, **style: Any) -> None:
    """Wrapped for a terminal, and on one line for a pipe, so that it can be searched."""
    width = min(shutil.get_terminal_size().columns, 100)
    lines = [text]
    if (stream or sys.stdout).isatty():
        lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    for line in lines:
        say(line, stream, **style)


def complain(text: str) -> None:
    for line in text.split("\n"):
        say(line, sys.stderr, fg="red")


@contextmanager
def working() -> Iterator[None]:
    """Show progress, and send what models print to standard error, from workers and C code too."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with ta.progress(), redirect_stdout(sys.stderr):
            yield
    except KeyboardInterrupt:  # Typer makes it exit with 130.
        complain("Stopped.")
        raise
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def run(
    study: Path,
    verb: Callable[[Any], Any],
    as_json: bool,
    out: Path | None = None,
    inputs: Iterable[Path | str | None] = (),
) -> Any:
    """Load the study, apply a verb to it, and show and save the result, sparing the `inputs`."""
    from tellapart.writing.results import check_folder
    from tellapart.writing.study import files_named_in

    with working():
        loaded = ta.load_study(study)
        if out is not None:
            check_folder(out, [study, *files_named_in(loaded), *filter(None, inputs)])
        result = verb(loaded)
    try:  # A closed pipe must not cost the files, nor a full disk the answer.
        with working():
            written = [] if out is None else ta.save(result, out)
    finally:
        show(result, as_json)
    if written:
        wrote(", ".join(path.name for path in written) + f" in {out}")
    return result


def spare(out: Path | None, study: "ta.Study", *inputs: Path | str) -> None:
    """Raise if the file cannot be written, or is one that the command reads."""
    from tellapart.writing.study import files_named_in

    if out is not None:
        check_writable(out, [*inputs, *files_named_in(study)])


def wrote(what: object) -> None:
    say(f"Wrote {what}", sys.stderr)


def show(result: Any, as_json: bool) -> None:
    from tellapart.report.summary import summarise

    summary = summarise(result)
    if as_json:
        print(json.dumps(result.to_dict(), allow_nan=False), flush=True)
    else:
        paragraph(summary.answer, bold=True)
        for section in summary.sections:
            if section.rows and not section.detail:
                say()
                say(section.title, bold=True)
                for number, line in enumerate(section.lines()):
                    say(f"  {line}", dim=number == 0)
        say()
        for line in summary.footer:
            paragraph(line, dim=True)
    for note in summary.notes:
        paragraph(f"Note: {note}", sys.stderr, fg="yellow")
