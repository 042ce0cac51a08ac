"""Parameters of people and of their population, against exact answers and known truths."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from studies import bandit, retention

import tellapart as ta
from tellapart.planning.estimation import population_moments
from tellapart.report.summary import summarise

NORMAL = "normal(0, 1)"
LINE = {"use": lambda x, a, b: a + x * (b - a), "priors": {"a": NORMAL, "b": NORMAL}}


def measured(model=LINE, sd=0.05, **data):
    """A study that measures a at x = 0 and b at x = 1."""
    task = {"kind": "trials", "response": "normal", "sd": sd}
    return ta.make_study(task=task, design={"x": [0, 1, 2]}, models={"m": model}, data=data)


def table(y, **about):
    columns = {name: np.repeat(values, 2) for name, values in about.items()}
    rows = np.arange(y.size)
    return pd.DataFrame({"participant": rows // 2, "x": rows % 2, "response": y.ravel(), **columns})


def rules(models=None, **data):
    task = {"kind": "bandit", "trials": 40}
    return ta.make_study(task=task, models=models or {"wsls": {}}, data=data)


@pytest.fixture(scope="module")
def clinic():
    """Three groups and a covariate, whose people are measured all but exactly."""
    rng = np.random.default_rng(0)
    dose = np.resize([10, 2, 30], 240)
    age = rng.normal(40, 12, 240) + dose / 3
    y = rng.multivariate_normal([0.3, -0.5], [[0.25, 0.15], [0.15, 0.36]], 240)
    y += np.column_stack([0.4 * (dose == 10), 0.02 * (age - 40)])
    data = table(y, dose=dose, age=age)
    # People with other points fall in other batches, which changes their order.
    extra = data[(data["participant"] % 5 == 1) & (data["x"] == 1)]
    extra = extra.assign(x=2, response=2 * y[1::5, 1] - y[1::5, 0])
    data = pd.concat([data, extra]).sort_values("participant", kind="stable")
    return y, dose, age, ta.fit(measured(group="dose", covariates=["age"]), data, seed=1)


def test_effects_are_those_of_least_squares(clinic):
    y, dose, age, found = clinic
    terms = np.column_stack([dose**0, dose == 10, dose == 30, age / age.std()])
    slopes, squares, *_ = np.linalg.lstsq(terms, y, rcond=None)
    expected = slopes[1:] / np.sqrt(squares / (240 - 4))
    effects = pd.DataFrame(found.effects)
    assert found.reference_group == "2"
    assert list(effects["term"][::2]) == ["dose=10", "dose=30", "age"]
    assert list(effects["effect"]) == pytest.approx(expected.ravel(), abs=0.04)
    assert effects["high"][0] - effects["low"][0] == pytest.approx(3.92 / 40**0.5, rel=0.12)
    residuals = y - terms @ slopes
    assert found.correlations[0]["correlation"] == pytest.approx(
        np.corrcoef(residuals.T)[0, 1], abs=0.03
    )


def test_the_population_includes_its_groups_and_each_person_keeps_their_own(clinic):
    y, _, _, found = clinic
    group = pd.DataFrame(found.group)
    assert list(group["mean"]) == pytest.approx(y.mean(axis=0), abs=0.015)
    assert list(group["sd"]) == pytest.approx(y.std(axis=0), abs=0.02)
    people = pd.DataFrame(found.participants)
    assert list(people["participant"][::2]) == [str(n) for n in range(240)]
    assert list(people["mean"]) == pytest.approx(y.ravel(), abs=0.04)
    assert found.diagnostics["m"]["r_hat"] < 1.02
    assert not found.notes


def test_a_fit_is_saved_with_its_draws(clinic, tmp_path):
    found = clinic[-1]
    names = {path.name for path in ta.save(found, tmp_path)}
    assert {"estimates.csv", "group.csv", "effects.csv", "draws.npz"} < names
    with np.load(tmp_path / "draws.npz") as draws:
        assert draws["m.a"].shape == (4, 250, 240)
        assert draws["m.b.effect.age"].mean() == pytest.approx(found.effects[-1]["effect"])
    assert json.loads((tmp_path / "result.json").read_text())["group"] == found.group
    assert "dose=10 on a in m at 0." in summarise(found).answer


def test_a_skewed_population_s_moments():
    prior = measured(LINE | {"priors": {"a": "lognormal(0, 1.5)", "b": NORMAL}}).models[0].prior
    covariance = np.array([[[1, 0.5], [0.5, 1]]])
    mean, sd = population_moments(prior, np.array([[[-1.0, 2]]]), covariance, np.ones((1, 9)))
    exact = stats.lognorm(1.5, scale=np.exp(-1.5))
    assert mean[0] == pytest.approx([exact.mean(), 2], rel=0.02)
    assert sd[0] == pytest.approx([exact.std(), 1], rel=0.08)


def test_a_constraint_cuts_the_population():
    study = measured(LINE | {"constraint": "a + b < 0"})
    data = ta.simulate(study, "x=0,1", "m", 60, seed=1)
    found = ta.fit(study, data, seed=1)
    truth = data[["true_a", "true_b"]]
    assert [row["mean"] for row in found.group] == pytest.approx(list(truth.mean()), abs=0.06)
    assert [row["sd"] for row in found.group] == pytest.approx(list(truth.std()), abs=0.08)
    assert (found.draws["m.a"] + found.draws["m.b"]).max() < 0


def test_one_participant_gets_their_exact_posterior():
    found = ta.fit(measured(sd=1), table(np.array([[2.0, -1.0]])), seed=1)
    exact = stats.norm(1, 0.5**0.5)
    row = [found.participants[0][key] for key in ("mean", "sd", "low", "high")]
    assert row == pytest.approx([1, exact.std(), *exact.interval(0.95)], abs=0.1)
    assert not found.group
    assert "one participant" in found.notes[0]


def test_what_cannot_be_fitted_is_named():
    models = {
        "wsls": {},
        "fixed": {"use": "wsls", "priors": {"gamma": 0.8}},
        "blind": {"use": "wsls", "likelihood": False},
    }
    data = ta.simulate(rules(), "rates=0.3,0.7", "wsls", 12, seed=1)
    found = ta.fit(rules(models), data, seed=1)
    assert list(found.diagnostics) == ["wsls"]
    assert "fixed is left out, because it has no free" in found.notes[0]
    assert "blind is left out, because it can only be simulated" in found.notes[1]
    with pytest.raises(ta.TellapartError, match="nothing to fit: model 'blind' can only be"):
        ta.fit(rules({"blind": models["blind"]}), data)


def test_whole_numbers_and_jeffreys_priors_stay_as_stated():
    study = measured(LINE | {"priors": {"a": NORMAL, "b": "integers(0, 3)"}})
    data = ta.simulate(study, "x=0,1", "m", 12, seed=1)
    found = ta.fit(study, data, seed=1)
    assert [row["parameter"] for row in found.group] == ["a"]
    assert [row["mean"] for row in found.participants[1::2]] == list(data["true_b"][::2])
    assert "b has no group distribution" in found.notes[0]
    ranges = {"a": "uniform(-5, 5)", "b": "uniform(-5, 5)"}
    found = ta.fit(measured(LINE | {"priors": ranges, "jeffreys": True}, sd=0.4), data, seed=1)
    assert [row["mean"] for row in found.participants] == pytest.approx(data["response"], abs=0.06)
    assert "Jeffreys" in found.notes[0]


def test_people_who_rule_a_model_out_are_left_out_of_it_alone():
    study = retention({"power": {}, "hyperbolic": {}}, trials=10)
    data = ta.simulate(study, "lag=0,2,9", "hyperbolic", 12, seed=1)
    data.loc[3, "response"] = 9
    found = ta.fit(study, data, seed=1)
    assert "1 of 12 participants (2) rule out hyperbolic" in " ".join(found.notes)
    assert list(np.flatnonzero(np.isnan(found.draws["hyperbolic.a"][0, 0]))) == [1]
    assert len(found.participants) == 2 * (12 + 11)
    with pytest.raises(ta.TellapartError, match="impossible under hyperbolic"):
        ta.fit(retention({"hyperbolic": {}}), data[3:6])


def test_a_prior_that_is_too_narrow_is_noted():
    data = ta.simulate(bandit({"wsls": {"gamma": 0.9}}, trials=99), "rates=0.5,0.5", "wsls", 10, 1)
    found = ta.fit(bandit({"wsls": {"gamma": "uniform(0, 0.6)"}}, trials=99), data, seed=1)
    assert "against the upper end of the prior of gamma in wsls" in found.notes[0]


@pytest.mark.parametrize(
    ("about", "message"),
    [
        ({"g": ["x"] * 6, "c": range(6)}, "everyone is in the group 'x'"),
        ({"g": [*"xyxyxy"], "c": [3] * 6}, "'c' is 3 for everyone"),
        ({"g": [*"xyxyxy"], "c": [3, 5] * 3}, "'c' follows exactly from g=y"),
        ({"g": [*"uvwxyz"], "c": range(6)}, "6 effects .* at most 4"),
    ],
)
def test_effects_that_no_data_could_show_are_refused(about, message):
    with pytest.raises(ta.TellapartError, match=message):
        ta.fit(measured(group="g", covariates=["c"]), table(np.zeros((6, 2)), **about))


def test_intervals_cover_in_skewed_correlated_and_distant_populations():
    rng = np.random.default_rng(4)
    names = [f"c{number}" for number in range(5)]
    study = measured(sd=0.4, covariates=names)
    people, effects = [], []
    for mean, r in [((0, 0), 0), ((0, 0), -0.85), ((3, -2), 0.5)] * 2:
        terms = stats.zscore(rng.normal(size=(80, 5)))
        slopes = rng.normal(0, 0.7, (5, 2))
        noise = (rng.gamma(2, size=(80, 2)) - 2) / 2**0.5 @ np.linalg.cholesky([[1, r], [r, 1]]).T
        theta = mean + 0.6 * (terms @ slopes + noise)
        data = table(rng.normal(theta, 0.4), **dict(zip(names, terms.T, strict=True)))
        found = ta.fit(study, data, seed=1)
        for hits, rows, truth in (
            (people, found.participants, theta),
            (effects, found.effects, slopes),
        ):
            hits += [row["low"] < x < row["high"] for row, x in zip(rows, truth.flat, strict=True)]
    assert 0.9 < np.mean(people) < 0.99
    assert np.mean(effects) == pytest.approx(0.95, abs=2.5 * (0.95 * 0.05 / len(effects)) ** 0.5)


def test_many_covariates_with_no_effect_leave_the_sd_as_it_is():
    rng = np.random.default_rng(6)
    about = {f"c{number}": rng.normal(size=80) for number in range(12)}
    noise = stats.zscore(rng.normal(size=(80, 2)))
    found = ta.fit(measured(sd=1, covariates=[*about]), table(1.28 * noise, **about), seed=1)
    for name in "ab":
        # The people's own sd is 0.8, since 1.28 ** 2 is 1 + 0.8 ** 2.
        assert np.median(found.draws[f"m.{name}.score_sd"]) == pytest.approx(0.8, abs=0.25)


def test_someone_with_an_extreme_covariate_is_followed_beyond_the_priors():
    rng = np.random.default_rng(5)
    dose = np.append(rng.normal(0, 0.3, 58), [5, 6])
    y = rng.normal(np.outer(dose, [1, 0]), np.hypot(0.8, 1))
    found = ta.fit(measured(sd=1, covariates=["dose"]), table(y, dose=dose), seed=1)
    mean, sd, effect = (found.draws[f"m.a.{k}"] for k in ("score_mean", "score_sd", "effect.dose"))
    own_mean = mean + effect * sd * stats.zscore(dose, ddof=1)[-1]
    exact = rng.normal((own_mean + sd**2 * y[-1, 0]) / (1 + sd**2), sd / np.hypot(1, sd))
    row = found.participants[-2]
    assert row["mean"] == pytest.approx(exact.mean(), abs=0.12)
    assert row["high"] == pytest.approx(np.quantile(exact, 0.975), abs=0.3)
    assert not found.notes
