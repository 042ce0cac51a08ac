"""Some people's log evidence under the six-parameter learner, by nautilus. Prints JSON.

    python nautilus_evidence.py DATA.npz PERSON...

DATA holds `choice` and `reward` [problems, trials], and each problem's `person`.
"""

import json
import math
import sys
import time
from functools import partial

import numba
import numpy as np
from nautilus import Sampler
from scipy.special import gammaincinv, ndtri

LIVE_POINTS, NETWORKS, EFFECTIVE_POINTS = 200, 0, 400
"""Far below its defaults, and enough for an error of 0.05. More of any is slower."""


def parameters(u):
    win, lose, beta, rate, weight, lapse = u.T
    beta = 3 * gammaincinv(2, beta)
    return np.c_[win, lose, beta, rate, 2 * ndtri(weight), 1 - (1 - lapse) ** (1 / 9)]


@numba.njit(fastmath=True)
def log_likelihood(choices, rewards, points):
    total = np.zeros(len(points))
    values, kernel = np.empty(2), np.empty(2)
    for point, (win, lose, beta, rate, weight, lapse) in enumerate(points):
        for problem in range(len(choices)):
            values[:], kernel[:] = 0.5, 0.0
            for arm, reward in zip(choices[problem], rewards[problem]):  # noqa: B905
                lead = beta * (values[arm] - values[1 - arm])
                lead += weight * (kernel[arm] - kernel[1 - arm])
                total[point] += math.log((1 - lapse) / (1 + math.exp(-lead)) + lapse / 2)
                error = reward - values[arm]
                values[arm] += (win if error > 0 else lose) * error
                kernel[1 - arm] *= 1 - rate
                kernel[arm] += rate * (1 - kernel[arm])
    return total


def log_evidence(data, person):
    rows = data["person"] == person
    own = partial(log_likelihood, data["choice"][rows].astype(int), data["reward"][rows])
    own(np.full((1, 6), 0.5))
    start = time.process_time()
    sampler = Sampler(
        parameters, own, 6, n_live=LIVE_POINTS, n_networks=NETWORKS, vectorized=True, seed=person
    )
    sampler.run(n_eff=EFFECTIVE_POINTS)
    return sampler.log_z, time.process_time() - start


if __name__ == "__main__":
    print(json.dumps([log_evidence(np.load(sys.argv[1]), int(each)) for each in sys.argv[2:]]))
