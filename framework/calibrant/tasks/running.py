"""`cb.run`: split, fit, and validate by refitting the whole chain."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd
import xarray as xr

from calibrant.base.errors import CalibrantError, at, collect_warnings, listing, warn
from calibrant.base.files import PathLike
from calibrant.chains.candidates import candidates, models_in, needed_by, rewritten
from calibrant.chains.model import Model
from calibrant.chains.origin import Origin, data_hash, file_hashes, versions
from calibrant.chains.targets import for_fitting, require_spread, rows_with_targets
from calibrant.recipes.preparing import Prepared, excluded_ids, measured, prepare
from calibrant.recipes.recipe import Recipe
from calibrant.recipes.splitting import Division, divide, random_cover, split_rows
from calibrant.replicates.odd_scans import warn_of_odd_scans
from calibrant.spectra.container import Spectra
from calibrant.spectra.reading import Readable, read
from calibrant.steps.kinds import Estimator, Link, Selector, Split
from calibrant.tasks.outlier_screen import warn_of_gross_outliers
from calibrant.tasks.result import Result
from calibrant.validation.evaluating import evaluate
from calibrant.validation.evaluation import Evaluation
from calibrant.validation.refits import Refit, perform
from calibrant.validation.split_checks import check_split
from calibrant.validation.verdicts import cautions, warn_of
from calibrant.validation.workers import Progress, Workers


def run(
    recipe: Recipe | PathLike | Mapping[str, Any],
    data: Readable | None = None,
    *,
    target: str | Sequence[str] | None = None,
    seed: int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Result:
    """Calibrate and validate. `data`, `target` and `seed` replace the recipe's own. Nothing is written.

    The fits are spread over `jobs` processes (-1: all cores), or over the cluster of a Dask `scheduler`.
    """
    workers = Workers(jobs=jobs, scheduler=scheduler)
    with collect_warnings() as remarks:
        recipe, spectra = resolve(recipe, data, target=target, seed=seed)
        prepared = prepare(recipe, spectra)
        datasets = prepared.datasets
        known = [rows_with_targets(each) for each in datasets]
        division = divide(recipe, datasets)
        plans = [_plan(recipe, prepared, number, division.among(rows)) for number, rows in enumerate(known)]
        in_use = np.union1d(division.calibration, division.test)
        warn_of_gross_outliers(needed_by(datasets[0], recipe.steps).rows(in_use))
        warn_of_odd_scans(needed_by(prepared.scans[0], recipe.steps).rows(prepared.scans_of(in_use)))
        checks = None
        if recipe.split:
            raw = measured(datasets[0], recipe.steps)
            checks = check_split(recipe.split, raw, datasets, division.calibration, division.test)
            for remark in checks.findings():
                warn(remark)
        refits = [job for plan in plans for part in plan.values() for job in part]
        shared = datasets + prepared.scans if prepared.is_averaged else datasets
        outcomes = iter(workers.map(perform, refits, shared, recipe.steps, progress))
        evaluations: list[Evaluation] = []
        for number, plan in enumerate(plans):
            done = {purpose: list(itertools.islice(outcomes, len(part))) for purpose, part in plan.items()}
            evaluations += evaluate(prepared, number, len(plan["final"][0].train), done, recipe.seed)
        origin = Origin(
            recipe=recipe.without_folders().to_yaml(),
            seed=recipe.seed,
            data_sha256=data_hash([each.rows(division.calibration) for each in datasets]),
            versions=versions(),
        )
        model = Model(tuple(dict.fromkeys(evaluation.chain for evaluation in evaluations)), origin)
        for remark in model.warnings:
            warn(remark)
        warn_of(evaluations, cautions)
    return Result(
        recipe=recipe,
        model=model,
        targets={evaluation.name: evaluation for evaluation in evaluations},
        division=division,
        replicates=prepared.replicates,
        split_checks=checks,
        excluded=excluded_ids(recipe),
        data_sha256=data_hash(prepared.scans),
        files=file_hashes(recipe.inputs),
        inputs=recipe.inputs,
        warnings=remarks,
    )


def resolve(recipe: Any, data: Any, **replacements: Any) -> tuple[Recipe, Spectra]:
    """The recipe as it will be run, naming its data by a path that holds from any folder, and that data."""
    loaded = attrs.evolve(Recipe.load(recipe), **{k: v for k, v in replacements.items() if v is not None})
    if not models_in(loaded.steps):
        raise CalibrantError("steps: the last step must be a model, such as pls")
    in_memory = isinstance(data, Spectra | pd.DataFrame | xr.DataArray)
    loaded = attrs.evolve(loaded, data=None) if in_memory else loaded.with_data(data)
    if not in_memory and not (loaded.data and loaded.data.path):
        raise CalibrantError("no data: give a file after the recipe, or under `data` in it")
    spectra = read(data if in_memory else loaded.data, references=loaded.references)  # type: ignore[arg-type]
    if not loaded.target:
        raise CalibrantError(
            f"no target: give one with --target or `target`. Columns: {listing(spectra.properties)}"
        )
    return loaded.starting_from(Path.cwd()), spectra


def without_selectors(steps: Sequence[Link]) -> tuple[Link, ...] | None:
    """The chain of the baseline; None if there is nothing to take out."""
    if not any(isinstance(step, Selector) for each in candidates(steps) for step in each.steps):
        return None
    return rewritten(
        steps,
        lambda step: (
            ()
            if isinstance(step, Selector)
            else (step.for_full_spectrum() if isinstance(step, Estimator) else step,)
        ),
    )


def _plan(recipe: Recipe, prepared: Prepared, number: int, division: Division) -> dict[str, list[Refit]]:
    """Every fit that one chain needs, by purpose. Whatever can be refused is refused before any starts."""
    data, calibration, test = prepared.datasets[number], division.calibration, division.test
    require_spread(data.rows(calibration), 4)
    for_fitting(data.rows(calibration), recipe.target_transform)
    needed_by(data, recipe.steps).rows(np.union1d(calibration, test)).require_finite()
    with at("validate"):
        folds = division.folds or split_rows(
            recipe.validate, measured(data, recipe.steps), calibration, recipe.seed
        )
    by_distance = recipe.split is not None and recipe.split.by_distance and test.size > 0
    job = functools.partial(Refit, dataset=number, seed=recipe.seed, transform=recipe.target_transform)

    def jobs(steps: tuple[Link, ...] | None, parts: Sequence[Split], place: str) -> list[Refit]:
        return [
            job(steps=steps, train=part.train, test=part.test, place=f"{place} {i + 1} of {len(parts)}")
            for i, part in enumerate(parts)
            if steps
        ]

    baseline = without_selectors(recipe.steps)
    cv = jobs(recipe.steps, folds, "validation fold")
    if prepared.is_averaged:
        scans = len(prepared.datasets) + number
        cv = [attrs.evolve(each, scans=(scans, prepared.scans_of(each.test))) for each in cv]
    return {
        "final": [job(steps=recipe.steps, train=calibration, test=np.r_[calibration, test])],
        "cv": cv,
        "random": jobs(
            recipe.steps, random_cover(data, division, recipe.seed) if by_distance else [], "random split"
        ),
        "baseline_cv": jobs(baseline, folds, "baseline, validation fold"),
        "baseline_test": jobs(baseline, [Split(calibration, test)] if test.size else [], "baseline, split"),
    }
