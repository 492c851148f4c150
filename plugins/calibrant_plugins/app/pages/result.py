"""The screen of one command: its progress, and then its report, its files and the next step."""

import contextlib
import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nicegui import run, ui

import calibrant as cb
from calibrant.io import unguarded
from calibrant_plugins.app import calibrating, workspace
from calibrant_plugins.app.outcomes import Outcome, nested_error, report_in
from calibrant_plugins.app.pages.checks import start_check
from calibrant_plugins.app.pages.frame import frame
from calibrant_plugins.app.pages.live import Live, action
from calibrant_plugins.app.pages.progress import as_command, kind_of, show_progress
from calibrant_plugins.app.pages.reading import Reading
from calibrant_plugins.app.pages.results import delete_run
from calibrant_plugins.app.pages.widgets import (
    box,
    button,
    code,
    empty,
    folded,
    menu_link,
    notice,
    panel,
    plain_button,
    selection_bias_warning,
    sentence,
    title_line,
)
from calibrant_plugins.app.routes import link
from calibrant_plugins.app.routines import Routine
from calibrant_plugins.app.words import _, shown


def page(folder: str = "") -> None:
    is_routine = folder.startswith(f"{workspace.ROUTINE}/")
    with frame("/routine" if is_routine else "/results", _data_set_of(folder)):
        outcome = Outcome(workspace.existing(folder))
        routine = Routine(Path(*outcome.folder.parts[:2])) if is_routine else None

        def current_state() -> str:
            workspace.existing(folder)  # raises an error if another tab has deleted the folder
            return outcome.state

        Live(current_state, lambda state: _draw(outcome, state, routine))


def _data_set_of(folder: str) -> str:
    """The name of a run's data set, if it still exists."""
    with contextlib.suppress(cb.CalibrantError):
        name = str(workspace.settings_of(workspace.existing(folder)).get("data", ""))
        return workspace.existing(name, workspace.DATA).name
    return ""


def _draw(outcome: Outcome, state: str, routine: Routine | None) -> None:
    back = link("/routine", model=routine.name, tab="checks") if routine else "/results"
    if routine:
        title, about = kind_of(outcome), routine.name
    else:
        title, about = outcome.folder.name, kind_of(outcome)
    with title_line(title, f"{about} · {outcome.date}"):
        if state == "done":
            _more(outcome, back)
            _downloads(outcome)
            _next_step(outcome, routine, back)
    if state == "running":
        with panel():
            show_progress(outcome.job)
    elif state == "done":
        selection_bias_warning(nested_error(outcome.nested) if outcome.model else "")
        if calibrating.has_changed_data(outcome):
            notice(_("The data set has changed since this run. The run keeps its own copy of the data."))
        _report(outcome)
    else:
        _no_result(
            outcome,
            back
            if routine or outcome.kind != "run"
            else link("/calibrate", data=_data_set_of(outcome.folder.as_posix())),
        )
    as_command(outcome)


def _report(outcome: Outcome) -> None:
    if report_in(outcome.folder):
        report = box("report", "iframe")
        report.props["src"] = link("/report", folder=outcome.folder, embedded=1)
        report.props["title"] = _("Report")
        return
    for warning in outcome.job.messages("warning"):
        notice(shown(warning), "warning")
    text = _(
        "The most useful sample is listed first. Enter the reference values in this file, and then add it "
        "under Reference values."
    )
    with empty("o_task", _("The file is ready"), text if outcome.kind == "suggest" else ""):
        if outcome.kind == "suggest":
            ui.label(", ".join(_ids_in(outcome.files[0]))).classes("strong")
        for path in outcome.files[:5]:
            button(path.name, link("/download", path=path), "o_download")


def _ids_in(table: Path) -> list[str]:
    return [unguarded(row["sample"]) for row in csv.DictReader(table.read_text("utf-8-sig").splitlines())]


def _no_result(outcome: Outcome, back: str) -> None:
    job = outcome.job
    data = _data_set_of(outcome.folder.as_posix())
    with panel(_("This job failed") if job.error else _("This job was stopped before it finished")):
        if job.error and data:
            reading = Reading(workspace.Project(workspace.DATA / data), "data", lambda: ui.navigate.to(back))
            reading.notice(job.error, "error")
        elif job.error:
            notice(sentence(job.error), "error")
        else:
            ui.label(_("The job was cancelled, or the app was closed. Nothing else was changed.")).classes(
                "soft"
            )
        with box("line"):
            (button if job.error else plain_button)(_("Go back"), back)
            if job.command:
                (plain_button if job.error else button)(_("Run again"), action(job.start_again))
        if job.log.strip():
            with folded(_("Full log")):
                code(job.log)


def _downloads(outcome: Outcome) -> None:
    with plain_button(_("Download"), icon="o_download"), ui.menu():
        menu_link(_("Everything, as a ZIP file"), link("/download", path=outcome.folder))
        ui.separator()
        # The figures are offered as one folder.
        for name in dict.fromkeys(path.relative_to(outcome.folder).parts[0] for path in outcome.files):
            menu_link(name, link("/download", path=outcome.folder / name))


def _more(outcome: Outcome, back: str) -> None:
    async def delete() -> None:
        if await delete_run(outcome):
            ui.navigate.to(back)

    with plain_button(_("More")).props("icon-right=expand_more"), ui.menu():
        if report_in(outcome.folder):
            item = ui.menu_item(_("Open the report in a new tab for printing")).props("target=_blank")
            item.props["href"] = link("/report", folder=outcome.folder)
        if outcome.kind == "run":
            again = _starts(calibrating.run_with_figures, outcome)
            ui.menu_item(_("Run again with figures for publication"), again)
        if outcome.model:
            ui.menu_item(_("Export the coefficients"), _starts(calibrating.export, outcome, ".csv"))
            ui.menu_item(_("Export to ONNX"), _starts(calibrating.export, outcome, ".onnx"))
        if outcome.job.command:
            ui.menu_item(_("Delete"), action(delete))


def _next_step(outcome: Outcome, routine: Routine | None, back: str) -> None:
    if model := outcome.model:
        use = action(use_model, model, outcome.folder.name)
        button(_("Use for new scans"), use).props("icon-right=arrow_forward")
    elif (outcome.folder / "best.yaml").is_file():
        start = _starts(calibrating.run_best_row, outcome)
        button(_("Run the best row, with figures"), start).props("icon-right=arrow_forward")
    elif routine and outcome.advice == "adjust":
        plain_button(_("Back to the model"), back)
        plain_button(_("Suggest samples"), _starts(routine.check, "suggest"))
        button(_("Adjust the model"), action(start_check, routine, "adjust")).props(
            "icon-right=arrow_forward"
        )
    else:
        button(_("Back to the model") if routine else _("All results"), back)


async def use_model(model: Path, name: str) -> None:
    routine = await run.io_bound(Routine.of, model, name)
    ui.navigate.to(link("/routine", model=routine.name))


def _starts(start: Callable[..., Outcome], *arguments: Any) -> Callable[[], Any]:
    """Start another command, and go to its screen."""

    async def go() -> None:
        outcome = await run.io_bound(start, *arguments)
        ui.navigate.to(link("/result", folder=outcome.folder))

    return action(go)
