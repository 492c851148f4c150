"""Spectra, labelled by sample and wavelength."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from calibrant.arrays import Floats, Texts
from calibrant.axis import Axis, unit_named
from calibrant.columns import as_labels, find_column
from calibrant.errors import CalibrantError, at, listing

_DIMS = ("sample", "wavelength")


class Spectra:
    """A set of spectra with their properties.

    `data` is a float64 DataArray (sample, wavelength). Its wavelengths ascend and carry `attrs["units"]`;
    each property is a coordinate on `sample`. Missing numbers are NaN and missing text is "".
    """

    def __init__(self, data: xr.DataArray) -> None:
        if not isinstance(data, xr.DataArray) or set(data.dims) != set(_DIMS) or _DIMS[1] not in data.coords:
            raise CalibrantError("expected a DataArray (sample, wavelength) with a wavelength coordinate")
        self.data = _labelled(
            data.transpose(*_DIMS).to_numpy(),
            data["wavelength"].to_numpy(),
            data["wavelength"].attrs.get("units"),
            data["sample"].to_numpy() if "sample" in data.coords else None,
            _properties(data),
        ).assign_attrs(data.attrs)

    @classmethod
    def from_arrays(
        cls,
        x: ArrayLike,
        wavelength: ArrayLike,
        unit: str | None = "nm",
        samples: Sequence[Any] | NDArray[Any] | None = None,
        properties: Mapping[str, Any] | None = None,
    ) -> Self:
        """Label a copy of `x`, which has a row for each sample. Samples are numbered from 1 if unnamed."""
        spectra = cls.__new__(cls)
        spectra.data = _labelled(x, wavelength, unit, samples, properties or {})
        return spectra

    @property
    def axis(self) -> Axis:
        wavelength = self.data.coords.variables["wavelength"]
        return Axis(wavelength.values, wavelength.attrs["units"])

    @property
    def samples(self) -> Texts:
        return np.asarray(self.data.coords.variables["sample"].values, dtype=str)

    @property
    def properties(self) -> dict[str, NDArray[Any]]:
        return _properties(self.data)

    def isel(self, **positions: Any) -> Self:
        """Pick samples or wavelengths by position, as in xarray; a single one keeps its dimension."""
        kept = {dim: [index] if np.isscalar(index) else index for dim, index in positions.items()}
        try:
            return type(self)(self.data.isel(kept))
        except (IndexError, TypeError, ValueError) as error:
            raise CalibrantError(f"cannot select those positions: {error}") from error

    def sel(self, method: str | None = None, **labels: Any) -> Self:
        """Pick by wavelength, by sample id, or by the value of a property: `sel(set="cal")`."""
        picked = self
        for name, wanted in labels.items():
            if name == "wavelength" or (name == "sample" and not _are_labels(wanted)):
                try:
                    kept = {name: [wanted] if np.isscalar(wanted) else wanted}
                    picked = type(self)(picked.data.sel(kept, method=method))
                except (IndexError, KeyError, TypeError, ValueError) as error:
                    raise CalibrantError(f"cannot select that {name} from {self}: {error}") from error
            else:
                picked = picked._having(name, as_labels(np.atleast_1d(wanted)))
        return picked

    def _having(self, name: str, wanted: Texts) -> Self:
        columns = {"sample": self.samples, **self.properties}
        labels = as_labels(columns[find_column(name, columns)])
        if absent := sorted(set(wanted) - set(labels)):
            raise CalibrantError(f"no spectrum has the {name} {listing(absent)}")
        if name == "sample":
            return self.isel(sample=np.concatenate([np.flatnonzero(labels == one) for one in wanted]))
        return self.isel(sample=np.isin(labels, wanted))

    def __len__(self) -> int:
        return self.data.shape[0]

    def __repr__(self) -> str:
        return f"<Spectra: {len(self)} samples, {self.axis}; properties: {listing(self.properties)}>"


def _are_labels(wanted: Any) -> bool:
    return not isinstance(wanted, slice) and np.asarray(wanted).dtype != bool


def _properties(data: xr.DataArray) -> dict[str, NDArray[Any]]:
    return {
        str(name): variable.values
        for name, variable in data.coords.variables.items()
        if variable.dims == ("sample",) and name != "sample"
    }


def _labelled(
    x: ArrayLike, wavelength: ArrayLike, unit: str | None, samples: Any, properties: Mapping[str, Any]
) -> xr.DataArray:
    values, axis = np.atleast_2d(_floats(x, "spectra")), _floats(wavelength, "wavelengths")
    if values.ndim != 2 or axis.shape != values.shape[1:]:
        raise CalibrantError(
            f"the spectra have the shape {values.shape} and the wavelengths {axis.shape}; "
            "give one row for each sample and one column for each wavelength"
        )
    if values.size == 0:
        raise CalibrantError(f"there are no {'wavelengths' if len(values) else 'spectra'}")
    if not np.isfinite(axis).all():
        raise CalibrantError(f"wavelength number {np.argmin(np.isfinite(axis)) + 1} is missing")
    order = np.argsort(axis, kind="stable")
    axis = axis[order]
    if (repeated := axis[1:][np.diff(axis) == 0]).size:
        raise CalibrantError(f"the wavelength {repeated[0]:.10g} is repeated; keep one column for it")
    with at("samples"):
        ids = as_labels(_column(np.arange(1, len(values) + 1) if samples is None else samples, len(values)))
    coords: dict[str, Any] = {"sample": ids, "wavelength": ("wavelength", axis, {"units": unit_named(unit)})}
    for name, column in properties.items():
        with at(f"property {name!r}"):
            if name in _DIMS:
                raise CalibrantError("that name is taken by a dimension; rename it")
            coords[str(name)] = ("sample", _column(column, len(values)))
    return xr.DataArray(values.take(order, axis=1), coords=coords, dims=_DIMS)


def _floats(values: Any, what: str) -> Floats:
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise CalibrantError(f"the {what} must be an array of real numbers: {error}") from error


def _column(values: Any, length: int) -> NDArray[Any]:
    # As objects, so that a NaN in a list of text does not become the label "nan".
    column = np.array(values, dtype=object if isinstance(values, list | tuple) else None)
    if column.shape not in ((length,), (length, 1)):
        raise CalibrantError(f"expected one value for each of {length} spectra, got the shape {column.shape}")
    column = column.reshape(length)
    if column.dtype.kind in "fiu":
        return column
    holds = pd.api.types.infer_dtype(column[~pd.isna(column)])
    if holds in ("integer", "floating", "mixed-integer-float", "decimal"):
        return np.asarray(pd.to_numeric(column))
    return as_labels(column)
