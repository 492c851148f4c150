"""Turning the arrays of scikit-learn into spectra, and our errors into those that it expects."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from calibrant.base.arrays import Floats
from calibrant.base.columns import as_labels, as_numbers
from calibrant.base.errors import CalibrantError
from calibrant.data.spectra import Spectra


class InputError(CalibrantError, ValueError):
    """scikit-learn and its users expect a ValueError."""


@contextlib.contextmanager
def as_value_errors() -> Iterator[None]:
    try:
        yield
    except CalibrantError as error:
        raise InputError(*error.args) from error


def labelled(
    x: Any, wavelength: Any, y: Any = None, groups: Any = None, given: Any = None
) -> tuple[Spectra, dict[str, Any]]:
    """Arrays as spectra, and the `target` and `group` that name their columns.

    If `x` was `given` as spectra, their ids and properties are kept, because they reveal replicate scans.
    """
    columns = np.empty(0) if y is None else np.asarray(y).reshape(len(x), -1).T
    if pd.isna(columns).any():
        raise CalibrantError(
            "`y` has missing values. Remove those rows first", code="missing_reference_values"
        )
    targets = {f"y{number}": column for number, column in enumerate(columns)}
    properties = targets | ({} if groups is None else {"group": groups})
    if isinstance(given, Spectra) and (wavelength is None or np.array_equal(wavelength, given.axis.values)):
        spectra = given.with_properties(properties)
    else:
        axis = np.arange(1, x.shape[1] + 1) if wavelength is None else wavelength
        spectra = Spectra.from_arrays(x, axis, None, None, properties)
    return spectra, {"target": list(targets), "group": None if groups is None else "group"}


def wavelengths_of(x: Any) -> Floats | None:
    """The labels of a DataArray's or DataFrame's columns, if they are wavelengths."""
    x = x.data if isinstance(x, Spectra) else x
    if isinstance(x, xr.DataArray) and x.ndim == 2 and x.dims[1] in x.coords:
        labels = x[x.dims[1]].to_numpy()
    elif isinstance(x, pd.DataFrame) and not x.columns.equals(pd.RangeIndex(x.shape[1])):
        labels = x.columns.to_numpy()
    else:
        return None
    numbers = as_numbers(as_labels(labels))
    return numbers if np.isfinite(numbers).all() else None
