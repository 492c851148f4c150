"""What a run's figures mean, in words."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from calibrant.base.errors import warn
from calibrant.validation.evaluation import Evaluation
from calibrant.validation.split_checks import FEW_TEST_SAMPLES
from calibrant.validation.suspects import suspect_values


def selection_verdict(evaluation: Evaluation) -> str | None:
    """Whether the selectors earned their place."""
    comparison = evaluation.against_baseline()
    if comparison is None or evaluation.bands is None:  # a search may have chosen no selector
        return None
    ours, theirs = evaluation.cv, evaluation.baseline_cv
    if comparison.is_ratio:
        figures = f"RMSECV {ours.rmse():.3g} with it and {theirs.rmse():.3g} without"
        spread = f"ratio {comparison.value:.3g}, 95% interval {comparison.low:.3g} to {comparison.high:.3g}"
    else:
        figures = (
            f"cross-validated accuracy {ours.accuracy():.1%} with it and {theirs.accuracy():.1%} without"
        )
        spread = f"95% interval of the gain {-comparison.high:+.1%} to {-comparison.low:+.1%}"
    opening = {
        "better": "Selection did better than the full spectrum",
        "worse": "Selection is no better than the full spectrum, and in fact worse",
        "no clear difference": "Selection is no better than the full spectrum, within the uncertainty",
    }[comparison.verdict]
    return f"{opening}: {figures} ({spread})."


def cautions(evaluation: Evaluation) -> Iterator[str]:
    """The findings that count against a model."""
    cv, guessing = evaluation.cv, evaluation.against_guessing()
    q2 = None if evaluation.data.classes else cv.explained()
    # With a handful of samples the interval is wide whatever the model, so a high Q2 speaks for itself.
    if guessing.verdict != "better" and (q2 is None or q2 < 0.5):
        if evaluation.data.classes:
            yield (
                "The model is no better than always naming the commonest class: its cross-validated "
                f"accuracy of {cv.accuracy():.1%} is not clearly higher."
            )
        elif q2 is not None:
            yield f"The model is no better than predicting the mean: Q2 ({q2:.2f}) is not clearly above 0."
    comparison = evaluation.against_baseline()
    if comparison and comparison.verdict != "better" and (verdict := selection_verdict(evaluation)):
        yield verdict
    yield from suspect_values(evaluation)
    yield from _flagged(evaluation)


def validation_cautions(evaluation: Evaluation) -> Iterator[str]:
    """What counts against a saved model on an independent set."""
    findings = {
        "bias": "The bias of {0.value:.3g} is significant (its limit is {0.limit:.3g}).",
        "slope": "The slope of {0.value:.3g} differs significantly from 1.",
        "sep": (
            "The SEP of {0.value:.3g} is significantly above the calibration's error (its limit is "
            "{0.limit:.3g})."
        ),
    }
    yield from (findings[name].format(test) for name, test in evaluation.tests.items() if not test.passed)
    if (count := evaluation.n_samples(evaluation.test)) < FEW_TEST_SAMPLES:
        yield f"The set has only {count} samples, fewer than {FEW_TEST_SAMPLES}, so its figures are rough."
    yield from suspect_values(evaluation)
    yield from _flagged(evaluation)


def _flagged(evaluation: Evaluation) -> Iterator[str]:
    """A few flags are expected of ordinary samples; only many are a finding."""
    flags = evaluation.of_test("outlier") if evaluation.chain.trust else np.empty(0)
    if flags.sum() > max(0.2 * len(flags), 3):
        yield (
            f"{flags.sum()} of {len(flags)} test spectra are unlike those of the calibration (T2 or Q past "
            "its limit), so the model's intervals do not hold for them."
        )


def warn_of(evaluations: Sequence[Evaluation], findings: Callable[[Evaluation], Iterator[str]]) -> None:
    """Each target's findings, under its name if there are several."""
    for each in evaluations:
        for remark in findings(each):
            warn(f"{each.name}: {remark}" if len(evaluations) > 1 else remark)
