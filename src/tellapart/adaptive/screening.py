"""A rough value for each of hundreds of points at once, to say which deserve a careful one."""

from collections.abc import Sequence

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.core.design import Design
from tellapart.inference.weights import log_sum
from tellapart.scoring.scorer import Scorer
from tellapart.tasks.outcomes import Outcomes
from tellapart.tasks.trials.responses import Prediction, Responses
from tellapart.tasks.trials.task import Trials

_NODES = 64
"""Of each model. Every second one also answers, as a simulated person."""


def screen(scorer: Scorer, design: Design, fixed: int, rng: np.random.Generator) -> Array:
    """The utility of a design's first `fixed` points with each one of the rest."""
    analysis, task = scorer.analysis, scorer.analysis.task
    assert isinstance(task, Trials)
    predictions = [
        task.predict(each.model, task.points_of(design), _nodes(each.draw(_NODES, rng)))
        for each in analysis.beliefs
    ]
    statistics = _simulated(task, predictions, rng)
    columns = []
    for prediction in predictions:
        terms = task.response.terms(prediction).reshape(-1, design.size, _NODES).swapaxes(0, 1)
        # [points, nodes, people]
        log_likelihood = terms.swapaxes(1, 2) @ statistics
        columns.append(_evidence(log_likelihood[fixed:] + log_likelihood[:fixed].sum(axis=0)))
    found: Array = np.array(columns).reshape(len(columns), 2, -1)
    log_evidence, gain = found[:, 0], found[:, 1]
    table = Outcomes(analysis, gain[0], design, 0)
    table.log_evidence, table.gain = log_evidence, gain
    table.log_multiplicity = -log_sum(log_evidence)
    return scorer.terms(table).reshape(design.size - fixed, -1).sum(axis=1) * 2 / _NODES


def _nodes(theta: Parameters) -> Parameters:
    """A model without free parameters must still predict for every node."""
    return theta or {"": np.empty(_NODES)}


def _simulated(task: Trials, predictions: Sequence[Prediction], rng: np.random.Generator) -> Array:
    """[points, statistics, people], with the people of each model in turn."""
    mean = np.hstack([each.mean for each in predictions])[:, ::2]
    sds = [np.broadcast_to(p.sd, p.mean.shape) for p in predictions if p.sd is not None]
    trials = np.full((1, 1), float(task.trials))
    people = Prediction(mean, np.hstack(sds)[:, ::2] if sds else None)
    totals, squares = task.response.draw(people, trials, rng)
    squares = None if squares is None else squares.reshape(-1, 1)
    data = Responses({}, trials, totals.reshape(-1, 1), squares)
    return task.response.statistics(data).reshape(*mean.shape, -1).swapaxes(1, 2)


def _evidence(log_likelihood: Array) -> tuple[Array, Array]:
    """The log evidence and the gain, over equal nodes on the middle axis."""
    top = log_likelihood.max(axis=1)
    relative = np.maximum(log_likelihood - top[:, None], -30).astype(np.float32)
    weight = np.exp(relative)
    total = weight.sum(axis=1, dtype=float)
    log_mean = np.log(total / _NODES)
    return top + log_mean, np.einsum("pnr,pnr->pr", weight, relative) / total - log_mean
