"""A data set: the files that were dropped, and the user's corrections and exclusions."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

import calibrant as cb
from calibrant.catalogue import rows_named
from calibrant_plugins.app import workspace
from calibrant_plugins.app.contents import Contents, contents_of

_MAX_TABLES_TRIED = 10  # how many files without spectra are tried as tables of reference values


@attrs.frozen
class DataSet(workspace.Project):
    @classmethod
    def new(cls, name: str) -> "DataSet":
        folder = workspace.new_folder(workspace.DATA, name)
        workspace.change(folder)
        return cls(folder)

    @property
    def spectra_folder(self) -> Path:
        return self.folder / "spectra"

    @property
    def laboratory_folder(self) -> Path:
        return self.folder / "laboratory"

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
        return *files, *(cb.Source.from_plain(settings.get(key, {})) for key in ("data", "references"))

    def contents(self) -> Contents:
        return contents_of(*self.stamp())

    def exclusions(self) -> dict[str, str]:
        """Return the reason for each excluded id."""
        return {str(name): str(reason) for name, reason in self.settings.get("exclude", {}).items()}

    def kept(self, spectra: cb.Spectra) -> cb.Spectra:
        """Return the spectra without the excluded samples."""
        named = [rows_named(name, spectra) for name in self.exclusions()]
        return spectra.isel(sample=~np.any(named, axis=0)) if np.any(named) else spectra

    def recipe_keys(self) -> dict[str, Any]:
        """Return the keys that a recipe in a run's folder needs to read exactly these spectra."""
        contents = self.contents()
        settings = self.settings
        if contents.spectra is None:
            raise cb.CalibrantError("there are no spectra to work with", code="no_spectra")
        keys: dict[str, Any] = {}
        for key, paths in (("data", contents.sources), ("references", contents.tables)):
            if paths:
                given = {"path": [f"../../{path.as_posix()}" for path in paths], **settings.get(key, {})}
                keys[key] = cb.Source.from_plain(given).to_plain()
        if "group" in settings:
            keys["group"] = settings["group"]
        spectra = contents.spectra
        reasons = self.exclusions()
        present = {name: reasons[name] for name in reasons if rows_named(name, spectra).any()}
        if present:
            keys["exclude"] = present
        return keys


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
