"""A comparison of recipes in words, tables and a page. All are made from what its result.json holds."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from calibrant.base.errors import listing
from calibrant.plots.drawing import BLUE, Figure, as_text, class_ticks, figure, rule
from calibrant.recipes.recipe import Recipe
from calibrant.recipes.splitting import Division
from calibrant.report.figures.sets import coverage_figure
from calibrant.report.parts import Bullets, Code, Heading, Part, Plot, Plots, Section, Table, Text, render
from calibrant.report.summary import number
from calibrant.steps.data import Data

Summary = Mapping[str, Any]

_WORDS = {
    "regression": ("rmsecv", "RMSECV", "rmsep", "RMSEP", "ratio", "RMSECV over that of the best"),
    "classification": (
        "accuracy_cv",
        "Accuracy, CV",
        "accuracy",
        "Accuracy",
        "error_rate_difference",
        "Error rate above the best",
    ),
}


def conclusions(summary: Summary) -> list[str]:
    recipes, best, (cv, *_) = summary["recipes"], summary["best"], _WORDS[summary["task"]]
    is_regression = summary["task"] == "regression"
    lines = [
        f"On the same folds of {summary['n_samples']} samples, {best} has the "
        f"{'lowest RMSECV' if is_regression else 'highest accuracy'}, {recipes[best][cv]:.3g}."
    ]
    for verdict, words in {"no clear difference": "Not clearly worse", "worse": "Clearly worse"}.items():
        if names := [name for name, each in recipes.items() if each["verdict"] == verdict]:
            lines.append(f"{words}: {listing(names)}.")
    if not summary["same_test_set"]:
        lines.append(
            f"{'RMSEPs' if is_regression else 'Accuracies'} from different test sets do not rank models: a "
            "splitter that leaves the easy samples for the test gets a better figure without a better model."
        )
    return [*lines, summary["replicates"]["summary"]]


def comparison_tables(summary: Summary) -> Iterator[Table]:
    recipes, (cv, cv_title, test, test_title, measure, measure_title) = (
        summary["recipes"],
        _WORDS[summary["task"]],
    )

    def span(each: Summary, low: str, high: str) -> str:
        return f"{number(each[low])} to {number(each[high])}"

    yield Table(
        ["Recipe", cv_title, measure_title, "95% interval", "Verdict"],
        [
            [
                name,
                number(each[cv]),
                number(each[measure]),
                "" if name == summary["best"] else span(each, f"{measure}_low", f"{measure}_high"),
                each["verdict"],
            ]
            for name, each in recipes.items()
        ],
        "Every recipe refitted in the same folds, and paired with the best one sample by sample.",
    )
    ranges = ["Calibration range", "Test range"] if summary["task"] == "regression" else []
    rows = [
        [
            name,
            each["splitter"],
            number(each[test])
            + (f" (SD {each[f'{test}_sd']:.2g} of {each['n_repeats']})" if each["n_repeats"] > 1 else ""),
            *(span(each, f"{part}_min", f"{part}_max") for part in ("calibration", "test") if ranges),
            f"{each['mean_gap']:.2g} / {each['largest_gap']:.2g}",
        ]
        for name, each in recipes.items()
        if each["n_repeats"]
    ]
    if rows:
        yield Table(
            ["Recipe", "Splitter", test_title, *ranges, "Coverage gap"],
            rows,
            "Each recipe on its own test set; a random one that was repeated gives means. The coverage gap "
            "is the mean / largest distance from a test spectrum to the nearest calibration spectrum, over "
            "the spread of all spectra.",
        )


def comparison_html(summary: Summary, data: Data, entrants: Mapping[str, tuple[Recipe, Division]]) -> str:
    first, *rest = conclusions(summary)
    warnings = [remark for remark in summary["warnings"] if remark not in rest]
    opening: list[Part] = [Text("", first), *map(Text, rest), Bullets(warnings)]
    splits = {summary["recipes"][name]["splitter"]: division for name, (_, division) in entrants.items()}
    maps = [
        Plot.of(coverage_figure(data, each.calibration, each.test, tsne_seed=None), splitter)
        for splitter, each in splits.items()
        if each.test.size
    ]
    recipes = (
        part
        for name, (recipe, _) in entrants.items()
        for part in (Heading(name), Code(recipe.without_folders().to_yaml()))
    )
    facts = [
        ("SHA-256 of the values", summary["data_sha256"]),
        ("Versions", ", ".join(f"{name} {version}" for name, version in summary["versions"].items())),
    ]
    return render(
        f"Comparison of recipes for {summary['target']}",
        f"{len(entrants)} recipes; {data.axis}",
        [
            Section("In plain words", opening),
            Section(
                "Figures", [*comparison_tables(summary), Plots([Plot.of(_paired_figure(summary)), *maps])]
            ),
            Section("Provenance", [Table((), facts), *recipes]),
        ],
    )


def _paired_figure(summary: Summary) -> Figure:
    *_, measure, title = _WORDS[summary["task"]]
    value, low, high = (
        np.array([each[measure + end] for each in summary["recipes"].values()])
        for end in ("", "_low", "_high")
    )
    trace = {
        "x": value,
        "y": np.arange(len(value)),
        "mode": "markers",
        "marker": {"color": BLUE, "size": 9},
        "error_x": {"array": high - value, "arrayminus": value - low},
        "hovertext": [as_text(name) for name in summary["recipes"]],
    }
    return figure(
        [trace],
        "Paired differences",
        title,
        "",
        "A recipe whose 95% interval crosses the dashed line is not clearly worse than the best.",
        yaxis=class_ticks(list(summary["recipes"])) | {"autorange": "reversed"},
        shapes=[rule("x", 1 if measure == "ratio" else 0)],
    )
