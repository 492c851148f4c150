"""Copies of the files that could not be measured, each with its reason."""

from pathlib import Path

import calibrant as cb
from calibrant.messages import translated
from calibrant_plugins.lab.database import restored_message
from calibrant_plugins.lab.record import Original, Record, own_files, write_durably

_REASON = ".reason.txt"


def keep_rejected(record: Record, product: str, path: Path, reason: cb.Message) -> None:
    """Keep a copy of the file under its own name, which may be the id of its sample."""
    original, folder = Original.of(path), record.folder / "rejected" / product
    place = path.absolute() if is_copy(record, product, path) else folder / original.name
    if place.exists() and Original.of(place).sha256 != original.sha256:
        place = folder / original.sha256[:12] / original.name
    if rejected_files(record, product, place) == {place: reason}:
        return
    write_durably(place, original.content)
    write_durably(_reason_file(place), f"{translated(reason)}\n".encode())
    with record.changing() as change:
        description = reason.at(original.name)
        change.add_event(product, "reject", description, path=place.relative_to(record.folder).as_posix())


def rejected_files(record: Record, product: str, only: Path | None = None) -> dict[Path, cb.Message]:
    """The rejected files that are still there, with the latest reason for each."""
    with record.reading() as connection:
        rows = connection.execute(
            "SELECT path, description FROM events WHERE product = ? AND action = 'reject' "
            "AND path = coalesce(?, path) ORDER BY event_id",
            [product, only and only.relative_to(record.folder).as_posix()],
        )
        reasons = {record.folder / path: restored_message(description) for path, description in rows}
    return {path: reason.with_places(reason.places[1:]) for path, reason in reasons.items() if path.is_file()}


def is_copy(record: Record, product: str, path: Path) -> bool:
    return path.absolute().is_relative_to(record.folder / "rejected" / product)


def remove(copy: Path) -> None:
    """Remove a rejected file once it has been measured."""
    with own_files():
        _reason_file(copy).unlink(missing_ok=True)
        copy.unlink(missing_ok=True)


def _reason_file(path: Path) -> Path:
    return path.with_name(path.name + _REASON)
