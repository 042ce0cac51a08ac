"""Infer group priors from pilot data."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.errors import TellapartError, unknown
from tellapart.core.randomness import generator, seed_or_fresh
from tellapart.core.result import Result
from tellapart.core.workers import Jobs, workers
from tellapart.inference.posterior import INTERVAL
from tellapart.models.model import Model
from tellapart.planning import group_priors
from tellapart.planning.group_priors import GroupPrior
from tellapart.planning.people import People, gather, population_of, posteriors_of
from tellapart.planning.predictive import PredictiveCheck, check_group
from tellapart.planning.results import record
from tellapart.population.samples import Normal
from tellapart.reading.data import read_data
from tellapart.study import Study
from tellapart.tasks.task import apportion

if TYPE_CHECKING:
    from tellapart.reading.data import DataSource

HYPERPRIORS = ("weak", "poisson")
POPULATIONS = 200
"""Posterior draws that are kept as studies."""

_GROUPS = 1000
"""Posterior draws to which a prior is matched."""
_FEWEST_MEMBERS = 3
_LEAST_SHARE = 0.05
"""With fewer members, a model's distribution would be the hyperprior's or a few outliers'."""
_ROUGH_SHARES = 0.05
"""A sampling error in the shares that is small beside what a pilot leaves uncertain."""
_SMALL_PILOT = 10
_SHARE_STEPS = 1000
"""Shares are written in thousandths."""

# Streams under a seed.
_WEIGHING, _POOLING, _CHECKING, _ALONE, _DRAWING = range(5)


@dataclass(frozen=True)
class GroupPriors(Result):
    """Priors for a new participant, from a pilot. Dicts are by model."""

    study: Study = field(repr=False)
    """The study with these priors, their correlations and the shares, ready for `design`."""
    uncertainty: dict[str, dict[str, dict[str, Any]]] = field(repr=False)
    """By model and inferred parameter: the group's `mean` and `sd` before any constraint cuts it,
    their posterior errors `mean_se` and `sd_se`, and the `method`."""
    shares: dict[str, dict[str, float]]
    """The share of people who follow each model: its `mean`, and 95% from `low` to `high`."""
    fitted_to_everyone: list[str]
    """The models whose priors describe all the participants, and not only their own followers."""
    populations: list[Study] = field(repr=False)
    """Draws from the posterior: the study with one possible population's priors and shares."""
    fit_check: PredictiveCheck = field(repr=False)
    """The pilot's data beside the models' predictions, and a `p_value` for their fit."""
    hyperprior: str
    """The name of the prior on the group's distribution."""
    participants: int
    """How many the pilot had."""
    summary: str
    """What was read."""
    notes: list[str]
    """What to know before relying on the result."""
    seed: int
    """Repeats this result."""
    cautions: list[str]
    """Reasons to doubt that the data are what the study expects. They lead `notes` too."""

    @property
    def priors(self) -> dict[str, dict[str, str]]:
        """Each model's priors as text, by parameter."""
        return self.study.priors

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON holds it.

        Returns
        -------
        dict
            Of plain numbers, texts and lists, as `--json` prints it.
        """
        found = "priors", "uncertainty", "shares", "fitted_to_everyone"
        about = "hyperprior", "participants", "summary", "notes", "seed"
        return record(self, *found, *about, fit_p_value=self.fit_check.p_value)


class _Fitted(NamedTuple):
    """Draws from the posterior of the population."""

    shares: Array
    """[draws, models]"""
    groups: dict[str, list[Normal]]
    """For each model that could be fitted."""
    to_everyone: list[str]
    check: PredictiveCheck
    notes: list[str]


def infer_priors(
    study: Study,
    data: DataSource,
    *,
    hyperprior: str = "weak",
    seed: int | None = None,
    jobs: Jobs = 1,
) -> GroupPriors:
    """Find how many people follow each model, and how its parameters vary among them.

    Parameters
    ----------
    study
        The task and the models.
    data
        A file, a folder, a DataFrame, or what `read_data` returns.
    hyperprior
        "weak" is the population model's. "poisson" is the method of Zhang and Lee (2010).
    seed, jobs
        As for `compare`.

    Returns
    -------
    GroupPriors
        Its `study` has the priors for a new participant, which a small pilot leaves wide.
    """
    if hyperprior not in HYPERPRIORS:
        raise TellapartError(unknown("hyperprior", hyperprior, HYPERPRIORS))
    seed = seed_or_fresh(seed)
    dataset = read_data(study, data)
    people = gather(study, dataset, "inferring priors")
    papers = _by_poisson_hyperprior(study, people) if hyperprior == "poisson" else {}
    plain = replace(
        study, models=tuple(replace(m, prior=m.prior.as_stated()) for m in study.models)
    )
    with workers(jobs):
        fitted = _fit(plain, people, seed)
    stated = {model.name: model.prior for model in plain.models}
    found = {k: group_priors.predictive(stated[k], own) for k, own in fitted.groups.items()}
    found |= papers
    count = len(dataset.participants)
    notes = dataset.notes + _size_notes(count) + fitted.notes
    for model in study.models:
        notes += _model_notes(model, found.get(model.name), bool(papers), model.name in papers)
    notes += [
        f"Hardly anyone follows {name}, so it is fitted to everyone and stays a close rival."
        for name in fitted.to_everyone
        if name not in papers and count >= _SMALL_PILOT and study.has_rivals
    ]
    summaries = [fitted.shares.mean(axis=0), *np.quantile(fitted.shares, INTERVAL, axis=0)]
    return GroupPriors(
        study=_informed(study, found, summaries[0]),
        uncertainty={k: found[k].uncertainty if k in found else {} for k in study.names},
        shares={
            name: dict(zip(("mean", "low", "high"), own, strict=True))
            for name, own in zip(study.names, np.transpose(summaries).tolist(), strict=True)
        },
        fitted_to_everyone=[k for k in study.names if k in papers or k in fitted.to_everyone],
        populations=[_population(plain, fitted, draw) for draw in range(POPULATIONS)],
        fit_check=fitted.check,
        hyperprior=hyperprior,
        participants=count,
        summary=dataset.summary,
        notes=notes,
        seed=seed,
        cautions=dataset.cautions,
    )


def _by_poisson_hyperprior(study: Study, people: People) -> dict[str, GroupPrior]:
    found = {
        model.name: group_priors.by_poisson_hyperprior(model.prior, likelihood)
        for model, likelihood in zip(study.models, people.likelihoods, strict=True)
        if group_priors.has_poisson_hyperprior(model.prior, likelihood)
    }
    if not found:
        raise TellapartError(
            "the Poisson hyperprior is for wsls, extended_wsls and epsilon_greedy with priors "
            "that run from 0 to 1, and this study has none; use the weak one"
        )
    return found


def _fit(study: Study, people: People, seed: int) -> _Fitted:
    """Fit the models jointly, and then each rare one to all whose data it does not rule out."""
    models = range(len(study.models))
    posteriors = [posteriors_of(study, people, m, (seed, _WEIGHING)) for m in models]
    possible = np.array([[not each.is_ruled_out for each in own] for own in posteriors])
    rng = generator((seed, _DRAWING))
    generating = np.flatnonzero(study.probabilities).tolist()
    if not possible[generating].any():
        raise TellapartError("every participant's data rule out every model, so none can be fitted")
    joint = population_of(study, people, posteriors, generating, (seed, _POOLING))
    check = check_group(study, people, posteriors, joint, (seed, _CHECKING))
    fits = [joint]
    enough = max(_FEWEST_MEMBERS, _LEAST_SHARE * possible.shape[1])
    drawn_shares, drawn_groups = zip(*joint.groups(_GROUPS, rng, enough), strict=True)
    shares = np.zeros((_GROUPS, len(models)))
    shares[:, generating] = drawn_shares
    members = np.zeros(len(models))
    members[generating] = np.exp(joint.shares.log_weight) @ joint.shares.counts
    groups, to_everyone, notes = {}, [], check.notes("pilot")
    for m, model in enumerate(study.models):
        if ruled_out := np.sum(~possible[m]):
            notes.append(
                f"The data of {ruled_out} of {possible.shape[1]} participants rule out "
                f"{model.name}, which "
                + ("is fitted without them." if possible[m].any() else "keeps its stated priors.")
            )
        if not (possible[m].any() and model.prior.continuous.any()):
            continue
        if members[m] >= enough or generating == [m]:
            groups[model.name] = [each[generating.index(m)] for each in drawn_groups]
        else:
            fits.append(population_of(study, people, posteriors, [m], (seed, _ALONE, m)))
            groups[model.name] = [group for _, (group,) in fits[-1].groups(_GROUPS, rng)]
            to_everyone.append(model.name)
    is_steady = len(joint.samples) == 1 or joint.share_error <= _ROUGH_SHARES
    if not (is_steady and all(each.is_covered for each in fits)):
        notes.append("The fit did not settle, so treat these priors as rough.")
    return _Fitted(shares, groups, to_everyone, check, notes)


def _population(study: Study, fitted: _Fitted, draw: int) -> Study:
    models = []
    for model, share in zip(study.models, fitted.shares[draw].tolist(), strict=True):
        prior = model.prior
        if model.name in fitted.groups:
            prior = group_priors.of_group(prior, fitted.groups[model.name][draw])
        models.append(replace(model, prior=prior, share=share))
    return replace(study, models=tuple(models))


def _informed(study: Study, found: dict[str, GroupPrior], shares: Array) -> Study:
    """The study with what was inferred, in its models and in the tables that are written."""
    models = []
    tables = {}
    rounded = (apportion(_SHARE_STEPS, shares) / _SHARE_STEPS).tolist()
    for stated, share in zip(study.models, rounded, strict=True):
        model = stated
        table = dict(study.tables["models"][model.name])
        if model.name in found:
            prior, inferred = found[model.name]
            model = replace(model, prior=prior)
            table = {k: v for k, v in table.items() if k not in ("jeffreys", "correlations")}
            texts = {name: str(prior.marginals[name]) for name in inferred}
            table["priors"] = {**table.get("priors", {}), **texts}
            for (one, other), value in prior.correlations.items():
                table.setdefault("correlations", {}).setdefault(one, {})[other] = value
        if study.has_rivals:
            model = replace(model, share=share)
            table["share"] = share
        models.append(model)
        tables[model.name] = table
    return replace(study, models=tuple(models), tables={**study.tables, "models": tables})


def _size_notes(people: int) -> list[str]:
    if people == 1:
        return [
            "One participant cannot show how people differ. The priors lean towards these data, "
            "and their spread comes from the hyperprior."
        ]
    if people < _SMALL_PILOT:
        return [f"{people} participants leave the group uncertain, so the priors are wide."]
    return []


def _model_notes(
    model: Model, found: GroupPrior | None, wants_poisson: bool, has_poisson: bool
) -> list[str]:
    if found is None and model.prior.continuous.any():
        return []
    notes = [
        f"{name} keeps its prior, as no family of group distributions has its support"
        for name in model.prior.free
        if not (found and name in found.uncertainty)
    ]
    if found and model.prior.depends_on_design:
        notes.append("the group's distribution replaces Jeffreys' prior")
    if found and wants_poisson and not has_poisson:
        notes.append("it has the weak hyperprior, since the Poisson one does not apply to it")
    return [f"{model.name}: {note}." for note in notes]
