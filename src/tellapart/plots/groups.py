"""Plots of groups of people, simulated or real."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tellapart.core.errors import TellapartError
from tellapart.plots.canvas import (
    GREY,
    STAR,
    WIDTH,
    colour,
    count_axis,
    house_style,
    label,
    legend,
    line,
    panels,
    with_band,
)

if TYPE_CHECKING:
    from tellapart.adaptive.dry_run import DryRun
    from tellapart.planning.compare import Comparison
    from tellapart.planning.power_results import Power, PowerRow
    from tellapart.scoring.calibration import Band

_Curves = dict[str, list[tuple[int, "PowerRow"]]]


@house_style()
def power(result: Power) -> Figure:
    """Decisive and misleading evidence against participants, beside conventional designs."""
    designs = {"this design": result, **result.baselines}
    curves = {name: [(r.participants, r) for r in each.rows] for name, each in designs.items()}
    figure = _chances(result, curves, "participants")
    for axes, needed in zip(figure.axes, result.needed_by_model.values(), strict=False):
        if needed.participants and needed.participants <= result.rows[-1].participants:
            axes.plot(needed.participants, result.target, **STAR)
    return figure


@house_style()
def power_by_size(result: Power) -> Figure:
    """The same against problems or trials, for up to four sizes of group."""
    if not result.sizes:
        raise TellapartError("this power analysis tried no other sizes; give it some")
    groups = sorted({row.participants for row in result.rows})
    curves = {
        f"group of {n}": [
            (size, r)
            for size, each in result.sizes.items()
            for r in each.rows
            if r.participants == n
        ]
        for n in groups[:: -(-len(groups) // 4)]
    }
    return _chances(result, curves, result.scale)


def _chances(result: Power, curves: _Curves, counted: str) -> Figure:
    models = [*result.needed_by_model]
    handles = {}
    figure = Figure((min(WIDTH, 3.4 * len(models)), 4.4), layout="constrained")
    grid = figure.subplots(2, len(models), sharex=True, sharey="row", height_ratios=[2, 1])
    for model, (top, bottom) in zip(models, grid.T, strict=True):
        for index, (name, points) in enumerate(curves.items()):
            x, rows = zip(*((x, row) for x, row in points if row.model == model), strict=True)
            for axes, key in ((top, "power"), (bottom, "misleading")):
                y, se = ([getattr(row, k) for row in rows] for k in (key, f"{key}_se"))
                handles[name] = with_band(axes, x, y, se, index, marker=".", zorder=9 - index)
        top.axhline(result.target, color=GREY, lw=0.8)
        top.set(title=f"if {label(model)}", ylim=(0, 1.03))
        count_axis(bottom, counted, [*x])
    grid[0, 0].set_ylabel("power")
    grid[1, 0].set(ylabel="misleading", ylim=(0, max(0.01, grid[1, 0].get_ylim()[1])))
    legend(figure, handles)
    return figure


@house_style()
def dry_run(result: DryRun) -> Figure:
    """The true model's probability, and the parameters' errors, as sessions go on."""
    parameters = [*result.strategies["adaptive"].rmse]
    handles = {}
    keys = [""] * result.study.has_rivals + parameters
    figure, every = panels(len(keys))
    for axes, key in zip(every, keys, strict=True):
        for index, (name, course) in enumerate(result.strategies.items()):
            found = course.probability, course.probability_se
            found = (course.rmse[key], course.rmse_se[key]) if key else found
            handles[name] = with_band(axes, result.trials, *found, index)
        axes.set(xlabel="trials", title=label(key) or "the true model")
        axes.set(ylabel="error" if key else "probability", ylim=(0, None) if key else None)
    legend(figure, handles)
    return figure


@house_style()
def posteriors(result: Comparison) -> Figure:
    """Each participant's posterior, as a column. They are sorted by their best model."""
    names, people = result.study.names, result.participants
    table = np.array([[row["posterior"][name] for name in names] for row in people])
    order = np.lexsort([-table.max(axis=1), table.argmax(axis=1)])
    figure, (axes,) = panels(1, height=2.9, width=WIDTH if len(people) > 8 else 5)
    tops = np.c_[np.zeros(len(people)), table[order].cumsum(axis=1)].T
    edges = np.arange(len(people) + 1) + 0.5
    handles = {
        name: axes.stairs(tops[m + 1], edges, baseline=tops[m], fill=True, color=colour(m), lw=0)
        for m, name in enumerate(names)
    }
    if len(people) <= 40:
        axes.vlines(edges, 0, 1, color="white", lw=1)
        axes.set_xticks(edges[1:] - 0.5, [label(people[i]["participant"]) for i in order])
        axes.tick_params("x", rotation=90 * (len(people) > 1), labelsize=8, length=0)
    axes.set(xlim=edges[[0, -1]], ylim=(0, 1), xlabel="participants", ylabel="posterior")
    legend(figure, handles)
    return figure


@house_style()
def calibration(result: Power | Comparison) -> Figure:
    """Stated probabilities against how often they came true, before and after calibration."""
    if not (found := {each.participants: each for each in result.calibrations}):
        raise TellapartError("every model has a likelihood, so nothing was calibrated")
    sizes = [*found][:: -(-len(found) // 6)]
    handles = {}
    figure, every = panels(len(sizes), width=3.2, sharex=True, sharey=True)
    for axes, size in zip(every, sizes, strict=True):
        axes.axline((1, 1), slope=1, color=GREY, lw=0.8)
        handles["calibrated"] = _bands(axes, found[size].after, 0)
        handles["as summed"] = _bands(axes, found[size].before, 1)
        axes.set(title=f"group of {size}", xlabel="stated probability", ylim=(0, 1.03))
    figure.supylabel("share that were right, ± 2 se", size="medium")
    legend(figure, handles)
    return figure


def _bands(axes: Axes, bands: Sequence[Band], index: int) -> object:
    stated, observed, se = np.array([(each.stated, each.observed, each.se) for each in bands]).T
    return axes.errorbar(stated, observed, 2 * se, marker=".", elinewidth=0.8, **line(index))
