"""The variables of a .mat file, in one form whatever its version."""

import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

import calibrant as cb
from calibrant.io import require_size
from calibrant_plugins.readers.common import optional


@attrs.frozen(kw_only=True, eq=False)
class Variable:
    """A vector or matrix of numbers, or a vector of text. The rest comes from DataSet objects."""

    name: str
    values: np.ndarray
    row_labels: list[str] | None = None
    column_labels: list[str] | None = None
    axis: cb.Floats | None = None
    axis_title: str = ""
    has_exclusions: bool = False

    @property
    def is_text(self) -> bool:
        return self.values.dtype.kind == "U"


def load_variables(path: Path) -> list[Variable]:
    with path.open("rb") as file:
        is_hdf5 = file.read(10) == b"MATLAB 7.3"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # both libraries warn of classes that hold nothing we read
        contents = _load_hdf5(path) if is_hdf5 else _load_classic(path)
    return list(_flattened(contents, ""))


def _load_classic(path: Path) -> Any:
    import scipy.io

    require_size(sum(math.prod(shape) for _, shape, _ in scipy.io.whosmat(path)))
    return scipy.io.loadmat(path, simplify_cells=True)


def _load_hdf5(path: Path) -> Any:
    library, h5py = (optional(module, "MATLAB v7.3 files") for module in ("pymatreader", "h5py"))
    sizes: list[int] = []
    with h5py.File(path, "r") as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "size", 0) or 0))
    require_size(sum(sizes))
    return library.read_mat(path)


def _flattened(struct: dict[str, Any], prefix: str) -> Iterator[Variable]:
    for key, value in struct.items():
        if key.startswith("__"):
            continue
        if isinstance(value, dict):
            is_dataset = {"data", "axisscale", "label"} <= value.keys()
            yield from [_dataset(prefix + key, value)] if is_dataset else _flattened(value, f"{prefix}{key}.")
        elif (texts := _texts(value)) is not None:
            yield Variable(name=prefix + key, values=np.array(texts))
        elif (
            isinstance(value, np.ndarray)
            and value.dtype.kind in "fiub"
            and value.ndim in (1, 2)
            and value.size
        ):
            yield Variable(name=prefix + key, values=value.astype(float))


def _texts(value: Any) -> list[str] | None:
    """A character matrix, or a cell array of words."""
    if not isinstance(value, list | np.ndarray) or (
        isinstance(value, np.ndarray) and value.dtype.kind not in "UO"
    ):
        return None
    items = list(value) if isinstance(value, list) or value.ndim == 1 else []
    are_words = [isinstance(item, str) for item in items]
    if not any(are_words) or not all(
        is_word or np.size(item) == 0 for is_word, item in zip(are_words, items, strict=True)
    ):
        return None
    return [item.strip(" \0") if isinstance(item, str) else "" for item in items]


def _dataset(name: str, fields: dict[str, Any]) -> Variable:
    values = np.asarray(fields["data"], dtype=float)

    def cell(field: str, mode: int, part: int) -> Any:
        """A field is a cell array (mode, content or its name, set); the first set counts."""
        item = fields[field][mode][part]
        has_sets = isinstance(item, list) or (isinstance(item, np.ndarray) and item.dtype == object)
        return item[0] if has_sets else item

    if values.ndim != 2:
        return Variable(name=name, values=values.ravel())
    axis = np.asarray(cell("axisscale", 1, 0), dtype=float)
    included = [np.size(cell("include", mode, 0)) for mode in (0, 1)] if "include" in fields else values.shape
    return Variable(
        name=name,
        values=values,
        row_labels=_texts(cell("label", 0, 0)),
        column_labels=_texts(cell("label", 1, 0)),
        axis=axis if axis.shape == values.shape[1:] else None,
        axis_title=str(cell("axisscale", 1, 1)),
        has_exclusions=tuple(included) != values.shape,
    )
