"""The quick ways to score a stage or a block, held to plain simulation and to enumeration."""

import numpy as np
import pytest

import tellapart as ta
from tellapart.adaptive.choosing import Decision
from tellapart.adaptive.posterior_analysis import pooled
from tellapart.adaptive.starting import first_state, stepwise_utility
from tellapart.core.randomness import generator
from tellapart.scoring.scorer import Scorer, simulated_table

CURVES = {"power": {}, "exponential": {}}
LAGS = {"lag": [0, 3, 20, 200]}
ANGLES = {"kind": "trials", "response": "density", "measures": ["error"], "points": 2}
TIMES = ANGLES | {"measures": ["correct", "rt"], "trials": 10}


def with_cues(rng, trials, cues):
    rates = np.resize([[0.9, 0.1], [0.1, 0.9]], (cues, 2))
    return {"cue": np.arange(trials) % cues, "reward": rng.random((trials, cues, 2)) < rates}


STUDIES = {
    "few outcomes": ({"kind": "trials", "points": 2, "trials": 6}, LAGS, CURVES),
    "sums": ({"kind": "trials", "points": 2, "response": "normal", "sd": 0.2}, LAGS, CURVES),
    "densities": (ANGLES | {"trials": 2}, {"set_size": [1, 3, 8]}, {"slots": {}, "resource": {}}),
    "bins": (ANGLES | {"trials": 10}, {"set_size": [1, 3, 8]}, {"slots": {}, "resource": {}}),
    "bins of two measures": (
        TIMES,
        {"coherence": [0, 0.1, 0.5]},
        {"diffusion": {"priors": {"delay": 0.3, "boundary": 1.5, "lapse": 0.02}}},
    ),
    "blocks": (
        {"kind": "sequence", "schedule": with_cues, "inputs": ["cue"], "trials": 12},
        {"cues": [1, 2, 4]},
        {"q_learning": {}, "hidden_markov": {}},
    ),
}


def plainly(analysis, utility, design, people=600):
    table = simulated_table(analysis, design, 0, people, (1,))
    return Scorer(analysis, utility).terms(pooled(table, people)).sum()


@pytest.mark.parametrize("name", STUDIES)
@pytest.mark.parametrize("utility", [None, "total_information"])
@pytest.mark.usefixtures("in_numpy")
def test_the_last_round_of_a_race_agrees_with_plain_simulation(name, utility):
    task, design, models = STUDIES[name]
    study = ta.make_study(task=task, design=design, models=models)
    state, utility = first_state(study), stepwise_utility(study, utility)
    candidates, decision = state.chooser.candidates, Decision(state.analysis, utility, (0,))
    others, field = np.arange(candidates.stage - 1), np.arange(len(candidates))
    rounds = (
        state.chooser.round_type(candidates, decision, -1, generator((seed,))) for seed in range(4)
    )
    found = np.mean([each.values(others, field) for each in rounds], axis=0)
    stages = [candidates.table.take(np.append(others, row)) for row in field]
    analysis = state.analysis.thinned_afresh(128)
    expected = [plainly(analysis, utility, stage) for stage in stages]
    assert found == pytest.approx(expected, rel=0.1, abs=0.01)


def test_a_stage_from_a_long_list_is_as_good_as_the_best_fixed_design():
    models = {
        "prospect": {"priors": {"tau": 1}},
        "linear": {"use": "prospect", "priors": {"tau": 1, "curvature": 1}},
    }
    design = {"gain": {"min": 2, "max": 30, "step": 4}, "loss": {"min": -24, "max": 0, "step": 4}}
    design |= {"sure": [0, 4, 12], "repeats": False}
    study = ta.make_study(task={"kind": "trials", "points": 4}, design=design, models=models)
    asked = ta.Session(study, seed=1).ask()
    assert len({*zip(asked["gain"], asked["loss"], asked["sure"], strict=True)}) == 4
    best = ta.design(study, effort=0.05, seed=1).value
    assert ta.evaluate(study, asked).value > 0.93 * best


@pytest.mark.parametrize("response", [{}, {"response": "normal", "sd": 0.2}])
def test_every_round_keeps_to_the_gaps_and_the_rule(response):
    design = {"lag": {"min": 0, "max": 60, "step": 1, "gap": 5}, "rule": lambda lag: sum(lag) < 40}
    task = {"kind": "trials", "points": 3} | response
    study = ta.make_study(task=task, design=design, models=CURVES)
    for seed in range(4):
        lags = np.sort(ta.Session(study, seed=seed).ask()["lag"])
        assert lags.sum() < 40
        assert np.diff(lags).min() >= 5
