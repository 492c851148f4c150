"""`cb.compare`: several recipes on the same folds."""

import collections
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from calibrant.base.arrays import Ints
from calibrant.base.errors import CalibrantError, at, collect_warnings, warn
from calibrant.base.files import PathLike
from calibrant.chains.candidates import models_in, needed_by
from calibrant.chains.targets import reference_values, require_spread, rows_with_targets
from calibrant.recipes.preparing import excluded_ids, measured, prepare
from calibrant.recipes.recipe import Recipe
from calibrant.recipes.splitting import Division, divide, split_rows
from calibrant.spectra.reading import Readable
from calibrant.steps.data import Data
from calibrant.steps.kinds import Split
from calibrant.tasks.comparison import Entrant, RecipeComparison
from calibrant.tasks.running import resolve
from calibrant.validation.metrics import Scored
from calibrant.validation.refits import Outcome, Refit, perform
from calibrant.validation.workers import Progress, Workers

REPEATS = 20

RecipeLike = Recipe | PathLike | Mapping[str, Any]


def compare(
    recipes: Sequence[RecipeLike] | Mapping[str, RecipeLike],
    data: Readable | None = None,
    target: str | None = None,
    seed: int | None = None,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> RecipeComparison:
    """Cross-validate recipes on the same folds, and test each on its own split. Nothing is written.

    `recipes` is a list, or a dict that names them. The first one's data, target, seed and `validate` hold
    for all, unless they are given here. A sample that any recipe excludes is left out of all.
    """
    workers = Workers(jobs=jobs, scheduler=scheduler)
    with collect_warnings() as remarks:
        named = load_named(recipes)
        first, spectra = resolve(next(iter(named.values())), data, target=target, seed=seed)
        named = _aligned(named, first, {"data": data, "target": target, "seed": seed})
        each_prepared, divisions = [], []
        several_splitters = any(recipe.split != first.split for recipe in named.values())
        for name, recipe in named.items():
            with at(name):
                each_prepared.append(prepare(recipe, spectra))
                own_data = _single(each_prepared[-1].datasets)
                divisions.append(_divisions(recipe, own_data, repeat=several_splitters))
        datasets, replicates = [each.datasets[0] for each in each_prepared], each_prepared[0].replicates
        if len({each.classes for each in datasets}) > 1:
            raise CalibrantError("some of the recipes classify and others do not, so they cannot be compared")
        if len({len(each) for each in datasets}) > 1:
            raise CalibrantError(
                "the recipes average their replicates differently, so they cannot share folds"
            )
        common, rows = datasets[0], _common_rows(divisions)
        require_spread(common.rows(rows), 4)
        with at("validate"):
            folds = split_rows(first.validate, measured(common, first.steps), rows, first.seed)
        refits: dict[Any, Refit] = {}
        plans = [
            (
                _plan(refits, name, recipe, folds, "validation fold"),
                _plan(refits, name, recipe, _tests(own), "split"),
            )
            for (name, recipe), own in zip(named.items(), divisions, strict=True)
        ]
        steps = [step for recipe in named.values() for step in recipe.steps]
        done = dict(
            zip(refits, workers.map(perform, [*refits.values()], [common], steps, progress), strict=True)
        )
    entrants = [
        Entrant(
            name=name,
            recipe=recipe,
            cv=_scored(common, [done[key] for key in cv]),
            tests=[_scored(common, [done[key]]) for key in tests],
            divisions=own,
        )
        for (name, recipe), own, (cv, tests) in zip(named.items(), divisions, plans, strict=True)
    ]
    return RecipeComparison(entrants, measured(common, first.steps), rows, first.inputs, remarks, replicates)


def load_named(recipes: Sequence[RecipeLike] | Mapping[str, RecipeLike]) -> dict[str, Recipe]:
    if not isinstance(recipes, Mapping | list | tuple) or len(recipes) < 2 or "steps" in recipes:
        raise CalibrantError("give at least two recipes to compare")
    if isinstance(recipes, Mapping):
        return {str(name): Recipe.load(recipe) for name, recipe in recipes.items()}
    stems = [Path(each).stem if isinstance(each, str | Path) else "recipe" for each in recipes]
    uses = collections.Counter(stems)
    return {
        f"{stem} {place}" if uses[stem] > 1 or not isinstance(recipe, str | Path) else stem: Recipe.load(
            recipe
        )
        for place, (stem, recipe) in enumerate(zip(stems, recipes, strict=True), 1)
    }


def _aligned(named: dict[str, Recipe], first: Recipe, given: dict[str, Any]) -> dict[str, Recipe]:
    """The recipes with the same rows, groups, target and seed."""
    groups = {recipe.group for recipe in named.values()} - {None}
    if len(groups) > 1:
        raise CalibrantError("the recipes differ in `group`, so they cannot share their folds")
    if len({recipe.replicates for recipe in named.values()}) > 1:
        raise CalibrantError(
            "the recipes differ in `replicates`, so some would be scored on single scans and others on means"
        )
    group, written = next(iter(groups), None), next(iter(named.values()))
    exclude = tuple(sample for recipe in named.values() for sample in excluded_ids(recipe))
    for name, recipe in named.items():
        if not models_in(recipe.steps):
            raise CalibrantError(f"{name}: steps: the last step must be a model, such as pls")
        for key in ("data", "target"):
            if given[key] is None and getattr(recipe, key) not in (None, getattr(written, key)):
                raise CalibrantError(f"{name} names its own {key}; give the one for all with --{key}")
        if recipe.validate != first.validate:
            warn(f"{name} was validated on the first recipe's folds, not on its own.")
        if recipe.group != group:
            warn(f"{name} was given another recipe's `group`, so that they can share their folds.")
            if group is False:
                warn("With `group: false`, replicates may part, so every error may be too low.")
        if set(excluded_ids(recipe)) != set(exclude):
            warn("A sample that any recipe excludes was left out of all.")
    shared = {key: getattr(first, key) for key in ("data", "references", "target", "seed", "validate")}
    return {
        name: attrs.evolve(recipe, group=group, exclude=exclude, **shared) for name, recipe in named.items()
    }


def _single(datasets: list[Data]) -> Data:
    if len(datasets) > 1 or len(datasets[0].targets) > 1:
        raise CalibrantError("recipes are compared on one target at a time; choose it with --target")
    return datasets[0]


def _divisions(recipe: Recipe, data: Data, *, repeat: bool) -> list[Division]:
    """The recipe's own; and if it draws its test set at random and `repeat` is set, further draws."""
    needed_by(data, recipe.steps).rows(rows_with_targets(data)).require_finite()
    own = divide(recipe, [data])
    if not repeat:
        return [own]
    draws = (divide(attrs.evolve(recipe, seed=recipe.seed + turn), [data]) for turn in range(1, REPEATS))
    second = next(draws)
    return [own] if np.array_equal(second.test, own.test) else [own, second, *draws]


def _common_rows(divisions: list[list[Division]]) -> Ints:
    """The calibration rows if all recipes have the same, so that the test set stays unseen; else all rows."""
    own = [each[0] for each in divisions]
    if all(np.array_equal(each.calibration, own[0].calibration) for each in own):
        return own[0].calibration
    return np.unique(np.concatenate([rows for each in own for rows in (each.calibration, each.test)]))


def _tests(divisions: list[Division]) -> list[Split]:
    return [Split(each.calibration, each.test) for each in divisions if each.test.size]


def _plan(refits: dict[Any, Refit], name: str, recipe: Recipe, parts: list[Split], place: str) -> list[Any]:
    """The key of each fit, which is added to `refits` unless another recipe needs the same."""
    chain = next(
        (
            key[0]
            for key, job in refits.items()
            if (job.steps, job.transform) == (recipe.steps, recipe.target_transform)
        ),
        name,
    )
    keys = [(chain, part.train.tobytes(), part.test.tobytes()) for part in parts]
    for number, (key, part) in enumerate(zip(keys, parts, strict=True), 1):
        refits.setdefault(
            key,
            Refit(
                dataset=0,
                steps=recipe.steps,
                train=part.train,
                test=part.test,
                seed=recipe.seed,
                transform=recipe.target_transform,
                place=f"{name}: {place} {number} of {len(parts)}",
            ),
        )
    return keys


def _scored(data: Data, outcomes: list[Outcome]) -> Scored:
    rows = np.concatenate([outcome.rows for outcome in outcomes])
    predicted = np.concatenate([outcome.predicted[:, 0] for outcome in outcomes])
    return Scored(rows, reference_values(data)[rows, 0], predicted)
