import runpy
from pathlib import Path

import tellapart as ta
from tellapart.adaptive.dry_run import dry_run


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
