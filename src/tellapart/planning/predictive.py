"""Check a group's fit by posterior prediction, pooled over people (Gelman, Meng and Stern 1996).

Each person's model and parameters are drawn from the population model's posterior. The draws then
suit the group even where the stated priors do not, so only a fault of the models shows.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from tellapart.core.arrays import Array, Parameters
from tellapart.core.randomness import Stream, generator
from tellapart.inference.odds import log_posterior
from tellapart.inference.posterior import Posterior
from tellapart.planning.people import People, allowed_by
from tellapart.population.fitting import Population
from tellapart.study import Study
from tellapart.tasks.misfit import ALARM, Statistic

_DRAWS = 32
"""Most of a total's variance is computed and not sampled, so few are needed."""
_OWN_DRAWS = 8
"""From each person's posterior under each model alone, for that model's line in a plot."""
_MOST_PLACES = 15
"""Past this, neighbouring places are pooled."""

_Key = tuple[str, str]
"""A statistic's `name` and `along`."""


@dataclass(frozen=True)
class Pooled:
    """One statistic's mean over everyone's trials. Arrays have an entry for each place."""

    name: str
    along: str
    places: Array
    labels: list[str]
    """For the places, where they are not quantities."""
    observed: Array
    predicted: Array
    sd: Array
    """Of the posterior predictive distribution."""
    p_values: Array
    by_model: dict[str, Array]
    """What each model alone predicts, when fitted to each person under its stated priors."""


@dataclass(frozen=True)
class PredictiveCheck:
    p_value: float
    """For "the models produced these data". It errs on the large side."""
    statistics: Sequence[Pooled] = ()

    @property
    def plotted(self) -> list[Pooled]:
        return [each for each in self.statistics if each.along and np.isfinite(each.sd).any()]

    def _worst(self) -> str:
        """The greatest misfit in words, if it is beyond chance."""
        if _bonferroni([each.p_values for each in self.statistics]) >= ALARM:
            return ""
        found = min(self.statistics, key=lambda each: each.p_values.min())
        at = int(found.p_values.argmin())
        place = found.labels[at] if found.labels else f"{found.places[at]:.3g}"
        where = f" at {found.along} = {place}" * bool(found.along)
        return (
            f"The {found.name}{where} is {found.observed[at]:.3g}, where the models predict "
            f"{found.predicted[at]:.3g} ± {found.sd[at]:.2g}."
        )

    def notes(self, whose: str = "group") -> list[str]:
        if self.p_value >= ALARM:
            return []
        note = f"No model fits the {whose}'s data, so even the best is only the least wrong."
        return [f"{note} {self._worst()}".strip()]


class _Draws(NamedTuple):
    """[people, draws] under one model: `_DRAWS` from the population, then `_OWN_DRAWS`."""

    theta: Parameters
    follows: Array
    """Whether the person follows this model in that draw."""


def check_group(
    study: Study,
    people: People,
    posteriors: Sequence[Sequence[Posterior]],
    population: Population | None,
    stream: Stream,
) -> PredictiveCheck:
    """The population, if there is one, is of the models of positive probability.

    One person's p value is their own. So is the group's in a task that has no statistics.
    """
    draws = _draws(study, posteriors, population, generator(stream))
    places = _places(_statistics(study, people, 0, draws[0], slice(1)))
    totals = [_totals(_statistics(study, people, m, own), places) for m, own in enumerate(draws)]
    pooled = [
        _pooled(key, place, {k: own[key] for k, own in zip(study.names, totals, strict=True)})
        for key, place in places.items()
    ]
    p_values = [each.p_values for each in pooled]
    if population is None or not pooled:
        p_values = [study.task.goodness_of_fit(study.models, people.batches, posteriors).each]
    is_impossible = not np.any([own.follows[:, 0] for own in draws], axis=0).all()
    return PredictiveCheck(0.0 if is_impossible else _bonferroni(p_values), pooled)


def _bonferroni(p_values: Sequence[Array]) -> float:
    every = np.concatenate([[], *p_values])
    return float((len(every) * every).min(initial=1))


def _draws(
    study: Study,
    posteriors: Sequence[Sequence[Posterior]],
    population: Population | None,
    rng: np.random.Generator,
) -> list[_Draws]:
    log_evidence = np.array([[each.log_evidence for each in own] for own in posteriors])
    generating = np.flatnonzero(study.probabilities)
    fitted = allowed_by(posteriors, generating.tolist())
    followed = np.full((log_evidence.shape[1], _DRAWS), -1)
    if population:
        chains, length = population.draws.sample.shape[:2]
        picks = (*np.divmod(np.linspace(0, chains * length - 1, _DRAWS).astype(int), length), 0)
        followed[fitted] = generating[population.draws.model[picks].T]
    else:
        for person in fitted:
            chances = np.exp(log_posterior(log_evidence[:, [person]], study.probabilities))
            followed[person] = rng.choice(len(posteriors), _DRAWS, p=chances[:, 0])
    found = []
    for m, own in enumerate(posteriors):
        drawn = [each.draws(_DRAWS + _OWN_DRAWS, rng).theta for each in own]
        theta = {name: np.array([each[name] for each in drawn]) for name in drawn[0]}
        follows = followed == m
        if population and follows.any():
            samples = population.samples[generating.tolist().index(m)]
            numbers = np.where(follows[fitted].T, population.draws.sample[picks], 0)
            # A model with no group distribution gives nothing here, and keeps its stated draws.
            for name, values in samples.theta(numbers).items():
                theta[name][fitted, :_DRAWS] = values.T
        is_possible = np.isfinite(log_evidence[m, :, None]).repeat(_OWN_DRAWS, axis=1)
        follows = np.hstack([follows, is_possible])
        found.append(_Draws(theta or {"": np.empty(follows.shape)}, follows))
    return found


def _statistics(
    study: Study, people: People, model: int, draws: _Draws, columns: slice = slice(None)
) -> Iterator[tuple[Statistic, Array]]:
    """Every part of every statistic, with the draws [rows, draws] in which each row counts."""
    top = 0
    for batch in people.batches:
        rows = slice(top, top + len(batch))
        theta = {name: values[rows, columns] for name, values in draws.theta.items()}
        for each in study.task.statistics(study.models[model], batch, theta):
            yield each, draws.follows[top + each.owner]
        top += len(batch)


class _Places(NamedTuple):
    starts: Array
    """The least place in each pool."""
    means: Array
    labels: tuple[str, ...]
    scale: float


def _places(parts: Iterator[tuple[Statistic, Array]]) -> dict[_Key, _Places]:
    """Each statistic's places, in pools of about equally many rows if they are many."""
    gathered: dict[_Key, list[Array]] = {}
    about: dict[_Key, Any] = {}
    for each, _ in parts:
        if len(each.place):
            gathered.setdefault(each[:2], []).append(each.place)
            about[each[:2]] = each.labels, each.scale
    found = {}
    for key, pieces in gathered.items():
        every = np.sort(np.concatenate(pieces))
        starts = np.unique(every)
        if len(starts) > _MOST_PLACES:
            starts = np.unique(every[np.arange(_MOST_PLACES) * len(every) // _MOST_PLACES])
        pool = np.searchsorted(starts, every, side="right") - 1
        found[key] = _Places(starts, np.bincount(pool, every) / np.bincount(pool), *about[key])
    return found


def _totals(
    parts: Iterator[tuple[Statistic, Array]], places: Mapping[_Key, _Places]
) -> dict[_Key, Array]:
    """[4, places, draws]: the trials, and the observed total with its expectation and variance."""
    totals = {key: np.zeros((4, len(x.starts), _DRAWS + _OWN_DRAWS)) for key, x in places.items()}
    for each, counts in parts:
        if len(each.place):
            starts = places[each[:2]].starts
            pool = np.searchsorted(starts, each.place, side="right") - 1
            is_in_pool = (pool == np.arange(len(starts))[:, None]).astype(float)
            columns = each.trials[:, None], each.observed, each.expected, each.variance
            totals[each[:2]] += [is_in_pool @ np.where(counts, x, 0.0) for x in columns]
    return totals


def _pooled(key: _Key, places: _Places, totals: Mapping[str, Array]) -> Pooled:
    trials, observed, expected, variance = np.sum([*totals.values()], axis=0)[..., :_DRAWS]
    residuals = observed - expected
    miss = np.abs(residuals.mean(axis=1))
    variance = variance.mean(axis=1) + residuals.var(axis=1)
    # Bernstein's inequality allows for the skew of rare counts, which a normal tail would not.
    z = miss / np.sqrt(variance + places.scale * miss / 3 + np.finfo(float).tiny)
    with np.errstate(invalid="ignore"):  # A place has no mean if all its people are ruled out.
        alone = {name: own[..., _DRAWS:].mean(axis=2) for name, own in totals.items()}
        return Pooled(
            *key,
            places=places.means,
            labels=[places.labels[int(each)] for each in places.starts if places.labels],
            observed=observed.mean(axis=1) / trials[:, 0],
            predicted=expected.mean(axis=1) / trials[:, 0],
            sd=np.sqrt(variance) / trials[:, 0],
            p_values=2 * ndtr(-z),
            by_model={name: own[2] / own[0] for name, own in alone.items()},
        )
