"""Time `fit` on learners of two and six parameters, beside NumPyro's NUTS on the same model.

    python benchmarks/fitting.py [DATA [PEER_PYTHON]]
    python benchmarks/fitting.py large

DATA has two arms and problems of equal length; without it, 166 people are simulated. PEER_PYTHON
has NumPyro. Times are CPU seconds, with the data read and our code compiled. `large` times
`compare`, `fit` and `power` with three learners of up to five parameters instead.
"""

import json
import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from timing import median_seconds, run  # isort: skip

import numpy as np
from evidence import PRIORS, simulated_learners

import tellapart as ta


def choose(values, kernel, beta, weight):
    return ta.softmax(beta * values + weight * kernel)


def choose_or_lapse(values, kernel, beta, weight, lapse):
    return (1 - lapse) * choose(values, kernel, beta, weight) + lapse / 2


def update(values, kernel, choice, reward, alpha_win, alpha_lose, alpha_kernel):
    error = reward - values[choice]
    values[choice] += np.where(error > 0, alpha_win, alpha_lose) * error
    kernel *= 1 - alpha_kernel
    kernel[choice] += alpha_kernel


START = {"values": 0.5, "kernel": 0.0}
FIVE = {
    "use": ta.Learner(start=START, choose=choose, update=update),
    "priors": {
        "alpha_win": "uniform(0, 1)",
        "alpha_lose": "uniform(0, 1)",
        "beta": "gamma(2, 3)",
        "alpha_kernel": "uniform(0, 1)",
        "weight": "normal(0, 2)",
    },
}
MODELS = {
    "two": {"use": "q_learning", "priors": PRIORS},
    "six": {
        "use": ta.Learner(start=START, choose=choose_or_lapse, update=update),
        "priors": FIVE["priors"] | {"lapse": "beta(1, 9)"},
    },
}


def by_peer(python, script, dataset, *arguments):
    rows = dataset.columns["problem"][-1] + 1
    tables = {name: dataset.columns[name].reshape(rows, -1) for name in ("choice", "reward")}
    person = dataset.columns["participant"].reshape(rows, -1)[:, 0]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.npz"
        np.savez(path, person=person, **tables)
        script = Path(__file__).parent / "peers" / script
        return json.loads(run(script, path, *arguments, python=python)[2])


def main(data=None, peer_python=None):
    for kind, model in MODELS.items():
        study = ta.make_study(task={"kind": "bandit", "trials": 25}, models={kind: model})
        dataset = ta.read_data(study, data or simulated_learners(166))
        fit = partial(ta.fit, study, dataset, seed=1)
        seconds = median_seconds(fit, 3)
        found = fit()
        print(f"{kind} parameters: {seconds:.2f} s, {found.diagnostics[kind]}", flush=True)
        if peer_python:
            peer = by_peer(peer_python, "numpyro_fit.py", dataset, kind)
            names = [f"{kind}.{k}.score_{of}" for of in ("mean", "sd") for k in model["priors"]]
            gaps = np.subtract([found.draws[name].mean() for name in names], peer["mean"])
            ratio = peer["seconds"] / seconds
            print(
                f"  NumPyro: {peer['seconds']:.0f} s for {peer['ess']:.0f} effective draws; "
                f"{ratio:.0f} times as long, or {ratio * 400 / peer['ess']:.0f} times for 400. "
                f"Means and sds differ by up to {np.abs(gaps / peer['sd']).max():.2f} posterior sds"
            )


def large(people=400):
    learners = {"q_learning": {}, "q_learning_two_rates": {}, "five": FIVE}
    task = {"kind": "bandit", "trials": 25, "problems": 4}
    study = ta.make_study(task=task, models=learners)
    design = "environment=2,2"
    shares = dict(zip(learners, (0.6, 0.25, 0.15), strict=True))
    data = ta.simulate(study, design, participants=people, frequencies=shares, seed=1)
    jobs = {
        "compare": partial(ta.compare, study, data),
        "fit": partial(ta.fit, study, data),
        "power": partial(ta.power, study, design, baselines=False, sizes=[]),
    }
    for name, job in jobs.items():
        began = time.process_time()
        notes = job(seed=1).notes
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
        print(
            f"{name}: {time.process_time() - began:.0f} s, {peak:.0f} MiB so far",
            *notes,
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:] == ["large"]:
        large()
    else:
        main(*sys.argv[1:])
