"""Each family's fast paths, held to its log density and its sampler."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats

import tellapart as ta
from tellapart.kinds.trials.sums import with_response
from tellapart.responses.response import Response

FAMILIES = [{"response": "binomial"}, {"response": "poisson"}, {"response": "normal", "sd": 0.3}]
DESIGN = ta.Design({"lag": [1, 20, 1], "trials": [2, 3, 1]})
each_family = pytest.mark.parametrize("keys", FAMILIES, ids=lambda keys: keys["response"])


def study_of(keys):
    priors = {"a": "uniform(0.5, 0.9)", "b": "uniform(0, 0.3)"}
    models = {name: {"priors": priors} for name in ("power", "exponential")}
    return ta.make_study(task={"kind": "trials", **keys}, models=models)


def without_fast_paths(study):
    family = study.task.response

    class Plain(Response):
        limits, expects = family.limits, family.expects
        log_density = staticmethod(family.log_density)
        sample = staticmethod(family.sample)
        prediction = staticmethod(family.prediction)

    return replace(study, task=with_response(study.task, Plain()))


@each_family
def test_sufficient_statistics_give_the_sum_of_log_densities(keys):
    study = study_of(keys)
    model = study.models[0]
    rng = np.random.default_rng(0)
    theta = model.prior.draw(5, rng)
    y = study.task.responder(model).measurements(DESIGN, theta, 5, rng)
    logs = []
    for task in (study.task, without_fast_paths(study).task):
        data = task.response.collected(task.points_of(DESIGN), DESIGN["trials"], y)
        logs.append(np.vstack([*task.likelihoods([model], data)[0].shared(theta)]))
    single_trials = y[0].ravel()
    constant = study.task.response.constant((single_trials,), np.ones(len(single_trials)))
    assert logs[0] + constant.reshape(5, -1).sum(axis=1, keepdims=True) == pytest.approx(logs[1])


@each_family
def test_sums_and_moments_are_those_of_single_trials(keys):
    family = study_of(keys).task.response
    rng = np.random.default_rng(0)
    prediction = family.prediction("", 0.3, lambda value, *limits: np.full((4, 5000), value))
    at_once = family.sample_sums(prediction, np.full((4, 1), 4.0), rng)
    one_by_one = family.sums(family.sample(prediction, rng))
    for fast, slow in zip(at_once, one_by_one, strict=True):
        assert stats.ks_2samp(fast[0], slow.sum(axis=0), method="asymp").pvalue > 0.001
    simulated = Response.moments(family, prediction)
    assert np.mean(simulated, axis=(1, 2)) == pytest.approx(
        np.mean(family.moments(prediction), axis=(1, 2)), rel=0.01
    )


@each_family
def test_a_design_s_value_is_the_same_by_either_path(keys):
    study = study_of(keys)
    fast = ta.evaluate(study, DESIGN, se=0.004, seed=1)
    general = ta.evaluate(without_fast_paths(study), DESIGN, se=0.004, seed=2)
    assert fast.value > 0.03
    assert fast.value == pytest.approx(general.value, abs=4 * np.hypot(fast.se, general.se))


def test_enumerated_outcomes_are_every_sequence_of_trials():
    family = study_of(FAMILIES[0]).task.response
    prediction = (np.array([0.3]),)
    sequences = np.array([*product((0, 1), repeat=5)])
    chances = np.exp(family.log_density((sequences,), prediction).sum(axis=1))
    listed = family.outcome_statistics(5) @ family.terms(prediction) + family.log_orders(5)
    assert np.exp(listed) == pytest.approx(np.bincount(sequences.sum(axis=1), chances))


def test_ranks_among_simulated_responses_show_misfit_and_only_that():
    study = without_fast_paths(study_of(FAMILIES[2]))
    task, model = study.task, study.models[0]
    theta = {"a": np.full(500, 0.7), "b": np.full(500, 0.1)}
    data = task.simulate(model, DESIGN, theta, 500, np.random.default_rng(1))
    mean, sd = task.predict(model, data.points, theta)
    (right,) = task.response.p_values(data, (mean, sd))
    (wrong,) = task.response.p_values(data, (mean + 1.5, sd))
    assert np.mean(right <= 0.05) == pytest.approx(0.05, abs=0.015)
    assert np.mean(wrong <= 0.05) > 0.9
