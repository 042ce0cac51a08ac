"""Whether a user's density sums to one, and whether their sampler draws from it.

At a few points and parameter values, the density is integrated by importance sampling. The
proposal is uniform within cells that the sampler's draws mark out along each measure.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakSet

import numpy as np
from scipy.special import expit

from tellapart.core.arrays import Array
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import even_points, generator
from tellapart.kinds.trials.responder import Responder
from tellapart.models.model import Model, show_values
from tellapart.responses.measured import Measured, Support
from tellapart.responses.response import Points

_CASES, _QUICK_CASES = 24, 3
_DRAWS = 16_000
"""From the sampler in each case, and as many from the proposal."""
_BLOCKS = 16
"""Of the proposal's points. Their scatter gives an integral's error."""
_SURPRISE = 5.0
"""Standard errors."""
_TOLERANCE, _QUICK_TOLERANCE = 0.01, 0.05
"""Of a sum, beyond its error."""
_EDGES = np.r_[0, expit(np.linspace(-7, 7, 150)), 1]
"""The quantiles between cells, which are finer in the tails."""
_GAPS = 20
"""The widest gaps between draws get cells of their own, as they may part narrow modes."""
_TAIL_EDGES = np.geomspace(0.01, 30, 5)
"""Beyond the draws, in multiples of their range."""
_MOST_ATOMS = 12
"""Values with a probability of their own. More repeated values are taken to come of rounding."""
_STRAY = 0.002
"""A measure is discrete if no larger a share of its draws lie off its atoms."""
_DECILES = np.linspace(0.1, 0.9, 9)

_summed: WeakSet[Model] = WeakSet()


class _Case(NamedTuple):
    inputs: str
    drawn: Array
    """[measures + 1, draws]: the sampler's measures, and then their log density."""
    proposed: Array
    """The same for the proposal."""
    weight: Array
    """The density over the proposal's."""


def sums_to_one(
    responder: Responder,
    response: Measured,
    points: Points,
    rng: np.random.Generator,
    cases: int = _CASES,
    tolerance: float = _TOLERANCE,
) -> str:
    is_stated = len(response.support) == len(response.measures)
    over = "its stated support" if is_stated else "the range of its sampler's draws"
    worst = 0.0
    for case in _cases(responder, response, points, cases, rng):
        total, se = _mean(case.weight)
        if not abs(total - 1) <= tolerance + _SURPRISE * se:
            raise TellapartError(
                f"the density of model {responder.model.name!r} does not sum to one over {over}, "
                f"but to {total:.3g}, at {case.inputs}. Include every constant factor, and check "
                "[task] support"
            )
        worst = max(worst, abs(total - 1))
    return f"its density sums to one over {over}, within {worst:.2g}"


def require_unit_sum(responder: Responder, response: Measured, points: Points) -> None:
    """A quick form of `sums_to_one`, made once, since a missing factor would decide a verdict."""
    if responder.model not in _summed and len(response.support) == len(response.measures):
        sums_to_one(responder, response, points, generator((0,)), _QUICK_CASES, _QUICK_TOLERANCE)
        _summed.add(responder.model)


def agrees_with_sampler(
    responder: Responder, response: Measured, points: Points, rng: np.random.Generator
) -> str:
    """Compares the distribution of each measure, and that of the log density, which joins them."""
    model = responder.model
    worst = 0.0
    for case in _cases(responder, response, points, _CASES, rng):
        differ = f"the sampler and density of model {model.name!r} disagree at {case.inputs}"
        if np.isinf(case.drawn[-1]).any() or not case.weight.any():
            y = dict(zip(response.measures, case.drawn[:-1, case.drawn[-1].argmin()], strict=True))
            raise TellapartError(f"{differ}: it drew {show_values(y)}, whose density is 0")
        weight = case.weight / case.weight.mean()
        names = (*response.measures, "the log density")
        for name, drawn, proposed in zip(names, case.drawn, case.proposed, strict=True):
            for cut in np.unique(np.quantile(drawn, _DECILES, method="lower")):
                share = np.mean(drawn <= cut)
                gap, se = _mean(weight * ((proposed <= cut) - share))
                variance = (share * (1 - share) + abs(gap) + 1 / _DRAWS) / _DRAWS
                worst = max(worst, abs(gap) / math.sqrt(variance + se**2))
                if worst > _SURPRISE:
                    raise TellapartError(
                        f"{differ}: {name} is at most {cut:.3g} in {share:.1%} of the draws, but "
                        f"in {share + gap:.1%} by the density"
                    )
    return f"its sampler and density agree, within {worst:.1f} standard errors"


def _mean(values: Array) -> tuple[float, float]:
    blocks = values.reshape(_BLOCKS, -1).mean(axis=1)
    return blocks.mean(), blocks.std(ddof=1) / math.sqrt(_BLOCKS)


def _cases(
    responder: Responder, response: Measured, points: Points, count: int, rng: np.random.Generator
) -> Iterator[_Case]:
    family = responder.family
    size = len(next(iter(points.values())))
    for row in rng.integers(size, size=count):
        point = {name: values[[row]] for name, values in points.items()}
        theta = responder.model.prior.draw(1, rng)
        prediction = responder.predict(point, theta)
        prediction = tuple(np.broadcast_to(each, (1, _DRAWS)) for each in prediction)
        drawn = family.sample(prediction, rng)
        cube = even_points(_DRAWS, len(drawn), rng.random(len(drawn))).T
        supports = map(response.support.get, response.measures)
        proposed, widths = zip(*map(_proposal, drawn, supports, cube), strict=True)
        logs = [family.log_density(y, prediction) for y in (drawn, proposed)]
        yield _Case(
            show_values({name: values.item() for name, values in {**point, **theta}.items()}),
            np.vstack([*drawn, logs[0]]),
            np.vstack([*proposed, logs[1]]),
            np.prod(widths, axis=0) * np.exp(logs[1][0]),
        )


def _proposal(drawn: Array, support: Support | None, uniforms: Array) -> tuple[Array, Array]:
    """Values [1, draws] of one measure, and the reciprocal of the proposal's density at each."""
    distinct, counts = np.unique(drawn, return_counts=True)
    atoms, edges = distinct[counts > 1], np.empty(1)
    are_counts = False
    if support and support.listed:
        atoms = np.array(support.listed)
    elif len(atoms) > _MOST_ATOMS or np.mean(~np.isin(drawn, atoms)) > _STRAY:
        are_counts = not (distinct % 1).any()
        edges = _edges(drawn, support, are_counts)
        if are_counts or len(atoms) > _MOST_ATOMS:
            atoms = atoms[:0]
    starts, widths = np.r_[atoms, edges[:-1]], np.r_[0 * atoms, np.diff(edges)]
    place, fraction = np.divmod(uniforms * len(starts), 1)
    cell = place.astype(np.intp)
    values = starts[cell] + fraction * widths[cell]
    sizes = len(starts) * np.where(cell < len(atoms), 1, widths[cell])
    return (np.round(values) if are_counts else values)[None], sizes


def _edges(drawn: Array, support: Support | None, are_counts: bool) -> Array:
    """Cells reach past the draws only within a stated support. A count fills a cell of width 1."""
    ordered = np.sort(drawn, axis=None)
    gaps = np.diff(ordered).argsort()[-_GAPS:]
    edges = np.r_[np.quantile(ordered, _EDGES), ordered[gaps], ordered[gaps + 1]]
    low, high = ordered[[0, -1]]
    if support:
        tails = (high - low) * _TAIL_EDGES
        edges = np.r_[low - tails, edges, high + tails].clip(support.low, support.high)
    if are_counts:
        return np.unique(np.r_[np.ceil(edges.min()), np.floor(edges) + 1]) - 0.5
    return np.unique(edges)
