"""Real data sets' posteriors, each by the quickest method that reaches the tolerance.

1. With few parameters, quadrature on shared nodes.
2. Importance sampling, with proposals that find their own way from the prior.
3. Where those part company, or the model jumps, the same from a map of the whole prior.
4. On a curved ridge, a sample from the whole prior as well, for the parts that proposals miss.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from tellapart.core.arrays import Array, chunks
from tellapart.core.errors import TellapartError
from tellapart.inference.belief import MOST_NODES, Belief
from tellapart.inference.importance import adapted, fitted, sample, sample_densely, scattered
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.mixture import Mixture
from tellapart.inference.modes import Modes, find_modes
from tellapart.inference.nested import nested_sample
from tellapart.inference.posterior import EXACT, SAMPLING, Posterior
from tellapart.inference.quadrature import on_shared_nodes
from tellapart.inference.ridges import allowing_for_ridges
from tellapart.models.prior import Prior

TOLERANCE = 0.01
"""The error to which one real data set's log evidence is refined."""

_PEOPLE_AT_ONCE = 128
"""Bounds the memory of posteriors that have not been thinned yet."""
_SEARCHES = ((7, 7), (31, 3))
"""How many proposals set out for a posterior, and how many must reach each place that any does.

Two equal modes fool the first search one time in 64. If the second finds every mode three times, it
is unlikely to have missed one (Good 1953).
"""
_FIRST_POINTS = 48
"""For each axis of each component."""
_MOST_POINTS = 2**15
_MOST_GROWTH = 12
"""A proposal that needs more than this many times the points should be improved first."""
_GAIN_OF_REFITTING = 0.5
"""About what a refitted proposal leaves of the weights' variance."""
_COMPONENTS = (7, 7, 7, 15, 15, 31, 31)
"""Of the mixture, in successive rounds of refinement."""
_COMPONENTS_FOR_MODES = (15, 15, 31, 31, 63, 63, 63)
_TRUST = 0.5
_THIN = 16
"""A gain in nats, so that the posterior fills about 1e-7 of the prior."""
_STEEP = 1000
_TYPICAL_DRAWS = 32
"""A model is nearly noiseless if its median draw from the prior fits worse by so many nats."""
_LAPLACE_ERROR = 0.25
"""Modes with no more than this over a sample's log evidence are those that it has."""
_FOUND_ONCE = 0.8
"""An error that shows that one climb or one island alone found the best mode. Others may lie
unfound, however closely this one is integrated."""
_DENSE_POINTS = 2**18
_DENSE_ENOUGH = 5
"""Within this many times the tolerance, the dense sample has resolved the posterior."""
_LIKELIEST = 100
_STILL_RISING = 1.5
"""If the log likelihoods of its likeliest points differ by more, a peak may lie between them."""
_SAMPLING_COST = 8000
"""About the likelihoods that sampling spends on one data set. Quadrature may spend as many."""
_LEAST_LEVELS = 3
"""Quadrature needs this many levels of nodes to know its error."""


def find_posteriors(
    belief: Belief, likelihood: Likelihood, rng: np.random.Generator, tolerance: float = TOLERANCE
) -> Iterator[Posterior]:
    """Each data set's posterior in turn. One that cannot reach the tolerance has its own error."""
    prior = belief.prior
    known = belief.closed_form(likelihood)
    for rows in chunks(len(likelihood), _PEOPLE_AT_ONCE):
        for row, found in zip(rows, _find(belief, likelihood[rows], rng, tolerance), strict=True):
            if known is not None:
                yield _with_evidence(found, known.log_evidence[row])
                continue
            posterior = found
            if found.method == SAMPLING and not found.is_ruled_out and found.error < _FOUND_ONCE:
                own = likelihood[np.array([row])]
                posterior = allowing_for_ridges(found, own, prior, rng, tolerance)
            if prior.constraint and posterior.method != EXACT:
                error = math.hypot(posterior.error, prior.allowed.log_mass_se)
                posterior = replace(posterior, known_error=error)
            yield posterior


def refined(
    posteriors: Sequence[Posterior],
    likelihood: Likelihood,
    prior: Prior,
    rng: np.random.Generator,
    tolerance: float,
    components: Sequence[int] = _COMPONENTS,
    points: tuple[int, int] = (0, _MOST_POINTS),
    trust: float = 0.0,
) -> list[Posterior]:
    """Sample again from mixtures fitted to these posteriors, until each is within the tolerance.

    `points` are those of a first sample, for a posterior whose error is unknown, and the most of
    any. All of a data set's samples guide its next mixture, so no mode that one finds is lost.
    `trust` is as for `fitted`.
    """
    found = list(posteriors)
    samples = [[each] for each in posteriors]
    for size in components:
        counts = np.array([_points_needed(each, size, tolerance, *points) for each in found])
        if not counts.any():
            break
        for count in np.unique(counts[counts > 0]):
            rows = np.flatnonzero(counts == count)
            guides = [reduce(Posterior.pooled, samples[row]) for row in rows]
            proposal = fitted(guides, size, rng, trust).with_prior(prior)
            for row, new in zip(
                rows, sample(likelihood[rows], prior, proposal, count, rng), strict=True
            ):
                found[row] = new.pooled(found[row]) if _is_near(found[row], tolerance) else new
                samples[row].append(new)
    return found


def _find(
    belief: Belief, likelihood: Likelihood, rng: np.random.Generator, tolerance: float
) -> list[Posterior]:
    # Quadrature's error is a bound and sampling's an sd, but quadrature halves its own cheaply.
    found = on_shared_nodes(
        belief, likelihood, tolerance / 2, _affordable_nodes(belief, likelihood)
    )
    rows = np.setdiff1d(np.arange(len(likelihood)), list(found))
    if len(rows) and not belief.has_density:
        raise TellapartError(
            f"model {belief.model.name!r}: these data are too many to integrate over Jeffreys' "
            "prior; remove `jeffreys = true` to compare under the stated priors"
        )
    for search in () if belief.layout.jumps.any() else _SEARCHES:
        found |= _sampled(belief.prior, likelihood, rows, search, rng, tolerance)
        rows = np.setdiff1d(rows, list(found))
    for row in _in_doubt(belief, likelihood, found):
        own = likelihood[np.array([row])]
        found[row] = corrected(found[row], belief.prior, own, rng, tolerance)
    if len(rows):
        dense = sample_densely(likelihood[rows], belief.prior, _DENSE_POINTS, rng)
        for row, rough in zip(rows, dense, strict=True):
            found[row] = _mapped(belief, likelihood[np.array([row])], rough, rng, tolerance)
    return [found[row] for row in range(len(likelihood))]


def _affordable_nodes(belief: Belief, likelihood: Likelihood) -> int:
    if belief.needs_nodes:
        return 10 * MOST_NODES
    most = min(_SAMPLING_COST * likelihood.sharing, max(likelihood.most_nodes, _SAMPLING_COST))
    if belief.layout.is_smooth and belief.layout.size(_LEAST_LEVELS) <= most:
        return int(most)
    return 0


def _sampled(
    prior: Prior,
    likelihood: Likelihood,
    rows: Array,
    search: tuple[int, int],
    rng: np.random.Generator,
    tolerance: float,
) -> dict[int, Posterior]:
    """By row, the posteriors whose modes the search finds, and that come near the tolerance."""
    if not len(rows):
        return {}
    starts, quorum = search
    start = scattered(len(rows), starts, len(prior.axes), rng)
    proposal = adapted(likelihood[rows], prior, rng, start)
    together = _have_met(proposal).sum(axis=2).min(axis=1) >= quorum
    if not together.any():
        return {}
    rows = rows[together]
    proposal = proposal.for_rows(together).with_prior(prior)
    count = _FIRST_POINTS * len(prior.axes) * len(proposal.slots)
    found = sample(likelihood[rows], prior, proposal, count, rng)
    found = refined(found, likelihood[rows], prior, rng, tolerance)
    return {row: each for row, each in zip(rows, found, strict=True) if _is_near(each, tolerance)}


def _in_doubt(belief: Belief, likelihood: Likelihood, found: dict[int, Posterior]) -> list[int]:
    """The sampled rows whose posterior is thin, or whose likelihood allows one that is."""
    rows = [row for row, each in found.items() if each.method == SAMPLING and not each.is_ruled_out]
    if not (rows and belief.layout.has_slopes):
        return []
    theta = belief.prior.draw(_TYPICAL_DRAWS, np.random.default_rng(0))
    typical = np.median(np.vstack([*likelihood[np.array(rows)].shared(theta)]), axis=1)
    return [
        row
        for row, fit in zip(rows, typical, strict=True)
        if found[row].gain > _THIN or found[row].log_evidence - fit > _STEEP
    ]


def corrected(
    posterior: Posterior,
    prior: Prior,
    likelihood: Likelihood,
    rng: np.random.Generator,
    tolerance: float,
) -> Posterior:
    """One data set's posterior, or a better one if Newton's method finds modes that it lacks.

    Where modes are very thin, every proposal can slide into the same wrong one.
    """
    known = posterior.log_evidence + _LAPLACE_ERROR
    modes = find_modes(likelihood, prior, rng, known)
    if modes.log_evidence < known:
        return posterior
    found = _about_modes(modes, likelihood, prior, rng, tolerance)
    return found if found.log_evidence > known or found.is_better_than(posterior) else posterior


def _about_modes(
    modes: Modes, likelihood: Likelihood, prior: Prior, rng: np.random.Generator, tolerance: float
) -> Posterior:
    """One data set's posterior. Its error covers the modes that may not have been found."""
    proposal = modes.proposal.with_prior(prior)
    count = _FIRST_POINTS * len(prior.axes) * sum(proposal.slots)
    first = sample(likelihood, prior, proposal, count, rng)
    (found,) = refined(first, likelihood, prior, rng, tolerance)
    return replace(found, known_error=math.hypot(found.error, modes.unseen))


def _mapped(
    belief: Belief,
    likelihood: Likelihood,
    rough: Posterior,
    rng: np.random.Generator,
    tolerance: float,
) -> Posterior:
    """One data set's posterior, by the slowest ways.

    The `rough` one, a dense sample of the prior, finds thin modes with no slope towards them.
    Newton's method finds those too narrow for that. Nested sampling follows ridges and steps.
    """
    prior = belief.prior
    is_rising = np.ptp(np.sort(rough.log_likelihood)[-_LIKELIEST:]) > _STILL_RISING
    if rough.error <= _DENSE_ENOUGH * tolerance and not (is_rising or rough.is_ruled_out):
        return _closed_in(rough, rough, likelihood, prior, rng, tolerance)
    if belief.layout.has_slopes:
        modes = find_modes(likelihood, prior, rng)
        climbed = _about_modes(modes, likelihood, prior, rng, tolerance)
        if climbed.is_better_than(rough):
            if _is_near(climbed, tolerance) and not climbed.is_ruled_out:
                return climbed
            rough = climbed
    nested = nested_sample(likelihood, prior, rng)
    start = replace(rough.draws(len(nested), rng).pooled(nested), known_error=math.inf)
    # One point can carry far too much by luck. It shows a new mode only if it fits better.
    fits_better = rough.log_likelihood.max() > nested.log_likelihood.max()
    is_luck = rough.error > _FOUND_ONCE and not fits_better
    if is_luck or nested.is_better_than(rough):
        rough = nested
    found = _closed_in(start, rough, likelihood, prior, rng, tolerance)
    if rough.error > _FOUND_ONCE and belief.layout.has_slopes:
        return replace(found, known_error=max(found.error, rough.error))
    return found


def _closed_in(
    start: Posterior,
    rough: Posterior,
    likelihood: Likelihood,
    prior: Prior,
    rng: np.random.Generator,
    tolerance: float,
) -> Posterior:
    """Importance sampling from the points of `start`, unless the `rough` posterior is surer."""
    (fine,) = refined(
        [start], likelihood, prior, rng, tolerance, _COMPONENTS_FOR_MODES, trust=_TRUST
    )
    # A proposal that misses part of the posterior gives too little evidence, and cannot know it.
    return fine if fine.error < rough.error and not rough.exceeds(fine) else rough


def _have_met(proposal: Mixture) -> Array:
    """[data sets, components, components]: whether one of the two covers the other's centre."""
    axes = proposal.centre.shape[-1]
    gaps = proposal.centre[:, None] - proposal.centre[:, :, None]
    distance = ((gaps @ np.linalg.inv(proposal.root).swapaxes(2, 3)) ** 2).sum(axis=-1)
    # About the 99.9th percentile of a squared Mahalanobis distance.
    return np.minimum(distance, distance.swapaxes(1, 2)) < 8 + 3 * axes


def _is_near(posterior: Posterior, tolerance: float) -> bool:
    """Whether a sample is worth adding to, instead of replacing."""
    return posterior.error < 2 * tolerance


def _points_needed(
    posterior: Posterior, components: int, tolerance: float, first: int, most: int
) -> int:
    """For the next sample, as one of a few sizes so that data sets can be sampled together."""
    if posterior.error <= tolerance:
        return 0
    if first and math.isinf(posterior.error):
        return first
    growth = min((posterior.error / tolerance) ** 2, _MOST_GROWTH)
    if _is_near(posterior, tolerance):
        growth -= 1
    else:
        growth *= _GAIN_OF_REFITTING
    count = max(growth * len(posterior), _FIRST_POINTS * posterior.z.shape[1] * components)
    return min(int(2 ** (math.ceil(2 * math.log2(count)) / 2)), most)


def _with_evidence(posterior: Posterior, log_evidence: float) -> Posterior:
    if posterior.is_ruled_out:
        return replace(posterior, method=EXACT)
    log_weight = posterior.log_weight + (log_evidence - posterior.log_evidence)
    return replace(posterior, log_weight=log_weight, method=EXACT, known_error=0.0)
