"""Checking a model in use: tables of reference values, validation and adjustment."""

from pathlib import Path
from typing import Any

import pandas as pd
from nicegui import run, ui

import calibrant as cb
from calibrant.arguments import checked
from calibrant_plugins.app import workspace
from calibrant_plugins.app.outcomes import Outcome
from calibrant_plugins.app.pages.files import drop_zone
from calibrant_plugins.app.pages.live import Live, action
from calibrant_plugins.app.pages.progress import kind_of, state_in_words
from calibrant_plugins.app.pages.reading import Reading
from calibrant_plugins.app.pages.tables import text_table
from calibrant_plugins.app.pages.widgets import (
    asked,
    box,
    button,
    confirmed,
    date_field,
    dialog,
    dialog_buttons,
    empty,
    folded,
    heading,
    hint,
    notice,
    number_in,
    panel,
    plain_button,
    sentence,
    tag,
    text_field,
)
from calibrant_plugins.app.routes import link
from calibrant_plugins.app.routines import ACCEPTANCE, Routine, lab
from calibrant_plugins.app.words import _, shown

_MAX_ROWS = 10  # on one page


def show(routine: Routine) -> None:
    if lab().results(routine.name, last=1).empty:
        text = _("Checks need scans that have been measured for this product.")
        with empty("o_monitor_heart", _("No scans yet"), text):
            button(_("Add today's scans"), link("/routine", model=routine.name))
        return
    with box("columns"):
        with box("stack"):
            with panel(_("Reference values")):
                _references(routine)
            Live(lambda: [(outcome, outcome.state) for outcome in routine.checks()], _earlier, waiting="")
        with panel(_("Is the model still accurate?")):
            with box("line"):
                since, until = date_field(_("From")), date_field(_("To"))
            hint(_("Without dates, the latest results of the present model version are used."))
            with box("stack rows"):
                _checks(routine, since, until)


def _references(routine: Routine) -> None:
    def add(drop: Path, why: str | None) -> tuple[pd.DataFrame, list[cb.Message]]:
        columns = {target: field.value.strip() for target, field in titles.items() if field.value.strip()}
        workspace.change(routine.folder, columns=columns or None)
        options: dict[str, Any] = routine.reading_options("references") | {"columns": columns, "replace": why}
        with cb.collect_warnings() as warnings:
            return lab().add_references(routine.name, workspace.files_in(drop), **options), warnings

    async def take(drop: Path) -> None:
        outcome.clear()
        why = await asked(_("Replace stored values"), _("Reason")) if replaces.value else None
        if replaces.value and not why:
            return
        replaces.set_value(False)
        try:
            rows, warnings = await run.io_bound(add, drop, why)
        except cb.CalibrantError as error:
            with outcome:
                reading.notice(error.message, "error")
            return
        with outcome:
            _matched(rows, warnings)

    reading = Reading(routine, "references")
    hint(
        _(
            "Add the reference values of any of the samples. The table needs a column of sample ids and a "
            "column for each target. If ids recur, it also needs the date of the scan."
        )
    )
    hint(_("To type in a single value, open the sample under Results."))
    drop_zone("laboratory", _("Drop a table or a workbook here"), take, compact=True, folders=False)
    outcome = box("stack")
    replaces = ui.checkbox(_("Replace stored values")).props("dense")
    saved = routine.settings.get("columns", {})
    with folded(_("Titles of the columns")).set_value(bool(saved)), box("fields"):
        titles = {name: text_field(name, saved.get(name, ""), name) for name in routine.product.decimals}
    Live(lambda: reading.options, lambda _options: reading.show(), waiting="")


def _matched(rows: pd.DataFrame, warnings: list[cb.Message]) -> None:
    unused = rows[rows["reason"] != ""]
    counts = {"n_matched": rows["result_id"].count(), "n_rows": len(rows)}
    notice(
        _("{n_matched} of {n_rows} rows were matched to a result.", **counts),
        "warning" if len(unused) else "info",
    )
    for warning in warnings:
        notice(shown(warning), "warning")
    if len(unused):
        cells = zip(unused.iloc[:, 0].astype(str), map(sentence, unused["reason"]), strict=True)
        text_table([str(rows.columns[0]), _("Reason")], list(cells), _MAX_ROWS)


def _earlier(checks: list[tuple[Outcome, str]]) -> None:
    if checks:
        with panel(_("Earlier checks")), box("stack rows"):
            for outcome, state in checks:
                with box("line"):
                    ui.link(kind_of(outcome), link("/result", folder=outcome.folder)).classes("grow")
                    if state != "done":
                        tag(*state_in_words(state))
                    hint(outcome.date)


async def start_check(routine: Routine, command: str, *dates: ui.input) -> None:
    consequence = _(
        "All new scans will be predicted with the adjusted model. Earlier results stay as they are."
    )
    if command == "adjust" and not await confirmed(_("Adjust the model?"), consequence, _("Adjust")):
        return
    if command == "validate" and not await _ask_for_acceptance_limits(routine):
        return
    outcome = routine.check(command, *(date.value or "" for date in dates))
    ui.navigate.to(link("/result", folder=outcome.folder))


async def _ask_for_acceptance_limits(routine: Routine) -> bool:
    titles = {
        "rmsep": _("Highest RMSEP"),
        "sep": _("Highest SEP"),
        "bias": _("Largest bias, of either sign"),
        "rpd": _("Lowest RPD"),
        "accuracy": _("Lowest accuracy, from 0 to 1"),
    }
    saved = routine.settings.get("acceptance", {})
    fields: dict[str, dict[str, ui.input]] = {}

    def submit() -> None:
        limits = {
            target: {key: limit for key, field in own.items() if (limit := number_in(field)) is not None}
            for target, own in fields.items()
        }
        for key, limit in (pair for own in limits.values() for pair in own.items()):
            checked(titles[key], limit, cb.Share if key == "accuracy" else cb.Positive)
        workspace.change(routine.folder, acceptance=limits)
        asking.submit(True)

    with dialog(_("Acceptance limits")) as asking:
        hint(
            _(
                "The report says whether the model meets these limits. All are optional, and they are kept "
                "for the next time."
            )
        )
        for target, decimals in routine.product.decimals.items():
            heading(target, 3)
            with box("fields"):
                fields[target] = {
                    key: text_field(titles[key], str(saved.get(target, {}).get(key, "")))
                    for key in ACCEPTANCE
                    if (key == "accuracy") == (decimals is None)
                }
        dialog_buttons(asking, _("Validate"), action(submit))
    return bool(await asking)


def _checks(routine: Routine, since: ui.input, until: ui.input) -> None:
    offers = {
        "validate": (
            _("Validate"),
            _("Reports the prediction error on these samples, in a form that can be printed and signed."),
        ),
        "suggest": (_("Suggest samples"), _("Selects the 15 most useful samples for reference analysis.")),
        "adjust": (_("Adjust the model"), _("Corrects a bias, using at least five reference values.")),
    }
    for command, (title, meaning) in offers.items():
        with box("line top offer"):
            start = action(start_check, routine, command, since, until)
            (button if command == "validate" else plain_button)(title, start)
            ui.label(meaning).classes("grow soft")
