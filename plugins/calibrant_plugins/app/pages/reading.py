"""Changing how files are read: overriding a guess, or setting the option that a message suggests."""

from collections.abc import Callable, Collection
from typing import Any

import attrs
from nicegui import ui

import calibrant as cb
from calibrant_plugins.app import workspace
from calibrant_plugins.app.pages.forms import as_typed, form
from calibrant_plugins.app.pages.live import action
from calibrant_plugins.app.pages.widgets import (
    box,
    dialog,
    dialog_buttons,
    hint,
    icon_button,
    notice,
    quiet_button,
    sentence,
)
from calibrant_plugins.app.words import _, name_of, shown, within

_OPTIONS = {
    "data": [field.name for field in attrs.fields(cb.Source) if field.name != "path"],
    "references": ["sheet", "id_column", "decimal", "encoding", "missing", "join", "time"],
}


@attrs.frozen
class Reading:
    """The reading options of a data set or a product. `key` is `data` for spectra, or `references`."""

    project: workspace.Project
    key: str
    then: Callable[[], Any] = lambda: None

    @property
    def options(self) -> dict[str, Any]:
        return self.project.reading_options(self.key)

    def change(self, **options: Any) -> None:
        """Save these options. None restores the automatic guess."""
        kept = {name: value for name, value in (self.options | options).items() if value is not None}
        self.project.set_reading_options(self.key, cb.Source.from_plain(kept).options)
        self.then()

    def notice(self, message: str, kind: str) -> None:
        with notice(sentence(message) if kind == "error" else shown(message), kind):
            self.remedy(message)

    def remedy(self, *messages: str) -> None:
        """Add a button for each value that the messages suggest, and one to edit any option they mention."""
        parts = list(within(*messages))
        remedies = dict.fromkeys(part for part in parts if isinstance(part, cb.Remedy))
        for remedy in remedies:
            if remedy.value is not None and remedy.option in _OPTIONS["data"]:
                quiet_button(name_of(remedy), action(self._having({remedy.option})._apply, remedy))
        named = {remedy.option for remedy in remedies if remedy.value is None}
        named.update(*(_at_fault(part) for part in parts if isinstance(part, cb.Message)))
        reading = self._having(named)
        if only := named.intersection(_OPTIONS[reading.key]):
            quiet_button(_("Change"), action(reading.ask, only, messages[0] if len(messages) == 1 else ""))

    def _having(self, options: set[str]) -> "Reading":
        """Find the owner of these options. A message about reference values may name an option of spectra."""
        return self if options.intersection(_OPTIONS[self.key]) else attrs.evolve(self, key="data")

    def _apply(self, remedy: cb.Remedy) -> None:
        """Apply a remedy. A code for missing values is added to the existing codes."""
        others = cb.Source.from_plain(self.options).missing_values if remedy.option == "missing" else ()
        self.change(**{remedy.option: [*others, remedy.value] if others else remedy.value})

    def show(self) -> None:
        """Show the options that the user has set, each with an undo button, and a button to edit them all."""
        with box("line"):
            quiet_button(_("Reading options"), action(self.ask, _OPTIONS[self.key]), "tune")
            for name, value in self.options.items():
                with box("line tag"):
                    ui.label(f"{name}: {as_typed(value)}"[:40])
                    undo = action(self.change, **{name: None})
                    icon_button("close", _("Undo {name}", name=name), undo).props("size=xs")

    async def ask(self, only: Collection[str], message: str = "") -> None:
        typed = {name: value for name, value in self.options.items() if name in only}

        def note(values: dict[str, Any]) -> None:
            nonlocal typed
            typed = values

        def apply() -> None:
            try:
                self.change(**dict.fromkeys(only) | typed)
            except cb.CalibrantError as error:
                problem.set_text(shown(str(error)))
            else:
                asking.submit(True)

        with dialog(_("Reading options")) as asking:
            hint(shown(message) or _("If a field is empty, calibrant determines the value from the file."))
            form(cb.Source, typed, note, only)
            problem = ui.label().classes("text-negative").props("role=alert")
            dialog_buttons(asking, _("Apply"), apply)
        await asking


def _at_fault(message: cb.Message) -> list[Any]:
    """List names that include any option whose wrong or missing value caused the message."""
    by_code = {"option_does_not_apply": message.parameters.get("name"), "ambiguous_id_column": "id_column"}
    return [*message.places, by_code.get(message.code)]
