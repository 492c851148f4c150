"""Showing messages in the app's language and in the app's terms."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import calibrant as cb
from calibrant.messages import LANGUAGES, translated
from calibrant_plugins.app.labels import CHOICES, COMMANDS, SETTINGS, choice_of, label_of

_OUR_FOLDERS = (
    r"(\b(data/[\w.-]+|runs/[\w.-]+/inputs|routine/[\w.-]+)/(spectra|laboratory|scans/[\d-]+)|\.incoming/\w+)"
    r"(/|: |\uff1a)"
)
_QUOTE = "\ufdd0"  # Unicode keeps this code point for a program's own use, so no user's text has it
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
    """Translate a message. Its commands, keys and remedies get their labels, and files lose our folders."""
    quoted = translated(text, _language, quote=_QUOTE)
    named = re.sub(f"{_QUOTE}(.*?){_QUOTE}", lambda code: f"“{_label_of_code(code[1])}”", quoted)
    return re.sub(_OUR_FOLDERS.replace("/", r"[\\/]"), "", named)


def keys_in(message: str) -> list[str]:
    """List what a message sets as code, such as the key of the setting that it is about."""
    return re.findall(f"{_QUOTE}(.*?){_QUOTE}", translated(message, "en", quote=_QUOTE))


def _label_of_code(code: str) -> str:
    """`code` is a command, a function, a key, a key with its value, or a value."""
    if code.startswith(("calibrant ", "cb.")):
        screens = (COMMANDS[word] for word in (code, *re.split("[ .]", code)) if word in COMMANDS)
        return translated(next(screens, code), _language)
    key, *value = re.split("=|: ", code, maxsplit=1)
    if key not in SETTINGS:
        return translated(CHOICES.get(code, code), _language)
    with suppress(ValueError, SyntaxError):  # a remedy is written as in Python, and a recipe's value is bare
        value = list(map(ast.literal_eval, value))
    return name_of(cb.Remedy(key, *value))


def name_of(remedy: cb.Remedy) -> str:
    """Return the label of a remedy's button, or of its field if the user must supply the value."""
    label = translated(label_of(remedy.option), _language)
    if remedy.value is None or remedy.value is True:
        return label
    if remedy.option == "id_pattern":
        return _("Average the replicates")
    return _("{place}: {message}", place=label, message=choice_of(remedy.value))


def within(*values: Any) -> Iterator[Any]:
    """Yield these values, and recursively the places and parameters of any messages among them."""
    for value in values:
        yield value
        if isinstance(value, cb.Message):
            yield from within(*value.places, *value.parameters.values())
        elif isinstance(value, tuple):
            yield from within(*value)
