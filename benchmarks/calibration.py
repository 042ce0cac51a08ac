"""Check `compare`'s intervals and verdicts, and `power`'s chances, on whole simulated studies.

OMP_NUM_THREADS=1 python benchmarks/calibration.py shares|equal|power|chains [STUDIES]
"""

import sys
import time
from itertools import product

import numpy as np
from searches import SIX

import tellapart as ta
from tellapart.planning.cohort import simulate_cohort
from tellapart.planning.short_chains import Mixing, short_verdict
from tellapart.population.chains import Chains
from tellapart.population.shares import Shares, decisive_probability
from tellapart.reading.design import read_design
from tellapart.tasks.analysis import Analysis

RATES = "rates=0.3,0.6"
LAGS = "lag=0,5,20,100"


def bandit(problems, **models):
    return ta.make_study(task={"kind": "bandit", "trials": 15, "problems": problems}, models=models)


def recall(power, exponential):
    models = {"power": power, "exponential": exponential}
    return ta.make_study(task={"kind": "trials", "trials": 30}, models=models)


def priors(**each):
    return {"priors": each}


RULES = bandit(4, wsls={}, extended_wsls={}, epsilon_greedy={})
NESTED = bandit(10, wsls={}, extended_wsls={})
CURVES = recall(priors(a="beta(2, 1)", b="beta(1, 4)"), priors(a="beta(2, 1)", b="beta(1, 80)"))
LEARNERS = bandit(6, q_learning={}, wsls={})

# The study that analyses the data, the one that gives them, and the design.
POPULATIONS = {
    "three rules, as stated": (RULES, RULES, RATES),
    "three rules, skewed": (
        RULES,
        bandit(
            4,
            wsls=priors(gamma="beta(4, 0.7)"),
            extended_wsls=priors(gamma_win="beta(5, 0.6)", gamma_lose="beta(0.8, 3)"),
            epsilon_greedy=priors(epsilon="beta(0.7, 5)"),
        ),
        RATES,
    ),
    "nested rules, correlated": (
        NESTED,
        bandit(10, wsls={}, extended_wsls={"correlations": {"gamma_win": {"gamma_lose": -0.7}}}),
        RATES,
    ),
    "two curves, far from the priors": (
        recall(*[priors(a="uniform(0, 1)", b="uniform(0, 3)")] * 2),
        recall(
            priors(a="beta(30, 3)", b="gamma(9, 0.03)"),
            priors(a="beta(30, 3)", b="gamma(9, 0.002)"),
        ),
        LAGS,
    ),
}
PLANS = {
    "nested rules": (NESTED, RATES),
    "two curves": (CURVES, LAGS),
    "a learner and a rule": (LEARNERS, RATES),
}
MIMICKED = "exponential", "power_asymptote", "exponential_asymptote"


def verdict(analysed, true, design, shares, people, seed):
    frequencies = dict(zip(true.names, shares, strict=True))
    data = ta.simulate(true, design, participants=people, frequencies=frequencies, seed=seed)
    return ta.compare(analysed, data, seed=seed)


def coverage(studies):
    for name, (analysed, true, design) in POPULATIONS.items():
        covered = []
        for seed in range(studies):
            shares = np.random.default_rng(seed).dirichlet(np.ones(len(true.models)))
            found = verdict(analysed, true, design, shares, 50, seed).frequencies
            low, high = (np.array(list(found[end].values())) for end in ("low", "high"))
            covered.append((low < shares) & (shares < high))
        print(f"{name}: intervals cover {np.mean(covered):.1%}", flush=True)


def equal_shares(studies):
    for name, (analysed, true, design) in POPULATIONS.items():
        shares = np.full(len(true.models), 1 / len(true.models))
        found = [verdict(analysed, true, design, shares, 50, seed) for seed in range(studies)]
        print(f"{name}: {np.mean([each.decisive for each in found]):.1%} decisive", flush=True)


def power(studies, people=50):
    for name, (study, design) in PLANS.items():
        began = time.process_time()
        plan = ta.power(study, design, participants=people, baselines=False, sizes=[], seed=1)
        seconds = time.process_time() - began
        for row, shares in zip(plan.mixed.rows, ([0.75, 0.25], [0.25, 0.75]), strict=True):
            found = [verdict(study, study, design, shares, people, seed) for seed in range(studies)]
            chance = np.mean([each.decisive and each.best == row.model for each in found])
            se = np.sqrt(chance * (1 - chance) / studies)
            print(
                f"{name}, most follow {row.model}: power {row.power:.2f} ± {row.power_se:.2f} "
                f"({seconds:.0f} s), compare {chance:.2f} ± {se:.2f}",
                flush=True,
            )


def chains(studies):
    """`power`'s short chains beside long ones, where six curves mimic one another."""
    study = ta.make_study(task={"kind": "trials", "trials": 100}, models=SIX)
    design = read_design(study, "lag=0,1,3,12,600")
    analysis = Analysis.for_designs(study.task, study.models, [design])
    cohort = simulate_cohort(analysis, design, [], None, (1,))
    rng = np.random.default_rng(1)
    for name, people in product(MIMICKED, (50, 200)):
        model = study.names.index(name)
        chances = cohort.chances(np.where(np.arange(len(SIX)) == model, 0.75, 0.05), 0)
        mixing, found = Mixing(), []
        for _ in range(studies):
            table = cohort.study(rng.choice(len(chances), people, p=chances))
            long = Chains(table, 1, rng)
            long.advance(5 * people)
            shares = Shares.of(long.draw(10 * people, 5).counts, long.concentrations, 20_000)
            is_decisive = shares.protected_exceedance[model] >= decisive_probability(10)
            found.append(
                [short_verdict(table, 10, 0.05, mixing, rng) == (model, True), is_decisive]
            )
        short, exact = np.mean(found, axis=0)
        se = np.diff(np.array(found, float)).std() / np.sqrt(studies)
        print(
            f"{name}, {people}: short {short:.2f}, long {exact:.2f}, ± {se:.2f} apart", flush=True
        )


if __name__ == "__main__":
    check = {"shares": coverage, "equal": equal_shares, "power": power, "chains": chains}[
        sys.argv[1]
    ]
    check(int(sys.argv[2]) if len(sys.argv) > 2 else 200)
