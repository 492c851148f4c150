"""The screen that measures new scans and shows the results of a day."""

import collections
import datetime
from pathlib import Path
from typing import Any

import attrs
import pandas as pd
from nicegui import run, ui

import calibrant as cb
from calibrant.samples import with_decimals
from calibrant_plugins.app import workspace
from calibrant_plugins.app.pages.files import delete, drop_zone
from calibrant_plugins.app.pages.live import Live, action
from calibrant_plugins.app.pages.reading import Reading
from calibrant_plugins.app.pages.widgets import (
    box,
    button,
    folded,
    hint,
    icon_button,
    notice,
    panel,
    quiet_button,
    sentence,
    table,
    tag,
    text_field,
)
from calibrant_plugins.app.routes import link
from calibrant_plugins.app.routines import Routine, lab
from calibrant_plugins.app.words import _, shown

_MAX_REJECTED = 6  # files that are listed with their reasons


@attrs.define
class _Drop:
    """The results and the warnings of the last files that were dropped for a product."""

    results: pd.DataFrame | None = None
    warnings: list[cb.Message] = attrs.Factory(list)


_last_drops: dict[str, _Drop] = collections.defaultdict(_Drop)  # they outlast a reload of the page


@attrs.define
class _Day:
    """The day in view."""

    routine: Routine
    date: str

    @property
    def last_drop(self) -> _Drop:
        return _last_drops[self.routine.name]

    def results(self) -> pd.DataFrame:
        return lab().results(self.routine.name, since=self.date, until=self.date)

    def state(self) -> tuple[Any, ...]:
        revisions = self.results()[["result_id", "revision"]].to_numpy().tolist()
        options = self.routine.reading_options("data")
        return self.date, revisions, lab().rejected(self.routine.name), options, list(self.last_drop.warnings)

    async def measure(self, paths: list[Path]) -> None:
        results, warnings = await run.io_bound(self.routine.measure, paths)
        _last_drops[self.routine.name] = _Drop(results, warnings)
        if results is not None and len(results):
            self.date = _last_date(results)

    async def average(self, warning: cb.Message) -> None:
        drop = self.last_drop
        if warning in drop.warnings and drop.results is not None and warning.remedy:
            drop.warnings.remove(warning)
            results = drop.results["result_id"].tolist(), drop.results["sample"].tolist()
            await run.io_bound(self.routine.average, *results, str(warning.remedy.value))


def _last_date(results: pd.DataFrame) -> str:
    return f"{results['time'].iloc[-1] if len(results) else datetime.date.today():%Y-%m-%d}"


def show(routine: Routine, requested: str) -> None:
    """Show the requested day, or else that of the latest result."""
    day = _Day(routine, requested or _last_date(lab().results(routine.name, last=1)))

    async def take(drop: Path) -> None:
        await day.measure(workspace.folders_of(workspace.files_in(drop)))

    drop_zone("scans", _("Drop today's scans here"), take, compact=True)
    Live(day.state, lambda results: _draw(day, results), day.results)
    if sheets := routine.earlier_sheets():
        with folded(_("Results sheets of the earlier version")), box("line"):
            for outcome in sheets:
                ui.link(outcome.folder.name, link("/result", folder=outcome.folder))


def _draw(day: _Day, results: pd.DataFrame) -> None:
    def go_to(date: str) -> None:
        day.date = date or day.date

    reading = Reading(day.routine, "data")
    statuses = collections.Counter(results["status"])
    with panel():
        with box("line"):
            field = text_field(_("Date"), day.date).props("type=date debounce=800")
            field.on_value_change(action(lambda: go_to(field.value)))
            for status, (text, kind) in _statuses().items():
                if statuses[status]:
                    tag(f"{statuses[status]} {text}", kind)
            ui.space()
            if len(results):
                address = link("/results.xlsx", product=day.routine.name, day=day.date)
                button(_("Download the results sheet"), address, "o_download")
        _rejected(day, reading)
        for warning in day.last_drop.warnings:
            if warning.code == "possible_replicates":
                with notice(shown(warning), "warning"):
                    quiet_button(_("Average the replicates"), action(day.average, warning))
            else:
                reading.notice(warning, "warning")
        if len(results):
            _sheet(results)
        else:
            hint(_("There are no results for this day."))
        reading.show()


def _rejected(day: _Day, reading: Reading) -> None:
    """List the files that were rejected."""

    async def remove(path: Path) -> None:
        consequence = _("The copy in the workspace will be deleted. Your original file will be kept.")
        copy = path.relative_to(lab().folder)
        await delete(path.name, consequence, copy, copy.with_name(f"{copy.name}.reason.txt"))

    rejected = lab().rejected(day.routine.name)
    for path, reason in list(rejected.items())[-_MAX_REJECTED:]:
        with notice(f"{path.name}\n{sentence(reason)}", "error"):
            reading.remedy(reason)
            icon_button("o_delete", _("Delete {name}", name=path.name), action(remove, path))
    if rejected:
        with box("line"):
            hint(
                shown(
                    cb.Message.plural("{n} file was rejected.", "{n} files were rejected.", n=len(rejected))
                )
            )
            quiet_button(_("Try again"), action(day.measure, list(rejected)))


def _statuses() -> dict[str, tuple[str, str]]:
    return {
        "ok": (_("ok"), "good"),
        "out_of_range": (_("out of range"), "doubtful"),
        "ambiguous": (_("ambiguous"), "doubtful"),
        "no_match": (_("no match"), "bad"),
        "outlier": (_("outlier"), "bad"),
        "unreadable": (_("unreadable"), "bad"),
        "withdrawn": (_("withdrawn"), ""),
    }


def _sheet(results: pd.DataFrame) -> None:
    texts = with_decimals(results)

    def printed(title: str) -> list[str]:
        return ["" if pd.isna(value) else str(value) for value in texts[title]]

    columns = [
        (_("Sample"), printed("sample")),
        (_("Time"), results["time"].dt.strftime("%H:%M").tolist()),
        (_("Number of scans"), printed("n_scans")),
    ]
    titles = list(map(str, results))
    for first in range(titles.index("n_scans") + 1, titles.index("status"), 4):  # a target has four columns
        values, lower, upper = map(printed, titles[first : first + 3])
        columns.append((titles[first], values))
        if any(lower):  # a class has no interval
            ends = zip(lower, upper, strict=True)
            intervals = [_("{low} to {high}", low=low, high=high) if low else "" for low, high in ends]
            columns.append((_("95% prediction interval"), intervals))
    if results["specification"].any():
        decisions = {"pass": _("pass"), "fail": _("fail"), "inconclusive": _("inconclusive")}
        columns.append((_("Specification"), [decisions.get(name, "") for name in results["specification"]]))
    statuses = [_statuses()[status] for status in results["status"]]
    columns.append((_("Status"), [text for text, _kind in statuses]))
    columns.append((_("Reason"), [sentence(reason) for reason in results["reason"]]))
    cells = list(zip(*(column for _title, column in columns), strict=True))
    listed = table([title for title, _column in columns], cells, 50).classes("sheet")
    for row, (_text, kind) in zip(listed.rows, statuses, strict=True):
        row["kind"] = kind
    slot = '<q-td :props="props"><span class="tag" :class="props.row.kind">{{ props.value }}</span></q-td>'
    listed.add_slot(f"body-cell-c{len(columns) - 2}", slot)
    if (results["status"] != "ok").any():
        hint(_("Use a result only if its status is ok."))
