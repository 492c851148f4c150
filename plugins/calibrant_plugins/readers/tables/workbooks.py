"""The sheets of a workbook as tables."""

import functools
import io
import itertools
import zipfile
from pathlib import Path
from typing import Any

import attrs

import calibrant as cb
from calibrant_plugins.readers.tables import ods, xlsx
from calibrant_plugins.readers.tables.cells import is_number
from calibrant_plugins.readers.tables.formatting import SheetFormatting, letters_of, reach
from calibrant_plugins.readers.tables.number_formats import shown
from calibrant_plugins.readers.tables.table import StoredRow, Table

MAX_UNPACKED_BYTES = 2**30


@attrs.frozen(eq=False)
class Sheet:
    """`values` holds the rows that are not empty, by their place from 0."""

    name: str
    values: dict[int, list[Any]]
    formatting: SheetFormatting
    is_hidden: bool

    @property
    def place(self) -> cb.Message:
        """The name of the sheet, as it appears in messages."""
        return cb.Message("sheet {name}", name=self.name)

    @functools.cached_property
    def width(self) -> int:
        """The number of columns up to the last that has a value."""
        places = reversed(range(max(map(len, self.values.values()))))
        filled = (place for place in places if any(str(row[place]).strip() for row in self.values.values()))
        return next(filled, -1) + 1

    def table(self, decimal: str | None, *, across: bool = False) -> Table:
        """Return the sheet as a table, with the value of a merged cell repeated in all its rows.

        With `across`, the value is also repeated in all its columns, unless it is the title of the table.
        """
        origins = self._origins(across)

        def show(row: int, column: int) -> str:
            row, column = origins.get((row, column), (row, column))
            codes = self.formatting.formats.get(row, [])
            return shown(self.values[row][column], codes[column] if column < len(codes) else "")

        filled = {row: list(self.values[row]) for row in {row for row, _ in origins}}
        for (row, column), (top, left) in origins.items():
            filled[row][column] = self.values[top][left]

        rows = [
            StoredRow(row + 1, filled.get(row, values), functools.partial(show, row))
            for row, values in self.values.items()
        ]
        return Table(rows, decimal)

    def _origins(self, across: bool) -> dict[tuple[int, int], tuple[int, int]]:
        """For each cell that a merged one covers, the cell that has its value."""
        origins: dict[tuple[int, int], tuple[int, int]] = {}
        width = self.width
        first_numbers = next((row for row, values in self.values.items() if _has_number(values)), -1)
        for (top, left), (bottom, right) in self.formatting.merged:
            if top not in self.values or left >= width:
                continue
            is_spread = across and left > 0 and right - left + 2 < width
            columns = range(left, min(right + 1, width)) if is_spread else [left]
            for row in filter(self.values.__contains__, range(top, bottom + 1)):
                # A title that is merged down into a row of units must not make a sample of that row.
                if row == top or row > first_numbers + 1 or _has_number(self.values[row]):
                    origins |= {(row, column): (top, left) for column in columns}
        return origins

    def warn_of_hidden_and_stray_cells(self) -> None:
        """Warn about hidden cells that were read, and stray cells that were skipped."""
        rows = sorted(self.formatting.hidden_rows & set(self.values))
        columns = [
            column
            for column in sorted(self.formatting.hidden_columns)
            if column < self.width and any(values[column] != "" for values in self.values.values())
        ]
        if rows:
            cb.warn(
                "Sheet {sheet} has hidden rows, which were read like the visible rows: {rows}. To exclude "
                "them, delete them from the sheet.",
                code="hidden_cells",
                sheet=self.name,
                rows=cb.listing(row + 1 for row in rows),
            )
        if columns:
            cb.warn(
                "Sheet {sheet} has hidden columns, which were read like the visible columns: {columns}. To "
                "exclude them, delete them from the sheet.",
                code="hidden_cells",
                sheet=self.name,
                columns=cb.listing(map(letters_of, columns)),
            )
        if self.formatting.strays:
            cells = cb.listing(f"{letters_of(column)}{row + 1}" for row, column in self.formatting.strays)
            cb.warn(
                "Sheet {sheet} has isolated cells far from the table, which were skipped: {cells}.",
                code="stray_cells",
                sheet=self.name,
                cells=cells,
            )


def _has_number(values: list[Any]) -> bool:
    return any(is_number(str(value)) for value in values)


def sheets_in(path: Path) -> dict[str, Sheet]:
    """The sheets that have any cells. Error cells, such as #DIV/0!, are empty."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    formattings: dict[str, SheetFormatting] = {}
    trimmed = None
    is_ods = False
    sheets = {}
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.filelist) > MAX_UNPACKED_BYTES:
                raise cb.CalibrantError(
                    "the uncompressed workbook is larger than the limit of {limit:,} bytes",
                    code="file_too_large",
                    limit=MAX_UNPACKED_BYTES,
                )
            is_ods = "content.xml" in archive.namelist()
            formattings, members = ods.survey(archive) if is_ods else xlsx.survey(archive)
            trimmed = _with_members(archive, members) if members else None
    with trimmed or path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for metadata in book.sheets_metadata:
            if metadata.typ != SheetTypeEnum.WorkSheet:
                continue
            sheet = book.get_sheet_by_name(metadata.name, load_merged_cells=not is_ods)
            formatting = formattings.get(metadata.name, SheetFormatting())
            if values := _without_strays(_filled_rows(sheet, formatting), formatting):
                if not is_ods:
                    formatting.merged += sheet.merged_cell_ranges
                is_hidden = metadata.visible != SheetVisibleEnum.Visible
                sheets[metadata.name] = Sheet(metadata.name, values, formatting, is_hidden)
    return sheets


def _with_members(archive: zipfile.ZipFile, members: dict[str, bytes]) -> io.BytesIO:
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as out:
        for name in archive.namelist():
            out.writestr(name, members.get(name) or archive.read(name))
    copy.seek(0)
    return copy


def _filled_rows(sheet: Any, formatting: SheetFormatting) -> dict[int, list[Any]]:
    if sheet.start is None:
        return {}
    rows = {}
    margin = [""] * sheet.start[1]  # calamine starts at the first row, but not at the first column
    for row, values in enumerate(sheet.iter_rows()):
        if values.count("") < len(values):
            place = row
            for gap in formatting.gaps:
                if gap.start <= place:
                    place += len(gap)
            rows[place] = margin + values
    return rows


def _without_strays(rows: dict[int, list[Any]], formatting: SheetFormatting) -> dict[int, list[Any]]:
    """The rows, cut to the table. The cells that are cut off are added to `formatting.strays`."""
    in_rows = {}
    in_columns = {}
    for row, values in rows.items():
        in_rows[row] = len(values) - values.count("")
    for column, cells in enumerate(itertools.zip_longest(*rows.values(), fillvalue="")):
        if count := len(cells) - cells.count(""):
            in_columns[column] = count
    last_row, width = reach(in_rows), reach(in_columns) + 1
    for row, values in rows.items():
        outside = range(0 if row > last_row else width, len(values))
        formatting.strays += [(row, column) for column in outside if values[column] != ""]
        del values[width:]
    return {row: values for row, values in rows.items() if row <= last_row}
