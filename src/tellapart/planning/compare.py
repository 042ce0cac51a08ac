"""Compare the models on people's data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.dataset import Dataset
from tellapart.core.randomness import seed_or_fresh
from tellapart.core.result import Result
from tellapart.core.text import listing
from tellapart.core.workers import Jobs, workers
from tellapart.inference.conflict import edges_reached
from tellapart.inference.integration import TOLERANCE
from tellapart.inference.odds import log_bayes_factors, log_posterior
from tellapart.inference.posterior import METHODS, Posterior
from tellapart.planning import verdict
from tellapart.planning.calibrated import classify
from tellapart.planning.people import People, allowed_by, gather, population_of, posteriors_of
from tellapart.planning.predictive import PredictiveCheck, check_group
from tellapart.planning.results import record
from tellapart.population.fitting import Population
from tellapart.population.shares import decisive_probability
from tellapart.reading.data import read_data
from tellapart.scoring.calibration import Calibration
from tellapart.scoring.choice import checked_threshold
from tellapart.scoring.utilities import THRESHOLD
from tellapart.study import Study
from tellapart.tasks.misfit import ALARM, Fit

if TYPE_CHECKING:
    from tellapart.reading.data import DataSource

# Streams under a seed.
_WEIGHING, _POOLING, _CHECKING = range(3)
_UNRECORDED = "study", "_notes", "_check"


class _Weighed(NamedTuple):
    group: dict[str, Any]
    rows: list[dict[str, Any]]
    population: Population | None
    """If there are two people and two models to tell apart."""
    check: Callable[[], PredictiveCheck]
    calibrations: list[Calibration]
    notes: list[str]
    assurance: float = 1.0
    """Below 1 where a classifier met data unlike its training."""


@dataclass(frozen=True)
class Comparison(Result):
    """Which model is the commonest, and each participant's evidence. Dicts are by model."""

    best: str | None
    """The model with the highest `posterior`. None if the data rule out every model."""
    decisive: bool
    """Whether its odds reach the `threshold`."""
    posterior: dict[str, float]
    """The protected exceedance probabilities; for one participant, their ordinary posterior."""
    frequencies: dict[str, Any] | None
    """The models' shares of the population: `mean`, `sd`, the 95% interval from `low` to `high`,
    `exceedance` and `protected_exceedance`; the `omnibus_risk`; and the sampling error `se` with
    its `method`. None without two participants and two models."""
    threshold: float
    """The odds, or the Bayes factor, that count as decisive."""
    log_evidence: dict[str, float]
    """Summed over participants, which supposes that all follow one model with the stated priors."""
    log_evidence_se: dict[str, float]
    """The sum of the participants' numerical errors, which may all lean one way."""
    method: dict[str, str]
    """`exact`, `quadrature` or `importance sampling`: the last of these that anyone needed.
    With a simulator in the study it is `classifier`, and log evidence is up to a constant."""
    log_bayes_factor: dict[str, float]
    """From those sums: each model against its rivals, averaged by their prior probabilities."""
    participants: list[dict[str, Any]] = field(repr=False)
    """A row for each: `participant`, and their own `best`, `posterior`, evidence and fit."""
    calibrations: list[Calibration] = field(repr=False)
    """For one participant and for the group, if a classifier stood in for the likelihoods."""
    summary: str
    """What was read."""
    cautions: list[str]
    """Reasons to doubt that the data are what the study expects. They lead `notes` too."""
    seed: int
    """Repeats this result."""
    study: Study = field(repr=False)
    """The task and models that it is about."""
    _notes: list[str] = field(repr=False)
    _check: Callable[[], PredictiveCheck] = field(repr=False, compare=False)

    @cached_property
    def fit_check(self) -> PredictiveCheck:
        """The data beside the models' predictions. It is computed when first asked for."""
        return self._check()

    @property
    def fit_p_value(self) -> float:
        """For "the models produced the group's data". It errs on the large side."""
        return self.fit_check.p_value

    @property
    def no_model_fits(self) -> bool:
        """Whether that is below 0.001."""
        return self.fit_p_value < ALARM

    @property
    def notes(self) -> list[str]:
        """What to know before trusting the result."""
        return self._notes + self.fit_check.notes()

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON holds it.

        Returns
        -------
        dict
            Of plain numbers, texts and lists, as `--json` prints it.
        """
        names = [each.name for each in fields(self) if each.name not in _UNRECORDED]
        names += ["fit_p_value", "no_model_fits", "notes"]
        return record(self, *names, calibrations=[*map(asdict, self.calibrations)])


def compare(
    study: Study,
    data: DataSource,
    *,
    threshold: float = THRESHOLD,
    seed: int | None = None,
    jobs: Jobs = 1,
) -> Comparison:
    """Find which model most people follow, allowing that they differ in model and in parameters.

    Parameters
    ----------
    study
        The task and the models.
    data
        A file, a folder, a DataFrame, or what `read_data` returns.
    threshold
        The odds at which a verdict is decisive.
    seed
        Repeats a result. Left out, a new one is drawn and recorded.
    jobs
        Processes to use, -1 for all cores, or the address of a Dask scheduler.

    Returns
    -------
    Comparison
        The verdict, the models' shares of the population, and each participant's evidence.

    Examples
    --------
    >>> study = ta.make_study(task={"kind": "bandit", "trials": 50}, models={"wsls": {}, "ucb": {}})
    >>> data = ta.simulate(study, "rates=0.3,0.7", "wsls", participants=20, seed=1)
    >>> ta.compare(study, data, seed=1).best
    'wsls'
    """
    seed = seed_or_fresh(seed)
    threshold = checked_threshold(threshold)
    dataset = read_data(study, data)
    with workers(jobs):
        weigh = _by_likelihood if study.has_likelihoods else _by_classifier
        weighed = weigh(study, dataset, seed)
    found = _verdict(study, weighed, threshold)._asdict()
    rows = [
        {"participant": k} | row for k, row in zip(dataset.participants, weighed.rows, strict=True)
    ]
    notes = dataset.notes + found.pop("notes") + weighed.notes + _notes(study, rows)
    return Comparison(
        **weighed.group | found,
        threshold=threshold,
        participants=rows,
        calibrations=weighed.calibrations,
        summary=dataset.summary,
        cautions=dataset.cautions,
        seed=seed,
        study=study,
        _notes=notes,
        _check=weighed.check,
    )


def _verdict(study: Study, weighed: _Weighed, threshold: float) -> verdict.Verdict:
    if weighed.population:
        found = verdict.of_population(study, weighed.population, threshold)
    else:
        group = weighed.group
        found = verdict.of_posterior(study, group["posterior"], group["best"], threshold)
    is_assured = weighed.assurance >= decisive_probability(threshold)
    return found._replace(decisive=found.decisive and is_assured)


def _by_likelihood(study: Study, dataset: Dataset, seed: int) -> _Weighed:
    people = gather(study, dataset, "comparing models")
    models = range(len(study.models))
    posteriors = [posteriors_of(study, people, m, (seed, _WEIGHING)) for m in models]
    table = [
        [(p.log_evidence, p.error, METHODS.index(p.method)) for p in own] for own in posteriors
    ]
    value, error, method = np.transpose(table, (2, 0, 1))
    fit = study.task.goodness_of_fit(study.models, people.batches, posteriors)
    rows = _with_fit(_rows(study, value, error, method), fit)
    for number, row in enumerate(rows):
        best = int(np.argmax(list(row["posterior"].values())))
        row["at_edge_of_prior"] = edges_reached(study.models[best].prior, posteriors[best][number])
    total, total_error = np.sum([value, error], axis=2, keepdims=True)
    (group,) = _rows(study, total, total_error, method.max(axis=1)[:, None])
    population = _population(study, people, posteriors, seed) if study.has_rivals else None
    check = partial(_check, study, people, posteriors, population, seed)
    return _Weighed(group, [rows[i] for i in np.argsort(people.numbers)], population, check, [], [])


def _population(
    study: Study, people: People, posteriors: list[list[Posterior]], seed: int
) -> Population | None:
    """None with fewer than two people whom some model allows."""
    models = np.flatnonzero(study.probabilities).tolist()
    if len(allowed_by(posteriors, models)) < 2:
        return None
    return population_of(study, people, posteriors, models, (seed, _POOLING))


def _check(
    study: Study,
    people: People,
    posteriors: list[list[Posterior]],
    population: Population | None,
    seed: int,
) -> PredictiveCheck:
    """With one model the verdict needs no population, so it is fitted only for this."""
    population = population or _population(study, people, posteriors, seed)
    return check_group(study, people, posteriors, population, (seed, _CHECKING))


def _by_classifier(study: Study, dataset: Dataset, seed: int) -> _Weighed:
    found = classify(study, dataset, seed)
    value, error = found.each
    method = np.full(value.shape, len(METHODS))
    (group,) = _rows(study, found.group[0], found.group[1], method[:, :1])
    rows = _with_fit(_rows(study, value, error, method), found.fit)
    check = partial(PredictiveCheck, found.p_value)
    about = found.calibrations, found.notes, found.assurance
    return _Weighed(group, rows, found.population, check, *about)


def _with_fit(rows: list[dict[str, Any]], fit: Fit) -> list[dict[str, Any]]:
    for number, (row, p) in enumerate(zip(rows, fit.each.tolist(), strict=True)):
        row |= {"fit_p_value": p, "no_model_fits": p < ALARM}
        if fit.beats_guessing is not None:
            row["beats_guessing"] = bool(fit.beats_guessing[number])
    return rows


def _rows(study: Study, value: Array, error: Array, method: Array) -> list[dict[str, Any]]:
    chances = study.probabilities
    names = np.array(study.names, dtype=object)
    possible = np.isfinite(value[chances > 0]).any(axis=0)
    posterior = np.exp(log_posterior(value, chances)) * possible
    rivalled = [m for m in range(len(names)) if np.delete(chances, m).any()]

    def by_model(table: Array, keys: Array = names) -> list[dict[str, Any]]:
        return [dict(zip(keys, row, strict=True)) for row in table.T.tolist()]

    columns = {
        "log_evidence": by_model(value),
        "log_evidence_se": by_model(np.where(np.isinf(value), 0, error)),
        "method": by_model(np.array([*METHODS, "classifier"])[method.astype(int)]),
        "posterior": by_model(posterior),
        "log_bayes_factor": by_model(log_bayes_factors(value, chances)[rivalled], names[rivalled]),
        "best": np.where(possible, names[posterior.argmax(axis=0)], np.array(None)).tolist(),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _notes(study: Study, rows: list[dict[str, Any]]) -> list[str]:
    notes = []

    def say(text: str, holds: list[bool]) -> None:
        if ids := [row["participant"] for row, held in zip(rows, holds, strict=True) if held]:
            notes.append(text.replace("{}", f"{len(ids)} of {len(rows)} participants", 1))
            notes[-1] += f" ({listing(ids)})."

    if not any(row["best"] for row in rows):
        notes.append("The data rule out every model: none gives them any probability.")
    say("Every model is ruled out for {}, whom frequencies omit", [r["best"] is None for r in rows])
    for name in study.names:
        ruled_out = [row["log_evidence"][name] == -np.inf for row in rows]
        say(f"The data of {{}} rule out {name}", ruled_out)
    say("No model fits the data of {}", [row["no_model_fits"] for row in rows])
    say("No model beats guessing for {}", [not row.get("beats_guessing", True) for row in rows])
    edges = [{(r["best"], *edge) for edge in r.get("at_edge_of_prior", {}).items()} for r in rows]
    for model, name, end in sorted(set().union(*edges)):
        say(
            f"The truth may lie beyond the prior of {name} in {model}, since the data of {{}} "
            f"press against its {end} end",
            [(model, name, end) in own for own in edges],
        )
    rough = [max(row["log_evidence_se"].values()) > 2 * TOLERANCE for row in rows]
    say(f"The error of a log evidence is above {2 * TOLERANCE} for {{}}", rough)
    return notes
