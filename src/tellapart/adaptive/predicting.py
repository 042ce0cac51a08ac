"""Draws from a session's posteriors, and the responses that they predict."""

import numpy as np

from tellapart.adaptive.state import State
from tellapart.core.arrays import Array, with_width
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError, unknown, whole_number
from tellapart.core.randomness import systematic
from tellapart.inference.posterior import INTERVAL

MOST_DRAWS = 1_000_000
_DRAWS_TO_PREDICT = 4000
"""Their mean errs by under a sixtieth of the posterior's standard deviation."""


def draws(state: State, count: int, rng: np.random.Generator) -> dict[str, dict[str, Array]]:
    """By model and free parameter."""
    if whole_number("count", count, 1) > MOST_DRAWS:
        raise TellapartError(f"{count:,} draws is over the limit of {MOST_DRAWS:,}")
    found = {}
    for model, posterior in zip(state.models, state.reported_posteriors, strict=True):
        if not posterior.is_ruled_out:
            theta = posterior.draws(int(count), rng).theta
            found[model.name] = {name: theta[name] for name in model.prior.free}
    return found


def predictions(state: State, design: Design, name: str | None) -> dict[str, Array]:
    """The posterior of the mean response at each point, under one model or averaged over all."""
    rng = np.random.default_rng(0)
    owners = systematic(_shares(state, name), _DRAWS_TO_PREDICT, 0.5)
    posteriors = state.reported_posteriors
    parts = []
    for m, count in zip(*np.unique(owners, return_counts=True), strict=True):
        theta = with_width(posteriors[m].draws(count, rng).theta, count)
        parts.append(state.procedure.expected(state.models[m], design, theta))
    means, noise = np.concatenate(parts, axis=-1)
    mean = means.mean(axis=-1)
    variance = means.var(axis=-1)
    size = min(posteriors[m].effective_size for m in np.unique(owners))
    se = np.sqrt(variance * (1 / size + 1 / _DRAWS_TO_PREDICT))
    # Simulated means scatter more than the posterior does, so the interval is drawn in.
    reliability = 1 - noise.mean(axis=-1) / np.maximum(variance, np.finfo(float).tiny)
    ends = np.quantile(means, INTERVAL, axis=-1)
    low, high = mean + (ends - mean) * np.sqrt(reliability.clip(0))
    return {"mean": mean, "se": se, "low": low, "high": high}


def _shares(state: State, name: str | None) -> Array:
    if name is None:
        return state.probabilities
    names = [model.name for model in state.models]
    if name not in names:
        raise TellapartError(unknown("model", name, names))
    if state.reported_posteriors[names.index(name)].is_ruled_out:
        raise TellapartError(f"the data rule out model {name!r}, so it predicts nothing")
    return 1.0 * (np.array(names) == name)
