"""From a group's summed classifier scores to evidence that means what it says.

A small bias in one participant's score grows with the size of the group. So the sum is rescaled and
shifted to suit simulated groups of that size, and then checked on groups of other participants.
"""

import math
from dataclasses import dataclass

import numpy as np

from tellapart.core.arrays import Array
from tellapart.inference.weights import log_sum
from tellapart.scoring.network import log_loss

_FITTED = 10_000
"""Groups from each model."""
_FEWEST_ERRORS = 10
"""Odds can be checked only if about this many held-out groups would be wrong at them."""
_BANDS = (0.6, 0.75, 0.9, 0.99)
"""Edges of the reliability table, closer where decisions are made."""


@dataclass(frozen=True)
class Band:
    """Simulated groups whose leading model was given a similar probability."""

    stated: float
    """Their mean probability, with the models equally probable beforehand."""
    observed: float
    """The share of them in which that model was the true one."""
    se: float
    share: float
    """Of all the groups."""


@dataclass(frozen=True)
class Calibration:
    """A group's log evidence is `slope` times its summed score, plus the model's offset."""

    participants: int
    """The size of the group."""
    slope: float
    """Below 1 where summed scores would be overconfident."""
    offsets: dict[str, float]
    """By model."""
    simulated: int
    """Participants from each model who were grouped to fit this, and again to check it."""
    before: list[Band]
    """Bands of stated probability, with how often they came true, for the scores as summed."""
    after: list[Band]
    """The same once they are calibrated."""

    @property
    def limit(self) -> float:
        """The greatest log Bayes factor that the held-out groups could check."""
        return math.log(self.simulated / _FEWEST_ERRORS)

    def __call__(self, summed: Array) -> Array:
        """[models, groups]. No model lies further than the limit below the best."""
        log_evidence = self.slope * summed + np.array([*self.offsets.values()])[:, None]
        return np.maximum(log_evidence, log_evidence.max(axis=0) - self.limit)


class Groups:
    """Sums over simulated participants, each [generating models, columns, groups]."""

    def __init__(self, participants: Array, rng: np.random.Generator) -> None:
        self.count = participants.shape[-1]
        self._sums = {1: participants}
        self._rng = rng

    def __getitem__(self, size: int) -> Array:
        if size not in self._sums:
            power = 2 ** math.floor(math.log2(size - 1))  # The greatest that is below the size.
            larger = self[power]
            smaller = self[size - power]
            sums = larger + smaller.take(self._rng.permutation(self.count), axis=-1)
            if size != 2 * power:  # Powers of two are all that other sizes are made from.
                return sums
            self._sums[size] = sums
        return self._sums[size]

    def error(self, sd: Array | float, size: int) -> Array | float:
        """Of a mean over groups, who share participants: Hoeffding's bound for U-statistics."""
        return sd * math.sqrt(size / self.count)


def calibrate(names: list[str], fitting: Groups, checking: Groups, size: int) -> Calibration:
    """Platt (1999) scaling for groups of one size, fitted on some and checked on others."""
    models = len(names)
    slope, offsets = _fit(*_labelled(fitting[size][:, :models, :_FITTED]))
    summed, labels = _labelled(checking[size][:, :models])
    before = _bands(summed, labels, size)
    after = _bands(slope * summed + offsets[:, None], labels, size)
    by_name = dict(zip(names, offsets.tolist(), strict=True))
    return Calibration(size, slope, by_name, fitting.count, before, after)


def _labelled(sums: Array) -> tuple[Array, Array]:
    return np.hstack(list(sums)), np.repeat(np.arange(len(sums)), sums.shape[-1])


def _fit(summed: Array, labels: Array) -> tuple[float, Array]:
    """Logistic regression, with a weak ridge towards no change for groups that never overlap.

    The slope is at most 1: a sum is never made surer than the classifier left it.
    """
    from scipy.optimize import minimize

    truth = np.arange(len(summed))[:, None] == labels
    unchanged = np.eye(len(summed) + 1)[0]

    def loss(x: Array) -> tuple[float, Array]:
        scores = x[0] * summed + x[1:, None]
        residuals = np.exp(scores - log_sum(scores)) - truth
        shift = x - unchanged
        gradient = np.append(np.vdot(residuals, summed), residuals.sum(axis=1))
        return len(labels) * log_loss(scores, labels) + shift @ shift / 2, gradient + shift

    bounds = [(0, 1), *[(None, None)] * len(summed)]
    x = minimize(loss, unchanged, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(x[0]), x[1:] - x[1:].mean()


def _bands(scores: Array, labels: Array, size: int) -> list[Band]:
    stated = np.exp(scores.max(axis=0) - log_sum(scores))
    right = scores.argmax(axis=0) == labels
    band = np.searchsorted(_BANDS, stated)
    bands = []
    for members in (band == each for each in np.unique(band)):
        count = int(members.sum())
        observed = float(right[members].mean())
        se = min(0.5, math.sqrt((observed * (1 - observed) + 1 / count) * size / count))
        bands.append(Band(float(stated[members].mean()), observed, se, count / len(labels)))
    return bands
