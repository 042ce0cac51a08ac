"""Power for the verdict that `compare` will give, in a population that mixes the models."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import NamedTuple

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import Stream, generator
from tellapart.core.workers import spread
from tellapart.inference.odds import log_bayes_factors
from tellapart.models.prior import Prior
from tellapart.planning.cohort import Cohort
from tellapart.planning.frequencies import checked_frequencies
from tellapart.planning.groups import verdicts
from tellapart.planning.replicates import Needed
from tellapart.planning.short_chains import Mixing
from tellapart.planning.studies import MOST_PARTICIPANTS, ROUGHEST_SE, Results, Studies
from tellapart.scoring.people_ratio import MAJORITY
from tellapart.study import Study
from tellapart.tasks.analysis import Analysis

_FEW_SIZES = 3
_FOR_MANY_SIZES = 1.5
"""More sizes than a few only trace a curve, so each may have this many times the error."""
_FEW_PARAMETERS, _FOR_MANY_PARAMETERS = 6, 2.5
"""Past so many in all, the curve's error grows in proportion, up to this factor. With many models
the cohort's own error is about as large, so more studies would gain little."""
_FOR_EASIER_CASES = 2.5
"""Likewise the `needed` of a case that cannot be the hardest."""
_MOST_CLOSE_CASES = 2
"""Of those that may be the hardest, so many are searched again."""
_STAGE = "Simulating studies"
_SUMMED_STUDIES = 2000
"""Summing the evidence costs nothing, so that is done for this many more studies."""
_SHARED_VARIANCE = 0.25
"""Of their result, in studies as large as a model's part of the cohort."""


class Supposition(NamedTuple):
    """The populations for which a study is planned."""

    text: str
    """Such as "each model in turn holds 75% of the people"."""
    cases: list[Array]
    """Shares [populations, generating models]. The hardest case decides `needed`."""
    priors: list[list[Prior]]
    """For each population, if they are draws from a pilot's posterior."""


@dataclass(frozen=True)
class MixedRow:
    """What to expect of a group drawn from a population in which `model` is the commonest."""

    participants: int
    """The size of the group."""
    model: str
    """The commonest model's name."""
    power: float
    """The chance that `compare` is decisive for the commonest model."""
    power_se: float
    """The standard error of `power`."""
    misleading: float
    """The same for any other model."""
    misleading_se: float
    """The standard error of `misleading`."""
    named: float
    """The chance that it names the commonest model, decisively or not."""
    named_se: float
    """The standard error of `named`."""
    fixed_power: float
    """The chance of a decisive Bayes factor for it, from taking everyone to follow one model."""
    fixed_power_se: float
    """The standard error of `fixed_power`."""
    fixed_misleading: float
    """The same for any other model."""
    fixed_misleading_se: float
    """The standard error of `fixed_misleading`."""


@dataclass(frozen=True)
class MixedPower:
    """The chances of `compare`'s verdict, from simulated studies."""

    supposition: str
    """The models' supposed shares, in words."""
    frequencies: dict[str, float]
    """The shares in the case that needs most people. With a pilot, their mean."""
    commonest: str
    """In that case."""
    rows: list[MixedRow]
    """For each commonest model and size of group."""
    needed: Needed
    """The participants that reach the target in the hardest case."""
    needed_by_model: dict[str, Needed]
    """For each case, by its commonest model."""


def supposition(
    study: Study,
    majority: float | None,
    frequencies: Mapping[str, float] | None,
    populations: Sequence[Study],
) -> Supposition:
    """The shares are those given, or else a pilot's, the study's own, or the usual majority."""
    if majority is not None and frequencies is not None:
        raise TellapartError("give a majority or frequencies, not both")
    models = [model for model in study.models if model.probability]
    priors = [[m.prior for m in each.models if m.probability] for each in populations]
    is_stated = majority is not None or frequencies is not None
    if populations and not is_stated:
        shares = np.array([[m.share for m in each.models if m.probability] for each in populations])
        return Supposition("people are like those of the pilot", [shares], priors)
    if not is_stated and all(model.share is not None for model in models):
        frequencies = {model.name: model.share or 0.0 for model in models}
    if frequencies is None:
        majority = _checked_majority(MAJORITY if majority is None else majority, len(models))
        cases = list(np.where(np.eye(len(models)), majority, (1 - majority) / (len(models) - 1)))
        text = f"{100 * majority:.3g}% of people follow one model, whichever it is"
    else:
        named = _checked_frequencies([model.name for model in models], frequencies)
        cases = [np.array(list(named.values()))]
        text = "the shares are " + ", ".join(f"{name} {share:g}" for name, share in named.items())
    return Supposition(text, [np.tile(case, (len(priors) or 1, 1)) for case in cases], priors)


class Aims(NamedTuple):
    threshold: float
    target: float
    se: float
    """Of a power."""
    most: int
    """The largest study to try."""
    guesses: Mapping[str, Needed]
    """By the commonest model, where to begin the search."""


class _Case(NamedTuple):
    """One of the supposed cases, and what its studies have shown so far."""

    shares: Array
    commonest: str
    stream: Stream
    results: Results
    mixing: Mixing
    needed: Needed
    rows: list[MixedRow]


def mixed_power(
    analysis: Analysis,
    cohort: Cohort,
    supposed: Supposition,
    participants: Sequence[int],
    aims: Aims,
    stream: Stream,
) -> MixedPower:
    """Every case is searched roughly, and then those that may be the hardest more closely."""
    names = [analysis.models[model].name for model in analysis.generating]
    study = partial(_studied, cohort, analysis.probabilities[analysis.generating], aims)
    cases = []
    for number, shares in enumerate(supposed.cases):
        commonest = names[shares.mean(axis=0).argmax()]
        guess = aims.guesses.get(commonest, Needed(1, 1, None))
        cases.append(_Case(shares, commonest, (*stream, 1, number), {}, Mixing(), guess, []))
    sizes = [size for size in participants if size <= MOST_PARTICIPANTS]
    rough_se = max(aims.se, min(_FOR_EASIER_CASES * aims.se, ROUGHEST_SE))
    cases = spread(partial(study, sizes, rough_se), cases, _STAGE)
    most = max(map(_people, cases))
    hardest_first = sorted(cases, key=_people, reverse=True)[:_MOST_CLOSE_CASES]
    close = [case for case in hardest_first if (case.needed.high or math.inf) >= most]
    if any((case.needed.low or math.inf) > aims.most for case in cases):
        close = []  # One is surely out of reach, which settles `needed`.
    close = spread(partial(study, [], aims.se), close, _STAGE)
    by_model = {case.commonest: case for case in cases + close}
    hardest = max(by_model.values(), key=_people)
    return MixedPower(
        supposition=supposed.text,
        frequencies=dict(zip(names, hardest.shares.mean(axis=0).tolist(), strict=True)),
        commonest=hardest.commonest,
        rows=[row for rows in zip(*(case.rows for case in cases), strict=True) for row in rows],
        needed=hardest.needed,
        needed_by_model={name: case.needed for name, case in by_model.items()},
    )


def _people(case: _Case) -> float:
    return case.needed.participants or math.inf


def _studied(
    cohort: Cohort, probabilities: Array, aims: Aims, sizes: list[int], se: float, case: _Case
) -> _Case:
    """With rows for these sizes, and `needed` to this error in its power."""
    rng = generator(case.stream)
    known = case.results, case.mixing
    studies = Studies(cohort, case.shares, probabilities, aims.threshold, rng, *known)
    row_se = aims.se
    if len(sizes) > _FEW_SIZES:
        row_se *= _FOR_MANY_SIZES
        row_se *= np.clip(cohort.parameters / _FEW_PARAMETERS, 1, _FOR_MANY_PARAMETERS)
    rows = []
    for size in sizes:
        studies.measure(size, row_se)
        chances = np.hstack([studies.chances(size), _as_if_alike(studies, size)])
        rows.append(MixedRow(size, case.commonest, *chances.T.ravel().tolist()))
    needed = studies.needed(aims.target, se, case.needed.participants or aims.most, aims.most)
    return case._replace(stream=(*case.stream, 0), needed=needed, rows=rows)


def _as_if_alike(studies: Studies, size: int) -> Array:
    """[value and error, 2]: the chances that summed evidence is decisive, and that it misleads."""
    people, commonest = studies.people(size, _SUMMED_STUDIES)
    summed = studies.cohort.log_evidence[:, people].sum(axis=2)
    factors = log_bayes_factors(summed, studies.probabilities)[commonest, np.arange(len(people))]
    found = np.array(
        verdicts(factors, np.full(len(people), 1 / len(people)), studies.threshold)[1:]
    )
    # The cohort itself holds only so many independent studies of this size.
    models, pool = studies.cohort.log_evidence.shape
    share = 1 / len(people) + _SHARED_VARIANCE * size * models / pool
    return np.array([found, np.sqrt(found * (1 - found) * share + 1 / len(people) ** 2)])


def _checked_majority(majority: float, models: int) -> float:
    if not (isinstance(majority, Real) and 1 / models < majority <= 1):
        raise TellapartError(
            f"the majority is a share above {1 / models:.3g} and up to 1, such as 0.75, "
            f"not {majority!r}"
        )
    return float(majority)


def _checked_frequencies(names: list[str], given: Mapping[str, float]) -> dict[str, float]:
    shares = checked_frequencies(names, given)
    if np.diff(sorted(shares.values()))[-1] < 1e-9:
        raise TellapartError("the shares tie for the commonest model, so none can be named")
    return shares
