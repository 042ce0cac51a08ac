"""One participant's adaptive experiment: ask for a design, and tell what happened."""

import threading
from collections.abc import Mapping
from dataclasses import asdict, replace
from os import PathLike
from typing import Any

from tellapart.adaptive.extra import read_extra
from tellapart.adaptive.history import History
from tellapart.adaptive.log import Log
from tellapart.adaptive.predicting import draws, predictions
from tellapart.adaptive.procedures import read_held, read_step, step_design
from tellapart.adaptive.starting import first_state, stepwise_utility
from tellapart.adaptive.state import State
from tellapart.adaptive.steps import Step, label
from tellapart.adaptive.stopping import Stopping
from tellapart.adaptive.store import Store
from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.errors import TellapartError
from tellapart.core.randomness import generator, seed_or_fresh
from tellapart.planning.results import plain
from tellapart.study import Study

_CONDITIONS = 2**31
"""A stream of random numbers that no search reaches."""


class Session:
    """One participant's adaptive experiment: `ask` for a design, and `tell` what happened.

    Threads may share a session.

    Parameters
    ----------
    study
        The task, the designs that it allows, and the models.
    store, participant
        A SQLite file, and whose session this is. Every `tell` is on disk before it returns, and a
        participant who is already there is resumed. Without a store the session lives in memory.
    seed
        Repeats the session's random choices.
    utility
        What each step maximises: "information", or with one model "parameter_information".
    min_trials, max_trials
        The session is `done` at `max_trials`, or once it has `min_trials` and meets each goal.
    stop_probability, stop_sd
        The goals: one model's probability, and posterior sds such as `{"threshold": 0.5}`.
    repeats
        If false, no design is asked once it has been told.

    Examples
    --------
    >>> study = ta.make_study(task={"kind": "trials"}, models={"power": {}, "exponential": {}})
    >>> session = ta.Session(study, max_trials=1)
    >>> session.tell(session.ask(), 1)
    True
    >>> session.stopped_by
    'max_trials'
    """

    def __init__(
        self,
        study: Study,
        store: str | PathLike[str] | None = None,
        participant: str | int | None = None,
        *,
        seed: int | None = None,
        utility: str | None = None,
        min_trials: int = 0,
        max_trials: int | None = None,
        stop_probability: float | None = None,
        stop_sd: Mapping[str, float] | None = None,
        repeats: bool = True,
    ) -> None:
        state = first_state(study)
        self.study = study
        self._utility = stepwise_utility(study, utility)
        self.participant = None if participant is None else label("participant", participant)
        self.seed = seed_or_fresh(seed)
        self._stopping = Stopping(min_trials, max_trials, stop_probability, stop_sd)
        self._stopping.check(state)
        self._lock = threading.RLock()
        self._asked: tuple[State, dict[str, Any], Design] | None = None
        log = None
        if store is not None:
            if self.participant is None:
                raise TellapartError('a store needs a participant, as in participant="p01"')
            options = {"utility": self.utility, "repeats": bool(repeats)} | asdict(self._stopping)
            opened = Store(store, study)
            log = Log(opened, self.participant, self.seed, seed is None, plain(options))
            self.seed = log.seed
            self.study = opened.study
            state = first_state(self.study)
        self._history = History(self.study, state if repeats else state.without_repeats(), log)
        if not self.done:
            self.ask()  # The first is the slowest, so it is done before the participant waits.

    def ask(self, /, **held: Any) -> dict[str, Any]:
        """The best next design. It stays the same until something is told.

        Parameters
        ----------
        **held
            Design variables that must have these values at this step, as in `ask(side="left")`.

        Returns
        -------
        dict
            Each variable's value, or a list of them if a stage has several points.
        """
        values = read_held(self.study, held)
        with self._lock:
            state = self._state
            if reason := self.stopped_by:
                raise TellapartError(f"the session is done ({reason}); check `done` before `ask`")
            if self._asked is None or self._asked[:2] != (state, values):
                narrowed = state.holding(values) if values else state
                design = narrowed.best_design(self._utility, (self.seed, len(state.steps)))
                self._asked = state, values, design
            return self._as_asked(self._asked[2])

    def conditions(self, design: Mapping[str, Any]) -> list[dict[str, Any]] | None:
        """In a sequence task, a row for each trial of the next block. Otherwise None.

        The rows are those of a list of `conditions`, and stay the same until something is told.

        Parameters
        ----------
        design
            The block's variables, as `ask` gives them.

        Returns
        -------
        list of dict, or None
            What each trial shows, and what each arm would give.
        """
        state = self._state
        rng = generator((self.seed, len(state.steps), _CONDITIONS))
        return state.procedure.conditions(step_design(self.study, design), rng)

    def tell(
        self,
        design: Mapping[str, Any],
        response: Any,
        id: str | int | None = None,
        *,
        extra: Mapping[str, Any] | None = None,
    ) -> bool:
        """Record what was really shown and answered. A refused tell leaves the session as it was.

        Parameters
        ----------
        design
            What was shown, which may differ from what was asked.
        response
            What was answered. None is a missed trial.
        id
            Names this step. A tell that repeats an earlier one's counts once.
        extra
            Fields such as {"rt": 0.52}, which go through the store into the export. A list gives a
            value for each of the step's rows.

        Returns
        -------
        bool
            False if the `id` had been told already.
        """
        step = self._read(design, response)
        if extra is not None:
            step = replace(step, extra=read_extra(extra, len(step.rows)))
        key = None if id is None else label("id", id)
        with self._lock:
            return self._history.add(step, key)

    def undo(self) -> dict[str, Any]:
        """Take back the last step, as if it had never been told. Its `id` is free again.

        A store keeps the step, with the time at which it was undone, and exports leave it out.

        Returns
        -------
        dict
            The step's `design` and `response`.
        """
        with self._lock:
            return plain(self._history.undo().to_dict())

    def predict(self, design: Mapping[str, Any], model: str | None = None) -> dict[str, Any]:
        """The mean response that the data so far lead one to expect: for counts, of one trial.

        Parameters
        ----------
        design
            Any points, as in `{"lag": [1, 10, 100]}`.
        model
            Whose predictions. If left out, the models are averaged by their probabilities.

        Returns
        -------
        dict
            Lists with an entry for each point: the posterior `mean` with its numerical `se`, and
            the central 95% interval from `low` to `high`. For categories, an entry is a list of
            their probabilities. For a density, it is of the first measure.
        """
        return plain(predictions(self._state, step_design(self.study, design), model))

    def draws(self, count: int = 1000) -> dict[str, dict[str, Array]]:
        """Equally weighted draws from the posterior. They stay the same until something is told.

        Parameters
        ----------
        count
            How many from each model.

        Returns
        -------
        dict
            Arrays by model and parameter. A model's arrays are joint draws, entry by entry.
            Models that the data rule out are absent.
        """
        return draws(self._state, count, generator((self.seed,)))

    @property
    def utility(self) -> str:
        """The name of what each step maximises."""
        return self._utility.name

    @property
    def steps(self) -> int:
        """The number of tells: stages, or bandit problems."""
        return len(self._state.steps)

    @property
    def trials(self) -> int:
        """The number of trials, missed ones included."""
        return self._state.trials

    @property
    def cost(self) -> float:
        """Of the trials so far, missed ones included. It is 0 if the study states no cost."""
        return self._state.cost

    @property
    def history(self) -> list[dict[str, Any]]:
        """Each step's `design` and `response`."""
        return plain([step.to_dict() for step in self._state.steps])

    @property
    def stopped_by(self) -> str | None:
        """The option that ended the session, "budget" or "no designs left"."""
        return self._stopping.reason(self._state)

    @property
    def done(self) -> bool:
        """Whether to stop. `stopped_by` says why."""
        return self.stopped_by is not None

    @property
    def model_probabilities(self) -> dict[str, float]:
        """Each model's posterior probability."""
        return dict.fromkeys(self.study.names, 0.0) | self._by_model(self._state.probabilities)

    @property
    def log_evidence(self) -> dict[str, float]:
        """By model: the log marginal likelihood of the data so far."""
        return self._by_model([each.log_evidence for each in self._state.precise_posteriors])

    @property
    def log_evidence_se(self) -> dict[str, float]:
        """By model: the numerical error of `log_evidence`."""
        return self._by_model([each.error for each in self._state.precise_posteriors])

    @property
    def parameters(self) -> dict[str, dict[str, dict[str, float]]]:
        """By model and parameter: `mean` with its numerical `se`, `sd`, `median`, and the central
        95% interval from `low` to `high`. Models that the data rule out are absent."""
        state = self._state
        return {
            model.name: {name: posterior.summary(name) for name in model.prior.free}
            for model, posterior in zip(state.models, state.reported_posteriors, strict=True)
            if not posterior.is_ruled_out
        }

    @property
    def misfit(self) -> bool:
        """Whether no model fits the data so far."""
        return self._state.misfit

    @property
    def notes(self) -> list[str]:
        """Signs that this person lies outside the priors or the design's ranges, in words."""
        return list(self._state.notes)

    def to_dict(self) -> dict[str, Any]:
        """The session's state as plain JSON.

        Returns
        -------
        dict
            Its counts, `model_probabilities`, `parameters`, `misfit` and `notes`.
        """
        names = "participant", "seed", "utility", "steps", "trials", "done", "stopped_by"
        results = "model_probabilities", "parameters", "misfit", "notes"
        with self._lock:
            return plain({name: getattr(self, name) for name in (*names, *results)})

    @property
    def _state(self) -> State:
        return self._history.state

    def _as_asked(self, design: Design) -> dict[str, Any]:
        task = self.study.task
        names = (*task.labels, *task.variables) or design
        return {k: design[k].tolist() if design.size > 1 else design[k].item() for k in names}

    def _read(self, design: Any, response: Any) -> Step:
        """Checking again the point that was asked would take a sixth of a trial's time."""
        asked = self._asked
        is_dict = isinstance(design, dict)
        is_plain = is_dict and all(type(v) in (float, int, str) for v in design.values())
        if asked and is_plain and design == self._as_asked(asked[2]):
            return self._state.procedure.read(asked[2], response)
        return read_step(self.study, design, response)

    def _by_model(self, values: Any) -> dict[str, float]:
        return {m.name: float(value) for m, value in zip(self._state.models, values, strict=True)}
