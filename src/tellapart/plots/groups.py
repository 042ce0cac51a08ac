"""Plots of groups of people, simulated or real."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tellapart.core.arrays import stride
from tellapart.core.errors import TellapartError
from tellapart.plots.canvas import (
    GREY,
    STAR,
    WIDTH,
    area,
    count_axis,
    label,
    legend,
    line,
    panels,
    plot,
    with_band,
)

if TYPE_CHECKING:
    from tellapart.adaptive.dry_run import DryRun
    from tellapart.planning.compare import Comparison
    from tellapart.planning.mixed import MixedRow
    from tellapart.planning.power_results import Power, PowerRow
    from tellapart.planning.replicates import Needed
    from tellapart.scoring.calibration import Band


@plot
def power(result: Power) -> Figure:
    """The chances of a decisive and of a misleading verdict, against participants.

    Parameters
    ----------
    result : Power
        What `power` returned.

    Returns
    -------
    matplotlib.figure.Figure
        A column for each model that may be the commonest.
    """
    if not result.mixed.rows:
        raise TellapartError("this power analysis has no verdicts; ask for 1,000 people or fewer")
    curves = {"this design": result.mixed.rows}
    return _chances(result, curves, result.needed_by_model, "if most follow")


@plot
def best_case(result: Power) -> Figure:
    """As `power`, if everyone follows one model, and beside conventional designs.

    Parameters
    ----------
    result : Power
        What `power` returned.

    Returns
    -------
    matplotlib.figure.Figure
        A column for each true model.
    """
    curves = {name: each.rows for name, each in {"this design": result, **result.baselines}.items()}
    return _chances(result, curves, result.best_case_by_model, "if all follow")


@plot
def power_by_size(result: Power) -> Figure:
    """The participants needed, against each one's problems or trials.

    Parameters
    ----------
    result : Power
        What `power` returned.

    Returns
    -------
    matplotlib.figure.Figure
        A line for the verdict, and one for the best case.
    """
    if not result.sizes:
        raise TellapartError("this power analysis tried no other sizes; give it some")
    figure, (axes,) = panels(1)
    handles = {}
    for index, key in enumerate(("needed", "best_case")):
        people = [getattr(each, key).participants or np.nan for each in result.sizes.values()]
        drawn = with_band(axes, [*result.sizes], people, np.zeros(len(people)), index, marker="o")
        handles[key.replace("_", " ")] = drawn
    count_axis(axes, result.scale, [*result.sizes])
    axes.set(ylabel="participants", ylim=(0, None))
    legend(figure, handles)
    return figure


def _chances(
    result: Power,
    curves: Mapping[str, Sequence[PowerRow | MixedRow]],
    needed: dict[str, Needed],
    case: str,
) -> Figure:
    models = [*needed]
    handles = {}
    figure = Figure((min(WIDTH, 3.4 * max(len(models), 1.5)), 4.4), layout="constrained")
    grid = figure.subplots(
        2, len(models), sharex=True, sharey="row", squeeze=False, height_ratios=[2, 1]
    )
    for model, (top, bottom) in zip(models, grid.T, strict=True):
        for index, (name, every) in enumerate(curves.items()):
            rows = [row for row in every if row.model == model]
            x = [row.participants for row in rows]
            for axes, key in ((top, "power"), (bottom, "misleading")):
                y, se = ([getattr(row, k) for row in rows] for k in (key, f"{key}_se"))
                handles[name] = with_band(axes, x, y, se, index, marker=".", zorder=9 - index)
        top.axhline(result.target, color=GREY, lw=0.8)
        if (size := needed[model].participants) and size <= x[-1]:
            top.plot(size, result.target, **STAR)
        top.set(title=f"{case} {label(model)}", ylim=(0, 1.03))
        count_axis(bottom, "participants", x)
        top.set_ylabel("power")
        bottom.set_ylabel("misleading")
    grid[1, 0].set(ylim=(0, max(0.01, grid[1, 0].get_ylim()[1])))
    legend(figure, handles)
    return figure


@plot
def dry_run(result: DryRun) -> Figure:
    """The true model's probability, and the parameters' errors, as sessions go on.

    Parameters
    ----------
    result : DryRun
        What `dry_run` returned.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each measure, with a line for each strategy.
    """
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


@plot
def posteriors(result: Comparison) -> Figure:
    """Each participant's posterior, as a column. They are sorted by their best model.

    Parameters
    ----------
    result : Comparison
        What `compare` returned.

    Returns
    -------
    matplotlib.figure.Figure
        Stacked bars.
    """
    names, people = result.study.names, result.participants
    table = np.array([[row["posterior"][name] for name in names] for row in people])
    order = np.lexsort([-table.max(axis=1), table.argmax(axis=1)])
    figure, (axes,) = panels(1, height=2.9, width=WIDTH if len(people) > 8 else 5)
    tops = np.c_[np.zeros(len(people)), table[order].cumsum(axis=1)].T
    edges = np.arange(len(people) + 1) + 0.5
    handles = {
        name: axes.stairs(tops[m + 1], edges, baseline=tops[m], fill=True, **area(m))
        for m, name in enumerate(names)
    }
    if len(people) <= 40:
        axes.vlines(edges, 0, 1, color="white", lw=1)
        axes.set_xticks(edges[1:] - 0.5, [label(people[i]["participant"]) for i in order])
        axes.tick_params("x", rotation=90 * (len(people) > 1), labelsize=8, length=0)
    axes.set(xlim=edges[[0, -1]], ylim=(0, 1), xlabel="participants", ylabel="posterior")
    legend(figure, handles)
    return figure


@plot
def calibration(result: Power | Comparison) -> Figure:
    """Stated probabilities against how often they came true, before and after calibration.

    Parameters
    ----------
    result : Power | Comparison
        What `power` or `compare` returned, for a study with a simulator.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each size of group.
    """
    if not (found := {each.participants: each for each in result.calibrations}):
        raise TellapartError("every model has a likelihood, so nothing was calibrated")
    sizes = [*found][:: stride(len(found), 6)]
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
