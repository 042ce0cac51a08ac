"""The task of independent trials."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.core.costs import Costs
from tellapart.core.dataset import Dataset
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError, unknown
from tellapart.inference.belief import Belief
from tellapart.inference.likelihood import Likelihood
from tellapart.kinds.trials.baselines import conventional_designs
from tellapart.kinds.trials.batches import batches
from tellapart.kinds.trials.misfit import by_residuals, response_statistics
from tellapart.kinds.trials.selection import is_best_built_by_rows, listed_space
from tellapart.kinds.trials.settings import MOST_POINTS, MOST_TRIALS, TrialsSettings
from tellapart.kinds.trials.simulators import MOST_SIMULATED
from tellapart.kinds.trials.space import TrialsSpace, search_scale
from tellapart.kinds.trials.summaries import SLOTS_FOR_MANY, summaries, summaries_by_place
from tellapart.kinds.trials.variables import ranges_in_use, scattered_points
from tellapart.models.model import Form, Model
from tellapart.responses.response import Responses
from tellapart.tasks.misfit import Fit, Posteriors, Statistic
from tellapart.tasks.space import Space
from tellapart.tasks.task import Task, order_matters, whole_trials

_POINTS_A_VARIABLE, _MOST_CHECKED = 16, 64
"""On which a model is tried whenever a study is read."""
_PROBED = 128
_DENSITIES_A_CHUNK = 200_000
"""They are slow to weigh, so a sample should not overshoot by many."""


class Trials(TrialsSettings, Task[Responses]):
    """For any family, from `log_density` and `sample`. `SummedTrials` is the fast path."""

    kind = "trials"
    is_sequential = False

    @property
    def columns(self) -> frozenset[str]:
        return super().columns | self.response.columns

    @property
    def design_columns(self) -> Sequence[str]:
        return [*self.every_column, "trials"]

    def form(self, definition: object, priors: Sequence[str]) -> Form:
        return self.response.form(definition, self.variables, priors)

    def design(self, columns: Mapping[str, Array]) -> Design:
        """With the table's other columns and the trials filled in, where they are left out."""
        known = self.design_columns
        for name in columns:
            if name not in known:
                raise TellapartError(unknown("design variable", name, known))
        stimuli = self.table.columns if self.table else {}
        is_identified = self.table and columns.keys() & set(self.table.identifiers)
        for name in self.ranges:
            if name not in columns and not (is_identified and name in stimuli):
                raise TellapartError(f"it has no values for {name!r}")
        rows = max(map(np.size, columns.values()))
        if any(v.ndim > 1 or v.size not in (1, rows) for v in columns.values()):
            raise TellapartError("each column needs one number, or one for each point")
        if rows > MOST_POINTS:
            raise TellapartError(f"{rows:,} points is over the limit of {MOST_POINTS}")
        given = {name: np.broadcast_to(values, rows).copy() for name, values in columns.items()}
        if self.table:
            found = self.table.matching({k: v for k, v in given.items() if k in stimuli})
            given |= {name: values[found] for name, values in stimuli.items()}
        points = {name: given[name] for name in self.every_column}
        trials = given["trials"] if "trials" in given else self.even_trials(points)
        if "trials" not in given and not trials.all():
            raise TellapartError(f"the budget of {self.budget:g} is too small for all its points")
        trials = whole_trials(trials, MOST_TRIALS)
        self.check_length(trials.sum())
        return Design(points | {"trials": trials})

    def check_length(self, trials: float) -> None:
        """Raise if one participant has too many trials to draw and weigh one by one."""
        if self.goes_by_trial and trials > MOST_SIMULATED:
            raise TellapartError(
                f"{trials:,.0f} trials for one participant is over the limit of "
                f"{MOST_SIMULATED:,} for a density or a simulator"
            )

    def spaces(self, models: Sequence[Model]) -> list[Space]:
        # To expose a model with k parameters takes k + 1 points.
        enough = 1 + max(len(model.prior.free) for model in models)
        points = enough if self.budget else self.points
        if self.budget and not self.cost:
            points = min(points, int(self.budget))
        if self.is_listed or is_best_built_by_rows(self, models):
            return [listed_space(self, points, order_matters(models))]
        known = [model for model in models if model.has_likelihood]
        scales = {name: search_scale(self, known, name) for name in self.ranges}
        return [TrialsSpace(self, scales, points, order_matters(models))]

    def baselines(self, like: Design) -> dict[str, Design]:
        return conventional_designs(self, like)

    def bounds_reached(self, design: Design) -> list[str]:
        # A lower bound of 0 is nearly always nature's and not the user's.
        return [
            f"{name} = {bound:g}"
            for name, v in self.ranges.items()
            if not (self.table and name in self.table.columns)
            for bound in (v.low, v.high)
            if not v.words and bound in design[name] and v.low < v.high and not bound == v.low == 0
        ]

    def check(self, model: Model) -> None:
        if self.table:
            self.table.require_usable(model.form.variables)
        count = min(_POINTS_A_VARIABLE * len(self.ranges), _MOST_CHECKED)
        if (spread := scattered_points(self, count)).size:
            self.responder(model).check(self, spread)

    def own_tests(self, model: Model) -> dict[str, Callable[[np.random.Generator], str]]:
        return self.responder(model).own_tests(self.probes()[0])

    def belief(self, model: Model, designs: Sequence[Design]) -> Belief:
        if model.has_likelihood:
            self.responder(model).require_unit_sum(designs[0])
        return super().belief(model, designs)

    def for_models(self, models: Sequence[Model]) -> "Trials":
        return replace(self, ranges=ranges_in_use(self, models))

    def probes(self, short: bool = False) -> list[Design]:
        if not (spread := scattered_points(self, _PROBED)).size:
            raise TellapartError("no point that was tried meets the constraint in [design]")
        return [spread, spread.take(np.arange(spread.size)[-3:])] if short else [spread]

    def behaviour(self, model: Model, design: Design, theta: Parameters) -> Array:
        return self.responder(model).behaviour(design, theta)

    def simulate(
        self, model: Model, design: Design, theta: Parameters, count: int, rng: np.random.Generator
    ) -> Responses:
        y = self.responder(model).measurements(design, theta, count, rng)
        return self.response.collected(self.points_of(design), design["trials"], y)

    def joined(self, parts: Sequence[Responses]) -> Responses:
        values = zip(*(part.values for part in parts), strict=True)
        return replace(parts[0], values=tuple(map(np.vstack, values)))

    def batches(self, dataset: Dataset) -> Iterator[tuple[Array, Design, Responses]]:
        return batches(self, dataset, self.goes_by_trial)

    def likelihoods(self, models: Sequence[Model], data: Responses) -> list[Likelihood]:
        for model in models:
            model.require_likelihood("This analysis")
        return self._likelihoods(models, data)

    def _likelihoods(self, models: Sequence[Model], data: Responses) -> list[Likelihood]:
        return [self.responder(model).likelihood(data) for model in models]

    def goodness_of_fit(
        self, models: Sequence[Model], batches: Sequence[Responses], posteriors: Posteriors
    ) -> Fit:
        return by_residuals([*map(self.responder, models)], batches, posteriors)

    def statistics(self, model: Model, data: Responses, theta: Parameters) -> Iterator[Statistic]:
        responder = self.responder(model)
        prediction = responder.predict(data.points, theta)
        return response_statistics(responder.family, data, prediction, self.ranges)

    def any_data(self, model: Model, design: Design) -> Responses:
        # Sampling would load compiled code, which an enumeration has no other need of.
        trials = design["trials"] if self.goes_by_trial else np.ones(design.size, int)
        zeros = tuple(np.zeros((1, trials.sum())) for _ in self.response.measures)
        return self.response.collected(self.points_of(design), trials, zeros)

    def costs(self, model: Model, design: Design) -> Costs:
        return self.responder(model).costs(design)

    def trials_a_chunk(self, model: Model) -> float:
        return _DENSITIES_A_CHUNK if self.goes_by_trial else super().trials_a_chunk(model)

    def simulator_arguments(self) -> tuple[Sequence[str], Sequence[str]]:
        return self.variables, (*self.variables, "trials", *self.response.described)

    def participants(self, data: Responses) -> Iterator[Mapping[str, Array]]:
        data = self.response.description(data)
        columns = dict(zip(self.response.described, data.values, strict=True))
        columns["trials"] = np.broadcast_to(data.trials, data.values[0].shape[:2])
        for row in range(len(data)):
            yield {**data.points, **{name: values[row] for name, values in columns.items()}}

    def summaries(self, data: Responses, slots: int) -> Array:
        if slots:
            return summaries(data, self.response, self.ranges, slots)
        (name, along), *others = self.ranges.items()
        if not self.budget:
            return summaries(data, self.response, self.ranges, min(self.points, SLOTS_FOR_MANY))
        if others or along.words or along.low == along.high:
            return summaries(data, self.response, self.ranges, SLOTS_FOR_MANY)
        return summaries_by_place(data, self.response, name, along)

    def designs_like(self, data: Responses, rng: np.random.Generator) -> Iterator[Design]:
        each_own = np.broadcast_to(data.trials, data.values[0].shape)
        designs = (Design({**data.points, "trials": trials}) for trials in each_own)
        return map(self.merged, designs) if self.goes_by_trial else designs
