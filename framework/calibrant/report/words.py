"""A report's opening: what the figures mean for the person who will use the model."""

from collections.abc import Iterator

import numpy as np

from calibrant.base.arrays import ranking
from calibrant.base.errors import listing
from calibrant.report.parts import Bullets, Heading, Part, Text
from calibrant.validation.evaluation import Evaluation
from calibrant.validation.findings import Findings
from calibrant.validation.suspects import suspects_of
from calibrant.validation.verdicts import selection_verdict


def in_plain_words(result: Findings) -> Iterator[Part]:
    evaluations, said = list(result.targets.values()), []
    for each in evaluations:
        lead, words = _expectation(each) if result.recipe else _independent(each)
        verdict = selection_verdict(each) or ""
        said += [verdict, f"{each.name}: {verdict}"]
        paragraphs = list(filter(None, [*words, verdict]))
        if len(evaluations) > 1:
            paragraphs = [" ".join(paragraphs)]
        yield Text("".join(paragraphs[:1]), lead)
        yield from map(Text, paragraphs[1:])
    yield Text(str(result.replicates))
    yield Text(_kind_of_validation(result))
    findings = [remark for remark in result.cautions if remark not in said]
    for each in evaluations:
        findings += [
            f"{each.name}: {remark}" if len(evaluations) > 1 else remark for remark in _samples(each)
        ]
    yield Heading("What to look at")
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
        figures = [f"{each.accuracy() or 0:.1%}" for each in (test, random)]
    else:
        of_means = " for the mean of a sample's scans" if _is_of_means(evaluation) else ""
        lead = f"Expect an error of about {cv.rmse():.3g} in {evaluation.name} on new samples like these."
        words = (
            f"That is the RMSECV{of_means}; always answering the mean gives {cv.reference.std():.3g}. "
            f"{_interval(evaluation)}{_other_errors(evaluation)}"
        )
        figures = [f"an RMSEP of {each.rmse() or 0:.3g}" for each in (test, random)]
    tested = f"The test set gave {figures[0]}." if len(test) else ""
    if len(random):
        tested += (
            " A split by distance tends to leave the easy samples for the test; random splits of the same "
            f"sizes gave {figures[1]}."
        )
    return lead, [words, tested]


def _is_of_means(evaluation: Evaluation) -> bool:
    return len(evaluation.scans) > len(evaluation.data)


def _interval(evaluation: Evaluation) -> str:
    if (limits := evaluation.limits) is None:
        return ""
    scale = f" on the {evaluation.chain.target_transform} scale" if evaluation.chain.target_transform else ""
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
    figures, where = evaluation.metrics, f"On {evaluation.n_samples(evaluation.test)} samples"
    if evaluation.data.classes:
        expected = figures["accuracy_cv"]
        lead = f"{where} the model gave {figures['accuracy']:.1%} the right {evaluation.name}."
        return lead, [] if expected is None else [f"Its calibration had promised {expected:.1%}."]
    words = []
    if limits := evaluation.limits:
        words.append(
            f"Its calibration had promised {figures['rmsecv']:.3g} (RMSECV). The 95% intervals held "
            f"{limits['interval_coverage']:.0%} of the reference values."
        )
    if tests := evaluation.tests:
        failed = [name.replace("sep", "SEP") for name, test in tests.items() if not test.passed]
        words.append(f"Tests failed: {listing(failed)}." if failed else "It passed every test.")
    return f"{where} the model's error in {evaluation.name} is {figures['rmsep']:.3g} (RMSEP).", words


def _kind_of_validation(result: Findings) -> str:
    if result.recipe is None:
        return (
            "This is an independent validation as far as the samples are independent of the calibration. Its "
            "tests are those that ISO 12099 describes; this report claims compliance with no standard."
        )
    return (
        "This is internal validation: every sample comes from the same data as the calibration. Samples from "
        "another season, operator or instrument may do worse. Only an independent set can tell."
    )


def _samples(evaluation: Evaluation) -> Iterator[str]:
    """The few samples that deserve a second look."""
    if (limits := evaluation.limits) and (flagged := limits["flagged_test_samples"]):
        yield (
            f"Test spectra flagged as outliers ({len(flagged)} of {len(evaluation.test)}): "
            f"{listing(flagged, 8)}."
        )
    if not evaluation.data.classes and not suspects_of(evaluation):  # gross ones have their own warning
        rows = np.r_[evaluation.cv.rows, evaluation.test.rows]
        losses = np.r_[evaluation.cv.losses, evaluation.test.losses]
        worst = ranking(losses)[: np.sum(losses > 3.5**2 * losses.mean())]
        if names := list(dict.fromkeys(evaluation.data.samples[rows[worst]])):
            yield (
                f"Check the laboratory values and spectra of {listing(names, 8)}: over 3.5 times the usual "
                f"error, and {losses[worst].sum() / losses.sum():.0%} of all squared error."
            )
