"""What some reading options would give, and which values they can have, from the first few files."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import calibrant as cb
from calibrant.io import reference_tables, sorted_out
from calibrant_plugins.app.patterns import id_patterns

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MAX_FILES = 60
_MAX_BYTES = 5_000_000  # further files are not read


def sheets_in(files: Sequence[Path]) -> list[str]:
    names: list[str] = []
    for path in [path for path in files if path.suffix.lower() in _WORKBOOKS][:_MAX_FILES]:
        with contextlib.suppress(Exception), pd.ExcelFile(path, engine="calamine") as workbook:
            names += map(str, workbook.sheet_names)  # the file list says why a workbook cannot be opened
    return list(dict.fromkeys(names))


def first_spectra(files: Sequence[Path], options: dict[str, Any]) -> cb.Spectra:
    """Read the first files. One that cannot be read is left out, unless none can."""
    sizes = np.cumsum([0, *(path.stat().st_size for path in files[: _MAX_FILES - 1])])
    paths = [str(path) for path, before in zip(files, sizes, strict=False) if before < _MAX_BYTES]
    source = cb.Source.from_plain(options | {"path": paths, "id_pattern": None, "join": None})
    with cb.collect_warnings():
        found = sorted_out(source, ())
        if not found.good:
            raise cb.CalibrantError(next(iter(found.problems.values())))
        return cb.read(found.spectra(), id_pattern=options.get("id_pattern"), missing=source.missing)


def first_table(files: Sequence[Path], options: dict[str, Any], samples: cb.Texts) -> pd.DataFrame:
    """Read the first table of reference values. Its index has the sample ids."""
    with cb.collect_warnings():
        return reference_tables(cb.Source.from_plain(options | {"path": str(files[0])}), samples)[0][1]


def columns_in(files: Sequence[Path], options: dict[str, Any], samples: cb.Texts | None) -> list[str] | None:
    """The titles of the columns that are not spectra, if they can be read. Spectra need no `samples`."""
    for id_column in ("none", options.get("id_column"), None):
        tried = options | {"id_column": id_column, "time": None, "id_pattern": None}
        try:
            if samples is None:
                return list(first_spectra(files, tried).properties)
            table = first_table(files, tried | ({"join": "position"} if id_column == "none" else {}), samples)
        except cb.CalibrantError:
            continue
        return [str(title) for title in (table.index.name, *table.columns) if title]
    return None


def patterns_for(files: Sequence[Path], options: dict[str, Any]) -> dict[str, tuple[str, str]]:
    """The patterns that fit the scans' names, each with one name and the id within it."""
    try:
        names = first_spectra(files, options | {"id_pattern": None}).samples.tolist()
    except cb.CalibrantError:
        return {}
    return {
        pattern: next((name, own) for name, own in zip(names, ids, strict=True) if name != own)
        for pattern, ids in id_patterns(names).items()
    }
