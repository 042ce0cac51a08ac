"""A search keeps to its plan, whatever its designs turn out to cost."""

import numpy as np
import pytest
from studies import retention

import tellapart as ta
from tellapart.scoring.utilities import UTILITIES
from tellapart.search.objective import Objective
from tellapart.search.plan import make_plan

INFORMATION = UTILITIES["information"]


def narrow_study(points):
    """Only one random point in forty meets the constraint."""
    models = {
        "sum": {"use": lambda x, y, a: a * (x + y) / 2, "priors": {"a": "uniform(0, 1)"}},
        "half": {"use": lambda x, y: 0.5 * x},
    }
    unit = {"min": 0, "max": 1}
    design = {"x": unit, "y": unit, "constraint": "x > y + 0.78"}
    return ta.make_study(task={"kind": "trials", "points": points}, design=design, models=models)


def test_the_probes_of_a_narrow_space_have_as_many_outcomes_as_its_designs():
    study = narrow_study(30)
    objective = Objective(study, INFORMATION, study.task.spaces(study.models), (1,), 1.0)
    assert study.task.merged(objective.probes[-1]).size > 10
    assert not objective.is_exact


def test_a_design_far_costlier_than_the_probes_is_simulated(monkeypatch):
    study = retention(points=24)
    probe, costly = (
        ta.Design({"lag": lags, "trials": np.ones(24)}) for lags in ([1, 9] * 12, range(24))
    )
    plan = make_plan(study, INFORMATION, [probe], (1,), affordable=0.06, allowed=25)
    truth = ta.evaluate(study, costly, seed=1).value
    monkeypatch.setattr("tellapart.kinds.trials.enumeration.likely_outcomes", pytest.fail)
    assert plan.exact(costly) == pytest.approx(truth, abs=0.01)


def test_many_points_of_several_variables_gather_where_they_are_best():
    def bump(x, y):
        return 0.5 + 0.1 * np.exp(-20 * ((x - 1) ** 2 + y**2))

    study = ta.make_study(
        task={"kind": "trials", "points": 32},
        design={name: {"min": 0, "max": 1} for name in "xy"},
        models={"bump": {"use": bump}, "flat": {"use": lambda x, y: 0.5 + 0 * x}},
    )
    ideal = ta.evaluate(study, "x=1;y=0;trials=32").value
    assert ta.design(study, effort=0.1, seed=1).value > 0.7 * ideal


def test_a_grid_that_would_take_minutes_is_refused():
    with pytest.raises(ta.TellapartError, match="too large to score"):
        ta.design(narrow_study(8), search="grid", seed=1)
