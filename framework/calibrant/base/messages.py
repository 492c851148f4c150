"""`Message`: anything that a user reads, kept as data until an interface shows it."""

import gettext
import json
import math
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import Any, Self

import attrs

ENGLISH = gettext.NullTranslations()
_JOINED = "{parts}"
_HAN = "[\u4e00-\u9fff]"
# A stored template may insert its parameters, but may not access their attributes or pad them widely.
_SIMPLE_TEMPLATE = re.compile(r"([^{}]|\{\{|\}\}|\{[A-Za-z_]\w*(!r)?(:[+,]*\d?(\.\d\d?)?[defg%]?)?\})*+")


@attrs.frozen
class Remedy:
    """An option that would solve a problem, as a parameter of a `Message`.

    Python shows `Remedy("id_column", "ID")` as `id_column="ID"`, and the terminal as `--id-column ID`. The
    app can offer a button.

    Attributes:
        option: the name of the argument in Python.
        value: the value to give the option, or None if only the user can know it.
    """

    option: str
    value: str | bool | int | float | None = None

    def in_python(self) -> str:
        if self.value is None:
            return f"`{self.option}`"
        written = json.dumps(self.value, ensure_ascii=False) if isinstance(self.value, str) else self.value
        return f"{self.option}={written}"

    def in_terminal(self) -> str:
        option = f"--{self.option.replace('_', '-')}"
        if self.value is None or self.value is True:
            return option
        written = "false" if self.value is False else str(self.value)
        # Double quotes work in every shell.
        return f"{option} {written}" if re.fullmatch(r"[\w.:/-]+", written) else f'{option} "{written}"'


class Message(str):
    """An error, a warning or some text of a report: a gettext template with its parameters.

    It is also a string, which holds the English text. `calibrant.messages.translated` gives it in any
    language. Operations on strings return plain English, so put messages together as parameters of another,
    or with `joined`.

    Args:
        template: English text with named placeholders, as for `str.format`.
        code: a stable name for an error, a warning or a reason, by which a program can identify it.
        **parameters: text, numbers, other messages, or a `Remedy`. Anything else is turned into text.

    Attributes:
        places: where the problem is, such as a file and a sheet. They are shown in front of the text.

    Examples:
        >>> Message("there are no ids; use {remedy}", code="no_ids", remedy=Remedy("join", "position"))
        'there are no ids; use join="position"'
    """

    template: str
    code: str
    parameters: dict[str, Any]
    places: tuple[str, ...]
    _plural: str | None

    def __new__(cls, template: str, /, code: str = "", **parameters: Any) -> Self:
        return cls._of(template, code, {name: _parameter(value) for name, value in parameters.items()})

    @classmethod
    def plural(cls, one: str, several: str, /, n: int, code: str = "", **parameters: Any) -> Self:
        """Create a message whose template depends on the count `n`, which is also a parameter."""
        parameters = {name: _parameter(value) for name, value in parameters.items()}
        return cls._of(one, code, {"n": int(n), **parameters}, plural=several)

    @classmethod
    def of(cls, text: object) -> "Message":
        """Return a message unchanged, or convert plain text to a message without a code."""
        text = str(text)
        return text if isinstance(text, Message) else cls(text.replace("{", "{{").replace("}", "}}"))

    @classmethod
    def _of(
        cls,
        template: str,
        code: str,
        parameters: dict[str, Any],
        places: tuple[str, ...] = (),
        plural: str | None = None,
    ) -> Self:
        message = super().__new__(cls, _render(template, plural, parameters, places, ENGLISH, False))
        message.template, message.code, message.parameters = template, code, parameters
        message.places, message._plural = places, plural
        return message

    @property
    def remedy(self) -> Remedy | None:
        """The first option that this message, or one within it, suggests."""
        parts = self.parameters["parts"] if self.template == _JOINED else ()
        for value in (*self.parameters.values(), *parts):
            remedy = value.remedy if isinstance(value, Message) else value
            if isinstance(remedy, Remedy):
                return remedy
        return None

    def at(self, place: object) -> Self:
        """Return the message with a file, a recipe key, a step or a target in front."""
        return self.with_places((str(place), *self.places))

    def without_place(self, place: object) -> Self:
        """The inverse of `at`."""
        return self.with_places(other for other in self.places if other != str(place))

    def with_places(self, places: Iterable[str]) -> Self:
        """Return the message with these places instead of its own."""
        return self._of(self.template, self.code, self.parameters, tuple(places), self._plural)

    def render(
        self, translations: gettext.NullTranslations = ENGLISH, *, in_terminal: bool = False, quote: str = "`"
    ) -> str:
        """Render the message as a plain string.

        Args:
            translations: the catalogue of a language.
            in_terminal: write any remedy as an option of a command, and not as an argument in Python.
            quote: the replacement for the backticks around code in a template. Parameters are not changed.

        Returns:
            The template, filled in, after any places.
        """
        if translations is ENGLISH and not in_terminal and quote == "`":
            return super().__str__()
        return _render(
            self.template, self._plural, self.parameters, self.places, translations, in_terminal, quote
        )

    def to_dict(self) -> dict[str, Any]:
        """Convert the message to a dict that JSON can store and `from_dict` can restore."""
        fields = {
            "code": self.code,
            "template": self.template,
            "plural": self._plural,
            "parameters": {name: _stored(value) for name, value in self.parameters.items()},
            "places": _stored(self.places),
        }
        return {name: value for name, value in fields.items() if value or name == "template"}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`. Raises ValueError if the fields are not those of a message."""
        try:
            template, plural = fields["template"], fields.get("plural")
            if not all(map(_SIMPLE_TEMPLATE.fullmatch, (template, plural or ""))):
                raise ValueError(template)
            parameters = {name: _restored(value) for name, value in fields.get("parameters", {}).items()}
            places = _restored(fields.get("places", []))
            return cls._of(template, fields.get("code", ""), parameters, places, plural)
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(fields) from error

    def __str__(self) -> str:
        return self  # Stay a Message, so that `str(error)` can still be translated.

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of, (self.template, self.code, self.parameters, self.places, self._plural)


def joined(parts: Iterable[object], separator: Message | str | None = None) -> Message:
    """Join several texts into one message, skipping empty ones.

    Args:
        parts: messages, or text that is not translated.
        separator: `COMMAS`, `SEMICOLONS`, `COLON`, `AND`, `OR`, or text that is the same in every language.
            By default the parts are sentences, which are separated by a space in English only.

    Returns:
        A message whose parts can still be translated.
    """
    texts = tuple(text for text in map(str, (part for part in parts if part is not None)) if text)
    separator = _SPACES if separator is None else separator
    return Message._of(_JOINED, "", {"parts": texts, "separator": separator})


def listing(items: Iterable[object], most: int = 12) -> Message:
    """List items in a message, shortening a long list.

    Args:
        items: the things to list, such as sample ids.
        most: the maximum number of items to show.

    Returns:
        A message such as "a, b and 3 more", or "none" if there are no items.
    """
    names = [str(item) for item in items]
    if not names:
        return Message("none")
    shown = joined(names[:most], COMMAS)
    return Message("{items} and {n} more", items=shown, n=len(names) - most) if len(names) > most else shown


def _render(
    template: str,
    plural: str | None,
    parameters: Mapping[str, Any],
    places: tuple[str, ...],
    translations: gettext.NullTranslations,
    in_terminal: bool,
    quote: str = "`",
) -> str:
    def shown(value: Any) -> Any:
        if isinstance(value, Message):
            return value.render(translations, in_terminal=in_terminal, quote=quote)
        if isinstance(value, Remedy):
            written = value.in_terminal() if in_terminal else value.in_python()
            return written if quote == "`" else quote + written.strip("`") + quote
        if isinstance(value, tuple):
            return shown(parameters["separator"]).join(map(shown, value))
        return value

    if plural:
        template = translations.ngettext(template, plural, parameters["n"])
    elif template:  # gettext keeps a catalogue's header under the empty text
        template = translations.gettext(template)
    template = template.replace("`", quote)
    values = {name: shown(value) for name, value in parameters.items()}
    if not template.isascii():
        template = _without_spaces_in_chinese(template, values)
    text = template.format_map(values)
    for place in reversed(places):
        text = translations.gettext("{place}: {message}").format(place=shown(place), message=text)
    return text


def _without_spaces_in_chinese(template: str, values: Mapping[str, Any]) -> str:
    """A Chinese template has spaces around a name. They are wrong if that name is Chinese too."""
    for name, value in values.items():
        if isinstance(value, str) and re.match(_HAN, value):
            template = re.sub(rf"(?<={_HAN}) (?=\{{{name}\}})", "", template)
        if isinstance(value, str) and re.match(_HAN, value[-1:]):
            template = re.sub(rf"(?<=\{{{name}\}}) (?={_HAN})", "", template)
    return template


def _parameter(value: Any) -> Any:
    """Convert a value to plain data, so that a message can be stored and sent to another process."""
    if value is None or isinstance(value, Remedy | bool):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) else str(value)


def _stored(value: Any) -> Any:
    if isinstance(value, Message):
        return value.to_dict()
    if isinstance(value, Remedy):
        return attrs.asdict(value)
    if isinstance(value, tuple):
        return [_stored(part) for part in value]
    if isinstance(value, float) and not math.isfinite(value):  # JSON has no NaN or infinity
        return {"number": str(value)}
    return value


def _restored(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_restored, value))
    if not isinstance(value, dict):
        return value
    if "number" in value:
        return float(value["number"])
    return Remedy(**value) if "option" in value else Message.from_dict(value)


# Each separator is written between two empty parts, so that a translator can see its purpose.
_SPACES = Message("{sentence} {next}", sentence="", next="")
COMMAS = Message("{item}, {next}", item="", next="")
SEMICOLONS = Message("{clause}; {next}", clause="", next="")
COLON = Message("{place}: {message}", place="", message="")
AND = Message("{item} and {next}", item="", next="")
OR = Message("{item} or {next}", item="", next="")
