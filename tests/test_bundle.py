"""A bundle under Node, held to the Python session that is told the same trials."""

import gzip
import json
import shutil
import subprocess
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from scipy import special, stats
from scipy.stats import norm

import tellapart as ta
from tellapart.adaptive.script import sources
from tellapart.compile import javascript
from tellapart.compile.graph import OPERATIONS, SPECIAL, Case, Node
from tellapart.core.randomness import systematic

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="node is not on PATH")

REPLAY = Path(__file__).parents[1] / "benchmarks" / "replay.js"
LAGS = {"lag": [0, 1, 2, 4, 8, 16, 32, 64, 128, 300, 600]}
LEVELS = {"x": {"min": -3, "max": 3, "step": 0.25}}


def example(name):
    return ta.load_study(files("tellapart") / "examples" / f"{name}.toml")


def trials(models, design=LAGS, data=None, **task):
    return ta.make_study(
        task={"kind": "trials"} | task, design=design, models=models, data=data or {}
    )


def node(*arguments, given):
    done = subprocess.run(["node", *arguments], input=given, text=True, capture_output=True)
    assert not done.returncode, done.stderr
    return json.loads(done.stdout)


def replayed(study, folder, *people, **options):
    return node(REPLAY, ta.bundle(study, folder, **options), given=json.dumps(people))


def simulated(study, count, seed=1, **options):
    """A Python session with one person of the first model, and the state before each step."""
    session, rng, states = ta.Session(study, seed=0, **options), np.random.default_rng(seed), []
    model = study.models[0]
    theta = model.prior.draw(1, rng)
    steps = []
    while len(steps) < count and not session.done:
        states.append(session._state)
        design = session.ask()
        full = study.task.design({name: np.array(value) for name, value in design.items()})
        response = states[0].procedure.respond(model, full, theta, rng)
        session.tell(design, response)
        steps.append({"design": design, "response": session.history[-1]["response"]})
    return session, steps, states


def share_of_best(study, state, design, outcomes):
    """Of the information that any candidate gives, by brute force on Python's posteriors."""
    task, table = study.task, state.chooser.candidates.table
    chances = []
    for model, posterior in zip(state.models, state.precise_posteriors, strict=True):
        picks, copies = np.unique(systematic(posterior.weight, 3000, 0.5), return_counts=True)
        theta = {name: values[picks] for name, values in posterior.theta.items()}
        prediction = task.predict(model, task.points_of(table), theta)
        if outcomes.chance:
            each = np.array([outcomes.chance(y, prediction) for y in outcomes.values])
        else:
            family = task.responder(model).family
            each = np.exp(
                [family.log_density((np.full(1, y),), prediction) for y in outcomes.values]
            )
        each /= each.sum(axis=0)
        chances.append(each @ (copies / copies.sum()))
    if len(chances) == 1:
        noise = special.entr(each).sum(axis=0) @ (copies / copies.sum())
        utility = special.entr(chances[0]).sum(axis=0) - noise
    else:
        weights = np.maximum(state.probabilities, 1e-4)
        overall = np.tensordot(weights / weights.sum(), chances, 1)
        utility = weights @ special.rel_entr(chances, overall).sum(axis=1)
    chosen = np.all([table[name] == value for name, value in design.items()], axis=0)
    return utility[chosen].item() / utility.max()


class Outcomes(NamedTuple):
    values: Sequence
    chance: Callable | None = None
    """Up to a factor. If left out, it is the model's density."""


def counts(n):
    return Outcomes(
        range(n + 1), lambda y, p: special.comb(n, y) * p[0] ** y * (1 - p[0]) ** (n - y)
    )


def detection(x, threshold, width, lapse):
    return lapse + (1 - 2 * lapse) * norm.cdf(np.asarray(x, dtype=float), threshold, width)


def all_or_none(x, threshold, low):
    return np.where(x > threshold, 0.97, low)


def line(x, a, b):
    return a + b * x


def saturating(x, a, b, noise):
    return a + 2 * np.arctan(b * x / 2), noise


def decay(lag, a, b):
    return a * np.exp(-b * lag / 100)


def firing(x, gain, centre):
    return 0.5 + gain * np.exp(-((x - centre) ** 2))


def items(x, capacity, guess):
    return guess + (1 - guess) * np.minimum(0.95, capacity / (x + 4))


def own(function, **priors):
    return {"use": function, "priors": priors}


LINE = own(line, a="normal(0, 0.5)", b="normal(0.7, 0.3)")
CURVED = own(saturating, a="normal(0, 0.5)", b="gamma(4, 0.25)", noise="lognormal(-0.7, 0.2)")
DETECTION = own(
    detection, threshold="beta(2, 3, -2, 2)", width="halfnormal(1)", lapse="beta(1, 30)"
)
DRAWS = np.random.default_rng(0).beta(2, 3, (2, 300))
MEASUREMENTS = Outcomes(np.arange(-9, 9, 0.25), lambda y, p: norm.pdf(y, *p))

STUDIES = {
    "discounting": (lambda: example("discounting"), 16, counts(1)),
    "psychometric": (lambda: example("psychometric"), 40, counts(1)),
    "constraints": (
        lambda: trials({"power_asymptote": {}, "exponential": {}, "hyperbolic": {}}, trials=10),
        8,
        counts(10),
    ),
    "correlations": (
        lambda: trials({"m": DETECTION | {"correlations": {"threshold": {"width": 0.6}}}}, LEVELS),
        30,
        counts(1),
    ),
    "whole numbers and samples": (
        lambda: trials(
            {
                "mixed": own(items, capacity="integers(1, 6)", guess="logbeta(2, 2, 0.01, 0.5)"),
                "listed": own(items, capacity="integers(1, 6)", guess=0.3),
                "fixed": own(items, capacity=3, guess=0.1),
                "drawn": {"use": items, "samples": {"capacity": 8 * DRAWS[0], "guess": DRAWS[1]}},
            },
            {"x": [-3, -1, 0, 2, 4, 8]},
            trials=3,
        ),
        10,
        counts(3),
    ),
    "normal": (
        lambda: trials({"line": LINE, "curved": CURVED}, LEVELS, response="normal", sd=0.5),
        10,
        MEASUREMENTS,
    ),
    "little noise": (
        lambda: trials({"line": LINE}, LEVELS, response="normal", sd=0.001, trials=2),
        5,
        None,
    ),
    "a curved ridge": (
        lambda: trials(
            {"m": own(decay, a="uniform(0, 5)", b="lognormal(0, 1)")},
            {"lag": [50]},
            response="normal",
            sd=0.002,
        ),
        3,
        None,
    ),
    "far outside a prior": (
        lambda: trials(
            {
                "true": own(line, a="normal(7, 0.1)", b=1),
                "far": own(line, a="normal(0, 0.7)", b="beta(0.3, 0.3)"),
            },
            {"x": [-3, 0.25, 3]},
            response="normal",
            sd=0.1,
        ),
        6,
        None,
    ),
    "ratings of words": (
        lambda: trials(
            {"unequal_variance": {}, "dual_process": {}},
            {"item": ["new", "old"]},
            response="categorical",
            categories=["no", "maybe", "=yes", 4],
        ),
        20,
        Outcomes(range(4), lambda y, p: p[y]),
    ),
    "angles": (
        lambda: trials({"slots": {}, "resource": {}}, {}, response="density", measures=["error"]),
        12,
        Outcomes(np.linspace(-3.1, 3.1, 63)),
    ),
    "response times": (
        lambda: trials(
            {"diffusion": {}},
            {"coherence": [0, 0.05, 0.1, 0.2, 0.5]},
            response="density",
            measures=["correct", "rt"],
            support={"correct": [0, 1], "rt": {"min": 0}},
        ),
        12,
        None,
    ),
    "poisson": (
        lambda: trials(
            {"m": own(firing, gain="exponential(4)", centre=stats.t(5))}, LEVELS, response="poisson"
        ),
        10,
        Outcomes(range(60), lambda y, p: np.exp(y * np.log(p[0]) - p[0] - special.gammaln(y + 1))),
    ),
}


@pytest.mark.parametrize("name", STUDIES)
def test_both_engines_agree_on_the_same_trials(name, tmp_path):
    make, count, outcomes = STUDIES[name]
    session, steps, states = simulated(study := make(), count)
    (found,) = replayed(study, tmp_path, {"steps": steps})
    assert "error" not in found
    (tmp_path / "data.csv").write_text(found["csv"])
    assert ta.read_data(study, tmp_path / "data.csv").columns["trials"].sum() == session.trials
    for model, log_evidence in session.log_evidence.items():
        assert float(found["log_evidence"][model]) == pytest.approx(log_evidence, abs=0.05)
    assert found["model_probabilities"] == pytest.approx(session.model_probabilities, abs=0.01)
    for model, parameters in session.parameters.items():
        for key, summary in parameters.items():
            # An sd is the rougher, since a few points in a long tail can decide it.
            for moment, tolerance in ("mean", 0.1), ("sd", 0.25):
                error = found["parameters"][model][key][moment] - summary[moment]
                assert abs(error) <= tolerance * summary["sd"] + 1e-9
    if outcomes:
        checked = 0, count // 2, count - 1
        shares = [share_of_best(study, states[k], found["asked"][k], outcomes) for k in checked]
        assert np.mean(shares) > 0.98


def logistic_with_no_lapse(sooner, later_delay, k, tau):
    return special.expit(tau * (100 / (1 + k * later_delay) - sooner))


def test_a_slip_weighs_as_in_python_where_a_chance_rounds_to_one(tmp_path):
    priors = {"k": "loguniform(1e-5, 1)", "tau": "uniform(0.5, 5)"}
    models = {
        "stated": {"use": "exponential_discounting", "priors": priors | {"lapse": 0}},
        "traced": {"use": logistic_with_no_lapse, "priors": priors},
    }
    session = ta.Session(study := trials(models, design={}), seed=1)
    steps = []
    for sooner, delay, response in (90, 3650, 1), (2, 1, 0):
        design = session.ask(sooner=sooner, later_delay=delay)
        session.tell(design, response)
        steps.append({"design": design, "response": response})
    (found,) = replayed(study, tmp_path, {"steps": steps})
    assert found["log_evidence"] == pytest.approx(session.log_evidence, abs=0.05)


def test_the_thin_mode_of_a_model_that_jumps_is_found(tmp_path):
    model = own(all_or_none, threshold="normal(0, 1)", low="uniform(0, 0.5)")
    study = trials({"m": model}, {"x": {"min": -3, "max": 3}})
    x = 0.3 + np.outer(0.5 ** np.arange(15), [-1, 1, -1, 1]).ravel()
    y = (x > 0.3) ^ (np.arange(len(x)) % 23 == 4)
    steps = [{"design": {"x": a}, "response": b} for a, b in zip(x, y.tolist(), strict=True)]
    (found,) = replayed(study, tmp_path, {"steps": steps})
    # The likelihood is flat between the points that were tried.
    edges, low = np.r_[-9, np.unique(x), 9], (np.arange(500) + 0.5) / 1000
    hit = all_or_none(x[:, None, None], edges[:-1, None], low)
    likelihood = np.where(y[:, None, None], hit, 1 - hit).prod(axis=0).mean(axis=1)
    exact = np.log(likelihood @ np.diff(norm.cdf(edges)))
    assert found["log_evidence"]["m"] == pytest.approx(exact, abs=0.02)


def test_a_stage_of_several_points_keeps_its_gaps_and_is_as_good_as_pythons(tmp_path):
    design = {"lag": {"min": 0, "max": 60, "step": 2, "gap": 4}}
    study = trials({"power": {}, "exponential": {}}, design, points=3, trials=5)
    session, steps, _ = simulated(study, 1)
    (found,) = replayed(study, tmp_path, {"steps": steps})
    assert np.diff(found["asked"][0]["lag"]).min() >= 4
    assert found["log_evidence"] == pytest.approx(session.log_evidence, abs=0.05)
    ours, pythons = (
        ta.evaluate(study, each).value for each in (*found["asked"], steps[0]["design"])
    )
    assert ours > 0.98 * pythons


@pytest.mark.parametrize(
    ("models", "options"),
    [
        (["power", "exponential"], {"stop_probability": 0.9, "min_trials": 20}),
        (["power"], {"stop_sd": {"a": 0.063}}),
        (["power"], {"max_trials": 25}),
        (["power"], {"repeats": False}),
    ],
)
def test_sessions_stop_where_pythons_do(models, options, tmp_path):
    study = trials({name: {} for name in models}, trials=10)
    session, steps, _ = simulated(study, 60, seed=4, **options)
    (found,) = replayed(study, tmp_path, {"steps": steps + steps}, **options)
    assert session.done
    assert (found["steps"], found["stopped_by"]) == (session.steps, session.stopped_by)


@pytest.mark.parametrize(
    "data", [{}, {"participant": "who", "lag": "s", "success": "yes", "where": {"phase": 2}}]
)
def test_its_rows_are_those_of_the_export(data, tmp_path):
    study, names = trials({"power": {}}, data=data, trials=2), ["=1+1", "NA", 'a,"b"']
    extra = {"timestamp": "noon", "rt": 0.5, "N": "=2", "__proto__": "x"}
    answers = [({"lag": 2.5}, 1), ({"lag": 1}, None), ({"lag": [3, 4], "trials": 1}, [True, 0])]
    steps = [{"design": design, "response": told, "extra": extra} for design, told in answers]
    found = replayed(study, tmp_path, *({"participant": name, "steps": steps} for name in names))
    (tmp_path / "data").mkdir()
    for number, name in enumerate(names):
        session = ta.Session(study, tmp_path / f"{number}.sqlite", name)
        for step in steps:
            session.tell(**step)
        ta.export_sessions(study, tmp_path / f"{number}.sqlite", tmp_path / "python.csv")
        exported = (tmp_path / "python.csv").read_text("utf-8-sig").replace(".0,", ",")
        assert found[number]["csv"].splitlines() == exported.splitlines()
        (tmp_path / "data" / f"{number}.csv").write_text(found[number]["csv"])
    assert ta.read_data(study, tmp_path / "data").participants == tuple(names)


@pytest.mark.parametrize("response", ["binomial", "normal"])
def test_nuisance_parameters_draw_no_trials(response, tmp_path):
    def rising(x, a, b):
        return special.expit(a + b * x)

    task = {"response": response} | ({"sd": 0.3} if response == "normal" else {})
    model = own(rising, a="normal(0, 0.7)", b="normal(0, 2)")
    asked = []
    for nuisance in ([], ["b"]):
        study = trials({"m": model | {"nuisance": nuisance}}, {"x": [0, 1, 2, 3]}, **task)
        step = {"design": {"x": 0}, "response": None}
        (found,) = replayed(study, tmp_path, {"steps": [step], "results": False})
        asked.append(found["asked"][0]["x"])
    assert asked == [3, 0]


def recalled(lag, encoding, a, b):
    return a * (lag + 1) ** -np.where(encoding == "deep", b / 2, b)


def test_a_table_with_words_costs_and_no_repeats(tmp_path):
    lines = [f'"{n:03}","</b>, {n}",{n * n},{["deep", "shallow"][n % 2]}' for n in range(12)]
    (tmp_path / "items.csv").write_text("\n".join(["id,word,lag,encoding", *lines]))
    design = {"table": str(tmp_path / "items.csv"), "repeats": False}
    models = {"m": own(recalled, a="beta(4, 1)", b="uniform(0, 1)")}
    study = trials(models, design, cost="lag + 5", budget=120)
    session, steps, _ = simulated(study, 12)
    by_id = [step | {"design": {"id": step["design"]["id"]}} for step in steps]
    found, short = replayed(study, tmp_path, {"steps": steps + steps}, {"steps": by_id})
    assert found["asked"] == [step["design"] for step in steps]
    assert (found["steps"], found["stopped_by"]) == (session.steps, "budget")
    assert short["log_evidence"] == pytest.approx(session.log_evidence, abs=0.05)
    assert all(step["design"]["word"] in short["csv"] for step in steps)


def test_bad_steps_are_refused_with_their_cause(tmp_path):
    causes = {
        "0 or 1": ({"lag": 1}, 2),
        '"log" is no design variable': ({"log": 1}, 1),
        "finite numbers": ({"lag": "1"}, 1),
        "one value for each point": ({"lag": [1, 2]}, 1),
        "every model rules out": ({"lag": 0}, 0),
        "did not return a probability": ({"lag": -1}, 0),
    }
    people = [{"steps": [{"design": design, "response": y}]} for design, y in causes.values()]
    found = replayed(trials({"hyperbolic": {}}), tmp_path, *people)
    for cause, each in zip(causes, found, strict=True):
        assert cause in each["error"]


def test_names_stay_text_and_the_script_is_small(tmp_path):
    names = ['</script>"`${process.exit(1)}\u2028\n// x', "__proto__"]
    study = trials({name: {"use": "power"} for name in names})
    (found,) = replayed(study, tmp_path, {"steps": []})
    assert list(found["model_probabilities"]) == names
    text = ta.bundle(example("discounting"), tmp_path).read_text()
    assert len(gzip.compress(text.encode())) < 20_000
    assert not any(word in text for word in ("fetch(", "eval(", "import", "</script"))


def interpolated(lag, a):
    scaled = a * lag
    return np.interp(scaled, [0, 600], [0.9, 0.1])


def test_what_a_bundle_cannot_do_is_refused(tmp_path):
    line = interpolated.__code__.co_firstlineno + 2
    with pytest.raises(ta.TellapartError, match=rf"'m'.*interp.*bundle.py, line {line}:\s+return"):
        ta.bundle(trials({"m": own(interpolated, a="uniform(0, 1)")}), tmp_path)
    with pytest.raises(ta.TellapartError, match=r"not a bandit.*serve"):
        ta.bundle(example("bandit"), tmp_path)
    with pytest.raises(ta.TellapartError, match="stop_sd"):
        ta.bundle(example("psychometric"), tmp_path, stop_sd={"k": 1})
    assert not list(tmp_path.iterdir())


def test_every_operation_means_what_it_does_in_numpy():
    values = [-40, -7.5, -1, -0.3, -1e-6, 0, 1e-6, 0.1, 0.5, 0.999, 2, 3, 9.2, 26, 300]
    a, b = (each.ravel() for each in np.meshgrid(values, values))
    leaves = [Node("parameter", label=(name, 0)) for name in "ab"]
    nodes, expected = [Node("where", *leaves, leaves[0])], [np.where(a, b, a)]
    for name in sorted((OPERATIONS | SPECIAL) - {"where"}):
        ufunc = getattr(special, name, None) or getattr(np, name)
        nodes.append(Node(name, *leaves[: ufunc.nin]))
        with np.errstate(all="ignore"):
            expected.append(ufunc(*(a, b)[: ufunc.nin]))
    function = javascript.function([Case((), tuple(nodes))], [], "ab")
    call = f"({function})([], {[a.tolist(), b.tolist()]}, {len(a)})"
    shown = f"console.log(JSON.stringify({call}.map((each) => Array.from(each, String))))"
    found = node(given="\n".join([*sources("tellapart.bundling", "special"), shown]))
    for each, ours, numpys in zip(nodes, np.array(found, float), expected, strict=True):
        kept = (a > 0) | (a % 1 != 0) | (each.operation != "gammaln")  # It has poles.
        np.testing.assert_allclose(
            ours[kept],
            1.0 * numpys[kept],
            1e-9,
            1e-13 * (each.operation == "gammaln"),
            err_msg=each.operation,
        )


def test_a_variable_can_be_held_and_a_step_undone(tmp_path):
    script = """(async () => {
      const session = await tellapart.start();
      const first = session.design;
      const held = await session.ask({ later_delay: 30 });
      await session.tell(held, 1);
      await session.undo();
      const error = await session.ask({ later_delay: 31 }).catch((error) => error.message);
      console.log(JSON.stringify([first, held, session.design, await session.rows(), error]));
    })();"""
    code = Path(ta.bundle(example("discounting"), tmp_path)).read_text("utf-8") + script
    first, held, again, rows, error = node(given=code)
    assert (held["later_delay"], again, rows) == (30, first, [])
    assert first["later_delay"] != 30
    assert "later_delay = 31" in error
