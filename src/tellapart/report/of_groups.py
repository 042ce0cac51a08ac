"""Summaries of what simulated groups of people would show."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tellapart.core.text import chance, counted
from tellapart.report.sections import (
    Section,
    Summary,
    calibration_sections,
    describe,
    design_section,
    priors_section,
    uncertain,
)

if TYPE_CHECKING:
    from tellapart.adaptive.dry_run import DryRun
    from tellapart.planning.mixed import MixedPower
    from tellapart.planning.power_results import DesignPower, Power
    from tellapart.planning.replicates import Needed


def power(result: Power) -> Summary:
    study = result.study
    people = _group(result.needed)
    answer = (
        f"With {describe(study, result.design)}, {people} reaches a power of {result.target:g} for "
        f"a Bayes factor of {result.threshold:g}, whichever model is true."
    )
    designs: dict[str, DesignPower] = {"this design": result, **result.baselines}
    sections = [
        _chances(result),
        _participants(f"Participants for a power of {result.target:g}", "design", designs),
    ]
    if result.sizes:
        sizes = {str(size): each for size, each in result.sizes.items()}
        title = "Participants for shorter and longer sessions"
        sections.append(_participants(title, result.scale, sizes, "power_by_size"))
    if mixed := result.mixed:
        answer += f" In the mixed population, {_group(mixed.needed)} shows with that power that "
        answer += f"{mixed.commonest} is the commonest."
        sections.append(_mixed(mixed))
    sections += calibration_sections(result.calibrations)
    sections += [design_section(study, result.design, detail=True), priors_section(study)]
    footer = ["± is a standard error, shown if it reaches 0.0005. A range allows two either way."]
    return Summary("Power", answer, result.notes, sections, footer)


def _chances(result: Power) -> Section:
    header = ["true model", "participants", "power", "misleading", "mean log Bayes factor"]
    rows = [
        [
            row.model,
            str(row.participants),
            chance(row.power, row.power_se),
            chance(row.misleading, row.misleading_se),
            uncertain(row.mean_log_bayes_factor, row.mean_log_bayes_factor_se),
        ]
        for row in sorted(result.rows, key=lambda row: result.study.names.index(row.model))
    ]
    text = (
        "Power is the chance that the group's Bayes factor for the true model passes the "
        "threshold, and misleading the chance that it is as strong against it. A star marks the "
        "least group that reaches the target."
    )
    return Section("Power", header, rows, text, "power")


def _group(needed: Needed) -> str:
    size = needed.participants
    return "no number of participants" if size is None else f"a group of {size:,}"


def _needed(needed: Needed) -> str:
    if needed.participants is None:
        return "none will do"
    spread = "" if needed.low == needed.high else f" ({needed.low} to {needed.high or 'any'})"
    return f"{needed.participants}{spread}"


def _participants(title: str, key: str, designs: dict[str, DesignPower], plot: str = "") -> Section:
    models = next(iter(designs.values())).needed_by_model
    rows = [
        [name, *map(_needed, [each.needed, *each.needed_by_model.values()])]
        for name, each in designs.items()
    ]
    return Section(title, [key, "any model", *(f"if {name}" for name in models)], rows, plot=plot)


def _mixed(mixed: MixedPower) -> Section:
    columns = {
        "power": "power",
        "misleading": "misleading",
        "named": "ranked first",
        "fixed_power": "power, as if alike",
        "fixed_misleading": "misleading, as if alike",
    }
    rows = [
        [str(row.participants), *(chance(vars(row)[k], vars(row)[f"{k}_se"]) for k in columns)]
        for row in mixed.rows
    ]
    shares = ", ".join(f"{name} {share:g}" for name, share in mixed.frequencies.items())
    text = (
        f"The chance that protected exceedance is decisive for {mixed.commonest}, or for another. "
        "The last two columns take everyone to follow one model."
    )
    return Section(f"A mixed population: {shares}", ["participants", *columns.values()], rows, text)


def dry_run(result: DryRun) -> Summary:
    study, courses = result.study, result.strategies
    ends = _at_the_end(result)
    measure, (adaptive, fixed, random) = next(iter(ends.items()))
    answer = (
        f"After {counted(result.trials[-1], 'trial')}, the {measure} is {adaptive} with adaptive "
        f"designs, {fixed} with the fixed design and {random} with random ones."
    )
    rows = [[name, *values] for name, values in ends.items()]
    text = "Means over people, with bands of two standard errors. Errors are root mean squares."
    sections = [
        Section("At the end", ["", *courses], rows, text, "dry_run"),
        design_section(study, result.fixed, "The fixed design"),
        priors_section(study),
    ]
    truth = "models drawn from the priors"
    for name, values in (result.truth or {}).items():
        truth = ", ".join([name, *(f"{key} = {value:g}" for key, value in values.items())])
    footer = [
        f"{result.people:,} simulated people follow {truth}. Adapting seeks {result.utility}."
    ]
    return Summary("What adapting gains", answer, [], sections, footer)


def _at_the_end(result: DryRun) -> dict[str, list[str]]:
    """Each measure, for each strategy."""
    courses = result.strategies.values()
    ends = {}
    if result.study.has_rivals:
        never = f"over {len(result.trials) - 1}"
        final = [chance(c.probability[-1], c.probability_se[-1]) for c in courses]
        steps = [never if c.median_steps is None else f"{c.median_steps:g}" for c in courses]
        ends = {"probability of the true model": final, "median steps to 0.95": steps}
    for key in result.strategies["adaptive"].rmse:
        ends[f"error of {key}"] = [uncertain(c.rmse[key][-1], c.rmse_se[key][-1]) for c in courses]
    return ends
