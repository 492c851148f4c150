"""The widgets from which screens are built. They all show text literally, never as markup."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from nicegui import ui

import calibrant as cb
from calibrant_plugins.app import workspace
from calibrant_plugins.app.words import _, shown

OnClick = str | Callable[[], Any] | None
"""An address to open, or a function to call."""

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d\d?)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")  # 1,234 may be either of two numbers
_ICONS = {"good": "o_check_circle", "info": "o_info", "warning": "o_warning", "error": "o_error"}


def box(classes: str = "", tag: str = "div") -> ui.element:
    """Make a container with classes from app.css."""
    return ui.element(tag).classes(classes)


def heading(text: str, level: int = 2) -> ui.label:
    label = ui.label(text)
    label.tag = f"h{level}"
    return label


def hint(text: str) -> ui.label:
    return ui.label(text).classes("soft small")


@contextmanager
def title_line(title: str, subtitle: str = "") -> Iterator[None]:
    """Draw the title of a screen. Elements created in the `with` block are placed on its right."""
    with box("line"):
        with box("grow").style("flex-basis: 300px"):
            heading(title, 1)
            ui.label(subtitle).classes("soft")
        yield


@contextmanager
def panel(title: str = "", classes: str = "") -> Iterator[None]:
    with box(f"panel {classes}", "section"):
        if title:
            heading(title)
        yield


@contextmanager
def empty(icon: str, title: str, text: str) -> Iterator[None]:
    """Draw the placeholder of an empty screen. The `with` block adds the button for the next step."""
    with box("panel empty"):
        ui.icon(icon)
        heading(title)
        ui.label(text).classes("soft")
        yield


@contextmanager
def busy(text: str) -> Iterator[None]:
    """Show that something is being done during the `with` block."""
    sign = ui.notification(text, spinner=True, timeout=None, position="top")
    try:
        yield
    finally:
        sign.dismiss()


def notice(text: str, kind: str = "info") -> ui.element:
    with box(f"notice line top {kind}").props("role=alert" if kind == "error" else "") as element:
        ui.icon(_ICONS[kind])
        ui.label(text).classes("grow")
    return element


def tag(text: str, kind: str = "") -> None:
    ui.label(text).classes(f"tag {kind}")


def button(
    text: str, on_click: OnClick = None, icon: str | None = None, style: str = "unelevated"
) -> ui.button:
    """Make a button. Each screen has one button in the default style, for its next step."""
    element = ui.button(text, icon=icon).props(style)
    if isinstance(on_click, str):
        element.props["href"] = on_click
    elif on_click:
        element.on_click(on_click)
    return element


def plain_button(text: str, on_click: OnClick = None, icon: str | None = None) -> ui.button:
    return button(text, on_click, icon, "outline")


def quiet_button(text: str, on_click: OnClick = None, icon: str | None = None) -> ui.button:
    return button(text, on_click, icon, 'flat dense padding="2px 8px"')


def icon_button(icon: str, meaning: str, on_click: OnClick = None) -> ui.button:
    element = button("", on_click, icon, "flat round dense color=blue-grey-7")
    element.props["aria-label"] = element.props["title"] = meaning
    return element


def select(label: str, options: Any, value: Any, changed: Callable[[Any], Any], **more: Any) -> ui.select:
    element = ui.select(
        options, label=label, value=value, on_change=lambda event: changed(event.value), **more
    )
    return element.props("outlined dense options-dense stack-label")


def text_field(label: str, value: str = "", placeholder: str = "") -> ui.input:
    return ui.input(label, value=value, placeholder=placeholder).props("outlined dense stack-label")


def date_field(label: str, value: str = "") -> ui.input:
    return text_field(label, value).props("type=date debounce=600").classes("date")


def is_filled(field: ui.input, request: str) -> bool:
    """If the field is empty, show the request beside it."""
    if not field.value.strip():
        field.props("error").props["error-message"] = request
    return bool(field.value.strip())


def number_in(field: ui.input) -> float | None:
    """Read a typed number, which may have a decimal comma. Anything else is marked at its field."""
    text = unicodedata.normalize("NFKC", field.value).strip()
    field.props(remove="error")
    if _NUMBER.fullmatch(text) and not _THOUSANDS.fullmatch(text):
        return float(text.replace(",", "."))
    if text:
        error = cb.Message("Enter a number such as 1234.5.", code="not_a_number")
        field.props("error").props["error-message"] = shown(error)
        raise cb.CalibrantError(error.at(field.label))
    return None


def menu_link(text: str, address: str) -> None:
    ui.menu_item(text).props["href"] = address


def folded(title: str) -> ui.expansion:
    return ui.expansion(title).props("dense switch-toggle-side")


def code(text: str) -> None:
    with box("line top"):
        ui.label(text).classes("code grow")
        icon_button("o_content_copy", _("Copy"), lambda: ui.clipboard.write(text))


@contextmanager
def dialog(title: str, classes: str = "") -> Iterator[ui.dialog]:
    """Make a dialog that outlives a redraw. Awaiting it gives the submitted value, or None if closed."""
    with ui.context.client.content, ui.dialog() as element, box(f"panel {classes}"):
        element.props["aria-label"] = title
        element.on("hide", element.delete)
        heading(title)
        yield element


def dialog_buttons(element: ui.dialog, yes: str, on_click: OnClick) -> ui.button:
    with box("line answers"):
        plain_button(_("Cancel"), element.close)
        return button(yes, on_click)


async def asked(title: str, label: str, value: str = "", about: str = "") -> str | None:
    """Ask for one line of text, which must not be empty."""

    def submit() -> None:
        if is_filled(field, _("Enter a value.")):
            asking.submit(field.value.strip())

    with dialog(title) as asking:
        ui.label(about).set_visibility(bool(about))
        field = text_field(label, value).props("autofocus maxlength=200").on("keydown.enter", submit)
        dialog_buttons(asking, _("Save"), submit)
    answer: str | None = await asking
    return answer


async def rename(project: workspace.Project) -> None:
    if title := await asked(_("Rename {name}", name=project.title), _("New name"), project.title):
        workspace.change(project.folder, title=title)


async def confirmed(question: str, consequence: str, yes: str) -> bool:
    with dialog(question) as asking:
        ui.label(consequence)
        dialog_buttons(asking, yes, lambda: asking.submit(True)).props("color=negative")
    return bool(await asking)


def selection_bias_warning(nested: str) -> None:
    """Warn that the statistics of the best recipe of a comparison table are optimistically biased."""
    if nested:
        text = _(
            "This recipe was selected as the best in a comparison table, so its own statistics are "
            "optimistically biased. The estimate from nested cross-validation is {nested}.",
            nested=nested,
        )
        notice(text, "warning")


def sentence(message: str) -> str:
    """Translate an error and capitalise it. Errors begin in lower case, to follow a file name."""
    text = shown(message)
    return text[0].upper() + text[1:] if re.match("[a-z]+ ", text) else text
