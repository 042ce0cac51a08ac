"""What is believed about one model's parameters: it gives draws, evidence and best fits."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import logsumexp

from tellapart.core.arrays import Array, Parameters
from tellapart.core.errors import TellapartError
from tellapart.inference import laplace, quick
from tellapart.inference.fit import best_fit
from tellapart.inference.importance import Weighed
from tellapart.inference.likelihood import Evidence, Likelihood
from tellapart.inference.node_density import FisherDistance
from tellapart.inference.nodes import Layout, Nodes
from tellapart.inference.nuisance import GivenInterest, nuisance_prior
from tellapart.inference.thoroughness import Thoroughness, samples
from tellapart.models.model import Model

if TYPE_CHECKING:
    from tellapart.inference.sums import Sums

MOST_NODES = 60_000
_LEAST_UNSAMPLED = 1500
"""A prior that cannot be sampled may have so many nodes, whatever they cost."""
_SCREENING_PART, _NODES_A_ROW = 8, 32
_LEAST_SCREENING = 1000
"""Shared nodes that find the broad posteriors: few enough to cost a small part of sampling."""
_PILOT_ROWS = 24
"""If none of so many data sets has a broad posterior, the rest are not screened."""
_RESOLVED = 0.25
"""A posterior is broad if its effective nodes are this share of the points that it would get."""
_POINTS_AN_AXIS, _ADAPTED_POINTS_AN_AXIS = 8, 32
_POINTS_A_START = 32
"""Of importance sampling, each doubled for each level past the shared nodes."""
_STARTS = 300
"""Nodes at level 0, from the best of which a fit starts."""


class Unidentified(TellapartError):
    """A design cannot pin down a model's parameters, so its Fisher information is singular."""


class Belief:
    """A model's prior, with nodes laid out for the designs whose Fisher distance it is given."""

    has_density = True
    """Whether the prior has one between the nodes, so that it can be sampled."""
    starts = 0
    """Of each sample's proposal, where a pilot has shown that quick ones miss too much."""
    missed = 0.0
    """The share of a posterior that they still miss, if no number of starts was enough."""

    def __init__(self, model: Model, fisher_distance: FisherDistance | None) -> None:
        self.model, self.prior = model, model.prior
        self.fisher_distance = fisher_distance
        self._nodes: dict[tuple[int, int], Nodes] = {}
        self._gauss_nodes: dict[int, Nodes] = {}
        self._complexity: dict[int, float] = {}

    def __getstate__(self) -> dict[str, Any]:
        # Workers rebuild the nodes faster than they could receive them.
        return {**self.__dict__, "_nodes": {}, "_gauss_nodes": {}}

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.prior, self.fisher_distance, follow_prior=self.has_density)

    def nodes(self, level: int, most: int = MOST_NODES) -> Nodes:
        key = level, min(most, self.layout.size(level))
        if key not in self._nodes:
            self._nodes[key] = self._weighted(self.layout.nodes(*key))
        return self._nodes[key]

    def nodes_for_a_mean(self, level: int) -> Nodes:
        """For a mean over data sets from this belief, in which the rare ones hardly count."""
        if not (self.has_density and self.layout.suits_gauss(level)):
            return self.nodes(level)
        if level not in self._gauss_nodes:
            self._gauss_nodes[level] = self.layout.gauss_nodes(level)
        return self._gauss_nodes[level]

    @property
    def needs_nodes(self) -> bool:
        """Whether sampling cannot stand in for shared nodes, however many those must be."""
        return not (self.has_density and self.prior.continuous.any())

    def draw(self, count: int, rng: np.random.Generator) -> Parameters:
        return self.prior.draw(count, rng)

    def evidence(self, likelihood: Likelihood, level: int) -> Evidence:
        """Quick evidence for many data sets. Comparing two levels shows the error of a mean."""
        if (known := self.closed_form(likelihood)) is not None:
            return known
        if excess := self.levels_past(likelihood.most_nodes, level):
            return self._sampled(likelihood, level, excess)
        most = max(likelihood.most_nodes, _LEAST_UNSAMPLED)
        return Evidence(*self._sums(likelihood, level, most)[:2])

    def _sums(self, likelihood: Likelihood, level: int, most: int) -> "Sums":
        from tellapart.inference.sums import sum_blocks

        nodes = self.nodes(level, most)
        return sum_blocks(likelihood.shared(nodes.theta), nodes.log_weight)

    def _sampled(self, likelihood: Likelihood, level: int, excess: int) -> Evidence:
        """Broad posteriors stay on shared nodes, since they are the least like a normal one."""
        found = np.empty((2, len(likelihood)))
        narrow = np.arange(len(likelihood))
        points = self._points(likelihood, excess)
        most = min(likelihood.most_nodes // _SCREENING_PART, _NODES_A_ROW * len(likelihood))
        if most >= _LEAST_SCREENING:
            most = min(2 ** (round(math.log2(most)) + excess - 1), likelihood.most_nodes)
            few = likelihood[narrow[:: math.ceil(len(narrow) / _PILOT_ROWS)]]
            if self._sums(few, level, most).resolved.max() >= _RESOLVED * points:
                sums = self._sums(likelihood, level, most)
                found[:] = sums.log_evidence, sums.gain
                narrow = np.flatnonzero(sums.resolved < _RESOLVED * points)
        if len(narrow):
            own = likelihood if len(narrow) == len(likelihood) else likelihood[narrow]
            found[:, narrow] = quick.evidence_of(self._samples(own, points), len(own))
        return Evidence(*found)

    def _samples(self, likelihood: Likelihood, points: int) -> Iterator[tuple[Array, Weighed]]:
        rng = np.random.default_rng(points)
        if not self.starts:
            return quick.quick_samples(likelihood, self.prior, self.nodes, points, rng)
        found = samples(likelihood, self.prior, self.nodes, Thoroughness(self.starts, points), rng)
        return ((rows, sample) for rows, sample, _ in found)

    def evidence_given(self, likelihood: Likelihood, truth: Parameters, level: int) -> Array:
        """log p(y | phi), for each data set's own true values phi of the parameters of interest."""
        inner = self._of_nuisance
        given = GivenInterest(likelihood, truth, self.prior, inner.prior)
        found = inner.evidence(given, level).log_evidence
        if self.prior.constraint or self.prior.correlations:
            mass = inner.evidence(replace(given, likelihood=None), level).log_evidence
            found = found - np.where(np.isfinite(found), mass, 0)
        if (missed := np.flatnonzero(~np.isfinite(found))).size:
            # The nuisance parameters have so little room that the nodes fell outside it.
            own = {name: values[missed, None] for name, values in truth.items()}
            found[missed] = likelihood[missed].paired(own)[:, 0]
        return found

    @cached_property
    def _of_nuisance(self) -> "Belief":
        prior = nuisance_prior(self.prior, self.model.nuisance)
        # Without the constraint, the nodes' survey could meet values that a model must not see.
        distance = None if self.prior.constraint else self.fisher_distance
        return Belief(replace(self.model, prior=prior), distance)

    def best_fit(self, likelihood: Likelihood, level: int, tolerance: float = 1e-3) -> Array:
        most = min(max(likelihood.most_nodes // 4, laplace.STARTS), _STARTS * 2**level)
        starts = self.nodes(level, most if self.prior.continuous.any() else MOST_NODES)
        return best_fit(likelihood, self.prior, starts, tolerance)[0]

    def complexity(self, level: int) -> float:
        """FIA's penalty: (k/2) log(n/2 pi) + log of the integral of sqrt(det I)."""
        if not self.prior.axes:
            return 0.0
        if level not in self._complexity:
            log_volume = logsumexp(
                self._log_fisher_volume(self.layout.nodes(level + 1, MOST_NODES))
            )
            self._complexity[level] = log_volume - len(self.prior.axes) / 2 * math.log(2 * math.pi)
        return self._complexity[level]

    def has_closed_form(self, likelihood: Likelihood) -> bool:
        return self.closed_form(likelihood) is not None or not self.prior.axes

    def levels_past(self, most_nodes: int, level: int) -> int:
        """How many levels, up to this one, are too fine for nodes that data sets share."""
        if self.needs_nodes:
            return 0
        return sum(self.layout.size(lower) > most_nodes for lower in range(level + 1))

    def own_nodes(self, likelihood: Likelihood, excess: int) -> int:
        """About how many likelihoods a data set needs, so many levels past the shared nodes."""
        axes = len(self.prior.axes)
        finding = quick.proposal_cost(likelihood, axes)
        if self.starts:
            finding = self.starts * quick.ADAPTING_AN_AXIS * axes
        return finding + self._points(likelihood, excess)

    def closed_form(self, likelihood: Likelihood) -> Evidence | None:
        return likelihood.closed_form(self.prior)

    def _points(self, likelihood: Likelihood, excess: int) -> int:
        if self.starts:
            return _POINTS_A_START * (self.starts + 1) * 2**excess
        each = _POINTS_AN_AXIS if likelihood.is_near_normal else _ADAPTED_POINTS_AN_AXIS
        return each * len(self.prior.axes) * 2**excess

    def _weighted(self, nodes: Nodes) -> Nodes:
        return nodes

    def _log_fisher_volume(self, nodes: Nodes) -> Array:
        """Each node's share of the integral of sqrt(det I), with I for the whole design.

        The distance's Jacobian J has J'J = I, and the integral is the same in z as in theta.
        """
        assert self.fisher_distance is not None
        axes = len(self.prior.axes)
        step = 1e-4
        shifts = np.eye(axes)[:, None, None] * np.array([[0], [step]])
        theta, tilt = self.prior.from_normal(nodes.z[:, None] + shifts)
        jacobian = self.fisher_distance(theta)[..., 0] / step
        _, log_determinant = np.linalg.slogdet(np.einsum("fan,fbn->nab", jacobian, jacobian))
        log_determinant[np.isinf(tilt).any(axis=(0, 2))] = -np.inf
        if len(jacobian) < axes or log_determinant.max() == -np.inf:
            raise Unidentified(
                f"model {self.model.name!r}: FIA and Jeffreys' prior need a design that pins down "
                f"all {axes} parameters, so at least that many distinct points"
            )
        return np.maximum(nodes.log_volume + log_determinant / 2, -700)
