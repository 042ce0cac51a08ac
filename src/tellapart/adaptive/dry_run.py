"""What adapting would gain, on simulated people."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from tellapart.adaptive.candidates import Candidates
from tellapart.adaptive.starting import first_state, stepwise_utility
from tellapart.adaptive.state import State
from tellapart.adaptive.tracking import Tracker
from tellapart.core.arrays import Array, Parameters, chunks
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError, unknown, whole_number, within
from tellapart.core.randomness import Stream, generator, seed_or_fresh
from tellapart.core.result import Result
from tellapart.core.workers import Jobs, spread, workers
from tellapart.models.prior import Prior
from tellapart.planning.alternatives import with_priors_of
from tellapart.planning.evaluate import SEARCHING
from tellapart.planning.results import record
from tellapart.reading.design import DesignSource, read_design
from tellapart.scoring.utilities import Utility
from tellapart.search.running import run_search
from tellapart.study import Study

STRATEGIES = ("adaptive", "fixed", "random")
CONVINCED = 0.95
MOST_SIMULATED_STEPS = 2_000_000
_FEWEST_PEOPLE, _USUAL_PEOPLE = 30, 200
_USUAL_SECONDS = 45
"""Of choosing designs, past which fewer people are simulated by default."""
_CHUNKS, _PEOPLE_A_CHUNK = 20, 10
"""At least, so that progress shows and workers share evenly; and at most."""
_FEWER_POINTS, _FEWEST_POINTS = 4, 1024
"""Than a session tracks. Means over people err far more than any one posterior then does."""

Truth = Mapping[str, Mapping[str, float]]
"""Such as {"power": {"a": 0.9, "b": 0.5}}. Parameters left out are drawn from their priors."""
_FIXED_EFFORT = 0.3
"""Of the search for a fixed design, which is only a yardstick here."""


@dataclass(frozen=True)
class Course:
    """One strategy's means over people. Each array has an entry for every step, from step 0."""

    probability: Array
    """The posterior probability of the true model."""
    probability_se: Array
    """The standard error of `probability`."""
    rmse: dict[str, Array]
    """The error of the posterior mean, by "model.parameter", among that model's people."""
    rmse_se: dict[str, Array]
    """The standard error of `rmse`."""
    median_steps: float | None
    """Until the true model's probability first passes 0.95. None if most never get there."""
    cost: Array
    """Of the trials so far. It is 0 if the study states no cost."""


@dataclass(frozen=True)
class DryRun(Result):
    """How adaptive, fixed and random designs fare on the same simulated people."""

    strategies: dict[str, Course]
    """By name: "adaptive", "fixed" and "random"."""
    trials: Array
    """The number run by each step."""
    fixed: Design
    """The fixed design."""
    people: int
    """How many were simulated."""
    truth: Truth | None
    """The model and parameters that they followed, if those were stated."""
    utility: str
    """The name of the utility."""
    seed: int
    """Repeats this result."""
    study: Study = field(repr=False)
    """The task and models that it is about."""

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON holds it.

        Returns
        -------
        dict
            Of plain numbers, texts and lists, as `--json` prints it.
        """
        names = "trials", "fixed", "people", "truth", "utility", "seed"
        courses = {name: asdict(course) for name, course in self.strategies.items()}
        if not self.strategies["adaptive"].cost.any():
            for course in courses.values():
                del course["cost"]
        return record(self, *names, strategies=courses, method="simulation")


def dry_run(
    study: Study,
    *,
    steps: int = 20,
    people: int | None = None,
    truth: Truth | None = None,
    fixed: DesignSource | None = None,
    utility: str | None = None,
    seed: int | None = None,
    jobs: Jobs = 1,
) -> DryRun:
    """Run the same simulated people through adaptive, fixed and random designs.

    Parameters
    ----------
    study
        As for a `Session`.
    steps
        The length of each session.
    people
        How many are simulated. The default is 200, or as few as 30 where steps are slow.
    truth
        Whom to simulate, such as `{"power": {"a": 0.9}}`. The priors give what is left out.
    fixed
        The fixed design; the best one is searched for if it is left out. One with a single step's
        trials is run whole at every step. The rows of any other take turns, as their trials ask.
    utility
        As for a `Session`.
    seed, jobs
        As for `compare`.

    Returns
    -------
    DryRun
        For each of the `strategies`, the true model's probability and the errors, step by step.
    """
    first = first_state(study)
    candidates = first.chooser.candidates
    chosen = stepwise_utility(study, utility)
    seed = seed_or_fresh(seed)
    steps = whole_number("steps", steps, 1, MOST_SIMULATED_STEPS // 2)
    if people is None:
        people = min(_usual_people(first, steps), MOST_SIMULATED_STEPS // steps)
    people = whole_number(f"with {steps:,} steps, people", people, 2, MOST_SIMULATED_STEPS // steps)
    with within("truth"):
        population = _population(study, truth)
    with workers(jobs):
        table = read_design(
            study, _best_fixed(study, steps, chosen, seed) if fixed is None else fixed
        )
        with within("the fixed design"):
            parts = _in_turn(table, steps, candidates, study.task.is_sequential)
        work = partial(_people, study, chosen, parts, population, steps, seed)
        pieces = [each.tolist() for each in chunks(people, min(people / _CHUNKS, _PEOPLE_A_CHUNK))]
        runs = [run for part in spread(work, pieces, "Simulating people") for run in part]
    courses = {name: _course([run[name] for run in runs]) for name in STRATEGIES}
    trials = np.arange(steps + 1) * candidates.stage * candidates.trials
    return DryRun(courses, trials, table, people, truth, chosen.name, seed, study)


def _usual_people(first: State, steps: int) -> int:
    """In tens, from a count of the work. A clock would give each machine its own result."""
    parameters = sum(max(len(model.prior.axes), 2) for model in first.models)
    affordable = _USUAL_SECONDS / (steps * parameters * first.chooser.seconds())
    return int(np.clip(round(affordable, -1), _FEWEST_PEOPLE, _USUAL_PEOPLE))


def _population(study: Study, truth: Truth | None) -> dict[str, Prior] | None:
    """The true model's prior given the stated values, which its constraint still cuts."""
    if truth is None:
        return None
    if not (isinstance(truth, Mapping) and len(truth) == 1):
        raise TellapartError(f'expected one model, as in {{"power": {{"a": 0.9}}}}, not {truth!r}')
    ((name, values),) = truth.items()
    if name not in (generating := [model.name for model in study.models if model.probability]):
        raise TellapartError(unknown("model", name, generating))
    if not isinstance(values, Mapping):
        raise TellapartError(f"expected the parameters of {name!r} by name, not {values!r}")
    for key, value in values.items():
        if not isinstance(value, int | float):
            raise TellapartError(f"{key} must be a finite number, not {value!r}")
    return {name: with_priors_of(study, truth).models[study.names.index(name)].prior}


def _best_fixed(study: Study, steps: int, utility: Utility, seed: int) -> Design:
    first = first_state(study)
    whole = replace(study, task=first.procedure.all_at_once(steps))
    found = run_search(whole, utility, (seed, SEARCHING), effort=_FIXED_EFFORT)[0]
    if study.task.budget:
        return found
    if study.task.is_sequential and all(row == found.rows()[0] for row in found.rows()):
        found = found.take(np.arange(1))  # Rows take turns, so one does for all the steps.
    return Design(found | {"trials": np.full(found.size, first.chooser.candidates.trials)})


def _people(
    study: Study,
    utility: Utility,
    fixed: list[Design],
    truth: dict[str, Prior] | None,
    steps: int,
    seed: int,
    people: list[int],
) -> list[dict[str, dict[str, Array]]]:
    first, runs = _with_fewer_points(first_state(study)), []
    for person in people:
        rng = generator((seed, person, 0))
        names = [model.name for model in first.models]
        drawn = rng.choice(len(names), p=first.rough_probabilities)
        m = names.index(next(iter(truth))) if truth else drawn
        prior = truth[names[m]] if truth else first.models[m].prior
        theta = prior.draw(1, rng)
        policies: dict[str, Callable[[State, Stream], Design]] = {
            "adaptive": lambda state, stream: state.best_design(utility, stream),
            "fixed": lambda state, stream: fixed[stream[-1] - 1],
            "random": _at_random,
        }
        run = partial(_session, first, m, theta, steps, (seed, person))
        runs.append({name: run(policy) for name, policy in policies.items()})
    return runs


def _with_fewer_points(first: State) -> State:
    def fewer(tracker: Tracker) -> Tracker:
        points = max(tracker.points // _FEWER_POINTS, _FEWEST_POINTS)
        return Tracker.before_data(tracker.belief, points, tracker.thinned_points)

    return replace(first, trackers=tuple(map(fewer, first.trackers)))


def _in_turn(fixed: Design, steps: int, candidates: Candidates, sequential: bool) -> list[Design]:
    """A fixed design's part at each step. Every strategy gets the same number of trials."""
    each, stage = candidates.trials, candidates.stage
    if fixed.is_by_trial:
        raise TellapartError("it sets each trial, but a session's rates last for a whole problem")
    if fixed.total_trials == each * stage and not sequential:
        return [fixed] * steps
    turns, spare = np.divmod(fixed["trials"], each)
    if (wrong := (spare > 0) | (sequential & (turns > 1))).any():
        allowed = "the study's" if sequential else "a multiple of the study's"
        raise TellapartError(
            f"row {wrong.argmax() + 1} has {fixed['trials'][wrong][0]:,} trials; "
            f"to take turns, each row needs {allowed} {each:,}"
        )
    rows = np.repeat(np.arange(fixed.size), turns)
    rows = rows[
        np.argsort(np.concatenate([(np.arange(n) + 0.5) / n for n in turns]), kind="stable")
    ]
    settings = [tuple(row.values()) for row in fixed.rows()]
    if len({settings[row] for row in rows[: steps * stage]}) < len(set(settings)):
        raise TellapartError(f"{steps:,} steps leave some of its rows unused; give more steps")
    run = Design(fixed | {"trials": np.full(fixed.size, each)})
    return [run.take(part) for part in np.resize(rows, (steps, stage))]


def _at_random(state: State, stream: Stream) -> Design:
    candidates = state.chooser.candidates
    return candidates.table.take(candidates.at_random(state.available, generator(stream)))


def _session(
    state: State,
    m: int,
    theta: Parameters,
    steps: int,
    stream: Stream,
    policy: Callable[[State, Stream], Design],
) -> dict[str, Array]:
    """The true model's probability under "", the cost, and each parameter's error, step by step."""
    rng = generator((*stream, 1))
    model, rows = state.models[m], []
    for step in range(steps + 1):
        if step and not state.exhausted:
            design = policy(state, (*stream, 2, step))
            if state.can_afford(state.procedure.cost(design) or 0):
                response = state.procedure.respond(model, design, theta, rng)
                state = state.after(state.procedure.read(design, response))
        posterior = state.posteriors[m]
        errors = [posterior.mean(name) - theta[name][0] for name in model.prior.free]
        rows.append([state.rough_probabilities[m], state.cost, *errors])
    names = ["", "cost", *(f"{model.name}.{name}" for name in model.prior.free)]
    return dict(zip(names, np.array(rows).T, strict=True))


def _course(runs: list[dict[str, Array]]) -> Course:
    chances = np.array([run[""] for run in runs])
    rmse = {}
    rmse_se = {}
    for name in sorted({name for run in runs for name in run if "." in name}):
        squares = np.array([run[name] for run in runs if name in run]) ** 2
        rmse[name] = np.sqrt(squares.mean(axis=0))
        rmse_se[name] = _se(squares) / np.maximum(2 * rmse[name], np.finfo(float).tiny)
    passed = chances > CONVINCED
    median = np.median(np.where(passed.any(axis=1), passed.argmax(axis=1), np.inf))
    steps = float(median) if math.isfinite(median) else None
    cost = np.mean([run["cost"] for run in runs], axis=0)
    return Course(chances.mean(axis=0), _se(chances), rmse, rmse_se, steps, cost)


def _se(values: Array) -> Array:
    if len(values) < 2:
        return np.full(values.shape[1], np.nan)
    return values.std(axis=0, ddof=1) / math.sqrt(len(values))
