"""Evidence for models that can only be simulated, from a classifier trained on simulations.

Its logits estimate log evidence ratios (Cranmer et al. 2015), and so bound the information from
below (Barber and Agakov 2003).
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError, require_extra
from tellapart.core.randomness import Stream, generator
from tellapart.core.workers import spread
from tellapart.scoring.network import train
from tellapart.study import Study
from tellapart.tasks.analysis import Analysis
from tellapart.tasks.outcomes import Outcomes
from tellapart.tasks.simulators import own_summaries
from tellapart.tasks.space import Space
from tellapart.tasks.task import Data

MOST_DESIGNS = 1500
"""To train on."""
_TRIES_A_DESIGN = 20
"""Since the constraints may refuse most."""
_TRIAL_COST, _POINT_COST, _OWN_SUMMARIES_COST, _NETWORK_COST = 100, 200, 20_000, 1500
"""Rough nanoseconds to summarise and score a row, as in `Costs`."""
_SECONDS = 5.0
"""What one set of simulations may take, by the tasks' rough costs."""
_LEAST_ROWS, _MOST_ROWS = 20_000, 300_000
"""From all the models together."""
_TRIALS_A_CHUNK, _ROWS_A_CHUNK = 1_000_000, 5000
_BUNDLES = 40
"""Of chunks, so that workers are sent a few large jobs."""
_ROUNDS_FOR_ONE, _ROUNDS_FOR_MANY = 60, 160
"""Of training. With many designs, the network must also learn how the design matters."""
_MOST_SLOTS = 64
"""The most points that are summarised apart. Beyond them neighbours are pooled."""
_OVERSHOOT = 0.05
"""Training designs are drawn this far beyond each bound, which puts some on it."""
_CLUSTERS = (3, 8)
_CLUSTER_SD = 0.15
"""Their points gather at from three to seven places, with at most this spread."""
_SIMULATING, _TRAINING, _SCATTERING = range(3)


class Classifier(Analysis):
    """Trained on these designs, from a stream that must be used for nothing else."""

    is_bayesian = False

    def __init__(
        self, study: Study, designs: Sequence[Design], stream: Stream, slots: int = _MOST_SLOTS
    ) -> None:
        require_extra("simulators", "A model with no likelihood", "sklearn")
        super().__init__(study.task, [study.task.belief(m, designs[:1]) for m in study.models])
        if len(self.generating) < 2:
            raise TellapartError("with no likelihood, models can only be compared; add a rival")
        self.summarising = [model for model in self.models if model.has_summaries]
        self.slots = min(slots, max(design.size for design in designs))
        # Settle the summaries' widths here, since workers cannot tell one another.
        self.widths: dict[str, int] = {}
        self.summaries(self.simulate(self.generating[0], designs[0], 1, (0,)))
        count = self.affordable(designs)
        summaries = self.simulated_summaries(designs, count, (*stream, _SIMULATING))
        labels = np.repeat(np.arange(len(summaries)), summaries.shape[1])
        rounds = _ROUNDS_FOR_ONE if len(designs) == 1 else _ROUNDS_FOR_MANY
        rng = generator((*stream, _TRAINING))
        self.network = train(summaries.reshape(len(labels), -1), labels, rounds, rng)

    @classmethod
    def for_search(cls, study: Study, probes: Sequence[Design], stream: Stream) -> "Classifier":
        """One classifier for the study's whole space, from designs scattered over it."""
        rng = generator((*stream, _SCATTERING))
        spaces = [each for space in study.task.spaces(study.models) for each in space.chain()]
        tried = (
            _scattered(space, rng)
            for space in islice(cycle(spaces), _TRIES_A_DESIGN * MOST_DESIGNS)
        )
        return cls(study, [*islice(filter(None, tried), MOST_DESIGNS), *probes], stream, slots=0)

    def outcomes(self, data: Data, design: Design, level: int) -> Outcomes:
        log_evidence = np.full((len(self.models), len(data)), -np.inf)
        log_evidence[self.generating] = self.network(self.summaries(data))
        return Outcomes(self.task, self.beliefs, design, level, data, log_evidence)

    def is_closed_form(self, design: Design) -> bool:
        return True

    def summaries(self, data: Data) -> Array:
        """The task's summaries, and then those that came with any of the simulators."""
        parts = [self.task.summaries(data, self.slots)]
        for model in self.summarising:
            parts.append(own_summaries(model, self.task.participants(data)))
            if (width := parts[-1].shape[1]) != self.widths.setdefault(model.name, width):
                raise TellapartError(
                    f"the summaries of simulator {model.name!r} must be equally many for every "
                    f"design, not {self.widths[model.name]} for one and {width} for another"
                )
        return np.hstack(parts)

    def weigh(self, summaries: Array) -> Array:
        """[generating models + 1, rows]: the scores, and how far each row lies from the usual."""
        x = self.network.inputs(summaries)
        return np.vstack([self.network.scores(x), np.log1p((x**2).sum(axis=1))])

    def simulated_summaries(self, designs: Sequence[Design], count: int, stream: Stream) -> Array:
        """[generating models, rows, summaries]"""
        return self._spread(self._summarised, designs, count, stream)

    def held_out(self, designs: Sequence[Design], count: int, stream: Stream) -> Array:
        """What `weigh` makes of fresh simulations, with a first axis of generating models."""
        return self._spread(self._weighed, designs, count, stream).swapaxes(1, 2)

    def cost(self, design: Design, level: int, fits: bool) -> float:
        return 2 * self._cost_in_bulk(design)

    def affordable(self, designs: Sequence[Design]) -> int:
        """Rows from each model for one set of simulations."""
        rows = len(self.generating) * _SECONDS / np.mean([*map(self._cost_in_bulk, designs)])
        return int(np.clip(rows, _LEAST_ROWS, _MOST_ROWS)) // len(self.generating)

    def _cost_in_bulk(self, design: Design) -> float:
        """Rough seconds to simulate and score a row from every model."""
        scoring = _NETWORK_COST + _OWN_SUMMARIES_COST * len(self.summarising)
        if self.task.goes_by_trial:
            scoring += _TRIAL_COST * design.total_trials
        else:
            scoring += _POINT_COST * design.size
        simulating = (self.task.costs(self.models[m], design).simulation for m in self.generating)
        return 1e-9 * sum(scoring + each for each in simulating)

    def _length(self, design: Design) -> int:
        return design.total_trials if self.goes_by_trial else design.size

    def _spread(
        self, work: Callable[..., Array], designs: Sequence[Design], count: int, stream: Stream
    ) -> Array:
        """[generating models, rows, columns]: `count` rows or more, evenly from the designs."""
        each = math.ceil(count / len(designs))
        longest = max(map(self._length, designs))
        chunks = math.ceil(each / np.clip(_TRIALS_A_CHUNK // longest, 1, _ROWS_A_CHUNK))
        items = list(enumerate([*designs] * chunks))
        bundles = [items[start::_BUNDLES] for start in range(min(_BUNDLES, len(items)))]
        parts = spread(
            partial(_bundle, work, math.ceil(each / chunks), stream), bundles, "Simulating"
        )
        return np.concatenate(parts, axis=1)

    def _summarised(self, design: Design, count: int, stream: Stream) -> Array:
        summaries = self.summaries(self.simulate_each(design, count, stream))
        return summaries.reshape(len(self.generating), count, -1)

    def _weighed(self, design: Design, count: int, stream: Stream) -> Array:
        return np.array([self.weigh(each).T for each in self._summarised(design, count, stream)])


def _scattered(space: Space, rng: np.random.Generator) -> Design | None:
    """Optima often lie on the bounds, or bunch many points at a few places, so these do too."""
    x = rng.uniform(-_OVERSHOOT, 1 + _OVERSHOOT, space.size)
    units = space.units
    places = rng.integers(*_CLUSTERS)
    if places < len(units):
        bunches = rng.choice(places, len(units), p=rng.dirichlet(np.ones(places)))
        x[units] = x[units[bunches]] + rng.normal(0, _CLUSTER_SD * rng.random() ** 2, units.shape)
    return space.decode(x.clip(0, 1))


def _bundle(
    work: Callable[..., Array], count: int, stream: Stream, items: list[tuple[int, Design]]
) -> Array:
    return np.concatenate([work(design, count, (*stream, n)) for n, design in items], axis=1)
