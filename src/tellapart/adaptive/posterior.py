"""One model's posterior during a session: weighted nodes that follow it as it narrows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.core.randomness import even_points, systematic
from tellapart.inference.cloud import posterior_cloud
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import LOG_ZERO, restore_zeros
from tellapart.inference.nodes import Layout, Nodes, log_normal_density
from tellapart.inference.proposals import Proposals
from tellapart.inference.weights import normalised
from tellapart.models.prior import Prior

_WORN = 0.2
"""Nodes are placed again when they are worth only this share of what they were."""
_FEWEST = 40
"""Fewer effective nodes than this say too little about where the posterior lies."""
_MOST_LISTED = 250_000
_ROUNDS = 4
_BLOCKS = 8
_PATCHES = 16
_HOPELESS = 50


@dataclass(frozen=True, eq=False)
class Placement:
    """Nodes, and the few among them that guide the choice of design."""

    z: Array
    theta: Parameters
    log_prior: Array
    """Each node's log weight before any data."""
    kind: str
    """`lattice`; `complete` if every possible value is here; `scattered` on an awkward shape."""
    guides: Array
    guide_offset: Array
    """What turns a node's log weight into its log weight as a guide."""


@dataclass(frozen=True, eq=False)
class Posterior:
    prior: Prior
    sizes: tuple[int, int]
    """The numbers of nodes and of guides."""
    nodes: Placement
    log_weight: Array
    """The weights sum to the evidence."""
    fresh: tuple[float, float] = (0.0, 0.0)
    """The effective numbers of nodes and of guides when they were placed."""

    @classmethod
    def before_data(cls, prior: Prior, count: int, guides: int) -> "Posterior":
        sizes = (count, guides)
        axes = len(prior.axes)
        if (listed := _every_value(prior)) is not None:
            return _placed(prior, sizes, "complete", listed.z, listed.theta, listed.log_weight)
        z, theta, log_weight = _lattice(prior, count, np.zeros(axes), np.eye(axes))
        return _placed(prior, sizes, "lattice", z, theta, normalised(log_weight))

    def after(
        self, latest: Likelihood, everything: Callable[[], Likelihood], behind: float
    ) -> "Posterior":
        """With one more step's data. All the data are needed only if the nodes must move.

        `behind` is how far this model's log evidence trails the best.
        """
        if self.log_evidence == -math.inf:
            return self
        new = replace(self, log_weight=self.log_weight + log_likelihood(latest, self.nodes.theta))
        worn = any(now < _WORN * then for now, then in zip(new.worth, self.fresh, strict=True))
        if worn or new.log_evidence == -math.inf:
            return new._moved(everything(), hopeless=behind > _HOPELESS)
        return new

    @cached_property
    def _relative(self) -> tuple[Array, float]:
        top = self.log_weight.max()
        weight = np.exp(np.maximum(self.log_weight - top, -200))
        total = weight.sum()
        return weight / total, float(restore_zeros(top + math.log(total)))

    @property
    def weight(self) -> Array:
        return self._relative[0]

    @property
    def log_evidence(self) -> float:
        return self._relative[1]

    @cached_property
    def guide_weight(self) -> Array:
        log_weight = self.log_weight[self.nodes.guides] + self.nodes.guide_offset
        # The floor keeps single-precision products clear of subnormal numbers, which are slow.
        weight = np.exp(np.maximum(log_weight - log_weight.max(), -30))
        return weight / weight.sum()

    @property
    def guide_theta(self) -> Parameters:
        return {name: values[self.nodes.guides] for name, values in self.nodes.theta.items()}

    @property
    def worth(self) -> tuple[float, float]:
        return 1 / (self.weight @ self.weight), 1 / (self.guide_weight @ self.guide_weight)

    @property
    def error(self) -> float:
        """Of the log evidence. Each block of a lattice is a coarser lattice, so this errs high."""
        if self.nodes.kind == "complete" or self.log_evidence == -math.inf:
            return 0.0
        if self.nodes.kind == "scattered":
            return math.inf
        return self.weight.reshape(_BLOCKS, -1).sum(axis=1).std(ddof=1) * math.sqrt(_BLOCKS)

    @property
    def best(self) -> Array:
        """The z of the node under which the data are likeliest."""
        fit = self.log_weight - self.nodes.log_prior
        return self.nodes.z[np.where(self.nodes.log_prior > LOG_ZERO, fit, -np.inf).argmax()]

    def mean(self, name: str) -> float:
        return float(self.weight @ self.nodes.theta[name])

    def sd(self, name: str) -> float:
        return math.sqrt(self.weight @ (self.nodes.theta[name] - self.mean(name)) ** 2)

    def summary(self, name: str) -> dict[str, float]:
        values = self.nodes.theta[name]
        sd = self.sd(name)
        order = np.argsort(values)
        ranks = np.searchsorted(np.cumsum(self.weight[order]), [0.025, 0.5, 0.975])
        low, median, high = values[order[ranks]].tolist()
        se = 0.0 if self.nodes.kind == "complete" else sd / math.sqrt(self.worth[0])
        return {
            "mean": self.mean(name),
            "se": se,
            "sd": sd,
            "median": median,
            "low": low,
            "high": high,
        }

    def _moved(self, likelihood: Likelihood, hopeless: bool) -> "Posterior":
        prior, sizes, z = self.prior, self.sizes, self.nodes.z
        if self.nodes.kind == "complete":
            theta, log_prior = self.nodes.theta, self.nodes.log_prior
            return _placed(
                prior, sizes, "complete", z, theta, log_prior, self.log_weight - log_prior
            )
        moved = self
        for _ in range(_ROUNDS):
            if moved.log_evidence == -math.inf:
                break
            z, theta, log_prior = _lattice(prior, sizes[0], *_shape(moved.nodes.z, moved.weight))
            fit = log_likelihood(likelihood, theta)
            moved = _placed(prior, sizes, "lattice", z, theta, log_prior, fit)
            if moved.worth[0] > 4 * _FEWEST and moved.log_evidence > -math.inf:
                return moved
        if moved.worth[0] > _FEWEST / 4 and moved.log_evidence > -math.inf:
            return moved
        # Patches may lose a mode, so only a model that no longer matters takes this short cut.
        for _ in range(2 * _ROUNDS if hopeless and moved.log_evidence > -math.inf else 0):
            moved = moved._patched(likelihood)
            if moved.worth[0] > _FEWEST and moved.log_evidence > -math.inf:
                return moved
        return self._scattered(likelihood)

    def _patched(self, likelihood: Likelihood) -> "Posterior":
        """For modes far apart, or a bent ridge: a patch of nodes about each of a few heavy ones."""
        z, weight = self.nodes.z, self.weight
        centre, root = _shape(z, weight)
        standard = (z - centre) @ np.linalg.inv(root).T
        seeds = systematic(_flattened(weight, _PATCHES), _PATCHES - 1, 0.5)
        shapes = [(centre, root)]
        for seed in seeds:
            near = ((standard - standard[seed]) ** 2).sum(axis=1).argsort()[: len(z) // _PATCHES]
            shapes.append(_shape(z[near], weight[near], 5 * len(centre)))
        patches = Proposals(*map(np.array, zip(*shapes, strict=True)))
        count = self.sizes[0] // _PATCHES
        z = patches.draw(count, np.random.default_rng(0))[0].reshape(-1, len(centre))
        near, theta, log_prior = _weighed(
            self.prior, z, centre, -patches.log_sum(z) - np.log(count)
        )
        fit = log_likelihood(likelihood, theta)
        return _placed(self.prior, self.sizes, "scattered", near, theta, log_prior, fit)

    def _scattered(self, likelihood: Likelihood) -> "Posterior":
        """The slow way, which starts again from the prior."""
        cloud = posterior_cloud(likelihood, self.prior, tolerance=0.1)
        picks = systematic(np.exp(normalised(cloud.log_weight)), self.sizes[0], 0.5)
        theta = {name: values[picks] for name, values in cloud.theta.items()}
        fit = log_likelihood(likelihood, theta)
        share = cloud.log_evidence - math.log(len(picks))
        log_prior = np.maximum(share - fit, LOG_ZERO)
        return _placed(self.prior, self.sizes, "scattered", cloud.z[picks], theta, log_prior, fit)


def log_likelihood(likelihood: Likelihood, theta: Parameters) -> Array:
    """Of one data set, at each of a vector of values."""
    if not theta:
        return np.maximum(next(likelihood.shared(theta))[0], LOG_ZERO)
    return np.maximum(likelihood.paired({k: x[None] for k, x in theta.items()})[0], LOG_ZERO)


def _flattened(weight: Array, fewest: int) -> Array:
    """Roots of the weights, until enough of them count."""
    weight = weight / weight.sum()
    while weight @ weight > 1 / fewest:
        weight = np.sqrt(weight) / np.sqrt(weight).sum()
    return weight


def _shape(z: Array, weight: Array, fewest: int = _FEWEST) -> tuple[Array, Array]:
    """The centre, and the root of the scatter."""
    weight = _flattened(weight, fewest)
    centre = weight @ z
    scatter = (weight * (z - centre).T) @ (z - centre)
    return centre, np.linalg.cholesky(scatter + 1e-12 * np.eye(len(centre)))


def _placed(
    prior: Prior,
    sizes: tuple[int, int],
    kind: str,
    z: Array,
    theta: Parameters,
    log_prior: Array,
    fit: Array | float = 0.0,
) -> Posterior:
    log_weight = log_prior + fit
    weight = np.exp(normalised(log_weight))
    count = min(sizes[1], len(z))
    if count == len(z) or (kind == "lattice" and len(z) * (weight @ weight) < 4):
        # The start of a lattice covers the posterior more evenly than draws from all of it would.
        guides, offset = np.arange(count), np.zeros(count)
    else:
        guides, copies = np.unique(systematic(weight, count, 0.5), return_counts=True)
        offset = np.log(copies) - log_weight[guides]
    posterior = Posterior(
        prior, sizes, Placement(z, theta, log_prior, kind, guides, offset), log_weight
    )
    return replace(posterior, fresh=posterior.worth)


def _lattice(
    prior: Prior, count: int, centre: Array, root: Array
) -> tuple[Array, Parameters, Array]:
    """Nodes about a centre, and their shares of the prior."""
    standard, log_volume = _heavy_tailed(count, len(centre))
    return _weighed(
        prior, centre + standard @ root.T, centre, log_volume + np.log(np.diag(root)).sum()
    )


def _weighed(
    prior: Prior, z: Array, centre: Array, log_volume: Array
) -> tuple[Array, Parameters, Array]:
    # Models are spared values so far out that they could overflow.
    near = z.clip(np.minimum(centre, 0) - 8, np.maximum(centre, 0) + 8)
    theta, tilt = prior.from_normal(near)
    return near, theta, np.maximum(log_volume + log_normal_density(z) + tilt, LOG_ZERO)


@cache
def _heavy_tailed(count: int, axes: int) -> tuple[Array, Array]:
    """Even points under Student's t with two degrees of freedom, and the volume of each."""
    u = even_points(count, axes)
    scale = 0.8
    t = (2 * u - 1) / np.sqrt(2 * u * (1 - u))
    return scale * t, 1.5 * np.log(2 + t**2).sum(axis=1) + axes * math.log(scale) - math.log(count)


def _every_value(prior: Prior) -> Nodes | None:
    layout = Layout(prior, None)
    if layout.is_complete(12) and layout.size(12) <= _MOST_LISTED:
        return layout.nodes(12, _MOST_LISTED)
    return None
