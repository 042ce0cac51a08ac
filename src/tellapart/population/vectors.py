"""Loops over people, in a form that the compiler vectorises."""

import numpy as np

from tellapart.core.arrays import Array
from tellapart.population.group_updates import kernel


@kernel
def add_multiple(total: Array, factor: float, values: Array) -> None:
    for i in range(len(total)):
        total[i] += np.float32(factor) * values[i]


@kernel
def add_gram(gram: Array, rows: Array, count: int, length: int) -> None:
    """Add the sums of products of the first `count` rows, each up to `length`."""
    for j in range(count):
        for k in range(j + 1):
            one = rows[j]
            other = rows[k]
            total = np.float32(0)
            for i in range(length):
                total += one[i] * other[i]
            gram[j, k] += total
            gram[k, j] = gram[j, k]


@kernel
def random_start(pool: Array, length: int, rng: np.random.Generator) -> int:
    """Of a stretch of a shuffled pool, which costs far less than drawing so many numbers."""
    return int(rng.random() * (len(pool) - length))
