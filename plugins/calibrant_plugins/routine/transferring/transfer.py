"""`cb.transfer`: calibration transfer to another instrument."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from calibrant import (
    Axis,
    CalibrantError,
    Calibration,
    FittedTransfer,
    Floats,
    Groups,
    Mask,
    Message,
    Model,
    Standards,
    Transfer,
    collect_warnings,
    listing,
    load,
    read,
    warn,
)
from calibrant.arguments import PathLike, Readable, Seed, checked
from calibrant.catalogue import parameters, registry, running
from calibrant.kernels import first_minimum, one_thread
from calibrant.messages import at
from calibrant_plugins.routine.transferring.errors import Allowance
from calibrant_plugins.routine.transferring.standards import paired, standards_for

FEW_STANDARDS = 10
_FOLDS = 15
_MAJORITY = 0.5
_CHANCE_LEVEL = 0.8  # times the SD of the predictions; a transfer with a larger error is of little use
_RELATED = 0.5  # the correlation of the paired spectra below which the pairs seem wrong
_OUTLYING = 6  # times the median transfer error
_NEGLIGIBLE = 0.1  # times the SD of the predictions; a standard with a smaller error is not an outlier


def transfer(
    model: Model | PathLike,
    source: Readable,
    destination: Readable,
    method: str | Mapping[str, Any] | Transfer | None = None,
    seed: int = 0,
    *,
    resample: bool = False,
) -> Model:
    """Transfer a model to another instrument, using standards that were measured on both instruments.

    The standards are paired by id. No reference values are needed.

    Args:
        model: a model, or the path of its file.
        source: the spectra of the standards on the instrument for which the model was made.
        destination: the spectra of the same standards on the new instrument.
        method: a transfer method such as `pds`, written as in a recipe. Cross-validation over the standards
            selects the method if none is given, and any parameters that are left open.
        seed: the random seed, which sets the cross-validation folds.
        resample: interpolate spectra whose axes differ from each other or from the model's axis.

    Returns:
        A new model for the spectra of the new instrument. Its `details["transfer"]` holds the errors.

    Raises:
        CalibrantError: if the ids do not match, there are fewer than 5 standards, or the source and the
            destination seem to be swapped.

    Examples:
        >>> model = cb.run({"steps": ["snv", "pls"], "target": "fat"}, "tecator").model
        >>> source = cb.read("tecator").isel(sample=slice(20))
        >>> shifted = source.data.values + 0.1  # in place of the spectra from a second instrument
        >>> destination = cb.Spectra.from_arrays(shifted, source.axis.values, "nm", source.samples)
        >>> transferred = cb.transfer(model, source, destination, "slope_bias")
    """
    model = load(model)
    with at("method"):
        variants = list(_variants(method))
    seed = checked("seed", seed, Seed)
    options: dict[str, Any] = {"resample": True} if resample else {}
    source_data, destination_data = paired(read(source, **options), read(destination, **options))
    count = len(Groups.of(source_data))
    if count < FEW_STANDARDS:
        warn(
            "With only {n} standards, the transfer and its error estimates are uncertain. It is usual to "
            "measure 20 to 30 standards.",
            code="few_standards",
            n=count,
        )
    with one_thread():
        transferred = []
        for calibration in model.calibrations:
            standards, axis = standards_for(calibration, source_data, destination_data, resample=resample)
            transferred.append(_transferred(calibration, standards, axis, variants, seed))
    methods = listing(
        dict.fromkeys(calibration.transfers[-1].step.full_title() for calibration in transferred)
    )
    words = Message(
        "Transferred to another instrument by {methods}, using {n} standards.", methods=methods, n=count
    )
    return model.changed(transferred, "transfer", words)


def _variants(method: Any) -> Iterator[Transfer]:
    usable = [
        entry.name
        for entry in registry().of("transfer")
        if not any(parameter.required for parameter in parameters(entry.item))
    ]
    for step in map(Transfer.from_plain, usable if method is None else [method]):
        with running(step):
            yield from step.variants()


def _transferred(
    calibration: Calibration, standards: Standards, axis: Axis, variants: list[Transfer], seed: int
) -> Calibration:
    groups = Groups.of(standards.source)
    folds = groups.dealt(_FOLDS, np.random.default_rng(seed))
    with at("source"):
        wanted = calibration.outputs(standards.source)
    with at("destination"):
        untreated = calibration.outputs(standards.destination)
    _check_source(calibration, standards)
    losses = _losses(variants, standards, folds, wanted, seed)
    # The method for each fold is selected on the other folds, so the errors are not optimistically biased.
    outputs = np.empty(wanted.shape)
    for fold in folds:
        choice = variants[first_minimum(losses[:, ~fold].sum(axis=1))]
        outputs[fold] = _held_out(choice, standards, fold, seed)[1]
    _check_pairs(calibration, standards, wanted, outputs)
    best = variants[first_minimum(losses.sum(axis=1))]
    allowance = Allowance.of(calibration, standards.source)
    metrics, expected = {}, {}
    for name, before, after in zip(
        calibration.targets,
        _difference(calibration, wanted, untreated),
        _difference(calibration, wanted, outputs),
        strict=True,
    ):
        own = calibration.metrics.get(name, {})
        expected[name] = allowance.expected(own, after)
        metrics[name] = {
            "before": before,
            "after": after,
            "rmsecv": own.get("rmsecv"),
            "expected": expected[name].get("rmsecv"),
        }
    fitted = attrs.evolve(FittedTransfer.of(best, standards, seed), axis=axis, metrics=metrics)
    moved = attrs.evolve(calibration, transfers=(*calibration.transfers, fitted))
    if calibration.limits is None:
        return moved
    # The limits must suit the spectra of the method that is used, whichever the folds chose.
    x = np.empty(standards.source.x.shape)
    for fold in folds:
        x[fold] = _held_out(best, standards, fold, seed)[0]
    source, mapped = (calibration.preprocess(data) for data in (standards.source, standards.source.with_x(x)))
    limits = calibration.limits.transferred(calibration.chain, source, mapped, calibration.n_samples)
    # The standards are often calibration samples, so their errors are optimistically biased. The differences
    # between the instruments are not.
    differences = (outputs - wanted) * allowance.for_intervals
    intervals = (
        interval.widened(differences[:, column], calibration.n_samples)
        for column, interval in enumerate(limits.intervals)
    )
    return attrs.evolve(moved, limits=attrs.evolve(limits, intervals=tuple(intervals)), metrics=expected)


def _check_source(calibration: Calibration, standards: Standards) -> None:
    if calibration.limits is None:
        return
    source_outliers = calibration.assess(standards.source)[1]["outlier"].mean()
    destination_outliers = calibration.assess(standards.destination)[1]["outlier"].mean()
    if source_outliers > _MAJORITY > destination_outliers:
        raise CalibrantError(
            "the destination spectra fit the model, but the source spectra do not. Check whether the two "
            "are swapped: the source is the instrument for which the model was made",
            code="instruments_swapped",
        )
    if source_outliers > _MAJORITY:
        warn(
            "{share:.0%} of the source spectra are outliers. If they were not measured on the model's "
            "instrument, the transfer and its error estimates are wrong.",
            code="many_outliers",
            share=source_outliers,
        )


def _check_pairs(calibration: Calibration, standards: Standards, wanted: Floats, transferred: Floats) -> None:
    """Warn of large differences that remain. Only the spectra can show whether the ids are the cause."""
    errors = np.linalg.norm(transferred - wanted, axis=1)
    spread = np.sqrt(wanted.var(axis=0).sum())
    is_outlier = errors > max(_OUTLYING * np.median(errors), _NEGLIGIBLE * spread)
    names = standards.source.samples
    if np.sqrt(np.mean(errors**2)) > _CHANCE_LEVEL * spread:
        if _correlation(calibration, standards) < _RELATED:
            warn(
                "Neither the spectra nor the predictions of the standards agree between the instruments. "
                "Check that their ids match.",
                code="standards_disagree",
            )
        else:
            remark = Message(
                "after the transfer, the instruments still differ about as much as the standards differ from "
                "each other. Add standards with a wider range, or use `calibrant adjust` with reference "
                "values.",
                code="transfer_insufficient",
            )
            warn(remark.at(listing(calibration.targets)))
    elif is_outlier.any():
        warn(
            "Some standards differ between the instruments far more than the others: {samples}. Check "
            "whether they were mixed up, changed or scanned badly.",
            code="outlying_standards",
            samples=listing(dict.fromkeys(names[is_outlier])),
        )


def _correlation(calibration: Calibration, standards: Standards) -> float:
    """How well the differences among the standards repeat on the new instrument: about 0 for wrong pairs."""
    pair = standards.source, standards.destination
    correlations = []
    # Scatter may hide the agreement of the raw spectra, and noise that of their derivatives.
    for views in ([data.x for data in pair], [calibration.preprocess(data).x for data in pair]):
        ours, theirs = (x - x.mean(axis=0) for x in views)
        correlations.append(np.vdot(ours, theirs) / (np.linalg.norm(ours) * np.linalg.norm(theirs) or 1.0))
    return float(max(correlations))


def _held_out(step: Transfer, standards: Standards, fold: Mask, seed: int) -> tuple[Floats, Floats]:
    """The spectra and outputs of one fold's standards, transferred by the others."""
    with collect_warnings():
        fitted = FittedTransfer.of(step, standards.rows(~fold), seed)
    mapped = fitted.transform(standards.destination.rows(fold).spectra_only())
    return mapped.x, fitted.correct(standards.predict(mapped))


def _losses(
    variants: list[Transfer], standards: Standards, folds: list[Mask], wanted: Floats, seed: int
) -> Floats:
    """(variant, standard): the squared difference from the source's outputs; infinite for one that fails."""
    losses = np.full((len(variants), len(wanted)), np.inf)
    failures = {}
    for row, step in zip(losses, variants, strict=True):
        try:
            for fold in folds:
                row[fold] = np.mean((_held_out(step, standards, fold, seed)[1] - wanted[fold]) ** 2, axis=1)
        except CalibrantError as error:
            row[:] = np.inf
            failures[step.name] = error
    if np.isinf(losses).all():
        raise next(
            iter(failures.values()),
            CalibrantError("no transfer method is available", code="no_transfer_method"),
        )
    succeeded = {step.name for step, row in zip(variants, losses, strict=True) if row[0] < np.inf}
    for name in failures.keys() - succeeded:
        warn("A transfer method was skipped: {error}", code="transfer_method_skipped", error=failures[name])
    return losses


def _difference(calibration: Calibration, wanted: Floats, outputs: Floats) -> list[float]:
    """For each target, the RMS difference between the instruments, or the share of differing classes."""
    source, predicted = calibration.decide(wanted), calibration.decide(outputs)
    if calibration.classes:
        return [*map(float, np.mean(predicted != source, axis=0))]
    return [*map(float, np.sqrt(np.mean((predicted - source) ** 2, axis=0)))]
