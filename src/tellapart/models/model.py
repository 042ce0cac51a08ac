"""One entry among a study's models."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol

import numpy as np
from typing_extensions import TypeVar

from tellapart.core.errors import TellapartError
from tellapart.models.prior import Prior
from tellapart.models.simulator import Simulation


class Form(Protocol):
    """What a model is made of, with its arguments sorted for one task."""

    @property
    def parameters(self) -> tuple[str, ...]: ...


OwnForm = TypeVar("OwnForm", bound=Form, default=Any, covariant=True)
Entry = TypeVar("Entry")


@dataclass(frozen=True, eq=False)
class Model(Generic[OwnForm]):
    name: str
    form: OwnForm
    prior: Prior
    probability: float
    """The prior probability. A study's sum to one."""
    has_likelihood: bool = True
    source: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What identifies the model's code: a built-in's name, or a record of the user's."""
    share: float | None = None
    """The share of people who follow it, if the study states shares. A study's sum to one."""
    nuisance: tuple[str, ...] = ()
    """Parameters about which information is of no value."""

    @property
    def of_interest(self) -> list[str]:
        return [name for name in self.prior.free if name not in self.nuisance]

    @property
    def has_nuisance(self) -> bool:
        """A nuisance parameter with a fixed value is none."""
        return len(self.of_interest) < len(self.prior.free)

    @property
    def is_simulator(self) -> bool:
        """Whether a user's function makes its data, in which any trial may affect the next."""
        return isinstance(self.form, Simulation)

    @property
    def has_summaries(self) -> bool:
        """Whether it brings summaries of its own for a classifier."""
        return isinstance(self.form, Simulation) and self.form.summaries is not None

    def entry_in(self, catalogue: Mapping[type, Entry]) -> Entry:
        """What a task lists for this model's form."""
        return next(entry for form, entry in catalogue.items() if isinstance(self.form, form))

    def describe_prior(self) -> dict[str, str]:
        texts = self.prior.describe()
        for (one, other), correlation in self.prior.correlations.items():
            texts[f"correlation of {one} and {other}"] = f"{correlation:g}"
        if self.prior.constraint:
            texts["subject to"] = self.prior.constraint.text
        return texts

    def require_likelihood(self, purpose: str) -> None:
        if not self.has_likelihood:
            raise self.without_likelihood(purpose)

    def without_likelihood(self, purpose: str) -> TellapartError:
        return TellapartError(
            f"{purpose} needs a likelihood, but model {self.name!r} can only be simulated"
        )

    def require_ranges(self, purpose: str) -> None:
        """Raise unless every free parameter is continuous within finite bounds."""
        for name in self.prior.free:
            if not (self.prior.continuous.all() and np.isfinite(self.prior.support(name)).all()):
                raise TellapartError(
                    f"{purpose} integrates over the parameters' ranges, so model {self.name!r} "
                    f"needs continuous, bounded priors such as uniform(0, 3), not "
                    f"{self.prior.as_stated().describe()}"
                )


def show_values(values: Mapping[str, object]) -> str:
    """Such as "lag = 8, a = 0.5", for messages. A value with no name only carries a shape."""
    shown = {k: v if isinstance(v, str) else f"{v:.6g}" for k, v in values.items() if k}
    return ", ".join(f"{name} = {value}" for name, value in shown.items())
