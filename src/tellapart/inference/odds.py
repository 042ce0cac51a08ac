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


def log_bayes_factor(log_evidence: Array, probabilities: Array, model: int) -> Array:
    """A model's evidence over its rivals', averaged by their prior probabilities."""
    rivals = [m for m in np.flatnonzero(probabilities) if m != model]
    shares = probabilities[rivals] / probabilities[rivals].sum()
    against = log_sum((log_evidence[rivals].T + np.log(shares)).T)
    with np.errstate(invalid="ignore"):
        return np.where(log_evidence[model] == against, 0.0, log_evidence[model] - against)
