"""Laboratory values joined to spectra by sample id, with duplicate determinations averaged."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.base.arrays import Floats, Texts
from calibrant.base.columns import as_labels, as_numbers
from calibrant.base.errors import CalibrantError, guessed, listing, warn
from calibrant.base.laboratory import class_key, missing_codes, without_missing
from calibrant.base.names import is_counter, names_a_circumstance
from calibrant.spectra.container import Spectra
from calibrant.spectra.ids import as_ids, id_likeness, id_position, ids_of_scans, is_row_counter
from calibrant.spectra.titles import distinct_names

_WILD = 8  # times the usual difference between two determinations


def join_references(
    spectra: Spectra, table: pd.DataFrame, origin: str, missing: Sequence[Any] = ()
) -> Spectra:
    """Add a table's columns to the spectra by sample id, and report the ids that either side lacks.

    `missing` are further values that mean "not measured".
    """
    table = _indexed(table, spectra.samples)
    columns = {
        name: without_missing(_plain(table.iloc[:, place]), missing)
        if missing
        else _plain(table.iloc[:, place])
        for place, name in enumerate(distinct_names([str(title) for title in table.columns]))
        if not (id_likeness(name) and is_row_counter(name, table.iloc[:, place]))
    }
    ids = _without_blanks(as_ids(table.index, spectra.samples), columns, origin)
    samples = ids_of_scans(spectra.samples, ids)
    matched = np.isin(ids, samples) & (ids != "")
    if not matched.any():
        raise CalibrantError(
            f"no id matches: the spectra have {listing(samples, 3)}, and {origin} has {listing(ids, 3)}. If "
            "the id is a part of each scan's name, pick it out with --id-pattern"
        )
    _report(spectra.samples, samples, ids, origin)
    properties, errors = spectra.properties, {}
    for name, column in columns.items():
        by_id, sd = _one_for_each_id(name, column[matched], ids[matched])
        properties[name] = _merged(name, properties.get(name), by_id.reindex(samples), spectra.samples)
        if sd:
            errors[name] = sd
            guessed(f"duplicate determinations of {name} were averaged; their SD is {sd:.3g}", None)
    by = f"its column {table.index.name!r}" if table.index.name else "sample id"
    guessed(f"{listing(columns)} were joined from {origin} by {by}", None)
    joined = spectra.with_properties(properties)
    joined.data.attrs |= {f"laboratory_sd:{name}": sd for name, sd in errors.items()}
    return joined


def _indexed(table: pd.DataFrame, samples: Texts) -> pd.DataFrame:
    # Whole numbers without a name are what is left of the default index after sorting or filtering.
    titles = [str(title) for title in table.columns]
    has_id_column = any(map(id_likeness, titles))
    is_numbered = table.index.name is None and table.index.dtype.kind in "iu"
    if not (isinstance(table.index, pd.RangeIndex) or (is_numbered and has_id_column)) or table.index.name:
        return table
    place = id_position(titles, [column for _, column in table.items()], None, samples)
    if place is None or not has_id_column:
        raise CalibrantError("index the references by sample id; they are never joined by position")
    return table.set_index(table.columns[place])


def _plain(column: "pd.Series[Any]") -> NDArray[Any]:
    """As numbers with NaN, or as text with "", for what is missing."""
    if pd.api.types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "decimal"):
        return column.to_numpy(dtype=float, na_value=np.nan)
    return as_labels(column)


def _without_blanks(ids: Texts, columns: dict[str, NDArray[Any]], origin: str) -> Texts:
    """A second determination often stands under the first with no id. That is trusted only if regular."""
    has_values = np.zeros(len(ids), dtype=bool)
    for name, column in columns.items():
        if not _describes_the_determination(name, column):
            has_values |= np.isfinite(as_numbers(column))
    above = np.maximum.accumulate(np.where(ids != "", np.arange(len(ids)), -1))
    blank = (ids == "") & has_values & (above >= 0)
    if not blank.any():
        return ids
    counts = np.bincount(above[blank], minlength=len(ids))[ids != ""]
    usual = np.bincount(counts).argmax()
    if usual and len(counts) > 1 and np.mean(counts == usual) >= 0.75:
        # A row past the usual number may be a total, or a sample whose id was forgotten.
        taken = blank & (np.cumsum(blank) - np.cumsum(blank)[above] <= usual)
        guessed(f"in {origin}, a row without an id is a further determination of the sample above it", None)
        ids, blank = np.where(taken, ids[above], ids), blank & ~taken
    if blank.any():
        warn(
            f"{blank.sum()} row(s) of {origin} have values but no id, and were left out; they stand under "
            f"{listing(dict.fromkeys(ids[above[blank]]), 6)}. Give each its id."
        )
    return ids


def _report(scans: Texts, samples: Texts, ids: Texts, origin: str) -> None:
    if (renamed := np.flatnonzero(scans != samples)).size:
        scan, sample = str(scans[renamed[0]]), str(samples[renamed[0]])
        guessed(f"a name such as {scan!r} is a scan of the sample {sample!r} in {origin}", "id_pattern")
    if lacking := list(dict.fromkeys(samples[~np.isin(samples, ids)])):
        warn(f"{len(lacking)} sample(s) of the spectra are not in {origin}: {listing(lacking)}.")
    if spare := [one for one in dict.fromkeys(ids[~np.isin(ids, samples)]) if one]:
        warn(f"{len(spare)} sample(s) of {origin} have no spectrum: {listing(spare)}.")


def _describes_the_determination(name: str, column: NDArray[Any]) -> bool:
    """As its date, its analyst or its number does, which may differ between duplicates."""
    if names_a_circumstance(name):
        return True
    return column.dtype.kind == "f" and np.nanmax(column, initial=0) > 1 and is_counter(column)


def _one_for_each_id(name: str, column: NDArray[Any], ids: Texts) -> tuple["pd.Series[Any]", float | None]:
    """Each id's value, and the pooled SD if duplicates were averaged."""
    labels, numbers = as_labels(column), as_numbers(column)
    filled = labels != ""
    first = pd.Series(column[filled], ids[filled]).groupby(level=0, sort=False).first()
    spellings = pd.Series([class_key(label) for label in labels[filled].tolist()], ids[filled], dtype=object)
    differs = spellings.groupby(level=0, sort=False).nunique() > 1
    n_repeated = (spellings.index.value_counts() > 1).sum()
    if not differs.any() or names_a_circumstance(name):
        return first, None
    is_amount = np.isfinite(numbers[filled]).mean() > 0.5 and not is_counter(numbers)
    if not is_amount:
        if differs.sum() == n_repeated > 1 and len(set(labels)) < 6:  # the letter or number of the duplicate
            return first, None
        sample = str(differs.idxmax())
        raise _disagreement(name, sample, labels[filled & (ids == sample)])
    if (codes := missing_codes(numbers)).any() and differs.loc[ids[codes].tolist()].any():
        raise CalibrantError(
            f"sample {str(ids[codes][0])!r} has {name} {labels[codes][0]}, which looks like a code for a "
            f"missing value; if it is, say so with --missing {labels[codes][0]}"
        )
    by_id = pd.Series(numbers[filled], ids[filled]).groupby(level=0, sort=False)
    means = by_id.mean().where(differs, by_id.first())
    if (wild := _disagree((by_id.max() - by_id.min()).to_numpy(), means.to_numpy())).any():
        sample = str(means.index[int(wild.argmax())])
        raise _disagreement(name, sample, labels[filled & (ids == sample)], int(wild.sum()) - 1)
    freedom = (by_id.count() - 1).clip(0)
    sd = float(np.sqrt((by_id.var() * freedom).sum() / freedom.sum())) if freedom.any() else None
    if column.dtype.kind == "f":
        return means, sd
    # A word such as <0.1 stays, so that a run names it and does not use the other determination alone.
    is_word = filled & np.isnan(numbers)
    words = pd.Series(labels[is_word], ids[is_word]).groupby(level=0).first()
    return words.combine_first(pd.Series(as_labels(means), means.index)), sd


def _disagree(spreads: Floats, means: Floats) -> NDArray[np.bool_]:
    """Which samples' determinations differ about as much as samples do, and far more than is usual."""
    spreads = np.nan_to_num(spreads)
    between, differing = np.nanstd(means), spreads > 0
    relative = spreads / np.abs(np.nan_to_num(means)).clip(1e-300)
    if differing.sum() > 2 and np.median(spreads[differing]) < 0.5 * between:
        usual, usual_relative = np.median(spreads[differing]), np.median(relative[differing])
        return np.asarray((spreads > max(_WILD * usual, 0.5 * between)) & (relative > _WILD * usual_relative))
    # Too few duplicates to know what is usual, or all of them are at odds, as when ids were given twice.
    is_precise_to = 0.2 if len(means) < 5 else 0
    return np.asarray((spreads > 1.5 * between) & (relative > is_precise_to))


def _disagreement(name: str, sample: str, values: Texts, n_others: int = 0) -> CalibrantError:
    others = f" (as do {n_others} more samples)" if n_others else ""
    return CalibrantError(
        f"sample {sample!r} has different values of {name}{others}: {listing(values, 6)}. Duplicate "
        "determinations do not differ so; mend or remove one"
    )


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
