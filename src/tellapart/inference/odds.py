"""From the models' evidence to their probabilities and Bayes factors."""

import numpy as np

from tellapart.core.arrays import Array
from tellapart.inference.weights import log_sum


def log_posterior(log_evidence: Array, probabilities: Array) -> Array:
    """[models, ...]. Data that every model rules out leave the prior as it was."""
    with np.errstate(divide="ignore"):
        log_prior = np.log(probabilities).reshape(-1, *[1] * (log_evidence.ndim - 1))
    joint = log_evidence + log_prior.astype(log_evidence.dtype)
    if joint.min() == -np.inf:
        joint = np.where(joint.max(axis=0) > -np.inf, joint, log_prior)
    return joint - log_sum(joint)


def log_bayes_factors(log_evidence: Array, probabilities: Array) -> Array:
    """Each model's evidence over its rivals', averaged by their prior probabilities.

    Both are [models, rows]. A model that has no rival gets NaN.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        if len(probabilities) == 2 and probabilities.all():
            against = log_evidence[::-1]
        else:
            rivals = _sums_of_the_rest(log_evidence + np.log(probabilities)[:, None])
            against = rivals - np.log((1 - np.eye(len(probabilities))) @ probabilities)[:, None]
        return np.where(log_evidence == against, 0.0, log_evidence - against)


def _sums_of_the_rest(logs: Array) -> Array:
    """Subtracting a term from the total keeps its digits, unless that term is the greatest."""
    greatest = np.arange(len(logs))[:, None] == logs.argmax(axis=0)
    top = logs.max(axis=0)
    shares = np.exp(np.fmax(logs - top, -80))
    return np.where(
        greatest,
        log_sum(np.where(greatest, -np.inf, logs)),
        top + np.log(shares.sum(axis=0) - shares),
    )
