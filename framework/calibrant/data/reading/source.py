"""Where spectra come from, and the overrides for whatever a reader has to guess."""

import re
from pathlib import Path
from typing import Any, Literal, Self

import attrs

from calibrant.base.axis import unit_named
from calibrant.base.errors import CalibrantError, at
from calibrant.base.settings import Count, Label, Settings, build, plain_fields
from calibrant.data.quantity import parse_quantity


@attrs.frozen(kw_only=True)
class Source(Settings):
    """Files to read, and how.

    Attributes:
        path: a file, a folder, a list of files, or the example `tecator`.
        sheet: the sheet of a workbook.
        variable: the MATLAB variable, block of columns or kind of spectrum, where a file holds several.
        layout: whether the samples are in `rows` or in `columns`.
        unit: that of the axis: nm, cm-1 or um.
        id_column: the title of the column of sample ids, or `none`.
        axis: which row or column is the axis, counted from 1 among those that could be; `none` if the first
            is a spectrum; a MATLAB variable; or the wavelengths themselves, as a list or as [first, last].
        decimal: the decimal mark.
        id_pattern: a regular expression whose first group is the sample's id within a scan's name.
        quantity: what was measured: absorbance, transmittance, reflectance, intensity or unknown. After
            transmittance or reflectance, `percent` or `fraction` may follow.
        missing: further values that mean "not measured", such as -999.
    """

    path: str | tuple[str, ...] = ()
    sheet: str | None = None
    variable: str | None = None
    layout: Literal["rows", "columns"] | None = None
    unit: str | None = None
    id_column: str | None = None
    axis: Count | str | tuple[float, ...] | None = None
    decimal: Literal[".", ","] | None = None
    id_pattern: str | None = None
    quantity: str | None = None
    missing: Label | tuple[Label, ...] | None = None

    def check(self) -> None:
        with at("unit"):
            unit_named(self.unit)
        with at("quantity"):
            parse_quantity(self.quantity)
        try:
            has_group = self.id_pattern is None or re.compile(self.id_pattern).groups
        except (re.error, RecursionError, OverflowError) as error:
            raise CalibrantError(f"id_pattern: this is not a regular expression: {error}") from error
        if not has_group:
            raise CalibrantError(r"id_pattern: put the sample's id in brackets, as in (.+)_\d+")

    @property
    def missing_values(self) -> tuple[Label, ...]:
        if self.missing is None:
            return ()
        return self.missing if isinstance(self.missing, tuple) else (self.missing,)

    @property
    def paths(self) -> list[Path]:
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
        """With absolute paths. A bare word that is no file names an example, and stays as it is."""
        paths = [
            str(
                (folder / path).absolute()
                if (folder / path).exists() or path.suffix or path.parent.name
                else path
            )
            for path in self.paths
        ]
        return attrs.evolve(self, path=paths[0] if len(paths) == 1 else tuple(paths))

    @classmethod
    def from_plain(cls, value: Any) -> Self:
        """From a path, a list of paths, or a mapping of these keys."""
        source: Self = build(cls, value if hasattr(value, "keys") else {"path": value}, "key")
        return source

    def to_plain(self) -> Any:
        path = self.path[0] if len(self.path) == 1 else plain_fields(self)["path"]
        return {"path": path, **self.options} if self.options else path
