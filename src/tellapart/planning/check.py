"""Look for mistakes in a study's models, more thoroughly than loading it does."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from tellapart.core.arrays import Parameters
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import generator, seed_or_fresh
from tellapart.core.result import Result
from tellapart.models.model import Model
from tellapart.planning.results import record
from tellapart.study import Study
from tellapart.tasks.task import Task

_DRAWS = 4000
_TRIALS = 2_000_000
"""Simulated participants for each test, or fewer where they would have more trials than this."""
_DRAWS_FOR_EFFECTS = 256
_SURPRISE = 5.0
"""Standard errors. A right model passes this all but once in a million times."""

Test = Callable[[np.random.Generator], str]


@dataclass(frozen=True)
class Finding:
    """The outcome of one test of one model."""

    model: str
    """The model's name."""
    test: str
    """The test's name."""
    passed: bool
    """Whether the model passed it."""
    detail: str
    """What it found, or what to mend."""


@dataclass(frozen=True)
class Check(Result):
    """What `check` found: for each model and test, whether it `passed`, with the `detail`."""

    findings: list[Finding]
    """One for each model and test."""
    seed: int
    """Repeats this result."""
    study: Study = field(repr=False)
    """The task and models that it is about."""

    @property
    def passed(self) -> bool:
        """Whether every model passed every test."""
        return all(finding.passed for finding in self.findings)

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON holds it.

        Returns
        -------
        dict
            Of plain numbers, texts and lists, as `--json` prints it.
        """
        findings = [asdict(finding) for finding in self.findings]
        return record(self, "passed", "seed", findings=findings)


def check(study: Study, *, seed: int | None = None) -> Check:
    """Try every model on draws from its prior, and report what is wrong without raising.

    Parameters
    ----------
    study
        The task and the models.
    seed
        Repeats the draws.

    Returns
    -------
    Check
        Whether the models `passed`, and the `findings` of each test.
    """
    seed = seed_or_fresh(seed)
    findings = []
    for model in study.models:
        for name, test in _tests(study.task, model).items():
            try:
                passed = True
                detail = test(generator((seed,)))
            except TellapartError as error:
                passed, detail = False, str(error)
            findings.append(Finding(model.name, name, passed, detail))
            if name == "predictions" and not passed:
                break
    return Check(findings, seed, study)


def _tests(task: Task, model: Model) -> dict[str, Test]:
    tests = {"predictions": _predictions, "parameters": _parameters}
    if model.has_likelihood:
        tests["likelihood"] = _likelihood
    general: dict[str, Test] = {name: partial(test, task, model) for name, test in tests.items()}
    return general | task.own_tests(model)


def _predictions(task: Task, model: Model, rng: np.random.Generator) -> str:
    """Simulation refuses any probability or mean that cannot be."""
    for design in task.probes():
        count = _count(design)
        task.simulate(model, design, model.prior.draw(count, rng), count, rng)
    return f"its predictions are valid for {count:,} simulated participants"


def _parameters(task: Task, model: Model, rng: np.random.Generator) -> str:
    theta = model.prior.draw(_DRAWS_FOR_EFFECTS, rng)
    if not (varying := [name for name, values in theta.items() if np.ptp(values)]):
        return "it has no free parameters"
    idle = set.intersection(*(_idle(task, model, design, theta) for design in task.probes()))
    if names := [name for name in varying if name in idle]:
        raise TellapartError(
            f"{', '.join(names)} never changed a prediction in this task; "
            "use each parameter in the model, or fix its value"
        )
    return f"each parameter has an effect: {', '.join(varying)}"


def _idle(task: Task, model: Model, design: Design, theta: Parameters) -> set[str]:
    usual = task.behaviour(model, design, theta)

    def is_idle(name: str) -> bool:
        changed = {**theta, name: np.roll(theta[name], 1)}
        if model.prior.constraint:
            allowed = model.prior.constraint.holds(changed)
            changed[name] = np.where(allowed, changed[name], theta[name])
        found = task.behaviour(model, design, changed)
        return np.allclose(found, usual, rtol=1e-9, atol=1e-12 * np.abs(usual).max())

    return set(filter(is_idle, theta))


def _likelihood(task: Task, model: Model, rng: np.random.Generator) -> str:
    """Data from one of two parameter values must favour it as often as the likelihood says.

    If r is the true value's share of the two likelihoods, 1 - r and 2 r (1 - r) have one mean.
    """
    worst = 0.0
    for design in task.probes(short=True):
        count = _count(design)
        true, other = (model.prior.draw(count, rng) for _ in range(2))
        if not true:
            return "it has no parameters for its simulator and likelihood to differ on"
        data = task.simulate(model, design, true, count, rng)
        both = {name: np.column_stack([true[name], other[name]]) for name in true}
        logs = task.likelihoods([model], data)[0].paired(both)
        if not np.isfinite(logs[:, 0]).all():
            raise TellapartError("its likelihood rules out data that its simulator made")
        share = expit(logs[:, 0] - logs[:, 1])
        gaps = (1 - share) * (1 - 2 * share)
        worst = max(worst, abs(gaps.mean()) / math.sqrt((gaps.var() + 1 / count) / count))
    if worst > _SURPRISE:
        raise TellapartError(
            f"its simulator and likelihood differ by {worst:.0f} standard errors; it must draw no "
            "random numbers, and keep nothing between calls outside its states"
        )
    return f"its simulator and likelihood agree, within {worst:.1f} standard errors"


def _count(design: Design) -> int:
    return min(_DRAWS, _TRIALS // design.total_trials)
