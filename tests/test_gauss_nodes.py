import numpy as np
import pytest
from studies import retention

import tellapart as ta
from tellapart.inference import gauss
from tellapart.reading.design import read_design
from tellapart.scoring.scorer import Scorer, prepare
from tellapart.scoring.utilities import UTILITIES

PRIORS = [
    {"a": "uniform(0, 1)", "b": "uniform(0, 3)"},
    {"a": "beta(8, 2)", "b": "lognormal(-3, 1.5)"},
    {"a": "beta(0.5, 0.5)", "b": "gamma(2, 0.1)"},
]


def test_on_the_scale_of_z_the_rule_is_that_of_hermite():
    rules = gauss.GaussRules(gauss.Z / gauss.Z.max())
    for count in (3, 4, 2):
        z, weights = rules.with_nodes(count)
        known, known_weights = np.polynomial.hermite_e.hermegauss(count)
        assert z == pytest.approx(known, abs=1e-3)
        assert weights == pytest.approx(known_weights / known_weights.sum(), abs=1e-4)


@pytest.mark.parametrize("priors", PRIORS)
@pytest.mark.parametrize("utility", ["information", "hellinger", "decisive"])
def test_an_exact_score_is_within_its_error_of_one_on_far_finer_midpoints(priors, utility):
    study = retention({"power": priors, "exponential": priors}, trials=12)
    design = read_design(study, "lag=1,6,40")
    scorer = Scorer(prepare(study, [design], (1,)), UTILITIES[utility])
    fine, _ = scorer.exact(design, 7, effort=100, negligible=0)
    found = ta.evaluate(study, design, utility=utility)
    assert abs(found.value - fine) <= min(2 * found.se, 1e-4)


def test_a_mean_takes_about_half_the_nodes():
    study = retention()
    for belief in prepare(study, [read_design(study, "lag=1,6,40")], (1,)).beliefs:
        assert len(belief.nodes_for_a_mean(3).z) < 0.6 * len(belief.nodes(3).z)
