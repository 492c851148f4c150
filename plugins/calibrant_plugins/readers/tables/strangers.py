"""Columns at either end of the spectra that are no part of them, such as untitled laboratory values."""

import numpy as np

import calibrant as cb
from calibrant_plugins.readers.tables.axes import counts

ABRUPT = 6  # times the largest ordinary step from one channel to the next
_MOST = 30  # columns at one end
_FEWEST_CHANNELS = 8

Separated = tuple[cb.Floats, cb.Floats, dict[str, cb.Floats]]
"""The spectra, their wavelengths, and the properties that stood among them."""


def separated(x: cb.Floats, wavelength: cb.Floats, titles: list[str], source: cb.Source) -> Separated:
    """Columns that are untitled, or just numbered, go by the option `properties`; others by their titles."""
    if counts(wavelength):
        if not source.properties:
            _refuse_strangers(x, source)
        n_first, n_last = _as_told(source.properties or "none", x)
        names = [f"y{number + 1}" for number in range(n_first + n_last)] if n_first + n_last > 1 else ["y"]
    elif source.properties not in (None, "none"):
        raise cb.CalibrantError("the option properties is for a table without titles, and this one has them")
    elif source.properties:
        return x, wavelength, {}
    else:
        n_first, n_last = _n_off_the_axis(x[:, ::-1], wavelength[::-1]), _n_off_the_axis(x, wavelength)
        names = titles[:n_first] + titles[len(titles) - n_last :]
        if names:
            cb.guessed(f"{cb.listing(names)} is no wavelength, by its title and its values", "properties")
    if not n_first + n_last:
        return x, wavelength, {}
    kept = slice(n_first, len(wavelength) - n_last)
    properties = dict(zip(names, np.delete(x, kept, axis=1).T, strict=True))
    return (
        x[:, kept],
        wavelength[: kept.stop - n_first] if counts(wavelength) else wavelength[kept],
        properties,
    )


def _as_told(option: str, x: cb.Floats) -> tuple[int, int]:
    end, _, count = option.partition(":")
    n_columns = 0 if end == "none" else int(count or 1)
    if n_columns >= x.shape[1]:
        raise cb.CalibrantError(f"properties: {option} leaves no spectrum of the {x.shape[1]} columns")
    n_first, n_last = (n_columns, 0) if end == "first" else (0, n_columns)
    rest = x[:, n_first : x.shape[1] - n_last]
    if n_columns and (n_left := _n_strangers(rest) + _n_strangers(rest[:, ::-1])):
        cb.warn(
            f"{n_left} more column(s) at an end of the spectra look like no part of them; check `properties`."
        )
    if n_columns and x.shape[1] > 4 * _MOST and not _n_strangers(x[:, ::-1] if n_first else x):
        cb.warn(f"The {end} column continues the spectra smoothly, and may be a channel; check `properties`.")
    return n_first, n_last


def _refuse_strangers(x: cb.Floats, source: cb.Source) -> None:
    """How many there are is never guessed, as one of them may lie near the level of the spectra."""
    line = "row" if source.layout == "columns" else "column"
    for end, count in {"last": _n_strangers(x), "first": _n_strangers(x[:, ::-1])}.items():
        if count:
            which = f"the {end} {line} is" if count == 1 else f"the {end} {count} {line}s are"
            edge = x.shape[1] - count + 1 if end == "last" else count
            raise cb.CalibrantError(
                f"{which} plainly no part of the spectra, which break off at {line} {edge} of the numbers. "
                f"If the {end} {line}s are laboratory values, give --properties {end}:{count}; if they are "
                "channels, --properties none"
            )


def _n_off_the_axis(x: cb.Floats, wavelength: cb.Floats) -> int:
    """Columns at the right with titles such as 2023 or X1, which lie far off the axis, as do their values."""
    gaps = np.abs(np.diff(wavelength))
    if not gaps.size or gaps[-_MOST:].max() <= 5 * np.median(gaps) or not (count := _n_strangers(x)):
        return 0
    is_a_further_range = count > 1 and np.isclose(np.median(gaps[1 - count :]), np.median(gaps), rtol=0.5)
    # Titles that were sorted as text put 10001 beside 3999, but its values fit those of 9997.
    nearest = np.abs(wavelength[:-count] - wavelength[-count]).argmin()
    steps = _steps(x[:, :-count])
    fits_elsewhere = _steps(x[:, [nearest, -count]])[0] <= ABRUPT * np.quantile(steps, 0.98)
    return 0 if gaps[-count] <= 5 * np.median(gaps) or is_a_further_range or fits_elsewhere else count


def _steps(x: cb.Floats) -> cb.Floats:
    """The mean size of the step from each column to the next."""
    with np.errstate(invalid="ignore", over="ignore"):
        jumps = np.abs(np.diff(x[:: len(x) // 200 + 1], axis=1))
    known = np.isfinite(jumps)
    return np.asarray(np.where(known, jumps, 0).sum(axis=0) / known.sum(axis=0).clip(1))


def _n_strangers(x: cb.Floats) -> int:
    """How many columns at the right follow a step that no part of the spectra comes near."""
    reach = min(_MOST, (x.shape[1] - _FEWEST_CHANNELS + 1) // 2, x.shape[1] // 4 + 1)
    if reach < 1:
        return 0
    steps = _steps(x)
    ordinary = np.quantile(steps[reach : len(steps) - reach], 0.98)
    for place in range(len(steps) - reach, len(steps)):
        # Noise often grows towards the end of a detector's range.
        before = steps[max(place - 10, 0) : place].max()
        is_abrupt = steps[place] > ABRUPT * max(before, ordinary)
        # Where there are sharp bands elsewhere, it is enough to stand far out from a quiet stretch.
        ends_a_quiet_stretch = before > 0 and steps[place] > max(2 * ABRUPT * before, ordinary / 2)
        if is_abrupt or ends_a_quiet_stretch:
            is_padding = (np.nan_to_num(x[:, place + 1 :]) == np.nan_to_num(x[0, place + 1 :])).all()
            return 0 if is_padding else len(steps) - place
    return 0
