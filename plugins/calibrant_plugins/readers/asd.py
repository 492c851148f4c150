"""ASD FieldSpec and LabSpec files."""

import re
import struct
from pathlib import Path

import numpy as np

import calibrant as cb
from calibrant.io import read_bytes, unknown
from calibrant_plugins.readers.common import MAX_BYTES, numbers, require_header

_HEADER = 484
_DTYPES = {0: "<f4", 1: "<i4", 2: "<f8"}
_RAW, _REFLECTANCE, _RADIANCE, _IRRADIANCE, _TRANSMITTANCE, _ABSORBANCE = 0, 1, 2, 4, 6, 8
_QUANTITIES = {
    **dict.fromkeys([_RAW, _RADIANCE, _IRRADIANCE], "intensity"),
    _REFLECTANCE: "reflectance fraction",
    _TRANSMITTANCE: "transmittance fraction",
    _ABSORBANCE: "absorbance",
}


class ASD(cb.Reader):
    """ASD spectra. With a white reference they give reflectance; `variable: counts` gives what is stored."""

    name = "asd"
    blames_the_file = True
    options = frozenset({"variable"})

    def claims(self, path: Path, head: bytes) -> bool:
        return path.suffix.lower() == ".asd" or (bool(re.match(rb"ASD|as\d", head)) and b"\0" in head[:200])

    def read(self, path: Path, source: cb.Source) -> cb.Spectra:
        content = read_bytes(path, MAX_BYTES)
        require_header(content, _HEADER)
        if not re.match(rb"ASD|as\d", content) or content[199] not in _DTYPES:
            raise cb.CalibrantError("this is not an ASD file, or its header is damaged")
        (first, step), (count,) = (
            struct.unpack_from("<ff", content, 191),
            struct.unpack_from("<H", content, 204),
        )
        dtype = _DTYPES[content[199]]
        found = {"counts": numbers(content, dtype, _HEADER, count)}
        if not content.startswith(b"ASD"):  # from version 2, a reference block follows the spectrum
            offset = _HEADER + count * np.dtype(dtype).itemsize
            require_header(content, offset + 20)
            was_taken, _, _, n_letters = struct.unpack_from("<HddH", content, offset)
            white = numbers(content, dtype, offset + 20 + n_letters, count)
            if was_taken and white.any():
                found |= {"reference": white, "reflectance": found["counts"] / np.where(white, white, np.nan)}
        # Radiance and irradiance files may carry a reference too, but were not measured against it.
        usual = "reflectance" if "reflectance" in found and content[186] in (_RAW, _REFLECTANCE) else "counts"
        if source.variable is None and len(found) > 1:
            cb.guessed(f"the spectrum is the {usual}, of {cb.listing(found)}", "variable")
        if (source.variable or usual) not in found:
            raise unknown("variable", source.variable, found)
        chosen = source.variable or usual
        # The first version stores what its data type names; later ones store counts and a reference.
        stored = _QUANTITIES.get(content[186]) if content.startswith(b"ASD") else "intensity"
        ratio = "transmittance" if content[186] == _TRANSMITTANCE else "reflectance"
        quantity = {"counts": stored, "reference": "intensity", "reflectance": f"{ratio} fraction"}[chosen]
        return cb.Spectra.from_arrays(found[chosen], first + step * np.arange(count), "nm", quantity=quantity)
