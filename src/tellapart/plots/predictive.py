"""Real data beside what the fitted models predict."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tellapart.core.errors import TellapartError
from tellapart.plots.canvas import GREY, INK, fit_scale, label, legend, line, panels, plot

if TYPE_CHECKING:
    from tellapart.planning.compare import Comparison
    from tellapart.planning.design import BestDesign
    from tellapart.planning.predictive import Pooled
    from tellapart.planning.priors import GroupPriors

_BAND_SDS = 1.96


@plot
def data_and_predictions(result: Comparison | GroupPriors | BestDesign) -> Figure:
    """Means over everyone's trials, with the posterior predictive band and each model's own fit.

    Parameters
    ----------
    result : Comparison | GroupPriors | BestDesign
        What `compare`, `infer_priors`, or `design` with a pilot returned.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each statistic.
    """
    found: Any = getattr(result, "pilot", result)
    if found is None:
        raise TellapartError("this design had no pilot, so there are no data to draw")
    if not (shown := found.fit_check.plotted):
        raise TellapartError("there are no predictions to draw, as when a model is only simulated")
    shown = [each for each in shown if len(each.places) > 1] or shown
    figure, every = panels(len(shown), height=2.7 + 0.7 * (len(shown) == 1), most=2)
    for axes, each in zip(every, shown, strict=True):
        handles = _panel(axes, each)
    legend(figure, handles)
    return figure


def _panel(axes: Axes, found: Pooled) -> dict[str, Any]:
    x = found.places
    low, high = (found.predicted + sign * _BAND_SDS * found.sd for sign in (-1, 1))
    shading: dict[str, Any] = {"color": GREY, "alpha": 0.35, "lw": 0}
    band: Any
    if found.labels or len(x) == 1:
        band = axes.bar(x, high - low, 0.4, low, **shading)
        axes.use_sticky_edges = False
        axes.set_xticks(x, [each.replace(", ", ",\n") for each in found.labels] or None)
    else:
        band = axes.fill_between(x, low, high, **shading)
        fit_scale(axes, "x", x)
    (points,) = axes.plot(x, found.observed, "o", color=INK, ms=4, zorder=5, clip_on=False)
    handles = {"the data": points, "95% of predictions": band}
    for m, (name, means) in enumerate(found.by_model.items()):
        if np.isfinite(means).any():
            (handles[name],) = axes.plot(x, means, marker="_" * (len(x) == 1), **line(m))
    axes.set(xlabel=label(found.along), ylabel=label(found.name))
    return handles
