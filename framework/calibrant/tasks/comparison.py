"""Recipes side by side: their figures, and the files that they are saved in."""

import functools
import json
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from calibrant.base.arrays import Floats, Ints
from calibrant.base.files import PathLike, csv_bytes, csv_text
from calibrant.base.manual import brief
from calibrant.base.markup import facts_html
from calibrant.base.writing import refuse_overwriting, write_files
from calibrant.chains.origin import data_hash, versions
from calibrant.recipes.recipe import Recipe
from calibrant.recipes.splitting import Division
from calibrant.replicates.finding import Replicates
from calibrant.report.compared import comparison_html, comparison_tables, conclusions
from calibrant.steps.data import Data
from calibrant.tasks.result import refuse_replacing_a_run
from calibrant.validation.metrics import Scored, compare

FILES = ("report.html", "comparison.csv", "result.json")


@attrs.frozen(kw_only=True, eq=False)
class Entrant:
    """A recipe's predictions on the shared folds, and on the test set of each of its `divisions`."""

    name: str
    recipe: Recipe
    cv: Scored
    tests: list[Scored]
    divisions: list[Division]


@attrs.frozen(eq=False, repr=False)
class RecipeComparison:
    """What `cb.compare` found. `table` has a row for each recipe; `rows` are those that the folds divide."""

    entrants: list[Entrant]
    data: Data
    rows: Ints
    inputs: list[Path]
    warnings: list[str]
    replicates: Replicates

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame.from_dict(self._summary["recipes"], orient="index").rename_axis("recipe")

    def to_dict(self) -> dict[str, Any]:
        """What result.json holds."""
        return self._summary | {"conclusions": conclusions(self._summary)}

    def save(self, folder: PathLike) -> list[str]:
        """Write the files of `calibrant compare`, and return their names."""
        table = self.table.reset_index()
        contents = [
            comparison_html(
                self._summary, self.data, {e.name: (e.recipe, e.divisions[0]) for e in self.entrants}
            ).encode(),
            csv_bytes(csv_text(list(table.columns), table.itertuples(index=False))),
            json.dumps(self.to_dict(), indent=1, allow_nan=False).encode(),
        ]
        files = {Path(folder) / name: content for name, content in zip(FILES, contents, strict=True)}
        refuse_replacing_a_run(Path(folder))
        refuse_overwriting(files, self.inputs)
        write_files(files)
        return list(FILES)

    def __repr__(self) -> str:
        return "\n".join([self.table.to_string(), *conclusions(self._summary)])

    def _repr_html_(self) -> str:
        tables = (
            facts_html(each.caption, each.rows, each.header) for each in comparison_tables(self._summary)
        )
        return facts_html("Comparison", [("", line) for line in conclusions(self._summary)]) + "".join(tables)

    @functools.cached_property
    def _summary(self) -> dict[str, Any]:
        best = min(self.entrants, key=lambda each: float(each.cv.losses.mean()))
        tests = {each.divisions[0].test.tobytes() for each in self.entrants if each.tests}
        return {
            "target": self.data.targets[0],
            "task": "classification" if self.data.classes else "regression",
            "n_cross_validated": len(self.rows),
            "n_samples": len(np.unique(self.data.specimen[self.rows])),
            "replicates": self.replicates.to_dict(),
            "same_test_set": len(tests) <= 1,
            "best": best.name,
            "recipes": {each.name: self._figures(each, best) for each in self.entrants},
            "warnings": list(self.warnings),
            "data_sha256": data_hash([self.data]),
            "versions": versions(),
        }

    def _figures(self, entrant: Entrant, best: Entrant) -> dict[str, Any]:
        is_classes, own = bool(self.data.classes), entrant.divisions[0]
        figure, cv_name, test_name = (
            (Scored.accuracy, "accuracy_cv", "accuracy") if is_classes else (Scored.rmse, "rmsecv", "rmsep")
        )
        paired, tests = (
            compare(entrant.cv, best.cv, self.data.groups),
            [figure(each) for each in entrant.tests],
        )
        measure = "ratio" if paired.is_ratio else "error_rate_difference"
        figures = {cv_name: figure(entrant.cv)}
        if not is_classes:
            figures |= {
                "q2": entrant.cv.explained(),
                "difference": (entrant.cv.rmse() or 0) - (best.cv.rmse() or 0),
            }
        coverage = [_coverage(self.data, each) for each in entrant.divisions if each.test.size]
        return figures | {
            measure: paired.value,
            f"{measure}_low": paired.low,
            f"{measure}_high": paired.high,
            "verdict": "best" if entrant is best else paired.verdict,
            "splitter": entrant.recipe.split and brief(entrant.recipe.split),
            "n_calibration": len(own.calibration),
            "n_test": len(own.test),
            "n_repeats": len(tests),
            test_name: float(np.mean(np.array(tests))) if tests else None,
            f"{test_name}_sd": float(np.std(np.array(tests), ddof=1)) if len(tests) > 1 else None,
            **{key: float(np.mean([each[key] for each in coverage])) for key in (coverage or [{}])[0]},
        }


def _coverage(data: Data, division: Division) -> dict[str, float]:
    """How well the calibration rows span the test rows, in the target and in the spectra."""
    gaps = _distances_to_nearest(data.x[division.test], data.x[division.calibration])
    spread = float(np.sqrt(data.x[np.r_[division.calibration, division.test]].var(axis=0).sum())) or 1.0
    figures = {"mean_gap": gaps.mean() / spread, "largest_gap": gaps.max() / spread}
    if data.classes:
        return figures
    ours, theirs = data.y[division.calibration], data.y[division.test]
    return {
        "calibration_min": ours.min(),
        "calibration_max": ours.max(),
        "test_min": theirs.min(),
        "test_max": theirs.max(),
        "n_outside": np.sum((theirs < ours.min()) | (theirs > ours.max())),
        **figures,
    }


def _distances_to_nearest(x: Floats, known: Floats) -> Floats:
    from sklearn.metrics import pairwise_distances_argmin_min

    centre = known.mean(axis=0)
    return np.asarray(pairwise_distances_argmin_min(x - centre, known - centre)[1])
