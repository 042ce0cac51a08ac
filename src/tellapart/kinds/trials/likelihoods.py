"""The likelihood of independent trials, from their sufficient statistics."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import LinearLikelihood
from tellapart.kinds.trials.predictions import likelihood_terms, predict
from tellapart.models.model import Model
from tellapart.responses.compiled import compiled_binary
from tellapart.responses.exponential import ExponentialFamily
from tellapart.responses.response import Prediction, Responses

_MOST_TRIALS_IN_SINGLE = 5000
"""Binary trials, over which single precision errs by under 0.001."""
_MOST_SETS_IN_DOUBLE = 100
"""So few data sets take no time in any precision."""


def likelihoods(
    models: Sequence[Model], response: ExponentialFamily, data: Responses
) -> list[Likelihood]:
    statistics = response.statistics(data.values, data.trials)
    short = response.is_binary and data.trials.sum(axis=1).max() <= _MOST_TRIALS_IN_SINGLE
    single = short and len(data) > _MOST_SETS_IN_DOUBLE and allow_single(models)
    precision = np.float32 if single else np.float64
    unused = np.count_nonzero(statistics, axis=0) == 0
    terms = [_Terms(model, response, data, unused) for model in models]
    general = [LinearLikelihood(statistics, x, data.constant, precision, x.key) for x in terms]
    if not response.is_binary:
        return [*general]
    return [compiled_binary(x, m.form, data.points) for x, m in zip(general, models, strict=True)]


def allow_single(models: Sequence[Model]) -> bool:
    """Single precision is twice as fast, and errs by about 1e-7 for each trial.

    That would break exact ties, which only models with no continuous parameter meet.
    """
    return any(model.prior.continuous.any() for model in models)


@dataclass
class _Terms:
    """A likelihood's terms. Precision is checked on first use, as a squared error needs none."""

    model: Model
    response: ExponentialFamily
    data: Responses
    unused: Array
    """Which statistics are 0 in every data set."""
    checked: bool = False

    @property
    def key(self) -> Hashable:
        arrays = *self.data.points.values(), self.unused
        return id(self.model), id(self.response), *(each.tobytes() for each in arrays)

    def __call__(self, theta: Parameters) -> Array:
        if not self.checked:
            self.response.require_digits(self.model.name, self.data, self._typical)
            self.checked = True
        return likelihood_terms(self.model, self.response, self.data.points, theta, self.unused)

    def _typical(self) -> Prediction:
        theta, _ = self.model.prior.from_normal(np.zeros((1, len(self.model.prior.axes))))
        return predict(self.model, self.response, self.data.points, theta)
