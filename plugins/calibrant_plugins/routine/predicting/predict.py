"""`cb.predict`: the day's results, as a table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from calibrant import Model, collect_warnings, load, warn
from calibrant.arguments import PathLike, Readable
from calibrant.io import distinct_names
from calibrant.samples import ScanFiles, targets_of

_ENDS = ("", "_lower", "_upper")


def predict(
    model: Model | PathLike,
    spectra: Readable,
    *,
    summary: bool = False,
    resample: bool = False,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Predict new spectra, and return the table that `calibrant predict` writes.

    A file or a spectrum that cannot be used raises no error. It gets a row with the status `unreadable`.

    Args:
        model: a model, or the path of its file.
        spectra: the new spectra, in any form that `cb.read` accepts. A path may have wildcards.
        summary: give one row for each sample of `sample_table`, with its replicate scans averaged. An
            `id_pattern` that identifies the replicates may be given here or at calibration.
        resample: interpolate the spectra to the model's axis if their axis differs.
        progress: a function that is called with the number of files read so far and their total.
        **options: the reading options of `cb.read`.

    Returns:
        A table with a row for each scan and target, whose numbers are not rounded. With `summary`, the
        columns are `sample`, `n_scans`, each target with its `_lower` and `_upper`, `status` and `reason`,
        and the numbers are rounded to `table.attrs["decimals"]`. `cb.results_workbook` makes a workbook of
        the summary. Both tables end with `model_sha256`, `source_file` and the scans' own columns.

    Raises:
        CalibrantError: if the model cannot be loaded, an option is invalid, or no spectra are given.

    Examples:
        >>> meat = cb.read("tecator")
        >>> model = cb.run({"steps": ["snv", "pls"], "target": "fat"}, meat.isel(sample=slice(150))).model
        >>> table = cb.predict(model, meat.isel(sample=slice(150, None)), summary=True)
    """
    model = load(model)
    with collect_warnings() as warnings:  # so that each is given once, and not for every file
        files = ScanFiles.read(
            model, spectra, resample=resample, each_once=summary, progress=progress, **options
        )
        table = _by_sample(files) if summary else _by_scan(files)
    for warning in warnings:
        warn(warning)
    return table


def _by_scan(files: ScanFiles) -> pd.DataFrame:
    model = files.model
    scans = files.scans
    predictions = files.predictions
    n_targets = len(model.targets)
    rows = np.repeat([scan.row for scan in scans], n_targets)
    columns = np.tile(np.arange(n_targets), len(scans))
    of_rows = [] if predictions is None else predictions["reason"].to_numpy().tolist()
    reasons = [scan.problem or of_rows[scan.row][column] for scan in scans for column in range(n_targets)]
    table = pd.DataFrame() if predictions is None else _flat(predictions)
    first = ["sample", "target", "predicted", "lower", "upper", "t2", "q", "outlier", "status", "reason"]
    table = table.reindex(
        index=np.where(rows < 0, -1, rows * n_targets + columns),  # no row is -1, so those stay empty
        columns=[*first, *(name for name in table if name not in (*first, "out_of_range"))],
    ).reset_index(drop=True)
    table = table.assign(
        sample=np.repeat(files.ids(), n_targets),
        target=np.array(model.targets)[columns],
        status=np.where(rows < 0, "unreadable", table["status"].astype(object)),
        reason=pd.Series(reasons, dtype=object),
    )
    return _with_origin(table, files, [[place] for place in range(len(scans)) for _ in range(n_targets)])


def _flat(predictions: xr.Dataset) -> pd.DataFrame:
    """A row for each spectrum and target, with a column for each class's score."""
    classes = predictions["class"].to_numpy().tolist() if "score" in predictions else []
    scores = {
        f"score_{name}": predictions["score"].isel({"class": place}, drop=True)
        for place, name in enumerate(classes)
    }
    flat = predictions.drop_dims("class", errors="ignore").assign(scores)
    return flat.to_dataframe(["sample", "target"]).reset_index()


def _by_sample(files: ScanFiles) -> pd.DataFrame:
    targets = targets_of(files.model)
    titles = [target.name + end for target in targets for end in _ENDS]
    titles = distinct_names(["sample", "n_scans", "status", "reason", *titles])[4:]
    results = files.results()
    rows = [[result.sample, result.n_scans, *result.values, result.status] for result in results]
    table = pd.DataFrame(rows, columns=["sample", "n_scans", *titles, "status"])
    # A column of the type `str` would turn the messages into plain text.
    table["reason"] = pd.Series([result.reason for result in results], dtype=object)
    table = _with_origin(table, files, [result.places for result in results])
    of_title = zip(titles, (target for target in targets for _ in _ENDS), strict=True)
    table.attrs["decimals"] = {title: target.decimals for title, target in of_title if target.range}
    return table


def _with_origin(table: pd.DataFrame, files: ScanFiles, places: Sequence[Sequence[int]]) -> pd.DataFrame:
    """Add the model, and for each row the files of the scans at its `places` and their own columns."""
    sources = [scan.file.path.name if scan.file.path else "" for scan in files.scans]
    origin = pd.DataFrame(
        {
            "model_sha256": files.model.sha256 or "",
            "source_file": [
                "; ".join(dict.fromkeys(sources[place] for place in of_row)) for of_row in places
            ],
        }
    )
    own = pd.DataFrame(files.columns(), range(len(sources)))
    own = own.iloc[[of_row[0] for of_row in places]].reset_index(drop=True)
    own.columns = pd.Index(distinct_names([*table, *origin, *own])[table.shape[1] + origin.shape[1] :])
    return pd.concat([table, origin, own], axis=1)
