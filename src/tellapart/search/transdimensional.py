"""A search over the number of distinct points as well as their places (Myung and Pitt 2009).

Packets of trials, or kinds of problem, cluster on points under a Dirichlet-process prior. The
target is that prior times U(d)^J, with J rising. Proposals come from the prior's Polya urn
(Neal 2000, algorithm 5), so the prior cancels from the acceptance ratio.
"""

import numpy as np

from tellapart.core.arrays import Array
from tellapart.search.found import Found, best_of, designs_at
from tellapart.search.local import race
from tellapart.search.mcmc import log_utility, propose
from tellapart.search.objective import Objective
from tellapart.search.starts import random_points
from tellapart.tasks.space import Space

CHAINS = 2
CONCENTRATION = 2.0


def transdimensional(objective: Objective, space: Space) -> Found:
    space, rng = space.richest(), objective.generator()
    affordable = objective.allowance * (1.5 if objective.is_exact else 5e-4)
    steps = int(np.clip(affordable, objective.at_least(150), 3000))
    count = max(objective.least_rows, int(0.65 * objective.allowance / (2 * CHAINS * steps)))
    starts = space.natural_starts() + random_points(space, 8, rng)
    x = np.array(race(objective, space, starts, 0.05, keep=CHAINS))
    path: list[Array] = []
    for sharpness in np.geomspace(15, 10_000, steps):
        proposal = np.array([_move(space, each, sharpness**-0.5, rng) for each in x])
        now, proposed = log_utility(objective(space, [*x, *proposal], count)).reshape(2, -1)
        accepted = np.log(rng.random(CHAINS)) < sharpness * (proposed - now)
        x = np.where(accepted[:, None], proposal, x)
        path.extend(x)
    late = path[len(path) // 2 :]
    distinct = np.bincount([len(np.unique(each[space.units], axis=0)) for each in late])
    shares = {f"share_with_{k}_distinct": float(n / len(late)) for k, n in enumerate(distinct) if n}
    best = best_of(objective, space, [*x, *late[:: max(1, len(late) // 8)]])
    samples = designs_at(space, late[:: max(1, len(late) // 500)])
    return Found(space, best, samples, {"steps": steps, **shares})


def _move(space: Space, x: Array, width: float, rng: np.random.Generator) -> Array:
    places = x[space.units]
    moved = x.copy()
    unit = rng.integers(len(places))
    others = len(places) - 1
    if rng.random() < 0.5:
        # Shift whole clusters, and whatever belongs to no unit, such as the shares.
        moved = propose(space, x[None], width, rng)[0]
        first = (places[:, None] == places).all(axis=2).argmax(axis=1)
        moved[space.units] = moved[space.units][first]
    elif rng.random() < CONCENTRATION / (CONCENTRATION + others):
        moved[space.units[unit]] = rng.random(places.shape[1])
    else:
        moved[space.units[unit]] = np.delete(places, unit, axis=0)[rng.integers(others)]
    return moved
