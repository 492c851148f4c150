"""Building and caching the sample table of a set of spectra."""

from collections.abc import Hashable, Sequence

import numpy as np

from calibrant.base.arrays import Ints, Texts
from calibrant.base.columns import as_labels
from calibrant.base.errors import collect_warnings, warn
from calibrant.base.messages import Message
from calibrant.base.settings import checked
from calibrant.base.threads import one_thread
from calibrant.data.data import Data
from calibrant.data.groups import first_equal, is_first_row
from calibrant.data.replicates.evidence import has_replicates
from calibrant.data.samples.batches import Batch, batches_of, lots_of
from calibrant.data.samples.specimens import Scans, find_replicates, labels_in, sample_column
from calibrant.data.samples.table import Group, Replicates, SampleTable
from calibrant.data.samples.times import times_of
from calibrant.data.spectra import Spectra
from calibrant.data.targets import reference_values, target_names, with_targets

_TABLES_KEPT = 8  # tables that are cached per set of spectra, for different targets and options


def table_of(
    spectra: Spectra,
    datasets: Sequence[Data] = (),
    group: Group = None,
    batch: Batch = None,
    *,
    rows: Ints | None = None,
) -> SampleTable:
    """Find the replicate scans, groups, batches and times of a set of spectra.

    The table is cached with the spectra for the next call.

    Args:
        spectra: all the scans.
        datasets: the same spectra, or those in `rows`, each with some of the targets. Spectra are compared at
            the wavelengths of the first data set.
        group: a column whose equal values stay together, None to find replicates automatically, or False to
            treat every scan as a sample.
        batch: the column of batches, None to look for one, or False for no batches.
        rows: the positions of the scans to use. By default, all are used.

    Returns:
        The sample table.

    Raises:
        CalibrantError: if `group` or `batch` names a column that does not exist.
    """
    group, batch = checked("group", group, Group), checked("batch", batch, Batch)
    datasets = datasets or [spectra.to_data() if rows is None else spectra.to_data().rows(rows)]
    key = (group, batch, None if rows is None else rows.tobytes(), *_state(spectra, datasets))
    if key not in spectra.cache:
        with collect_warnings() as warnings:
            table = _build_table(spectra, datasets, group, batch, slice(None) if rows is None else rows)
        if len(spectra.cache) >= _TABLES_KEPT:
            spectra.cache.clear()
        spectra.cache[key] = table, warnings
    kept: tuple[SampleTable, list[str]] = spectra.cache[key]
    for warning in kept[1]:
        warn(warning)
    return kept[0]


def replicates_in(
    spectra: Spectra, targets: str | Sequence[str] | None = (), group: Group = None, batch: Batch = None
) -> SampleTable:
    """Find the sample table that a run with these targets would use.

    Args:
        spectra: the scans.
        targets: the properties whose reference values help to identify replicate scans.
        group: a column whose equal values stay together, None to find replicates automatically, or False to
            treat every scan as a sample.
        batch: the column of batches, None to look for one, or False for no batches.

    Returns:
        The sample table. Its `to_frame` gives the DataFrame that `cb.sample_table` returns.

    Raises:
        CalibrantError: if a named column does not exist, or a target has invalid values.
    """
    data = spectra.to_data()
    names = target_names(data, targets)
    return table_of(spectra, [with_targets(data, (name,), None) for name in names], group, batch)


def with_results(spectra: Spectra, results: Ints) -> Spectra:
    """State which scans make each result, so that no workflow infers it from their names or spectra.

    Args:
        spectra: the scans.
        results: a number for each scan, which those of one result share.

    Returns:
        A copy of the spectra with these numbers as the property `result_id`.
    """
    spectra = spectra.with_properties({"result_id": results})
    spectra.data.attrs["results"] = "result_id"
    return spectra


def _state(spectra: Spectra, datasets: Sequence[Data]) -> tuple[Hashable, ...]:
    """All that the table depends on, since `spectra.data` can be changed in place."""
    data = datasets[0]
    some_channels = data.x[:, :: max(1, data.x.shape[1] // 4)]
    arrays = (some_channels, data.channel, data.samples, spectra.sources, *data.properties.values())
    targets = tuple((dataset.targets, dataset.classes) for dataset in datasets)
    return (
        *(hash(array.tobytes()) for array in arrays),
        *data.properties,
        targets,
        spectra.data.attrs.get("time"),
        spectra.data.attrs.get("results"),
    )


def _build_table(
    spectra: Spectra, datasets: Sequence[Data], group: Group, batch: Batch, rows: Ints | slice
) -> SampleTable:
    data = datasets[0]
    targets = [dataset for dataset in datasets if dataset.targets]
    times, sources = times_of(spectra).rows(rows), spectra.sources[rows]
    if group is False and batch is None:
        batch = False  # every row is treated as independent
    names = [name for dataset in targets for name in dataset.targets]
    batches = batches_of(data, times, sources, batch, names)
    lots = lots_of(data, names)
    ids = data.samples
    written = None
    if group is False:
        alone = np.arange(len(data))
        replicates = Replicates(specimen=alone, certain=alone, groups=alone)
    elif group is None and spectra.data.attrs.get("results") in data.properties:
        stated = first_equal(data.properties[spectra.data.attrs["results"]])
        signs = (Message("the column {column!r}", column=spectra.data.attrs["results"]),)
        replicates = Replicates(specimen=stated, certain=stated, groups=stated, signs=signs, is_stated=True)
    else:
        occasion = first_equal(sources + times.day_labels + lots)
        scans = Scans(
            data, targets, occasion, times.sittings, first_equal(batches[0].labels), first_equal(sources)
        )
        column = group if isinstance(group, str) else sample_column(data, targets)
        with one_thread():
            replicates = find_replicates(scans, column, is_named=isinstance(group, str))
    if replicates.column:
        written = labels_in(data, replicates.column)
        ids = _ids_by_column(written, ids, replicates.certain)
    classes = np.full(len(data), "")
    if data.classes:
        classes = np.where(np.isnan(data.y[:, 0]), "", reference_values(data)[:, 0])
    has_scan_names = "id_pattern" in spectra.data.attrs and "scan" in data.properties
    return SampleTable(
        scans=as_labels(data.properties["scan"]) if has_scan_names else data.samples,
        ids=ids,
        sources=sources,
        classes=classes,
        replicates=replicates,
        times=times,
        lots=lots,
        possible_batches=batches,
        group_labels=written,
        group=group,
    )


def _ids_by_column(written: Texts, ids: Texts, certain: Ints) -> Texts:
    """The column names a result, unless one value holds several results that have ids of their own."""
    value = first_equal(written)
    n_results = np.bincount(value, is_first_row(certain))[value]
    return np.where((written != "") & ((n_results == 1) | has_replicates(certain)), written, ids)
