"""Whether a model does as well as it should."""

from collections.abc import Iterator

import numpy as np

import calibrant as cb
from calibrant.diagnostics import Evaluation, Found, selection_verdict
from calibrant_plugins.diagnostics.sets import FEW_TEST_SAMPLES, ROUGH

_FAILED = {
    "bias": "The bias of {0.value:.3g} is significant (its limit is {0.limit:.3g}).",
    "slope": "The slope of {0.value:.3g} differs significantly from 1.",
    "sep": "The SEP of {0.value:.3g} is significantly above the calibration's error "
    "(its limit is {0.limit:.3g}).",
}


class Skill(cb.Diagnostic):
    """Whether the model beats always answering the mean, or the commonest class."""

    name = "skill"

    def check(self, held_out: cb.HeldOut, evaluation: Evaluation) -> Iterator[Found]:
        if evaluation.is_validation:
            return
        reference = held_out.reference
        if held_out.data.classes:
            labels, counts = np.unique(reference, return_counts=True)
            if evaluation.against((reference != labels[counts.argmax()]) * 1.0).verdict != "better":
                yield (
                    "The model is no better than always naming the commonest class: its cross-validated "
                    f"accuracy of {held_out.accuracy():.1%} is not clearly higher."
                )
            return
        q2, against_mean = held_out.r2(), evaluation.against((reference - reference.mean()) ** 2)
        # With a handful of samples the interval is wide whatever the model, so a high Q2 speaks for itself.
        if against_mean.verdict != "better" and q2 is not None and q2 < 0.5:
            yield f"The model is no better than predicting the mean: Q2 ({q2:.2f}) is not clearly above 0."


class Selection(cb.Diagnostic):
    """Whether selecting wavelengths beats the full spectrum."""

    name = "selection"

    def check(self, held_out: cb.HeldOut, evaluation: Evaluation) -> Iterator[Found]:
        comparison, verdict = evaluation.against_baseline(), selection_verdict(evaluation)
        if comparison and verdict and comparison.verdict != "better":
            yield verdict


class Significance(cb.Diagnostic):
    """A saved model's bias, slope and SEP on an independent set, and that set's size."""

    name = "significance"

    def check(self, held_out: cb.HeldOut, evaluation: Evaluation) -> Iterator[Found]:
        yield from (_FAILED[name].format(test) for name, test in evaluation.tests.items() if not test.passed)
        if evaluation.is_validation and (count := held_out.n_samples) < FEW_TEST_SAMPLES:
            yield f"The set has only {count} samples{ROUGH}"
