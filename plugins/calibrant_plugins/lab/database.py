"""The SQLite database of a laboratory: its connections, transactions and events."""

import datetime
import json
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import attrs

import calibrant as cb
from calibrant.messages import at

FILE = "laboratory.sqlite"
SCHEMA_VERSION = 1

_PATIENCE = 120  # seconds to wait for another program that is writing
_NO_MESSAGE = cb.Message.of("")


class RecordError(cb.CalibrantError):
    """The laboratory's own files cannot be used. The scans or tables that were given are not at fault."""


@contextmanager
def connection_to(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a connection for one operation, so that any thread can use the laboratory."""
    try:
        with closing(sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None)) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA synchronous = FULL")  # a stored result survives a power cut
            yield connection
    except sqlite3.DatabaseError as error:
        with at(path):
            raise RecordError(
                "the database cannot be used: {reason}", code="database_failed", reason=error
            ) from error


def prepare(path: Path) -> None:
    """Create the tables of a new database, and refuse one from a later release."""
    with connection_to(path) as connection:
        [version] = connection.execute("PRAGMA user_version").fetchone()
        if version > SCHEMA_VERSION:
            with at(path):
                raise RecordError(
                    "the database has schema version {version}, but this calibrant reads only up to version "
                    "{known}. Upgrade calibrant",
                    code="newer_format",
                    version=version,
                    known=SCHEMA_VERSION,
                )
        if version:
            return
        connection.execute("PRAGMA journal_mode = WAL")  # readers and the writer do not wait for each other
        connection.executescript(
            "BEGIN IMMEDIATE;" + Path(__file__).with_name("schema.sql").read_text("utf-8")
        )
        for [table] in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            for change in ("UPDATE", "DELETE"):
                connection.execute(
                    f"CREATE TRIGGER {table}_no_{change.lower()} BEFORE {change} ON {table} "
                    "BEGIN SELECT RAISE(ABORT, 'rows of the laboratory record can only be added'); END"
                )
        insert(connection, "laboratory", id=uuid.uuid4().hex)
        connection.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
        connection.commit()


def insert(connection: sqlite3.Connection, table: str, **values: Any) -> int:
    """Add a row, and return its id. The names come from the code; users' text is only ever a value."""
    marks = ", ".join("?" * len(values))
    cursor = connection.execute(
        f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks})", tuple(values.values())
    )
    return cursor.lastrowid or 0


@attrs.frozen
class Change:
    """A transaction that a user makes. It is stored completely or not at all."""

    connection: sqlite3.Connection
    user: str

    def add_event(
        self, product: str, action: str, description: str, reason: str = "", path: str | None = None
    ) -> int:
        return insert(
            self.connection,
            "events",
            recorded=datetime.datetime.now().astimezone().isoformat(" ", "seconds"),
            user=self.user,
            software=f"calibrant {cb.__version__}",
            product=product,
            action=action,
            description=stored_message(description),
            reason=reason,
            path=path,
        )


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def stored_message(text: str) -> str:
    message = cb.Message.of(text)
    return as_json({"text": message, **message.to_dict()}) if message else ""


def restored_message(stored: str) -> cb.Message:
    if not stored:
        return _NO_MESSAGE
    fields = json.loads(stored)
    try:
        return cb.Message.from_dict(fields)
    except ValueError:  # a plugin's template may be one that cannot be restored
        return cb.Message.of(fields["text"])
