"""A laboratory's folder: the database, and the copies of models and files that its rows refer to."""

import datetime
import functools
import hashlib
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import attrs
import filelock

import calibrant as cb
from calibrant.arguments import PathLike
from calibrant.io import write_files
from calibrant.messages import at, printable
from calibrant_plugins.lab import database
from calibrant_plugins.lab.database import Change, RecordError

_COPIES = ("models", "scans", "references")


@attrs.frozen
class Original:
    """A file as it was when it was read."""

    name: str
    content: bytes
    sha256: str

    @classmethod
    def of(cls, path: Path) -> "Original":
        content = path.read_bytes()
        return cls(storable(path.name), content, hashlib.sha256(content).hexdigest())


@attrs.frozen
class Record:
    """All that a laboratory has stored. `user` is who makes the changes."""

    folder: Path
    user: str

    @classmethod
    def open(cls, folder: Path, user: str) -> "Record":
        record = cls(folder, user)
        with own_files():
            folder.mkdir(parents=True, exist_ok=True)
            with record.lock("creating"):
                database.prepare(folder / database.FILE)
        return record

    def lock(self, purpose: str) -> filelock.BaseFileLock:
        """A lock that the operating system releases if the process dies."""
        return filelock.FileLock(self.folder / f".{purpose}.lock")

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """All queries in the block see the same state, whatever is stored meanwhile."""
        with database.connection_to(self.folder / database.FILE) as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def changing(self) -> Iterator[Change]:
        with database.connection_to(self.folder / database.FILE) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield Change(connection, self.user)
            connection.commit()

    def model_file(self, sha256: str) -> Path:
        return self.folder / "models" / f"{sha256}.calibrant"

    def keep_model(self, given: cb.Model | PathLike) -> str:
        """Copy a model into the folder, and return its hash. A model from a file keeps that file's hash."""
        model = cb.load(given)
        original = Original.of(model.path) if model.path and model.path.is_file() else None
        if original is None or original.sha256 != model.sha256:
            with tempfile.TemporaryDirectory() as folder:
                model.save(Path(folder, "model.calibrant"))
                original = Original.of(Path(folder, "model.calibrant"))
        copy = self.model_file(original.sha256)
        # An intact copy is kept, because Windows cannot replace a file that another program is reading.
        if not copy.is_file() or Original.of(copy).sha256 != original.sha256:
            write_durably(copy, original.content)
        return original.sha256

    def model(self, sha256: str) -> cb.Model:
        return _cached_model(self.model_file(sha256), sha256)

    def keep_file(self, change: Change, event_id: int, product: str, kind: str, original: Original) -> int:
        """Copy a file to `scans` or `references`, before the transaction that refers to it is committed."""
        day = datetime.date.today().isoformat()
        path = Path(kind, product, day, original.sha256[:12], original.name)
        write_durably(self.folder / path, original.content)
        return database.insert(
            change.connection,
            "files",
            event_id=event_id,
            product=product,
            name=original.name,
            sha256=original.sha256,
            path=path.as_posix(),
        )

    def back_up(self, destination: Path) -> None:
        """Copy the database first. Files never change, so all that it refers to are there to be copied."""
        if destination.resolve().is_relative_to(self.folder.resolve()):
            with at(destination):
                raise cb.CalibrantError(
                    "a backup must be outside the laboratory's folder", code="backup_inside_laboratory"
                )
        copy = destination / database.FILE
        with self.reading() as connection, own_files(), tempfile.TemporaryDirectory() as temporary:
            if copy.exists() and not _is_earlier_state(copy, connection):
                with at(destination):
                    raise cb.CalibrantError(
                        "this folder holds another laboratory, or entries that this one lacks. Choose "
                        "another folder",
                        code="would_overwrite_laboratory",
                    )
            snapshot = Path(temporary, database.FILE)
            with database.connection_to(snapshot) as target:
                connection.backup(target)
            for path in (path for name in _COPIES for path in (self.folder / name).rglob("[!.]*")):
                place = destination / path.relative_to(self.folder)
                if path.is_file() and not place.exists():
                    write_durably(place, path.read_bytes())
            destination.mkdir(parents=True, exist_ok=True)
            Path(shutil.copyfile(snapshot, copy.with_suffix(".part"))).replace(copy)


def storable(name: str) -> str:
    """The name of a file in another encoding has characters that the database cannot store."""
    return printable(name).encode(errors="backslashreplace").decode().replace("\\udc", "%")


def stored_name(connection: sqlite3.Connection, product: str, kind: str, original: Original) -> str | None:
    """The name under which a file with this content was first kept as `scans` or `references`."""
    row = connection.execute(
        "SELECT name FROM files WHERE sha256 = ? AND product = ? AND path LIKE ? ORDER BY file_id",
        [original.sha256, product, f"{kind}/%"],
    ).fetchone()
    return row["name"] if row else None


def _is_earlier_state(copy: Path, connection: sqlite3.Connection) -> bool:
    query = "SELECT id, event_id, recorded FROM laboratory LEFT JOIN events ON event_id = ?"
    with database.connection_to(copy) as other:
        [last] = other.execute("SELECT max(event_id) FROM events").fetchone()
        return tuple(other.execute(query, [last]).fetchone()) == tuple(
            connection.execute(query, [last]).fetchone()
        )


def load_checked(path: Path, sha256: str) -> cb.Model:
    try:
        model = cb.load(path)
    except cb.CalibrantError as error:
        raise RecordError(error.message) from error
    if model.sha256 != sha256:
        with at(path):
            raise RecordError(
                "this file has changed since it was stored. Restore it from a backup",
                code="stored_file_changed",
            )
    return model


_cached_model = functools.lru_cache(32)(load_checked)


def write_durably(path: Path, content: bytes) -> None:
    try:
        write_files({path: content})
    except cb.CalibrantError as error:
        raise RecordError(error.message) from error


@contextmanager
def own_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RecordError(
            "cannot write {files}: {reason}",
            code="unwritable_file",
            files=error.filename or "",
            reason=error.strerror or error,
        ) from error
