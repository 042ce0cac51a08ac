"""How many people two groups need, for `fit` to find a difference between them.

Whole studies are drawn from pools of simulated people, whose likelihoods are sampled only once.
Each is analysed by the sampler that `fit` uses, with a shorter chain.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import cycle, product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.randomness import Stream, generator
from tellapart.core.result import Result
from tellapart.core.workers import spread
from tellapart.inference.posterior import INTERVAL
from tellapart.inference.weights import relative
from tellapart.models.model import Model
from tellapart.planning.control_variates import POPULATION_DRAWS, balanced, moments
from tellapart.planning.fit import with_parameters_to_fit
from tellapart.planning.priors import GroupPriors
from tellapart.planning.replicates import Curves, Needed
from tellapart.planning.results import record
from tellapart.planning.sizes import whole_numbers
from tellapart.planning.studies import MOST_PARTICIPANTS, USUAL_SE
from tellapart.planning.two_groups import SIDES, checked_effect, draw_scores, shift_of
from tellapart.population.chains import Chains, table_of
from tellapart.population.fitting import effective_draws
from tellapart.population.gibbs import Table
from tellapart.population.samples import Normal, Samples
from tellapart.study import Study
from tellapart.tasks.analysis import Analysis
from tellapart.tasks.task import Task

_FEWEST = 2
_POOLS = 8
"""They share no people, so the scatter of their results shows the whole error."""
_USUAL_SE = 0.02
"""Of a power, from those pools. A smaller one takes more of them."""
_MOST_POOLS = 128
_POOL_SIZE = 300
"""For each group."""
_SAMPLES = 256
"""Of each person's likelihood."""
_STUDIES = 32
"""Of each size from each pool."""
_FIRST_STUDIES = 4
"""Enough to show that a size which the search tries is far too small."""
_OVERSHOOT = 1.2
"""Of the search, so that its next size will probably reach the target."""
_MOST_GROWTH = 4
_CRITICAL_Z = ndtri(INTERVAL[1])
_STRATUM = 16
"""Studies that are drawn for each one that is analysed."""
_DRAWS = 32
"""In a stretch of a chain."""
_AUTOCORRELATION = 2
"""Chains are thinned until so many draws are worth an independent one."""
_STRETCHES = 4
"""At most. Their noise costs a power of 0.8 about 0.01."""
_PLAIN = 2.5
"""A z that is this many of its errors from the critical one will not cross it."""
_TRIAL_SIZE = 50
_TRIAL_CHAIN = 200, 10
"""Draws, and sweeps for each, that show how fast the chains mix in a study of that size."""
_MOST_THINNING = 60


@dataclass(frozen=True)
class EffectRow:
    """The chance that the 95% interval of one effect excludes 0, if everyone follows `model`."""

    participants: int
    """In each of the two groups."""
    model: str
    """The model's name."""
    parameter: str
    """The one in which the groups differ."""
    power: float
    """That chance."""
    power_se: float
    """The standard error of `power`."""


@dataclass(frozen=True)
class EffectPower(Result):
    """The power of `fit` to find that two groups differ."""

    design: Design
    """What each participant gets."""
    effect: dict[str, float]
    """By parameter, in within-group standard deviations of its normal score."""
    target: float
    """The power that was aimed for."""
    needed: Needed
    """People in each group, for the model and effect that need most."""
    rows: list[EffectRow] = field(repr=False)
    """For each model, effect and size of group."""
    pilot: GroupPriors | None = field(repr=False)
    """Where the priors came from, if from data."""
    notes: list[str]
    """What to know before relying on the result."""
    seed: int
    """Repeats this result."""
    study: Study = field(repr=False)
    """The task and models that it is about."""

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON holds it.

        Returns
        -------
        dict
            Of plain numbers, texts and lists, as `--json` prints it.
        """
        tables = {"needed": asdict(self.needed), "rows": [asdict(row) for row in self.rows]}
        names = "design", "effect", "target", "notes", "seed"
        return record(self, *names, **tables, method="simulation")


class _Pool(NamedTuple):
    table: Table
    """The first group's people, and then the second's."""
    chances: Array
    """[groups, people]: of drawing each person."""
    estimates: Array
    """[people of both groups]: a quick one of each, along the direction of the effects."""
    axes: Array
    """Those of the scores that have an effect."""
    thinning: int


def effect_power(
    study: Study,
    design: Design,
    effect: Mapping[str, float],
    participants: int | Iterable[int],
    target: float,
    se: float | None,
    pilot: GroupPriors | None,
    seed: int,
) -> EffectPower:
    """For each model of positive probability that has one of the parameters."""
    models = [model for model in study.models if model.probability]
    effect = checked_effect(models, effect)
    models = [m for m in models if effect.keys() & m.prior.movable]
    fittable, notes = with_parameters_to_fit(study, models)
    shown = whole_numbers("participants", participants, MOST_PARTICIPANTS, may_be_empty=False)
    se = se or _USUAL_SE
    count = math.ceil(np.clip(_POOLS * (_USUAL_SE / se) ** 2, _POOLS, _MOST_POOLS))
    rows = []
    needs = []
    for index, model in enumerate(fittable.models):
        names = [name for name in model.prior.continuous_names if name in effect]
        streams = [(seed, index, number) for number in range(count)]
        # Each pool comes from another of the populations that a pilot leaves possible.
        populations = pilot.populations if pilot else [study]
        versions = cycle(each.models[each.names.index(model.name)] for each in populations)
        jobs = list(zip(versions, streams, strict=False))
        analysis = Analysis.for_designs(study.task, [replace(model, probability=1)], [design])
        (belief,) = analysis.piloted(design, USUAL_SE).beliefs
        simulate = partial(_pool, study.task, design, effect, belief.starts)
        pools = list(zip(spread(simulate, jobs, "Simulating people"), streams, strict=True))
        curves = _curves(pools, [size for size in shown if size >= _FEWEST], target)
        for size, (case, name) in product(curves.sizes, enumerate(names)):
            rows.append(EffectRow(size, model.name, name, *curves.at(size, case)[2:]))
        needs.append(curves.needed(range(len(names)), target))
        notes += [
            f"Not even {MOST_PARTICIPANTS:,} people a group reach a power of {target:g} for {name} "
            f"in {model.name}. `recover` shows how well this design measures it."
            for case, name in enumerate(names)
            if curves.needed([case], target).participants is None
        ]
    needed = max(needs, key=lambda each: each.participants or math.inf)
    if count == _MOST_POOLS and (worst := max(row.power_se for row in rows)) > se:
        notes.append(f"A standard error of {worst:.2g} is above the {se:g} aimed for.")
    if pilot:
        notes += pilot.notes
    return EffectPower(design, effect, target, needed, rows, pilot, notes, seed, study)


def _curves(pools: Sequence[tuple[_Pool, Stream]], shown: list[int], target: float) -> Curves:
    """At these sizes, and at others until two close ones lie either side of the target."""

    def measure(size: int, studies: int) -> tuple[Array, Array]:
        stage = f"Simulating studies of {size} a group"
        by_pool = np.array(spread(partial(_power, size, studies), pools, stage))
        scatter = by_pool.std(axis=0, ddof=1) / math.sqrt(len(pools))
        # Pools that all agree leave room for about one study that would not.
        return by_pool.mean(axis=0), np.hypot(scatter, 1 / (len(pools) * studies))

    found = {size: measure(size, _STUDIES) for size in shown or [_FEWEST]}

    def search(errors: int) -> int | None:
        return _next_size({n: min(power - errors * se) for n, (power, se) in found.items()}, target)

    # The second search bounds the range of the answer.
    while size := search(errors=0) or search(errors=2):
        if size > max(found):
            found[size] = power, se = measure(size, _FIRST_STUDIES)
            if (power + 3 * se).min() < target:
                continue
        found[size] = measure(size, _STUDIES)
    sizes = sorted(found)
    power, se = np.swapaxes([found[size] for size in sizes], 0, 1)
    no_bayes_factor = np.zeros(power.shape)
    values, errors = (np.dstack([no_bayes_factor, each]) for each in (power, se))
    return Curves(sizes, values, errors, enumerated=False)


def _next_size(powers: Mapping[int, float], target: float) -> int | None:
    """None once the least size that reaches the target is at most twice one that does not."""
    enough = [size for size, power in powers.items() if power >= target]
    if enough:
        above = min(enough)
        below = max((size for size in powers if size < above), default=_FEWEST - 1)
        return math.ceil(above / 2) if above > 2 * below else None
    largest = max(powers)
    if largest == MOST_PARTICIPANTS:
        return None
    # As in a z test, the expected z grows with the root of the size.
    reached, wanted = _CRITICAL_Z + ndtri([max(powers[largest], 0.05), max(target, 0.05)])
    growth = min(_OVERSHOOT * (wanted / reached) ** 2, _MOST_GROWTH)
    return min(math.ceil(largest * growth), MOST_PARTICIPANTS)


def _pool(
    task: Task, design: Design, effect: Mapping[str, float], starts: int, job: tuple[Model, Stream]
) -> _Pool:
    model, stream = job
    rng = generator(stream)
    prior = model.prior
    means = np.outer(SIDES, shift_of(model, effect))
    theta = prior.from_scores(draw_scores(prior, means.repeat(_POOL_SIZE, axis=0), rng))
    data = task.simulate(model, design, theta, len(SIDES) * _POOL_SIZE, rng)
    samples = Samples.quick(prior, task.likelihoods([model], data)[0], _SAMPLES, rng, starts)
    correlations = prior.correlation_matrix[np.ix_(prior.continuous, prior.continuous)]
    chances = []
    estimates = []
    for mean, rows in zip(means, np.split(np.arange(len(samples.z)), len(SIDES)), strict=True):
        group = Normal(mean[prior.continuous], correlations)
        scores = samples.scores[rows]
        weight = relative(samples.log_weight[rows] + group.log_density(scores))
        everyone = draw_scores(prior, np.tile(mean, (POPULATION_DRAWS, 1)), rng)
        truth = moments(everyone[None, :, prior.continuous], np.ones((1, POPULATION_DRAWS)))
        differences = moments(scores, weight) - truth
        chances.append(balanced(np.full(_POOL_SIZE, 1 / _POOL_SIZE), differences))
        estimates.append(differences[: len(correlations)].T)
    axes = np.flatnonzero([name in effect for name in prior.continuous_names])
    # An effect on these scores is estimated by solving the people's information about it.
    moved = np.vstack(estimates)
    information = moved.T @ moved / len(moved)
    direction = np.linalg.pinv(information)[:, axes] @ np.sign(means[1, prior.continuous][axes])
    table = table_of([samples], np.ones((1, len(moved))))
    typical = np.add.outer([0, _POOL_SIZE], np.arange(_TRIAL_SIZE)).ravel()
    trial = _effects(Chains(_study(table, typical), 2, rng), *_TRIAL_CHAIN)[..., axes]
    sweeps_a_draw = 2 * math.prod(_TRIAL_CHAIN) / effective_draws(trial).min()
    thinning = min(math.ceil(sweeps_a_draw / _AUTOCORRELATION), _MOST_THINNING)
    return _Pool(table, np.array(chances), moved @ direction, axes, thinning)


def _power(size: int, count: int, job: tuple[_Pool, Stream]) -> Array:
    """[effects]: the share of so many of a pool's studies that find each.

    They are a systematic sample from many more, which are ordered by a quick estimate.
    """
    pool, stream = job
    rng = generator((*stream, size))
    drawn = count * _STRATUM, size
    first, second = (rng.choice(_POOL_SIZE, drawn, p=chances) for chances in pool.chances)
    studies = np.hstack([first, second + _POOL_SIZE])
    order = np.argsort(pool.estimates[studies] @ np.repeat(SIDES, size))
    chosen = studies[order[rng.integers(_STRATUM) :: _STRATUM]]
    return np.mean([_is_found(pool, people, rng) for people in chosen], axis=0)


def _study(pool: Table, people: Array) -> Table:
    """Of these people, whose first half is the first group."""
    terms = np.array([np.ones(len(people)), np.repeat(SIDES, len(people) // 2)], np.float32)
    return pool._replace(samples=pool.samples.take(people, axis=-1), terms=terms)


def _effects(chains: Chains, count: int, thinning: int) -> Array:
    """[chains, draws, scores]"""
    draws = chains.draw(count, thinning)
    return draws.coefficients[:, :, 0, 0, 1] / draws.sd[:, :, 0, 0]


def _is_found(pool: _Pool, people: Array, rng: np.random.Generator) -> Array:
    """Whether each effect's interval excludes 0. A normal one is far less noisy than quantiles."""
    chains = Chains(_study(pool.table, people), 1, rng)
    chains.advance(_DRAWS * pool.thinning // 2)
    effects = np.empty((0, len(pool.axes)))
    for _ in range(_STRETCHES):
        effects = np.vstack([effects, _effects(chains, _DRAWS, pool.thinning)[0][:, pool.axes]])
        z = np.abs(effects.mean(axis=0)) / effects.std(axis=0, ddof=1)
        error = math.sqrt(_AUTOCORRELATION * (1 + _CRITICAL_Z**2 / 4) / len(effects))
        if (np.abs(z - _CRITICAL_Z) > _PLAIN * error).all():
            break
    return z > _CRITICAL_Z
