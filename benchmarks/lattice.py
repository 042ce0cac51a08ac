"""Find the steps of `even_points`, and set the errors of its points beside other ones.

python benchmarks/lattice.py [steps] [errors]
"""

import sys

import numpy as np
from scipy import stats
from scipy.special import ndtri

from tellapart.core.randomness import even_points

AXES, TRIES = 16, 20_000
COUNTS = 2 ** np.arange(3, 17)
IMPORTANCE = 0.35  # Of each further axis that an integrand's term involves.


def squared_errors(kernel):
    """Of each of COUNTS successive points, from the kernel between two at each distance apart."""
    distance = np.arange(len(kernel))
    plain, weighted = (
        np.cumsum(each)[COUNTS - 1] for each in (kernel - 1, distance * (kernel - 1))
    )
    return (2 * (COUNTS * plain - weighted) - COUNTS * (kernel[0] - 1)) / COUNTS**2


def with_axis(kernel, step):
    """The kernel of a weighted Korobov space, with one more axis."""
    x = np.arange(len(kernel)) * step
    x -= np.floor(x)
    return kernel * (1 + IMPORTANCE * (6 * x * (x - 1) + 1))


def badness(kernel):
    """The usual error over all the counts, and the worst one against the usual rate."""
    errors = squared_errors(kernel)
    return np.log(errors).mean() + np.log(errors * COUNTS**1.5).max() / 2


def steps():
    """One axis at a time, from the golden ratio."""
    rng = np.random.default_rng(0)
    found = [round((5**0.5 - 1) / 2, 12)]
    kernel = np.ones(COUNTS[-1])
    while len(found) < AXES:
        kernel = with_axis(kernel, found[-1])
        tried = rng.random(TRIES).round(12).tolist()
        found.append(min(tried, key=lambda step: badness(with_axis(kernel, step))))
    print(found)


def error(cube, count):
    """The rms relative error of the masses of random normal densities, from `count` points."""
    rng = np.random.default_rng(0)
    axes = cube.shape[1]
    z = ndtri(cube)
    errors = []
    for _ in range(30):
        root = 0.8 * np.eye(axes) + rng.normal(0, 0.1 / axes**0.5, (axes, axes))
        target = stats.multivariate_normal(rng.normal(0, 0.5 / axes**0.5, axes), root @ root.T)
        weight = target.pdf(z) / stats.norm.pdf(z).prod(axis=1)
        errors.append(weight.reshape(-1, count).mean(axis=1) - 1)
    return np.sqrt(np.mean(np.square(errors)))


def errors(most=2**15):
    print("| Axes | Points | Ours | Sobol's | Random |\n|---|---|---|---|---|")
    for axes in (2, 3, 4, 5, 7, 10):
        sobol = stats.qmc.Sobol(axes, seed=0).random(most)
        cubes = even_points(most, axes), sobol, np.random.default_rng(0).random((most, axes))
        for count in (256, 4096):
            cells = " | ".join(f"{error(cube, count):.2g}" for cube in cubes)
            print(f"| {axes} | {count} | {cells} |")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["errors"]:
        {"steps": steps, "errors": errors}[part]()
