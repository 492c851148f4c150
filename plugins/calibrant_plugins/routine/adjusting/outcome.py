"""What an adjustment found for one target, and the errors that remain."""

import math

import attrs
import numpy as np

from calibrant import Floats, HeldOut, TargetLabel
from calibrant.metrics import rmse_metrics
from calibrant_plugins.routine.adjusting.correction import Correction

_MODEL_ERROR_WEIGHT = 5  # when pooled with the new samples, the model's error counts as this many samples
_SIGNIFICANCE = 0.05


@attrs.frozen(eq=False)
class Adjusted:
    """One target's correction, and the predictions of the samples from which it was estimated.

    Attributes:
        before: their predictions by the unadjusted model.
        after: their cross-validated predictions, each with the correction estimated from the other samples.
        shift: the mean correction of these samples, on the scale on which the chain predicts.
        spectrum_sd: the SD of the part of their corrections that depends on the spectrum, on that scale.
        expected: the error to expect for new samples and its range, under the model's keys for the RMSECV.
        widening: the factor by which the prediction intervals of ordinary spectra change.
        has_moved: whether the outlier limits were moved to the new spectra.
    """

    correction: Correction
    before: HeldOut
    after: HeldOut
    shift: float
    spectrum_sd: float
    expected: dict[str, float | None] = attrs.Factory(dict)
    widening: float = 1.0
    has_moved: bool = False

    @property
    def target(self) -> str:
        return self.before.target

    @property
    def label(self) -> TargetLabel:
        return self.before.label

    @property
    def metrics(self) -> dict[str, float | None]:
        return {
            "n_samples": self.before.n_samples,
            **rmse_metrics("before", self.before),
            **{f"after{end}": self.expected.get(f"rmsecv{end}") for end in ("", "_low", "_high")},
            "cross_validated": self.after.rmse(),
            "slope": self.correction.slope,
            "intercept": self.correction.intercept,
            "spectrum_sd": self.spectrum_sd,
            "widening": self.widening,
        }


def _pooled(measured: float, n_samples: int, earlier: float) -> float:
    """Pool an error with the model's, unless it is larger: a few samples can show a rise, but not a fall."""
    weights = [n_samples, _MODEL_ERROR_WEIGHT]
    return max(measured, math.sqrt(np.average([measured**2, earlier**2], weights=weights)))


def expected_error(after: HeldOut, metrics: dict[str, float | None]) -> dict[str, float | None]:
    """The error for new samples and its 90% range, from these predictions and the model's `metrics`."""
    expected: dict[str, float | None] = {}
    for key, measured in rmse_metrics("rmsecv", after).items():
        earlier = metrics.get(key) or metrics.get("rmsecv") or 0.0
        expected[key] = _pooled(measured or 0.0, after.n_samples, earlier)
    return expected


def widening(residuals: Floats, half_widths: Floats, n_samples: int, *, has_changed: bool) -> float:
    """The factor for the prediction intervals. Those of an unchanged model are kept unless they fail."""
    from scipy.special import chdtri, stdtrit

    # A half-width is about twice the SD of its error.
    standard = np.divide(2 * residuals, half_widths, out=np.ones(len(residuals)), where=half_widths > 0)
    excess = float(np.mean(standard**2))
    if not has_changed and n_samples * excess < chdtri(n_samples, _SIGNIFICANCE):
        return 1.0
    return _pooled(math.sqrt(excess), n_samples, 1) * float(stdtrit(n_samples, 0.975)) / 2
