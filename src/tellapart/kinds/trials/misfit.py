"""Whether any model could have produced real independent trials."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import gammaincc

from tellapart.core.arrays import Array, with_width
from tellapart.kinds.trials.responder import Responder
from tellapart.responses.response import Prediction, Response, Responses
from tellapart.tasks.misfit import Fit, Posteriors, Statistic
from tellapart.tasks.variable import Variable

_LEAST_P = 1e-300
"""Keeps a logarithm finite."""


def response_statistics(
    response: Response, data: Responses, prediction: Prediction, ranges: Mapping[str, Variable]
) -> Iterator[Statistic]:
    """The responses along each variable, and their scatter about each person's own curve.

    The prediction is [points, data sets, draws].
    """
    sets, points = data.values[0].shape
    owner = np.tile(np.arange(sets), points)
    trials = np.broadcast_to(data.trials, (sets, points)).T.reshape(-1, 1)
    values = tuple(each.T.reshape(-1, 1) for each in data.values)
    prediction = tuple(each.reshape(len(owner), -1) for each in prediction)
    totals = response.totals(values, trials, prediction)
    for variable, places in data.points.items():
        rows = ranges[variable].as_numbers(places).repeat(sets), owner, trials[:, 0]
        for name, observed, expected, variance, scale, is_plotted in totals:
            if is_plotted:
                words = ranges[variable].words
                yield Statistic(name, variable, *rows, observed, expected, variance, scale, words)
    rows = np.zeros(len(owner)), owner, np.ones(len(owner))
    for name, observed, expected, variance, scale, is_plotted in totals:
        if not is_plotted:
            yield Statistic(name, "", *rows, observed, expected, variance, scale)


def by_residuals(
    responders: Sequence[Responder], batches: Sequence[Responses], posteriors: Posteriors
) -> Fit:
    """How far the responses lie from each model's best fit."""
    found = [
        _residuals(responder, np.array([each.likeliest for each in own]), batches)
        for responder, own in zip(responders, posteriors, strict=True)
    ]
    surprise, tests = np.stack(found, axis=1)
    ruled_out = np.array([[each.is_ruled_out for each in own] for own in posteriors])
    surprise = np.where(ruled_out[:, None], np.inf, surprise)
    return Fit(_combined(surprise.swapaxes(0, 1), tests.swapaxes(0, 1)).max(axis=0))


def _combined(surprise: Array, tests: Array) -> Array:
    """Fisher's method within each view of the data, then Bonferroni's across the first axis."""
    return np.minimum(len(surprise) * gammaincc(tests, surprise).min(axis=0), 1)


def _residuals(responder: Responder, best: Array, batches: Sequence[Responses]) -> Array:
    """[2, views, data sets]: a view's sum of -log p at the best fit, and its count of tests."""
    theta, _ = responder.model.prior.from_normal(best)
    parts, top = [], 0
    for data in batches:
        own = {name: values[top : top + len(data)] for name, values in theta.items()}
        prediction = responder.predict(data.points, with_width(own, len(data)))
        views = responder.family.p_values(data, prediction)
        logs = [np.log(np.maximum(p, _LEAST_P)) for p in views]
        tests = [np.full(len(data), x.shape[1]) for x in logs]
        parts.append([[-x.sum(axis=1) for x in logs], tests])
        top += len(data)
    return np.concatenate(parts, axis=-1)
