"""What is believed about one model's parameters: it gives draws, evidence and best fits."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from tellapart.core.arrays import Array, Parameters
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import Stream, generator
from tellapart.inference.cloud import posterior_cloud
from tellapart.inference.fit import best_fit
from tellapart.inference.importance import sampled_evidence
from tellapart.inference.likelihood import Evidence, Likelihood
from tellapart.inference.nodes import Layout, Nodes
from tellapart.inference.survey import Ruler
from tellapart.inference.weights import normalised
from tellapart.models.distributions import Integers
from tellapart.models.model import Model

MOST_NODES = 60_000
TOLERANCE = 0.005
"""For the log evidence of one real data set."""
METHODS = "exact", "quadrature", "importance sampling"


class Unidentified(TellapartError):
    """A design cannot pin down a model's parameters, so its Fisher information is singular."""


class Integrals(NamedTuple):
    """One entry for each real data set."""

    log_evidence: Array
    error: Array
    method: Array
    """Places in `METHODS`."""
    best: Array
    """The z of the likeliest point met. Closed forms meet none, and give 0."""


class Belief:
    """A model's prior, with nodes laid out for the designs that the ruler measures."""

    def __init__(self, model: Model, ruler: Ruler | None) -> None:
        self.model, self.prior, self.ruler = model, model.prior, ruler
        self._nodes: dict[tuple[int, int], Nodes] = {}
        self._complexity: dict[int, float] = {}

    def __getstate__(self) -> dict[str, Any]:
        # Workers rebuild the nodes faster than they could receive them.
        return {**self.__dict__, "_nodes": {}}

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.prior, self.ruler, follow_prior=not self.model.jeffreys)

    def nodes(self, level: int, most: int = MOST_NODES) -> Nodes:
        key = level, min(most, self.layout.size(level))
        if key not in self._nodes:
            nodes = self.layout.nodes(*key)
            if self.model.jeffreys:
                nodes = nodes._replace(log_weight=normalised(self._log_jeffreys(nodes)))
            self._nodes[key] = nodes
        return self._nodes[key]

    def draw(self, count: int, rng: np.random.Generator) -> Parameters:
        if not self.model.jeffreys:
            return self.prior.draw(count, rng)
        nodes = self.nodes(2, 15_000)
        cumulative = np.cumsum(np.exp(nodes.log_weight))
        picks = np.searchsorted(cumulative, rng.random(count) * cumulative[-1])
        return {name: values[picks] for name, values in nodes.theta.items()}

    def evidence(self, likelihood: Likelihood, level: int) -> Evidence:
        """Quick evidence for many data sets. Comparing two levels shows the error of a mean."""
        if (known := self._closed_form(likelihood)) is not None:
            return known
        if excess := self.levels_past(likelihood.most_nodes, level):
            return sampled_evidence(likelihood, self.prior, 32 * len(self.prior.axes) << excess)
        from tellapart.inference.sums import sum_blocks

        nodes = self.nodes(level, likelihood.most_nodes)
        return Evidence(*sum_blocks(likelihood.shared(nodes.theta), nodes.log_weight)[:2])

    def integrate(
        self, likelihood: Likelihood, tolerance: float = TOLERANCE, stream: Stream = (0,)
    ) -> Integrals:
        """Each real data set's log evidence, refined one by one to the tolerance."""
        size = len(likelihood)
        method = np.zeros(size, dtype=int)
        best = np.zeros((size, len(self.prior.axes)))
        if (known := self._closed_form(likelihood)) is not None:
            return Integrals(known.log_evidence, np.zeros(size), method, best)
        value, error, unsettled = self._refine(likelihood, tolerance, best)
        # Where even the finest nodes rule the data out, sampling would have no slope to climb.
        unsettled = unsettled[value[unsettled] != -np.inf]
        if self.model.jeffreys and len(unsettled):
            raise TellapartError(
                f"model {self.model.name!r}: these data are too many to integrate over Jeffreys' "
                "prior; remove `jeffreys = true` to compare under the stated priors"
            )
        method[(error > 0) | self.prior.continuous.any()] = 1
        for row in unsettled:
            own = likelihood[np.array([row])]
            cloud = posterior_cloud(own, self.prior, tolerance, generator((*stream, row)))
            value[row] = cloud.log_evidence
            error[row] = cloud.error
            method[row] = 2
            heavy = np.argsort(cloud.log_weight)[None, -1000:]
            heights = own.paired({name: x[heavy] for name, x in cloud.theta.items()})
            best[row] = cloud.z[heavy[0, heights.argmax()]]
        return Integrals(value, np.where(np.isinf(value), 0, error), method, best)

    def _refine(
        self, likelihood: Likelihood, tolerance: float, best: Array
    ) -> tuple[Array, Array, Array]:
        """Log evidence on ever finer shared nodes, its error, and the rows that did not settle."""
        from tellapart.inference.sums import sum_blocks

        value = np.full(len(likelihood), np.nan)
        error = np.full(len(likelihood), np.inf)
        rows = np.arange(len(likelihood))
        level = 1
        last = error.copy()
        # Two sets of nodes can agree by chance, so the change before also counts, by as much as
        # the error may have shrunk since, and so does a posterior that rests on few nodes.
        smooth = self._converges_fast()
        shrinkage, enough = (1 / 8, 2.6 ** self.prior.continuous.sum()) if smooth else (0.7, 1000)
        while len(rows) and self.layout.size(level) <= self._most_nodes(likelihood):
            nodes = self.nodes(level, 10 * MOST_NODES)
            finer, _, resolved, likeliest = sum_blocks(
                likelihood[rows].shared(nodes.theta), nodes.log_weight
            )
            best[rows] = nodes.z[likeliest]
            complete = self.layout.is_complete(level)
            with np.errstate(invalid="ignore"):
                change = np.abs(finer - value[rows])
            error[rows] = 0 if complete else np.maximum(change, shrinkage * last[rows])
            value[rows], last[rows] = finer, change
            settled = (error[rows] < tolerance) & (resolved > enough) & (finer > -np.inf) | complete
            rows = rows[~settled]
            level += 1
        return value, error, rows

    def best_fit(self, likelihood: Likelihood, level: int, tolerance: float = 1e-3) -> Array:
        most = min(likelihood.most_nodes // 4, 300 << level)
        starts = self.nodes(level, most if self.prior.continuous.any() else MOST_NODES)
        return best_fit(likelihood, self.prior, starts, tolerance)[0]

    def complexity(self, level: int) -> float:
        """FIA's penalty: (k/2) log(n/2 pi) + log of the integral of sqrt(det I)."""
        if not self.prior.axes:
            return 0.0
        if level not in self._complexity:
            log_volume = logsumexp(self._log_jeffreys(self.layout.nodes(level + 1, MOST_NODES)))
            self._complexity[level] = log_volume - len(self.prior.axes) / 2 * math.log(2 * math.pi)
        return self._complexity[level]

    def has_closed_form(self, likelihood: Likelihood) -> bool:
        return self._closed_form(likelihood) is not None or not self.prior.axes

    def levels_past(self, most_nodes: int, level: int) -> int:
        """How many levels, up to this one, are too fine for nodes that data sets share."""
        if self.model.jeffreys or not self.prior.continuous.any():
            return 0
        return sum(self.layout.size(lower) > most_nodes for lower in range(level + 1))

    def _converges_fast(self) -> bool:
        """Whether the nodes are a grid that soon holds every value of each stepped parameter."""
        pairs = zip(self.prior.axes.values(), self.prior.continuous, strict=True)
        whole = all(smooth or (isinstance(p, Integers) and p.count <= 128) for p, smooth in pairs)
        return whole and len(self.prior.axes) <= 3 and not self.layout.jumps.any()

    def _most_nodes(self, likelihood: Likelihood) -> int:
        if self.model.jeffreys or not self.prior.continuous.any():
            return 10 * MOST_NODES
        # Importance sampling would spend about this many on one data set.
        return max(likelihood.most_nodes, 25_000)

    def _closed_form(self, likelihood: Likelihood) -> Evidence | None:
        return None if self.model.jeffreys else likelihood.closed_form(self.prior)

    def _log_jeffreys(self, nodes: Nodes) -> Array:
        """Each node's share of the integral of sqrt(det I), with I for the whole design.

        The ruler's Jacobian J has J'J = I, and the integral is the same in z as in theta.
        """
        assert self.ruler is not None
        axes = len(self.prior.axes)
        step = 1e-4
        shifts = np.eye(axes)[:, None, None] * np.array([[0], [step]])
        theta, tilt = self.prior.from_normal(nodes.z[:, None] + shifts)
        jacobian = self.ruler(theta)[..., 0] / step
        _, log_determinant = np.linalg.slogdet(np.einsum("fan,fbn->nab", jacobian, jacobian))
        log_determinant[np.isinf(tilt).any(axis=(0, 2))] = -np.inf
        if len(jacobian) < axes or log_determinant.max() == -np.inf:
            raise Unidentified(
                f"model {self.model.name!r}: FIA and Jeffreys' prior need a design that pins down "
                f"all {axes} parameters, so at least that many distinct points"
            )
        return np.maximum(nodes.log_volume + log_determinant / 2, -700)
