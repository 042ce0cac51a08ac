"""Improving a design by small steps, and choosing among a few."""

import math
from collections.abc import Sequence
from itertools import islice, product

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.search.objective import Objective
from tellapart.tasks.space import Space


def race(
    objective: Objective, space: Space, points: Sequence[Array], share: float, keep: int = 1
) -> list[Array]:
    """The best few points, best first. Where scores are noisy the field is halved in rounds."""
    field = np.array(points)
    totals = np.zeros(len(points))
    rounds = 1 if objective.is_exact else max(1, math.ceil(math.log2(len(points) / keep)))
    for _ in range(rounds):
        count = max(objective.least_rows, int(share * objective.allowance / (rounds * len(field))))
        totals = totals + count * objective(space, field, count)
        order = np.argsort(-totals, kind="stable")[: max(keep, (len(field) + 1) // 2)]
        field, totals = field[order], totals[order]
    return list(field[:keep])


def polish(objective: Objective, space: Space, x: Array, share: float) -> Array:
    """Climb to the top of this hill and, where scores are exact, of any higher one in sight."""
    if not objective.is_exact:
        return stochastic_ascent(objective, space, x, share)
    limit = objective.spent + objective.allowance
    while True:
        x = pattern_search(objective, space, x, 1 / 32, 1 / 64)
        moved = exchange(objective, space, x, share) if len(space.units) > 1 else x
        if (moved == x).all() or objective.spent > limit:
            return pattern_search(objective, space, moved, 1 / 128, 1 / 2048)
        x = moved


def pattern_search(
    objective: Objective, space: Space, x: Array, step: float, finest: float
) -> Array:
    """Hooke and Jeeves' search. It needs no gradient, so steps, bounds and rules are no trouble."""
    value = objective(space, [x])[0]
    limit = objective.spent + 4 * objective.allowance
    while step >= finest and objective.spent < limit and value > -math.inf:
        ahead, better = _explore(objective, space, x, value, step)
        if better <= value + 1e-9 * abs(value):
            step /= 2
        while better > value + 1e-9 * abs(value) and objective.spent < limit:
            leap = np.clip(2 * ahead - x, 0, 1)
            x = ahead
            value = better
            ahead, better = _explore(objective, space, leap, objective(space, [leap])[0], step)
    return x


def _explore(
    objective: Objective, space: Space, x: Array, value: float, step: float
) -> tuple[Array, float]:
    for coordinate, move in enumerate(step * np.eye(space.size)):
        for there in (np.clip(x + move, 0, 1), np.clip(x - move, 0, 1)):
            tries = [there] if space.decode(there) else _around(space, there, coordinate, step)
            if tries and (found := objective(space, tries)).max() > value:
                x = tries[found.argmax()]
                value = found.max()
                break
    return x, value


def _around(space: Space, x: Array, coordinate: int, step: float) -> list[Array]:
    """Ways to slide along a constraint: another variable of the same point gives way."""
    partners = [i for unit in space.units if coordinate in unit for i in unit if i != coordinate]
    tries = []
    for partner, way in product(partners, (step, -step)):
        options = (
            _with(x, partner, np.clip(x[partner] + k * way, 0, 1)) for k in 2.0 ** np.arange(-3, 4)
        )
        tries += list(islice(filter(space.decode, options), 1))
    return tries


def stochastic_ascent(objective: Objective, space: Space, x: Array, share: float) -> Array:
    """Spall's simultaneous perturbation, with Adam's step sizes and the late iterates averaged."""
    rows = share * objective.allowance
    pairs = 2 if space.size <= 4 else 4
    steps = int(np.clip(rows / (2 * pairs * 4 * objective.least_rows), 12, 30 + 4 * space.size))
    count = max(objective.least_rows, int(rows / (2 * pairs * steps)))
    rng = objective.generator()
    free = ~_held_by_bounds(objective, space, x, count)
    momentum = np.zeros(space.size)
    scale = 0.0
    path = []
    for step in range(steps):
        left = 1 - step / steps
        nudges = space.reach * (0.6 + 0.8 * left) * rng.choice([-1, 1], (pairs, space.size)) * free
        # Stopping just short of a bound keeps a jump there from passing for a slope.
        up, down = (np.where(free, np.clip(x + way * nudges, 1e-3, 0.999), x) for way in (1, -1))
        values = objective(space, np.vstack([up, down]), count).reshape(2, pairs)
        usable = np.isfinite(values).all(axis=0)
        rises = values[0, usable] - values[1, usable]
        slope = rises @ (1 / np.where(free, up - down, np.inf)[usable]) / pairs
        momentum = 0.6 * momentum + 0.4 * slope
        scale += (np.mean(slope**2) - scale) / min(step + 1, 10)
        moved = np.clip(x + (0.008 + 0.05 * left) * momentum / (math.sqrt(scale) or 1), 0, 1)
        x = moved if space.decode(moved) is not None else x
        path.append(x)
    average = np.mean(path[-steps // 3 :], axis=0)
    return average if space.decode(average) is not None else x


def _held_by_bounds(objective: Objective, space: Space, x: Array, count: int) -> Array:
    """Coordinates that plainly belong on a bound. Nudging them would only add noise."""
    held = np.zeros(space.size, dtype=bool)
    on_bounds = np.flatnonzero((x == 0) | (x == 1))
    inside = [_with(x, i, np.clip(x[i], 0.05, 0.95)) for i in on_bounds.tolist()]
    values = objective.sample([space.decode(each) for each in (x, *inside)], count)
    with np.errstate(invalid="ignore"):
        losses = values[0] - values[1:]
        held[on_bounds] = losses.mean(axis=1) > 3 * losses.std(axis=1) / math.sqrt(count)
    return held


def exchange(objective: Objective, space: Space, x: Array, share: float) -> Array:
    """Try each point or kind of problem elsewhere altogether, which leaves local optima."""
    width = space.units.shape[1]
    rng = objective.generator()
    for unit in space.units:
        places = [np.full(width, u) for u in np.linspace(0, 1, 9 if width == 1 else 5)]
        places += list(rng.integers(0, 4, (4 * width * (width > 1), width)) / 3)
        if objective.is_exact and width > 1:
            # Where the others already are is a good guide to where one more should go.
            near = x[space.units][rng.integers(len(space.units), size=12 * width)]
            places += list(
                np.where(rng.random(near.shape) < 1 / width, rng.random(near.shape), near)
            )
        points = np.unique([_with(x, unit, at) for at in (*places, *x[space.units][:8])], axis=0)
        x = race(objective, space, [x, *points], share / len(space.units))[0]
    return x


def simplified(objective: Objective, space: Space, x: Array, share: float) -> Array:
    """Put near-bounds on the bounds and merge near-equal values, where that costs nothing."""
    on_bounds = np.where(np.minimum(x, 1 - x) < 0.03, np.round(x), x)
    options = [_merged(space, on_bounds), on_bounds, _merged(space, x), x]
    return options[first_as_good(objective, [space.decode(option) for option in options], share)]


def first_as_good(objective: Objective, designs: Sequence[Design | None], share: float) -> int:
    """The first design that the best does not beat by over half the error of their difference."""
    count = max(objective.least_rows, int(share * objective.allowance / len(designs)))
    values = objective.sample(designs, count)
    best = values[values.mean(axis=1).argmax()]
    with np.errstate(invalid="ignore"):
        losses = best - values
        margins = 0.5 * losses.std(axis=1) / math.sqrt(len(best)) + 1e-5 * abs(best.mean())
        return int(np.argmax(losses.mean(axis=1) <= margins))


def _merged(space: Space, x: Array) -> Array:
    """Neighbouring rates, or neighbouring values of one variable, each become their mean."""
    x = x.copy()
    for coordinates in (space.units.ravel(),) if len(space.unordered) else space.units.T:
        order = coordinates[np.argsort(x[coordinates])]
        for group in np.split(order, np.flatnonzero(np.diff(x[order]) > 0.025) + 1):
            ends = x[group][(x[group] == 0) | (x[group] == 1)]
            x[group] = ends[0] if len(ends) else x[group].mean()
    return x


def _with(x: Array, coordinates: Array | int, values: Array) -> Array:
    changed = x.copy()
    changed[coordinates] = values
    return changed
