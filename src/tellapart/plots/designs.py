"""Plots of a design's utility."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from tellapart.core.arrays import ROUNDING, stride
from tellapart.core.errors import TellapartError
from tellapart.core.text import chance, utility_label
from tellapart.plots.canvas import (
    COLOURS,
    GREY,
    INK,
    STAR,
    WIDTH,
    fit_scale,
    label,
    legend,
    panels,
    plot,
)
from tellapart.presentation import presentation_of

if TYPE_CHECKING:
    from tellapart.planning.design import BestDesign
    from tellapart.planning.evaluate import Evaluation
    from tellapart.planning.sensitivity import Sensitivity
    from tellapart.search.surface import Slice

_LOGARITHMIC_FROM = 10
"""A greater ratio would leave the other bars too short to compare."""
_NAME_WIDTH = 20


@plot
def surface(result: BestDesign) -> Figure:
    """The utility around the best design: a map of two of its numbers, or a profile for each.

    Parameters
    ----------
    result : BestDesign
        What `design` returned.

    Returns
    -------
    matplotlib.figure.Figure
        A map, or a panel for each profile.
    """
    slices = result.surface
    name = utility_label(result.utility, result.study.has_likelihoods)
    if len(slices[0].axes) == 2:
        figure, (axes,) = panels(1, height=3.9, width=5.2)
        _map(axes, slices[0], name)
        _name_words(axes, result, slices[0])
        return figure
    figure, every = panels(len(slices), height=2.3 if len(slices) > 3 else 2.7, sharey=True)
    for axes, each in zip(every, slices, strict=True):
        (x,), (chosen,) = each.axes, each.chosen
        axes.plot(x, each.values, color=COLOURS[0], marker=".", ms=3)
        axes.axvline(chosen, color=INK, lw=1, ls=":")
        axes.set_xlabel(label(each.labels[0]))
        words = result.study.task.words.get(each.labels[0])
        place = label(words[int(chosen)]) if words else f"{chosen:g}"
        axes.set_title("" if each.whole else f"moving the point at {place}")
        fit_scale(axes, "x", x)
        _name_words(axes, result, each)
    figure.supylabel(name, size="medium")
    return figure


def _name_words(axes: Axes, result: BestDesign, found: Slice) -> None:
    for axis, name in zip((axes.xaxis, axes.yaxis), found.labels, strict=False):
        if words := result.study.task.words.get(name):
            axis.set_ticks(range(len(words)), [*map(label, words)])


def _map(axes: Axes, found: Slice, name: str) -> None:
    (x, across), (y, up) = (np.unique(values, return_index=True) for values in found.axes)
    values = np.ma.masked_invalid(found.values[np.ix_(across, up)].T)
    if min(values.shape) > 7 and not values.mask.any() and np.ptp(values) > ROUNDING:
        drawn = axes.contourf(x, y, values, levels=16, cmap="viridis")
        bar = axes.figure.colorbar(drawn, ax=axes, label=name)
    else:
        cells = axes.pcolormesh(_edges(x), _edges(y), values, cmap="viridis", rasterized=True)
        bar = axes.figure.colorbar(cells, ax=axes, label=name)
    bar.set_ticks(MaxNLocator(5, steps=[1, 2, 5, 10]))
    bar.outline.set_visible(False)
    axes.plot(*found.chosen, **STAR)
    axes.set(xlabel=label(found.labels[0]), ylabel=label(found.labels[1]))
    axes.set_title("" if found.whole else "with the rest as chosen", pad=10)
    fit_scale(axes, "x", x)
    fit_scale(axes, "y", y)


def _edges(centres: np.ndarray) -> np.ndarray:
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    return np.r_[centres[0], (centres[1:] + centres[:-1]) / 2, centres[-1]]


@plot
def samples(result: BestDesign) -> Figure:
    """The good designs from mcmc or smc, with the chosen one.

    Parameters
    ----------
    result : BestDesign
        What `design` returned.

    Returns
    -------
    matplotlib.figure.Figure
        One panel.
    """
    if not result.samples:
        raise TellapartError(f"the search {result.search} draws no samples; use mcmc or smc")
    names = [k for k in result.design if k not in ("trials", *result.study.task.labels)][:2]
    drawn = [np.concatenate([each[name] for each in result.samples]) for name in names]
    chosen = [result.design[name] for name in names]
    if len(names) == 1:  # Each design is a column of its points, from lowest to highest.
        places = np.concatenate([each[names[0]].argsort().argsort() + 1 for each in result.samples])
        drawn.append(places + np.random.default_rng(0).uniform(-0.25, 0.25, len(places)))
        chosen.append(chosen[0].argsort().argsort() + 1)
    figure, (axes,) = panels(1, height=3.6, width=4.2 if len(names) == 2 else 6)
    shown = slice(None, None, stride(len(drawn[0]), 3000) | 1)
    axes.plot(*(values[shown] for values in drawn), "o", ms=3, mew=0, alpha=0.3, color=COLOURS[0])
    axes.plot(*chosen, **STAR)
    axes.set(xlabel=label(names[0]), ylabel=label(names[1]) if names[1:] else "point, in order")
    if not names[1:]:
        axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    if presentation_of(result.study).is_probability(names[0]):
        axes.set(xlim=(0, 1), ylim=(0, 1), aspect=1)
    elif names[0] not in result.study.task.words:
        fit_scale(axes, "x", drawn[0])
    return figure


@plot
def schedule(result: Evaluation) -> Figure:
    """A bandit design's rates on every trial, with the choices that each model would make.

    Beneath it are the first few of a search's baselines.

    Parameters
    ----------
    result : Evaluation
        What `evaluate` or `design` returned.

    Returns
    -------
    matplotlib.figure.Figure
        A strip of rates and a panel of choices for each design.
    """
    designs = {f"this design ({result})": result.design}
    for each in getattr(result, "baselines", [])[:4]:
        designs[f"{each.name} ({each})"] = each.design
    return presentation_of(result.study).plot_schedules(designs)


@plot
def gains(result: BestDesign) -> Figure:
    """The people that each conventional design needs, for each one that the chosen design needs.

    Where there is no such ratio, it is the gain in utility. Bars show two standard errors.

    Parameters
    ----------
    result : BestDesign
        What `design` returned.

    Returns
    -------
    matplotlib.figure.Figure
        A bar for each design.
    """
    baselines = result.baselines
    if result.utility != "parameter_information" and all(b.people_ratio for b in baselines):
        bars = [("this design", 1.0, 0.0)]
        bars += [(b.name, b.people_ratio or 0, b.people_ratio_se or 0) for b in baselines]
        figure, axes = _bars(bars, "relative number of people")
        if max(ratio for _, ratio, _ in bars) > _LOGARITHMIC_FROM:
            axes.set(xscale="log", xlim=(0.5, None))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_locator(NullLocator())
        axes.axvline(1, color=INK, lw=0.8, ls=":")
        return figure
    bars = [(b.name, b.gain.value, b.gain.se) for b in baselines if np.isfinite(b.gain.value)]
    figure, axes = _bars(bars, f"gain in {result.utility}")
    axes.axvline(0, color=INK, lw=0.8)
    return figure


def _bars(bars: list[tuple[str, float, float]], measure: str) -> tuple[Figure, Axes]:
    """Each has a name, a value and its standard error."""
    figure, (axes,) = panels(1, height=0.75 + 0.36 * len(bars), width=6)
    errors = [2 * se if np.isfinite(se) else 0 for *_, se in bars]
    rows = range(len(bars))
    axes.barh(rows, [value for _, value, _ in bars], 0.6, xerr=errors, color=COLOURS[5])
    lines = (textwrap.wrap(name, _NAME_WIDTH, max_lines=2, placeholder="…") for name, *_ in bars)
    axes.set_yticks(rows, ["\n".join(map(label, each)) for each in lines])
    axes.invert_yaxis()
    axes.set_xlabel(measure)
    return figure, axes


@plot
def recovery(result: Evaluation) -> Figure:
    """How often each model wins on one participant's data from each.

    Parameters
    ----------
    result : Evaluation
        What `evaluate` or `design` returned.

    Returns
    -------
    matplotlib.figure.Figure
        A matrix, with the true models down the side.
    """
    if (found := result.recovery) is None:
        raise TellapartError("a recovery matrix needs two models of positive probability")
    size = len(found.models)
    names = [*map(label, found.models)]
    figure, (axes,) = panels(1, height=1.7 + 0.5 * size, width=min(WIDTH, 2 + 1.2 * size))
    edges = np.arange(size + 1) - 0.5
    axes.pcolormesh(edges, edges, found.chances, cmap="Blues", vmin=0, vmax=1, ec="white")
    for (true, winner), value in np.ndenumerate(found.chances):
        text = chance(value, float(found.se[true, winner])).replace(" ±", "\n±")
        shade = "white" if value > 0.6 else INK
        axes.text(winner, true, text, ha="center", va="center", color=shade, size=8.5)
    slant = 25 if max(map(len, names)) > (14 if size < 6 else 10) else 0
    axes.set_xticks(range(size), names, rotation=slant, ha="right" if slant else "center")
    axes.set_yticks(range(size), names)
    axes.set(xlabel="model that wins", ylabel="true model", ylim=(size - 0.5, -0.5))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return figure


@plot
def sensitivity(result: Sensitivity) -> Figure:
    """The design beside the best one for each of the other priors.

    Parameters
    ----------
    result : Sensitivity
        What `sensitivity` returned.

    Returns
    -------
    matplotlib.figure.Figure
        A pair of bars for each of the other priors.
    """
    scenarios, handles = result.scenarios, {}
    figure, (axes,) = panels(1, height=1.1 + 0.5 * len(scenarios), width=6)
    rows = np.arange(len(scenarios))
    for name, found, shift, shade in (
        ("this design", [each.value for each in scenarios], -0.18, COLOURS[5]),
        ("the best for those priors", [each.best for each in scenarios], 0.18, INK),
    ):
        value, se = np.ma.masked_invalid([[each.value, each.se] for each in found]).filled(0).T
        handles[name] = axes.barh(rows + shift, value, 0.34, xerr=2 * se, color=shade, ecolor=GREY)
    axes.set_yticks(rows, [label(each.name) for each in scenarios])
    axes.invert_yaxis()
    axes.set_xlabel(f"{utility_label(result.utility, result.study.has_likelihoods)}, ± 2 se")
    legend(figure, handles)
    return figure
