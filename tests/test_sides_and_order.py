"""The design that is scored is the one that is run."""

import numpy as np
import pytest
from studies import bandit

import tellapart as ta
from tellapart.models.builtin import learning

SIDED = {"biased_guessing": {"bias": "beta(2, 8)"}, "wsls": {"gamma": "beta(8, 2)"}}


@pytest.mark.parametrize("search", ["auto", "grid", "mcmc", "smc", "transdimensional"])
def test_a_search_keeps_the_side_that_it_scored(search):
    study = bandit(SIDED, trials=5)
    best = ta.design(study, search=search, effort=0.05, seed=1)
    assert best.design["rate_1"] > 0.9 > 0.1 > best.design["rate_2"]
    assert best.value > 2 * ta.evaluate(study, "rates=0,1").value
    assert not any("flat" in note for note in best.notes)


def test_lists_and_sessions_keep_the_side():
    study = bandit(SIDED, trials=5, problems=4)
    lists = ta.conditions(study, "rates=1,0", seed=1)
    assert {(row["rate_1"], row["rate_2"]) for each in lists for row in each} == {(1, 0)}
    assert len({tuple(row["design_row"] for row in each) for each in lists}) == 4
    for seed in range(4):
        asked = ta.Session(study, seed=seed).ask()
        assert asked["rate_1"] > asked["rate_2"]


@pytest.mark.parametrize("name", learning.MODELS)
def test_only_one_built_in_learner_has_a_side(name):
    study = bandit({name: {}}, trials=10, arms=2 if name == "tau_switch" else 3)
    assert study.task.has_side(study.models) == (name == "biased_guessing")


@pytest.mark.parametrize(
    "choose",
    [
        lambda trial: [np.where(trial > 30, x, 1 / 3) for x in (0.5, 0.25, 0.25)],
        lambda: [0.3, 0.3, 0.4],
        lambda wins: ta.softmax(np.roll(wins, 1, axis=0)),
    ],
    ids=["late", "last arm", "neighbour"],
)
@pytest.mark.usefixtures("in_numpy")
def test_subtle_sides_are_found(choose):
    task = {"kind": "bandit", "trials": 40, "arms": 3}
    study = ta.make_study(task=task, models={"mine": {"use": ta.Learner(choose=choose)}})
    assert study.task.has_side(study.models)


def test_a_simulators_points_are_scored_and_run_in_the_designs_order():
    def tiring(lag, rng):
        return np.arange(len(lag)) < 2

    task = {"kind": "trials", "points": 2, "trials": 2}
    study = ta.make_study(task=task, models={"power": {}, "mine": {"use": ta.Simulator(tiring)}})
    data = ta.simulate(study, "lag=9,1", "mine", 1)
    assert dict(zip(data["lag"], data["response"], strict=True)) == {9: 2, 1: 0}
    (rows,) = ta.conditions(study, "lag=9,1")
    assert [row["lag"] for row in rows] == [9, 9, 1, 1]
    (space,) = study.task.spaces(study.models)
    falling = space.decode(np.array([1.0, 0.0]))
    assert space.tidy(falling) == falling


def test_a_simulators_problems_keep_their_order_and_arms():
    def first_arm(rates, trials, rng):
        return np.zeros(trials.sum()), rng.random(trials.sum()) < np.repeat(rates[:, 0], trials)

    study = ta.make_study(
        task={"kind": "bandit", "trials": 3, "problems": 2},
        design={"vary": "problem"},
        models={"wsls": {}, "mine": {"use": ta.Simulator(first_arm)}},
    )
    design = ta.Design({"rate_1": [0.9, 0.2], "rate_2": [0.1, 0.3], "trials": [3, 3]})
    for rows in ta.conditions(study, design, lists=4):
        assert [row["rate_1"] for row in rows] == [0.9, 0.2]
    assert study.task.spaces(study.models)[0].richest().tidy(design) == design
