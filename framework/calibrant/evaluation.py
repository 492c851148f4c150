"""How one target fared in a run."""

from typing import Any

import attrs
import numpy as np

from calibrant.arrays import Floats, Ints, Mask
from calibrant.axis import Axis
from calibrant.chain import Chain
from calibrant.data import Data
from calibrant.metrics import Comparison, Scored, class_figures, compare, prediction_figures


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

    @property
    def metrics(self) -> dict[str, Any]:
        if self.data.classes:
            cv = {f"{key}_cv": value for key, value in class_figures(self.cv, self.data.classes).items()}
            return (
                cv | class_figures(self.test, self.data.classes) | {"accuracy_random": self.random.accuracy()}
            )
        return {
            "rmsec": self.calibration.rmse(),
            "rmsecv": self.cv.rmse(),
            "q2": self.cv.explained(),
            "rmsep": self.test.rmse(),
            "rmsep_random": self.random.rmse(),
            **prediction_figures(self.test),
        }

    @property
    def baseline(self) -> dict[str, float | None] | None:
        """The figures of the same recipe on the same folds without its selectors."""
        if not len(self.baseline_cv):
            return None
        if self.data.classes:
            return {"accuracy_cv": self.baseline_cv.accuracy(), "accuracy": self.baseline_test.accuracy()}
        return {"rmsecv": self.baseline_cv.rmse(), "rmsep": self.baseline_test.rmse()}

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
            "n_calibration": len(self.calibration),
            "n_test": len(self.test),
            "n_missing": int(np.isnan(self.data.y).any(axis=1).sum()),
            "metrics": self.metrics,
            "baseline": self.baseline,
            "against_baseline": comparison and attrs.asdict(comparison) | {"verdict": comparison.verdict},
            "selected": self.chain.selected.tolist(),
            "bands": self.bands and self.bands.to_dict(),
        }
        if classes := self.data.classes:
            summary["confusion"] = {
                "classes": list(classes),
                "cv": self.cv.confusion(classes).tolist(),
                "test": self.test.confusion(classes).tolist() if len(self.test) else None,
            }
        return summary
