"""How often fit's 95% intervals hold the truth, in populations that break its assumptions.

    OMP_NUM_THREADS=1 python benchmarks/intervals.py [STUDIES]

Each study has two groups of 30 Q-learners, who play 4 problems of 25 trials. The effects of the
group and of a covariate are drawn from normal(0, 0.7). The stated priors are always uniform(0, 1)
and gamma(2, 3). In the last population, ten more covariates have no effect.
"""

import sys

import numpy as np
import pandas as pd
from scipy import special, stats

import tellapart as ta

PEOPLE, PROBLEMS, TRIALS = 60, 4, 25
POPULATIONS = {
    # The normal scores' means, sds and correlation, and whether they are skewed.
    "as the priors say": ([0, 0], [1, 1], 0, False),
    "skewed": ([0, 0], [0.8, 0.8], 0, True),
    "correlated at -0.8": ([0, 0], [0.8, 0.8], -0.8, False),
    "narrow, 2 prior sds away": ([-2, 2], [0.4, 0.4], 0, False),
    "skewed, correlated and 1.5 away": ([1.5, -1.5], [0.6, 0.6], 0.6, True),
}
CASES = {name: (population, 0) for name, population in POPULATIONS.items()}
CASES["skewed, with 12 terms"] = POPULATIONS["skewed"], 10
TABLES = {
    "task": {"kind": "bandit", "trials": TRIALS},
    "models": {"q_learning": {"priors": {"alpha": "uniform(0, 1)", "beta": "gamma(2, 3)"}}},
}


def parameters(population, terms, effects, rng):
    """[people, 2]. The skewed scores are gamma variables with a skewness of 1.4."""
    mean, sd, r, is_skewed = population
    noise = rng.normal(size=terms.shape)
    if is_skewed:
        noise = (rng.gamma(2, size=terms.shape) - 2) / np.sqrt(2)
    noise[:, 1] = r * noise[:, 0] + np.sqrt(1 - r**2) * noise[:, 1]
    scores = mean + (terms @ effects + noise) * sd
    beta = stats.gamma(2, scale=3).isf(special.ndtr(-scores[:, 1]))
    return np.column_stack([special.ndtr(scores[:, 0]), beta])


def played(theta, terms, rng):
    """By a simulator that shares no code with tellapart."""
    rows = np.arange(PEOPLE * PROBLEMS)
    person = rows // PROBLEMS
    alpha, beta = theta[person].T
    about = {"participant": person, "problem": rows % PROBLEMS}
    about |= {"group": np.where(terms[person, 0] > 0, "b", "a"), "age": terms[person, 1]}
    values = np.full((len(rows), 2), 0.5)
    rates = rng.beta(2, 2, values.shape)
    trials = []
    for trial in range(TRIALS):
        choice = rng.binomial(1, special.expit(beta * (values[:, 1] - values[:, 0])))
        reward = rng.binomial(1, rates[rows, choice])
        values[rows, choice] += alpha * (reward - values[rows, choice])
        trials.append(pd.DataFrame(about | {"trial": trial, "choice": choice, "reward": reward}))
    return pd.concat(trials)


def covered(population, idle, seed):
    """The share of one study's intervals of each kind that hold the truth."""
    rng = np.random.default_rng(seed)
    terms = np.column_stack([np.arange(PEOPLE) % 2 - 0.5, stats.zscore(rng.normal(size=PEOPLE))])
    effects = rng.normal(0, 0.7, (2, 2))
    theta = parameters(population, terms, effects, rng)
    data = played(theta, terms, rng)
    names = [f"c{number}" for number in range(idle)]
    for name in names:
        data[name] = rng.normal(size=PEOPLE)[data["participant"]]
    study = ta.make_study(**TABLES, data={"group": "group", "covariates": ["age", *names]})
    found = ta.fit(study, data, seed=seed)
    mean = parameters(population, np.tile(terms, (200, 1)), effects, rng).mean(axis=0)
    effects = np.vstack([effects, np.zeros((idle, 2))])
    truths = {"participants": theta, "effects": effects, "group": mean}
    shares = {}
    for kind, truth in truths.items():
        rows = pd.DataFrame(getattr(found, kind))
        shares[kind] = ((rows["low"] <= truth.ravel()) & (truth.ravel() <= rows["high"])).mean()
    return shares


if __name__ == "__main__":
    studies = int([*sys.argv, 50][1])
    for name, case in CASES.items():
        table = pd.DataFrame([covered(*case, seed) for seed in range(studies)])
        cells = [f"{kind} {own.mean():.3f} ± {own.sem():.3f}" for kind, own in table.items()]
        print(f"{name:32}", *cells, sep="   ", flush=True)
