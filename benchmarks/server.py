"""Participants at once over HTTP on loopback: the designs that they get, and how long they wait.

Run: python benchmarks/server.py [participants] [trials] [seconds between trials]
"""

import json
import random
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from importlib.resources import files
from pathlib import Path

import numpy as np

import tellapart as ta

STUDY = files("tellapart") / "examples" / "discounting.toml"


@contextmanager
def running(store, *flags, port=0):
    """The real command in a process of its own, which is killed at the end. Gives its port."""
    command = [sys.executable, "-m", "tellapart", "serve", str(STUDY)]
    command += ["--store", str(store), "--port", str(port), *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            if not (address := re.search(r"127\.0\.0\.1:(\d+)", line)):
                raise RuntimeError(f"the server did not start: {line}")
            yield int(address[1])
        finally:
            process.kill()


def answer(person, step, design):
    value = design["later"] / (1 + 10 ** (-1 - person % 20 / 10) * design["later_delay"])
    return int(value + random.Random(1000 * person + step).gauss(0, 5) > design["sooner"])


def take_part(port, person, trials, pause):
    """The designs that one person met, and the seconds that each tell took."""
    designs, waits, headers, rng = [], [], {}, random.Random(person)

    def call(method, path, **body):
        connection.request(method, path, json.dumps(body).encode(), headers)
        reply = json.load(connection.getresponse())
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply

    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        headers["Authorization"] = f"Bearer {call('POST', '/ids')['id']}"
        design = call("PUT", "/session", participant=person)["design"]
        for step in range(1, trials + 1):
            designs.append(design)
            time.sleep(pause * rng.uniform(0.5, 1.5))
            began, told = time.perf_counter(), answer(person, step, design)
            design = call("POST", "/session/steps", step=step, design=design, response=told)[
                "design"
            ]
            waits.append(time.perf_counter() - began)
    return designs, waits


def alone(study, person, trials):
    session, designs = ta.Session(study, seed=1), []
    for step in range(1, trials + 1):
        designs.append(session.ask())
        session.tell(designs[-1], answer(person, step, designs[-1]))
    return designs


def experiment(store, people, trials, pause):
    """How many people met other designs than they would alone, and every wait."""
    with running(store, "--seed", "1") as port, ThreadPoolExecutor(people) as pool:
        runs = list(pool.map(lambda p: take_part(port, p, trials, pause), range(people)))
    study = ta.load_study(STUDY)
    differing = sum(run[0] != alone(study, person, trials) for person, run in enumerate(runs))
    return differing, np.concatenate([run[1] for run in runs])


def main(people=100, trials=15, pause=2.0):
    with tempfile.TemporaryDirectory() as folder:
        differing, waits = experiment(Path(folder, "lab.sqlite"), int(people), int(trials), pause)
    median, slow = 1000 * np.percentile(waits, [50, 99])
    print(f"{differing} of {people:g} participants met other designs than they would alone.")
    print(f"{len(waits):,} tells: median {median:.1f} ms, 99th percentile {slow:.1f} ms.")
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main(*map(float, sys.argv[1:])))
