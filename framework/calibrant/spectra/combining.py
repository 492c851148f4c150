"""One data set from several files, and laboratory values joined to it."""

from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.base.arrays import Texts
from calibrant.base.axis import UNKNOWN
from calibrant.base.columns import as_labels
from calibrant.base.errors import CalibrantError, guessed, listing, warn
from calibrant.spectra.container import Spectra
from calibrant.spectra.titles import distinct_names, id_likeness


def combine(parts: Sequence[tuple[Path, Spectra]]) -> Spectra:
    """Stack files whose axes differ only by rounding. A lone spectrum takes its file's name as its id."""
    first_path, first = next((part for part in parts if part[1].axis.unit != UNKNOWN), parts[0])
    for path, spectra in parts:
        same_length = len(spectra.axis.values) == len(first.axis.values)
        if not (
            same_length and spectra.axis.agrees_with(first.axis) and spectra.axis.locate(first.axis)[1].all()
        ):
            raise CalibrantError(
                f"the axes differ: {first_path} has {first.axis}, but {path} has {spectra.axis}"
            )
    samples = [sample for path, spectra in parts for sample in _ids(path, spectra)]
    names = dict.fromkeys(name for _, spectra in parts for name in spectra.properties)
    properties = {
        name: [value for _, each in parts for value in each.properties.get(name, [None] * len(each))]
        for name in names
    }
    x = np.vstack([spectra.data.to_numpy() for _, spectra in parts])
    combined = Spectra.from_arrays(x, first.axis.values, first.axis.unit, samples, properties)
    combined.data.attrs["format"] = ", ".join(dict.fromkeys(each.data.attrs["format"] for _, each in parts))
    return combined


def _ids(path: Path, spectra: Spectra) -> list[str]:
    if len(spectra) == 1:
        return [path.stem]
    return [str(sample) if spectra.has_ids else f"{path.stem}_{sample}" for sample in spectra.samples]


def as_ids(labels: Any, samples: Texts) -> Texts:
    """Labels as the spectra know them: `a.spc` in a table is the sample `a` that came from that file."""
    known = set(samples.tolist())
    labels = as_labels(labels).tolist()
    return np.array(
        [PurePath(one).stem if one not in known and _is_file_of(one, known) else one for one in labels], str
    )


def _is_file_of(label: str, known: set[str]) -> bool:
    stem, _, suffix = label.rpartition(".")
    # 12.5 is a number, not a file of the sample 12.
    return stem in known and (suffix.isalpha() or not stem.isdigit())


def join_references(spectra: Spectra, table: pd.DataFrame, origin: str) -> Spectra:
    """Add a table's columns to the spectra by sample id, and report the ids that either side lacks."""
    if isinstance(table.index, pd.RangeIndex):
        titles = sorted(table.columns, key=lambda title: -id_likeness(str(title)))
        if not titles or not id_likeness(str(titles[0])):
            raise CalibrantError("index the references by sample id; they are never joined by position")
        table = table.set_index(titles[0])
    samples = spectra.samples
    ids = as_ids(table.index, samples)
    table = table.set_axis(ids).set_axis(distinct_names([str(title) for title in table.columns]), axis=1)
    matched = table[np.isin(ids, samples)]
    if not len(matched):
        raise CalibrantError(
            f"no id matches: the spectra have {listing(samples, 3)}, and {origin} has {listing(ids, 3)}"
        )
    by_id = matched.mask(matched == "").groupby(level=0)
    if (disagreeing := np.argwhere(by_id.nunique().to_numpy() > 1)).size:
        row, column = disagreeing[0]
        sample = by_id.first().index[row]
        raise CalibrantError(f"sample {sample!r} has different values of {table.columns[column]}; keep one")
    if lacking := list(dict.fromkeys(samples[~np.isin(samples, ids)])):
        warn(f"{len(lacking)} sample(s) of the spectra are not in {origin}: {listing(lacking)}.")
    if spare := [one for one in dict.fromkeys(ids[~np.isin(ids, samples)]) if one]:
        warn(f"{len(spare)} sample(s) of {origin} have no spectrum: {listing(spare)}.")
    joined, properties = by_id.first().reindex(samples), spectra.properties
    for name in joined:
        properties[str(name)] = _merged(str(name), properties.get(str(name)), joined[name], samples)
    guessed(f"{listing(joined.columns)} were joined from {origin} by sample id", None)
    return spectra.with_properties(properties)


def _merged(name: str, own: NDArray[Any] | None, theirs: "pd.Series[Any]", samples: Texts) -> Any:
    if own is None:
        return theirs.to_numpy()
    ours, new = as_labels(own), as_labels(theirs.to_numpy())
    if (differ := (ours != new) & (ours != "") & (new != "")).any():
        row = differ.argmax()
        raise CalibrantError(
            f"sample {str(samples[row])!r} has {name} {ours[row]} beside its spectrum, but {new[row]} here; "
            "rename one of the two columns"
        )
    return [value if label else kept for value, label, kept in zip(theirs, new, own, strict=True)]
