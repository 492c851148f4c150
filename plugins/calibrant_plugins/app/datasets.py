"""A data set: the files that were dropped, and the user's corrections and exclusions."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs
import numpy as np

import calibrant as cb
from calibrant.catalogue import rows_named
from calibrant.io import as_labels
from calibrant.samples import distinct_ids
from calibrant_plugins.app import workspace
from calibrant_plugins.app.contents import Contents, Edit, contents_of

INPUTS = Path("inputs")  # a run's own copy of its data set
ID = "sample"  # the column of sample ids in an edit

_MAX_TABLES_TRIED = 10  # how many files without spectra are tried as tables of reference values


@attrs.frozen(eq=False)
class Exclusion:
    """`key` identifies it in the settings, `name` is what its scan was called, and `rows` marks that scan."""

    key: str
    name: str
    reason: str
    rows: cb.Mask


@attrs.frozen
class DataSet(workspace.Project):
    @classmethod
    def new(cls, name: str) -> "DataSet":
        folder = workspace.new_folder(workspace.DATA, name)
        workspace.change(folder)
        return cls(folder)

    @classmethod
    def of(cls, spectra: cb.Spectra, name: str) -> "DataSet":
        """Make a data set of spectra in memory."""
        dataset = cls.new(name)
        dataset.spectra_folder.mkdir()
        spectra.to_csv(dataset.spectra_folder / f"{dataset.name}.csv")
        workspace.change(
            dataset.folder, data={"unit": spectra.axis.unit, "quantity": spectra.quantity.option}
        )
        return dataset

    @property
    def spectra_folder(self) -> Path:
        return self.folder / "spectra"

    @property
    def laboratory_folder(self) -> Path:
        return self.folder / "laboratory"

    def examples(self, key: str) -> list[Path]:
        return workspace.files_in(self.spectra_folder if key == "data" else self.laboratory_folder)

    def move_reference_tables(self) -> None:
        """Move any table of reference values that was dropped with the scans to its own folder."""
        contents = self.contents()
        others = [path for path in (*contents.skipped, *contents.problems) if self.is_among_spectra(path)]
        for path in others[:_MAX_TABLES_TRIED] if contents.spectra else ():
            if _has_values_for(contents.spectra, path):
                self.use_as_table(path)

    def is_among_spectra(self, path: Path) -> bool:
        return path.is_relative_to(self.spectra_folder)

    def use_as_table(self, path: Path) -> None:
        self.laboratory_folder.mkdir(exist_ok=True)
        path.replace(workspace.free_name(self.laboratory_folder / path.name))

    def stamp(self) -> tuple[Any, ...]:
        """Return everything that `contents` depends on."""
        settings = self.settings
        folders = (self.spectra_folder, self.laboratory_folder)
        files = [workspace.stamp(workspace.files_in(folder)) for folder in folders]
        options = (cb.Source.from_plain(settings.get(key, {})) for key in ("data", "references"))
        return *files, *options, self.edits

    def contents(self) -> Contents:
        return contents_of(*self.stamp())

    def exclusions(self, contents: Contents) -> list[Exclusion]:
        """List the exclusions with their present rows. Those of a workspace of format 1 are by name."""
        settings = self.settings
        spectra, digests = contents.spectra, np.array(contents.digests)
        if spectra is None:
            return []
        by_name = [
            Exclusion(str(name), str(name), str(reason), rows_named(str(name), spectra))
            for name, reason in settings.get("exclude", {}).items()
        ]
        by_scan = [
            Exclusion(digest, str(scan["name"]), str(scan["reason"]), digests == digest)
            for digest, scan in settings.get("excluded_scans", {}).items()
        ]
        return [*by_name, *by_scan]

    def exclude(self, contents: Contents, rows: Iterable[int], reason: str) -> None:
        """Exclude these rows of the `contents`, which may have been read before the last change."""
        assert contents.spectra is not None
        names = scan_names(contents.spectra)
        scans = {contents.digests[row]: {"name": str(names[row]), "reason": reason} for row in rows}
        workspace.change(self.folder, excluded_scans=self.settings.get("excluded_scans", {}) | scans)

    def restore(self, exclusions: Iterable[Exclusion]) -> None:
        keys = {exclusion.key for exclusion in exclusions}
        for setting in ("exclude", "excluded_scans"):
            rest = {
                key: value for key, value in self.settings.get(setting, {}).items() if str(key) not in keys
            }
            workspace.change(self.folder, **{setting: rest or None})

    @property
    def edits(self) -> tuple[Edit, ...]:
        return tuple(Edit(*map(str, edit)) for edit in self.settings.get("edits", ()))

    def edit(self, contents: Contents, changes: Iterable[tuple[int, str, str]]) -> None:
        """Change cells of the sample table. Each is given by its row, its column and its new text."""
        spectra = contents.spectra
        assert spectra is not None
        columns = {name: as_labels(values) for name, values in spectra.properties.items()}
        edits = {edit[:2]: edit for edit in self.edits}
        for row, column, new in changes:
            key = contents.digests[row], column
            old = str(columns[column][row]) if column in columns else ""
            if key in edits and edits[key].new == old:  # the cell shows an earlier edit
                old = edits[key].old
            edits[key] = Edit(*key, old, new)
        self.keep_edits(edit for edit in edits.values() if edit.old != edit.new)

    def keep_edits(self, edits: Iterable[Edit]) -> None:
        workspace.change(self.folder, edits=[list(edit) for edit in edits] or None)

    def kept_rows(self, contents: Contents) -> cb.Ints:
        is_excluded = np.zeros(len(contents.digests), dtype=bool)
        for exclusion in self.exclusions(contents):
            is_excluded |= exclusion.rows
        return np.flatnonzero(~is_excluded)

    def kept(self, spectra: cb.Spectra) -> cb.Spectra:
        """Return the data set's spectra without the excluded scans."""
        contents = self.contents()
        rows = self.kept_rows(contents)
        is_current = len(spectra) == len(contents.digests)  # if not, the page is about to be redrawn
        return spectra.isel(sample=rows) if is_current and len(rows) < len(spectra) else spectra

    def recipe_keys(self) -> dict[str, Any]:
        """Return the keys that a recipe in a run's folder needs to read exactly these spectra."""
        contents = self.contents()
        settings = self.settings
        if contents.spectra is None:
            raise cb.CalibrantError("there are no spectra to work with", code="no_spectra")
        keys: dict[str, Any] = {}
        for key, paths in (("data", contents.sources), ("references", contents.tables)):
            if paths:
                inputs = [(INPUTS / path.relative_to(self.folder)).as_posix() for path in paths]
                keys[key] = cb.Source.from_plain({"path": inputs, **settings.get(key, {})}).to_plain()
        keys |= {key: settings[key] for key in ("group", "batch") if key in settings}
        if corrections := contents.corrections(self.edits):
            keys["corrections"] = corrections
        excluded = {
            _name_of_row(contents.spectra, row): exclusion.reason
            for exclusion in self.exclusions(contents)
            for row in np.flatnonzero(exclusion.rows).tolist()
        }
        return keys | ({"exclude": excluded} if excluded else {})

    def files(self) -> dict[Path, Path]:
        """Its files of spectra and reference values, by their paths within it."""
        paths = [*workspace.files_in(self.spectra_folder), *workspace.files_in(self.laboratory_folder)]
        return {path.relative_to(self.folder): path for path in paths}


def scan_names(spectra: cb.Spectra) -> cb.Texts:
    """With an `id_pattern`, the names of the scans are in a column."""
    has_pattern = "id_pattern" in spectra.data.attrs and "scan" in spectra.properties
    return spectra.properties["scan"].astype(str) if has_pattern else spectra.samples


def _name_of_row(spectra: cb.Spectra, row: int) -> str:
    """The name that means only this row under a recipe's `exclude`."""
    name = str(scan_names(spectra)[row])
    if np.flatnonzero(rows_named(name, spectra)).tolist() == [row]:
        return name
    return distinct_ids(spectra.samples)[row]


def datasets() -> list[DataSet]:
    """List the data sets, with the most recently changed first."""
    return [
        DataSet(folder) for folder in workspace.newest_first(workspace.DATA.glob(f"*/{workspace.SETTINGS}"))
    ]


def _has_values_for(spectra: Any, table: Path) -> bool:
    try:
        with cb.collect_warnings():
            return len(cb.read(spectra, references=table).properties) > len(spectra.properties)
    except cb.CalibrantError:
        return False
