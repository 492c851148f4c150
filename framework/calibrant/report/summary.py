"""A result as lines and rows of text, for the terminal."""

from collections.abc import Sequence
from typing import Any

from calibrant.base.errors import listing
from calibrant.base.manual import brief
from calibrant.chains.chain import Chain
from calibrant.validation.evaluation import Evaluation
from calibrant.validation.metrics import class_figures
from calibrant.validation.split_checks import sizes_in_words
from calibrant.validation.verdicts import selection_verdict

FIGURES = {
    "rmsecv": ("RMSECV", "error with the whole chain refitted in each fold"),
    "q2": ("Q2", "share of the variance that those folds predicted"),
    "rmsep": ("RMSEP", "error on the test set"),
    "rmsep_random": ("RMSEP, random", "the same over random splits, which keep no easy test set"),
    "r2p": ("R2P", "1 - SSE / total sum of squares, on the test set"),
    "bias": ("Bias", "mean of predicted - reference, on the test set"),
    "sep": ("SEP", "SD of the test errors"),
    "slope": ("Slope", "of reference regressed on predicted"),
    "rpd": ("RPD", "SD of the test references / RMSEP"),
    "rpiq": ("RPIQ", "their interquartile range / RMSEP"),
    "repeatability": ("Repeatability", "SD of the held-out predictions among one sample's scans"),
    "laboratory_sd": ("Laboratory SD", "the laboratory's own error, from its duplicate determinations"),
    "rmsec": ("RMSEC", "fit to the calibration rows; says nothing of new samples"),
    "accuracy_cv": ("Accuracy, CV", "with the whole chain refitted in each fold"),
    "balanced_accuracy_cv": ("Balanced accuracy, CV", "mean of the classes' sensitivities in those folds"),
    "accuracy": ("Accuracy", "share of the test set labelled rightly"),
    "accuracy_random": ("Accuracy, random", "the same over random splits, which keep no easy test set"),
    "balanced_accuracy": ("Balanced accuracy", "mean of the classes' sensitivities on the test set"),
}
_TESTS = {
    "bias": ("Bias", "a limit of {1}, which is t SEP / sqrt(n)"),
    "slope": ("Slope", "1, by a t of {0} whose limit is {1}"),
    "sep": ("SEP", "a limit of {1}, which is the calibration's RMSECV times sqrt(F)"),
}


def number(value: Any) -> str:
    return "" if value is None else f"{value:.4g}" if abs(value) < 1e4 else f"{value:.6g}"


def headline(evaluation: Evaluation) -> str:
    chain, test = evaluation.chain, evaluation.test
    sizes = sizes_in_words((chain.n_samples, evaluation.n_samples(test)), (len(chain.samples), len(test)))
    components = getattr(evaluation.chain.stages[-1].fitted, "n_components", None)
    return (
        f"{evaluation.name}: {evaluation.chain}{f' ({components} components)' if components else ''}; {sizes}"
    )


def figure_table(evaluation: Evaluation) -> tuple[list[str], list[list[str]]]:
    """A header, and the name, value, any baseline value and the meaning of each figure that the run has."""
    columns = {"Value": evaluation.metrics} | (
        {"Full spectrum": evaluation.baseline} if evaluation.baseline else {}
    )
    rows = [
        [label, *(number(figures.get(key)) for figures in columns.values()), meaning]
        for key, (label, meaning) in FIGURES.items()
        if columns["Value"].get(key) is not None
    ]
    return ["Figure", *columns, "Meaning"], rows


def significance_table(evaluation: Evaluation) -> tuple[list[str], list[list[str]]]:
    rows = [
        [
            _TESTS[name][0],
            number(test.value),
            _TESTS[name][1].format(number(abs(test.statistic)), number(test.limit)),
            "passed" if test.passed else "failed",
        ]
        for name, test in evaluation.tests.items()
    ]
    return ["Test", "Value", "Against", "Outcome"], rows


def selection_lines(evaluation: Evaluation) -> list[str]:
    if (bands := evaluation.bands) is None:
        return []
    runs = bands.runs(kept=True)
    ends = [(bands.axis.values[run[0]], bands.axis.values[run[-1]]) for run in runs]
    names = [
        bands.axis.label(last) if first == last else f"{first:.7g}-{bands.axis.label(last)}"
        for first, last in ends
    ]
    shares = [f"{name} ({bands.frequency[run].mean():.0%})" for name, run in zip(names, runs, strict=True)]
    kept = f"Kept {bands.kept.sum()} of {len(bands.kept)} wavelengths (share of folds that did too): "
    return [kept + listing(shares), str(selection_verdict(evaluation)), ""]


def confusion_rows(evaluation: Evaluation) -> tuple[str, list[str], list[list[str]]]:
    """A caption, header and rows: the test set's confusion matrix, or without one that of the folds."""
    scored, classes = evaluation.test if len(evaluation.test) else evaluation.cv, evaluation.data.classes
    figures = class_figures(scored, classes)
    rows = [
        [name, *map(str, counts), number(figures["sensitivity"][name]), number(figures["specificity"][name])]
        for name, counts in zip(classes, scored.confusion(classes), strict=True)
    ]
    where = "test set" if len(evaluation.test) else "validation folds"
    caption = f"Confusion matrix of the {where}: a row for each true class, a column for each prediction."
    return caption, ["Class", *classes, "Sensitivity", "Specificity"], rows


def search_table(evaluation: Evaluation, most: int) -> tuple[str, list[str], list[list[str]]]:
    """A caption, header and rows: the best candidates, any other that won, and those that failed."""
    search = evaluation.search
    assert search
    mark = "averaged" if len(search["chosen"]) > 1 else "chosen"
    failed = [each for each in search["candidates"] if each["reason"]]
    rows = [
        [
            "" if each["error"] is None else str(rank),
            each["candidate"],
            number(each["error"]),
            number(each["standard_error"]),
            str(each["wins"]),
            mark if each["candidate"] in search["chosen"] else each["reason"] or "",
        ]
        for rank, each in enumerate(search["candidates"], 1)
        if each["candidate"] in search["chosen"] or each["wins"] or rank <= most or each in failed[:most]
    ]
    caption = (
        f"The search tried {search['n_tried']:,} of {search['n_offered']:,} candidates"
        + (f", of which {len(failed):,} failed" if failed else "")
        + ". These errors chose the winner, so they flatter it; the validation repeats the whole search in "
        f"each of its {search['n_folds']} folds, and Wins counts those that a candidate won."
    )
    if search["chosen"][0] != search["candidates"][0]["candidate"]:
        caption += " The better ones did not win by the recipe's margin, so a simpler one stands."
    error = "Error rate" if evaluation.data.classes else "Inner RMSECV"
    return caption, ["Rank", "Candidate", error, "SE", "Wins", ""], rows


def transfer_table(chains: Sequence[Chain]) -> tuple[str, list[str], list[list[str]]]:
    columns = {"before": "Before", "after": "After", "rmsecv": "Model's RMSECV", "expected": "Expected"}
    figures = [
        (name, chain.bridges[-1].step, each)
        for chain in chains
        for name, each in chain.bridges[-1].figures.items()
    ]
    keys = [key for key in columns if any(each[key] is not None for *_, each in figures)]
    rows = [[name, brief(step), *(number(each[key]) for key in keys)] for name, step, each in figures]
    measure = (
        "share of the standards that get another label"
        if chains[0].classes
        else "RMS difference in the standards' predictions"
    )
    caption = f"Before and After are the {measure} on the new instrument; After is cross-validated."
    if "expected" in keys:
        caption += " Expected joins it with the model's own RMSECV: the error on new samples there."
    return caption, ["Target", "Method", *(columns[key] for key in keys)], rows
