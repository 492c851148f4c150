"""The screen of one command: its progress, and then its report, its files and the next step."""

import contextlib
import csv
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nicegui import run, ui

import calibrant as cb
from calibrant.io import unguarded
from calibrant.messages import joined
from calibrant_plugins.app import calibrating, stored_report, workspace
from calibrant_plugins.app.labels import with_labels
from calibrant_plugins.app.outcomes import Outcome, nested_error, report_in
from calibrant_plugins.app.pages.checks import start_check
from calibrant_plugins.app.pages.frame import frame
from calibrant_plugins.app.pages.live import Live, action
from calibrant_plugins.app.pages.models import error_in_words, use_model
from calibrant_plugins.app.pages.plots import format_items, zip_of_figures
from calibrant_plugins.app.pages.progress import as_command, kind_of, show_progress
from calibrant_plugins.app.pages.reading import Reading
from calibrant_plugins.app.pages.report import Report
from calibrant_plugins.app.pages.results import delete_run
from calibrant_plugins.app.pages.widgets import (
    box,
    busy,
    button,
    code,
    empty,
    folded,
    menu_link,
    notice,
    panel,
    plain_button,
    rename,
    selection_bias_warning,
    sentence,
    title_line,
)
from calibrant_plugins.app.routes import link
from calibrant_plugins.app.routines import Routine
from calibrant_plugins.app.words import _, shown


def page(folder: str = "") -> None:
    is_routine = folder.startswith(f"{workspace.ROUTINE}/")
    dataset = None
    with contextlib.suppress(cb.CalibrantError):  # the frame shows this error
        dataset = Outcome(workspace.existing(folder)).dataset
    with frame("/routine" if is_routine else "/results", dataset.name if dataset else ""):
        outcome = Outcome(workspace.existing(folder))
        routine = Routine(Path(*outcome.folder.parts[:2])) if is_routine else None

        def poll() -> tuple[str, str]:
            workspace.existing(folder)  # raises an error if another tab has deleted the folder
            return outcome.state, outcome.title

        def load() -> tuple[str, Report | None, bool]:
            state = outcome.state
            has_report = state == "done" and (outcome.folder / stored_report.FILE).is_file()
            report = Report.of(functools.partial(stored_report.read, outcome.folder)) if has_report else None
            return state, report, state == "done" and calibrating.has_changed_data(outcome)

        Live(poll, lambda loaded: _draw(outcome, routine, *loaded), load)


def _draw(
    outcome: Outcome, routine: Routine | None, state: str, report: Report | None, has_changed_data: bool
) -> None:
    back = link("/routine", model=routine.name, tab="checks") if routine else "/results"
    dataset = outcome.dataset
    if routine:
        title, about = kind_of(outcome), [routine.name]
    else:
        method = calibrating.method_title(outcome.recipe) if outcome.kind == "run" else ""
        title, about = outcome.title, [dataset.title if dataset else "", method or kind_of(outcome)]
    with title_line(title, shown(joined([*about, outcome.date], " · "))):
        if state == "done":
            _more(outcome, back)
            _downloads(outcome, report)
            _next_step(outcome, routine, back)
    if state == "running":
        with panel():
            show_progress(outcome.job)
    elif state == "done":
        selection_bias_warning(nested_error(outcome.nested) if outcome.model else "")
        if has_changed_data:
            notice(_("The data set has changed since this run. The run keeps its own copy of the data."))
        if outcome.kind == "compare":
            text = _(
                "The methods were fitted again for this target alone, on the same folds. Their errors may "
                "therefore differ from those of the runs."
            )
            notice(text)
        if report:
            report.show()
        else:
            _files(outcome)
    else:
        is_run = not routine and outcome.kind == "run"
        _no_result(outcome, link("/calibrate", data=dataset.name if dataset else "") if is_run else back)
    as_command(outcome)


def _files(outcome: Outcome) -> None:
    """Show a result that has no report, or whose report was not made by this version of the app."""
    if report_in(outcome.folder):
        with empty("o_description", _("The report is ready"), _("It opens in a new tab.")):
            for target, statistics in outcome.targets().items():
                ui.label(f"{target}: {error_in_words(statistics)}").classes("strong")
            button(_("Open the report"), link("/report", folder=outcome.folder)).props("target=_blank")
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
    job, dataset = outcome.job, outcome.dataset
    with panel(_("This job failed") if job.error else _("This job was stopped before it finished")):
        if job.error and dataset:
            reading = Reading(dataset, "data", lambda: ui.navigate.to(back))
            reading.notice(job.error, "error")
        elif job.error:
            notice(sentence(with_labels(job.error)), "error")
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


def _downloads(outcome: Outcome, report: Report | None) -> None:
    async def figures(kind: str, language: str) -> None:
        assert report
        with busy(_("Drawing the figures…")):
            content = await run.io_bound(
                lambda: zip_of_figures(report.source(language, True), kind, language)
            )
        ui.download.content(content, f"{workspace.safe_name(outcome.title)}-figures.zip")

    if report:
        with plain_button(_("All figures"), icon="o_download"), ui.menu():
            format_items(figures)
    with plain_button(_("Files"), icon="o_download"), ui.menu():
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
        ui.menu_item(_("Rename"), action(rename, outcome))
        if outcome.model:
            ui.menu_item(_("Export the coefficients"), _starts(calibrating.export, outcome, ".csv"))
            ui.menu_item(_("Export to ONNX"), _starts(calibrating.export, outcome, ".onnx"))
        if outcome.job.command:
            ui.menu_item(_("Delete"), action(delete))


def _next_step(outcome: Outcome, routine: Routine | None, back: str) -> None:
    if model := outcome.model:
        use = action(use_model, model, (outcome.dataset or outcome).title)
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


def _starts(start: Callable[..., Outcome], *arguments: Any) -> Callable[[], Any]:
    """Start another command, and go to its screen."""

    async def go() -> None:
        outcome = await run.io_bound(start, *arguments)
        ui.navigate.to(link("/result", folder=outcome.folder))

    return action(go)
