"""What `fit` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.result import Result
from tellapart.inference.posterior import INTERVAL
from tellapart.planning.estimation import ModelDraws
from tellapart.planning.results import record
from tellapart.population.fitting import effective_draws
from tellapart.population.references import SAMPLE_NOISE
from tellapart.study import Study

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class ParameterFit(Result):
    """Each model's parameters. In every row, `low` and `high` bound a 95% interval, and `se` is
    the sampling error of the posterior mean."""

    participants: Rows = field(repr=False)
    """`participant`, `model`, `parameter`, and their posterior's `mean` and `sd`."""
    group: Rows
    """`model`, `parameter`, the population's `mean`, and the `sd` between people, whose interval
    is `sd_low` to `sd_high`. All are in the parameter's own units."""
    effects: Rows
    """`term`, `model`, `parameter` and `effect`, in within-group sds of the normal score."""
    correlations: Rows = field(repr=False)
    """`model`, `parameter`, `other`, and the `correlation` of their normal scores within groups."""
    diagnostics: dict[str, dict[str, Any]]
    """By model: its `method`, and for MCMC the greatest `r_hat` and the least `effective_draws`
    among its means, sds and effects."""
    ids: tuple[str, ...] = field(repr=False)
    """The participants, in the order of the last axis of their draws."""
    groups: tuple[str, ...] | None = field(repr=False)
    """Each participant's group."""
    reference_group: str | None
    """The one against which the others' effects are measured."""
    draws: dict[str, Array] = field(repr=False)
    """Arrays [chain, draw] named like "wsls.gamma.mean", and [chain, draw, participant] named like
    "wsls.gamma", as `arviz.from_dict` takes a posterior."""
    summary: str
    """What was read."""
    cautions: list[str]
    """Reasons to doubt that the data are what the study expects. They lead `notes` too."""
    notes: list[str]
    """What to know before relying on the result."""
    seed: int
    """Repeats this result."""
    study: Study = field(repr=False)
    """The task and models that it is about."""

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON holds it, which is without the draws.

        Returns
        -------
        dict
            Of plain numbers, texts and lists, as `--json` prints it.
        """
        names = [each.name for each in fields(self) if each.name not in ("study", "draws")]
        return record(self, *names)


def tables_of(model: str, draws: ModelDraws, ids: Sequence[str]) -> dict[str, Rows]:
    """One model's rows of each table of a `ParameterFit`."""
    each = {name: _summaries(values, "mean") for name, values in draws.people.items()}
    sds = {name: values.std(axis=(0, 1), ddof=1).tolist() for name, values in draws.people.items()}
    participants = [
        {"participant": who, "model": model, "parameter": name}
        | {"mean": each[name][i]["mean"], "sd": sds[name][i]}
        | each[name][i]
        for i, who in enumerate(ids)
        for name in each
    ]
    group = [
        {"model": model, "parameter": name}
        | _summaries(values, "mean")[0]
        | _summaries(draws.sds[name], "sd", prefix="sd_")[0]
        for name, values in draws.means.items()
    ]
    effects = [
        {"term": term, "model": model, "parameter": name} | _summaries(values, "effect")[0]
        for (term, name), values in draws.effects.items()
    ]
    correlations = [
        {"model": model, "parameter": name, "other": other} | _summaries(values, "correlation")[0]
        for (name, other), values in draws.correlations.items()
    ]
    return {
        "participants": participants,
        "group": group,
        "effects": effects,
        "correlations": correlations,
    }


def _summaries(draws: Array, name: str, prefix: str = "") -> Rows:
    """The posterior mean, interval and sampling error of each quantity in [chains, draws, ...]."""
    draws = np.atleast_3d(draws)
    sd = draws.std(axis=(0, 1))
    se = np.zeros(len(sd))
    varies = sd > 0
    effective = effective_draws(draws[..., varies] / sd[varies])
    se[varies] = sd[varies] * np.sqrt(1 / effective + SAMPLE_NOISE**2)
    low, high = np.quantile(draws, INTERVAL, axis=(0, 1), method="inverted_cdf")
    keys = name, f"{prefix}low", f"{prefix}high", f"{prefix}se"
    table = np.column_stack([draws.mean(axis=(0, 1)), low, high, se])
    return [dict(zip(keys, row, strict=True)) for row in table.tolist()]
