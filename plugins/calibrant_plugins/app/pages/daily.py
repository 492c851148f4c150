"""The screen that measures new scans and shows today's results, or those that a search finds."""

import collections
import datetime
import functools
from pathlib import Path
from typing import Any

import attrs
import pandas as pd
from nicegui import run, ui

import calibrant as cb
from calibrant.messages import joined
from calibrant.samples import with_decimals
from calibrant_plugins.app import workspace
from calibrant_plugins.app.pages import entry
from calibrant_plugins.app.pages.files import delete, drop_zone
from calibrant_plugins.app.pages.live import Live, action, update_now
from calibrant_plugins.app.pages.reading import Reading
from calibrant_plugins.app.pages.tables import Column, table
from calibrant_plugins.app.pages.widgets import (
    box,
    busy,
    button,
    date_field,
    folded,
    heading,
    hint,
    icon_button,
    notice,
    panel,
    quiet_button,
    sentence,
    tag,
    text_field,
)
from calibrant_plugins.app.routes import link
from calibrant_plugins.app.routines import Routine, lab
from calibrant_plugins.app.words import _, shown

_MAX_ROWS, _ROWS_PER_PAGE = 1000, 50
_MAX_REJECTED = 6  # files that are listed with their reasons


@attrs.define
class _Drop:
    """The results and the warnings of the last files that were dropped for a product."""

    results: pd.DataFrame | None = None
    warnings: list[cb.Message] = attrs.Factory(list)


_last_drops: dict[str, _Drop] = collections.defaultdict(_Drop)  # they outlast a reload of the page


@attrs.define
class _View:
    """The results in view: those of today, unless any of the three fields is filled in."""

    routine: Routine
    search: ui.input
    since: ui.input
    until: ui.input

    @property
    def last_drop(self) -> _Drop:
        return _last_drops[self.routine.name]

    @property
    def is_today(self) -> bool:
        return not (self.search.value.strip() or self.since.value or self.until.value)

    def query(self) -> dict[str, Any]:
        if self.is_today:
            return dict.fromkeys(("since", "until"), datetime.date.today().isoformat())
        typed = {"search": self.search.value.strip(), "since": self.since.value, "until": self.until.value}
        return {key: text for key, text in typed.items() if text}

    def state(self) -> tuple[Any, ...]:
        return (
            self.query(),
            lab().last_change,
            lab().rejected(self.routine.name),
            list(self.last_drop.warnings),
        )

    def results(self) -> pd.DataFrame:
        return lab().results(self.routine.name, **self.query(), last=_MAX_ROWS + 1)

    def go_to(self, first: str = "", last: str = "") -> None:
        is_today = first == last == datetime.date.today().isoformat()
        for field, text in ((self.search, ""), (self.since, first), (self.until, last)):
            field.set_value("" if is_today else text)

    async def measure(self, paths: list[Path]) -> None:
        with busy(_("Working")):
            results, warnings = await run.io_bound(self.routine.measure, paths)
        _last_drops[self.routine.name] = _Drop(results, warnings)
        if results is not None and len(results):  # scans may state their own dates
            self.go_to(*results["time"].dt.strftime("%Y-%m-%d").iloc[[0, -1]])

    async def average(self, warning: cb.Message) -> None:
        drop = self.last_drop
        if warning in drop.warnings and drop.results is not None and warning.remedy:
            drop.warnings.remove(warning)
            results = drop.results["result_id"].tolist(), drop.results["sample"].tolist()
            await run.io_bound(self.routine.average, *results, str(warning.remedy.value))


def show(routine: Routine) -> None:
    async def take(drop: Path) -> None:
        await view.measure(workspace.folders_of(workspace.files_in(drop)))

    drop_zone("scans", _("Drop today's scans here"), take, compact=True)
    with panel():
        with box("line"):
            search = text_field(_("Search all days for a sample")).props("debounce=300").style("width: 240px")
            view = _View(routine, search, date_field(_("From")), date_field(_("To")))
            for field in (view.search, view.since, view.until):
                field.on_value_change(update_now)
            quiet_button(_("Today"), action(view.go_to))
            ui.space()
            reading = Reading(routine, "data")
            Live(lambda: reading.options, lambda _options: reading.show(), waiting="")
        Live(view.state, lambda results: _draw(view, results), view.results)
    if sheets := routine.earlier_sheets():
        with folded(_("Results sheets of the earlier version")), box("line"):
            for outcome in sheets:
                ui.link(outcome.folder.name, link("/result", folder=outcome.folder))


def _draw(view: _View, results: pd.DataFrame) -> None:
    reading = Reading(view.routine, "data")
    _rejected(view)
    for warning in view.last_drop.warnings:
        if warning.code == "possible_replicates":
            with notice(shown(warning), "warning"):
                quiet_button(_("Average the replicates"), action(view.average, warning))
        else:
            reading.notice(warning, "warning")
    with box("line"):
        heading(_("Today, {date}", date=view.query()["since"]) if view.is_today else _("Results found"))
        if len(results) <= _MAX_ROWS:
            statuses = collections.Counter(results["status"])
            for status, (text, kind) in _statuses().items():
                if statuses[status]:
                    tag(f"{statuses[status]} {text}", kind)
        else:
            hint(_("The latest {n:,} are shown. The results sheet has all of them.", n=_MAX_ROWS))
        ui.space()
        if len(results):
            address = link("/results.xlsx", product=view.routine.name, **view.query())
            button(_("Download the results sheet"), address, "o_download")
    if len(results):
        # The latest come first, and those that were measured together keep their order.
        _sheet(view, results[-_MAX_ROWS:].sort_values("time", ascending=False, kind="stable"))
        return
    with box("line"):
        hint(_("There are no results yet today.") if view.is_today else _("Nothing matches."))
        for day in lab().results(view.routine.name, last=1)["time"].dt.strftime("%Y-%m-%d"):
            quiet_button(_("Show the last results, of {date}", date=day), action(view.go_to, day, day))


def _rejected(view: _View) -> None:
    """List the files that were rejected."""

    async def remove(path: Path) -> None:
        consequence = _("The copy in the workspace will be deleted. Your original file will be kept.")
        copy = path.relative_to(lab().folder)
        await delete(path.name, consequence, copy, copy.with_name(f"{copy.name}.reason.txt"))

    rejected = lab().rejected(view.routine.name)
    try_again = action(view.measure, list(rejected))
    for path, reason in list(rejected.items())[-_MAX_REJECTED:]:
        with notice(f"{path.name}\n{sentence(reason)}", "error"):
            check = functools.partial(view.routine.require_usable, path)
            Reading(view.routine, "data", try_again, check).remedy(reason)
            icon_button("o_delete", _("Delete {name}", name=path.name), action(remove, path))
    if rejected:
        with box("line"):
            hint(
                shown(
                    cb.Message.plural("{n} file was rejected.", "{n} files were rejected.", n=len(rejected))
                )
            )
            quiet_button(_("Try again"), try_again)


def _statuses() -> dict[str, tuple[str, str]]:
    return {
        "ok": (_("ok"), "good"),
        "out_of_range": (_("out of range"), "doubtful"),
        "ambiguous": (_("ambiguous"), "doubtful"),
        "no_match": (_("no match"), "bad"),
        "outlier": (_("outlier"), "bad"),
        "unreadable": (_("unreadable"), "bad"),
        "withdrawn": (_("withdrawn"), "plain"),
    }


def _sheet(view: _View, results: pd.DataFrame) -> None:
    texts = with_decimals(results)
    titles = list(map(str, results))
    firsts = range(titles.index("n_scans") + 1, titles.index("status"), 4)  # a target has four columns

    def printed(title: str) -> list[str]:
        return ["" if pd.isna(value) else str(value) for value in texts[title]]

    def values(title: str) -> list[Any]:
        return [None if pd.isna(value) else value for value in results[title].tolist()]

    def tagged(title: str, key: str, known: dict[str, tuple[str, str]]) -> Column:
        cells = [known.get(value, ("", "")) for value in results[key]]
        return Column(title, [text for text, _kind in cells], tags=[kind for _text, kind in cells])

    async def open_result(row: int) -> None:
        result = results.iloc[row]
        await entry.show(view.routine, result, {titles[first]: result.iloc[first + 3] for first in firsts})

    times = results["time"].dt.strftime("%Y-%m-%d %H:%M").tolist()
    columns = [
        Column(_("Sample"), printed("sample"), on_press=open_result),
        Column(_("Time"), times, [time[-5:] for time in times] if view.is_today else ()),
        tagged(_("Status"), "status", _statuses()),
    ]
    if results["specification"].any():
        decisions = {
            "pass": (_("pass"), "good"),
            "fail": (_("fail"), "bad"),
            "inconclusive": (_("inconclusive"), "doubtful"),
        }
        columns.append(tagged(_("Specification"), "specification", decisions))
    columns.append(Column(_("Number of scans"), values("n_scans")))
    for first in firsts:
        value, lower, upper, reference = titles[first : first + 4]
        columns.append(Column(value, values(value), printed(value)))
        if any(printed(lower)):  # a class has no interval
            ends = zip(printed(lower), printed(upper), strict=True)
            intervals = [_("{low} to {high}", low=low, high=high) if low else "" for low, high in ends]
            columns.append(Column(_("95% interval"), values(lower), intervals))
        if results[reference].notna().any():
            columns.append(Column(_("Reference"), values(reference)))
    columns.append(Column(_("Reason"), [sentence(reason) for reason in results["reason"]], kind="long"))
    table(columns, _ROWS_PER_PAGE, "results").classes("sheet")
    doubtful = _("Use a result only if its status is ok.") if (results["status"] != "ok").any() else ""
    hint(shown(joined([doubtful, _("Open a sample to type in its reference value, or to correct it.")])))
