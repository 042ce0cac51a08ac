"""Commands for setting an experiment up, and for what it leaves."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import tellapart as ta
from tellapart.cli import options as o
from tellapart.cli.output import check_output, run, say, working, wrote


def conditions(
    study: o.Study,
    design: o.Design,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the lists.")],
    lists: Annotated[
        int | None, Option(metavar="N", help="If left out, the least number that balances.")
    ] = None,
    seed: o.Seed = None,
) -> None:
    """Write counterbalanced lists for PsychoPy and jsPsych."""
    from tellapart.core.randomness import seed_or_fresh

    seed = seed_or_fresh(seed)
    with working():
        *files, timeline = ta.write_conditions(ta.load_study(study), design, out, lists, seed)
    names = " to ".join(dict.fromkeys([files[0].name, files[-1].name]))
    wrote(f"{names} and {timeline.name} in {out}, with seed {seed}")


def dry_run(
    study: o.Study,
    out: o.Folder = None,
    steps: Annotated[int, Option(metavar="N", help="Stages or problems in a session.")] = 20,
    people: Annotated[
        int | None,
        Option(metavar="N", help="How many to simulate; 200 if left out, or fewer for slow steps."),
    ] = None,
    truth: Annotated[
        str | None,
        Option(metavar="MODEL", help="The model that everyone follows; drawn if left out."),
    ] = None,
    parameters: Annotated[
        str | None, Option(metavar="A=X,B=Y", help="Its parameters; drawn if left out.")
    ] = None,
    fixed: Annotated[
        str | None, Option(metavar="D", help="The fixed design; the best one if left out.")
    ] = None,
    utility: o.Utility = None,
    seed: o.Seed = None,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Simulate what adapting gains over fixed and random designs."""
    if parameters is not None and truth is None:
        raise ta.TellapartError("--parameters needs --truth, to say whose they are")
    run(_dry_run, locals(), parameters=o.named_numbers("--parameters", parameters) or {})


def _dry_run(study: "ta.Study", truth: str | None, parameters: Any, **options: Any) -> Any:
    return ta.dry_run(study, truth=None if truth is None else {truth: parameters}, **options)


def export(
    store: Annotated[Path, Option(metavar="FILE", help="The sessions' SQLite store.")],
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    study: Annotated[
        Path | None, Argument(metavar="[STUDY]", help="Names the columns as its data table does.")
    ] = None,
) -> None:
    """Write a store of adaptive sessions as CSV."""
    with working():
        loaded = None
        if study is not None:
            try:
                loaded = ta.load_study(study)
            except ta.TellapartError as error:
                raise ta.TellapartError(f"{error}\nTo export anyway, leave the study out") from None
            check_output(out, loaded, study)
        rows = ta.export_sessions(loaded, store, out)
    wrote(f"{rows:,} rows to {out}")


def example(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="The study to copy; lists them if left out.")
    ] = None,
) -> None:
    """List the bundled studies, or copy one here."""
    from tellapart.writing.examples import next_command

    if name is None:
        described = ta.list_examples()
        for each, description in described.items():
            say(f"{each:<{max(map(len, described))}}  {description}")
        say()
        say("Copy one here with: tellapart example NAME")
    else:
        say(f"Copied {', '.join(path.name for path in ta.copy_example(name))}. Next, run:")
        say(f"  {next_command(name)}", bold=True)
