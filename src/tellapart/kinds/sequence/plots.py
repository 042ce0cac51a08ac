"""What each model's participants would get and do as a sequence goes on."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.randomness import generator
from tellapart.kinds.sequence.columns import by_context
from tellapart.kinds.sequence.task import SequenceTask
from tellapart.models.model import Model
from tellapart.plots.canvas import label, legend, panels, with_band

_TRIALS = 100_000
"""Simulated for each model."""
_MOST_PEOPLE = 1000
_MOST_BINS = 60


def courses(task: SequenceTask, models: Sequence[Model], design: Design) -> Figure:
    trials = design.total_trials
    people = min(_MOST_PEOPLE, _TRIALS // trials)
    # Bins of an even number of trials hold both stages of a two-step task.
    width = 2 * math.ceil(trials / (2 * _MOST_BINS))
    bins = np.tile(np.arange(trials) // width, people)
    figure, (rewards, stays) = panels(2)
    lines = {}
    for index, model in enumerate(models):
        rng = generator((index,))
        data = task.simulate(model, design, model.prior.draw(people, rng), people, rng)
        lines[model.name] = _course(rewards, bins, data.rewards, width, people, index)
        _, order, is_new = by_context(task.layout, data)
        now, last = order[~is_new], np.roll(order, 1)[~is_new]
        _course(stays, bins[now], data.choices[now] == data.choices[last], width, people, index)
    outcome = "reward" if "reward" in task.layout.outcomes else " + ".join(task.layout.outcomes)
    rewards.set(xlabel="trial", ylabel=label(f"mean {outcome}"))
    stays.set(xlabel="trial", ylabel="stay rate")
    legend(figure, lines)
    return figure


def _course(axes: Axes, bins: Array, values: Array, width: int, people: int, index: int) -> Any:
    """Each bin's mean. Its error counts people, since one person's trials are alike."""
    filled, bins, sizes = np.unique(bins, return_inverse=True, return_counts=True)
    means = np.bincount(bins, values) / sizes
    variances = np.bincount(bins, (values - means[bins]) ** 2) / sizes
    errors = np.sqrt(variances / np.minimum(sizes, people))
    return with_band(axes, filled * width + (width + 1) / 2, means, errors, index)
