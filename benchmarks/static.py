"""Workloads 1 to 5: scoring and finding a fixed design, beside Pyro's nested Monte Carlo.

python benchmarks/static.py --peers FOLDER, where FOLDER/pyro is an environment that has Pyro.
"""

import argparse
import compileall
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import median_seconds, run

import tellapart as ta

REPEATS = 9
BANDIT = """
[task]
kind = "bandit"
trials = 15
problems = {problems}
[models.wsls]
priors = {{ gamma = "beta({priors[0]})" }}
[models.extended_wsls]
priors = {{ gamma_win = "beta({priors[1]})", gamma_lose = "beta({priors[2]})" }}
"""
UNIFORM, EMPIRICAL = ["1, 1"] * 3, ["18.9, 7.8", "2.9, 0.7", "2.3, 1.8"]
RETENTION = """
[task]
kind = "trials"
points = 5
trials = {trials}
[models]
power.priors.b = "uniform(0, 3)"
exponential.priors.b = "uniform(0, 3)"
"""


def evaluation(path, design):
    """Each call gets a study that is freshly read, so nothing of it is cached."""
    fresh = [ta.load_study(path) for _ in range(REPEATS + 1)]
    seconds = median_seconds(lambda: ta.evaluate(fresh.pop(), design, seed=1), REPEATS)
    print(
        f"Reading the study: {median_seconds(lambda: ta.load_study(path)):.2g} s", file=sys.stderr
    )
    return seconds, None, ta.evaluate(ta.load_study(path), design, seed=1)


def command(path):
    runs = [run("-m", "tellapart", "design", path, "--json", "--seed", 1) for _ in range(3)]
    seconds, memory, output = sorted(runs)[1]
    found = json.loads(output)
    return seconds, memory, ta.Estimate(found["value"], found["se"], found["method"])


def workloads(scale):
    one = BANDIT.format(problems=scale, priors=UNIFORM)
    lags = RETENTION.format(trials=10 * scale)
    yield 1, "bandit", 3000, one, lambda path: evaluation(path, "rates=0.2,0.7")
    yield 2, "bandit", 12, one, command
    yield 3, "bandit", 5, BANDIT.format(problems=20 * scale, priors=EMPIRICAL), command
    yield 4, "retention", 1000, lags, lambda path: evaluation(path, "lag=1,2,4,8,16")
    yield 5, "retention", 5, lags, command


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True)
    python, here = parser.parse_args().peers / "pyro/bin/python", Path(__file__).parent
    pyro = json.loads(subprocess.check_output([python, here / "peers/pyro_eig.py", "1000"]))
    compileall.compile_dir(Path(ta.__file__).parent, quiet=1)  # As installing the package does.
    print("| Workload | Pyro | tellapart | Ratio | Target | Result | Peak | At 10x the size |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.toml")
        for usual, large in zip(workloads(1), workloads(10), strict=True):
            number, peer, target, text, measure = usual
            path.write_text(text)
            seconds, memory, found = measure(path)
            path.write_text(large[3])
            theirs, peak = pyro[peer]["seconds"], f"{memory:.0f} MiB" if memory else ""
            print(
                f"| {number} | {theirs:.1f} s | {seconds:.2g} s | {theirs / seconds:,.1f}x "
                f"| {target:,}x | {found} | {peak} | {measure(path)[0]:.2g} s |",
                flush=True,
            )


if __name__ == "__main__":
    main()
