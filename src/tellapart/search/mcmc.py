"""Müller's method: sample designs with density proportional to U(d)^J.

The chains run on a surface that holds still: the exact one, or one from common random numbers.
Table 2 of Zhang and Lee (2010) draws the utility afresh at each step, and so has another target.
"""

from collections.abc import Callable

import numpy as np

from tellapart.core.arrays import Array
from tellapart.search.diagnostics import geweke_z, r_hat
from tellapart.search.found import Found, best_of, designs_at
from tellapart.search.grid import finest_levels, grid_steps
from tellapart.search.objective import Objective
from tellapart.search.starts import random_points
from tellapart.tasks.space import Space

CHAINS = 4
SHARPNESS = 50.0
"""The paper's J."""

Surface = Callable[[Array], Array]


def mcmc(objective: Objective, space: Space, sharpness: float = SHARPNESS) -> Found:
    space, rng = space.richest(), objective.generator()
    surface, steps = _still_surface(objective, space)
    draws, heights, acceptance = _chains(
        lambda x: sharpness * log_utility(surface(x)), space, steps, rng
    )
    # Sorted coordinates, since shuffling them would make any chain look mixed.
    traces = np.dstack([draws, heights])
    traces[..., space.unordered] = np.sort(traces[..., space.unordered])
    diagnostics = {
        "sharpness": sharpness,
        "chains": CHAINS,
        "steps": steps,
        "acceptance": acceptance,
        "r_hat": r_hat(traces),
        "geweke_z": geweke_z(heights).tolist(),
    }
    points = draws.reshape(-1, space.size)
    tops = np.unique(points[np.argsort(-heights.ravel())[:200]], axis=0)
    best = best_of(objective, space, list(rng.permutation(tops)[:16]))
    wanted = np.clip(8000 // objective.probes[0].size, 500, 4000)
    samples = designs_at(space, draws[:: max(1, len(points) // wanted)].reshape(-1, space.size))
    session = space.drawn_from(samples, objective.generator()) if samples else None
    return Found(space, best, samples, diagnostics, session)


def _chains(
    log_density: Surface, space: Space, steps: int, rng: np.random.Generator
) -> tuple[Array, Array, float]:
    """Metropolis draws [steps, chains, coordinates], their log densities, and the share accepted.

    The steps before 0 only tune the width of the proposals.
    """
    x = np.resize(random_points(space, CHAINS, rng) or space.natural_starts(), (CHAINS, space.size))
    height = log_density(x)
    width = 0.2
    moves = 0
    draws = np.empty((steps, *x.shape))
    heights = np.empty((steps, CHAINS))
    for step in range(-steps // 4, steps):
        proposal = propose(space, x, width, rng)
        proposed = log_density(proposal)
        accepted = np.log(rng.random(CHAINS)) < proposed - height
        x = np.where(accepted[:, None], proposal, x)
        height = np.where(accepted, proposed, height)
        x[:, space.unordered] = rng.permuted(x[:, space.unordered], axis=1)
        if step < 0:
            width = min(0.6, width * np.exp(0.1 * (accepted.mean() - 0.3)))
        else:
            draws[step], heights[step] = x, height
            moves += accepted.sum()
    return draws, heights, float(moves / (steps * CHAINS))


def log_utility(values: Array) -> Array:
    """A design that is ruled out ranks below one that is merely useless."""
    return np.where(values > -np.inf, np.log(np.maximum(values, 1e-300)), -1e4)


def propose(space: Space, x: Array, width: float, rng: np.random.Generator) -> Array:
    """A symmetric step from each point, reflected at the bounds. One in ten is a long one."""
    widths = np.where(rng.random((len(x), 1)) < 0.1, 0.5, width)
    moving = rng.random(x.shape) < 3 / space.size
    return np.abs((x + widths * moving * rng.standard_normal(x.shape) + 1) % 2 - 1)


def _still_surface(objective: Objective, space: Space) -> tuple[Surface, int]:
    """The utility at any points, and how many steps of the chains it can afford."""
    if objective.is_exact and objective.seconds < 1e-3:
        return lambda points: objective(space, points), objective.at_least(4000)
    if space.size <= 3:
        return _interpolated(objective, space), objective.at_least(4000)
    affordable = objective.allowance // (1 if objective.is_exact else 1000)
    steps = int(np.clip(affordable, objective.at_least(400), 2000))
    count = max(objective.least_rows, objective.allowance // (CHAINS * steps))

    def surface(points: Array) -> Array:
        return objective.sample([space.decode(x) for x in points], count, batch=1).mean(axis=1)

    return surface, steps


def _interpolated(objective: Objective, space: Space) -> Surface:
    from scipy.ndimage import map_coordinates

    most = objective.allowance if objective.is_exact else objective.allowance / 1000
    levels = max(7, finest_levels(space, most))
    steps = np.array(grid_steps(space, levels))
    count = max(objective.least_rows, objective.allowance // len(steps))
    values = np.maximum(objective(space, steps / (levels - 1), count), 0)
    everywhere = np.indices([levels] * space.size).reshape(space.size, -1).T
    everywhere[:, space.unordered] = np.sort(everywhere[:, space.unordered])
    table = np.zeros([levels] * space.size)
    table[tuple(steps.T)] = values
    table = table[tuple(everywhere.T)].reshape(table.shape)

    def surface(points: Array) -> Array:
        allowed = [space.decode(x) is not None for x in points]
        return np.where(allowed, map_coordinates(table, points.T * (levels - 1), order=1), -np.inf)

    return surface
