"""`cb.compare`: several recipes on the same folds. Saved models are passed on to `compare_models`."""

import collections
import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from calibrant import (
    CalibrantError,
    Chain,
    Data,
    Ints,
    Message,
    Model,
    Recipe,
    Remedy,
    Result,
    Split,
    collect_warnings,
    warn,
)
from calibrant.arguments import Batch, Group, Jobs, PathLike, Progress, Readable
from calibrant.io import is_model
from calibrant.kernels import one_thread
from calibrant.messages import at
from calibrant.samples import rows_with_targets
from calibrant.study import Division, Plan, Study, take_recipe_keys
from calibrant_plugins.paper.comparing.models import compare_models, warn_of_failures
from calibrant_plugins.paper.comparing.report import Compared, comparison_result

REPEATS = 20  # of a random split, when splitting methods are compared

RecipeLike = Recipe | PathLike | Mapping[str, Any]


def compare(
    recipes: Sequence[RecipeLike | Model] | Mapping[str, RecipeLike | Model],
    data: Readable | None = None,
    target: str | None = None,
    seed: int | None = None,
    *,
    group: Group = None,
    batch: Batch = None,
    resample: bool = False,
    jobs: Jobs = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Compare recipes by cross-validation on the same folds, or saved models on the same new samples.

    Each recipe is also tested on its own test set. All recipes use the data, target, seed and `validate` of
    the first recipe, unless these are given here. A sample that any recipe excludes is excluded from all.
    Saved models are ranked on the samples of `data` that none of them was calibrated on. A recipe or model
    that fails is listed with the reason, and the others are still compared. No file is written.

    Args:
        recipes: two or more recipes, or two or more saved models or their paths. A dict gives them names.
        data: the spectra and reference values, as for `cb.read`. Required for saved models.
        target: the column to predict.
        seed: the seed of all random choices; by default the first recipe's.
        group: the column whose rows must stay together in every split, such as a sample id. By default
            replicate scans are detected automatically. False treats every scan as a sample.
        batch: the column that names each sample's batch, to check for a batch effect (recipes only).
        resample: interpolate spectra with another wavelength axis, as `cb.validate` does for saved models
            and `cb.read` does for recipes.
        jobs: the number of processes; -1 uses all cores, and "auto" adds cores if the work is long enough.
        scheduler: the address of a Dask scheduler, to run the fits on its cluster.
        progress: a function that is called as the fits finish, to show progress.
        **options: options of `cb.read`, and any other recipe keys, which apply to all recipes.

    Returns:
        A result whose `table` has a row for each recipe or model. The column `verdict` says whether it is
        significantly worse than the best.

    Raises:
        CalibrantError: if fewer than two are given, recipes and models are mixed, the recipes cannot use the
            same folds, or all of them fail.

    Examples:
        >>> recipes = {"raw": {"steps": ["pls"]}, "SNV": {"steps": ["snv", "pls"]}}
        >>> result = cb.compare(recipes, "tecator", target="fat")
        >>> errors = result.table[["rmsecv", "verdict"]]
    """
    if _are_models(recipes):
        if batch is not None:
            raise CalibrantError(
                "saved models are not cross-validated, so {remedy} does not apply",
                code="option_does_not_apply",
                remedy=Remedy("batch"),
            )
        return compare_models(recipes, data, target, group=group, resample=resample, options=options)
    if resample:
        options["resample"] = True
    with collect_warnings() as warnings, one_thread():
        named = _load_named(recipes)
        labels = {
            column: label for recipe in reversed(named.values()) for column, label in recipe.labels.items()
        }
        keys = {"group": group, "batch": batch, "labels": labels} | take_recipe_keys(options)
        named = {name: recipe.replacing(**keys) for name, recipe in named.items()}
        running: dict[str, Any] = {"jobs": jobs, "scheduler": scheduler, "progress": progress}
        first = Study.of(next(iter(named.values())), data, target=target, seed=seed, **running, **options)
        named = _aligned(named, first, {"data": options or data, "target": target, "seed": seed})
        studies = {name: first.with_recipe(recipe) for name, recipe in named.items()}
        failures: dict[str, CalibrantError] = {}
        divisions = _divide_each(studies, failures)
        leader = studies[next(iter(divisions))]
        rows = _common_rows(list(divisions.values()))
        common = leader.datasets[0]
        if len(common.classes) == 1:
            raise CalibrantError(
                "the data have only one class, so a recipe that accepts every sample would rank first. Add "
                "samples of other materials, and name the class to model under `classes`",
                code="single_class",
            )
        folds = leader.validation_folds(common, Division(rows, rows[:0]))
        plans = {name: _plans(studies[name], common, folds, divisions[name]) for name in divisions}
        by_batch = _by_batch(studies, plans, rows)
        if by_batch:
            warn(
                "There is a batch effect: holding out whole batches gave a significantly larger error than "
                "random folds. The recipes were therefore cross-validated by batch.",
                code="batch_effect",
            )
            plans = {
                name: _plans(studies[name], by_batch.data, by_batch.folds, divisions[name])
                for name in divisions
            }
        for name, (cv_plan, _) in plans.items():
            if named[name].chosen_from:
                with at(name):
                    plans[name][0] = studies[name].with_choice(cv_plan, rows)
        outcomes = iter(first.run([plan for pair in plans.values() for plan in pair], tolerate_failures=True))
        compared = {}
        for name in plans:
            cv, tests = next(outcomes), next(outcomes)
            failure = cv.failure or tests.failure
            if failure:
                failures[name] = failure
            else:
                compared[name] = Compared(cv.held_out, tests.held_out, divisions[name])
        _require_any(compared, failures)
        warn_of_failures(failures)
    return comparison_result(
        named,
        compared,
        failures,
        leader.as_measured(common),
        rows,
        leader.sample_table,
        first.recipe.inputs,
        warnings,
    )


def _are_models(given: Any) -> bool:
    if not isinstance(given, Mapping | list | tuple) or len(given) < 2 or "steps" in given:
        raise CalibrantError(
            "give at least two recipes to compare, or two saved models", code="too_few_to_compare"
        )
    kinds = {is_model(item) for item in (given.values() if isinstance(given, Mapping) else given)}
    if len(kinds) > 1:
        raise CalibrantError(
            "recipes cannot be compared with saved models. Give only recipes, which are cross-validated on "
            "the same folds, or only saved models, which are tested on new samples. `calibrant run` builds a "
            "model from a recipe, and saves its recipe.yaml in the same folder",
            code="recipes_and_models_mixed",
        )
    return kinds.pop()


def _load_named(recipes: Sequence[Any] | Mapping[str, Any]) -> dict[str, Recipe]:
    if isinstance(recipes, Mapping):
        return {str(name): Recipe.load(recipe) for name, recipe in recipes.items()}
    stems = [Path(recipe).stem if isinstance(recipe, str | Path) else "recipe" for recipe in recipes]
    uses = collections.Counter(stems)
    named = {}
    for place, (stem, recipe) in enumerate(zip(stems, recipes, strict=True), 1):
        needs_number = uses[stem] > 1 or not isinstance(recipe, str | Path)
        named[f"{stem} {place}" if needs_number else stem] = Recipe.load(recipe)
    return named


def _aligned(named: dict[str, Recipe], first: Study, given: dict[str, Any]) -> dict[str, Recipe]:
    """Give all recipes the same rows, groups, target and seed."""
    groups = {recipe.group for recipe in named.values()} - {None}
    batches = {recipe.batch for recipe in named.values()} - {None}
    for key, values in (("group", groups), ("batch", batches)):
        if len(values) > 1:
            raise CalibrantError(
                "the recipes differ in `{key}`, so they cannot use the same folds; give them the same "
                "`{key}`",
                code="recipes_differ",
                key=key,
            )
    if len({recipe.replicates for recipe in named.values()}) > 1:
        raise CalibrantError(
            "the recipes differ in `replicates`, so some would be evaluated on single scans and others on "
            "mean spectra; give them the same `replicates`",
            code="recipes_differ",
        )
    group = next(iter(groups), None)
    written = next(iter(named.values()))
    exclude = tuple(sample for recipe in named.values() for sample in recipe.excluded_ids)
    for name, recipe in named.items():
        with at(name):
            Chain(recipe.steps).require_model()
        pairs = {"data": (_files(recipe), _files(written)), "target": (recipe.target, written.target)}
        for key, (value, first_value) in pairs.items():
            if given[key] is None and value not in (None, first_value):
                raise CalibrantError(
                    "{recipe} differs from the first recipe in `{key}`; set it for all recipes with {remedy}",
                    code="recipes_differ",
                    recipe=name,
                    key=key,
                    remedy=Remedy(key),
                )
        if recipe.corrections not in ((), written.corrections):
            raise CalibrantError(
                "{recipe} has other `corrections` than the first recipe, so its data is not the same",
                code="recipes_differ",
                recipe=name,
            )
        if recipe.validate != first.recipe.validate:
            warn(
                "{recipe} was cross-validated on the folds of the first recipe. Its own `validate` setting "
                "was not used.",
                code="folds_shared",
                recipe=name,
            )
        if recipe.group != group:
            warn(
                "{recipe} was given the `group` of another recipe, so that all recipes use the same folds.",
                code="group_shared",
                recipe=name,
            )
            if group is False:
                warn(
                    "With `group: false`, replicate scans can fall into different folds, so all error "
                    "estimates may be optimistically biased.",
                    code="replicates_not_grouped",
                )
        if set(recipe.excluded_ids) != set(exclude):
            warn("Samples that one recipe excludes were excluded from all recipes.", code="exclusions_shared")
    keys = ("data", "references", "corrections", "target", "seed", "validate")
    shared = {key: getattr(first.recipe, key) for key in keys}
    shared["batch"] = next(iter(batches), None)
    return {
        name: attrs.evolve(recipe, group=group, exclude=exclude, **shared) for name, recipe in named.items()
    }


def _files(recipe: Recipe) -> tuple[list[Path], dict[str, Any]] | None:
    """The data files as absolute paths, because recipes in two folders can refer to the same file."""
    return ([path.resolve() for path in recipe.data.paths], recipe.data.options) if recipe.data else None


def _divide_each(studies: dict[str, Study], failures: dict[str, CalibrantError]) -> dict[str, list[Division]]:
    """Each recipe's calibration and test sets. A recipe that fails is added to `failures`."""
    several_splitters = len({repr(study.recipe.split) for study in studies.values()}) > 1
    divisions = {}
    for name, study in studies.items():
        try:
            divisions[name] = _divisions(study, repeat=several_splitters)
        except CalibrantError as error:
            failures[name] = error
    _require_any(divisions, failures)
    datasets = [studies[name].datasets[0] for name in divisions]
    if any(len(studies[name].datasets) > 1 for name in divisions) or len(datasets[0].targets) > 1:
        raise CalibrantError(
            "recipes are compared on one target at a time; choose it with {remedy}",
            code="ambiguous_target",
            remedy=Remedy("target"),
        )
    if len({data.classes for data in datasets}) > 1:
        raise CalibrantError(
            "classification recipes cannot be compared with regression recipes; give recipes of one kind",
            code="different_tasks",
        )
    if len({len(data) for data in datasets}) > 1:
        raise CalibrantError(
            "the recipes average replicate scans differently, so they cannot use the same folds",
            code="recipes_differ",
        )
    return divisions


def _require_any(left: Mapping[str, Any], failures: dict[str, CalibrantError]) -> None:
    if not left:
        name, failure = next(iter(failures.items()))
        raise CalibrantError(
            "all recipes failed. The first was {recipe}: {error}",
            code="all_candidates_failed",
            recipe=name,
            error=failure,
        ) from failure


def _divisions(study: Study, *, repeat: bool) -> list[Division]:
    """The recipe's calibration and test sets. With `repeat`, a random split is drawn several times."""
    data = study.datasets[0]
    Chain(study.recipe.steps).needs(data).rows(rows_with_targets(data)).require_finite()
    first = study.divide()
    if not repeat:
        return [first]
    draws = (study.divide(study.recipe.seed + turn) for turn in range(1, REPEATS))
    second = next(draws)
    return [first] if np.array_equal(second.test, first.test) else [first, second, *draws]


def _common_rows(divisions: list[list[Division]]) -> Ints:
    """The calibration rows if all recipes have the same, so that the test set stays unseen; else all rows."""
    firsts = [draws[0] for draws in divisions]
    if all(np.array_equal(division.calibration, firsts[0].calibration) for division in firsts):
        return firsts[0].calibration
    return np.unique(np.concatenate([np.r_[division.calibration, division.test] for division in firsts]))


def _by_batch(studies: dict[str, Study], plans: dict[str, list[Plan]], rows: Ints) -> Plan | None:
    """A plan with folds of whole batches, if any of the recipes shows a batch effect."""
    for name, (plan, _) in plans.items():
        with contextlib.suppress(CalibrantError):  # the recipe is listed as failed later
            found = studies[name].with_batches(plan, rows)
            if found.plan is not plan:
                return attrs.evolve(found.plan, folds=found.unscreened)
    return None


def _plans(study: Study, data: Data, folds: Sequence[Split], divisions: list[Division]) -> list[Plan]:
    """One plan for the shared folds, and one for the recipe's own test sets."""
    tests = [Split(division.calibration, division.test) for division in divisions if division.test.size]
    return [study.plan(data, folds), study.plan(data, tests, Message("split"))]
