"""What a run found, and the files that hold it."""

import json
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from calibrant.evaluation import Evaluation
from calibrant.files import PathLike, csv_bytes, csv_text, refuse_overwriting, write_files
from calibrant.model import Model
from calibrant.modelfile import pack
from calibrant.preparing import excluded_ids
from calibrant.recipe import Recipe
from calibrant.registry import registry
from calibrant.split_checks import SplitChecks
from calibrant.splitting import Division

FILES = ("model.calibrant", "predictions.csv", "recipe.yaml", "result.json")


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Result:
    """A validated calibration. `targets["fat"].metrics` holds one target's figures."""

    recipe: Recipe
    model: Model
    targets: dict[str, Evaluation]
    division: Division
    split_checks: SplitChecks | None
    warnings: list[str]

    @property
    def predictions(self) -> pd.DataFrame:
        """A row for each sample and target, in the data's order.

        `predicted` comes from the final model, so for a calibration row it is a fit; `predicted_cv` is what
        the folds that held that row out made of it.
        """
        table = pd.concat([_predictions(evaluation) for evaluation in self.targets.values()])
        return table.sort_index(kind="stable").reset_index(drop=True)

    def to_dict(self) -> dict[str, Any]:
        """What result.json holds."""
        samples = next(iter(self.targets.values())).data.samples
        return {
            "n_calibration": len(self.division.calibration),
            "n_test": len(self.division.test),
            "test_samples": samples[self.division.test].tolist(),
            "excluded": excluded_ids(self.recipe),
            "split_checks": self.split_checks and self.split_checks.to_dict(),
            "warnings": list(self.warnings),
            "versions": versions(),
            "targets": {name: evaluation.to_dict() for name, evaluation in self.targets.items()},
        }

    def save(self, folder: PathLike) -> None:
        """Write the files of `calibrant run` into a folder."""
        table = self.predictions
        contents = (
            pack(self.model),
            csv_bytes(csv_text(list(table.columns), table.itertuples(index=False))),
            self.recipe.to_yaml().encode(),
            json.dumps(self.to_dict(), indent=1, allow_nan=False).encode(),
        )
        files = {Path(folder) / name: content for name, content in zip(FILES, contents, strict=True)}
        refuse_overwriting(files, self.recipe.inputs)
        write_files(files)

    def __repr__(self) -> str:
        sizes = f"{len(self.division.calibration)} calibration and {len(self.division.test)} test samples"
        return f"<Result for {', '.join(self.targets)}: {sizes}, {len(self.warnings)} warnings>"


def versions() -> dict[str, str]:
    libraries = {
        name: metadata.version(name) for name in ("numpy", "scipy", "numba", "scikit-learn", "xarray")
    }
    plugins = {entry.package: entry.version for entry in registry().entries}
    return plugins | {"python": platform.python_version()} | libraries


def _predictions(evaluation: Evaluation) -> pd.DataFrame:
    parts = [evaluation.calibration, evaluation.test]
    rows = np.concatenate([part.rows for part in parts])
    held_out = pd.Series(evaluation.cv.predicted).groupby(evaluation.cv.rows)
    columns = {
        "sample": evaluation.data.samples[rows],
        "target": evaluation.name,
        "predicted": np.concatenate([part.predicted for part in parts]),
        "set": np.repeat(["calibration", "test"], [len(part) for part in parts]),
        "reference": np.concatenate([part.reference for part in parts]),
        "predicted_cv": held_out.agg(lambda votes: votes.mode()[0])
        if evaluation.data.classes
        else held_out.mean(),
    }
    return pd.DataFrame(columns, index=rows)
