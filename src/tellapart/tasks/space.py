"""The designs among which a search chooses, as points x of a unit cube."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.tasks.variable import Variable


class Space(ABC):
    labels: list[str]
    """What each coordinate sets."""
    units: Array
    """[units, width]: the coordinates of each point or kind of problem. Units can swap places."""
    unordered: Array
    """Coordinates whose order makes no difference to a design's value, if there are any."""
    reach: ClassVar[float]
    """About how far along a coordinate a utility stays near to quadratic."""
    is_smooth: ClassVar[bool] = False
    """Whether a utility has only broad hills here, which a few dozen designs can map."""
    effort: float = 1.0
    """The share of the usual effort that a search needs here."""

    @property
    def size(self) -> int:
        return len(self.labels)

    @abstractmethod
    def decode(self, x: Array) -> Design | None:
        """The design at x, or None where the user's constraints rule it out."""

    @abstractmethod
    def values(self, x: Array) -> Array:
        """The coordinates of points [..., size] in the user's own units."""

    def natural_starts(self) -> list[Array]:
        """Points that a search should try whatever else it does. The first is the plainest."""
        return [np.full(self.size, 0.5)]

    def tidy(self, design: Design) -> Design:
        """An equivalent design, in the order in which a person would write it."""
        return design

    def richer(self, x: Array) -> "tuple[Space, Array] | None":
        """The next larger space that the study allows, and the place of x in it."""
        return None

    def chain(self) -> list["Space"]:
        """This space, and every richer one."""
        step = self.richer(np.full(self.size, 0.5))
        return [self, *(step[0].chain() if step else [])]

    def richest(self) -> "Space":
        return self.chain()[-1]

    def with_units(self, places: Array) -> Array:
        """The point that has its units here, and its other coordinates in the middle."""
        x = np.full(self.size, 0.5)
        x[self.units] = places
        return x

    def in_order(self, x: Array) -> Array:
        """Points [..., size] with their unordered coordinates sorted."""
        return moved(x, self.unordered, np.sort(x[..., self.unordered]))

    def drawn_from(self, designs: list[Design], rng: np.random.Generator) -> Design | None:
        """A session whose problems are drawn from these designs, where the task has problems."""
        return None


class ScaledSpace(Space):
    scales: list[Variable]
    """One for each coordinate."""

    def values(self, x: Array) -> Array:
        scales = enumerate(self.scales)
        return np.stack([each.as_numbers(each.at(x[..., at])) for at, each in scales], axis=-1)


BestIn = Callable[[Space], tuple[Space, Array]]
"""A search of a space. It gives the best point, with that space or the richer one that holds it."""


class ScheduleSpace(Space):
    """Designs that set a chance on every trial, so that a utility is linear in each coordinate."""

    shape: tuple[int, int, int]
    """The coordinates are [problems, trials, arms]."""

    @abstractmethod
    def conventional(self, best_in: BestIn) -> dict[str, Design]:
        """The best of each usual family of designs, by name. The first is the plainest."""

    @abstractmethod
    def encode(self, design: Design) -> Array:
        """The point of a conventional design."""

    @abstractmethod
    def weighted_score(self, x: Array, data: Any, weights: Array) -> Array:
        """The gradient in x of log p(data set), summed over a batch with these weights."""

    @abstractmethod
    def pooled(self, gradient: Array, trials: float) -> Array:
        """A less noisy direction of ascent, which borrows from about this many nearby trials."""


def moved(x: Array, coordinates: Array | int, values: Array) -> Array:
    """A copy of points [..., size] with new values for some coordinates."""
    changed = x.copy()
    changed[..., coordinates] = values
    return changed
