"""The distribution of a parameter over a group, and the step by which a fit of it improves."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from tellapart.core.arrays import Array
from tellapart.inference.families import Family
from tellapart.models.distributions import Distribution

Marginal = Callable[[Array], Array]
"""The group's log likelihood followed by its gradient, from natural parameters [parameters, 2]."""

MOST_ROUNDS = 30
_LOG_CONCENTRATIONS = (-3.0, 18.0)
"""About the hyperprior's centre."""


class GroupFit(NamedTuple):
    """One parameter's distribution over the group."""

    family: Family
    h: Array
    covariance: Array
    """Of h."""
    method: str
    settled: bool = True

    @property
    def distribution(self) -> Distribution:
        return self.family.member(self.h)

    def summary(self) -> dict[str, float]:
        """The distribution's mean and sd, with their posterior standard deviations."""
        mean, sd = self.family.moments(self.h).tolist()
        variances, directions = np.linalg.eigh(self.covariance)
        steps = (directions * np.sqrt(variances.clip(0))).T / 2
        moments = self.family.moments
        errors = np.hypot(*(moments(self.h + step) - moments(self.h - step) for step in steps))
        return {"mean": mean, "mean_se": float(errors[0]), "sd": sd, "sd_se": float(errors[1])}


def natural_parameters(families: Sequence[Family], h: Array) -> Array:
    return np.array([family.natural(own) for family, own in zip(families, h, strict=True)])


def nearby_mode(
    families: Sequence[Family], marginal: Marginal, start: Array
) -> tuple[Array, Array, float, bool]:
    """The best h near `start`, its covariance, what it gains, and whether it is a true peak."""
    units = np.array([(family.width(h), 1) for family, h in zip(families, start, strict=True)])
    shifts = np.eye(start.size)

    def terms(x: Array) -> Array:
        h = start + units * x.reshape(-1, 2)
        log_hyperprior = sum(f.log_hyperprior(own) for f, own in zip(families, h, strict=True))
        return np.append(natural_parameters(families, h), log_hyperprior)

    def loss(x: Array) -> tuple[float, Array]:
        here = terms(x)
        value, *slope = marginal(here[:-1].reshape(-1, 2))
        jacobian = np.array([terms(x + step) - terms(x - step) for step in 1e-5 * shifts]) / 2e-5
        return -value - here[-1], -jacobian @ np.append(slope, 1)

    # Reweighting can narrow a distribution much further than it can widen one.
    near = np.tile([[-1.5, 1.5], [-1.0, 2.0]], (len(start), 1))
    limits = np.add.outer([f.centre[1] for f in families] - start[:, 1], _LOG_CONCENTRATIONS)
    bounds = near.copy()
    bounds[1::2] = np.clip(limits, -1.0, 2.0)
    found = minimize(loss, 0 * near[:, 0], jac=True, bounds=bounds, options={"ftol": 1e-12})
    hessian = np.array([loss(found.x + step)[1] - found.jac for step in 1e-3 * shifts]) / 1e-3
    curvatures, directions = np.linalg.eigh((hessian + hessian.T) / 2)
    # No direction is less certain than the hyperprior leaves it.
    covariance = (directions / np.maximum(curvatures, 0.05)) @ directions.T
    inside = bool((np.abs(found.x[:, None] - near) > 1e-6).all())
    h = start + units * found.x.reshape(-1, 2)
    gain = loss(0 * found.x)[0] - found.fun
    return h, covariance * np.outer(units, units), gain, inside
