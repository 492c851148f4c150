"""Which reference samples an adjustment can use."""

import math

import numpy as np

from calibrant import CalibrantError, Floats, Groups, HeldOut, Mask, Message, listing, warn
from calibrant.diagnostics import Evaluation
from calibrant.metrics import slope_with_error, transformed
from calibrant.samples import sample_name
from calibrant_plugins.routine.adjusting.correction import MAD_TO_SD, ROUNDING_ERROR
from calibrant_plugins.routine.faulty_scans import looks_broken

MIN_SAMPLES = 5
_GROSS = 5  # times the usual error
_PLAUSIBLE_SLOPES = (0.5, 2.0)  # drift does not explain a slope outside this range
_CLEAR_SLOPE = 6  # standard errors from 1, beyond which an implausible slope is not due to chance
_LOOSE_CORRELATIONS = (0.2, 0.9)
_MAJORITY = 0.5
_MAX_SCATTER = 3  # times the usual error; with the next limit, it marks unrelated reference values
_MAX_UNEXPLAINED = 0.6  # times the SD of the reference values


def screened(evaluation: Evaluation) -> HeldOut:
    """The predictions of the usable samples. Any others are named in warnings."""
    kept = _is_usable(evaluation)
    test = evaluation.test.part(kept)
    samples, predicted, reference = by_sample(test)
    usual_error = _usual_error(evaluation)
    is_gross = _gross_errors(predicted, reference, usual_error)
    if is_gross.any():
        names = (sample_name(test.samples[samples.of_row == sample]) for sample in np.flatnonzero(is_gross))
        remark = Message(
            "samples with very large residuals were excluded: {samples}. Check their reference values, "
            "ids and spectra.",
            code="gross_residuals_excluded",
            samples=listing(names),
        )
        warn(remark.at(test.target))
    test = test.part(~is_gross[samples.of_row])
    _, predicted, reference = by_sample(test)
    if not _is_disturbed_relation(evaluation, predicted, reference):
        _require_a_relation(predicted, reference, usual_error)
    return test


def model_error(evaluation: Evaluation) -> float:
    """The model's error for ordinary samples, on the scale on which it predicts; 0 if that is unknown."""
    calibration = evaluation.calibration
    if calibration.limits is None:
        return 0.0
    interval = calibration.limits.intervals[calibration.targets.index(evaluation.name)]
    return math.sqrt(np.mean(interval.residuals**2))


def _usual_error(evaluation: Evaluation) -> float:
    """The error that the model expects for these spectra, which is larger if they are atypical."""
    if evaluation.calibration.limits is None:
        return 0.0
    test = evaluation.test
    ends = [transformed(evaluation.of_test(end), test.target_transform) for end in ("lower", "upper")]
    half_widths = np.nanmax(np.abs(ends - test.prediction.values[:, 0]), axis=0)  # a bound may cut one side
    return max(model_error(evaluation), float(np.median(half_widths)) / 2)


def by_sample(test: HeldOut) -> tuple[Groups, Floats, Floats]:
    """The samples, with the mean prediction and the reference value of each."""
    reference = transformed(test.reference, test.target_transform)
    if not np.isfinite(reference).all():
        raise CalibrantError(
            "the model uses the {transform} transform, which is undefined for the reference values of "
            "{samples}",
            code="outside_transform_domain",
            transform=test.target_transform,
            samples=listing(test.samples[~np.isfinite(reference)]),
        )
    samples = Groups.by(test.specimen)
    if len(samples) < MIN_SAMPLES:
        raise CalibrantError(
            "too few new samples with a usable reference value: found {n}, but an adjustment needs at "
            "least {fewest}, and 10 to 20 are recommended",
            code="too_few_samples",
            n=len(samples),
            fewest=MIN_SAMPLES,
        )
    return samples, samples.means(test.prediction.values[:, 0]), samples.means(reference)


def _is_usable(evaluation: Evaluation) -> Mask:
    """Exclude faulty scans, and reference values at a bound, whose true value may lie beyond the bound."""
    test = evaluation.test
    flagged = evaluation.assessed.get("outlier", np.zeros(len(test), bool))
    is_faulty = looks_broken(
        evaluation.calibration.conformed(test.data.rows(test.rows), resample=True).x, flagged
    )
    if is_faulty.any():
        warn(
            "Scans that appear to be faulty were excluded: {scans}.",
            code="faulty_scans_excluded",
            scans=listing(test.samples[is_faulty]),
        )
    bounds = [bound for bound in evaluation.calibration.bounds.get(evaluation.name, ()) if bound is not None]
    at_bound = np.isin(test.reference, bounds)
    if at_bound.any():
        remark = Message(
            "samples with a reference value at a bound were excluded: {samples}.",
            code="values_at_bound",
            samples=listing(test.samples[at_bound], 5),
        )
        warn(remark.at(evaluation.name))
    return ~is_faulty & ~at_bound


def _gross_errors(predicted: Floats, reference: Floats, usual_error: float) -> Mask:
    """Find gross errors. Among a few samples, one mistyped value would dominate the correction."""
    from scipy.stats import siegelslopes

    residuals = reference - predicted
    deviation = np.abs(residuals - np.median(residuals))
    is_gross = deviation > _GROSS * max(MAD_TO_SD * np.median(deviation), usual_error)
    if is_gross.any() and np.ptp(predicted):  # a true slope also gives large residuals at the ends
        slope, intercept = siegelslopes(reference[:1000], predicted[:1000])
        deviation = np.abs(reference - slope * predicted - intercept)
        is_gross &= deviation > _GROSS * max(MAD_TO_SD * np.median(deviation), usual_error) / 2
    return np.asarray(is_gross & (deviation > ROUNDING_ERROR * np.abs(reference).max()))


def _is_disturbed_relation(evaluation: Evaluation, predicted: Floats, reference: Floats) -> bool:
    """Whether outlying spectra explain a loose relation, as they may add much scatter to the predictions.

    Mixed-up ids leave no correlation, and a wrong unit leaves a high one.
    """
    if evaluation.calibration.limits is None or evaluation.of_test("outlier").mean() <= _MAJORITY:
        return False
    if not (np.ptp(predicted) and np.ptp(reference)):
        return False
    low, high = _LOOSE_CORRELATIONS
    is_steep = slope_with_error(predicted, reference)[0] > _PLAUSIBLE_SLOPES[1]
    return bool(low < np.corrcoef(predicted, reference)[0, 1] < high) and not is_steep


def _require_a_relation(predicted: Floats, reference: Floats, usual_error: float) -> None:
    """Refuse mismatched reference values, which would flatten the predictions or widen the intervals."""
    slope, standard_error = slope_with_error(predicted, reference)
    low, high = _PLAUSIBLE_SLOPES
    scatter = np.std(reference - np.clip(slope, low, high) * predicted, ddof=1)
    if not low <= slope <= high and abs(slope - 1) > _CLEAR_SLOPE * standard_error:
        fault = Message(
            "the slope of the reference values against the predictions is {slope:.2g}", slope=slope
        )
    elif usual_error and scatter > max(_MAX_SCATTER * usual_error, _MAX_UNEXPLAINED * reference.std(ddof=1)):
        fault = Message(
            "the reference values are barely related to the predictions, with a scatter of {times:.0f} "
            "times the model's error",
            times=scatter / usual_error,
        )
    else:
        return
    raise CalibrantError(
        "{fault}, which drift cannot explain. Check that the ids match and that the units are those of the "
        "calibration. If both are correct, transfer or recalibrate the model",
        code="reference_values_unrelated",
        fault=fault,
    )
