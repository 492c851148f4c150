"""The tests of a saved model on an independent set that ISO 12099 describes, each at the 5% level."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import calibrant as cb
from calibrant.diagnostics import Evaluation, Found, Note
from calibrant.metrics import slope_with_error
from calibrant.report import Table
from calibrant_plugins.diagnostics.sets import FEW_TEST_SAMPLES

ALPHA = 0.05


class Significance(cb.Diagnostic):
    """A saved model's bias, slope and SEP on an independent set, and that set's size."""

    name = "tests"

    def check(self, held_out: cb.HeldOut, evaluation: Evaluation) -> Iterator[Found]:
        if not evaluation.is_validation:
            return
        if not held_out.data.classes and held_out.n_samples >= 3:
            freedom = max(evaluation.calibration.n_samples - evaluation.n_components - 1, 1)
            tests, rows = _tests(held_out, evaluation.metrics["rmsecv"], freedom), []
            for key, test in tests.items():
                name, criterion, warning = _in_words(key, test["value"], test["statistic"], test["limit"])
                outcome = cb.Message("passed") if test["passed"] else cb.Message("failed")
                rows.append([name, f"{test['value']:.3g}", criterion, outcome])
                if not test["passed"]:
                    yield warning
            header = [cb.Message("Test"), cb.Message("Value"), cb.Message("Criterion"), cb.Message("Outcome")]
            yield Note(Table(header, rows, cb.Message("Significance tests at the 5% level")))
            yield tests
        if held_out.n_samples < FEW_TEST_SAMPLES:
            yield cb.Message(
                "The statistics are uncertain, because there are fewer than {fewest} test samples "
                "({n_samples}).",
                code="few_test_samples",
                n_samples=held_out.n_samples,
                fewest=FEW_TEST_SAMPLES,
            )


def _in_words(key: str, value: float, statistic: float, limit: float) -> tuple[str, str, str]:
    """A test's name, its criterion, and the warning if it fails."""
    if key == "bias":
        return (
            cb.Message("Bias"),
            cb.Message("Within ±{limit:.3g} (t · SEP / √n)", limit=limit),
            cb.Message(
                "The bias of {bias:.3g} is significant (limit ±{limit:.3g}).",
                code="significant_bias",
                bias=value,
                limit=limit,
            ),
        )
    if key == "slope":
        return (
            cb.Message("Slope"),
            cb.Message("Equal to 1 (t = {t:.3g}, critical value {limit:.3g})", t=statistic, limit=limit),
            cb.Message(
                "The slope of reference against predicted is {slope:.3g}, which differs significantly from "
                "1.",
                code="significant_slope",
                slope=value,
            ),
        )
    return (
        "SEP",
        cb.Message("At most {limit:.3g} (the model's error · √F)", limit=limit),
        cb.Message(
            "The SEP of {sep:.3g} is significantly larger than the model's stated error. It should be at "
            "most {limit:.3g}.",
            code="significant_sep",
            sep=value,
            limit=limit,
        ),
    )


def _tests(test: cb.HeldOut, secv: float | None, freedom: int) -> dict[str, dict[str, Any]]:
    """`secv` is the calibration's cross-validated error, with these degrees of `freedom`."""
    from scipy.special import fdtri, stdtrit

    n = test.n_samples  # scans of a sample are not independent
    bias, sep = test.errors.mean(), test.errors.std(ddof=1)
    tests = {"bias": _test(bias, bias, stdtrit(n - 1, 1 - ALPHA / 2) * sep / np.sqrt(n))}
    if np.ptp(test.predicted):
        slope, standard_error = slope_with_error(test.predicted, test.reference, n)
        tests["slope"] = _test(
            slope, abs(slope - 1) / max(standard_error, 1e-12), stdtrit(n - 2, 1 - ALPHA / 2)
        )
    if secv is not None:
        tests["sep"] = _test(sep, sep, secv * np.sqrt(fdtri(n - 1, freedom, 1 - ALPHA)))
    return tests


def _test(value: float, statistic: float, limit: float) -> dict[str, Any]:
    return {"value": value, "statistic": statistic, "limit": limit, "passed": abs(statistic) <= limit}
