import runpy
from pathlib import Path

import pytest

import tellapart as ta
from tellapart.adaptive.dry_run import _usual_people, dry_run
from tellapart.adaptive.starting import first_state


def test_the_adaptive_retention_study():
    run = runpy.run_path(str(Path(__file__).parents[1] / "papers" / "adaptive_retention.py"))[
        "main"
    ](40)
    for name, expected in {"adaptive": 0.978, "fixed": 0.928, "random": 0.673}.items():
        course = run.strategies[name]
        assert abs(course.probability[-1] - expected) < 4 * course.probability_se[-1] + 0.02


def test_adapting_finds_a_threshold_sooner_than_random_stimuli():
    study = ta.make_study(
        task={"kind": "trials", "response": "binomial"},
        models={"logistic": {"priors": {"slope": 2, "guess": 0}}},
    )
    found = dry_run(study, steps=8, people=30, seed=1).to_dict()["strategies"]
    errors = {name: course["rmse"]["logistic.threshold"][-1] for name, course in found.items()}
    assert errors["adaptive"] < errors["random"] / 1.5


def stages_of_five():
    task = {"kind": "trials", "trials": 5}
    return ta.make_study(task=task, models={"power": {}, "exponential": {}})


def test_the_rows_of_a_fixed_design_run_as_often_as_their_trials_ask():
    def course(lags, trials):
        fixed = {"lag": lags, "trials": trials}
        return (
            dry_run(stages_of_five(), steps=4, people=3, fixed=fixed, seed=1)
            .strategies["fixed"]
            .probability
        )

    assert course([1, 90], [15, 5]).tolist() == course([1, 1, 90, 1], 5).tolist()
    assert course([1, 90], [15, 5])[-1] != course([1, 90], [5, 15])[-1]


@pytest.mark.parametrize(
    ("fixed", "message"),
    [("lag=1,90;trials=18,2", "row 1 has 18 trials"), ("lag=1,2,50", "2 steps leave some")],
)
def test_a_fixed_design_that_cannot_be_run_as_given_is_refused(fixed, message):
    with pytest.raises(ta.TellapartError, match=message):
        dry_run(stages_of_five(), steps=2, people=2, fixed=fixed)


def test_impossible_true_parameters_are_refused():
    study = ta.make_study(task={"kind": "bandit", "trials": 4}, models={"wsls": {}})
    with pytest.raises(ta.TellapartError, match="gamma is a probability, but 80"):
        dry_run(study, truth={"wsls": {"gamma": 80}})


def test_a_partial_truth_keeps_to_the_constraint():
    study = ta.make_study(task={"kind": "trials"}, models={"power_asymptote": {}})
    truth = {"power_asymptote": {"a": 0.9}}
    found = dry_run(study, steps=1, people=40, truth=truth, fixed="lag=0", seed=1)
    # The prior mean of c is 1/3, and these people's c is uniform up to 0.1.
    assert found.strategies["fixed"].rmse["power_asymptote.c"][0] == pytest.approx(0.285, abs=0.02)
    with pytest.raises(ta.TellapartError, match="constraint"):
        dry_run(study, truth={"power_asymptote": {"a": 0.9, "c": 0.5}})


def test_slow_steps_get_fewer_people_by_default():
    def people(points, steps):
        task = {"kind": "trials", "response": "normal", "sd": 0.2, "points": points}
        study = ta.make_study(task=task, models={"power": {}, "exponential": {}})
        return _usual_people(first_state(study), steps)

    assert 200 == people(1, 20) > people(4, 20) > people(4, 1000) == 30
    study = ta.make_study(task={"kind": "bandit", "trials": 2}, models={"wsls": {}})
    assert dry_run(study, steps=1, fixed="rates=0.2,0.8", seed=1).people == 200


@pytest.mark.usefixtures("in_numpy")
def test_the_best_fixed_schedule_is_one_row_that_every_block_repeats(monkeypatch):
    monkeypatch.setattr("tellapart.adaptive.dry_run._FIXED_EFFORT", 0.01)
    study = ta.make_study(
        task={"kind": "sequence", "schedule": "reversal", "trials": 10},
        design={"good": [0.5, 1]},
        models={"q_learning": {"priors": {"beta": 5}}},
    )
    fixed = dry_run(study, steps=2, people=2, seed=1).fixed
    assert fixed["trials"].tolist() == [10]
