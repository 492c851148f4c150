"""Answers for an audit: who changed what, and whether the stored results can be reproduced."""

import hashlib
import itertools
import sqlite3
from collections.abc import Iterator, Sequence

import pandas as pd

import calibrant as cb
from calibrant.io import as_labels
from calibrant.messages import COMMAS, joined
from calibrant_plugins.lab.database import as_json, restored_message
from calibrant_plugins.lab.entries import WITHDRAWN, Outcome, outcomes_of, scans_of, values_of
from calibrant_plugins.lab.products import Product, all_settings
from calibrant_plugins.lab.record import Record, load_checked
from calibrant_plugins.lab.times import in_brief

_AT_ONCE = 2000  # results that are recomputed together


def history_of(connection: sqlite3.Connection, product: str | None, result_id: int | None) -> pd.DataFrame:
    """The changes to a product or to all products, or all that was stored about one result."""
    found: list[tuple[int, int | None, str]]
    if result_id is None:
        rows = connection.execute(
            "SELECT event_id, description FROM events WHERE product = coalesce(?, product) "
            "AND action != 'measure'",
            [product],
        )
        found = [(event_id, None, restored_message(description)) for event_id, description in rows]
    else:
        found = sorted(_about_result(connection, result_id), key=lambda about: about[0])
    events = connection.execute(
        "SELECT *, (SELECT max(settings_id) FROM products WHERE products.product = events.product AND "
        "products.event_id <= events.event_id) AS settings_id FROM events "
        "WHERE event_id IN (SELECT value FROM json_each(?))",
        [as_json([event_id for event_id, _, _ in found])],
    )
    by_id, settings = {event["event_id"]: event for event in events}, all_settings(connection)
    listed = []
    for event_id, settings_id, description in found:
        event = by_id[event_id]
        used = settings[settings_id or event["settings_id"]]
        who = [event[name] for name in ("recorded", "user", "product", "action")]
        listed.append([*who, used.model_version, used.model_sha256, description, event["reason"]])
    columns = ["time", "user", "product", "action", "model_version", "model_sha256", "description", "reason"]
    return pd.DataFrame(listed, columns=columns, dtype=object).astype({"model_version": int})


def _about_result(connection: sqlite3.Connection, result_id: int) -> Iterator[tuple[int, int | None, str]]:
    """The event, the settings and a description of each revision and each reference value."""
    entries = connection.execute("SELECT * FROM results WHERE result_id = ?", [result_id]).fetchall()
    if not entries:
        raise cb.CalibrantError("there is no result {result_id}", code="unknown_result", result_id=result_id)
    values = values_of(connection, [entry["entry_id"] for entry in entries])
    for entry in entries:
        numbers = [
            f"{name} = {value}"
            for name, (value, _, _) in values[entry["entry_id"]].items()
            if value is not None
        ]
        description = cb.Message(
            "Sample {sample} at {time}, revision {revision}: {result}.",
            revision=entry["revision"],
            sample=entry["sample"],
            time=in_brief(entry["time"]),
            result=joined([*numbers, entry["status"], entry["specification"], entry["source_file"]], COMMAS),
        )
        yield entry["event_id"], entry["settings_id"], description
    references = connection.execute(
        "SELECT reference_values.event_id, withdrawn_references.event_id, target, value, name "
        "FROM reference_values LEFT JOIN files USING (file_id) "
        "LEFT JOIN withdrawn_references USING (reference_id) WHERE result_id = ?",
        [result_id],
    )
    settings_id = entries[-1]["settings_id"]
    for added, withdrawn, target, value, file in references:
        amount = f"{target} = {as_labels([value])[0]}"
        description = cb.Message("Reference value: {value}.", value=joined([amount, file], COMMAS))
        yield added, settings_id, description
        if withdrawn:
            yield withdrawn, settings_id, cb.Message("Reference value withdrawn: {value}.", value=amount)


def unreproduced(record: Record) -> pd.DataFrame:
    """Recompute every revision of every result, and check the copies of the files."""
    with record.reading() as connection:
        problems = [
            *_in_database(connection),
            *_in_results(record, connection),
            *_in_files(record, connection),
        ]
        rows = connection.execute(
            "SELECT entry_id, result_id, revision, time, product, sample FROM results "
            "WHERE entry_id IN (SELECT value FROM json_each(?))",
            [as_json([entry_id for entry_id, _ in problems])],
        )
        entries = {row[0]: row[1:] for row in rows}
    listed = [[*entries.get(entry_id, [None] * 5), reason] for entry_id, reason in problems]
    columns = ["result_id", "revision", "time", "product", "sample", "reason"]
    return pd.DataFrame(listed, columns=columns, dtype=object).astype(
        {"result_id": "Int64", "revision": "Int64"}
    )


def _in_database(connection: sqlite3.Connection) -> Iterator[tuple[int | None, str]]:
    [state] = connection.execute("PRAGMA quick_check(1)").fetchone()
    if state != "ok":
        yield None, cb.Message("the database is damaged: {reason}", code="database_damaged", reason=state)
    numbered = ("events", "products", "files", "scans", "results", "reference_values")
    gaps = (
        connection.execute(f"SELECT count(*) < max(rowid) FROM {table}").fetchone()[0] for table in numbered
    )
    if any(gaps) or connection.execute("PRAGMA foreign_key_check").fetchone():
        yield None, cb.Message("rows have been deleted from the database", code="rows_deleted")


def _in_results(record: Record, connection: sqlite3.Connection) -> Iterator[tuple[int | None, str]]:
    for product in all_settings(connection).values():
        rows = connection.execute(
            "SELECT entry_id, event_id, n_scans, status, specification FROM results "
            "WHERE settings_id = ? AND status != ? ORDER BY entry_id",
            [product.settings_id, WITHDRAWN],
        ).fetchall()
        try:
            model = load_checked(record.model_file(product.model_sha256), product.model_sha256)
        except cb.CalibrantError as error:
            yield from ((row["entry_id"], error.message) for row in rows or [{"entry_id": None}])
            continue
        # Without prediction intervals, a stray replicate is judged against the other scans of its lot.
        keys = [place // _AT_ONCE if model.has_limits else row["event_id"] for place, row in enumerate(rows)]
        for _, places in itertools.groupby(range(len(rows)), keys.__getitem__):
            yield from _recomputed(connection, model, product, [rows[place] for place in places])


def _recomputed(
    connection: sqlite3.Connection, model: cb.Model, product: Product, rows: Sequence[sqlite3.Row]
) -> Iterator[tuple[int | None, str]]:
    entry_ids = [row["entry_id"] for row in rows]
    scans, values = scans_of(connection, entry_ids), values_of(connection, entry_ids)
    n_channels = len(model.axis.values)
    whole = [
        entry_id
        for entry_id in entry_ids
        if scans[entry_id] and all(scan.x is None or len(scan.x) == n_channels for scan in scans[entry_id])
    ]
    computed = outcomes_of(model, product, [scans[entry_id] for entry_id in whole]) if whole else []
    outcomes = dict(zip(whole, computed, strict=True))
    for entry_id, _, n_scans, status, specification in rows:
        stored = Outcome(
            n_scans=n_scans, values=values[entry_id], status=status, specification=specification, reason=""
        )
        if entry_id not in outcomes:
            yield entry_id, cb.Message("its stored scans are missing or damaged", code="scans_damaged")
        elif outcomes[entry_id] != stored:
            yield (
                entry_id,
                cb.Message(
                    "the record has {stored}, but the scans and the model give {computed}",
                    code="result_differs",
                    stored=_in_brief(stored),
                    computed=_in_brief(outcomes[entry_id]),
                ),
            )


def _in_brief(outcome: Outcome) -> str:
    values = [
        f"{name} = {value} [{lower}, {upper}]"
        for name, (value, lower, upper) in sorted(outcome.values.items())
    ]
    return joined([*values, f"n_scans = {outcome.n_scans}", outcome.status, outcome.specification], COMMAS)


def _in_files(record: Record, connection: sqlite3.Connection) -> Iterator[tuple[int | None, str]]:
    for file_id, sha256, path in connection.execute("SELECT file_id, sha256, path FROM files").fetchall():
        copy = record.folder / path
        if copy.is_file() and hashlib.sha256(copy.read_bytes()).hexdigest() == sha256:
            continue
        problem = cb.Message(
            "this file is missing, or has changed since it was stored", code="stored_file_changed"
        )
        rows = connection.execute(
            "SELECT DISTINCT entry_id FROM scans JOIN result_scans USING (scan_id) WHERE file_id = ?",
            [file_id],
        ).fetchall()
        yield from ((row[0], problem.at(path)) for row in rows or [[None]])
