"""A study's `[models]` tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from tellapart.core.arrays import ROUNDING, Array
from tellapart.core.errors import TellapartError, unknown, within
from tellapart.core.inequalities import Constraint
from tellapart.models.builtin.catalogue import BUILT_IN, Entry
from tellapart.models.jeffreys import JeffreysPrior
from tellapart.models.model import Form, Model
from tellapart.models.notation import parse_prior
from tellapart.models.prior import Prior
from tellapart.models.simulator import Simulation, Simulator
from tellapart.reading.code import load_object
from tellapart.reading.schema import ModelTable, checked
from tellapart.reading.source import source_of
from tellapart.tasks.task import Task

MOST_MODELS = 32
MOST_PARAMETERS = 12
MOST_SAMPLES = 200_000
_LEAST_EIGENVALUE = 1e-9
"""Of a correlation matrix. Below it, rounding decides whether the matrix can be factored."""


def make_models(given: Mapping[str, Any], task: Task, folder: Path) -> tuple[Model, ...]:
    if not 1 <= len(given) <= MOST_MODELS:
        raise TellapartError(f"[models]: give from 1 to {MOST_MODELS} models, not {len(given)}")
    tables = {}
    for name, table in given.items():
        with within(f"[models.{name}]"):
            tables[name] = checked(ModelTable, table)
    probabilities = _summing_to_one([t.probability for t in tables.values()], "probabilities")
    shares = _shares(tables, probabilities)
    models = []
    for (name, table), probability in zip(tables.items(), probabilities, strict=True):
        with within(f"[models.{name}]"):
            model = _model(name, table, probability, task, folder)
            with within("nuisance"):
                _check_nuisance(table, model.prior)
        models.append(replace(model, share=shares.get(name), nuisance=tuple(table.nuisance)))
        task.check(models[-1])
    if any(table.jeffreys for table in tables.values()):
        for model in models:
            model.require_likelihood("a study with Jeffreys' prior")
    return tuple(models)


def _summing_to_one(stated: Sequence[float | None], what: str) -> list[float]:
    """Models that state none share what the others leave."""
    total = sum(p for p in stated if p is not None)
    unstated = stated.count(None)
    if total > 1 + ROUNDING or (total < 1 - ROUNDING and not unstated):
        raise TellapartError(
            f"[models]: the {what} sum to {total:g}, not 1; "
            "models that state none divide the rest equally"
        )
    return [round(1 - total, 9) / unstated if p is None else p for p in stated]


def _shares(tables: Mapping[str, ModelTable], probabilities: Sequence[float]) -> dict[str, float]:
    """Every model's share of the people, or none if no model states one."""
    if all(table.share is None for table in tables.values()):
        return {}
    stated = []
    for (name, table), probability in zip(tables.items(), probabilities, strict=True):
        if table.share and not probability:
            raise TellapartError(
                f"[models.{name}]: a model of probability 0 generates no data, "
                f"so it cannot have a share of {table.share:g}"
            )
        stated.append(table.share if probability else 0.0)
    return dict(zip(tables, _summing_to_one(stated, "shares"), strict=True))


def _model(name: str, table: ModelTable, probability: float, task: Task, folder: Path) -> Model:
    entry, source = _definition(name if table.use is None else table.use, task.kind, folder)
    priors, has_likelihood = [*entry.priors, *table.priors], table.likelihood
    if isinstance(entry.definition, Simulator):
        form: Form = Simulation.of(entry.definition, *task.simulator_arguments(), priors)
        has_likelihood = False
    else:
        form = task.form(entry.definition, priors)
    prior = _prior(table, entry, form.parameters, task, folder)
    model = Model(name, form, prior, probability, has_likelihood, source)
    if table.jeffreys:
        if "complexity" not in task.columns:
            raise TellapartError("Jeffreys' prior is only for tasks of independent trials")
        if table.correlations:
            raise TellapartError("Jeffreys' prior uses only the ranges, so remove the correlations")
        model.require_ranges("Jeffreys' prior")
        return replace(model, prior=JeffreysPrior(prior.marginals, prior.constraint))
    return model


def _check_nuisance(table: ModelTable, prior: Prior) -> None:
    for name in table.nuisance:
        if name in prior.samples:
            raise TellapartError(f"{name!r} comes from samples; give it a prior of its own")
        if name not in prior.marginals:
            raise TellapartError(unknown("parameter", name, prior.marginals))
    if table.nuisance and table.jeffreys:
        raise TellapartError("Jeffreys' prior treats all parameters alike; remove one or the other")
    if table.nuisance and not set(prior.free) - set(table.nuisance):
        raise TellapartError("it leaves no parameter of interest")


def _definition(use: Any, kind: str, folder: Path) -> tuple[Entry, dict[str, Any]]:
    if not isinstance(use, str):
        return Entry(use, {}), source_of(use)
    if ":" in use or use.endswith(".py"):
        definition = load_object(use, folder)
        return Entry(definition, {}), source_of(definition)
    if use in BUILT_IN.get(kind, {}):
        return BUILT_IN[kind][use], {"code": use}
    for other, models in BUILT_IN.items():
        if use in models:
            raise TellapartError(f'{use!r} is a model for kind = "{other}", not "{kind}"')
    hint = 'For a model of your own, write use = "my_models.py:name"'
    raise TellapartError(f"{unknown('built-in model', use, BUILT_IN.get(kind, {}))}\n{hint}")


def _prior(
    table: ModelTable, entry: Entry, parameters: Sequence[str], task: Task, folder: Path
) -> Prior:
    for name in table.priors:
        if name not in parameters:
            raise TellapartError(f"priors: {unknown('parameter', name, parameters)}")
    open_ones = [name for name in parameters if name not in table.priors]
    with within("samples"):
        samples = {} if table.samples is None else _samples(table.samples, open_ones, folder)
    stated = {**entry.priors, **table.priors}
    marginals = {}
    for name in sorted(parameters, key=[*stated, *parameters].index):
        if name in samples:
            continue
        if samples and name in open_ones and not isinstance(stated.get(name), int | float):
            raise TellapartError(f"samples: no column is named {name!r}; add one, or give a prior")
        if name not in stated:
            raise TellapartError(f"{name!r} has no prior, and is not {task.other_arguments}")
        with within(f"priors.{name}"):
            marginals[name] = parse_prior(stated[name])
    text = " and ".join(filter(None, (entry.constraint, table.constraint)))
    prior = Prior(marginals, Constraint(text, parameters) if text else None, samples)
    if len(prior.axes) > MOST_PARAMETERS:
        raise TellapartError(f"{len(prior.axes)} parameters is over the limit of {MOST_PARAMETERS}")
    with within("correlations"):
        return _correlated(prior, table.correlations)


def _correlated(prior: Prior, given: Mapping[str, Mapping[str, float]]) -> Prior:
    """With each pair in the order of the priors, so that one prior has one description."""
    correlations: dict[tuple[str, str], float] = {}
    for one, partners in given.items():
        for other, value in partners.items():
            first, second = sorted((one, other), key=partial(_place_among_continuous, prior))
            if one == other:
                raise TellapartError(f"{one!r} is paired with itself")
            if correlations.setdefault((first, second), value) != value:
                raise TellapartError(
                    f"{first} and {second} have two: {correlations[first, second]:g} and {value:g}"
                )
    pairs = combinations(prior.continuous_names, 2)
    prior = replace(prior, correlations={p: correlations[p] for p in pairs if correlations.get(p)})
    if np.linalg.eigvalsh(prior.correlation_matrix).min(initial=1) < _LEAST_EIGENVALUE:
        raise TellapartError(
            "no distribution has them all, as their matrix is not positive definite; "
            "pairs that are left out count as 0"
        )
    return prior


def _place_among_continuous(prior: Prior, name: str) -> int:
    parameters = [*prior.marginals, *prior.samples]
    if name not in parameters:
        raise TellapartError(unknown("parameter", name, parameters))
    if name not in prior.continuous_names:
        raise TellapartError(f"{name!r} needs a continuous prior, not {prior.describe()[name]}")
    return prior.continuous_names.index(name)


def _samples(given: Any, parameters: Sequence[str], folder: Path) -> dict[str, Array]:
    """The columns of a file, a DataFrame or a dict that are named after parameters."""
    from tellapart.reading.files import given_table

    table = given_table(given, folder, parameters)
    if len(table) > MOST_SAMPLES:
        raise TellapartError(
            f"{len(table):,} rows is over the limit of {MOST_SAMPLES:,}; thin them"
        )
    # A column A stands for a parameter a, unless there is a parameter A too.
    found = [p for p in parameters if p in table.header or set(table.find(p)) - set(parameters)]
    samples = {name: table.column(name).numbers() for name in found}
    if not samples or len(table) < 2:
        raise TellapartError(
            f"expected two or more rows, and a column named after a parameter that has no prior "
            f"({', '.join(parameters)}); {table.describe_columns()}"
        )
    # Shuffled, since coarse nodes take every nth sample, and files can have a pattern.
    order = np.random.default_rng(0).permutation(len(table))
    return {name: values[order] for name, values in samples.items()}
