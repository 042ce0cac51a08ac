"""A task with its models, ready to simulate data and to weigh them."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from tellapart.core.arrays import Array, Parameters, with_width
from tellapart.core.design import Design
from tellapart.core.randomness import Stream, generator
from tellapart.inference.belief import MOST_NODES, Belief
from tellapart.inference.fit import points_a_step
from tellapart.inference.laplace import STARTS
from tellapart.inference.likelihood import Likelihood
from tellapart.inference.thoroughness import QUICK, SCATTERED
from tellapart.models.model import Model
from tellapart.tasks.outcomes import Outcomes
from tellapart.tasks.pilot import Pilot
from tellapart.tasks.task import Data, Enumeration, Polynomial, Task

_FINE_LEVEL = 4
"""Of nodes, for a polynomial that is found once and serves a whole search."""
_STEPS_A_FIT = 6
_FIT_OVERHEAD = 5000
"""A best fit's usual Newton steps, and the nanoseconds that it takes besides its likelihoods."""
_PILOT_PEOPLE = 512
_MAY_MISS, _MAY_MISS_AN_ERROR = (0.03, 0.08), 15
"""The share of a posterior that quick samples may miss: its bounds, and its ratio to the standard
error that is wanted. So little is mostly far tails, which finer levels reach."""
_MARGIN = 0.7
"""More starts must do this much better, so that the pilot's luck does not choose too few."""
_UNUSUAL_ROWS = 256
"""Enough to meet an outcome that rules out five rivals, each at a different single trial."""


class Analysis:
    """Subclasses simulate or weigh the data in other ways."""

    is_bayesian = True
    """Whether a row's evidence is the chance of simulating it, so that rows can be reweighted."""

    def __init__(self, task: Task, beliefs: Sequence[Belief]) -> None:
        self.task, self.beliefs = task, beliefs
        self.models = [belief.model for belief in beliefs]
        self.probabilities = np.array([model.probability for model in self.models])
        self.generating = [m for m, model in enumerate(self.models) if model.probability]
        self._is_closed_form: bool | None = None
        self._last_drawn: dict[int, tuple[tuple[int, Stream], Parameters]] = {}

    @classmethod
    def for_designs(
        cls, task: Task, models: Sequence[Model], designs: Sequence[Design]
    ) -> "Analysis":
        """Under the models' priors, with nodes that suit designs like these."""
        return cls(task, [task.belief(model, designs) for model in models])

    def piloted(self, design: Design, se: float | None) -> "Analysis":
        """With more thorough samples, for a model whose quick ones miss too much for this error.

        Comparing levels cannot show that, since each misses the same ends of a ridge.
        """
        if not self.is_bayesian or self.is_closed_form(design):
            return self
        may_miss = np.clip(_MAY_MISS_AN_ERROR * (se or 0), *_MAY_MISS)
        found = copy(self)
        found.beliefs = [self._piloted(belief, design, may_miss) for belief in self.beliefs]
        return found

    def _piloted(self, belief: Belief, design: Design, may_miss: float) -> Belief:
        can_have_ridges = belief.prior.continuous.sum() > 1 and not belief.needs_nodes
        if not (can_have_ridges and belief.model.probability):
            return belief
        pilot = Pilot(self.task, belief, design, _PILOT_PEOPLE, (0,))
        if pilot.missed(QUICK[0]) <= may_miss:
            return belief
        thoroughness, missed = pilot.least(SCATTERED, _MARGIN * may_miss)
        found = copy(belief)
        found.starts = thoroughness.starts
        found.missed = missed if missed > may_miss else 0.0
        return found

    @property
    def is_certain(self) -> bool:
        """Whether every simulation gives the same data."""
        return False

    @property
    def goes_by_trial(self) -> bool:
        """Whether a simulation holds every trial, and not only each point's total."""
        return self.task.goes_by_trial or any(m.is_simulator for m in self.models)

    def parameters(self, model: int, count: int, stream: Stream) -> Parameters:
        """The parameters of the participants whom this stream simulates."""
        # A search asks for the same people for each design of a batch.
        key, theta = self._last_drawn.get(model, (None, {}))
        if key != (count, stream):
            theta = self.beliefs[model].draw(count, generator((*stream, model, 0)))
            self._last_drawn[model] = (count, stream), theta
        return {name: values.copy() for name, values in theta.items()}

    def normal_scores(self, count: int, stream: Stream) -> Array:
        """[participants, every generating model's axes]: those with which `parameters` begins."""
        axes = {model: len(self.beliefs[model].prior.axes) for model in self.generating}
        return np.hstack(
            [generator((*stream, m, 0)).standard_normal((count, n)) for m, n in axes.items()]
        )

    def simulate(self, model: int, design: Design, count: int, stream: Stream) -> Data:
        """Data from `count` participants who follow one model."""
        theta = self.parameters(model, count, stream)
        rng = generator((*stream, model, 1))
        return self.task.simulate(self.models[model], design, theta, count, rng)

    def simulate_each(self, design: Design, count: int, stream: Stream) -> Data:
        """Data from `count` participants for each generating model in turn."""
        return self.task.joined([self.simulate(m, design, count, stream) for m in self.generating])

    def outcomes(self, data: Data, design: Design, level: int) -> Outcomes:
        return Outcomes(self.task, self.beliefs, design, level, data)

    def can_rule_out_rivals(self, model: int, design: Design) -> bool:
        """Whether some outcome, however rare, is possible under this model alone."""
        if not self.is_bayesian:
            return False
        rng = generator((model,))
        theta = self.beliefs[model].draw(_UNUSUAL_ROWS, rng)
        data = self.task.unusual(self.models[model], design, theta, _UNUSUAL_ROWS, rng)
        return bool(np.isposinf(self.outcomes(data, design, 1).log_bayes_factors[model]).any())

    def enumerate(
        self, design: Design, level: int, effort: float, negligible: float
    ) -> Outcomes | None:
        """As `Task.enumerate`."""
        if not self.is_bayesian:
            return None
        found = self.task.enumerate(self.beliefs, design, level, effort, negligible)
        return None if found is None else self._listed(found, design, level)

    def polynomial(self, design: Design, terms: Callable[[Outcomes], Array]) -> Polynomial | None:
        """As `Task.polynomial`, on nodes that are fine enough for a whole search."""
        if not self.is_bayesian:
            return None
        level = 0 if self.is_closed_form(design) else _FINE_LEVEL
        return self.task.polynomial(
            self.models, design, lambda found: terms(self._listed(found, design, level))
        )

    def is_closed_form(self, design: Design) -> bool:
        """Whether the evidence is the same at every level. All designs give the same answer."""
        if self._is_closed_form is None:
            likelihoods = self._likelihoods(design)
            self._is_closed_form = all(map(Belief.has_closed_form, self.beliefs, likelihoods))
        return self._is_closed_form

    def roughness(self, level: int) -> float:
        """The error that comparing levels cannot show."""
        beliefs = (self.beliefs[model] for model in self.generating)
        return max(max(each.layout.roughness(level), each.missed) for each in beliefs)

    def cost(self, design: Design, level: int, fits: bool) -> float:
        """Rough seconds to simulate a row from every model and weigh it, and perhaps to fit it."""
        nanoseconds = 0.0
        for belief, likelihood in zip(self.beliefs, self._likelihoods(design), strict=True):
            costs = self.task.costs(belief.model, design)
            axes = len(belief.prior.axes)
            nanoseconds += costs.simulation / len(self.models)
            if excess := belief.levels_past(likelihood.most_nodes, level):
                nanoseconds += STARTS * costs.shared_node / likelihood.abridgement
                nanoseconds += belief.own_nodes(likelihood, excess) * costs.own_node
            elif not belief.has_closed_form(likelihood):
                nanoseconds += min(belief.layout.size(level), MOST_NODES) * costs.shared_node
            if fits:
                nanoseconds += _STEPS_A_FIT * points_a_step(axes) * costs.own_node + _FIT_OVERHEAD
        return 1e-9 * nanoseconds * len(self.generating)

    def _listed(self, found: Enumeration, design: Design, level: int) -> Outcomes:
        return replace(
            self.outcomes(found.data, design, level),
            given_log_evidence=found.log_evidence,
            log_multiplicity=found.log_multiplicity,
            left_out=found.left_out,
            given_chances=found.chances,
        )

    def _likelihoods(self, design: Design) -> list[Likelihood]:
        data = self.task.any_data(self.models[self.generating[0]], design)
        return self.task.likelihoods(self.models, data)


class NoiseFree(Analysis):
    """Each simulated participant gives the mean response at every point."""

    is_bayesian = False

    @property
    def is_certain(self) -> bool:
        return not any(self.models[m].prior.axes for m in self.generating)

    def simulate(self, model: int, design: Design, count: int, stream: Stream) -> Data:
        theta = self.parameters(model, count, stream)
        return self.task.expected(self.models[model], design, with_width(theta, count))
