"""The durable log of sessions: one SQLite file for a study, shared by its participants."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from tellapart.adaptive.fingerprints import of_model
from tellapart.adaptive.procedures import procedure_of
from tellapart.core.errors import TellapartError, within
from tellapart.planning.results import plain
from tellapart.reading.cells import fold
from tellapart.study import Study

FORMAT = 1
_APPLICATION = int.from_bytes(b"tell", "big")
_SCHEMA = (
    "CREATE TABLE study (description TEXT NOT NULL)",
    """CREATE TABLE sessions (
        participant TEXT PRIMARY KEY, folded TEXT NOT NULL UNIQUE,
        seed TEXT NOT NULL, options TEXT NOT NULL)""",
    """CREATE TABLE steps (
        participant TEXT NOT NULL, number INTEGER NOT NULL, id TEXT, told TEXT NOT NULL,
        time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
        PRIMARY KEY (participant, number)) WITHOUT ROWID""",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)
_SERVED = """CREATE TABLE IF NOT EXISTS served (
    digest TEXT PRIMARY KEY, participant TEXT NOT NULL, folded TEXT NOT NULL UNIQUE)"""


class StoreFailure(TellapartError):
    """The file could not be read or written."""


class Store:
    """Each operation opens the file afresh, so any thread or process may use it."""

    def __init__(self, path: str | PathLike[str], study: Study, create: bool = True) -> None:
        self.path = Path(path).resolve()
        description = _describe(study)
        if not (self.path.parent.is_dir() if create else self.path.is_file()):
            missing = f"no folder {self.path.parent}" if create else "no such file"
            raise StoreFailure(f"store {self.path}: there is {missing}")
        with self._transaction("rwc" if create else "rw") as db:
            if create and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA:
                    db.execute(statement)
                db.execute("INSERT INTO study VALUES (?)", [json.dumps(description)])
            if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
                raise TellapartError("it is not a store of sessions; choose another file")
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
                raise TellapartError(f"it has format {version}, not {FORMAT}; upgrade tellapart")
            stored = json.loads(db.execute("SELECT description FROM study").fetchone()[0])
            _require_same(
                stored, description, "the study has changed", "Undo that, or use a new store"
            )

    def enrol(self, participant: str, seed: int, any_seed: bool, options: Mapping[str, Any]) -> int:
        """Add a participant, or check that they resume as they began. Returns their seed."""
        with self._transaction() as db:
            row = participant, fold(participant), str(seed), json.dumps(options)
            db.execute("INSERT OR IGNORE INTO sessions VALUES (?, ?, ?, ?)", row)
            query = "SELECT participant, seed, options FROM sessions WHERE folded = ?"
            name, first_seed, stored = db.execute(query, [row[1]]).fetchone()
            if name != participant:
                raise TellapartError(
                    f"participant {participant!r} may be the same as {name!r}, who is already "
                    "here; spell them alike, or choose another id"
                )
            _require_same(
                json.loads(stored) | {"seed": int(first_seed)},
                {**options, "seed": int(first_seed) if any_seed else seed},
                f"the options of participant {participant!r} have changed",
                "Resume with the same ones",
            )
            return int(first_seed)

    def add(self, participant: str | None, number: int, key: str | None, told: Any) -> bool:
        """Write a step to disk. False if the participant already has one of that number."""
        query = "INSERT OR IGNORE INTO steps (participant, number, id, told) VALUES (?, ?, ?, ?)"
        with self._transaction() as db:
            return db.execute(query, (participant, number, key, json.dumps(told))).rowcount == 1

    def steps(self, participant: str | None, after: int = 0) -> list[tuple[str | None, Any]]:
        """Each step's id, and what was told."""
        query = "SELECT id, told FROM steps WHERE participant = ? AND number > ? ORDER BY number"
        with self._transaction() as db:
            rows = db.execute(query, (participant, after)).fetchall()
        return [(key, json.loads(told)) for key, told in rows]

    def participants(self) -> list[str]:
        with self._transaction() as db:
            return [row[0] for row in db.execute("SELECT participant FROM sessions ORDER BY rowid")]

    def start_serving(self) -> str | None:
        """Make room for the digests of a server's ids. Returns someone who was served before."""
        with self._transaction() as db:
            db.execute(_SERVED)
            return db.execute("SELECT min(participant) FROM served").fetchone()[0]

    def holder(self, digest: str) -> str | None:
        with self._transaction() as db:
            query = "SELECT min(participant) FROM served WHERE digest = ?"
            return db.execute(query, [digest]).fetchone()[0]

    def admit(self, digest: str, participant: str, most: int) -> str | None:
        """Give an id a name that nobody has used, or return the reason not to."""
        with self._transaction() as db:
            if db.execute("SELECT count(*) FROM served").fetchone()[0] >= most:
                return f"the study is full: it has reached its limit of {most:,} sessions"
            for table in ("served", "sessions"):
                query = f"SELECT 1 FROM {table} WHERE folded = ?"
                if db.execute(query, [fold(participant)]).fetchone():
                    return (
                        f"the name {participant!r} is taken. Continue in the browser where that "
                        "session began, or use another name"
                    )
            row = digest, participant, fold(participant)
            db.execute("INSERT INTO served VALUES (?, ?, ?)", row)
            return None

    @contextmanager
    def _transaction(self, mode: str = "rw") -> Iterator[sqlite3.Connection]:
        address = f"{self.path.as_uri()}?mode={mode}"
        with _turn(self.path), within(f"store {self.path}"):
            try:
                connection = sqlite3.connect(address, timeout=30, isolation_level=None, uri=True)
                with closing(connection) as db:
                    # A rollback journal keeps all committed data in the one file that people copy.
                    db.execute("PRAGMA synchronous = EXTRA")
                    db.execute("BEGIN IMMEDIATE")
                    yield db
                    db.execute("COMMIT")
            except sqlite3.Error as error:
                raise StoreFailure(str(error)) from error


@cache
def _turn(path: Path) -> AbstractContextManager[Any]:
    """Threads queue here, because SQLite waits for its own lock in sleeps of up to 100 ms."""
    return threading.Lock()


def _require_same(old: Mapping[str, Any], new: Mapping[str, Any], what: str, fix: str) -> None:
    for key in {**old, **new}:
        if old.get(key) != new.get(key):
            raise TellapartError(
                f"{what}: {key} was {old.get(key)}, and is now {new.get(key)}. {fix}"
            )


def _describe(study: Study) -> dict[str, Any]:
    """All that a session depends on. `[data]` is no part of that."""
    parts = {"kind": study.task.kind, "models": study.names} | procedure_of(study.task).describe()
    for model in study.models:
        parts |= {f"models.{model.name}.{key}": value for key, value in of_model(model).items()}
    return plain(parts)
