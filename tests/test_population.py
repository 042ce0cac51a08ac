"""The population model against brute force, and on groups that break the ideal."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax
from studies import bandit, retention

import tellapart as ta
from tellapart.planning.people import gather, posteriors_of, samples_of
from tellapart.population.chains import Chains, table_of
from tellapart.population.fitting import effective_draws, fit_population
from tellapart.population.references import Whereabouts
from tellapart.population.samples import Normal, Round, Samples
from tellapart.population.shares import fewest_decisive

NORMAL = "normal(0, 1)"


def fitted(models, y, sd, terms=None):
    """From each person's normal measurements [people, 2] at x = 0 and 1."""
    task = {"kind": "trials", "response": "normal", "sd": sd}
    study = ta.make_study(task=task, design={"x": [0, 1]}, models=models)
    rows = {
        "participant": np.arange(y.size) // 2,
        "x": np.arange(y.size) % 2,
        "response": y.ravel(),
    }
    people = gather(study, ta.read_data(study, pd.DataFrame(rows)), "this test")
    samples = [
        samples_of(model, people.likelihoods[m], posteriors_of(study, people, m, (0,)), (1, m))
        for m, model in enumerate(study.models)
    ]
    return fit_population(samples, (2,), terms)


def hyperprior(count, rng):
    """Draws of two means, two sds and a correlation."""
    sd = rng.lognormal(np.log(0.7), 0.6, (2, count, 1))
    return rng.normal(size=(2, count, 1)), sd, np.tanh(rng.normal(0, 0.55, (count, 1)))


def log_bivariate(y, mean, variance, covariance):
    """[draws, people]"""
    a, b = y.T[:, None] - mean
    determinant = variance[0] * variance[1] - covariance**2
    distance = (variance[1] * a**2 - 2 * covariance * a * b + variance[0] * b**2) / determinant
    return -distance / 2 - np.log(2 * np.pi) - np.log(determinant) / 2


def assert_shares(found, log_likelihood, rng):
    """Against draws of everything from its prior, with log likelihoods [models, draws, people]."""
    models = len(log_likelihood)
    shares = rng.dirichlet(np.ones(models), log_likelihood.shape[1])
    log_weight = logsumexp(log_likelihood + np.log(shares.T[..., None]), axis=0).sum(axis=1)
    equal = logsumexp(log_likelihood - np.log(models), axis=0).sum(axis=1)
    weight = softmax(log_weight)
    risk = softmax([logsumexp(equal), logsumexp(log_weight)])[0]
    assert 1 / (weight @ weight) > 1500
    assert found.mean == pytest.approx(weight @ shares, abs=0.025)
    assert found.exceedance == pytest.approx(np.bincount(shares.argmax(axis=1), weight), abs=0.04)
    assert found.omnibus_risk == pytest.approx(risk, abs=0.03)


def test_shares_from_fixed_evidence_against_brute_force():
    rng = np.random.default_rng(0)
    log_evidence = rng.normal(size=(3, 24)) + 1.5 * np.eye(3)[:, [0] * 16 + [1] * 6 + [2] * 2]
    found = fit_population([Samples.of_evidence(each) for each in log_evidence], (0,)).shares
    assert_shares(found, np.broadcast_to(log_evidence[:, None], (3, 50_000, 24)), rng)


def test_shares_of_nested_models_against_brute_force():
    rng = np.random.default_rng(1)
    y = rng.normal(0.5, 0.6, (8, 1)) + rng.normal(0, 0.5, (8, 2))
    models = {
        "same": {"use": lambda x, a: a + 0 * x, "priors": {"a": NORMAL}},
        "two": {"use": lambda x, a, b: a + x * (b - a), "priors": {"a": NORMAL, "b": NORMAL}},
    }
    mean, sd, _ = hyperprior(200_000, rng)
    same = log_bivariate(y, mean[[0, 0]], sd[[0, 0]] ** 2 + 0.25, sd[0] ** 2)
    mean, sd, r = hyperprior(200_000, rng)
    two = log_bivariate(y, mean, sd**2 + 0.25, r * sd[0] * sd[1])
    assert_shares(fitted(models, y, 0.5).shares, np.array([same, two]), rng)


@pytest.mark.parametrize("constraint", [None, "a + b < 0.5"])
def test_a_group_distribution_against_brute_force(constraint):
    rng = np.random.default_rng(2)
    theta = rng.multivariate_normal([0.5, -0.3], [[1, 0.6], [0.6, 0.6]], 40)
    y = theta[theta.sum(axis=1) < 0.45][:7] + rng.normal(0, 0.02, (7, 2))
    model = {"use": lambda x, a, b: a + x * (b - a), "priors": {"a": NORMAL, "b": NORMAL}}
    draws = fitted({"m": model | {"constraint": constraint}}, y, 0.02).draws
    mean, sd, r = hyperprior(600_000, rng)
    log_weight = log_bivariate(y, mean, sd**2 + 0.02**2, r * sd[0] * sd[1]).sum(axis=1)
    if constraint:
        spread = np.sqrt((sd**2).sum(axis=0) + 2 * r * sd[0] * sd[1])
        log_weight -= len(y) * stats.norm(mean.sum(axis=0), spread).logcdf(0.5)[:, 0]
    expected = np.vstack([mean[..., 0], sd[..., 0], r.T]) @ softmax(log_weight)
    parts = draws.coefficients, draws.sd, draws.root[..., 1, 0] / draws.sd[..., 1]
    found = np.concatenate([each.mean(axis=(0, 1)).ravel() for each in parts])
    assert found == pytest.approx(expected, abs=0.06)


def standard_prior(use, names):
    model = {"use": use, "priors": dict.fromkeys(names, NORMAL)}
    task = {"kind": "trials", "response": "normal", "sd": 1}
    return ta.make_study(task=task, design={"x": [0]}, models={"m": model}).models[0].prior


def test_a_model_with_no_members_draws_its_group_from_the_hyperprior():
    stated = Normal(np.zeros(4), np.eye(4))
    prior = standard_prior(lambda x, a, b, c, d: x + a + b + c + d, "abcd")
    nobody = Round.of_draws(stated, np.full(2, -1e4), np.zeros((2, 1, 4)))
    samples = [Samples(prior, None, (nobody,)), Samples.of_evidence(np.zeros(2))]
    draws = Chains(table_of(samples, np.ones((1, 2))), 4, np.random.default_rng(0)).draw(4000, 10)
    root = draws.root[..., 0, :, :].reshape(-1, 4, 4)
    lengths = np.sqrt(np.cumsum(root[..., ::-1] ** 2, axis=2))[..., ::-1]
    j, k = np.tril_indices(4, -1)
    fisher_z = np.arctanh(root[:, j, k] / lengths[:, j, k])
    means = draws.coefficients[..., 0, 0, :].reshape(-1, 4)
    standard = np.hstack([means, np.log(lengths[..., 0] / 0.7) / 0.6, fisher_z / 0.55])
    assert standard.mean(axis=0) == pytest.approx(0, abs=0.05)
    assert np.cov(standard.T) == pytest.approx(np.eye(14), abs=0.07)


def test_rounds_of_samples_that_differ_do_not_bias_the_group():
    """People with flat likelihoods leave the hyperprior as it is, however they were sampled."""
    rng = np.random.default_rng(0)
    quantiles = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    z = rng.permuted(np.tile(quantiles, (30, 1)), axis=1)[..., None]
    rounds = [
        Round.of_draws(Normal(np.zeros(1), np.eye(1) * sd**2), np.zeros(30), sd * z)
        for sd in (0.7, 3)
    ]
    prior = standard_prior(lambda x, a: x + a, "a")
    table = table_of([Samples(prior, None, tuple(rounds))], np.ones((1, 30)))
    draws = Chains(table, 4, rng).draw(2000, 60)
    assert np.log(draws.sd / 0.7).mean() == pytest.approx(0, abs=0.04)
    assert draws.coefficients.std() == pytest.approx(1, abs=0.06)


def test_a_tight_group_far_from_its_priors_with_an_effect():
    rng = np.random.default_rng(3)
    group = np.arange(150) % 2 - 0.5
    theta = rng.normal([4, -3], 0.3, (150, 2)) + np.outer(group, [0.4, 0])
    y = theta + rng.normal(0, 0.3, theta.shape)
    model = {"use": lambda x, a, b: a + x * (b - a), "priors": {"a": NORMAL, "b": NORMAL}}
    found = fitted({"m": model}, y, 0.3, group[None])
    least_squares = np.linalg.lstsq(np.column_stack([group**0, group]), y, rcond=None)[0]
    assert found.is_covered
    assert found.draws.coefficients.mean(axis=(0, 1, 2, 3)) == pytest.approx(
        least_squares, abs=0.04
    )
    assert found.draws.sd.mean(axis=(0, 1, 2, 3)) == pytest.approx([0.3, 0.3], abs=0.06)


def mixed_data(design, *groups):
    """From pairs of a study and how many follow its first model."""
    frames = [
        ta.simulate(s, design, s.names[0], n, seed=seed) for seed, (s, n) in enumerate(groups)
    ]
    for number, each in enumerate(frames):
        each["participant"] += 1000 * number
    return pd.concat(frames)


def test_a_minority_with_strong_evidence_does_not_win():
    rules = {"wsls": {}, "extended_wsls": {}}
    studies = [bandit({name: {}}, trials=15, problems=20) for name in rules]
    data = mixed_data("rates=0.5,0.5", *zip(studies, [32, 8], strict=True))
    found = ta.compare(bandit(rules, trials=15), data, seed=1)
    assert found.log_bayes_factor["extended_wsls"] > 5
    assert (found.best, found.decisive) == ("wsls", True)
    assert found.frequencies["low"]["wsls"] < 0.8 < found.frequencies["high"]["wsls"]


def test_shares_do_not_depend_on_priors_that_are_off():
    simple = {"wsls": {"gamma": "beta(16, 4)"}}
    extended = {"extended_wsls": {"gamma_win": "beta(18, 2)", "gamma_lose": "beta(4, 12)"}}
    studies = [bandit(each, trials=15, problems=2) for each in (simple, extended)]
    data = mixed_data("rates=0.3,0.3", *zip(studies, [140, 60], strict=True))
    found = ta.compare(bandit({"wsls": {}, "extended_wsls": {}}, trials=15), data, seed=1)
    assert found.frequencies["mean"]["wsls"] == pytest.approx(0.68, abs=0.06)
    assert found.best == "wsls"


def test_floden_s_people_forget_exponentially(shared):
    priors = {"a": "uniform(0, 1)", "b": "uniform(0, 3)"}
    data = pd.read_csv(shared / "data" / "floden2000.csv").rename(columns={"lag_s": "lag"})
    found = ta.compare(retention({"power": priors, "exponential": priors}), data, seed=1)
    share = [found.frequencies[key]["exponential"] for key in ("low", "mean", "high")]
    assert found.log_bayes_factor["power"] > 20
    assert found.best == "exponential"
    assert share == pytest.approx([0.57, 0.77, 0.92], abs=0.04)


@pytest.mark.parametrize(("people", "decisive"), [(5, False), (6, True)])
def test_five_people_cannot_be_decisive(people, decisive):
    models = {"wsls": {"gamma": "beta(40, 1)"}, "epsilon_greedy": {"epsilon": 0.5}}
    study = bandit(models, trials=200)
    found = ta.compare(study, ta.simulate(study, "rates=0.5,0.5", "wsls", people, seed=1), seed=1)
    assert found.decisive == decisive
    assert ("fewer than 6 people" in " ".join(found.notes)) != decisive
    assert fewest_decisive(2, 10) == 6


def test_effective_draws_of_an_autoregressive_chain():
    chains = np.random.default_rng(0).normal(size=(4, 20_000, 1))
    for step in range(1, 20_000):
        chains[:, step] += 0.9 * chains[:, step - 1]
    assert effective_draws(chains) == pytest.approx(80_000 / 19, rel=0.15)


@pytest.mark.parametrize(("sds", "is_covered"), [((0.9, 0.9), True), ((0.7, 1.2), False)])
def test_samples_must_reach_past_the_widest_likely_groups(sds, is_covered):
    """However many of them count, samples that are narrower than a group hold its sd back."""
    prior = bandit({"wsls": {}}, trials=5).models[0].prior
    z = np.random.default_rng(0).standard_normal((20, 2000, 1))
    drawn = Round.of_draws(Normal(np.zeros(1), np.eye(1)), np.zeros(20), z)
    groups = [Normal(np.zeros(1), np.full((1, 1), sd**2)) for sd in sds * 24]
    found = Whereabouts(groups, np.zeros((20, 1)), np.ones(20))
    assert found.is_covered_by(Samples(prior, None, (drawn,))) == is_covered


def test_people_s_samples_reach_the_ends_of_a_thin_curved_ridge():
    model = {"use": lambda x, a, b: a * b * x, "priors": {"a": NORMAL, "b": "lognormal(0, 1)"}}
    task = {"kind": "trials", "response": "normal", "sd": 0.004}
    study = ta.make_study(task=task, design={"x": [1]}, models={"m": model})
    rows = pd.DataFrame({"participant": range(24), "x": 1, "response": 0.2})
    people = gather(study, ta.read_data(study, rows), "this test")
    posteriors = posteriors_of(study, people, 0, (1,), 0.1)
    samples = samples_of(study.models[0], people.likelihoods[0], posteriors, (2,))
    drawn = samples.extended(Normal(np.zeros(2), np.eye(2)), 512, (3,)).rounds[-1].z[..., 1]
    log_b = np.linspace(-8, 8, 4001)
    exact = softmax(stats.norm.logpdf(log_b) + stats.norm.logpdf(0.2, scale=np.exp(log_b)))
    low, high = np.interp(np.quantile(drawn, [0.025, 0.975], axis=1), log_b, exact.cumsum())
    assert np.mean(high - low) == pytest.approx(0.95, abs=0.025)
