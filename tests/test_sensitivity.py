import json
import math

import numpy as np
import pytest
from scipy.integrate import trapezoid
from scipy.stats import binom

import tellapart as ta
from tellapart.models.distributions import Beta
from tellapart.models.moved import Moved
from tellapart.planning.sensitivity import sensitivity
from tellapart.scoring.scorer import Scorer


def forgetting(b):
    models = {
        "power": {"priors": {"a": 0.9, "b": 0.4}},
        "exponential": {"priors": {"a": 0.9, "b": b}},
    }
    design = {"lag": {"min": 0, "max": 60, "step": 1}}
    return ta.make_study(task={"kind": "trials", "trials": 10}, design=design, models=models)


def information(lag, true_b, assumed_b):
    def chances(b):
        means = 0.9 * np.array([[(lag + 1) ** -0.4], [math.exp(-b * lag)]])
        return binom.pmf(np.arange(11), 10, means)

    assumed = chances(assumed_b)
    return (chances(true_b) * np.log(assumed / assumed.mean(axis=0))).sum() / 2


@pytest.mark.parametrize("form", ["dict", "study", "named"])
def test_losses_match_a_direct_sum(form):
    priors = {"exponential": {"b": 0.03}}
    others = {"dict": priors, "study": [forgetting(0.03)], "named": {"slow": priors}}[form]
    found = sensitivity(forgetting(0.1), "lag=40", others, se=0.01, seed=1)
    (scenario,) = found.scenarios
    best = max(information(lag, 0.03, 0.03) for lag in range(61))
    assert found.value == pytest.approx(information(40, 0.1, 0.1), abs=1e-5)
    assert scenario.best.value == pytest.approx(best, abs=1e-5)
    assert scenario.loss.value == pytest.approx(best - information(40, 0.03, 0.03), abs=1e-5)
    kept = scenario.with_original_analysis
    assert kept.value == pytest.approx(information(40, 0.03, 0.1), abs=4 * kept.se)
    assert "loses" in found.notes[0]
    json.dumps(found.to_dict(), allow_nan=False)


def test_default_priors_are_wider_lower_and_higher():
    models = {"wsls": {"priors": {"gamma": "beta(8, 3)"}}, "epsilon_greedy": {}}
    study = ta.make_study(task={"kind": "bandit", "trials": 6}, models=models)
    found = sensitivity(study, "rates=0.9,0.9", se=0.01, seed=1)
    assert [each.name for each in found.scenarios] == ["wider", "lower", "higher"]
    assert found.scenarios[1].priors["wsls"]["gamma"] == "beta(8, 3), shifted by -1 sd"
    for each in found.scenarios:
        assert each.loss.value > 0
        kept = each.with_original_analysis
        assert kept.value < each.value.value + 4 * kept.se


def test_a_moved_prior_is_one_distribution():
    prior, x = Moved(Beta(8, 3), -1, 1.5), np.linspace(1e-9, 0.6, 2001)
    draws = prior.from_normal(np.random.default_rng(0).standard_normal(100_000))
    assert trapezoid(np.exp(prior.log_density(x)), x) == pytest.approx(prior.cdf(0.6), abs=1e-4)
    assert np.mean(draws < 0.6) == pytest.approx(prior.cdf(0.6), abs=0.006)


@pytest.mark.parametrize(
    ("others", "message"),
    [
        (None, "no continuous prior"),
        ({"powr": {"a": 0.5}}, "did you mean 'power'"),
        ({"power": {"c": 0.5}}, "unknown parameter 'c'"),
        ({"power": {"a": 2}}, "a probability from 0 to 1"),
        ([3], "expected a study"),
        ({}, "others must be"),
    ],
)
def test_bad_priors(others, message):
    with pytest.raises(ta.TellapartError, match=message):
        sensitivity(forgetting(0.1), "lag=40", others)


def test_every_verb_says_when_it_missed_its_default_error(monkeypatch):
    study = ta.make_study(
        task={"kind": "trials", "response": "poisson", "trials": 2},
        design={"lag": [1, 5]},
        models={"power": {}, "exponential": {}},
    )

    def missed(result):
        return sum("aimed for" in note for note in result.notes)

    assert not missed(ta.evaluate(study, "lag=1", seed=1))
    monkeypatch.setattr("tellapart.scoring.estimates.settle_level", lambda *_: (0, 0.0, 0.05))
    assert missed(ta.evaluate(study, "lag=1", seed=1)) == 1
    assert missed(ta.design(study, effort=0.01, seed=1)) == 3
    assert missed(ta.sensitivity(study, "lag=1", {"power": {"a": 0.5}}, effort=0.01, seed=1)) == 4


def test_coarse_nodes_do_not_get_the_default_error_refused(monkeypatch):
    sample = Scorer.sample_with_evidence

    def wild_at_level_1(scorer, design, level, count, stream):
        found = sample(scorer, design, level, count, stream)
        return found._replace(values=found.values + 30 * (level == 1) * (-1) ** np.arange(count))

    task = {"kind": "trials", "response": "normal", "sd": 0.3}
    study = ta.make_study(task=task, models={"power": {}, "exponential": {}})
    design = {"lag": [1, 9, 90], "trials": [5, 5, 5]}
    expected = ta.evaluate(study, design, seed=1).value
    monkeypatch.setattr(Scorer, "sample_with_evidence", wild_at_level_1)
    assert ta.evaluate(study, design, seed=1).value == pytest.approx(expected, abs=0.008)
