"""Finding results, and showing them as a table, a CSV file or a workbook."""

import collections
import json
import sqlite3
import statistics
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

import calibrant as cb
from calibrant.io import distinct_names
from calibrant.report import SheetTable
from calibrant.samples import with_decimals
from calibrant_plugins.lab.database import as_json, restored_message
from calibrant_plugins.lab.entries import values_of
from calibrant_plugins.lab.products import Product, all_settings
from calibrant_plugins.lab.specifications import in_words
from calibrant_plugins.lab.times import When, last_moment, parsed

_FIRST = ("result_id", "time", "product", "sample", "n_scans")
_LAST = ("status", "reason", "specification", "model_version", "model_sha256", "source_file", "revision")
_ENDS = ("", "_lower", "_upper", "_reference")
_WHOLE_NUMBERS = ("result_id", "n_scans", "model_version", "revision")


def find_results(
    connection: sqlite3.Connection,
    product: str | None = None,
    *,
    sample: str | None = None,
    search: str | None = None,
    since: When | None = None,
    until: When | None = None,
    result_ids: Iterable[int] | None = None,
    model_version: int | None = None,
    last: int | None = None,
) -> list[sqlite3.Row]:
    """The latest revision of each result that meets all the conditions, in time order."""
    conditions = {
        "product = ?": product,
        "sample = ?": None if sample is None else str(sample),
        "instr(lower(sample), lower(?))": str(search) if search else None,
        "time >= ?": None if since is None else parsed("since", since),
        "time <= ?": None if until is None else last_moment(until),
        "result_id IN (SELECT value FROM json_each(?))": None
        if result_ids is None
        else as_json([*result_ids]),
        "settings_id IN (SELECT settings_id FROM products WHERE model_version = ?)": model_version,
    }
    given = {condition: value for condition, value in conditions.items() if value is not None}
    rows = connection.execute(
        f"SELECT * FROM current_results WHERE {' AND '.join(given) or 'true'} "
        "ORDER BY time DESC, result_id DESC LIMIT ?",
        [*given.values(), last or -1],
    )
    return rows.fetchall()[::-1]


def references_of(connection: sqlite3.Connection, result_ids: Iterable[int]) -> dict[tuple[int, str], Any]:
    """The reference value of each result and target, which is the mean of any duplicate determinations."""
    rows = connection.execute(
        "SELECT result_id, target, value FROM current_references "
        "WHERE result_id IN (SELECT value FROM json_each(?))",
        [as_json([*result_ids])],
    )
    found = collections.defaultdict(list)
    for result_id, target, value in rows:
        found[result_id, target].append(value)
    return {
        key: values[0] if isinstance(values[0], str) else float(f"{statistics.fmean(values):.12g}")
        for key, values in found.items()
    }


def table_of(
    connection: sqlite3.Connection, rows: Sequence[sqlite3.Row], products: Iterable[Product] = ()
) -> pd.DataFrame:
    """The table of these results. It has columns for the targets of the `products`, even if it is empty."""
    settings = all_settings(connection)
    used = [settings[row["settings_id"]] for row in rows]
    decimals: dict[str, list[int | None]] = collections.defaultdict(list)
    for product in {product.settings_id: product for product in (*products, *used)}.values():
        for target, count in product.decimals.items():
            decimals[target].append(count)
    values = values_of(connection, [row["entry_id"] for row in rows])
    references = references_of(connection, [row["result_id"] for row in rows])
    own = pd.DataFrame([json.loads(row["own_columns"]) for row in rows], range(len(rows)))
    wanted = [target + end for target in decimals for end in _ENDS]
    # `distinct_names` always reserves the name `sample`.
    titles = iter(distinct_names([*_FIRST, *_LAST, *wanted, *own])[len(_FIRST) + len(_LAST) :])

    columns: dict[str, Any] = {name: [row[name] for row in rows] for name in _FIRST}
    shown = {}
    for target, counts in decimals.items():
        cells = [
            (*values[row["entry_id"]].get(target, (None,) * 3), references.get((row["result_id"], target)))
            for row in rows
        ]
        for place, end in enumerate(_ENDS):
            title, is_class = next(titles), None in counts and end in ("", "_reference")
            columns[title] = pd.Series([cell[place] for cell in cells], dtype=object if is_class else float)
            if None not in counts and end != "_reference":
                shown[title] = max(count or 0 for count in counts)
    for name in _LAST:
        is_setting = name.startswith("model_")
        columns[name] = (
            [getattr(product, name) for product in used] if is_setting else [row[name] for row in rows]
        )
    columns["reason"] = pd.Series(list(map(restored_message, columns["reason"])), dtype=object)
    columns["time"] = pd.Series(columns["time"], dtype="datetime64[s]")
    columns |= dict(zip(titles, (own[name] for name in own), strict=True))
    table = pd.DataFrame(columns).astype(dict.fromkeys(_WHOLE_NUMBERS, int))
    table.attrs["decimals"] = shown
    return table


def as_printed(table: pd.DataFrame) -> tuple[list[str], Iterable[Any]]:
    """The header and the rows for a CSV file. Results keep their trailing zeros, as in 12.50."""
    printed = with_decimals(table).astype(object).where(table.notna(), None)
    return list(map(str, printed)), printed.itertuples(index=False)


def workbook_of(connection: sqlite3.Connection, table: pd.DataFrame) -> bytes:
    """A sheet of results, and one of the models and limits that produced them."""
    is_doubtful = (table["status"] != "ok") | table["specification"].isin(["fail", "inconclusive"])
    results = SheetTable(
        list(map(str, table)),
        list(table.assign(time=table["time"].dt.strftime("%Y-%m-%d %H:%M:%S")).itertuples(index=False)),
        decimals=table.attrs.get("decimals", {}),
        marked=[row for row, is_marked in enumerate(is_doubtful) if is_marked],
    )
    rows = connection.execute(
        "SELECT products.*, recorded FROM products JOIN events USING (event_id) WHERE settings_id IN "
        "(SELECT settings_id FROM current_results WHERE result_id IN (SELECT value FROM json_each(?)))",
        [as_json(table["result_id"].tolist())],
    )
    header = [
        cb.Message("Product"),
        cb.Message("Model version"),
        "SHA-256",
        cb.Message("Specification limits"),
        cb.Message("In use since"),
    ]
    settings = [
        [
            row["product"],
            row["model_version"],
            row["model_sha256"],
            in_words(json.loads(row["specifications"])),
            row["recorded"],
        ]
        for row in rows
    ]
    rule = cb.Message(
        "A result passes if its whole 95% prediction interval is within the limits. It fails if the interval "
        "is wholly outside them, or the spectrum is an outlier. Otherwise it is inconclusive."
    )
    about = [SheetTable(header, settings), SheetTable([cb.Message("Decision rule")], [[rule]])]
    return cb.xlsx_file({cb.Message("Results"): [results], cb.Message("Model"): about})
