"""One target's performance statistics as tables and sentences."""

from collections.abc import Iterator

from calibrant.base.messages import AND, Message, joined
from calibrant.model.evaluation import Evaluation
from calibrant.results.classes import class_tables
from calibrant.results.numbers import has_unit, metric, metric_value
from calibrant.results.parts import Table

_IGNORING_BATCHES = Message("Cross-validation with random folds, which ignore the batches")
_WITH_EXCLUDED = Message("Cross-validation with the excluded samples predicted too")
_RANDOM_SPLITS = Message("The same for random test sets of the same size")
METRICS = {
    "rmsecv": (
        "RMSECV",
        Message("Root mean square error of cross-validation; every step is refitted in each fold"),
    ),
    "rmsecv_within_batches": (Message("RMSECV within batches"), _IGNORING_BATCHES),
    "rmsecv_with_excluded": (Message("RMSECV with excluded samples"), _WITH_EXCLUDED),
    "q2": ("R²cv", Message("Coefficient of determination in cross-validation (Q²)")),
    "bias_cv": (Message("Bias (CV)"), Message("Mean of predicted - reference in cross-validation")),
    "slope_cv": (Message("Slope (CV)"), Message("Slope of reference against predicted values; ideally 1")),
    "rpd_cv": (Message("RPD (CV)"), Message("SD of the reference values divided by the RMSECV")),
    "rmsep": ("RMSEP", Message("Root mean square error of prediction on the test set")),
    "rmsep_random": (Message("RMSEP of random splits"), _RANDOM_SPLITS),
    "r2p": ("R²p", Message("Coefficient of determination on the test set: 1 - SSE / total sum of squares")),
    "bias": (Message("Bias"), Message("Mean of predicted - reference on the test set")),
    "sep": ("SEP", Message("Standard error of prediction: the SD of the errors on the test set")),
    "slope": (Message("Slope"), Message("Slope of reference against predicted values; ideally 1")),
    "rpd": ("RPD", Message("SD of the test set's reference values divided by the RMSEP")),
    "rpiq": ("RPIQ", Message("Interquartile range of the test set's reference values divided by the RMSEP")),
    "repeatability": (
        Message("Repeatability"),
        Message("SD of the predictions for replicate scans of a sample"),
    ),
    "laboratory_sd": (
        Message("Laboratory SD (SEL)"),
        Message("Error of the reference method, from duplicate determinations"),
    ),
    "rmsec": (
        "RMSEC",
        Message("Root mean square error of calibration; too low as an estimate for new samples"),
    ),
    "accuracy_cv": (
        Message("Accuracy (CV)"),
        Message("Share classified correctly in cross-validation; every step is refitted in each fold"),
    ),
    "accuracy_cv_within_batches": (Message("Accuracy within batches"), _IGNORING_BATCHES),
    "accuracy_cv_with_excluded": (Message("Accuracy with excluded samples"), _WITH_EXCLUDED),
    "balanced_accuracy_cv": (
        Message("Balanced accuracy (CV)"),
        Message("Mean sensitivity of the classes in cross-validation"),
    ),
    "accuracy": (Message("Accuracy"), Message("Share of the test set that is classified correctly")),
    "accuracy_random": (Message("Accuracy of random splits"), _RANDOM_SPLITS),
    "balanced_accuracy": (
        Message("Balanced accuracy"),
        Message("Mean sensitivity of the classes on the test set"),
    ),
}
_WITHOUT_TEST_SET = ("bias_cv", "slope_cv", "rpd_cv")


def sizes_in_words(samples: tuple[int, int], scans: tuple[int, int]) -> str:
    """Describe the sizes of a calibration set and a test set.

    Args:
        samples: the number of calibration samples and of test samples.
        scans: the number of scans in each of the two sets.

    Returns:
        Text such as "60 calibration samples and 20 test samples". An empty set is not mentioned.
    """
    n_calibration, n_test = samples
    sets = [
        Message.plural("{n:,} calibration sample", "{n:,} calibration samples", n_calibration),
        Message.plural("{n:,} test sample", "{n:,} test samples", n_test),
    ]
    words = joined([words for words, count in zip(sets, samples, strict=True) if count], AND)
    if samples == scans:
        return words
    n_scans = joined((f"{count:,}" for count in scans if count), AND)
    return Message("{samples} ({n_scans} scans)", samples=words, n_scans=n_scans)


def metric_tables(evaluation: Evaluation) -> Iterator[Table]:
    yield _metrics_table(evaluation)
    if evaluation.data.classes:
        yield from class_tables(evaluation)


def _metrics_table(evaluation: Evaluation) -> Table:
    """The name, value, any baseline value and the meaning of each metric that the run has."""
    columns = {Message("Value"): evaluation.metrics}
    if evaluation.baseline:
        columns[Message("Full spectrum")] = evaluation.baseline
    hidden = list(_WITHOUT_TEST_SET) if len(evaluation.test) else []
    if evaluation.batches and evaluation.batches.verdict != "effect":  # they equal the headline
        hidden += ["rmsecv_within_batches", "accuracy_cv_within_batches"]
    titles = dict(METRICS)
    if evaluation.calibration.transfers:
        meaning = Message("The error that the transfer or adjustment of the model led to expect")
        titles["rmsecv"] = (evaluation.calibration.error_name, meaning)
    rows = [
        [
            evaluation.label.heading(title) if has_unit(key) else title,
            *(metric(metrics, key) for metrics in columns.values()),
            meaning,
        ]
        for key, (title, meaning) in titles.items()
        if evaluation.metrics.get(key) is not None and key not in hidden
    ]
    header = [Message("Statistic"), *columns, Message("Meaning")]
    return Table(header, rows, Message("90% confidence intervals are in brackets."))


def selection_verdict(evaluation: Evaluation) -> Message | None:
    """Say whether wavelength selection did better than the full spectrum.

    Args:
        evaluation: that of one target in a run.

    Returns:
        A sentence with the code `selection_better` or `selection_not_better`. None if nothing was selected.
    """
    comparison = evaluation.against_baseline()
    if comparison is None or evaluation.bands is None:  # a search may have chosen no selector
        return None
    selected, full = evaluation.cv, evaluation.baseline_cv
    if comparison.is_ratio:
        evidence = Message(
            "the RMSECV is {selected} with selection and {full} without (ratio {ratio:.2f}, 95% confidence "
            "interval {low:.2f} to {high:.2f})",
            selected=metric_value(evaluation.metrics, "rmsecv", evaluation.label),
            full=metric_value(evaluation.baseline or {}, "rmsecv", evaluation.label),
            ratio=comparison.value,
            low=comparison.low,
            high=comparison.high,
        )
    else:
        evidence = Message(
            "the cross-validated accuracy is {selected:.0%} with selection and {full:.0%} without (95% "
            "confidence interval of the gain: {low:+.1%} to {high:+.1%})",
            selected=selected.accuracy(),
            full=full.accuracy(),
            low=-comparison.high,
            high=-comparison.low,
        )
    verdict = {
        "better": Message("Wavelength selection improves the model"),
        "worse": Message("Wavelength selection makes the model worse"),
        "no clear difference": Message("Wavelength selection gives no significant improvement"),
    }[comparison.verdict]
    code = "selection_better" if comparison.verdict == "better" else "selection_not_better"
    return Message("{verdict}: {evidence}.", code=code, verdict=verdict, evidence=evidence)
