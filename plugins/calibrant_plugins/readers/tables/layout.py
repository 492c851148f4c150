"""Telling which way a table lies, and where its numbers begin."""

import attrs
import numpy as np

import calibrant as cb
from calibrant.io import Channels, NoSpectraError, collect_guesses, id_likeness, names_an_axis
from calibrant_plugins.readers.common import without_overlaps
from calibrant_plugins.readers.tables.axes import Likeness, counts, is_axis, is_monotonic, is_regular
from calibrant_plugins.readers.tables.cells import Grid, Row, is_number, is_text

_MANY = 100  # more consecutive numbers than this are as likely wavelengths as samples


@attrs.frozen(eq=False)
class Reading:
    """One way to read a grid.

    Attributes:
        start: the place in the grid's head of the first row of numbers.
        axes: the places of the rows, or the columns, that could be the axis.
        length: the number of wavelengths seen.
        corner: the title that stands before them.
    """

    layout: str
    start: int
    axes: list[int] = attrs.Factory(list)
    likeness: Likeness = Likeness.NONE
    length: int = 0
    corner: str = ""


def find_layout(grid: Grid, source: cb.Source) -> Reading:
    in_rows = _in_rows(grid, source) if source.layout != "columns" else None
    in_columns = _in_columns(grid, source) if source.layout != "rows" else None
    if source.layout is None:
        reading = _likelier(in_rows, in_columns)
        cb.guessed(f"the samples are in {reading and reading.layout}", "layout")
    else:
        reading = in_rows or in_columns
    if reading is None:
        raise NoSpectraError(
            "no spectra were found: no row or column of wavelengths, and no bare block of numbers. "
            "If there are, say how they lie with --layout, or that they have no axis with --axis none"
        )
    return reading


def _likelier(in_rows: Reading | None, in_columns: Reading | None) -> Reading | None:
    if in_columns is None:
        return in_rows
    across, down, corner = (
        in_rows.likeness if in_rows else Likeness.NONE,
        in_columns.likeness,
        in_columns.corner,
    )
    is_long = in_columns.length > _MANY
    if names_an_axis(corner):  # which may as well name the row beside it
        doubtful = across == Likeness.CLEAR and (down == Likeness.CLEAR or is_long)
        choice = in_rows if across == Likeness.CLEAR else in_columns
    elif id_likeness(corner):  # the column beneath holds ids, unless it clearly does not
        is_axis_column = down == Likeness.CLEAR or (down == Likeness.PLAUSIBLE and is_long)
        doubtful = (
            is_axis_column
            and Likeness.COUNTING <= across < Likeness.CLEAR
            and (across > Likeness.COUNTING or down < Likeness.CLEAR)
        )
        choice = in_columns if is_axis_column and across < Likeness.CLEAR else in_rows
    else:  # a word in the corner names a property, by which the samples may be sorted
        doubtful = across == down or (bool(corner) and Likeness.COUNTING <= across < down)
        choice = in_columns if down > across else in_rows
    if doubtful:
        raise cb.CalibrantError(
            "both the first row and the first column could be the wavelengths; "
            "say where the samples are with --layout rows or --layout columns"
        )
    return choice if choice and (choice.axes or not corner) else None


def titles_of(grid: Grid, row: Row) -> list[str]:
    titles = [grid.title(cell) for cell in row.cells[: row.extent]]
    # A matrix written by MATLAB has a 0 in its corner.
    first = grid.rough(titles[:3])
    if len(first) == 3 and first[0] == 0 and abs(first[1]) > 20 * abs(first[2] - first[1]) > 0:
        titles[0] = ""
    return titles


def _in_rows(grid: Grid, source: cb.Source) -> Reading | None:
    head = grid.head
    n_numbers = [0 if row.is_setting else sum(map(is_number, row.cells)) for row in head]
    widest = int(np.argmax(n_numbers))
    if not n_numbers[widest]:
        return None
    # A preamble is whatever is much narrower than the table, or says "name: value".
    reach = head[widest].extent
    wide = [place for place, row in enumerate(head) if 2 * row.extent > reach and not row.is_setting]
    found: dict[int, Likeness] = {}
    for order, place in enumerate(wide[:12] if source.axis != "none" else ()):
        below = [head[later] for later in wide[order + 1 : order + 31] if n_numbers[later]]
        is_forced = isinstance(source.axis, int) and len(found) < source.axis
        if likeness := _as_header(grid, head[place], below, is_first=not found, is_forced=is_forced):
            found[place] = likeness
        elif found or (2 * n_numbers[place] > n_numbers[widest] and head[place].extent >= reach):
            break
    if found:
        return Reading("rows", max(found) + 1, list(found), max(found.values()))
    start = next(
        place
        for place in wide
        if 2 * n_numbers[place] > n_numbers[widest] or (n_numbers[place] and len(head[place].cells) >= reach)
    )
    # Words above the numbers make a table of something else, such as laboratory values.
    is_titled = any(row.extent >= reach and is_text(row.at(reach - 1)) for row in head[: start + 1])
    return Reading("rows", start) if source.axis or not (is_titled or n_numbers[widest] < 3) else None


def _as_header(grid: Grid, row: Row, below: list[Row], *, is_first: bool, is_forced: bool) -> Likeness:
    titles = titles_of(grid, row)
    families = Channels.all_in(titles)
    if not families or not below:
        return Likeness.NONE
    channels, shift = (
        _without_overlaps(families[0]),
        int(all(each.extent == len(titles) + 1 for each in below)),
    )
    likeness, leading = Likeness.of(channels), range(channels.positions[0])
    is_minority = sum(len(each) for each in families if len(each) == len(families[0])) * 2 < len(titles)
    if likeness <= Likeness.NAMES and (is_minority or len(channels) < 2) and not is_forced:
        return Likeness.NONE
    may_be_second = len(channels) > 2 and is_monotonic(channels.wavelength)
    if not (is_first or is_forced or may_be_second):
        return Likeness.NONE
    if is_forced or ((channels.prefix or channels.unit != "unknown") and len(channels) > 1):
        return likeness
    spectra = [grid.rough([each.at(place + shift) for place in channels.positions]) for each in below[-8:]]
    for place in leading if is_first else ():
        column = [each.at(place + shift) for each in below]
        names_numbers = is_text(titles[place]) and not any(map(is_text, column)) and any(column)
        # A stray word in the first cell of a bare matrix does not make titles of the first spectrum.
        names_numbers &= not _is_one_of(channels.wavelength, np.array(spectra))
        is_corner = not titles[place] and all(map(is_text, column))
        if id_likeness(titles[place]) or names_an_axis(titles[place]) or names_numbers or is_corner:
            return likeness
    verdict = is_axis(channels.wavelength, np.array(spectra))
    if verdict is None and is_first:
        raise cb.CalibrantError(
            f"row {row.number} may be an axis in um or a spectrum; say which with --axis 1 or --axis none"
        )
    return likeness if verdict else Likeness.NONE


def _is_one_of(values: cb.Floats, spectra: cb.Floats) -> bool:
    """Whether many numbers that go up and down lie about where the spectra do."""
    known = spectra[np.isfinite(spectra)]
    if len(values) < 20 or not known.size or is_monotonic(values):
        return False
    return bool(abs(np.median(values) - np.median(known)) < np.ptp(known) and values.std() < 3 * known.std())


def _in_columns(grid: Grid, source: cb.Source) -> Reading | None:
    named = {
        place for row in grid.head[:40] for place, cell in enumerate(row.cells[:50]) if names_an_axis(cell)
    }
    columns = sorted({0, 1, 2, *named}) if source.axis != "none" else ()
    readings = filter(None, (_column_as_axis(grid, source, column) for column in columns))
    best = max(readings, key=lambda each: (names_an_axis(each.corner), each.likeness), default=None)
    if best is None and source.layout == "columns":
        starts = (place for place, row in enumerate(grid.head) if not any(map(is_text, row.cells)))
        return next((Reading("columns", start) for start in starts), None)
    return best


def _run_of_channels(grid: Grid, column: int) -> Channels | None:
    """The longest run of rows that have a wavelength in this column; a damaged one does not break it."""
    rows = [
        place
        for place, row in enumerate(grid.head)
        if not (row.is_comment or row.is_setting) and len(row.cells) > 1
    ]
    families = Channels.all_in([grid.title(grid.head[place].at(column)) for place in rows])
    if not families:
        return None
    found = families[0]
    run = max(np.split(np.arange(len(found)), np.flatnonzero(np.diff(found.positions) > 3) + 1), key=len)
    if len(run) > 3 and found.wavelength[run[0]] == 0 and not is_regular(found.wavelength[run[:3]]):
        run = run[1:]  # the 0 in a corner
    return _without_overlaps(
        attrs.evolve(found, positions=np.array(rows)[found.positions[run]], wavelength=found.wavelength[run])
    )


def _without_overlaps(channels: Channels) -> Channels:
    """An axis is judged without the steps back that overlapping detectors make."""
    with collect_guesses():
        kept = without_overlaps(channels.wavelength)
    return attrs.evolve(channels, positions=channels.positions[kept], wavelength=channels.wavelength[kept])


def _follows_an_index(grid: Grid, rows: list[Row], column: int) -> bool:
    before = grid.rough([row.at(column - 1) for row in rows])
    return len(rows) > 7 and (counts(before) or not any(row.at(column - 1) for row in rows))


def _column_as_axis(grid: Grid, source: cb.Source, column: int) -> Reading | None:
    if (run := _run_of_channels(grid, column)) is None or len(run) < 2:
        return None
    start, rows = int(run.positions[0]), [grid.head[place] for place in run.positions]
    width, likeness = max(row.extent for row in rows), Likeness.of(run)
    values = np.array(
        [grid.rough([row.at(place) for row in rows]) for place in range(width)[:9] if place != column]
    )
    above = [row for row in grid.head[:start] if not row.is_setting and row.extent > 1]
    above = [row for row in above if row.extent >= width - 1 or names_an_axis(row.at(column))]
    titles = [row.at(column) for row in above if not row.is_comment or names_an_axis(row.at(column))]
    corner = max(titles, key=lambda title: (names_an_axis(title), id_likeness(title)), default="")
    if not np.isfinite(values).any():
        return None
    if names_an_axis(corner) or run.unit != "unknown":
        fits = likeness > Likeness.NAMES or (is_monotonic(run.wavelength) and not run.prefix)
    elif source.layout:
        fits = is_regular(run.wavelength) and bool(
            above or run.prefix or is_axis(run.wavelength, values) is not False
        )
    elif not is_monotonic(run.wavelength) or (column and not _follows_an_index(grid, rows, column)):
        fits = False
    elif width == 2 and len(run) > 7 and not run.prefix:
        fits, likeness = True, max(likeness, Likeness.COUNTING)
    else:
        fits = likeness >= Likeness.PLAUSIBLE and bool(
            titles or run.prefix or is_axis(run.wavelength, values)
        )
    others = [place for row in above for place in range(width) if names_an_axis(row.at(place))]
    return (
        Reading("columns", start, sorted(set(others)) or [column], likeness, len(run), corner)
        if fits
        else None
    )
