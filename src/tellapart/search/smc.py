"""Sequential Monte Carlo with annealing (Amzal, Bois, Parent and Robert 2006).

A population of designs is reweighted, resampled and moved while J in U(d)^J rises.
"""

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.randomness import systematic
from tellapart.inference.weights import effective_size, relative
from tellapart.search.found import Found, best_of, designs_at
from tellapart.search.mcmc import log_utility, propose
from tellapart.search.objective import Objective
from tellapart.search.starts import random_points
from tellapart.tasks.space import Space

STAGES = 16


def smc(objective: Objective, space: Space) -> Found:
    space, rng = space.richest(), objective.generator()
    size, moves, count = _sizes(objective)
    x = np.array(random_points(space, size, rng) or space.natural_starts())
    values = objective(space, x, count)
    sharpness = 0.0
    width = 0.2
    history = []
    for _ in range(STAGES):
        rise = _next_rise(log_utility(values), limit=10 + sharpness)
        survivors = systematic(relative(rise * log_utility(values)), size, rng.random())
        x = x[survivors]
        sharpness = sharpness + rise
        for _ in range(moves):
            # Both sides are scored together, so that noise in a simulation mostly cancels.
            proposal = propose(space, x, width, rng)
            values, proposed = objective(space, np.vstack([x, proposal]), count).reshape(2, -1)
            gain = sharpness * (log_utility(proposed) - log_utility(values))
            accepted = np.log(rng.random(size)) < gain
            x = np.where(accepted[:, None], proposal, x)
            values = np.where(accepted, proposed, values)
            width = np.clip(width * np.exp(accepted.mean() - 0.35), 0.005, 0.4)
        history.append({"sharpness": sharpness, "mean": values.mean(), "best": values.max()})
    best = best_of(objective, space, list(x[np.argsort(-values)[:16]]))
    stages = [{key: float(value) for key, value in stage.items()} for stage in history]
    return Found(space, best, designs_at(space, x), {"particles": size, "stages": stages})


def _sizes(objective: Objective) -> tuple[int, int, int]:
    """Particles, moves at each stage, and simulated rows for each score."""
    if objective.is_exact:
        return int(np.clip(objective.allowance // STAGES, objective.at_least(48), 200)), 2, 1
    size = objective.at_least(24)
    return size, 1, max(objective.least_rows, int(0.7 * objective.allowance / (STAGES * 2 * size)))


def _next_rise(heights: Array, limit: float) -> float:
    """The greatest rise in J that leaves the population worth two thirds of its size."""
    rises = limit * 0.7 ** np.arange(30)
    gentle = effective_size(rises[:, None] * heights) > len(heights) * 2 / 3
    return float(rises[gentle.argmax() if gentle.any() else -1])
