"""Tables in workbooks: finding the sheets of spectra and the sheets of reference values."""

import re
from pathlib import Path

import pandas as pd

import calibrant as cb
from calibrant.io import (
    NoSpectraError,
    Texts,
    TransposedError,
    as_ids,
    as_split,
    collect_guesses,
    id_likeness,
    ids_of_scans,
    join_by_position,
    join_references,
    set_named,
)
from calibrant.messages import AND, at, joined, unknown
from calibrant_plugins.readers.tables.orientation import find_orientation
from calibrant_plugins.readers.tables.references import read_references
from calibrant_plugins.readers.tables.spectra import OPTIONS, find_layout, read_spectra
from calibrant_plugins.readers.tables.workbooks import Sheet, sheets_in

# Next to a sheet of spectra, a sheet with fewer columns contains reference values.
_MIN_CHANNELS = 8
_NAMED_Y = re.compile(r"y([\W_]*(cal|train|test|val|pred)\w*)?", re.I)


class Excel(cb.Reader):
    """Excel and OpenDocument workbooks. Other sheets that share the spectra's ids are joined to them."""

    name = "excel"
    blames_the_file = True
    options = OPTIONS | {"sheet"}

    def claims(self, path: Path, head: bytes) -> bool:
        # Many instruments write text and call it .xls, and some people rename a workbook to .csv.
        is_zip = head.startswith(b"PK\x03\x04")
        suffix = path.suffix.lower()
        if suffix in (".xls", ".csv", ".txt"):
            return is_zip or head.startswith(b"\xd0\xcf\x11\xe0")
        return suffix in (".xlsx", ".xlsm", ".xlsb", ".ods")

    def read(self, path: Path, source: cb.Source) -> cb.Spectra:
        sheets = _sheets(path, source)
        parts = {name: _spectra_in(sheets[name], source) for name in _sheets_of_spectra(sheets, source)}
        first = next(iter(parts.values()))
        widest = max(len(first.axis.values) / 2, _MIN_CHANNELS)
        others = [
            sheet
            for name, sheet in sheets.items()
            if name not in parts and (sheet.width < widest or _NAMED_Y.fullmatch(name))
        ]
        # Ycal belongs to Xcal and Ytest to Xtest, whose ids may both count from 1.
        are_paired = {set_named(sheet.name) for sheet in others} >= {"cal", "test"}
        if are_paired and all(map(set_named, parts)):
            for name, spectra in parts.items():
                paired = [sheet for sheet in others if set_named(sheet.name) == set_named(name)]
                parts[name] = _with_sheets(spectra, paired, source)
            others = [sheet for sheet in others if not set_named(sheet.name)]
        return _with_sheets(
            as_split(parts, resample=bool(source.resample)) or next(iter(parts.values())), others, source
        )

    def read_references(self, path: Path, source: cb.Source, samples: Texts) -> list[pd.DataFrame]:
        sheets = _sheets(path, source)
        tables = {}
        names = [_named(sheets, source.sheet)] if source.sheet else list(sheets)
        for name in names:
            try:
                with at(sheets[name].place):
                    tables[name] = read_references(sheets[name].table(source.decimal), source, samples)
            except NoSpectraError:
                if len(names) == 1:
                    raise
        if not tables:
            raise cb.CalibrantError(
                "no sheet contains a table of reference values", code="no_reference_values"
            )
        if source.join == "position":
            names = [name for name, table in tables.items() if len(table) == len(samples)]
        else:
            names = [name for name, table in tables.items() if _matches(table, samples)]
        for name in names:
            sheets[name].warn_of_hidden_and_stray_cells()
            tables[name].attrs["sheet"] = name
        return [tables[name] for name in names or list(tables)[:1]]


def _sheets(path: Path, source: cb.Source) -> dict[str, Sheet]:
    sheets = sheets_in(path)
    if hidden := [name for name, sheet in sheets.items() if sheet.is_hidden and name != source.sheet]:
        cb.warn(
            "{file} has hidden sheets, which are treated like the visible sheets: {sheets}.",
            code="hidden_sheets",
            file=path.name,
            sheets=cb.listing(hidden),
        )
    return sheets


def _named(sheets: dict[str, Sheet], sheet: str) -> str:
    names = {name.casefold(): name for name in sheets}
    if sheet.casefold() not in names:
        raise unknown(cb.Message("sheet"), sheet, sheets)
    return names[sheet.casefold()]


def _sheets_of_spectra(sheets: dict[str, Sheet], source: cb.Source) -> list[str]:
    """Return one sheet, or the sheets that are named as the calibration set and the test set."""
    if source.sheet is not None:
        return [_named(sheets, source.sheet)]
    if len(sheets) == 1:
        return list(sheets)
    widths = {}
    for name, sheet in sheets.items():
        try:
            with collect_guesses(), cb.collect_warnings():
                widths[name] = len(_spectra_in(sheet, source).axis.values)
        except NoSpectraError:
            continue
        # The sheet has spectra with an error, which must be reported rather than skipped.
        except cb.CalibrantError:
            widths[name] = sheet.width
    names = [name for name, width in widths.items() if width >= _MIN_CHANNELS] or list(widths)
    names = [name for name in names if not _NAMED_Y.fullmatch(name)] or names
    if not names:
        raise NoSpectraError(
            "no sheet contains spectra (sheets that are not empty: {sheets})",
            code="no_spectra",
            sheets=cb.listing(sheets),
        )
    if len(names) > 1 and set(map(set_named, names)) != {"cal", "test"}:
        raise cb.CalibrantError(
            "several sheets contain spectra ({sheets}). Choose one with {remedy}",
            code="ambiguous_sheet",
            sheets=cb.listing(names),
            remedy=cb.Remedy("sheet"),
        )
    cb.guessed("the spectra are in sheet {sheets}", "sheet", code="chosen_sheet", sheets=joined(names, AND))
    return names


def _spectra_in(sheet: Sheet, source: cb.Source) -> cb.Spectra:
    sheet.warn_of_hidden_and_stray_cells()
    with at(sheet.place):
        table = sheet.table(source.decimal)
        if sheet.formatting.merged and find_orientation(table, source).samples_in == "columns":
            table = sheet.table(source.decimal, across=True)
        return read_spectra(table, find_layout(table, source))


def _matches(table: pd.DataFrame, samples: Texts) -> bool:
    ids = as_ids(table.index, samples)
    return not set(ids_of_scans(samples, ids)).isdisjoint(ids[ids != ""])


def _with_sheets(spectra: cb.Spectra, sheets: list[Sheet], source: cb.Source) -> cb.Spectra:
    """Join the sheets of reference values to the spectra. Sheets of notes are skipped."""
    for sheet in sheets:
        try:
            extended = _by_id(spectra, sheet, source) or _by_position(spectra, sheet, source)
        except TransposedError:
            raise
        except cb.CalibrantError as error:
            cb.warn(
                "Sheet {sheet} was not joined to the spectra: {error}.",
                code="references_not_joined",
                sheet=sheet.name,
                error=error,
            )
            continue
        if extended:
            sheet.warn_of_hidden_and_stray_cells()
            spectra = extended
    return spectra


def _table(sheet: Sheet, source: cb.Source, how: cb.Source, samples: Texts) -> pd.DataFrame | None:
    try:
        return read_references(sheet.table(source.decimal), how, samples)
    except NoSpectraError:
        return None


def _by_id(spectra: cb.Spectra, sheet: Sheet, source: cb.Source) -> cb.Spectra | None:
    table = _table(sheet, source, cb.Source(), spectra.samples) if spectra.has_ids else None
    if table is None:
        return None
    # If no id matches, as with 7 for 007, the join is still tried, so that its error explains the problem.
    expects_ids = id_likeness(str(table.index.name)) and source.join != "position"
    if not (expects_ids or _matches(table, spectra.samples)):
        return None
    return join_references(spectra, table, sheet.place, source.missing_values)


def _by_position(spectra: cb.Spectra, sheet: Sheet, source: cb.Source) -> cb.Spectra | None:
    """Join by row order if the user asked for it. Otherwise, warn if there is a row for each spectrum."""
    is_asked = source.join == "position"
    try:
        with collect_guesses(), cb.collect_warnings():
            table = _table(sheet, source, cb.Source(join="position"), spectra.samples)
    except cb.CalibrantError:
        if is_asked:
            raise
        return None
    if table is None or (len(table) != len(spectra) and table.select_dtypes("number").empty):
        return None
    if is_asked:
        return join_by_position(spectra, table, sheet.place, source.missing_values)
    if len(table) == len(spectra) > 1:
        cb.warn(
            "Sheet {sheet} has a row for each spectrum, but no matching sample ids, so it was not joined to "
            "the spectra. If its rows are in the same order as the spectra, use {remedy}.",
            code="references_not_joined",
            sheet=sheet.name,
            remedy=cb.Remedy("join", "position"),
        )
    return None
