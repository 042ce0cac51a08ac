"""Markov chains over the population model, and their draws."""

import math
from collections.abc import Sequence

import numpy as np

from tellapart.core.arrays import Array
from tellapart.inference.linear import LOG_ZERO
from tellapart.population.constraints import regions_of
from tellapart.population.gibbs import Draws, State, Table, run, scratch_for
from tellapart.population.samples import Normal, Samples

_RUNG_RATIO = 3
"""Between neighbouring concentrations. The counts that they give then overlap well."""


def group_at(draws: Draws, place: tuple[int, ...], model: int, size: int) -> Normal:
    """One draw of a model's group distribution, for people whose other terms are 0."""
    root = draws.root[place][model, :size, :size]
    return Normal(draws.coefficients[place][model, 0, :size], root @ root.T)


def table_of(samples: Sequence[Samples], terms: Array) -> Table:
    """Each model's samples, laid out for the sampler."""
    sizes = np.array([each.scores.shape[2] for each in samples])
    lengths = np.array([len(each) for each in samples])
    table = np.zeros((lengths.max(), len(samples), sizes.max() + 1, terms.shape[1]), np.float32)
    # Each person's best evidence is taken out, which leaves numbers that single precision holds.
    best = np.max([each.rounds[0].log_evidence for each in samples], axis=0)
    for model, (own, size) in enumerate(zip(samples, sizes, strict=True)):
        log_weight = own.log_weight - best[:, None] - size / 2 * math.log(2 * math.pi)
        table[: len(own), model, :size] = own.scores.transpose(1, 2, 0)
        table[: len(own), model, -1] = log_weight.clip(LOG_ZERO).T
    regions = regions_of([each.prior for each in samples], sizes.max())
    return Table(table, lengths, sizes, terms.astype(np.float32), regions)


def concentrations(models: int, people: int) -> Array:
    """Of the shares' Dirichlet prior, from 1, which is flat, to infinity, which is equal shares.

    The higher rungs give every model members. That carries a chain between explanations that leave
    a model empty, and shows how probable equal shares are, however far the data lie from them.
    """
    if models == 1:
        return np.array([math.inf])
    rungs = [1.0]
    while rungs[-1] * _RUNG_RATIO * models < people:
        rungs.append(rungs[-1] * _RUNG_RATIO)
    return np.array([*rungs, math.inf])


class Chains:
    """Independent chains. Each has a replica on every rung of the concentrations.

    In a sweep, each person chooses among so many `candidates` from each model's samples.
    """

    def __init__(
        self, table: Table, chains: int, rng: np.random.Generator, candidates: int = 3
    ) -> None:
        _, models, width, people = table.samples.shape
        self.rng = rng
        self.concentrations = concentrations(models, people)
        self.replicas = np.arange(chains * len(self.concentrations)).reshape(chains, -1)
        count = self.replicas.size
        self.state = State(
            model=np.empty((count, people), np.int32),
            sample=np.zeros((count, people), np.int32),
            held=np.zeros((count, width, people), np.float32),
            counts=np.full((count, models), people // models, np.int32),
            coefficients=np.zeros((count, models, len(table.terms), width - 1)),
            root=np.tile(np.eye(width - 1), (count, models, 1, 1)),
        )
        self._scratch = scratch_for(table, candidates)
        self.use(table)

    def use(self, table: Table) -> None:
        """Carry on from the same group distributions, with other samples of the same people."""
        self.table = table
        self.state.model[:] = -1

    def keep_rungs(self, count: int) -> None:
        """Carry on with only the lowest ones."""
        self.concentrations = self.concentrations[:count]
        self.replicas = self.replicas[:, :count].copy()

    def advance(self, sweeps: int) -> None:
        self.draw(1, sweeps)

    def draw(self, count: int, sweeps: int) -> Draws:
        """So many draws, with these sweeps before each."""
        chains, rungs = self.replicas.shape
        state = self.state
        groups = state.counts, state.coefficients, state.root
        draws = Draws(
            *(np.empty((chains, count, rungs, *x.shape[1:]), x.dtype) for x in groups),
            *np.empty((2, chains, count, 1, state.model.shape[1]), np.int32),
        )
        ladder = self.replicas, self.concentrations
        run(self.table, state, *ladder, sweeps, draws, self._scratch, self.rng)
        return draws
