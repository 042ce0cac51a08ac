import runpy
import shutil
import sys
from pathlib import Path

import pytest

import tellapart as ta
from tellapart.adaptive.session import Session

HERE = Path(__file__).parent
TASK = {"kind": "trials", "response": "binomial", "trials": 10}


def study(power=None, **tables):
    return ta.make_study(task=TASK, models={"power": power or {}, "exponential": {}}, **tables)


def test_a_store_of_format_1_resumes_and_exports_under_the_data_table(tmp_path):
    store = shutil.copy(HERE / "store-format-1.sqlite", tmp_path)
    named = study(data={"participant": "who", "lag": "s", "correct": "k", "where": {"phase": 2}})
    session = Session(named, store, "p01")
    assert (session.seed, session.steps) == (7, 2)
    ta.export_sessions(named, store, tmp_path / "out.csv")
    data = ta.read_data(named, tmp_path / "out.csv")
    assert (data.participants, data.columns["lag"][0], *data.columns["response"]) == (
        ("p01",),
        2.5,
        7,
    )


def test_awkward_ids_and_headers_are_exported_inert_and_read_back_the_same(tmp_path):
    ids = ("=1+1", "''=1+1", "-1", "NA", "'NA", "'", "'a", "1", "1.0", "007", "#REF!", 'a,"é"')
    named, path = study(data={"participant": "@who", "lag": "=s"}), tmp_path / "out.csv"
    for name in ids:
        Session(named, tmp_path / "lab.sqlite", name, seed=1).tell({"lag": 1}, 5)
    ta.export_sessions(named, tmp_path / "lab.sqlite", path)
    assert ta.read_data(named, path).participants == ids
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    assert not [cell for line in lines for cell in line.split(",") if cell.startswith(tuple("=@-"))]


def test_changes_are_refused(tmp_path):
    store = shutil.copy(HERE / "store-format-1.sqlite", tmp_path)
    with pytest.raises(ta.TellapartError, match=r"models\.power\.priors"):
        Session(study({"priors": {"b": "uniform(0, 2)"}}), store, "p01")
    for option, value in {"seed": 8, "max_trials": 50}.items():
        with pytest.raises(ta.TellapartError, match=option):
            Session(study(), store, "p01", **{option: value})


def test_two_live_sessions_count_a_retry_once_and_cannot_fork_the_log(tmp_path):
    first, second = (Session(study(), tmp_path / "lab.sqlite", "p01") for _ in range(2))
    assert [each.tell({"lag": 1}, 5, id=1) for each in (first, first, second)] == [
        True,
        False,
        False,
    ]
    with pytest.raises(ta.TellapartError, match="other data"):
        first.tell({"lag": 1}, 6, id=1)
    first.tell({"lag": 2}, 4)
    with pytest.raises(ta.TellapartError, match="another session"):
        second.tell({"lag": 3}, 3)
    assert second.history == first.history


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_kills_lose_nothing(tmp_path):
    experiment = runpy.run_path(str(HERE.parent / "benchmarks" / "kills.py"))["experiment"]
    assert experiment(4, tmp_path / "lab.sqlite") == (0, 0)


def test_a_change_to_a_constant_that_a_helper_uses_is_refused(tmp_path):
    def study_with(floor):
        def lifted(p):
            return floor + (1 - floor) * p

        def curve(lag, b):
            return lifted((lag + 1) ** -b)

        models = {"mine": {"use": curve, "priors": {"b": "beta(1, 4)"}}}
        return ta.make_study(task={"kind": "trials"}, design={"lag": [1, 5]}, models=models)

    for _ in range(2):
        Session(study_with(0.1), tmp_path / "lab.sqlite", "p")
    with pytest.raises(ta.TellapartError, match=r"models\.mine\.code was"):
        Session(study_with(0.2), tmp_path / "lab.sqlite", "p")
