"""`cb.read`: reading each file, and applying the user's overrides."""

import contextlib
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd
import xarray as xr

from calibrant.base.errors import (
    CalibrantError,
    NoSpectraError,
    TransposedError,
    at,
    collect_guesses,
    guessed,
    warn,
)
from calibrant.base.files import PathLike, is_hidden, natural_order
from calibrant.base.messages import Message, Remedy, listing
from calibrant.base.settings import build, checked, coerce
from calibrant.data.quantity import Quantity
from calibrant.data.reading.combining import combine
from calibrant.data.reading.converting import from_dataarray, from_dataframe
from calibrant.data.reading.corrections import Correction, Corrector
from calibrant.data.reading.reader import find_reader, read_files, require_options_apply
from calibrant.data.reading.references import with_references
from calibrant.data.reading.source import Source, with_axis, with_id_pattern, with_missing, with_quantity
from calibrant.data.samples.times import with_time_column
from calibrant.data.spectra import Spectra

MAX_VALUES = 250_000_000

InMemory = Spectra | pd.DataFrame | xr.DataArray | xr.Dataset | np.ndarray
Readable = Spectra | Source | PathLike | Sequence[PathLike] | pd.DataFrame | xr.DataArray


def require_size(n_values: float, n_present: float | None = None) -> None:
    """Check the size that a file's header declares, before any memory is allocated.

    Args:
        n_values: the number of values that the header declares.
        n_present: the number of values that the file has room for, if it is known.

    Raises:
        CalibrantError: if the file is too short, or if `n_values` exceeds the limit of 250 million.
    """
    if n_present is not None and n_values > n_present:
        raise CalibrantError(
            "the file is incomplete or damaged: its header declares {n_values:,.0f} values, but it has room "
            "for only {n_present:,.0f}",
            code="damaged_file",
            n_values=n_values,
            n_present=max(n_present, 0),
        )
    if n_values > MAX_VALUES:
        raise CalibrantError(
            "the data has {n_values:,.0f} values, which exceeds the limit of {limit:,}",
            code="file_too_large",
            n_values=n_values,
            limit=MAX_VALUES,
        )


def read(
    source: Readable,
    *,
    references: PathLike | Source | pd.DataFrame | None = None,
    corrections: Sequence[Correction | Mapping[str, Any]] = (),
    **options: Any,
) -> Spectra:
    """Read spectra from a file, a folder, several files, a DataFrame, a DataArray or the example data.

    Args:
        source: a path, a list of paths, a `Source`, a DataFrame, a DataArray, `Spectra`, or the name of the
            example data, `tecator`.
        references: a second table, as a file or a DataFrame, whose reference values are joined by sample id.
        corrections: changes to single ids or values, as under the recipe key of that name.
        **options: reading options that override what would be guessed: `sheet`, `variable`, `layout`, `unit`,
            `id_column`, `id_pattern`, `axis`, `decimal`, `quantity`, `missing`, `encoding`, `properties`,
            `join`, `resample` and `time`. `Source` describes them.

    Returns:
        The spectra with their properties. `spectra.guesses` lists the guesses that were made.

    Raises:
        CalibrantError: if a file is missing, damaged or ambiguous, if an option is invalid, or if the
            reference values cannot be joined.

    Examples:
        >>> spectra = cb.read("tecator")
        >>> fat = spectra.properties["fat"]
        >>> spectra = cb.read("scans", references="lab.xlsx", unit="nm")  # doctest: +SKIP
    """
    if isinstance(source, Spectra) and references is None and not (options or corrections):
        return source
    if isinstance(source, np.ndarray | xr.Dataset):
        raise CalibrantError(
            "the spectra have no wavelength axis. Give a single DataArray or DataFrame, or label an array "
            "with `cb.Spectra.from_arrays(x, wavelength, properties={{...}})`",
            code="no_wavelengths",
        )
    given = source_of_reading(source, options)
    reference_source = (
        references
        if references is None or isinstance(references, pd.DataFrame)
        else coerce(Source, references)
    )
    changes = checked("corrections", corrections, tuple[Correction, ...])
    try:
        return _read(source, given, reference_source, changes)
    except TransposedError:
        if given.layout is None:
            with contextlib.suppress(CalibrantError):
                layout_guess = Message(
                    "the samples are in columns, judging by the number of reference values",
                    code="samples_in_columns",
                )
                transposed = attrs.evolve(given, layout="columns")
                return _read(source, transposed, reference_source, changes, layout_guess)
        raise


def source_of_reading(source: Readable, options: dict[str, Any]) -> Source:
    """The files to read, if there are any, with these `options` over their own."""
    given = Source() if isinstance(source, InMemory) else coerce(Source, source)
    overridden: Source = build(Source, {"path": given.path} | given.options | options, Message("option"))
    return overridden


def read_resampled(source: Readable, *, resample: bool) -> Spectra:
    """`read`, for a function with its own `resample`. If that is off, a `Source` keeps its own setting."""
    return read(source, resample=True) if resample else read(source)


def _read(
    source: Readable,
    given: Source,
    references: Source | pd.DataFrame | None,
    corrections: Sequence[Correction],
    layout_guess: str = "",
) -> Spectra:
    with collect_guesses() as guesses:
        if layout_guess:
            guessed(layout_guess, "layout")
        if isinstance(source, pd.DataFrame):
            spectra = with_quantity(from_dataframe(source, given), given)
        elif isinstance(source, Spectra | xr.DataArray):
            array = source.data if isinstance(source, Spectra) else source
            spectra = with_quantity(from_dataarray(array, given.properties), given)
        else:
            spectra = _read_files(given, references.paths if isinstance(references, Source) else [])
        spectra = with_options(spectra, given)
        corrector = Corrector(corrections, spectra)
        spectra = corrector.with_ids(spectra)
        if references is not None:
            spectra = with_references(spectra, references, given)
        spectra = corrector.with_values(spectra)
        corrector.report()
        spectra = with_time_column(spectra, given.time)
    return with_guesses(spectra, guesses, given)


def with_options(spectra: Spectra, given: Source) -> Spectra:
    """Apply the options that all formats share. A unit is guessed only for files."""
    spectra = with_axis(spectra, given, may_guess=bool(given.path))
    spectra = with_missing(with_id_pattern(spectra, given), given)
    if given.id_pattern:  # a model keeps it, to know the scans of new samples
        spectra.data.attrs["id_pattern"] = given.id_pattern
    return spectra


def with_guesses(spectra: Spectra, guesses: list[Message], given: Source) -> Spectra:
    if given.quantity:
        guesses = [guess for guess in guesses if _still_holds(guess, spectra.quantity)]
    spectra.guesses += guesses
    return spectra


def _still_holds(guess: Message, named: Quantity) -> bool:
    """Once the user has named the quantity, only its scale may be left to guess."""
    if guess.code == "scale_by_values":
        return named.is_guessed and guess.parameters["guess"].parameters["quantity"] == named.noun
    return guess.remedy != Remedy("quantity")


def named_after(path: Path, spectra: Spectra) -> Spectra:
    """A lone spectrum without an id takes the name of its file."""
    return spectra.with_samples([path.stem]) if len(spectra) == 1 and not spectra.has_ids else spectra


def paths_of(source: object) -> list[Path]:
    """List the paths in an argument of `cb.read`.

    Args:
        source: anything that `cb.read` accepts, or None.

    Returns:
        The files and folders, with wildcards expanded. The list is empty for data in memory.
    """
    return (
        coerce(Source, source).paths if isinstance(source, Source | str | Path | list | tuple | dict) else []
    )


def files_in(path: Path) -> list[Path]:
    """The file itself, or a folder's visible files in natural order."""
    if not path.is_dir():
        return [path]
    try:
        with os.scandir(path) as entries:
            files = [path / entry.name for entry in entries if entry.is_file()]
    except OSError as error:
        problem = Message(
            "the folder cannot be read: {reason}", code="unreadable_folder", reason=error.strerror
        )
        raise CalibrantError(problem.at(path)) from error
    # The data of an image is read through its header, NAME.hdr or NAME.raw.hdr.
    images = {file.stem for file in files if file.suffix.lower() == ".hdr"}
    files = [
        file for file in files if file.suffix.lower() == ".hdr" or images.isdisjoint((file.stem, file.name))
    ]
    return sorted((file for file in files if not is_hidden(file)), key=lambda file: natural_order(file.name))


def is_claimed(path: Path) -> bool:
    """Whether a reader recognises this file, or this folder as a whole, as its own format."""
    with at(path):
        return find_reader(path, claimed_only=True) is not None


def scans_in(folder: Path, references: Collection[Path]) -> list[Path]:
    """List the files in a folder, except the files of reference values."""
    names = {path.name.casefold() for path in references}
    excluded = {path.resolve() for path in references}
    return [
        file
        for file in files_in(folder)
        if file.name.casefold() not in names or file.resolve() not in excluded
    ]


def no_spectra_in(paths: Sequence[Path]) -> CalibrantError:
    problem = Message("no file with spectra was found", code="no_spectra")
    return CalibrantError(problem.at(listing(paths)))


def warn_of_skipped(names: Sequence[str]) -> None:
    warn(
        Message.plural(
            "{n_files} file without spectra was skipped: {files}.",
            "{n_files} files without spectra were skipped: {files}.",
            n=len(names),
            code="file_skipped",
            n_files=len(names),
            files=listing(names),
        )
    )


def _read_files(source: Source, references: list[Path]) -> Spectra:
    paths, in_folders = [], set()
    for path in source.paths:
        if path.is_dir() and not is_claimed(path):
            files = scans_in(path, references)
            paths += files
            in_folders.update(files)
        else:
            paths.append(path)
    found, skipped = {}, {}
    for place, outcome in read_files(paths, source, in_folders):
        if isinstance(outcome, Spectra):
            found[place] = outcome
        elif isinstance(outcome, NoSpectraError) and paths[place] in in_folders:
            skipped[place] = paths[place].name
        else:
            raise outcome
    if not found:
        raise no_spectra_in(source.paths)
    parts = [(paths[place], found[place]) for place in sorted(found)]
    with at(parts[0][0]):
        formats = dict.fromkeys(spectra.data.attrs["format"] for _, spectra in parts)
        require_options_apply(source, formats, has_references=bool(references))
    if skipped:
        warn_of_skipped([skipped[place] for place in sorted(skipped)])
    if len(paths) == 1 and not in_folders:
        return named_after(*parts[0])
    return combine(parts, resample=bool(source.resample))
