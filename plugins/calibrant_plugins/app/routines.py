"""The products of the workspace's laboratory, and the checks that the app runs on them."""

import datetime
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import pandas as pd

import calibrant as cb
from calibrant.catalogue import parse_yaml
from calibrant.io import natural_order, unknown
from calibrant.samples import ids_in
from calibrant_plugins.app import words, workspace
from calibrant_plugins.app.jobs import COMMAND
from calibrant_plugins.app.outcomes import Outcome

# These options describe the instrument's files, so new scans inherit them from the calibration.
_INHERITED = ("variable", "unit", "axis", "decimal", "quantity", "encoding")
_OUTPUTS = {"adjust": "model-adjustment.html", "suggest": "to-the-laboratory.csv"}


@functools.cache
def _lab_in(folder: Path) -> "cb.Lab":
    return cb.Lab(folder)


def lab() -> "cb.Lab":
    """The workspace is a laboratory."""
    return _lab_in(Path.cwd())


@attrs.frozen
class Routine(workspace.Project):
    """A product. Its folder holds only the reports of its checks and the app's own settings."""

    @classmethod
    def named(cls, name: str) -> "Routine":
        if name not in lab().products:
            raise unknown(cb.Message("product"), name, lab().products)
        folder = workspace.inside(name, workspace.ROUTINE)
        folder.mkdir(parents=True, exist_ok=True)
        return cls(folder)

    @classmethod
    def of(cls, model_file: Path, name: str) -> "Routine":
        """Find the product that uses this model, or add one."""
        model = cb.load(model_file)
        for routine in routines():
            if lab().products[routine.name].model_sha256 == model.sha256:
                return routine
        routine = cls(workspace.new_folder(workspace.ROUTINE, name))
        source = cb.Source.from_plain(parse_yaml(model.provenance.recipe or "{}").get("data") or ())
        inherited = {key: value for key, value in source.options.items() if key in _INHERITED}
        lab().add_product(routine.name, model, **inherited)
        workspace.change(routine.folder, nested=workspace.settings_of(model_file.parent).get("nested"))
        return routine

    def reading_options(self, key: str) -> dict[str, Any]:
        return lab().products[self.name].options if key == "data" else super().reading_options(key)

    def set_reading_options(self, key: str, options: dict[str, Any]) -> None:
        """The options for scans belong to the product."""
        if key != "data":
            super().set_reading_options(key, options)
            return
        changes: dict[str, Any] = dict.fromkeys(self.reading_options(key)) | options
        lab().add_product(self.name, **changes)

    def measure(self, paths: Sequence[Path]) -> tuple[pd.DataFrame | None, list[cb.Message]]:
        """Return the new results, if any file could be used, and the warnings."""
        with cb.collect_warnings() as warnings:
            try:
                results = lab().measure(self.name, paths)
            except cb.CalibrantError as error:
                if error.code != "nothing_predicted" or not lab().rejected(self.name):
                    raise
                results = None
        # The page lists the files that were rejected.
        return results, [warning for warning in warnings if warning.code != "file_rejected"]

    def average(self, result_ids: Sequence[int], samples: Sequence[str], pattern: str) -> None:
        """Combine these results by the sample id within their names. Later scans are not affected."""
        stems = ids_in(samples, pattern)
        for stem in dict.fromkeys(filter(None, stems)):
            named = zip(result_ids, samples, stems, strict=True)
            replicates = [result_id for result_id, *names in named if stem in names]
            if len(replicates) > 1:
                lab().combine(replicates, cb.Message("replicate scans"), sample=stem)

    def earlier_sheets(self) -> list[Outcome]:
        """The results sheets of a workspace of format 1, newest first."""
        folders = sorted(self.folder.glob("results/*/"), key=natural_order, reverse=True)
        return [Outcome(folder) for folder in folders]

    def checks(self) -> list[Outcome]:
        return [Outcome(folder) for folder in workspace.newest_first(self.folder.glob(f"checks/*/{COMMAND}"))]

    def check(self, command: str, since: str = "") -> Outcome:
        """Start `monitor`, `adjust`, `validate` or `suggest`."""
        name = f"{command}-{datetime.date.today()}"
        outcome = Outcome(workspace.new_folder(self.folder / "checks", name))
        out: list[str | Path] = [
            "--report" if command == "adjust" else "--out",
            outcome.folder / _OUTPUTS.get(command, ""),
        ]
        span = ["--since", since] if since else []
        outcome.job.start("lab", ".", command, *out, *span, *words.as_option(), "--", self.name)
        return outcome


def routines() -> list[Routine]:
    return [Routine.named(name) for name in reversed(lab().products)]
