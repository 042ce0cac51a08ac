"""How good, and how quick, a session's choice is where it must simulate.

    python benchmarks/choices.py

Three people meet each study. Before steps 1, 3 and 8, the design that is asked is scored on a long
simulation, and so is the best that 40 random designs and 10 further races can find.
"""

import time

import numpy as np

import tellapart as ta
from tellapart.adaptive.posterior_analysis import pooled
from tellapart.adaptive.starting import first_state, stepwise_utility
from tellapart.scoring.scorer import Scorer, simulated_table

CURVES = {
    "power": {"priors": {"a": "beta(2, 1)", "b": "beta(1, 4)"}},
    "exponential": {"priors": {"a": "beta(2, 1)", "b": "beta(1, 80)"}},
}
LEARNERS = {"wsls": {}, "q_learning": {}}
GAMBLES = {"prospect": {}, "linear": {"use": "prospect", "priors": {"curvature": 1}}}
STUDIES = {
    "Retention, normal": ({"response": "normal", "sd": 0.1}, CURVES),
    "Retention, Poisson": ({"response": "poisson", "trials": 20}, CURVES),
    "Retention, 4 lags a stage": ({"points": 4, "trials": 10}, CURVES),
    "Discounting, 3 offers a stage": ({"points": 3}, {"hyperbolic_discounting": {}}),
    "Q-learning against a rule, 2 arms, 20 trials": ({"kind": "bandit", "trials": 20}, LEARNERS),
    "Q-learning, 4 arms, 60 trials": (
        {"kind": "bandit", "arms": 4, "trials": 60},
        {"q_learning": {}},
    ),
    "Gambles, 20 a stage": ({"points": 20}, GAMBLES),
    "Angles, 3 set sizes of 30 trials": (
        {"response": "density", "measures": ["error"], "points": 3, "trials": 30},
        {"slots": {}, "resource": {}},
    ),
    "Reversals, 80 trials": (
        {"kind": "sequence", "schedule": "reversal", "trials": 80},
        {"q_learning": {}, "hidden_markov": {}},
        {"good": {"min": 0.6, "max": 0.9}, "every": {"min": 5, "max": 30, "step": 1}},
    ),
}
ROUGH_ROWS, ROWS = 1500, 20_000
SHORT_STEP = 20
"""Where each trial is simulated, steps with more than these get fewer rows."""


def value(state, utility, design, rows, seed):
    analysis = state.analysis
    if analysis.goes_by_trial:
        rows = int(rows * min(1, SHORT_STEP / design.total_trials))
    table = simulated_table(analysis, design, 0, rows, (seed,))
    return Scorer(analysis, utility).terms(pooled(table, rows)).sum()


def share_of_best(state, utility, asked, rng):
    candidates = state.chooser.candidates
    rivals = [candidates.table.take(candidates.at_random(None, rng)) for _ in range(40)]
    rivals += [state.best_design(utility, (seed,)) for seed in range(10)]
    rivals = {design.key: design for design in rivals}.values()
    best = max(rivals, key=lambda design: value(state, utility, design, ROUGH_ROWS, 1))
    return value(state, utility, asked, ROWS, 2) / value(state, utility, best, ROWS, 2)


def follow(study, person):
    """Each step's CPU time, and some steps' shares of the best utility."""
    state, utility = first_state(study), stepwise_utility(study, None)
    rng = np.random.default_rng(person)
    model = study.models[person % len(study.models)]
    theta = model.prior.draw(1, rng)
    seconds, shares = [], []
    for step in range(1, 9):
        start = time.process_time()
        asked = state.best_design(utility, (person, step))
        seconds.append(time.process_time() - start)
        if step in (1, 3, 8):
            shares.append(share_of_best(state, utility, asked, rng))
        response = state.procedure.respond(model, asked, theta, rng)
        state = state.after(state.procedure.read(asked, response))
    return seconds, shares


if __name__ == "__main__":
    print("| Study | Median time | Median share | Least share |\n|---|---|---|---|")
    for name, (task, models, *ranges) in STUDIES.items():
        study = ta.make_study(task={"kind": "trials", **task}, models=models, design=dict(*ranges))
        seconds, shares = zip(*(follow(study, person) for person in range(3)), strict=True)
        cells = (
            f"{1000 * np.median(seconds):.0f} ms | {np.median(shares):.0%} | {np.min(shares):.0%}"
        )
        print(f"| {name} | {cells} |", flush=True)
