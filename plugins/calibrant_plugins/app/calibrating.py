"""Converting the choices on the screen to a recipe, and to the commands that build and compare models."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import calibrant as cb
from calibrant.catalogue import chain_title, recipe_summary, registry
from calibrant.io import as_labels, names_times, readings_of
from calibrant.messages import joined
from calibrant_plugins.app import words, workspace
from calibrant_plugins.app.datasets import INPUTS, DataSet
from calibrant_plugins.app.outcomes import MODEL, Outcome

AUTO, STANDARD, OWN = "auto", "standard", "own"
SPLITS = ("split", "validate")


@functools.cache
def standard_recipes(*, for_classes: bool) -> dict[str, str]:
    """Return the description of each standard recipe to offer, by name. Numbers may stand for classes."""
    return {
        entry.name: cb.Message.of(recipe_summary(entry.item))
        for entry in registry().of("recipe")
        if entry.name not in (AUTO, "paper")
        and not (for_classes and cb.Recipe.load(entry.item).implied_task == "regression")
    }


def standard_file(name: str) -> Path:
    return Path(registry().find(name, "recipe", "recipe").item)


def standard_recipe(name: str) -> dict[str, Any]:
    return workspace.read_yaml(standard_file(name))


def has_changed_data(run: Outcome) -> bool:
    """Whether the files or the edits of a run's data set are no longer those that it was calibrated on."""
    dataset = run.dataset
    if not (dataset and run.inputs):
        return False
    return _edits_of(run) != _edits_of(dataset) or not workspace.are_same(run.inputs, dataset.files())


def _edits_of(project: workspace.Project) -> Any:
    return project.settings.get("edits")


def _origin_of(project: DataSet | Outcome) -> dict[str, Any]:
    """What the settings of a new run say about its data, which is that of this data set or earlier run."""
    name = project.name if isinstance(project, DataSet) else project.settings.get("data")
    return {"data": name, "edits": _edits_of(project)}


def possible_targets(spectra: cb.Spectra) -> dict[str, Any]:
    """Return the columns by name, except the times of the scans and the numbers of stored results."""
    named = spectra.data.attrs.get("time")
    return {
        name: column
        for name, column in spectra.properties.items()
        if not (name in (named, "result_id") or (names_times(name) and _has_dates(column)))
    }


def _has_dates(column: Any) -> bool:
    """A column such as `day` may instead hold days of storage, which are a usual target."""
    return bool(np.isfinite(readings_of(as_labels(column), is_titled_as_dates=True)[0]).any())


def numeric_columns(spectra: cb.Spectra) -> list[str]:
    """Return the names of the numeric columns whose values vary."""
    numeric = {name: column for name, column in possible_targets(spectra).items() if column.dtype.kind != "U"}
    return [name for name, column in numeric.items() if np.unique(column[np.isfinite(column)]).size > 1]


def choices_of(dataset: DataSet, spectra: cb.Spectra | None = None) -> dict[str, Any]:
    """Return a data set's saved choices, completed with defaults. Each method has its own `more` keys."""
    spectra = spectra or dataset.contents().spectra
    settings = dataset.settings
    columns = possible_targets(spectra) if spectra else {}
    numeric = numeric_columns(spectra) if spectra else []
    default_target = []
    if len(numeric) == 1:
        default_target = numeric
    elif len(columns) == 1:
        default_target = list(columns)
    target = [name for name in settings.get("target", default_target) if name in columns]
    model = "plsda" if target and target[0] not in numeric else "pls"
    defaults = {"method": AUTO, "standard": "ks-plsda" if model == "plsda" else "spxy-cars-pls"}
    choices: dict[str, Any] = defaults | {"steps": ["snv", model], "keep": []} | settings | {"target": target}
    if choices["standard"] not in standard_recipes(for_classes=model == "plsda"):
        choices["standard"] = defaults["standard"]
    return choices | {"more": settings.get(f"more_{choices['method']}", {}), "has_classes": model == "plsda"}


def cropping(choices: dict[str, Any]) -> list[Any]:
    return [{"crop": {"keep": choices["keep"]}}] if choices["keep"] else []


def method_name(choices: dict[str, Any]) -> str:
    if choices["method"] == OWN:
        return "-".join(step if isinstance(step, str) else next(iter(step)) for step in choices["steps"])
    return str(choices["standard"] if choices["method"] == STANDARD else AUTO)


def method_of(choices: dict[str, Any]) -> dict[str, Any]:
    """The recipe keys of the chosen method, with its further settings."""
    is_own = choices["method"] == OWN
    keys = {"steps": choices["steps"]} if is_own else standard_recipe(method_name(choices))
    return keys | dict(choices["more"])


def chosen_splits(choices: dict[str, Any]) -> dict[str, Any]:
    """The test set and the cross-validation that the user chose for all methods. False means none."""
    return {key: choices[key] or None for key in SPLITS if key in choices}


def method_title(recipe: Path) -> str:
    """What a paper would call the method of a recipe file. It is empty if the recipe cannot be read."""
    return _method_title(*workspace.stamp([recipe])) if recipe.is_file() else ""


@functools.lru_cache(1024)
def _method_title(stamp: tuple[Path, int, int]) -> str:
    try:
        with cb.collect_warnings():
            recipe = cb.Recipe.load(stamp[0])
    except cb.CalibrantError:
        return ""
    automatic = _automatic_steps()
    if recipe.steps[-len(automatic) :] == automatic:
        title = cb.Message("Automatic")
    elif any(step.name == "one_of" for step in recipe.steps):
        title = cb.Message("A search among several methods")
    else:
        title = chain_title(recipe.steps)
    return joined([title, recipe.split and recipe.split.short_title()], " · ")


@functools.cache
def _automatic_steps() -> tuple[Any, ...]:
    return cb.Recipe.load(standard_file(AUTO)).steps


def recipe_of(dataset: DataSet, choices: dict[str, Any]) -> dict[str, Any]:
    """Build and check the complete recipe that is written into the run's folder."""
    method = method_of(choices) | chosen_splits(choices)
    targets = choices["target"]
    target = {"target": targets[0] if len(targets) == 1 else targets}
    steps = {"steps": [*cropping(choices), *method["steps"]]}
    keys = target | method | target | steps | dataset.recipe_keys()
    recipe = {key: value for key, value in keys.items() if value is not None}
    # Check without the crop step, so that an error numbers the steps as the form does.
    cb.Recipe.load(recipe | {"steps": method["steps"]})
    return recipe


def calibrate(dataset: DataSet, choices: dict[str, Any]) -> Outcome:
    name = "-".join([*choices["target"][:2], method_name(choices)])
    recipe = recipe_of(dataset, choices)
    return _start("run", name, recipe, choices.get("figures"), dataset.files(), **_origin_of(dataset))


def tabulate(dataset: DataSet, target: str) -> Outcome:
    """Start the comparison table for a paper."""
    choices = choices_of(dataset) | {"method": STANDARD, "standard": "paper", "target": [target], "more": {}}
    recipe = recipe_of(dataset, {key: value for key, value in choices.items() if key not in SPLITS})
    return _start("grid", f"{target}-paper", recipe, "pdf", dataset.files(), **_origin_of(dataset))


def run_best_row(earlier: Outcome) -> Outcome:
    """Run the best recipe of a comparison table, with figures for publication."""
    recipe = earlier.folder / "best.yaml"
    keys = workspace.read_yaml(recipe)
    for key in keys.keys() & {"data", "references"}:
        if keys[key] is not None:
            source = cb.Source.from_plain(keys[key])
            written = source.starting_from(recipe.parent).path
            paths = [
                _from_a_run(Path(path), earlier)
                for path in ([written] if isinstance(written, str) else written)
            ]
            keys[key] = cb.Source.from_plain({"path": paths, **source.options}).to_plain()
    # The best row was selected by its RMSECV, which is therefore optimistically biased. Pass on the nested
    # estimate as well.
    settings = {"nested": earlier.nested} | _origin_of(earlier)
    return _start("run", f"{earlier.name[:30]}-best", keys, "pdf", earlier.inputs, **settings)


def _from_a_run(path: Path, earlier: Outcome) -> str:
    """Make a path in the workspace relative to a run's folder, so that the workspace can be moved."""
    if path.is_relative_to(earlier.folder.absolute() / INPUTS):  # the new run gets its own copy
        return path.relative_to(earlier.folder.absolute()).as_posix()
    if path.is_absolute() and Path(os.path.normpath(path)).is_relative_to(Path.cwd()):
        return "../../" + Path(os.path.relpath(path)).as_posix()
    return str(path)


def _start(
    command: str,
    name: str,
    recipe: dict[str, Any],
    figures: str | None,
    inputs: dict[Path, Path],
    **settings: Any,
) -> Outcome:
    outcome = Outcome(workspace.new_folder(workspace.RUNS, name))
    workspace.copy(inputs, outcome.folder / INPUTS)
    workspace.write_yaml(outcome.input_recipe, recipe)
    workspace.change(outcome.folder, **settings)
    extra = ["--figures", figures] if figures else []
    outcome.job.start(command, outcome.input_recipe, "--out", outcome.folder, *extra, *words.as_option())
    return outcome


def compare(runs: Sequence[Outcome], target: str) -> Outcome:
    """Compare the recipes of these runs. They are fitted again, so they must have the same data."""
    first, *others = runs
    for run in others:
        if _edits_of(first) != _edits_of(run) or not workspace.are_same(first.inputs, run.inputs):
            raise cb.CalibrantError(
                "{first} and {other} were calibrated on different data, so they cannot be compared. "
                "Calibrate both methods on the present data",
                code="different_data",
                first=first.title,
                other=run.title,
            )
    outcome = Outcome(workspace.new_folder(workspace.RUNS, f"{target}-comparison"))
    recipes = [run.recipe for run in runs]
    if first.inputs:  # these recipes name their data relative to their own folder
        workspace.copy(first.inputs, outcome.folder / INPUTS)
        recipes = []
        for run in runs:  # the report calls each recipe by the name of its file
            recipes.append(workspace.free_name(outcome.folder / f"{workspace.safe_name(run.title)}.yaml"))
            workspace.copy({Path(recipes[-1].name): run.recipe}, outcome.folder)
    workspace.change(outcome.folder, **_origin_of(first))
    outcome.job.start("compare", *recipes, "--target", target, "--out", outcome.folder, *words.as_option())
    return outcome


def export(run: Outcome, suffix: str) -> Outcome:
    """A model that the format cannot hold is refused here, so that no failed run is left behind."""
    with cb.collect_warnings():
        cb.export(run.folder / MODEL, format="onnx" if suffix == ".onnx" else "coefficients")
    outcome = Outcome(workspace.new_folder(workspace.RUNS, f"{run.folder.name[:30]}-export"))
    outcome.job.start("export", run.folder / MODEL, "--out", outcome.folder / f"model{suffix}")
    return outcome
