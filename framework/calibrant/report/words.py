"""A report's opening: what the metrics mean for the person who will use the model."""

from collections.abc import Iterator, Sequence

import numpy as np

from calibrant.model.evaluation import Evaluation
from calibrant.report.parts import Bullets, Heading, Part, Text
from calibrant.report.summary import selection_verdict

_INDEPENDENT = (
    "This is an independent validation as far as the samples are independent of the calibration. Its "
    "tests are those that ISO 12099 describes; this report claims compliance with no standard."
)
_INTERNAL = (
    "This is internal validation: every sample comes from the same data as the calibration. Samples from "
    "another season, operator or instrument may do worse. Only an independent set can tell."
)


def in_plain_words(
    evaluations: Sequence[Evaluation], replicates: str, remarks: Sequence[str]
) -> Iterator[Part]:
    said = [replicates]
    for each in evaluations:
        lead, words = _independent(each) if each.is_validation else _expectation(each)
        verdict = selection_verdict(each) or ""
        said += [verdict, f"{each.name}: {verdict}"]
        paragraphs = list(filter(None, [*words, verdict]))
        if len(evaluations) > 1:
            paragraphs = [" ".join(paragraphs)]
        yield Text("".join(paragraphs[:1]), lead)
        yield from map(Text, paragraphs[1:])
    yield Text(replicates)
    yield Text(_INDEPENDENT if evaluations[0].is_validation else _INTERNAL)
    yield Heading("What to look at")
    findings = [remark for remark in remarks if remark not in said]
    yield Bullets(findings) if findings else Text("No check found anything amiss.")


def _expectation(evaluation: Evaluation) -> tuple[str, list[str]]:
    cv, test, random = evaluation.cv, evaluation.test, evaluation.random
    if evaluation.data.classes:
        commonest = np.unique(cv.reference, return_counts=True)[1].max() / len(cv)
        lead = (
            f"Expect about {cv.accuracy():.0%} of new samples like these to get the right {evaluation.name}."
        )
        words = (
            f"That is the cross-validated accuracy; always naming the commonest class gives {commonest:.0%}."
        )
        metrics = [f"{each.accuracy() or 0:.1%}" for each in (test, random)]
    else:
        of_means = " for the mean of a sample's scans" if _is_of_means(evaluation) else ""
        lead = f"Expect an error of about {cv.rmse():.3g} in {evaluation.name} on new samples like these."
        words = (
            f"That is the RMSECV{of_means}; always answering the mean gives {cv.reference.std():.3g}. "
            f"{_interval(evaluation)}{_other_errors(evaluation)}"
        )
        metrics = [f"an RMSEP of {each.rmse() or 0:.3g}" for each in (test, random)]
    tested = f"The test set gave {metrics[0]}." if len(test) else ""
    if len(random):
        tested += (
            " A split by distance tends to leave the easy samples for the test; random splits of the same "
            f"sizes gave {metrics[1]}."
        )
    return lead, [words, tested]


def _is_of_means(evaluation: Evaluation) -> bool:
    return len(evaluation.cv_of_scans.data) > len(evaluation.data)


def _interval(evaluation: Evaluation) -> str:
    if (limits := evaluation.limits) is None:
        return ""
    scale = (
        f" on the {evaluation.calibration.target_transform} scale"
        if evaluation.calibration.target_transform
        else ""
    )
    scans = " from single scans" if _is_of_means(evaluation) else ""
    return (
        f"Of 20 predictions{scans}, 19 should be right to within ±{limits['interval_half_width']:.3g}{scale}."
    )


def _other_errors(evaluation: Evaluation) -> str:
    sentences = {
        "repeatability": " Scans of one sample differ in their prediction by an SD of {:.3g}.",
        "laboratory_sd": " The laboratory's own duplicate determinations differ by an SD of {:.3g}.",
    }
    metrics = evaluation.metrics
    return "".join(words.format(metrics[key]) for key, words in sentences.items() if metrics[key] is not None)


def _independent(evaluation: Evaluation) -> tuple[str, list[str]]:
    metrics, where = evaluation.metrics, f"On {evaluation.test.n_samples} samples"
    if evaluation.data.classes:
        expected = metrics["accuracy_cv"]
        lead = f"{where} the model gave {metrics['accuracy']:.1%} the right {evaluation.name}."
        return lead, [] if expected is None else [f"Its calibration had promised {expected:.1%}."]
    words = []
    if limits := evaluation.limits:
        words.append(
            f"Its calibration had promised {metrics['rmsecv']:.3g} (RMSECV). The 95% intervals held "
            f"{limits['interval_coverage']:.0%} of the reference values."
        )
    return f"{where} the model's error in {evaluation.name} is {metrics['rmsep']:.3g} (RMSEP).", words
