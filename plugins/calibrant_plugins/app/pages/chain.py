"""Building a chain from the installed steps."""

from collections.abc import Callable
from typing import Any

from nicegui import ui

import calibrant as cb
from calibrant.catalogue import parameters, summary
from calibrant_plugins.app.pages.forms import (
    Form,
    Offers,
    as_step,
    as_typed,
    display_name,
    from_typed,
    parts_of,
    settings_in_words,
    steps_of,
)
from calibrant_plugins.app.pages.widgets import box, folded, heading, hint, icon_button, plain_button
from calibrant_plugins.app.words import _, shown


def describe(steps: list[Any]) -> None:
    """List the steps of a recipe with the settings that it gives them."""
    known = steps_of(cb.Step)
    for name, settings in map(parts_of, steps):
        with box("stack step"):
            heading(display_name(known[name]) if name in known else _("A search among several methods"), 3)
            hint(shown(cb.Message.of(summary(known[name]))) if name in known else "")
            ui.label(settings_in_words(name, settings)).classes("small")


def show(steps: list[Any], changed: Callable[[list[Any]], None], offers: Offers) -> None:
    """Show the editor: preprocessors and selectors in any order, then a model. `changed` gets all steps."""
    _Chain(list(steps), changed, offers).draw()


class _Chain:
    def __init__(self, steps: list[Any], changed: Callable[[list[Any]], None], offers: Offers) -> None:
        self.steps = steps
        self.offers = offers
        self.changed = changed
        self.box = box("stack").style("gap: 8px")
        self.models = steps_of(cb.Estimator)
        self.known = steps_of(cb.Preprocessor) | steps_of(cb.Selector) | self.models

    def draw(self, opened: int | None = None) -> None:
        with self.box.clear():
            for place in range(len(self.steps) - 1):
                self._step(place, place == opened)
            with box("line"):
                self._menu(_("Add preprocessing"), "add", steps_of(cb.Preprocessor), self._add)
                self._menu(_("Add wavelength selection"), "add", steps_of(cb.Selector), self._add)
            self._step(len(self.steps) - 1, opened == len(self.steps) - 1)

    def _step(self, place: int, is_open: bool) -> None:
        name, settings = parts_of(self.steps[place])
        cls = self.known.get(name)
        title = display_name(cls) if cls else name
        last = len(self.steps) - 1
        with box("stack step"):
            with box("line top").style("gap: 0"):
                with box("grow"):
                    heading(title, 3)
                    hint(shown(cb.Message.of(summary(cls))) if cls else "")
                if place == last:
                    self._menu(_("Change the model"), None, self.models, self._set_model)
                else:
                    up = icon_button(
                        "arrow_upward", _("Move {name} up", name=title), lambda: self._swap(place - 1)
                    )
                    down = icon_button(
                        "arrow_downward", _("Move {name} down", name=title), lambda: self._swap(place)
                    )
                    up.set_enabled(place > 0)
                    down.set_enabled(place < last - 1)
                    icon_button("close", _("Remove {name}", name=title), lambda: self._remove(place))
            if cls is None:  # a search, such as `one_of`, is edited as recipe text
                text = ui.textarea(value=as_typed(self.steps[place])).props(
                    "outlined dense autogrow debounce=400"
                )
                text.props["aria-label"] = name
                text.on_value_change(lambda event: self._set(place, from_typed(event.value)))
            elif parameters(cls):
                with folded(_("Settings")).set_value(is_open or bool(settings)):
                    Form(
                        cls,
                        settings,
                        lambda new: self._set(place, as_step(name, new)),
                        lambda new: cb.Recipe.load([as_step(name, new), *([] if place == last else ["pls"])]),
                        self.offers,
                    ).show()

    def _menu(
        self, text: str, icon: str | None, family: dict[str, type[cb.Step]], on_choice: Callable[[str], None]
    ) -> None:
        with plain_button(text, icon=icon), ui.menu().props("max-height=340px max-width=460px"):
            for name, cls in family.items():
                with ui.menu_item(on_click=lambda _event, name=name: on_choice(name)), ui.item_section():
                    ui.item_label(display_name(cls))
                    ui.item_label(shown(cb.Message.of(summary(cls)))).props("caption")

    def _set(self, place: int, step: Any) -> None:
        self.steps[place] = step
        self.changed(self.steps)

    def _reshape(self, steps: list[Any], opened: int | None = None) -> None:
        self.steps = steps
        self.changed(steps)
        self.draw(opened)

    def _add(self, name: str) -> None:
        self._reshape([*self.steps[:-1], name, self.steps[-1]], len(self.steps) - 1)

    def _set_model(self, name: str) -> None:
        self._reshape([*self.steps[:-1], name])

    def _remove(self, place: int) -> None:
        self._reshape(self.steps[:place] + self.steps[place + 1 :])

    def _swap(self, first: int) -> None:
        steps = self.steps
        self._reshape([*steps[:first], steps[first + 1], steps[first], *steps[first + 2 :]])
