import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.resources import files
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest

import tellapart as ta
from tellapart.adaptive.choosing import Decision, Racing
from tellapart.adaptive.procedures import procedure_of
from tellapart.adaptive.session import Session
from tellapart.adaptive.starting import first_state
from tellapart.planning.compare import compare
from tellapart.reading.design import read_design

RETENTION = ta.load_study(files("tellapart") / "examples" / "adaptive-retention.toml")
CURVES = {"power": {}, "exponential": {}}
TRIALS = {"kind": "trials", "response": "binomial"}
BANDIT = {"kind": "bandit", "arms": 2, "trials": 6}
STUDIES = {
    "poisson": {"task": TRIALS | {"response": "poisson", "trials": 5}, "models": CURVES},
    "normal": {"task": TRIALS | {"response": "normal", "sd": 0.1, "trials": 2}, "models": CURVES},
    "stage": {
        "task": TRIALS | {"points": 2},
        "design": {"lag": {"min": 0, "max": 9, "gap": 3}},
        "models": CURVES,
    },
    "rules": {"task": BANDIT, "models": {"wsls": {}, "epsilon_greedy": {}}},
    "environment": {"task": BANDIT, "design": {"vary": "environment"}, "models": {"wsls": {}}},
    "learner": {"task": BANDIT, "models": {"wsls": {}, "q_learning": {"priors": {"beta": 4}}}},
}


def run(session, steps, **truth):
    study, rng = session.study, np.random.default_rng(1)
    theta = study.models[0].prior.draw(1, rng) | {k: np.array([v]) for k, v in truth.items()}
    for _ in range(steps):
        asked = session.ask()
        design = read_design(study, asked)
        session.tell(asked, procedure_of(study.task).respond(study.models[0], design, theta, rng))
    return session


@pytest.mark.parametrize("name", STUDIES)
def test_every_task_resumes_and_exports_data_with_the_same_evidence(name, tmp_path):
    from tellapart import export_sessions

    study, store = ta.make_study(**STUDIES[name]), tmp_path / "lab.sqlite"
    session = run(Session(study, store, "=p1", seed=3), 3)
    session.tell(session.ask(), None)
    resumed = Session(study, store, "=p1")
    assert resumed.ask() == session.ask()
    assert resumed.to_dict() == json.loads(json.dumps(session.to_dict(), allow_nan=False))
    export_sessions(study, store, tmp_path / "lab.csv")
    assert ta.read_data(study, tmp_path / "lab.csv").participants == ("=p1",)
    if len(study.models) > 1:
        expected = compare(study, tmp_path / "lab.csv").log_evidence
        assert session.log_evidence == pytest.approx(expected, abs=0.02)


def test_the_first_designs_are_the_best_single_ones():
    assert Session(RETENTION).ask()["lag"] in (8, 9)
    study = ta.make_study(**STUDIES["rules"])
    assert ta.evaluate(study, Session(study).ask()).value > 0.995 * ta.design(study, seed=1).value


@pytest.mark.parametrize(
    "task",
    [
        {"response": "normal", "sd": 0.1},
        {"response": "poisson", "trials": 20},
        {"points": 2, "trials": 5},
    ],
)
def test_simulated_choices_are_nearly_the_best(task):
    slopes = {"power": "beta(1, 4)", "exponential": "beta(1, 80)"}
    models = {name: {"priors": {"a": "beta(2, 1)", "b": b}} for name, b in slopes.items()}
    lags = {"lag": {"min": 0, "max": 100, "step": 1}}
    study = ta.make_study(task=TRIALS | task, design=lags, models=models)
    rivals = combinations_with_replacement([0, 3, 10, 100], study.task.points)
    designs = [Session(study, seed=1).ask(), *({"lag": list(each)} for each in rivals)]
    asked, *others = (ta.evaluate(study, design, seed=1) for design in designs)
    assert asked.value + 2 * asked.se > 0.95 * max(other.value for other in others)


def folded_session(**rivals):
    def folded(x, a, b):
        return (1 - x) * abs(a) + x * b

    models = {"folded": {"use": folded, "priors": {"a": "uniform(-1, 1)", "b": "beta(1, 1)"}}}
    return Session(ta.make_study(task=TRIALS, design={"x": [0, 0.5, 1]}, models=models | rivals))


def test_narrow_modes_far_apart_are_both_kept():
    session = folded_session()
    session.tell({"x": [0, 1], "trials": 200_000}, [140_000, 60_000])
    a, b = session.parameters["folded"].values()
    assert (a["low"], a["high"], a["sd"]) == pytest.approx((-0.7, 0.7, 0.7), abs=0.01)
    assert (b["mean"], b["sd"]) == pytest.approx((0.3, (0.21 / 200_000) ** 0.5), rel=0.1)


def test_a_hopeless_model_never_needs_the_slow_sampler(monkeypatch):
    def arch(x):
        return 0.7 + 1.2 * x - 1.6 * x**2

    monkeypatch.delattr("tellapart.adaptive.tracking.find_posteriors")
    session = folded_session(arch={"use": arch})
    session.tell({"x": [0, 0.5, 1], "trials": 400}, [280, 360, 120])
    session.tell({"x": [0, 1], "trials": 10**6}, [700_000, 300_000])
    assert session.parameters["folded"]["b"]["mean"] == pytest.approx(0.3, abs=0.001)


def test_a_hopeless_model_still_reports_its_minor_mode():
    def arch(x):
        return 0.7 + 1.2 * x - 1.6 * x**2

    def folded(x, a, b):
        return (1 - x) * np.minimum(abs(a), 1) + x * b

    priors = {"a": "normal(0.5, 0.4)", "b": "beta(1, 1)"}
    models = {"folded": {"use": folded, "priors": priors}, "arch": {"use": arch}}
    session = Session(ta.make_study(task=TRIALS, design={"x": [0, 0.5, 1]}, models=models))
    session.tell({"x": [0.5, 1], "trials": 2000}, [1800, 600])
    session.tell({"x": [0, 1], "trials": 10**6}, [700_000, 300_000])
    minor = 1 / (1 + np.exp((1.2**2 - 0.2**2) / (2 * 0.4**2)))  # The prior's share at -0.7.
    sd = 1.4 * np.sqrt(minor * (1 - minor))
    assert session.parameters["folded"]["a"]["sd"] == pytest.approx(sd, rel=0.05)


@pytest.mark.parametrize("steps", [1, 200])
def test_the_bayes_factor_stays_that_of_compare(steps):
    import pandas as pd

    session = run(Session(RETENTION), steps, a=0.9, b=0.4)
    rows = [(s["design"]["lag"][0], 10, s["response"][0]) for s in session.history]
    expected = compare(RETENTION, pd.DataFrame(rows, columns=["lag", "n", "correct"])).log_evidence
    assert np.subtract(*session.log_evidence.values()) == pytest.approx(
        np.subtract(*expected.values()), abs=0.02
    )
    b = session.parameters["power"]["b"]
    assert abs(b["mean"] - 0.4) < 4 * b["sd"]
    assert not session.misfit


@pytest.mark.parametrize(
    ("design", "response", "message"),
    [
        ({"lga": 1}, 1, "unknown design variable"),
        ({"lag": 1}, 2, "from 0 to 1"),
        ({"lag": 1}, 0.5, "whole number"),
        ({"lag": 1}, "1", "whole number"),
        ({"lag": [1, 2]}, 1, "each point"),
        ("lag=1", 1, "dict"),
        ({"lag": 0}, 0, "every model rules out"),
    ],
)
def test_a_refused_tell_changes_nothing(design, response, message):
    session = Session(ta.make_study(task=TRIALS, models={"hyperbolic": {}}))
    before = session.to_dict()
    with pytest.raises(ta.TellapartError, match=message):
        session.tell(design, response)
    assert session.to_dict() == before


def test_recall_that_rises_with_the_lag_is_flagged():
    session = Session(RETENTION)
    session.tell({"lag": [0, 5.5, 100], "trials": 50}, [5, 25, 48])
    assert session.misfit


def test_stopping_and_no_repeats():
    study = ta.make_study(task=TRIALS, design={"stimulus": [-30, -20, -10]}, models={"probit": {}})
    session = run(Session(study, repeats=False), 3)
    assert sorted(s["design"]["stimulus"][0] for s in session.history) == [-30, -20, -10]
    with pytest.raises(ta.TellapartError, match="no designs left"):
        session.ask()
    session = Session(study, min_trials=2, stop_sd={"threshold": 100})
    assert [run(session, 1).stopped_by for _ in range(2)] == [None, "stop_sd"]
    assert (
        run(Session(RETENTION, max_trials=20, stop_probability=0.9999), 2).stopped_by
        == "max_trials"
    )


@pytest.fixture
def threads():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as pool:
        yield pool
    sys.setswitchinterval(usual)


def test_threads_that_share_a_study_and_a_store_do_not_disturb_each_other(threads, tmp_path):
    def history(study, store, person):
        return run(Session(study, store, person, seed=1), 6, b=0.1 + person / 10).history

    fresh, alone = (ta.make_study(task=TRIALS | {"trials": 10}, models=CURVES) for _ in range(2))
    together = threads.map(lambda person: history(fresh, tmp_path / "lab", person), range(4))
    assert list(together) == [history(alone, None, person) for person in range(4)]


def test_threads_that_share_a_session_count_each_step_once(threads, tmp_path):
    session = Session(RETENTION, tmp_path / "lab", "p01")
    counted = threads.map(lambda n: session.tell({"lag": n // 3}, 4, id=n // 3), range(30))
    assert sum(counted) == 10
    assert sorted(step["design"]["lag"][0] for step in session.history) == list(range(10))
    assert Session(RETENTION, tmp_path / "lab", "p01").to_dict() == session.to_dict()


def test_simulators_are_refused():
    with pytest.raises(ta.TellapartError, match="only be simulated"):
        Session(ta.make_study(task=TRIALS, models=CURVES | {"power": {"likelihood": False}}))


def test_discounting_models_fit_real_choices(shared):
    names = {
        "sooner": "A",
        "sooner_delay": "DA",
        "later": "B",
        "later_delay": "DB",
        "response": "R",
    }
    models = {"hyperbolic_discounting": {}, "exponential_discounting": {}}
    study = ta.make_study(task=TRIALS, models=models, data=names)
    data = ta.read_data(study, pd.read_csv(shared / "data" / "vincent2016.tsv", sep="\t")[:108])
    guessing = len(data.columns["response"]) * np.log(0.5)
    assert min(compare(study, data).log_evidence.values()) > 0.7 * guessing


def test_tables_that_were_dropped_to_save_memory_come_back_the_same(monkeypatch):
    kept = run(Session(RETENTION, seed=1), 6).history
    monkeypatch.setattr("tellapart.kinds.trials.choosers._KEPT_BYTES", 1)
    study = replace(RETENTION)
    assert run(Session(study, seed=1), 6).history == kept
    assert not first_state(study).chooser._tables


@pytest.mark.parametrize("models", [["hyperbolic"], ["hyperbolic", "exponential"]])
def test_screening_out_candidates_with_a_sure_outcome_changes_no_utility(models, monkeypatch):
    models = {f"{name}_discounting": {"priors": {"tau": "uniform(1, 5)"}} for name in models}
    session = run(Session(ta.make_study(task=TRIALS, models=models), seed=1), 10, k=0.02)
    state, chooser = session._state, session._state.chooser
    arguments = Decision(state.analysis, session._utility, (0,)), 0
    screened = chooser.scores(*arguments)
    assert len(chooser._tables[state.trackers[0].thinning].varying) < 0.8 * len(screened)
    monkeypatch.setattr("tellapart.kinds.trials.choosers._WORTH_SCREENING", np.inf)
    whole = chooser.over(chooser.candidates).scores(*arguments)
    assert screened == pytest.approx(whole, abs=0.01 * whole.max())


def test_a_race_among_bandit_problems_finds_nearly_the_best(monkeypatch):
    exact = ta.make_study(**STUDIES["rules"])
    best = ta.evaluate(exact, Session(exact).ask()).value
    monkeypatch.setattr("tellapart.kinds.bandit.procedure._MOST_MONOMIALS", 0)
    raced = replace(exact)
    assert isinstance(first_state(raced).chooser, Racing)
    assert ta.evaluate(exact, Session(raced, seed=1).ask()).value > 0.95 * best


def test_a_stage_past_the_limit_is_refused():
    with pytest.raises(ta.TellapartError, match="101 points is over the limit of 100"):
        Session(ta.make_study(task=TRIALS | {"points": 101}, models=CURVES))


def test_a_session_ends_when_the_unused_points_cannot_keep_their_gap():
    lags = {"lag": {"min": 0, "max": 9, "step": 1, "gap": 6}}
    session = Session(
        ta.make_study(task=TRIALS | {"points": 2}, design=lags, models=CURVES),
        seed=1,
        repeats=False,
    )
    while not session.done:
        session.tell(session.ask(), pd.Series([1, 0]))
    assert session.stopped_by == "no designs left"
    assert session.steps <= 4


def test_a_thin_mode_is_not_lost_or_stopped_on():
    def window(x, centre, slip):
        return np.where(np.abs(x - centre) < 0.001, 1 - slip, slip)

    priors = {"centre": "uniform(0, 1)", "slip": "uniform(0, 0.5)"}
    models = {"window": {"use": window, "priors": priors}, "often": {"use": lambda x: 0.7 + 0 * x}}
    study = ta.make_study(task=TRIALS, design={"x": {"min": 0, "max": 1}}, models=models)
    rows = pd.DataFrame({"x": [0.8] * 4 + [0.3, 0.3018] * 16, "response": [0] * 4 + [1] * 32})
    session = Session(study, stop_probability=0.999)
    for x, response in rows.to_numpy():
        session.tell({"x": x}, int(response))
    # Only a centre within a stretch of 0.0002 explains every answer.
    thin = 0.0002 * 2 * (1 - 0.5**37) / 37
    expected = thin / (thin + 0.7**32 * 0.3**4)
    assert session.model_probabilities["window"] == pytest.approx(expected, abs=0.003)
    assert not session.done


def test_real_gambles_give_what_compare_gives(shared):
    folder = shared / "cases" / "gambles"
    session = Session(ta.load_study(folder / "session.toml"), seed=1)
    for row in pd.read_csv(folder / "trials.csv").to_dict("records"):
        session.tell(row, row.pop("response"))
    assert session._state.rough_probabilities[1] == pytest.approx(0.0074, rel=0.5)
    assert session.model_probabilities["tk"] == pytest.approx(0.0074, abs=0.0005)
    assert session.parameters["tk"]["slip"]["mean"] == pytest.approx(0.069, abs=0.003)


@pytest.mark.parametrize(
    ("threshold", "lowest", "sign"),
    [(-44, -60, "lower end of its prior"), (-44, -30, "bound stimulus = -30"), (-20, -60, None)],
)
def test_a_truth_outside_the_prior_or_the_range_is_noted(threshold, lowest, sign):
    models = {"weibull": {"priors": {"threshold": "uniform(-35, -5)", "slope": 0.5}}}
    design = {"stimulus": {"min": lowest, "max": 0}}
    study = ta.make_study(task=TRIALS, design=design, models=models)
    session = run(Session(study, seed=1), 80, threshold=threshold)
    rows = [(*step["design"]["stimulus"], *step["response"]) for step in session.history]
    notes = compare(study, pd.DataFrame(rows, columns=["stimulus", "response"])).notes
    if sign is None:
        assert session.notes == notes == []
    else:
        assert sign in " ".join(session.to_dict()["notes"])
    if sign == "lower end of its prior":
        assert "beyond the prior of threshold" in " ".join(notes)
