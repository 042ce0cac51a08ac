"""Commands about models and data."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

import tellapart as ta
from tellapart.cli import options as o
from tellapart.cli.output import check_output, run, say, working, wrote
from tellapart.writing.atomic import write_atomically


def priors(
    study: o.Study,
    data: o.Data,
    out: Annotated[
        Path | None, Option(metavar="STUDY2", help="Write the study with these priors.")
    ] = None,
    hyperprior: o.Hyperprior = "weak",
    seed: o.Seed = None,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Infer group priors from earlier data."""
    run(_priors, locals(), out=None, new_study=out)
    if out is not None:
        wrote(out)


def _priors(study: "ta.Study", data: Path, new_study: Path | None, **options: Any) -> Any:
    check_output(new_study, study, data)
    result = ta.infer_priors(study, data, **options)
    if new_study is not None:
        ta.write_study(result, new_study)
    return result


def compare(
    study: o.Study,
    data: o.Data,
    threshold: o.Threshold = 10,
    out: o.Folder = None,
    seed: o.Seed = None,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Find which model most people follow."""
    run(ta.compare, locals())


def fit(
    study: o.Study,
    data: o.Data,
    out: o.Folder = None,
    seed: o.Seed = None,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Estimate each person's parameters, the group's, and effects."""
    run(ta.fit, locals())


def recover(
    study: o.Study,
    design: o.Design,
    out: o.Folder = None,
    se: o.Error = None,
    seed: o.Seed = None,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Find how well a design measures each parameter."""
    run(ta.recover, locals())


def check(study: o.Study, seed: o.Seed = None, json: o.Json = False) -> None:
    """Look for mistakes in the models. Exits with 1 if it finds any."""
    if not run(ta.check, locals()).passed:
        raise Exit(1)


def simulate(
    study: o.Study,
    design: o.Design,
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="The model that everyone follows. Left out, models are mixed."),
    ] = None,
    participants: Annotated[int, Option(metavar="N", help="How many to simulate.")] = 1,
    frequencies: Annotated[
        str | None, Option(metavar="M=P,M=P", help="Each model's share of the mix.")
    ] = None,
    effect: o.Effect = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The CSV file; standard output if left out.")
    ] = None,
    seed: o.Seed = None,
) -> None:
    """Simulate data that compare, fit and priors can read."""
    from tellapart.writing.tables import csv_text

    shares = o.named_numbers("--frequencies", frequencies)
    shifts = o.named_numbers("--effect", effect)
    with working():
        loaded = ta.load_study(study)
        check_output(out, loaded, study, design)
        frame = ta.simulate(
            loaded, design, model, participants, seed, frequencies=shares, effect=shifts
        )
    cells = frame.astype(object).where(frame.notna(), None)
    text = csv_text(frame.columns, cells.itertuples(index=False, name=None))
    if out is None:
        sys.stdout.buffer.write(text.encode())
    else:
        write_atomically(out, text)
        wrote(out)
    say(f"Simulated {len(frame):,} rows with seed {frame.attrs['seed']}.", sys.stderr)
