"""Real data from independent trials, in the form that likelihoods take."""

from collections.abc import Iterator

import numpy as np

from tellapart.core.arrays import Array, numbers_or_words
from tellapart.core.dataset import Dataset
from tellapart.core.design import Design
from tellapart.kinds.trials.settings import TrialsSettings
from tellapart.responses.response import Responses


def batches(
    task: TrialsSettings, dataset: Dataset, by_trial: bool
) -> Iterator[tuple[Array, Design, Responses]]:
    """People who had the same points share a batch. `by_trial` keeps trials apart, unsummed."""
    columns = dataset.columns
    places = (each.as_numbers(columns[name]) for name, each in task.ranges.items())
    keys = np.column_stack([columns["participant"], *places])
    cells, first, cell = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    cell = cell.ravel()
    if by_trial:
        first = np.argsort(cell, kind="stable")
        cells, cell = keys[first], first.argsort()
    y = tuple(columns[name].astype(float) for name in task.response.measures)
    trials = columns["trials"].astype(float)
    added = trials, task.response.constant(y, trials), *task.response.sums(y, trials)
    sums = np.array([np.bincount(cell, values) for values in added])
    groups: dict[bytes, list[Array]] = {}
    for own in np.split(np.arange(len(cells)), np.flatnonzero(np.diff(cells[:, 0])) + 1):
        groups.setdefault(cells[own, 1:].tobytes(), []).append(own)
    for rows in map(np.array, groups.values()):
        points = {name: numbers_or_words(columns[name][first[rows[0]]]) for name in task.ranges}
        trials, constant, *values = sums[:, rows]
        data = Responses(points, trials, tuple(values), constant.sum(axis=1))
        design = Design(points | {"trials": trials.max(axis=0)})
        yield cells[rows[:, 0], 0].astype(np.intp), design, data
