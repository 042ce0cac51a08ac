"""What a study's sessions start from: the priors as points, the candidates and the utility."""

import threading
from weakref import WeakKeyDictionary

import numpy as np

from tellapart.adaptive.procedure import Procedure
from tellapart.adaptive.procedures import procedure_of
from tellapart.adaptive.state import State
from tellapart.adaptive.tracking import Tracker
from tellapart.core.arrays import stride
from tellapart.core.errors import TellapartError
from tellapart.inference.belief import Belief
from tellapart.scoring.choice import choose_utility
from tellapart.scoring.utilities import UTILITIES, Utility
from tellapart.study import Study

_POINTS_OF_A_LATTICE = 1024, 4096
"""For one model and for several. On up to two smooth axes, a lattice errs far less than draws."""
_POINTS_AN_AXIS = 2048
_MOST_AXES = 8
_SURVEYED = 256
"""Candidates on which a model is searched for jumps."""

# Sessions of one study start from one state, and so share its candidates and tables.
_first_states: WeakKeyDictionary[Study, State] = WeakKeyDictionary()
_preparing = threading.Lock()


def first_state(study: Study) -> State:
    with _preparing:
        if study not in _first_states:
            _first_states[study] = _prepared(study)
        return _first_states[study]


def stepwise_utility(study: Study, name: str | None) -> Utility:
    utility = choose_utility(study, name)
    if not utility.is_stepwise:
        others = [name for name, each in UTILITIES.items() if each.is_stepwise]
        raise TellapartError(
            f"{utility.name} judges a whole experiment, and cannot rank single steps; "
            f"use one of: {', '.join(others)}"
        )
    return utility


def _prepared(study: Study) -> State:
    procedure = procedure_of(study.task)
    _require_adaptable(study, procedure)
    models = tuple(model for model in study.models if model.probability)
    chooser = procedure.chooser(models)
    table = chooser.candidates.table
    some = table.take(np.arange(table.size)[:: stride(table.size, _SURVEYED)])
    beliefs = [study.task.belief(model, [some]) for model in models]
    trackers = tuple(
        Tracker.before_data(belief, _tracked_points(belief, len(models)), chooser.points)
        for belief in beliefs
    )
    first = State(procedure, models, chooser, trackers)
    return first if study.task.repeats else first.without_repeats()


def _tracked_points(belief: Belief, models: int) -> int:
    """Comparing models needs the evidence, which takes more points than parameters do."""
    axes = len(belief.prior.axes)
    if axes <= 2 and belief.layout.is_smooth and not belief.model.has_nuisance:
        return _POINTS_OF_A_LATTICE[models > 1]
    return _POINTS_AN_AXIS * int(np.clip(axes, 2, _MOST_AXES)) * min(models, 2)


def _require_adaptable(study: Study, procedure: Procedure) -> None:
    if study.task.budget and procedure.cost(study.task.probes()[0]) is None:
        raise TellapartError(
            "a session needs the size of each step, not a budget: give trials in [task], "
            "and limit the session with max_trials. Or state a cost, which the budget then limits"
        )
    for model in study.models:
        if not model.has_likelihood:
            raise TellapartError(
                f"model {model.name!r} can only be simulated, but a session needs each model's "
                "likelihood to update its posterior; find a fixed design instead"
            )
        if model.prior.depends_on_design:
            raise TellapartError(
                f"model {model.name!r}: Jeffreys' prior depends on the whole design, which a "
                "session does not know in advance; remove `jeffreys = true`"
            )
