"""Adding reference values to the record."""

import collections
import sqlite3
from collections.abc import Mapping
from typing import Any

import attrs
import pandas as pd

import calibrant as cb
from calibrant.io import (
    as_labels,
)
from calibrant.messages import SEMICOLONS, joined
from calibrant.samples import targets_of
from calibrant_plugins.lab.database import Change, insert
from calibrant_plugins.lab.matching import Candidate, Matcher
from calibrant_plugins.lab.products import Product
from calibrant_plugins.lab.record import Original, Record, stored_name
from calibrant_plugins.lab.reference_tables import Table, Tables, read_tables

_DISCREPANT = 0.5  # duplicates that differ by this share of the calibration range are not of one sample
_NO_VALUE = cb.Message("the row has no reference value", code="no_value")


def add_references(
    record: Record,
    product: Product,
    given: Tables,
    replace: str | None = None,
    columns: Mapping[str, str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Store the values of all rows that can be matched. `replace` is the reason to replace earlier ones."""
    model = record.model(product.model_sha256)
    with record.reading() as connection:
        matcher = Matcher.of(connection, product)
    listed = []
    for table in read_tables(given, options, columns or {}, model, matcher):
        with record.changing() as change:
            update = Update.of(change.connection, table, model, replace=bool(replace))
            _store(record, change, product, table, update, replace or "")
        rows = table.cells.assign(result_id=pd.array(update.result_ids, dtype="Int64"))
        listed.append(rows.assign(reason=pd.Series(update.reasons, dtype=object)))
    return pd.concat(listed, ignore_index=True)


@attrs.frozen
class Update:
    """What a table changes in the record.

    Attributes:
        added: the result, the target and the value of each new determination.
        withdrawn: the ids of the determinations that they replace.
        result_ids: for each row, its result if any of its values is used.
        reasons: for each row, why any value is not used.
    """

    added: list[tuple[int, str, Any]]
    withdrawn: list[int]
    result_ids: list[int | None]
    reasons: list[str]

    @classmethod
    def of(cls, connection: sqlite3.Connection, table: Table, model: cb.Model, *, replace: bool) -> "Update":
        problems: list[list[str]] = [
            [] if isinstance(match, Candidate) else [match] for match in table.matches
        ]
        rows_of = collections.defaultdict(list)
        for target, values in table.values.items():
            for row, (match, value) in enumerate(zip(table.matches, values, strict=True)):
                if isinstance(match, Candidate) and isinstance(value, cb.Message):
                    problems[row].append(value)
                elif isinstance(match, Candidate) and value is not None:
                    rows_of[match.result_id, target].append(row)
        ranges = {target.name: target.range for target in targets_of(model)}
        update = cls([], [], [None] * len(problems), [])
        for (result_id, target), rows in rows_of.items():
            given = [table.values[target][row] for row in rows]
            kept, new, replaced = _compared(connection, result_id, target, given, replace)
            problem = _disagreement([*kept, *new], ranges[target]) if new else None
            if not new and set(given).isdisjoint(kept):
                problem = cb.Message(
                    "this value was withdrawn or replaced. To store it again, use {remedy}",
                    code="value_withdrawn",
                    remedy=cb.Remedy("replace"),
                )
            for row in rows:
                if problem:
                    problems[row].append(problem.at(target))
                else:
                    update.result_ids[row] = result_id
            if not problem:
                update.added.extend((result_id, target, value) for value in new)
                update.withdrawn.extend(replaced)
        for of_row, matched in zip(problems, update.result_ids, strict=True):
            reason = of_row[0] if len(of_row) == 1 else joined(of_row, SEMICOLONS)
            update.reasons.append(reason if reason or matched else _NO_VALUE)
        return update


def _store(
    record: Record, change: Change, product: Product, table: Table, update: Update, reason: str
) -> None:
    """A new file is kept even if no row matches, so that it can be added again after the scans."""
    original = Original.of(table.path) if table.path else None
    is_new_file = original and not stored_name(change.connection, product.name, "references", original)
    if not (update.added or update.withdrawn or is_new_file):
        return
    event_id = change.add_event(product.name, "add_references", _description(table, update), reason)
    file_id = record.keep_file(change, event_id, product.name, "references", original) if original else None
    for reference_id in update.withdrawn:
        insert(change.connection, "withdrawn_references", reference_id=reference_id, event_id=event_id)
    change.connection.executemany(
        "INSERT INTO reference_values (event_id, file_id, result_id, target, value) VALUES (?, ?, ?, ?, ?)",
        [(event_id, file_id, *determination) for determination in update.added],
    )


def _compared(
    connection: sqlite3.Connection, result_id: int, target: str, given: list[Any], replace: bool
) -> tuple[list[Any], list[Any], list[int]]:
    """The stored values that are kept, the given values that are new, and the ids of those to withdraw.

    A table that grows is added again and again, so a value that was stored before is not a retest.
    """
    rows = connection.execute(
        "SELECT reference_id, value, withdrawn_references.event_id IS NULL FROM reference_values LEFT JOIN "
        "withdrawn_references USING (reference_id) WHERE result_id = ? AND target = ?",
        [result_id, target],
    ).fetchall()
    current = {reference_id: value for reference_id, value, is_current in rows if is_current}
    if replace and collections.Counter(current.values()) != collections.Counter(given):
        return [], given, list(current)
    new = collections.Counter(given) - collections.Counter(value for _, value, _ in rows)
    return list(current.values()), list(new.elements()), []


def _disagreement(values: list[Any], calibrated: tuple[float, float] | None) -> cb.Message | None:
    if calibrated is None:
        agree = len(set(values)) == 1
    else:
        agree = max(values) - min(values) <= _DISCREPANT * (calibrated[1] - calibrated[0])
    if agree:
        return None
    return cb.Message(
        "the values {values} differ too much for duplicate determinations. To correct a stored value, add "
        "the table with {remedy}",
        code="duplicates_disagree",
        values=cb.listing(as_labels(values), 6),
        remedy=cb.Remedy("replace"),
    )


def _description(table: Table, update: Update) -> str:
    n_added, n_withdrawn = len(update.added), len(update.withdrawn)
    added = cb.Message.plural("{n} reference value was added.", "{n} reference values were added.", n=n_added)
    parts = [added.at(table.path.name) if table.path else added]
    if n_withdrawn:
        parts.append(
            cb.Message.plural(
                "{n} earlier value was replaced.", "{n} earlier values were replaced.", n=n_withdrawn
            )
        )
    unused = [
        cb.Message.of(reason).at(sample or f"#{row}")
        for row, (sample, reason) in enumerate(zip(table.ids.tolist(), update.reasons, strict=True), 1)
        if reason and reason != _NO_VALUE
    ]
    if unused:
        parts.append(
            cb.Message.plural(
                "{n} row was not used in full: {rows}.",
                "{n} rows were not used in full, such as {rows}.",
                n=len(unused),
                rows=unused[0],
            )
        )
    return joined(parts)
