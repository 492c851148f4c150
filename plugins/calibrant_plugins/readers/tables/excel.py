"""Tables in workbooks."""

import contextlib
import functools
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

import calibrant as cb
from calibrant_plugins.readers.tables.cells import Grid, Row
from calibrant_plugins.readers.tables.references import read_references
from calibrant_plugins.readers.tables.samples import OPTIONS, read_grid

MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 50_000_000

_FEW_CHANNELS = 8  # narrower sheets beside a wide one hold laboratory values


class Excel(cb.Reader):
    """Excel and OpenDocument workbooks. Other sheets that share the spectra's ids are joined to them."""

    name = "excel"
    options = OPTIONS | {"sheet"}

    def claims(self, path: Path, head: bytes) -> bool:
        # Many instruments write text and call it .xls, and some people rename a workbook to .csv.
        is_zip, suffix = head.startswith(b"PK\x03\x04"), path.suffix.lower()
        if suffix in (".xls", ".csv", ".txt"):
            return is_zip or head.startswith(b"\xd0\xcf\x11\xe0")
        return suffix in (".xlsx", ".xlsm", ".xlsb", ".ods")

    def read(self, path: Path, source: cb.Source) -> cb.Spectra:
        grids = _grids(path, source)
        name = _sheet_of_spectra(grids, source)
        with cb.at(f"sheet {name}"):
            spectra = read_grid(grids.pop(name), source)
        for other, grid in grids.items() if spectra.has_ids else ():
            # A sheet of notes, of other spectra or of other samples is no table of laboratory values.
            with contextlib.suppress(cb.NoSpectraError):
                if max(row.extent for row in grid.head) < max(len(spectra.axis.values) / 2, _FEW_CHANNELS):
                    spectra = _joined(spectra, grid, other)
        return spectra

    def read_references(self, path: Path, source: cb.Source, samples: cb.Texts) -> list[pd.DataFrame]:
        grids, tables = _grids(path, source), []
        names = [_named(grids, source.sheet)] if source.sheet else list(grids)
        for name in names:
            with cb.at(f"sheet {name}"), contextlib.suppress(*[cb.NoSpectraError] * (len(names) > 1)):
                tables.append(read_references(grids[name], source, samples))
        if not tables:
            raise cb.CalibrantError("no sheet holds a table of laboratory values")
        return [table for table in tables if _matches(table, samples)] or tables[:1]


def _matches(table: pd.DataFrame, samples: cb.Texts) -> bool:
    return not set(samples).isdisjoint(cb.as_ids(table.index, samples))


def _joined(spectra: cb.Spectra, grid: Grid, sheet: str) -> cb.Spectra:
    try:
        table = read_references(grid, cb.Source(), spectra.samples)
        return (
            cb.join_references(spectra, table, f"sheet {sheet}")
            if _matches(table, spectra.samples)
            else spectra
        )
    except cb.NoSpectraError:
        raise
    except cb.CalibrantError as error:
        cb.warn(f"Sheet {sheet} was not joined to the spectra: {error}.")
        return spectra


def _named(grids: dict[str, Grid], sheet: str) -> str:
    names = {name.casefold(): name for name in grids}
    if sheet.casefold() not in names:
        raise cb.unknown("sheet", sheet, grids)
    return names[sheet.casefold()]


def _sheet_of_spectra(grids: dict[str, Grid], source: cb.Source) -> str:
    if source.sheet is not None:
        return _named(grids, source.sheet)
    if len(grids) == 1:
        return next(iter(grids))
    widths = {}
    for name, grid in grids.items():
        try:
            with cb.collect_guesses(), cb.collect_warnings():
                widths[name] = len(read_grid(grid, source).axis.values)
        except cb.NoSpectraError:
            continue
        except cb.CalibrantError:  # spectra with a fault, which must not pass unnoticed
            widths[name] = max(row.extent for row in grid.head)
    names = [name for name, width in widths.items() if width >= _FEW_CHANNELS] or list(widths)
    if not names:
        raise cb.NoSpectraError(f"no sheet holds spectra (sheets with cells: {cb.listing(grids)})")
    if len(names) > 1:
        raise cb.CalibrantError(f"several sheets hold spectra ({cb.listing(names)}); pick one with --sheet")
    cb.guessed(f"the spectra are in sheet {names[0]}", "sheet")
    return names[0]


def _grids(path: Path, source: cb.Source) -> dict[str, Grid]:
    from python_calamine import CalamineWorkbook

    _require_modest(path)
    grids = {}
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for name in book.sheet_names:
            cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            with contextlib.suppress(cb.NoSpectraError):
                grids[name] = Grid.of(functools.partial(_rows, cells), source.decimal, None)
    return grids


def _rows(cells: list[list[Any]]) -> Iterator[Row]:
    for number, row in enumerate(cells, 1):
        yield Row(
            number, [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
        )


def _require_modest(path: Path) -> None:
    """calamine allocates the whole rectangle of a sheet, so one stray far cell could take all memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.filelist) > MAX_UNPACKED_BYTES:
            raise cb.CalibrantError(
                f"the workbook unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes"
            )
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            n_rows, letters = 0, b""
            for cell in re.finditer(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>/]*>', archive.read(name)):
                n_rows, letters = max(n_rows, int(cell[2])), max(letters, cell[1].rjust(3, b"@"))
            n_columns = functools.reduce(lambda number, letter: 26 * number + letter - ord("@"), letters, 0)
            if n_rows * n_columns > MAX_CELLS:
                raise cb.CalibrantError(
                    f"a sheet spans {n_rows:,} rows by {n_columns:,} columns; "
                    f"the limit is {MAX_CELLS:,} cells"
                )
