"""Uploading files, and listing them with their problems."""

import shutil
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from nicegui import app, run, ui

import calibrant as cb
from calibrant.messages import joined
from calibrant_plugins.app import workspace
from calibrant_plugins.app.jobs import running
from calibrant_plugins.app.pages.live import action
from calibrant_plugins.app.pages.tables import Column, table
from calibrant_plugins.app.pages.widgets import (
    box,
    button,
    confirmed,
    dialog,
    folded,
    hint,
    icon_button,
    notice,
    plain_button,
    quiet_button,
    sentence,
)
from calibrant_plugins.app.routes import MAX_FILES, MAX_UPLOAD, link
from calibrant_plugins.app.words import _, shown

_MAX_LISTED = 4
_MAX_PROBLEMS = 6
_MAX_REFUSALS = 5  # how many rejected files a message names


def listen_for_drops() -> None:
    """Call this while a page is built. A listener that is added later can miss the first drop."""
    app.storage.client["zones"] = {}
    ui.on("dropped", lambda event: action(_dropped, **event.args)())


def drop_zone(
    name: str, text: str, take: Callable[[Path], Any], *, compact: bool = False, folders: bool = True
) -> None:
    """Draw an upload area. When all files have arrived, `take` is awaited with their temporary folder.

    Do not draw it in a part that is redrawn, as a drop at that moment would be lost.
    """
    app.storage.client["zones"][name] = take
    limits = f"data-zone={name} data-max-bytes={MAX_UPLOAD} data-max-files={MAX_FILES}"
    with box("drop compact" if compact else "drop").props(limits):
        ui.icon("o_upload_file")
        ui.label(text).classes("words " + ("soft small" if compact else "strong"))
        choose = quiet_button if compact else plain_button
        with box("line"):
            choose(_("Choose files")).props("data-picks=files")
            box("files", "input").props("type=file multiple")
            if folders:
                choose(_("Choose a folder")).props("data-picks=folder")
                box("folder", "input").props("type=file webkitdirectory")
        if not compact:
            hint(
                _(
                    "Each file may be up to {size} GB. Your data stays on this computer.",
                    size=MAX_UPLOAD // 10**9,
                )
            )
        box(tag="progress")


async def _dropped(zone: str, drop: str, refused: list[list[str]], n_refused: int) -> None:
    folder = workspace.inside(drop, workspace.INCOMING)
    refusals = _refusals(refused, n_refused)
    try:
        if not workspace.files_in(folder):
            raise cb.CalibrantError(refusals or cb.Message("No files were found.", code="no_files"))
        # Ask first, because importing the other files may open another page.
        question = shown(joined([refusals, _("Continue with the other files?")]))
        if not refused or await confirmed(_("Some files could not be added"), question, _("Continue")):
            await app.storage.client["zones"][zone](folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _refusals(refused: list[list[str]], count: int) -> str:
    reasons = {
        "too_large": _("the file is larger than the limit of {size} GB", size=MAX_UPLOAD // 10**9),
        "too_many": _("at most {n:,} files can be added at once", n=MAX_FILES),
    }
    lines = [
        _("{file}: {reason}.", file=name or _("Nothing was added"), reason=reasons.get(why, why))
        for name, why in refused[:_MAX_REFUSALS]
    ]
    if count > _MAX_REFUSALS:
        lines.append(_("And {n} more.", n=count - _MAX_REFUSALS))
    return joined(lines)


async def take_into(folder: Path, drop: Path, tables: Path | None = None) -> None:
    """Move dropped files into a folder. Ask the user before replacing a file with the same name."""
    workspace.existing(folder.parent.as_posix())  # another tab may have deleted the data set
    places = await run.io_bound(workspace.places_for, drop, folder, tables)
    if clashes := await run.io_bound(workspace.clashes, places):
        names = cb.listing([path.name for path in clashes], 5)
        with dialog(_("Replace the existing files?")) as asking:
            ui.label(_("Different files with these names already exist: {names}.", names=names))
            hint(_("Replace them only if the new files contain all the data that you still need."))
            with box("line answers"):
                plain_button(_("Cancel"), asking.close)
                plain_button(_("Replace"), lambda: asking.submit("replace"))
                button(_("Keep both"), lambda: asking.submit("both"))
        answer = await asking
        if not answer:
            return
        if answer == "both":
            places = await run.io_bound(workspace.keeping_both, places)
    await run.io_bound(workspace.move, places)


async def delete(name: str, consequence: str, *paths: Path) -> bool:
    """Delete these paths if the user confirms, and cancel any job that runs within them."""
    if not await confirmed(_("Delete {name}?", name=name), consequence, _("Delete")):
        return False
    for path in (workspace.inside(given.as_posix()) for given in paths):
        for job in running():
            if job.folder.is_relative_to(path):
                job.cancel()
        if path.is_dir():
            await run.io_bound(shutil.rmtree, path)
        else:
            path.unlink(missing_ok=True)
    return True


def file_list(
    folder: Path,
    problems: Mapping[Path, str] | None = None,
    skipped: Collection[Path] = (),
    remedy: Callable[[Path, str], None] = lambda path, message: None,
) -> None:
    """List a folder's files, with problems first. `remedy` adds the buttons for a file's message."""

    async def delete_one(path: Path) -> None:
        await delete(
            path.name, _("The copy in the workspace will be deleted. Your original file will be kept."), path
        )

    def buttons(path: Path) -> None:
        if path in remarks:
            remedy(path, remarks[path])
        icon_button("o_delete", _("Delete {name}", name=path.name), action(delete_one, path))

    files = workspace.files_in(folder)
    problems = problems or {}
    remarks = {path: _("contains no spectra") for path in skipped}
    remarks |= {path: cb.Message.of(message).without_place(path) for path, message in problems.items()}
    bad = [path for path in files if path in problems][:_MAX_PROBLEMS]
    others = sorted((path for path in files if path not in bad), key=lambda path: path not in remarks)
    # If there are many files, only those with a remark are shown outside the collapsed list.
    few = others if len(others) <= _MAX_LISTED else [path for path in others if path in remarks][:_MAX_LISTED]
    rest = others[len(few) :]
    for path in bad:
        with notice(f"{_name(path, folder)}\n{sentence(remarks[path])}", "error"):
            buttons(path)
    with box("stack rows").set_visibility(bool(few)):
        for path in few:
            with box("line").style("padding: 1px 0"):
                ui.link(_name(path, folder), link("/download", path=path)).classes("grow")
                hint(shown(remarks.get(path, "")))
                buttons(path)
    if rest:
        with folded(shown(cb.Message.plural("{n:,} file", "{n:,} files", n=len(rest)))):
            names = [_name(path, folder) for path in rest]
            labels = list(map(_("Delete {name}", name="{}").format, names))
            columns = [
                Column(_("File"), names),
                Column("", [shown(remarks.get(path, "")) for path in rest], kind="long"),
                Column("", labels=labels, icon="o_delete", on_press=lambda row: delete_one(rest[row])),
            ]
            table(columns, 8)
            with box("line"):
                quiet_button(_("Download all"), link("/download", path=folder), "o_download")


def _name(path: Path, folder: Path) -> str:
    return path.relative_to(folder).as_posix()
