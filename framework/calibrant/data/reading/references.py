"""Reading files of reference values, and joining them to the spectra."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from calibrant.base.arrays import Texts
from calibrant.base.columns import as_labels, as_numbers
from calibrant.base.errors import CalibrantError, DecimalMarkError, at, collect_warnings
from calibrant.base.messages import Message, Remedy, listing
from calibrant.data.laboratory import without_missing
from calibrant.data.reading.combining import set_named
from calibrant.data.reading.ids import id_likeness, is_row_counter
from calibrant.data.reading.joining import join_by_position, join_references, join_table, warn_of_unmatched
from calibrant.data.reading.reader import reader_of
from calibrant.data.reading.source import Source
from calibrant.data.spectra import Spectra


def with_references(spectra: Spectra, references: Source | pd.DataFrame, given: Source) -> Spectra:
    reference_source = references if isinstance(references, Source) else Source()
    missing = given.missing_values + reference_source.missing_values
    join = reference_source.join or given.join
    if not spectra.has_ids and join != "position":
        with at("references"):
            raise CalibrantError(
                "the spectra have no sample ids, so the reference values cannot be matched to them. Add a "
                "column of ids, or name an existing column with {remedy}. If both files have the same "
                "samples in the same order, use {otherwise}",
                code="no_ids",
                remedy=Remedy("id_column"),
                otherwise=Remedy("join", "position"),
            )
    if isinstance(references, pd.DataFrame):
        if join == "position":
            return join_by_position(spectra, references, Message("the reference table"), missing)
        title = str(references.index.name or "")
        has_ids = any(id_likeness(str(other)) for other in references.columns)
        if title and has_ids and title not in references and is_row_counter(title, references.index):
            references = references.reset_index()  # as after read_csv(index_col=0)
        return join_references(spectra, references, Message("the reference table"), missing)
    options = attrs.evolve(
        reference_source, path=(), join=join, encoding=reference_source.encoding or given.encoding
    )
    if join == "position":
        return _with_files_by_position(spectra, reference_source.paths, options, given.decimal, missing)
    unmatched = []
    with collect_warnings() as others:
        for path in reference_source.paths:
            for table in _tables_in(path, options, given.decimal, spectra.samples):
                with at(path):
                    spectra, names = join_table(spectra, table, path.name, missing)
                unmatched.append(names)
    if unmatched:
        warn_of_unmatched(unmatched, listing([path.name for path in reference_source.paths], 3), others)
    return spectra


def _with_files_by_position(
    spectra: Spectra, paths: list[Path], options: Source, decimal: Any, missing: Sequence[Any]
) -> Spectra:
    """Files of values for the calibration and the test set each go with their own rows."""
    sets = spectra.properties.get(spectra.data.attrs.get("split", ""))
    if sets is None or len(paths) != 2 or {set_named(path.stem) for path in paths} != set(sets):
        for path in paths:
            for table in _tables_in(path, options, decimal, spectra.samples):
                spectra = join_by_position(spectra, table, path.name, missing)
        return spectra
    parts = []
    for path in paths:
        rows = np.flatnonzero(sets == set_named(path.stem))
        for table in _tables_in(path, options, decimal, spectra.samples[rows]):
            join_by_position(spectra.isel(sample=rows), table, path.name)  # checks that the rows match
            parts.append(table.set_axis(rows))
    return join_by_position(
        spectra, pd.concat(parts).sort_index(), Message("the two reference files"), missing
    )


def reference_tables(source: Source, samples: Texts) -> list[tuple[Path, pd.DataFrame]]:
    """Read tables of reference values without joining them to spectra.

    Args:
        source: the files, and the reading options.
        samples: the ids to look for. They decide which column holds the ids, and which sheets are read.

    Returns:
        Each table with its file. A table is indexed by sample id, and the `missing` values are blank.
        That of a workbook has the name of its sheet in `attrs["sheet"]`.

    Raises:
        CalibrantError: if a file cannot be read as a table with sample ids.
    """
    tables = []
    for path in source.paths:
        for table in _tables_in(path, attrs.evolve(source, path=()), None, samples):
            columns = {name: without_missing(table[name].to_numpy(), source.missing_values) for name in table}
            cleaned = pd.DataFrame(columns, table.index)
            cleaned.attrs = table.attrs
            tables.append((path, cleaned))
    return tables


def _tables_in(path: Path, options: Source, decimal: Any, samples: Texts) -> list[pd.DataFrame]:
    with reader_of(path) as reader:
        try:
            return reader.read_references(path, options, samples)
        except DecimalMarkError:
            # The decimal mark that was given for the spectra is used only if this file is ambiguous.
            if options.decimal or not decimal:
                raise
            return reader.read_references(path, attrs.evolve(options, decimal=decimal), samples)


def lists_samples(path: Path, source: Source) -> bool:
    """Whether a file is a table of samples and their values, such as the laboratory's or earlier results."""
    try:
        with collect_warnings():
            tables = _tables_in(path, Source(encoding=source.encoding), source.decimal, np.array([], str))
    except CalibrantError:
        return False
    return any(
        id_likeness(str(table.index.name))
        and np.isnan(as_numbers(as_labels(table.columns))).all()  # wavelengths would mean damaged spectra
        and any(np.isfinite(as_numbers(as_labels(table[name]))).mean() > 0.5 for name in table)
        for table in tables
    )
