"""Independent trials from a user's simulator, and the summaries that a classifier reads."""

from collections.abc import Iterator, Mapping

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.models.model import Model
from tellapart.models.simulator import Simulation
from tellapart.tasks.simulators import Run
from tellapart.tasks.trials.responses import Binomial, Normal, Response, Responses
from tellapart.tasks.variable import Variable

MOST_SIMULATED = 20_000
"""Trials for one participant, since a simulator returns every one."""


def simulate(
    model: Model,
    response: Response,
    design: Design,
    theta: Parameters,
    count: int,
    rng: np.random.Generator,
) -> Responses:
    assert isinstance(model.form, Simulation)
    trials, total = design["trials"], design.total_trials
    if total > MOST_SIMULATED:
        raise TellapartError(
            f"simulator {model.name!r}: {total:,} trials is over the limit of {MOST_SIMULATED:,}"
        )
    points = {name: values for name, values in design.items() if name != "trials"}
    own = {k: np.broadcast_to(np.repeat(v, trials), (count, total)) for k, v in points.items()}
    own |= {k: v[:, None] if model.form.vectorised else v for k, v in theta.items()}
    run = Run(model, count, own, {})
    responses = run.results((total,), "a response for each trial,", rng)
    valid, expects = _valid(response, responses)
    run.require(valid, responses, "response", expects)
    starts = np.cumsum(trials) - trials
    totals = np.add.reduceat(responses, starts, axis=1)
    squares = np.add.reduceat(responses**2, starts, 1) if isinstance(response, Normal) else None
    return Responses(points, trials[None].astype(float), totals, squares)


def participants(data: Responses) -> Iterator[dict[str, Array]]:
    trials = np.broadcast_to(data.trials, data.totals.shape)
    columns = {"trials": trials, "means": data.totals / trials}
    if data.squares is not None:
        columns["sds"] = _sds(trials, data.totals, data.squares)
    for row in range(len(data)):
        yield {**data.points, **{name: values[row] for name, values in columns.items()}}


def summaries(
    data: Responses, response: Response, ranges: Mapping[str, Variable], slots: int
) -> Array:
    """Each slot's place, trials and responses. Slots make designs of any size look alike."""
    order = np.lexsort(list(data.points.values())[::-1])
    pool = _slots(len(order), slots)[np.argsort(order)]
    trials, totals = data.trials @ pool, data.totals @ pool
    columns = [np.log(trials)]
    for name, variable in ranges.items():
        for place in _places(variable, data.points[name]):
            columns.append((data.trials * place) @ pool / trials)
    means = totals / trials
    if data.squares is not None:
        sds = _sds(trials, totals, data.squares @ pool)
        columns += [means, np.arcsinh(means), sds, np.log(sds + 1e-12)]
    elif isinstance(response, Binomial):
        columns += [means, np.log((totals + 0.5) / (trials - totals + 0.5))]
    else:
        columns += [np.sqrt(means), np.log((totals + 0.5) / trials)]
    return np.hstack(np.broadcast_arrays(*columns))


def _valid(response: Response, values: Array) -> tuple[Array, str]:
    if isinstance(response, Binomial):
        return (values == 0) | (values == 1), "0 or 1"
    low, high = response.limits
    within = (values >= low) & (values <= high)
    if isinstance(response, Normal):
        return within, "a finite number"
    return within & (values == np.floor(values)), f"a whole count from 0 to {high:g}"


def _sds(trials: Array, totals: Array, squares: Array) -> Array:
    spread = np.maximum(squares - totals**2 / trials, 0) * (trials > 1)
    return np.sqrt(spread / np.maximum(trials - 1, 1))


def _slots(points: int, slots: int) -> Array:
    """[points, slots]: neighbours share a slot if slots are few, and else a point fills several."""
    point, slot = np.ogrid[:points, :slots]
    return 1.0 * (
        slot == point * slots // points if points > slots else point == slot * points // slots
    )


def _places(variable: Variable, values: Array) -> list[Array]:
    """On a linear scale and, for ranges over orders of magnitude, on a geometric one."""
    if variable.low < 0 or variable.low == variable.high:
        return [values]
    fractions = np.linspace(0, 1, 257)
    return [values, np.interp(values, variable.geometric(fractions), fractions)]
