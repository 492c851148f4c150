"""Tables in workbooks."""

import contextlib
import functools
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import pandas as pd

import calibrant as cb
from calibrant.io import (
    NoSpectraError,
    Texts,
    as_ids,
    at,
    collect_guesses,
    ids_of_scans,
    join_references,
    unknown,
)
from calibrant_plugins.readers.tables.cells import HEAD_ROWS, Grid, Row, is_number
from calibrant_plugins.readers.tables.references import read_references
from calibrant_plugins.readers.tables.samples import OPTIONS, read_grid

MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 50_000_000

_SMALL_SHEET = 2_000_000  # cells; a larger one must be a twentieth full
_FEW_CHANNELS = 8  # narrower sheets beside a wide one hold laboratory values


class Excel(cb.Reader):
    """Excel and OpenDocument workbooks. Other sheets that share the spectra's ids are joined to them."""

    name = "excel"
    blames_the_file = True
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
        with at(f"sheet {name}"):
            spectra = read_grid(grids.pop(name), source)
        for other, grid in grids.items() if spectra.has_ids else ():
            # A sheet of notes, of other spectra or of other samples is no table of laboratory values.
            with contextlib.suppress(NoSpectraError):
                if max(row.extent for row in grid.head) < max(len(spectra.axis.values) / 2, _FEW_CHANNELS):
                    spectra = _joined(spectra, grid, other, source)
        return spectra

    def read_references(self, path: Path, source: cb.Source, samples: Texts) -> list[pd.DataFrame]:
        grids, tables = _grids(path, source), []
        names = [_named(grids, source.sheet)] if source.sheet else list(grids)
        for name in names:
            with at(f"sheet {name}"), contextlib.suppress(*[NoSpectraError] * (len(names) > 1)):
                tables.append(read_references(grids[name], source, samples))
        if not tables:
            raise cb.CalibrantError("no sheet holds a table of laboratory values")
        return [table for table in tables if _matches(table, samples)] or tables[:1]


def _matches(table: pd.DataFrame, samples: Texts) -> bool:
    ids = as_ids(table.index, samples)
    return not set(ids_of_scans(samples, ids)).isdisjoint(ids[ids != ""])


def _joined(spectra: cb.Spectra, grid: Grid, sheet: str, source: cb.Source) -> cb.Spectra:
    try:
        table = read_references(grid, cb.Source(), spectra.samples)
        return (
            join_references(spectra, table, f"sheet {sheet}", source.missing_values)
            if _matches(table, spectra.samples)
            else spectra
        )
    except NoSpectraError:
        raise
    except cb.CalibrantError as error:
        cb.warn(f"Sheet {sheet} was not joined to the spectra: {error}.")
        return spectra


def _named(grids: dict[str, Grid], sheet: str) -> str:
    names = {name.casefold(): name for name in grids}
    if sheet.casefold() not in names:
        raise unknown("sheet", sheet, grids)
    return names[sheet.casefold()]


def _sheet_of_spectra(grids: dict[str, Grid], source: cb.Source) -> str:
    if source.sheet is not None:
        return _named(grids, source.sheet)
    if len(grids) == 1:
        return next(iter(grids))
    widths = {}
    for name, grid in grids.items():
        try:
            with collect_guesses(), cb.collect_warnings():
                widths[name] = len(read_grid(grid, source).axis.values)
        except NoSpectraError:
            continue
        except cb.CalibrantError:  # spectra with a fault, which must not pass unnoticed
            widths[name] = max(row.extent for row in grid.head)
    names = [name for name, width in widths.items() if width >= _FEW_CHANNELS] or list(widths)
    if not names:
        raise NoSpectraError(f"no sheet holds spectra (sheets with cells: {cb.listing(grids)})")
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
            with contextlib.suppress(NoSpectraError):
                grid = Grid.of(functools.partial(_rows, cells), source.decimal, None)
                has_text_numbers = any(
                    isinstance(cell, str) and "." in cell and is_number(cell)
                    for row in cells[:HEAD_ROWS]
                    for cell in row
                )
                grids[name] = attrs.evolve(grid, is_typed=grid.decimal == "." and not has_text_numbers)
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
            _require_compact(archive.read(name))


def _require_compact(sheet: bytes) -> None:
    lowest, widest, n_cells = (0, b""), (b"", 0), 0
    for cell in re.finditer(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>/]*>', sheet):
        letters, row = cell[1].rjust(3, b"@"), int(cell[2])
        lowest, widest, n_cells = max(lowest, (row, letters)), max(widest, (letters, row)), n_cells + 1
    n_columns = functools.reduce(lambda number, letter: 26 * number + letter - ord("@"), widest[0], 0)
    if lowest[0] * n_columns > min(MAX_CELLS, max(_SMALL_SHEET, 20 * n_cells)):
        corners = dict.fromkeys(
            f"{letters.decode().lstrip('@')}{row}" for letters, row in (lowest[::-1], widest)
        )
        raise cb.CalibrantError(
            f"a sheet spans {lowest[0]:,} rows by {n_columns:,} columns, out to {' and '.join(corners)}, for "
            f"{n_cells:,} filled cells. Delete any stray cell there; the limit is {MAX_CELLS:,} cells"
        )
