"""Reading a data set's files, with a cache. A bad file does not prevent the others from being read."""

import collections
import functools
import hashlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import attrs
import numpy as np

import calibrant as cb
from calibrant.io import sorted_out, with_wildcards_expanded
from calibrant.samples import distinct_ids
from calibrant_plugins.app import workspace

_MAX_LISTED_FILES = 10  # a recipe lists up to this many files individually
# These options are applied after all files have been read.
_COMBINED_OPTIONS = ("id_pattern", "missing", "join", "encoding", "decimal", "time")
_reading_lock = threading.Lock()  # a second tab waits for the first, and then uses the cache
_progress = (0, 0)


class Edit(NamedTuple):
    """A change in the sample table. The scan is known by its digest, and the values are text."""

    digest: str
    column: str
    old: str
    new: str


@attrs.frozen(kw_only=True, eq=False)
class Contents:
    """The result of reading a data set.

    Attributes:
        spectra: None if no file could be read, or if the files cannot be combined. `error` then says why.
        sources: the files of spectra.
        tables: the files of reference values.
        problems: the error message for each file that was excluded.
        skipped: files that are not expected to contain spectra, such as notes.
        names: what a correction calls each scan, which is its id before any correction.
        digests: identifies each scan by its id and values in its own file, which other files do not affect.
    """

    spectra: cb.Spectra | None = None
    error: str = ""
    sources: Sequence[Path] = ()
    tables: Sequence[Path] = ()
    problems: dict[Path, str] = attrs.Factory(dict)
    skipped: Sequence[Path] = ()
    warnings: Sequence[cb.Message] = ()
    names: Sequence[str] = ()
    digests: Sequence[str] = ()

    def corrections(self, edits: Sequence[Edit]) -> list[dict[str, Any]]:
        """The edits of the scans that are still there, as a recipe writes them."""
        names = dict(zip(self.digests, self.names, strict=False))
        return [
            {"scan": names[digest], "column": column}
            | {key: value for key, value in (("old", old), ("new", new)) if value != ""}
            for digest, column, old, new in edits
            if digest in names
        ]


def contents_of(
    scans: Any, tables: Any, reading: cb.Source, of_tables: cb.Source, edits: tuple[Edit, ...]
) -> Contents:
    """Read a data set. `scans` and `tables` are file stamps, and the next two are their reading options."""
    with _reading_lock:
        return _joined(scans, tables, reading, of_tables, edits)


def progress() -> tuple[int, int]:
    """Return the number of files read and the total number, or zeros if nothing is being read."""
    return _progress


def _set_progress(done: int, total: int) -> None:
    global _progress
    _progress = done, total


@functools.lru_cache(3)
def _joined(
    scans: Any, tables: Any, reading: cb.Source, of_tables: cb.Source, edits: tuple[Edit, ...]
) -> Contents:
    alone = _spectra_alone(scans, attrs.evolve(reading, id_pattern=None, join=None))
    spectra = alone.spectra
    if spectra is None:
        return alone
    options = {name: value for name, value in reading.options.items() if name in _COMBINED_OPTIONS}

    def with_tables(before: Contents, paths: list[Path]) -> Contents:
        references = _source(paths, of_tables) if paths else None
        with cb.collect_warnings() as warnings:
            joined = cb.read(spectra, references=references, corrections=before.corrections(edits), **options)
        return attrs.evolve(before, spectra=joined, tables=paths, warnings=[*alone.warnings, *warnings])

    try:
        with cb.collect_warnings():
            names = distinct_ids(cb.read(spectra, id_pattern=reading.id_pattern).samples)
        found = with_tables(attrs.evolve(alone, names=names), [])
    except cb.CalibrantError as error:
        return attrs.evolve(alone, spectra=None, error=str(error))
    for table, *_ in tables:
        try:
            found = with_tables(found, [*found.tables, table])
        except cb.CalibrantError as error:
            found = attrs.evolve(found, problems=found.problems | {table: str(error)})
    return found


@functools.lru_cache(3)
def _spectra_alone(scans: Any, reading: cb.Source) -> Contents:
    paths = [path for path, *_ in scans]
    with cb.collect_warnings() as warnings:
        try:
            files = sorted_out(_source(workspace.folders_of(paths), reading), (), _set_progress)
            # Name the files individually, so that those skipped in a folder also get an error message.
            if not files.good:
                files = sorted_out(_source(paths, reading), (), _set_progress)
        finally:
            _set_progress(0, 0)
        problems = {path: message for path, message in files.problems.items() if path.is_file()}
        skipped = sorted(set(paths) - files.good.keys() - problems.keys())
        found = Contents(sources=_as_patterns(list(files.good)), problems=problems, skipped=skipped)
        try:
            spectra = files.spectra() if files.good else None
        except cb.CalibrantError as error:
            return attrs.evolve(found, error=str(error))
    # Skipped files are already marked in the file list.
    other_warnings = [warning for warning in warnings if warning.code != "file_skipped"]
    digests = list(_numbered(digest for part in files.good.values() for digest in _digests(part)))
    return attrs.evolve(found, spectra=spectra, warnings=other_warnings, digests=digests)


def _digests(spectra: cb.Spectra) -> Iterator[str]:
    for name, values in zip(spectra.samples.tolist(), np.asarray(spectra), strict=True):
        own_id = name if spectra.has_ids else ""
        yield "scan-" + hashlib.sha256(own_id.encode() + values.tobytes()).hexdigest()[:16]


def _numbered(digests: Iterable[str]) -> Iterator[str]:
    """Copies of a scan may have other reference values, so they are told apart."""
    seen = collections.Counter[str]()
    for digest in digests:
        yield f"{digest}-{seen[digest]}" if seen[digest] else digest
        seen[digest] += 1


def _as_patterns(files: list[Path]) -> list[Path]:
    """Shorten a long list of files to patterns such as `scans/*.spc`, if they match exactly these files."""
    patterns = list(dict.fromkeys(path.with_name(f"*{path.suffix}") for path in files))
    return (
        patterns
        if len(files) > _MAX_LISTED_FILES and set(with_wildcards_expanded(patterns)) == set(files)
        else files
    )


def _source(paths: Sequence[Path], options: cb.Source) -> cb.Source:
    return attrs.evolve(options, path=tuple(map(str, paths)))
