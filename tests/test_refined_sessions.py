import numpy as np
import pytest
from scipy.special import entr, expit

import tellapart as ta
from tellapart.models.builtin.gambles import prospect

PRIORS = {"centre": "uniform(0, 1)"}
LINE = {"x": {"min": 0, "max": 1}}
CENTRE = 0.61803


def steep(x, centre):
    return expit(3e4 * (x - centre))


def log_density(y, x, centre):
    return -(((y - steep(x, centre)) / 0.2) ** 2) / 2 - np.log(0.2 * np.sqrt(2 * np.pi))


def sample(rng, x, centre):
    return {"y": rng.normal(steep(x, centre), 0.2)}


def study_of(use, design=LINE, **task):
    models = {"model": {"use": use, "priors": PRIORS}}
    return ta.make_study(task={"kind": "trials", **task}, design=design, models=models)


@pytest.mark.parametrize(
    ("use", "task"),
    [
        (steep, {}),
        (steep, {"response": "normal", "sd": 0.2}),
        (ta.Density(log_density, sample), {"response": "density", "measures": ["y"]}),
    ],
)
def test_a_threshold_is_found_far_more_closely_than_fixed_candidates_lie(use, task):
    session, rng = ta.Session(study_of(use, **task), seed=1), np.random.default_rng(0)
    for _ in range(22):
        design = session.ask()
        mean = steep(design["x"], CENTRE)
        session.tell(design, rng.normal(mean, 0.2) if task else rng.random() < mean)
    found = session.parameters["model"]["centre"]
    assert found["sd"] < 1e-4  # The candidates are 5e-3 apart.
    assert abs(found["mean"] - CENTRE) < 4 * found["sd"]


def edge(x, y, side, centre):
    return expit(50 * np.where(side == "left", x + y - 2 * centre, x - centre))


def test_a_search_keeps_to_the_study_whatever_was_told_and_resumes_the_same(tmp_path):
    design = LINE | {"y": {"min": 0, "max": 1, "step": 0.001}, "side": ["left", "right"]}
    study = study_of(edge, design | {"constraint": "x + 0.2 <= y"})
    session = ta.Session(study, tmp_path / "lab.sqlite", "p01", seed=1)
    session.tell({"x": -3, "y": 0.12345, "side": "left"}, 0)
    for side in ["left", "right"] * 4:
        asked = session.ask(side=side)
        assert 0 <= asked["x"] <= asked["y"] - 0.2 + 1e-9
        assert (asked["side"], asked["y"]) == (side, round(asked["y"], 3))
        session.tell(asked, edge(**asked, centre=CENTRE) > 0.5)
    assert ta.Session(study, tmp_path / "lab.sqlite", "p01").ask() == session.ask()


def test_without_repeats_the_points_stay_apart():
    session = ta.Session(study_of(steep), seed=1, repeats=False)
    for _ in range(15):
        session.tell(session.ask(), session.ask()["x"] > CENTRE)
    asked = {step["design"]["x"][0] for step in session.history}
    assert len(asked) == 15
    assert asked <= set(session._state.chooser.candidates.table["x"])


@pytest.mark.parametrize("nuisance", [[], ["curvature", "tau"]])
def test_offers_for_three_parameters_are_nearly_the_best(nuisance):
    study = ta.make_study(task={"kind": "trials"}, models={"prospect": {"nuisance": nuisance}})
    session, rng = ta.Session(study, seed=1), np.random.default_rng(0)
    offers = study.task.points_of(session._state.chooser.candidates.table)

    def information(offers, draws):
        theta = session.draws(draws)["prospect"]
        theta = {name: x[np.argsort(theta["aversion"])] for name, x in theta.items()}
        with np.errstate(over="ignore"):
            p = prospect(**{name: x[:, None] for name, x in offers.items()}, **theta)
        given = p.reshape(len(p), 16, -1).mean(axis=2) if nuisance else p
        return entropy(p.mean(axis=1)) - entropy(given).mean(axis=1)

    for step in range(30):
        asked = session.ask()
        if step % 10 == 9:
            good = np.argsort(information(offers, 256))[-40:]
            values = information({k: np.append(x[good], asked[k]) for k, x in offers.items()}, 8192)
            assert values[-1] > 0.95 * values.max()
        session.tell(asked, rng.random() < prospect(**asked, curvature=0.8, aversion=2, tau=1.5))


def entropy(p):
    return entr(p) + entr(1 - p)
