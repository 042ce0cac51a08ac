"""A study: the task, the models, and how to read its data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.dataset import DataOptions
from tellapart.models.model import Model
from tellapart.models.prior import Prior
from tellapart.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Study:
    """A task with its models, as `load_study` and `make_study` give it."""

    task: Task
    """What participants do, and the designs that are allowed."""
    models: tuple[Model, ...]
    """In the order of their tables."""
    data: DataOptions = field(default_factory=DataOptions)
    """What its `[data]` table says."""
    tables: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The study's tables as the user gave them."""
    path: Path | None = None
    """The study file, if there is one."""
    text: str = field(default="", repr=False)
    """What that file said when it was read."""

    @property
    def folder(self) -> Path:
        """Where its relative paths start."""
        return self.path.parent if self.path else Path.cwd()

    @property
    def names(self) -> list[str]:
        """The models' names, in the study's order."""
        return [model.name for model in self.models]

    @property
    def probabilities(self) -> Array:
        """The models' prior probabilities, in that order."""
        return np.array([model.probability for model in self.models])

    @property
    def has_likelihoods(self) -> bool:
        """False if some model can only be simulated."""
        return all(model.has_likelihood for model in self.models)

    @property
    def has_rivals(self) -> bool:
        """Whether two or more models can generate data."""
        return sum(model.probability > 0 for model in self.models) > 1

    @property
    def priors(self) -> dict[str, dict[str, str]]:
        """Each model's priors as text, defaults included."""
        return {model.name: model.describe_prior() for model in self.models}

    def with_priors(self, priors: Mapping[str, Prior]) -> "Study":
        """The same study, with new priors for the models named.

        Parameters
        ----------
        priors
            By model's name, the `prior` of one of another study's `models`. Others keep theirs.

        Returns
        -------
        Study
            A copy. This study stays as it is.
        """
        models = [replace(m, prior=priors.get(m.name, m.prior)) for m in self.models]
        return replace(self, models=tuple(models))
