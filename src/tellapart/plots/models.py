"""Plots of the models under their priors."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from tellapart.core.errors import TellapartError
from tellapart.models.model import Model
from tellapart.plots.canvas import colour, fit_scale, label, panels, plot
from tellapart.presentation import presentation_of
from tellapart.study import Study

if TYPE_CHECKING:
    from tellapart.core.result import Result
    from tellapart.planning.effect_power import EffectPower
    from tellapart.planning.evaluate import Evaluation
    from tellapart.planning.power_results import Power
    from tellapart.planning.recover import ParameterRecovery
    from tellapart.planning.sensitivity import Sensitivity


@plot
def priors(result: Study | Result) -> Figure:
    """The density of each free parameter.

    Parameters
    ----------
    result : Study | Result
        A study, or any result.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each parameter.
    """
    study: Study = getattr(result, "study", result)  # type: ignore[arg-type]
    free = [(m, model, name) for m, model in enumerate(study.models) for name in model.prior.free]
    if not free:
        raise TellapartError("every parameter is fixed, so there is no prior to draw")
    figure, every = panels(len(free), height=1.5, width=2.4, most=4)
    for axes, (m, model, name) in zip(every, free, strict=True):
        _density(axes, model, name, colour(m))
        axes.set(title=f"{label(model.name)}\n{label(name)}", yticks=[])
        axes.spines["left"].set_visible(False)
    return figure


def _density(axes: Axes, model: Model, name: str, shade: str) -> None:
    prior = model.prior
    if model.prior.depends_on_design:
        axes.set_xlim(prior.support(name))
        axes.text(0.5, 0.5, "Jeffreys", ha="center", transform=axes.transAxes)
        return
    smooth = dict(zip(prior.axes, prior.continuous, strict=True)).get(name, False)
    draws = prior.draw(20_000, np.random.default_rng(0))[name]
    low, median, high = np.quantile(draws, [0.001, 0.5, 0.995])
    if prior.support(name) == (0, 1):
        low, high = 0, 1
    logarithmic = smooth and 0 < 50 * low < high and median < 0.14 * high
    x = (np.geomspace if logarithmic else np.linspace)(low, high, 401)
    if logarithmic:
        fit_scale(axes, "x", x)
        axes.xaxis.set_major_locator(LogLocator(numticks=4))  # More would overlap.
    if smooth and not (prior.constraint and name in prior.constraint.names):
        x = (x[1:] + x[:-1]) / 2  # A density may be infinite on a bound.
        density = np.exp(prior.axes[name].log_density(x)) * (x if logarithmic else 1)
        axes.fill_between(x, density, color=shade, alpha=0.3, lw=0)
        axes.plot(x, density, color=shade)
        axes.set_ylim(0, 1.1 * density[4:-4].max() or 1)
    else:
        axes.hist(draws, [*x[::10]] if low < high else 1, color=shade, alpha=0.5)


@plot
def predictions(
    result: Evaluation | Sensitivity | Power | EffectPower | ParameterRecovery,
) -> Figure:
    """Each model's mean response under its priors, with the design's points on it.

    With several design variables the bands are at the design's own points, in order.

    Parameters
    ----------
    result : Evaluation | Sensitivity | Power | EffectPower | ParameterRecovery
        Any result that has a `design`.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each model, or in a sequence task for each measure.
    """
    return presentation_of(result.study).plot_predictions(result.design)
