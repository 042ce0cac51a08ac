"""Mixtures of Student's t distributions over z: the proposals of importance sampling."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtri

from tellapart.core.arrays import Array
from tellapart.core.randomness import even_points
from tellapart.inference.posterior import BLOCKS
from tellapart.models.distributions import Gamma
from tellapart.models.prior import Prior

_DEGREES = 6
"""Of freedom. These tails are heavier than any posterior's in z, so the weights are bounded."""
_CHI_SQUARED = Gamma(_DEGREES / 2, 2)
_SLOTS = 8
"""The prior gets at most one in this many of the draws."""
_LEAST_LATTICE = 2**15
"""So many points leave no bias that thousands of people could add up."""
EM_STEPS = 4
"""A rough fit serves, since the weights correct it. Twice as many add a tenth to its worth."""
_LEAST_VARIANCE = 1e-13
"""Of a fitted component, as a share of all the points'. Rounding would swamp a smaller one."""
_NEGLIGIBLE = -60
"""A log density this far below another adds nothing, and exp is slow where it underflows."""


class Mixture(NamedTuple):
    """One mixture for each data set."""

    centre: Array
    """[data sets, components, axes]"""
    root: Array
    """[data sets, components, axes, axes]: Cholesky factors of the scales."""
    slots: tuple[int, ...]
    """Each component's share of the draws, as whole numbers."""

    @classmethod
    def of(cls, centre: Array, root: Array) -> "Mixture":
        """With equal shares."""
        return cls(centre, root, (1,) * centre.shape[1])

    @classmethod
    def standard(cls, axes: int) -> "Mixture":
        """The prior with heavier tails, for one data set."""
        return cls.of(np.zeros((1, 1, axes)), np.eye(axes)[None, None])

    def for_rows(self, rows: Array) -> "Mixture":
        return Mixture(self.centre[rows], self.root[rows], self.slots)

    def merged(self) -> "Mixture":
        """One component, which covers all of these."""
        centre = self.centre.mean(axis=1, keepdims=True)
        spread = np.concatenate([self.root, (self.centre - centre)[..., None]], axis=3)
        scatter = (spread @ spread.swapaxes(2, 3)).mean(axis=1, keepdims=True)
        return Mixture.of(centre, scale_root(scatter))

    def with_prior(self, prior: Prior) -> "Mixture":
        """Add the prior, so that no region goes unvisited (Hesterberg's defensive mixture)."""
        rows, components, _ = self.centre.shape
        own_centre, own_root = prior.envelope
        centre = np.concatenate([self.centre, np.tile(own_centre, (rows, 1, 1))], axis=1)
        root = np.concatenate([self.root, np.tile(own_root, (rows, 1, 1, 1))], axis=1)
        slots = np.bincount(np.arange(max(_SLOTS - 1, components)) % components)
        return Mixture(centre, root, (*slots.tolist(), 1))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """About `count` quasi-random z [data sets, points, axes], and the log density of each.

        The components take turns, so that any stretch of the points is a sample of the whole.
        """
        rows, components, axes = self.centre.shape
        turns = BLOCKS * math.ceil(count / BLOCKS / sum(self.slots))
        if components == 1:
            standard, log_kernel = _standard_points(rows, self.slots[0] * turns, axes, rng)
            z = self.root[:, 0] @ standard
            z += self.centre[:, 0, :, None]
            return z.swapaxes(1, 2), self._log_peaks() + log_kernel
        by_turn = np.empty((rows, axes, turns, sum(self.slots)))
        first = 0
        for component, slots in enumerate(self.slots):
            standard, _ = _standard_points(rows, slots * turns, axes, rng)
            own = self.root[:, component] @ standard + self.centre[:, component, :, None]
            by_turn[..., first : first + slots] = own.reshape(rows, axes, turns, slots)
            first += slots
        z = by_turn.reshape(rows, axes, -1)
        return z.swapaxes(1, 2), self.log_density(z)

    def log_density(self, z: Array) -> Array:
        """At z [data sets, axes, points]."""
        log_peaks = self._log_peaks() + np.log(np.divide(self.slots, sum(self.slots)))
        highest = log_peaks.max(axis=1, keepdims=True)
        origin = self.centre[:, :1]  # Near the points, so that few digits cancel.
        terms = _quadratic_terms(z - origin.swapaxes(1, 2))
        distances = _squared_distances(terms, self.centre - origin, self.root)
        logs = _log_kernel(distances.astype(np.float32), z.shape[1])
        logs += (log_peaks - highest)[..., None].astype(np.float32)
        top = logs.max(axis=1)
        logs -= top[:, None]
        return highest + top + np.log(np.exp(np.maximum(logs, _NEGLIGIBLE)).sum(axis=1))

    def _log_peaks(self) -> Array:
        axes = self.centre.shape[-1]
        constant = math.lgamma((_DEGREES + axes) / 2) - math.lgamma(_DEGREES / 2)
        constant -= axes / 2 * math.log(_DEGREES * math.pi)
        return constant - _log_determinant(self.root)


def fit_mixture(
    z: Array, components: int, rng: np.random.Generator, steps: int = EM_STEPS
) -> Mixture:
    """To equally weighted points [data sets, points, axes], by k-means++ and a few steps of EM."""
    mean = z.mean(axis=1, keepdims=True)
    moves = (z - mean).swapaxes(1, 2)
    scale = scale_root(moves @ moves.swapaxes(1, 2) / z.shape[1])[:, None]
    if components == 1:
        return Mixture.of(mean, scale)
    standard = np.linalg.inv(scale[:, 0]) @ moves
    terms = _quadratic_terms(standard)
    distances = _distances_to_seeds(standard, components, rng)
    centre, root = _moments(terms, distances == distances.min(axis=1, keepdims=True))
    for _ in range(steps):
        log_density = -0.5 * _squared_distances(terms, centre, root)
        log_density -= _log_determinant(root)[..., None]
        log_density -= log_density.max(axis=1, keepdims=True)
        density = np.exp(np.maximum(log_density, _NEGLIGIBLE, dtype=np.float32))
        centre, root = _moments(terms, density / density.sum(axis=1, keepdims=True))
    return Mixture.of(mean + centre @ scale[:, 0].swapaxes(1, 2), scale @ root)


def scale_root(scatter: Array) -> Array:
    """A Cholesky factor, with a ridge that keeps a flat scatter from having none."""
    ridge = 1e-12 * np.trace(scatter, axis1=-2, axis2=-1)[..., None, None] + 1e-24
    return np.linalg.cholesky(scatter + ridge * np.eye(scatter.shape[-1]))


def _moments(terms: Array, responsibility: Array) -> tuple[Array, Array]:
    """EM's M step, on standardised points. A component with few borrows the shape of the others."""
    _, count, points = terms.shape
    axes = math.isqrt(2 * count) - 1
    i, j = _pairs(axes)
    sums = np.empty((*responsibility.shape[:2], axes + 1, axes + 1))
    sums[..., i, j] = sums[..., j, i] = responsibility.astype(float) @ terms.swapaxes(1, 2)
    sizes = sums[..., -1:, -1:]
    centre = sums[..., -1:, :-1] / sizes
    scatter = sums[..., :-1, :-1] - sums[..., :-1, -1:] * centre
    pooled = scatter.sum(axis=1, keepdims=True) / points
    borrowed = axes + 2
    covariance = (scatter + borrowed * pooled) / (sizes + borrowed)
    return centre[:, :, 0], scale_root(covariance + _LEAST_VARIANCE * np.eye(axes))


def _distances_to_seeds(z: Array, seeds: int, rng: np.random.Generator) -> Array:
    """[data sets, seeds, points], squared. Each seed is drawn far from those before it."""
    rows = np.arange(len(z))
    nearest = np.ones_like(z[:, 0])
    distances = []
    for _ in range(seeds):
        cumulative = np.cumsum(nearest, axis=1)
        picks = (cumulative < rng.random((len(z), 1)) * cumulative[:, -1:]).sum(axis=1)
        distances.append(((z - z[rows, :, picks][..., None]) ** 2).sum(axis=1))
        nearest = np.minimum(nearest, distances[-1]) if len(distances) > 1 else distances[0]
    return np.stack(distances, axis=1)


@cache
def _pairs(axes: int) -> tuple[Array, ...]:
    """The places in a quadratic form in (z, 1), each pair once."""
    return np.tril_indices(axes + 1)


def _quadratic_terms(z: Array) -> Array:
    """[data sets, terms, points]: every product of two of (z, 1), from z [data sets, axes, points].

    Distances are linear in these and moments are their sums, so each is one matrix product.
    """
    rows, axes, points = z.shape
    terms = np.empty((rows, len(_pairs(axes)[0]), points))
    first = 0
    for axis in range(axes):
        np.multiply(z[:, axis, None], z[:, : axis + 1], out=terms[:, first : first + axis + 1])
        first += axis + 1
    terms[:, first:-1] = z
    terms[:, -1] = 1
    return terms


def _squared_distances(terms: Array, centre: Array, root: Array) -> Array:
    """Mahalanobis's, [data sets, components, points], from the points' quadratic terms."""
    inverse = np.linalg.inv(root)
    affine = np.concatenate([inverse, -inverse @ centre[..., None]], axis=3)
    form = affine.swapaxes(2, 3) @ affine
    i, j = _pairs(centre.shape[-1])
    return np.maximum((form[..., i, j] * np.where(i == j, 1, 2)) @ terms, 0)


def _log_determinant(root: Array) -> Array:
    return np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)


def _log_kernel(squared_distance: Array, axes: int) -> Array:
    return -(_DEGREES + axes) / 2 * np.log(1 + squared_distance / _DEGREES)


def _standard_points(
    rows: int, count: int, axes: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """[rows, axes, count] under the standard t distribution, and its log kernel at each.

    Each row takes its own stretch of a lattice, which keeps their errors from leaning one way.
    """
    lattice = _lattice(max(_LEAST_LATTICE, 2 ** math.ceil(math.log2(count) + 0.2)), axes)
    starts = rng.integers(lattice.shape[1] - count, size=rows)
    stretches = sliding_window_view(lattice, count, axis=1).swapaxes(0, 1)[starts]
    return stretches[:, :-1], stretches[:, -1]


@lru_cache(maxsize=32)
def _lattice(count: int, axes: int) -> Array:
    """[axes + 1, count]: the points, and last their log kernel."""
    normal = ndtri(even_points(count, axes + 1)).T
    points = normal[1:] / np.sqrt(_CHI_SQUARED.from_normal(normal[0]) / _DEGREES)
    return np.ascontiguousarray([*points, _log_kernel((points**2).sum(axis=0), axes)])
