"""Time `compare` with q_learning against plain vectorised NumPy on a grid as accurate.

    OMP_NUM_THREADS=1 python benchmarks/evidence.py [DATA]

DATA has two arms and problems of equal length. Without it, 166 people are simulated, with 4
problems of 25 trials each. Times are CPU seconds, on data that are already read.
"""

import sys
import time
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, gammaincinv, logsumexp, roots_sh_legendre

import tellapart as ta
from tellapart.planning.compare import compare

ACCURACY = 0.02
PRIORS = {"alpha": "uniform(0, 1)", "beta": "gamma(2, 3)"}


def choose(values, beta):
    return ta.softmax(beta * values)


def update(values, choice, reward, alpha):
    values[choice] += alpha * (reward - values[choice])


def learning_study(use):
    task = {"kind": "bandit", "arms": 2, "trials": 25, "problems": 4}
    return ta.make_study(task=task, models={"q": {"use": use, "priors": PRIORS}})


def simulated_learners(people):
    rng, rows = np.random.default_rng(0), np.arange(4 * people)
    alpha, beta = rng.random(people).repeat(4), rng.gamma(2, 3, people).repeat(4)
    values, rates, trials = np.full((len(rows), 2), 0.5), rng.random((len(rows), 2)), []
    for trial in range(25):
        choice = rng.binomial(1, expit(beta * (values[:, 1] - values[:, 0])))
        reward = rng.binomial(1, rates[rows, choice])
        values[rows, choice] += alpha * (reward - values[rows, choice])
        where = {"participant": rows // 4, "problem": rows % 4, "trial": trial}
        trials.append(pd.DataFrame(where | {"choice": choice, "reward": reward}))
    return pd.concat(trials)


def simulated_recall(people, own_points):
    rng = np.random.default_rng(0)
    lag = np.array([1.0, 3, 9, 27, 81]) * (rng.uniform(0.5, 1, (people, 5)) if own_points else 1)
    chance = rng.beta(8, 2, (people, 1)) * (lag + 1) ** -rng.random((people, 1))
    lag, correct = (x.ravel() for x in np.broadcast_arrays(lag, rng.binomial(20, chance)))
    participant = np.arange(people).repeat(5)
    return pd.DataFrame({"participant": participant, "lag": lag, "correct": correct, "n": 20})


def plain_numpy(dataset, side):
    """Gauss-Legendre nodes over the priors' quantiles, with all problems in step."""
    u, weights = roots_sh_legendre(side)
    alpha, beta = u[:, None], 3 * gammaincinv(2, u)
    problems = dataset.columns["problem"].max() + 1
    owner, choices, rewards = (
        dataset.columns[name].reshape(problems, -1) for name in ("participant", "choice", "reward")
    )
    rows, values = np.arange(problems), np.full((problems, 2, side, 1), 0.5)
    log_likelihood = np.zeros((problems, side, side))
    for choice, reward in zip(choices.T, rewards.T, strict=True):
        chosen = values[rows, choice]
        log_likelihood -= np.log1p(np.exp(beta * (values[rows, 1 - choice] - chosen)))
        values[rows, choice] += alpha * (reward[:, None, None] - chosen)
    each = np.add.reduceat(log_likelihood, np.flatnonzero(np.diff(owner[:, 0], prepend=-1)))
    return logsumexp(each + np.log(np.outer(weights, weights)), axis=(1, 2))


def seconds(work, repeats=5):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def against_numpy(source):
    dataset = ta.read_data(learning_study("q_learning"), source)
    truth = plain_numpy(dataset, 200)
    errors = {side: abs(plain_numpy(dataset, side) - truth).max() for side in range(8, 100, 2)}
    written = ta.Learner(start={"values": 0.5}, choose=choose, update=update)
    for label, use in ("built in", "q_learning"), ("written by a user", written):
        work = partial(compare, learning_study(use), dataset, seed=1)
        error = abs([row["log_evidence"]["q"] for row in work().participants] - truth).max()
        ours = seconds(work)
        print(f"compare, {label}: {ours:.3f} s, greatest error {error:.4f}")
        for within in ACCURACY, error:
            side = min(side for side, own in errors.items() if own < within)
            peer = seconds(partial(plain_numpy, dataset, side))
            print(f"  NumPy within {within:.2g}, {side} x {side}: {peer:.3f} s, {peer / ours:.1f}x")


def at_scale():
    tables = {"task": {"kind": "trials"}, "design": {"lag": {"min": 0, "max": 100}}}
    slides = {"priors": {"b": "uniform(0, 3)"}}
    recall = ta.make_study(**tables, models={"power": slides, "exponential": slides})
    cases = {
        "5,000 learners": (learning_study("q_learning"), simulated_learners(5000)),
        "5,000 people at the same lags": (recall, simulated_recall(5000, own_points=False)),
        "500 people at lags of their own": (recall, simulated_recall(500, own_points=True)),
    }
    for label, (study, frame) in cases.items():
        work = partial(compare, study, ta.read_data(study, frame), seed=1)
        print(f"compare, {label}: {seconds(work, 1):.2f} s")


if __name__ == "__main__":
    against_numpy(sys.argv[1] if len(sys.argv) > 1 else simulated_learners(166))
    at_scale()
