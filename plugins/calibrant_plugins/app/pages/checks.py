"""Monitoring a model in use: reference values, control charts and model adjustment."""

from pathlib import Path

import pandas as pd
from nicegui import run, ui

import calibrant as cb
from calibrant_plugins.app import workspace
from calibrant_plugins.app.outcomes import Outcome
from calibrant_plugins.app.pages.files import drop_zone
from calibrant_plugins.app.pages.live import Live, action
from calibrant_plugins.app.pages.progress import kind_of, state_tag
from calibrant_plugins.app.pages.reading import Reading
from calibrant_plugins.app.pages.widgets import (
    box,
    button,
    confirmed,
    empty,
    hint,
    notice,
    panel,
    plain_button,
    sentence,
    table,
    text_field,
)
from calibrant_plugins.app.routes import link
from calibrant_plugins.app.routines import Routine, lab
from calibrant_plugins.app.words import _, shown

_MAX_ROWS = 10  # on one page


def show(routine: Routine) -> None:
    if lab().results(routine.name, last=1).empty:
        text = _("Control charts need scans that have been predicted with this model.")
        with empty("o_monitor_heart", _("No scans yet"), text):
            button(_("Add today's scans"), link("/routine", model=routine.name))
        return
    with box("columns"):
        with box("stack"):
            with panel(_("Reference values")):
                _references(routine)
            Live(lambda: [(outcome, outcome.state) for outcome in routine.checks()], _earlier, waiting="")
        with panel(_("Is the model still accurate?")):
            with box("fields"):
                since = text_field(_("Results since (optional)")).props("type=date")
                check = text_field(_("Id of a check sample (optional)"), lab().products[routine.name].check)
                check.on("blur", action(lambda: lab().add_product(routine.name, check=check.value)))
            with box("stack rows"):
                _checks(routine, since)


def _references(routine: Routine) -> None:
    def add(drop: Path) -> tuple[pd.DataFrame, list[cb.Message]]:
        options = routine.reading_options("references")
        with cb.collect_warnings() as warnings:
            return lab().add_references(routine.name, workspace.files_in(drop), **options), warnings

    async def take(drop: Path) -> None:
        outcome.clear()
        try:
            rows, warnings = await run.io_bound(add, drop)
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
    drop_zone("laboratory", _("Drop a table or a workbook here"), take, compact=True, folders=False)
    outcome = box("stack")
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
        table([str(rows.columns[0]), _("Reason")], list(cells), _MAX_ROWS)


def _earlier(checks: list[tuple[Outcome, str]]) -> None:
    if checks:
        with panel(_("Earlier checks")), box("stack rows"):
            for outcome, state in checks:
                with box("line"):
                    ui.link(kind_of(outcome), link("/result", folder=outcome.folder)).classes("grow")
                    state_tag(state)
                    hint(outcome.date)


async def start_check(routine: Routine, command: str, since: str = "") -> None:
    consequence = _(
        "All new scans will be predicted with the adjusted model. Earlier results stay as they are."
    )
    if command != "adjust" or await confirmed(_("Adjust the model?"), consequence, _("Adjust")):
        ui.navigate.to(link("/result", folder=routine.check(command, since).folder))


def _checks(routine: Routine, since: ui.input) -> None:
    offers = {
        "monitor": (
            _("Draw control charts"),
            _("Shows whether the model has drifted, when the drift began, and what to do."),
        ),
        "suggest": (_("Suggest samples"), _("Selects the 15 most useful samples for reference analysis.")),
        "adjust": (_("Adjust the model"), _("Corrects a bias, using at least five reference values.")),
        "validate": (
            _("Validate"),
            _("Reports the prediction error on these samples, in a form that can be printed and signed."),
        ),
    }
    for command, (title, meaning) in offers.items():
        with box("line top").style("align-items: center; padding: 10px 0"):
            start = action(lambda name=command: start_check(routine, name, since.value))
            (button if command == "monitor" else plain_button)(title, start).style("min-width: 170px")
            ui.label(meaning).classes("grow soft")
