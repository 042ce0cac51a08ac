"""Each model's responses under its priors, with the design's points on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tellapart.core.arrays import Array, stride, with_width
from tellapart.core.design import Design
from tellapart.kinds.trials.task import Trials
from tellapart.plots.canvas import INK, colour, fit_scale, label, legend, panels
from tellapart.study import Study

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_PEOPLE = 2000
_MOST_TICKS = 8
_MOST_IN_LEGEND = 12
"""Of more categories, only some are named."""


class _Places(NamedTuple):
    """Where predictions are drawn. The design's own points come last."""

    points: dict[str, Array]
    x: Array
    trials: Array
    """At each of the design's points."""
    along: str | None
    """The one variable that moves, or None if `x` numbers the design's rows."""


@dataclass(frozen=True)
class _Panel:
    axes: Axes
    places: _Places
    shade: str
    named: dict[str, object]
    """The legend's entries, which all panels share."""

    def bands(self, values: Array) -> None:
        axes, places, shade = self.axes, self.places, self.shade
        bands = np.quantile(values, _QUANTILES, axis=1)
        order = places.x.argsort()
        x = places.x[order]
        for low, high in (bands[[0, 4]][:, order], bands[[1, 3]][:, order]):
            if places.along:
                axes.fill_between(x, low, high, color=shade, alpha=0.22, lw=0)
            else:
                axes.bar(x, high - low, 0.5, low, color=shade, alpha=0.3)
        if places.along:
            axes.plot(x, bands[2, order], color=shade)
        self._mark_points(bands[2])

    def shares(self, names: Sequence[str], shares: Array) -> None:
        axes, places = self.axes, self.places
        order = places.x.argsort()
        x, shares = places.x[order], shares[:, order]
        shades = colormaps["viridis"](np.linspace(0, 1, len(shares)))
        drawn: list[object] = []
        for share, top, shade in zip(shares, shares.cumsum(axis=0), shades, strict=True):
            if places.along:
                drawn.append(axes.fill_between(x, top - share, top, color=shade, lw=0))
            else:
                drawn.append(axes.bar(x, share, 0.7, top - share, color=shade))
        axes.set_ylim(0, 1)
        self._mark_points(np.zeros(len(x)))
        entries = [*zip(names, drawn, strict=True)]
        self.named.update(entries[:: stride(len(entries), _MOST_IN_LEGEND)])

    def _mark_points(self, y: Array) -> None:
        x, trials = self.places.x, self.places.trials
        sizes = 8 + (34 if len(trials) < 10 else 12) * trials / trials.max()
        own = slice(-len(trials), None)
        self.axes.scatter(x[own], y[own], sizes, color="white", ec=INK, zorder=5, clip_on=False)


def predictions(study: Study, task: Trials, design: Design) -> Figure:
    shown = [(m, model) for m, model in enumerate(study.models) if not model.is_simulator]
    response, places = task.response, _places(task, design)
    measures = response.panels
    count = len(shown) * len(measures)
    # A model that is only fitted as a rival may have priors far wider than the truth's.
    alike = bool(study.probabilities.all()) and len(measures) == 1
    figure, every = panels(
        count, height=2.3 if count > 3 else 2.7, most=2 if len(measures) == 2 else 3, sharey=alike
    )
    panel = iter(every)
    named: dict[str, object] = {}
    for m, model in shown:
        theta = with_width(model.prior.draw(_PEOPLE, np.random.default_rng(0)), _PEOPLE)
        prediction = task.predict(model, places.points, theta)
        family = task.responder(model).family
        for measure in measures:
            axes = next(panel)
            family.draw(_Panel(axes, places, colour(m), named), measure, prediction)
            _x_axis(axes, task, places)
            axes.set_title(label(model.name) + ("" if model.probability else " (only fitted)"))
            axes.set_ylabel(label(measure))
    if named:
        legend(figure, named)
    if response.label:
        figure.supylabel(response.label, size="medium")
    return figure


def _places(task: Trials, design: Design) -> _Places:
    moving = [name for name, v in task.ranges.items() if v.low < v.high] or [task.variables[0]]
    if len(moving) > 1 or moving[0] in task.words or task.table:
        return _Places(task.points_of(design), np.arange(design.size) + 1, design["trials"], None)
    name, design = moving[0], task.merged(design)
    variable = task.ranges[name]
    u = np.linspace(0, 1, 100)
    x = np.unique(np.r_[variable.at(u), variable.nearest(variable.geometric(u))])
    points = {key: x if key == name else v.at(np.zeros(len(x))) for key, v in task.ranges.items()}
    # A model need only be valid where the study allows points.
    allowed = task.allows_each(points)
    points = {key: np.r_[values[allowed], design[key]] for key, values in points.items()}
    return _Places(points, points[name], design["trials"], name)


def _x_axis(axes: Axes, task: Trials, places: _Places) -> None:
    x, size = places.x, len(places.trials)
    if not places.along:
        axes.set(
            xlabel="row of the design", xticks=x[:: stride(size, _MOST_TICKS)], xlim=(0, size + 1)
        )
        name, *others = places.points
        if name in task.words and not others and size <= _MOST_TICKS:
            axes.set(xlabel=label(name), xticklabels=[*map(label, places.points[name].tolist())])
        return
    axes.set_xlabel(label(places.along))
    axes.margins(x=0)
    if np.median(x[-size:]) < 0.05 * x.max():
        geometric = task.ranges[places.along].geometric(np.linspace(0, 1, 100))
        fit_scale(axes, "x", np.r_[x.min(), geometric])
