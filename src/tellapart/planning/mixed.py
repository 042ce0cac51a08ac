"""Power in a population whose members follow different models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.errors import TellapartError, unknown
from tellapart.inference.frequencies import model_frequencies
from tellapart.planning.groups import Pool, group_log_bayes_factors, verdicts
from tellapart.planning.replicates import Measure, Needed, Replicates
from tellapart.scoring.utilities import share_of_wins
from tellapart.study import Study
from tellapart.tasks.analysis import Analysis

MOST_PARTICIPANTS = 1000
_GROUPS, _GROUPS_A_RUNG = 2048, 128
_PEOPLE_AT_ONCE = 100_000


@dataclass(frozen=True)
class MixedRow:
    """What to expect of a group drawn from the population."""

    participants: int
    power: float
    """The chance that the commonest model's protected exceedance has odds of the threshold."""
    power_se: float
    misleading: float
    """The same for any other model."""
    misleading_se: float
    named: float
    """The chance that the commonest model has the highest exceedance, decisive or not."""
    named_se: float
    fixed_power: float
    """The chance of a decisive Bayes factor for it, from taking everyone to follow one model."""
    fixed_power_se: float
    fixed_misleading: float
    fixed_misleading_se: float


@dataclass(frozen=True)
class MixedPower:
    frequencies: dict[str, float]
    commonest: str
    rows: list[MixedRow]
    needed: Needed


def checked_frequencies(study: Study, given: Mapping[str, float]) -> dict[str, float]:
    """A share for each model of positive probability. Those left out have none."""
    names = [model.name for model in study.models if model.probability]
    if not isinstance(given, Mapping):
        raise TellapartError(f"frequencies are a dict such as {{{names[0]!r}: 0.7, ...}}")
    for name, share in given.items():
        if name not in names:
            raise TellapartError(f"frequencies: {unknown('generating model', name, names)}")
        if not (isinstance(share, Real) and 0 <= float(share) <= 1):
            raise TellapartError(f"frequencies: {name} must be from 0 to 1, not {share!r}")
    shares = {name: float(given.get(name, 0)) for name in names}
    if abs((total := sum(shares.values())) - 1) > 1e-6:
        raise TellapartError(f"the frequencies sum to {total:g}, not 1")
    if np.diff(sorted(shares.values()))[-1] < 1e-9:
        raise TellapartError("the frequencies tie for the commonest model, so none can be named")
    return shares


def mixed_power(
    replicates: Callable[[Measure, int], Replicates],
    analysis: Analysis,
    frequencies: dict[str, float],
    participants: Sequence[int],
    threshold: float,
    target: float,
    se: float,
) -> MixedPower:
    shares = np.array(list(frequencies.values()))
    close, rough = (
        replicates(partial(_measure, analysis, shares, threshold, groups), groups)
        for groups in (_GROUPS, _GROUPS_A_RUNG)
    )
    curves = close.curves(participants, se)
    rows = [MixedRow(size, *curves.at(size, 0)[2:]) for size in participants]
    # Each group here is fitted person by person, so the long ladder of sizes gets fewer of them.
    needed = rough.curves(rough.ladder(target, MOST_PARTICIPANTS), 5 * se).needed([0], target)
    return MixedPower(frequencies, list(frequencies)[shares.argmax()], rows, needed)


def _measure(
    analysis: Analysis,
    shares: Array,
    threshold: float,
    groups: int,
    one: Pool,
    sizes: Sequence[int],
    rng: np.random.Generator,
) -> Array:
    population = Pool(one.log_evidence, (shares @ one.chances)[None]).pick(0, _PEOPLE_AT_ONCE, rng)
    found = np.zeros((len(one.log_evidence), len(sizes), 1, 6))
    for i, size in enumerate(sizes):
        for part in np.array_split(np.arange(groups), -(-groups * size // _PEOPLE_AT_ONCE)):
            people = rng.choice(population, (len(part), size))
            for level, log_evidence in enumerate(one.log_evidence.take(people, axis=2)):
                chances = _verdicts(analysis, log_evidence, int(shares.argmax()), threshold)
                found[level, i, 0, 1:] += np.array(chances) * len(part) / groups
    return found


def _verdicts(analysis: Analysis, log_evidence: Array, model: int, threshold: float) -> list[Array]:
    """The shares of groups, [models, groups, participants], as `MixedRow` lists them."""
    found = model_frequencies(log_evidence)
    decisive = found.protected_exceedance >= threshold / (1 + threshold)
    log_factors = group_log_bayes_factors(analysis, log_evidence.sum(axis=2))[model]
    return [
        decisive[model].mean(),
        np.delete(decisive, model, axis=0).any(axis=0).mean(),
        share_of_wins(found.counts)[model].mean(),
        *verdicts(log_factors, np.full(len(log_factors), 1 / len(log_factors)), threshold)[1:],
    ]
