"""Reading tables of reference values: their ids, dates and values."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

import calibrant as cb
from calibrant.arguments import PathLike
from calibrant.io import (
    as_labels,
    as_numbers,
    id_position,
    missing_codes,
    names_times,
    reference_tables,
    unguarded,
)
from calibrant.messages import at
from calibrant.samples import targets_of
from calibrant_plugins.lab.matching import Match, Matcher

Tables = PathLike | Sequence[PathLike] | cb.Source | pd.DataFrame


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


def read_tables(given: Tables, options: Mapping[str, Any], model: cb.Model, matcher: Matcher) -> list[Table]:
    """Read all tables before any is stored, so that an error leaves the record unchanged."""
    tables = []
    for path, cells, id_title in _read(given, options, matcher.samples):
        with at(path.name if path else cb.Message("the reference table")):
            tables.append(_interpreted(path, cells, id_title, model, matcher))
    if not tables:
        raise cb.CalibrantError("give a table of reference values", code="no_reference_values")
    return tables


def _read(
    given: Tables, options: Mapping[str, Any], samples: cb.Texts
) -> Iterator[tuple[Path | None, pd.DataFrame, str | None]]:
    """Each table with its file, and the title of its column of ids."""
    if isinstance(given, pd.DataFrame):
        source = cb.Source.from_plain(dict(options))
        has_index = given.index.name is not None or given.index.dtype.kind not in "iu"
        cells = _with_index(given) if has_index else given.rename(columns=str).reset_index(drop=True)
        cells = cells.replace(list(source.missing_values), np.nan)
        others = [title for title in map(str, cells) if _key(title) != "result_id"]
        place = id_position(others, [cells[title] for title in others], source.id_column, samples)
        yield None, cells, None if place is None else others[place]
        return
    source = given if isinstance(given, cb.Source) else cb.Source.from_plain(given)
    source = cb.Source.from_plain({"path": source.path, **source.options, **options})
    for path, table in reference_tables(source, samples):
        cells = _with_index(table)
        yield path, cells, cells.columns[0]


def _with_index(table: pd.DataFrame) -> pd.DataFrame:
    title = str(table.index.name or "sample")
    cells = table.rename(columns=str).reset_index(drop=True)
    if title not in cells:
        cells.insert(0, title, table.index.to_numpy())
    return cells


def _key(title: str) -> str:
    return "_".join(title.casefold().split())


def _interpreted(
    path: Path | None, cells: pd.DataFrame, id_title: str | None, model: cb.Model, matcher: Matcher
) -> Table:
    def labels(title: str | None) -> cb.Texts:
        column = as_labels(cells[title]).tolist() if title else [""] * len(cells)
        return np.array([unguarded(label).strip() for label in column], dtype=str)

    titles = list(map(str, cells))
    targets = _target_columns(titles, model)
    keys = {_key(title): title for title in titles}
    if id_title is not None and (id_title in targets.values() or _key(id_title) == "result_id"):
        id_title = None
    if id_title is None and "result_id" not in keys:
        raise cb.CalibrantError("the table needs a column of sample ids, or `result_id`", code="no_ids")
    dates = [title for title in titles if names_times(title) and title != id_title]
    ids = labels(id_title)
    matches = matcher.match(ids, labels(keys.get("result_id")), [labels(title) for title in dates])
    # A table for the whole laboratory has rows of other products, which may have the same ids.
    for row, name in enumerate(labels(keys.get("product")).tolist()):
        if name.casefold() in matcher.other_products:
            matches[row] = cb.Message("the row is for another product", code="other_product")
    is_export = "model_sha256" in keys
    used = {id_title, keys.get("result_id"), keys.get("product"), *dates, *targets.values()}
    unused = [title for title in titles if title not in used and np.isnan(as_numbers(np.array([title])))[0]]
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


def _target_columns(titles: Sequence[str], model: cb.Model) -> dict[str, str]:
    """The column of each target, whose title may have the unit. Exported predictions are never taken."""
    keys = {_key(title): title for title in titles}
    columns = {}
    for target, label in model.labels.items():
        key = _key(target)
        if f"{key}_reference" in keys:
            columns[target] = keys[f"{key}_reference"]
        elif f"{key}_lower" not in keys:
            names = {_key(str(label)), _key(str(cb.TargetLabel.of(target)))}
            similar = [title for title in titles if _is_titled(cb.TargetLabel.of(title), names, label.unit)]
            if key in keys or len(similar) == 1:
                columns[target] = keys.get(key) or similar[0]
    if not columns:
        raise cb.CalibrantError(
            "no column has reference values of {targets}. The columns are: {columns}",
            code="no_reference_values",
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
        else:
            values.append(number)
            continue
        values.append(problem.at(target) if label else None)
    return values
