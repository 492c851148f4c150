"""A text file as a table: finding its separator, cutting its lines into cells, and parsing its numbers."""

import csv
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

import calibrant as cb
from calibrant_plugins.readers.tables.cells import is_number, tidy
from calibrant_plugins.readers.tables.table import Row, Table

_SEPARATORS = ("\t", ";", ",", "|", " ")
_MAX_LINES_IN_CELL = 21
_NEAR_AN_END = 32  # cells; ids and properties are usually among these
# Once a line's quotes are gone, these stand for a separator or a line break that was within a cell.
_SEPARATOR_IN_CELL, _BREAK_IN_CELL = "\ufdd0", "\ufdd1"  # Unicode keeps both for such internal use
# If a smaller fraction of the characters is in numbers, spaces separate words rather than cells.
_MIN_NUMERIC_FRACTION = 0.3
# A file is binary if it has more control characters than this fraction plus this number.
_MAX_CONTROL_FRACTION = 0.02
_ALLOWED_CONTROLS = 4


class Line(Row):
    """A line without quotes, so that `delimiter` always ends a cell.

    A long line is split only where necessary.
    """

    def __init__(self, number: int, text: str, delimiter: str) -> None:
        self.number, self.text, self.delimiter = number, text, delimiter
        self.n_cells = text.count(delimiter) + 1
        self._first = self._tidy(text[: text.find(delimiter)] if self.n_cells > 1 else text)
        filled = text.rstrip(delimiter + " \t\u00a0\u3000")
        self.extent = self.n_cells - text.count(delimiter, len(filled)) if filled else 0

    @functools.cached_property
    def cells(self) -> list[str]:
        cells = self.text.split(self.delimiter)
        if self.text.isascii() and "'" not in self.text and "\0" not in self.text:
            return [cell.strip() for cell in cells]
        return [self._tidy(cell) for cell in cells]

    def at(self, place: int) -> str:
        if not place:
            return self._first
        if place >= self.n_cells:
            return ""
        if self.n_cells > 2 * _NEAR_AN_END and "cells" not in vars(self):
            if place < _NEAR_AN_END:
                return self._tidy(self.text.split(self.delimiter, place + 1)[place])
            if self.n_cells - place < _NEAR_AN_END:
                return self._tidy(self.text.rsplit(self.delimiter, self.n_cells - place)[1])
        return self.cells[place]

    def _tidy(self, cell: str) -> str:
        return tidy(cell.replace(_SEPARATOR_IN_CELL, self.delimiter).replace(_BREAK_IN_CELL, "\n"))


class TextTable(Table):
    """A table whose rows are `Line`s."""

    def __init__(self, rows: Sequence[Row], separator: str, decimal: str | None) -> None:
        # Spreadsheets use semicolons in countries where the comma is the decimal mark.
        super().__init__(rows, decimal, usual={";": ",", ",": "."}.get(separator))
        self.separator = separator

    def _parse(self, rows: Sequence[Any], columns: cb.Ints) -> cb.Floats:
        lines = (row.text for row in rows)
        return parse_numbers(lines, rows[0].delimiter, self.notation.decimal, columns.tolist())


def parse_numbers(
    lines: Iterable[str], delimiter: str | None, decimal: str, columns: list[int] | None = None
) -> cb.Floats:
    """Parse these columns (by default all) of lines without quotes.

    Raises ValueError unless all cells are plain numbers. A `delimiter` of None means any run of spaces.
    """
    if decimal == "," != delimiter:
        # A point may then be a thousands separator, so it is made to fail here.
        lines = (line.replace(".", "?").replace(",", ".") for line in lines)
    elif decimal == ",":
        raise ValueError("the numbers were in quotes")
    return np.loadtxt(lines, delimiter=delimiter, usecols=columns, comments=None, ndmin=2)


def split_lines(text: str) -> list[str]:
    """Split text into lines. Unlike `splitlines`, do not split at form feeds and similar characters."""
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.removesuffix("\x1a").split("\n")


def rows_of(lines: Iterable[str], separator: str) -> Iterator[Line]:
    """Yield a row for each line. If the separator is a space, any run of spaces and tabs counts as one."""
    if separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    remaining = iter(lines)
    number = 1
    delimiter = "\t" if separator == " " else separator
    for line in remaining:
        n_lines = 1
        plain = _without_needless_quotes(line, separator) if '"' in line and separator != " " else None
        if plain:
            line = plain
        elif '"' in line:
            cells, n_lines = _quoted_cells(itertools.chain([line], remaining), separator, number)
            line = "\ufdd2".join(cells).replace(delimiter, _SEPARATOR_IN_CELL).replace("\ufdd2", delimiter)
            line = line.replace("\n", _BREAK_IN_CELL)
        elif separator == " ":
            line = delimiter.join(filter(None, line.split(" ")))
        yield Line(number, line, delimiter)
        number += n_lines


def _without_needless_quotes(line: str, separator: str) -> str | None:
    """Remove quotes that only surround whole cells without a separator, as R writes ids.

    Return None if the line has other quotes.
    """
    parts = line.split('"')
    outside, inside = parts[::2], parts[1::2]
    if len(outside) == len(inside) or separator in "".join(inside):
        return None
    are_opened = all(part.endswith(separator) for part in [outside[0] or separator, *outside[1:-1]])
    are_closed = all(part.startswith(separator) for part in [*outside[1:-1], outside[-1] or separator])
    return "".join(parts) if are_opened and are_closed else None


def _quoted_cells(lines: Iterable[str], separator: str, number: int) -> tuple[list[str], int]:
    """The cells of the row that begins with the first of these lines, and how many lines it takes."""
    limited = itertools.islice(lines, _MAX_LINES_IN_CELL + 1)
    reader = csv.reader((line + "\n" for line in limited), delimiter=separator, skipinitialspace=True)
    try:
        cells = next(reader)
        if reader.line_num > _MAX_LINES_IN_CELL:
            raise csv.Error(cb.Message("a quotation mark is not closed"))
    except csv.Error as error:
        raise cb.CalibrantError(
            "row {row} cannot be split into cells: {error}", code="damaged_file", row=number, error=error
        ) from error
    return cells, reader.line_num


def separator_of(all_lines: Sequence[str]) -> str:
    """Return the separator that puts the most characters in numeric cells, or else splits the most lines."""
    lines = [line[:1000] for line in all_lines[:300] if line.strip()]

    def score(separator: str) -> tuple[int, int]:
        rows = [next(rows_of([line], separator)) for line in lines]
        rows = [row for row in rows if row.n_cells > 1]
        # In "1, 17.5", the comma is the separator and not a decimal mark.
        numeric = sum(len(cell) for row in rows for cell in row.cells if is_number(cell) and cell[-1] != ",")
        if separator != " ":
            return numeric, len(rows)
        if numeric < _MIN_NUMERIC_FRACTION * sum(
            len("".join(line.split())) for line in lines[len(lines) // 2 :]
        ):
            return 0, 0
        # Spaces get a lower score, because they also pad cells and separate numbers from text within a cell.
        return numeric * 9 // 10, len(rows)

    text = "\n".join(lines)
    present = [separator for separator in _SEPARATORS if separator in text]
    if len(present) == 1 and (present != [" "] or _is_row_of_numbers(lines[-1])):
        return present[0]
    return max([_SEPARATORS[0], *present], key=score)


def _is_row_of_numbers(line: str) -> bool:
    cells = line.split()
    return len(cells) > 1 and all(map(is_number, cells))


def is_binary(text: str) -> bool:
    start = text[:4096]
    return (
        len(re.findall(r"[\x00-\x08\x0e-\x1a]", start))
        > _MAX_CONTROL_FRACTION * len(start) + _ALLOWED_CONTROLS
    )
