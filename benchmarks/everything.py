"""CPU time and peak memory of every command, start-up included, at two sizes.

    python benchmarks/everything.py [WORD ...]

prints one Markdown table, of the rows that hold any of the words. No setting was tuned to these
studies. Each cell is a process of its own, and two run at a time. `compare` and `infer_priors`
need the row `simulate`, and `export_sessions` needs `Session`. For `serve`, see server.py.
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from timing import run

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
# A study file, its usual size, and a design.
STUDIES = {
    "Bandit, built in": (
        BANDIT + '{use = "epsilon_greedy", priors = {epsilon = "beta(2, 5)"}}',
        3,
        "rates=0.35,0.75",
    ),
    "Bandit, your own": (
        BANDIT + '{use = "own.py:leaky", priors = {alpha = "beta(3, 3)", beta = "gamma(3, 1.5)"}}',
        3,
        "rates=0.35,0.75",
    ),
    "Trials, built in": (
        TRIALS + '{use = "power", priors = {a = "beta(5, 2)", b = "beta(2, 4)"}}',
        16,
        "lag=1,6,30,200",
    ),
    "Trials, your own": (
        TRIALS + '{use = "own.py:logarithmic", priors = {a = "beta(5, 2)", b = "gamma(2, 0.4)"}}',
        16,
        "lag=1,6,30,200",
    ),
}
SESSION = """
import sys, tellapart as ta
session = ta.Session(ta.load_study("1.toml"), store=sys.argv[1], participant="p", seed=1)
for step in range(int(sys.argv[2])):
    design = session.ask()
    if "lag" in design:
        session.tell(design, [int(14 / (1 + lag / 20)) + step % 3 for lag in design["lag"]])
    else:
        session.tell(design, {"choices": [1 + step % 2] * 3 + [2] * 9, "rewards": [0, 1, 1] * 4})
"""
# Each row's functions, what grows tenfold, its usual amount, and its command. Later rows read
# what earlier ones wrote.
ROWS = [
    ("`design`, `save`", "trials", 1, "design {n}.toml --seed 1 --out design{n}"),
    ("`evaluate`", "trials", 1, "evaluate {n}.toml --design {design} --seed 1"),
    ("`power`", "trials", 1, "power {n}.toml --design {design} --seed 1"),
    ("`sensitivity`, effort 0.1", "trials", 1, "sensitivity {n}.toml --design {design} {light}"),
    ("`check`", "trials", 1, "check {n}.toml --seed 1"),
    (
        "`write_conditions`",
        "trials",
        1,
        "conditions {n}.toml --design {design} --out lists{n} --seed 1",
    ),
    ("`simulate`", "people", 40, "simulate 1.toml --design {design} {people} {n} --out {n}.csv"),
    ("`compare`, `read_data`", "people", 40, "compare 1.toml {n}.csv --seed 1"),
    ("`infer_priors`, `write_study`", "people", 40, "priors 1.toml {n}.csv {written}{n}.toml"),
    ("`dry_run`, 2 steps", "people", 4, "dry-run 1.toml --fixed {design} {dry} {n}"),
    ("`Session`", "steps", 4, "session.py {n}.sqlite {n}"),
    ("`export_sessions`", "steps", 4, "export 1.toml --store {n}.sqlite --out export{n}.csv"),
]
OPTIONS = {
    "light": "--effort 0.1 --seed 1",
    "people": "--model rival --seed 1 --participants",
    "written": "--seed 1 --out inferred",
    "dry": "--steps 2 --seed 1 --people",
}
ONCE = {"`--help`": "--help", "`list_examples`": "example", "`copy_example`": "example retention"}


def cell(folder, command, **environment):
    start = [] if command.startswith("session.py") else ["-m", "tellapart"]
    seconds, peak, _ = run(*start, *command.split(), folder=folder, **environment)
    return f"{seconds:.1f} s, {peak:.0f} MiB"


def column(name, wanted):
    """Each row's label and cell for one study."""
    text, size, design = STUDIES[name]
    cells = {}
    with tempfile.TemporaryDirectory() as folder:
        files = {f"{n}.toml": text.replace("SIZE", str(n * size)) for n in (1, 10)}
        for file, content in (files | {"own.py": OWN_MODELS, "session.py": SESSION}).items():
            Path(folder, file).write_text(content)
        caches = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"), f"{folder}/cache")
        first = f"evaluate 1.toml --design {design} --seed 1"
        if wanted("first run"):
            cells["`evaluate`, first run", "empty caches"] = cell(folder, first, **caches)
        cell(folder, first)  # Fills the usual caches.
        for label, grows, usual, command in (row for row in ROWS if wanted(row[0])):
            for n in (usual, 10 * usual):
                amount = f"trials x {n}" if grows == "trials" else f"{n} {grows}"
                cells[label, amount] = cell(folder, command.format(n=n, design=design, **OPTIONS))
                print(name, label, amount, cells[label, amount], sep=" | ", file=sys.stderr)
        cells |= {(k, ""): cell(folder, command) for k, command in ONCE.items() if wanted(k)}
    return cells


def main(words):
    def wanted(label):
        return not words or any(word in label for word in words)

    with ThreadPoolExecutor(2) as pool:
        columns = list(pool.map(lambda name: column(name, wanted), STUDIES))
    rows = [["Function", "Size", *STUDIES], ["---"] * (2 + len(STUDIES))]
    rows += [[*key, *(each[key] for each in columns)] for key in columns[0]]
    for row in rows:
        print("| " + " | ".join(row) + " |")


if __name__ == "__main__":
    main(sys.argv[1:])
