"""Any task in which people choose among arms."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.core.costs import Costs
from tellapart.core.dataset import DataOptions
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.node_density import FisherDistance
from tellapart.kinds.choices.misfit import against_rivals, choice_statistics
from tellapart.kinds.choices.players import Player
from tellapart.learning.histories import Histories
from tellapart.models.model import Model
from tellapart.tasks.misfit import Fit, Posteriors, Statistic
from tellapart.tasks.task import Task


class ChoiceTask(Task[Histories]):
    players: ClassVar[Mapping[type, type[Player]]]
    """For each form of model that it takes."""

    def player(self, model: Model) -> Player:
        return model.entry_in(self.players)(self, model)

    def simulate(
        self, model: Model, design: Design, theta: Parameters, count: int, rng: np.random.Generator
    ) -> Histories:
        return self.player(model).simulate(design, theta, count, rng)

    def likelihoods(self, models: Sequence[Model], data: Histories) -> list[Likelihood]:
        for model in models:
            model.require_likelihood("This analysis")
        return [self.player(model).likelihood(data) for model in models]

    def check(self, model: Model) -> None:
        self.player(model).check(self)

    def behaviour(self, model: Model, design: Design, theta: Parameters) -> Array:
        return self.player(model).behaviour(design, theta)

    def fisher_distance(self, model: Model, designs: Sequence[Design]) -> FisherDistance | None:
        return self.player(model).fisher_distance(designs)

    def costs(self, model: Model, design: Design) -> Costs:
        return self.player(model).costs(design)

    def trials_a_chunk(self, model: Model) -> float:
        return self.player(model).trials_a_chunk

    def joined(self, parts: Sequence[Histories]) -> Histories:
        return Histories.joined(parts)

    def goodness_of_fit(
        self, models: Sequence[Model], batches: Sequence[Histories], posteriors: Posteriors
    ) -> Fit:
        return against_rivals(batches, posteriors)

    def statistics(self, model: Model, data: Histories, theta: Parameters) -> Iterator[Statistic]:
        return choice_statistics(self.player(model), data, theta)


def each_participant(data: Histories, further: Sequence[str] = ()) -> Iterator[dict[str, Array]]:
    """What a user's summaries may take of each trial."""
    values = {name: data.column(name) for name in ("trial", "horizon", *further)}
    rewards = data.rewards.astype(np.result_type(data.rewards, int))
    values |= {"choices": data.choices.astype(int), "rewards": rewards}
    for first, last in pairwise(data.problem_starts[data.row_starts]):
        yield {name: each[first:last] for name, each in values.items()}


def written_choices(data: Histories, options: DataOptions) -> Array:
    """As a file holds them: from 1, or by the labels in `[data] arms`."""
    if isinstance(options.arms, tuple) and len(options.arms) == data.arms:
        return np.array(options.arms)[data.choices]
    return data.choices.astype(np.int64) + 1


def exported_choice(choice: int | None, options: DataOptions, arms: int = 0) -> Any:
    """The same for a session's choice, which counts from 1, among this many `arms` if known."""
    labels = range(1, options.arms + 1) if isinstance(options.arms, int) else options.arms
    if not (labels and choice):
        return choice
    if arms not in (0, len(labels)) or choice > len(labels):
        raise TellapartError(
            "[data] arms does not fit these data; remove it, or export with no study"
        )
    return labels[choice - 1]
