"""ENVI images and spectral libraries."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

import calibrant as cb
from calibrant.io import Quantity, read_text, require_size, unit_in

_DTYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_ORDERS = {
    "bsq": ("bands", "lines", "samples"),
    "bil": ("lines", "bands", "samples"),
    "bip": ("lines", "samples", "bands"),
}
_DATA_SUFFIXES = ("", ".raw", ".dat", ".img", ".bil", ".bip", ".bsq", ".bin", ".sli")


class ENVI(cb.Reader):
    """ENVI images, as their pixels row by row, and ENVI spectral libraries."""

    name = "envi"
    blames_the_file = True

    def claims(self, path: Path, head: bytes) -> bool:
        return path.suffix.lower() == ".hdr" or (
            path.suffix.lower() in _DATA_SUFFIXES and bool(_header_of(path))
        )

    def read(self, path: Path, source: cb.Source) -> cb.Spectra:
        header, cube = _open(path)
        require_size(math.prod(cube.shape))
        is_library = "library" in header.get("file type", "").lower()
        x = cube.read(np.s_[:, :, :]).reshape(-1, cube.shape[1 if is_library else 2])
        axis, unit = _axis(header, x.shape[1])
        if is_library:
            return cb.Spectra.from_arrays(
                x, axis, unit, _items(header.get("spectra names", "")) or None, quantity=_quantity(header)
            )
        row, column = np.indices(cube.shape[:2]).reshape(2, -1)
        return cb.Spectra.from_arrays(
            x, axis, unit, properties={"row": row, "column": column}, quantity=_quantity(header)
        )

    def open_image(self, path: Path) -> xr.DataArray:
        header, cube = _open(path)
        axis, unit = _axis(header, cube.shape[2])
        coords = {"row": np.arange(cube.shape[0]), "column": np.arange(cube.shape[1])}
        values = xr.Variable(("row", "column", "wavelength"), indexing.LazilyIndexedArray(cube))
        labels = dict(cube.attrs)
        Quantity.named(_quantity(header), np.empty((0, 0))).label(labels)
        return xr.DataArray(
            values, {**coords, "wavelength": ("wavelength", axis, {"units": unit})}, attrs=labels
        )


class _Cube(xr.backends.BackendArray):
    """The values as (line, sample, band). The file is mapped anew for each read, so no pages pile up."""

    def __init__(self, mapping: tuple[Any, ...], axes: list[int], ignored: str | None, scale: float) -> None:
        self.mapping, self.axes, self.ignored, self.scale = mapping, axes, ignored, scale
        _, stored, _, _, shape = mapping
        self.shape = tuple(shape[axis] for axis in axes)
        self.dtype = stored.newbyteorder("=") if ignored is None and scale == 1 else np.dtype(float)
        self.attrs = {} if stored.kind == "f" else {"saturation": np.iinfo(stored).max / scale}

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self.read)

    def _mapped(self) -> Any:
        return np.memmap(*self.mapping).transpose(self.axes)

    def read(self, key: Any) -> Any:
        *pixels, bands = key
        # Where each band lies apart, the system maps megabytes around every one, so they are taken singly.
        if self.axes[2] == 0 and isinstance(bands, slice) and (some := range(self.shape[2])[bands]):
            stored = np.moveaxis(np.array([np.array(self._mapped()[*pixels, band]) for band in some]), 0, -1)
        else:
            stored = self._mapped()[key]
        values = np.array(stored, self.dtype, order="C")
        if self.ignored is not None:
            values[stored == np.array(self.ignored, float).astype(stored.dtype)] = np.nan
        return values if self.scale == 1 else values / self.scale


def _open(path: Path) -> tuple[dict[str, str], _Cube]:
    header_path = path if path.suffix.lower() == ".hdr" else _header_of(path)[0]
    header = _parse(read_text(header_path, 2**24))
    return header, _cube(header, path if path != header_path else _data_of(path))


def _axis(header: dict[str, str], n_bands: int) -> tuple[cb.Floats, str]:
    if "wavelength" not in header:
        cb.guessed("the header lists no wavelengths, so the axis is band numbers", "axis")
        return np.arange(1.0, n_bands + 1), "unknown"
    if len(axis := np.array(_items(header["wavelength"]), dtype=float)) != n_bands:
        raise cb.CalibrantError(f"the header lists {len(axis)} wavelengths for {n_bands} bands")
    return axis, unit_in(header.get("wavelength units", ""))


def _quantity(header: dict[str, str]) -> str | None:
    """The scale factor is divided out. A factor of 1 is written by many programs for any data."""
    return "reflectance fraction" if float(header.get("reflectance scale factor") or 1) != 1 else None


def _header_of(data: Path) -> list[Path]:
    if not data.is_file():
        return []
    return [path for path in (data.with_suffix(".hdr"), data.with_name(f"{data.name}.hdr")) if path.is_file()]


def _data_of(header: Path) -> Path:
    suffixes = [*_DATA_SUFFIXES, *map(str.upper, _DATA_SUFFIXES)]
    for path in (header.with_name(header.stem + suffix) for suffix in suffixes):
        if path.is_file():
            return path
    raise cb.CalibrantError(f"its data file is missing: expected {header.stem}.raw, .dat or .img beside it")


def _parse(text: str) -> dict[str, str]:
    if not text.lstrip().startswith("ENVI"):
        raise cb.CalibrantError("this is not an ENVI header")
    text = "\n".join(line for line in text.splitlines() if not line.lstrip().startswith(";"))
    if text.count("{") != text.count("}"):
        raise cb.CalibrantError("the header is cut short: a { is never closed")
    fields = re.findall(r"^([^=\n]+)=[ \t]*(\s*\{[^}]*\}|.*)", text, re.MULTILINE)
    return {key.strip().lower(): value.strip().strip("{}").strip() for key, value in fields}


def _items(value: str) -> list[str]:
    return [item.strip() for item in value.split(",") if item.strip()]


def _cube(header: dict[str, str], data: Path) -> _Cube:
    for key in ("lines", "samples", "bands", "data type"):
        if not header.get(key, "").isdecimal() or not int(header[key]):
            raise cb.CalibrantError(f"the header needs a positive whole number for {key!r}")
    order = _ORDERS.get(header.get("interleave", "bsq" if header["bands"] == "1" else "").lower())
    if order is None or int(header["data type"]) not in _DTYPES:
        raise cb.CalibrantError(
            "the header needs an interleave of bsq, bil or bip, and a data type that is real"
        )
    if "byte order" not in header:
        cb.guessed(
            "the header states no byte order, so it is little-endian; add `byte order = 1` if not", None
        )
    dtype = np.dtype((">" if header.get("byte order") == "1" else "<") + _DTYPES[int(header["data type"])])
    offset, shape = int(header.get("header offset") or 0), tuple(int(header[key]) for key in order)
    promised, present = shape[0] * shape[1] * shape[2], (data.stat().st_size - offset) // dtype.itemsize
    if promised > present:
        require_size(promised, present)
    axes = [order.index(key) for key in _ORDERS["bip"]]
    if not (scale := float(header.get("reflectance scale factor") or 1)) > 0:
        raise cb.CalibrantError("the reflectance scale factor must be above 0")
    for key, neutral in {"data gain values": 1, "data offset values": 0, "bbl": 1}.items():
        if any(float(item) != neutral for item in _items(header.get(key, ""))):
            cb.warn(f"{data.name}: the header's `{key}` was not applied; the values are as stored.")
    return _Cube((data.absolute(), dtype, "r", offset, shape), axes, header.get("data ignore value"), scale)
