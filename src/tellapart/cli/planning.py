"""Commands that choose and score designs."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import tellapart as ta
from tellapart.cli import options as o
from tellapart.cli.output import run


def design(
    study: o.Study,
    pilot: Annotated[
        Path | None, Option(metavar="DATA", help="First infer the priors from these data.")
    ] = None,
    out: o.Folder = None,
    utility: o.Utility = None,
    search: Annotated[
        str, Option(metavar="S", help="auto, grid, mcmc, smc or transdimensional.")
    ] = "auto",
    se: o.Error = None,
    effort: o.Effort = 1.0,
    threshold: o.Threshold = 10.0,
    sharpness: Annotated[
        float | None, Option(metavar="J", help="mcmc samples the utility to this power (50).")
    ] = None,
    hyperprior: o.Hyperprior = "weak",
    against: o.Against = None,
    seed: o.Seed = None,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Find the design that best tells the models apart."""
    run(ta.design, locals(), against=_by_name(against or []))


def evaluate(
    study: o.Study,
    design: o.Design,
    out: o.Folder = None,
    utility: o.Utility = None,
    se: o.Error = None,
    threshold: o.Threshold = 10.0,
    seed: o.Seed = None,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Score a design."""
    run(ta.evaluate, locals())


def power(
    study: o.Study,
    design: o.Design,
    participants: Annotated[
        str, Option(metavar="N,N", help="The sizes of group to show.")
    ] = "1,2,5,10,20,50,100",
    out: o.Folder = None,
    threshold: o.Threshold = 10.0,
    target: Annotated[float, Option(metavar="P", help="The power to aim for.")] = 0.8,
    sizes: Annotated[
        str | None,
        Option(metavar="N,N", help="Other numbers of problems or trials (half and twice), or ''."),
    ] = None,
    scale: Annotated[
        str | None, Option(metavar="S", help="What --sizes counts: problems or trials.")
    ] = None,
    baselines: Annotated[bool, Option(help="Set conventional designs beside it.")] = True,
    against: o.Against = None,
    majority: Annotated[
        float | None, Option(metavar="P", help="The share of the commonest model (0.75).")
    ] = None,
    pilot: Annotated[
        Path | None, Option(metavar="DATA", help="Plan for people like those in these data.")
    ] = None,
    frequencies: Annotated[
        str | None,
        Option(metavar="M=P,M=P", help="Each model's share of a mixed population."),
    ] = None,
    effect: o.Effect = None,
    se: o.Error = None,
    seed: o.Seed = None,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Find how many participants a design needs."""
    run(
        ta.power,
        locals(),
        participants=o.whole_numbers("--participants", participants),
        sizes=o.whole_numbers("--sizes", sizes),
        frequencies=o.named_numbers("--frequencies", frequencies),
        effect=o.named_numbers("--effect", effect),
        against=_by_name(against or []),
    )


def sensitivity(
    study: o.Study,
    design: o.Design,
    other: Annotated[
        list[Path] | None,
        Option(
            metavar="STUDY",
            help="A study with other priors; may be repeated. "
            "If left out, the priors are made wider, lower and higher.",
        ),
    ] = None,
    out: o.Folder = None,
    utility: o.Utility = None,
    se: o.Error = None,
    effort: o.Effort = 1.0,
    threshold: o.Threshold = 10.0,
    seed: o.Seed = None,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
) -> None:
    """Find what a design loses if the priors are wrong."""
    run(_sensitivity, locals())


def _sensitivity(study: "ta.Study", design: str, other: list[Path] | None, **options: Any) -> Any:
    others = [ta.load_study(path) for path in other] if other else None
    return ta.sensitivity(study, design, others, **options)


def _by_name(designs: list[str]) -> dict[str, str]:
    """A file goes by its own name, without its folders, unless two would then be alike."""
    named = {Path(each).name if os.path.isfile(each) else each: each for each in designs}
    return named if len(named) == len(designs) else {each: each for each in designs}
