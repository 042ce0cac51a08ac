"""What a second core gains a simulation-bound job, beside what it gains a plain loop.

Run it on an idle machine: python benchmarks/cores.py [--se 0.0003] [--scheduler ADDRESS]
The target is 90% of the plain loop's speed-up, in wall time.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time

LOOP = "total = 0\nfor i in range(40_000_000): total += i"


def loops(copies):
    """Seconds for this many copies of a plain loop, side by side."""
    start = time.perf_counter()
    for process in [subprocess.Popen([sys.executable, "-c", LOOP]) for _ in range(copies)]:
        process.wait()
    return time.perf_counter() - start


def job(se, jobs):
    """The seconds for one evaluation, and its value."""
    import tellapart as ta

    task = {"kind": "bandit", "trials": 25, "problems": 4}
    study = ta.make_study(task=task, models={"q_learning": {}, "wsls": {}, "epsilon_greedy": {}})
    start = time.perf_counter()
    value = ta.evaluate(study, "rates=0.3,0.7", se=se, seed=1, jobs=jobs).value
    return time.perf_counter() - start, value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--se", type=float, default=0.0003, help="smaller makes the job longer")
    parser.add_argument("--scheduler", help="a Dask scheduler with two workers")
    options = parser.parse_args()
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    job(0.01, 1)  # Compiles, so that neither side pays for that.
    ideal = statistics.median(2 * loops(1) / loops(2) for _ in range(9))  # One pair is noisy.
    alone, value = job(options.se, 1)
    print(f"plain loop: speed-up {ideal:.2f}\none job: {alone:.1f} s")
    for workers in ("starting", "started"):
        seconds, same = job(options.se, options.scheduler or 2)
        print(
            f"two jobs, workers {workers}: {seconds:.1f} s, speed-up {alone / seconds:.2f}, "
            f"{alone / seconds / ideal:.0%} of the loop's; "
            f"{'the same' if same == value else 'A DIFFERENT'} value"
        )


if __name__ == "__main__":
    main()
