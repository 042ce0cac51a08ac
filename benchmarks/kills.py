"""Kill a running session at random moments, and count the acknowledged trials that are lost.

Run: python benchmarks/kills.py [kills]. It forks, so it needs Linux or macOS.
"""

import os
import random
import signal
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import tellapart as ta
from tellapart.adaptive.session import Session


def advance(session):
    session.tell(session.ask(), random.Random(session.steps).randint(2, 6))


def acknowledged_before_a_kill(study, store, participant, delay):
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            session = Session(study, store, participant, seed=1)
            while True:
                advance(session)
                os.write(writer, b"%d\n" % session.steps)
        finally:
            os._exit(1)
    os.close(writer)
    with os.fdopen(reader) as lines:
        first = lines.readline()
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        return int([first, *lines][-1])


def experiment(kills, store):
    """Acknowledged steps that were lost, and sessions that differ from an unbroken one."""
    study = ta.load_study(files("tellapart") / "examples" / "adaptive-retention.toml")
    rng, unbroken, lost, changed = random.Random(0), Session(study, seed=1), 0, 0
    for kill in range(kills):
        told = acknowledged_before_a_kill(study, store, kill // 5, rng.uniform(0, 0.02))
        resumed = Session(study, store, kill // 5)
        while unbroken.steps < resumed.steps:
            advance(unbroken)
        lost += max(told - resumed.steps, 0)
        changed += resumed.history != unbroken.history[: resumed.steps]
    return lost, changed


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    with tempfile.TemporaryDirectory() as folder:
        lost, changed = experiment(count, Path(folder) / "lab.sqlite")
    print(f"{count} kills: {lost} acknowledged steps lost, {changed} sessions changed")
    sys.exit(bool(lost or changed))
