"""Forms made from the settings that steps declare, so that a plugin's steps need no code here."""

import functools
import json
import types
import typing
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

import attrs
from nicegui import ui

import calibrant as cb
from calibrant.arguments import checked
from calibrant.catalogue import STEP_KINDS, describe, parameters, parse_yaml, registry, summary
from calibrant.messages import SEMICOLONS, joined
from calibrant_plugins.app.labels import choice_of, label_of
from calibrant_plugins.app.pages.widgets import box, folded, hint, select, sentence, text_field
from calibrant_plugins.app.words import _, keys_in, shown

Changed = Callable[[Any], Any]
Offers = Mapping[str, Mapping[Any, str]]
"""For some settings, the values to choose from, each with its text."""

_MAIN = ("train_size", "test_size", "n_splits")  # a nested step shows these, and folds its other settings


@attrs.define
class Form:
    """A field for each setting of a class. An empty field means the default.

    Attributes:
        changed: gets all values that are set.
        check: raises an error for wrong values, which is then shown at the field that it names.
        unset: what an empty field shows if its setting has no default value.
    """

    cls: type
    values: dict[str, Any] = attrs.field(converter=dict)
    changed: Changed
    check: Changed
    offers: Offers = attrs.Factory(dict)
    unset: str = ""
    _fields: dict[str, ui.input | ui.select | None] = attrs.Factory(dict)
    _problem: ui.label | None = None

    def show(self, only: Sequence[str] | None = None) -> None:
        """Draw the fields of these settings, or of all. It may be called again for further ones."""
        known = {parameter.name: parameter for parameter in parameters(self.cls)}
        with box("fields"):
            for name in known if only is None else only:
                self._fields[name] = self._field(known[name])
        if self._problem is None:
            self._problem = ui.label().classes("text-negative small").props("role=alert")
        self._mark_errors()

    def _set(self, name: str, value: Any) -> Any:
        self.values = {key: each for key, each in (self.values | {name: value}).items() if each is not None}
        self._mark_errors()
        return self.changed(self.values)

    def _mark_errors(self) -> None:
        assert self._problem
        self._problem.set_text("")
        for marked in filter(None, self._fields.values()):
            marked.props(remove="error error-message")
        try:
            with cb.collect_warnings():
                self.check(self.values)
        except cb.CalibrantError as error:
            message = error.message
            name = next((key for key in (*message.places, *keys_in(message)) if key in self._fields), None)
            if name is None:
                self._problem.set_text(sentence(message.with_places(())))
            elif field := self._fields[name]:  # a nested form shows its own errors
                field.props("error").props["error-message"] = sentence(message.with_places(()))
        self._problem.set_visibility(bool(self._problem.text))

    def _field(self, parameter: Any) -> ui.input | ui.select | None:
        value, changed = self.values.get(parameter.name), functools.partial(self._set, parameter.name)
        label = shown(label_of(parameter.name, getattr(self.cls, "name", "")))
        meaning = sentence(cb.Message.of(parameter.meaning or describe(parameter.kind)))
        kinds = [parameter.kind]
        if get_origin(parameter.kind) in (typing.Union, types.UnionType):
            kinds = [kind for kind in get_args(parameter.kind) if kind is not type(None)]
        family = steps_of(kinds[0])
        default = (
            _("required") if parameter.required else in_words(parameter.default) or self.unset or _("default")
        )
        element: ui.input | ui.select
        if family and len(kinds) == 1 and (value is None or parts_of(value)[0] in family):
            with box("stack wide").style("gap: 10px"):
                step_field(label, family, value, changed, default, self.offers).props["hint"] = meaning
            return None
        if options := self._options(parameter.name, kinds):
            element = choice_field(label, options, value, changed, default)
        else:
            element = text_field(label, as_typed(value), default).props("debounce=400")
            element.on_value_change(lambda event: changed(from_typed(event.value, kinds)))
        if not self.offers.get(parameter.name):  # the description is about typing a value
            element.props["hint"] = meaning
        return element.props("hide-bottom-space").without_auto_validation()  # which would clear our errors

    def _options(self, name: str, kinds: list[Any]) -> Mapping[Any, str]:
        if name in self.offers or not all(kind is bool or get_origin(kind) is Literal for kind in kinds):
            return self.offers.get(name, {})
        choices = [choice for kind in kinds for choice in ((True, False) if kind is bool else get_args(kind))]
        return {choice: in_words(choice) for choice in choices}


def choice_field(
    label: str, options: Mapping[Any, str], value: Any, changed: Changed, default: str
) -> ui.select:
    """A list to choose from. While nothing is chosen, it shows the `default`."""
    values, texts = list(options), list(options.values())
    if value is not None and value not in values:
        values, texts = [*values, value], [*texts, as_typed(value)]
    chosen = None if value is None else values.index(value)
    element = select(
        label,
        dict(enumerate(texts)),
        chosen,
        lambda place: changed(None if place is None else values[place]),
        clearable=True,
    )

    def show_default() -> None:
        if element.value is None:
            element.classes("unset").props["display-value"] = default
        else:
            element.classes(remove="unset").props(remove="display-value")

    element.on_value_change(show_default)
    show_default()
    return element


def step_field(
    label: str, family: dict[str, type[cb.Step]], value: Any, changed: Changed, default: str, offers: Offers
) -> ui.select:
    """Draw a setting that is itself a step, such as a splitter, with a nested form for its parameters."""

    def draw(step: Any) -> None:
        name, settings = parts_of(step)
        with inner.clear().set_visibility(name in family):
            if name not in family:
                return
            cls = family[name]
            hint(shown(cb.Message.of(summary(cls))))
            form = Form(
                cls,
                settings,
                lambda new: changed(as_step(name, new)),
                lambda new: "one_of" in as_typed(new) or checked(label, as_step(name, new), cls),
                offers,
            )
            known = parameters(cls)
            main = [each.name for each in known if each.required or each.name in _MAIN]
            form.show(main)
            if others := [each.name for each in known if each.name not in main]:
                with folded(_("Settings")).set_value(bool(settings.keys() - main)):
                    form.show(others)

    def choose(name: str | None) -> Any:
        draw(name)
        return changed(name)

    titles = {name: display_name(cls) for name, cls in family.items()}
    element = choice_field(label, titles, None if value is None else parts_of(value)[0], choose, default)
    inner = box("stack nested").style("gap: 6px")
    draw(value)
    return element.props("hide-bottom-space")


def steps_of(kind: Any) -> dict[str, type[cb.Step]]:
    """Return the installed steps of this class by recipe key, or nothing if it is not a step class."""
    if not isinstance(kind, type) or get_origin(kind) or not issubclass(kind, cb.Step) or kind is cb.Chain:
        return {}
    entries = sorted(registry().of(*STEP_KINDS), key=lambda entry: entry.name)
    return {entry.name: entry.item for entry in entries if issubclass(entry.item, kind)}


def display_name(cls: type[cb.Step]) -> str:
    """Return the name that forms show for a class of steps, in the app's language."""
    return shown(cls.display_name or cls.name)


def in_words(value: Any) -> str:
    """A value of a setting for reading. A step gets its display name."""
    name, settings = parts_of(value)
    if step := steps_of(cb.Step).get(name) if isinstance(value, dict) else None:
        details = settings_in_words(name, settings)
        return f"{display_name(step)} ({details})" if details else display_name(step)
    return shown(choice_of(value)) if isinstance(value, str | bool) else as_typed(value)


def settings_in_words(step: str, settings: Mapping[str, Any]) -> str:
    pairs = (
        _("{place}: {message}", place=label_of(key, step), message=in_words(value))
        for key, value in settings.items()
        if value is not None
    )
    return shown(joined(pairs, SEMICOLONS))


def parts_of(step: Any) -> tuple[str, dict[str, Any]]:
    """Split a step, as a recipe writes it, into its key and its settings."""
    if not isinstance(step, dict) or not step:
        return str(step), {}
    name = next(iter(step))
    return name, step[name] if isinstance(step[name], dict) else {}


def as_step(name: str, settings: dict[str, Any]) -> Any:
    return {name: settings} if settings else name


def as_typed(value: Any) -> str:
    if value is None or value == []:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def from_typed(text: str, kinds: Collection[Any] = ()) -> Any:
    """Parse typed text as a recipe would. Invalid YAML stays text, so that the step reports the error."""
    if not text.strip():
        return None
    if list(kinds) == [str]:
        return text
    is_list = (
        "," in text and text.lstrip()[0] not in "[{" and any(get_origin(kind) is tuple for kind in kinds)
    )
    try:
        return parse_yaml(f"[{text}]" if is_list else text)
    except cb.CalibrantError:
        return text
