"""Gauss's rule for a normal prior, which needs fewer nodes than the midpoint rule for a mean.

Its nodes keep to where the prior has mass, so it is the worse rule for one unlikely data set.
"""

import numpy as np

from tellapart.core.arrays import Array

Z = np.linspace(-6, 6, 801)
"""Points that stand for the standard normal prior."""
MOST_NODES = 40
"""More could lie nearer than two of those points."""
_ROOT_MASS = np.exp(-(Z**2) / 4) / np.linalg.norm(np.exp(-(Z**2) / 4))


def gauss_rule(x: Array, count: int) -> tuple[Array, Array]:
    """Nodes in z and their weights, exact for polynomials in x of degree 2 count - 1.

    `x` is an increasing function of `Z`. The nodes are the eigenvalues of the
    Jacobi matrix of the orthogonal polynomials (Golub and Welsch 1969), which Lanczos's
    recurrence gives.
    """
    jacobi = np.zeros((count + 1, count + 1))
    previous, current = np.zeros(len(Z)), _ROOT_MASS
    for k in range(count):
        following = x * current - jacobi[k, k - 1] * previous
        jacobi[k, k] = following @ current
        following -= jacobi[k, k] * current
        jacobi[k + 1, k] = np.sqrt(following @ following)
        previous, current = current, following / jacobi[k + 1, k]
    nodes, vectors = np.linalg.eigh(jacobi[:count, :count])
    return np.interp(nodes, x, Z), vectors[0] ** 2
