"""The `serve` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tellapart.core.errors import TellapartError


def command(
    study: Annotated[Path, Argument(help="The study file.")],
    store: Annotated[Path, Option(help="The SQLite file that keeps every session.")],
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(help="The port to listen on.")] = 8000,
    origin: Annotated[
        list[str] | None,
        Option(help="A site whose pages may call, such as https://lab.example.org. Repeatable."),
    ] = None,
    hostname: Annotated[
        list[str] | None,
        Option(help="A name by which browsers reach this server, besides localhost. Repeatable."),
    ] = None,
    max_sessions: Annotated[int, Option(help="The most sessions in the store.")] = 10_000,
    max_trials: Annotated[int, Option(help="Stop each session after this many trials.")] = 1000,
    min_trials: Annotated[int, Option(help="Answered trials before a goal can stop it.")] = 0,
    stop_probability: Annotated[
        float | None, Option(help="Stop when a model is this probable.")
    ] = None,
    stop_sd: Annotated[
        list[str] | None,
        Option(help="Stop when a posterior is this narrow, such as threshold=0.5. Repeatable."),
    ] = None,
    repeats: Annotated[bool, Option(help="Whether a design may be asked again.")] = True,
    utility: Annotated[str | None, Option(help="What each design should maximise.")] = None,
    seed: Annotated[
        int | None, Option(help="One seed for all sessions; otherwise each has its own.")
    ] = None,
) -> None:
    """Serve adaptive sessions over HTTP."""
    from tellapart import load_study, serve

    serve(
        load_study(study),
        store,
        host=host,
        port=port,
        origins=origin or (),
        hostnames=hostname or (),
        max_sessions=max_sessions,
        max_trials=max_trials,
        min_trials=min_trials,
        stop_probability=stop_probability,
        stop_sd=dict(map(_goal, stop_sd)) if stop_sd else None,
        repeats=repeats,
        utility=utility,
        seed=seed,
    )


def _goal(text: str) -> tuple[str, float]:
    name, _, sd = text.partition("=")
    try:
        return name.strip(), float(sd)
    except ValueError:
        raise TellapartError(f"--stop-sd is like threshold=0.5, not {text!r}") from None
