"""Where to evaluate a likelihood so that a weighted sum stands for its integral over the prior.

Along each axis of z the nodes are evenly spaced on a scale that follows the prior and stretches
wherever the model's predictions change fast. A posterior then has about the same width in nodes
wherever it lies, and the midpoint rule converges geometrically on it.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from tellapart.core.arrays import Array, Parameters
from tellapart.core.randomness import even_points
from tellapart.inference import gauss
from tellapart.inference.node_density import CENTRES, FisherDistance, node_density
from tellapart.inference.weights import normalised
from tellapart.models.distributions import Integers
from tellapart.models.prior import Prior

_MEANS = np.append(0.0, CENTRES)
_SDS = np.append(2.4, np.full(len(CENTRES), 0.6))
_FINE = np.linspace(-12, 12, 241)
_FINE_CDFS = ndtr((_FINE[:, None] - _MEANS) / _SDS)

_PRIOR_NODES = 5
"""Nodes along an axis at level 0 that follow the prior alone."""
_SPACING = 4.2
"""Standard errors between further nodes at level 0."""
_ACROSS_JUMPS = 16
"""How many times more nodes a model gets if its predictions jump."""
_GROWTH = 1.4
_MOST_GRID_AXES = 3
_GAUSS_CDFS = ndtr((gauss.Z[:, None] - _MEANS) / _SDS)
_GAUSS_PRIOR_NODES = 1
"""Gauss's rule already follows the prior, so its scale need hardly do so."""
_GAUSS_STRETCH = 0.9
"""Undoes most of the crowding of Gauss's nodes at the ends (Kosloff and Tal-Ezer 1993)."""


class Nodes(NamedTuple):
    z: Array
    """[nodes, axes]"""
    theta: Parameters
    log_weight: Array
    """Prior weights, which sum to one."""
    log_volume: Array
    """The volume of z for which each node stands."""


def log_normal_density(z: Array) -> Array:
    return -0.5 * np.einsum("...a,...a->...", z, z) - 0.5 * z.shape[-1] * math.log(2 * math.pi)


class Layout:
    """Ever finer sets of nodes for one prior. Each level has about twice the last one's."""

    def __init__(
        self, prior: Prior, fisher_distance: FisherDistance | None, follow_prior: bool = True
    ) -> None:
        self.prior = prior
        # Each axis's density of nodes is a mixture of normals; these are its weights.
        self._mixtures = np.zeros((len(prior.axes), len(_MEANS)))
        self._mixtures[:, 0] = _PRIOR_NODES
        self.jumps = np.zeros(len(prior.axes), bool)
        """The axes along which a prediction jumps."""
        if fisher_distance and prior.continuous.any():
            lengths, self.jumps[prior.continuous] = node_density(
                prior, fisher_distance, follow_prior
            )
            self._mixtures[prior.continuous, 1:] = lengths / _SPACING
            self._mixtures[self.jumps, 0] *= _ACROSS_JUMPS ** (1 / max(1, self.jumps.sum()))

    @property
    def is_smooth(self) -> bool:
        """Whether the nodes are a grid on which sums converge geometrically."""
        stepped = [p for p in self.prior.axes.values() if not p.continuous]
        soon_listed = all(isinstance(p, Integers) and p.count <= 128 for p in stepped)
        return self._is_grid and soon_listed and not self.jumps.any()

    def suits_gauss(self, level: int) -> bool:
        """Whether `gauss_nodes` may stand in for the level's own."""
        if not (self.is_smooth and self.prior.continuous.all()) or self.prior.constraint:
            return False
        return max(self._counts(level - 1), default=0) <= gauss.MOST_NODES

    @property
    def has_slopes(self) -> bool:
        """Whether Newton's method can climb the posterior."""
        return bool(self.prior.continuous.any() and not self.jumps.any())

    def roughness(self, level: int) -> float:
        """About the prior mass that falls on the wrong side of a jump.

        It changes erratically, so two levels that agree say nothing of it.
        """
        if not (self.jumps.any() and self._is_grid):
            return 0.0
        return 0.5 / np.min(self._counts(level), where=self.jumps, initial=2**30)

    def size(self, level: int) -> int:
        """How many nodes this level asks for."""
        return math.prod(self._counts(level)) if self._is_grid else 256 << level

    def is_complete(self, level: int) -> bool:
        """Whether the level holds every value that the parameters can take."""
        counts = [p.count if isinstance(p, Integers) else 0 for p in self.prior.axes.values()]
        return self._is_grid and counts == self._counts(level)

    def nodes(self, level: int, most: int) -> Nodes:
        """The level's nodes, thinned if there would be more than `most`."""
        if self._is_grid:
            return self._placed(*self._grid(level, most, self._midpoint_line))
        return self._placed(*self._scatter(level, most))

    def gauss_nodes(self, level: int) -> Nodes:
        """For a mean over data sets from the prior: as accurate as `nodes`, with about half."""
        return self._placed(*self._grid(level - 1, self.size(level), self._gauss_line))

    def _placed(self, z: Array, log_volume: Array) -> Nodes:
        theta, tilt = self.prior.from_normal(z)
        kept = tilt > -np.inf
        log_weight = normalised((log_volume + log_normal_density(z) + tilt)[kept])
        return Nodes(z[kept], {k: x[kept] for k, x in theta.items()}, log_weight, log_volume[kept])

    @property
    def _is_grid(self) -> bool:
        return len(self._mixtures) <= _MOST_GRID_AXES

    def _counts(self, level: int) -> list[int]:
        counts = []
        for marginal, mixture in zip(self.prior.axes.values(), self._mixtures, strict=True):
            if isinstance(marginal, Integers):
                counts.append(min(marginal.count, 64 << level))
            else:
                counts.append(math.ceil(mixture.sum() * _GROWTH**level))
        return counts

    def _grid(
        self, level: int, most: int, rule: Callable[[int, int], tuple[Array, Array]]
    ) -> tuple[Array, Array]:
        counts = np.array(self._counts(level))
        if (size := self.size(level)) > most:
            counts = np.ceil(counts * (most / size) ** (1 / len(counts))).astype(int)
        z = np.empty((1, 0))
        log_volume = np.zeros(1)
        for axis, count in enumerate(counts):
            line, log_step = rule(axis, count)
            z = np.column_stack([np.repeat(z, count, axis=0), np.tile(line, len(z))])
            log_volume = np.add.outer(log_volume, log_step).ravel()
        return z, log_volume

    def _scatter(self, level: int, most: int) -> tuple[Array, Array]:
        # In many dimensions, stretching every axis would starve the prior's centre.
        cube = even_points(min(self.size(level), most), len(self._mixtures), 0.5 + 0.137 * level)
        z = 1.15 * ndtri(cube)
        return z, z.shape[1] * math.log(1.15) - log_normal_density(z / 1.15) - math.log(len(z))

    def _gauss_line(self, axis: int, count: int) -> tuple[Array, Array]:
        """As `_midpoint_line`, by Gauss's rule on nearly the same scale."""
        z, mass = self._gauss_rules[axis].with_nodes(count)
        return z, np.log(mass) - log_normal_density(z[:, None])

    @cached_property
    def _gauss_rules(self) -> list[gauss.GaussRules]:
        weights = self._mixtures.copy()
        weights[:, 0] = _GAUSS_PRIOR_NODES
        fractions = weights @ _GAUSS_CDFS.T / weights.sum(axis=1, keepdims=True)
        return [gauss.GaussRules(x) for x in np.sin(_GAUSS_STRETCH * np.pi * (fractions - 0.5))]

    def _midpoint_line(self, axis: int, count: int) -> tuple[Array, Array]:
        """z at even steps of an axis's scale, and the log of each step's length in z."""
        fractions = (np.arange(count) + 0.5) / count
        if isinstance(list(self.prior.axes.values())[axis], Integers):
            z = ndtri(fractions)
            return z, -log_normal_density(z[:, None]) - math.log(count)
        weights = self._mixtures[axis] / self._mixtures[axis].sum()
        z = np.interp(fractions, _FINE_CDFS @ weights, _FINE)
        for _ in range(2):  # Newton's method
            standard = (z[:, None] - _MEANS) / _SDS
            density = np.exp(-0.5 * standard**2) @ (weights / _SDS) / math.sqrt(2 * math.pi)
            z = z - (ndtr(standard) @ weights - fractions) / density
        return z, -np.log(density) - math.log(count)
