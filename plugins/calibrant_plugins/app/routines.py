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
from calibrant.report import Verdict
from calibrant.samples import ScanFiles, ids_in
from calibrant_plugins.app import words, workspace
from calibrant_plugins.app.jobs import COMMAND
from calibrant_plugins.app.outcomes import Outcome

ACCEPTANCE = {"rmsep": "<=", "sep": "<=", "bias": "<=", "rpd": ">=", "accuracy": ">="}
"""The statistics that can have an acceptance limit, each with the side that is accepted."""

# These options describe the instrument's files, so new scans inherit them from the calibration.
_INHERITED = ("variable", "unit", "axis", "decimal", "quantity", "encoding")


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
    def using(cls, model: cb.Model) -> "Routine | None":
        """Find the product whose present model this is."""
        names = (name for name, product in lab().products.items() if product.model_sha256 == model.sha256)
        return next(map(cls.named, names), None)

    @classmethod
    def new(cls, name: str, model: cb.Model, reason: str = "", **options: Any) -> "Routine":
        """Add a product. It inherits the reading options that the model was calibrated with."""
        if name.casefold() in map(str.casefold, lab().products):
            raise cb.CalibrantError(
                "there already is a product named {name}", code="product_exists", name=name
            )
        source = cb.Source.from_plain(parse_yaml(model.provenance.recipe or "{}").get("data") or ())
        inherited = {key: value for key, value in source.options.items() if key in _INHERITED}
        lab().add_product(name, model, reason=reason, **inherited | options)
        return cls.named(name)

    @property
    def product(self) -> Any:
        """Its present settings in the laboratory."""
        return lab().products[self.name]

    def examples(self, key: str) -> list[Path]:
        """The scans that were rejected, or else those that were stored last."""
        if key != "data":
            return []
        days = sorted(Path("scans", self.name).glob("*/"))
        rejected = [path.relative_to(lab().folder) for path in lab().rejected(self.name)]
        return rejected or (workspace.files_in(days[-1]) if days else [])

    def require_usable(self, path: Path, options: dict[str, Any]) -> None:
        """Options apply to all later files, so one bad file must not change them in vain."""
        with cb.collect_warnings():
            scans = ScanFiles.read(lab().model(self.name), path, **options).scans
        if all(scan.problem for scan in scans):
            raise cb.CalibrantError(
                "nothing was changed, because the file cannot be used with that setting either: {problem}",
                code="still_unusable",
                problem=cb.Message.of(scans[0].problem).with_places(()),
            )

    def drift(self) -> Verdict:
        """The conclusion of the control charts of its latest results."""
        return _drift(lab(), self.name, lab().last_change)

    def reading_options(self, key: str) -> dict[str, Any]:
        return dict(self.product.options) if key == "data" else super().reading_options(key)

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

    def check(self, command: str, since: str = "", until: str = "") -> Outcome:
        """Start `monitor`, `adjust`, `validate` or `suggest`."""
        name = f"{command}-{datetime.date.today()}"
        outcome = Outcome(workspace.new_folder(self.folder / "checks", name))
        out = outcome.folder / ("to-the-laboratory.csv" if command == "suggest" else "")
        options = [f"--{name}={date}" for name, date in (("since", since), ("until", until)) if date]
        if command == "validate":
            options += [f"--accept={criterion}" for criterion in self.criteria()]
        flag = "--report" if command == "adjust" else "--out"
        outcome.job.start("lab", ".", command, flag, out, *options, *words.as_option(), "--", self.name)
        return outcome

    def criteria(self) -> list[str]:
        """The acceptance limits of its validations."""
        return [
            f"{target}:{statistic}{ACCEPTANCE[statistic]}{limit}"
            for target, limits in self.settings.get("acceptance", {}).items()
            for statistic, limit in limits.items()
            if target in self.product.decimals
        ]


@functools.lru_cache(64)
def _drift(laboratory: "cb.Lab", product: str, _last_change: int) -> Verdict:
    try:
        with cb.collect_warnings():
            return next(part for part in laboratory.monitor(product).overview if isinstance(part, Verdict))
    except cb.CalibrantError as error:
        return Verdict(error.message)


def routines() -> list[Routine]:
    return [Routine.named(name) for name in sorted(lab().products, key=str.casefold)]
