"""The reading options that are applied after a reader, whatever the kind of file."""

import re

import numpy as np

from calibrant.base.arrays import Floats
from calibrant.base.axis import UNKNOWN, unit_named, usual_unit
from calibrant.base.columns import as_labels, as_numbers
from calibrant.base.errors import CalibrantError, guessed, listing, warn
from calibrant.data.laboratory import without_missing
from calibrant.data.quantity import Quantity
from calibrant.data.reading.source import Source
from calibrant.data.spectra import Spectra

APPLIED_FOR_READERS = frozenset({"unit", "quantity", "id_pattern", "missing"})


def axis_of(values: Floats, unit: str, source: Source, *, may_guess: bool) -> tuple[Floats, str]:
    """A file's wavelengths and unit, after the user's overrides."""
    unit = source.unit or unit
    if isinstance(source.axis, tuple):
        if len(source.axis) not in (2, len(values)):
            raise CalibrantError(
                f"axis: give [first, last] or all {len(values)} wavelengths, not {len(source.axis)}"
            )
        values = (
            np.array(source.axis)
            if len(source.axis) > 2
            else np.linspace(source.axis[0], source.axis[1], len(values))
        )
    if may_guess and unit == UNKNOWN and not source.unit:
        unit = usual_unit(values)
        guessed(
            f"the file states no unit{'' if unit == UNKNOWN else f'; the range is that of {unit}'}", "unit"
        )
    return values, unit_named(unit)


def with_axis(spectra: Spectra, source: Source, *, may_guess: bool) -> Spectra:
    values, unit = axis_of(spectra.axis.values, spectra.axis.unit, source, may_guess=may_guess)
    if not isinstance(source.axis, tuple):  # the spectra are ours, so a large set need not be copied again
        spectra.data["wavelength"].attrs["units"] = unit
        return spectra
    return Spectra(spectra.data.assign_coords(wavelength=("wavelength", values, {"units": unit})))


def with_quantity(spectra: Spectra, source: Source) -> Spectra:
    """The option says what the values are, and changes none of them."""
    if source.quantity is not None:
        Quantity.named(source.quantity, spectra.data.to_numpy()).label(spectra.data.attrs)
    return spectra


def with_id_pattern(spectra: Spectra, source: Source) -> Spectra:
    """The samples' ids in place of the scans' names, which become the property `scan`."""
    if source.id_pattern is None:
        return spectra
    names, pattern = spectra.samples.tolist(), re.compile(source.id_pattern)
    ids = [match[1] if (match := pattern.search(name)) else None for name in names]
    if not any(ids):
        raise CalibrantError(f"id_pattern: {source.id_pattern} fits no name; they are {listing(names, 3)}")
    if unfit := [name for name, found in zip(names, ids, strict=True) if not found]:
        warn(f"id_pattern does not fit {len(unfit)} name(s), which stay as they are: {listing(unfit)}.")
    name = "scan_name" if "scan" in spectra.properties else "scan"
    named = spectra.with_properties({name: spectra.samples})
    return named.with_samples([found or name for name, found in zip(names, ids, strict=True)])


def with_missing(spectra: Spectra, source: Source) -> Spectra:
    """In a spectrum, a code counts only if it lies far outside the other values: there 0 is a measurement."""
    if not (codes := source.missing_values):
        return spectra
    properties = {name: without_missing(column, codes) for name, column in spectra.properties.items()}
    spectra = spectra.with_properties(properties)
    x, numbers = spectra.data.to_numpy(), as_numbers(as_labels(list(codes)))
    others = x[np.isfinite(x) & ~np.isin(x, numbers)]
    if others.size:
        is_far = np.maximum(others.min() - numbers, numbers - others.max()) > np.ptp(others)
        x[np.isin(x, numbers[is_far & (numbers != 0)])] = np.nan
    return spectra
