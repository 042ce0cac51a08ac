"""Whether any of the models could have produced real data.

Each check gives a p value that errs on the large side, so data from a model are flagged at most
about once in 1 / ALARM times.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from tellapart.core.arrays import Array
from tellapart.inference.belief import Integrals
from tellapart.models.model import Model
from tellapart.tasks.bandit.histories import Histories
from tellapart.tasks.task import Data, Task
from tellapart.tasks.trials.responses import Binomial, Poisson, Prediction, Response, Responses
from tellapart.tasks.trials.task import Trials

ALARM = 0.001
"""A p value below this means that no model fits."""

_POOLS = 5


class Fit(NamedTuple):
    """P values for "some model produced these data". People may follow different models."""

    each: Array
    group: float


def check_fit(
    task: Task, models: Sequence[Model], batches: Sequence[Data], integrals: Sequence[Integrals]
) -> Fit:
    """For the batches' data sets end to end, from what each model's `Belief.integrate` gave."""
    log_evidence = np.array([each.log_evidence for each in integrals])
    if not isinstance(task, Trials):
        return _against_rivals(Histories.joined(batches), log_evidence.max(axis=0))
    pairs = zip(models, integrals, strict=True)
    surprise, tests = np.stack([_residuals(task, m, i.best, batches) for m, i in pairs], axis=1)
    surprise = np.where(np.isinf(log_evidence)[:, None], np.inf, surprise)
    each = _combined(surprise.swapaxes(0, 1), tests.swapaxes(0, 1)).max(axis=0)
    return Fit(each, float(_combined(surprise.min(axis=0).sum(axis=1), tests[0].sum(axis=1))))


def log_guessing(histories: Histories) -> Array:
    """The log probability of each person's choices if all arms are always equally likely."""
    return -histories.sizes * math.log(histories.arms)


def _against_rivals(histories: Histories, log_evidence: Array) -> Fit:
    """By Markov's inequality, a rival beats the true model k-fold at most once in k times."""
    lead = np.array([log_guessing(histories), _log_habits(histories)]) - log_evidence
    lead = np.column_stack([lead, lead.sum(axis=1)])
    p = np.exp(np.minimum(math.log(2) - np.logaddexp(*lead), 0))
    return Fit(p[:-1], float(p[-1]))


def _log_habits(histories: Histories) -> Array:
    """The evidence for a rival whose choice depends freely on two choices and a reward before."""
    arms, choices = histories.arms, histories.choices.astype(np.intp)
    context = 1 + (np.roll(choices, 2) * arms + np.roll(choices, 1)) * 2
    context += np.roll(histories.rewards, 1)
    starts, contexts = histories.problem_starts[:-1], 2 * arms**2 + 1
    context[starts] = context[np.minimum(starts + 1, len(choices) - 1)] = 0
    context += np.repeat(np.arange(len(histories)), histories.sizes) * contexts

    def log_rising(keys: Array, width: int, start: float) -> Array:
        cells, counts = np.unique(keys, return_counts=True)
        return np.bincount(cells // width, special.gammaln(start + counts) - math.lgamma(start))

    chosen = log_rising(context * arms + choices, contexts * arms, 0.5)
    return chosen - log_rising(context, contexts, arms / 2)


def _combined(surprise: Array, tests: Array) -> Array:
    """Fisher's method within each view of the data, then Bonferroni's across the first axis."""
    return np.minimum(len(surprise) * special.gammaincc(tests, surprise).min(axis=0), 1)


def _residuals(task: Trials, model: Model, best: Array, batches: Sequence[Responses]) -> Array:
    """[2, views, data sets]: a view's sum of -log p at the best fit, and its count of tests."""
    theta, _ = model.prior.from_normal(best)
    parts, top = [], 0
    for data in batches:
        own = {name: values[top : top + len(data)] for name, values in theta.items()}
        views = _views(task.response, data, task.predict(model, data.points, own))
        logs = [np.log(np.maximum(p, 1e-300)) for p in views]
        parts.append(
            [[-x.sum(axis=1) for x in logs], [np.full(len(data), x.shape[1]) for x in logs]]
        )
        top += len(data)
    return np.concatenate(parts, axis=-1)


def _views(response: Response, data: Responses, prediction: Prediction) -> list[Array]:
    """P values [data sets, tests] for each point, and for neighbours along each variable.

    Pooling neighbours shows a trend that single trials cannot.
    """
    mean, trials, totals = np.broadcast_arrays(prediction.mean.T, data.trials, data.totals)
    variance = np.ones(1) if prediction.sd is None else prediction.sd.T**2
    cells = np.array([totals, trials, trials * mean, trials * variance])
    size = totals.shape[1]
    firsts = np.unique(np.arange(_POOLS) * size // _POOLS)
    orders = [np.argsort(values, kind="stable") for values in data.points.values()]
    pooled = [np.add.reduceat(cells[..., order], firsts, axis=-1) for order in orders]
    views = [_two_sided(response, *view) for view in (cells, *pooled)]
    if data.squares is not None:
        scatter = ((data.squares - 2 * mean * totals + trials * mean**2) / variance).sum(axis=1)
        views.append(special.chdtrc(trials.sum(axis=1), np.maximum(scatter, 0))[:, None])
    return views


def _two_sided(
    response: Response, totals: Array, trials: Array, expected: Array, variance: Array
) -> Array:
    """Counts get mid-p values. Unequal chances pooled as one binomial only widen its tails."""
    if isinstance(response, Binomial):
        chance, others = np.clip(expected / trials, 0, 1), trials - totals

        def at_least(hits: Array, p: Array) -> Array:
            tail = special.betainc(np.maximum(hits, 1), np.maximum(trials - hits + 1, 1), p)
            return np.where(hits == 0, 1, np.where(hits > trials, 0, tail))

        above = at_least(totals, chance) + at_least(totals + 1, chance)
        below = at_least(others, 1 - chance) + at_least(others + 1, 1 - chance)
    elif isinstance(response, Poisson):
        fewer = np.maximum(totals - 1, 0)
        above = special.pdtrc(totals, expected) + np.where(
            totals, special.pdtrc(fewer, expected), 1
        )
        below = special.pdtr(totals, expected) + np.where(totals, special.pdtr(fewer, expected), 0)
    else:
        return 2 * special.ndtr(-np.abs(totals - expected) / np.sqrt(variance))
    return np.minimum(above, below)
