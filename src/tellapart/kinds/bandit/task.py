"""The bandit task."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import ClassVar, cast

import numpy as np

from tellapart.core.arrays import Array, Parameters
from tellapart.core.dataset import MOST_ARMS, Dataset
from tellapart.core.design import NUMBERING, Design
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import generator
from tellapart.inference.belief import Belief
from tellapart.inference.likelihood import Likelihood
from tellapart.kinds.bandit.designs import (
    rate_names,
    with_environment,
    with_rates,
    with_reversals,
    with_trial_rates,
)
from tellapart.kinds.bandit.enumeration import Polynomial, enumerate_outcomes
from tellapart.kinds.bandit.given import checked_design
from tellapart.kinds.bandit.learners import BanditLearner
from tellapart.kinds.bandit.rules import RulePlayer, Tallies, rules_among
from tellapart.kinds.bandit.settings import BanditSettings
from tellapart.kinds.bandit.simulators import BanditSimulator
from tellapart.kinds.bandit.space import BanditSpace
from tellapart.kinds.bandit.trial_space import TrialSpace
from tellapart.kinds.choices.task import ChoiceTask, each_participant
from tellapart.learning.histories import Histories
from tellapart.models.learner import Learner
from tellapart.models.model import Form, Model
from tellapart.models.rule import Rule
from tellapart.models.simulator import Simulation
from tellapart.tasks.space import Space
from tellapart.tasks.task import Enumeration, order_matters

_RELABELLED_PROBLEMS = 200
"""Played to find out whether a model has a side. One that shows in 3% of problems is found."""
_USUAL_BLOCK = 20
"""Trials between reversals, as in many published tasks."""
_USUAL_RATES = 0.2, 0.8
"""Of the worst and the best arm, likewise."""
_SHORT = 6
"""Trials that leave any parameter in doubt."""
_SINGLE_PRECISION = 1e-5, 1e-4
"""The relative and absolute error of a compiled learner's log likelihood here."""


class Bandit(BanditSettings, ChoiceTask):
    kind = "bandit"
    players: ClassVar = {Rule: RulePlayer, Learner: BanditLearner, Simulation: BanditSimulator}

    @property
    def design_columns(self) -> Sequence[str]:
        return [*NUMBERING, "trials", "alpha", "beta", "arms", *rate_names(MOST_ARMS)]

    @property
    def sets_every_trial(self) -> bool:
        return self.vary == "trial"

    def form(self, definition: object, priors: Sequence[str]) -> Form:
        if not isinstance(definition, tuple(self.players)):
            raise TellapartError(
                f"a bandit model must be a tellapart.Learner or Simulator, not {definition!r}"
            )
        # A copy is traced afresh, so a new study sees any change in what the functions refer to.
        return cast(Form, copy(definition))

    def design(self, columns: Mapping[str, Array]) -> Design:
        return checked_design(self, columns)

    def spaces(self, models: Sequence[Model]) -> list[Space]:
        sided = self.has_side(models)
        task = replace(self, vary="problem") if self.sets_every_trial else self
        spaces = [
            BanditSpace(task, arms, sided, order_matters(models)) for arms in self.arm_options
        ]
        return [*map(TrialSpace, spaces)] if self.sets_every_trial else [*spaces]

    def has_side(self, models: Sequence[Model], designs: Sequence[Design] = ()) -> bool:
        """Whether some model may treat the arms unequally, so that they cannot swap places.

        Learners are tried on problems like the study's, and on any `designs`. A simulator has no
        likelihood to try, so it is taken to have a side. Rules have none.
        """
        if any(model.is_simulator for model in models):
            return True
        learning = [model for model in models if model not in rules_among(models)]
        problems = [*self.probes(short=True)]
        for design in designs:
            arms = self.schedule(design).arms
            problems.append(with_environment(1, 1, design.lengths.max(keepdims=True), arms))
        return any(self._has_side_bias(model, each) for model in learning for each in problems)

    def _has_side_bias(self, model: Model, design: Design) -> bool:
        """Whether its own histories become more or less likely when the arms are relabelled."""
        rng = generator((0,))
        theta = model.prior.draw(_RELABELLED_PROBLEMS, rng)
        played = self.simulate(model, design, theta, _RELABELLED_PROBLEMS, rng)
        own = {name: values[:, None] for name, values in theta.items()}
        labels = np.arange(played.arms, dtype=np.int8)
        # Every order of the arms can be made from one swap and one rotation.
        orders = labels, labels[[1, 0, *labels[2:]]], np.roll(labels, 1)
        relabelled = [replace(played, choices=order[played.choices]) for order in orders]
        logs = [self.player(model).likelihood(data).paired(own) for data in relabelled]
        return not np.allclose(logs[1:], logs[0], *_SINGLE_PRECISION)

    def baselines(self, like: Design) -> dict[str, Design]:
        lengths = like.lengths
        arms = self.schedule(like).arms
        alpha, beta = (float(shape.nearest(np.array(2.0))) for shape in self.environment)
        environment = with_environment(alpha, beta, lengths, self.stated_arms(arms))
        found = {f"Beta({alpha:g}, {beta:g}) environment": environment}
        spread = self.rates.nearest(np.linspace(*_USUAL_RATES, arms).round(3))
        if spread[0] < spread[-1]:
            name = f"rates {spread[0]:g} {'and' if arms == 2 else 'to'} {spread[-1]:g}"
            found[name] = with_rates(spread, lengths)
        equal = self.rates.nearest(np.full(arms, 0.5))
        found[f"equal rates of {equal[0]:g}"] = with_rates(equal, lengths)
        if like.is_by_trial and spread[0] < spread[-1] and lengths.max() > 1:
            every = min(_USUAL_BLOCK, lengths.max() // 2)
            name = f"rates {spread[0]:g} and {spread[-1]:g}, reversing every {every}"
            found[name] = with_reversals(spread[-1], spread[0], every, arms, lengths)
        return found

    def is_within_limits(self, baseline: Design) -> bool:
        any_rate = self.rates.count == np.inf and (self.rates.low, self.rates.high) == (0, 1)
        return any_rate or "alpha" not in baseline

    def bounds_reached(self, design: Design) -> list[str]:
        if "alpha" in design:
            named = zip(("alpha", "beta"), self.environment, strict=True)
            return [f"{k} = {b:g}" for k, v in named for b in (v.low, v.high) if b in design[k]]
        rates = self.schedule(design).rates
        return [
            f"rate {b:g}" for b in (self.rates.low, self.rates.high) if 0 < b < 1 and b in rates
        ]

    def probes(self, short: bool = False) -> list[Design]:
        longest = self.budget or self.trials
        return [
            with_environment(1, 1, np.array([length]), self.stated_arms(arms))
            for arms in self.arm_options
            for length in sorted({longest, min(_SHORT, longest) if short else longest})
        ]

    def unusual(
        self, model: Model, design: Design, theta: Parameters, count: int, rng: np.random.Generator
    ) -> Histories:
        """The model's own histories at even rates, each with one choice made at random."""
        rates, _, lengths = self.schedule(design)
        rates = np.where((rates > 0) & (rates < 1), 0.5, rates)
        even = (with_trial_rates if design.is_by_trial else with_rates)(rates, lengths)
        played = self.simulate(model, even, theta, count, rng)
        choices, rewards = (x.reshape(count, -1).copy() for x in (played.choices, played.rewards))
        trial = rng.integers(design.total_trials, size=count)
        # After a problem's last trial nothing follows that the change could make impossible.
        trial[::2] = rng.choice(lengths.cumsum() - 1, len(trial[::2]))
        arm = rng.integers(played.arms, size=count)
        choices[np.arange(count), trial] = arm
        pays = self.schedule(even).trial_rates[trial, arm]
        rewards[np.arange(count), trial] = rng.random(count) < pays
        return replace(played, choices=choices.ravel(), rewards=rewards.ravel())

    def batches(self, dataset: Dataset) -> Iterator[tuple[Array, Design, Histories]]:
        data = Histories.of_dataset(dataset)
        data = replace(data, rewards=data.rewards.astype(np.int8))
        typical = np.array([len(data.choices) // len(data)])
        yield np.arange(len(data)), with_rates(np.full(dataset.arms, 0.5), typical), data

    def likelihoods(self, models: Sequence[Model], data: Histories | Tallies) -> list[Likelihood]:
        for model in models:
            model.require_likelihood("This analysis")
        ruled, tallies = rules_among(models), data
        if ruled and isinstance(data, Histories):  # Counted once for all the rules.
            tallies = Tallies.of(data, any(model.form.greedy for model in ruled))
        return [self.player(m).likelihood(tallies if m in ruled else data) for m in models]

    def enumerate(
        self,
        beliefs: Sequence[Belief],
        design: Design,
        level: int,
        effort: float,
        negligible: float,
    ) -> Enumeration | None:
        found = enumerate_outcomes([each.model for each in beliefs], self.schedule(design), effort)
        return found.enumeration if found else None

    def simulator_arguments(self) -> tuple[Sequence[str], Sequence[str]]:
        return ("rates", "trials"), ("choices", "rewards", "trials", "trial", "horizon")

    def participants(self, data: Histories) -> Iterator[Mapping[str, Array]]:
        lengths = np.split(np.diff(data.problem_starts), data.row_starts[1:-1])
        for person, own in zip(each_participant(data), lengths, strict=True):
            yield person | {"trials": own}

    def summaries(self, data: Histories, slots: int) -> Array:
        from tellapart.kinds.bandit.summaries import summaries

        return summaries(data)

    def designs_like(self, data: Histories, rng: np.random.Generator) -> Iterator[Design]:
        """Data do not record the rates, so they are drawn from what the rewards say of them."""
        for person in self.participants(data):
            lengths = person["trials"]
            counts = np.ones((2, len(lengths), data.arms))
            problem = np.repeat(np.arange(len(lengths)), lengths)
            np.add.at(counts, (person["rewards"], problem, person["choices"]), 1)
            yield with_rates(rng.beta(counts[1], counts[0]), lengths)

    def polynomial(
        self, models: Sequence[Model], design: Design, terms: Callable[[Enumeration], Array]
    ) -> Polynomial | None:
        shared = self.vary == "shared" or (self.vary == "problem" and self.problems == 1)
        if not shared or self.budget or len(self.arm_options) > 1:
            return None
        found = enumerate_outcomes(models, self.schedule(design), 1.0, open_rates=True)
        if found is None:
            return None
        return Polynomial(found.totals, terms(found.enumeration))
