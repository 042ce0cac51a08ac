"""Independent trials from a user's simulator."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tellapart.core.arrays import Parameters
from tellapart.core.costs import Costs
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.kinds.trials.responder import Responder
from tellapart.models.simulator import Simulation
from tellapart.responses.response import Measures, Points, Prediction
from tellapart.tasks.simulators import Run, check_simulator
from tellapart.tasks.task import Task

MOST_SIMULATED = 20_000
"""Trials for one participant, where a simulator or a density goes through every one."""
_TRIAL_NANOSECONDS, _CALL_NANOSECONDS = 40, 25_000
"""In a user's simulator. One that is not vectorised is called for each participant."""


class SimulatorResponder(Responder[Simulation]):
    def predict(self, points: Points, theta: Parameters) -> Prediction:
        raise self.model.without_likelihood("A mean response")

    def check(self, task: Task, design: Design) -> None:
        check_simulator(task, self.model, Design(design | {"trials": np.full(design.size, 2)}))

    def costs(self, design: Design) -> Costs:
        calls = _CALL_NANOSECONDS * (not self.model.form.vectorised)
        return Costs(_TRIAL_NANOSECONDS * design.total_trials + calls, 0, 0)

    def measurements(
        self, design: Design, theta: Parameters, count: int, rng: np.random.Generator
    ) -> Measures:
        model, response = self.model, self.response
        trials, total = design["trials"], design.total_trials
        if total > MOST_SIMULATED:
            raise TellapartError(
                f"simulator {model.name!r}: {total:,} trials is over the limit of "
                f"{MOST_SIMULATED:,}"
            )
        points = design.variables
        own = {k: np.broadcast_to(np.repeat(v, trials), (count, total)) for k, v in points.items()}
        own |= {k: v[:, None] if model.form.vectorised else v for k, v in theta.items()}
        run = Run(model, count, own, {})
        if len(response.measures) == 1:
            found = run.results((total,), "a response for each trial,", rng, self._read)[None]
        else:
            expects = f"({', '.join(response.measures)}) for each trial,"
            shape = len(response.measures), total
            found = run.results(shape, expects, rng, self._read).swapaxes(0, 1)
        y = tuple(found)
        run.require(response.can_be(y), y[0], "response", response.observed)
        return y

    def _read(self, found: Any) -> Any:
        """A simulator may return its measures by name."""
        measures = self.response.measures
        if isinstance(found, Mapping) and found.keys() == set(measures):
            found = [found[name] for name in measures] if len(measures) > 1 else found[measures[0]]
        return self.response.as_numbers(found)
