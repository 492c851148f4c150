"""The result of `cb.grid`: its overview, the sections of its report, and its files."""

import collections
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from calibrant import Data, Figure, HeldOut, Message, Recipe, Result, listing
from calibrant.catalogue import nested_steps
from calibrant.messages import SEMICOLONS, joined, translated
from calibrant.metrics import metric, metric_value, paired, rounded
from calibrant.report import (
    Code,
    Heading,
    OverviewPart,
    Part,
    Plots,
    Section,
    SetStatistics,
    Statistic,
    Table,
    Text,
    Verdict,
    batches_in_words,
    file_hashes,
    provenance_section,
    sizes_in_words,
    versions,
)
from calibrant.samples import SampleTable
from calibrant.study import BatchCheck, Division
from calibrant_plugins.paper.methods.study import FILE_NAMES
from calibrant_plugins.paper.tabulating.methods import GridMethods
from calibrant_plugins.paper.tabulating.plots import heat_maps, leaders_plot
from calibrant_plugins.paper.tabulating.rows import Row, cv_metrics
from calibrant_plugins.paper.tabulating.tables import (
    COMBINATION,
    data_frame,
    leaders_table,
    page_table,
    ranking_metric,
    sheets,
)
from calibrant_plugins.paper.wording import (
    INTERVALS_NOTE,
    MOST_IN_OVERVIEW,
    best_in_words,
    key_statistic,
    replicates_note,
)

N_LEADERS = 10
ON_A_PAGE = 300

_REFITTED = Message(
    "All steps, including wavelength selection, were refitted in each cross-validation fold. Selecting "
    "wavelengths once, before cross-validation, would make the errors optimistically biased."
)
_SELECTION_NOTE = Message(
    "Each combination was compared with the best one, sample by sample, at the 5% significance level. A run "
    "of best.yaml allows for the selection, so its statistics of cross-validation may be worse than its row."
)
_SIZES_NOTE = Message(
    "Variables: the number of wavelengths used. LVs: the number of latent variables, or of principal "
    "components for a model based on PCA."
)


@attrs.frozen(kw_only=True, eq=False)
class GridReport:
    """What `cb.grid` found.

    Attributes:
        nested: the predictions of nested cross-validation; None if there were too few samples.
        chosen: the row that was selected in each of its outer folds.
    """

    recipe: Recipe
    data: Data
    division: Division
    rows: Sequence[Row]
    best: Row
    nested: HeldOut | None
    chosen: Sequence[Row]
    batches: BatchCheck | None
    replicates: SampleTable
    data_sha256: str
    inputs: list[Path]
    warnings: Sequence[Message]
    methods: GridMethods
    files: dict[str, str] = attrs.Factory(lambda self: file_hashes(self.recipe.inputs), takes_self=True)

    def result(self) -> Result:
        target = self.best.target
        verdict = self._verdict()
        conclusions = [verdict.words, *self._explanations()]
        facts = [listing(self.files, 3) if self.files else "", self._sizes(), self.data.axis]
        sizes = Message(
            "{target}: {sizes}. The best combination is in bold.", target=target, sizes=self._sizes()
        )
        notes = [
            sizes,
            *conclusions,
            *([_SELECTION_NOTE] if self._has_selection else []),
            _REFITTED,
            INTERVALS_NOTE,
            _SIZES_NOTE,
        ]
        notes += [note.words for note in replicates_note(self.replicates, self.warnings)]
        attachments: dict[str, Callable[[str], bytes]] = {
            name: functools.partial(self.methods.file, name) for name in FILE_NAMES
        }
        if recipe := self._best_recipe():
            attachments["best.yaml"] = functools.partial(_recipe_file, recipe)
        return Result(
            title=Message("Comparison table for {target}", target=target),
            subtitle=joined(facts, SEMICOLONS),
            overview=[verdict, *self._overview()],
            main_plots=self._main_plots,
            sections=self._sections,
            summary=self._summary([*conclusions, str(self.replicates)]),
            table=data_frame(self.rows, self.best),
            table_name="grid",
            warnings=self.warnings,
            replicates=self.replicates,
            inputs=self.inputs,
            sheets=sheets(self.rows, self.best, notes, self._set_statistics().for_workbook()),
            statistics=self._set_statistics().table,
            attachments=attachments,
            is_lasting=True,
        )

    def _set_statistics(self) -> SetStatistics:
        return SetStatistics.of([self.data], self.division.calibration, self.division.test)

    def _ranked(self) -> list[Row]:
        losses = {row: row.cv.losses.mean() for row in self.rows if row.cv is not None}
        return sorted(losses, key=lambda row: (row is not self.best, losses[row]))

    def _leaders(self, most: int, *, with_intervals: bool) -> Table:
        leaders = self._ranked()[:most]
        count = ""
        if len(leaders) < len(self.rows):
            count = Message("The best {n} of {total}.", n=len(leaders), total=len(self.rows))
        caption = joined([count, INTERVALS_NOTE if with_intervals else ""])
        return leaders_table(leaders, caption, with_intervals=with_intervals)

    def _sizes(self) -> str:
        calibration, test = self.division.calibration, self.division.test
        n_calibration, n_test = (len(np.unique(self.data.specimen[rows])) for rows in (calibration, test))
        return sizes_in_words((n_calibration, n_test), (len(calibration), len(test)))

    def _best_recipe(self) -> Recipe | None:
        """The recipe of the best row; None if there is a scikit-learn step, which cannot be saved."""
        if any(step.why_unsavable for step in nested_steps(self.recipe.steps)):
            return None
        chosen_from = self.recipe.steps if len(self.rows) > 1 else self.recipe.chosen_from
        return attrs.evolve(self.recipe, steps=self.best.steps, chosen_from=chosen_from)

    @property
    def _has_selection(self) -> bool:
        """Whether the best row was selected from several."""
        return len(self._ranked()) > 1

    def _verdict(self) -> Verdict:
        advice: list[str] = []
        if self._best_recipe():
            advice.append(Message("To build the model, use `calibrant run best.yaml`."))
        if not self._has_selection:
            words = Message("Only {name} could be evaluated, so nothing was compared.", name=self.best.title)
            return Verdict(words, "warning" if len(self.rows) > 1 else "neutral", joined(advice))
        if self.nested is None:
            advice.append(
                Message("Validate on new samples, as the best of many results is optimistically biased.")
            )
        else:
            advice.append(
                Message(
                    "Report the {statistic} ({value}), because the best of many results is too optimistic.",
                    value=metric_value(cv_metrics(self.nested), ranking_metric(self.best), self.best.target),
                    statistic=self._nested_name(),
                )
            )
        best_cv, *others = (row.cv for row in self._ranked() if row.cv is not None)
        n_tied = sum(paired(other, best_cv.losses).verdict != "worse" for other in others)
        best = best_in_words(self.best.title, self.best.metrics, ranking_metric(self.best), self.best.target)
        if n_tied:
            words = Message.plural(
                "{best}, but {n} other combination is not significantly worse.",
                "{best}, but {n} other combinations are not significantly worse.",
                n=n_tied,
                best=best,
            )
        else:
            words = Message("{best}, and is significantly better than all other combinations.", best=best)
        return Verdict(words, "neutral", joined(advice))

    def _overview(self) -> Iterator[OverviewPart]:
        """What follows the verdict on the first screen."""
        key = ranking_metric(self.best)
        yield key_statistic(self.best.metrics, key, self.best.target)
        if self._has_selection and self.nested is not None:
            title = Message("Nested accuracy") if self.data.classes else Message("Nested RMSECV")
            yield Statistic(
                title,
                metric_value(cv_metrics(self.nested), key, self.best.target),
                Message("expected on new samples"),
            )
        if len(self.division.test):
            yield key_statistic(
                self.best.metrics, "accuracy" if self.data.classes else "rmsep", self.best.target
            )
        if self.data.classes:
            yield Statistic(Message("Largest class"), self._baseline(), Message("share of the samples"))
        else:
            yield Statistic(Message("SD"), self._baseline(), Message("of the reference values"))
        if self._has_selection:
            yield self._leaders(MOST_IN_OVERVIEW, with_intervals=False)
        if self.batches and self.batches.verdict != "no effect":
            yield Text(batches_in_words(self.batches))
        yield from replicates_note(self.replicates, self.warnings)

    def _nested_name(self) -> Message:
        return Message("nested accuracy") if self.data.classes else Message("nested RMSECV")

    def _baseline(self) -> str:
        """The score of a model that ignores the spectra: the SD, or the share of the most frequent class."""
        assert self.best.cv is not None
        reference = self.best.cv.reference
        if not self.data.classes:
            return self.best.target.amount(rounded(reference.std()))
        return f"{np.unique(reference, return_counts=True)[1].max() / len(reference):.0%}"

    def _explanations(self) -> Iterator[str]:
        """The statistics of the first screen as sentences."""
        if self._has_selection:
            yield self._nested_in_words()
        if self.data.classes:
            yield Message("The most frequent class makes up {share} of the samples.", share=self._baseline())
        else:
            yield Message("The SD of the reference values is {sd}.", sd=self._baseline())
        if len(self.division.test):
            yield self._test_set_in_words()
        if self.batches:
            yield batches_in_words(self.batches)

    def _nested_in_words(self) -> str:
        if self.nested is None:
            return Message(
                "The best of many results is optimistically biased. There are too few samples to estimate "
                "this bias by nested cross-validation."
            )
        return Message(
            "The {statistic} is {value}. It allows for the selection of the best combination, and is the "
            "value to expect for similar new samples.",
            statistic=self._nested_name(),
            value=metric(cv_metrics(self.nested), ranking_metric(self.best), self.best.target),
        )

    def _test_set_in_words(self) -> str:
        words = [
            Message(
                "The test set was not used in the selection. On the test set, the {statistic} of the best "
                "combination is {value}.",
                statistic=Message("accuracy") if self.data.classes else "RMSEP",
                value=metric(
                    self.best.metrics, "accuracy" if self.data.classes else "rmsep", self.best.target
                ),
            )
        ]
        if self.recipe.split and self.recipe.split.by_distance:
            words.append(Message("A distance-based split tends to make this value optimistically biased."))
        return joined(words)

    def _summary(self, conclusions: list[str]) -> dict[str, Any]:
        chosen = {"chosen": [row.label for row in self.chosen]}
        return {
            "target": self.data.targets[0],
            "task": self.data.task,
            "n_calibration": len(self.division.calibration),
            "n_test": len(self.division.test),
            "test_samples": self.data.samples[self.division.test].tolist(),
            "replicates": self.replicates.to_dict(),
            "best": self.best.label,
            "nested": None if self.nested is None else cv_metrics(self.nested) | chosen,
            "candidates": [
                {"candidate": row.label, **row.choices, **row.metrics, "reason": row.reason}
                for row in self.rows
            ],
            "conclusions": conclusions,
            "warnings": self.warnings,
            "files": self.files,
            "data_sha256": self.data_sha256,
            "versions": versions(),
        }

    def _main_plots(self) -> list[Figure]:
        return [leaders_plot(self._ranked())]

    def _sections(self) -> list[Section]:
        maps = heat_maps(self.rows, self.best)
        return [
            Section(Message("Sample sets"), [self._set_statistics().for_report()]),
            Section.of(Message("Comparison table"), self._tables()),
            Section(Message("Heat maps"), [Plots.of(*maps)] if maps else []),
            Section.of(Message("Expected performance"), self._expected_performance()),
            Section.of(Message("Building the model"), self._next_step()),
            provenance_section(
                self.files, (Message("SHA-256 of the values"), self.data_sha256), then=self._written_recipe()
            ),
        ]

    def _next_step(self) -> Iterator[Part]:
        recipe = self._best_recipe()
        if not recipe:
            return
        yield Text(
            Message(
                "The file best.yaml, in the folder of this report, is the recipe of the best combination. "
                "Run it to get the model, its diagnostics, its figures and its methods paragraph. The recipe "
                "lists all combinations under `chosen_from`, so the reported error allows for the selection."
            )
        )
        yield Code(f"calibrant run best.yaml{'' if recipe.inputs else ' DATA'} --out best --figures pdf")

    def _tables(self) -> Iterator[Part]:
        caption = Message(
            "All statistics, best combination first. The files grid.xlsx and grid.csv list all combinations "
            "in the order of the recipe."
        )
        yield Text(_REFITTED)
        yield page_table(self._ranked()[:ON_A_PAGE], self.best, joined([caption, _SIZES_NOTE]))
        yield self._leaders(N_LEADERS, with_intervals=True)
        failed = [(row.title, row.reason) for row in self.rows if row.reason]
        if failed:
            yield Table([COMBINATION, Message("Reason")], failed[:ON_A_PAGE], Message("Failed combinations"))

    def _expected_performance(self) -> Iterator[Part]:
        yield from map(Text, self._explanations())
        if not (self.chosen and self._has_selection):
            return
        yield Heading(Message("Nested cross-validation"))
        yield Text(
            Message(
                "The calibration set was divided into {n} outer folds. For each fold, all combinations were "
                "cross-validated on the remaining folds, and the best one then predicted the held-out fold. "
                "No sample was therefore used to select or to fit the model that predicted it. The estimate "
                "is slightly pessimistic, because each selection used only part of the samples. It does not "
                "allow for other comparisons that were tried earlier, or for another season or instrument.",
                n=len(self.chosen),
            )
        )
        counts = collections.Counter(row.title for row in self.chosen)
        yield Table([COMBINATION, Message("Folds in which it was selected")], counts.most_common())

    def _written_recipe(self) -> Iterator[Part]:
        if self._best_recipe():
            yield Heading(Message("Recipe, with every default filled in"))
            yield Code(self.recipe.without_folders().to_yaml())


def _recipe_file(recipe: Recipe, language: str) -> bytes:
    heading = Message("The best combination of a comparison table, for `calibrant run`.")
    return f"# {translated(heading, language)}\n{recipe.to_yaml()}".encode()
