"""Long lines of text, whose numbers are parsed in bulk and never become cells."""

import csv
import functools
import io
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

import calibrant as cb

_LEADING = 32  # cells; ids and properties are usually among these
# Before 3.1, the default parser of pandas may miss the last digit.
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}


class LongLine(Sequence[str]):
    """Cells that are cut out only when asked for. `front` holds those up to the last quoted one."""

    def __init__(self, front: list[str], rest: str, separator: str) -> None:
        self.front, self.rest, self.separator = front, rest, separator
        self._length = len(front) + rest.count(separator) + 1

    @classmethod
    def of(cls, line: str, separator: str) -> "LongLine | None":
        """None if the line is short, or if it takes a CSV parser to split it."""
        if len(line) < 400 or separator == " ":
            return None
        if (quote := line.rfind('"')) < 0:
            return cls([], line.rstrip("\r\n"), separator)
        if line[quote + 1 : quote + 2] != separator or line.count('"') % 2:
            return None
        *front, last = next(csv.reader([line[: quote + 2]], delimiter=separator, skipinitialspace=True))
        return None if last else cls(front, line[quote + 2 :].rstrip("\r\n"), separator)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    @functools.cached_property
    def _cells(self) -> list[str]:
        return self.front + self.rest.split(self.separator)

    def __getitem__(self, place: Any) -> Any:
        if place == self._length - 1:
            return self.rest[self.rest.rfind(self.separator) + 1 :]
        if not isinstance(place, slice) and 0 <= (after := place - len(self.front)) < _LEADING:
            return self.rest.split(self.separator, after + 1)[after]
        return self._cells[place]


def numbers_in(lines: Sequence[Sequence[str]], span: slice, decimal: str) -> cb.Floats | None:
    """The `span` of each line, or None unless all of it is plain numbers and gaps."""
    texts = []
    for line in lines:
        if not isinstance(line, LongLine) or len(line.front) > span.start or line.separator == decimal:
            return None
        text = line.rest.split(line.separator, span.start - len(line.front))[-1]
        texts += [text.rsplit(line.separator, len(line) - span.stop)[0], line.separator]
    if b"\0" in (content := "".join(texts).encode()):  # pandas would end the number there
        return None
    # Read as one long column, which spares pandas the work that it does for each.
    table: Any = pd.read_csv(
        io.BytesIO(content),
        sep="\0",
        lineterminator=texts[-1],
        decimal=decimal,
        names=["value"],
        na_values=["", "NA", "NaN", "nan"],
        keep_default_na=False,
        skip_blank_lines=False,
        low_memory=False,
        index_col=False,
        **_EXACT,
    )
    values = table["value"].to_numpy()
    is_plain = values.dtype.kind in "fi" and len(values) == len(lines) * (span.stop - span.start)
    return values.astype(np.float64, copy=False).reshape(len(lines), -1) if is_plain else None
