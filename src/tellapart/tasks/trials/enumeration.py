"""Every outcome of a small binomial design.

Trials are independent given the parameters, so the probabilities of all outcomes are one matrix
product: the first half of the points' outcomes by nodes, times nodes by the second half's.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import gammaln

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.inference.belief import MOST_NODES
from tellapart.inference.linear import floored_log
from tellapart.tasks.outcomes import Analysis, Outcomes
from tellapart.tasks.trials.responses import Responses

if TYPE_CHECKING:
    from tellapart.tasks.trials.task import Trials

_UNDERFLOW = 1e-120
"""Smaller probabilities may have lost terms on the way."""
_BLOCK = 2_000_000
_OUTCOMES_A_SECOND = 4_000_000
_PRODUCTS_A_SECOND = 12e9


def enumerate_counts(
    task: "Trials", analysis: Analysis, design: Design, level: int, effort: float, negligible: float
) -> Outcomes | None:
    trials, points = design["trials"].tolist(), task.points_of(design)
    beliefs = [analysis.beliefs[m] for m in analysis.generating]
    outcomes, sizes = math.prod(n + 1 for n in trials), [b.layout.size(level) for b in beliefs]
    if outcomes * len(beliefs) > effort * 2 * _OUTCOMES_A_SECOND or max(sizes) > MOST_NODES:
        return None
    if (outcomes + 500 * sum(trials)) * sum(sizes) > effort * _PRODUCTS_A_SECOND:
        return None
    nodes = [belief.nodes(level) for belief in beliefs]
    means = [
        task.predict(b.model, points, n.theta).mean for b, n in zip(beliefs, nodes, strict=True)
    ]
    tables = [list(map(binomial_table, mean, trials)) for mean in means]
    counts, chances = likely_outcomes(tables, [np.exp(n.log_weight) for n in nodes], negligible)
    table = analysis.outcomes(Responses(points, np.array([trials]), counts.T), design, level)
    table.log_multiplicity = np.sum(
        [log_choices(n)[c] for n, c in zip(trials, counts, strict=True)], axis=0
    )
    table.left_out = float(1 - chances.sum(axis=1).min()) if negligible else 0.0
    table.log_evidence = np.full((len(analysis.models), counts.shape[1]), -np.inf)
    for m, belief, chance in zip(analysis.generating, beliefs, chances, strict=True):
        table.log_evidence[m] = np.log(np.maximum(chance, _UNDERFLOW)) - table.log_multiplicity
        if not negligible and len(rare := np.flatnonzero(chance < _UNDERFLOW)):
            table.log_evidence[m, rare] = belief.evidence(table.likelihoods[m][rare], level)[0]
    return table


def log_choices(trials: int) -> Array:
    counts = np.arange(trials + 1)
    return gammaln(trials + 1) - gammaln(counts + 1) - gammaln(trials - counts + 1)


def binomial_table(p: Array, trials: int) -> Array:
    """[counts, nodes]. Entries so small that products of them would be subnormal are 0."""
    counts = np.arange(trials + 1)[:, None]
    log_table = counts * floored_log(p) + (trials - counts) * floored_log(1 - p)
    log_table += log_choices(trials)[:, None]
    return np.exp(np.maximum(log_table, -320)) * (log_table > -320)


def likely_outcomes(
    tables: Sequence[Sequence[Array]], weights: Sequence[Array], negligible: float
) -> tuple[Array, Array]:
    """Counts [points, outcomes] and probabilities [models, outcomes].

    `tables` holds each model's binomial table for each point, and `weights` its nodes' weights.
    """
    half = len(tables[0]) // 2
    if half == 0:
        counts = np.arange(len(tables[0][0]))[None]
        chances = np.array([t[0] @ w for t, w in zip(tables, weights, strict=True)])
        kept = chances.max(axis=0) >= negligible
        return counts[:, kept], chances[:, kept]
    left = likely_outcomes([t[:half] for t in tables], weights, negligible)[0]
    right = likely_outcomes([t[half:] for t in tables], weights, negligible)[0]
    chances = np.zeros((len(tables), left.shape[1], right.shape[1]))
    step = max(1, _BLOCK // max(left.shape[1], right.shape[1]))
    for model, (points, weight) in enumerate(zip(tables, weights, strict=True)):
        for start in range(0, len(weight), step):
            block = [table[:, start : start + step] for table in points]
            first = _products(block[:half], left) * weight[start : start + step]
            chances[model] += first @ _products(block[half:], right).T
    chances = chances.reshape(len(tables), -1)
    kept = np.flatnonzero(chances.max(axis=0) >= negligible)
    i, j = np.divmod(kept, right.shape[1])
    return np.vstack([left.take(i, axis=1), right.take(j, axis=1)]), chances.take(kept, axis=1)


def _products(tables: Sequence[Array], counts: Array) -> Array:
    product = tables[0][counts[0]]
    for table, count in zip(tables[1:], counts[1:], strict=True):
        product *= table[count]
    if len(tables) > 1:
        product *= product > 1e-140
    return product
