"""Independent trials in words, in data files and in lists of conditions."""

import re
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.core.counterbalancing import latin_rows, latin_square
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import generator
from tellapart.core.text import counted, in_words, number
from tellapart.kinds.trials.task import Trials
from tellapart.models.model import Model
from tellapart.presentation import Lists, Presentation
from tellapart.responses.response import Measures
from tellapart.tasks.task import order_matters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SPELT_OUT = 8
_OWN_COLUMNS = ("list_number", "trial_number", "design_row")


class TrialsPresentation(Presentation):
    task: Trials
    row_noun = "point"

    def describe(self, design: Design) -> str:
        if self.task.cost is None:
            return self._trials_and_points(design)
        return (
            f"{self._trials_and_points(design)}, at a cost of {self.task.total_cost(design):,.6g}"
        )

    def _trials_and_points(self, design: Design) -> str:
        trials = design["trials"]
        points = self.task.points_of(design)
        where = counted(design.size, "point")
        if design.size <= (_MOST_SPELT_OUT if len(points) == 1 else 1):
            where = ", ".join(f"{k} = {in_words(map(number, v))}" for k, v in points.items())
        if np.ptp(trials):
            return f"{counted(design.total_trials, 'trial')} divided among {where}"
        return f"{counted(trials[0], 'trial')} at {'each of ' * (design.size > 1)}{where}"

    def simulated_rows(self, design: Design) -> int:
        return design.size if self.task.response.largest_count else design.total_trials

    def simulated_columns(
        self, model: Model, design: Design, theta: Parameters, people: int, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Counts have a row for each point, and measurements one for each trial."""
        task = self.task
        if task.response.largest_count:
            data = task.simulate(model, design, theta, people, rng)
            points = {**data.points, "trials": data.trials[0].astype(np.int64)}
            y: Measures = (data.values[0].astype(np.int64),)
        else:
            points = {k: np.repeat(v, design["trials"]) for k, v in task.points_of(design).items()}
            drawn = task.responder(model).measurements(design, theta, people, rng)
            y = tuple(map(task.response.as_written, drawn))
        return {
            "participant": np.repeat(np.arange(people), y[0].shape[-1]) + 1,
            **{name: np.tile(values, people) for name, values in points.items()},
            **dict(zip(task.response.measures, map(np.ravel, y), strict=True)),
        }

    def lists(self, design: Design, seed: int) -> Lists:
        for name in design:
            if name in _OWN_COLUMNS or not re.fullmatch(r"[^\W\d]\w*", name):
                raise TellapartError(f"{name!r} cannot name a column of conditions; rename it")
        in_order = order_matters(self.study.models)
        orders = 1 if in_order else latin_rows(design.size)
        return Lists(design.total_trials, orders, partial(_trials, design, seed, in_order))

    @property
    def predictions_caption(self) -> str | None:
        if all(model.is_simulator for model in self.study.models):
            return None
        shown = self.task.response.caption
        return f"{shown} The design's points are marked, and larger marks have more trials."

    def plot_predictions(self, design: Design) -> "Figure":
        from tellapart.kinds.trials.plots import predictions

        if not self.predictions_caption:
            return super().plot_predictions(design)
        return predictions(self.study, self.task, design)


def _trials(design: Design, seed: int, in_order: bool, number: int) -> dict[str, Array]:
    """Passes through the points, each in an order from the square. Rarer points skip some."""
    trials = design["trials"]
    size = design.size
    rng = generator((seed,))
    points = np.repeat(np.arange(size), trials)
    repeat = np.arange(len(points)) - (trials.cumsum() - trials)[points]
    passes = (2 * repeat + 1) * trials.max() // (2 * trials[points])
    square = latin_square(size, np.arange(latin_rows(size))[:, None], np.arange(size))
    rows = (rng.integers(len(square), size=trials.max()) + number) % len(square)
    order = (
        points if in_order else points[np.lexsort([square.argsort()[rows[passes], points], passes])]
    )
    variables = {name: values[order] for name, values in design.variables.items()}
    return {"trial_number": np.arange(len(order)) + 1, "design_row": order + 1, **variables}
