"""One data set's posterior under one model, as weighted points."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from tellapart.core.arrays import Array, Parameters
from tellapart.core.randomness import systematic
from tellapart.inference.linear import LOG_ZERO, RULED_OUT

METHODS = EXACT, QUADRATURE, SAMPLING = "exact", "quadrature", "importance sampling"
"""How a posterior was found, from the surest to the least sure."""

INTERVAL = 0.025, 0.975
"""The quantiles that bound every reported interval."""

BLOCKS = 16
"""Stretches of a sample whose scatter shows the error of its sum."""
_DISAGREEMENT = 3
"""Standard errors between two samples' log evidence, past which one has missed something."""
_LEAST_LOG_WEIGHT = -200
"""Relative to the greatest. The floor spares exp its slow path for results that underflow."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """Points in the parameters, with weights that sum to the evidence."""

    z: Array
    """[points, axes]: the points on the scale on which the prior is standard normal."""
    theta: Parameters
    log_likelihood: Array
    log_weight: Array
    method: str
    known_error: float | None = None
    """The error of the log evidence, if the weights themselves cannot show it."""

    def __len__(self) -> int:
        return len(self.z)

    @cached_property
    def _normalised(self) -> tuple[Array, float]:
        top = float(self.log_weight.max())
        weight = np.exp(np.maximum(self.log_weight - top, _LEAST_LOG_WEIGHT))
        total = weight.sum()
        return weight / total, top + math.log(total) if top > RULED_OUT else -math.inf

    @property
    def weight(self) -> Array:
        """The weights, scaled to sum to one."""
        return self._normalised[0]

    @property
    def log_evidence(self) -> float:
        return self._normalised[1]

    @property
    def is_ruled_out(self) -> bool:
        """Whether the data are impossible at every point."""
        return self.log_evidence == -math.inf

    @cached_property
    def error(self) -> float:
        """Of the log evidence. Each block of a lattice is a coarser lattice, so this errs high."""
        if self.is_ruled_out:
            return 0.0
        if self.known_error is not None:
            return self.known_error
        shares = self.weight.reshape(BLOCKS, -1).sum(axis=1)
        return float(shares.std(ddof=1) * math.sqrt(BLOCKS))

    @property
    def effective_size(self) -> float:
        return 1 / float(self.weight @ self.weight)

    @property
    def gain(self) -> float:
        """Its divergence from the prior, which is minus the log of the share that it fills."""
        return float(self.weight @ self.log_likelihood) - self.log_evidence

    @property
    def likeliest(self) -> Array:
        """The z of the point under which the data are likeliest."""
        allowed = self.log_weight - self.log_likelihood > LOG_ZERO / 2
        return self.z[np.where(allowed, self.log_likelihood, -np.inf).argmax()]

    def is_better_than(self, other: "Posterior") -> bool:
        """A sample that misses a mode has too little evidence, however small its own error is."""
        if other.is_ruled_out or self.exceeds(other):
            return True
        return self.error < other.error and not other.exceeds(self)

    def exceeds(self, other: "Posterior") -> bool:
        """Whether it has more evidence than their errors can explain."""
        margin = _DISAGREEMENT * math.hypot(self.error, other.error)
        return self.log_evidence > other.log_evidence + margin

    def mean(self, name: str) -> float:
        return float(self.weight @ self.theta[name])

    def sd(self, name: str) -> float:
        return math.sqrt(self.weight @ (self.theta[name] - self.mean(name)) ** 2)

    def summary(self, name: str) -> dict[str, float]:
        """`mean` with its numerical `se`, `sd`, `median`, and the interval `low` to `high`."""
        values = self.theta[name]
        order = np.argsort(values)
        ranks = np.searchsorted(np.cumsum(self.weight[order]), [0.5, *INTERVAL])
        median, low, high = values[order[ranks]].tolist()
        sd = self.sd(name)
        se = 0.0 if self.method == EXACT else sd / math.sqrt(self.effective_size)
        moments = {"mean": self.mean(name), "se": se, "sd": sd}
        return moments | {"median": median, "low": low, "high": high}

    def draws(
        self, count: int, rng: np.random.Generator, order: Array | None = None
    ) -> "Posterior":
        """Equally weighted points in random order, with the same evidence and error.

        They are picked evenly along the points as they stand, or along this `order` of them.
        """
        if order is None:
            order = np.arange(len(self))
        picks = rng.permutation(order[systematic(self.weight[order], count, rng.random())])
        share = max(self.log_evidence - math.log(count), LOG_ZERO)
        return self.at(picks, np.full(count, share), self.error)

    def at(self, picks: Array, log_weight: Array, known_error: float | None = None) -> "Posterior":
        """These of its points, with new weights."""
        theta = {name: values[picks] for name, values in self.theta.items()}
        fit = self.log_likelihood[picks]
        return Posterior(
            self.z.take(picks, axis=0), theta, fit, log_weight, self.method, known_error
        )

    def pooled(self, other: "Posterior") -> "Posterior":
        """With an independent sample of the same posterior. Each counts as its number of points."""
        shares = np.array([len(self), len(other)]) / (len(self) + len(other))
        return self._beside(other, np.log(shares), shares)

    def joined(self, other: "Posterior") -> "Posterior":
        """With an independent sample of another part of the posterior, whose evidence adds."""
        shares = softmax([logsumexp(self.log_weight), logsumexp(other.log_weight)])
        return self._beside(other, np.zeros(2), shares)

    def _beside(self, other: "Posterior", log_factors: Array, shares: Array) -> "Posterior":
        """Both sets of points. Their weights take these factors, and their errors these shares."""
        both = self, other
        return Posterior(
            np.concatenate([each.z for each in both]),
            {name: np.concatenate([each.theta[name] for each in both]) for name in self.theta},
            np.concatenate([each.log_likelihood for each in both]),
            np.append(self.log_weight + log_factors[0], other.log_weight + log_factors[1]),
            self.method,
            math.hypot(*shares * [self.error, other.error]),
        )

    def updated(self, log_likelihood: Array) -> "Posterior":
        """By Bayes' rule, with further data that have this log likelihood at each point."""
        # Only a list of every value stays exact. Resampled points say nothing of their error.
        is_resampled = self.method != EXACT and self.known_error is not None
        return replace(
            self,
            log_likelihood=self.log_likelihood + log_likelihood,
            log_weight=self.log_weight + log_likelihood,
            known_error=math.inf if is_resampled else self.known_error,
        )
