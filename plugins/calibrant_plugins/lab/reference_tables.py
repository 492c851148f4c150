"""Reading tables of reference values: their ids, dates and values."""

import collections
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

import calibrant as cb
from calibrant.arguments import PathLike, checked
from calibrant.io import (
    as_labels,
    as_numbers,
    find_column,
    id_likeness,
    id_position,
    missing_codes,
    names_times,
    reference_tables,
    unguarded,
)
from calibrant.messages import at
from calibrant.samples import targets_of
from calibrant_plugins.lab.matching import Candidate, Match, Matcher

Tables = PathLike | Sequence[PathLike] | cb.Source | pd.DataFrame
_Cells = tuple[Path | None, pd.DataFrame, str | None]  # a table's file, its columns, and that of the ids

_DATE = re.compile(r"date|datum|fecha|日期", re.I)
_OF_THE_SCAN = re.compile(r"scan|nir|spectr|measur|扫描|光谱", re.I)
_OF_THE_ANALYSIS = re.compile(r"analy|test|report|receiv|complet|分析|检测|测试|化验|报告|收样", re.I)
_FAR = 3  # a value is implausible this many widths outside the calibration range, and by this factor


@attrs.frozen(kw_only=True, eq=False)
class Table:
    """A table of reference values.

    Attributes:
        cells: its columns, with the ids among them.
        values: for each target, a number, a class, None or a problem for each row.
    """

    path: Path | None
    cells: pd.DataFrame
    ids: cb.Texts
    matches: list[Match]
    values: dict[str, list[Any]]


def read_tables(
    given: Tables, options: Mapping[str, Any], columns: Mapping[str, str], model: cb.Model, matcher: Matcher
) -> list[Table]:
    """Read all tables before any is stored, so that an error leaves the record unchanged."""
    source = cb.Source() if isinstance(given, pd.DataFrame) else checked("table", given, cb.Source)
    source = cb.Source.from_plain({"path": source.path, **source.options, **options})
    with at("columns"):
        columns = {find_column(target, model.targets): title for target, title in columns.items()}
    if isinstance(given, pd.DataFrame):
        found = [_from_dataframe(given, source, matcher.samples)]
    else:
        found = _from_files(source, matcher)
    if not found:
        raise cb.CalibrantError("give a table of reference values", code="no_reference_values")
    tables = []
    for path, cells, id_title in found:
        with at(path.name if path else cb.Message("the reference table")):
            tables.append(_interpreted(path, cells, id_title, source, columns, model, matcher))
    _refuse_shared_results(tables)
    return tables


def _from_dataframe(table: pd.DataFrame, source: cb.Source, samples: cb.Texts) -> _Cells:
    has_index = table.index.name is not None or table.index.dtype.kind not in "iu"
    cells = _with_index(table) if has_index else table.rename(columns=str).reset_index(drop=True)
    if cells.columns.has_duplicates:
        raise cb.CalibrantError("the table has two columns with the same title", code="ambiguous_column")
    cells = cells.replace(list(source.missing_values), np.nan)
    others = [title for title in map(str, cells) if _key(title) != "result_id"]
    place = id_position(others, [cells[title] for title in others], source.id_column, samples)
    return None, cells, None if place is None else others[place]


def _from_files(source: cb.Source, matcher: Matcher) -> list[_Cells]:
    """If a sheet is named after this product, the other sheets of its workbook are for other products."""
    tables = reference_tables(source, matcher.samples)
    sheets = [(path, table.attrs.get("sheet", "").strip().casefold()) for path, table in tables]
    own = matcher.product.name.casefold()
    found: list[_Cells] = []
    for (path, table), (_, sheet) in zip(tables, sheets, strict=True):
        if not source.sheet and sheet != own and ((path, own) in sheets or sheet in matcher.other_products):
            cb.warn(
                "The sheet {sheet} was skipped, because it seems to be for another product.",
                code="sheet_of_other_product",
                sheet=table.attrs["sheet"],
            )
        else:
            cells = _with_index(table)
            found.append((path, cells, str(cells.columns[0])))
    return found


def _refuse_shared_results(tables: Sequence[Table]) -> None:
    """Sheets that fit the same result are more often for other days or products than for retests."""

    def determined(table: Table, row: int) -> set[tuple[Path | None, Match, str]]:
        match = table.matches[row]
        has_value = (target for target, values in table.values.items() if values[row] is not None)
        return {(table.path, match, target) for target in has_value if isinstance(match, Candidate)}

    by_table = [[determined(table, row) for row in range(len(table.matches))] for table in tables]
    n_sheets = collections.Counter(key for rows in by_table for key in set().union(*rows))
    for table, rows in zip(tables, by_table, strict=True):
        for row, keys in enumerate(rows):
            if any(n_sheets[key] > 1 for key in keys):
                table.matches[row] = cb.Message(
                    "several sheets have a value for this result. Choose the sheet with {remedy}",
                    code="several_sheets",
                    remedy=cb.Remedy("sheet"),
                )


def _with_index(table: pd.DataFrame) -> pd.DataFrame:
    title = str(table.index.name or "sample")
    cells = table.rename(columns=str).reset_index(drop=True)
    if title not in cells:
        cells.insert(0, title, table.index.to_numpy())
    return cells


def _key(title: str) -> str:
    return "_".join(title.casefold().split())


def _interpreted(
    path: Path | None,
    cells: pd.DataFrame,
    id_title: str | None,
    source: cb.Source,
    columns: Mapping[str, str],
    model: cb.Model,
    matcher: Matcher,
) -> Table:
    def labels(title: str | None) -> cb.Texts:
        column = as_labels(cells[title]).tolist() if title else [""] * len(cells)
        return np.array([unguarded(label).strip() for label in column], dtype=str)

    titles = list(map(str, cells))
    targets = _target_columns(titles, columns, model)
    keys = {_key(title): title for title in titles}
    if id_title is not None and (id_title in targets.values() or _key(id_title) == "result_id"):
        id_title = None
    if id_title is None and "result_id" not in keys:
        raise cb.CalibrantError("the table needs a column of sample ids, or `result_id`", code="no_ids")
    dates = [title for title in titles if title != id_title and (names_times(title) or _DATE.search(title))]
    used = {id_title, keys.get("result_id"), keys.get("product"), *dates, *targets.values()}
    unused = [title for title in titles if title not in used and np.isnan(as_numbers(np.array([title])))[0]]
    if id_title and not (source.id_column or "result_id" in keys or id_likeness(id_title) > 1):
        _require_one_id_column(id_title, {title: labels(title) for title in [id_title, *unused]}, matcher)
    ids = labels(id_title)
    scan_dates = [labels(title) for title in _scan_dates(dates, titles, source.time)]
    matches = matcher.match(ids, labels(keys.get("result_id")), scan_dates)
    # A table for the whole laboratory has rows of other products, which may have the same ids.
    names, own = (
        [name.casefold() for name in labels(keys.get("product")).tolist()],
        matcher.product.name.casefold(),
    )
    others = {*matcher.other_products, *(names if own in names else ())} - {own, ""}
    for row in (row for row, name in enumerate(names) if name in others):
        matches[row] = cb.Message("the row is for another product", code="other_product")
    if (
        dates
        and not scan_dates
        and not source.time
        and any(isinstance(match, cb.Message) and match.code == "several_results" for match in matches)
    ):
        cb.warn(
            "The column {column!r} was not used, because the analysis may be later than the scan. If it has "
            "the day of the scan, use {remedy}.",
            code="date_of_analysis",
            column=dates[0],
            remedy=cb.Remedy("time", dates[0]),
        )
    is_export = "model_sha256" in keys
    if unused and not is_export:
        cb.warn(
            "Columns that match no target were ignored: {columns}. The targets are: {targets}.",
            code="columns_without_target",
            columns=cb.listing(unused, 30),
            targets=cb.listing(model.targets),
        )
    values = {target: _values(labels(title), target, model) for target, title in targets.items()}
    cells = cells.drop(columns=[keys[key] for key in ("result_id", "reason") if key in keys])
    return Table(path=path, cells=cells, ids=ids, matches=matches, values=values)


def _require_one_id_column(id_title: str, columns: Mapping[str, cb.Texts], matcher: Matcher) -> None:
    """A column such as `No.` may only count the rows, beside a column `Cup` with the real ids."""
    if not np.array_equal(np.diff(as_numbers(columns[id_title])), np.ones(len(columns[id_title]) - 1)):
        return
    for title, labels in columns.items():
        is_other = not np.array_equal(labels, columns[id_title]) and len(set(labels.tolist())) > 1
        if is_other and np.isin(labels, matcher.samples).all():
            raise cb.CalibrantError(
                "the columns {column!r} and {other!r} both match the ids of the spectra. Name the correct "
                "column, for example with {example}",
                code="ambiguous_id_column",
                column=id_title,
                other=title,
                example=cb.Remedy("id_column", title),
            )


def _scan_dates(dates: Sequence[str], titles: Sequence[str], named: str | None) -> list[str]:
    """The columns that may have the day of the scan."""
    if named:
        with at("time"):
            return [] if named == "none" else [find_column(named, titles)]
    of_the_scan = [title for title in dates if _OF_THE_SCAN.search(title)]
    return of_the_scan or [title for title in dates if not _OF_THE_ANALYSIS.search(title)]


def _target_columns(titles: Sequence[str], named: Mapping[str, str], model: cb.Model) -> dict[str, str]:
    """The column of each target, whose title may have the unit. Exported predictions are never taken."""
    keys = {_key(title): title for title in titles}
    columns = {}
    for target, label in model.labels.items():
        key = _key(target)
        if target in named:
            with at("columns"):
                columns[target] = find_column(named[target], titles)
        elif f"{key}_reference" in keys:
            columns[target] = keys[f"{key}_reference"]
        elif f"{key}_lower" not in keys:
            names = {_key(str(label)), _key(str(cb.TargetLabel.of(target)))}
            similar = [title for title in titles if _is_titled(cb.TargetLabel.of(title), names, label.unit)]
            if key in keys or len(similar) == 1:
                columns[target] = keys.get(key) or similar[0]
    if not columns:
        raise cb.CalibrantError(
            "no column has reference values of {targets}. The columns are: {columns}. Rename one, or name it "
            "with {remedy}",
            code="no_reference_values",
            remedy=cb.Remedy("columns"),
            targets=cb.listing(model.targets),
            columns=cb.listing(titles),
        )
    return columns


def _is_titled(label: cb.TargetLabel, names: set[str], unit: str | None) -> bool:
    return _key(str(label)) in names and (not label.unit or not unit or label.unit == unit)


def _values(labels: cb.Texts, target: str, model: cb.Model) -> list[Any]:
    described = targets_of(model)[model.targets.index(target)]
    if described.range is None:
        spellings = {_key(name): name for name in model[target].calibrations[0].classes}
        return [spellings.get(_key(label), label) or None for label in labels.tolist()]
    numbers = as_numbers(labels)
    is_code = missing_codes(np.r_[numbers, np.linspace(*described.range, 5)])
    low = -np.inf if described.bounds[0] is None else described.bounds[0]
    high = np.inf if described.bounds[1] is None else described.bounds[1]
    values: list[Any] = []
    for row, (label, number) in enumerate(zip(labels.tolist(), numbers.tolist(), strict=True)):
        if not np.isfinite(number):
            problem = cb.Message("{value!r} is not a number", code="not_a_number", value=label)
        elif is_code[row] or not low <= number <= high:
            problem = cb.Message(
                "{value} is impossible, or a code for a missing value", code="missing_value_code", value=label
            )
        elif _is_implausible(number, *described.range):
            problem = cb.Message(
                "{value} is far outside the calibration range, so check its unit and its decimal mark",
                code="implausible_value",
                value=label,
            )
        else:
            values.append(number)
            continue
        values.append(problem.at(target) if label else None)
    return values


def _is_implausible(value: float, lowest: float, highest: float) -> bool:
    if lowest - _FAR * (highest - lowest) <= value <= highest + _FAR * (highest - lowest):
        return False
    return not (0 < lowest / _FAR <= value <= highest * _FAR)
