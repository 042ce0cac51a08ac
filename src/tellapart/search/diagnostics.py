"""Whether Markov chains have converged."""

import numpy as np

from tellapart.core.arrays import Array


def r_hat(draws: Array) -> float:
    """The greatest split R-hat over the quantities in [steps, chains, quantities]."""
    half = len(draws) // 2
    halves = np.concatenate([draws[:half], draws[-half:]], axis=1)
    within = halves.var(axis=0, ddof=1).mean(axis=0)
    between = halves.mean(axis=0).var(0, ddof=1)
    return float(np.sqrt((half - 1) / half + between / np.maximum(within, 1e-24)).max())


def geweke_z(draws: Array) -> Array:
    """For each chain in [steps, chains], its first tenth's mean against its last half's."""
    early, late = draws[: len(draws) // 10], draws[len(draws) // 2 :]
    error = np.sqrt(_long_run_variance(late) * (1 / len(early) + 1 / len(late)))
    return (early.mean(axis=0) - late.mean(axis=0)) / np.maximum(error, 1e-12)


def _long_run_variance(draws: Array) -> Array:
    """The spectral density at zero, from the means of 20 batches."""
    size = len(draws) // 20
    return size * draws[: 20 * size].reshape(20, size, -1).mean(axis=1).var(axis=0, ddof=1)
