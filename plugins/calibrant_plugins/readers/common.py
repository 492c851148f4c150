"""What the readers of instrument files share."""

import importlib
from types import ModuleType

import numpy as np

import calibrant as cb
from calibrant.io import require_size

MAX_BYTES = 2**31


def optional(module: str, files: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise cb.CalibrantError(
            f"{files} need the extra `instruments` ({error}). In calibrant's folder, run: "
            'pip install ".[instruments]" (as a requirement, that is calibrant[instruments])'
        ) from error


def numbers(content: bytes, dtype: str, offset: int, count: int) -> cb.Floats:
    """`count` values from `offset`, which the file must really hold."""
    require_size(count, (len(content) - offset) // np.dtype(dtype).itemsize)
    return np.frombuffer(content, dtype, count, offset).astype(np.float64)


def require_header(content: bytes, size: int) -> None:
    if len(content) < size:
        raise cb.CalibrantError(f"the file is cut short: it ends at byte {len(content)}, within a header")


def c_string(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("cp1252", errors="replace").strip()
