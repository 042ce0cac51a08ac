"""A model's joint prior: independent parameters or earlier samples, cut to a constraint."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from tellapart.core.arrays import Array, Parameters
from tellapart.core.errors import TellapartError
from tellapart.core.inequalities import Constraint
from tellapart.core.randomness import even_points
from tellapart.models.distributions import Distribution, Integers

LEAST_MASS = 1e-3
"""The least share of the stated prior that a constraint may leave."""

_SAMPLE = "sample number"


@dataclass(frozen=True, eq=False)
class Prior:
    marginals: Mapping[str, Distribution | float]
    """A number is a fixed value."""
    constraint: Constraint | None = None
    samples: Parameters = field(default_factory=dict)
    """Joint draws of the remaining parameters, each equally likely."""

    @cached_property
    def axes(self) -> dict[str, Distribution]:
        """What each coordinate of z stands for. All the samples share one."""
        axes = {name: p for name, p in self.marginals.items() if isinstance(p, Distribution)}
        for values in self.samples.values():
            axes[_SAMPLE] = Integers(0, len(values) - 1)
        return axes

    @property
    def free(self) -> list[str]:
        """The parameters that are not fixed."""
        return [*(name for name in self.axes if name != _SAMPLE), *self.samples]

    @cached_property
    def continuous(self) -> Array:
        """Which coordinates of z the parameters follow smoothly."""
        return np.array([p.continuous for p in self.axes.values()], dtype=bool)

    def support(self, name: str) -> tuple[float, float]:
        if name in self.samples:
            return self.samples[name].min(), self.samples[name].max()
        marginal = self.marginals[name]
        return marginal.support if isinstance(marginal, Distribution) else (marginal, marginal)

    def describe(self) -> dict[str, str]:
        """Each parameter's prior as text."""
        texts = {name: str(p) for name, p in self.marginals.items()}
        return texts | {name: f"{len(values)} samples" for name, values in self.samples.items()}

    def from_normal(self, z: Array) -> tuple[Parameters, Array]:
        """Parameters at z [..., axes], and the log weight by which the constraint tilts z.

        Where that is -inf the parameters are some allowed ones, so that a model never sees
        values that the user ruled out.
        """
        theta, share = self._place(z)
        if self.constraint is None:
            return theta, np.zeros(z.shape[:-1])
        mass, allowed = self.allowed
        theta = {name: np.where(share > 0, theta[name], allowed[name]) for name in theta}
        with np.errstate(divide="ignore"):
            return theta, np.log(share / mass)

    def draw(self, count: int, rng: np.random.Generator) -> Parameters:
        if self.constraint is None:
            return self._unconstrained(rng.standard_normal((count, len(self.axes))))
        tries = int(1.2 * (count + 50) / self.allowed[0])
        theta = self._unconstrained(rng.standard_normal((tries, len(self.axes))))
        kept = np.flatnonzero(np.broadcast_to(self.constraint.holds(theta), tries))
        return {name: values[np.resize(kept, count)] for name, values in theta.items()}

    @cached_property
    def allowed(self) -> tuple[float, dict[str, float]]:
        """The share of the stated prior that meets the constraint, and one point that does."""
        theta, share = self._place(ndtri(even_points(1 << 15, len(self.axes))))
        if self.constraint and share.mean() < LEAST_MASS:
            raise TellapartError(
                f"constraint {self.constraint.text!r} leaves {share.mean():.2g} of the priors, "
                f"less than {LEAST_MASS}; state priors nearer the region that it allows"
            )
        return share.mean(), {name: values[share.argmax()] for name, values in theta.items()}

    def _unconstrained(self, z: Array) -> dict[str, Array]:
        theta = {name: p.from_normal(z[..., i]) for i, (name, p) in enumerate(self.axes.items())}
        if self.samples:
            rows = theta.pop(_SAMPLE).astype(np.intp)
            theta |= {name: values[rows] for name, values in self.samples.items()}
        fixed = {name: p for name, p in self.marginals.items() if name not in theta}
        return theta | {name: np.full(z.shape[:-1], value) for name, value in fixed.items()}

    def _place(self, z: Array) -> tuple[dict[str, Array], Array]:
        """Squeeze one parameter into the room that the constraint leaves it.

        That keeps integrands smooth: discarding the points outside would put an edge in them.
        """
        theta = self._unconstrained(z)
        share = np.ones(z.shape[:-1])
        if self.constraint is None:
            return theta, share
        names = list(self.axes)
        bound = [i for i in np.flatnonzero(self.continuous) if names[i] in self.constraint.names]
        if bound:
            name = names[bound[-1]]
            marginal = self.axes[names[bound[-1]]]
            room = _room(self.constraint, theta, name)
            low, high = (marginal.cdf(np.clip(end, *marginal.support)) for end in room)
            share = np.maximum(high - low, 0)
            quantile = np.clip(low + share * ndtr(z[..., bound[-1]]), 1e-300, 1 - 1e-16)
            theta[name] = marginal.from_normal(ndtri(quantile))
        return theta, share * self.constraint.holds(theta)


def _room(constraint: Constraint, theta: Parameters, name: str) -> tuple[Array, Array]:
    """The interval that those inequalities leave one parameter which are linear in it."""
    shape = theta[name].shape
    low = np.full(shape, -np.inf)
    high = np.full(shape, np.inf)
    for inequality in constraint.inequalities:
        at = [inequality.margin({**theta, name: np.full(shape, x)}) for x in (0, 1, -3.7, 41.3)]
        with np.errstate(all="ignore"):
            slope = at[1] - at[0]
            if np.allclose(at[2:], [at[0] - 3.7 * slope, at[0] + 41.3 * slope], rtol=1e-9):
                low = np.where(slope > 0, np.maximum(low, -at[0] / slope), low)
                high = np.where(slope < 0, np.minimum(high, -at[0] / slope), high)
    return low, high
