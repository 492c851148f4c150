"""The error that a transfer adds for new samples, from its cross-validated errors on the standards.

Those errors are too low: the method was chosen on a few standards, which may span little of the calibration.
The constants were fitted to transfers of corn, tablets and wheat with 6 to 20 standards.
"""

import math
from typing import Self

import attrs
import numpy as np

from calibrant import Calibration, Data, Floats, Groups

_OPTIMISM = 4.4  # divided by the number of standards, the logarithm of the true error over the measured one
_SPAN_POWER = 0.7  # the error grows with this power of the ratio of the leverages
_LOG_SD = 2.2  # divided by the root of the number of standards, the SD of the logarithm of the true error
_Z_90 = 1.645


@attrs.frozen
class Allowance:
    """The true error over the measured one: its median `factor`, and the SD of its logarithm."""

    factor: float
    log_sd: float

    @classmethod
    def of(cls, calibration: Calibration, standards: Data) -> Self:
        """For these standards, as measured on the model's instrument."""
        n = len(Groups.of(standards))
        span = _leverage_ratio(calibration, standards) ** _SPAN_POWER
        return cls(max(math.exp(_OPTIMISM / n) * span, 1.0), _LOG_SD / math.sqrt(n))

    def expected(self, metrics: dict[str, float | None], difference: float) -> dict[str, float | None]:
        """Combine the model's error and its 90% range with the `difference` between the instruments."""
        own = metrics.get("rmsecv")
        if own is None:
            return {}
        added = difference * self.factor
        expected: dict[str, float | None] = {"rmsecv": math.hypot(own, added)}
        for key, z in (("rmsecv_low", -_Z_90), ("rmsecv_high", _Z_90)):
            expected[key] = math.hypot(metrics.get(key) or own, added * math.exp(z * self.log_sd))
        return expected

    @property
    def for_intervals(self) -> float:
        """The factor for prediction intervals, which must also cover the uncertainty of the error."""
        return self.factor * math.exp(self.log_sd**2)


def _leverage_ratio(calibration: Calibration, standards: Data) -> float:
    """How far the calibration samples lie from the standards, relative to a standard from the others."""
    limits = calibration.limits
    if limits is None or limits.scores is None or not limits.scores.size:
        return 1.0
    domain, groups = limits.domains[0], Groups.of(standards)
    # A component that is no larger than the residuals is mostly noise, on which only calibration rows vary.
    weights = 1 / np.sqrt(domain.sd**2 + np.median(domain.held_out[:, 1]))
    of_scans = domain.scores(calibration.in_domain(calibration.preprocess(standards))) * weights
    scores = np.column_stack([groups.means(component) for component in of_scans.T])
    left_out = [_leverage(np.delete(scores, row, axis=0), scores[[row]]) for row in range(len(scores))]
    return _leverage(scores, limits.scores * weights) / float(np.mean(left_out))


def _leverage(known: Floats, new: Floats) -> float:
    """1 + the mean leverage of new standardised scores, in a ridge regression on the known ones."""
    mean = known.mean(axis=0)
    precision = np.linalg.inv((known - mean).T @ (known - mean) + np.eye(len(mean)))
    return float(1 + 1 / len(known) + np.mean(np.vecdot((new - mean) @ precision, new - mean)))
