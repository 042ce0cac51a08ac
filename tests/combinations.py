"""Tasks, models, utilities and commands, crossed: each works or is refused with a reason.

The tests run a sample. This runs them all, or those with all of some words, such as `sequence smc`,
and exits with 1 if any fails:

    python tests/combinations.py [WORD ...]
"""

import json
import re
import sys
import tempfile
import time
import traceback
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import tellapart as ta
from tellapart.planning import alternatives
from tellapart.report.summary import summarise
from tellapart.scoring import classifier, network
from tellapart.scoring.utilities import UTILITIES
from tellapart.search.running import SEARCHES

LAG = {"min": 0, "max": 40}
TWO = {"lag": LAG, "load": {"min": 0, "max": 1}}
SHORT = {"points": 2, "trials": 4}
RATES = {"min": 0.2, "max": 0.9}
RATINGS = {"response": "categorical", "categories": ["no", "unsure", "yes"]}
TIMES = {"response": "density", "measures": ["correct", "rt"]}
TIMES |= {"support": {"correct": [0, 1], "rt": {"min": 0}}}
STIMULI = {"name": list("ABCDEF"), "lag": [0, 1, 3, 8, 20, 40]}
TIMED = {"cost": "lag + 5", "budget": 60}
LISTS = Path(__file__).with_name("schedule.csv")
TASKS = {
    "bandit": {
        "shared": ({"trials": 5, "problems": 2}, {"rates": RATES, "vary": "shared"}),
        "problem": ({"trials": 4, "problems": 2}, {"rates": RATES, "vary": "problem"}),
        "environment": ({"trials": 5}, {"vary": "environment"}),
        "budget": ({"budget": 7}, {}),
        "arms": ({"trials": 4}, {"arms": [2, 3]}),
        "one_trial": ({"trials": 1}, {}),
        "listed": ({"trials": 5}, {"rates": [0.1, 0.5, 0.8]}),
        "fixed": ({"trials": 5}, {"rates": [0.6]}),
        "by_trial": ({"trials": 4}, {"rates": RATES, "vary": "trial"}),
    },
    "trials": {
        "binomial": (SHORT, {"lag": LAG}),
        "poisson": (SHORT | {"response": "poisson"}, {"lag": LAG}),
        "normal": (SHORT | {"response": "normal", "sd": 0.3}, {"lag": LAG}),
        "budget": ({"budget": 7}, {"lag": LAG}),
        "one_point": ({"trials": 4}, {"lag": LAG}),
        "stepped": (SHORT, {"lag": LAG | {"step": 8}}),
        "listed": (SHORT, {"lag": [1, 3, 20]}),
        "fixed": (SHORT, {"lag": [3]}),
        "two_variables": (SHORT, TWO),
        "gap": (SHORT, {"lag": LAG | {"gap": 15}}),
        "constraint": (SHORT, TWO | {"constraint": "lag + 40 * load <= 30"}),
        "rule": (SHORT, {"lag": LAG, "rule": lambda lag: lag.sum() <= 12}),
        "table": (SHORT, {"table": STIMULI}),
        "no_repeats": (SHORT, {"table": STIMULI, "repeats": False}),
        "words": (SHORT, {"lag": LAG, "cue": ["deep", "shallow"]}),
        "cost": (SHORT | {"cost": "lag + 5"}, {"lag": LAG}),
        "cost_budget": (TIMED, {"lag": LAG}),
    },
    "categorical": {
        "ratings": (SHORT | RATINGS, {"lag": LAG}),
        "timed_stimuli": (TIMED | RATINGS, {"table": STIMULI, "repeats": False}),
    },
    "density": {
        "times": (SHORT | TIMES, {"lag": LAG}),
        "timed_stimuli": (TIMED | TIMES, {"table": STIMULI, "repeats": False}),
    },
    "sequence": {
        "reversal": (
            {"schedule": "reversal", "trials": 8},
            {"good": {"min": 0.6, "max": 0.9}, "every": [2, 4]},
        ),
        "pairs": ({"schedule": "pairs", "trials": 6}, {"complete": [0, 0.5, 1]}),
        "stages": ({"schedule": "two_step", "trials": 6}, {"common": {"min": 0.6, "max": 0.9}}),
        "file": ({"schedule": str(LISTS)}, {}),
    },
}


def guessing(rates, trials, rng, bias):
    choices = (rng.random((len(rates), trials.sum())) < bias[:, None]).astype(int)
    problems = np.repeat(np.arange(len(trials)), trials)
    paying = rates[np.arange(len(rates))[:, None], problems, choices]
    return choices, rng.random(choices.shape) < paying


def offered(available, rng, bias):
    return np.argmax(available * rng.random(available.shape) ** bias[:, None, None], axis=2)


def rated(recall):
    """A curve as the chances of three ratings."""
    return lambda lag, b: [(1 - (p := 0.9 * recall(lag, b))) * 0.7, (1 - p) * 0.3, p]


def timed(recall):
    """A curve as the chance of a right answer, and as the rate of answering."""

    def log_density(correct, rt, lag, b):
        p = 0.5 + 0.4 * recall(lag, b)
        return np.log(np.where(correct == 1, p, 1 - p)) + np.log(p) - p * rt

    def sample(rng, lag, b):
        p = 0.5 + 0.4 * recall(lag, b)
        return {"correct": rng.random(p.shape) < p, "rt": rng.exponential(1 / p)}

    return ta.Density(log_density=log_density, sample=sample)


def power_law(lag, b):
    return (lag + 1) ** -b


def exponential(lag, b):
    return np.exp(-b * lag)


def variants(use, **priors):
    return {
        "usual": {"use": use, "priors": priors},
        "fixed": {"use": use, "priors": dict.fromkeys(priors, 0.4)},
        "jeffreys": {"use": use, "priors": priors, "jeffreys": True},
        "never_true": {"use": use, "priors": priors, "probability": 0},
        "no_likelihood": {"use": use, "priors": priors, "likelihood": False},
        "alone": {"use": use, "priors": priors},
    }


def remember(last, choice):
    last[:] = 0
    last[choice] = 1


sticky = ta.Learner(start={"last": 0}, choose=lambda last, k: ta.softmax(k * last), update=remember)
BETAS = np.random.default_rng(0).beta(2, 2, 40)
# Each kind of model meets the task's rival, unless it stands alone.
SLOW = {"b": "beta(1, 9)"}
RIVALS = {
    "bandit": {"use": "wsls"},
    "trials": {"use": "exponential"},
    "categorical": {"use": rated(exponential), "priors": SLOW},
    "density": {"use": timed(exponential), "priors": SLOW},
    "sequence": {"use": "q_learning", "priors": {"beta": 5}},
}
# Where a task has a second variable, this rival takes it, and is the one that stands alone.
TAKING = {
    "load": {"use": lambda lag, load, b: np.exp(-b * lag - load), "priors": SLOW},
    "cue": {"use": lambda lag, cue, b: np.exp(-b * lag - (cue == "shallow")), "priors": SLOW},
}
MODELS = {
    "bandit": {
        "beta": {"use": "epsilon_greedy", "priors": {"epsilon": "beta(2, 4)"}},
        "other": {"use": "epsilon_greedy", "priors": {"epsilon": "loguniform(0.01, 1)"}},
        "fixed": {"use": "epsilon_greedy", "priors": {"epsilon": 0}},
        "constrained": {"use": "extended_wsls", "constraint": "gamma_win >= gamma_lose"},
        "learner": {"use": sticky, "priors": {"k": "normal(0, 2)"}},
        "integer": {"use": sticky, "priors": {"k": "integers(0, 3)"}},
        "samples": {"use": "epsilon_greedy", "samples": {"epsilon": BETAS}},
        "never_true": {"use": "epsilon_greedy", "probability": 0},
        "simulator": {
            "use": ta.Simulator(guessing, vectorised=True),
            "priors": {"bias": "beta(2, 2)"},
        },
        "alone": {"use": "extended_wsls"},
    },
    "trials": {
        "curve": {"use": "power"},
        "fixed": {"use": lambda lag: 1 / (1 + lag)},
        "constrained": {"use": "power", "constraint": "a >= b"},
        "integer": {"use": "power", "priors": {"a": 0.9, "b": "integers(0, 3)"}},
        "samples": {"use": "power", "samples": {"a": BETAS}, "priors": {"b": "beta(1, 2)"}},
        "jeffreys": {"use": "power", "jeffreys": True},
        "never_true": {"use": "power", "probability": 0},
        "simulator": {"use": "power", "likelihood": False},
        "alone": {"use": "power"},
    },
    "categorical": variants(rated(power_law), b="beta(2, 2)"),
    "density": variants(timed(power_law), b="beta(2, 2)"),
    "sequence": variants(sticky, k="uniform(-2, 2)")
    | {
        "simulator": {
            "use": ta.Simulator(offered, vectorised=True),
            "priors": {"bias": "uniform(0.5, 2)"},
        }
    },
}


def study_of(family, task, model, **data):
    table, ranges = TASKS[family][task]
    models = {model: MODELS[family][model]}
    special = [TAKING[name] for name in ranges if name in TAKING]
    if model != "alone":
        models["rival"] = special[0] if special else RIVALS[family]
    elif special:
        models = {"rival": special[0]}
    kind = "trials" if family in ("categorical", "density") else family
    return ta.make_study(task={"kind": kind, **table}, design=ranges, models=models, data=data)


def some_design(study):
    if study.tables["task"].get("schedule") == str(LISTS):
        return {"trials": 6}
    space = study.task.spaces(study.models)[0]
    points = [*space.natural_starts(), *np.random.default_rng(0).random((200, space.size))]
    return next(design for x in points if (design := space.decode(x)) is not None)


def some_data(study):
    return ta.simulate(study, some_design(study), study.names[0], 4, seed=1)


def search(name, study, utility):
    found = ta.design(study, utility=utility, search=name, effort=0.02, se=0.05, seed=1)
    assert_allowed(study, found.design)
    return found


def assert_allowed(study, design):
    task, ranges = study.tables["task"], study.tables["design"]
    rows = task.get("points", task.get("problems", 1))
    if "cost" in task and "budget" in task:
        assert (design["lag"] + 5) @ design["trials"] <= task["budget"] + 1e-9
    elif "trials" in task or "budget" in task:
        assert design.total_trials == (task.get("budget") or rows * task["trials"])
    if "table" in ranges:
        stimuli = [*zip(design["name"], design["lag"], strict=True)]
        assert set(stimuli) <= set(zip(*STIMULI.values(), strict=True))
        assert ranges.get("repeats", True) or len(set(stimuli)) == len(stimuli)
    for column in design:
        given = ranges.get("rates" if column.startswith("rate") else column)
        if isinstance(given, list):
            assert set(design[column]) <= set(given)
        elif given:
            assert given["min"] <= design[column].min() <= design[column].max() <= given["max"]
            assert "step" not in given or not (design[column] % given["step"]).any()
            assert (np.diff(np.sort(design[column])) >= given.get("gap", 0) - 1e-9).all()
    assert "constraint" not in ranges or (design["lag"] + 40 * design["load"] <= 30 + 1e-9).all()
    assert "rule" not in ranges or ranges["rule"](design["lag"])


def power(study, utility):
    settings = {"participants": 3, "target": 0.3, "sizes": [], "se": 0.25, "seed": 1}
    return ta.power(study, some_design(study), **settings)


def mixed_power(study, utility):
    shares = dict(zip(study.names, (0.8, 0.2), strict=False))
    settings = {"participants": 3, "sizes": [], "baselines": False, "se": 0.25, "seed": 1}
    return ta.power(study, some_design(study), frequencies=shares, **settings)


def effect_power(study, utility):
    free = [name for model in study.models if model.probability for name in model.prior.free]
    effect = dict.fromkeys(free[:1] or ["b"], 1.0)
    settings = {"participants": 8, "sizes": [], "baselines": False, "se": 0.25, "seed": 1}
    return ta.power(study, some_design(study), effect=effect, **settings)


def write_lists(study, utility):
    with tempfile.TemporaryDirectory() as folder:
        assert len(ta.write_conditions(study, some_design(study), folder, lists=2, seed=1)) == 3


def bundle(study, utility):
    with tempfile.TemporaryDirectory() as folder:
        assert ta.bundle(study, folder, utility=utility, max_trials=10).stat().st_size


COMMANDS = {name: partial(search, name) for name in SEARCHES} | {
    "evaluate": lambda s, u: ta.evaluate(s, some_design(s), utility=u, se=0.05, seed=1),
    "sensitivity": lambda s, u: ta.sensitivity(
        s, some_design(s), utility=u, effort=0.02, se=0.05, seed=1
    ),
    "dry_run": lambda s, u: ta.dry_run(
        s,
        steps=6 if "cost" in s.tables["task"] else 2,
        people=4,
        fixed=some_design(s),
        utility=u,
        seed=1,
    ),
    "power": power,
    "mixed_power": mixed_power,
    "effect_power": effect_power,
    "recover": lambda s, u: ta.recover(s, some_design(s), se=0.1, seed=1),
    "fit": lambda s, u: ta.fit(s, some_data(s), seed=1),
    "conditions": write_lists,
    "bundle": bundle,
    "compare": lambda s, u: ta.compare(s, some_data(s), seed=1),
    "priors": lambda s, u: ta.infer_priors(s, some_data(s), seed=1),
    "check": lambda s, u: ta.check(s, seed=1),
}


REASONS = (
    "needs two models",
    "needs two of positive probability",
    "needs a likelihood",
    "needs every model's likelihood",
    "can only be compared",
    "independent trials",
    "needs continuous, bounded priors",
    "pins down",
    "is infinite for some designs",
    "too rare to simulate",
    "no design on a grid",
    "cannot rank single steps",
    "a session needs",
    "a session does not know",
    "last for a whole problem",
    "use the search auto",
    "nothing to search",
    "a bundle",
    "groups cannot differ",
)


def outcome(family, task, model, utility, command):
    try:
        result = COMMANDS[command](study_of(family, task, model), utility)
    except ta.TellapartError as error:
        if not any(reason in str(error) for reason in REASONS):
            raise
        return "refused"
    if result is None:
        return "works"
    text = json.dumps(result.to_dict(), allow_nan=False) + repr(summarise(result))
    assert not re.search(r"\bnan\b", text, re.IGNORECASE), (task, model, utility)
    return "works"


def shrink(change):
    """Small classifiers, and one other prior, take the same paths as the usual ones."""
    change(classifier.Classifier, "affordable", lambda self, designs: 300)
    change(classifier, "MOST_DESIGNS", 30)
    change(network, "_ROWS_A_ROUND", network._BATCH)
    change(network, "_PATIENCE", 4)
    change(alternatives, "MOVES", {"wider": alternatives.MOVES["wider"]})


def every_combination():
    """In a shuffled order, so that any part is an even sample."""
    with_utility = (*SEARCHES, "evaluate", "sensitivity", "dry_run", "bundle")
    rows = [
        (family, task, model, utility, command)
        for family in TASKS
        for task, model, command in product(TASKS[family], MODELS[family], COMMANDS)
        for utility in (UTILITIES if command in with_utility else [None])
    ]
    return [rows[i] for i in np.random.default_rng(0).permutation(len(rows))]


def run(rows):
    """Print each row with its CPU time and outcome, and return whether none failed."""
    warnings.simplefilter("error", RuntimeWarning)
    shrink(setattr)
    passed = True
    for row in rows:
        start = time.process_time()
        try:
            found = outcome(*row)
        except Exception:
            found, passed = f"FAILS\n{traceback.format_exc()}", False
        print(*row, f"{time.process_time() - start:.2f}", found, flush=True)
    return passed


if __name__ == "__main__":
    sys.exit(not run([row for row in every_combination() if set(sys.argv[1:]) <= set(row)]))
