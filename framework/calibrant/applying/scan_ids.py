"""The sample table of the scans that are predicted, whose files were read one by one."""

import collections
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from calibrant.applying.remembered_ids import confirmed_ids
from calibrant.applying.scans import Scan
from calibrant.base.errors import warn
from calibrant.base.messages import Message, Remedy, listing
from calibrant.data.groups import first_equal, group_sizes
from calibrant.data.names import GENERIC_NAME, MOST_SCANS, stems_of
from calibrant.data.quantity import UNKNOWN, quantity_in
from calibrant.data.reading.combining import source_of, stacked_properties
from calibrant.data.reading.source import Source, ids_in, required_ids_in
from calibrant.data.samples.finding import table_of
from calibrant.data.samples.table import SampleTable
from calibrant.data.samples.times import with_time_column
from calibrant.data.spectra import Spectra
from calibrant.model.model import Model

_FEW_SCANS = 12  # too few for their spectra to show that they are unrelated

# The simplest pattern comes first. None contains a quote, so each can be pasted into a shell.
_PATTERNS = (
    r"(.+)_\d+$",
    r"(.+)-\d+$",
    r"(.+)\.\d+$",
    r"(.+)[\s_.#/-]\d+$",
    r"(.+?)[\s_-]*[(\[]\d+[)\]]$",
    r"(.+\d)[A-Za-z]$",
    r"(.+)[\s_.-][A-Za-z]$",
    r"(.+)[\s_.-][^\W\d_]+[\s_.-]?\d*$",
    r"(.+\d)[^\W\d_]+\d+$",
    r"(.+)[\s_.-]\d+\.[A-Za-z]+$",
    r"([^_]+_[^_]+)_\d+$",
    r"([^-]+-[^-]+)-\d+$",
)


def ids_by(pattern: str, names: Sequence[str], scans: Sequence[Scan]) -> list[str]:
    """The sample's id within each name. A name that the user's pattern does not fit stays as it is."""
    ids = required_ids_in(names, pattern)
    unmatched = [
        name for name, found, scan in zip(names, ids, scans, strict=True) if not (found or scan.problem)
    ]
    if unmatched:
        warn(
            Message.plural(
                "`id_pattern` does not match {n} name, which was left unchanged: {names}.",
                "`id_pattern` does not match {n} names, which were left unchanged: {names}.",
                code="id_pattern_does_not_match",
                n=len(unmatched),
                names=listing(unmatched),
            )
        )
    return [found or name for name, found in zip(names, ids, strict=True)]


def table_of_scans(model: Model, scans: Sequence[Scan], given: Source) -> SampleTable:
    """Build the sample table of the scans, with the given `id_pattern` or else the model's pattern."""
    spectra = with_time_column(_as_spectra(model, scans), given.time)
    ids = spectra.samples.tolist()
    pattern = given.id_pattern or model.provenance.id_pattern
    # The rows of a file without ids are numbered. A pattern must not mistake that for a scan number.
    named = [place for place, scan in enumerate(scans) if scan.name and not scan.is_numbered]
    names = [ids[place] for place in named]
    if pattern and any(ids_in(names, pattern)):
        found = np.array(ids_by(pattern, names, [scans[place] for place in named]))
        if not given.id_pattern:
            found = confirmed_ids(model, spectra.to_data().rows(np.array(named)), found)
        for place, name in zip(named, found.tolist(), strict=True):
            ids[place] = name
        return table_of(spectra.with_samples(ids))
    table = table_of(spectra)
    if given.id_pattern:  # then it is meant for the names that have their file's or folder's in front
        labels = table.label_of_scan.tolist()
        return table_of(spectra.with_samples(ids_by(given.id_pattern, labels, scans)))
    if pattern and names:
        warn(
            "The model's id pattern, {pattern}, matches none of the scan names, so it was not used.",
            code="id_pattern_does_not_match",
            pattern=pattern,
        )
    specimen = first_equal(table.specimen)
    result = table.results.of_row
    in_doubt = np.isin(specimen, specimen[result != result[specimen]]) | (len(scans) <= _FEW_SCANS)
    is_alone = (table.results.sizes[result] == 1) & (group_sizes(first_equal(spectra.samples)) == 1)
    _suggest_a_pattern([ids[place] for place in named if in_doubt[place] and is_alone[place]])
    return table


def columns_of(scans: Sequence[Scan]) -> dict[str, list[Any]]:
    files = collections.Counter(scan.file for scan in scans)
    # A file that cannot be used has one row, however many spectra it holds.
    columns = [
        (file.spectra.properties if file.spectra and len(file.spectra) == n else {}, n)
        for file, n in files.items()
    ]
    return stacked_properties(columns)


def _as_spectra(model: Model, scans: Sequence[Scan]) -> Spectra:
    """Combine the scans on the model's axis, with their files' columns. An unusable scan is all NaN."""
    files = collections.Counter(scan.file for scan in scans)
    blank = np.full(len(model.axis.values), np.nan)
    x = np.array([blank if scan.problem or scan.x is None else scan.x for scan in scans])
    spectra = Spectra.from_arrays(x, model.axis.values, model.axis.unit, _names(scans), columns_of(scans))
    first_spectra = scans[0].file.spectra
    if len(files) > 1:
        sources = {file: source_of(file.path, n) if file.path else "" for file, n in files.items()}
        spectra.sources = np.array([sources[scan.file] for scan in scans])
    elif first_spectra and len(first_spectra) == len(scans):
        spectra.sources = first_spectra.sources
        if "time" in first_spectra.data.attrs:
            spectra.data.attrs["time"] = first_spectra.data.attrs["time"]
    return spectra


def _is_alone(scan: Scan) -> bool:
    return scan.file.spectra is None or len(scan.file.spectra) == 1


def _names(scans: Sequence[Scan]) -> list[str]:
    """Return each scan's name, or its file's name if the scan's name does not identify a sample."""
    titles = collections.Counter(scan.name for scan in scans if _is_alone(scan))
    names = []
    for place, scan in enumerate(scans, 1):
        count = titles[scan.name]
        file = scan.file
        if file.name and _is_alone(scan) and (count > MOST_SCANS or (count > 1 and _is_no_id(scan.name))):
            names.append(file.name)
        else:
            names.append(scan.name or f"no id (scan {place})")
    return names


def _is_no_id(title: str) -> bool:
    """Whether it is what a program writes into every file, such as `Spectrum 1` or `Absorbance`."""
    return bool(re.fullmatch(rf"{GENERIC_NAME}?[\s_.#-]*0*1?", title, re.I)) or quantity_in(title) != UNKNOWN


def _suggest_a_pattern(names: Sequence[str]) -> None:
    """If the names look like those of replicates, give a pattern that joins those and no others."""
    names = list(dict.fromkeys(names))
    stems = stems_of(names)
    best, fewest = None, len(names)
    for pattern in _PATTERNS:
        ids = [found or name for name, found in zip(names, ids_in(names, pattern), strict=True)]
        sizes = collections.Counter(ids)
        joins_different_stems = len(set(zip(ids, stems, strict=True))) > len(sizes)
        # F-101, F-102 and F-103 are samples, because no sample has 101 scans.
        numbers = (re.search(r"\d*$", name.removeprefix(ids[0])[-9:]) for name in names)
        are_sample_numbers = len(sizes) == 1 and all(
            found and int(found[0] or 0) > MOST_SCANS for found in numbers
        )
        is_plausible = not (joins_different_stems or are_sample_numbers)
        if len(sizes) < fewest and is_plausible and max(sizes.values()) <= MOST_SCANS:
            sample = sizes.most_common(1)[0][0]
            example = [name for name, sample_id in zip(names, ids, strict=True) if sample_id == sample]
            best, fewest = (pattern, example), len(sizes)
    if best:
        warn(
            "Scans with similar names were not averaged. If {names} are replicate scans of one sample, use "
            "{remedy}",
            code="possible_replicates",
            names=listing(best[1], 3),
            remedy=Remedy("id_pattern", best[0]),
        )
