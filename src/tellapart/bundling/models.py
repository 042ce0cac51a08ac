"""A model, as the engine takes it: its prior, and its function in JavaScript."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tellapart.bundling import priors
from tellapart.bundling.source import Code
from tellapart.compile import javascript
from tellapart.compile.graph import JUMPS, Case, Node, Untraceable, ancestry, constant
from tellapart.compile.stand_ins import stand_ins
from tellapart.compile.symbols import Symbolic, as_nodes, symbols
from tellapart.compile.tracing import trace
from tellapart.core.errors import TellapartError, within
from tellapart.kinds.trials.task import Trials
from tellapart.models.curve import Curve
from tellapart.models.model import Model
from tellapart.responses.response import Points

_POINTS_PER_AXIS = 768
_POINTS_PER_AXIS_WITH_RIVALS = 1536
"""Of a posterior. With these, 99 designs in 100 have 98% of the best utility."""
_MOST_AXES = 8
_ACROSS_JUMPS = 4
"""How many times more points a model gets if its predictions jump."""
_MOST_WORDINGS = 500
"""Combinations of the words that a model takes. Each gets a copy of its arithmetic."""
_TRIED = 64
_NEARLY_CERTAIN = 1e-6
"""If so many draws from its prior come this near to 0 or 1, a model carries its log odds too."""
_NOT_THE_MODELS = {"numpy", "scipy", "compile", "bundling"}
"""Folders whose lines are never the ones to mend."""

Parts = Callable[[Any], Sequence[Any]]
"""From what a function returned: the parts of a prediction, a log density, or the log odds."""


def described(task: Trials, model: Model, candidates: Points, has_rivals: bool) -> dict[str, Any]:
    with within(f"model {model.name!r}"):
        curve = task.responder(model).formula
        prediction = partial(task.response.prediction, model.name, check=_within_limits)
        cases = _cases(task, model, candidates, curve, prediction)
        functions = {"predict": cases}
        if _is_ever_certain(task, model, candidates) and curve.in_log_odds:
            with stand_ins(curve.function):
                functions["logOdds"] = _cases(task, model, candidates, curve.in_log_odds, _alone)
        prior = priors.described(model.prior)
    nodes = ancestry(node for case in cases for node in case.results)
    jumps = any(n.operation in JUMPS and not n.is_data for n in nodes)
    axes = int(np.clip(len(model.prior.axes), 2, _MOST_AXES))
    points = axes * (_POINTS_PER_AXIS_WITH_RIVALS if has_rivals else _POINTS_PER_AXIS)
    data = [*task.every_column, *task.response.measures]
    return {
        "name": model.name,
        "probability": model.probability,
        "parameters": model.prior.free,
        "interest": [model.prior.free.index(name) for name in model.of_interest],
        "prior": prior,
        "points": points * (_ACROSS_JUMPS if jumps else 1),
        "jumps": jumps or not model.prior.continuous.all(),
    } | {
        name: Code(javascript.function(own, data, model.prior.free))
        for name, own in functions.items()
    }


def _is_ever_certain(task: Trials, model: Model, candidates: Points) -> bool:
    """Whether a binary response's chance can come so near 0 or 1 that it loses its digits."""
    if not task.response.is_binary:
        return False
    theta = model.prior.draw(_TRIED, np.random.default_rng(0))
    (chance,) = task.predict(model, candidates, theta)
    return bool(np.minimum(chance, 1 - chance).min() < _NEARLY_CERTAIN)


def _alone(returned: Any) -> list[Any]:
    return [returned]


def _cases(
    task: Trials, model: Model, candidates: Points, curve: Curve, parts: Parts
) -> list[Case]:
    """A model gets real words, so it is traced once for each combination of them."""
    names = [name for name in curve.variables if name in task.words]
    wordings = sorted({*zip(*(candidates[name].tolist() for name in names), strict=True)}) or [()]
    if len(wordings) > _MOST_WORDINGS:
        raise TellapartError(
            f"it takes {len(wordings):,} different words in {', '.join(names)}, and a bundle holds "
            f"{_MOST_WORDINGS}; give it columns of numbers instead"
        )
    cases = []
    for wording in wordings:
        words = dict(zip(names, wording, strict=True))
        given = tuple(
            Node("equal", Node("data", label=(name, 0)), constant(task.words[name].index(word)))
            for name, word in words.items()
        )
        cases += [
            Case(given + c.conditions, c.results) for c in _traced(model, curve, parts, words)
        ]
    return cases


def _traced(model: Model, curve: Curve, parts: Parts, words: Mapping[str, str]) -> tuple[Case, ...]:
    def run(_: object) -> Any:
        given = priors.arguments(model.prior)
        given |= {name: symbols("data", name, (1, 1)) for name in curve.variables}
        given |= {name: np.full((1, 1), word) for name, word in words.items()}
        returned = curve.function(**{name: given[name] for name in curve.arguments})
        if isinstance(returned, Symbolic) and returned.size > 1:  # A stack of categories.
            returned = list(returned)
        return parts(returned)

    try:
        with stand_ins(curve.function):
            return trace(run, {})
    except Exception as error:
        raise _refusal(error) from error


def _within_limits(values: Any, low: float, high: float, expects: str) -> Any:
    """The engine makes this check as it runs: see `within` in js/special.js."""
    return Symbolic(Node("within", as_nodes(values).item(), constant(low), constant(high)))


def _refusal(error: Exception) -> TellapartError:
    """It names the last line of the model's own that was reached."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if not _NOT_THE_MODELS & {*Path(f.filename).parts[-4:-1]}]
    place = f", at {own[-1].filename}, line {own[-1].lineno}:\n    {own[-1].line}" if own else "."
    what = error if isinstance(error, Untraceable) else f"this ({type(error).__name__}: {error})"
    return TellapartError(
        f"a bundle cannot do {what}{place}\n"
        "Write it with arithmetic, np.where and the elementwise functions of NumPy and "
        "scipy.special, or run the study with `tellapart serve`"
    )
