"""Rows that must stay on one side of every split."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from calibrant.base.arrays import Floats, Ints
from calibrant.base.errors import CalibrantError, at
from calibrant.steps.data import Data


def find_groups(data: Data, group: str | bool | None) -> Ints:
    """Join identical spectra, repeated ids, and equal values of the column `group`. False joins nothing."""
    groups = np.arange(len(data))
    if group is False:
        return groups
    with at("group"):
        columns = [data.samples, data.column(group)] if isinstance(group, str) else [data.samples]
    links = [
        _first_identical(data.x),
        *(np.where(labels == "", groups, _first_equal(labels)) for labels in columns),
    ]
    # A row can be tied to one by its id and to another by its spectrum: spread the lowest number to all.
    while any((groups != groups[first]).any() for first in links):
        for first in links:
            np.minimum.at(groups, first, groups.copy())
            groups = groups[first]
    return groups


def _first_equal(values: NDArray[Any]) -> Ints:
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return first[inverse]


def _first_identical(x: Floats) -> Ints:
    first = np.arange(len(x))
    # Only rows that share one channel's value are worth comparing in full.
    alike = _first_equal(x[:, x.shape[1] // 2])
    seen: dict[bytes, int] = {}
    for row in np.flatnonzero(np.bincount(alike)[alike] > 1):
        first[row] = seen.setdefault((x[row] + 0.0).tobytes(), int(row))  # -0.0 + 0.0 is 0.0
    return first


@attrs.frozen(eq=False)
class Groups:
    """The groups of a data set, numbered in the order of their first rows: what splitters deal out.

    Attributes:
        of_row: each row's group.
        first: each group's first row.
        sizes: each group's number of rows.
    """

    of_row: Ints
    first: Ints
    sizes: Ints

    @classmethod
    def of(cls, data: Data) -> "Groups":
        first, of_row, sizes = np.unique(_first_equal(data.groups), return_inverse=True, return_counts=True)
        return cls(of_row, first, sizes)

    def __len__(self) -> int:
        return len(self.first)

    def require_several(self) -> None:
        if len(self) < 2:
            rows = len(self.of_row)
            reason = f"all {rows} rows are one group (one id, spectrum or `group` value)" if rows > 1 else ""
            raise CalibrantError(f"too few samples to split: {reason or 'there is only one row'}")

    def rows(self, groups: Ints) -> Ints:
        """The rows of these groups, group by group in the order given."""
        if len(self) == len(self.of_row):
            return groups
        rank = np.full(len(self), len(groups))
        rank[groups] = np.arange(len(groups))
        return np.argsort(rank[self.of_row], kind="stable")[: self.sizes[groups].sum()]

    def reaching(self, order: Ints, size: int) -> int:
        """How many groups from the start of `order` hold `size` rows, always leaving one group over."""
        return min(int(np.searchsorted(self.sizes[order].cumsum(), size)) + 1, len(self) - 1)

    def means(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.of_row, weights=values) / self.sizes)
