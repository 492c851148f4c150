"""The analysis behind the plots and the sample table of a data set."""

import functools
from typing import Any

import attrs
import numpy as np
import pandas as pd

import calibrant as cb
from calibrant.io import replicates_in
from calibrant.messages import joined
from calibrant_plugins.app.calibrating import choices_of, numeric_columns
from calibrant_plugins.app.contents import Contents
from calibrant_plugins.app.datasets import DataSet, scan_names

PREPROCESSING: dict[str, list[Any]] = {
    "": [],
    "snv": ["snv"],
    "derivative": ["snv", {"savgol": {"deriv": 1}}],
}


@attrs.frozen(eq=False)
class Exploration:
    """The scans that are not excluded. Arrays have an item for each of them.

    Attributes:
        rows: their places in the `contents`.
        table: their sample table.
        reasons: why each may be an outlier, or "".
        replicates: how the scans of one sample were recognised.
        pca: the PCA of those that are `complete`, or why there is none.
    """

    contents: Contents
    spectra: cb.Spectra
    rows: cb.Ints
    table: pd.DataFrame
    specimen: cb.Ints
    reasons: list[str]
    replicates: cb.Message
    complete: cb.Ints
    pca: Any

    @property
    def names(self) -> cb.Texts:
        return scan_names(self.spectra)

    def with_replicates(self, rows: cb.Ints) -> cb.Ints:
        return np.flatnonzero(np.isin(self.specimen, self.specimen[rows]))


def explore(dataset: DataSet, contents: Contents, treatment: str) -> Exploration:
    assert contents.spectra is not None
    settings = dataset.settings
    targets = choices_of(dataset, contents.spectra)["target"] or numeric_columns(contents.spectra)
    rows = tuple(dataset.kept_rows(contents).tolist())
    return _explore(contents, rows, tuple(targets), settings.get("group"), settings.get("batch"), treatment)


@functools.lru_cache(2)  # a reload or another colour needs no new PCA
def _explore(
    contents: Contents,
    rows: tuple[int, ...],
    targets: tuple[str, ...],
    group: Any,
    batch: Any,
    treatment: str,
) -> Exploration:
    assert contents.spectra is not None
    if not rows:
        raise cb.CalibrantError("all samples are excluded", code="all_excluded")
    spectra, steps = contents.spectra.isel(sample=list(rows)), PREPROCESSING[treatment]
    complete = np.flatnonzero(np.isfinite(np.asarray(spectra)).all(axis=1))
    pca: Any
    with cb.collect_warnings():
        try:
            replicates = replicates_in(spectra, list(targets), group, batch)
        except cb.CalibrantError:  # a target has a wrong value, which the table is needed to correct
            replicates = replicates_in(spectra, (), group, batch)
        screened = cb.explore(spectra, steps=steps, group=group).table
        try:
            pca = cb.pca(
                spectra.isel(sample=complete) if complete.size else spectra, steps=steps, group=group
            )
        except cb.CalibrantError as error:
            pca = error.message
    # The sentences with a remedy are dropped, because the app shows a list to choose from instead.
    sentences = cb.Message.of(replicates).parameters["summary"].parameters["parts"]
    return Exploration(
        contents,
        spectra,
        np.array(rows),
        replicates.to_frame(),
        replicates.specimen,
        screened["reason"].tolist(),
        joined(part for part in sentences if not part.remedy),
        complete,
        pca,
    )
