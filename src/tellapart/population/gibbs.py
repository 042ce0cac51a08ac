"""The Gibbs sampler of the population model.

A person's likelihood enters only through their own weighted samples, so a sweep takes about ten
nanoseconds a person, whatever the task. Loops run over people innermost, where they vectorise.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from tellapart.core.arrays import Array
from tellapart.population.constraints import Regions, Tries, add_rejected, allowed_share, tries_for
from tellapart.population.group_updates import Group, entry, invert, kernel, update_group
from tellapart.population.vectors import add_gram, add_multiple, random_start

_NOBODY = -2
_POOL, _STRETCHES = 2**16, 4
"""A pool of noise holds this many numbers, or this many of the stretches that are taken."""


class Table(NamedTuple):
    """All that the sampler knows of the people."""

    samples: Array
    """[samples, models, scores + 1, people], float32: normal scores, and last their log weight.

    The mean over samples of weight times group density is a person's likelihood of that group.
    """
    lengths: Array
    """[models]: how many of the samples are in use."""
    sizes: Array
    """[models]: how many of the scores are."""
    terms: Array
    """[terms, people], float32: ones, then any groups and covariates."""
    regions: Regions


class State(NamedTuple):
    """Every array starts with an axis of replicas."""

    model: Array
    """[people]: which model each follows; -1 before the first sweep."""
    sample: Array
    """[people]: which of that model's samples each has."""
    held: Array
    """[scores + 1, people]: a copy of those samples."""
    counts: Array
    """[models]: the members of each."""
    coefficients: Array
    """[models, terms, scores]: the means, and then the effects on them."""
    root: Array
    """[models, scores, scores]: the Cholesky factor of the covariance."""


class Draws(NamedTuple):
    """Every array starts with axes of chains, draws and rungs."""

    counts: Array
    """[models]"""
    coefficients: Array
    """[models, terms, scores]"""
    root: Array
    """[models, scores, scores]"""
    sample: Array
    """[people]: the number of each person's sample. It has only the first rung."""
    model: Array
    """[people]: the model that each follows. Likewise."""

    @property
    def sd(self) -> Array:
        """[models, scores]"""
        return np.linalg.norm(self.root, axis=-1)


class Scratch(NamedTuple):
    """Room to work in. A candidate's place is its number times the people, plus the person's."""

    means: Array
    """[models, scores + 1, people]"""
    residuals: Array
    """[models, scores + 1, places]: and last the log weight."""
    log_posterior: Array
    """[models, places]"""
    numbers: Array
    """[models, candidates]: of the fresh samples."""
    rows: Array
    """[terms + scores, places]"""
    chosen: Array
    """[people]: a model times the candidates, plus a candidate."""
    squares: Array
    """Three small matrices."""
    gumbels: Array
    """A pool of standard Gumbel numbers."""
    tries: Tries


def scratch_for(table: Table, candidates: int) -> Scratch:
    _, models, width, people = table.samples.shape
    places = candidates * people
    side = width + len(table.terms)
    gumbels, normals = _pools(max(_POOL, _STRETCHES * places))
    return Scratch(
        means=np.zeros((models, width, people), np.float32),
        residuals=np.zeros((models, width, places), np.float32),
        log_posterior=np.zeros((models, places), np.float32),
        numbers=np.zeros((models, candidates), np.int32),
        rows=np.zeros((side, places), np.float32),
        chosen=np.zeros(people, np.int32),
        squares=np.zeros((3, side, side)),
        gumbels=gumbels,
        tries=tries_for(side - 1, people, normals),
    )


@cache
def _pools(count: int) -> Array:
    """Even quantiles of the Gumbel and of the normal distribution, shuffled."""
    chances = (np.random.default_rng(0).permutation(count) + 0.5) / count
    return np.array([-np.log(-np.log(chances)), ndtri(chances)], np.float32)


@entry
def run(
    table: Table,
    state: State,
    replicas: Array,
    concentrations: Array,
    sweeps: int,
    draws: Draws,
    scratch: Scratch,
    rng: np.random.Generator,
) -> None:
    """Fill `draws`, with so many sweeps of every replica before each.

    `replicas` [chains, rungs] says which replica has each of the `concentrations`, which are those
    of the shares' Dirichlet prior. Neighbouring rungs swap, as in parallel tempering.
    """
    chains, count, rungs, models = draws.counts.shape
    for chain in range(chains):
        for sweep in range(count * sweeps):
            for rung in range(rungs):
                replica = replicas[chain, rung]
                for model in range(models):
                    _offer_candidates(table, state, replica, model, scratch, rng)
                    log_share = _log_share(
                        table, state, replica, model, concentrations[rung], scratch, rng
                    )
                    _weigh_candidates(table, state, replica, model, log_share, scratch, rng)
                _choose(state, replica, scratch)
                for model in range(models):
                    _update_group(table, state, replica, model, scratch, rng)
                if (sweep + 1) % sweeps == 0:
                    _record(state, replica, draws, (chain, sweep // sweeps, rung))
            for rung in range(sweep % 2, rungs - 1, 2):
                _try_swap(replicas[chain], rung, state.counts, concentrations, rng)


@kernel
def _record(state: State, replica: int, draws: Draws, place: tuple[int, int, int]) -> None:
    _copy(state.counts[replica], draws.counts[place])
    _copy(state.coefficients[replica], draws.coefficients[place])
    _copy(state.root[replica], draws.root[place])
    if place[2] == 0:
        _copy(state.sample[replica], draws.sample[place])
        _copy(state.model[replica], draws.model[place])


@kernel
def _offer_candidates(
    table: Table, state: State, replica: int, model: int, scratch: Scratch, rng: np.random.Generator
) -> None:
    """Fresh samples for everyone. A member's first candidate is the sample that they hold."""
    terms, people = table.terms.shape
    size = table.sizes[model]
    member = state.model[replica]
    means = scratch.means[model]
    for j in range(size):
        means[j] = state.coefficients[replica, model, 0, j]
        for term in range(1, terms):
            add_multiple(means[j], state.coefficients[replica, model, term, j], table.terms[term])
    for candidate in range(scratch.numbers.shape[1]):
        number = int(rng.random() * table.lengths[model])
        scratch.numbers[model, candidate] = number
        keeper = np.int32(model if candidate == 0 else _NOBODY)
        places = slice(candidate * people, (candidate + 1) * people)
        for j in range(-1, size):  # The last row is the log weight, whose mean stays 0.
            fresh = table.samples[number, model, j]
            held = state.held[replica, j]
            mean = means[j]
            offered = scratch.residuals[model, j, places]
            for i in range(people):
                own = held[i]
                new = fresh[i]
                offered[i] = (own if member[i] == keeper else new) - mean[i]


@kernel
def _log_share(
    table: Table,
    state: State,
    replica: int,
    model: int,
    concentration: float,
    scratch: Scratch,
    rng: np.random.Generator,
) -> float:
    """A draw of a model's log share, less the log of what a constraint leaves of its group.

    A Dirichlet is independent gammas, rescaled, and the scale cancels from each person's choice.
    """
    log_share = 0.0
    if math.isfinite(concentration):
        log_share = math.log(rng.standard_gamma(concentration + state.counts[replica, model]))
    if table.regions.sides[model] and len(table.sizes) > 1:
        group = _group(state, replica, model)
        size = table.sizes[model]
        log_share -= math.log(allowed_share(table.regions, model, group, size, scratch.tries, rng))
    return log_share


@kernel
def _weigh_candidates(
    table: Table,
    state: State,
    replica: int,
    model: int,
    log_share: float,
    scratch: Scratch,
    rng: np.random.Generator,
) -> None:
    """Their log posterior weights, with Gumbel noise so that the greatest is a draw by weight."""
    size = table.sizes[model]
    inverse = scratch.squares[0]
    constant = np.float32(log_share - invert(state.root[replica, model], size, inverse))
    residuals = scratch.residuals[model]
    log_weight = residuals[-1]
    log_posterior = scratch.log_posterior[model]
    noise = scratch.gumbels[random_start(scratch.gumbels, len(log_weight), rng) :]
    for i in range(len(log_weight)):
        log_posterior[i] = constant + log_weight[i] + noise[i]
    whitened = scratch.rows[0]
    for j in range(size):
        whitened[:] = 0
        for k in range(j + 1):
            add_multiple(whitened, inverse[j, k], residuals[k])
        for i in range(len(log_weight)):
            log_posterior[i] -= np.float32(0.5) * whitened[i] * whitened[i]


@kernel
def _choose(state: State, replica: int, scratch: Scratch) -> None:
    """Each person takes one of all the models' candidates (Carlin and Chib 1995)."""
    models, width, people = scratch.means.shape
    candidates = scratch.numbers.shape[1]
    # Maxima and products, where conditions would keep these loops from vectorising.
    best = scratch.rows[0]
    chosen = scratch.chosen
    best[:] = -np.inf
    chosen[:] = 0
    for option in range(models * candidates):
        log_posterior = scratch.log_posterior[option // candidates, option % candidates * people :]
        for i in range(people):
            is_best = np.int32(log_posterior[i] > best[i])
            best[i] = max(best[i], log_posterior[i])
            chosen[i] = max(chosen[i], np.int32(is_best * np.int32(option)))
    member = state.model[replica]
    sample = state.sample[replica]
    held = state.held[replica]
    for i in range(people):
        model, candidate = divmod(np.uint32(chosen[i]), np.uint32(candidates))
        stays = (candidate == 0) & (model == member[i])
        sample[i] = stays * sample[i] + (1 - stays) * scratch.numbers[model, candidate]
        member[i] = model
        place = np.uint64(candidate * people + i)
        for j in range(width):
            held[j, i] = scratch.residuals[model, j, place] + scratch.means[model, j, i]


@kernel
def _update_group(
    table: Table, state: State, replica: int, model: int, scratch: Scratch, rng: np.random.Generator
) -> None:
    """Count a model's members, and draw its group distribution given them."""
    terms, people = table.terms.shape
    size = table.sizes[model]
    member = state.model[replica]
    rows = scratch.rows
    is_member = rows[0]
    for i in range(people):
        is_member[i] = member[i] == np.int32(model)
    for term in range(1, terms):
        for i in range(people):
            rows[term, i] = is_member[i] * table.terms[term, i]
    for j in range(size):
        held = state.held[replica, j]
        mean = scratch.means[model, j]
        residual = rows[terms + j]
        for i in range(people):
            residual[i] = is_member[i] * (held[i] - mean[i])
    gram = scratch.squares[2]
    gram[:] = 0
    add_gram(gram, rows, terms + size, people)
    state.counts[replica, model] = gram[0, 0]
    group = _group(state, replica, model)
    if table.regions.sides[model]:
        add_rejected(
            table.regions, model, group, size, table.terms, member, gram, scratch.tries, rng
        )
    update_group(gram, group, size, scratch.squares, rng)


@kernel
def _try_swap(
    replicas: Array, rung: int, counts: Array, concentrations: Array, rng: np.random.Generator
) -> None:
    lower = replicas[rung]
    upper = replicas[rung + 1]
    gain = 0.0
    for model in range(counts.shape[1]):
        for place, sign in ((rung, 1), (rung + 1, -1)):
            if math.isfinite(concentrations[place]):
                gain += sign * math.lgamma(concentrations[place] + counts[upper, model])
                gain -= sign * math.lgamma(concentrations[place] + counts[lower, model])
    if gain > -rng.standard_exponential():
        replicas[rung] = upper
        replicas[rung + 1] = lower


@kernel
def _group(state: State, replica: int, model: int) -> Group:
    return state.coefficients[replica, model], state.root[replica, model]


@kernel
def _copy(source: Array, target: Array) -> None:
    for i in range(source.size):
        target.flat[i] = source.flat[i]
