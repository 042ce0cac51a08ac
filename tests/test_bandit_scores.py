"""Enumeration is held to brute force, and simulation to enumeration."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats
from studies import EMPIRICAL, bandit, empirical

import tellapart as ta
from tellapart.kinds.bandit import counting
from tellapart.reading.design import read_design
from tellapart.scoring.draws import Draws
from tellapart.scoring.estimates import simulated_score
from tellapart.scoring.scorer import Scorer, prepare
from tellapart.scoring.utilities import UTILITIES

BETAS = {"gamma": (18.9, 7.8), "win": (2.9, 0.7), "lose": (2.3, 1.8), "epsilon": (5.8, 11.3)}


def beta_integral(name, hits, misses):
    a, b = BETAS[name]
    return special.beta(a + hits, b + misses) / special.beta(a, b)


def evidences(problems, arms):
    """The three models' evidence for a list of problems, straight from the paper's Eq. 3 to 5."""
    win, lose, greedy, stay_rest, greedy_rest = [0, 0], [0, 0], [0, 0], 1.0, 1.0
    for trials in problems:
        stay_rest /= arms
        for t, (choice, _) in enumerate(trials):
            if t:
                stayed, won = choice == trials[t - 1][0], trials[t - 1][1]
                (win if won else lose)[stayed != won] += 1
                stay_rest /= 1 if stayed else arms - 1
            records = [[r for c, r in trials[:t] if c == arm] for arm in range(arms)]
            values = [Fraction(sum(record) + 1, len(record) + 1) for record in records]
            best = values.count(max(values))
            took_best = values[choice] == max(values)
            greedy[took_best] += best < arms
            greedy_rest /= best if took_best else arms - best
    return (
        stay_rest * beta_integral("gamma", win[0] + lose[0], win[1] + lose[1]),
        stay_rest * beta_integral("win", *win) * beta_integral("lose", *lose),
        greedy_rest * beta_integral("epsilon", *greedy),
    )


def brute_force(lengths, arms, chance_of_rewards):
    """[models, histories]: the probability of every history."""
    outcomes = list(product(range(arms), (0, 1)))
    histories = product(*(product(outcomes, repeat=length) for length in lengths))
    return np.array([np.multiply(evidences(h, arms), chance_of_rewards(h)) for h in histories]).T


def utilities_of(p, prior):
    """Each utility straight from its definition."""
    p = p[:, p.sum(axis=0) > 0]
    joint = prior[:, None] * p
    factor = p * (1 - prior[:, None]) / (joint.sum(axis=0) - joint)
    pairs = [(i, j) for i in range(len(p)) for j in range(i)]
    return {
        "information": (joint * np.log(p / joint.sum(axis=0))).sum(),
        "log_bayes_factor": (joint * np.log(factor)).sum(),
        "bayes_factor": (joint * factor).sum(),
        "recovery": joint.max(axis=0).sum(),
        "decisive": (joint * (factor >= 3)).sum(),
        "hellinger": np.mean([1 - np.sqrt(p[i] * p[j]).sum() for i, j in pairs]),
    }


def fixed_rates(rates):
    return lambda history: math.prod(
        row[choice] if won else 1 - row[choice]
        for row, trials in zip(rates, history, strict=True)
        for choice, won in trials
    )


@pytest.mark.parametrize(
    ("rates", "lengths"),
    [
        ([[0.2, 0.7]], [6]),
        ([[0.0, 1.0]], [5]),
        ([[0.1, 0.5, 0.8]], [4]),
        ([[0.3, 0.6], [0.9, 0.1]], [3, 2]),
    ],
)
@pytest.mark.parametrize("prior", [[0.2, 0.5, 0.3], [0.5, 0, 0.5]])
def test_enumeration_equals_brute_force(rates, lengths, prior):
    arms, prior = len(rates[0]), np.array(prior)
    models = {
        name: {"priors": priors, "probability": p}
        for (name, priors), p in zip(EMPIRICAL.items(), prior, strict=True)
        if p
    }
    study = ta.make_study(task={"kind": "bandit", "arms": arms, "trials": 5}, models=models)
    p = brute_force(lengths, arms, fixed_rates(rates))
    assert p.sum(axis=1) == pytest.approx(1)
    for name, truth in utilities_of(p[prior > 0], prior[prior > 0]).items():
        found = ta.evaluate(study, {"rates": rates, "trials": lengths}, utility=name, threshold=3)
        assert (found.value, found.se, found.method) == (pytest.approx(truth, 1e-9), 0, "exact")


def test_an_environment_integrates_over_each_problems_rates():
    def chance(history):
        counts = [
            [trials.count((arm, won)) for won in (1, 0)] for trials in history for arm in range(2)
        ]
        return math.prod(special.beta(2 + w, 5 + n) / special.beta(2, 5) for w, n in counts)

    truth = utilities_of(brute_force([3, 3], 2, chance), np.full(3, 1 / 3))["information"]
    found = ta.evaluate(bandit(EMPIRICAL, trials=3, problems=2), "environment=2,5")
    assert found.value == pytest.approx(truth, 1e-9)


@given(st.lists(st.floats(0, 1), min_size=3, max_size=3), st.permutations(range(3)))
def test_the_polynomial_is_the_enumeration_whatever_the_arms_order(rates, order):
    study = bandit(EMPIRICAL, arms=3, trials=4)
    design = read_design(study, {"rates": rates})
    scorer = Scorer(prepare(study, [design], (0,)), UTILITIES["information"])
    polynomial = scorer.analysis.polynomial(design, scorer.terms)
    shuffled = ta.evaluate(study, {"rates": [rates[arm] for arm in order]})
    assert polynomial(design) == pytest.approx(shuffled.value, 1e-9)


def test_other_priors_are_integrated_by_quadrature():
    beta = bandit(empirical("wsls", "epsilon_greedy"), trials=8)
    priors = {"wsls": {"gamma": stats.beta(18.9, 7.8)}, **empirical("epsilon_greedy")}
    found, truth = (ta.evaluate(s, "rates=0.2,0.7") for s in (bandit(priors, trials=8), beta))
    assert 0 < found.se < 1e-4
    assert abs(found.value - truth.value) <= found.se


def test_information_about_one_parameter_is_its_mutual_information():
    def entropy(p):
        return special.entr(p) + special.entr(1 - p)

    # Two trials give one draw with chance gamma.
    truth = math.log(2) - integrate.quad(entropy, 0, 1)[0]
    assert ta.evaluate(bandit({"wsls": {}}, trials=2), "rates=0.3,0.6").value == pytest.approx(
        truth
    )


@pytest.mark.parametrize(
    ("utility", "design"),
    [
        ("information", "rates=0.2,0.7,0.4"),
        ("log_bayes_factor", "environment=1,3"),
        ("recovery", "rates=0.1,0.1,0.9"),
    ],
)
def test_about_95_in_100_intervals_cover_the_exact_value(utility, design, monkeypatch):
    monkeypatch.setattr("tellapart.scoring.estimates._affordable", lambda *_: 1000)
    study = bandit(EMPIRICAL, arms=3, trials=3, problems=2)
    exact = ta.evaluate(study, design, utility=utility)
    scorer = Scorer(prepare(study, [exact.design], (0,)), UTILITIES[utility])
    found = [
        simulated_score(Draws(scorer, exact.design, (seed,)), 0.05).estimate for seed in range(200)
    ]
    errors = np.array([(each.value - exact.value) / each.se for each in found])
    assert exact.method == "exact"
    assert 0.91 <= np.mean(np.abs(errors) < 1.96) <= 0.99
    assert abs(errors.mean()) < 0.25


def test_a_simulated_bayes_factor_claims_no_error():
    study = bandit(empirical("wsls", "extended_wsls"), trials=15, problems=20)
    found = ta.evaluate(study, "rates=0.5,0.5", utility="bayes_factor", seed=1)
    assert found.to_dict()["se"] is None
    assert "no standard error" in found.notes[0]
    with pytest.raises(ta.TellapartError, match="too rare to simulate"):
        ta.design(study, utility="bayes_factor")


def test_the_error_asked_for_is_met_or_refused_at_once():
    study = bandit(empirical("wsls", "epsilon_greedy"), trials=15, problems=4)
    assert 0.0002 < ta.evaluate(study, "rates=0.5,0.5", se=0.0005, seed=1).se <= 0.0005
    with pytest.raises(ta.TellapartError, match="over the limit"):
        ta.evaluate(study, "rates=0.5,0.5", se=1e-7)


def test_one_problem_agrees_with_the_reference(reference):
    for case in [case for case in reference["one_problem"].values() if "priors" in case]:
        study = bandit(case["priors"], trials=case["trials"])
        for utility, value in case["at_rates"].items():
            found = ta.evaluate(study, {"rates": case["rates"]}, utility=utility)
            assert found.value == pytest.approx(value, 1e-7)


def test_sessions_agree_with_the_reference(reference):
    for case in reference["sessions"]:
        study = bandit(case["priors"], trials=case["trials"], problems=case["problems"])
        design = {key: case[key] for key in ("rates", "environment") if key in case}
        for utility, (value, se) in case["value_and_se"].items():
            target = 0.1 if utility == "log_bayes_factor" else None
            found = ta.evaluate(study, design, utility=utility, se=target, seed=1)
            assert abs(found.value - value) < 4 * math.hypot(se, found.se)


def test_q_learning_agrees_with_the_reference(reference):
    case, study = (
        reference["q_learning_against_wsls"],
        bandit({"q_learning": {}, "wsls": {}}, trials=6),
    )
    for utility in ("bayes_factor", "log_bayes_factor", "information", "recovery"):
        found = ta.evaluate(study, {"rates": case["rates"]}, utility=utility)
        assert (found.value, found.method) == (pytest.approx(case[utility], abs=1e-4), "exact")


def test_the_two_armed_simulator_agrees_with_the_general_one():
    rng = np.random.default_rng(0)
    chances, rates, lengths = rng.random((50, 3)), rng.random((12, 2)), np.array([1, 4, 7])
    uniforms = rng.random((2, 50, 12), np.float32)
    quick, general = (
        counting.simulate(chances, False, rates, np.full(3, spread), lengths, uniforms)
        for spread in (0.0, 1e-300)
    )
    assert np.array_equal(quick, general)
