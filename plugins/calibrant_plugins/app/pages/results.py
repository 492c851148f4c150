"""The screen that lists all runs, to open, compare or tabulate them."""

from typing import Any

from nicegui import run, ui

import calibrant as cb
from calibrant_plugins.app import calibrating
from calibrant_plugins.app.datasets import DataSet, datasets
from calibrant_plugins.app.outcomes import Outcome, nested_error, outcomes
from calibrant_plugins.app.pages.files import delete
from calibrant_plugins.app.pages.frame import frame
from calibrant_plugins.app.pages.live import Live, action
from calibrant_plugins.app.pages.progress import kind_of, state_tag
from calibrant_plugins.app.pages.widgets import (
    box,
    button,
    dialog,
    dialog_buttons,
    empty,
    hint,
    icon_button,
    panel,
    plain_button,
    select,
    title_line,
)
from calibrant_plugins.app.routes import link
from calibrant_plugins.app.words import _, shown


def page() -> None:
    ticked: dict[Outcome, None] = {}
    with frame("/results"):
        Live(lambda: [(outcome, outcome.state) for outcome in outcomes()], lambda found: _draw(found, ticked))


def _draw(found: list[tuple[Outcome, str]], ticked: dict[Outcome, None]) -> None:
    if not found:
        with empty(
            "o_insights",
            _("No results yet"),
            _("Each calibration appears here, with its error and its report."),
        ):
            button(_("Calibrate"), "/calibrate")
        return
    with title_line(
        _("Results"), _("Open a run to read its report, or select several runs to compare them.")
    ):
        plain_button(_("Compare"), action(_compare, ticked), "compare_arrows")
        if datasets():
            plain_button(_("Table for a paper"), action(_tabulate), "o_table_chart")
        button(_("New calibration"), "/calibrate", "add")
    with panel(), box("stack rows"):
        for outcome, state in found:
            _row(outcome, state, ticked)


def _row(outcome: Outcome, state: str, ticked: dict[Outcome, None]) -> None:
    def tick(is_on: bool | None) -> None:
        ticked.pop(outcome, None)
        if is_on:
            ticked[outcome] = None

    name = outcome.folder.name
    errors = outcome.errors() if outcome.model else {}
    with box("run"):
        with box():
            if errors:
                checkbox = ui.checkbox(value=outcome in ticked, on_change=lambda event: tick(event.value))
                checkbox.props("dense").props["aria-label"] = _("Compare {name}", name=name)
        with box():
            ui.link(name, link("/result", folder=outcome.folder)).classes("strong")
            hint(kind_of(outcome))
        with box():
            state_tag(state)
            for target, statistics in errors.items():
                ui.label(f"{target}: {describe_errors(statistics)}")
            if nested := nested_error(outcome.nested):
                hint(_("Nested cross-validation estimate for the best row: {nested}", nested=nested))
        hint(outcome.date)
        if outcome.job.command:  # a folder that the app did not create may contain the user's own files
            icon_button("o_delete", _("Delete {name}", name=name), action(delete_run, outcome))


def describe_errors(errors: dict[str, str]) -> str:
    samples = shown(cb.Message.plural("{n} sample", "{n} samples", n=int(errors["samples"])))
    if errors["accuracy_cv"]:
        return f"{_('accuracy')} {shown(errors['accuracy_cv'])} · {samples}"
    rpd = [f"RPD {shown(errors['rpd_cv'])}"] if errors["rpd_cv"] else []
    return " · ".join([f"RMSECV {shown(errors['rmsecv'])}", *rpd, samples])


async def delete_run(outcome: Outcome) -> bool:
    consequence = _(
        "The report and the files of this run will be deleted. The data and any model in routine use will "
        "be kept."
    )
    return await delete(outcome.folder.name, consequence, outcome.folder)


async def _compare(ticked: dict[Outcome, None]) -> None:
    runs = [outcome for outcome in ticked if outcome.model]
    if len(runs) < 2:
        raise cb.CalibrantError("Select at least two calibrations to compare.", code="too_few_recipes")
    shared = [name for name in runs[0].errors() if all(name in outcome.errors() for outcome in runs)]
    if not shared:
        raise cb.CalibrantError("These calibrations have no target in common.", code="no_common_target")
    target = shared[0]
    if len(shared) > 1:
        with dialog(_("Compare")) as asking:
            choice = select(_("Target"), shared, target, lambda value: None)
            dialog_buttons(asking, _("Compare"), lambda: asking.submit(choice.value))
        target = await asking
        if not target:
            return
    outcome = await run.io_bound(calibrating.compare, runs, target)
    ui.navigate.to(link("/result", folder=outcome.folder))


async def _tabulate() -> None:
    known = {dataset.name: dataset for dataset in datasets()}

    async def offer_targets(name: str) -> None:
        columns, default = await run.io_bound(_targets_of, known[name])
        target.set_options(columns, value=default)

    with dialog(_("Table for a paper")) as asking:
        text = _(
            "Compares every combination of common preprocessing methods, wavelength selection methods and "
            "models on one SPXY split. This takes a minute or more."
        )
        ui.label(text)
        hint(_("Excluded samples and the wavelength ranges chosen under Calibrate also apply here."))
        data = select(_("Data set"), list(known), next(iter(known)), offer_targets)
        target = select(_("Target"), [], None, lambda value: None)
        dialog_buttons(asking, _("Make the table"), lambda: asking.submit(target.value))
    await offer_targets(data.value)
    if chosen := await asking:
        outcome = await run.io_bound(calibrating.tabulate, known[data.value], chosen)
        ui.navigate.to(link("/result", folder=outcome.folder))


def _targets_of(dataset: DataSet) -> tuple[list[str], Any]:
    spectra = dataset.contents().spectra
    columns = list(calibrating.possible_targets(spectra)) if spectra else []
    return columns, next(iter([*calibrating.choices_of(dataset)["target"], *columns]), None)
