"""CPU time and peak memory of every command on every kind of task and response, at two sizes.

    python benchmarks/everything.py [WORD ...]

prints Markdown tables. Words such as `ratings` or `design` keep only the studies and the commands
that they name. No setting was tuned to these studies. Each cell gives the seconds of two whole
processes: at a usual size, and at ten times the trials, people or steps. `serve` is in server.py.
"""

import random
import resource
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from timing import run

MOST_SECONDS = 60
OWN_MODELS = """
import numpy as np
import tellapart as ta

def logarithmic(lag, a, b):
    return a / (1 + b * np.log1p(lag))

def choose(values, beta):
    return ta.softmax(beta * values)

def update(values, choice, reward, alpha):
    values *= 0.9
    values[choice] += alpha * (reward - 0.4)

leaky = ta.Learner(start={"values": 0}, choose=choose, update=update)
"""
BANDIT = """
task = {kind = "bandit", trials = 12, problems = SIZE}
models.wsls.priors = {gamma = "beta(5, 2)"}
models.rival = """
TRIALS = """
task = {kind = "trials", points = 4, trials = SIZE}
design.lag = {min = 0, max = 240}
models.exponential.priors = {a = "beta(5, 2)", b = "beta(1, 12)"}
models.rival = """
DENSITY = 'task = {kind = "trials", response = "density", points = 3, trials = SIZE, measures = '
RATINGS = """
models.unequal_variance = {}
models.rival.use = "dual_process"
[task]
kind = "trials"
response = "categorical"
categories = [1, 2, 3, 4, 5, 6]
points = 2
trials = SIZE
"""
GAMBLES = """
task = {kind = "trials", points = SIZE}
design = {table = "gambles.csv", repeats = false}
models.prospect = {}
models.rival = {use = "prospect", priors = {curvature = 1}}
"""
SEQUENCE = """
task = {kind = "sequence", schedule = "reversal", arms = 2, trials = SIZE}
design = {good = {min = 0.6, max = 0.9}, every = {min = 5, max = 30, step = 1}}
models.q_learning = {}
models.rival.use = "hidden_markov"
"""
POWER = '{use = "power", priors = {a = "beta(5, 2)", b = "beta(2, 4)"}}'
LAGS, RATES = "lag=1,6,30,200", "rates=0.35,0.75"


class Study(NamedTuple):
    text: str
    size: int
    design: str


STUDIES = {
    "bandit, rules": Study(
        BANDIT + '{use = "epsilon_greedy", priors = {epsilon = "beta(2, 5)"}}', 3, RATES
    ),
    "bandit, own learner": Study(
        BANDIT + '{use = "own.py:leaky", priors = {alpha = "beta(3, 3)", beta = "gamma(3, 1.5)"}}',
        3,
        RATES,
    ),
    "sequence": Study(SEQUENCE, 80, "schedule.csv"),
    "binomial": Study(TRIALS + POWER, 16, LAGS),
    "binomial, own curve": Study(
        TRIALS + '{use = "own.py:logarithmic", priors = {a = "beta(5, 2)", b = "gamma(2, 0.4)"}}',
        16,
        LAGS,
    ),
    "normal": Study(
        TRIALS.replace("points", 'response = "normal", sd = 0.3, points') + POWER, 16, LAGS
    ),
    "poisson": Study(TRIALS.replace("points", 'response = "poisson", points') + POWER, 16, LAGS),
    "ratings": Study(RATINGS, 60, "item=new,old"),
    "density, angles": Study(
        DENSITY + '["error"]}\nmodels.slots = {}\nmodels.rival.use = "resource"',
        30,
        "set_size=1,3,6",
    ),
    "density, diffusion": Study(
        DENSITY + '["correct", "rt"]}\nmodels.rival.use = "diffusion"',
        30,
        "coherence=0.04,0.16,0.4",
    ),
    "table of gambles": Study(GAMBLES, 20, "gambles{size}.csv"),
}
SESSION = """
import sys, numpy as np, tellapart as ta
from tellapart.adaptive.procedures import procedure_of, step_design
study, rng = ta.load_study("1.toml"), np.random.default_rng(1)
session = ta.Session(study, store=sys.argv[1], participant="p", seed=1)
model = study.models[-1]
theta = model.prior.draw(1, rng)
for step in range(int(sys.argv[2])):
    design = session.ask()
    response = procedure_of(study.task).respond(model, step_design(study, design), theta, rng)
    session.tell(design, response)
"""
# Each table's commands, with the usual amount of what grows tenfold.
PLANNING = {
    "design": (1, "design {n}.toml --seed 1 --out design{n}"),
    "evaluate": (1, "evaluate {n}.toml --design {design} --seed 1"),
    "power": (1, "power {n}.toml --design {design} --seed 1"),
    "recover": (1, "recover {n}.toml --design {design} --seed 1"),
    "sensitivity": (1, "sensitivity {n}.toml --design {design} --effort 0.1 --seed 1"),
    "check": (1, "check {n}.toml --seed 1"),
    "conditions": (1, "conditions {n}.toml --design {design} --out lists{n} --seed 1"),
}
SIMULATING = (
    "simulate 1.toml --design {usual} --model rival --seed 1 --participants {n} --out {n}.csv"
)
PEOPLE = {
    "simulate": (40, SIMULATING),
    "compare": (40, "compare 1.toml {n}.csv --seed 1"),
    "fit": (40, "fit 1.toml {n}.csv --seed 1"),
    "priors": (40, "priors 1.toml {n}.csv --seed 1 --out inferred{n}.toml"),
    "dry-run": (4, "dry-run 1.toml --fixed {usual} --steps 2 --seed 1 --people {n}"),
    "session": (4, "session.py {n}.sqlite {n}"),
    "export": (4, "export 1.toml --store {n}.sqlite --out export{n}.csv"),
}
NEEDS = {"compare": "simulate", "fit": "simulate", "priors": "simulate", "export": "session"}


def write_files(study, folder):
    rng = random.Random(0)
    gambles = ["gain,loss,sure"]
    gambles += [
        f"{rng.uniform(2, 30):.2f},{-rng.uniform(0, 24):.2f},{rng.uniform(0, 8):.2f}"
        for _ in range(2000)
    ]
    files = {
        "own.py": OWN_MODELS,
        "session.py": SESSION,
        "schedule.csv": "good,every\n0.8,15",
        "gambles.csv": "\n".join(gambles),
    }
    for n in (1, 10):
        files[f"{n}.toml"] = study.text.replace("SIZE", str(n * study.size))
        files[f"gambles{n * study.size}.csv"] = "\n".join(gambles[: n * study.size + 1])
    for name, content in files.items():
        Path(folder, name).write_text(content)


def measure(study, folder, command, n):
    """The seconds as text, and the peak memory."""
    designs = {"design": study.design.format(size=n * study.size)}
    words = command.format(n=n, usual=study.design.format(size=study.size), **designs).split()
    start = [] if words[0] == "session.py" else ["-m", "tellapart"]
    try:
        seconds, peak, _ = run(*start, *words, folder=folder)
    except subprocess.CalledProcessError as error:
        endings = {2: "refused", -signal.SIGXCPU: f"over {MOST_SECONDS}"}
        return endings.get(error.returncode, "FAILED"), 0
    return f"{seconds:.{int(seconds < 10)}f}", peak


def row(study, commands, wanted):
    """The wanted commands' cells, and their greatest peak."""
    cells, peaks = [], [0]
    with tempfile.TemporaryDirectory() as folder:
        write_files(study, folder)
        measure(study, folder, PLANNING["check"][1], 1)  # Compiles the models.
        for name, (usual, command) in commands.items():
            found = [("", 0)]
            if name in wanted or name in map(NEEDS.get, wanted):
                found = [measure(study, folder, command, n) for n in (usual, 10 * usual)]
            if name in wanted:
                cells.append(" / ".join(text for text, _ in found))
                peaks += [peak for _, peak in found]
    return [*cells, f"{max(peaks):.0f}"]


def main(words):
    # Each process has a limit of its own.
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS + 1))
    verbs = {*words} & {*PLANNING, *PEOPLE}
    names = [name for name in STUDIES if any(word in name for word in {*words} - verbs)]
    if {*words} - verbs and not names:
        sys.exit(f"no study or command is called {' or '.join({*words} - verbs)}")
    for commands in (PLANNING, PEOPLE):
        if wanted := [name for name in commands if name in verbs or not verbs]:
            print(f"\n| Study | {' | '.join(f'`{name}`' for name in wanted)} | Peak MiB |")
            print("|---" * (len(wanted) + 2) + "|")
            for name in names or STUDIES:
                print(
                    f"| {name} | {' | '.join(row(STUDIES[name], commands, wanted))} |", flush=True
                )


if __name__ == "__main__":
    main(sys.argv[1:])
