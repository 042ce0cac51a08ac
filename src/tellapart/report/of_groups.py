"""Summaries of what simulated groups of people would show."""

from __future__ import annotations

import math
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

_NEARLY_EQUAL = 0.2
"""A lead in share that takes hundreds of people to show, however good the design."""
_REPEATED = (
    "If it has one step's trials, it is run whole at every step. Otherwise its rows take turns, "
    "as often as their trials ask."
)


def power(result: Power) -> Summary:
    study = result.study
    answer = (
        f"For a power of {result.target:.0%} to show decisively which model is the commonest, "
        f"{_group(result.needed)} will do, supposing that {result.mixed.supposition}. Each person "
        f"gets {describe(study, result.design)}. In the best case, where all follow one model "
        f"with exactly these priors, {_group(result.best_case)} would do."
    )
    notes = result.notes + _notes_on_shares(result)
    designs: dict[str, DesignPower] = {"this design": result, **result.baselines}
    sections = [
        _participants(f"Participants for a power of {result.target:g}", "design", designs),
        _mixed(result.mixed),
    ]
    if result.sizes:
        sizes = {str(size): each for size, each in result.sizes.items()}
        title = "Participants for shorter and longer sessions"
        sections.append(_participants(title, result.scale, sizes, "power_by_size"))
    sections.append(_chances(result))
    sections += calibration_sections(result.calibrations)
    sections += [design_section(study, result.design, detail=True), priors_section(study)]
    footer = ["± is a standard error, shown if it reaches 0.0005. A range allows two either way."]
    method = (
        "To choose the sample size we simulated whole studies, and fitted to each a population "
        "model in which participants differ in model and in parameters. A study succeeded if the "
        f"commonest model's protected exceedance probability had odds of {result.threshold:g} or "
        f"more. {answer}"
    )
    return Summary("Power", answer + _cheaper(result), notes, sections, footer, method)


def _cheaper(result: Power) -> str:
    """A utility takes the priors as known, so its best design need not be best for a verdict."""
    own = result.needed.participants or math.inf
    fewer = {
        name: each.needed.participants
        for name, each in result.baselines.items()
        if each.needed.participants and (each.needed.high or math.inf) < own
    }
    if not fewer:
        return ""
    name = min(fewer, key=fewer.__getitem__)
    return f" Another design needs fewer people: {name}, with {fewer[name]:,}."


def _notes_on_shares(result: Power) -> list[str]:
    """A pilot that decides nothing leaves shares that no design could tell apart."""
    *_, second, first = sorted(result.mixed.frequencies.values())
    if result.needed.participants is not None or first - second >= _NEARLY_EQUAL:
        return []
    return ["The supposed shares are nearly equal. Give a majority that would matter, such as 0.8."]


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
        "If everyone follows one model with exactly these priors, their evidence can be summed. "
        "Power is then the chance that the Bayes factor for the true model passes the threshold, "
        "and misleading the chance that it is as strong against it."
    )
    return Section("The best case", header, rows, text, "best_case", detail=True)


def _group(needed: Needed) -> str:
    size = needed.participants
    return "no group of a size that was tried" if size is None else f"a group of {size:,}"


def _needed(needed: Needed) -> str:
    if needed.participants is None:
        return f"{needed.low} or more" if needed.low else "none will do"
    spread = "" if needed.low == needed.high else f" ({needed.low} to {needed.high or 'any'})"
    return f"{needed.participants}{spread}"


def _participants(title: str, key: str, designs: dict[str, DesignPower], plot: str = "") -> Section:
    models = next(iter(designs.values())).needed_by_model
    rows = [
        [name, *map(_needed, [each.needed, *each.needed_by_model.values(), each.best_case])]
        for name, each in designs.items()
    ]
    header = [key, "needed", *(f"if most follow {name}" for name in models), "best case"]
    return Section(title, header, rows, plot=plot)


def _mixed(mixed: MixedPower) -> Section:
    columns = {
        "power": "power",
        "misleading": "misleading",
        "named": "ranked first",
        "fixed_misleading": "summed evidence misleads",
    }
    rows = [
        [
            row.model,
            str(row.participants),
            *(chance(vars(row)[k], vars(row)[f"{k}_se"]) for k in columns),
        ]
        for name in mixed.needed_by_model
        for row in mixed.rows
        if row.model == name
    ]
    text = (
        "The chance that compare is decisive for the commonest model, or for another, from "
        "simulated studies. A star marks the least group that reaches the target, unless it is "
        "larger than any shown."
    )
    header = ["commonest", "participants", *columns.values()]
    return Section("The verdict", header, rows, text, "power" * bool(rows))


def dry_run(result: DryRun) -> Summary:
    study, courses = result.study, result.strategies
    ends = _at_the_end(result)
    measure, (adaptive, fixed, random) = next(iter(ends.items()))
    length = counted(result.trials[-1], "trial")
    if study.task.budget:
        length = f"up to {length} within a cost of {study.task.budget:,g}"
    answer = (
        f"After {length}, the {measure} is {adaptive} with adaptive "
        f"designs, {fixed} with the fixed design and {random} with random ones."
    )
    rows = [[name, *values] for name, values in ends.items()]
    text = "Means over people, with bands of two standard errors. Errors are root mean squares."
    sections = [
        Section("At the end", ["", *courses], rows, text, "dry_run"),
        design_section(study, result.fixed, "The fixed design", _REPEATED),
        priors_section(study),
    ]
    truth = "models drawn from the priors"
    for name, values in (result.truth or {}).items():
        truth = ", ".join([name, *(f"{key} = {value:g}" for key, value in values.items())])
    footer = [
        f"{result.people:,} simulated people follow {truth}. Adapting seeks {result.utility}."
    ]
    method = (
        f"We simulated {result.people:,} participants, each under adaptive, fixed and random "
        f"designs. Each adaptive step maximised {result.utility}. {answer}"
    )
    return Summary("What adapting gains", answer, [], sections, footer, method)


def _at_the_end(result: DryRun) -> dict[str, list[str]]:
    """Each measure, for each strategy."""
    courses = result.strategies.values()
    ends = {}
    if result.study.has_rivals:
        never = f"over {len(result.trials) - 1}"
        final = [chance(c.probability[-1], c.probability_se[-1]) for c in courses]
        steps = [never if c.median_steps is None else f"{c.median_steps:g}" for c in courses]
        ends = {"probability of the true model": final, "median steps to 0.95": steps}
    if result.strategies["adaptive"].cost.any():
        ends["mean cost"] = [f"{c.cost[-1]:,.4g}" for c in courses]
    for key in result.strategies["adaptive"].rmse:
        ends[f"error of {key}"] = [uncertain(c.rmse[key][-1], c.rmse_se[key][-1]) for c in courses]
    return ends
