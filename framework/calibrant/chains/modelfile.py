"""Model files: a zip of one JSON document and `.npy` arrays. Nothing in one is ever run or unpickled."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from calibrant import __version__
from calibrant.base.errors import CalibrantError, pass_on_interrupt
from calibrant.base.files import read_bytes
from calibrant.base.settings import build, plain_fields

FORMAT_VERSION = 2
MAX_BYTES = 2 * 2**30
_MANIFEST = "model.json"


def pack(model: Any) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:

        def put(name: str, content: bytes | str) -> None:
            # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

        def put_array(value: Any) -> dict[str, str]:
            if not isinstance(value, np.ndarray) or value.dtype.hasobject:
                raise CalibrantError(
                    f"a step holds a {type(value).__name__} that cannot be saved without pickle; "
                    "a model file takes arrays, numbers and text"
                )
            name, content = f"arrays/{len(archive.filelist)}.npy", io.BytesIO()
            np.save(content, value, allow_pickle=False)
            put(name, content.getvalue())
            return {"$array": name}

        manifest = {"format_version": FORMAT_VERSION, "calibrant": __version__, "model": plain_fields(model)}
        put(_MANIFEST, json.dumps(manifest, default=put_array, indent=1))
    return out.getvalue()


def is_model_file(path: Path) -> bool:
    if path.suffix == ".calibrant":
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return _MANIFEST in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def unpack(model_class: type, path: Path) -> Any:
    content = read_bytes(path, MAX_BYTES)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.filelist) > MAX_BYTES:
                raise CalibrantError(f"the model unpacks to more than the limit of {MAX_BYTES:,} bytes")

            def get_array(value: dict[str, Any]) -> Any:
                if "$array" not in value:
                    return value
                return np.load(io.BytesIO(archive.read(value["$array"])), allow_pickle=False)

            text = archive.read(_MANIFEST)
            _check_version(json.loads(text))
            return build(model_class, json.loads(text, object_hook=get_array)["model"], "field")
    except CalibrantError:
        raise
    except Exception as error:  # zipfile, zlib, json and NumPy each have errors of their own
        pass_on_interrupt(error)
        raise CalibrantError(
            f"this is not a calibrant model file, or it is damaged ({error!r:.200})"
        ) from error


def _check_version(manifest: dict[str, Any]) -> None:
    version = manifest["format_version"]
    if version > FORMAT_VERSION:
        raise CalibrantError(
            f"this model has format version {version}, which is newer than the version {FORMAT_VERSION} "
            f"that calibrant {__version__} reads; upgrade calibrant"
        )
    if version not in (1, 2):  # 2 only added fields, and they have defaults
        raise ValueError(f"format version {version!r}")
