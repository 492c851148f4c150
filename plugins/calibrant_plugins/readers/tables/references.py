"""A table of laboratory values, without spectra."""

import collections
import itertools

import pandas as pd

import calibrant as cb
from calibrant.io import NoSpectraError, Texts, distinct_names, id_likeness, id_position
from calibrant_plugins.readers.tables.cells import Grid, Row, is_number, is_text
from calibrant_plugins.readers.tables.samples import body

_BY_POSITION = "They are never joined by position unasked; for that, give --join position"


def read_references(grid: Grid, source: cb.Source, samples: Texts) -> pd.DataFrame:
    """The columns of a grid, indexed by the one that holds the spectra's ids."""
    if source.join == "position":
        return _in_order(grid, len(samples))
    extents = collections.Counter(row.extent for row in grid.head if not row.is_comment)
    width = max(extents, key=lambda extent: (extents[extent], extent), default=0)
    candidates = [
        place for place, row in enumerate(grid.head) if row.extent >= max(width - 1, 2) and not row.is_setting
    ]
    if not candidates:
        raise NoSpectraError(f"laboratory values need a column of sample ids. {_BY_POSITION}")
    if (
        len(candidates) > 1
        and not any(map(is_number, grid.head[candidates[1]].cells))
        and grid.head[candidates[0]].extent < width
    ):
        del candidates[0]  # a title over a group of columns
    header, below = grid.head[candidates[0]], grid.head[candidates[0] + 1 :]
    titles = list(header.cells[: header.extent])
    if (any(map(is_number, titles)) and not id_likeness(titles[0])) or titles[0] in samples:
        raise NoSpectraError(
            f"row {header.number} should hold the titles of the laboratory values. {_BY_POSITION}"
        )
    if below and all(len(row.cells) == len(header.cells) + 1 for row in below):
        titles = ["", *titles]
    rows = [
        [row.at(place) for place in range(len(titles))]
        for row in body(grid, candidates[0] + 1, len(titles), [header])
    ]
    if not rows:
        raise NoSpectraError("there are titles, but no values under them")
    columns = list(zip(*rows, strict=True))
    place = id_position(titles, columns, source.id_column, samples) or 0
    # A row without an id may be a second determination, but not if it holds words, as a row of units does.
    is_numeric = [2 * sum(map(is_number, column)) > sum(map(bool, column)) for column in columns]
    rows = [
        row
        for row in rows
        if row[place] or not any(is_text(cell.rstrip("%")) for cell in itertools.compress(row, is_numeric))
    ] or rows
    rows = list(itertools.dropwhile(lambda row: not row[place], rows)) or rows
    columns = list(zip(*rows, strict=True))
    kept = [other for other, title in enumerate(titles) if other != place and title and any(columns[other])]
    names = distinct_names([titles[other] for other in kept])
    values = {name: grid.property(name, columns[other]) for name, other in zip(names, kept, strict=True)}
    return pd.DataFrame(values, index=pd.Index(columns[place], name=titles[place] or None))


def _is_heading(row: Row, numeric: list[int]) -> bool:
    cells = [row.at(place) for place in numeric]
    return not any(map(is_number, cells)) and any(map(is_text, cells))


def _in_order(grid: Grid, n_spectra: int) -> pd.DataFrame:
    """Every row of values. Words over the numbers are titles, as is a first row that is one too many."""
    rows = [row for row in grid.rows() if not (row.is_comment and row.extent == 1)]
    width = max(row.extent for row in rows)
    numeric = [
        place for place in range(width) if 2 * sum(is_number(row.at(place)) for row in rows) > len(rows)
    ]
    above = list(itertools.takewhile(lambda row: numeric and _is_heading(row, numeric), rows))
    # pandas titles the columns 0, 1, 2 when it has nothing better.
    cells = [rows[0].at(place) for place in range(width) if rows[0].at(place)]
    is_numbering = cells == [str(number) for number in range(len(cells))]
    if not above and len(rows) == n_spectra + 1 and (is_numbering or all(map(is_text, cells))):
        above = rows[:1]
    first, is_titled = max(above or rows, key=lambda row: sum(map(bool, row.cells))), bool(above)
    table = [[row.at(place) for place in range(width)] for row in rows[len(above) :]]
    if not is_titled and len(table) != n_spectra == width:
        table = [list(column) for column in zip(*table, strict=True)]  # a row for each property
    columns = list(zip(*table, strict=True))
    titles = [first.at(place) if is_titled and not is_numbering else "" for place in range(len(columns))]
    if is_titled and not first.at(0) and len(columns) > 1:  # the row names of pandas or R
        columns, titles = columns[1:], titles[1:]
    names = [title or ("y" if len(titles) == 1 else f"y{place}") for place, title in enumerate(titles, 1)]
    return pd.DataFrame(
        {name: grid.property(name, cells) for name, cells in zip(distinct_names(names), columns, strict=True)}
    )
