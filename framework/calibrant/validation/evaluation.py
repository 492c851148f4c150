"""How one target fared in a run."""

from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.base.arrays import Floats, Ints, Mask
from calibrant.base.axis import Axis
from calibrant.chains.chain import Chain
from calibrant.chains.predicting import COLUMNS
from calibrant.steps.data import Data
from calibrant.validation.metrics import (
    Comparison,
    Scored,
    class_figures,
    compare,
    prediction_figures,
    repeatability,
)
from calibrant.validation.significance import SignificanceTest, validation_tests


@attrs.frozen(eq=False)
class Bands:
    """The wavelengths offered to the selectors, which were kept, and in what share of the folds."""

    axis: Axis
    gaps: Mask
    kept: Mask
    frequency: Floats

    def runs(self, *, kept: bool) -> list[Ints]:
        """Neighbouring wavelengths that shared this fate."""
        breaks = np.flatnonzero(np.diff(self.kept) | self.gaps) + 1
        return [run for run in np.split(np.arange(len(self.kept)), breaks) if self.kept[run[0]] == kept]

    def to_dict(self) -> dict[str, Any]:
        def band(run: Ints) -> dict[str, float]:
            first, last = self.axis.values[run[[0, -1]]].tolist()
            return {"from": first, "to": last, "n": len(run), "frequency": float(self.frequency[run].mean())}

        return {
            "unit": self.axis.unit,
            "kept": [band(run) for run in self.runs(kept=True)],
            "dropped": [band(run) for run in self.runs(kept=False)],
            "wavelength": self.axis.values.tolist(),
            "frequency": self.frequency.tolist(),
        }


@attrs.frozen(kw_only=True, eq=False)
class Evaluation:
    """Every prediction that a run made for one target. Rows are positions in `data`.

    The predictions in `calibration` are fitted values; all others are of rows that their chain never saw.
    `scans_cv` are the held-out predictions of single `scans`, which are `data` unless that holds their means.
    `assessed` holds the final model's intervals and flags for the rows of `calibration` and then `test`.
    The validation of a saved model has only `test` rows, and the figures that the model `recorded`.
    """

    name: str
    data: Data
    chain: Chain
    calibration: Scored
    cv: Scored
    test: Scored
    random: Scored
    baseline_cv: Scored
    baseline_test: Scored
    bands: Bands | None
    scans: Data
    scans_cv: Scored
    fold_winners: list[str] = attrs.Factory(list)
    assessed: dict[str, NDArray[Any]] = attrs.Factory(dict)
    recorded: dict[str, float | None] = attrs.Factory(dict)

    def n_samples(self, scored: Scored) -> int:
        """How many samples these predictions are of."""
        return len(np.unique(self.data.specimen[scored.rows]))

    @property
    def metrics(self) -> dict[str, Any]:
        if self.data.classes:
            cv = {f"{key}_cv": value for key, value in class_figures(self.cv, self.data.classes).items()}
            test = class_figures(self.test, self.data.classes)
            return cv | test | {"accuracy_random": self.random.accuracy()} | self.recorded
        return {
            "rmsec": self.calibration.rmse(),
            "rmsecv": self.cv.rmse(),
            "q2": self.cv.explained(),
            "rmsep": self.test.rmse(),
            "rmsep_random": self.random.rmse(),
            **prediction_figures(self.test),
            "repeatability": repeatability(self.scans_cv if len(self.cv) else self.test, self.scans.specimen),
            "laboratory_sd": self.data.laboratory_sd.get(
                self.data.targets[0] if len(self.data.targets) == 1 else self.name
            ),
            **self.recorded,
        }

    @property
    def predictions(self) -> pd.DataFrame:
        """The rows of predictions.csv, indexed by their position in `data`."""
        parts = [self.calibration, self.test]
        rows = np.concatenate([part.rows for part in parts])
        held_out = pd.Series(self.cv.predicted).groupby(self.cv.rows)
        columns = {
            "sample": self.data.samples[rows],
            "target": self.name,
            **{name: self.assessed.get(name, np.nan) for name in COLUMNS},
            "set": np.repeat(["calibration", "test"], [len(part) for part in parts]),
            "reference": np.concatenate([part.reference for part in parts]),
            "predicted_cv": held_out.agg(lambda votes: votes.mode()[0])
            if self.data.classes
            else held_out.mean(),
        }
        return pd.DataFrame(columns, index=rows)

    def of_test(self, name: str) -> NDArray[Any]:
        """One of the `assessed` columns, for the test rows."""
        return self.assessed[name][len(self.calibration) :]

    @property
    def limits(self) -> dict[str, Any] | None:
        """The model's interval and outlier limits, and how the test rows fared against them."""
        trust, test = self.chain.trust, self.test
        if trust is None:
            return None
        figures: dict[str, Any] = {
            "t2": float(trust.domain.limits[0]),
            "q": float(trust.domain.limits[1]),
            "flagged_test_samples": self.data.samples[test.rows[self.of_test("outlier")]].tolist(),
        }
        if not self.data.classes:
            column = self.chain.targets.index(self.name)
            covered = (self.of_test("lower") <= test.reference) & (test.reference <= self.of_test("upper"))
            figures |= {
                "interval_half_width": float(trust.reach[column]),
                "interval_coverage": float(covered.mean()) if len(test) else None,
                "calibrated_range": trust.span[:, column].tolist(),
            }
        return figures

    @property
    def tests(self) -> dict[str, SignificanceTest]:
        """Those of bias, slope and SEP, in the validation of a saved model."""
        if len(self.calibration) or self.data.classes:
            return {}
        components = getattr(self.chain.stages[-1].fitted, "n_components", 0)
        freedom = max(self.chain.n_samples - components - 1, 1)
        return validation_tests(self.test, self.n_samples(self.test), self.recorded.get("rmsecv"), freedom)

    @property
    def baseline(self) -> dict[str, float | None] | None:
        """The figures of the same recipe on the same folds without its selectors."""
        if not len(self.baseline_cv):
            return None
        if self.data.classes:
            return {"accuracy_cv": self.baseline_cv.accuracy(), "accuracy": self.baseline_test.accuracy()}
        return {"rmsecv": self.baseline_cv.rmse(), "rmsep": self.baseline_test.rmse()}

    @property
    def search(self) -> dict[str, Any] | None:
        """The candidates of a `one_of`, best first, with the number of validation folds that each won."""
        standings = self.chain.standings
        return standings.to_dict(self.fold_winners) if standings and self.fold_winners else None

    def against_baseline(self) -> Comparison | None:
        return compare(self.cv, self.baseline_cv, self.data.groups) if len(self.baseline_cv) else None

    def against_guessing(self) -> Comparison:
        """Against always answering the mean, or the commonest class."""
        reference = self.cv.reference
        if self.data.classes:
            labels, counts = np.unique(reference, return_counts=True)
            guess = labels[counts.argmax()]
        else:
            guess = reference.mean()
        return compare(
            self.cv, Scored(self.cv.rows, reference, np.full(len(reference), guess)), self.data.groups
        )

    def to_dict(self) -> dict[str, Any]:
        comparison = self.against_baseline()
        summary: dict[str, Any] = {
            "n_samples": self.chain.n_samples,
            "n_calibration": len(self.chain.samples),
            "n_test": len(self.test),
            "n_missing": int(np.isnan(self.data.y).any(axis=1).sum()),
            "metrics": self.metrics,
            "baseline": self.baseline,
            "against_baseline": comparison and attrs.asdict(comparison) | {"verdict": comparison.verdict},
            "selected": self.chain.used.tolist(),
            "bands": self.bands and self.bands.to_dict(),
            "limits": self.limits,
            "search": self.search,
        }
        if tests := self.tests:
            summary["tests"] = {name: attrs.asdict(test) for name, test in tests.items()}
        if classes := self.data.classes:
            summary["confusion"] = {
                "classes": list(classes),
                "cv": self.cv.confusion(classes).tolist() if len(self.cv) else None,
                "test": self.test.confusion(classes).tolist() if len(self.test) else None,
            }
        return summary
