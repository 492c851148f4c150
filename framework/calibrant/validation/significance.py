"""The tests of bias, slope and SEP that ISO 12099 describes, each at the 5% level."""

import attrs
import numpy as np

from calibrant.validation.metrics import Scored

ALPHA = 0.05


@attrs.frozen
class SignificanceTest:
    """A figure, and the statistic whose magnitude must stay within `limit` for the test to be `passed`."""

    value: float
    statistic: float
    limit: float
    passed: bool


def validation_tests(test: Scored, n: int, secv: float | None, freedom: int) -> dict[str, SignificanceTest]:
    """`secv` is the calibration's cross-validated error, with these degrees of `freedom`.

    Replicates of a sample are not independent, so `n` counts samples, not spectra.
    """
    from scipy.special import fdtri, stdtrit

    tests = {}
    if n < 3:
        return {}
    bias, sep = test.errors.mean(), test.errors.std(ddof=1)
    tests["bias"] = bias, bias, stdtrit(n - 1, 1 - ALPHA / 2) * sep / np.sqrt(n)
    if np.ptp(test.predicted):
        x, y = test.predicted - test.predicted.mean(), test.reference - test.reference.mean()
        slope = x @ y / (x @ x)
        standard_error = np.sqrt(np.sum((y - slope * x) ** 2) / (n - 2) / (x @ x))
        tests["slope"] = slope, abs(slope - 1) / max(standard_error, 1e-12), stdtrit(n - 2, 1 - ALPHA / 2)
    if secv is not None:
        tests["sep"] = sep, sep, secv * np.sqrt(fdtri(n - 1, freedom, 1 - ALPHA))
    return {
        name: SignificanceTest(float(value), float(statistic), float(limit), bool(abs(statistic) <= limit))
        for name, (value, statistic, limit) in tests.items()
    }
