"""Real participants' data, made ready for each model."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tellapart.core.arrays import Array, chunks
from tellapart.core.dataset import Dataset
from tellapart.core.design import Design
from tellapart.core.randomness import Stream, generator
from tellapart.core.workers import spread
from tellapart.inference.belief import Belief
from tellapart.inference.integration import TOLERANCE, find_posteriors
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.posterior import Posterior
from tellapart.inference.stacked import stacked
from tellapart.models.model import Model
from tellapart.population.fitting import MOST_SWEEPS, ROUGH_SWEEPS, Population, fit_population
from tellapart.population.references import round_sizes
from tellapart.population.samples import Samples
from tellapart.study import Study
from tellapart.tasks.task import Data

_PEOPLE_A_JOB = 128
_MOST_POINTS, _DRAWS = 1024, 256
"""A posterior with more points is kept as so many draws, to bound a large group's memory."""
_DESIGNS_SURVEYED = 8
"""A few people's designs are enough to lay out nodes, which are then refined."""


class People(NamedTuple):
    numbers: Array
    """The participant whom each row of the batches and the likelihoods stands for."""
    designs: tuple[Design, ...]
    batches: tuple[Data, ...]
    likelihoods: list[Likelihood]
    """One for each model."""


def gather(study: Study, dataset: Dataset, purpose: str) -> People:
    for model in study.models:
        model.require_likelihood(purpose)
    numbers, designs, batches = zip(*study.task.batches(dataset), strict=True)
    parts = zip(*(study.task.likelihoods(study.models, batch) for batch in batches), strict=True)
    return People(np.concatenate(numbers), designs, batches, [stacked(part) for part in parts])


def posteriors_of(
    study: Study, people: People, index: int, stream: Stream, tolerance: float = TOLERANCE
) -> list[Posterior]:
    """Each person's posterior under one model, with its stated priors."""
    task = study.task
    model = study.models[index]
    if model.prior.depends_on_design:  # This prior depends on each person's own design.
        beliefs = [task.belief(model, [design]) for design in people.designs]
        parts = [task.likelihoods([model], batch)[0] for batch in people.batches]
    else:
        surveyed = [
            people.designs[i[0]]
            for i in chunks(len(people.designs), len(people.designs) / _DESIGNS_SURVEYED)
        ]
        pieces = chunks(len(people.numbers), _PEOPLE_A_JOB)
        beliefs = [task.belief(model, surveyed)] * len(pieces)
        parts = [people.likelihoods[index][rows] for rows in pieces]
    streams = [(*stream, index, number) for number in range(len(parts))]
    jobs = list(zip(beliefs, parts, streams, strict=True))
    found = spread(partial(_posteriors, tolerance), jobs, f"Weighing {model.name}")
    return [posterior for part in found for posterior in part]


def samples_of(
    model: Model, likelihood: Likelihood, posteriors: Sequence[Posterior], stream: Stream
) -> Samples:
    """What the population model needs of these people, from their `posteriors_of` one model."""
    if model.prior.depends_on_design:
        return Samples.of_evidence(np.array([each.log_evidence for each in posteriors]))
    count = round_sizes(len(posteriors), len(model.prior.continuous_names)).small
    return Samples.of_posteriors(model.prior, likelihood, posteriors, count, stream)


def allowed_by(posteriors: Sequence[Sequence[Posterior]], models: Sequence[int]) -> Array:
    """The people whose data leave at least one of these models possible."""
    ruled_out = [[each.is_ruled_out for each in posteriors[model]] for model in models]
    return np.flatnonzero(~np.all(ruled_out, axis=0))


def population_of(
    study: Study,
    people: People,
    posteriors: Sequence[Sequence[Posterior]],
    models: Sequence[int],
    stream: Stream,
) -> Population:
    """Fit these models jointly to the people they allow. One model alone is fitted roughly."""
    rows = allowed_by(posteriors, models)
    samples = []
    for m in models:
        own = [posteriors[m][row] for row in rows]
        samples.append(samples_of(study.models[m], people.likelihoods[m][rows], own, (*stream, m)))
    sweeps = MOST_SWEEPS if len(models) > 1 else ROUGH_SWEEPS
    return fit_population(samples, (*stream, len(study.models)), most_sweeps=sweeps)


def _posteriors(tolerance: float, job: tuple[Belief, Likelihood, Stream]) -> list[Posterior]:
    belief, likelihood, stream = job
    rng = generator(stream)
    found = find_posteriors(belief, likelihood, rng, tolerance)
    return [each if len(each) <= _MOST_POINTS else each.draws(_DRAWS, rng) for each in found]
