"""Where a result came from: its recipe, its data and the software."""

import hashlib
import json
import platform
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

import attrs
import numpy as np

from calibrant.base.registry import registry
from calibrant.spectra.reading import files_in
from calibrant.steps.data import Data


@attrs.frozen(kw_only=True)
class Origin:
    """What a model keeps of its run. The hash is of the calibration rows; the `recipe` names no folder."""

    recipe: str
    seed: int
    data_sha256: str
    versions: dict[str, str]


def versions() -> dict[str, str]:
    libraries = {
        name: metadata.version(name) for name in ("numpy", "scipy", "numba", "scikit-learn", "xarray")
    }
    plugins = {entry.package: entry.version for entry in registry().entries if entry.version}
    return plugins | {"python": platform.python_version()} | libraries


def data_hash(datasets: Sequence[Data]) -> str:
    """SHA-256 of the ids, wavelengths, spectra and targets: the same whichever kind of file held them."""
    first = datasets[0]
    digest = hashlib.sha256(
        json.dumps([first.samples.tolist(), [each.classes for each in datasets]]).encode()
    )
    for values in (first.wavelength, first.x, *(each.y for each in datasets)):
        digest.update(np.ascontiguousarray(values, dtype="<f8").data)
    return digest.hexdigest()


def file_hashes(paths: Iterable[Path]) -> dict[str, str]:
    """SHA-256 of each file by its name, as `sha256sum` gives it."""
    hashes = {}
    for path in (file for given in paths for file in files_in(given) if file.is_file()):
        with path.open("rb") as file:
            hashes[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes
