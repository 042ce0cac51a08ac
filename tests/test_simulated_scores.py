"""What makes simulated scores quick, each held to a slower way that needs no trust."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp
from scipy.stats import norm

import tellapart as ta
from tellapart.inference import quick
from tellapart.inference.integration import find_posteriors
from tellapart.learning.histories import Histories
from tellapart.planning.evaluate import fresh_score
from tellapart.population.samples import Samples
from tellapart.reading.design import read_design
from tellapart.responses.likelihood import DensityLikelihood
from tellapart.scoring.estimates import settle
from tellapart.scoring.scorer import prepare
from tellapart.scoring.utilities import UTILITIES
from tellapart.tasks.analysis import Analysis
from tellapart.tasks.selection import Selection


def quick_evidence(likelihood, belief, points):
    rng = np.random.default_rng(points)
    samples = quick.quick_samples(likelihood, belief.prior, belief.nodes, points, rng)
    return quick.evidence_of(samples, len(likelihood))


def evidence_by_sampling(mean, priors, x, level):
    """Of 40 data sets of normal responses with sd 0.1, given as a density."""

    def log_density(y, x, a, b, c, d):
        return norm.logpdf(y, mean(x, a, b, c, d), 0.1)

    def sample(rng, x, a, b, c, d):
        return {"y": rng.normal(mean(x, a, b, c, d), 0.1)}

    task = {"kind": "trials", "response": "density", "measures": ["y"]}
    model = {"use": ta.Density(log_density, sample), "priors": priors}
    study = ta.make_study(task=task, design={"x": {"min": -1, "max": 1}}, models={"m": model})
    design = ta.Design({"x": x, "trials": [1] * len(x)})
    analysis = prepare(study, [design], (0,))
    data = analysis.simulate(0, design, 40, (1,))
    assert analysis.beliefs[0].levels_past(300, level)
    return data.values[0], analysis.outcomes(data, design, level).log_evidence[0]


@pytest.mark.parametrize("least_efficiency", [quick._LEAST_EFFICIENCY, 2])
def test_sampled_evidence_of_a_linear_model_is_the_normal_density(least_efficiency, monkeypatch):
    monkeypatch.setattr(quick, "_LEAST_EFFICIENCY", least_efficiency)
    x = np.linspace(-1, 1, 12)
    y, found = evidence_by_sampling(
        lambda x, a, b, c, d: a + b * x + c * x**2 + d * x**3,
        dict.fromkeys("abcd", "normal(0, 1)"),
        x,
        level=3,
    )
    powers = np.vander(x, 4)
    root = np.linalg.cholesky(powers @ powers.T + 0.01 * np.eye(12))
    exact = norm.logpdf(np.linalg.solve(root, y.T)).sum(axis=0) - np.log(root.diagonal()).sum()
    assert np.abs(found - exact).max() < 0.2
    assert abs((found - exact).mean()) < 0.02


def test_data_that_a_model_rules_out_are_soon_given_up():
    calls = []

    def certain_at_first(lag, a, b):
        calls.append(1)
        return a / (a + lag**b)

    model = {"use": certain_at_first, "priors": {"a": "beta(2, 2)", "b": "beta(2, 2)"}}
    task = {"kind": "trials", "trials": 100}
    study = ta.make_study(task=task, models={"power": {"priors": {"a": 0.5}}, "rival": model})
    design = read_design(study, "lag=0,5")
    analysis = prepare(study, [design], (0,))
    data = analysis.simulate(0, design, 10, (1,))
    likelihood, rival = analysis.outcomes(data, design, 0).likelihoods[1], analysis.beliefs[1]
    calls.clear()
    found = quick_evidence(likelihood, rival, 64)
    assert (found.log_evidence == -np.inf).all()
    assert len(calls) < 50


def test_a_cohort_s_evidence_holds_a_broad_mode_beside_a_higher_thin_one():
    # At late lags an asymptote explains the data for most decay rates, and a slow decay for a few.
    models = {"power_asymptote": {"priors": {"b": "uniform(0, 3)"}}}
    study = ta.make_study(task={"kind": "trials", "trials": 100}, models=models)
    design = read_design(study, "lag=0,150,300,450,600")
    analysis = prepare(study, [design], (0,))
    data = analysis.simulate(0, design, 100, (1,))
    likelihood, belief = analysis.outcomes(data, design, 0).likelihoods[0], analysis.beliefs[0]
    rng = np.random.default_rng(1)
    careful = [each.log_evidence for each in find_posteriors(belief, likelihood, rng, 0.05)]
    (found,) = Samples.quick(belief.prior, likelihood, 256, rng).rounds
    assert np.abs(found.log_evidence - careful).max() < 0.6


@pytest.mark.parametrize("d", [1, "uniform(0.2, 1)"])
def test_a_score_s_evidence_holds_a_broad_mode_beside_a_higher_thin_one(d):
    def levelling(lag, a, b, c, d):
        return a * (c + (1 - c) * (1 + d * lag) ** -b)

    priors = {"a": "uniform(0, 1)", "b": "uniform(0, 3)", "c": "uniform(0, 1)", "d": d}
    models = {"m": {"use": levelling, "priors": priors}}
    lags = {"lag": {"min": 0, "max": 600}}
    study = ta.make_study(task={"kind": "trials", "trials": 2000}, design=lags, models=models)
    design = read_design(study, "lag=0,150,300,450,600")
    analysis = prepare(study, [design], (0,))
    data = analysis.simulate(0, design, 40, (1,))
    likelihood, belief = analysis.outcomes(data, design, 0).likelihoods[0], analysis.beliefs[0]
    careful = find_posteriors(belief, likelihood, np.random.default_rng(1), 0.2)
    found = quick_evidence(likelihood, belief, 256).log_evidence
    assert np.abs(found - [each.log_evidence for each in careful]).max() < 1


def test_samples_keep_their_size_where_every_parameter_has_two_modes():
    def squares(x, a, b, c, d, e, f, g):
        return sum(each**2 * (x == at) for at, each in enumerate([a, b, c, d, e, f, g]))

    model = {"use": squares, "priors": dict.fromkeys("abcdefg", "normal(0, 1)")}
    task = {"kind": "trials", "response": "normal", "sd": 0.1}
    study = ta.make_study(task=task, design={"x": [*range(7)]}, models={"m": model})
    design = read_design(study, {"x": [*range(7)]})
    analysis = prepare(study, [design], (0,))
    likelihood = analysis.outcomes(analysis.simulate(0, design, 60, (1,)), design, 0).likelihoods[0]
    found = Samples.quick(study.models[0].prior, likelihood, 256, np.random.default_rng(1))
    assert found.z.shape == (60, 256, 7)


def test_sampled_evidence_counts_both_signs_of_a_squared_parameter():
    x = np.linspace(-1, 1, 6)
    priors = {"a": "normal(0, 1)", "b": "normal(0, 1)", "c": 0, "d": 0}
    y, found = evidence_by_sampling(lambda x, a, b, *_: a**2 + b * x, priors, x, level=8)
    line = np.linspace(-4, 4, 801)
    log_mass = norm.logpdf(line) + np.log(line[1] - line[0])
    # The points are symmetric about 0, so the two parameters' integrals are separate.
    means, slopes = y.mean(axis=1, keepdims=True), (y @ x / (x @ x))[:, None]
    exact = norm.logpdf(y, means + slopes * x, 0.1).sum(axis=1)
    exact += logsumexp(log_mass - 50 * len(x) * (line**2 - means) ** 2, axis=1)
    exact += logsumexp(log_mass - 50 * (x @ x) * (line - slopes) ** 2, axis=1)
    assert np.abs(found - exact).max() < 0.15


def test_a_search_on_a_part_of_many_trials_gives_the_same_evidence(monkeypatch):
    x = np.linspace(-1, 1, 400)
    priors = {"a": "normal(0, 1)", "b": "normal(0, 1)", "c": 0, "d": 0}
    given = lambda x, a, b, *_: a**2 + b * x, priors, x, 5
    _, abridged = evidence_by_sampling(*given)
    monkeypatch.setattr(DensityLikelihood, "abridgement", 1)
    _, whole = evidence_by_sampling(*given)
    assert 0 < np.abs(abridged - whole).max() < 0.2


def test_broad_posteriors_keep_their_evidence_past_the_shared_nodes():
    study = ta.make_study(task={"kind": "trials"}, models={"prospect": {}})
    gambles = {"gain": np.arange(15, 25), "loss": [-1, -22] * 5, "sure": [8, 0] * 5}
    design = ta.Design(gambles | {"trials": [2] * 10})
    analysis = prepare(study, [design], (0,))
    data = analysis.simulate(0, design, 300, (1,))
    last = next(n for n in range(9) if analysis.beliefs[0].levels_past(60_000, n + 1))
    grid, past = (analysis.outcomes(data, design, n).log_evidence for n in (last, last + 1))
    assert abs((past - grid).mean()) < 0.01


@pytest.mark.parametrize(("long", "level"), [(2000, 3), (50, 0)])
def test_a_learners_sampled_evidence_is_that_on_a_fine_grid(long, level, monkeypatch):
    monkeypatch.setattr("tellapart.learning.likelihood._LONG", long)
    models = {"q_learning_two_rates": {}}
    study = ta.make_study(task={"kind": "bandit", "problems": 4, "trials": 25}, models=models)
    design = read_design(study, "rates=0.3,0.7")
    analysis = prepare(study, [design], (0,))
    data = analysis.simulate(0, design, 100, (1,))
    table = analysis.outcomes(data, design, level)
    nodes = analysis.beliefs[0].nodes(5)
    logs = np.vstack([*table.likelihoods[0].shared(nodes.theta)])
    errors = table.log_evidence[0] - logsumexp(logs + nodes.log_weight, axis=1)
    assert 0 < errors.std() < 0.1
    assert abs(errors.mean()) < 0.03


def test_abridged_histories_keep_each_persons_first_trials_in_their_problems():
    trials = np.arange(10)
    whole = Histories(2, trials, trials, np.array([0, 3, 5, 6, 10]), np.array([0, 2, 2, 4]))
    part = whole.first(np.array([2, 0, 3]))
    assert part.choices.tolist() == [0, 1, 5, 6, 7]
    assert (part.problem_starts.tolist(), part.row_starts.tolist()) == ([0, 2, 3, 5], [0, 1, 1, 3])


def test_remembered_terms_belong_to_their_own_points():
    models = {"prospect": {}}
    study = ta.make_study(task={"kind": "trials"}, models=models)
    theta = study.models[0].prior.draw(20_000, np.random.default_rng(0))
    own = {name: np.tile(values, (2, 1)) for name, values in theta.items()}
    for sure in (1, 1, 2):
        design = ta.Design(
            {"gain": [4, 8, 9], "loss": [-2] * 3, "sure": [sure] * 3, "trials": [9] * 3}
        )
        data = prepare(study, [design], (0,)).simulate(0, design, 2, (1,))
        for likelihood in study.task.likelihoods(study.models, data):
            assert np.allclose(np.vstack([*likelihood.shared(theta)]), likelihood.paired(own))


def test_levels_that_are_mostly_noise_are_left_after_their_first_rows():
    asked = []

    def sample(level, count):
        asked.append((level, count))
        errors = np.random.default_rng(level).normal(0, 0.1 if level < 4 else 0.001, count)
        return np.random.default_rng(99).normal(0.3, 0.15, count) + errors

    scorer = SimpleNamespace(
        is_closed_form=lambda _: False,
        cost=lambda *_: 1e-4,
        usual_error=lambda _: 0.002,
        analysis=SimpleNamespace(generating=[0, 1], roughness=lambda _: 0),
    )
    assert settle(scorer, None, 0.0014, sample)[0] == 4
    assert {count for level, count in asked if level < 4} == {128}


def test_control_variates_keep_the_mean_and_an_honest_error():
    model = {"use": lambda x, slope: slope * x, "priors": {"slope": "normal(0, 1)"}}
    task = {"kind": "trials", "response": "normal", "sd": 0.1}
    study = ta.make_study(task=task, design={"x": {"min": 0, "max": 1}}, models={"m": model})
    design = ta.Design({"x": [1], "trials": [1]})
    utility = UTILITIES["parameter_information"]
    found = [fresh_score(study, utility, design, seed, None) for seed in range(4)]
    errors = [(each.estimate.value - np.log(101) / 2) / each.estimate.se for each in found]
    assert np.abs(errors).max() < 3.5
    # A row's own sd is 0.7.
    assert max(each.sample.std() for each in found) < 0.2


def test_among_few_designs_the_search_finds_the_best():
    model = {"use": lambda x, b: b * np.sin(x), "priors": {"b": "normal(0, 1)"}}
    task = {"kind": "trials", "response": "normal", "sd": 1, "points": 2}
    study = ta.make_study(task=task, design={"x": [0, 1.5, 3, 4, 6, 7]}, models={"m": model})
    assert ta.design(study, seed=1).design["x"].tolist() == [1.5, 1.5]


@pytest.mark.parametrize(
    ("points", "variables", "is_listed"), [(30, 3, True), (4, 3, False), (30, 12, False)]
)
def test_many_points_are_chosen_row_by_row_if_they_can_be_listed(points, variables, is_listed):
    names = "abcdefghijkl"[:variables]
    chance = eval(f"lambda p, {', '.join(names)}: p * {' * '.join(names)}")
    study = ta.make_study(
        task={"kind": "trials", "points": points},
        design={name: {"min": 0, "max": 1} for name in names},
        models={"m": {"use": chance, "priors": {"p": "beta(2, 2)"}}},
    )
    assert isinstance(study.task.spaces(study.models)[0], Selection) == is_listed


RIDGE = {
    "use": lambda x, a, b, c, d: np.select([x == 0, x == 1], [a * b, c], d),
    "priors": {"a": "uniform(0, 1)", "b": "lognormal(0, 1)"} | dict.fromkeys("cd", "normal(0, 1)"),
}


def test_what_is_learned_about_parameters_on_a_thin_curved_ridge():
    sd = 0.02
    task = {"kind": "trials", "response": "normal", "sd": sd}
    study = ta.make_study(task=task, design={"x": [0, 1, 2]}, models={"m": RIDGE})
    # The product's density, blurred by the noise, gives the entropy of the first response.
    products, step = np.linspace(1e-3, 400, 200_000, retstep=True)
    chances = np.exp(0.5) * stats.norm.sf(np.log(products) + 1) * step
    chances = np.convolve(chances, stats.norm(0, sd).pdf(np.arange(-60, 61) * step) * step)
    first = stats.entropy(chances) + np.log(step) - stats.norm(0, sd).entropy()
    found = ta.evaluate(study, "x=0,1,2", seed=1)
    assert found.value == pytest.approx(first + np.log1p(sd**-2), abs=3 * found.se)


def test_a_cohort_s_samples_cover_a_thin_curved_ridge():
    task = {"kind": "trials", "response": "normal", "sd": 0.02}
    study = ta.make_study(task=task, design={"x": [0, 1, 2]}, models={"m": RIDGE})
    design, rng = read_design(study, "x=0,1,2"), np.random.default_rng(0)
    analysis = Analysis.for_designs(study.task, study.models, [design]).piloted(design, 0.02)
    (belief,) = analysis.beliefs
    theta = {name: np.full(100, 0.8) for name in "abcd"}
    data = study.task.simulate(belief.model, design, theta, 100, rng)
    (likelihood,) = study.task.likelihoods(study.models, data)
    found = Samples.quick(belief.prior, likelihood, 256, rng, belief.starts).rounds[0].log_evidence
    truth = np.log(np.exp(0.5) * stats.norm.sf(np.log(0.64) + 1)) + 2 * stats.norm.logpdf(0.8)
    assert found.mean() == pytest.approx(truth, abs=0.05)
