"""Names and times in the headers of instrument files."""

import datetime
from collections.abc import Sequence

from calibrant_plugins.readers.common import c_string


def name_in(field: bytes, encoding: str | None) -> str:
    """A field that ends at its first zero byte; in cp1252, unless an encoding is named."""
    if not encoding:
        return c_string(field)
    # A field of fixed width may end in the middle of a letter.
    return field.partition(b"\0")[0].decode(encoding, errors="replace").strip()


def as_samples(titles: Sequence[str]) -> Sequence[str] | None:
    """Titles as ids. One title for all is the name of the batch, and a lone spectrum goes by its file."""
    return titles if all(titles) and len(set(titles)) > 1 else None


def time_of(
    year: int, month: int, day: int, hour: int = 0, minute: int = 0, second: int = 0
) -> datetime.datetime | None:
    """None where the fields were left blank, or are no date."""
    try:
        return datetime.datetime(year, month, day, hour, minute, second) if year > 1900 else None
    except ValueError:
        return None


def packed_time(bits: int) -> datetime.datetime | None:
    """A year, month, day, hour and minute in 12, 4, 5, 5 and 6 bits of one number."""
    return time_of(bits >> 20, bits >> 16 & 15, bits >> 11 & 31, bits >> 6 & 31, bits & 63)
