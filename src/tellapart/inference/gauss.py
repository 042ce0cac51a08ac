"""Gauss's rule for a normal prior, which needs fewer nodes than the midpoint rule for a mean.

Its nodes keep to where the prior has mass, so it is the worse rule for one unlikely data set.
"""

import math

import numpy as np

from tellapart.core.arrays import Array

Z = np.linspace(-6, 6, 801)
"""Points that stand for the standard normal prior."""
MOST_NODES = 40
"""More could lie nearer than two of those points."""
_ROOT_MASS = np.exp(-(Z**2) / 4) / np.linalg.norm(np.exp(-(Z**2) / 4))

_Recurrence = tuple[tuple[float, ...], tuple[float, ...], Array, Array]
"""The Jacobi matrix's diagonal and the entries below it, and the last two polynomials."""


class GaussRules:
    """Nodes in z and their weights, exact for polynomials in x of degree 2 count - 1.

    `x` is an increasing function of `Z`. The nodes are the eigenvalues of the Jacobi matrix of the
    orthogonal polynomials (Golub and Welsch 1969). Lanczos's recurrence gives that, and a rule with
    more nodes carries on from where the last one stopped.
    """

    def __init__(self, x: Array) -> None:
        self.x = x
        self._reached: _Recurrence = (), (0.0,), np.zeros(len(Z)), _ROOT_MASS

    def with_nodes(self, count: int) -> tuple[Array, Array]:
        diagonal, below, previous, current = self._reached
        while len(diagonal) < count:
            following = self.x * current - below[-1] * previous
            diagonal += (following.dot(current),)
            following -= diagonal[-1] * current
            below += (math.sqrt(following.dot(following)),)
            previous, current = current, following / below[-1]
        self._reached = diagonal, below, previous, current
        nodes, vectors = np.linalg.eigh(np.diag(diagonal[:count]) + np.diag(below[1:count], -1))
        return np.interp(nodes, self.x, Z), vectors[0] ** 2
