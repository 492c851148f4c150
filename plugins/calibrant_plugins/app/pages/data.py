"""The screen for data: the files, what was read from them, and what had to be guessed."""

import functools
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from nicegui import run, ui

import calibrant as cb
from calibrant.io import as_numbers, is_hidden, natural_order
from calibrant.messages import joined
from calibrant_plugins.app import workspace
from calibrant_plugins.app.calibrating import possible_targets
from calibrant_plugins.app.contents import Contents
from calibrant_plugins.app.datasets import DataSet, datasets, scan_names
from calibrant_plugins.app.outcomes import report_in
from calibrant_plugins.app.pages import samples
from calibrant_plugins.app.pages.files import delete, drop_zone, file_list, take_into
from calibrant_plugins.app.pages.frame import frame
from calibrant_plugins.app.pages.live import Live, action
from calibrant_plugins.app.pages.reading import Reading
from calibrant_plugins.app.pages.widgets import (
    box,
    button,
    folded,
    heading,
    hint,
    menu_link,
    notice,
    panel,
    plain_button,
    quiet_button,
    rename,
    sentence,
    title_line,
)
from calibrant_plugins.app.routes import link
from calibrant_plugins.app.routines import lab
from calibrant_plugins.app.words import _, shown

_TABLES = (".csv", ".txt", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
_last_shown = ""


def page(data: str = "", new: bool = False) -> None:
    name = "" if new else in_view(data)
    with frame("/", name):
        dataset = named(name)
        if dataset is None:
            _welcome()
        else:
            Live(lambda: workspace.existing(dataset.folder.as_posix()), lambda _folder: _Screen(dataset))


class _Screen:
    """The drop zones stay in place while everything around them follows the files."""

    def __init__(self, dataset: DataSet) -> None:
        self.dataset = dataset
        self.head = box("stack")
        with box("columns even"):
            with panel():
                self.spectra = box("stack").style("gap: 12px")
                take = functools.partial(take_into, dataset.spectra_folder, tables=dataset.laboratory_folder)
                drop_zone("spectra", _("Drop more spectra here"), take, compact=True)
            with panel():
                self.references = box("stack").style("gap: 12px")
                take = functools.partial(take_into, dataset.laboratory_folder)
                drop_zone(
                    "laboratory", _("Drop a table or a workbook here"), take, compact=True, folders=False
                )
        with self.head, title_line(dataset.title):
            pass
        self.live = Live(
            lambda: (dataset.stamp(), dataset.title), self._draw, self._read, _("Reading the files…")
        )

    def _read(self) -> Contents:
        self.dataset.move_reference_tables()
        self.live.mark_as_drawn()  # or a table that was moved would have the page drawn twice
        return self.dataset.contents()

    def _draw(self, contents: Contents) -> None:
        dataset, spectra, reading = self.dataset, contents.spectra, Reading(self.dataset, "data")
        with self.head.clear():
            _title(dataset, spectra)
            if contents.error:
                reading.notice(contents.error, "error")
        with self.spectra.clear():
            _spectra_files(dataset, contents)
        with self.references.clear():
            _reference_files(dataset, contents)
        for warning in contents.warnings:
            if warning.code != "values_corrected":  # the sample table lists them
                reading.notice(warning, "warning")
                _full_list(warning)
        if spectra:
            _later_failures(dataset, contents, spectra, reading)
            samples.show(dataset, contents, lambda: _guesses(reading, spectra))


def in_view(name: str) -> str:
    """Return the name, or if it is empty that of the data set that was last shown or last changed."""
    global _last_shown
    known = [dataset.name for dataset in datasets()]
    _last_shown = name or (_last_shown if _last_shown in known else next(iter(known), ""))
    return _last_shown


def named(name: str) -> DataSet | None:
    return (
        DataSet(workspace.existing(f"{name}/{workspace.SETTINGS}", workspace.DATA).parent) if name else None
    )


def stamp_of(dataset: DataSet) -> tuple[Any, ...]:
    workspace.existing(dataset.folder.as_posix())  # raises an error if another tab has deleted it
    return dataset.stamp()


def _welcome() -> None:
    with box("stack narrow"):
        with box("stack tight"):
            heading(_("Start with your spectra"), 1)
            text = _(
                "Add a table, a workbook, or a folder of instrument files. You can add the reference values "
                "afterwards."
            )
            ui.label(text).classes("soft")
        with panel():
            drop_zone("new", _("Drop spectra here"), _start_with)
        with panel(), box("line"):
            with box("grow"):
                heading(_("No data yet?"), 3)
                hint(_("215 near-infrared spectra of meat, with fat, water and protein (Tecator AB)."))
            plain_button(_("Try the example"), action(_start_with_example))
        if loose := _loose_files():
            with panel(_("Already in the workspace")), box("stack rows"):
                for path in loose:
                    with box("line"):
                        ui.label(f"{path.name}/" if path.is_dir() else path.name).classes("grow")
                        quiet_button(_("Use as spectra"), action(_start_with_copy, path))


def _loose_files() -> list[Path]:
    """List the files and folders that the user has put in the workspace without the app."""
    ours = (workspace.DATA, workspace.RUNS, workspace.ROUTINE, *_of_the_laboratory())
    paths = [path for path in workspace.ROOT.iterdir() if not (is_hidden(path) or path.is_symlink())]
    others = (".yaml", ".calibrant", ".html", ".md", ".py", ".png", ".pdf", ".docx", ".log")
    found = [path for path in paths if path not in ours and path.suffix not in others and not report_in(path)]
    return sorted(found, key=natural_order)[:12]


def _of_the_laboratory() -> list[Path]:
    """A user's own folder may have the same name as one of the laboratory's, so its content decides."""
    products = set(lab().products)
    by_product = map(Path, ("scans", "references", "rejected", "inbox"))
    return [
        *workspace.ROOT.glob("laboratory.sqlite*"),
        *map(Path, ("models", "outbox", "reports")),
        *(folder for folder in by_product if products.intersection(path.name for path in folder.glob("*/"))),
    ]


async def _start_with(drop: Path) -> None:
    tops = sorted(drop.iterdir(), key=natural_order)
    dataset = DataSet.new(tops[0].stem if len(tops) <= 2 else "spectra")
    await run.io_bound(workspace.move_in, drop, dataset.spectra_folder)
    ui.navigate.to(link("/", data=dataset.name))


async def _start_with_copy(path: Path) -> None:
    drop = workspace.new_folder(workspace.INCOMING, "copy")
    for file in workspace.files_in(path) if path.is_dir() else [path]:
        (drop / file).parent.mkdir(parents=True, exist_ok=True)
        await run.io_bound(shutil.copyfile, file, drop / file)
    if not any(drop.iterdir()):
        raise cb.CalibrantError("No files were found.", code="no_files")
    await _start_with(drop)


async def _start_with_example() -> None:
    dataset = await run.io_bound(lambda: DataSet.of(cb.read("tecator"), "tecator"))
    workspace.change(dataset.folder, target=["fat"])
    ui.navigate.to(link("/", data=dataset.name))


def _title(dataset: DataSet, spectra: cb.Spectra | None) -> None:
    facts = [cb.Message.plural("{n:,} scan", "{n:,} scans", n=len(spectra)), spectra.axis] if spectra else []
    with title_line(dataset.title, shown(joined(facts, " · ")) or _("No spectra have been read yet.")):
        _menu(dataset)
        if spectra and possible_targets(spectra):
            address = link("/calibrate", data=dataset.name)
            button(_("Next: calibrate"), address).props("icon-right=arrow_forward")


def _full_list(warning: cb.Message) -> None:
    """A warning names only the first few samples."""
    names = warning.parameters.get("all_samples")
    if names and names != warning.parameters["samples"]:
        with folded(_("All {n} samples", n=warning.parameters["n"])):
            ui.label(names)


def _later_failures(dataset: DataSet, contents: Contents, spectra: cb.Spectra, reading: Reading) -> None:
    """Show what would stop a run, each with a button that fixes it."""

    def load() -> tuple[list[int], list[cb.Message]]:
        rows = dataset.kept_rows(contents)
        incomplete = rows[~np.isfinite(np.asarray(spectra)[rows]).all(axis=1)]
        return incomplete.tolist(), list(_missing_codes(spectra.isel(sample=rows))) if rows.size else []

    def draw(found: tuple[list[int], list[cb.Message]]) -> None:
        rows, problems = found
        if rows:
            names = cb.listing(scan_names(spectra)[rows], 6)
            with notice(_("These scans have missing values: {scans}.", scans=names), "error"):
                quiet_button(_("Exclude them"), action(dataset.exclude, contents, rows, _("missing values")))
        for problem in problems:
            reading.notice(problem, "error")

    Live(lambda: [dataset.settings.get(key) for key in ("exclude", "excluded_scans")], draw, load, waiting="")


def _missing_codes(spectra: cb.Spectra) -> Iterator[cb.Message]:
    """Find the values that seem to mean "not measured", such as n.d. or -999."""
    for name, column in possible_targets(spectra).items():
        if np.isfinite(as_numbers(column)).any():
            try:
                with cb.collect_warnings():
                    spectra.to_data(name)
            except cb.CalibrantError as error:
                if error.remedy and error.remedy.option == "missing":
                    yield error.message


def _menu(dataset: DataSet) -> None:
    async def delete_all() -> None:
        consequence = _(
            "The files of this data set and its list of excluded samples will be deleted. Runs and models "
            "will be kept."
        )
        if await delete(dataset.title, consequence, dataset.folder):
            ui.navigate.to("/")

    with plain_button(_("Data sets")).props("icon-right=expand_more"), ui.menu():
        for other in datasets():
            menu_link(other.title, link("/", data=other.name))
        ui.separator()
        menu_link(_("New data set"), link("/", new=1))
        ui.menu_item(_("Rename this data set"), action(rename, dataset))
        menu_link(_("Download this data set"), link("/download", path=dataset.folder))
        ui.menu_item(_("Delete this data set"), action(delete_all))


def _spectra_files(dataset: DataSet, contents: Contents) -> None:
    def remedy(path: Path, message: str) -> None:
        has_no_spectra = path in contents.skipped or cb.Message.of(message).code == "no_spectra"
        if path.suffix.lower() in _TABLES and has_no_spectra:
            quiet_button(_("Use as reference values"), action(dataset.use_as_table, path))
        reading.remedy(message)

    reading = Reading(dataset, "data")
    with box("line"):
        heading(_("Spectra")).classes("grow").style("flex-basis: 100px")
        reading.show()
    file_list(dataset.spectra_folder, contents.problems, contents.skipped, remedy)


def _reference_files(dataset: DataSet, contents: Contents) -> None:
    reading = Reading(dataset, "references")
    folder = dataset.laboratory_folder
    columns = list(possible_targets(contents.spectra)) if contents.spectra else []
    with box("line"):
        heading(_("Reference values")).classes("grow").style("flex-basis: 150px")
        if workspace.files_in(folder):
            reading.show()
    file_list(folder, contents.problems, (), lambda path, message: reading.remedy(message))
    if columns and not contents.tables:
        ui.label(_("Found in the files of spectra: {names}.", names=cb.listing(columns, 8)))
    elif contents.spectra and not contents.tables:
        notice(_("Next, add a table with a column of sample ids and a column for each target."))


def _guesses(reading: Reading, spectra: cb.Spectra) -> None:
    """List the guesses. A button beside each one replaces the name of the option that overrides it."""
    for guess in spectra.guesses[:12]:
        with box("line top"):
            ui.label(sentence(guess.parameters.get("guess", guess))).classes("grow")
            reading.remedy(guess)
