"""Withdrawing, correcting and combining results. Each adds a revision, with who, when and why."""

import sqlite3
from collections.abc import Sequence

import attrs
import numpy as np

import calibrant as cb
from calibrant.arguments import checked
from calibrant.io import find_column
from calibrant.samples import sample_name
from calibrant_plugins.lab.database import Change, insert
from calibrant_plugins.lab.entries import WITHDRAWN, Entry, Outcome, add_entry, outcomes_of
from calibrant_plugins.lab.products import Product, all_settings
from calibrant_plugins.lab.record import Record
from calibrant_plugins.lab.results import find_results
from calibrant_plugins.lab.times import in_brief


def required_reason(reason: str) -> str:
    if not isinstance(reason, str) or not reason.strip():
        raise cb.CalibrantError("a change to the record needs a reason", code="no_reason")
    return reason.strip()


def _current(connection: sqlite3.Connection, result_id: int) -> tuple[Entry, Product]:
    """A result that is not withdrawn, and the settings that it was measured with."""
    result_id = checked("result_id", result_id, cb.Count)
    rows = find_results(connection, result_ids=[result_id])
    if not rows:
        raise cb.CalibrantError("there is no result {result_id}", code="unknown_result", result_id=result_id)
    if rows[0]["status"] == WITHDRAWN:
        raise cb.CalibrantError(
            "result {result_id} was withdrawn", code="result_withdrawn", result_id=result_id
        )
    return Entry.of(connection, rows[0]), all_settings(connection)[rows[0]["settings_id"]]


def _add_withdrawal(change: Change, event_id: int, product: Product, entry: Entry, reason: str) -> None:
    outcome = Outcome(n_scans=0, values={}, status=WITHDRAWN, specification="", reason=reason)
    add_entry(change.connection, event_id, product, entry, outcome)


def _add_revision(record: Record, change: Change, event_id: int, product: Product, entry: Entry) -> None:
    [outcome] = outcomes_of(record.model(product.model_sha256), product, [entry.scans])
    add_entry(change.connection, event_id, product, entry, outcome)


def withdraw_result(record: Record, result_id: int, reason: str) -> None:
    with record.changing() as change:
        entry, product = _current(change.connection, result_id)
        description = cb.Message(
            "Result {result_id} ({sample}) was withdrawn.", result_id=result_id, sample=entry.sample
        )
        event_id = change.add_event(product.name, "withdraw", description, reason)
        _add_withdrawal(change, event_id, product, entry, reason)


def withdraw_references(record: Record, result_id: int, target: str, reason: str) -> None:
    with record.changing() as change:
        entry, product = _current(change.connection, result_id)
        query = "SELECT * FROM current_references WHERE result_id = ?"
        rows = change.connection.execute(query, [entry.result_id]).fetchall()
        target = find_column(target, dict.fromkeys([*product.decimals, *(row["target"] for row in rows)]))
        rows = [row for row in rows if row["target"] == target]
        if not rows:
            raise cb.CalibrantError(
                "result {result_id} has no reference value of {target}",
                code="no_reference_values",
                result_id=result_id,
                target=target,
            )
        description = cb.Message(
            "The reference values of {target} for result {result_id} ({sample}) were withdrawn: {values}.",
            target=target,
            result_id=result_id,
            sample=entry.sample,
            values=cb.listing(row["value"] for row in rows),
        )
        event_id = change.add_event(product.name, "withdraw_reference", description, reason)
        for row in rows:
            insert(
                change.connection, "withdrawn_references", reference_id=row["reference_id"], event_id=event_id
            )


def correct_result(record: Record, result_id: int, reason: str, sample: str | None, time: str | None) -> None:
    with record.changing() as change:
        old, product = _current(change.connection, result_id)
        new = attrs.evolve(old, sample=sample or old.sample, time=time or old.time)
        if (new.sample, new.time) == (old.sample, old.time):
            raise cb.CalibrantError("give another sample id or another time", code="nothing_to_correct")
        description = cb.Message(
            "Result {result_id} was changed from {old_sample} at {old_time} to {sample} at {time}.",
            result_id=result_id,
            old_sample=old.sample,
            old_time=in_brief(old.time),
            sample=new.sample,
            time=in_brief(new.time),
        )
        event_id = change.add_event(product.name, "correct", description, reason)
        _add_revision(record, change, event_id, product, new)
        if (new.sample, new.time[:10]) != (old.sample, old.time[:10]):
            withdrawn = change.connection.execute(
                "INSERT INTO withdrawn_references SELECT reference_id, ? FROM current_references "
                "WHERE result_id = ?",
                [event_id, old.result_id],
            )
            if withdrawn.rowcount:
                cb.warn(
                    "The reference values of this result were withdrawn, because they were for {sample} at "
                    "{time}. Add the table again.",
                    code="references_withdrawn",
                    sample=old.sample,
                    time=in_brief(old.time),
                )


def combine_results(record: Record, result_ids: Sequence[int], reason: str, sample: str | None) -> None:
    """The first result gets the scans and reference values of the others, which are withdrawn."""
    with record.changing() as change:
        found = [_current(change.connection, result_id) for result_id in dict.fromkeys(result_ids)]
        if len(found) < 2 or len({(product.name, product.model_version) for _, product in found}) > 1:
            raise cb.CalibrantError(
                "give two or more results of the same product and model version", code="cannot_combine"
            )
        entries, product = [entry for entry, _ in found], found[0][1]
        scans = sorted((scan for entry in entries for scan in entry.scans), key=lambda scan: scan.scan_id)
        combined = Entry(
            sample=sample or sample_name(np.array([entry.sample for entry in entries])),
            time=min(entry.time for entry in entries),
            scans=scans,
            for_outbox=any(entry.for_outbox for entry in entries),
            result_id=entries[0].result_id,
        )
        description = cb.Message(
            "The scans of {samples} were combined as result {result_id} ({sample}).",
            samples=cb.listing(entry.sample for entry in entries),
            result_id=combined.result_id,
            sample=combined.sample,
        )
        event_id = change.add_event(product.name, "combine", description, reason)
        _add_revision(record, change, event_id, product, combined)
        for entry, settings in found[1:]:
            _add_withdrawal(change, event_id, settings, entry, description)
            change.connection.execute(
                "INSERT INTO reference_values (event_id, file_id, result_id, target, value) "
                "SELECT ?, file_id, ?, target, value FROM current_references WHERE result_id = ?",
                [event_id, combined.result_id, entry.result_id],
            )


def undo(record: Record, result_id: int, reason: str) -> None:
    """Give every result of the last change its revision and its reference values from before that."""
    result_id = checked("result_id", result_id, cb.Count)
    with record.changing() as change:
        connection = change.connection
        changed = connection.execute(
            "SELECT results.* FROM results JOIN events USING (event_id) WHERE action IN ('withdraw', "
            "'correct', 'combine') AND event_id = (SELECT max(event_id) FROM results WHERE result_id = ?)",
            [result_id],
        ).fetchall()
        latest = find_results(connection, result_ids=[row["result_id"] for row in changed])
        if {row["event_id"] for row in latest} != {changed[0]["event_id"] if changed else None}:
            raise cb.CalibrantError(
                "result {result_id} has no change that can be undone",
                code="nothing_to_undo",
                result_id=result_id,
            )
        results = cb.listing(row["result_id"] for row in changed)
        description = cb.Message("The last change to these results was undone: {results}.", results=results)
        event_id = change.add_event(changed[0]["product"], "undo", description, reason)
        settings = all_settings(connection)
        for row in changed:
            earlier = connection.execute(
                "SELECT * FROM results WHERE result_id = ? AND revision = ?",
                [row["result_id"], row["revision"] - 1],
            ).fetchone()
            entry = attrs.evolve(Entry.of(connection, earlier), for_outbox=bool(row["for_outbox"]))
            _add_revision(record, change, event_id, settings[earlier["settings_id"]], entry)
        events = {"undo": event_id, "undone": changed[0]["event_id"], "result_id": result_id}
        # Values that arrived after a correction were for the corrected id.
        connection.execute(
            "INSERT INTO withdrawn_references SELECT reference_id, :undo FROM current_references WHERE "
            "event_id = :undone OR (event_id > :undone AND result_id = :result_id AND "
            "(SELECT action FROM events WHERE event_id = :undone) = 'correct')",
            events,
        )
        connection.execute(
            "INSERT INTO reference_values (event_id, file_id, result_id, target, value) "
            "SELECT :undo, file_id, result_id, target, value FROM reference_values "
            "JOIN withdrawn_references USING (reference_id) WHERE withdrawn_references.event_id = :undone",
            events,
        )
