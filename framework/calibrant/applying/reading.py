"""Reading new spectra in the same way as a model's calibration set."""

import contextlib
from collections.abc import Mapping
from typing import Any

import attrs

from calibrant.applying.remembered_ids import with_confirmed_ids
from calibrant.base.errors import CalibrantError, collect_warnings, warn
from calibrant.base.messages import Message, listing
from calibrant.base.settings import coerce
from calibrant.data.reading.files import Readable, paths_of, read
from calibrant.data.reading.one_by_one import sorted_out
from calibrant.data.reading.source import Source
from calibrant.data.spectra import Spectra
from calibrant.model.model import Model


def read_for(spectra: Readable, model: Model, options: Mapping[str, Any], *, resample: bool) -> Spectra:
    """Read with the model's `id_pattern`, unless another pattern was given or it matches no name."""
    options = {**options, "resample": True} if resample else options
    has_final_ids = options.get("id_pattern") or (
        isinstance(spectra, Spectra) and spectra.data.attrs.keys() & {"id_pattern", "results"}
    )
    if model.provenance.id_pattern and not has_final_ids:
        with contextlib.suppress(CalibrantError):  # any other error is raised again below
            named = read(spectra, **{**options, "id_pattern": model.provenance.id_pattern})
            return with_confirmed_ids(model, named, resample=resample)
    return read(spectra, **options)


def read_routine(spectra: Readable, model: Model, options: Mapping[str, Any], *, resample: bool) -> Spectra:
    """Like `read_for`, but skip the files that cannot be used and name them in a warning."""
    try:
        return read_for(spectra, model, options, resample=resample)
    except CalibrantError:
        given = coerce(Source, spectra if paths_of(spectra) else ())
        file_options = {
            name: value for name, value in options.items() if name not in ("references", "id_pattern", "time")
        }
        with collect_warnings():  # the warnings are repeated when the good files are read below
            files = sorted_out(
                attrs.evolve(given, **file_options, resample=resample or given.resample),
                paths_of(options.get("references")),
            )
        good, problems = files.good, files.problems
        if not good or not problems or not all(path.exists() for path in problems):
            raise
    warn(
        Message.plural(
            "{n} file was skipped: {problems}.",
            "{n} files were skipped: {problems}.",
            code="file_skipped",
            n=len(problems),
            problems=listing(problems.values(), 5),
        )
    )
    return read_for(attrs.evolve(given, path=tuple(map(str, good))), model, options, resample=resample)
