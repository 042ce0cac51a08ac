"""The recipe for a form of model in docs/architecture.md: one player, and the verbs run."""

import numpy as np
import pytest
from scipy.special import betaln

import tellapart as ta
from tellapart.core.costs import Costs
from tellapart.inference.bernoulli import BernoulliLikelihood
from tellapart.kinds.bandit.task import Bandit
from tellapart.kinds.choices.players import Player
from tellapart.learning.histories import Histories


class Coin:
    """Takes the first of two arms with a fixed chance."""

    parameters = ("bias",)


class CoinPlayer(Player):
    def simulate(self, design, theta, count, rng):
        schedule = self.settings.schedule(design)
        for_choice, for_reward = rng.random((2, count, design.total_trials))
        choices = (for_choice >= theta["bias"][:, None]).astype(np.int8)
        rates = schedule.trial_rates[np.arange(design.total_trials), choices]
        return Histories.of(schedule, choices, (for_reward < rates).astype(np.int8))

    def check(self, task):
        self.model.require_ranges("A coin")

    def costs(self, design):
        return Costs(20 * design.total_trials, 2, 100)

    def likelihood(self, data):
        return BernoulliLikelihood(("bias",), data.totals[:, 2:].astype(int), 0.0)

    def probabilities(self, data, theta):
        bias = theta["bias"].repeat(data.sizes, axis=0)
        return np.stack([bias, 1 - bias], axis=1)


def study_with(coin):
    models = {"coin": {"use": coin, "priors": {"bias": "beta(1, 1)"}}, "wsls": {}}
    return ta.make_study(task={"kind": "bandit", "trials": 6}, models=models)


@pytest.fixture
def study(monkeypatch):
    monkeypatch.setitem(Bandit.players, Coin, CoinPlayer)
    return study_with(Coin())


def test_a_design_has_the_value_that_the_same_learner_gives(study, in_numpy):
    found, known = (
        ta.evaluate(each, "rates=0.3,0.7", seed=1)
        for each in (study, study_with("biased_guessing"))
    )
    assert found.value == pytest.approx(known.value, abs=0.002)


def test_its_data_are_weighed_and_checked(study):
    data = ta.simulate(study, "rates=0.3,0.7;trials=40", "coin", seed=1)
    compared = ta.compare(study, data, seed=1)
    firsts = np.sum(data["choice"] == 1)
    assert compared.log_evidence["coin"] == pytest.approx(betaln(firsts + 1, 41 - firsts))
    assert not compared.no_model_fits
