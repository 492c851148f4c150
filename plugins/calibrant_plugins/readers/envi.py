"""ENVI images and spectral libraries."""

import re
from pathlib import Path

import numpy as np

import calibrant as cb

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

    def claims(self, path: Path, head: bytes) -> bool:
        return path.suffix.lower() == ".hdr" or (
            path.suffix.lower() in _DATA_SUFFIXES and bool(_header_of(path))
        )

    def read(self, path: Path, source: cb.Source) -> cb.Spectra:
        header_path = path if path.suffix.lower() == ".hdr" else _header_of(path)[0]
        header = _parse(cb.read_text(header_path, 2**24))
        cube = _cube(header, path if path != header_path else _data_of(path))
        cb.require_size(cube.size)
        is_library = "library" in header.get("file type", "").lower()
        x = np.array(cube, dtype=float).reshape(-1, cube.shape[1 if is_library else 2])
        if "data ignore value" in header:
            x[x == np.array(header["data ignore value"], float).astype(cube.dtype)] = np.nan
        if "wavelength" in header:
            axis = np.array(_items(header["wavelength"]), dtype=float)
        else:
            cb.guessed("the header lists no wavelengths, so the axis is band numbers", "axis")
            axis = np.arange(1.0, x.shape[1] + 1)
        unit = cb.unit_in(header.get("wavelength units", ""))
        if is_library:
            return cb.Spectra.from_arrays(x, axis, unit, _items(header.get("spectra names", "")) or None)
        row, column = np.indices(cube.shape[:2]).reshape(2, -1)
        return cb.Spectra.from_arrays(x, axis, unit, properties={"row": row, "column": column})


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


def _cube(header: dict[str, str], data: Path) -> np.ndarray:
    """The values as (line, sample, band), left on disk."""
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
        cb.require_size(promised, present)
    return np.memmap(data, dtype, "r", offset, shape).transpose([order.index(key) for key in _ORDERS["bip"]])
