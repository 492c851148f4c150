"""The parts of a methods text that a run and a comparison table share, such as the data and the split."""

import abc
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

import calibrant
from calibrant import (
    Chain,
    Estimator,
    Recipe,
    Step,
    TargetLabel,
)
from calibrant.catalogue import STEP_KINDS, nested_steps, registry
from calibrant.diagnostics import SampleSets
from calibrant.report import markdown_escaped as escaped
from calibrant.samples import SampleTable
from calibrant.study import BatchCheck, OneOf
from calibrant_plugins.paper.methods.bibliography import Reference
from calibrant_plugins.paper.methods.writer import Writer
from calibrant_plugins.splitters import tuning_folds

FILE_NAMES = ("methods.md", "references.bib")
_MOST_NAMED = 20
_UNITS = {"cm-1": "cm⁻¹", "um": "µm"}
_LIBRARIES = {"python": "Python", "numpy": "NumPy", "scipy": "SciPy", "scikit-learn": "scikit-learn"}


@attrs.frozen(kw_only=True, eq=False)
class StudyMethods(abc.ABC):
    """The facts that every methods text states."""

    recipe: Recipe
    sets: SampleSets
    replicates: SampleTable
    versions: dict[str, str]

    @abc.abstractmethod
    def _paragraphs(self, writer: Writer) -> list[str]: ...

    def file(self, name: str, language: str) -> bytes:
        """The content of one of the `FILE_NAMES`."""
        return dict(self.files(language))[name]

    def files(self, language: str) -> Iterator[tuple[str, bytes]]:
        """The paragraph with its reference list, and the same references as BibTeX."""
        writer = Writer(language, self._search_cv())
        paragraphs = self._paragraphs(writer)
        references = sorted(escaped(reference.in_words(year)) for reference, year in writer.cited.items())
        listed = "\n".join(f"- {reference}" for reference in references)
        blocks = [f"# {writer.say('heading')}", *paragraphs, f"## {writer.say('references')}", listed]
        entries: dict[str, str] = {}
        for reference in writer.cited:
            key = reference.key
            while key in entries:  # two packages chose the same key
                key += "x"
            entries[key] = reference.bibtex.replace(reference.key, key, 1)
        for name, parts in zip(FILE_NAMES, (blocks, entries.values()), strict=True):
            yield name, ("\n\n".join(parts) + "\n").encode()

    def _search_cv(self) -> Step | None:
        """The folds that compare candidates; None if the searches within an ensemble may differ in them."""
        named = [step.cv for step in nested_steps(self.recipe.steps) if isinstance(step, OneOf) and step.cv]
        if not named:
            return tuning_folds()
        if len(named) > 1:
            return None
        return next((choice.cv for choice in Chain(self.recipe.steps).choices if choice.cv), None)

    def _data(self, writer: Writer) -> Iterator[str]:
        data = self.sets.datasets[0]
        replicates = self.replicates
        unit = "" if data.axis.unit == "unknown" else " " + _UNITS.get(data.axis.unit, data.axis.unit)
        yield writer.say(
            "data_of_classes" if data.classes else "data",
            scans=len(replicates.specimen),
            samples=replicates.n_samples,
            quantity=writer.say(data.quantity.name),
            points=len(data.wavelength),
            low=f"{data.wavelength[0]:.6g}",
            high=f"{data.wavelength[-1]:.6g}{unit}",
            targets=named(
                writer,
                [str(dataset.label(name)) for dataset in self.sets.datasets for name in dataset.targets],
            ),
        )
        yield from self._exclusions(writer)
        if replicates.group is False:
            yield writer.say("ungrouped")
        elif replicates.n_samples < len(replicates.specimen):
            yield writer.say(f"replicates_{self.recipe.replicates}")
            if replicates.replicates.is_inferred:
                yield writer.say("inferred")
        if column := replicates.replicates.column:
            yield writer.say("groups", escaped(column), len(np.unique(replicates.replicates.groups)))

    def _exclusions(self, writer: Writer) -> Iterator[str]:
        """The excluded samples, with their reasons. Samples that share a reason are named together."""
        reasons = self.recipe.exclude if isinstance(self.recipe.exclude, dict) else {}
        by_reason: dict[str, list[str]] = {}
        for name in self.recipe.excluded_ids:
            by_reason.setdefault(reasons.get(name, "").strip().rstrip(".。"), []).append(name)
        groups = [
            writer.say("aside", named(writer, names), escaped(reason)) if reason else named(writer, names)
            for reason, names in by_reason.items()
        ]
        if groups:
            yield writer.say("excluded", writer.say("semicolon").join(groups))

    def _sizes(self) -> dict[str, int]:
        specimen = self.sets.spectra.specimen
        sets = {"calibration": self.sets.calibration, "test": self.sets.test}
        return {name: len(np.unique(specimen[rows])) for name, rows in sets.items()}

    def _split(self, writer: Writer) -> Iterator[str]:
        specimen = self.sets.spectra.specimen
        known = np.any([np.isfinite(data.y).any(axis=1) for data in self.sets.datasets], axis=0)
        n_known, n_in_use = (len(np.unique(specimen[rows])) for rows in (known, self.sets.in_use))
        if lacking := len(np.unique(specimen)) - n_known:
            yield writer.say("lacking", lacking)
        if n_known > n_in_use:
            yield writer.say("unused", n_known - n_in_use)
        if self.recipe.split is None:
            yield writer.say("no_split", self._sizes()["calibration"])
            return
        yield writer.say("split", how=writer.step(self.recipe.split), **self._sizes())
        if parted := len(np.intersect1d(specimen[self.sets.calibration], specimen[self.sets.test])):
            yield writer.say("parted", parted)

    def _batches(self, writer: Writer, check: BatchCheck | None, label: TargetLabel) -> Iterator[str]:
        if check and check.verdict in ("effect", "no effect", "confounded"):
            name = escaped(check.column) if check.column else writer.say("day")
            key = "batch_" + check.verdict.replace(" ", "_")
            yield writer.say(key, target=escaped(label), count=check.n_batches, name=name)

    def _software(self, writer: Writer) -> str:
        version = calibrant.__version__
        entry = (
            "@misc{calibrant,\n  author = {{The calibrant developers}},\n"
            "  title = {{calibrant}: calibration models for {NIR}, mid-infrared and {Raman} spectra},\n"
            f"  note = {{Version {version}}},\n}}"
        )
        source = writer.cite(Reference("calibrant", entry))
        used = {
            type(step) for step in nested_steps((self.recipe.split, self.recipe.validate, self.recipe.steps))
        }
        plugins = {
            plugin.package: plugin.package for plugin in registry().of(*STEP_KINDS) if plugin.item in used
        }
        names = {key: name for key, name in (plugins | _LIBRARIES).items() if key != "calibrant"}
        versions = [
            escaped(f"{name} {self.versions[key]}") for key, name in names.items() if key in self.versions
        ]
        return writer.say(
            "software",
            calibrant=writer.say("aside", f"calibrant {version}", source),
            seed=self.recipe.seed,
            versions=writer.listed(versions),
        )


def named(writer: Writer, names: Sequence[str]) -> str:
    shown = [escaped(name) for name in names[:_MOST_NAMED]]
    if len(names) > _MOST_NAMED:
        return writer.say("more", writer.say("item").join(shown), len(names) - _MOST_NAMED)
    return writer.listed(shown)


def offered_steps(value: Any, task: str, *, is_option: bool = False) -> Iterator[Step]:
    """The steps among the options of any `one_of`, without those that could not serve this task."""
    if isinstance(value, Estimator | Chain) and value.tasks and task not in value.tasks:
        return
    if isinstance(value, OneOf):
        yield from offered_steps(value.options, task, is_option=True)
    elif isinstance(value, tuple):
        for item in value:
            yield from offered_steps(item, task, is_option=is_option)
    elif isinstance(value, Step):
        if is_option and value.kind in ("preprocessor", "selector", "model"):
            yield value
        yield from offered_steps(attrs.astuple(value, recurse=False), task, is_option=is_option)
