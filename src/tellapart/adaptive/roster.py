"""A server's sessions: who may open which, and which are kept in memory."""

import hashlib
import hmac
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from os import PathLike
from typing import Any

from tellapart.adaptive.procedures import procedure_of, step_design
from tellapart.adaptive.rows import Layout
from tellapart.adaptive.session import Session
from tellapart.adaptive.steps import label
from tellapart.adaptive.store import Store
from tellapart.core.errors import TellapartError, whole_number
from tellapart.planning.results import plain
from tellapart.study import Study

MOST_IDLE = 256
"""Sessions in memory between requests. The others resume from the store."""
_RELEASED = "the researcher has released this session's name, for use in another browser"
_TOKEN = 32
"""Hexadecimal digits in each half of an id: a random one, and its signature."""


class Refusal(Exception):
    """A request that cannot be met, and its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Roster:
    """Threads may share it, as long as the calls for any one id take turns."""

    def __init__(
        self,
        study: Study,
        store: str | PathLike[str],
        max_sessions: int,
        max_trials: int,
        **options: Any,
    ) -> None:
        whole_number("max_sessions", max_sessions, 1)
        whole_number("max_trials", max_trials, 1)
        self._open = partial(Session, study, max_trials=max_trials, **options)
        # A rehearsal finds bad options, and compiles, before anyone is waiting.
        self._most_trials = max(max_trials, step_design(study, self._open().ask()).total_trials)
        self._store = Store(store, study)
        if self._store.study is not study:  # The store has older defaults.
            Session(self._store.study, max_trials=max_trials, **options)
        self._max_sessions = max_sessions
        if earlier := self._store.first_served():
            self._open(store=self._store.path, participant=earlier)  # Refuses changed options.
        self._secret = secrets.token_bytes(32)
        self._idle: dict[str, Session] = {}
        self._lock = threading.Lock()

    def new_id(self) -> str:
        """Signed, so that nothing is kept until it is used, and no client picks a weak one."""
        return self._signed(secrets.token_hex(_TOKEN // 2))

    def start(self, id: str, participant: str | int | None) -> dict[str, Any]:
        digest = _digest(id)
        name = f"anonymous-{digest[:12]}" if participant is None else participant
        name = label("participant", name)
        holder = self._store.holder(digest)
        if holder is None:
            if self._store.is_released(digest):
                raise Refusal(410, _RELEASED)
            if not hmac.compare_digest(id.encode(), self._signed(id[:_TOKEN]).encode()):
                raise Refusal(401, "this server did not issue that id; POST to /ids for one")
            if reason := self._store.admit(digest, name, self._max_sessions):
                raise Refusal(409, reason)
        elif holder != name:
            raise Refusal(409, "this id was started under another name; POST to /ids for a new one")
        return self.status(id)

    def status(self, id: str) -> dict[str, Any]:
        with self._borrowed(id) as session:
            return _status(session)

    def results(self, id: str) -> dict[str, Any]:
        with self._borrowed(id) as session:
            evidence = {key: getattr(session, key) for key in ("log_evidence", "log_evidence_se")}
            return session.to_dict() | plain(evidence)

    def rows(self, id: str) -> list[dict[str, Any]]:
        with self._borrowed(id) as session:
            steps = self._store.steps_of(str(session.participant))
            return Layout.of(session.study.task.kind, session.study).rows(steps)

    def tell(
        self, id: str, step: int, design: dict[str, Any], response: Any, extra: Any = None
    ) -> dict[str, Any]:
        with self._borrowed(id) as session:
            if step > session.steps and (reason := session.stopped_by):
                raise Refusal(409, f"the session is done ({reason}), and takes no more steps")
            if step > session.steps + 1:
                raise Refusal(409, f"the next step is {session.steps + 1}, not {step}")
            # A few bytes could otherwise claim millions of missed trials.
            if step_design(session.study, design).total_trials > self._most_trials:
                raise TellapartError(f"a step holds at most {self._most_trials:,} trials here")
            self._require_unreleased(id, session)
            session.tell(design, response, id=step, extra=extra)
            return _status(session)

    def ask(self, id: str, held: dict[str, Any]) -> dict[str, Any]:
        with self._borrowed(id) as session:
            return _status(session, held)

    def undo(self, id: str, step: int) -> dict[str, Any]:
        """Going further back would replay the session, and endless undoing would fill the store."""
        with self._borrowed(id) as session:
            undone = self._store.undone_by(str(session.participant))
            if step == session.steps + 1 and step in undone:
                return _status(session)
            if step != session.steps or step < max(undone, default=0):
                raise Refusal(409, f"step {step} is not the latest that was told")
            if len(undone) >= self._most_trials:
                raise Refusal(409, f"a session may undo at most {self._most_trials:,} steps here")
            self._require_unreleased(id, session)
            session.undo()
            return _status(session)

    def _require_unreleased(self, id: str, session: Session) -> None:
        if not self._store.readmit(_digest(id), str(session.participant)):
            raise Refusal(410, _RELEASED)

    @contextmanager
    def _borrowed(self, id: str) -> Iterator[Session]:
        """A session in use is not among the idle, so it is never dropped and opened twice."""
        with self._lock:
            session = self._idle.pop(id, None)
        if session is None:
            if (participant := self._store.holder(_digest(id))) is None:
                if self._store.is_released(_digest(id)):
                    raise Refusal(410, _RELEASED)
                raise Refusal(401, "no session has that id")
            session = self._open(store=self._store.path, participant=participant)
        try:
            yield session
        finally:
            with self._lock:
                self._idle[id] = session
                if len(self._idle) > MOST_IDLE:
                    del self._idle[next(iter(self._idle))]

    def _signed(self, token: str) -> str:
        return token + hmac.new(self._secret, token.encode(), "sha256").hexdigest()[:_TOKEN]


def _digest(id: str) -> str:
    """What the store keeps, so that a copy of it opens no session."""
    return hashlib.sha256(id.encode()).hexdigest()


def _status(session: Session, held: dict[str, Any] | None = None) -> dict[str, Any]:
    names = "participant", "steps", "trials", "done", "stopped_by"
    status = {name: getattr(session, name) for name in names}
    status["design"] = None if status["done"] else session.ask(**(held or {}))
    if procedure_of(session.study.task).has_conditions:
        status["conditions"] = status["design"] and session.conditions(status["design"])
    return status
