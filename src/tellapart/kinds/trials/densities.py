"""Calling a user's density and sampler, and refusing what they must not return."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np

from tellapart.core.arrays import SAME_RESULT, Array, Parameters, with_width
from tellapart.core.costs import Costs
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import generator
from tellapart.core.text import in_words
from tellapart.inference.likelihood import Likelihood
from tellapart.kinds.trials import density_checks
from tellapart.kinds.trials.predictions import ELEMENTWISE, arguments_at, call, shaped, shown_inputs
from tellapart.kinds.trials.responder import Responder
from tellapart.models.curve import Curve
from tellapart.models.density import DensityForm
from tellapart.models.model import Model
from tellapart.responses.compiled import compiled_density, kernels
from tellapart.responses.likelihood import DensityLikelihood
from tellapart.responses.measured import Measured
from tellapart.responses.response import Measures, Points, Prediction, Responses
from tellapart.tasks.task import Task

_TRIED = 37
"""Draws from the prior on which a model is tried when a study is read."""
_A_POINT, _PLACING_A_NODE = 30, 300
"""Rough nanoseconds at a node: for what a point's trials share, and for the parameters."""


@dataclass(frozen=True)
class ModelDensity(Measured):
    """One model's own family. A prediction is zeros of its shape, then the model's arguments."""

    _: KW_ONLY
    model: Model[DensityForm]

    def log_density(self, y: Measures, prediction: Prediction) -> Array:
        given = dict(zip(self.measures, y, strict=True)) | self._named(prediction)
        full = np.broadcast_shapes(prediction[0].shape, *(each.shape for each in y))
        arguments = {name: _without_repeats(values).copy() for name, values in given.items()}
        returned = call(self.model, self.model.form.log_density, arguments, full)
        logs = shaped(self.model, returned, given, full)
        if not logs.max() < np.inf:
            wrong = ~(logs < np.inf)
            raise TellapartError(
                f"model {self.model.name!r} returned a log density of "
                f"{'NaN' if np.isnan(logs[wrong][0]) else 'infinity'} at "
                f"{shown_inputs(given, full, wrong.argmax())}. It must be a number, or -np.inf "
                "for a response that cannot happen"
            )
        return logs

    def sample(self, prediction: Prediction, rng: np.random.Generator) -> Measures:
        given, full = self._named(prediction), prediction[0].shape
        arguments = {name: values.copy() for name, values in given.items()}
        drawn = call(self.model, self.model.form.sample, arguments, full, rng=rng)
        sampler = f"the sampler of model {self.model.name!r}"
        if not isinstance(drawn, Mapping) or drawn.keys() != set(self.measures):
            found = [*drawn] if isinstance(drawn, Mapping) else type(drawn).__name__
            raise TellapartError(
                f"{sampler} must return a dict of {in_words(self.measures)}, not {found}"
            )
        y = []
        for name in self.measures:
            # Broadcasting one draw would give many trials the same response.
            if np.shape(drawn[name]) != full:
                raise TellapartError(
                    f"{sampler} returned {name} of shape {np.shape(drawn[name])}, not {full}. It "
                    "needs a draw for each element of its arguments, as from rng.random(x.shape)"
                )
            y.append(shaped(self.model, drawn[name], given, full))
            if not (valid := self.support_of(name).holds(y[-1])).all():
                raise TellapartError(
                    f"{sampler} returned {name} = {y[-1][~valid][0]:.6g} at "
                    f"{shown_inputs(given, full, valid.argmin())}, but its support is "
                    f"{self.support_of(name)}"
                )
        return tuple(y)

    def _named(self, prediction: Prediction) -> dict[str, Array]:
        return dict(zip(self.model.form.arguments, prediction[1:], strict=True))


class DensityResponder(Responder[DensityForm]):
    response: Measured

    @property
    def family(self) -> ModelDensity:
        return ModelDensity(self.response.measures, self.response.support, model=self.model)

    @property
    def formula(self) -> Curve:
        return self.model.form.log_density

    def predict(self, points: Points, theta: Parameters) -> Prediction:
        arguments, full = arguments_at(points, theta)
        own = (arguments[name] for name in self.model.form.arguments)
        return tuple(np.broadcast_to(each, full) for each in (np.zeros(1), *own))

    def check(self, task: Task, design: Design) -> None:
        """Both functions must run on the prior, element by element, and a seed repeat data."""
        model, family = self.model, self.family
        theta = with_width(model.prior.draw(_TRIED, generator((0,))), _TRIED)
        prediction = self.predict(self.points_of(design), theta)
        y, again = (family.sample(prediction, generator((1,))) for _ in range(2))
        if not np.array_equal(y, again):
            raise TellapartError(
                f"the sampler of model {model.name!r} gave different data for the same inputs and "
                "seed; draw every random number from rng"
            )
        together = family.log_density(y, prediction)
        last = np.s_[-1:, -1:]
        alone = family.log_density(tuple(x[last] for x in y), tuple(x[last] for x in prediction))
        if not np.allclose(alone, together[last], SAME_RESULT):
            raise TellapartError(
                f"model {model.name!r} returned a log density of {alone.item():.6g}, but "
                f"{together[-1, -1]:.6g} for the same values within arrays. {ELEMENTWISE}"
            )

    def likelihood(self, data: Responses) -> Likelihood:
        general = DensityLikelihood(self.model.name, self.predict, self.family, data)
        return compiled_density(general, self.formula)

    def costs(self, design: Design) -> Costs:
        found = kernels(self.formula, self.response.measures, self.points_of(design))
        if not found:
            return super().costs(design)
        node = max(each.nanoseconds for each in found) * design.total_trials
        node += _A_POINT * design.size
        return super().costs(design)._replace(shared_node=node, own_node=node + _PLACING_A_NODE)

    def own_tests(self, design: Design) -> dict[str, Callable[[np.random.Generator], str]]:
        given = self, self.response, self.points_of(design)
        return {
            "likelihood": partial(density_checks.agrees_with_sampler, *given),
            "sum": partial(density_checks.sums_to_one, *given),
        }

    def require_unit_sum(self, design: Design) -> None:
        density_checks.require_unit_sum(self, self.response, self.points_of(design))


def _without_repeats(values: Array) -> Array:
    """Undoes broadcasting, so that what depends only on the parameters is computed once."""
    return values[tuple(slice(None if stride else 1) for stride in values.strides)]
