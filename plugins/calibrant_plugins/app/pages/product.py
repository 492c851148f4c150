"""A product's model and settings: its limits, its versions, its history, and a transfer."""

from pathlib import Path
from typing import Any

import pandas as pd
from nicegui import run, ui

import calibrant as cb
from calibrant.io import as_labels
from calibrant_plugins.app import workspace
from calibrant_plugins.app.datasets import DataSet
from calibrant_plugins.app.pages.entry import history_table, minutes_of
from calibrant_plugins.app.pages.files import drop_zone
from calibrant_plugins.app.pages.live import Live, action
from calibrant_plugins.app.pages.models import ask_for_product, errors_of
from calibrant_plugins.app.pages.tables import Column, table
from calibrant_plugins.app.pages.widgets import (
    asked,
    box,
    busy,
    button,
    dialog,
    dialog_buttons,
    heading,
    hint,
    notice,
    number_in,
    panel,
    plain_button,
    select,
    text_field,
)
from calibrant_plugins.app.routes import link
from calibrant_plugins.app.routines import Routine, lab
from calibrant_plugins.app.words import _, shown


def show(routine: Routine) -> None:
    with box("columns even"):
        with panel(_("Specification limits")):
            Live(
                lambda: routine.product,
                lambda model: _limits(routine, model),
                lambda: lab().model(routine.name),
            )
        with panel(_("A new model")), box("stack rows"):
            offers = (
                (
                    _("Transfer"),
                    _transfer,
                    _("Makes a model for another instrument, from standards that were scanned on both."),
                ),
                (
                    _("Make a data set"),
                    _as_data_set,
                    _("Copies the stored scans and their reference values, for a new calibration."),
                ),
            )
            for title, work, meaning in offers:
                with box("line top offer"):
                    plain_button(title, action(work, routine))
                    ui.label(meaning).classes("grow soft")
    Live(
        lambda: lab().last_change,
        lambda history: _history(routine, history),
        lambda: lab().history(routine.name),
    )


def _limits(routine: Routine, model: cb.Model) -> None:
    product = routine.product
    fields: dict[str, Any] = {}

    def save() -> None:
        typed = {
            target: field.value if isinstance(field, ui.select) else [number_in(end) for end in field]
            for target, field in fields.items()
        }
        limits = {target: ends for target, ends in typed.items() if any(end is not None for end in ends)}
        lab().add_product(routine.name, specifications=limits, check=check.value, reason=reason.value.strip())
        ui.notify(_("Saved."), position="top")

    hint(
        _(
            "A result passes if its whole 95% prediction interval is within the limits. New limits apply to "
            "new results."
        )
    )
    for target in model.targets:
        limits = product.specifications.get(target)
        if classes := model[target].calibrations[0].classes:
            label = _("Allowed classes of {target}", target=target)
            fields[target] = select(label, list(classes), limits or [], lambda _names: None, multiple=True)
            continue
        low, high = as_labels(limits or [None, None]).tolist()
        with box("fields"):
            fields[target] = (
                text_field(_("Lower limit of {target}", target=target), low),
                text_field(_("Upper limit of {target}", target=target), high),
            )
    with box("fields"):
        check = text_field(_("Id of a check sample (optional)"), product.check)
        reason = text_field(_("Note for the history (optional)"))
    with box("line"):
        button(_("Save"), action(save))


def _history(routine: Routine, history: pd.DataFrame) -> None:
    versions = history.drop_duplicates("model_version").iloc[::-1]
    numbers, current = versions["model_version"].tolist(), routine.product.model_version

    async def use_again(row: int) -> None:
        about = _("New scans will be predicted with this model again. Earlier results stay as they are.")
        if reason := await asked(labels[row], _("Reason"), about=about):
            lab().add_product(routine.name, lab().model(routine.name, numbers[row]), reason=reason)

    labels = [
        _("Use version {version} again", version=number) if number != current else "" for number in numbers
    ]
    hashes = versions["model_sha256"].tolist()
    with panel(_("Model versions")):
        columns = [
            Column(
                _("Model version"), numbers, tags=["good" if number == current else "" for number in numbers]
            ),
            Column(_("In use since"), minutes_of(versions)),
            Column(_("What changed"), list(map(shown, versions["description"])), kind="long"),
            Column(
                _("File"),
                [f"{sha256[:12]}…" for sha256 in hashes],
                links=[link("/download", path=Path("models", f"{sha256}.calibrant")) for sha256 in hashes],
            ),
            Column("", labels=labels, icon="history", on_press=use_again),
        ]
        table(columns, 5, "versions")
    with panel(_("History")):
        history_table(history, 10, "history")


async def _as_data_set(routine: Routine) -> None:
    spectra = await run.io_bound(lab().spectra, routine.name)
    dataset = await run.io_bound(DataSet.of, spectra, routine.name)
    ui.navigate.to(link("/", data=dataset.name))


async def _transfer(routine: Routine) -> None:
    standards: dict[str, cb.Spectra] = {}
    options = routine.reading_options("data")

    def zone(name: str, title: str) -> None:
        def read(drop: Path) -> cb.Spectra:
            with cb.collect_warnings():
                return cb.read(workspace.folders_of(workspace.files_in(drop)), **options)

        async def take(drop: Path) -> None:
            spectra = standards[name] = await run.io_bound(read, drop)
            scans = cb.Message.plural("{n:,} scan", "{n:,} scans", n=len(spectra))
            found.set_text(_("{place}: {message}", place=scans, message=cb.listing(spectra.samples, 4)))
            start.set_enabled(len(standards) == 2)

        heading(title, 3)
        drop_zone(name, _("Drop spectra here"), take, compact=True)
        found = hint("")

    def transfer() -> tuple[cb.Model, list[cb.Message]]:
        model = lab().model(routine.name)
        with cb.collect_warnings() as warnings:
            return cb.transfer(model, standards["source"], standards["destination"], resample=True), warnings

    async def submit() -> None:
        with busy(_("Working")):
            asking.submit(await run.io_bound(transfer))

    with dialog(_("Transfer to another instrument")) as asking:
        hint(
            _(
                "Scan at least five stable samples on both instruments, with the same ids. No reference "
                "values are needed."
            )
        )
        zone("source", _("On the present instrument"))
        zone("destination", _("On the other instrument"))
        start = dialog_buttons(asking, _("Transfer"), action(submit)).set_enabled(False)
    if not (transferred := await asking):
        return
    model, warnings = transferred
    with dialog(_("The model was transferred")) as asking:
        ui.label(shown(model.provenance.history[-1].words))
        for title, each in ((_("Present model"), lab().model(routine.name)), (_("Transferred model"), model)):
            heading(title, 3)
            ui.label(" · ".join(errors_of(each)))
        for warning in warnings:
            notice(shown(warning), "warning")
        dialog_buttons(asking, _("Continue"), lambda: asking.submit(True))
    if await asking:
        await ask_for_product(model, f"{routine.name} 2", routine.settings.get("nested"), **options)
