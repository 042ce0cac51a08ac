"""Calling a user's function, and refusing what it must not return."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import expit

from tellapart.core.arrays import ROUNDING, SAME_RESULT, Array, Parameters
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.inference.linear import LOG_ZERO
from tellapart.kinds.trials.responder import Responder
from tellapart.models.curve import Curve
from tellapart.models.model import Model, show_values
from tellapart.responses.binomial import FEW_DIGITS
from tellapart.responses.exponential import ExponentialFamily
from tellapart.responses.response import Points, Prediction, Response
from tellapart.tasks.task import Task

_ROUNDING = 1e-12
"""A prediction may pass its limits by this much, and is then put on them."""
_TRIED = 400
_TRIED_IN_LOG_ODDS = 40
"""Draws from the prior. A range may be left in one corner, but a wrong formula shows anywhere."""
ELEMENTWISE = (
    "It must work element by element and keep its arguments' shape: no sums, indexing or randomness"
)


class CurveResponder(Responder[Curve]):
    """The model's function gives the parameters of the task's family."""

    def predict(self, points: Points, theta: Parameters) -> Prediction:
        return predict(self.model, self.response, points, theta)

    def check(self, task: Task, design: Design) -> None:
        """It must be valid on draws from its prior, and treat each on its own."""
        model, response, points = self.model, self.response, self.points_of(design)
        theta = model.prior.draw(_TRIED, np.random.default_rng(0))
        together = self.predict(points, theta)[0]
        if response.is_binary and model.form.states_log_odds and model.form.in_log_odds:
            few = {name: values[:_TRIED_IN_LOG_ODDS] for name, values in theta.items()}
            chances = together[:, :_TRIED_IN_LOG_ODDS]
            _check_log_odds(model, model.form.in_log_odds, points, few, chances)
        for point, draw in ((0, 0), (-1, -1), (len(together) // 2, 0)):
            one_point = {name: values[[point]] for name, values in points.items()}
            one_draw = {name: values[[draw]] for name, values in theta.items()}
            alone = self.predict(one_point, one_draw)[0].item()
            if not math.isclose(
                alone, together[point, draw], rel_tol=SAME_RESULT, abs_tol=_ROUNDING
            ):
                inputs = show_values({k: v.item() for k, v in (one_point | one_draw).items()})
                raise TellapartError(
                    f"model {model.name!r} returned {alone:.6g} at {inputs}, but "
                    f"{together[point, draw]:.6g} for the same values within arrays. {ELEMENTWISE}"
                )

    @property
    def formula(self) -> Curve:
        return self.model.form

    def behaviour(self, design: Design, theta: Parameters) -> Array:
        return np.array(self.predict(self.points_of(design), theta))


def predict(
    model: Model[Curve], response: Response, points: Points, theta: Parameters
) -> Prediction:
    """[points, ...] for parameters of any one shape."""
    arguments, full = arguments_at(points, theta)
    result = call(model, model.form, arguments, full)

    def checked(values: Any, low: float, high: float, expects: str) -> Array:
        array = shaped(model, values, arguments, full)
        lowest, highest = array.min(), array.max()
        if lowest >= low and highest <= high:
            return array
        wrong = ~((array >= low - _ROUNDING * (low == 0)) & (array <= high + _ROUNDING))
        if wrong.any():
            raise TellapartError(
                f"model {model.name!r} returned {array[wrong][0]:.6g} at "
                f"{shown_inputs(arguments, full, wrong.argmax())}; it must be {expects}. "
                "Mend the function, or narrow the priors or the design's range"
            )
        return array.clip(low, high)

    return response.prediction(model.name, result, checked)


def likelihood_terms(
    model: Model[Curve],
    response: ExponentialFamily,
    points: Mapping[str, Array],
    theta: Parameters,
    unused: Array | slice = slice(0),
) -> Array:
    """The family's terms, with the log odds standing in where a probability has lost its digits.

    Terms that the data leave `unused`, as their statistic is 0, are spared that work.
    """
    terms = response.terms(predict(model, response, points, theta))
    if not response.is_binary:
        return terms
    is_rare = terms < math.log(FEW_DIGITS)
    is_rare[unused] = False
    if is_rare.any() and (curve := model.form.in_log_odds):
        rare = np.flatnonzero(is_rare)
        row, value = np.divmod(rare, terms[0].size)
        is_miss, point = np.divmod(row, len(terms) // 2)
        there = {name: x[point] for name, x in points.items()}
        there |= {name: x.ravel()[value] for name, x in theta.items()}
        log_odds = _log_odds(model, curve, there, rare.shape)
        terms.put(rare, np.maximum(np.where(is_miss, -log_odds, log_odds), LOG_ZERO))
    return terms


def _check_log_odds(
    model: Model, curve: Curve, points: Points, theta: Parameters, p: Array
) -> None:
    implied = expit(_log_odds(model, curve, *arguments_at(points, theta)))
    if (wrong := ~np.isclose(implied, p, SAME_RESULT, ROUNDING)).any():
        raise TellapartError(
            f"model {model.name!r} returned {p[wrong][0]:.6g} at "
            f"{shown_inputs(*arguments_at(points, theta), wrong.argmax())}, "
            f"but its log odds there give {implied[wrong][0]:.6g}"
        )


def _log_odds(
    model: Model, curve: Curve, arguments: Mapping[str, Array], full: tuple[int, ...]
) -> Array:
    return shaped(model, call(model, curve, arguments, full), arguments, full)


def arguments_at(points: Points, theta: Parameters) -> tuple[dict[str, Array], tuple[int, ...]]:
    """Arrays that broadcast to [points, ...], and that shape."""
    shape = np.shape(next(iter(theta.values()), np.empty(1)))
    column = (-1, *[1] * len(shape))
    # Copies, since nodes are reused and a user's function may hold `lag += 1`.
    arguments = {name: values.reshape(column).copy() for name, values in points.items()}
    arguments |= {name: values.copy() for name, values in theta.items()}
    return arguments, (len(next(iter(points.values()))), *shape)


def call(
    model: Model, curve: Curve, arguments: Mapping[str, Array], full: tuple[int, ...], **others: Any
) -> Any:
    given = {**arguments, **others}
    try:
        with np.errstate(all="ignore"):
            return curve.function(**{name: given[name] for name in curve.arguments})
    except Exception as error:
        advice = ""
        if isinstance(error, TypeError | ValueError):
            advice = "; use np.exp, np.where and the like, not math or if"
        raise TellapartError(
            f"model {model.name!r} raised {type(error).__name__}: {error}. Its arguments were "
            f"NumPy arrays, starting {shown_inputs(arguments, full, 0)}{advice}"
        ) from error


def shaped(
    model: Model, values: Any, arguments: Mapping[str, Array], full: tuple[int, ...]
) -> Array:
    try:
        if values is not None and not np.iscomplexobj(values):
            array = np.asarray(values, dtype=float)
            return array if array.shape == full else np.broadcast_to(array, full)
    except (TypeError, ValueError):
        pass
    numeric = isinstance(values, np.ndarray) and not np.iscomplexobj(values)
    what = f"shape {values.shape}" if numeric else f"{type(values).__name__} {values!r:.40}"
    raise TellapartError(
        f"model {model.name!r} returned {what}, but its arguments call for real numbers of shape "
        f"{full}. They started {shown_inputs(arguments, full, 0)}"
    )


def shown_inputs(arguments: Mapping[str, Array], full: tuple[int, ...], index: Any) -> str:
    return show_values({k: np.broadcast_to(v, full).flat[index] for k, v in arguments.items()})
