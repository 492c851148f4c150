"""Galactic (GRAMS) SPC files."""

import struct
from pathlib import Path

import numpy as np

import calibrant as cb
from calibrant.io import NoSpectraError, read_bytes, require_size
from calibrant_plugins.readers.common import MAX_BYTES, numbers, require_header

_NEW, _OLD = 0x4B, 0x4D
_SHORT_VALUES, _SEVERAL, _AXIS_IN_EACH, _LISTED_AXIS = 0x01, 0x04, 0x40, 0x80
_FLOATS = -128  # in place of an exponent
_SUBHEADER = 32
_OLE = b"\xd0\xcf\x11\xe0"  # the container of Shimadzu's .spc
_UNITS = {0: "unknown", 1: "cm-1", 2: "um", 3: "nm", 13: "cm-1", 15: "unknown", 16: "unknown", 22: "unknown"}
# Type 0, "arbitrary intensity", is what many programs write for anything. 10 is log(1/R), and 4 counts.
_QUANTITIES = {2: "absorbance", 10: "absorbance", 128: "transmittance", 129: "reflectance"}
_QUANTITIES |= dict.fromkeys([4, 12, 13, 131], "intensity")
_NOT_SPECTRA = {4: "seconds", 5: "minutes", 6: "Hz", 9: "mass (m/z)", 10: "ppm", 14: "eV"}


class SPC(cb.Reader):
    """Galactic SPC, in the new and the old format, with one spectrum or many."""

    name = "spc"
    blames_the_file = True

    def claims(self, path: Path, head: bytes) -> bool:
        return path.suffix.lower() == ".spc" and not head.startswith(_OLE)

    def read(self, path: Path, source: cb.Source) -> cb.Spectra:
        content = read_bytes(path, MAX_BYTES)
        require_header(content, 256)
        flags, version = content[:2]
        if version == _NEW:
            exponent, n_points, first, last, n_spectra, x_type, y_type = struct.unpack_from(
                "<bIddIBB", content, 3
            )
            offset, n_spectra = 512, n_spectra if flags & _SEVERAL else 1
        elif version == _OLD:
            exponent, size, first, last, x_type, y_type = struct.unpack_from("<hfffBB", content, 2)
            require_size(size, len(content) // 2)
            offset, n_points = 224, int(size)
            # It stores no count, so the spectra must fill the file.
            record = _SUBHEADER + n_points * (2 if flags & _SHORT_VALUES else 4)
            n_spectra = -(-(len(content) - offset) // record) if flags & _SEVERAL else 1
        else:
            raise cb.CalibrantError(
                "this is not a little-endian Galactic SPC file; other makers use .spc too"
            )
        if x_type not in _UNITS and source.unit is None:
            quantity = _NOT_SPECTRA.get(x_type, f"SPC unit number {x_type}")
            raise NoSpectraError(f"its axis is in {quantity}, so this is not an optical spectrum")
        if not flags & _AXIS_IN_EACH:
            require_size(n_points * n_spectra, (len(content) - offset) // 2)
            axis = np.linspace(first, last, n_points)
            if flags & _LISTED_AXIS:
                axis, offset = numbers(content, "<f4", offset, n_points), offset + 4 * n_points
        spectra: list[cb.Floats] = []
        for _ in range(n_spectra):
            require_header(content, offset + _SUBHEADER)
            own_exponent, own_points = struct.unpack_from("<xb14xI", content, offset)
            offset += _SUBHEADER
            if flags & _AXIS_IN_EACH:
                own_axis, offset = numbers(content, "<f4", offset, own_points), offset + 4 * own_points
                if spectra and not np.array_equal(own_axis, axis):
                    raise cb.CalibrantError(f"spectrum {len(spectra) + 1} has another axis than the first")
                axis = own_axis
            values, offset = _values(
                content, offset, len(axis), own_exponent if flags & _SEVERAL else exponent
            )
            spectra.append(values)
        return cb.Spectra.from_arrays(spectra, axis, _UNITS.get(x_type), quantity=_QUANTITIES.get(y_type))


def _values(content: bytes, offset: int, count: int, exponent: int) -> tuple[cb.Floats, int]:
    """One spectrum, stored as floats or as fractions of 2 ** exponent, and where the next begins."""
    if exponent == _FLOATS:
        return numbers(content, "<f4", offset, count), offset + 4 * count
    if content[0] & _SHORT_VALUES:
        return np.ldexp(numbers(content, "<i2", offset, count), exponent - 16), offset + 2 * count
    if content[1] == _OLD:  # the high half of each value comes first
        halves = numbers(content, "<i2", offset, 2 * count)
        whole = halves[::2] * 2**16 + halves[1::2] % 2**16
    else:
        whole = numbers(content, "<i4", offset, count)
    return np.ldexp(whole, exponent - 32), offset + 4 * count
