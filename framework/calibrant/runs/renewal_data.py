"""Reading old and new files for a renewal, with as much of the old recipe's `data` as still holds."""

import contextlib
import re
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd
import xarray as xr

from calibrant.base.arrays import Ints, Mask
from calibrant.base.columns import as_labels
from calibrant.base.errors import CalibrantError, DecimalMarkError, at, warn
from calibrant.base.messages import Message, Remedy, joined, listing
from calibrant.base.settings import coerce
from calibrant.data.groups import is_first_row
from calibrant.data.reading.combining import combine
from calibrant.data.reading.files import Readable, read
from calibrant.data.reading.source import APPLIED_FOR_READERS, Source
from calibrant.data.spectra import Spectra
from calibrant.model.limits import fingerprints
from calibrant.model.model import Model
from calibrant.recipes.recipe import Recipe


def read_for_renewal(
    recipe: Recipe, data: Readable | None, options: dict[str, Any], model: Model
) -> tuple[Recipe, Spectra, Mask]:
    """The recipe naming today's files, their spectra, and which of those came from the model's own files."""
    old, options = recipe.data or Source(), dict(options)
    if isinstance(data, Spectra | pd.DataFrame | xr.DataArray):
        spectra = read(data, **options)
        if "id_pattern" not in spectra.data.attrs:
            spectra = read(spectra, **_pattern_that_fits(model, spectra))
        return attrs.evolve(recipe, data=None, references=None), spectra, np.zeros(len(spectra), dtype=bool)

    references = options.pop("references", None)
    given = coerce(Source, () if data is None else data)
    if not given.path:
        problem = Message(
            "no data was given. A model does not store its calibration set, so name the old files and the "
            "new files after the model",
            code="no_data",
        )
        if not old.path:
            raise CalibrantError(problem)
        raise CalibrantError(
            "{problem}. It was calibrated on {files}",
            code="no_data",
            problem=problem,
            files=listing(old.paths, 5),
        )
    options = given.options | options
    carried = {
        key: value for key, value in old.options.items() if key not in {*options, "id_pattern", "time"}
    }
    time = options.pop("time", None)
    asked_pattern, old_names = options.pop("id_pattern", None), [path.name for path in old.paths]
    parts = [(path, _read_file(path, carried, options, path.name in old_names)) for path in given.paths]
    spectra = (
        combine(parts, resample=bool((carried | options).get("resample"))) if len(parts) > 1 else parts[0][1]
    )
    file = np.repeat(np.arange(len(parts)), [len(each) for _, each in parts])

    options |= {"id_pattern": asked_pattern} if asked_pattern else _pattern_that_fits(model, spectra)
    references = _found_again(recipe.references, given.paths) if references is None else references
    # These work on all rows together, and so come after the files are joined.
    last = {
        key: value for key, value in (carried | options).items() if key in ("id_pattern", "missing", "join")
    }
    copy_of = _first_copy(spectra, file, by_id=all(each.has_ids for _, each in parts))
    spectra = read(spectra, references=references, corrections=recipe.corrections, **last)
    if time is None and old.time:
        with contextlib.suppress(CalibrantError):  # the new files may lack that column
            spectra, time = read(spectra, time=old.time), old.time
    elif time:
        spectra = read(spectra, time=time)
    source = Source(path=given.path, time=time, **carried | options)

    targets = _columns_of_targets(recipe, spectra)
    _require_values(spectra, targets, file, given.paths, recipe)
    is_first = is_first_row(copy_of)
    if not is_first.all():
        spectra = _each_once(spectra, copy_of, targets)
    is_old = np.array([path.name in old_names for path in given.paths])[file[is_first]]
    references = None if isinstance(references, pd.DataFrame) else references
    return attrs.evolve(recipe, data=source, references=references).starting_from(Path.cwd()), spectra, is_old


def _read_file(path: Path, carried: dict[str, Any], options: dict[str, Any], is_old: bool) -> Spectra:
    """A new file need not be laid out like the old one, but it is of the same instrument and laboratory."""
    if not is_old and "decimal" in carried:  # the old mark may settle a doubt, but must not make 1.234 a 1234
        with contextlib.suppress(DecimalMarkError):
            rest = {key: value for key, value in carried.items() if key != "decimal"}
            return _read_file(path, rest, options, is_old)
    try:
        return read(path, **carried | options)
    except CalibrantError:
        of_layout = [
            key
            for key, value in carried.items()
            if key not in APPLIED_FOR_READERS and not isinstance(value, list)
        ]
        if is_old or not of_layout:
            raise
    spectra = read(path, **{key: value for key, value in carried.items() if key not in of_layout} | options)
    warn(
        "{file} cannot be read with the recipe's {options}, so it was read without these options.",
        code="reading_options_ignored",
        file=path.name,
        options=listing(of_layout),
    )
    return spectra


def _pattern_that_fits(model: Model, spectra: Spectra) -> dict[str, Any]:
    pattern = model.provenance.id_pattern
    if pattern and any(re.search(pattern, name) for name in spectra.samples.tolist()):
        return {"id_pattern": pattern}
    if pattern:
        warn(
            "The model's `id_pattern`, {pattern}, matches none of these names, so it was not used.",
            code="id_pattern_does_not_match",
            pattern=pattern,
        )
    return {}


def _found_again(references: Source | None, beside: list[Path]) -> Source | None:
    """A model knows its table of reference values only by name, so that is looked for beside the spectra."""
    if references is None:
        return None
    folders = [*(path for path in beside if path.is_dir()), *(path.parent for path in beside), Path()]
    for folder in folders:
        if all((folder / path).is_file() for path in references.paths):
            found = references.starting_from(folder)
            warn(
                "Reference values were joined from {files}, as in the recipe.",
                code="references_joined",
                files=listing(references.paths),
            )
            return found
    return None


def _columns_of_targets(recipe: Recipe, spectra: Spectra) -> list[str]:
    wanted = [recipe.target] if isinstance(recipe.target, str) else recipe.target or ()
    return [name for name in spectra.properties if name.casefold() in map(str.casefold, wanted)]


def _require_values(
    spectra: Spectra, targets: list[str], file: Ints, paths: list[Path], recipe: Recipe
) -> None:
    """A whole file without reference values would add nothing, which cannot be what was meant."""
    has_value = np.zeros(len(spectra), dtype=bool)
    for name in targets:
        has_value |= as_labels(spectra.properties[name]) != ""
    is_useless = (np.bincount(file, has_value) == 0) & (np.bincount(file) > 1)
    if not is_useless.any():
        return
    problem = Message(
        "no spectrum has a reference value for {targets}.",
        targets=listing(np.atleast_1d(np.array(recipe.target))),
    )
    if recipe.references:
        earlier = Message(
            "The model's reference values came from {files}.", files=listing(recipe.references.paths)
        )
        problem = joined([problem, earlier])
    with at(listing(np.array(paths)[is_useless], 5)):
        raise CalibrantError(
            "{problem} Add that column, or join it with {remedy}; for several files, use the form "
            '"{example}"',
            code="no_reference_values",
            problem=problem,
            remedy=Remedy("references"),
            example="{path: [a.csv, b.csv]}",
        )


def _first_copy(spectra: Spectra, file: Ints, *, by_id: bool) -> Ints:
    """For each row, the first with its spectrum and id in any file. Repeats within a file stay apart."""
    rows = pd.DataFrame({"file": file, "id": spectra.samples if by_id else "", "row": np.arange(len(file))})
    rows["spectrum"] = fingerprints(spectra.data.to_numpy())
    rows["repeat"] = rows.groupby(["file", "id", "spectrum"]).cumcount()
    return np.asarray(rows.groupby(["id", "spectrum", "repeat"])["row"].transform("first"))


def _each_once(spectra: Spectra, copy_of: Ints, targets: list[str]) -> Spectra:
    """A copy would count double. If it has another reference value, that is taken as a correction."""
    is_copy = ~is_first_row(copy_of)
    values, corrected = {name: spectra.properties[name].copy() for name in targets}, []
    for column in values.values():
        labels = as_labels(column)
        for row in np.flatnonzero(is_copy & (labels != "") & (labels != labels[copy_of])):
            column[copy_of[row]] = column[row]
            corrected.append(spectra.samples[row])
    words = Message(
        "Spectra that are in more than one file were counted once ({n}): {samples}.",
        code="duplicate_spectra",
        n=is_copy.sum(),
        samples=listing(spectra.samples[is_copy], 5),
    )
    if corrected:
        words = Message(
            "{duplicates} The reference value of the later file was used for {samples}.",
            code="duplicate_spectra",
            duplicates=words,
            samples=listing(dict.fromkeys(corrected), 5),
        )
    warn(words)
    return spectra.with_properties(values).isel(sample=np.flatnonzero(~is_copy))
