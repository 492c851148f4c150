"""Joining reference values to spectra by sample id."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.base.arrays import Mask, Texts
from calibrant.base.columns import as_labels, as_numbers
from calibrant.base.dates import are_same_dates
from calibrant.base.errors import CalibrantError, TransposedError, collect_warnings, guessed, warn
from calibrant.base.messages import Message, Remedy, listing
from calibrant.data.laboratory import class_key, without_missing
from calibrant.data.names import stems_of
from calibrant.data.reading.determinations import determined, with_blanks_filled
from calibrant.data.reading.ids import as_ids, id_likeness, id_position, ids_of_scans, is_row_counter
from calibrant.data.reading.keys import distinct_keys
from calibrant.data.reading.non_spectral_columns import is_numbering
from calibrant.data.reading.titles import distinct_names
from calibrant.data.spectra import Spectra

_MOST_LISTED = 2000  # in the full list of samples without a reference value, which the app shows


def join_references(
    spectra: Spectra, table: pd.DataFrame, origin: str, missing: Sequence[Any] = ()
) -> Spectra:
    """Add the columns of a table to the spectra by sample id.

    Duplicate determinations are averaged. Warnings list the ids that occur on only one side.

    Args:
        spectra: the spectra, with sample ids.
        table: the reference values, indexed by sample id or with a column of ids.
        origin: the name of the table, for messages.
        missing: further values that mean "not measured".

    Returns:
        The spectra with the columns of the table as properties.

    Raises:
        CalibrantError: if no id matches, an id is ambiguous, or the values for one sample disagree.
    """
    with collect_warnings() as others:
        spectra, unmatched = join_table(spectra, table, origin, missing)
    warn_of_unmatched([unmatched], origin, others)
    return spectra


def join_table(
    spectra: Spectra, table: pd.DataFrame, origin: str, missing: Sequence[Any]
) -> tuple[Spectra, Texts]:
    """Join one of several tables. Also return the sample id of each scan that it lacks, or else ""."""
    table = _indexed(table, spectra.samples)
    columns = {
        name: _plain(column, missing)
        for name, column in _named_columns(table)
        if not (id_likeness(name) and is_row_counter(name, column))
    }
    ids = with_blanks_filled(as_ids(table.index, spectra.samples), columns, origin)
    by_id = ids_of_scans(spectra.samples, ids)
    samples, ids = distinct_keys(spectra, by_id, ids, columns, origin)
    matched = np.isin(ids, samples) & (ids != "")
    if not matched.any():
        raise CalibrantError(
            "no sample id matches: the spectra have ids such as {samples}, but the ids in {table} are "
            "{ids}. {advice}",
            code="no_id_matches",
            samples=listing(samples, 3),
            table=origin,
            ids=listing(ids, 3),
            advice=_why_unmatched(samples, ids),
        )
    _report_matching(spectra.samples, by_id, samples, ids, origin)
    properties = spectra.properties
    laboratory_sd = {}
    found = determined({name: column[matched] for name, column in columns.items()}, ids[matched], origin)
    for name, averaged in found.items():
        properties[name] = _merged(
            name, properties.get(name), averaged.values.reindex(samples), spectra.samples
        )
        if averaged.sd:
            laboratory_sd[name] = averaged.sd
            guessed(
                "duplicate determinations of {column} were averaged (pooled SD {sd:.3g})",
                None,
                code="duplicates_averaged",
                column=name,
                sd=averaged.sd,
            )
    title = table.index.name
    by = Message("its column {column}", column=repr(title)) if title else Message("sample id")
    guessed(
        "the values of {columns} were joined from {table} by {key}",
        None,
        code="joined_by_id",
        columns=listing(found),
        table=origin,
        key=by,
    )
    spectra = spectra.with_properties(properties)
    spectra.data.attrs |= {f"laboratory_sd:{name}": sd for name, sd in laboratory_sd.items()}
    # If the table has S1 for the scans S1_1 and S1_2, then S2_1 and S2_2 are one sample too.
    names = np.array(stems_of(samples.tolist())) if (by_id != spectra.samples).any() else samples
    return spectra, np.where(np.isin(samples, ids), "", names)


def warn_of_unmatched(unmatched: Sequence[Texts], origin: str, others: Sequence[str]) -> None:
    """Name the samples that none of the tables has, and then give the other warnings of the joins."""
    is_lacking = np.all([names != "" for names in unmatched], axis=0)
    if lacking := list(dict.fromkeys(unmatched[0][is_lacking].tolist())):
        warn(
            Message.plural(
                "{n_samples} sample has a spectrum but is not in {table}: {samples}.",
                "{n_samples} samples have spectra but are not in {table}: {samples}.",
                n=len(lacking),
                code="spectra_without_references",
                n_samples=len(lacking),
                table=origin,
                samples=listing(lacking),
                all_samples=listing(lacking, _MOST_LISTED),
            )
        )
    for warning in others:
        warn(warning)


def join_by_position(
    spectra: Spectra, table: pd.DataFrame, origin: str, missing: Sequence[Any] = ()
) -> Spectra:
    """Add the columns of a table to the spectra row by row.

    Only the user can know that the rows are in the same order, so use this only on request.

    Args:
        spectra: the spectra.
        table: the reference values, with one row for each spectrum.
        origin: the name of the table, for messages.
        missing: further values that mean "not measured".

    Returns:
        The spectra with the columns of the table as properties.

    Raises:
        CalibrantError: if the numbers of rows differ, the table has the same ids in another order, or a
            column contradicts a property of the spectra.
    """
    if len(table) != len(spectra):
        problem = Message(
            "the number of rows in {table} ({n_rows}) differs from the number of spectra ({n_spectra}), so "
            "they cannot be joined by position",
            code="row_counts_differ",
            table=origin,
            n_rows=len(table),
            n_spectra=len(spectra),
        )
        if is_numbering(spectra.axis.values) and len(spectra.axis.values) in table.shape:
            raise TransposedError(
                "{problem}. The numbers would match if the spectra were transposed. Set {remedy} to `rows` "
                "or `columns`",
                code=problem.code,
                problem=problem,
                remedy=Remedy("layout"),
            )
        raise CalibrantError(problem)
    properties = spectra.properties
    for name, values in _named_columns(table):
        column = _plain(values, missing)
        ids = as_labels(column)
        if spectra.has_ids and set(ids) == set(spectra.samples) and (ids != spectra.samples).any():
            raise CalibrantError(
                "the ids in {table} are those of the spectra, but in a different order. Join the table by "
                "id instead",
                code="ids_in_another_order",
                table=origin,
            )
        properties[name] = _merged(name, properties.get(name), pd.Series(column), spectra.samples)
    guessed(
        "the values of {columns} were joined from {table} row by row",
        "join",
        code="joined_by_position",
        columns=listing(table.columns),
        table=origin,
    )
    return spectra.with_properties(properties)


def _why_unmatched(samples: Texts, ids: Texts) -> Message:
    of_spectra, of_table = (
        np.array([re.sub(r"(?<!\d)0+(?=\d)", "", label.casefold()) for label in labels])
        for labels in (samples, ids)
    )
    if np.isin(ids_of_scans(of_spectra, of_table), of_table).any():
        return Message(
            "The ids differ in letter case or in leading zeros. Write them the same way in both places"
        )
    return Message(
        "If the sample id is part of each scan's name, extract it with {remedy}", remedy=Remedy("id_pattern")
    )


def _indexed(table: pd.DataFrame, samples: Texts) -> pd.DataFrame:
    # Whole numbers without a name are what is left of the default index after sorting or filtering.
    titles = [str(title) for title in table.columns]
    has_id_column = any(map(id_likeness, titles))
    is_numbered = table.index.name is None and table.index.dtype.kind in "iu"
    if not (isinstance(table.index, pd.RangeIndex) or (is_numbered and has_id_column)) or table.index.name:
        return table
    place = id_position(titles, [column for _, column in table.items()], None, samples)
    if place is None or not has_id_column:
        raise CalibrantError(
            "the table of reference values has no sample ids. Index it by sample id, or use {remedy} if its "
            "rows are in the same order as the spectra",
            code="no_ids",
            remedy=Remedy("join", "position"),
        )
    return table.set_index(table.columns[place])


def _named_columns(table: pd.DataFrame) -> list[tuple[str, "pd.Series[Any]"]]:
    names = distinct_names([str(title) for title in table.columns])
    return [(name, table.iloc[:, place]) for place, name in enumerate(names)]


def _plain(column: "pd.Series[Any]", missing: Sequence[Any]) -> NDArray[Any]:
    """As numbers with NaN, or as text with "", for what is missing."""
    is_numeric = pd.api.types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "decimal")
    values = column.to_numpy(dtype=float, na_value=np.nan) if is_numeric else as_labels(column)
    return without_missing(values, missing) if missing else values


def _report_matching(scans: Texts, by_id: Texts, samples: Texts, ids: Texts, origin: str) -> None:
    renamed = np.flatnonzero(scans != by_id)
    if renamed.size:
        guessed(
            "scan names were matched to the sample ids in {table}, for example {scan!r} to {sample!r}",
            "id_pattern",
            code="ids_from_scan_names",
            scan=scans[renamed[0]],
            sample=by_id[renamed[0]],
            table=origin,
        )
    if without_spectra := [sample for sample in dict.fromkeys(ids[~np.isin(ids, samples)]) if sample]:
        warn(
            Message.plural(
                "{n_samples} sample in {table} has no spectrum: {samples}.",
                "{n_samples} samples in {table} have no spectrum: {samples}.",
                n=len(without_spectra),
                code="references_without_spectra",
                n_samples=len(without_spectra),
                table=origin,
                samples=listing(without_spectra),
            )
        )


def _merged(name: str, existing: NDArray[Any] | None, added: "pd.Series[Any]", samples: Texts) -> Any:
    if existing is None:
        return added.to_numpy()
    old, new = as_labels(existing), as_labels(added.to_numpy())
    in_both = (old != "") & (new != "")
    differ = in_both & (old != new)
    if differ.any():
        differ[in_both] = ~_mean_the_same(old[in_both], new[in_both])
    if differ.any():
        row = differ.argmax()
        raise CalibrantError(
            "sample {sample!r} has {column} = {value} in the spectral data, but {other} in the reference "
            "table. Correct the value, or rename one of the two columns",
            code="columns_disagree",
            sample=samples[row],
            column=name,
            value=old[row],
            other=new[row],
        )
    return [kept if label else value for value, label, kept in zip(added, old, existing, strict=True)]


def _mean_the_same(ours: Texts, theirs: Texts) -> Mask:
    """For each pair, whether it is one number, class or date, however that is spelled."""
    is_same_class = np.array(
        [class_key(first) == class_key(second) for first, second in zip(ours, theirs, strict=True)]
    )
    return np.asarray(is_same_class | (as_numbers(ours) == as_numbers(theirs)) | are_same_dates(ours, theirs))
