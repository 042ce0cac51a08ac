"""Posteriors on curved ridges, as when the data show only the product of two parameters.

A mixture's components run straight on where the ridge bends, so its sample lacks the ridge's ends.
The evidence is then too low, and the sample's own scatter cannot show it. A sample that starts from
the whole prior reaches those ends, but is rough. So each takes the part of the posterior that it
suits, by the power heuristic of multiple importance sampling (Veach and Guibas 1995).
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np
from scipy.special import log_expit, logsumexp

from tellapart.core.arrays import Array
from tellapart.core.randomness import systematic
from tellapart.inference.importance import fitted, sample, sample_densely
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import LOG_ZERO
from tellapart.inference.nested import sample_islands
from tellapart.inference.nodes import log_normal_density
from tellapart.inference.posterior import BLOCKS, Posterior
from tellapart.inference.weights import relative
from tellapart.models.prior import Prior

_MISSED_A_NAT = 0.01
"""About the share of the evidence that a mixture's sample lacks, for each nat of negentropy."""
_DRAWS_FOR_SHAPE = 1024
"""They give the negentropy to about 0.05."""
_FIRST_COMPONENTS, _LATER_COMPONENTS = 31, (63, 63)
"""Of the proposal, in successive rounds."""
_EM_STEPS = 16
"""Enough for the components to turn along the ridge."""
_POINTS = (2**14, 2**16)
"""The least and the most of a sample."""
_HEAVY = 0.002
"""Where one of a mixture's points would carry this share of the evidence, it gives way."""
_HEAVIEST_OF_THE_PRIOR = 0.01
"""A plain sample of the prior serves as the rough one, if no point would carry more than this."""
_SPREAD = 1.5
"""Of nested sampling's islands, over the prior's. Otherwise the particles at the ends die out."""
_DRAWS_A_BLOCK = 384
_NEGLIGIBLE = 1e-9
"""A point's share of the evidence."""
_UNSEEN = 0.004
"""A share of the evidence so small that it can escape the rough sample too."""
_THIN_RIDGE = 2.0
"""A negentropy past which a mixture's draws give intervals that are too short."""
_COMPONENTS_ALONG, _POINTS_ALONG = (7, 15, 15, 31), 2**12
"""Of the successive samples that follow such a ridge."""


def allowing_for_ridges(
    posterior: Posterior,
    likelihood: Likelihood,
    prior: Prior,
    rng: np.random.Generator,
    tolerance: float,
) -> Posterior:
    """One data set's sampled posterior, with an error that covers what the sample may lack.

    If that is more than the tolerance, the posterior only guides fresh samples.
    """
    missed = _MISSED_A_NAT * _negentropy(posterior, prior)
    if missed <= tolerance:
        return replace(posterior, known_error=max(posterior.error, missed))
    found = _whole(posterior, _FIRST_COMPONENTS, likelihood, prior, rng)
    for components in _LATER_COMPONENTS:
        if math.hypot(found.error, _UNSEEN) <= tolerance:
            break
        new = _whole(found, components, likelihood, prior, rng)
        found = min(new, new.pooled(found), key=attrgetter("error"))
    return replace(found, known_error=math.hypot(found.error, _UNSEEN))


def along_ridges(
    posteriors: Sequence[Posterior], likelihood: Likelihood, prior: Prior, rng: np.random.Generator
) -> list[Posterior]:
    """Each data set's sample, or on a thin ridge a fresh one that reaches nearer to the ends.

    Each mixture's tails reach a little past the sample that it was fitted to. That is enough for
    intervals, and far quicker than `allowing_for_ridges`.
    """
    return [
        _followed(each, likelihood[np.array([row])], prior, rng)
        if _is_on_a_thin_ridge(each, prior)
        else each
        for row, each in enumerate(posteriors)
    ]


def _followed(
    first: Posterior, likelihood: Likelihood, prior: Prior, rng: np.random.Generator
) -> Posterior:
    """The last of a chain of samples that each guide the next, unless the first is better."""
    counts = [_POINTS_ALONG] * len(_COMPONENTS_ALONG)
    counts[-1] = max(len(first), _POINTS_ALONG)
    latest = first
    for components, count in zip(_COMPONENTS_ALONG, counts, strict=True):
        proposal = fitted([latest], components, rng, steps=_EM_STEPS).with_prior(prior)
        (latest,) = sample(likelihood, prior, proposal, count, rng)
    return latest if latest.is_better_than(first) else first


def _is_on_a_thin_ridge(posterior: Posterior, prior: Prior) -> bool:
    # The gain over a normal prior bounds the negentropy, and costs far less.
    if posterior.is_ruled_out or posterior.gain <= _THIN_RIDGE:
        return False
    return _negentropy(posterior, prior) > _THIN_RIDGE


def _negentropy(posterior: Posterior, prior: Prior) -> float:
    """Its divergence from the normal distribution with the same moments, in z."""
    draws = posterior.draws(_DRAWS_FOR_SHAPE, np.random.default_rng(0))
    entropy = posterior.log_evidence - _log_joint(draws, prior).mean()
    covariance = np.atleast_2d(np.cov(draws.z.T))
    normal_entropy = np.linalg.slogdet(2 * math.pi * math.e * covariance)[1] / 2
    return float(normal_entropy - entropy)


def _whole(
    guide: Posterior,
    components: int,
    likelihood: Likelihood,
    prior: Prior,
    rng: np.random.Generator,
) -> Posterior:
    """From a mixture where its points' weights are light, and elsewhere from the whole prior."""
    least, most = _POINTS
    log_count = guide.log_likelihood.max() - guide.log_evidence - math.log(_HEAVIEST_OF_THE_PRIOR)
    if log_count < math.log(most):
        count = max(round(math.exp(log_count)), least)
        (rough,) = sample_densely(likelihood, prior, count, rng)
    else:
        count = most
        rough = sample_islands(likelihood, prior, rng, _SPREAD)
    proposal = fitted([guide], components, rng, steps=_EM_STEPS).with_prior(prior)
    (sampled,) = sample(likelihood, prior, proposal, count, rng)
    log_heavy = guide.log_evidence + math.log(_HEAVY)

    def not_covered(other: Posterior) -> Posterior:
        log_points = proposal.log_density(other.z.T[None])[0] + math.log(len(sampled))
        return _part(other, _log_joint(other, prior) - log_points - log_heavy)

    covered = _part(sampled, log_heavy - sampled.log_weight)
    rest = not_covered(_thinned(rough, rng))
    # Few blocks reach a ridge's ends, so their scatter there is too small more often than not.
    rest = replace(rest, known_error=math.hypot(rest.error, min(rough.error, 1)))
    # The guide may hold a mode that is too thin for either, which Newton's method found.
    picks = np.flatnonzero(guide.weight > _NEGLIGIBLE)
    known = not_covered(guide.at(picks, guide.log_weight[picks]))
    known = replace(known, known_error=math.hypot(guide.error, known.effective_size**-0.5))
    return covered.joined(known if known.exceeds(rest) else rest)


def _part(posterior: Posterior, log_odds: Array) -> Posterior:
    """What the power heuristic leaves to this sample, at points with these odds of suiting it."""
    return replace(posterior, log_weight=posterior.log_weight + log_expit(2 * log_odds))


def _thinned(posterior: Posterior, rng: np.random.Generator) -> Posterior:
    """To draws from each block, which keep its evidence and so can still show an error."""
    log_weight = posterior.log_weight.reshape(BLOCKS, -1)
    picks = np.array(
        [systematic(row, _DRAWS_A_BLOCK, rng.random()) for row in relative(log_weight)]
    )
    picks += log_weight.shape[1] * np.arange(BLOCKS)[:, None]
    log_shares = logsumexp(log_weight, axis=1) - math.log(_DRAWS_A_BLOCK)
    return posterior.at(picks.ravel(), log_shares.repeat(_DRAWS_A_BLOCK))


def _log_joint(posterior: Posterior, prior: Prior) -> Array:
    """The prior's density over z times the likelihood, at each point."""
    _, tilt = prior.from_normal(posterior.z)
    return np.maximum(posterior.log_likelihood + tilt + log_normal_density(posterior.z), LOG_ZERO)
