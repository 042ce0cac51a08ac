"""The inner loops of a race among points."""

import numpy as np
from numba import float32

from tellapart.core.arrays import Array
from tellapart.core.compiling import compiled
from tellapart.core.vector_math import SAFE_MATH, unguarded_exp32

_LEAST_LOG_WEIGHT = -40
"""Relative to the greatest. The floor changes no sum, and keeps clear of subnormal numbers."""


@compiled(nogil=True, fastmath=SAFE_MATH)
def moments(own: Array, others: Array) -> Array:
    """[3, points, people], from log likelihoods [points, nodes, people] and [nodes, people].

    Over the nodes: the greatest sum of the two, and the totals of w and of w log w, where w is the
    likelihood relative to that. Nodes are few, so it is the loops over people that vectorise.
    """
    points, nodes, people = own.shape
    found = np.empty((3, points, people))
    top = np.empty(people, own.dtype)
    total, weighted = np.empty(people, np.float32), np.empty(people, np.float32)
    for point in range(points):
        for person in range(people):
            top[person], total[person], weighted[person] = -np.inf, 0, 0
        for node in range(nodes):
            for person in range(people):
                top[person] = max(top[person], own[point, node, person] + others[node, person])
        for node in range(nodes):
            for person in range(people):
                below = float32(own[point, node, person] + others[node, person] - top[person])
                below = max(below, float32(_LEAST_LOG_WEIGHT))
                weight = unguarded_exp32(below)
                total[person] += weight
                weighted[person] += weight * below
        for person in range(people):
            found[0, point, person] = top[person]
            found[1, point, person] = total[person]
            found[2, point, person] = weighted[person]
    return found


@compiled(nogil=True)
def bin_counts(chances: Array, uniforms: Array, noise: Array) -> Array:
    """[points, people, bins]: how often each bin comes up, given chances of that shape.

    A point takes the row of uniforms [..., people, trials] that `noise` names. They must be sorted.
    """
    points, people, bins = chances.shape
    counts = np.zeros(chances.shape, np.float32)
    for point in range(points):
        for person in range(people):
            at, cumulative = 0, chances[point, person, 0]
            for uniform in uniforms[noise[point], person]:
                while cumulative < uniform and at < bins - 1:
                    at += 1
                    cumulative += chances[point, person, at]
                counts[point, person, at] += 1
    return counts
