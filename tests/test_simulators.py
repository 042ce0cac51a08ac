import math
import pickle
from pathlib import Path

import numpy as np
import pytest

import tellapart as ta
from tellapart.kinds.bandit import rules, summaries
from tellapart.kinds.trials.task import Trials
from tellapart.learning.histories import Histories
from tellapart.models.simulator import Simulator
from tellapart.planning.check import check
from tellapart.planning.compare import compare
from tellapart.planning.power import power
from tellapart.planning.priors import infer_priors
from tellapart.planning.simulate import simulate
from tellapart.reading.design import read_design
from tellapart.responses.response import Responses
from tellapart.scoring import classifier, network
from tellapart.scoring.calibration import Groups, calibrate
from tellapart.scoring.scorer import prepare

pytestmark = pytest.mark.usefixtures("small_cohort")
RATES, LAGS = {"rates": [0.2, 0.7]}, {"lag": [1, 4, 30]}
UNIT = "uniform(0, 1)"


@pytest.fixture(autouse=True)
def few_simulations(monkeypatch):
    monkeypatch.setattr(classifier, "_MOST_ROWS", 30_000)
    monkeypatch.setattr(classifier, "MOST_DESIGNS", 150)
    monkeypatch.setattr(network, "_ROWS_A_ROUND", 10 * network._BATCH)
    monkeypatch.setattr(network, "_PATIENCE", 8)


def heuristics(likelihood=False, wsls=None, **task):
    models = {"wsls": wsls or {}, "epsilon_greedy": {"likelihood": likelihood}}
    return ta.make_study(task={"kind": "bandit", "trials": 8, **task}, models=models)


def recall(lag, rng, a):
    return rng.random(lag.shape) < a * (lag + 1) ** -0.5


def guess(rates, trials, rng, bias):
    choices = (rng.random(trials.sum()) < bias).astype(int)
    problem = np.repeat(np.arange(len(trials)), trials)
    return choices, rng.random(len(choices)) < rates[problem, choices]


def trials_study(function=recall, rival=None, response="binomial", **options):
    mine = {"use": Simulator(function, **options), "priors": {"a": UNIT}}
    return ta.make_study(
        task={"kind": "trials", "trials": 10, "points": 3, "response": response},
        design={"lag": {"min": 0, "max": 60}},
        models={"mine": mine, "rival": rival or mine},
    )


def bandit_study(function=guess, **options):
    mine = {"use": Simulator(function, **options), "priors": {"bias": UNIT}}
    task = {"kind": "bandit", "trials": 4, "problems": 2}
    return ta.make_study(task=task, models={"mine": mine, "wsls": {}})


def test_information_is_just_under_the_exact_value_and_uses_no_likelihood(monkeypatch):
    unequal = {"probability": 0.8}
    exact = ta.evaluate(heuristics(True, unequal), RATES).value
    monkeypatch.delattr(rules, "BernoulliLikelihood")
    found = ta.evaluate(heuristics(False, unequal), RATES, seed=1)
    assert found.lower_bound
    assert 0.85 * exact < found.value < exact + 3 * found.se


def test_one_classifier_serves_every_design_and_uses_no_likelihood(monkeypatch):
    tables = {"task": {"kind": "trials", "points": 3, "trials": 100}}
    known = ta.make_study(**tables, models={"power": {}, "exponential": {}})
    hidden = ta.make_study(**tables, models={"power": {"likelihood": False}, "exponential": {}})
    with monkeypatch.context() as patch:
        patch.delattr(Trials, "likelihoods")
        found = ta.design(hidden, effort=0.01, se=0.005, seed=1)
    exact = ta.evaluate(known, found.design, se=0.005, seed=1)
    assert exact.value > ta.evaluate(known, {"lag": [9.53, 26.9, 252]}, se=0.005, seed=1).value
    assert 0.85 * exact.value < found.value < exact.value + 3 * math.hypot(found.se, exact.se)


def test_a_search_under_a_budget_reads_a_split_point_as_the_whole_one():
    task = {"kind": "trials", "budget": 60}
    models = {"power": {"likelihood": False}, "exponential": {}}
    study = ta.make_study(task=task, design={"lag": {"min": 0, "max": 600}}, models=models)

    def summaries(lags, trials, hits):
        data = Responses({"lag": np.array(lags)}, np.array([trials]), (np.array([hits]),))
        return study.task.summaries(data, 0)

    whole = summaries([2.0, 50], [40, 20], [30, 4])
    assert summaries([2.0, 2.0001, 50], [30, 10, 20], [23, 7, 4]) == pytest.approx(whole, abs=0.01)
    assert summaries([4.0, 50], [40, 20], [30, 4]) != pytest.approx(whole, abs=0.1)


def test_identical_simulators_cannot_be_told_apart():
    study = trials_study(vectorised=True)
    found = ta.evaluate(study, LAGS, seed=1)
    assert -0.005 < found.value <= 3 * found.se
    found = ta.evaluate(study, LAGS, utility="recovery", seed=1)
    assert abs(found.value - 0.5) <= 3 * found.se
    found = power(study, LAGS, participants=100, se=0.05, baselines=False, sizes=[], seed=1)
    assert found.rows[0].power < 0.01
    assert found.needed.participants is None


def test_a_seed_gives_the_same_classifier_and_it_survives_pickling():
    study = heuristics()
    design = read_design(study, RATES)
    first, again, other = (prepare(study, [design], (seed,)) for seed in (1, 1, 2))
    data = first.simulate(0, design, 50, (9,))
    first, again, other = (
        each.outcomes(data, design, 0).log_evidence
        for each in (first, pickle.loads(pickle.dumps(again)), other)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_plain_and_vectorised_simulators_give_the_same_data():
    studies = trials_study(), trials_study(vectorised=True)
    plain, vectorised = (simulate(study, LAGS, "mine", 20, seed=1) for study in studies)
    assert plain.equals(vectorised)


def test_a_normal_simulator_is_told_from_a_curve_by_its_scatter():
    def noisy(lag, rng, a):
        return rng.normal(a + 0 * lag, 2)

    rival = {"use": lambda lag, a: (a + 0 * lag, 0.5), "priors": {"a": UNIT}}
    study = trials_study(noisy, rival, "normal", vectorised=True)
    assert ta.evaluate(study, LAGS, utility="recovery", seed=1).value > 0.99


def test_own_summaries_find_what_the_defaults_miss(monkeypatch):
    def even(rates, trials, rng):
        choices = rng.integers(2, size=(len(rates), 12))
        choices[:, -1] = choices[:, :-1].sum(axis=1) % 2
        return choices, rng.random(choices.shape) < np.take_along_axis(rates[:, 0], choices, 1)

    def recovery(**options):
        mine = {"use": Simulator(even, vectorised=True, **options)}
        models = {"even": mine, "biased_guessing": {"priors": {"bias": 0.5}}}
        study = ta.make_study(task={"kind": "bandit", "trials": 12}, models=models)
        return ta.evaluate(study, {"rates": [0.5, 0.5]}, utility="recovery", se=0.01, seed=1).value

    monkeypatch.setattr(classifier, "_MOST_ROWS", 4000)
    assert recovery() < 0.6
    assert recovery(summaries=lambda choices: choices.sum() % 2) > 0.7


def test_default_summaries_count_stays_within_each_problem():
    choices, rewards = np.int8([0, 0, 1, 1, 0]), np.int8([1, 0, 1, 1, 0])
    data = Histories(2, choices, rewards, np.array([0, 3, 5]), np.array([0, 2]))
    counts = summaries._count(
        choices, rewards, rewards > 1, data.problem_starts, data.row_starts, 2
    )
    after_loss, after_win = counts[:2, 0, summaries._STAY : summaries._STAY + 2].T.tolist()
    assert (after_loss, after_win) == ([1, 0], [2, 1])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda lag, rng, a: [][0], r"'mine' raised IndexError.*lag = \[.*a = 0\.\d"),
        (lambda lag, rng, a: lag * np.nan, r"'mine' returned the response nan.*a = 0\.\d"),
        (lambda lag, rng, a: 0 * lag + a, "must be 0 or 1"),
        (lambda lag, rng, a: [0, 1], r"'mine' returned shape \(2,\).*a = 0\.\d"),
        (lambda lag, rng, a: None, "returned None"),
        (lambda lag, a: lag > a, "must take an argument rng"),
        (lambda lag, rng, a: np.random.default_rng().random(lag.shape) < a, "different data"),
        (lambda lag, rng, a, b: lag > a, "'b' has no prior"),
    ],
)
def test_a_faulty_trials_simulator_is_refused_on_loading(function, message):
    with pytest.raises(ta.TellapartError, match=message):
        trials_study(function)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda c, r: (c + 1, r),
            r"choice 2 .* an arm from 0 to 1.*bias = 0\.\d.*trials = \[4 4\]",
        ),
        (lambda c, r: (c, r - 0.5), "must be 0 or 1"),
        (lambda c, r: (c, ~r), "possible at the chosen arm's rate"),
        (lambda c, r: c, r"shape \(8,\), not \(choices, rewards\)"),
        (lambda c, r: (c, r[1:]), r"not \(choices, rewards\)"),
    ],
)
def test_a_faulty_bandit_simulator_is_refused_on_loading(spoil, message):
    with pytest.raises(ta.TellapartError, match=message):
        bandit_study(lambda rates, trials, rng, bias: spoil(*guess(rates, trials, rng, bias)))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda choices: choices[99], r"'mine' raised IndexError.*choices = \["),
        (lambda choices: np.nan, "not finite numbers"),
        (lambda choices: np.flatnonzero(choices), "numbers, after"),
        (lambda choises: 1, "did you mean 'choices'"),
    ],
)
def test_faulty_summaries_are_refused_on_loading(function, message):
    with pytest.raises(ta.TellapartError, match=message):
        bandit_study(summaries=function)


def test_what_needs_a_likelihood_is_refused():
    study = bandit_study()
    with pytest.raises(ta.TellapartError, match="likelihood"):
        ta.evaluate(study, RATES, utility="log_bayes_factor")
    with pytest.raises(ta.TellapartError, match="likelihood"):
        infer_priors(study, simulate(study, RATES, "mine", 5, seed=1))
    with pytest.raises(ta.TellapartError, match="Jeffreys' prior needs a likelihood"):
        trials_study(rival={"use": "power", "jeffreys": True})


def test_the_bundled_example_passes_its_checks():
    study = ta.load_study(Path(ta.__file__).parent / "examples" / "simulator.toml")
    assert not study.has_likelihoods
    assert check(study, seed=1).passed


def test_calibration_undoes_a_bias_that_adds_up_over_participants():
    rng = np.random.default_rng(1)

    def groups():
        # Twice the true log likelihood ratio of two normal distributions, and biased.
        score = 2 * rng.normal([[-0.02], [0.02]], 0.2, (2, 100_000)) + 0.1
        return Groups(np.stack([0 * score, score], axis=1), rng)

    found = calibrate(["a", "b"], groups(), groups(), 50)
    assert found.slope == pytest.approx(0.5, abs=0.03)
    assert found.offsets["a"] - found.offsets["b"] == pytest.approx(2.5, abs=0.15)
    assert all(abs(band.stated - band.observed) < 0.03 for band in found.after)
    assert max(band.stated - band.observed for band in found.before) > 0.2


def test_calibrated_power_is_near_the_exact_power():
    options = {"participants": [3, 10], "se": 0.04, "baselines": False, "sizes": [], "seed": 1}
    exact, found = (power(heuristics(known), RATES, **options) for known in (True, False))
    for one, other in zip(exact.rows, found.rows, strict=True):
        assert one.power - 0.1 < other.power < one.power + 3 * other.power_se
    assert [each["participants"] for each in found.to_dict()["calibrations"]] == [3, 10]
    assert abs(found.best_case.participants - exact.best_case.participants) <= 2


def test_compare_follows_the_exact_evidence_on_data_with_missed_trials():
    data = simulate(heuristics(problems=2), RATES, "wsls", 30, seed=1)
    data = data.drop(index=data.index[::7])
    exact, found = (compare(heuristics(k, problems=2), data, seed=1) for k in (True, False))
    factors = [[p["log_bayes_factor"]["wsls"] for p in r.participants] for r in (exact, found)]
    assert np.corrcoef(factors)[0, 1] > 0.9
    limit = found.calibrations[1].limit
    expected = min(exact.log_bayes_factor["wsls"], limit)
    assert found.log_bayes_factor["wsls"] == pytest.approx(expected, rel=0.3)
    assert found.log_bayes_factor["wsls"] < limit + 1e-9
    assert found.decisive == exact.decisive
    assert not any("unlike" in note for note in found.notes)
    assert not found.no_model_fits
    assert [each["participants"] for each in found.to_dict()["calibrations"]] == [1, 30]


def test_compare_flags_data_unlike_any_simulation():
    study = trials_study(rival={"use": "exponential"}, vectorised=True)
    data = simulate(study, LAGS, "mine", 6, seed=1)
    data.loc[data.participant == 2, "response"] = [0, 0, 10]
    found = compare(study, data, seed=1)
    assert [p["participant"] for p in found.participants if p["no_model_fits"]] == ["2"]


@pytest.mark.parametrize(
    ("responses", "is_decisive"), [([0, 0, 10], False), ([0, 0, 0], False), ([9, 7, 7], True)]
)
def test_a_group_unlike_the_training_is_decisive_only_on_strong_scores(responses, is_decisive):
    study = trials_study(rival={"use": "exponential"}, vectorised=True)
    data = simulate(study, LAGS, "mine", 100, seed=1).assign(response=np.tile(responses, 100))
    found = compare(study, data, seed=1)
    assert found.decisive == is_decisive
    assert any("unlike the simulations" in note for note in found.notes)
    assert found.log_evidence_se["mine"] >= abs(found.log_bayes_factor["mine"]) - 1e-9
