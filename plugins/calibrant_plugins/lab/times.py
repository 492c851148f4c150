"""The times of results. They are local, and stored as text that sorts in time order."""

import datetime
from collections.abc import Sequence

import numpy as np
import pandas as pd

import calibrant as cb
from calibrant.io import readings_of, span_of
from calibrant.messages import at
from calibrant.samples import SampleTable

When = str | datetime.date | np.datetime64
"""A date, or a date with a time."""

_NEAR = 7 * 24  # hours; an ambiguous date is accepted if one reading is this close to the time of measuring


def now() -> str:
    return datetime.datetime.now().isoformat(" ", "seconds")


def as_text(hours: cb.Floats) -> list[str]:
    """Convert hours since 1970, as `readings_of` gives them. An unknown time becomes empty text."""
    seconds = np.round(np.nan_to_num(hours) * 3600).astype(np.int64).astype("datetime64[s]")
    texts = np.strings.replace(np.datetime_as_string(seconds), "T", " ")
    return list(np.where(np.isnan(hours), "", texts).tolist())


def in_brief(time: str) -> str:
    """Midnight means that only the date is known."""
    return time.removesuffix(" 00:00:00")


def as_hours(time: str) -> float:
    return float((np.datetime64(time) - np.datetime64("1970-01-01")) / np.timedelta64(1, "h"))


def parsed(name: str, when: When) -> str:
    """Read the argument with this name."""
    if isinstance(when, datetime.date | np.datetime64) and not pd.isna(when):
        return pd.Timestamp(when).strftime("%Y-%m-%d %H:%M:%S")
    readings = {text for hours in readings_of(np.array([str(when)])) for text in as_text(hours)} - {""}
    if len(readings) != 1:
        with at(name):
            raise cb.CalibrantError(
                "{value!r} is not a clear date. Write it as 2025-01-31 or 2025-01-31 14:05",
                code="not_a_date",
                value=str(when),
            )
    return readings.pop()


def last_moment(until: When) -> str:
    """A date without a time includes its whole day."""
    return parsed("until", until).replace(" 00:00:00", " 23:59:59")


def own_times(table: SampleTable, default: str) -> Sequence[str]:
    """The time that each scan states, or empty text."""
    times = table.times
    is_ambiguous = cb.Message.of(times.problem).code == "ambiguous_date"
    if times.problem and not is_ambiguous:
        cb.warn(
            "Some scans were given the time {time}, because {problem}.",
            code="scans_without_time",
            time=default,
            problem=times.problem,
        )
    if not times.are_dates:
        return [""] * len(table.scans)
    # The sample table prefers the reading with the shortest span, but all readings of a single day have that.
    readings = [
        hours
        for hours in readings_of(times.labels, is_titled_as_dates=True)
        if np.isfinite(hours).any() and (is_ambiguous or span_of(hours) < span_of(times.values) + 24)
    ]
    if np.nanmax(times.values) > as_hours(now()) + _NEAR and len(readings) < 2:
        cb.warn("Some scans have a date in the future. Check the instrument's clock.", code="date_in_future")
    if len({tuple(as_text(hours)) for hours in readings}) < 2:
        return as_text(times.values)
    distances = [abs(np.nanmax(hours) - as_hours(default)) for hours in readings]
    if min(distances) > _NEAR:
        raise cb.CalibrantError(
            "the date {date!r} is ambiguous, because the day or the month may come first. Write it as "
            "2025-01-31, or give the approximate date with {remedy}",
            code="ambiguous_date",
            date=next(label for label in times.labels.tolist() if label),
            remedy=cb.Remedy("time"),
        )
    return as_text(readings[int(np.argmin(distances))])
