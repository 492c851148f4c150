"""`cb.adjust`: adapting a model to new conditions, from a few reference values."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from calibrant import (
    CalibrantError,
    Calibration,
    FittedTransfer,
    Floats,
    HeldOut,
    Message,
    Model,
    Prediction,
    Transfer,
    collect_warnings,
    load,
    warn,
)
from calibrant.arguments import Group, PathLike, Readable
from calibrant.io import paths_of, refuse_overwriting, write_files
from calibrant.messages import at, joined, require_language
from calibrant.metrics import transformed
from calibrant.samples import NewSamples
from calibrant_plugins.routine.adjusting.correction import Correction, Samples, held_out_corrections
from calibrant_plugins.routine.adjusting.new_spectra import Coordinates, NewSpectra
from calibrant_plugins.routine.adjusting.outcome import Adjusted, expected_error, widening
from calibrant_plugins.routine.adjusting.report import adjustment_result, in_words
from calibrant_plugins.routine.adjusting.screening import by_sample, model_error, screened

_MAX_WIDENING = 2  # if the prediction intervals widen more, recalibration is advised


def adjust(
    model: Model | PathLike,
    spectra: Readable,
    *,
    resample: bool = False,
    group: Group = None,
    report: PathLike | None = None,
    language: str = "en",
    **options: Any,
) -> Model:
    """Adapt a model to a new instrument, season or site, from a few samples with reference values.

    The bias, the slope and a part that depends on the spectrum are each corrected as far as the evidence
    goes. The outlier limits move to the new spectra, and the prediction intervals follow the remaining
    errors.

    Args:
        model: a regression model, or the path of its file.
        spectra: the new samples, in any form that `cb.read` accepts. Those without a reference value help
            to set the outlier limits.
        resample: interpolate the spectra to the model's axis if their axis differs.
        group: which scans belong together, as in `cb.validate`.
        report: an HTML file to write, which shows the correction and the errors with plots. An existing
            folder gets all files of the result instead.
        language: the language of the report, `en` or `zh`.
        **options: the reading options of `cb.read`.

    Returns:
        A new model. Its `details["adjustment"]` has the errors before and after the correction, and its
        history says what was done.

    Raises:
        CalibrantError: if the model is a classifier, fewer than 5 samples have a usable reference value, or
            the reference values are unrelated to the predictions.

    Examples:
        >>> meat = cb.read("tecator")
        >>> model = cb.run({"steps": ["snv", "pls"], "target": "fat"}, meat.isel(sample=slice(150))).model
        >>> adjusted = cb.adjust(model, meat.isel(sample=slice(150, 170)))
        >>> errors = adjusted.details["adjustment"]
    """
    require_language(language)
    if report is not None:
        inputs = [*paths_of(model), *paths_of(spectra), *paths_of(options.get("references"))]
        refuse_overwriting([Path(report)], inputs)
    model = load(model)
    if model.calibrations[0].classes:
        raise CalibrantError(
            "a classifier has no bias to adjust. Recalibrate it with the new samples (`calibrant run MODEL "
            "old.csv new.csv`), or for another instrument use `calibrant transfer`",
            code="needs_numeric_target",
        )
    with collect_warnings() as warnings:
        new = NewSamples.read(model, spectra, resample=resample, skip_bad_files=True, **options)
        calibrations, found = _adjusted(new, group)
    for remark in warnings:
        warn(remark)
    adjusted = model.changed(calibrations, "adjust", joined(map(in_words, found)))
    if report is not None:
        result = adjustment_result(found, model, adjusted, warnings)
        if Path(report).is_dir():
            result.save(report, language=language)
        else:
            write_files({Path(report): result.render("html", language)["report.html"]})
    return adjusted


def _adjusted(new: NewSamples, group: Group) -> tuple[list[Calibration], list[Adjusted]]:
    model = new.model
    # Most routine samples have no reference value, which needs no warning.
    has_values = [new.data.column(name) != "" for name in new.measured_targets]
    referenced = np.flatnonzero(np.any(has_values, axis=0)) if has_values else np.arange(len(new.data))
    # Samples of an earlier adjustment may be used again, since a laboratory's list grows over time.
    without_memory = attrs.evolve(model, calibrations=tuple(map(Calibration.forgetting, model.calibrations)))
    with_values = attrs.evolve(new, model=without_memory, spectra=new.spectra.isel(sample=referenced))
    # Calibration samples that are scanned again show a drift as well as new ones do.
    evaluations = with_values.evaluate(group=group, counts_rescans=True).evaluations
    calibrations, found = [], []
    for calibration in model.calibrations:
        tests, errors = [], []
        for evaluation in evaluations:
            if evaluation.name in calibration.targets:
                with at(evaluation.name):
                    tests.append(screened(evaluation))
                errors.append(model_error(evaluation))
        if not tests:
            calibrations.append(calibration)
            continue
        spectra = NewSpectra.of(calibration, new.data, referenced, tests)
        corrected, results = _corrected(calibration, spectra, tests, errors)
        results = [_with_errors(corrected, spectra, result, model[result.target]) for result in results]
        calibrations.append(_finished(corrected, results))
        found += results
    return calibrations, found


def _corrected(
    calibration: Calibration, spectra: NewSpectra, tests: Sequence[HeldOut], model_errors: Sequence[float]
) -> tuple[Calibration, list[Adjusted]]:
    """Append the corrections as a transfer, and move the limits. A target without a test is not corrected."""
    coordinates = Coordinates.of(calibration, spectra)
    n_targets = len(calibration.targets)
    slopes, intercepts, coef = (
        np.ones(n_targets),
        np.zeros(n_targets),
        np.zeros((len(coordinates.centre), n_targets)),
    )
    results = []
    for test, error in zip(tests, model_errors, strict=True):
        features = coordinates.features(calibration.in_domain(spectra.of_test(test)))
        result = _estimated(test, features, error, has_moved=spectra.limits is not None)
        results.append(result)
        correction, column = result.correction, calibration.targets.index(test.target)
        if correction.weights is not None:
            coef[:, column] = coordinates.directions @ correction.weights
        slopes[column] = correction.slope
        intercepts[column] = correction.intercept - coordinates.centre @ coef[:, column]
    step = Transfer.from_plain({"adjustment": {"slope": slopes.tolist(), "intercept": intercepts.tolist()}})
    transfer = FittedTransfer(step, step, calibration.input_axis, {}, coef if coef.any() else None)
    corrected = attrs.evolve(calibration, transfers=(*calibration.transfers, transfer))
    if spectra.limits is None:
        return corrected, results
    alike = spectra.preprocessed.rows(spectra.alike)
    distances = spectra.limits.distances(calibration.chain, alike)
    limits = spectra.limits.with_ordinary(corrected.predict_preprocessed(alike), distances)
    return attrs.evolve(corrected, limits=limits), results


def _estimated(before: HeldOut, features: Floats, model_error: float, *, has_moved: bool) -> Adjusted:
    """Estimate one target's correction. It applies on the scale on which the chain predicts."""
    groups, predicted, reference = by_sample(before)
    means = np.array([features[rows].mean(axis=0) for rows in groups.members()])
    samples = Samples(predicted, reference, means, not has_moved, model_error)
    correction = Correction.of(samples)
    after = before
    if correction.parts:
        others = held_out_corrections(samples)
        scans = zip(groups.of_row, before.prediction.values, features, strict=True)
        values = [others[sample].applied(value, of_scan) for sample, value, of_scan in scans]
        after = attrs.evolve(before, prediction=Prediction(np.array(values)))
    shift = np.mean(correction.applied(predicted, means) - predicted)
    spectrum_sd = 0.0 if correction.weights is None else np.std(means @ correction.weights)
    return Adjusted(correction, before, after, float(shift), float(spectrum_sd), has_moved=has_moved)


def _with_errors(corrected: Calibration, spectra: NewSpectra, found: Adjusted, old: Model) -> Adjusted:
    """Add the expected error, and the factor for the prediction intervals."""
    metrics, limits = corrected.metrics.get(found.target, {}), corrected.limits
    after = found.after
    if old.calibrations[0].transfers:  # the errors of samples that an earlier correction has seen are too low
        after = after.part(~old.recognise(after.data, resample=True)[after.rows])
    if not len(after):
        return attrs.evolve(found, expected=metrics)
    if limits is None:
        return attrs.evolve(found, expected=expected_error(after, metrics))
    preprocessed = spectra.of_test(after)
    distances = limits.distances(corrected.chain, preprocessed)
    half_widths = limits.half_widths(corrected.predict_preprocessed(preprocessed), distances)
    factor = widening(
        after.prediction.values[:, 0] - transformed(after.reference, after.target_transform),
        half_widths[:, corrected.targets.index(found.target)],
        after.n_samples,
        has_changed=bool(found.correction.parts) or found.has_moved,
    )
    if factor > _MAX_WIDENING:
        remark = Message(
            "the errors that remain are {times:.1f} times as large as before the change. If the ids and "
            "reference values are correct, add more reference samples, or recalibrate with them: `calibrant "
            "run MODEL old.csv new.csv`.",
            code="scatter_increased",
            times=factor,
        )
        warn(remark.at(found.target))
    expected = metrics if factor == 1 else expected_error(after, metrics)
    return attrs.evolve(found, expected=expected, widening=factor)


def _finished(corrected: Calibration, results: Sequence[Adjusted]) -> Calibration:
    """Record the errors, set the intervals, and remember the samples that a validation must not count."""
    *earlier, transfer = corrected.transfers
    transfer = attrs.evolve(transfer, metrics={result.target: result.metrics for result in results})
    metrics = corrected.metrics | {result.target: result.expected for result in results}
    finished = attrs.evolve(corrected, transfers=(*earlier, transfer), metrics=metrics)
    limits = corrected.limits
    if limits is None:
        return finished
    factors = {result.target: result.widening for result in results}
    intervals = (
        interval.times(factors.get(name, 1.0))
        for name, interval in zip(corrected.targets, limits.intervals, strict=True)
    )
    finished = attrs.evolve(finished, limits=attrs.evolve(limits, intervals=tuple(intervals)))
    used = [result.before for result in results if result.correction.parts]
    return finished.remembering([held_out.data.rows(held_out.rows) for held_out in used])
