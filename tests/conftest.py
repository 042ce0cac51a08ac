import gc
import json
import os
import random
import secrets
from pathlib import Path

import pytest
from hypothesis import settings

# Test processes run side by side, so each keeps to one core.
for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

# Numba and SciPy leave so many objects that collecting them at the usual rate is slow.
gc.set_threshold(100_000)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup():
    """A call without a seed gets the same ones in every run, whichever tests came before."""
    secrets.randbelow = random.Random(0).randrange


@pytest.fixture(scope="module")
def small_cohort():
    """For tests that only pass through `power`'s simulated verdicts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tellapart.planning.cohort._PEOPLE", 0)
        patch.setattr("tellapart.planning.cohort._LEAST_PEOPLE", 100)
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of data that may not be redistributed, if it lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "reference.json").exists():
        pytest.skip("the folder of reference values and third-party data is absent")
    return folder


@pytest.fixture(scope="session")
def reference(shared):
    return json.loads((shared / "reference.json").read_text())


@pytest.fixture
def in_numpy(monkeypatch):
    """Learners are not compiled, which for a small test takes longer than it saves."""
    monkeypatch.setattr("tellapart.learning.likelihood._MANY_TRIALS", float("inf"))
    monkeypatch.setattr("tellapart.learning.likelihood._MUCH_WORK", float("inf"))
