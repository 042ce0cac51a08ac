import numpy as np
import pytest
from scipy import stats

import tellapart as ta
from tellapart.adaptive.procedures import procedure_of

CURVES = {"power": {}, "exponential": {}}


def recall(lag, encoding, rate):
    return np.exp(-rate * lag * np.where(encoding == "deep", 0.1, 1))


def memory(lag, **task):
    design = {"lag": lag, "encoding": ["deep", "shallow"]}
    models = {"recall": {"use": recall, "priors": {"rate": "lognormal(-1, 0.3)"}}}
    return ta.make_study(task={"kind": "trials", **task}, design=design, models=models)


@pytest.mark.parametrize("lag", [{"min": 1, "max": 99, "step": 1}, {"min": 1, "max": 99}])
@pytest.mark.parametrize("points", [1, 2])
def test_a_held_variable_gets_the_design_that_suits_it(lag, points):
    session = ta.Session(memory(lag, points=points, trials=5), seed=1)
    free = session.ask()
    deep, shallow = (session.ask(encoding=word) for word in ("deep", "shallow"))
    assert set(np.ravel(deep["encoding"])) == {"deep"}
    assert set(np.ravel(shallow["encoding"])) == {"shallow"}
    assert np.mean(deep["lag"]) == pytest.approx(10 * np.mean(shallow["lag"]), rel=0.4)
    assert set(np.ravel(session.ask(lag=np.int64(37))["encoding"])) == {"deep"}
    assert session.ask() == free


@pytest.mark.parametrize("lag", [[1, 2], {"min": 1, "max": 2}])
@pytest.mark.parametrize(
    ("held", "message"),
    [
        ({"lga": 1}, "did you mean 'lag'"),
        ({"lag": 3}, "no point with lag = 3"),
        ({"lag": np.nan}, "no point with lag = nan"),
        ({"lag": np.inf}, "no point with lag = inf"),
        ({"lag": "long"}, "no point with lag = long"),
        ({"encoding": "depe"}, "no point with encoding = depe"),
        ({"encoding": 0}, "no point with encoding = 0"),
        ({"lag": [1, 2]}, "one value"),
    ],
)
def test_a_value_that_the_study_does_not_allow_cannot_be_held(lag, held, message):
    with pytest.raises(ta.TellapartError, match=message):
        ta.Session(memory(lag)).ask(**held)


def test_a_held_condition_runs_out_of_unused_designs_before_the_session_does():
    session = ta.Session(memory([1, 2]), repeats=False)
    for _ in range(2):
        session.tell(session.ask(encoding="deep"), 1)
    assert {step["design"]["lag"][0] for step in session.history} == {1, 2}
    with pytest.raises(ta.TellapartError, match="no designs are left with encoding = deep"):
        session.ask(encoding="deep")
    assert session.ask()["encoding"] == "shallow"


def test_a_column_of_a_table_that_no_model_takes_can_be_held():
    table = {"word": [*"abcd"], "kind": ["noun", "verb"] * 2, "lag": [1, 2, 4, 8]}
    design = {"table": table, "repeats": False}
    session = ta.Session(ta.make_study(task={"kind": "trials"}, design=design, models=CURVES))
    words = set()
    for _ in range(2):
        words.add(session.ask(kind="verb")["word"])
        session.tell(session.ask(kind="verb"), 1)
    assert words == {"b", "d"}


def test_a_schedule_can_be_held_anywhere_in_its_range(in_numpy):
    design = {"good": {"min": 0.55, "max": 0.95}, "every": {"min": 2, "max": 6, "step": 1}}
    study = ta.make_study(
        task={"kind": "sequence", "arms": 2, "trials": 6, "schedule": "reversal"},
        design=design | {"constraint": "every * good <= 2.5"},
        models={"wsls": {}},
    )
    held = procedure_of(study.task).chooser(study.models).holding({"good": 0.8765})
    assert held.candidates.table.rows() == [{"good": 0.8765, "every": 2, "trials": 6}]


def test_undoing_gives_back_each_earlier_state():
    study = ta.make_study(task={"kind": "trials", "trials": 10}, models=CURVES)
    session = ta.Session(study, seed=1, max_trials=30, repeats=False)
    earlier = []
    while not session.done:
        earlier.append((session.ask(), session.to_dict()))
        session.tell(session.ask(), 7, id=session.steps)
    for state in reversed(earlier):
        assert session.undo()["response"] == [7]
        assert (session.ask(), session.to_dict()) == state
    with pytest.raises(ta.TellapartError, match="no step to undo"):
        session.undo()
    assert session.tell(session.ask(), 3, id=0)


def test_a_categorical_prediction_gives_each_category_its_chance():
    task = {"kind": "trials", "response": "categorical", "categories": ["low", "mid", "high"]}
    model = {"use": lambda x, p: [x * p, x * (1 - p), 1 - x], "priors": {"p": "beta(1, 3)"}}
    session = ta.Session(ta.make_study(task=task, design={"x": [1]}, models={"model": model}))
    expected = np.array([[0.25, 0.75, 0], [0.1, 0.3, 0.6]])
    assert session.predict({"x": [1, 0.4]})["mean"] == pytest.approx(expected, abs=0.003)


def test_predictions_and_draws_are_those_of_a_conjugate_posterior():
    models = {
        "scaled": {"use": lambda x, p: x * p, "priors": {"p": "uniform(0, 1)"}},
        "coin": {"use": lambda x: x / 2},
    }
    session = ta.Session(ta.make_study(task={"kind": "trials"}, design={"x": [1]}, models=models))
    session.tell({"x": 1, "trials": 10}, 8)
    exact, x = stats.beta(9, 3), np.array([1, 0.5])
    assert stats.kstest(session.draws(2000)["scaled"]["p"], exact.cdf).statistic < 0.025
    own = session.predict({"x": x}, "scaled")
    for key, value in {"mean": 0.75, "low": exact.ppf(0.025), "high": exact.ppf(0.975)}.items():
        assert own[key] == pytest.approx(x * value, abs=0.005)
    share = 1 / (1 + 495 / 2**10)
    assert session.predict({"x": x})["mean"] == pytest.approx(x * (0.5 + share / 4), abs=0.003)
    with pytest.raises(ta.TellapartError, match="did you mean 'coin'"):
        session.predict({"x": 1}, "coins")


def test_the_interval_of_a_densitys_mean_leaves_out_the_noise_of_simulating_it():
    density = ta.Density(
        lambda y, x, slope: -((y - slope * x) ** 2) / 2 - np.log(2 * np.pi) / 2,
        lambda rng, x, slope: {"y": rng.normal(slope * x)},
    )
    study = ta.make_study(
        task={"kind": "trials", "response": "density", "measures": ["y"]},
        design={"x": [0, 1]},
        models={"line": {"use": density, "priors": {"slope": "normal(0, 0.1)"}}},
    )
    assert ta.Session(study).predict({"x": [0, 1]})["high"] == pytest.approx([0, 0.196], abs=0.04)
