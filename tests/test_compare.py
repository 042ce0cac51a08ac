import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import betaln
from studies import SLIDES

import tellapart as ta
from tellapart.inference.odds import log_bayes_factors
from tellapart.planning.compare import compare

RULES = "wsls", "extended_wsls", "epsilon_greedy"
LAGS = np.array([0.0, 2, 5, 12, 30, 80])


def bandit(models=None, arms=2, **data):
    models = models or {name: {} for name in RULES}
    return ta.make_study(
        task={"kind": "bandit", "arms": arms, "trials": 9}, models=models, data=data
    )


def recall(response="binomial", models=("power", "exponential"), **data):
    task = {"kind": "trials", "response": response} | ({"sd": 0.05} if response == "normal" else {})
    design = {"lag": {"min": 0, "max": 100}}
    models = {name: {"priors": SLIDES} for name in models}
    return ta.make_study(task=task, design=design, models=models, data=data)


def frame(**tables):
    """From [participants, rows] arrays."""
    arrays = np.broadcast_arrays(*tables.values())
    people = np.arange(len(arrays[0])).repeat(arrays[0].shape[1])
    columns = {name: x.ravel() for name, x in zip(tables, arrays, strict=True)}
    return pd.DataFrame({"participant": people} | columns)


def test_evidence_posterior_and_json():
    data = frame(choice=[[0, 0, 1, 1, 1]], reward=[[1, 0, 1, 0, 1]])
    study = bandit({"wsls": {"probability": 0.2}, "extended_wsls": {}})
    found = compare(study, data, seed=1)
    simple, extended = np.log(0.5) + np.array([betaln(4, 2), betaln(3, 1) + betaln(2, 2)])
    assert found.log_evidence == pytest.approx({"wsls": simple, "extended_wsls": extended})
    assert found.posterior["wsls"] == pytest.approx(1 / (1 + 4 * np.exp(extended - simple)))
    assert found.log_bayes_factor["wsls"] == pytest.approx(simple - extended)
    written = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert written["participants"][0]["method"] == dict.fromkeys(study.names, "exact")
    assert written["summary"].startswith("Read 1 participant")


def test_data_that_rule_models_out():
    data, strict = frame(choice=[[0, 1, 0]], reward=[[1, 1, 1]]), {"priors": {"gamma": 1}}
    found = compare(bandit({"wsls": strict, "epsilon_greedy": {}}), data)
    assert found.log_evidence["wsls"] == -np.inf
    assert found.posterior == {"wsls": 0, "epsilon_greedy": 1}
    found = compare(recall(models=["hyperbolic"]), frame(lag=[[0, 5]], correct=[[8, 5]], n=10))
    assert (found.best, found.no_model_fits, found.posterior) == (None, True, {"hyperbolic": 0})
    assert "rule out every model" in found.notes[0]
    assert found.to_dict()["log_evidence"] == {"hyperbolic": "-inf"}


def test_people_with_their_own_points_get_what_they_would_alone():
    rng = np.random.default_rng(0)
    lag = LAGS + np.array([[0], [1], [0], [2], [1]])
    data = frame(lag=lag, correct=rng.binomial(20, rng.random((5, 1)) / np.sqrt(lag + 1)), n=20)
    for row in compare(recall(), data, seed=1).participants:
        alone = compare(recall(), data[data.participant == int(row["participant"])], seed=1)
        assert row["log_evidence"] == pytest.approx(alone.log_evidence, abs=0.01)


def test_workers_do_not_change_the_answer():
    data = frame(lag=LAGS, n=20, correct=np.random.default_rng(0).binomial(20, 0.5, (140, 6)))
    study = recall(models=["power"])
    assert compare(study, data, seed=1).to_dict() == compare(study, data, seed=1, jobs=2).to_dict()


def responses(kind, curve, people):
    rng = np.random.default_rng(2)
    lag = rng.uniform(0, 80, 300) if kind == "single" else LAGS.repeat(1 + 9 * (kind == "normal"))
    mean = curve(lag, rng.uniform(0.6, 1, (people, 1)), rng.uniform(0.1, 0.6, (people, 1)))
    if kind == "single":
        return recall(), frame(lag=lag, correct=rng.binomial(1, mean))
    if kind == "normal":
        return recall(kind), frame(lag=lag, response=rng.normal(mean, 0.05))
    counts = rng.poisson(100 * mean) if kind == "poisson" else rng.binomial(100, mean)
    return recall(kind), frame(lag=lag, response=counts, n=100)


@pytest.mark.parametrize("kind", ["binomial", "single", "poisson", "normal"])
def test_the_flag_is_rare_on_data_from_a_model_and_fires_on_a_hump(kind):
    found = compare(*responses(kind, lambda lag, a, b: a * (lag + 1) ** -b, 100), seed=1)
    p = np.array([row["fit_p_value"] for row in found.participants])
    assert not found.no_model_fits
    assert p.min() > 0.05 / len(p)
    assert (p < 0.05).mean() <= 0.05
    found = compare(
        *responses(kind, lambda lag, a, b: 0.9 * np.sin(lag / 28) ** 2 + 0 * a, 3), seed=1
    )
    assert found.no_model_fits
    assert all(row["no_model_fits"] for row in found.participants)


def test_the_flag_in_a_bandit():
    rng, study = np.random.default_rng(0), bandit()
    reward = rng.integers(2, size=(60, 120))
    shift = (rng.random(reward.shape) < rng.random((60, 1))) != reward
    found = compare(study, frame(choice=(shift.cumsum(axis=1) - shift) % 2, reward=reward))
    assert not any(row["no_model_fits"] for row in [found.to_dict(), *found.participants])
    found = compare(study, frame(choice=rng.integers(2, size=reward.shape), reward=reward))
    assert not found.no_model_fits  # These models can guess.
    assert np.mean([row["beats_guessing"] for row in found.participants]) < 0.3
    assert compare(study, frame(choice=np.arange(120) // 2 % 2, reward=reward[:1])).no_model_fits


@pytest.mark.parametrize(
    ("name", "arms", "options"),
    [
        ("gershman2016.csv", 2, {}),
        ("lee2011.csv", 2, {"problem": ["horizon", "environment", "game"]}),
        ("steyvers2009_five.csv", 4, {}),
        ("hbayesdm_example.txt", 2, {}),
        (
            "turi2017.csv",
            2,
            {"problem": ["condition", "pair"], "choice": "ACC", "missing": {"choice": -1}},
        ),
    ],
)
def test_published_bandit_data(shared, reference, name, arms, options):
    expected = reference["data"][name]["log_evidence"]
    study = bandit({model: {} for model in expected}, arms, **options)
    found = compare(study, shared / "data" / name, seed=1)
    for model, value in expected.items():
        assert found.log_evidence[model] == pytest.approx(
            value, abs=1e-3 if model in RULES else 0.05
        )


@pytest.mark.parametrize("name", ["murdock1961.csv", "floden2000.csv"])
def test_published_retention_data(shared, reference, name):
    found = compare(recall(lag="lag_s"), shared / "data" / name, seed=1)
    expected = reference["data"][name]["log_bayes_factor_power_over_exponential"]
    assert found.log_bayes_factor["power"] == pytest.approx(expected, abs=0.02)


@given(st.lists(st.sampled_from([-np.inf, -5000.0, -40.0, -3.0, -0.5]), min_size=4, max_size=4))
def test_bayes_factors_for_all_models_at_once_are_those_taken_one_by_one(values):
    logs, chances = np.array(values), np.array([0.5, 0.3, 0.2, 0])
    for model, (found,) in enumerate(log_bayes_factors(logs[:, None], chances)):
        rivals = [m for m in range(3) if m != model]
        against = np.logaddexp.reduce(
            logs[rivals] + np.log(chances[rivals] / chances[rivals].sum())
        )
        assert found == pytest.approx(
            0 if logs[model] == against else logs[model] - against, abs=1e-9
        )


def test_the_default_rate_suits_real_forgetting(shared):
    models = {"power": {}, "exponential": {}}
    study = ta.make_study(task={"kind": "trials"}, models=models, data={"lag": "lag_s"})
    found = compare(study, shared / "data" / "floden2000.csv", seed=1)
    assert found.best == "exponential"
    assert found.log_bayes_factor["exponential"] > 50
    assert not any("b" in row["at_edge_of_prior"] for row in found.participants)
