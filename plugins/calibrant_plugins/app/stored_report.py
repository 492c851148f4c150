"""A job's report as data, from which the app draws it in the page and makes figures without a new fit."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import attrs

import calibrant as cb
from calibrant.messages import LANGUAGES, current_language, using_language
from calibrant.plots import every_point
from calibrant.report import Part, Plot, Renderer, Rendering, Section

FILE = "app-report.zip"
IN_THE_APP = "CALIBRANT_APP"  # the environment variable that the app sets for its jobs
MAX_VALUES = 300_000  # in a figure of spectra, which would otherwise be a second copy of the data

_CLASSES = {cls.__name__: cls for cls in (Section, Plot, *get_args(Part))}


class StoredReport(Renderer):
    """The sections of the report in each language, for the page and with every point for figures."""

    name = "app"
    file_names = (FILE,)

    def render(self, rendering: Rendering) -> Iterator[tuple[str, bytes]]:
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for language in LANGUAGES:
                for is_whole in (False, True):
                    is_drawn = language == current_language() and not is_whole
                    sections = rendering.sections if is_drawn else drawn(rendering.result, language, is_whole)
                    archive.writestr(_member(language, is_whole), json.dumps(_plain(sections)))
        yield FILE, file.getvalue()


def drawn(result: cb.Result, language: str, is_whole: bool) -> list[Section]:
    """Draw the report of a result in memory."""
    with using_language(language), cb.collect_warnings():
        if not is_whole:
            return result.sections()
        with every_point(MAX_VALUES):
            return result.sections()


def read(folder: Path, language: str, is_whole: bool) -> list[Section]:
    try:
        with zipfile.ZipFile(folder / FILE) as archive:
            return list(_restored(json.loads(archive.read(_member(language, is_whole)))))
    except (zipfile.BadZipFile, LookupError, ValueError, TypeError) as error:
        raise cb.CalibrantError("{file} is damaged", code="damaged_file", file=folder / FILE) from error


def _member(language: str, is_whole: bool) -> str:
    return f"{'figures' if is_whole else 'page'}-{language}.json"


def _plain(value: Any) -> Any:
    if isinstance(value, cb.Message):
        return {"message": value.to_dict(), "text": value.render()}
    if isinstance(value, dict):
        return {"spec": value}
    if attrs.has(type(value)):
        fields = {name: _plain(field) for name, field in attrs.asdict(value, recurse=False).items()}
        return {"part": type(value).__name__, "fields": fields}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else str(value)


def _restored(value: Any) -> Any:
    if isinstance(value, list):
        return [_restored(item) for item in value]
    if isinstance(value, str):
        return value
    if "part" in value:
        return _CLASSES[value["part"]](**{name: _restored(field) for name, field in value["fields"].items()})
    try:
        return value["spec"] if "spec" in value else cb.Message.from_dict(value["message"])
    except ValueError:  # a plugin's template may be one that cannot be stored
        return value["text"]


@cb.hookimpl
def calibrant_renderers() -> list[type]:
    return [StoredReport] if os.environ.get(IN_THE_APP) else []
