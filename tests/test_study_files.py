import pickle
import re
import sys
from contextlib import suppress

import cloudpickle
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from studies import bandit, retention

import tellapart as ta
from tellapart.core.inequalities import Constraint
from tellapart.models.notation import parse_prior
from tellapart.reading.design import read_design

BANDIT = '[task]\nkind = "bandit"\ntrials = 5\n[models.epsilon_greedy]\n[models.wsls]\n'
TRIALS = '[task]\nkind = "trials"\n[design]\nlag = { min = 0, max = 9 }\n[models.power]\n'
MINE = TRIALS + '[models.mine]\nuse = "mine.py:curve"\npriors = { a = "uniform(0, 1)" }\n'


def load(folder, text, code=""):
    (folder / "study.toml").write_text(text)
    (folder / "mine.py").write_text(f"import math\nimport numpy as np\n{code}\n")
    return ta.load_study(folder / "study.toml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BANDIT.replace("trials", "trails"), "[task]: unknown key 'trails'; did you mean 'trials'"),
        (BANDIT.replace("= 5", "= 5.5"), "trials must be a whole number, not 5.5"),
        (BANDIT.replace("= 5", "= 5\nbudget = 9"), "remove trials"),
        (BANDIT.replace("= 5", "= 5000\nproblems = 99"), "over the limit"),
        (BANDIT.replace("wsls", "wssl"), "did you mean 'wsls'"),
        (BANDIT.replace("wsls", "power"), 'is a model for kind = "trials"'),
        (BANDIT + 'priors = { gama = "beta(1, 1)" }', "did you mean 'gamma'"),
        (BANDIT + 'priors = { gamma = "beta(0, 1)" }', "priors.gamma: beta(0, 1) needs"),
        (BANDIT + 'priors = { gamma = "normal(0.5, 0.1)" }', "reaches outside 0 to 1"),
        (BANDIT + "probability = 1.5", "probability must be less than or equal to 1"),
        (BANDIT + "[design]\nrates = { min = 0.9, max = 0.1 }", "min 0.9 is above max 0.1"),
        (BANDIT + "[design]\nrates = { max = 80 }", "rates must lie from 0 to 1"),
        (BANDIT + '[data]\nchoise = "key"', "did you mean 'choice'"),
        (BANDIT + "[task]", "not valid TOML"),
        (TRIALS + 'constraint = "a + d < 1"', "unknown name 'd'"),
        (TRIALS + 'constraint = "a > 2"', "leaves 0 of the priors"),
        (TRIALS + 'priors = { a = "uniform(0, 2)" }', "it must be a probability"),
        (TRIALS.replace("lag", "delay"), "'lag' has no prior, and is not a variable"),
        (TRIALS.replace('"trials"', '"trials"\nresponse = "normal"'), "must return (mean, sd)"),
        (MINE, "has an unknown name 'curve'"),
        (TRIALS.replace("[design]", "[design]\ndose = [1, 2]"), "no model takes 'dose'"),
        (BANDIT + "[design]\narms = { max = 4, step = 1e-12 }", "arms must be whole numbers"),
        (TRIALS + "priors = { a = beta(1, 1) }", "\n  priors = { a = beta(1, 1) }\nPut text in"),
        (TRIALS + 'priors = { b = "gamma(2, rate=1)" }', "gamma(shape, scale), with numbers alone"),
    ],
)
def test_a_mistake_in_a_study_is_named(tmp_path, text, cause):
    with pytest.raises(ta.TellapartError, match=r"study\.toml: .*" + re.escape(cause)):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("a * np.log(lag) * 0", r"returned nan at lag = 0, a = 0\.\d+"),
        ("a * lag", r"returned [\d.]+ at lag = [\d.]+, a = [\d.]+; it must be a probability"),
        ("np.ones(3) * 0.5", r"returned shape \(3,\).*lag = "),
        ("(a / (1 + lag)).mean()", "element by element"),
        ("a * math.exp(-lag)", "raised TypeError.*lag = "),
        ("None", "returned NoneType"),
        ("a +", r"mine\.py.*SyntaxError"),
    ],
)
def test_a_users_function_is_checked_as_the_study_loads(tmp_path, body, cause):
    with pytest.raises(ta.TellapartError, match=cause):
        load(tmp_path, MINE, f"def curve(lag, a):\n    return {body}")


def test_a_fault_met_only_during_a_search_still_stops_it(tmp_path):
    code = "def curve(lag, a):\n    return np.where(a < 1e-5, np.nan, a / (1 + lag))"
    with pytest.raises(ta.TellapartError, match="returned nan at lag"):
        ta.design(load(tmp_path, MINE, code), seed=1)


@pytest.mark.parametrize(
    ("name", "cause"),
    [(".", "before any data"), ("pilot.csv", "before any data"), ("study", r"mean .*study\.toml")],
)
def test_something_else_in_place_of_the_study_is_named(tmp_path, name, cause):
    load(tmp_path, TRIALS)
    with pytest.raises(ta.TellapartError, match=cause):
        ta.load_study(tmp_path / name)


def test_a_models_file_imports_its_own_siblings_and_workers_need_no_copy(tmp_path):
    code = "import helpers\ndef curve(lag, a):\n    return a * helpers.share() + 0 * lag"
    models, search_path = {}, list(sys.path)
    for share in (0.25, 0.5):
        (folder := tmp_path / str(share)).mkdir()
        (folder / "helpers.py").write_text(f"def share():\n    return {share}")
        models[share] = load(folder, MINE, code).models[1]
    for share, model in models.items():
        assert pickle.loads(cloudpickle.dumps(model.form.function))(lag=1, a=1) == share
    assert models[0.25].source != models[0.5].source
    assert sys.path == search_path


def test_a_misnamed_column_of_samples_does_not_bring_back_the_default_prior(tmp_path):
    (tmp_path / "fit.csv").write_text("a,decay\n0.9,0.1\n0.2,2\n")
    with pytest.raises(ta.TellapartError, match="no column is named 'b'"):
        load(tmp_path, TRIALS + 'samples = "fit.csv"')


@pytest.mark.parametrize("index", ["", "Unnamed: 0"])
def test_a_design_file_may_have_an_index_but_no_other_column(tmp_path, index):
    study, path = load(tmp_path, TRIALS), tmp_path / "design.csv"
    path.write_text(f"{index},lag\n0,3\n1,8\n")
    assert read_design(study, path)["lag"].tolist() == [3, 8]
    path.write_text(f"{index},lag,remarks\n0,3,checked\n")
    with pytest.raises(ta.TellapartError, match="unknown column 'remarks'"):
        read_design(study, path)


def test_samples_from_an_earlier_fit_are_a_joint_prior(tmp_path):
    (tmp_path / "fit.csv").write_text("chain;A;b\n1;0,9;0,1\n1;0,2;2\n")
    study = load(tmp_path, TRIALS + 'samples = "fit.csv"')
    theta = study.models[0].prior.draw(100, np.random.default_rng(0))
    assert set(zip(theta["a"], theta["b"], strict=True)) == {(0.9, 0.1), (0.2, 2.0)}
    # Enough trials tell the two samples apart, which is one bit.
    assert ta.evaluate(study, "lag=1;trials=200").value == pytest.approx(np.log(2), abs=1e-4)


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("beta(0.6, 80)", stats.beta(0.6, 80)),
        ("Uniform( -1 , 3 )", stats.uniform(-1, 4)),
        ("loguniform(1e-5, 1)", stats.loguniform(1e-5, 1)),
        ("normal(1, 2)", stats.norm(1, 2)),
        ("halfnormal(2)", stats.halfnorm(0, 2)),
        ("lognormal(-2, 1)", stats.lognorm(1, scale=np.exp(-2))),
        ("gamma(2, 3)", stats.gamma(2, scale=3)),
        ("exponential(4)", stats.expon(0, 4)),
        (stats.weibull_min(2), stats.weibull_min(2)),
    ],
)
@pytest.mark.parametrize("size", [11, 1001])
def test_priors_match_scipy(text, law, size):
    prior, z = parse_prior(text), np.linspace(-5, 5, size)
    x = prior.from_normal(z)
    assert x == pytest.approx(law.ppf(stats.norm.cdf(z)), rel=1e-4)
    assert prior.cdf(x) == pytest.approx(law.cdf(x))
    assert prior.log_density(x) == pytest.approx(law.logpdf(x))


def test_every_form_of_a_design_means_the_same(tmp_path):
    study = bandit({"wsls": {}}, trials=5, problems=2)
    rows = [{"rate_1": 0.3, "rate_2": 0.7, "trials": 5}] * 2
    (tmp_path / "d.csv").write_text("My design\n\nRate_2;RATE_1;trials\n0,7;0,3;5\n0,7;0,3;5\n")
    for form in ("rates=0.3,0.7", " rates = .3, .7; trials=5,5", {"rates": [0.3, 0.7]}, rows):
        assert read_design(study, form).rows() == rows
    assert read_design(study, tmp_path / "d.csv").rows() == rows


@pytest.mark.parametrize(
    ("design", "cause"),
    [
        ("rates=0.3,1.7", "rate_2 must be from 0 to 1, not 1.7"),
        ("rates=0.3", "is for 1 arms"),
        ("rates=0,3,0,7", "is for 4 arms"),
        ("rates=0.3,x", "must be finite numbers"),
        ("rates=0.3 0.7", "only commas between them"),
        ("rate=0.3,0.7", "did you mean 'rates'"),
        ("environment=0,2", "alpha above 0"),
        ("rates=0.3,0.7;trials=2.5", "whole number"),
        ("rates=0.3,0.7;environment=2,2", "unknown column"),
        ("missing.csv", "no such file"),
    ],
)
def test_a_mistake_in_a_design_is_named(design, cause):
    with pytest.raises(ta.TellapartError, match=cause):
        read_design(bandit({"wsls": {}}, trials=5), design)


def texts(*words):
    pieces = [*words, *"(),=;. -e1209<>*/", "1e999", "nan", "0.5", "\0", "é", "__"]
    return st.lists(st.sampled_from(pieces), max_size=10).map("".join) | st.text(max_size=20)


@settings(max_examples=500)
@given(texts("beta(", "integers(", "lognormal(", "1,2)", "gamma(1,"))
def test_any_text_is_a_usable_prior_or_a_clear_error(text):
    with suppress(ta.TellapartError):
        prior = parse_prior(text)
        assert isinstance(prior, float) or parse_prior(str(prior)) == prior


STUDIES = bandit({"wsls": {}}, trials=5), retention(budget=7)


@settings(max_examples=500)
@given(texts("rates=", "lag=", "environment=", "trials=", "rate_1=", "arms=", "0.5,0.5"))
def test_any_text_is_a_usable_design_or_a_clear_error(text):
    for study in STUDIES:
        with suppress(ta.TellapartError):
            design = read_design(study, text)
            assert read_design(study, design.rows()) == design


@settings(max_examples=500)
@given(texts("a", "a<", " and ", "log(", "**", "__import__('os')"))
def test_any_text_is_a_usable_constraint_or_a_clear_error(text):
    with suppress(ta.TellapartError):
        assert Constraint(text, ["a"]).holds({"a": np.ones(1)}) in (True, False)
