"""Plots of parameters: their estimates, their effects, and how well a design measures them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from tellapart.core.arrays import stride
from tellapart.core.errors import TellapartError
from tellapart.plots.canvas import (
    GREY,
    STAR,
    WIDTH,
    colour,
    count_axis,
    fit_scale,
    label,
    legend,
    panels,
    plot,
    point,
    with_band,
)

if TYPE_CHECKING:
    from tellapart.planning.effect_power import EffectPower
    from tellapart.planning.fit_results import ParameterFit
    from tellapart.planning.recover import ParameterRecovery

Row = dict[str, Any]

_MOST_PEOPLE = 400
"""In a panel. Of more, this many are taken evenly through the order."""
_MOST_NAMED = 12


@plot
def estimates(result: ParameterFit) -> Figure:
    """Each participant's mean and 95% interval, in order, over the population's.

    Parameters
    ----------
    result : ParameterFit
        What `fit` returned.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each parameter.
    """
    people = _by_parameter(result.participants)
    population = _by_parameter(result.group)
    group_of = dict(zip(result.ids, result.groups or [""] * len(result.ids), strict=True))
    groups = sorted(set(group_of.values()))
    handles = {}
    figure, every = panels(len(people), height=2.4, width=3.9)
    for axes, ((model, name), rows) in zip(every, people.items(), strict=True):
        rows.sort(key=lambda row: (group_of[row["participant"]], row["mean"]))
        rows = rows[:: stride(len(rows), _MOST_PEOPLE)]
        mean, low, high = np.array([[row[k] for row in rows] for k in ("mean", "low", "high")])
        for index, group in enumerate(groups):
            own = np.flatnonzero([group_of[row["participant"]] == group for row in rows])
            width = np.clip(100 / len(rows), 0.4, 2)
            axes.vlines(own, low[own], high[own], color=colour(index), alpha=0.35, lw=width)
            (handles[group],) = axes.plot(own, mean[own], ms=2 + width, **point(index))
        for row in population.get((model, name), ()):
            axes.axhspan(row["low"], row["high"], color=GREY, alpha=0.3, lw=0)
            axes.axhline(row["mean"], color=GREY, lw=0.8)
        axes.set(title=label(model), ylabel=label(name), xlabel="participants", xticks=[])
        axes.set_xlim(-1, len(rows))
        if len(rows) <= _MOST_NAMED:
            ids = [label(row["participant"]) for row in rows]
            axes.set_xticks(range(len(rows)), ids, rotation=90 * (len(rows) > 1), size=8)
        fit_scale(axes, "y", np.concatenate([low, mean, high]))
    if result.groups:
        legend(figure, handles)
    return figure


@plot
def effects(result: ParameterFit) -> Figure:
    """Each group's and covariate's effect on each parameter, with its 95% interval.

    Parameters
    ----------
    result : ParameterFit
        What `fit` returned.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each term.
    """
    if not result.effects:
        raise TellapartError("no effect was fitted; name a group or covariates in [data]")
    terms = list(dict.fromkeys(row["term"] for row in result.effects))
    parameters = list(_by_parameter(result.effects))
    height = 1.0 + 0.25 * len(parameters)
    figure, every = panels(len(terms), height, WIDTH * 2 / 3, sharex=True, sharey=True)
    for row in result.effects:
        axes = every[terms.index(row["term"])]
        place = parameters.index((row["model"], row["parameter"]))
        shade = colour(result.study.names.index(row["model"]))
        axes.hlines(place, row["low"], row["high"], color=shade)
        axes.plot(row["effect"], place, "o", color=shade, ms=4)
    for axes, term in zip(every, terms, strict=True):
        axes.axvline(0, color=GREY, lw=0.8)
        axes.set(title=label(term), xlabel="within-group sds", ylim=(len(parameters) - 0.5, -0.5))
        axes.set_yticks(range(len(parameters)), [": ".join(map(label, p)) for p in parameters])
    return figure


@plot
def parameter_recovery(result: ParameterRecovery) -> Figure:
    """For each parameter, estimates against the truth, and one session's against the other's.

    Parameters
    ----------
    result : ParameterRecovery
        What `recover` returned.

    Returns
    -------
    matplotlib.figure.Figure
        Two panels for each parameter.
    """
    pairs_abreast = 1 if len(result.rows) < 4 else 2
    figure, every = panels(2 * len(result.rows), height=2.1, width=2.4, most=2 * pairs_abreast)
    for row, accuracy, retest in zip(result.rows, every[::2], every[1::2], strict=True):
        truth, first, second = result.examples[row["model"], row["parameter"]]
        shade = colour(result.study.names.index(row["model"]))
        accuracy.set(xlabel="truth", ylabel="estimate")
        retest.set(xlabel="second session", ylabel="first session")
        for axes, x, measure in ((accuracy, truth, "correlation"), (retest, second, "reliability")):
            ends = truth.min(), truth.max()
            axes.plot(ends, ends, color=GREY, lw=0.8)
            axes.plot(x, first, "o", color=shade, ms=2, alpha=0.4, mew=0)
            model = label(row["model"]) if axes is accuracy else ""
            title = f"{model}\n{label(row['parameter'])}: r = {row[measure]:.2f}"
            axes.set_title(title, size=8.5)
            for which in "xy":
                fit_scale(axes, which, truth)
            if axes.get_xscale() == "log" and ends[1] > 30 * ends[0]:
                axes.xaxis.set_major_locator(LogLocator(numticks=4))  # More would overlap.
    return figure


@plot
def effect_power(result: EffectPower) -> Figure:
    """The chance of finding each effect, against the people in each group.

    Parameters
    ----------
    result : EffectPower
        What `power` with an `effect` returned.

    Returns
    -------
    matplotlib.figure.Figure
        A line for each effect.
    """
    figure, (axes,) = panels(1, height=3.2, width=5.5)
    handles = {}
    for index, (key, rows) in enumerate(_by_parameter(map(asdict, result.rows)).items()):
        curve = ([row[k] for row in rows] for k in ("participants", "power", "power_se"))
        sizes, power, se = curve
        handles[f"{key[1]} in {key[0]}"] = with_band(axes, sizes, power, se, index, marker=".")
    axes.axhline(result.target, color=GREY, lw=0.8)
    if result.needed.participants:
        axes.plot(result.needed.participants, result.target, **STAR)
    axes.set(ylabel="power", ylim=(0, 1.03))
    count_axis(axes, "participants in each group", sorted({r.participants for r in result.rows}))
    legend(figure, handles)
    return figure


def _by_parameter(rows: Iterable[Row]) -> dict[tuple[str, str], list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[row["model"], row["parameter"]].append(row)
    return found
