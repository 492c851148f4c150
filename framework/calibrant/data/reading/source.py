"""The files to read, the reading options, and applying the options that all formats share."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import attrs
import numpy as np

from calibrant.base.arrays import Floats
from calibrant.base.axis import UNKNOWN, unit_named, usual_unit
from calibrant.base.columns import as_labels, as_numbers
from calibrant.base.errors import CalibrantError, at, guessed, warn
from calibrant.base.files import has_wildcards, with_wildcards_expanded
from calibrant.base.messages import Message, listing
from calibrant.base.settings import Count, Label, Settings, build, plain_fields
from calibrant.data.laboratory import without_missing
from calibrant.data.quantity import Quantity, parse_quantity
from calibrant.data.spectra import Spectra

_RANGE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:[-\u2013~\uff5e:]|to|\.\.)\s*(\d+(?:\.\d+)?)\s*")


def _range_as_numbers(axis: Any) -> Any:
    """People write [900, 1700] as 900-1700."""
    found = _RANGE.fullmatch(axis) if isinstance(axis, str) else None
    return (float(found[1]), float(found[2])) if found else axis


@attrs.frozen(kw_only=True)
class Source(Settings):
    """Files to read, and how.

    Attributes:
        path: a file, a folder, a pattern with `*` or `?`, a list of these, or the example `tecator`.
        sheet: the sheet of a workbook.
        variable: the MATLAB variable, block of columns or kind of spectrum to read, if a file has several.
        layout: whether the samples are in `rows` or in `columns`.
        unit: the unit of the wavelength axis: nm, cm-1 or um.
        id_column: the title of the column of sample ids, or `none`.
        axis: the row or column that holds the wavelengths, counted from 1 among the possible ones. It can
            also be `none` if the first is a spectrum, the name of a MATLAB variable, or the wavelengths
            themselves, as a list or as [first, last].
        decimal: the decimal mark.
        id_pattern: a regular expression whose first group is the sample's id within a scan's name.
        quantity: the measured quantity: absorbance, transmittance, reflectance, intensity or unknown.
            Transmittance and reflectance may be followed by `percent` or `fraction`.
        missing: further values that mean "not measured", such as -999.
        encoding: the character encoding of a text file, such as shift_jis, cp1251 or big5.
        properties: the columns of a table without titles that hold reference values: `last`, `last:3`,
            `first`, or `none`. They are named y, or y1, y2 and so on.
        join: how `references` are matched with the spectra: by `id`, or by `position` if there are no ids.
        resample: interpolate files whose axes differ slightly onto one axis.
        time: the column of dates, times or numbers that says when each scan was made, or `none`.
    """

    path: str | tuple[str, ...] = ()
    sheet: str | None = None
    variable: str | None = None
    layout: Literal["rows", "columns"] | None = None
    unit: str | None = None
    id_column: str | None = None
    axis: Count | str | tuple[float, ...] | None = attrs.field(default=None, converter=_range_as_numbers)
    decimal: Literal[".", ","] | None = None
    id_pattern: str | None = None
    quantity: str | None = None
    missing: Label | tuple[Label, ...] | None = None
    encoding: str | None = None
    properties: str | None = None
    join: Literal["id", "position"] | None = None
    resample: bool | None = None
    time: str | None = None

    def check(self) -> None:
        with at("unit"):
            unit_named(self.unit)
        with at("quantity"):
            parse_quantity(self.quantity)
        with at("properties"):
            _check_properties(self.properties)
        with at("encoding"):
            _check_encoding(self.encoding)
        with at("id_pattern"):
            _check_id_pattern(self.id_pattern)

    @property
    def missing_values(self) -> tuple[Label, ...]:
        if self.missing is None:
            return ()
        return self.missing if isinstance(self.missing, tuple) else (self.missing,)

    @property
    def paths(self) -> list[Path]:
        """The files and folders; a pattern stands for those that it fits."""
        return with_wildcards_expanded(self._as_written)

    @property
    def _as_written(self) -> list[Path]:
        return [
            Path(path).expanduser() for path in ([self.path] if isinstance(self.path, str) else self.path)
        ]

    @property
    def options(self) -> dict[str, Any]:
        """The overrides that are set."""
        return {
            key: value for key, value in plain_fields(self).items() if key != "path" and value is not None
        }

    def starting_from(self, folder: Path) -> Self:
        """Make the paths absolute. A single word that is not a file names an example, and is kept."""
        paths = []
        for written in self._as_written:
            # In a recipe that was written on Windows, backslashes separate the folders.
            path = written if (folder / written).exists() else Path(str(written).replace("\\", "/"))
            is_file = (folder / path).exists() or path.suffix or path.parent.name or has_wildcards(path)
            paths.append(str((folder / path).absolute() if is_file else path))
        return attrs.evolve(self, path=paths[0] if len(paths) == 1 else tuple(paths))

    @classmethod
    def from_plain(cls, value: Any) -> Self:
        """From a path, a list of paths, or a mapping of these keys."""
        source: Self = build(cls, value if hasattr(value, "keys") else {"path": value}, Message("key"))
        return source

    def to_plain(self) -> Any:
        path = self.path[0] if len(self.path) == 1 else plain_fields(self)["path"]
        return {"path": path, **self.options} if self.options else path


def _check_properties(value: str | None) -> None:
    if value and not re.fullmatch(r"(first|last)(:[1-9]\d{0,3})?|none", value):
        raise CalibrantError(
            "the value must be `last`, `first`, `none` or a count such as `last:3`, not {value!r}",
            code="invalid_option",
            value=value,
        )


def _check_encoding(encoding: str | None) -> None:
    try:
        b"a".decode(encoding or "ascii", errors="ignore")
    except (LookupError, ValueError) as error:
        raise CalibrantError(
            "{encoding!r} is not a known encoding. Use a name such as `cp1251`",
            code="unknown_encoding",
            encoding=encoding,
        ) from error


def _check_id_pattern(pattern: str | None) -> None:
    try:
        has_group = pattern is None or re.compile(pattern).groups
    except (re.error, RecursionError, OverflowError) as error:
        raise CalibrantError(
            "the pattern is not a valid regular expression: {error}", code="invalid_id_pattern", error=error
        ) from error
    if not has_group:
        raise CalibrantError(
            "the pattern has no group. Put parentheses around the part that is the sample id, as in "
            "`(.+)_\\d+`",
            code="invalid_id_pattern",
        )


APPLIED_FOR_READERS = frozenset({"unit", "quantity", "id_pattern", "missing", "join", "resample", "time"})


def axis_of(values: Floats, unit: str, source: Source, *, may_guess: bool) -> tuple[Floats, str]:
    """A file's wavelengths and unit, after the user's overrides."""
    unit = source.unit or unit
    if isinstance(source.axis, tuple):
        if len(source.axis) not in (2, len(values)):
            with at("axis"):
                raise CalibrantError(
                    "give either `[first, last]` or all {n_channels} wavelengths, but not a list of "
                    "{n_given}",
                    code="axis_length_mismatch",
                    n_channels=len(values),
                    n_given=len(source.axis),
                )
        values = (
            np.array(source.axis)
            if len(source.axis) > 2
            else np.linspace(source.axis[0], source.axis[1], len(values))
        )
    if may_guess and unit == UNKNOWN and not source.unit:
        unit = usual_unit(values)
        if unit == UNKNOWN:
            guessed("the file does not state the unit of the axis", "unit", code="assumed_unit")
        else:
            guessed(
                "the file does not state the unit of the axis, so {unit} was assumed from its range",
                "unit",
                code="assumed_unit",
                unit=unit,
            )
    return values, unit_named(unit)


def with_axis(spectra: Spectra, source: Source, *, may_guess: bool) -> Spectra:
    values, unit = axis_of(spectra.axis.values, spectra.axis.unit, source, may_guess=may_guess)
    if not isinstance(source.axis, tuple):  # the spectra are ours, so a large set need not be copied again
        spectra.data["wavelength"].attrs["units"] = unit
        return spectra
    return Spectra(spectra.data.assign_coords(wavelength=("wavelength", values, {"units": unit})))


def with_quantity(spectra: Spectra, source: Source) -> Spectra:
    """Label the spectra with the option `quantity`. The values are not converted."""
    if source.quantity is not None:
        Quantity.named(source.quantity, spectra.data.to_numpy()).label(spectra.data.attrs)
    return spectra


def ids_in(names: Sequence[str], pattern: str) -> list[str | None]:
    """Extract sample ids from the names of scans.

    Args:
        names: the names of the scans.
        pattern: a regular expression whose first group is the id, as in the reading option `id_pattern`.

    Returns:
        The id within each name, or None where the pattern does not fit.
    """
    matches = map(re.compile(pattern).search, names)
    return [match[1] if match else None for match in matches]


def required_ids_in(names: Sequence[str], pattern: str) -> list[str | None]:
    """Like `ids_in`, but it is an error if the pattern matches no name."""
    ids = ids_in(names, pattern)
    if not any(ids):
        with at("id_pattern"):
            raise CalibrantError(
                "the pattern {pattern} matches none of the scan names ({names})",
                code="id_pattern_does_not_match",
                pattern=pattern,
                names=listing(names, 3),
            )
    return ids


def with_id_pattern(spectra: Spectra, source: Source) -> Spectra:
    """The samples' ids in place of the scans' names, which become the property `scan`."""
    if source.id_pattern is None:
        return spectra
    names = spectra.samples.tolist()
    ids = required_ids_in(names, source.id_pattern)
    if unmatched := [name for name, found in zip(names, ids, strict=True) if not found]:
        warn(
            Message.plural(
                "`id_pattern` does not match {n_names} name, which was left unchanged: {names}.",
                "`id_pattern` does not match {n_names} names, which were left unchanged: {names}.",
                n=len(unmatched),
                code="id_pattern_does_not_match",
                n_names=len(unmatched),
                names=listing(unmatched),
            )
        )
    name = "scan_name" if "scan" in spectra.properties else "scan"
    named = spectra.with_properties({name: spectra.samples})
    return named.with_samples([found or name for name, found in zip(names, ids, strict=True)])


def with_missing(spectra: Spectra, source: Source) -> Spectra:
    """Apply the option `missing`. In spectra, a code must be far outside the other values, and not 0."""
    codes = source.missing_values
    if not codes:
        return spectra
    properties = {name: without_missing(column, codes) for name, column in spectra.properties.items()}
    spectra = spectra.with_properties(properties)
    x = spectra.data.to_numpy()
    numbers = as_numbers(as_labels(list(codes)))
    others = x[np.isfinite(x) & ~np.isin(x, numbers)]
    if others.size:
        is_far = np.maximum(others.min() - numbers, numbers - others.max()) > np.ptp(others)
        x[np.isin(x, numbers[is_far & (numbers != 0)])] = np.nan
    return spectra
