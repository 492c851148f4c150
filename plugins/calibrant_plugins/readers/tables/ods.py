"""What calamine does not tell of an OpenDocument sheet: merged cells, hidden rows, percentages and codes."""

import io
import re
from xml.etree import ElementTree

from calibrant_plugins.readers.tables.looks import Looks

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_MOST_ROWS, _MOST_COLUMNS = 2**20, 2**14
# Parsing takes longer than reading the values, so it is done only for a workbook that has any of these.
_SIGNS = re.compile(rb'-spanned=|:visibility=|"percentage"|:text>|min-integer-digits="(?![01]")')


def survey(content: bytes) -> dict[str, Looks]:
    """The looks of each sheet, from the workbook's content.xml."""
    if not _SIGNS.search(content):
        return {}
    sheets, looks, row, column = {}, Looks(), 0, 0
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if element.tag == f"{_TABLE}table-column":
            columns = range(column, min(column + _count(element, "columns-repeated"), _MOST_COLUMNS))
            looks.hidden_columns.update(columns if _is_hidden(element) else ())
            column = columns.stop
        elif element.tag == f"{_TABLE}table-row":
            rows = range(row, min(row + _count(element, "rows-repeated"), _MOST_ROWS))
            looks.hidden_rows.update(rows if _is_hidden(element) else ())
            if any(codes := _walk(element, row, looks)):
                looks.formats |= dict.fromkeys(rows, codes)
            row = rows.stop
            element.clear()
        elif element.tag == f"{_TABLE}table":
            sheets[element.get(f"{_TABLE}name", "")] = looks
            looks, row, column = Looks(), 0, 0
    return sheets


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _is_hidden(element: ElementTree.Element) -> bool:
    return element.get(f"{_TABLE}visibility", "visible") != "visible"


def _walk(cells: ElementTree.Element, row: int, looks: Looks) -> list[str]:
    """The number formats of a row. Its merged cells are added to `looks`."""
    codes: list[str] = []
    for cell in cells:
        column, height, width = len(codes), _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
        if height * width > 1:
            looks.merged.append(((row, column), (min(row + height, _MOST_ROWS) - 1, column + width - 1)))
        codes += [_format_of(cell)] * min(_count(cell, "columns-repeated"), _MOST_COLUMNS - column)
    return codes


def _format_of(cell: ElementTree.Element) -> str:
    """Excel's code for what the cell shows, if that is a percentage or a whole number such as S007."""
    if cell.get(f"{_OFFICE}value-type") == "percentage":
        return "0%"
    value = cell.get(f"{_OFFICE}value", "")
    if not value.isdigit():
        return ""
    text = "".join(cell[-1].itertext()) if len(cell) else value
    if text == value or re.search("[.,]", text) or re.sub(r"\D", "", text).lstrip("0") != value:
        return ""
    return "".join("0" if character.isdigit() else f"\\{character}" for character in text)
