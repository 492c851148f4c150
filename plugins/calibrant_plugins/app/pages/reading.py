"""Changing how files are read: overriding a guess, or setting the option that a message suggests."""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from nicegui import run, ui

import calibrant as cb
from calibrant.io import as_labels
from calibrant.messages import joined
from calibrant_plugins.app import previews, workspace
from calibrant_plugins.app.datasets import DataSet
from calibrant_plugins.app.labels import label_of, with_labels
from calibrant_plugins.app.pages.forms import Form, Offers, in_words
from calibrant_plugins.app.pages.live import Live, action, update_now
from calibrant_plugins.app.pages.tables import text_table
from calibrant_plugins.app.pages.widgets import (
    box,
    dialog,
    dialog_buttons,
    folded,
    heading,
    hint,
    icon_button,
    notice,
    quiet_button,
    sentence,
)
from calibrant_plugins.app.words import _, name_of, shown, within

_USUAL = ("sheet", "id_column", "id_pattern", "layout", "unit", "quantity")
_OPTIONS = {
    "data": [field.name for field in attrs.fields(cb.Source) if field.name != "path"],
    "references": ["sheet", "id_column", "decimal", "encoding", "missing", "join", "time"],
}
_VALUES = {
    "layout": ["rows", "columns"],
    "join": ["id", "position"],
    "unit": ["nm", "cm-1", "um"],
    "quantity": ["absorbance", "reflectance", "transmittance", "intensity", "unknown"],
    "properties": ["none", *(f"{end}:{count}" for end in ("last", "first") for count in range(1, 9))],
}
_PREVIEW_ROWS, _PREVIEW_COLUMNS = 4, 6

Preview = tuple[str, list[str], list[list[str]]]
"""A description, the titles and the first rows."""


@attrs.frozen
class Reading:
    """The reading options of a data set or a product. `key` is `data` for spectra, or `references`.

    `check` may refuse new options by raising an error, and `then` is called when they have been saved.
    """

    project: workspace.Project
    key: str
    then: Callable[[], Any] = lambda: None
    check: Callable[[dict[str, Any]], Any] = lambda options: None

    @property
    def options(self) -> dict[str, Any]:
        return self.project.reading_options(self.key)

    async def change(self, **options: Any) -> None:
        """Save these options. None restores the automatic guess."""
        kept = {name: value for name, value in (self.options | options).items() if value is not None}
        self.check(kept)
        self.project.set_reading_options(self.key, cb.Source.from_plain(kept).options)
        if inspect.isawaitable(work := self.then()):
            await work

    def notice(self, message: str, kind: str) -> None:
        with notice(sentence(with_labels(message)) if kind == "error" else shown(message), kind):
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

    async def _apply(self, remedy: cb.Remedy) -> None:
        """Apply a remedy. A code for missing values is added to the existing codes."""
        others = cb.Source.from_plain(self.options).missing_values if remedy.option == "missing" else ()
        await self.change(**{remedy.option: [*others, remedy.value] if others else remedy.value})

    def show(self) -> None:
        """Show the options that the user has set, each with an undo button, and a button to edit them all."""
        with box("line"):
            quiet_button(_("Reading options"), action(self.ask, _OPTIONS[self.key]), "tune")
            for name, value in self.options.items():
                label = shown(label_of(name))
                text = _("{place}: {message}", place=label, message=in_words(value)[:30])
                with box("line tag"):
                    ui.label(label if name == "id_pattern" else text)
                    undo = action(self.change, **{name: None})
                    icon_button("close", _("Undo {name}", name=label), undo).props("size=xs")

    async def ask(self, only: Collection[str], message: str = "") -> None:
        files = await run.io_bound(self.project.examples, self.key)
        typed = self.options
        names = [name for name in _OPTIONS[self.key] if name in only]
        usual = [name for name in _USUAL if name in names] if len(names) > len(_USUAL) else names

        def note(values: dict[str, Any]) -> None:
            nonlocal typed
            typed = values
            update_now()

        def draw_form(offers: Offers) -> None:
            form = Form(cb.Source, typed, note, cb.Source.from_plain, offers, _("detected automatically"))
            form.show([name for name in usual if usual is names or name in typed or offers.get(name) != {}])
            if others := [name for name in names if name not in usual]:
                with folded(_("More settings")).set_value(bool(typed.keys() & others)):
                    form.show(others)

        async def apply() -> None:
            await self.change(**dict.fromkeys(only) | typed)
            asking.submit(True)

        with dialog(_("Reading options"), "wide") as asking:
            hint(shown(message) or _("If a field is empty, calibrant determines the value from the file."))
            # Each sheet has its own columns, and each column its own names.
            Live(
                lambda: [typed.get(name) for name in ("sheet", "layout", "id_column")],
                draw_form,
                lambda: self._offers(files, typed),
            )
            if files:
                heading(_("Preview"), 3)
                Live(lambda: typed, _draw_preview, lambda: self._preview(files, typed))
            dialog_buttons(asking, _("Apply"), action(apply))
        await asking

    def _samples(self) -> cb.Texts | None:
        """The ids that a table of reference values is searched for."""
        if self.key == "data":
            return None
        spectra = self.project.contents().spectra if isinstance(self.project, DataSet) else None
        return spectra.samples if spectra else np.array([], str)

    def _offers(self, files: list[Path], options: dict[str, Any]) -> Offers:
        """An option that cannot apply to these files gets an empty list. Any other can at least be typed."""
        offers = {name: {value: in_words(value) for value in values} for name, values in _VALUES.items()}
        if not files:
            return offers
        offers["sheet"] = {name: name for name in previews.sheets_in(files)}
        if (columns := previews.columns_in(files, options, self._samples())) is not None:
            titles = {name: name for name in columns}
            offers["id_column"] = offers["time"] = titles and titles | {"none": _("none")}
        if self.key == "data":
            patterns = previews.patterns_for(files, options)
            offers["id_pattern"] = {pattern: " → ".join(example) for pattern, example in patterns.items()}
        return offers

    def _preview(self, files: list[Path], options: dict[str, Any]) -> Preview | str:
        samples = self._samples()
        try:
            if samples is None:
                spectra = previews.first_spectra(files, options)
                columns = dict(list(spectra.properties.items())[: _PREVIEW_COLUMNS - 2])
                for place in (0, -1):
                    values = np.asarray(spectra)[:_PREVIEW_ROWS, place]
                    columns[spectra.axis.label(spectra.axis.values[place])] = np.char.mod("%.5g", values)
                about, ids = str(spectra.axis), spectra.samples
            else:
                table = previews.first_table(files, options, samples)
                columns = {str(title): table[title].to_numpy() for title in table.columns[:_PREVIEW_COLUMNS]}
                about = joined([files[0].name, table.attrs.get("sheet")], " · ")
                ids = table.index.to_numpy()
        except cb.CalibrantError as error:
            return str(error)
        cells = [as_labels(column[:_PREVIEW_ROWS]).tolist() for column in (ids, *columns.values())]
        return about, [_("Sample id"), *columns], [list(row) for row in zip(*cells, strict=True)]


def _draw_preview(preview: Preview | str) -> None:
    if isinstance(preview, str):
        notice(sentence(preview), "warning")
    else:
        with box("stack tight"):
            hint(shown(preview[0]))
            text_table(*preview[1:], _PREVIEW_ROWS)


def _at_fault(message: cb.Message) -> list[Any]:
    """List names that include any option whose wrong or missing value caused the message."""
    by_code = {"option_does_not_apply": message.parameters.get("name"), "ambiguous_id_column": "id_column"}
    return [*message.places, by_code.get(message.code)]
