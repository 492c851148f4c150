"""Tables with a row for each sample."""

import csv
import io
from pathlib import Path

import numpy as np

import calibrant as cb


class Table(cb.Reader):
    """CSV: an id, then properties, then one column for each wavelength."""

    name = "table"

    def claims(self, path: Path) -> bool:
        return path.is_file()

    def read(self, path: Path) -> cb.Spectra:
        rows = [row for row in csv.reader(io.StringIO(cb.read_text(path, 2**31))) if row]
        if len(rows) < 2:
            raise cb.CalibrantError("there are no spectra")
        header, *body = rows
        for number, row in enumerate(body, 2):
            if len(row) != len(header):
                raise cb.CalibrantError(
                    f"row {number} has {len(row)} cells, but the header has {len(header)}"
                )
        cells = np.array(body)
        channels = [i for i, title in enumerate(header) if i and _is_number(title)]
        properties = {header[i]: _typed(cells[:, i]) for i in range(1, len(header)) if i not in channels}
        x = np.where(cells[:, channels] == "", "nan", cells[:, channels])
        return cb.Spectra.from_arrays(x, [header[i] for i in channels], None, cells[:, 0], properties)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _typed(cells: np.ndarray) -> np.ndarray:
    filled = np.where(cells == "", "nan", cells)
    return filled.astype(float) if all(map(_is_number, filled)) else cells
