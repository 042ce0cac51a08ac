"""What inference needs from a task: the likelihood of some data sets under one model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from tellapart.core.arrays import Array, Parameters
from tellapart.models.prior import Prior


class Evidence(NamedTuple):
    """Integrals over a prior, one entry for each data set."""

    log_evidence: Array
    gain: Array
    """The Kullback-Leibler divergence of the posterior from the prior."""


class Likelihood(ABC):
    """The log likelihood of each of a batch of data sets, as a function of the parameters."""

    step = 1e-4
    """A finite-difference step that rounding error does not swamp."""

    most_nodes = 4000
    """Past this many shared nodes it is cheaper to give each data set nodes of its own."""

    is_near_normal = True
    """Whether a posterior's curvature at its mode usually tells its width."""

    @abstractmethod
    def __len__(self) -> int:
        """The number of data sets."""

    @abstractmethod
    def __getitem__(self, rows: Array) -> "Likelihood":
        """The same for only these data sets."""

    @abstractmethod
    def paired(self, theta: Parameters) -> Array:
        """[data sets, values], where each data set has its own row of values in `theta`."""

    @abstractmethod
    def shared(self, theta: Parameters) -> Iterator[Array]:
        """[data sets, values] for one vector of values, in consecutive blocks that fit a cache.

        A model with no parameters has one value.
        """

    @property
    def sharing(self) -> float:
        """How many data sets share the model's predictions at a shared node, on average."""
        return len(self)

    @property
    def abridgement(self) -> int:
        """How many times shorter the data sets of `abridged` are."""
        return 1

    def abridged(self) -> "Likelihood":
        """Of few enough of the trials to search quickly, and enough to show where the modes are."""
        return self

    def closed_form(self, prior: Prior) -> Evidence | None:
        """The evidence, if this prior is conjugate."""
        return None
