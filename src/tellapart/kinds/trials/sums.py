"""The fast path for a family with sufficient statistics: only each point's sums are kept."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial

import numpy as np

from tellapart.core.arrays import Array, Parameters, with_width
from tellapart.core.design import Design
from tellapart.inference.belief import Belief
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import RULED_OUT, LinearLikelihood
from tellapart.inference.node_density import FisherDistance
from tellapart.kinds.trials.enumeration import enumerate_sums
from tellapart.kinds.trials.likelihoods import likelihoods
from tellapart.kinds.trials.predictions import likelihood_terms
from tellapart.kinds.trials.task import Trials
from tellapart.models.model import Model
from tellapart.responses.exponential import ExponentialFamily, merged
from tellapart.responses.response import Points, Prediction, Response, Responses
from tellapart.tasks.task import Enumeration


def with_response(task: Trials, response: Response) -> Trials:
    """The same task for this family, in the quickest class that the family allows."""
    kind = SummedTrials if isinstance(response, ExponentialFamily) else Trials
    settings = {field.name: getattr(task, field.name) for field in fields(task)}
    return replace(kind(**settings), response=response)


class SummedTrials(Trials):
    response: ExponentialFamily
    goes_by_trial = False

    def for_models(self, models: Sequence[Model]) -> Trials:
        task = super().for_models(models)
        if any(model.is_simulator for model in models):
            return with_response(task, self.response.with_simulators())
        return task

    def simulate(
        self, model: Model, design: Design, theta: Parameters, count: int, rng: np.random.Generator
    ) -> Responses:
        if model.is_simulator:
            return super().simulate(model, design, theta, count, rng)
        prediction = self.predict(model, self.points_of(design), with_width(theta, count))
        return merged(self.sample_sums(design, prediction, rng))

    def unusual(
        self, model: Model, design: Design, theta: Parameters, count: int, rng: np.random.Generator
    ) -> Responses:
        """Counts are drawn with a mean of a half, where the model allows both none and some."""
        if not self.response.largest_count:
            return self.simulate(model, design, theta, count, rng)
        points = self.points_of(design)
        terms = likelihood_terms(model, self.response, points, with_width(theta, count))
        can_hit, can_miss = np.split(terms > RULED_OUT, 2)
        even = can_hit / np.maximum(1.0 * can_hit + can_miss, 1)
        return merged(self.sample_sums(design, (even,), rng))

    def sample_sums(
        self, design: Design, prediction: Prediction, rng: np.random.Generator
    ) -> Responses:
        """For each of the design's rows, even if two have the same point."""
        trials = design["trials"][:, None].astype(float)
        sums = self.response.sample_sums(prediction, trials, rng)
        return Responses(self.points_of(design), trials.T, tuple(each.T for each in sums))

    def expected(self, model: Model, design: Design, theta: Parameters) -> Responses:
        points = self.points_of(design)
        trials = design["trials"][None].astype(float)
        means = self.predict(model, points, theta)[0].T
        sums = tuple(trials * each for each in self.response.sums((means,)))
        return merged(Responses(points, trials, sums))

    def _likelihoods(self, models: Sequence[Model], data: Responses) -> list[Likelihood]:
        return likelihoods(models, self.response, data)

    def squared_error(self, model: Model, data: Responses) -> Likelihood:
        """Of each point's mean, weighed by its share of the trials."""

        def terms(theta: Parameters) -> Array:
            mean = self.predict(model, data.points, theta)[0]
            return np.concatenate([2 * mean, -(mean**2)])

        means = data.values[0] / data.trials
        shares = np.broadcast_to(data.trials / data.trials.sum(), means.shape)
        statistics = np.hstack([shares * means, shares])
        return LinearLikelihood(statistics, terms, -(shares * means**2).sum(axis=1))

    def fisher_distance(self, model: Model, designs: Sequence[Design]) -> FisherDistance:
        together = Design({k: np.concatenate([each[k] for each in designs]) for k in designs[0]})
        pooled = self.merged(together)
        mean_trials = pooled["trials"] / len(designs)
        return partial(self._distance, model, self.points_of(pooled), mean_trials)

    def _distance(self, model: Model, points: Points, trials: Array, theta: Parameters) -> Array:
        one_trial = self.response.fisher_distance(self.predict(model, points, theta))
        return (one_trial.T * np.sqrt(np.resize(trials, len(one_trial)))).T

    def enumerate(
        self,
        beliefs: Sequence[Belief],
        design: Design,
        level: int,
        effort: float,
        negligible: float,
    ) -> Enumeration | None:
        distinct = self.merged(design)
        return enumerate_sums(self.response, beliefs, distinct, level, effort, negligible)
