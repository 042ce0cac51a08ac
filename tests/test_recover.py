"""Parameter recovery, where the answer is known in closed form."""

import numpy as np
import pytest
from studies import bandit

import tellapart as ta
from tellapart.planning.retest import Estimates, _summaries, thoroughness_needed
from tellapart.reading.design import read_design


def test_normal_measurements_have_the_classical_reliability(tmp_path):
    model = {
        "use": lambda x, a, b: a + x * (b - a),
        "priors": {"a": "normal(0, 2)", "b": "normal(1, 0.5)"},
    }
    task = {"kind": "trials", "response": "normal", "sd": 1}
    study = ta.make_study(task=task, design={"x": [0, 1]}, models={"m": model})
    found = ta.recover(study, "x=0,1", se=0.025, seed=1)
    for row, variance in zip(found.rows, [4, 0.25], strict=True):
        reliability = variance / (variance + 1)
        exact = {"correlation": reliability**0.5, "reliability": reliability, "coverage": 0.95}
        for key, value in exact.items():
            assert row[key] == pytest.approx(value, abs=3 * row[f"{key}_se"])
        error = (1 - reliability**2) / row["people"] ** 0.5
        assert row["reliability_se"] == pytest.approx(error, rel=0.15)
        assert row["reliability_se"] <= 0.025
    assert [note[:35] for note in found.notes] == ["This design measures b in m poorly:"]
    assert "recovery.csv" in [path.name for path in ta.save(found, tmp_path)]


def test_a_rule_s_reliability_is_that_of_a_beta_binomial():
    (row,) = ta.recover(bandit({"wsls": {}}, trials=19), "rates=0.5,0.5", seed=1).rows
    assert row["reliability"] == pytest.approx(18 / 20, abs=3 * row["reliability_se"])
    assert max(row["reliability_se"], row["correlation_se"], row["coverage_se"]) <= 0.01


def test_many_parameters_each_have_their_own_reliability(monkeypatch):
    def scaled(x, a, b, c, d):
        return a * (x == 0) + 2 * b * (x == 1) + 3 * c * (x == 2) + 4 * d * (x == 3)

    monkeypatch.setattr("tellapart.planning.recover._FIRST_JOBS", 4)
    task = {"kind": "trials", "response": "normal", "sd": 1}
    models = {"m": {"use": scaled, "priors": dict.fromkeys("abcd", "normal(0, 1)")}}
    study = ta.make_study(task=task, design={"x": [0, 1, 2, 3]}, models=models)
    for scale, row in enumerate(ta.recover(study, "x=0,1,2,3", se=0.05, seed=1).rows, 1):
        exact = scale**2 / (scale**2 + 1)
        assert row["reliability"] == pytest.approx(exact, abs=4 * row["reliability_se"])
        assert row["coverage"] == pytest.approx(0.95, abs=0.025)


def test_a_skewed_parameter_needs_no_more_people_than_a_normal_one():
    model = {"use": lambda x, a: np.log(a) + x, "priors": {"a": "lognormal(0, 1)"}}
    task = {"kind": "trials", "response": "normal", "sd": 1}
    study = ta.make_study(task=task, design={"x": [0]}, models={"m": model})
    (row,) = ta.recover(study, "x=0", se=0.02, seed=1).rows
    # Half of the variance of log(a) is measured, and lognormal variables have these correlations.
    correlation = (np.expm1(0.5) / np.expm1(1)) ** 0.5
    reliability = np.expm1(0.25) / np.expm1(0.5)
    assert row["correlation"] == pytest.approx(correlation, abs=3 * row["correlation_se"])
    assert row["reliability"] == pytest.approx(reliability, abs=3 * row["reliability_se"])
    assert row["people"] < 6000


def test_a_parameter_whose_sign_cannot_be_told_is_not_recovered(monkeypatch):
    def squared(x, a, b, c):
        return 4 * a**2 * (x == 0) + b * (x == 1) + c * (x == 2)

    monkeypatch.setattr("tellapart.planning.recover._FIRST_JOBS", 1)
    task = {"kind": "trials", "response": "normal", "sd": 0.5}
    models = {"m": {"use": squared, "priors": dict.fromkeys("abc", "normal(0, 1)")}}
    study = ta.make_study(task=task, design={"x": [0, 1, 2]}, models=models)
    row = ta.recover(study, "x=0,1,2", se=1, seed=1).rows[0]
    assert row["coverage"] > 0.88
    assert abs(row["correlation"]) < 3 * row["correlation_se"]


def test_intervals_cover_where_parameters_trade_off_along_a_thin_curved_ridge():
    priors = {"a": "uniform(0, 5)", "b": "lognormal(0, 1)"}
    models = {"m": {"use": lambda lag, a, b: a * np.exp(-b * lag), "priors": priors}}
    task = {"kind": "trials", "response": "normal", "sd": 0.006}
    study = ta.make_study(task=task, design={"lag": [1]}, models=models)
    for row in ta.recover(study, "lag=1", se=0.5, seed=1).rows:
        assert row["coverage"] == pytest.approx(0.95, abs=0.02)


def test_modes_too_thin_for_any_starts_get_the_methods_for_real_data(monkeypatch):
    monkeypatch.setattr("tellapart.planning.retest._PILOT_PEOPLE", 32)
    models = {"m": {"use": lambda x, a: np.sin(a * x), "priors": {"a": "uniform(0, 3000)"}}}
    task = {"kind": "trials", "response": "normal", "sd": 0.001}
    study = ta.make_study(task=task, design={"x": {"min": 1, "max": 2}}, models=models)
    design = read_design(study, "x=1,1.414,1.732")
    belief = study.task.belief(study.models[0], [design])
    assert thoroughness_needed(study.task, belief, design, 0.01, (1,)) is None


def test_coverage_is_not_lowered_by_knowing_a_posterior_from_few_points():
    rng = np.random.default_rng(1)
    truth, values = rng.normal(size=(1, 20_000)), rng.normal(size=(1, 20_000, 80))
    weight = rng.dirichlet(np.full(80, 8), 20_000)
    found = Estimates(*_summaries(truth, values, weight))
    assert found.is_covered.mean() == pytest.approx(0.95, abs=0.005)
    assert np.mean(found.tail >= 0.025) < 0.945
