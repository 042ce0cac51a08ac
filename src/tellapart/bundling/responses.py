"""A family of responses, as js/families.js takes it."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from tellapart.core.arrays import Array, with_width
from tellapart.core.errors import TellapartError
from tellapart.kinds.trials.task import Trials
from tellapart.models.model import Model
from tellapart.responses.response import Points, Prediction, Response

FAMILIES = ("binomial", "categorical", "density", "normal", "poisson")

_PLACES = 24
_PEOPLE = 1000
"""So many candidates and draws from each prior show where responses fall."""
_CHECKED_PEOPLE = 24
_CELLS = (32, 48, 64, 96, 128, 192, 256, 384, 512, 1024)
"""Of a continuous measure, in successive tries."""
_MOST_OUTCOMES = 4096
"""Of a grid. A browser weighs every one for each candidate, within a pause between trials."""
_TOLERANCE = 0.02
_SHARE_WITHIN = 0.9
"""A grid is fine enough once this share of people's densities sum to 1 on it, within that."""
_REPEATED = 5
"""A value that is drawn this often has a probability of its own, as at a censored bound."""


def described(task: Trials, models: Sequence[Model], candidates: Points) -> dict[str, Any]:
    return task.response.in_browser(partial(_grid, task, models, candidates))


def _grid(task: Trials, models: Sequence[Model], candidates: Points) -> dict[str, Any]:
    """Responses [outcomes, measures] that stand for all when designs are scored, and their widths.

    A sampler cannot be translated, so it is run here. The evidence never uses the grid.
    """
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(candidates[task.variables[0]]))[:_PLACES]
    points = {name: candidates[name][rows] for name in task.variables}
    families = [task.responder(model).family for model in models]
    predictions = [
        task.predict(model, points, with_width(model.prior.draw(_PEOPLE, rng), _PEOPLE))
        for model in models
    ]
    pairs = list(zip(families, predictions, strict=True))
    draws = np.hstack([family.sample(prediction, rng) for family, prediction in pairs])
    for cells in _CELLS:
        lines = [_line(values.ravel(), cells) for values in draws]
        if math.prod(map(len, lines)) > _MOST_OUTCOMES:
            break
        grid = np.array([*product(*lines)])
        nodes, widths = grid[..., 0], grid[..., 1].prod(axis=1)
        if all(_sums_to_one(family, prediction, nodes, widths) for family, prediction in pairs):
            return {"nodes": nodes, "logWidths": np.log(widths).round(4)}
    raise TellapartError(
        f"a bundle scores designs on a grid of up to {_MOST_OUTCOMES:,} responses, and the models' "
        "densities do not sum to 1 on it. Run `tellapart check`. If they are right but narrow, "
        "measure the response's error from its target, or run the study with `tellapart serve`"
    )


def _line(values: Array, cells: int) -> list[tuple[float, float]]:
    """One measure's nodes and widths. Cells lie at quantiles, which are closer in the tails."""
    distinct, counts = np.unique(values, return_counts=True)
    is_discrete = (counts >= _REPEATED) | (distinct % 1 == 0).all()
    line = [(value, 1.0) for value in distinct[is_discrete]]
    if not is_discrete.all():
        levels = (1 - np.cos(np.linspace(0, np.pi, cells + 1))) / 2
        edges = np.quantile(distinct[~is_discrete], levels)
        middles = [float(f"{value:.7g}") for value in (edges[1:] + edges[:-1]) / 2]
        line += zip(middles, np.diff(edges), strict=True)
    return line


def _sums_to_one(family: Response, prediction: Prediction, nodes: Array, widths: Array) -> bool:
    some = tuple(each[:, :_CHECKED_PEOPLE, None] for each in prediction)
    totals = np.exp(family.log_density(tuple(nodes.T), some)) @ widths
    return bool(np.mean(np.abs(totals - 1) < _TOLERANCE) >= _SHARE_WITHIN)
