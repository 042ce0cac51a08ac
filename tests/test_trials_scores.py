import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats
from scipy.spatial import distance
from studies import CAVAGNARO, SLIDES, retention

import tellapart as ta
from tellapart.reading.design import read_design
from tellapart.responses.binomial import Binomial
from tellapart.responses.poisson import Poisson
from tellapart.scoring.draws import Draws
from tellapart.scoring.estimates import simulated_score
from tellapart.scoring.scorer import Scorer, prepare
from tellapart.scoring.utilities import UTILITIES

NODES, WEIGHTS = (np.polynomial.legendre.leggauss(60) + np.array([[1], [0]])) / 2


def trials_study(models, design=None, **task):
    design = design or {"x": {"min": -1, "max": 1}}
    return ta.make_study(task={"kind": "trials", **task}, design=design, models=models)


def chances_of_counts(p, weights, trials):
    """[outcomes, nodes] and [outcomes], for p [points, nodes]."""
    counts = np.array(list(product(range(trials + 1), repeat=len(p))))
    given_nodes = stats.binom.pmf(counts[..., None], trials, p).prod(axis=1)
    return given_nodes, given_nodes @ (weights / weights.sum())


def information(chances):
    return special.rel_entr(chances, np.mean(chances, axis=0)).sum() / len(chances)


def test_enumeration_equals_brute_force():
    lags = np.array([0, 2, 2, 9.0])[:, None]
    a, b = (x.ravel() for x in np.meshgrid(NODES, 3 * NODES**2))
    weights = np.outer(WEIGHTS * NODES, WEIGHTS).ravel()
    curves = a * (lags + 1) ** -b, a * np.exp(-b * lags)
    tables = [chances_of_counts(p, weights, 3) for p in curves]
    chances = np.array([chance for _, chance in tables])
    gains = [
        special.rel_entr(t, c[:, None]).sum(axis=0) @ weights / weights.sum() for t, c in tables
    ]
    truths = {
        "information": information(chances),
        "log_bayes_factor": special.rel_entr(chances, chances[::-1]).sum() / 2,
        "recovery": chances.max(axis=0).sum() / 2,
        "hellinger": 1 - np.sqrt(chances.prod(axis=0)).sum(),
        "parameter_information": np.mean(gains),
        "total_information": np.mean(gains) + information(chances),
    }
    for utility, truth in truths.items():
        found = ta.evaluate(retention(trials=3), {"lag": lags[:, 0]}, utility=utility)
        assert found.method == "exact"
        assert abs(found.value - truth) <= found.se < 1e-4


def test_an_exact_score_meets_a_far_smaller_error_on_request():
    usual, fine = (ta.evaluate(retention(trials=10), "lag=1,2,3", se=se) for se in (None, 1e-6))
    assert fine.method == "exact"
    assert fine.se <= 1e-6 < usual.se
    assert abs(fine.value - usual.value) < usual.se


def test_a_constraint_cuts_the_prior_and_normalises_it_again():
    lags = np.array([0, 3, 40.0])[:, None]
    x, w = (np.polynomial.legendre.leggauss(24) + np.array([[1], [0]])) / 2
    a, u, room = (v.ravel() for v in np.meshgrid(x, x, x, indexing="ij"))
    weights = np.einsum("i,j,k->ijk", w, w * x, w).ravel()
    power = a * (lags + 1) ** (-3 * u**2)
    curves = (power, weights), (power + room * (1 - a), weights * (1 - a))
    truth = information(np.array([chances_of_counts(*curve, 4)[1] for curve in curves]))
    found = ta.evaluate(retention({"power": {}, "power_asymptote": {}}, trials=4), "lag=0,3,40")
    assert found.value == pytest.approx(truth, abs=1e-4)


@pytest.mark.parametrize("utility", ["information", "parameter_information", "recovery_bic"])
def test_simulation_agrees_with_enumeration(utility):
    study = retention(CAVAGNARO, trials=12)
    exact = ta.evaluate(study, "lag=1,30", utility=utility)
    scorer = Scorer(prepare(study, [exact.design], (0,)), UTILITIES[utility])
    found = simulated_score(Draws(scorer, exact.design, (1,)), None).estimate
    assert exact.method == "exact"
    assert abs(found.value - exact.value) < 3.5 * math.hypot(found.se, exact.se)


@pytest.mark.parametrize("parameters", [1, 3, 6])
def test_a_linear_normal_model_teaches_what_theory_says(parameters):
    def line(x, a, b=0, c=0, d=0, e=0, f=0):
        return sum(w * np.cos(k * np.pi * x) for k, w in enumerate((a, b, c, d, e, f)))

    priors, x = dict.fromkeys("abcdef"[:parameters], "normal(0, 1)"), np.linspace(0, 1, 7)
    study = trials_study(
        {"line": {"use": line, "priors": priors}}, response="normal", sd=0.2, trials=4
    )
    basis = np.cos(np.outer(x, np.arange(parameters)) * np.pi)
    truth = np.linalg.slogdet(np.eye(parameters) + basis.T @ basis * 4 / 0.2**2)[1] / 2
    found = ta.evaluate(study, {"x": x}, se=0.01 * truth, seed=1)
    assert abs(found.value - truth) < 3.5 * found.se <= 0.035 * truth


def test_poisson_models_with_fixed_means_differ_by_their_divergence():
    models = {"low": {"use": lambda x: 2 + x}, "high": {"use": lambda x: 3 + x}}
    study = trials_study(models, response="poisson", trials=2)
    found = ta.evaluate(study, "x=0,1", utility="log_bayes_factor", seed=1)
    assert abs(found.value - math.log(3 / 2) - math.log(4 / 3)) < 3.5 * found.se


def test_models_that_differ_only_in_their_sd_are_told_apart():
    models = {"calm": {"use": lambda x: (x, 1.0)}, "noisy": {"use": lambda x: (x, 2.0)}}
    study = trials_study(models, response="normal", trials=3)
    found = ta.evaluate(study, "x=0.5", utility="log_bayes_factor", seed=1)
    assert abs(found.value - 3 * (4 + 1 / 4 - 2) / 4) < 3.5 * found.se


@pytest.mark.parametrize(
    ("response", "mean", "trials", "law"),
    [
        (Binomial(), 0.5, 100, stats.binom(100, 0.5)),
        (Binomial(), 0.97, 20_000, stats.binom(20_000, 0.97)),
        (Binomial(), 0.02, 7, stats.binom(7, 0.02)),
        (Poisson(), 0.4, 3, stats.poisson(1.2)),
        (Poisson(), 900.0, 2, stats.poisson(1800)),
    ],
)
def test_counts_are_the_quantiles_of_their_uniforms(response, mean, trials, law):
    prediction = (np.full((1, 2000), mean),)
    (totals,) = response.sample_sums(
        prediction, np.array([[1.0 * trials]]), np.random.default_rng(0)
    )
    assert (totals == law.ppf(np.random.default_rng(0).random((1, 2000)))).all()


@given(st.lists(st.integers(0, 30), min_size=3, max_size=3))
def test_best_fits_match_a_general_optimiser(counts):
    study = retention(trials=30)
    design, y = read_design(study, "lag=0,4,50"), np.array(counts)
    analysis = prepare(study, [design], (0,))
    data = analysis.simulate(0, design, 1, (0,))
    data.values[0][:] = y

    def loss(theta):
        p = theta[0] * (design["lag"] + 1) ** -theta[1]
        return -(special.xlogy(y, p) + special.xlog1py(30 - y, -p)).sum()

    bounds = [(1e-9, 1 - 1e-9), (0, 3)]
    best = min(optimize.minimize(loss, (0.5, b), bounds=bounds).fun for b in (0.05, 1))
    assert analysis.outcomes(data, design, 2).best_fit[0, 0] == pytest.approx(-best, abs=0.02)


def test_squared_error_is_that_of_least_squares():
    x, trials = np.array([-1, -0.3, 0.2, 1]), np.array([10, 40, 30, 20])
    rival = {"use": lambda x, a, b: a + b * x, "priors": dict.fromkeys("ab", "uniform(-9, 9)")}
    models = {"truth": {"use": lambda x: np.exp(x), "probability": 1}, "line": rival}
    study = trials_study(models, response="normal", sd=1e-4)
    fit = np.polyval(np.polyfit(x, np.exp(x), 1, w=np.sqrt(trials)), x)
    found = ta.evaluate(study, {"x": x, "trials": trials}, utility="sse", seed=1)
    assert found.value == pytest.approx(trials @ (np.exp(x) - fit) ** 2 / 100, rel=1e-4)


@pytest.mark.parametrize("trials", [3, 200])
def test_an_outcome_that_rules_out_every_rival_makes_bayes_factors_infinite(trials):
    study = retention({"power": {}, "hyperbolic": {}}, trials=trials, points=4)
    found = ta.evaluate(study, "lag=0,1,5,9", utility="log_bayes_factor", seed=1)
    assert found.to_dict()["value"] == "inf"
    assert "rule out every rival" in found.notes[0]
    assert 0 < ta.evaluate(study, "lag=0,1,5,9", seed=1).value <= math.log(2)
    with pytest.raises(ta.TellapartError, match="Use information"):
        ta.design(study, utility="log_bayes_factor", seed=1)


def test_tiny_evidence_is_not_taken_for_none():
    study = retention({"power": {"a": 1, "b": 1}, "exponential": {"a": 1, "b": 0.5}}, trials=50)
    p, log_q = 1 / 101, -50.0
    one_way = p * (math.log(p) - log_q) + (1 - p) * math.log(1 - p)
    found = ta.evaluate(study, "lag=100", utility="log_bayes_factor")
    assert found.value == pytest.approx(25 * (one_way - math.log(1 - p)), rel=1e-5)


def test_retention_agrees_with_the_reference(reference):
    uniform, cavagnaro = reference["retention_uniform"], reference["retention_cavagnaro"]
    cases = [(None, case) for case in (*uniform["designs"], uniform["best"])]
    cases += [(CAVAGNARO, cavagnaro[key]) for key in ("best", "best_single_lag")]
    for (priors, case), utility in product(cases, ("information", "recovery")):
        study = retention(priors, trials=case["trials"])
        found = ta.evaluate(study, {"lag": case["lags"]}, utility=utility)
        assert (found.value, found.method) == (pytest.approx(case[utility], abs=1e-4), "exact")


def test_the_slides_table_agrees_with_the_reference(reference):
    models = {name: {"jeffreys": True, "priors": SLIDES} for name in ("power", "exponential")}
    study = ta.make_study(task={"kind": "trials", "trials": 100}, models=models)
    for row in reference["slides_table"]["rows"]:
        found = ta.evaluate(study, {"lag": row["lags"]}, utility="recovery_fia", seed=1)
        assert found.value == pytest.approx(row["recovery_fia"], abs=0.01)
    with pytest.raises(ta.TellapartError, match="pins down all 2 parameters"):
        ta.evaluate(study, "lag=3,3", utility="recovery_fia")


def test_an_outcome_too_rare_to_simulate_still_makes_the_bayes_factor_infinite():
    study = retention({"hyperbolic": {}, "power": {"a": 0.9999999}}, points=2, trials=4)
    found = ta.evaluate(study, "lag=0,3", utility="log_bayes_factor", seed=1)
    assert (found.value, found.method) == (np.inf, "exact")


def test_a_bayes_factor_that_equals_the_threshold_is_decisive():
    models = {"high": {"use": lambda x: 0.75 + 0 * x}, "low": {"use": lambda x: 0.25 + 0 * x}}
    study = ta.make_study(task={"kind": "trials"}, design={"x": [0]}, models=models)
    found = ta.evaluate(study, {"x": range(30)}, utility="decisive", threshold=9, se=2e-4, seed=1)
    assert found.method == "simulation"
    assert abs(found.value - stats.binom.sf(15, 30, 0.75)) < 4 * found.se


def test_responses_too_large_for_their_sd_are_refused():
    models = {"mine": {"use": lambda x, a: 1e8 + a * x, "priors": {"a": "normal(0, 1)"}}}
    task = {"kind": "trials", "response": "normal", "sd": 1}
    with pytest.raises(ta.TellapartError, match="subtract a baseline"):
        ta.evaluate(ta.make_study(task=task, design={"x": [1]}, models=models), "x=1")


@pytest.mark.parametrize("x", [0.25, 0.55, 0.79])
def test_the_error_holds_for_a_model_that_jumps_with_its_parameter(x):
    step = {"use": lambda x, t: np.where(x > t, 0.95, 0.5), "priors": {"t": "uniform(0, 1)"}}
    models = {"step": step, "flat": {"use": lambda x: 0.6 + 0 * x}}
    study = ta.make_study(task={"kind": "trials", "trials": 10}, design={"x": [x]}, models=models)
    high, low, flat = (stats.binom.pmf(range(11), 10, p) for p in (0.95, 0.5, 0.6))
    expected = distance.jensenshannon(x * high + (1 - x) * low, flat) ** 2
    exact = ta.evaluate(study, {"x": [x]})
    scorer = Scorer(prepare(study, [exact.design], (0,)), UTILITIES["information"])
    for found in (exact, simulated_score(Draws(scorer, exact.design, (1,)), None).estimate):
        assert abs(found.value - expected) < 3 * found.se <= 0.006


def test_a_simulated_recovery_matrix_agrees_with_the_closed_form_for_linear_models():
    x, wide = np.linspace(0, 1, 5), "normal(0, 100)"
    models = {
        "flat": {"use": lambda x, a: a + 0 * x, "priors": {"a": wide}},
        "line": {"use": lambda x, a, b: a + b * x, "priors": {"a": wide, "b": wide}},
    }
    task = {"kind": "trials", "response": "normal", "sd": 30, "trials": 10}
    study = ta.make_study(task=task, design={"x": x}, models=models)
    found = ta.evaluate(study, {"x": x}, se=0.05, seed=1).recovery
    covariances = [1e4 * np.vander(x, k) @ np.vander(x, k).T + 90 * np.eye(5) for k in (1, 2)]
    flat, line = (stats.multivariate_normal(cov=each, seed=0) for each in covariances)
    for m, (true, rival) in enumerate([(flat, line), (line, flat)]):
        means = true.rvs(200_000)
        expected = np.mean(true.logpdf(means) > rival.logpdf(means))
        assert abs(found.chances[m, m] - expected) < 3 * found.se[m, m] < 0.03
