"""Compiled likelihoods of independent trials, held to the model's own function in NumPy."""

import numpy as np
import pytest
from scipy.special import log_ndtr
from scipy.stats import laplace

import tellapart as ta
from tellapart.core.vector_math import exp64, log64
from tellapart.responses import compiled
from tellapart.scoring.scorer import prepare

SCALE = 1.0


def simulated(study, columns, count):
    design = ta.Design(columns)
    data = prepare(study, [design], (0,)).simulate(0, design, count, (1,))
    return study.task.likelihoods(study.models, data)[0]


def assert_agrees(likelihood, study, is_compiled=True):
    """On a part of the batch, with values of its own and with shared ones."""
    rows = np.array([7, 0, 3])
    part, general = likelihood[rows], likelihood._batch.general[rows]
    theta = study.models[0].prior.draw(3 * 70, np.random.default_rng(0))
    own = {name: values.reshape(3, -1) for name, values in theta.items()}
    assert part.paired(own) == pytest.approx(general.paired(own), rel=1e-7)
    assert np.vstack([*part.shared(theta)]) == pytest.approx(np.vstack([*general.shared(theta)]))
    assert bool(likelihood._batch.runs) == is_compiled


def own_density(log_density):
    def sample(rng, load, cue, rate, share):
        return {"rt": rng.exponential(load / rate)}

    priors = {"rate": "lognormal(0, 1)", "share": "beta(2, 2)"}
    study = ta.make_study(
        task={"kind": "trials", "response": "density", "measures": ["rt"]},
        design={"load": {"min": 1, "max": 4}, "cue": ["valid", "invalid"]},
        models={"m": {"use": ta.Density(log_density, sample), "priors": priors}},
    )
    cues = ["valid", "valid", "invalid", "valid"]
    return study, simulated(study, {"load": [1, 2, 2, 3], "cue": cues, "trials": [9, 1, 5, 5]}, 100)


def mixture(rt, load, cue, rate, share):
    if (rt > 1e6).any():
        raise OverflowError("rt must be in seconds")
    speed = SCALE * np.where(cue == "valid", rate, rate / 2) / load
    weibull = np.log(1.5 * speed * (speed * np.abs(rt)) ** 0.5) - (speed * np.abs(rt)) ** 1.5
    both = np.logaddexp(np.log(share * speed) - speed * rt, np.log1p(-share) + weibull)
    both = both + log_ndtr(1 - 20 * share * rt)
    return np.where(rt < 0, -np.inf, both)


def test_the_double_precision_exponential_and_logarithm_keep_their_stated_errors():
    x = np.linspace(-708, 709, 2001)
    assert [*map(exp64, x)] == pytest.approx(np.exp(x), rel=1e-13, abs=0)
    assert [*map(log64, np.exp(x / 7))] == pytest.approx(x / 7, rel=1e-13)
    edges = [-np.inf, -800.0, 0.0, np.inf, np.nan]
    np.testing.assert_array_equal([*map(exp64, edges)], [0, 0, 1, np.inf, np.nan])
    np.testing.assert_array_equal([*map(log64, edges)], [np.nan, np.nan, -np.inf, np.inf, np.nan])


def test_the_diffusion_model_is_compiled():
    task = {"kind": "trials", "response": "density", "measures": ["correct", "rt"]}
    study = ta.make_study(task=task, models={"diffusion": {}})
    assert_agrees(simulated(study, {"coherence": [0, 0.2], "trials": [10, 30]}, 50), study)


def test_a_density_with_words_is_compiled_until_its_function_changes(monkeypatch):
    study, likelihood = own_density(mixture)
    assert_agrees(likelihood, study)
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    study, likelihood = own_density(mixture)
    assert_agrees(likelihood, study, is_compiled=False)


def test_a_compiled_density_still_names_its_faults():
    _, likelihood = own_density(mixture)
    with pytest.raises(ta.TellapartError, match=r"log density of NaN at .*rate = -1"):
        likelihood.paired({"rate": np.full((100, 1), -1.0), "share": np.full((100, 1), 0.5)})


def test_a_density_that_cannot_be_traced_stays_in_numpy():
    study, likelihood = own_density(lambda rt, rate: laplace.logpdf(rt, rate))
    assert_agrees(likelihood, study, is_compiled=False)


def test_a_compiled_curve_leaves_extreme_chances_to_its_log_odds():
    models = {"prospect": {"priors": {"tau": "lognormal(1, 1.5)"}}}
    study = ta.make_study(task={"kind": "trials"}, models=models)
    gambles = {"gain": np.arange(20) + 2, "loss": np.arange(20) % 7 * -3, "sure": np.arange(20) % 3}
    likelihood = simulated(study, gambles | {"trials": np.arange(20) % 2 + 1}, 100)
    assert isinstance(likelihood, compiled._Compiled)
    assert_agrees(likelihood, study)
