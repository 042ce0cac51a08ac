"""Real data's evidence against closed forms and brute force, with errors that must be honest."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import betaln, k0, logsumexp

import tellapart as ta
from tellapart.core.randomness import even_points
from tellapart.inference.importance import adapted, sample, sample_densely
from tellapart.inference.mixture import Mixture
from tellapart.inference.nested import sample_islands
from tellapart.inference.ridges import allowing_for_ridges
from tellapart.planning.people import gather, posteriors_of

X = np.linspace(-1, 1, 12)
NORMAL = "normal(0, 1)"


def polynomial(x, a, b=0, c=0, d=0, e=0, f=0):
    return a + x * (b + x * (c + x * (d + x * (e + x * f))))


def gathered(model, responses, x=X, task=None, **columns):
    study = ta.make_study(
        task={"kind": "trials"} | (task or {}),
        design={"x": {"min": x.min(), "max": x.max() + 1}},
        models={"m": model},
    )
    people = np.arange(len(responses)).repeat(len(x))
    rows = {"participant": people, "x": np.resize(x, len(people)), "response": np.ravel(responses)}
    return study, gather(study, ta.read_data(study, pd.DataFrame(rows | columns)), "this test")


def evidence(*arguments, **options):
    found = posteriors_of(*gathered(*arguments, **options), 0, (0,))
    return np.array([(each.log_evidence, each.error) for each in found]).T


def assert_honest(found, truth, within=0.02):
    value, error = found
    assert np.all(np.abs(value - truth) < 4 * error + 2e-4)
    assert np.all(error <= within / 2)


def normal(sd):
    return {"response": "normal", "sd": sd}


@pytest.mark.parametrize("parameters", [1, 2, 3, 6])
@pytest.mark.parametrize(("sd", "centre"), [(1, 0), (0.002, 0), (0.05, 8)])
def test_linear_models_with_broad_narrow_and_unexpected_posteriors(parameters, sd, centre):
    rng, powers = np.random.default_rng(parameters), X[:, None] ** np.arange(parameters)
    y = rng.normal(centre, 1, (2, parameters)) @ powers.T + rng.normal(0, sd, (2, len(X)))
    truth = stats.multivariate_normal(cov=powers @ powers.T + sd**2 * np.eye(len(X))).logpdf(y)
    model = {"use": polynomial, "priors": dict.fromkeys("abcdef"[:parameters], NORMAL)}
    assert_honest(evidence(model, y, task=normal(sd)), truth)


def ridge(sd, branches, extra=0):
    """A model whose slope is a product, a person's responses, and their true log evidence."""
    y = 0.7 * X + np.random.default_rng(0).normal(0, sd, len(X))
    slopes, step = np.linspace(0.7 - 4 * sd, 0.7 + 4 * sd, 401, retstep=True)
    priors = {"a": NORMAL, "b": NORMAL}
    density = k0(slopes) / np.pi
    if branches == 1:
        priors = {"a": "uniform(0, 1)", "b": "lognormal(0, 1)"}
        density = np.exp(0.5) * stats.norm.sf(np.log(slopes) + 1)
    powers = X[:, None] ** (2 * np.arange(extra))
    noise = stats.multivariate_normal(cov=powers @ powers.T + sd**2 * np.eye(len(X)))
    truth = logsumexp(noise.logpdf(y - slopes[:, None] * X) + np.log(density * step))
    model = {
        "use": lambda x, a, b, c=0, d=0, e=0: a * b * x + c + d * x**2 + e * x**4,
        "priors": priors | dict.fromkeys("cde"[:extra], NORMAL),
    }
    return model, y, truth


@pytest.mark.parametrize(("sd", "branches", "extra"), [(0.0005, 1, 0), (0.02, 1, 2), (0.1, 2, 3)])
def test_the_ends_of_a_thin_curved_ridge_are_counted(sd, branches, extra):
    model, y, truth = ridge(sd, branches, extra)
    found = evidence(model, [y] * 8, task=normal(sd))
    assert_honest(found, truth, within=0.03)
    # Each scatters by up to 0.005, so this is about three errors of their mean.
    assert abs(found[0].mean() - truth) < 0.005


def test_the_error_on_a_slight_bend_allows_for_what_a_sample_can_lack():
    model, y, truth = ridge(0.14, branches=1, extra=2)
    value, error = evidence(model, [y] * 100, task=normal(0.14))
    assert np.sqrt(np.mean((value - truth) ** 2)) < 1.3 * np.sqrt(np.mean(error**2))
    assert 0.005 < error.min() <= error.max() <= 0.01


def test_nested_sampling_does_not_overstate_the_evidence_of_five_parameters():
    model, y, truth = ridge(0.02, branches=2, extra=3)
    study, people = gathered(model, [y], task=normal(0.02))
    rng, prior = np.random.default_rng(0), study.models[0].prior
    runs = [sample_islands(people.likelihoods[0], prior, rng) for _ in range(4)]
    assert np.mean([each.log_evidence for each in runs]) == pytest.approx(truth, abs=0.17)


def test_one_lucky_point_of_a_dense_sample_does_not_overrule_the_rest(monkeypatch):
    model, y, truth = ridge(0.02, branches=1, extra=2)

    def lucky(*arguments):
        for rough in sample_densely(*arguments):
            log_weight = rough.log_weight.copy()
            log_weight[log_weight.argmax()] = truth + 5
            yield replace(rough, log_weight=log_weight)

    monkeypatch.setattr("tellapart.inference.integration._SEARCHES", ())
    monkeypatch.setattr("tellapart.inference.integration.sample_densely", lucky)
    assert_honest(evidence(model, [y], task=normal(0.02)), truth)


def test_a_thin_mode_beside_a_broad_one_survives_the_search_for_a_ridge_s_ends():
    def curve(x, a, b):
        return np.minimum(1e7 * np.hypot(a - 1, b), np.sqrt(64 + (4 * a + 4) ** 2)) + 0 * x

    model = {"use": curve, "priors": dict.fromkeys("ab", NORMAL)}
    thin = stats.norm.logpdf([1, 0]).sum() + np.log(np.sqrt(2 * np.pi) * 1e-14)
    broad = -32 + stats.norm(0, np.sqrt(17)).logpdf(4)
    study, people = gathered(model, [[0.0]], np.zeros(1), normal(1))
    rng, prior, likelihood = np.random.default_rng(0), study.models[0].prior, people.likelihoods[0]
    roots = np.array([[1e-7 * np.eye(2), np.diag([0.25, 1])]])
    (both,) = sample(likelihood, prior, Mixture.of(np.array([[[1, 0], [-1, 0]]]), roots), 8000, rng)
    found = allowing_for_ridges(both, likelihood, prior, rng, 0.01)
    assert_honest((found.log_evidence, found.error), np.logaddexp(thin, broad), within=0.05)


def test_eight_narrow_modes_of_unequal_weight():
    y, (grid, step) = np.array([0.5, 1.0, 2.0]), np.linspace(-2, 2, 40_001, retstep=True)
    each = stats.norm(grid**2, 0.01).logpdf(y[:, None]) + stats.norm(0.3).logpdf(grid)
    model = {
        "use": lambda x, a, b, c: ((x == 0) * a + (x == 1) * b + (x == 2) * c) ** 2,
        "priors": dict.fromkeys("abc", "normal(0.3, 1)"),
    }
    truth = logsumexp(each + np.log(step), axis=1).sum()
    assert_honest(evidence(model, [y], np.arange(3.0), normal(0.01)), truth)


def test_proposals_that_all_reach_a_wrong_thin_mode_are_overruled(monkeypatch):
    def mirrored(*arguments):
        proposal = adapted(*arguments)
        proposal.centre[..., 0] = -4 - abs(proposal.centre[..., 0] + 4)
        return proposal

    monkeypatch.setattr("tellapart.inference.integration.adapted", mirrored)
    model = {
        "use": lambda x, a, b, c, d: np.select([x == 0, x == 1, x == 2], [abs(a), b, c], d),
        "priors": {"a": "normal(2, 0.5)"} | dict.fromkeys("bcd", NORMAL),
    }
    truth = stats.norm([2, 0, 0, 0], [0.5, 1, 1, 1]).logpdf([2, 0, 0, 0]).sum()
    assert_honest(evidence(model, [[2.0, 0, 0, 0]], np.arange(4.0), normal(0.001)), truth, 0.1)


BASKETS = np.array(
    [
        [0.81, 99.84, 0.56, 1.07, 99.6, 0.05],
        [0.28, 100, 0.08, 0.01, 100, 0.18],
        [71.28, 5.82, 0.03, 74.7, 2.8, 0.01],
        [54.7, 16.2, 0.15, 54.6, 16.2, 0.01],
        [100, 0.03, 0.06, 100, 0.7, 0.01],
        [100, 0.01, 12, 100, 0.18, 12],
        [88.72, 0.01, 0.12, 61.57, 0.1, 0.4],
        [100, 0.01, 0.34, 100, 0.23, 0.01],
        [1.99, 100, 0.07, 0.01, 99.96, 0.17],
        [100, 0.01, 0.32, 100, 0.24, 0.01],
    ]
)
"""Pairs of baskets of three goods, as a session chose them."""


def preference(x, rho, first, second, log_u):
    goods = np.moveaxis(BASKETS[x.astype(int) % len(BASKETS)], -1, 0)
    weights = first, (1 - first) * second, (1 - first) * (1 - second)
    a, b = (
        sum(w * good**rho for w, good in zip(weights, basket, strict=True)) ** (1 / rho)
        for basket in (goods[:3], goods[3:])
    )
    distance = np.linalg.norm(goods[:3] - goods[3:], axis=0)
    return np.exp(log_u) * (a - b), 0.005 * np.exp(log_u) * (1 + distance)


def test_a_nearly_noiseless_model_whose_prior_slopes_towards_a_far_worse_mode():
    x, truth = np.arange(10.0), np.array([0.15, 0.85, 0.98, 0.35])
    y, sd = preference(x, *truth)
    slopes = np.array([preference(x, *(truth + move))[0] - y for move in 1e-8 * np.eye(4)]) / 1e-8
    # The posterior is so narrow that Laplace's approximation all but holds.
    log_volume = -np.linalg.slogdet((slopes / sd) @ (slopes / sd).T / (2 * np.pi))[1] / 2
    peak = stats.norm(0, sd).logpdf(0).sum() + stats.norm(1, 3).logpdf(0.35) - np.log(0.99)
    priors = {"rho": "uniform(0.01, 1)", "log_u": "normal(1, 3)"}
    priors |= dict.fromkeys(["first", "second"], "uniform(0, 1)")
    (value,), (error,) = evidence(
        {"use": preference, "priors": priors}, [y], x, {"response": "normal"}
    )
    assert value == pytest.approx(peak + log_volume, abs=0.05)
    assert error <= 0.01


def test_a_broad_mode_of_a_nearly_noiseless_model_is_checked_too(monkeypatch):
    def on_the_plateau(*arguments):
        proposal = adapted(*arguments)
        proposal.centre[:] = [-1.5, 0, 0, 0]
        proposal.root[:] = np.diag([0.4, 1, 1, 1])
        return proposal

    def curve(x, a, b, c, d):
        return np.minimum(1e6 * abs(a - 1.5), 8 + 1e6 * np.maximum(a + 1, 0)) + x * b * c * d

    monkeypatch.setattr("tellapart.inference.integration.adapted", on_the_plateau)
    model = {"use": curve, "priors": dict.fromkeys("abcd", NORMAL)}
    truth = stats.norm.logpdf(1.5) - np.log(1e6)
    assert_honest(evidence(model, [[0.0]], np.zeros(1), normal(1)), truth)


@pytest.mark.parametrize("offsets", [(-0.5) ** np.arange(2, 32), np.linspace(-1e-3, 1e-3, 30)])
def test_a_narrow_peak_on_a_broad_base_after_thirty_trials_near_a_step(offsets):
    x = 1 / 3 + offsets
    edges = np.unique([0, *x, 1])
    wrong = ((x > edges[:-1, None]) != (x > 1 / 3)).sum(axis=1)
    each = betaln(wrong + 1, 31 - wrong) + stats.beta.logcdf(0.5, wrong + 1, 31 - wrong)
    model = {
        "use": lambda x, threshold, slip: np.where(x > threshold, 1 - slip, slip),
        "priors": {"threshold": "uniform(0, 1)", "slip": "uniform(0, 0.5)"},
    }
    truth = logsumexp(each + np.log(2 * np.diff(edges)))
    assert_honest(evidence(model, [1 * (x > 1 / 3)], x), truth, within=0.1)


def test_a_best_mode_that_is_one_of_very_many_is_not_claimed_to_be_known(monkeypatch):
    monkeypatch.setattr("tellapart.inference.nested._MOVES", 2)
    monkeypatch.setattr("tellapart.inference.integration._MOST_POINTS", 2048)
    x = np.sqrt(np.arange(2.0, 10))
    model = {"use": lambda x, a, b: np.sin(a * x) + np.sin(b / x)}
    model["priors"] = dict.fromkeys("ab", "uniform(0, 3000)")
    (value,), (error,) = evidence(model, [model["use"](x, 1234, 2345)], x, normal(0.001))
    assert value > 0 or error > 0.5


def test_long_lags_against_a_fine_grid():
    lag, correct = np.array([0.0, 10, 100, 600]), np.array([[90, 85, 60, 12], [99, 3, 0, 0]])
    a, edges = (np.arange(400) + 0.5) / 400, np.append(0, np.geomspace(1e-5, 3, 1500))
    p = (a[:, None, None] * np.exp(-(edges[1:] + edges[:-1])[:, None] / 2 * lag)).clip(1e-300)
    logs = np.log(p) @ correct.T + np.log1p(-p) @ (100 - correct.T)
    truth = logsumexp(logs + np.log(np.diff(edges) / 3 / 400)[:, None], axis=(0, 1))
    priors = {"a": "uniform(0, 1)", "b": "uniform(0, 3)"}
    model = {"use": lambda x, a, b: a * np.exp(-b * x), "priors": priors}
    value, error = evidence(model, correct, lag, n=100)
    assert value == pytest.approx(truth, abs=0.01)
    assert error.max() < 0.01


@pytest.mark.parametrize("trials", [10, 100_000])
def test_a_constraint(trials):
    # The sum of two uniform parameters, cut at 1, has density 2s.
    priors = dict.fromkeys("ab", "uniform(0, 1)")
    model = {"use": lambda a, b: a + b, "priors": priors, "constraint": "a + b <= 1"}
    hits = np.array([trials * 7 // 10, trials])
    truth = np.log(2) + betaln(hits + 2, trials - hits + 1)
    assert_honest(evidence(model, hits[:, None], np.zeros(1), n=trials), truth, within=0.1)


def test_a_constraint_that_is_undefined_in_places_treats_each_point_on_its_own():
    model = {"use": lambda a, b: a * b, "priors": dict.fromkeys("ab", "uniform(0, 1)")}
    models = {"m": model | {"constraint": "b < sqrt(a - 0.2)"}}
    study = ta.make_study(task={"kind": "trials"}, design={"x": [0]}, models=models)
    theta, tilt = study.models[0].prior.from_normal(np.array([[0.0, 0.0], [-3.0, 0.0]]))
    assert theta["b"][0] == pytest.approx(0.3**0.5 / 2)
    assert np.exp(tilt) == pytest.approx([0.3**0.5 / (2 / 3 * 0.8**1.5), 0], rel=0.002)


def test_the_error_of_a_small_constraint_is_counted():
    # A ball of radius r holds pi^2 r^4 / 32 of the unit cube's corner, and these data say nothing.
    priors = dict.fromkeys("abcd", "uniform(0, 1)")
    ball = "a**2 + b**2 + c**2 + d**2 < 0.0674"
    model = {"use": lambda a, b, c, d: 0.5 + 0 * a, "priors": priors, "constraint": ball}
    assert_honest(evidence(model, [[1]], np.zeros(1)), np.log(0.5), within=0.1)


@pytest.mark.parametrize("axes", [2, 3, 4, 5, 8, 20])
def test_even_points_line_up_in_no_pair_of_axes(axes):
    z = stats.norm.ppf(even_points(2**15, axes))
    assert z.T @ z / len(z) == pytest.approx(np.eye(axes), abs=0.005 if axes < 16 else 0.02)


def test_samples_and_whole_numbers_are_summed():
    rng = np.random.default_rng(1)
    draws, y = rng.normal(size=300), 0.2 + 3 * X + rng.normal(0, 0.3, len(X))
    means = draws[:, None, None] + np.arange(1, 8)[:, None] * X
    truth = logsumexp(stats.norm(means, 0.3).logpdf(y).sum(axis=-1)) - np.log(300 * 7)
    model = {"use": lambda x, a, b: a + b * x, "priors": {"b": "integers(1, 7)"}}
    value, error = evidence(model | {"samples": {"a": draws}}, [y], task=normal(0.3))
    assert (value[0], error[0]) == pytest.approx((truth, 0), abs=1e-6)
