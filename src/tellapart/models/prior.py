"""A model's joint prior: marginals with correlations, or earlier samples, cut to a constraint."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from tellapart.core.arrays import Array, Parameters
from tellapart.core.errors import TellapartError
from tellapart.core.inequalities import Constraint, Inequality
from tellapart.core.randomness import even_points
from tellapart.models.distributions import Distribution, Integers, normal_score

LEAST_MASS = 1e-3
"""The least share of the stated prior that a constraint may leave."""

_SAMPLE = "sample number"
_MASS_TOLERANCE = 0.002
"""The relative error of a constraint's mass, which passes whole into every log evidence."""
_LATTICE = 4096
_LEAST_LATTICES = 8
"""Enough for their scatter to show that error."""
_MOST_LATTICES = 1024
"""About a second's work, which the least mass can need."""
_SURELY_BELOW = 4
"""Standard errors. A mass so far below the least is refused without refining it."""
_SPARE_TRIES = 1.2
_SPARE_DRAWS = 50
"""Rejection sampling aims for so many more draws than it needs, and then so many times that."""


class Allowed(NamedTuple):
    """The region that a constraint allows."""

    mass: float
    """Its share of the stated prior."""
    log_mass_se: float
    example: Mapping[str, float]
    """One point in it."""


@dataclass(frozen=True, eq=False)
class Prior:
    depends_on_design: ClassVar[bool] = False

    marginals: Mapping[str, Distribution | float]
    """A number is a fixed value."""
    constraint: Constraint | None = None
    samples: Parameters = field(default_factory=dict)
    """Joint draws of the remaining parameters, each equally likely."""
    correlations: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """Between continuous parameters' normal scores: a Gaussian copula. Other pairs have none."""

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

    @property
    def continuous_names(self) -> list[str]:
        """The parameters that those coordinates stand for."""
        return [name for name, p in self.axes.items() if p.continuous]

    @property
    def movable(self) -> list[str]:
        """The parameters in which a group can differ from the prior, in the order of the axes."""
        return self.continuous_names

    def as_stated(self) -> "Prior":
        """With the marginals as they were written, whatever the design."""
        return self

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
        _, theta, share = self._place(z)
        if self.constraint is None:
            return theta, np.zeros(z.shape[:-1])
        example = self.allowed.example
        theta = {name: np.where(share > 0, theta[name], example[name]) for name in theta}
        with np.errstate(divide="ignore"):
            return theta, np.log(share / self.allowed.mass)

    def normal_scores(self, z: Array) -> Array:
        """Each parameter at z as a normal score: the standard normal quantile of its marginal."""
        if self.constraint is None:
            return self._correlated(z)
        return self._place(z)[0]

    def from_scores(self, scores: Array) -> dict[str, Array]:
        """Parameters with these normal scores [..., axes], whatever the constraint says."""
        marginals = enumerate(self.axes.items())
        theta = {name: p.from_normal(scores[..., axis]) for axis, (name, p) in marginals}
        if self.samples:
            rows = theta.pop(_SAMPLE).astype(np.intp)
            theta |= {name: values[rows] for name, values in self.samples.items()}
        fixed = {name: p for name, p in self.marginals.items() if name not in theta}
        return theta | {name: np.full(scores.shape[:-1], value) for name, value in fixed.items()}

    def log_density(self, theta: Parameters) -> Array:
        """Of the continuous parameters, at values that the constraint allows."""
        marginals = [(name, p) for name, p in self.axes.items() if p.continuous]
        total = sum(p.log_density(theta[name]) for name, p in marginals) - np.log(self.allowed.mass)
        if not self.correlations:
            return total
        scores = normal_score(np.array([p.cdf(theta[name]) for name, p in marginals]))
        correlations = self.correlation_matrix[np.ix_(self.continuous, self.continuous)]
        excess = scores * (np.linalg.solve(correlations, scores) - scores)
        return total - (excess.sum(axis=0) + np.linalg.slogdet(correlations)[1]) / 2

    def draw(self, count: int, rng: np.random.Generator) -> Parameters:
        tries = count
        if self.constraint:
            tries = int(_SPARE_TRIES * (count + _SPARE_DRAWS) / self.allowed.mass)
        theta = self.from_scores(self._correlated(rng.standard_normal((tries, len(self.axes)))))
        if self.constraint is None:
            return theta
        kept = np.flatnonzero(np.broadcast_to(self.constraint.holds(theta), tries))
        return {name: values[np.resize(kept, count)] for name, values in theta.items()}

    @cached_property
    def allowed(self) -> Allowed:
        """What the constraint leaves, by randomised quasi-Monte Carlo."""
        if self.constraint is None:
            return Allowed(1.0, 0.0, {})
        rng = np.random.default_rng(0)
        axes = len(self.axes)
        masses = []
        example: dict[str, float] = {}
        for _ in range(_MOST_LATTICES):
            _, theta, share = self._place(ndtri(even_points(_LATTICE, axes, rng.random(axes))))
            masses.append(share.mean())
            if share.any():
                example = {name: values[share.argmax()] for name, values in theta.items()}
            if len(masses) < _LEAST_LATTICES:
                continue
            mass = np.mean(masses)
            se = np.std(masses, ddof=1) / math.sqrt(len(masses))
            if se < _MASS_TOLERANCE * mass or mass + _SURELY_BELOW * se < LEAST_MASS:
                break
        if mass < LEAST_MASS:
            raise TellapartError(
                f"constraint {self.constraint.text!r} leaves {mass:.2g} of the priors, "
                f"less than {LEAST_MASS}; state priors nearer the region that it allows"
            )
        return Allowed(float(mass), float(se / mass), example)

    @property
    def envelope(self) -> tuple[Array, Array]:
        """The mean and Cholesky factor of a normal distribution over z that covers the prior."""
        return np.zeros(len(self.axes)), np.eye(len(self.axes))

    @cached_property
    def correlation_matrix(self) -> Array:
        """Of the normal scores, in the order of the axes."""
        names = list(self.axes)
        matrix = np.eye(len(names))
        for pair, correlation in self.correlations.items():
            i, j = map(names.index, pair)
            matrix[i, j] = matrix[j, i] = correlation
        return matrix

    @cached_property
    def _squeezed(self) -> int | None:
        """The axis of the last continuous parameter that the constraint names."""
        named = self.constraint.names if self.constraint else ()
        axes = [
            i for i, (name, p) in enumerate(self.axes.items()) if name in named and p.continuous
        ]
        return axes[-1] if axes else None

    @cached_property
    def _bounds(self) -> list[Inequality]:
        """The inequalities that are linear in the squeezed parameter, all over the prior."""
        assert self.constraint is not None
        assert self._squeezed is not None
        name = list(self.axes)[self._squeezed]
        theta = self.from_scores(ndtri(even_points(_LATTICE, len(self.axes))))
        return [each for each in self.constraint.inequalities if each.is_linear(name, theta)]

    @cached_property
    def _root(self) -> Array:
        """A Cholesky factor of the correlations, with the squeezed axis taken last."""
        order = np.argsort(
            [axis == self._squeezed for axis in range(len(self.axes))], kind="stable"
        )
        root = np.empty_like(self.correlation_matrix)
        cells = np.ix_(order, order)
        root[cells] = np.linalg.cholesky(self.correlation_matrix[cells])
        return root

    def _correlated(self, z: Array) -> Array:
        return z @ self._root.T if self.correlations else z

    def _place(self, z: Array) -> tuple[Array, dict[str, Array], Array]:
        """Normal scores, parameters, and the share of the prior for which each z stands.

        One parameter is squeezed into the room that the constraint leaves it. That keeps
        integrands smooth: discarding the points outside would put an edge in them.
        """
        scores = self._correlated(z)
        theta = self.from_scores(scores)
        share = np.ones(z.shape[:-1])
        if self.constraint is None:
            return scores, theta, share
        axis = self._squeezed
        if axis is not None:
            name, marginal = list(self.axes.items())[axis]
            room = _room(self._bounds, theta, name)
            low, high = (marginal.cdf(np.clip(end, *marginal.support)) for end in room)
            # Given the other scores, this one is normal.
            sd = self._root[axis, axis]
            mean = scores[..., axis] - sd * z[..., axis]
            if self.correlations:
                low, high = (ndtr((ndtri(end) - mean) / sd) for end in (low, high))
            share = np.maximum(high - low, 0)
            scores = scores.copy()
            scores[..., axis] = mean + sd * normal_score(low + share * ndtr(z[..., axis]))
            theta[name] = marginal.from_normal(scores[..., axis])
        return scores, theta, share * self.constraint.holds(theta)


def _room(bounds: Sequence[Inequality], theta: Parameters, name: str) -> tuple[Array, Array]:
    """The interval that these inequalities leave one parameter, in which they are linear."""
    low = np.full(theta[name].shape, -np.inf)
    high = np.full(theta[name].shape, np.inf)
    for inequality in bounds:
        at_0, at_1 = (inequality.margin({**theta, name: x}) for x in np.array([0.0, 1.0]))
        with np.errstate(all="ignore"):
            slope = at_1 - at_0
            edge = -at_0 / slope
        np.maximum(low, edge, out=low, where=slope > 0)
        np.minimum(high, edge, out=high, where=slope < 0)
    return low, high
