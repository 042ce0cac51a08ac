"""Commands for sessions in a browser."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import tellapart as ta
from tellapart.cli import options as o
from tellapart.cli.output import say, working, wrote

MaxTrials = Annotated[int, Option(help="Stop each session after this many trials.")]
MinTrials = Annotated[int, Option(help="Answered trials before a goal can stop it.")]
StopProbability = Annotated[float | None, Option(help="Stop when a model is this probable.")]
StopSd = Annotated[
    str | None, Option(metavar="A=X,B=Y", help="Stop when posterior sds are this small.")
]
Repeats = Annotated[bool, Option(help="Whether a design may be asked again.")]
Utility = Annotated[str | None, Option(help="What each design should maximise.")]


def bundle(
    study: o.Study,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for tellapart.js.")],
    max_trials: MaxTrials = 1000,
    min_trials: MinTrials = 0,
    stop_probability: StopProbability = None,
    stop_sd: StopSd = None,
    repeats: Repeats = True,
    utility: Utility = None,
    seed: Annotated[int, Option(help="For the simulations that choose some designs.")] = 0,
) -> None:
    """Write a script that runs sessions with no server."""
    with working():
        path = ta.bundle(**_parsed(locals()))
    wrote(f"{path}, for sessions of up to {max_trials:,} trials")
    say('Load it in your page with <script src="tellapart.js"></script>.')
    say("The data stay in the browser until the page sends `await session.csv()` to your host.")


def serve(
    study: o.Study,
    store: Annotated[
        Path, Option(metavar="FILE", help="The SQLite file that keeps every session.")
    ],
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
    max_trials: MaxTrials = 1000,
    min_trials: MinTrials = 0,
    stop_probability: StopProbability = None,
    stop_sd: StopSd = None,
    repeats: Repeats = True,
    utility: Utility = None,
    seed: Annotated[
        int | None, Option(help="One seed for all sessions; otherwise each has its own.")
    ] = None,
) -> None:
    """Serve adaptive sessions over HTTP."""
    options = _parsed(locals())
    ta.serve(
        origins=options.pop("origin") or (), hostnames=options.pop("hostname") or (), **options
    )


def release(
    participant: Annotated[str, Argument(metavar="NAME", help="The participant's name.")],
    store: Annotated[Path, Option(metavar="FILE", help="The sessions' SQLite store.")],
) -> None:
    """Let a participant carry on in another browser."""
    ta.release(store, participant)
    say(f"Released {participant}. The next browser to give that name carries the session on.")


def _parsed(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments, as its Python function takes them."""
    study, stop_sd = arguments["study"], arguments["stop_sd"]
    parsed = {"study": ta.load_study(study), "stop_sd": o.named_numbers("--stop-sd", stop_sd)}
    return arguments | parsed
