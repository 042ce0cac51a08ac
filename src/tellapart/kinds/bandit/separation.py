"""When a schedule tells the models apart, and by what behaviour."""

from dataclasses import replace
from typing import cast

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.core.design import Design
from tellapart.learning.histories import Histories
from tellapart.scoring.scorer import Scorer, prepare
from tellapart.scoring.utilities import UTILITIES
from tellapart.study import Study

_LEVEL = 3
"""Of nodes. On coarser ones, the integrals' errors in a long session would pass for information."""
_SECONDS, _ROWS = 0.4, (60, 1000)
"""For the people of each model, who are weighed once at each stop."""
_STOPS = 8
_TELLING = 0.95
"""The quantile of the Bayes factor at which a person is taken as an example."""
_FITTED_SESSIONS = 20
"""Of one person, so that a rival is fitted to their habits and not to one session's noise."""


class Separation:
    """Simulated people of every generating model, on one design."""

    def __init__(self, study: Study, design: Design) -> None:
        self.design = design
        self.analysis = prepare(study, [design], (0,))
        self.scorer = Scorer(self.analysis, UTILITIES["information"])
        self.rows = int(np.clip(_SECONDS / self.scorer.cost(design, _LEVEL), *_ROWS))
        self.data = cast(Histories, self.analysis.simulate_each(design, self.rows, (0,)))

    def information(self, trials: int) -> tuple[Array, Array, Array]:
        """Stops within the first trials, with the information so far and its standard error."""
        stops = np.unique(np.linspace(0, trials, _STOPS + 1).round().astype(int))
        models = self.analysis.generating
        values = np.zeros((len(stops), self.rows))
        for at, stop in enumerate(stops[1:], 1):
            table = self.analysis.outcomes(_until(self.data, stop), self.design, _LEVEL)
            local = self.scorer.averaged_over_models(table).reshape(len(models), -1)
            values[at] = self.analysis.probabilities[models] @ local
        return stops, values.mean(axis=1), values.std(axis=1) / np.sqrt(self.rows)

    def telling_person(self) -> dict[int, Parameters]:
        """By model: first someone whose data clearly show theirs, then each rival's best fit."""
        analysis, models = self.analysis, self.analysis.generating
        table = analysis.outcomes(self.data, self.design, _LEVEL)
        owners = np.repeat(models, self.rows)
        support = table.log_posterior[owners, np.arange(len(owners))]
        row = support.argsort()[int(_TELLING * (len(owners) - 1))]
        truth = int(owners[row])
        drawn = analysis.parameters(truth, self.rows, (0,))
        person = {name: values[[row % self.rows]] for name, values in drawn.items()}
        found: dict[int, Parameters] = {truth: person}
        sessions = self.sessions(truth, person, _FITTED_SESSIONS)
        likelihoods = analysis.task.likelihoods(analysis.models, sessions)
        for rival in set(models) - {truth}:
            nodes = analysis.beliefs[rival].nodes(_LEVEL + 1).theta
            best = np.vstack([*likelihoods[rival].shared(nodes)]).sum(axis=0).argmax()
            found[rival] = {name: values[[best]] for name, values in nodes.items()}
        return found

    def sessions(self, model: int, person: Parameters, count: int) -> Histories:
        theta = {name: value.repeat(count) for name, value in person.items()}
        task, rng = self.analysis.task, np.random.default_rng(0)
        return task.simulate(self.analysis.models[model], self.design, theta, count, rng)


def _until(data: Histories, stop: int) -> Histories:
    """Each person's first trials. All had the same problems, and still expect the whole of them."""
    kept = np.arange(len(data.choices)) % data.sizes[0] < stop
    starts = np.append(0, kept.cumsum())
    problem_starts = np.unique(starts[data.problem_starts])
    return replace(
        data,
        choices=data.choices[kept],
        rewards=data.rewards[kept],
        problem_starts=problem_starts,
        row_starts=np.searchsorted(problem_starts, np.arange(len(data) + 1) * stop),
        recorded={"horizon": data.column("horizon")[kept]},
    )
