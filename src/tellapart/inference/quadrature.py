"""Posteriors on nodes that all the data sets share, which is quickest with few parameters."""

import math

import numpy as np

from tellapart.core.arrays import chunks
from tellapart.inference.belief import Belief
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import LOG_ZERO
from tellapart.inference.posterior import EXACT, QUADRATURE, Posterior

_CELLS_AT_ONCE = 2**21
"""Data sets times nodes."""
_SMOOTH_SHRINKAGE = 1 / 8
"""On a smooth integrand, the next level's error is at most this share of the last change."""
_ROUGH_SHRINKAGE = 0.7
"""The same where the integrand has steps, so that the error falls only as the spacing does."""
_NODES_ACROSS = 2.6
"""Effective nodes along each axis of a smooth posterior, below which agreement may be luck."""
_ROUGH_NODES = 1000
"""The same for a whole posterior that has steps."""


def on_shared_nodes(
    belief: Belief, likelihood: Likelihood, tolerance: float, most_nodes: int
) -> dict[int, Posterior]:
    """By row, the posteriors that settle on ever finer nodes, up to this many."""
    from tellapart.inference.sums import sum_blocks

    layout = belief.layout
    shrinkage = _ROUGH_SHRINKAGE
    enough: float = _ROUGH_NODES
    if layout.is_smooth:
        shrinkage = _SMOOTH_SHRINKAGE
        enough = _NODES_ACROSS ** belief.prior.continuous.sum()
    found = {}
    active = np.arange(len(likelihood))
    is_settled = np.zeros(len(likelihood), bool)
    value = np.full(len(likelihood), np.nan)
    last_change = np.full(len(likelihood), np.inf)
    level = 1
    while len(active) and layout.size(level) <= most_nodes:
        nodes = belief.nodes(level, most_nodes)
        is_complete = layout.is_complete(level)
        is_last = layout.size(level + 1) > most_nodes
        for piece in chunks(len(active), _CELLS_AT_ONCE / len(nodes.z)):
            rows = active[piece]
            fit = np.vstack(list(likelihood[rows].shared(nodes.theta)))
            sums = sum_blocks([fit], nodes.log_weight)
            with np.errstate(invalid="ignore"):
                change = np.abs(sums.log_evidence - value[rows])
            # Two levels can agree by chance, so the change before counts too.
            error = np.maximum(change, shrinkage * last_change[rows])
            value[rows] = sums.log_evidence
            last_change[rows] = change
            settled = (error < tolerance) & (sums.resolved > enough) | is_complete
            if is_last and not belief.has_density:
                settled |= sums.log_evidence == -math.inf
            is_settled[rows] = settled
            fits = np.maximum(fit[settled], LOG_ZERO, dtype=float)
            each = rows[settled].tolist(), fits, fits + nodes.log_weight, error[settled].tolist()
            for row, own, log_weight, own_error in zip(*each, strict=True):
                how = (EXACT, 0.0) if is_complete else (QUADRATURE, own_error)
                found[row] = Posterior(nodes.z, nodes.theta, own, log_weight, *how)
        active = np.flatnonzero(~is_settled)
        level += 1
    return found
