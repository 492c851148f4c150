"""Corrections of single sample ids and values, which leave the files as they are."""

import collections
from collections.abc import Sequence

import attrs
import numpy as np

from calibrant.base.arrays import Floats, Texts
from calibrant.base.columns import as_labels, as_numbers
from calibrant.base.errors import CalibrantError, warn
from calibrant.base.messages import Message, listing
from calibrant.base.settings import Label, Settings
from calibrant.data.names import distinct_ids
from calibrant.data.spectra import Spectra

ID = "sample"


@attrs.frozen(kw_only=True)
class Correction(Settings):
    """A change to one cell of the data. It is made only if the cell still has its `old` value.

    Attributes:
        scan: the scan's id as it is read, or `S12 (scan 2 of 3)` if several scans have that id.
        column: the exact title of the column, or `sample` to correct the id. A new title adds a column.
        old: the value in the file. It is left out for an empty cell, and for an id.
        new: the right value. It is left out to empty the cell.
    """

    scan: str
    column: str
    old: Label | None = None
    new: Label | None = None

    def check(self) -> None:
        if self.column in ("", "wavelength"):
            raise CalibrantError(
                "{name!r} cannot be the title of a column", code="invalid_correction", name=self.column
            )
        if self.column == ID and not _text(self.new):
            raise CalibrantError("a sample id cannot be empty", code="invalid_correction")

    def __str__(self) -> str:
        if self.column == ID:
            return Message("the id of {scan} to {new}", scan=self.scan, new=_text(self.new))
        old, new = (_text(value) or Message("empty") for value in (self.old, self.new))
        return Message(
            "{column} of {scan} from {old} to {new}", column=self.column, scan=self.scan, old=old, new=new
        )


class Corrector:
    """Corrects the ids before reference values are joined, and the other columns afterwards."""

    def __init__(self, corrections: Sequence[Correction], spectra: Spectra) -> None:
        self._corrections = corrections
        names = distinct_ids(spectra.samples) if corrections else ()
        self._rows = {name: row for row, name in enumerate(names)}
        self._made: list[Correction] = []
        self._refused: list[Correction] = []

    def with_ids(self, spectra: Spectra) -> Spectra:
        ids = spectra.samples.tolist()
        for correction in (each for each in self._corrections if each.column == ID):
            # Row numbers must not become ids, by which reference values would then be joined.
            if spectra.has_ids and correction.scan in self._rows:
                ids[self._rows[correction.scan]] = _text(correction.new)
                self._made.append(correction)
            else:
                self._refused.append(correction)
        return spectra.with_samples(ids) if self._made else spectra

    def with_values(self, spectra: Spectra) -> Spectra:
        by_column = collections.defaultdict(list)
        for correction in (each for each in self._corrections if each.column != ID):
            by_column[correction.column].append(correction)
        for title, corrections in by_column.items():
            column = spectra.properties.get(title, np.full(len(spectra), ""))
            before = as_labels(column).tolist()
            cells = list(before)
            for correction in corrections:
                row = self._rows.get(correction.scan)
                old, new = _text(correction.old), _text(correction.new)
                if column.dtype.kind != "U":  # 41.20 is then the same as 41.2
                    old, new = (_text(_column_of(np.array([text]))[0]) for text in (old, new))
                if row is not None and cells[row] == old:
                    cells[row] = new
                    self._made.append(correction)
                elif row is None or cells[row] != new:  # the file may have been put right
                    self._refused.append(correction)
            if cells != before:
                spectra = spectra.with_properties({title: _column_of(np.array(cells))})
        return spectra

    def report(self) -> None:
        if self._made:
            warn(
                "These values were corrected after reading ({n}): {corrections}.",
                code="values_corrected",
                n=len(self._made),
                corrections=listing(self._made),
            )
        if self._refused:
            warn(
                "These corrections were not made, because the data no longer has that scan or that old "
                "value ({n}): {corrections}.",
                code="corrections_not_made",
                n=len(self._refused),
                corrections=listing(self._refused),
            )


def _text(value: Label | None) -> str:
    return str(as_labels([value])[0])


def _column_of(cells: Texts) -> Floats | Texts:
    """Numbers, unless a cell has other text or a number would be written differently, as 007 would."""
    numbers = as_numbers(cells)
    is_padded = np.char.startswith(cells, "0") & np.char.isdigit(cells) & (cells != "0")
    return numbers if np.all((np.isfinite(numbers) & ~is_padded) | (cells == "")) else cells
