"""Showing messages in the app's language."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import calibrant as cb
from calibrant.messages import LANGUAGES, translated

_OUR_FOLDERS = (
    r"(\b(data/[\w.-]+|runs/[\w.-]+/inputs|routine/[\w.-]+)/(spectra|laboratory|scans/[\d-]+)|\.incoming/\w+)"
    r"(/|: |\uff1a)"
)
_language = "en"


def use(language: str) -> None:
    """Set the language of all pages. The app has only one user."""
    global _language
    _language = language if language in LANGUAGES else "en"


def language() -> str:
    return _language


def as_option() -> list[str]:
    """Return the `--language` option for a command that writes a report."""
    return [] if _language == "en" else ["--language", _language]


def _(template: str, **values: Any) -> str:
    """Translate a template into the app's language and fill it in."""
    return translated(cb.Message(template, **values), _language)


def shown(text: str) -> str:
    """Translate a message for the app. Remedies get their button labels, and files lose the app's folders."""

    def named(fields: dict[str, Any]) -> Any:
        return f"“{name_of(cb.Remedy(**fields))}”" if "option" in fields else fields

    if isinstance(text, cb.Message) and text.remedy:
        with suppress(ValueError):  # a plugin's template may be one that cannot be stored
            text = cb.Message.from_dict(json.loads(json.dumps(text.to_dict()), object_hook=named))
    return re.sub(_OUR_FOLDERS.replace("/", r"[\\/]"), "", translated(text, _language))


def name_of(remedy: cb.Remedy) -> str:
    """Return the label of a remedy's button, or of its field if the user must supply the value."""
    if remedy.value is None:
        return remedy.option
    names = {"id_pattern": _("Average the replicates"), "resample": _("Resample")}
    return names.get(remedy.option, f"{remedy.option}: {remedy.value}")


def within(*values: Any) -> Iterator[Any]:
    """Yield these values, and recursively the places and parameters of any messages among them."""
    for value in values:
        yield value
        if isinstance(value, cb.Message):
            yield from within(*value.places, *value.parameters.values())
        elif isinstance(value, tuple):
            yield from within(*value)
