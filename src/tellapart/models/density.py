"""A model that gives the distribution of a trial's response itself."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from tellapart.core.errors import TellapartError
from tellapart.models.curve import Curve
from tellapart.models.definition import Definition


@dataclass(frozen=True)
class Density(Definition):
    """A model of one trial's measures, for a study with ``response = "density"``.

    Both functions take design variables and parameters by name, as NumPy arrays, and work element
    by element. `check` tests that they agree.

    Parameters
    ----------
    log_density : callable
        Also takes each of the task's `measures`, and returns the log of their joint density: a
        probability in a discrete measure, and at a bound where a measure is censored.
    sample : callable
        Also takes `rng`, a NumPy generator. Its other arguments all have one shape, and it returns
        a dict with an array of that shape for each measure.

    Examples
    --------
    >>> import numpy as np
    >>> def log_density(rt, load, rate):
    ...     return np.log(rate / load) - rt * rate / load
    >>> def sample(rng, load, rate):
    ...     return {"rt": rng.exponential(load / rate)}
    >>> waiting = Density(log_density=log_density, sample=sample)
    """

    log_density: Callable[..., Any]
    sample: Callable[..., Any]

    def __post_init__(self) -> None:
        for given in (self.log_density, self.sample):
            if not callable(given):
                raise TellapartError(f"a Density is made of functions, not {given!r}")

    def stated(self) -> dict[str, Any]:
        return {".log_density": self.log_density, ".sample": self.sample}


@dataclass(frozen=True)
class DensityForm:
    """A density whose arguments have been sorted for one task."""

    log_density: Curve
    sample: Curve
    variables: tuple[str, ...]
    parameters: tuple[str, ...]

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.variables + self.parameters

    @classmethod
    def of(
        cls,
        density: Density,
        measures: Collection[str],
        variables: Collection[str],
        priors: Collection[str],
    ) -> "DensityForm":
        log_density = Curve.of(density.log_density, (*measures, *variables), priors)
        sample = Curve.of(density.sample, ("rng", *variables), priors)
        for name in measures:
            if name not in log_density.variables:
                raise TellapartError(
                    f"log_density must take each of [task] measures by name, but has no argument "
                    f"{name!r}; it takes {', '.join(log_density.arguments)}"
                )
        sample.require_rng("sample")
        taken = log_density.variables + sample.variables
        parameters = dict.fromkeys(log_density.parameters + sample.parameters)
        return cls(log_density, sample, tuple(k for k in variables if k in taken), (*parameters,))
