"""Stored scans and results: computing a result from its scans, and adding it to the record."""

import collections
import json
import sqlite3
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

import calibrant as cb
from calibrant.samples import ScanFiles
from calibrant_plugins.lab.database import as_json, insert, restored_message, stored_message
from calibrant_plugins.lab.products import Product
from calibrant_plugins.lab.specifications import Values, decision

WITHDRAWN = "withdrawn"
FLOAT = np.dtype("<f8")


@attrs.frozen(kw_only=True, eq=False)
class StoredScan:
    """A scan in the record. `x` is on the axis of the model that measured it, or None if unusable."""

    scan_id: int
    name: str
    file: str
    own_columns: dict[str, Any]
    problem: str
    x: cb.Floats | None


@attrs.frozen(kw_only=True)
class Outcome:
    """What a model makes of the scans of one sample."""

    n_scans: int
    values: dict[str, Values]
    status: str
    specification: str
    reason: str = attrs.field(eq=False)  # its wording may change from one release to the next


@attrs.frozen(kw_only=True, eq=False)
class Entry:
    """A result, or a revision of one, before it is stored. A new result has no `result_id` yet."""

    sample: str
    time: str
    scans: Sequence[StoredScan]
    for_outbox: bool
    result_id: int | None = None

    @classmethod
    def of(cls, connection: sqlite3.Connection, row: sqlite3.Row) -> "Entry":
        return cls(
            sample=row["sample"],
            time=row["time"],
            scans=scans_of(connection, [row["entry_id"]])[row["entry_id"]],
            for_outbox=bool(row["for_outbox"]),
            result_id=row["result_id"],
        )


def scans_of(connection: sqlite3.Connection, entry_ids: Sequence[int]) -> dict[int, list[StoredScan]]:
    rows = connection.execute(
        "SELECT entry_id, scans.*, files.name AS file FROM result_scans JOIN scans USING (scan_id) "
        "LEFT JOIN files USING (file_id) WHERE entry_id IN (SELECT value FROM json_each(?)) ORDER BY scan_id",
        [as_json(entry_ids)],
    )
    scans = collections.defaultdict(list)
    for row in rows:
        scan = StoredScan(
            scan_id=row["scan_id"],
            name=row["name"],
            file=row["file"] or "",
            own_columns=json.loads(row["own_columns"]),
            problem=restored_message(row["problem"]),
            x=None if row["spectrum"] is None else _as_floats(row["spectrum"]),
        )
        scans[row["entry_id"]].append(scan)
    return scans


def _as_floats(stored: bytes) -> cb.Floats:
    return np.frombuffer(stored, FLOAT, len(stored) // FLOAT.itemsize)  # a damaged one has another length


def as_spectra(model: cb.Model, scans: Sequence[StoredScan]) -> cb.Spectra:
    """The scans that were measured with this model. An unusable one has only missing values."""
    axis = model.axis
    blank = np.full(len(axis.values), np.nan)
    return cb.Spectra.from_arrays(
        np.array([blank if scan.x is None else scan.x for scan in scans]),
        axis.values,
        axis.unit,
        [scan.name for scan in scans],
        quantity=model.quantity.option,
        copy=False,
    )


def outcomes_of(model: cb.Model, product: Product, samples: Sequence[Sequence[StoredScan]]) -> list[Outcome]:
    """Compute the result of each sample. Measuring, correcting and verifying all do it here."""
    scans = [scan for of_sample in samples for scan in of_sample]
    labels = [str(place) for place, of_sample in enumerate(samples) for _ in of_sample]
    with cb.collect_warnings():  # they were given when the scans were read
        files = ScanFiles.read(model, as_spectra(model, scans))
    for scan, stored in zip(files.scans, scans, strict=True):
        scan.problem = stored.problem or scan.problem
    outcomes: dict[str, Outcome] = {}
    for result in files.results(labels):
        cells = [None if pd.isna(value) else value for value in result.values]
        values = dict(zip(model.targets, zip(cells[::3], cells[1::3], cells[2::3], strict=True), strict=True))
        outcome = Outcome(
            n_scans=result.n_scans,
            values=values,
            status=result.status,
            specification=decision(product.specifications, values, result.status),
            reason=result.reason,
        )
        outcomes.setdefault(labels[result.places[0]], outcome)  # any others only name its unusable scans
    return list(outcomes.values())


def add_entry(
    connection: sqlite3.Connection, event_id: int, product: Product, entry: Entry, outcome: Outcome
) -> int:
    """Store a new result, or the next revision of one. Return its `result_id`."""
    [result_id] = connection.execute(
        "SELECT coalesce(?, max(result_id) + 1, 1) FROM results", [entry.result_id]
    ).fetchone()
    [n_earlier] = connection.execute(
        "SELECT count(*) FROM results WHERE result_id = ?", [result_id]
    ).fetchone()
    entry_id = insert(
        connection,
        "results",
        event_id=event_id,
        settings_id=product.settings_id,
        result_id=result_id,
        revision=n_earlier + 1,
        product=product.name,
        time=entry.time,
        sample=entry.sample,
        n_scans=outcome.n_scans,
        status=outcome.status,
        reason=stored_message(outcome.reason),
        specification=outcome.specification,
        source_file="; ".join(dict.fromkeys(scan.file for scan in entry.scans if scan.file)),
        own_columns=as_json(entry.scans[0].own_columns),
        for_outbox=entry.for_outbox,
    )
    connection.executemany(
        "INSERT INTO result_scans VALUES (?, ?)", [(entry_id, scan.scan_id) for scan in entry.scans]
    )
    connection.executemany(
        "INSERT INTO predictions VALUES (?, ?, ?, ?, ?)",
        [(entry_id, target, *values) for target, values in outcome.values.items()],
    )
    return int(result_id)


def values_of(connection: sqlite3.Connection, entry_ids: Sequence[int]) -> dict[int, dict[str, Values]]:
    rows = connection.execute(
        "SELECT * FROM predictions WHERE entry_id IN (SELECT value FROM json_each(?))", [as_json(entry_ids)]
    )
    values: dict[int, dict[str, Values]] = collections.defaultdict(dict)
    for entry_id, target, value, lower, upper in rows:
        values[entry_id][target] = (value, lower, upper)
    return values
