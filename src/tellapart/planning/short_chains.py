"""The verdict that `compare` would give a simulated study, from as short a chain as will do.

Where a rival can mimic the commonest model, a chain visits the rival's lead seldom and for long.
Most short chains then see less doubt than there is, and would overstate power by up to 0.2. So
their mixing is measured, and sets both their length and an allowance for the doubt that they miss.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tellapart.population.chains import Chains
from tellapart.population.gibbs import Table
from tellapart.population.shares import Shares, decisive_probability

_SWEEPS_A_ROOT = 9
"""In each stretch of a chain, times the root of the people, since larger groups mix more slowly."""
_LEAST_SWEEPS, _SWEEPS_A_PARAMETER = 40, 8
"""Even in a small group, a rival takes so long to wander to where it can mimic the people."""
_FEW_PEOPLE = 10
"""So few hold no group in place, and their chains mix quickly whatever the models."""
_WARM_UP = 0.25
"""Of a stretch. A chain starts at the stated priors, near which the simulated people lie."""
_NO_RISK = 0.003
"""An omnibus risk that is this share of the allowed doubt changes no verdict, even if rough."""
_RUNGS_FOR_EXCEEDANCE = 2
"""The higher rungs serve mainly for that risk, and double the cost of an effective draw."""
_PLAIN = 4
"""A verdict whose odds are this many times the threshold, or as far below it, will not cross it."""
_PLAIN_AT_ONCE = 8
"""The same below it after a single stretch, which one visit to a rival can fill."""
_LEAST_VISITS, _VISITS_TIMES_SE = 1.5, 0.125
"""The effective draws in which a rival leads, if the doubt is at the threshold. The bias of a power
falls in proportion to them, so they grow as its standard error shrinks."""
_MOST_STRETCHES_A_VISIT = 5
_MISSED_VISITS = 0.75
"""Haldane and Anscombe's half a count leaves the log odds of a rare event all but unbiased. A chain
that starts near the truth needs a little more, as `benchmarks/calibration.py chains` shows."""
_SHARE_DRAWS = 2000
_NO_DOUBT = 1e-9
"""Keeps the effective draws finite, and large, among verdicts that never move."""


class Verdict(NamedTuple):
    model: int
    is_decisive: bool


@dataclass
class Mixing:
    """How well chains mix, pooled over like studies. One chain cannot show what it has missed."""

    variance: float = 0.0
    """Summed, of a single independent draw of whether the named model leads."""
    scatter: float = 0.0
    """Likewise, of the mean over a stretch."""

    def add(self, before: float, after: float, stretches: int) -> None:
        """From a protected exceedance, before and after the last of so many stretches."""
        self.variance += after * (1 - after) + _NO_DOUBT
        self.scatter += stretches * (stretches - 1) * (after - before) ** 2

    @property
    def draws_a_stretch(self) -> float:
        """Effective ones, or 0 until something is known."""
        return self.variance / (self.scatter + _NO_DOUBT**2)


def short_verdict(
    study: Table, threshold: float, se: float, mixing: Mixing, rng: np.random.Generator
) -> Verdict:
    """For a power that is to have this standard error. It adds to what `mixing` knows."""
    allowed_doubt = 1 - decisive_probability(threshold)
    wanted_visits = max(_LEAST_VISITS, _VISITS_TIMES_SE / se)
    sweeps = _sweeps_a_stretch(study)
    chains = Chains(study, 1, rng)
    warm_up = chains.draw(round(_WARM_UP * sweeps), 1).counts
    if Shares.of(warm_up, chains.concentrations, 0).omnibus_risk < _NO_RISK * allowed_doubt:
        chains.keep_rungs(_RUNGS_FOR_EXCEEDANCE)
    counts = []
    exceedances = []
    for stretches in range(1, math.ceil(_MOST_STRETCHES_A_VISIT * wanted_visits) + 1):
        counts.append(chains.draw(sweeps, 1).counts)
        shares = Shares.of(np.hstack(counts), chains.concentrations, _SHARE_DRAWS)
        exceedances.append(shares.protected_exceedance)
        model = int(exceedances[-1].argmax())
        sure = exceedances[-1][model]
        if stretches > 1:
            mixing.add(exceedances[-2][model], sure, stretches)
        if sure < decisive_probability(threshold / (_PLAIN if stretches > 1 else _PLAIN_AT_ONCE)):
            return Verdict(model, False)
        draws = stretches * mixing.draws_a_stretch
        visits = draws * allowed_doubt
        is_plain = sure > decisive_probability(threshold * _PLAIN)
        if (is_plain and visits >= _LEAST_VISITS) or (stretches > 1 and visits >= wanted_visits):
            break
    # A chain that was cut short still counts as one visit, or no verdict could be decisive.
    missed = _MISSED_VISITS / max(draws, 1 / allowed_doubt)
    return Verdict(model, bool(1 - sure + missed <= allowed_doubt))


def _sweeps_a_stretch(study: Table) -> int:
    people = study.terms.shape[1]
    for_models = _SWEEPS_A_PARAMETER * int(study.sizes.sum()) if people > _FEW_PEOPLE else 0
    return max(_LEAST_SWEEPS, for_models, round(_SWEEPS_A_ROOT * math.sqrt(people)))
