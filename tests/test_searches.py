from itertools import combinations_with_replacement
from types import SimpleNamespace

import numpy as np
import pytest
from studies import CAVAGNARO, bandit, empirical, retention

import tellapart as ta
from tellapart.search.bayesian import bayesian_optimisation
from tellapart.search.diagnostics import geweke_z, r_hat

WSLS_PAIR, GREEDY_PAIR = empirical("wsls", "extended_wsls"), empirical("wsls", "epsilon_greedy")
SEARCHES = "auto", "grid", "mcmc", "smc", "transdimensional"


def has_note(result, words):
    return any(words in note for note in result.notes)


@pytest.mark.parametrize("search", SEARCHES)
def test_every_search_finds_the_best_listed_lags(search):
    lags = [0, 1, 3, 10, 30, 100]
    study = retention(CAVAGNARO, lag=lags, points=2, trials=5)
    values = [
        ta.evaluate(study, {"lag": two}).value for two in combinations_with_replacement(lags, 2)
    ]
    assert ta.design(study, search=search, seed=1).value == pytest.approx(max(values), abs=1e-4)


@pytest.mark.parametrize("search", SEARCHES)
def test_every_search_improves_a_simulated_bandit_session(search):
    study = bandit(GREEDY_PAIR, trials=15, problems=3)
    best = ta.design(study, search=search, effort=0.3, seed=1)
    assert best.method == "simulation"
    assert all(0 < each.gain.se < each.gain.value / 5 for each in best.baselines)
    assert best.value > ta.evaluate(study, "rates=0.23,0.23", seed=2).value - 0.006


def test_auto_reaches_the_references_best_rates(reference):
    """Every study and every utility is tried, but not every pair of them."""
    cases = [case for case in reference["one_problem"].values() if "priors" in case]
    for turn, case in enumerate(cases):
        utility, best = list(case["best"].items())[turn % len(case["best"])]
        found = ta.design(bandit(case["priors"], trials=15), utility=utility, seed=1)
        assert found.value >= best["value"] * (1 - 1e-4)


def test_mcmc_samples_the_references_good_designs(reference):
    case = reference["one_problem"]["figure_4_left"]
    found, good = (
        ta.design(bandit(case["priors"], trials=15), search="mcmc", seed=1),
        case["good_designs"],
    )
    rates = np.array([[each["rate_1"][0], each["rate_2"][0]] for each in found.samples])
    assert rates.mean(axis=0) == pytest.approx(good["mean"], abs=0.03)
    assert rates.std(axis=0) == pytest.approx(good["sd"], abs=0.03)
    assert np.corrcoef(rates.T)[0, 1] == pytest.approx(good["correlation"], abs=0.1)
    assert found.diagnostics["r_hat"] < 1.02
    assert found.session in found.samples


@pytest.mark.parametrize(
    ("search", "name", "priors"),
    [
        ("auto", "retention_uniform", None),
        ("auto", "retention_cavagnaro", CAVAGNARO),
        ("smc", "retention_cavagnaro", CAVAGNARO),
    ],
)
def test_searches_reach_the_references_best_lags(reference, search, name, priors):
    best = reference[name]["best"]
    study = retention(priors, {"min": 0, "max": best["longest"]}, points=3, trials=10)
    assert ta.design(study, search=search, effort=0.5, seed=5).value > 0.995 * best["information"]


def test_a_range_over_many_orders_of_magnitude_needs_no_hint():
    narrow, wide = (
        ta.design(retention(lag={"min": 0, "max": top}, points=3, trials=6), seed=1).value
        for top in (600, 1e8)
    )
    assert wide > 0.998 * narrow


def test_the_atkinson_fedorov_design_is_found_under_wide_priors():
    models = {
        "truth": {"use": lambda x: 4.5 - 1.5 * np.exp(x) - 2 * np.exp(-x), "probability": 1},
        "quadratic": {
            "use": lambda x, a, b, c: a + b * x + c * x**2,
            "priors": dict.fromkeys("abc", "uniform(-20, 20)"),
        },
    }
    task = {"kind": "trials", "response": "normal", "sd": 0.001, "budget": 1000}
    study = ta.make_study(task=task, design={"x": {"min": -1, "max": 1}}, models=models)
    best = ta.design(study, utility="sse", effort=0.2, seed=1)
    assert best.design["x"] == pytest.approx([-1, -0.669, 0.144, 0.957], abs=0.01)
    assert best.design["trials"] / 1000 == pytest.approx([0.253, 0.428, 0.247, 0.072], abs=0.01)
    assert best.value == pytest.approx(1.087e-3, rel=0.002)


def test_steps_gaps_constraints_and_rules_hold():
    lag = {"min": 1, "max": 90, "step": 2, "gap": 9}
    design = {"lag": lag, "constraint": "lag < 70", "rule": lambda lag: lag.sum() <= 60}
    task, models = {"kind": "trials", "points": 3, "trials": 4}, {"power": {}, "exponential": {}}
    lags = ta.design(ta.make_study(task=task, design=design, models=models), seed=1).design["lag"]
    assert (lags % 2 == 1).all()
    assert np.diff(lags).min() >= 9
    assert lags.sum() <= 60
    with pytest.raises(ta.TellapartError, match="meets the constraints"):
        ta.design(
            ta.make_study(task=task, design=design | {"constraint": "lag < 0"}, models=models)
        )


@pytest.fixture(scope="module")
def simple():
    return ta.design(bandit(GREEDY_PAIR, trials=10, problems=3), effort=0.3, seed=1)


@pytest.mark.parametrize(
    ("design", "task"),
    [
        ({"vary": "problem"}, {"trials": 10, "problems": 3}),
        ({"arms": [2, 3]}, {"trials": 10, "problems": 3}),
        ({}, {"budget": 30}),
    ],
)
def test_a_richer_space_is_no_worse_than_one_that_it_contains(simple, design, task):
    rich = ta.design(bandit(GREEDY_PAIR, design, **task), effort=0.3, seed=1)
    assert rich.design.total_trials == 30
    assert rich.value > simple.value - 3 * np.hypot(rich.se, simple.se)


def test_the_best_environment_beats_the_usual_one():
    best = ta.design(bandit(GREEDY_PAIR, {"vary": "environment"}, trials=8), seed=1)
    fixed = ta.design(bandit(GREEDY_PAIR, trials=8), seed=1)
    assert 0.98 * fixed.value < best.value <= fixed.value
    assert best.baselines[0].gain.value > 0.005


def test_a_seed_gives_one_result_and_the_score_is_on_fresh_numbers():
    study = bandit(GREEDY_PAIR, trials=15, problems=3)
    first, again = (ta.design(study, effort=0.1, seed=3) for _ in range(2))
    assert first.to_dict() == again.to_dict()
    assert first.value == ta.evaluate(study, first.design, seed=3).value


def test_results_say_what_limits_them():
    bounded = ta.design(bandit(WSLS_PAIR, {"rates": {"min": 0.1, "max": 0.9}}, trials=15))
    assert bounded.design.rows() == [{"rate_1": 0.1, "rate_2": 0.9, "trials": 15}]
    assert [note for note in bounded.notes if "bound" in note and "rate 0.1, rate 0.9" in note]
    assert ta.design(bandit(WSLS_PAIR, trials=15)).notes == []
    assert has_note(ta.design(bandit({"wsls": {}, "extended_wsls": {}}, trials=15)), "negligible")
    opposed = {
        "a": {"use": "wsls", "priors": {"gamma": 0.95}},
        "b": {"use": "wsls", "priors": {"gamma": 0.05}},
    }
    plain = ta.design(ta.make_study(task={"kind": "bandit", "trials": 15}, models=opposed))
    assert has_note(plain, "flat")
    assert has_note(plain, "ceiling")


def test_diagnostics_tell_mixed_chains_from_stuck_ones():
    draws = np.random.default_rng(0).normal(size=(2000, 4))
    assert r_hat(draws[..., None]) < 1.01 < 1.1 < r_hat((draws + np.arange(4))[..., None])
    # ArviZ gives this for these draws, of which one chain is five times wider.
    assert r_hat((draws * [1, 1, 1, 5])[..., None]) == pytest.approx(1.2522, abs=1e-3)
    assert np.abs(geweke_z(draws)).max() < 3
    assert np.abs(geweke_z(draws + (np.arange(2000) < 200)[:, None])).min() > 5


@pytest.mark.parametrize("top", [(0.75, 20), (0.95, 5)])
def test_bayesian_optimisation_finds_a_hill_that_each_batch_of_scores_hides(top):
    task = {"kind": "sequence", "schedule": "reversal"}
    study = ta.make_study(task=task, models={"q_learning": {}})
    (space,) = study.task.spaces(study.models)
    rng = np.random.default_rng(0)

    def loss(design):
        return ((design["good"][0] - top[0]) / 0.4) ** 2 + ((design["every"][0] - top[1]) / 55) ** 2

    def sample(designs, rows):
        noise = rng.normal(0, 1, rows) + rng.normal(0, 0.5, (len(designs), rows))
        return noise - np.array([*map(loss, designs)])[:, None]

    objective = SimpleNamespace(
        generator=lambda: rng, sample=sample, rows=lambda share, count: int(3000 * share / count)
    )
    assert loss(space.decode(bayesian_optimisation(objective, space, [], 1))) < 0.025
