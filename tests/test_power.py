import itertools
import json
import math
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import beta, betainc, logsumexp
from scipy.stats import binom

import tellapart as ta
from tellapart.planning import mixed, replicates
from tellapart.planning.cohort import simulate_cohort
from tellapart.planning.compare import compare
from tellapart.planning.power import power
from tellapart.planning.short_chains import Mixing
from tellapart.planning.simulate import simulate
from tellapart.planning.studies import Studies
from tellapart.reading.design import read_design
from tellapart.report.summary import summarise
from tellapart.scoring.scorer import prepare

ALONE = {"baselines": False, "sizes": [], "seed": 1}
LAG = {"lag": {"min": 0, "max": 100}}


def bandit(trials=15, problems=2, data=None, **models):
    models = models or {"wsls": {}, "extended_wsls": {}}
    task = {"kind": "bandit", "trials": trials, "problems": problems}
    return ta.make_study(task=task, models=models, data=data or {})


def coins(chances, probabilities=None):
    """Models with no free parameter, so that a group's total settles its Bayes factor."""
    probabilities = probabilities or [1 / len(chances)] * len(chances)
    models = {
        f"m{i}": {"use": lambda lag, p: p + 0 * lag, "priors": {"p": p}, "probability": q}
        for i, (p, q) in enumerate(zip(chances, probabilities, strict=True))
    }
    return ta.make_study(task={"kind": "trials", "trials": 5}, design=LAG, models=models)


def coin_power(chances, probabilities, model, people):
    logs = binom.logpmf(np.arange(5 * people + 1), 5 * people, np.array(chances)[:, None])
    rivals = np.delete(probabilities, model)[:, None]
    factor = logs[model] - logsumexp(np.delete(logs, model, 0), b=rivals / rivals.sum(), axis=0)
    weight, bar = np.exp(logs[model]), math.log(10)
    return np.array([weight @ factor, weight @ (factor >= bar), weight @ (factor <= -bar)])


def plain_power(size, share):
    """Of the verdict, where everyone's model is plain to see."""
    counts = np.arange(size + 1)
    risk = 1 / (1 + 2.0**size * beta(counts + 1, size - counts + 1))
    protected = (1 - risk) * betainc(size - counts + 1, counts + 1, 0.5) + risk / 2
    return binom.pmf(counts, size, share) @ (protected >= 10 / 11)


def estimates(row):
    names = "mean_log_bayes_factor", "power", "misleading"
    return (np.array([getattr(row, name + end) for name in names]) for end in ("", "_se"))


@pytest.fixture
def no_verdicts(monkeypatch):
    unknown = replicates.Needed(None, None, None)
    nothing = mixed.MixedPower("", {}, "", [], unknown, {})
    monkeypatch.setattr(mixed, "mixed_power", lambda *_: nothing)


@pytest.fixture
def summed(monkeypatch, no_verdicts):
    """For tests of cheap summed evidence, which need no cohort either."""
    monkeypatch.setattr(sys.modules[power.__module__], "simulate_cohort", lambda *_: None)


@pytest.fixture
def simulated(monkeypatch):
    monkeypatch.setattr(replicates, "enumerated_pool", lambda *_: None)


@pytest.mark.usefixtures("summed")
def test_reference_values(reference):
    for case in reference["power"]["cases"]:
        models = {name: {"priors": priors} for name, priors in case["priors"].items()}
        study = bandit(case["trials"], case["problems"], **models)
        for row in power(study, {"rates": case["rates"]}, participants=10, **ALONE).rows:
            known = case["rows"][row.model]
            assert max(row.power_se, row.misleading_se) <= 0.002
            for name in ("mean_log_bayes_factor", "power", "misleading"):
                error = math.hypot(getattr(row, f"{name}_se"), known[f"{name}_se"])
                assert getattr(row, name) == pytest.approx(known[name], abs=4 * error)


@pytest.mark.usefixtures("summed")
def test_three_models_of_unequal_probability():
    chances, probabilities = [0.4, 0.5, 0.65], [0.6, 0.1, 0.3]
    found = power(
        coins(chances, probabilities), "lag=1", participants=[1, 11, 37], se=0.005, **ALONE
    )
    for row in found.rows:
        value, se = estimates(row)
        exact = coin_power(chances, probabilities, int(row.model[1]), row.participants)
        assert (np.abs(value - exact) <= 4 * se + 1e-9).all()
        assert (row.method == "exact") == (row.participants == 1)
    for model, needed in enumerate(found.best_case_by_model.values()):
        enough = (coin_power(chances, probabilities, model, n)[1] >= 0.8 for n in range(1, 200))
        # Counts make power rise in a saw-tooth, which may cross the target more than once.
        assert needed.participants == pytest.approx(1 + list(enough).index(True), rel=0.1)
    assert found.best_case.participants == max(
        n.participants for n in found.best_case_by_model.values()
    )


@pytest.mark.usefixtures("simulated", "summed")
def test_errors_cover_the_truth_for_a_large_group_from_a_simulated_pool():
    chances, covered = [0.49, 0.51], []
    for seed in range(5):
        options = ALONE | {"seed": seed, "participants": 900, "se": 0.01, "target": 0.01}
        for model, row in enumerate(power(coins(chances), "lag=1", **options).rows):
            value, se = estimates(row)
            covered.append(np.abs(value - coin_power(chances, [0.5, 0.5], model, 900)) < 2 * se)
            assert row.power_se < 0.01
    assert np.mean(covered) > 0.85


def test_identical_models_never_reach_the_target():
    study = bandit(5, 1, a={"use": "wsls"}, b={"use": "wsls"})
    found = power(study, "rates=0.3,0.6", participants=[1, 50], se=0.05, **ALONE)
    assert found.needed.participants is found.best_case.participants is None
    assert {row.power for row in [*found.rows, *found.mixed.rows]} == {0}
    assert "No number of participants up to 1,000" in found.notes[0]


@pytest.mark.usefixtures("summed")
def test_an_outcome_that_rules_out_the_rival():
    models = {"power": {}, "hyperbolic": {}}
    study = ta.make_study(task={"kind": "trials", "trials": 4}, design=LAG, models=models)
    found = power(study, "lag=0", participants=[1, 3], **ALONE)
    one, _, three, rival = found.rows
    # Under a uniform a, all four are right once in five times, and only then is there any doubt.
    assert one.power == pytest.approx(0.8, abs=0.002)
    assert three.power == pytest.approx(1 - 0.2**3, abs=0.002)
    assert one.mean_log_bayes_factor == three.mean_log_bayes_factor == math.inf
    assert rival.mean_log_bayes_factor == pytest.approx(3 * math.log(5), abs=0.02)
    written = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert written["rows"][0]["mean_log_bayes_factor"] == "inf"


@pytest.mark.usefixtures("summed")
def test_baselines_and_sizes():
    study = bandit(6, 2)
    found = power(study, "rates=0.5,0.5", participants=8, se=0.01, seed=1)
    assert list(found.baselines) == list(study.task.baselines(found.design))
    assert found.baselines["equal rates of 0.5"].rows == found.rows
    assert [each.design.size for each in found.sizes.values()] == [1, 2, 4]
    needed = [each.best_case.participants for each in found.sizes.values()]
    assert needed[0] > needed[1] > needed[2]
    longer = power(study, "rates=0.5,0.5", se=0.01, **ALONE | {"sizes": 9, "scale": "trials"})
    assert longer.sizes[9].design["trials"].tolist() == [9, 9]


@pytest.mark.parametrize(
    ("study", "design", "model"),
    [
        (bandit(), "environment=2,2", "extended_wsls"),
        (
            ta.make_study(
                task={"kind": "trials", "response": "normal", "sd": 0.03, "trials": 3},
                design=LAG,
                models={"power": {}, "exponential": {}},
            ),
            "lag=0,1,5",
            "power",
        ),
    ],
)
@pytest.mark.usefixtures("summed")
def test_simulated_data_give_the_power_through_compare(study, design, model):
    groups, size = 150, 4
    rows = power(study, design, participants=size, se=0.01, **ALONE).rows
    row = rows[study.names.index(model)]
    people = compare(study, simulate(study, design, model, groups * size, seed=2), seed=1)
    factors = np.array([person["log_bayes_factor"][model] for person in people.participants])
    factors = factors.reshape(groups, size).sum(axis=1)
    assert 0.2 < row.power < 0.9
    assert np.mean(factors >= math.log(10)) == pytest.approx(row.power, abs=4 * 0.5 / groups**0.5)
    error = factors.std() / groups**0.5
    assert factors.mean() == pytest.approx(row.mean_log_bayes_factor, abs=4 * error)


def test_a_mixed_population_against_every_possible_group():
    study, size = coins([0.001, 0.999]), 12
    shares = {"m0": 0.85, "m1": 0.15}
    found = power(study, "lag=1", participants=size, frequencies=shares, **ALONE).mixed
    decisive = 0.0
    for count in range(size + 1):
        responses = 5 * (np.arange(size) >= count)
        data = pd.DataFrame({"participant": range(size), "lag": 1, "n": 5, "correct": responses})
        protected = compare(study, data, seed=1).frequencies["protected_exceedance"]["m0"]
        decisive += binom.pmf(count, size, 0.85) * (protected >= 10 / 11)
    (row,) = found.rows
    assert found.commonest == "m0"
    assert row.power == pytest.approx(decisive, abs=4 * row.power_se)
    assert row.fixed_power == pytest.approx(binom.sf(6, size, 0.85), abs=0.006)
    assert row.power < 0.8
    assert size < found.needed.participants < 2 * size


def test_needed_is_for_the_verdict_and_the_best_case_for_summed_evidence():
    found = power(coins([0.001, 0.999]), "lag=1", participants=[1, 5], **ALONE)
    assert plain_power(found.needed.participants, 0.75) == pytest.approx(0.8, abs=0.06)
    assert found.best_case.participants == 1
    one, _, five, _ = found.mixed.rows
    assert (one.power, five.power) == pytest.approx((0.75, 0), abs=0.06)
    assert summarise(found).answer.count("75% of people follow one model") == 1


def test_needed_may_lie_far_above_the_sizes_that_are_shown():
    options = {"frequencies": {"m0": 0.6, "m1": 0.4}, "se": 0.1} | ALONE
    needed = power(coins([0.001, 0.999]), "lag=1", participants=[16, 20, 24], **options).needed
    enough = next(size for size in range(6, 1000) if plain_power(size, 0.6) >= 0.8)
    assert 100 < needed.low <= enough <= needed.high


def test_a_far_worse_design_gets_a_lower_bound_where_large_studies_are_costly(monkeypatch):
    monkeypatch.setattr(sys.modules[power.__module__], "_CHEAP_STUDY", 1)
    curves = {"m0": lambda lag: 0.5 + lag / 201, "m1": lambda lag: 0.5 - lag / 201}
    models = {name: {"use": curve} for name, curve in curves.items()}
    study = ta.make_study(task={"kind": "trials", "trials": 5}, design=LAG, models=models)
    found = power(study, "lag=100", participants=1, against={"weak": "lag=10"}, **ALONE)
    weak = found.baselines["weak"].needed
    assert (weak.participants, weak.low) == (None, int(1.5 * found.needed.participants) + 1)
    assert f"{weak.low} or more" in summarise(found).sections[0].rows[1]


def test_a_cohort_of_very_long_sessions_is_smaller_and_says_so_in_its_error(monkeypatch):
    study = bandit()
    design = read_design(study, "rates=0.3,0.6")
    errors = {}
    for likelihoods in 1, 1e12:
        monkeypatch.setattr("tellapart.planning.cohort._LIKELIHOODS", likelihoods)
        cohort = simulate_cohort(prepare(study, [design], (1,)), design, [], None, (1,))
        rng = np.random.default_rng(0)
        studies = Studies(cohort, np.array([[0.75, 0.25]]), np.ones(2) / 2, 10, rng, {}, Mixing())
        studies.measure(100, 0.04)
        errors[cohort.log_evidence.shape[1]] = studies.chances(100)[1][0]
    assert errors[8000] < 0.05 < 0.08 < errors[200]


def test_a_baseline_s_cohort_has_more_people_than_its_largest_study_of_six_models():
    study = coins(np.linspace(0.2, 0.7, 6).tolist())
    design = read_design(study, "lag=1")
    cohort = simulate_cohort(prepare(study, [design], (1,)), design, [], 400, (1,))
    assert cohort.log_evidence.shape[1] / 6 > 1.25 * 400


def test_ranked_studies_state_their_error_and_need_fewer_chains():
    study, size = coins([0.001, 0.999]), 30
    design = read_design(study, "lag=1")
    cohort = simulate_cohort(prepare(study, [design], (1,)), design, [], None, (1,))
    shares = np.array([[0.75, 0.25]])
    errors = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        studies = Studies(cohort, shares, study.probabilities, 10, rng, {}, Mixing())
        studies.measure(size, 0.03)
        found, se = studies.chances(size)
        errors.append((found[0] - plain_power(size, 0.75)) / se[0])
        assert se[0] <= 0.03
        assert len(studies.results[size]) < found[0] * (1 - found[0]) / 0.03**2 / 2
    assert np.mean(np.square(errors)) < 3


@pytest.mark.usefixtures("no_verdicts")
def test_the_cohort_gives_the_best_case_where_nothing_is_cheap(monkeypatch):
    cheap = power(bandit(), "rates=0.3,0.6", participants=[1, 20], se=0.005, **ALONE)
    monkeypatch.setattr(replicates.Replicates, "if_cheap", lambda *_: None)
    monkeypatch.delattr(replicates.Replicates, "at_any_cost")
    costly = power(bandit(), "rates=0.3,0.6", participants=[1, 20], **ALONE)
    for (exact, exact_se), (value, se) in zip(
        map(estimates, cheap.rows), map(estimates, costly.rows), strict=True
    ):
        assert (np.abs(value - exact) <= 4 * np.hypot(se, exact_se)).all()
        assert se[1:].max() <= 0.03
    assert costly.best_case.low <= cheap.best_case.participants <= costly.best_case.high
    assert not costly.notes


def test_a_pilot_s_people_are_planned_for():
    study = bandit(problems=4, wsls={}, epsilon_greedy={})
    careful = bandit(problems=4, wsls={"priors": {"gamma": "beta(18, 2)"}}, epsilon_greedy={})
    pilot = simulate(careful, "rates=0.5,0.5", "wsls", 30, seed=1)
    found = power(study, "rates=0.5,0.5", pilot=pilot, participants=12, se=0.04, **ALONE)
    assert found.mixed.frequencies["wsls"] > 0.9
    assert list(found.needed_by_model) == ["wsls"]
    assert 6 <= found.needed.participants <= 11
    assert found.mixed.rows[0].power > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"participants": [0]}, "from 1 to 10,000, not 0"),
        ({"participants": 2.5}, "not 2.5"),
        ({"participants": []}, "from 1 to 500 numbers"),
        ({"participants": itertools.count(1)}, "from 1 to 500 numbers"),
        ({"target": 80}, "such as 0.8"),
        ({"threshold": 1}, "above 1"),
        ({"sizes": [5000]}, "with 5,000 problems"),
        ({"scale": "points"}, "unknown scale"),
        ({"se": 1e-7}, "too many simulations"),
        ({"frequencies": {"wsls": 0.7}}, "sum to 0.7"),
        ({"frequencies": {"wsl": 1}}, "did you mean 'wsls'"),
        ({"frequencies": {"wsls": 0.5, "extended_wsls": 0.5}}, "tie"),
        ({"majority": 0.5}, "above 0.5 and up to 1"),
        ({"majority": 0.8, "frequencies": {"wsls": 1}}, "not both"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(ta.TellapartError, match=message):
        power(bandit(), "rates=0.5,0.5", **options)


def test_simulated_data_follow_the_data_table():
    data = {"choice": "key", "problem": ["day", "pair"], "where": {"event": 5}, "arms": ["f", "j"]}
    study = bandit(data=data)
    frame = simulate(study, "rates=0,1", "wsls", 3, seed=1)
    read = ta.read_data(study, frame)
    assert "3 participants, 6 problems and 90 trials" in read.summary
    assert (read.columns["choice"] == read.columns["reward"]).all()
    assert frame.equals(simulate(study, "rates=0,1", "wsls", 3, seed=1))
    with pytest.raises(ta.TellapartError, match="did you mean 'wsls'"):
        simulate(study, "rates=0,1", "wsl", 3)


def test_rounding_takes_no_chance_past_one():
    found = power(coins([0.1, 0.9, 0.5]), "lag=0,1,5", se=0.05, **ALONE)
    assert max(row.fixed_power for row in found.mixed.rows) == 1
