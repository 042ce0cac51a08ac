"""Summaries of what data, real or simulated, say about the models' parameters."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tellapart.core.text import chance, counted, in_words
from tellapart.report.sections import Section, Summary, describe, design_section, priors_section

if TYPE_CHECKING:
    from tellapart.planning.effect_power import EffectPower
    from tellapart.planning.fit_results import ParameterFit
    from tellapart.planning.recover import ParameterRecovery

_INTERVAL = "95% interval"
_MOST_NAMED = 3
"""Estimates in an answer's sentence."""


def fit(result: ParameterFit) -> Summary:
    sections = []
    if result.group:
        sections.append(_population(result))
    if result.effects:
        sections.append(_effects(result))
    if result.correlations:
        rows = [
            [row["model"], row["parameter"], row["other"], *_with_interval(row, "correlation")]
            for row in result.correlations
        ]
        header = ["model", "parameter", "other", "correlation", _INTERVAL]
        text = "Between the parameters' normal scores, within groups, and free of trial noise."
        sections.append(Section("Correlations", header, rows, text, detail=True))
    each = [
        [row["model"], row["participant"], row["parameter"], *_with_interval(row, "mean")]
        for row in result.participants
    ]
    header = ["model", "participant", "parameter", "mean", _INTERVAL]
    sections += [
        Section("Each participant", header, each, detail=bool(result.group)),
        replace(priors_section(result.study), detail=True),
    ]
    text = (
        "Each participant's posterior mean and 95% interval, in order. Where a population was "
        "fitted, the grey line and band are its mean and that mean's interval."
    )
    sections.insert(0, Section("Estimates", text=text, plot="estimates"))
    chains = [
        f"{model} has R-hat {own['r_hat']:.3f} and {own['effective_draws']:.0f} effective draws"
        for model, own in result.diagnostics.items()
        if "r_hat" in own
    ]
    footer = [result.summary]
    if chains:
        footer.append(f"Each model is fitted to everyone, by MCMC. At worst, {in_words(chains)}.")
    method = (
        "Each model was fitted to all participants, by MCMC. The parameters' normal scores under "
        "those priors were jointly normal over participants, with unknown means, standard "
        "deviations and correlations. Intervals are central 95% posterior intervals."
    )
    answer = _answer(result)
    return Summary(
        "Parameter estimates", answer, result.notes, sections, footer, method * bool(chains)
    )


def _answer(result: ParameterFit) -> str:
    people = f"The data of {counted(len(result.ids), 'participant')}"
    if result.effects:
        clear = [row for row in result.effects if row["low"] > 0 or row["high"] < 0]
        if not clear:
            return f"{people} show no clear effect: every 95% interval includes 0."
        clear.sort(key=lambda row: -abs(row["effect"]))
        named = [f"{row['term']} on {_estimate(row, 'effect')}" for row in clear[:_MOST_NAMED]]
        return (
            f"{people} give a 95% interval that excludes 0 for {len(clear)} of "
            f"{counted(len(result.effects), 'effect')}{_such_as(clear)} {in_words(named)}."
        )
    if not result.group and len(result.ids) > 1:
        return f"{people} are fitted one by one, under the stated priors."
    rows = result.group or result.participants
    named = [_estimate(row, "mean") for row in rows[:_MOST_NAMED]]
    whose = "population" if result.group else "posterior"
    return f"{people} give {whose} means with 95% intervals{_such_as(rows)} {in_words(named)}."


def _such_as(rows: list[Any]) -> str:
    return ", such as" if len(rows) > _MOST_NAMED else ":"


def _estimate(row: Mapping[str, Any], key: str) -> str:
    value, interval = _with_interval(row, key)
    return f"{row['parameter']} in {row['model']} at {value} ({interval})"


def _with_interval(row: Mapping[str, Any], key: str, prefix: str = "") -> list[str]:
    """A value and its interval, to the second digit of the interval's width."""
    value, low, high = row[key], row[f"{prefix}low"], row[f"{prefix}high"]
    decimals = max(0, 1 - math.floor(math.log10(high - low or 1)))
    return [f"{value:.{decimals}f}", f"{low:.{decimals}f} to {high:.{decimals}f}"]


def _population(result: ParameterFit) -> Section:
    header = ["model", "parameter", "mean", _INTERVAL, "sd between people", _INTERVAL]
    rows = [
        [
            row["model"],
            row["parameter"],
            *_with_interval(row, "mean"),
            *_with_interval(row, "sd", "sd_"),
        ]
        for row in result.group
    ]
    text = "In each parameter's own units, for a population that is mixed like the participants."
    return Section("The population", header, rows, text)


def _effects(result: ParameterFit) -> Section:
    header = ["term", "model", "parameter", "effect", _INTERVAL]
    rows = [
        [row["term"], row["model"], row["parameter"], *_with_interval(row, "effect")]
        for row in result.effects
    ]
    title = "Effects, in within-group sds"
    if result.reference_group is not None:
        title += f"; set against the group {result.reference_group}"
    text = (
        "Each is on the parameter's normal score under its prior, with the other terms held fixed. "
        "A covariate's effect is that of one standard deviation of it."
    )
    return Section(title, header, rows, text, "effects")


def recovery(result: ParameterRecovery) -> Summary:
    worst = min(result.rows, key=lambda row: row["reliability"])
    which = f"{worst['parameter']} in {worst['model']}"
    if len(result.rows) > 1:
        which += ", the parameter that is measured worst,"
    answer = (
        f"With {describe(result.study, result.design)}, estimates of {which} correlate "
        f"{worst['correlation']:.2f} with the truth, and {worst['reliability']:.2f} between two "
        "sessions."
    )
    measures = "correlation", "reliability", "coverage"
    rows = [
        [row["model"], row["parameter"], *(chance(row[k], row[f"{k}_se"]) for k in measures)]
        for row in result.rows
    ]
    text = (
        "The correlation is Pearson's, of estimate with truth, and the reliability that between "
        "two sessions of the same people. Coverage is how often a 95% interval holds the truth."
    )
    sections = [
        Section("Recovery", ["model", "parameter", *measures], rows, text, "parameter_recovery"),
        design_section(result.study, result.design, detail=True),
        priors_section(result.study),
    ]
    footer = [f"The estimate is {result.estimator}. ± is a standard error."]
    method = (
        "We simulated two sessions for each of many participants drawn from those priors, and "
        f"estimated their parameters by {result.estimator}. {answer}"
    )
    return Summary("Parameter recovery", answer, result.notes, sections, footer, method)


def effect_power(result: EffectPower) -> Summary:
    needed = result.needed
    effects = in_words(f"{size:g} within-group sds in {k}" for k, size in result.effect.items())
    people = "No number of participants up to the limit gives"
    if needed.participants is not None:
        people = f"The study needs {needed.participants:,} participants in each group, for"
    answer = (
        f"{people} a power of {result.target:g} to find that two groups differ by {effects}, with "
        f"{describe(result.study, result.design)}."
    )
    rows = [
        [row.model, row.parameter, str(row.participants), chance(row.power, row.power_se)]
        for row in sorted(result.rows, key=lambda row: (row.model, row.parameter))
    ]
    text = (
        "Power is the chance that the effect's 95% interval excludes 0, when everyone follows that "
        "model. Each group varies as much as the priors, which lie midway between the two."
    )
    sections = [
        Section(
            "Power", ["model", "parameter", "in each group", "power"], rows, text, "effect_power"
        ),
        design_section(result.study, result.design, detail=True),
        priors_section(result.study),
    ]
    footer = ["± is a standard error."]
    if needed.low and needed.high:
        footer = [
            f"± is a standard error. Two either way give {needed.low} to {needed.high} people."
        ]
    method = (
        "To choose the sample size we simulated whole studies of two groups, fitted each "
        f"hierarchically, and counted those whose 95% interval for the effect excluded 0. {answer}"
    )
    return Summary("Power for an effect", answer, result.notes, sections, footer, method)
