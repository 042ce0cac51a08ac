"""A design's worth in participants, against a sum over every outcome."""

import numpy as np
import pytest
from scipy.stats import binom

import tellapart as ta
from tellapart.report.summary import summarise
from tellapart.scoring import people_ratio

SLOPES = [0.2, 0.3, 0.6]


def study_of(slopes, trials=20.0):
    line = {"use": lambda x, slope: 0.3 + slope * x}
    models = {f"m{i}": line | {"priors": {"slope": slope}} for i, slope in enumerate(slopes)}
    task = {"kind": "trials", "trials": trials}
    return ta.make_study(task=task, design={"x": {"min": 0, "max": 1}}, models=models)


def information(x):
    chances = binom.pmf(np.arange(21), 20, 0.3 + x * np.array(SLOPES)[:, None])
    rivals = (chances.sum(axis=0) - chances) / 2
    return ((chances - rivals) ** 2 / (0.75 * chances + 0.25 * rivals)).sum(axis=1).min()


@pytest.mark.parametrize("effort", [0.1, 0])
def test_the_ratio_is_that_of_the_fisher_information(effort, monkeypatch):
    monkeypatch.setattr(people_ratio, "_EFFORT", effort)
    best = ta.design(study_of(SLOPES), against={"mine": "x=0.4", "useless": "x=0"}, seed=1.0)
    mine, useless, usual, *_ = best.baselines
    expected = information(best.design["x"][0]) / information(0.4)
    assert mine.people_ratio == pytest.approx(expected, abs=4 * mine.people_ratio_se + 1e-3)
    assert (mine.people_ratio_se > 0.005) == (effort == 0)
    assert useless.people_ratio is best.to_dict()["baselines"][1]["people_ratio"] is None
    sentence = summarise(best).answer
    assert f"{usual.people_ratio:.2g} times as many people to measure how common" in sentence
    assert "with these priors taken as known" in sentence


def test_one_model_has_no_ratio():
    study = ta.make_study(task={"kind": "trials", "trials": 5}, models={"power": {}})
    assert {each.people_ratio for each in ta.design(study, seed=1).baselines} == {None}


def test_a_fraction_is_not_a_whole_number():
    with pytest.raises(ta.TellapartError, match="trials"):
        study_of(SLOPES, trials=2.5)
