"""The inner loop of every numerical evidence: a log-sum-exp over nodes, with two more moments."""

import numpy as np
from numba import float32, njit

from tellapart.core.arrays import Array
from tellapart.core.vector_math import exp32
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import LOG_ZERO, restore_zeros
from tellapart.inference.nodes import Nodes


def sum_over(nodes: Nodes, likelihood: Likelihood) -> tuple[Array, Array, Array]:
    """Each data set's log evidence, its gain, and its posterior's effective number of nodes."""
    parts = []
    for block in likelihood.shared(nodes.theta):
        log_weight = nodes.log_weight.astype(block.dtype)
        log_joint = np.add(block, log_weight, order="C")
        top = np.maximum(log_joint.max(axis=1), LOG_ZERO)
        parts.append(np.vstack([top, _moments(log_joint, top, log_weight)]))
    top, total, weighted, squares = np.hstack(parts)
    total = np.maximum(total, 1.0)
    gain = weighted / total - np.log(total)
    return restore_zeros(top + np.log(total)), gain, total**2 / np.maximum(squares, 1.0)


@njit(cache=True, nogil=True, fastmath=True)
def _moments(log_joint: Array, top: Array, log_weight: Array) -> Array:
    moments = np.zeros((3, len(top)))
    for row in range(len(top)):
        values, highest = log_joint[row], top[row]
        total = weighted = squares = float32(0)
        for node in range(len(values)):
            relative = max(float32(values[node] - highest), float32(-40))
            weight = exp32(relative)
            total += weight
            weighted += weight * (relative - float32(log_weight[node]))
            squares += weight * weight
        moments[0, row], moments[1, row], moments[2, row] = total, weighted, squares
    return moments
