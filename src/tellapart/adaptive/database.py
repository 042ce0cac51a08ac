"""A store's SQLite file: its tables, and how it is opened."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cache
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from tellapart.core.errors import TellapartError, within

FORMAT = 2
_APPLICATION = int.from_bytes(b"tell", "big")
NOW = "(strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))"

# Data are never deleted or changed: a step is marked as undone, and a name as released, with the
# time. Columns that hold JSON take any response, and any fields that come with it.
_SCHEMA = (
    """CREATE TABLE store (
        token TEXT NOT NULL,    -- tells this store and its copies from every other
        kind TEXT NOT NULL,     -- of task
        defaults TEXT NOT NULL  -- JSON: the priors and ranges of built-in models when it began
    )""",
    f"""CREATE TABLE studies (  -- a row for each wording of the study that was accepted
        fingerprint TEXT NOT NULL, text TEXT NOT NULL, version TEXT NOT NULL,
        time TEXT NOT NULL DEFAULT {NOW}
    )""",
    """CREATE TABLE sessions (
        participant TEXT PRIMARY KEY, folded TEXT NOT NULL UNIQUE,
        seed TEXT NOT NULL, options TEXT NOT NULL
    )""",
    f"""CREATE TABLE steps (
        participant TEXT NOT NULL, number INTEGER NOT NULL, id TEXT,
        told TEXT NOT NULL,       -- JSON: the design and the response
        data_rows TEXT NOT NULL,  -- JSON: the same as a data file holds it
        extra TEXT NOT NULL,      -- JSON: the researcher's own fields for each of those rows
        time TEXT NOT NULL DEFAULT {NOW}, undone TEXT
    )""",
    "CREATE UNIQUE INDEX standing ON steps (participant, number) WHERE undone IS NULL",
    """CREATE TABLE served (
        digest TEXT PRIMARY KEY,  -- of an id that a server issued
        participant TEXT NOT NULL, folded TEXT NOT NULL, released TEXT
    )""",
    "CREATE UNIQUE INDEX held ON served (folded) WHERE released IS NULL",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)
_WAIT = 30
"""Seconds to wait for another process's transaction."""


class StoreFailure(TellapartError):
    """The file could not be read or written."""


def create_tables(db: sqlite3.Connection) -> None:
    for statement in _SCHEMA:
        db.execute(statement)


def format_of(db: sqlite3.Connection) -> int:
    if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise StoreFailure("it is not a store of sessions; choose another file")
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if not 1 <= version <= FORMAT:
        raise StoreFailure(f"it has format {version}, later than {FORMAT}; upgrade tellapart")
    return version


@contextmanager
def connected(path: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Open the file afresh, so that any thread or process may use it."""
    with _turn(path), within(f"store {path}"):
        if not (path.parent.is_dir() if create else path.is_file()):
            raise StoreFailure(
                f"there is no folder {path.parent}"
                if create
                else "there is no such file. If it was moved or renamed, put it back"
            )
        uri = f"{address(path)}?mode={'rwc' if create else 'rw'}"
        try:
            with closing(sqlite3.connect(uri, timeout=_WAIT, isolation_level=None, uri=True)) as db:
                yield db
        except sqlite3.Error as error:
            raise StoreFailure(str(error)) from error


@contextmanager
def transaction(path: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    with connected(path, create) as db:
        # A rollback journal keeps all committed data in the one file that people copy.
        db.execute("PRAGMA synchronous = EXTRA")
        db.execute("BEGIN IMMEDIATE")
        yield db
        db.execute("COMMIT")


def address(path: PurePath) -> str:
    """SQLite refuses a host in a URI, so that of a Windows network path stays in the path."""
    text = path.as_posix()
    rooted = text if text.startswith("/") else f"/{text}"
    return f"file://{quote(os.fsencode(rooted), safe='/:')}"


@cache
def _turn(path: Path) -> AbstractContextManager[Any]:
    """Threads queue here, because SQLite waits for its own lock in sleeps of up to 100 ms."""
    return threading.Lock()
