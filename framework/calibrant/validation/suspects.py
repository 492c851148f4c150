"""Samples whose laboratory value is grossly at odds with their spectrum."""

from collections.abc import Iterator

import attrs
import numpy as np

from calibrant.base.arrays import Floats, ranking
from calibrant.base.errors import listing
from calibrant.chains.targets import transformed
from calibrant.replicates.averaging import sample_name
from calibrant.steps.groups import Groups, first_equal
from calibrant.validation.evaluation import Evaluation

GROSS = 6  # times the usual error, which comes from a quantile so that the suspects cannot inflate it
_IF_ZERO = "If 0 means that it was not measured, give --missing 0."
_FEWEST = 12  # samples, to know the usual error by


@attrs.frozen
class Suspect:
    sample: str
    reference: float
    predicted: float


def suspects_of(evaluation: Evaluation) -> list[Suspect]:
    """By their held-out predictions, the worst first."""
    if evaluation.data.classes:
        return []
    data, parts = evaluation.data, (evaluation.cv, evaluation.test)
    rows, reference, predicted = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("rows", "reference", "predicted")
    )
    samples = Groups.by(data.specimen[rows] * len(rows) + first_equal(reference))  # a slip may be in one scan
    if len(samples) < _FEWEST:
        return []
    reference, predicted = samples.means(reference), samples.means(predicted)
    # Errors are even on the scale that the model was fitted on.
    fitted_on = [transformed(each, evaluation.chain.target_transform) for each in (reference, predicted)]
    errors = np.nan_to_num(fitted_on[1] - fitted_on[0], posinf=0, neginf=0)
    misses = np.abs(errors - np.median(errors))  # a bias is no fault of any one sample
    usual = np.quantile(misses, 0.68)
    # Under a very good model, a miss that is small beside the differences between samples is not gross.
    spread = np.ptp(np.quantile(fitted_on[0][np.isfinite(fitted_on[0])], [0.16, 0.84])) / 2
    is_gross = misses > max(GROSS * usual, 1.25 * spread)
    # Where the spectrum is an outlier, the prediction is the likelier culprit, unless the value is one too.
    is_among_others = (reference >= reference[~is_gross].min()) & (reference <= reference[~is_gross].max())
    is_gross &= ~((samples.means(_is_outlier(evaluation)[rows]) > 0.5) & is_among_others)
    # The worst values also drag the predictions of their neighbours along.
    is_gross &= misses > 0.4 * misses[is_gross].max(initial=0)
    worst = [one for one in ranking(misses) if is_gross[one]]
    members = samples.members()
    return [
        Suspect(sample_name(data.samples[rows[members[one]]]), float(reference[one]), float(predicted[one]))
        for one in worst
    ]


def _is_outlier(evaluation: Evaluation) -> Floats:
    """1 for each row whose spectrum, when it was held out, passed a limit of T2 or Q."""
    flags = np.zeros(len(evaluation.data))
    if trust := evaluation.chain.trust:
        flags[evaluation.test.rows] = evaluation.of_test("outlier")
        if len(evaluation.calibration):
            flags[evaluation.calibration.rows] = trust.domain.is_outlier(trust.held_out)
    return flags


def _zeros_far_from_the_rest(evaluation: Evaluation) -> Iterator[str]:
    """So many that they set the usual error themselves."""
    if evaluation.data.classes:
        return
    rows = np.r_[evaluation.calibration.rows, evaluation.test.rows]
    values = np.r_[evaluation.calibration.reference, evaluation.test.reference]
    others, is_zero = values[values != 0], values == 0
    if is_zero.mean() > 0.1 and len(np.unique(others)) > 5 and others.min() > np.ptp(others):
        yield (
            f"{evaluation.name} is 0 for {listing(evaluation.data.samples[rows[is_zero]])}, where the "
            f"others run from {others.min():g} to {others.max():g}. {_IF_ZERO}"
        )


def suspect_values(evaluation: Evaluation) -> Iterator[str]:
    yield from _zeros_far_from_the_rest(evaluation)
    if suspects := suspects_of(evaluation):
        names = (f"{each.sample} ({each.reference:.4g}, predicted {each.predicted:.3g})" for each in suspects)
        zeros = f" {_IF_ZERO}" * any(not each.reference for each in suspects)
        yield (
            f"Laboratory values of {evaluation.name} that are grossly at odds with their spectra: "
            f"{listing(names)}. They were kept, and raise the error; check them, and mend or `exclude` "
            f"them.{zeros}"
        )
