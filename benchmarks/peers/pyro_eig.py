"""Pyro's nested Monte Carlo on workloads 1 and 4. Run it with the Python that has Pyro.

Prints, as JSON, the CPU seconds that each would need to reach a standard error of 0.002, from the
time and the spread of repeated calls.
"""

import json
import statistics
import sys
import time

import pyro
import pyro.distributions as dist
import torch
from pyro.contrib.oed.eig import nmc_eig

TARGET = 0.002


def bandit(rates, trials=15):
    """wsls against extended_wsls, with uniform priors."""
    half = torch.full(rates.shape[:-1], 0.5)
    extended = pyro.sample("model", dist.Bernoulli(half))
    win = pyro.sample("win", dist.Uniform(0.0, 2 * half))
    lose = torch.where(extended > 0, pyro.sample("lose", dist.Uniform(0.0, 2 * half)), win)
    second_arm = half
    for trial in range(trials):
        choice = pyro.sample(f"choice{trial}", dist.Bernoulli(second_arm))
        pays = torch.where(choice > 0, rates[..., 1], rates[..., 0])
        reward = pyro.sample(f"reward{trial}", dist.Bernoulli(pays))
        stay = torch.where(reward > 0, win, 1 - lose)
        second_arm = torch.where(choice > 0, stay, 1 - stay)


def retention(lags):
    """power against exponential, with uniform priors and 10 trials a lag."""
    half = torch.full(lags.shape[:-1], 0.5)
    exponential = pyro.sample("model", dist.Bernoulli(half))[..., None]
    a = pyro.sample("a", dist.Uniform(0.0, 2 * half))[..., None]
    b = pyro.sample("b", dist.Uniform(0.0, 6 * half))[..., None]
    p = a * torch.exp(-b * torch.where(exponential > 0, lags, torch.log1p(lags)))
    pyro.sample("correct", dist.Binomial(10, p).to_event(1))


def measure(model, design, observed, calls):
    def estimate():
        sizes = {"N": 300, "M": 300, "M_prime": 300, "independent_priors": True}
        return nmc_eig(model, torch.tensor(design), observed, ["model"], **sizes).item()

    estimate()
    start = time.process_time()
    values = [estimate() for _ in range(calls)]
    each = (time.process_time() - start) / calls
    seconds = each * statistics.variance(values) / TARGET**2
    return {"seconds": seconds, "value": statistics.mean(values)}


if __name__ == "__main__":
    torch.set_num_threads(1)
    pyro.set_rng_seed(1)
    pyro.enable_validation(False)
    calls = int(sys.argv[1])
    trials = [f"{site}{trial}" for trial in range(15) for site in ("choice", "reward")]
    results = {
        "bandit": measure(bandit, [0.2, 0.7], trials, calls),
        "retention": measure(retention, [1.0, 2.0, 4.0, 8.0, 16.0], ["correct"], calls),
    }
    print(json.dumps(results))
