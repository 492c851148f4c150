"""Tables of the program Orange, which has a row of types and a row of roles under the titles."""

import itertools
import re
from collections.abc import Iterator

import calibrant as cb
from calibrant_plugins.readers.tables.cells import Row

_TYPES = {"c", "continuous", "d", "discrete", "s", "string", "text", "t", "time", ""}
_ROLES = re.compile(r"((class|c|meta|m|ignore|i|weight|w|[^\s=]+=\S*)\s*)*")


def without_types_and_roles(rows: Iterator[Row]) -> Iterator[Row]:
    first = list(itertools.islice(rows, 3))
    if (
        len(first) == 3
        and _holds_types(first[1])
        and all(_ROLES.fullmatch(cell.strip()) for cell in first[2].cells)
    ):
        cb.guessed("rows 2 and 3 hold Orange's types and roles, not samples", None)
        del first[1:]
    return itertools.chain(first, rows)


def _holds_types(row: Row) -> bool:
    """A column of classes may list its values in place of a type."""
    cells = [cell.strip() for cell in row.cells[:200]]
    return bool({"c", "continuous"} & set(cells)) and 2 * sum(cell in _TYPES for cell in cells) > len(cells)
