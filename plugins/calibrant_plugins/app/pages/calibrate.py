"""The screen for building a model: choose a target and a method, and start the run."""

import functools
from typing import Any

import numpy as np
from nicegui import run, ui

import calibrant as cb
from calibrant.catalogue import format_yaml
from calibrant_plugins.app import calibrating, workspace
from calibrant_plugins.app.calibrating import AUTO, OWN, SPLITS, STANDARD, choices_of
from calibrant_plugins.app.contents import Contents
from calibrant_plugins.app.datasets import DataSet, datasets
from calibrant_plugins.app.labels import label_of, with_labels
from calibrant_plugins.app.pages import chain, preview
from calibrant_plugins.app.pages.data import in_view, named, stamp_of
from calibrant_plugins.app.pages.forms import Form, Offers, step_field, steps_of
from calibrant_plugins.app.pages.frame import frame
from calibrant_plugins.app.pages.live import Live, action, update_now
from calibrant_plugins.app.pages.widgets import (
    box,
    button,
    code,
    confirmed,
    empty,
    folded,
    hint,
    menu_link,
    notice,
    panel,
    plain_button,
    quiet_button,
    select,
    sentence,
    title_line,
)
from calibrant_plugins.app.routes import link
from calibrant_plugins.app.words import _, shown

_MORE = ("seed", "replicates", "remove_outliers", "target_transform", "bounds", "task", "diagnostics")
_COLUMNS = ("column", "within", "between")  # settings of steps that name a column
_TEN_FOLDS = {"kfold": {"n_splits": 10}}
_ANY_MODEL = [{"one_of": ["pls", "plsda"]}]
_IN_THE_FORM = (
    "target",
    "method",
    "standard",
    "steps",
    "more_auto",
    "more_standard",
    "more_own",
    "figures",
    *SPLITS,
)


def page(data: str = "") -> None:
    name = in_view(data)
    with frame("/calibrate", name):
        if dataset := named(name):
            Live(
                functools.partial(stamp_of, dataset),
                functools.partial(_draw, dataset),
                dataset.contents,
                _("Reading the files…"),
            )
        else:
            _missing_data(_("Nothing to calibrate yet"), _("Add data"), "/")


def _missing_data(title: str, remedy: str, address: str) -> None:
    with empty("o_science", title, _("A calibration needs spectra and their reference values.")):
        button(remedy, address)


def _draw(dataset: DataSet, contents: Contents) -> None:
    spectra = contents.spectra
    name = dataset.name
    if spectra is None:
        _missing_data(_("{name} has no spectra yet", name=dataset.title), _("Add them"), link("/", data=name))
    elif not calibrating.possible_targets(spectra):
        _missing_data(
            _("{name} has no reference values yet", name=dataset.title), _("Add them"), link("/", data=name)
        )
    else:
        _screen(dataset, spectra)


def _screen(dataset: DataSet, spectra: cb.Spectra) -> None:
    with title_line(
        _("Calibrate {name}", name=dataset.title),
        _("Select the targets to predict. The other settings are optional."),
    ):
        others = datasets()
        if len(others) > 1:
            with plain_button(_("Data sets")).props("icon-right=expand_more"), ui.menu():
                for other in others:
                    menu_link(other.title, link("/calibrate", data=other.name))
    recipe = functools.partial(_recipe_or_error, dataset)
    with box("columns"):
        with box("stack"):
            _Choices(dataset, dataset.kept(spectra))
            with box("stack go"):
                Live(lambda: dataset.settings, _problem, recipe, waiting="")
                start = button(_("Start calibrating"), action(_calibrate, dataset), "play_arrow")
                start.props("padding=10px")
            Live(lambda: dataset.settings, _as_recipe, recipe, waiting="")
        with panel(_("Wavelengths and preview"), "sticky"):
            preview.show(dataset, spectra)


async def _calibrate(dataset: DataSet) -> None:
    choices = await run.io_bound(choices_of, dataset)
    if not choices["target"]:
        raise cb.CalibrantError("Select at least one target first.", code="no_target")
    outcome = await run.io_bound(calibrating.calibrate, dataset, choices)
    ui.navigate.to(link("/result", folder=outcome.folder))


def _recipe_or_error(dataset: DataSet) -> dict[str, Any] | str:
    try:
        return calibrating.recipe_of(dataset, choices_of(dataset))
    except cb.CalibrantError as error:
        return str(error)


def _problem(recipe: dict[str, Any] | str) -> None:
    if isinstance(recipe, str):
        notice(sentence(with_labels(recipe)), "error").style("margin-bottom: 8px")


def _as_recipe(recipe: dict[str, Any] | str) -> None:
    if not isinstance(recipe, str):
        with folded(_("The recipe that will be run")):
            code(format_yaml(recipe))


class _Choices:
    """The left half of the screen. Each change is saved at once, and redraws only if the layout changes."""

    def __init__(self, dataset: DataSet, spectra: cb.Spectra) -> None:
        self.dataset, self.spectra = dataset, spectra
        self.live = Live(self._saved, self._draw, functools.partial(choices_of, dataset, spectra), waiting="")

    def _saved(self) -> list[Any]:
        settings = self.dataset.settings
        return [settings.get(key) for key in _IN_THE_FORM]

    def _save(self, *, redraw: Any = False, **keys: Any) -> None:
        workspace.change(self.dataset.folder, **keys)
        if not redraw:
            self.live.mark_as_drawn()
        update_now()

    def _draw(self, choices: dict[str, Any]) -> None:
        with panel("1. " + _("Targets to predict")):
            self._targets(choices)
        with panel("2. " + _("Test set and cross-validation")):
            self.splits = box("stack").style("gap: 12px")
        with panel("3. " + _("Calibration method")):
            methods = {AUTO: _("Automatic"), STANDARD: _("A standard recipe"), OWN: _("Custom steps")}
            radio = ui.radio(methods, value=choices["method"]).props("inline dense")
            radio.on_value_change(lambda event: self._choose(event.value))
            self.method = box("stack").style("gap: 10px")
            self._method(choices)

    def _offers(self) -> Offers:
        return {key: {name: name for name in self.spectra.properties} for key in _COLUMNS}

    def _splits(self, choices: dict[str, Any]) -> None:
        """The user's choice holds for every method. Until there is one, the method's own is shown."""
        own = calibrating.method_of(choices)
        values = own | calibrating.chosen_splits(choices)
        splitters = steps_of(cb.Splitter)
        for_test = {name: cls for name, cls in splitters.items() if not getattr(cls, "always_several", False)}
        for_folds = {name: cls for name, cls in splitters.items() if not getattr(cls, "by_distance", False)}
        fields = (
            ("split", for_test, _("none: all samples are used for calibration")),
            ("validate", for_folds, _("10-fold cross-validation")),
        )
        with self.splits.clear():
            for key, family, default in fields:

                def changed(step: Any, key: str = key) -> None:
                    self._save(**{key: step or False})

                value = None if values.get(key) == _TEN_FOLDS else values.get(key)
                step_field(shown(label_of(key)), family, value, changed, default, self._offers())
            if choices["method"] == STANDARD and any(values.get(key) != own.get(key) for key in SPLITS):
                with notice(_("Your choice here replaces that of the standard recipe.")):
                    quiet_button(_("Undo"), action(self._save, redraw=True, **dict.fromkeys(SPLITS)))

    def _more(self, choices: dict[str, Any]) -> None:
        with folded(_("More settings")).set_value(bool(choices["more"])):
            key = f"more_{choices['method']}"
            Form(
                cb.Recipe,
                choices["more"],
                lambda more: self._save(**{key: more or None}),
                lambda more: cb.Recipe.load(more | {"steps": _ANY_MODEL}),
            ).show(_MORE)
            figures = {"": _("no figures")} | {
                suffix: suffix.upper() for suffix in ("pdf", "svg", "png", "tiff")
            }
            label = _("Also save figures for publication")
            select(
                label, figures, choices.get("figures", ""), lambda suffix: self._save(figures=suffix or None)
            )

    def _targets(self, choices: dict[str, Any]) -> None:
        checkboxes: dict[str, ui.checkbox] = {}

        def changed() -> None:
            self._save(target=[name for name, checkbox in checkboxes.items() if checkbox.value])
            # The default method is different for classes.
            self._method(choices_of(self.dataset, self.spectra))

        with box("stack").style("gap: 8px; max-height: 216px; overflow-y: auto; padding: 3px"):
            for name, column in calibrating.possible_targets(self.spectra).items():
                if description := _describe_column(column):
                    with box("line top").style("align-items: center"):
                        checkboxes[name] = ui.checkbox(
                            name, value=name in choices["target"], on_change=changed
                        )
                        checkboxes[name].props("dense").classes("grow")
                        hint(description)
        if not checkboxes:
            notice(_("No column has values that differ between the samples."), "warning")

    def _choose(self, method: str) -> None:
        self._save(method=method)
        self._method(choices_of(self.dataset, self.spectra))

    def _method(self, choices: dict[str, Any]) -> None:
        self._splits(choices)
        with self.method.clear():
            if choices["method"] == OWN:
                chain.show(choices["steps"], lambda steps: self._save(steps=steps), self._offers())
            elif choices["method"] == STANDARD:
                self._standard(choices["standard"], for_classes=choices["has_classes"])
            else:
                text = _(
                    "calibrant compares preprocessing methods, wavelength ranges and models, and combines "
                    "the best. This is usually the most accurate method, and usually takes less than a "
                    "minute."
                )
                ui.label(text).classes("soft")
            self._more(choices)

    def _standard(self, name: str, *, for_classes: bool) -> None:
        recipes = calibrating.standard_recipes(for_classes=for_classes)

        def choose(other: str) -> None:
            self._save(standard=other)
            self._method(choices_of(self.dataset, self.spectra))

        async def edit() -> None:
            consequence = _("Your custom steps will be replaced by the steps of this recipe.")
            if "steps" in self.dataset.settings and not await confirmed(
                _("Replace your steps?"), consequence, _("Replace")
            ):
                return
            choices = choices_of(self.dataset, self.spectra)
            recipe = calibrating.standard_recipe(choices["standard"])
            more = {key: value for key, value in recipe.items() if key in (*_MORE, *SPLITS)} | choices["more"]
            self._save(redraw=True, method=OWN, steps=recipe["steps"], more_own=more)

        titles = {
            key: shown(calibrating.method_title(calibrating.standard_file(key))) or key for key in recipes
        }
        select(_("Recipe"), titles, name, choose)
        with box("line top"):
            ui.label(shown(recipes[name])).classes("soft grow")
            quiet_button(_("Edit its steps"), action(edit))
        chain.describe(calibrating.standard_recipe(name)["steps"])


def _describe_column(column: Any) -> str:
    """Describe the values of a column. The text is empty if the column cannot be a target."""
    if column.dtype.kind == "U":
        known = column[column != ""]
        count = len(np.unique(known))
        are_classes = 0 < count <= len(known) / 2  # mostly unique values are names or remarks
        if not are_classes:
            return ""
        classes = cb.Message.plural("{n} class", "{n} classes", n=count)
        return _("{n} scans in {classes}", n=len(known), classes=classes)
    known = column[np.isfinite(column)]
    if not known.size or known.min() == known.max():
        return ""
    low, high = f"{known.min():.4g}", f"{known.max():.4g}"
    return _("{n} scans, from {low} to {high}", n=len(known), low=low, high=high)
