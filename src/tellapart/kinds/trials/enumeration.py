"""Every outcome of a small design whose responses are discrete.

Trials are independent given the parameters, so the probabilities of all outcomes are one matrix
product: the first half of the points' outcomes by nodes, times nodes by the second half's.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tellapart.core.arrays import Array, slices
from tellapart.core.design import Design
from tellapart.inference.belief import MOST_NODES, Belief
from tellapart.kinds.trials.likelihoods import allow_single, likelihoods
from tellapart.kinds.trials.predictions import likelihood_terms, predict
from tellapart.responses.exponential import ExponentialFamily
from tellapart.responses.response import Responses
from tellapart.tasks.task import Enumeration

_LOG_RARE = -180
"""Smaller log probabilities may hold a factor below `_SMALLEST`."""
_CELLS_A_BLOCK = 120_000
_FEWEST_ROWS = 64
"""A block of products stays within a cache, unless it would be too thin to multiply quickly."""
_OUTCOMES_A_SECOND = 8_000_000
_PRODUCTS_A_SECOND = 12e9
_PRODUCTS_AN_ENTRY = 500
"""An entry of a point's table takes as long as this many products."""
_FEW_OUTCOMES = 10_000
_WORTH_SIFTING = 1 / 3
"""Among many outcomes, dropping the rare ones saves time only if under this share is left."""
_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_SMALLEST = {_SINGLE: 1e-12, _DOUBLE: 1e-100}
"""Factors are raised to this, so that no product of three is subnormal, which would be slow."""


def enumerate_sums(
    family: ExponentialFamily,
    every: Sequence[Belief],
    design: Design,
    level: int,
    effort: float,
    negligible: float,
) -> Enumeration | None:
    """The table's evidence is that of the sums, so every row's multiplicity is 1."""
    trials = design["trials"].tolist()
    points = design.variables
    beliefs = [belief for belief in every if belief.model.probability]
    outcomes = math.prod(float(family.outcome_count(n)) for n in trials)
    sizes = [b.layout.size(level) for b in beliefs]
    if outcomes * len(beliefs) > effort * _OUTCOMES_A_SECOND or max(sizes) > MOST_NODES:
        return None
    table_rows = sum(family.outcome_count(n) - 1 for n in trials)
    if (outcomes + _PRODUCTS_AN_ENTRY * table_rows) * sum(sizes) > effort * _PRODUCTS_A_SECOND:
        return None
    precision = _SINGLE if negligible and allow_single([b.model for b in every]) else _DOUBLE
    listed = {n: (family.outcome_statistics(n), family.log_orders(n)) for n in set(trials)}
    tables, weights = [], []
    for belief in beliefs:
        if negligible:
            nodes = belief.nodes_for_a_mean(level)
            terms = family.terms(predict(belief.model, family, points, nodes.theta))
        else:
            nodes = belief.nodes(level)
            terms = likelihood_terms(belief.model, family, points, nodes.theta)
        by_point = terms.reshape(-1, design.size, terms.shape[-1]).swapaxes(0, 1)
        tables.append(
            [_table(*listed[n], each, precision) for each, n in zip(by_point, trials, strict=True)]
        )
        weights.append(_floored(np.exp(nodes.log_weight).astype(precision)))
    # Each point is sifted, and each of the joins between them.
    counts, chances = likely_outcomes(tables, weights, negligible / (2 * design.size - 1))

    def data(numbers: Array) -> Responses:
        sizes = design["trials"][None]
        return Responses(points, sizes, family.outcomes(numbers, sizes))

    left_out = float(1 - chances.sum(axis=1).min()) if negligible else 0.0
    if negligible and len(beliefs) == len(every):
        return Enumeration(data(counts.T), np.zeros(1, precision), None, left_out, chances)
    log_chances = np.log(chances, out=chances)
    for belief, log_chance in zip(beliefs, log_chances, strict=True):
        # A Bayes factor needs even the smallest evidence, which only logarithms can hold.
        if not negligible and len(rare := np.flatnonzero(log_chance < _LOG_RARE)):
            orders = sum(family.log_orders(n)[c[rare]] for n, c in zip(trials, counts, strict=True))
            (likelihood,) = likelihoods([belief.model], family, data(counts.T[rare]))
            log_chance[rare] = belief.evidence(likelihood, level)[0] + orders
    for m, belief in enumerate(every):
        if not belief.model.probability:
            log_chances = np.insert(log_chances, m, -np.inf, axis=0)
    return Enumeration(data(counts.T), np.zeros(1, precision), log_chances, left_out)


def _table(statistics: Array, log_orders: Array, terms: Array, precision: np.dtype[Any]) -> Array:
    """[outcomes, nodes]: the probabilities at one point, from its terms [statistics, nodes]."""
    log_table = statistics @ terms + log_orders[:, None]
    return np.exp(np.maximum(log_table, math.log(_SMALLEST[precision])), dtype=precision)


def likely_outcomes(
    tables: Sequence[Sequence[Array]], weights: Sequence[Array], negligible: float
) -> tuple[Array, Array]:
    """Each point's outcome [points, outcomes], and probabilities [models, outcomes].

    `tables` holds each model's table for each point, and `weights` its nodes' weights. The rarest
    outcomes are dropped from each half and from the whole, at most `negligible` each time.
    """
    half = (len(tables[0]) + 1) // 2
    if len(tables[0]) == 1:
        size = len(tables[0][0])
        counts = np.arange(size, dtype=np.min_scalar_type(size))[None]
        chances = np.array([t[0] @ w for t, w in zip(tables, weights, strict=True)])
    else:
        left = likely_outcomes([t[:half] for t in tables], weights, negligible)[0]
        right = likely_outcomes([t[half:] for t in tables], weights, negligible)[0]
        chances = np.empty((len(tables), left.shape[1], right.shape[1]), weights[0].dtype)
        for points, weight, chance in zip(tables, weights, chances, strict=True):
            second = _products(points[half:], right) * weight
            for rows in slices(len(chance), max(_FEWEST_ROWS, _CELLS_A_BLOCK // len(weight))):
                np.matmul(_products(points[:half], left[:, rows]), second.T, out=chance[rows])
        counts = _every_pair(left, right)
        chances = chances.reshape(len(tables), -1)
    kept = chances.max(axis=0) >= negligible / chances.shape[1]
    if len(kept) > _FEW_OUTCOMES and np.count_nonzero(kept) > _WORTH_SIFTING * len(kept):
        return counts, chances
    return counts.compress(kept, axis=1), chances.compress(kept, axis=1)


def _every_pair(left: Array, right: Array) -> Array:
    """[points, outcomes] of two sets of points together, with the right's changing fastest."""
    shape = len(left) + len(right), left.shape[1], right.shape[1]
    both = np.empty(shape, np.result_type(left, right))
    both[: len(left)] = left[:, :, None]
    both[len(left) :] = right[:, None, :]
    return both.reshape(len(both), -1)


def _products(tables: Sequence[Array], counts: Array) -> Array:
    product = tables[0].take(counts[0], axis=0)
    for point in range(1, len(tables)):
        product *= tables[point].take(counts[point], axis=0)
        if point % 2 == 0 or point == len(tables) - 1:
            _floored(product)
    return product


def _floored(values: Array) -> Array:
    # NumPy is several times quicker with a row of floors than with one number.
    floors = np.full(values.shape[-1], _SMALLEST[values.dtype], values.dtype)
    return np.maximum(values, floors, out=values)
