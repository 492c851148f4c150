"""Details of an .xlsx file that calamine does not report: number formats, hidden cells and sheet extents.

The sheets are searched, not parsed: openpyxl would take ten times as long as calamine does for the values.
"""

import collections
import functools
import posixpath
import re
import zipfile
from xml.etree import ElementTree

import calibrant as cb
from calibrant_plugins.readers.tables.formatting import SheetFormatting, letters_of, reach

MAX_CELLS = 50_000_000

# A sheet may span this many cells, or this many for each filled cell, up to `MAX_CELLS`.
_SMALL_SHEET = 2_000_000
_MAX_CELLS_PER_VALUE = 20
# Formats that go by number (ECMA-376, 18.8.30). The dates 14 and 22 differ by country, and are left as ISO.
_BUILT_IN = {"2": "0.00", "9": "0%", "10": "0.00%", "15": "d-mmm-yy", "16": "d-mmm", "17": "mmm-yy"}

_MAX_PREAMBLE = 4096  # bytes, within which a sheet states its size
_DIMENSION = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d{1,7})"')
_ROW = re.compile(rb"row(?<=[<:]row)\b([^>]*)>")  # a search for a word is far quicker than for any tag
_OPENS = re.compile(rb"<(?:\w+:)?$")
_MAX_PREFIX = 32  # bytes in the namespace of a tag
_COLUMN = re.compile(rb"<(?:\w+:)?col\b([^>]*)>")
_CELL = re.compile(rb'<(?:\w+:)?c\b(?=(?:[^>]*?\sr="([A-Z]+))?)(?=(?:[^>]*?\ss="(\d+))?)')
_FILLED = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]+)(\d+)"[^>/]*>')


@functools.cache
def _column_of(letters: bytes) -> int:
    return functools.reduce(lambda number, letter: 26 * number + letter - ord("@"), letters, 0) - 1


def survey(archive: zipfile.ZipFile) -> tuple[dict[str, SheetFormatting], dict[str, bytes]]:
    """Return the formatting of each sheet, and the XML without stray cells of any sheet that needs it.

    calamine allocates the whole rectangle of a sheet, so one far cell could take all memory.
    """
    formats = _formats(archive)
    formatting, trimmed = {}, {}
    for name, member in _members(archive).items():
        xml = archive.read(member)
        formatting[name] = _formatting(xml, formats)
        if strays := _costly_strays(xml, name):
            formatting[name].strays = strays
            trimmed[member] = _without(xml, strays)
    return formatting, trimmed


def _elements(archive: zipfile.ZipFile, member: str, path: str) -> list[ElementTree.Element]:
    return ElementTree.fromstring(archive.read(member)).findall(path) if member in archive.namelist() else []


def _members(archive: zipfile.ZipFile) -> dict[str, str]:
    """The file that holds each sheet."""
    links = _elements(archive, "xl/_rels/workbook.xml.rels", "*")
    targets = {link.get("Id"): posixpath.join("/xl", link.attrib["Target"])[1:] for link in links}
    return {
        sheet.attrib["name"]: targets[link]
        for sheet in _elements(archive, "xl/workbook.xml", "{*}sheets/*")
        for key, link in sheet.items()
        if key.endswith("}id") and targets.get(link) in archive.namelist()
    }


def _formats(archive: zipfile.ZipFile) -> dict[bytes, str]:
    """The number format of each style that has one."""
    custom = _elements(archive, "xl/styles.xml", "{*}numFmts/*")
    codes = _BUILT_IN | {element.get("numFmtId", ""): element.get("formatCode", "") for element in custom}
    styles = [
        codes.get(element.get("numFmtId", ""), "")
        for element in _elements(archive, "xl/styles.xml", "{*}cellXfs/*")
    ]
    return {b"%d" % style: code for style, code in enumerate(styles) if code.lower() not in ("", "general")}


def _attributes(tag: bytes) -> dict[bytes, bytes]:
    return dict(re.findall(rb'(\w+)="([^"]*)"', tag))


def _formatting(xml: bytes, formats: dict[bytes, str]) -> SheetFormatting:
    formatting = SheetFormatting()
    rows = [row for row in _ROW.finditer(xml) if _OPENS.search(xml, row.start() - _MAX_PREFIX, row.start())]
    number = 0
    for column in map(_attributes, _COLUMN.findall(xml, 0, rows[0].start() if rows else 0)):
        if column.get(b"hidden") in (b"1", b"true"):
            formatting.hidden_columns.update(range(int(column[b"min"]) - 1, min(int(column[b"max"]), 2**14)))
    for row, end in zip(rows, [*(row.start() for row in rows[1:]), len(xml)], strict=False):
        attributes = _attributes(row[1])
        number = int(attributes.get(b"r", number + 1))
        if attributes.get(b"hidden") in (b"1", b"true"):
            formatting.hidden_rows.add(number - 1)
        if formats:
            formatting.formats[number - 1] = _formats_in(_CELL.findall(xml, row.end(), end), formats)
    return formatting


def _formats_in(cells: list[tuple[bytes, bytes]], formats: dict[bytes, str]) -> list[str]:
    codes: list[str] = []
    for letters, style in cells:
        if letters:  # a cell without an address follows the one before
            codes += [""] * (_column_of(letters[:3]) - len(codes))
        codes.append(formats.get(style or b"0", ""))
    return codes


def _costly_strays(xml: bytes, name: str) -> list[tuple[int, int]]:
    """Return the stray cells if they make the sheet too large.

    Raise an error if the sheet is too large even without them.
    """
    if _is_surely_small(xml):
        return []
    cells = _FILLED.findall(xml)
    if _is_within_limit(cells):
        return []
    places = [(int(row) - 1, _column_of(letters)) for letters, row in cells]
    last_row, last_column = (reach(collections.Counter(indices)) for indices in zip(*places, strict=True))
    is_near = [row <= last_row and column <= last_column for row, column in places]
    if not _is_within_limit([cell for cell, near in zip(cells, is_near, strict=True) if near]):
        raise cb.CalibrantError(
            "sheet {sheet} extends to row {row:,} and column {column}, with {n_cells:,} filled cells. "
            "Delete any isolated cells far from the table. The limit is {limit:,} cells",
            code="file_too_large",
            sheet=name,
            row=last_row + 1,
            column=letters_of(last_column),
            n_cells=len(cells),
            limit=MAX_CELLS,
        )
    return [place for place, near in zip(places, is_near, strict=True) if not near]


def _is_surely_small(xml: bytes) -> bool:
    """Whether the size that the sheet states is within the limit, and no address lies far outside it.

    This is much quicker than listing the cells.
    """
    stated = _DIMENSION.search(xml, 0, _MAX_PREAMBLE)
    if not stated or len(stated[1]) > len(b"XFD"):
        return False
    letters, digits = stated.groups()
    # Only the first letter and the first digit of an address are compared.
    width = _column_of(letters[:1] + b"Z" * (len(letters) - 1)) + 1
    height = int(digits[:1] + b"9" * (len(digits) - 1))
    columns = rb"[A-Z]{1,%d}|" % (len(letters) - 1) if len(letters) > 1 else b""
    columns += rb"[A-%b][A-Z]{%d}" % (letters[:1], len(letters) - 1)
    rows = rb"\d{1,%d}|" % (len(digits) - 1) if len(digits) > 1 else b""
    rows += rb"[0-%b]\d{%d}" % (digits[:1], len(digits) - 1)
    is_small = _fits(height, width, xml.count(b"v>") // 2)
    return is_small and not re.search(rb'r="(?!(?:%b)(?:%b)")[A-Z]' % (columns, rows), xml)


def _fits(height: int, width: int, n_cells: int) -> bool:
    return height * width <= min(MAX_CELLS, max(_SMALL_SHEET, _MAX_CELLS_PER_VALUE * n_cells))


def _is_within_limit(cells: list[tuple[bytes, bytes]]) -> bool:
    height = max(map(int, {row for _, row in cells}), default=0)
    width = max(map(_column_of, {letters for letters, _ in cells}), default=0) + 1
    return _fits(height, width, len(cells))


def _without(xml: bytes, cells: list[tuple[int, int]]) -> bytes:
    addresses = "|".join(f"{letters_of(column)}{row + 1}" for row, column in cells).encode()
    return re.sub(rb'(?s)<((?:\w+:)?c)\s[^>]*?\br="(?:%b)"[^>/]*>.*?</\1>' % addresses, b"", xml)
