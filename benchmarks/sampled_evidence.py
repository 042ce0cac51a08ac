"""Log evidence that is sampled: its time beside nautilus's, and its errors on curved ridges.

    python benchmarks/sampled_evidence.py DATA [PEER_PYTHON]
    python benchmarks/sampled_evidence.py ridges [PEOPLE]

DATA has two arms and problems of equal length. PEER_PYTHON has nautilus-sampler and Numba.
"""

import runpy
import sys
import time
from functools import partial
from pathlib import Path

from timing import median_seconds  # isort: skip

import numpy as np
from fitting import MODELS, by_peer

import tellapart as ta
from tellapart.planning.people import gather, posteriors_of

PEOPLE_FOR_THE_PEER = 8
RIDGES = (1, 0), (2, 0), (1, 2), (2, 3)
"""Branches, and parameters besides the two that trade off."""
NOISE = 0.1, 0.02, 0.004, 0.0005


def beside_nautilus(data, peer_python=None):
    study = ta.make_study(task={"kind": "bandit", "trials": 25}, models={"six": MODELS["six"]})
    dataset = ta.read_data(study, data)
    work = partial(posteriors_of, study, gather(study, dataset, "this benchmark"), 0, (1,))
    ours = np.array([each.log_evidence for each in work()])
    seconds = median_seconds(work, 3) / len(ours)
    print(f"six parameters: {1000 * seconds:.1f} ms a person", flush=True)
    if peer_python:
        people = np.arange(PEOPLE_FOR_THE_PEER) * len(ours) // PEOPLE_FOR_THE_PEER
        theirs, times = np.transpose(by_peer(peer_python, "nautilus_evidence.py", dataset, *people))
        print(
            f"  nautilus: {times.mean():.1f} s, {times.mean() / seconds:.0f} times as long; "
            f"log evidences differ by up to {np.abs(theirs - ours[people]).max():.2f}"
        )


def on_ridges(people=100):
    tests = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "test_evidence.py"))
    print("branches parameters sd | mean miss, worst | median error | rms z, past 4 | seconds each")
    for branches, extra in RIDGES:
        for sd in NOISE:
            model, y, truth = tests["ridge"](sd, branches, extra)
            start = time.process_time()
            value, error = tests["evidence"](model, [y] * int(people), task=tests["normal"](sd))
            seconds = (time.process_time() - start) / len(value)
            miss = value - truth
            z = miss / error
            print(
                f"{branches} {2 + extra} {sd:<6} | {miss.mean():+.4f} {np.abs(miss).max():.3f} | "
                f"{np.median(error):.4f} | {np.sqrt(np.mean(z**2)):.2f} {np.sum(np.abs(z) > 4)} | "
                f"{seconds:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    if sys.argv[1] == "ridges":
        on_ridges(*sys.argv[2:])
    else:
        beside_nautilus(*sys.argv[1:])
