"""The dates that exports hold, which mostly follow the computer's regional settings."""

import datetime
import re

from calibrant_plugins.readers.header_fields import time_of

_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?(?:[.,]\d+)? *([ap]\.? ?m\b)?", re.I)
_DATE = re.compile(r"(\d{1,4})([-/.])(\d\d?)[-/.](\d{1,4})")
_IN_WORDS = re.compile(rf"({'|'.join(_MONTHS)}) +(\d\d?) .* (\d{{4}})")  # Mon May 06 15:13:40 CEST 2013


def time_in(text: str, order: str | None = None) -> datetime.datetime | None:
    """The date and time in a text, unless in doubt. `order` is such as `ymd`, where the format fixes it."""
    clock, date = _CLOCK.search(text), _date_in(text, order)
    if clock is None or date is None:
        return None
    hour = int(clock[1])
    if clock[4]:
        hour = hour % 12 + (12 if clock[4][0] in "pP" else 0)
    year, month, day = date
    if year < 100:
        year += 2000 if year < 70 else 1900
    return time_of(year, month, day, hour, int(clock[2]), int(clock[3] or 0))


def _date_in(text: str, order: str | None) -> tuple[int, int, int] | None:
    if words := _IN_WORDS.search(text):
        return int(words[3]), _MONTHS.index(words[1]) + 1, int(words[2])
    if not (match := _DATE.search(text)):
        return None
    first, second, third = int(match[1]), int(match[3]), int(match[4])
    if first > 31 or (order == "ymd" and third <= 31):
        return first, second, third
    if order == "mdy":
        return third, first, second
    if third <= 31:  # any of the three could be the year
        return None
    if match[2] == "." or first > 12 or first == second:
        return third, second, first
    return (third, first, second) if second > 12 else None
