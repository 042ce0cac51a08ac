"""Result folders, the page and the plots."""

import base64
import csv
import io
import json
import os
import re
import signal
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from studies import bandit

import tellapart as ta
from tellapart.report.page import page
from tellapart.report.provenance import code_section
from tellapart.report.sections import Section
from tellapart.report.summary import summarise
from tellapart.report.tables import laid_out
from tellapart.writing.atomic import replace_together

pytestmark = pytest.mark.usefixtures("small_cohort")
HOSTILE = ["_$\\oops{$", "<script>漢</script>"]
QUICK_POWER = {"design": "lag=1,3", "se": 0.1, "target": 0.1, "sizes": [3], "baselines": False}
QUICK_POWER["threshold"] = 2  # So that few people are needed.


@pytest.fixture(scope="module")
def study():
    return ta.make_study(
        task={"kind": "trials", "points": 2, "trials": 3},
        design={"lag": [0, 1, 3, 10, 30]},
        models={HOSTILE[0]: {"use": "power"}, HOSTILE[1]: {"use": "exponential"}},
    )


@pytest.fixture(scope="module")
def best(study):
    return ta.design(study, search="smc", effort=0.1, seed=1)


@pytest.fixture(scope="module")
def comparison(study):
    people = ["=1+1", "$x^{$", "<b>"]
    data = pd.DataFrame({"participant": people, "lag": [1, 3, 10], "correct": [2, 1, 0], "n": 3})
    return ta.compare(study, data, seed=1)


def drawn_text(html):
    images = map(base64.b64decode, re.findall(r'base64,([^"]+)"', html))
    return [{*map(str.strip, ElementTree.fromstring(svg).itertext())} for svg in images]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_page_of_a_design_is_whole_and_self_contained(best):
    html = page(best)
    titles = {"Design", "Conventional designs", "Predictions", "Model recovery", "Utility surface"}
    assert titles | {"Good designs", "Priors", "Task"} <= {*re.findall("<h2>(.*)</h2>", html)}
    assert all(text in html for text in (str(best), "Seed 1", ta.__version__))
    assert {*re.findall(r'(?:src|href)="(\w*)', html)} == {"data"}
    assert "<script" not in html
    assert sum({*HOSTILE} <= texts for texts in drawn_text(html)) == 6  # Wide and narrow.


def test_the_answer_names_the_users_design_and_the_best_usual_one(study):
    mine = ta.design(study, against={"last year": "lag=0,1"}, effort=0.1, seed=1)
    assert re.search(r", last year needs about .* the best usual design \(", summarise(mine).answer)
    bars = ta.plots.gains(mine).axes[0].patches
    assert [bar.get_width() for bar in bars] == [1, *(b.people_ratio for b in mine.baselines)]


def test_a_wide_table_keeps_every_cell():
    header = ["model", "parameter", "correlation", "reliability", "method"]
    rows = [
        [model, name, f"0.{n}1", f"0.{n}2", "quadrature"]
        for model in ("hyperbolic_discounting", "exponential_discounting")
        for n, name in enumerate(["k", "tau"])
    ]
    table = laid_out(Section("Recovery", header, rows))
    assert table.caption == "In every row, method: quadrature."
    assert [*table.header] == header[1:-1]
    assert table.groups["model: exponential_discounting"] == [row[1:-1] for row in rows[2:]]
    assert not table.too_wide
    assert laid_out(Section("Wide", header * 2, [rows[0] * 2])).too_wide


def test_people_s_estimates_stay_a_table_on_a_phone():
    models = {f"{use}_forgetting": {"use": use} for use in ("power", "exponential")}
    study = ta.make_study(task={"kind": "trials"}, design={"lag": [1, 3]}, models=models)
    data = pd.DataFrame({"participant": [1, 2], "lag": [1, 3], "correct": [2, 1], "n": 3})
    sections = {each.title: each for each in summarise(ta.fit(study, data, seed=1)).sections}
    table = laid_out(sections["Each participant"])
    assert [*table.groups] == [f"model: {name}" for name in models]
    assert not table.too_wide


def test_other_priors_best_designs_are_listed_where_words_cannot_tell_them_apart():
    rates = {"a": {"min": 0, "max": 1}, "b": {"min": 0, "max": 1}, "c": {"min": 0, "max": 1}}
    models = {
        "sum": {"use": lambda a, b, c, w: w * (a + b + c) / 3, "priors": {"w": "beta(2, 2)"}},
        "product": {"use": lambda a, b, c, w: w * a * b * c, "priors": {"w": "beta(2, 2)"}},
    }
    task = {"kind": "trials", "points": 2, "trials": 3}
    study = ta.make_study(task=task, design=rates, models=models)
    found = ta.sensitivity(study, dict.fromkeys(rates, (0.2, 0.4)), effort=0.05, seed=1)
    titles = {each.title for each in summarise(found).sections}
    assert titles >= {f"Rows of the best for: {each.name}" for each in found.scenarios}


def test_a_built_in_models_code_has_its_helpers():
    study = ta.make_study(task={"kind": "trials"}, models={"hyperbolic_discounting": {}})
    ((_, code),) = code_section(study).code
    assert "def _hyperbolic(" in code


def test_names_and_ids_stay_text(comparison, tmp_path):
    ta.save(comparison, tmp_path)
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<b>" not in html
    assert {*HOSTILE, "$x^{$", "<b>"} <= drawn_text(html)[0]
    rows = csv.DictReader(io.StringIO((tmp_path / "participants.csv").read_text(encoding="utf-8")))
    assert {row["participant"] for row in rows} == {"'=1+1", "$x^{$", "<b>"}


def test_the_chosen_points_lie_on_each_models_median(best):
    for axes in ta.plots.predictions(best).axes:
        x, y = axes.collections[-1].get_offsets().T
        assert x.tolist() == sorted(set(best.design["lag"]))
        assert y.tolist() == pytest.approx(np.interp(x, *axes.lines[0].get_data()).tolist())


def test_a_priors_curve_is_its_density():
    models = {"wsls": {"priors": {"gamma": "beta(2, 1)"}}}
    study = ta.make_study(task={"kind": "bandit", "arms": 2, "trials": 5}, models=models)
    x, density = ta.plots.priors(study).axes[0].lines[0].get_data()
    assert density == pytest.approx(2 * x)


def test_power_leads_with_a_design_that_needs_fewer_people():
    study = bandit({"wsls": {}, "epsilon_greedy": {}}, trials=8)
    options = {"participants": 2, "sizes": [], "baselines": False, "se": 0.1, "seed": 1}
    short, long = ({"rate_1": [0.5], "rate_2": [0.5], "trials": [n]} for n in (5, 40))
    for design, other in (short, long), (long, short):
        result = ta.power(study, design, against={"mine": other}, **options)
        is_said = "needs fewer people: mine" in summarise(result).answer
        assert is_said == (other is long)


def test_the_power_plot_draws_the_rows(study):
    result = ta.power(study, participants=[1, 30], seed=1, **QUICK_POWER)
    for plot, rows in ((ta.plots.power, result.mixed.rows), (ta.plots.best_case, result.rows)):
        expected = [row.power for row in rows if row.model == HOSTILE[1]]
        assert plot(result).axes[1].lines[0].get_ydata().tolist() == expected


def test_nearly_equal_shares_are_named_as_why_no_group_will_do(study):
    shares = dict(zip(HOSTILE, (0.52, 0.48), strict=True))
    options = QUICK_POWER | {"target": 0.9, "sizes": []}
    result = ta.power(study, participants=[2], frequencies=shares, seed=1, **options)
    assert "nearly equal" in summarise(result).notes[-1]


@pytest.mark.parametrize(
    ("verb", "options", "table", "rows"),
    [
        ("power", {"participants": [1, 4], **QUICK_POWER}, "power", 4),
        ("sensitivity", {"design": "lag=1,3", "effort": 0.05}, "sensitivity", 3),
        ("dry_run", {"steps": 2, "people": 2, "fixed": "lag=1,3"}, "dry-run", 9),
    ],
)
def test_each_result_has_its_table(study, tmp_path, verb, options, table, rows):
    written = ta.save(getattr(ta, verb)(study, seed=1, **options), tmp_path)
    assert [path.name for path in written] == json.loads(written[-2].read_text())["files"]
    assert len(pd.read_csv(tmp_path / f"{table}.csv")) == rows


def test_a_new_design_removes_the_old_ones_tables_and_no_others(tmp_path, monkeypatch):
    monkeypatch.setattr("tellapart.report.page.page", lambda _: "drawing takes seconds")
    study = ta.make_study(task={"kind": "bandit", "trials": 3}, models={"wsls": {}})
    (tmp_path / "power.csv").write_text("the user's own")
    ta.save(ta.design(study, search="mcmc", effort=0.01, seed=1), tmp_path)
    assert "session.csv" in contents(tmp_path)
    ta.save(ta.design(study, effort=0.01, seed=1), tmp_path)
    assert {*contents(tmp_path)} == {"design.csv", "result.json", "report.html", "power.csv"}


def test_a_failed_save_leaves_the_earlier_result(comparison, tmp_path, monkeypatch):
    monkeypatch.setattr("tellapart.report.page.page", lambda _: "drawing takes seconds")
    ta.save(comparison, tmp_path)
    (tmp_path / "participants.csv").write_text("earlier")
    before, room = contents(tmp_path), [1, 1]

    def fill_the_disk(_):
        if not room:
            raise OSError(28, "No space left on device")
        room.pop()

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(ta.TellapartError, match=r"report\.html: No space"):
        ta.save(comparison, tmp_path)
    assert contents(tmp_path) == before


def test_ctrl_c_between_two_files_waits_for_both(tmp_path, monkeypatch, request):
    replace, usual = Path.replace, signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, usual))

    def interrupted(draft, target):
        replace(draft, target)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        replace_together({tmp_path / "a": "new", tmp_path / "b": "new"})
    assert contents(tmp_path) == {"a": b"new", "b": b"new"}


def test_a_plot_that_does_not_apply_says_why(comparison):
    with pytest.raises(ta.TellapartError, match="nothing was calibrated"):
        ta.plots.calibration(comparison)


def test_a_file_that_no_result_wrote_is_never_replaced(tmp_path):
    study = ta.make_study(task={"kind": "bandit", "trials": 3}, models={"wsls": {}})
    (tmp_path / "design.csv").write_text("mine")
    with pytest.raises(ta.TellapartError, match=r"design\.csv has the name of a result's file"):
        ta.save(ta.evaluate(study, "rates=0.2,0.8"), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_comparison_saved_beside_a_design_spares_it(comparison, tmp_path):
    study = ta.make_study(task={"kind": "bandit", "trials": 3}, models={"wsls": {}})
    ta.save(ta.evaluate(study, "rates=0.2,0.8"), tmp_path)
    ta.save(comparison, tmp_path)
    assert "0.2,0.8" in (tmp_path / "design.csv").read_text()
    ta.save(ta.evaluate(study, "rates=0.3,0.8"), tmp_path)
    assert "0.3,0.8" in (tmp_path / "design.csv").read_text()


def test_a_plot_given_the_wrong_result_says_so(study):
    with pytest.raises(ta.TellapartError, match=r"plots\.power draws a Power, not a Study"):
        ta.plots.power(study)


def test_a_notebook_shows_tables_and_plots(study):
    shown = ta.evaluate(study, "lag=1,3", seed=1)._repr_html_()
    assert "<table" in shown
    assert "<img" in shown
    assert not any(name in shown for name in HOSTILE if "<" in name)
    assert ta.plots.priors(study)._repr_png_().startswith(b"\x89PNG")
