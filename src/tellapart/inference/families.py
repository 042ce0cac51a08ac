"""Families for the distribution of one parameter over a group of people.

Each is an exponential family: the log density is `natural(h) @ statistics(x)` plus terms that
reweighting cancels. Its hyperparameters h are a location and the log of a concentration.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

from tellapart.core.arrays import Array
from tellapart.models import distributions as d

_QUANTILES = ndtri((np.arange(400) + 0.5) / 400)


@dataclass(frozen=True)
class Family(ABC):
    centre: tuple[float, float]
    """The h about which the weak hyperprior lies."""
    unit: float
    """The hyperprior's scale for the location."""

    @abstractmethod
    def member(self, h: Array) -> d.Distribution: ...

    @abstractmethod
    def natural(self, h: Array) -> Array: ...

    @abstractmethod
    def statistics(self, x: Array) -> list[Array]: ...

    def width(self, h: Array) -> float:
        """A change of location that moves the distribution by about its sd."""
        return math.exp(-h[1] / 2)

    def log_hyperprior(self, h: Array) -> float:
        """Logistic in both coordinates. Its tails keep a few like people from giving an sd of 0."""
        x = (h - self.centre) / (self.unit, 1)
        return -float((np.logaddexp(0, x) + np.logaddexp(0, -x)).sum())

    def moments(self, h: Array) -> Array:
        """The parameter's mean and sd."""
        x = self.member(h).from_normal(_QUANTILES)
        return np.array([x.mean(), x.std()])


@dataclass(frozen=True)
class Betas(Family):
    """h is logit(mean) and log(ab / (a + b)), which is about the precision of the logit."""

    flat: d.ScaledBeta

    def shapes(self, h: Array) -> Array:
        return np.exp(h[1]) / expit([-h[0], h[0]])

    def member(self, h: Array) -> d.Distribution:
        a, b = map(_rounded, self.shapes(h))
        is_unit = self.flat.support == (0, 1)
        return d.Beta(a, b) if is_unit else type(self.flat)(a, b, *self.flat.support)

    def natural(self, h: Array) -> Array:
        return self.shapes(h)

    def statistics(self, x: Array) -> list[Array]:
        fraction = self.flat.fraction(x).clip(1e-300, 1 - 1e-16)
        return [np.log(fraction), np.log1p(-fraction)]

    def width(self, h: Array) -> float:
        return min(1.0, super().width(h))


@dataclass(frozen=True)
class Gammas(Family):
    """h is log(mean) and log(shape)."""

    def member(self, h: Array) -> d.Distribution:
        return d.Gamma(_rounded(math.exp(h[1])), _rounded(math.exp(h[0] - h[1])))

    def natural(self, h: Array) -> Array:
        return np.exp([h[1], h[1] - h[0]])

    def statistics(self, x: Array) -> list[Array]:
        return [np.log(x), -x]

    def width(self, h: Array) -> float:
        return min(0.5, super().width(h))


@dataclass(frozen=True)
class Normals(Family):
    """h is the mean and -2 log(sd), of the parameter or of its log."""

    of_log: bool

    def member(self, h: Array) -> d.Distribution:
        sd = self.width(h)
        mean = round(float(h[0]), 3 - math.floor(math.log10(sd)))
        return (d.LogNormal if self.of_log else d.Normal)(mean, _rounded(sd))

    def natural(self, h: Array) -> Array:
        return math.exp(h[1]) * np.array([h[0] - self.centre[0], -0.5])

    def statistics(self, x: Array) -> list[Array]:
        distance = (np.log(x) if self.of_log else x) - self.centre[0]
        return [distance, distance**2]


def family_for(stated: d.Distribution) -> Family | None:
    """The family that has this prior's support, if a study file can state one."""
    low, high = stated.support
    if not stated.continuous:
        return None
    if math.isfinite(high - low):
        kind = d.LogBeta if isinstance(stated, d.LogUniform | d.LogBeta) else d.ScaledBeta
        return Betas((0, math.log(0.5)), 2, kind(1, 1, low, high))
    x = stated.from_normal(_QUANTILES)
    of_log = isinstance(stated, d.LogNormal)
    if of_log or (low, high) == (-math.inf, math.inf):
        x = np.log(x) if of_log else x
        return Normals((x.mean(), -math.log(x.var())), x.std(), of_log)
    return Gammas((math.log(x.mean()), math.log(2)), 2) if low == 0 else None


def _rounded(x: float) -> float:
    """To digits that read well, and that a study file holds exactly."""
    return float(f"{x:.6g}")
