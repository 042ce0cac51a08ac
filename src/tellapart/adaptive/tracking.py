"""One model's posterior through a session: reweighted at each step, and sampled afresh as it
narrows (iterated batch importance sampling, Chopin 2002)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.core.randomness import systematic
from tellapart.inference.belief import Belief
from tellapart.inference.importance import fitted, sample, sample_prior
from tellapart.inference.integration import corrected, find_posteriors
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.linear import LEAST_LOG_IN_SINGLE
from tellapart.inference.nested import nested_sample
from tellapart.inference.ordering import along_a_curve
from tellapart.inference.posterior import EXACT, Posterior

RELIABLE = 0.1
"""Points that leave more error than this in the log evidence do not describe the posterior."""
MORE_FOR_NUISANCE = 4
"""Times the points on which designs are scored, since cells of them average the nuisance away."""

_RESAMPLE_BELOW_ESS = 0.2
"""The share of its effective size that a sample may fall to."""
_GOOD_EFFICIENCY = 0.05
_LEAST_ESS = 150
"""A fresh sample is kept if its effective size is that share of its points, and at least this."""
_POINTS_FOR_A_MIXTURE = 4096
"""At least, for a posterior that one component does not suit."""
_TRIES = ((1, 0.0), (1, 0.0), (7, 0.0), (7, 0.3), *[(15, 0.3)] * 6)
"""To reach that: the mixture's components, and its trust in the few points that weigh most."""
_TRIES_FOR_EFFICIENCY = 4
"""After so many, any reliable sample will do. A thin, curved ridge allows no better."""
_UNUSABLE_ERROR = 0.25
"""With more error than this in the log evidence, points do not even serve to choose designs."""
_COLLAPSED_ESS = 3
"""A step that leaves fewer effective points may have left none in one of the modes."""
_SURPRISING = 30
"""A step whose log predictive density is this far below its best fit may show a lost mode."""
_MOST_LISTED = 250_000
"""Whole-number parameters with no more values than this, taken together, are all listed."""
_LISTING_LEVEL = 12
"""The level of nodes that has room for so many."""
_TEMPERING_POWER = 0.5
"""Points that are kept over steps are picked by this power of their weights. That keeps more of the
tails, where the next response may lead, and where models differ."""


@dataclass(frozen=True, eq=False)
class Thinning:
    """The few of a posterior's points on which designs are scored."""

    points: Array
    log_offset: Array
    """What turns a point's log weight into its log weight among the few."""
    weight: Array
    """When they were picked."""

    @classmethod
    def of(cls, posterior: Posterior, order: Array, count: int, power: float = 1) -> "Thinning":
        """By systematic resampling in this order, in proportion to a power of the weights."""
        if count >= len(order):
            return cls(order, np.zeros(len(order)), posterior.weight[order])
        chances = posterior.weight[order] ** power
        copies = np.bincount(systematic(chances, count, 0.5))
        (picked,) = copies.nonzero()
        factor = copies[picked] / chances[picked]
        weight = factor * posterior.weight[order[picked]]
        return cls(order[picked], np.log(factor), weight / weight.sum())


@dataclass(frozen=True, eq=False)
class Tracker:
    """It depends on the data alone, so a session that is resumed asks the same designs."""

    belief: Belief
    points: int
    thinned_points: int
    posterior: Posterior
    order: Array
    """Of its points, for thinning."""
    thinning: Thinning
    fresh_sizes: tuple[float, float] = (0.0, 0.0)
    """`effective_sizes` when the points were drawn."""
    components: int = 1
    """Of the mixture that they came from. Later ones get no fewer, lest modes be lost."""
    may_lack_a_mode: bool = False
    """Whether it was ever spared a search that it needed."""

    @classmethod
    def before_data(cls, belief: Belief, points: int, thinned_points: int) -> "Tracker":
        layout = belief.layout
        if layout.is_complete(_LISTING_LEVEL) and layout.size(_LISTING_LEVEL) <= _MOST_LISTED:
            z, theta, log_weight, _ = belief.nodes(_LISTING_LEVEL, _MOST_LISTED)
            posterior = Posterior(z, theta, np.zeros(len(z)), log_weight, EXACT, 0.0)
        else:
            posterior = sample_prior(belief.prior, points)
        order = np.arange(len(posterior))
        thinning = Thinning.of(posterior, order, 1)
        return cls(belief, points, thinned_points, posterior, order, thinning)._holding(posterior)

    def after(self, fit: Array, everything: Callable[[], Likelihood], matters: bool) -> "Tracker":
        """With one more step's log likelihood. All the data are needed only if points must move.

        A model that no longer `matters` is spared the slow search from the prior.
        """
        new = replace(self, posterior=self.posterior.updated(fit))
        sizes = zip(new.effective_sizes, self.fresh_sizes, strict=True)
        is_degenerate = any(now < _RESAMPLE_BELOW_ESS * fresh for now, fresh in sizes)
        if not (is_degenerate or new.posterior.is_ruled_out):
            return new
        if new.posterior.method == EXACT:
            return new._holding(new.posterior)
        likelihood = everything()
        rng = np.random.default_rng(0)
        moved = new._resampled(likelihood, rng)
        prior = self.belief.prior
        has_slopes = self.belief.layout.has_slopes
        error = moved.posterior.error
        expected = self.posterior.log_evidence + fit.max() - _SURPRISING
        is_surprising = moved.posterior.log_evidence < expected
        has_collapsed = new.posterior.effective_size < _COLLAPSED_ESS
        is_in_doubt = error > RELIABLE
        if has_slopes:
            is_in_doubt = is_surprising or has_collapsed or error > _UNUSABLE_ERROR
        if moved.posterior.is_ruled_out or (is_in_doubt and matters and not has_slopes):
            (found,) = find_posteriors(self.belief, likelihood, rng, RELIABLE)
        elif is_in_doubt and matters:
            found = corrected(moved.posterior, prior, likelihood, rng, RELIABLE)
            if found.error > _UNUSABLE_ERROR:
                found = nested_sample(likelihood, prior, rng)
        else:
            return replace(moved, may_lack_a_mode=self.may_lack_a_mode or is_in_doubt)
        return moved._restarted(found, likelihood, rng)

    def thinned_afresh(self, points: int) -> "Tracker":
        """To about this many equally weighted points, and more if it has nuisance parameters."""
        return replace(self, thinning=Thinning.of(self.posterior, self.order, self._enough(points)))

    @cached_property
    def thinned_weight(self) -> Array:
        log_weight = self.posterior.log_weight[self.thinning.points] + self.thinning.log_offset
        weight = np.exp(np.maximum(log_weight - log_weight.max(), LEAST_LOG_IN_SINGLE))
        return weight / weight.sum()

    @cached_property
    def thinned_theta(self) -> Parameters:
        return {name: x[self.thinning.points] for name, x in self.posterior.theta.items()}

    @property
    def effective_sizes(self) -> tuple[float, float]:
        """Of all the points, and of the thinned ones."""
        return self.posterior.effective_size, 1 / float(self.thinned_weight @ self.thinned_weight)

    def _restarted(
        self, found: Posterior, likelihood: Likelihood, rng: np.random.Generator
    ) -> "Tracker":
        """From what a search of the whole prior found, if that is better."""
        if not found.is_better_than(self.posterior):
            return self
        return replace(self, posterior=found)._resampled(likelihood, rng)

    def _resampled(self, likelihood: Likelihood, rng: np.random.Generator) -> "Tracker":
        posterior = self.posterior
        prior = self.belief.prior
        components = self.components
        for tries, (least, trust) in enumerate(() if posterior.is_ruled_out else _TRIES):
            components = max(components, least)
            proposal = fitted([posterior], components, rng, trust).with_prior(prior)
            count = self.points if components == 1 else max(self.points, _POINTS_FOR_A_MIXTURE)
            (new,) = sample(likelihood, prior, proposal, count, rng)
            if not tries or new.is_better_than(posterior):
                posterior = new
            is_efficient = posterior.effective_size > max(_GOOD_EFFICIENCY * count, _LEAST_ESS)
            will_do = is_efficient or tries >= _TRIES_FOR_EFFICIENCY
            if (will_do and posterior.error < RELIABLE) or posterior.is_ruled_out:
                break
        return replace(self, components=components)._holding(posterior)

    def _holding(self, posterior: Posterior) -> "Tracker":
        order = along_a_curve(posterior)
        thinning = Thinning.of(
            posterior, order, self._enough(self.thinned_points), _TEMPERING_POWER
        )
        sizes = posterior.effective_size, 1 / float(thinning.weight @ thinning.weight)
        return replace(self, posterior=posterior, order=order, thinning=thinning, fresh_sizes=sizes)

    def _enough(self, points: int) -> int:
        return points * (MORE_FOR_NUISANCE if self.belief.model.has_nuisance else 1)
