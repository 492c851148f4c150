"""Whether a model does as well as it should."""

from collections.abc import Iterator

import numpy as np

import calibrant as cb
from calibrant.diagnostics import Evaluation, Found, selection_verdict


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
