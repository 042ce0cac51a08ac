"""From one participant's outcomes to a group's.

A group is just a larger participant: its outcomes are drawn by adding those of its two halves, so
10,000 people cost little more than 10.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.randomness import Stream, systematic
from tellapart.inference.odds import log_bayes_factors
from tellapart.scoring.scorer import chunk_size
from tellapart.scoring.utilities import TIE
from tellapart.tasks.analysis import Analysis

DRAWS = 8192
"""Groups of each size in one replicate, from all the models together."""
_ENUMERATION_EFFORT = 0.1


@dataclass(frozen=True)
class Pool:
    """Outcomes, with their chances under each generating model."""

    log_evidence: Array
    """[levels, models, rows]: on the finest nodes, then on coarser ones unless it is exact."""
    chances: Array
    """[models, rows]"""
    draws: int = DRAWS
    """Of each larger group that is made from it."""

    @classmethod
    def of_mixture(cls, log_evidence: Array, draws: int = DRAWS) -> "Pool":
        """From equally many rows drawn under each model.

        Every row serves every model, by importance sampling. That each model's chances must sum
        to one gives control variates (Owen and Zhou 2000). Without them the error in one
        participant's mean evidence would be multiplied by the size of the group.
        """
        log_evidence = log_evidence - np.maximum(log_evidence.max(axis=1, keepdims=True), -1e300)
        ratios = np.exp(log_evidence[0])
        ratios /= np.maximum(ratios.mean(axis=0), 1e-300)
        controls = ratios[1:] - 1
        ridge = 1e-12 * np.eye(len(controls)) * controls.shape[1]
        slopes = np.linalg.solve(controls @ controls.T + ridge, controls.sum(axis=1))
        chances = ratios * np.maximum(1 - slopes @ controls, 0.1)
        return cls(log_evidence, chances / chances.sum(axis=1, keepdims=True), draws)

    def pick(self, model: int, count: int, rng: np.random.Generator) -> Array:
        """Row numbers, in order."""
        return systematic(self.chances[model], count, rng.random())

    def plus(self, other: "Pool", rng: np.random.Generator) -> "Pool":
        """The outcomes of both together."""
        models = range(len(self.chances))
        count = max(256, self.draws // len(models))
        mine = np.concatenate([self.pick(m, count, rng) for m in models])
        theirs = np.concatenate([rng.permutation(other.pick(m, count, rng)) for m in models])
        summed = self.log_evidence.take(mine, axis=2) + other.log_evidence.take(theirs, axis=2)
        return Pool.of_mixture(summed, self.draws)


def enumerated_pool(analysis: Analysis, design: Design, levels: Sequence[int]) -> Pool | None:
    """One participant's every outcome, if that is cheap."""
    tables = []
    for level in levels:
        if (table := analysis.enumerate(design, level, _ENUMERATION_EFFORT, 0.0)) is None:
            return None
        tables.append(table)
    log_evidence = np.array([table.log_evidence[analysis.generating] for table in tables])
    log_chances = log_evidence[0] + tables[0].log_multiplicity
    # However rare, a possible outcome may make the mean log Bayes factor infinite.
    chances = np.exp(np.maximum(log_chances, -600)) * (log_chances > -np.inf)
    return Pool(log_evidence, chances / chances.sum(axis=1, keepdims=True))


def simulated_pool(
    analysis: Analysis, design: Design, levels: Sequence[int], count: int, stream: Stream
) -> Pool:
    """One participant's outcomes, from about `count` simulations of each model."""
    chunks = -(-count // chunk_size(analysis, design))
    parts = []
    for chunk in range(chunks):
        data = analysis.simulate_each(design, count // chunks, (*stream, chunk))
        tables = [analysis.outcomes(data, design, level) for level in levels]
        parts.append([table.log_evidence[analysis.generating] for table in tables])
    return Pool.of_mixture(np.concatenate(parts, axis=2, dtype=float))


def group_pool(pools: dict[int, Pool], size: int, rng: np.random.Generator) -> Pool:
    """The outcomes of `size` participants. `pools` holds those of one, and keeps the others."""
    if size not in pools:
        half = max(known for known in pools if known < size)
        half = half if size - half in pools else size // 2
        pools[size] = group_pool(pools, half, rng).plus(group_pool(pools, size - half, rng), rng)
    return pools[size]


def group_verdicts(
    analysis: Analysis, threshold: float, one: Pool, sizes: Sequence[int], rng: np.random.Generator
) -> Array:
    """[levels, sizes, models, quantities]: the `verdicts` if everyone follows one model."""
    pools = {1: one}
    found = np.empty((len(one.log_evidence), len(sizes), len(one.chances), 3))
    for i, size in enumerate(sizes):
        pool = group_pool(pools, size, rng)
        for level, summed in enumerate(pool.log_evidence):
            pairs = zip(group_log_bayes_factors(analysis, summed), pool.chances, strict=True)
            found[level, i] = [verdicts(*pair, threshold) for pair in pairs]
    return found


def group_log_bayes_factors(analysis: Analysis, summed: Array) -> Array:
    """What the analysis makes of groups' summed log evidence, [generating models, groups]."""
    return log_bayes_factors(summed, analysis.probabilities[analysis.generating])


def verdicts(log_factors: Array, chances: Array, threshold: float) -> list[Array]:
    """The mean log Bayes factor, and the chances of decisive and of misleading evidence."""
    bar = math.log(threshold) - TIE
    possible = chances > 0
    with np.errstate(invalid="ignore"):
        mean = chances @ np.where(possible, log_factors, 0)
    # Rounding can take a sum of chances just past 1.
    decisive = np.minimum(chances @ (log_factors >= bar), 1)
    misleading = np.minimum(chances @ (log_factors <= -bar), 1)
    return [mean, decisive, misleading]
