"""Real participants' data, made ready for each model."""

from typing import NamedTuple

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.dataset import Dataset
from tellapart.core.design import Design
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.stacked import stacked
from tellapart.study import Study
from tellapart.tasks.task import Data


class People(NamedTuple):
    numbers: Array
    """The participant whom each row of the batches and the likelihoods stands for."""
    designs: tuple[Design, ...]
    batches: tuple[Data, ...]
    likelihoods: list[Likelihood]
    """One for each model."""


def gather(study: Study, dataset: Dataset, purpose: str) -> People:
    for model in study.models:
        model.require_likelihood(purpose)
    numbers, designs, batches = zip(*study.task.batches(dataset), strict=True)
    parts = zip(*(study.task.likelihoods(study.models, batch) for batch in batches), strict=True)
    return People(np.concatenate(numbers), designs, batches, [stacked(part) for part in parts])
