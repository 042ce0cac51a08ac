"""Evidence for models that can only be simulated, from a classifier trained on simulations."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError, require_extra
from tellapart.core.randomness import Stream, generator
from tellapart.core.workers import spread
from tellapart.models.simulator import Simulation
from tellapart.scoring.network import train
from tellapart.study import Study
from tellapart.tasks.outcomes import Analysis, Outcomes
from tellapart.tasks.simulators import own_summaries
from tellapart.tasks.task import Data

_SECONDS = 6.0
"""What training may spend on simulation, by the tasks' rough costs."""
_LEAST_ROWS, _MOST_ROWS = 20_000, 300_000
_SEARCH_DESIGNS = 1500
_TRIALS_A_CHUNK = 1_000_000
_SIMULATING, _TRAINING, _SCATTERING = range(3)


class Classifier(Analysis):
    """Trained on these designs, from a stream that must be used for nothing else."""

    lower_bound = True

    def __init__(self, study: Study, designs: Sequence[Design], stream: Stream) -> None:
        require_extra("simulators", "A model with no likelihood", "sklearn")
        super().__init__(study.task, study.models, designs[:1])
        if len(self.generating) < 2:
            raise TellapartError("a classifier needs two models of positive probability")
        self.summarising = [
            m for m in self.models if isinstance(m.form, Simulation) and m.form.summaries
        ]
        self.slots = min(max(d.size for d in designs), 64 if len(designs) == 1 else 12)
        self.widths: dict[str, int] = {}
        self.summaries(self.simulate(self.generating[0], designs[0], 1, (0,)))
        rows = np.clip(
            _SECONDS / self.cost(designs[-1]) * len(self.generating), _LEAST_ROWS, _MOST_ROWS
        )
        count = int(rows) // len(self.generating)
        summaries = self.simulated(designs, count, (*stream, _SIMULATING), "Simulating")
        labels = np.repeat(np.arange(len(summaries)), summaries.shape[1])
        rounds = 60 if len(designs) == 1 else 160
        rng = generator((*stream, _TRAINING))
        self.network = train(summaries.reshape(len(labels), -1), labels, rounds, rng)

    @classmethod
    def for_search(cls, study: Study, probes: Sequence[Design], stream: Stream) -> "Classifier":
        """One classifier for the study's whole space, from designs scattered over it."""
        rng = generator((*stream, _SCATTERING))
        spaces = [each for space in study.task.spaces(study.models) for each in space.chain()]
        designs: list[Design] = []
        for attempt in range(20 * _SEARCH_DESIGNS):
            space = spaces[attempt % len(spaces)]
            # Optima often lie on the bounds, so some designs must too.
            design = space.decode(rng.uniform(-0.05, 1.05, space.size).clip(0, 1))
            designs += [] if design is None else [design]
            if len(designs) == _SEARCH_DESIGNS:
                break
        return cls(study, [*designs, *probes], stream)

    def outcomes(self, data: Data, design: Design, level: int) -> Outcomes:
        table = Outcomes(self, data, design, level)
        table.log_evidence = self.scores(data)
        return table

    def is_closed_form(self, design: Design) -> bool:
        return True

    def scores(self, data: Data) -> Array:
        """[models, rows]: log evidence, but for a constant in each row."""
        scores = np.full((len(self.models), len(data)), -np.inf)
        scores[self.generating] = self.network(self.summaries(data))
        return scores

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

    def simulated(self, designs: Sequence[Design], count: int, stream: Stream, stage: str) -> Array:
        """[generating models, rows, summaries]: `count` rows or more, spread over the designs."""
        each = -(-count // len(designs))
        chunks = -(-each // min(5000, max(1, _TRIALS_A_CHUNK // self._length(designs))))
        work = partial(self._chunk, -(-each // chunks), stream)
        return np.concatenate(spread(work, list(enumerate([*designs] * chunks)), stage), axis=1)

    def cost(self, design: Design) -> float:
        """Rough seconds to simulate and score a row from every model."""
        scoring = 1500 + 40 * self._length([design]) + 20_000 * len(self.summarising)
        simulating = (self.task.costs(self.models[m], design).simulation for m in self.generating)
        return 1e-9 * sum(scoring + each for each in simulating)

    def _length(self, designs: Sequence[Design]) -> int:
        by_trial = self.task.kind == "bandit" or any(
            isinstance(model.form, Simulation) for model in self.models
        )
        return max(design.total_trials if by_trial else design.size for design in designs)

    def _chunk(self, count: int, stream: Stream, item: tuple[int, Design]) -> Array:
        number, design = item
        parts = [self.simulate(m, design, count, (*stream, number)) for m in self.generating]
        return self.summaries(self.task.joined(parts)).reshape(len(parts), count, -1)
