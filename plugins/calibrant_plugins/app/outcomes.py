"""Folders of results, created by the app or from the command line."""

import datetime
import json
from pathlib import Path
from typing import Any

import attrs

import calibrant as cb
from calibrant.diagnostics import metric
from calibrant_plugins.app import stored_report, workspace
from calibrant_plugins.app.datasets import INPUTS, DataSet
from calibrant_plugins.app.jobs import CANCELLED, COMMAND, LOG, MESSAGES, Job

MODEL = "model.calibrant"

_COMMANDS_BY_FILE = {
    MODEL: "run",
    "grid.csv": "grid",
    "comparison.csv": "compare",
    "monitoring.csv": "monitor",
    "scores.csv": "explore",
    "predictions.csv": "validate",
}


def report_in(folder: Path) -> Path | None:
    reports = (folder / name for name in ("report.html", "model-adjustment.html"))
    return next((path for path in reports if path.is_file()), None)


def nested_error(nested: Any) -> str:
    """Format the RMSECV or accuracy of nested cross-validation. An earlier version stored it as text."""
    if isinstance(nested, dict):
        return metric(nested, "rmsecv") or metric(nested, "accuracy_cv")
    return str(nested or "")


@attrs.frozen
class Outcome(workspace.Project):
    """The results folder of a command, which may still be running."""

    @property
    def job(self) -> Job:
        return Job(self.folder)

    @property
    def kind(self) -> str:
        """The name of the command."""
        by_file = (name for file, name in _COMMANDS_BY_FILE.items() if (self.folder / file).exists())
        if not self.job.command:
            return next(by_file, "")
        first, *others = self.job.arguments
        return others[1] if first == "lab" else first

    @property
    def state(self) -> str:
        """`running`, `failed`, `done`, or `stopped` if it was cancelled or the app was closed."""
        if self.job.is_running:
            return "running"
        if self.job.error:
            return "failed"
        return "done" if self.files and not self.job.was_cancelled else "stopped"

    @property
    def files(self) -> list[Path]:
        """The files that the command wrote."""
        given = {
            CANCELLED,
            COMMAND,
            LOG,
            MESSAGES,
            workspace.SETTINGS,
            stored_report.FILE,
            self.input_recipe.name,
        }
        given.update(Path(argument).name for argument in self.job.arguments if argument.endswith(".yaml"))
        return [path for path in workspace.files_in(self.folder, without=INPUTS) if path.name not in given]

    @property
    def inputs(self) -> dict[Path, Path]:
        """Its copies of the data files, by their paths within the data set."""
        folder = self.folder / INPUTS
        return {path.relative_to(folder): path for path in workspace.files_in(folder)}

    @property
    def input_recipe(self) -> Path:
        """The recipe that the app wrote. It is named after the folder, as a comparison shows its name."""
        return self.folder / f"{self.folder.name}.yaml"

    @property
    def recipe(self) -> Path:
        return self.input_recipe if self.input_recipe.is_file() else self.folder / "recipe.yaml"

    @property
    def dataset(self) -> DataSet | None:
        """The data set that it was calibrated on, if that still exists."""
        try:
            return DataSet(workspace.existing(str(self.settings.get("data", "")), workspace.DATA))
        except cb.CalibrantError:
            return None

    @property
    def model(self) -> Path | None:
        return self.folder / MODEL if (self.folder / MODEL).is_file() else None

    @property
    def date(self) -> str:
        mark = self.folder / (COMMAND if self.job.command else "result.json")
        seconds = (mark if mark.exists() else self.folder).stat().st_mtime
        return f"{datetime.datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"

    @property
    def advice(self) -> str | None:
        """The action that the control charts recommend: `adjust`, `transfer` or `recalibrate`."""
        return self._summary().get("action")

    @property
    def nested(self) -> Any:
        """The nested cross-validation statistics of a comparison table, or of the run of its best row."""
        return self._summary().get("nested") or self.settings.get("nested")

    def targets(self) -> dict[str, dict[str, Any]]:
        """The statistics of each target of its model, with `n_samples`."""
        found = self._summary().get("targets", {}) if self.model else {}
        return {
            name: target["metrics"] | {"n_samples": target.get("n_samples", target["n_calibration"])}
            for name, target in found.items()
        }

    def _summary(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / "result.json").read_bytes()))
        except (OSError, ValueError, TypeError):  # the run is unfinished, or another program wrote the file
            return {}


def outcomes() -> list[Outcome]:
    """List the app's runs and any command-line results up to two folders deep, newest first."""
    made = list(workspace.RUNS.glob(f"*/{COMMAND}"))
    found = (
        path for pattern in ("*/result.json", "*/*/result.json") for path in workspace.ROOT.glob(pattern)
    )
    others = [path for path in found if report_in(path.parent) and path.with_name(COMMAND) not in made]
    return [Outcome(folder) for folder in workspace.newest_first([*made, *others])]
