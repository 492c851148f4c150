"""Parsing dates and times in the formats that people write. Every date column is parsed here."""

import functools
import re
import warnings

import numpy as np
import pandas as pd

from calibrant.base.arrays import Floats, Mask, Texts
from calibrant.base.columns import as_numbers

_THREE_NUMBERS = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?![\d:])")
_CHINESE = re.compile(r"(\d+)年(\d+)月(\d+)日")
_CHINESE_HALF_DAY = re.compile(r"([上下])午\s*([\d:]+)")
_WITHOUT_SEPARATORS = re.compile(r"(\d{5,8})(?:[T _-]?(\d\d):?(\d\d):?(\d\d)?)?")
_CHINESE_CLOCK = re.compile(r"(\d+)[时点](\d+)分(?:(\d+)秒)?")
# The time in "31.01.2025 14.05.00", as it is written in Finland or in the name of a file.
_CLOCK_WITHOUT_COLONS = re.compile(r"(\d+[./-]\d+[./-]\d+)[ T_]+(\d\d?)[.-](\d\d)(?:[.-](\d\d))?")
_OFFSET = re.compile(r"(?<=:\d\d)(\.\d+)? ?(Z|[+-]\d\d:?\d\d|\(?(GMT|UTC)([+-][\d:]+)?\)?)$")
# Only complete dates are parsed, because pandas would invent the missing parts of an incomplete one.
_WHOLE_DATE = r"\d{4}\D\d\d?\D\d|\d\W*[^\W\d]{3}.*\d|[^\W\d]{3}\W*\d+\D+\d\d"

_ORDERS = ("ymd", "dmy", "mdy")
_EXCEL_DAYS = (25_569, 73_050)  # the serial numbers of 1970 and of 2099
_UNIX_HOURS = (275_000, 580_000)  # 2001 and 2036, in hours since 1970
_YEARS = (1950, 2100)  # a number outside this range is not accepted as a year
_CENTURY_PIVOT = 69  # as in POSIX, the two-digit years 69 to 99 are 1969 to 1999
_MAX_SPAN_RATIO = 5  # the longest plausible time span, as a multiple of the shortest one (at least a year)


def readings_of(labels: Texts, *, is_titled_as_dates: bool = False) -> list[Floats]:
    """Parse a column as dates in every plausible way.

    A column has one order of day, month and year throughout. Only the orders that parse the most cells are
    returned. Times are local: an offset from UTC is ignored, so that days end at the user's midnight.

    Args:
        labels: the cells as text, of shape (n,).
        is_titled_as_dates: whether the title of the column says that it holds dates. Only then can a number
            with fewer than seven digits be a date.

    Returns:
        An array of shape (n,) for each interpretation, in hours since 1970, with NaN for a cell that is not a
        date.
    """
    distinct, place = np.unique(labels, return_inverse=True)
    return [reading[place] for reading in _readings(tuple(distinct.tolist()), is_titled_as_dates)]


# A date column is parsed twice: to check it when it is read, and again when it is used.
@functools.lru_cache(2)
def _readings(distinct: tuple[str, ...], is_titled_as_dates: bool) -> list[Floats]:
    texts = [_tidied(label) for label in distinct]
    fewest_digits = 5 if is_titled_as_dates else 7
    spellings = dict.fromkeys(
        tuple(_year_first(text, order, fewest_digits) for text in texts) for order in _ORDERS
    )
    readings = [_parsed(spelling) for spelling in spellings]
    if is_titled_as_dates:
        days = as_numbers(np.array(distinct, dtype=str))
        is_serial = (_EXCEL_DAYS[0] <= days) & (days <= _EXCEL_DAYS[1])
        readings.append(np.where(is_serial, np.round((days - _EXCEL_DAYS[0]) * 86_400) / 3600, np.nan))
        for per_hour in (3600, 3_600_000):  # seconds or milliseconds since 1970
            hours = days / per_hour
            readings.append(np.where((hours > _UNIX_HOURS[0]) & (hours < _UNIX_HOURS[1]), hours, np.nan))
    most = max(np.isfinite(reading).sum() for reading in readings)
    readings = [reading for reading in readings if np.isfinite(reading).sum() == most]
    if most > 1:  # Mistaking the day for the year spreads the dates over decades.
        longest = _MAX_SPAN_RATIO * max(min(map(span_of, readings)), 365 * 24)
        readings = [reading for reading in readings if span_of(reading) <= longest]
    return readings


def span_of(hours: Floats) -> float:
    """Measure the time from the first date of a reading to its last.

    Args:
        hours: one of the arrays from `readings_of`, with at least one date.

    Returns:
        The span in hours.
    """
    return float(np.nanmax(hours) - np.nanmin(hours))


def _tidied(label: str) -> str:
    if found := _CLOCK_WITHOUT_COLONS.fullmatch(label.strip()):
        date, *clock = found.groups()
        return f"{date} {':'.join(filter(None, clock))}"
    label = _CHINESE.sub(r"\1-\2-\3 ", label)
    label = _CHINESE_CLOCK.sub(lambda found: ":".join(filter(None, found.groups())), label)
    label = _CHINESE_HALF_DAY.sub(lambda found: f"{found[2]} {'AM' if found[1] == '上' else 'PM'}", label)
    return _OFFSET.sub("", label).strip()


def _year_first(text: str, order: str, fewest_digits: int) -> str:
    """Rewrite a numeric date in the form 2025-01-31, if it can be read in this order."""
    if found := _WITHOUT_SEPARATORS.fullmatch(text):
        digits, *clock = found.groups()
        if len(digits) < fewest_digits:
            return ""
        digits = digits.zfill(len(digits) + len(digits) % 2)  # a spreadsheet drops a leading zero
        cuts = (-4, -2) if order == "ymd" else (2, 4)
        date = _iso(order, digits[: cuts[0]], digits[cuts[0] : cuts[1]], digits[cuts[1] :])
        return f"{date} {':'.join(filter(None, clock))}".strip()

    def as_iso(found: re.Match[str]) -> str:
        first, mark, second, third = found.groups()
        # Nobody writes the month first with dots.
        return _iso("dmy" if (order, mark) == ("mdy", ".") else order, first, second, third)

    return _THREE_NUMBERS.sub(as_iso, text)


def _iso(order: str, *numbers: str) -> str:
    year, month, day = (numbers[order.index(letter)] for letter in "ymd")
    if len(year) == 2:
        year = ("19" if int(year) >= _CENTURY_PIVOT else "20") + year
    is_date = _YEARS[0] <= int(year) < _YEARS[1] and 1 <= int(month) <= 12 and len(day) <= 2
    return f"{year}-{month:0>2}-{day:0>2}" if is_date else "?"


def _parsed(spelling: tuple[str, ...]) -> Floats:
    texts = pd.Series(spelling, dtype=object)
    is_whole = texts.str.contains(_WHOLE_DATE) & ~texts.str.contains("?", regex=False)
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(texts.where(is_whole), format="mixed", errors="coerce", utc=True)
    return np.asarray((dates - pd.Timestamp("1970-01-01", tz="UTC")) / pd.Timedelta(hours=1), dtype=float)


def are_same_dates(ours: Texts, theirs: Texts) -> Mask:
    """Mark the pairs that are the same date. Times are compared to the precision that both have."""
    n_colons = np.minimum(np.strings.count(ours, ":"), np.strings.count(theirs, ":"))
    seconds = np.select([n_colons == 0, n_colons == 1], [24 * 3600, 60], 1)
    their_readings = readings_of(theirs)
    agreements = [
        np.round(our_hours * 3600) // seconds == np.round(their_hours * 3600) // seconds
        for our_hours in readings_of(ours)
        for their_hours in their_readings
    ]
    return np.asarray(max(agreements, key=np.count_nonzero))
