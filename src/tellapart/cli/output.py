"""Results go to standard output, and everything else to standard error."""

import json
import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, TextIO

import typer

import tellapart as ta
from tellapart.cli.options import where
from tellapart.core.text import printable
from tellapart.writing.atomic import check_writable

_INPUT, _INPUTS = ("data", "design", "pilot", "fixed"), ("against", "other")
"""The arguments that may name a file, or several, which a result must not replace."""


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


def run(verb: Callable[..., Any], arguments: Mapping[str, Any], **parsed: Any) -> Any:
    """Load the study, apply a verb to it, and show and save the result.

    A command's other `arguments` go to the verb under their own names, as they are or as `parsed`.
    """
    from tellapart.writing.results import check_folder
    from tellapart.writing.study import files_named_in

    options = {**arguments, **parsed}
    study, as_json, out = options.pop("study"), options.pop("json"), options.pop("out", None)
    if "scheduler" in options:
        options["jobs"] = where(options["jobs"], options.pop("scheduler"))
    inputs = [*map(arguments.get, _INPUT), *(x for k in _INPUTS for x in arguments.get(k) or ())]
    with working():
        loaded = ta.load_study(study)
        if out is not None:
            check_folder(out, [study, *files_named_in(loaded), *filter(None, inputs)])
        result = verb(loaded, **options)
    try:  # A closed pipe must not cost the files, nor a full disk the answer.
        with working():
            written = [] if out is None else ta.save(result, out)
    finally:
        show(result, as_json)
    if written:
        wrote(", ".join(path.name for path in written) + f" in {out}")
    return result


def check_output(out: Path | None, study: "ta.Study", *inputs: Path | str) -> None:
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
