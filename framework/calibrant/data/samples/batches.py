"""Batches: conditions of measurement that will not recur, such as days, years, lots and trays."""

from collections.abc import Collection

import attrs
import numpy as np

from calibrant.base.arrays import Texts
from calibrant.base.columns import find_column
from calibrant.base.errors import at
from calibrant.data.data import Data
from calibrant.data.samples.times import Times
from calibrant.data.samples.titles import names_batches

Batch = str | bool | None
"""The column of batches; None to look for one; False for no batches."""

FEWEST_BATCHES = 3  # to hold one out and still calibrate on several


@attrs.frozen(eq=False)
class Batches:
    """Each scan's batch, or "" if it has none; and the `column` that says so, if there is one."""

    labels: Texts
    column: str | None = None
    are_days: bool = False

    def __len__(self) -> int:
        """The rows without a batch count as one, since they come from other files or seasons."""
        return len(np.unique(self.labels)) if (self.labels != "").any() else 0

    def __str__(self) -> str:
        if not len(self):
            return "none"
        return f"the {len(self)} days" if self.are_days else f"the {len(self)} values of {self.column!r}"


def batches_of(data: Data, times: Times, batch: Batch, targets: Collection[str]) -> Batches:
    """From the column that was named. Otherwise from the coarsest that can be held out, or from the days."""
    days = Batches(times.day_labels, times.column, are_days=True)
    if isinstance(batch, str):
        with at("batch"):
            name = find_column(batch, data.properties)
        return days if name == times.column and times.are_dates else _from_column(data, name)
    candidates = [
        _from_column(data, name)
        for name in data.properties
        if names_batches(name) and name not in targets and name != times.column
    ]
    if times.column not in targets:
        candidates.append(days)
    candidates = [each for each in candidates if 1 < len(each) <= len(data) / 2]
    if batch is False or not candidates:
        return Batches(np.full(len(data), ""))
    return min(candidates, key=lambda each: (len(each) < FEWEST_BATCHES, len(each)))


def _from_column(data: Data, name: str) -> Batches:
    """`L1` and `l1 ` are one batch, spelled as it first was."""
    labels = np.strings.strip(data.column(name))
    _, first, place = np.unique(np.strings.lower(labels), return_index=True, return_inverse=True)
    return Batches(labels[first][place], name)
