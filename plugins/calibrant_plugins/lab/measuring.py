"""Storing a lot, so that no scan is stored twice and a later replicate joins its sample."""

import math
import sqlite3
from collections.abc import Sequence

import attrs
import numpy as np

import calibrant as cb
from calibrant.samples import ScanFiles, ids_in
from calibrant_plugins.lab.database import Change, as_json, insert, stored_message
from calibrant_plugins.lab.entries import (
    FLOAT,
    WITHDRAWN,
    Entry,
    StoredScan,
    add_entry,
    as_spectra,
    outcomes_of,
)
from calibrant_plugins.lab.lots import Lot, NewScan
from calibrant_plugins.lab.products import Product
from calibrant_plugins.lab.record import Original, Record, stored_name

_REPLICATES_WITHIN = "30 minutes"  # from the first scan of a sample to a replicate that arrives separately
_RECENT = 12  # so many of the latest scans with the same name and time are compared for rounding
_COARSEST_ROUNDING = 0.01  # as a share of the largest value

# A result can get further scans only while its model is in use.
_OPEN = (
    f"status != '{WITHDRAWN}' AND current_results.settings_id IN "
    "(SELECT settings_id FROM products WHERE product = :product AND model_version = :version)"
)


def store_lot(record: Record, lot: Lot, *, for_outbox: bool = False) -> list[int]:
    """Store the scans that are new. Return the ids of the results that were added or revised."""
    product = lot.product
    model = record.model(product.model_sha256)
    with record.changing() as change:
        connection = change.connection
        originals = {new.original for _, scans in lot.samples for new in scans if new.original}
        known = _known_files(change, product, [*originals, *lot.copies], lot.copies)
        samples = _new_scans(connection, lot, known)
        n_scans = sum(len(scans) for _, scans, _ in samples)
        n_known = sum(len(scans) for _, scans in lot.samples) - n_scans
        if n_known or lot.copies:
            cb.warn(
                "Scans that were measured before gave no second result ({n} in all).",
                code="already_measured",
                n=n_known + len(lot.copies),
            )
        if not samples and originals <= known:
            return []
        description = cb.Message.plural("{n} scan was measured.", "{n} scans were measured.", n=n_scans)
        event_id = change.add_event(product.name, "measure", description)
        file_ids = {
            original: record.keep_file(change, event_id, product.name, "scans", original)
            for original in sorted(originals - known, key=lambda original: original.name)
        }
        entries: list[Entry] = []
        revised: set[int | None] = set()
        for sample, scans, known_scans in samples:
            stored = [_add_scan(connection, product, new, file_ids) for new in scans]
            entry = Entry(
                sample=sample, time=min(new.time for new in scans), scans=stored, for_outbox=for_outbox
            )
            earlier = _result_with(connection, product, known_scans) or _replicates(
                connection, model, product, entry
            )
            if earlier and earlier.result_id not in revised:
                revised.add(earlier.result_id)
                is_delivered = for_outbox or earlier.for_outbox
                entry = attrs.evolve(earlier, scans=[*earlier.scans, *stored], for_outbox=is_delivered)
            entries.append(entry)
        outcomes = outcomes_of(model, product, [entry.scans for entry in entries]) if entries else []
        return [
            add_entry(connection, event_id, product, entry, outcome)
            for entry, outcome in zip(entries, outcomes, strict=True)
        ]


def _known_files(
    change: Change, product: Product, originals: Sequence[Original], copies: Sequence[Original]
) -> set[Original]:
    """The files that were measured before. One with a new name is noted, as its sample gets no result."""
    known = set()
    names = {original.sha256: original.name for original in originals if original not in copies}
    for original in originals:
        first_name = stored_name(change.connection, product.name, "scans", original)
        if first_name:
            known.add(original)
        first_name = first_name or names.get(original.sha256, original.name)
        if first_name != original.name:
            description = cb.Message(
                "{file} gave no result, because it is a copy of {other}.",
                file=original.name,
                other=first_name,
            )
            change.add_event(product.name, "skip_copy", description)
    return known


def _new_scans(
    connection: sqlite3.Connection, lot: Lot, known_files: set[Original]
) -> list[tuple[str, list[NewScan], list[int]]]:
    """Each sample that has new scans, with those and the ids of its scans that are already stored."""
    first_file: dict[bytes, Original | None] = {}
    samples = []
    for sample, scans in lot.samples:
        new, known = [], []
        for scan in scans:
            stored = _stored_copies(connection, scan)
            known += stored
            is_in_other_file = first_file.setdefault(scan.digest, scan.original) != scan.original
            if not (stored or is_in_other_file or scan.original in known_files):
                new.append(scan)
        if new:
            samples.append((sample, new, known))
    return samples


def _stored_copies(connection: sqlite3.Connection, new: NewScan) -> list[int]:
    """The same scan in the record, also with more or fewer decimals, as after saving it in a spreadsheet."""
    rows = connection.execute("SELECT scan_id FROM scans WHERE digest = ?", [new.digest]).fetchall()
    x = new.scan.x
    if rows or x is None:
        return [row["scan_id"] for row in rows]
    recent = connection.execute(
        "SELECT scan_id, spectrum FROM scans WHERE label = ? ORDER BY scan_id DESC LIMIT ?",
        [new.label, _RECENT],
    )
    return [
        scan_id
        for scan_id, spectrum in recent
        if spectrum and len(spectrum) == x.nbytes and _differ_by_rounding(x, np.frombuffer(spectrum, FLOAT))
    ]


def _differ_by_rounding(first: cb.Floats, second: cb.Floats) -> bool:
    """Whether one has few decimals and the other rounds to it, which noise never causes."""
    difference = np.abs(first - second).max()
    if not 0 < difference < _COARSEST_ROUNDING * np.abs(first).max():
        return False
    decimals = math.floor(-math.log10(2 * difference) + 1e-6)
    return any(np.array_equal(x, x.round(decimals)) for x in (first, second))


def _add_scan(
    connection: sqlite3.Connection, product: Product, new: NewScan, file_ids: dict[Original, int]
) -> StoredScan:
    scan = new.scan
    x = None if scan.problem else scan.x
    scan_id = insert(
        connection,
        "scans",
        settings_id=product.settings_id,
        file_id=file_ids[new.original] if new.original else None,
        name=scan.name,
        digest=new.digest,
        label=new.label,
        own_columns=as_json(new.own_columns),
        problem=stored_message(scan.problem),
        spectrum=None if x is None else x.astype(FLOAT).tobytes(),
    )
    file = new.original.name if new.original else ""
    return StoredScan(
        scan_id=scan_id, name=scan.name, file=file, own_columns=new.own_columns, problem=scan.problem, x=x
    )


def _result_with(connection: sqlite3.Connection, product: Product, scan_ids: list[int]) -> Entry | None:
    """The result that has these scans, as after the instrument has added a replicate to its table."""
    if not scan_ids:
        return None
    rows = connection.execute(
        "SELECT * FROM current_results WHERE entry_id IN (SELECT entry_id FROM result_scans WHERE scan_id IN "
        f"(SELECT value FROM json_each(:scans))) AND {_OPEN}",
        {"scans": as_json(scan_ids), "product": product.name, "version": product.model_version},
    ).fetchall()
    return Entry.of(connection, rows[0]) if len(rows) == 1 else None


def _replicates(
    connection: sqlite3.Connection, model: cb.Model, product: Product, entry: Entry
) -> Entry | None:
    """The result that has S12_1, for a scan S12_2 that arrives soon afterwards. Equal names stay apart."""
    given = product.options.get("id_pattern")
    pattern = given or model.provenance.id_pattern
    if not pattern:
        return None
    name = entry.scans[0].name
    sample = entry.sample if given else ids_in([name], pattern)[0] or name
    rows = connection.execute(
        "SELECT * FROM current_results WHERE product = :product AND time BETWEEN "
        f"datetime(:time, '-{_REPLICATES_WITHIN}') AND datetime(:time, '+{_REPLICATES_WITHIN}') "
        f"AND instr(sample, :sample) AND {_OPEN} ORDER BY time DESC, result_id DESC",
        {"sample": sample, "time": entry.time, "product": product.name, "version": product.model_version},
    )
    row = next((row for row in rows if sample in (row["sample"], *ids_in([row["sample"]], pattern))), None)
    if row is None:
        return None
    earlier = attrs.evolve(Entry.of(connection, row), sample=sample)
    if {scan.name for scan in earlier.scans} & {scan.name for scan in entry.scans}:
        return None
    if given:
        return earlier
    # The model's own pattern applies only where the spectra confirm it.
    with cb.collect_warnings():
        together = ScanFiles.read(model, as_spectra(model, [*earlier.scans, *entry.scans]))
        return earlier if len(together.sample_table().results) == 1 else None
