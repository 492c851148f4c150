"""`Study`: a recipe applied to spectra. `cb.run`, `cb.grid` and `cb.compare` all start from one."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
import xarray as xr

from calibrant.base.arrays import Ints
from calibrant.base.errors import CalibrantError, at, warn
from calibrant.base.messages import Message, Remedy, listing
from calibrant.base.progress import Progress
from calibrant.data.data import Data
from calibrant.data.reading.files import Readable, read
from calibrant.data.samples.batches import FEWEST_BATCHES
from calibrant.data.samples.table import SampleTable
from calibrant.data.spectra import Spectra
from calibrant.data.targets import for_fitting, require_spread, require_untreated
from calibrant.fitting.candidates import needed_by
from calibrant.fitting.chain import Chain
from calibrant.fitting.choices import Steps
from calibrant.fitting.cross_validation import Outcome, Plan, run_plans
from calibrant.fitting.workers import Jobs, Workers
from calibrant.model.provenance import data_hash
from calibrant.recipes.batch_validation import Screen, Validated, validated
from calibrant.recipes.choosing import Trials, plan_of_choosing, try_chains
from calibrant.recipes.outlier_removal import screen_of
from calibrant.recipes.preparing import Prepared, measured, prepare
from calibrant.recipes.recipe import Recipe, RecipeLike
from calibrant.recipes.splitting import Division, divide, split_rows
from calibrant.steps.kinds import Split, Splitter

_FEWEST_ROWS = 4  # to cross-validate on
_VALIDATION_FOLD = Message("cross-validation fold")


def take_recipe_keys(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the recipe keys from the keywords of a call, and return them. Reading options remain.

    Args:
        options: the keywords, which are changed in place.

    Returns:
        The recipe keys among them, for `Recipe.replacing`.
    """
    keys = attrs.fields_dict(Recipe).keys() - {"data", "references"}
    return {key: options.pop(key) for key in list(options) if key in keys}


@attrs.frozen(eq=False)
class Study:
    """A recipe with its spectra, which plans fits by the recipe's rules and runs them.

    Every `Plan` that it makes keeps a sample's scans together, and screens only training rows for outliers.

    Attributes:
        recipe: as it will be run, with its data, target and seed filled in.
        spectra: all that were read, including any that the recipe excludes.

    Examples:
        >>> study = Study.of("pls", "tecator", target="fat")
        >>> data, division = study.datasets[0], study.divide()
        >>> plan = study.plan(data, study.validation_folds(data, division))
        >>> [outcome] = study.run([study.with_batches(plan, division.calibration).plan])
        >>> rmsecv = outcome.held_out.rmse()
    """

    recipe: Recipe
    spectra: Spectra
    workers: Workers = attrs.Factory(Workers)

    @classmethod
    def of(
        cls,
        recipe: RecipeLike,
        data: Readable | None = None,
        *,
        jobs: Jobs = 1,
        scheduler: str | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Self:
        """Load a recipe and read its data. The arguments are those of `cb.run`."""
        workers = Workers(jobs=jobs, scheduler=scheduler, progress=progress)
        replacements = take_recipe_keys(options)
        loaded = Recipe.load(recipe).replacing(**replacements)
        Chain(loaded.steps).require_model()
        if isinstance(data, Spectra | pd.DataFrame | xr.DataArray):
            loaded = attrs.evolve(loaded, data=None)
            spectra = read(
                data, corrections=loaded.corrections, **{"references": loaded.references} | options
            )
        else:
            loaded = loaded.with_data(data, **options)
            if not (loaded.data and loaded.data.path):
                raise CalibrantError(
                    "no data was given. Name a file after the recipe, or under `data` in the recipe",
                    code="no_data",
                )
            spectra = read(loaded.data, references=loaded.references, corrections=loaded.corrections)
        if not loaded.target:
            raise CalibrantError(
                "no target was given. Name the column to predict with {remedy}; the columns are {columns}",
                code="no_target",
                remedy=Remedy("target"),
                columns=listing(spectra.properties),
            )
        require_untreated(spectra.to_data())
        return cls(loaded.starting_from(Path.cwd()), spectra, workers)

    def with_recipe(self, recipe: Recipe) -> Self:
        """Another recipe on the same spectra and workers."""
        return attrs.evolve(self, recipe=recipe)

    def with_given_split(self) -> Self:
        """A recipe without a split takes that of calibration and test rows in two files or sheets."""
        column, split = self.spectra.data.attrs.get("split"), self.recipe.split
        if set(self.spectra.properties.get(str(column), ())) != {"cal", "test"}:
            return self
        if split is None:
            given = Splitter.from_plain({"by_column": {"column": column, "train": "cal", "test": "test"}})
            return self.with_recipe(attrs.evolve(self.recipe, split=given))
        if not split.as_written:
            warn(
                "The data was already divided into a calibration set and a test set, but {splitter} divided "
                "it again. To keep the original sets, use a recipe without `split`.",
                code="given_split_ignored",
                splitter=split.short_title(),
            )
        return self

    @functools.cached_property
    def prepared(self) -> Prepared:
        return prepare(self.recipe, self.spectra)

    @property
    def datasets(self) -> list[Data]:
        """The rows that are not excluded, once for each chain with its targets. `y` is NaN where unknown."""
        return self.prepared.datasets

    @property
    def sample_table(self) -> SampleTable:
        return self.prepared.replicates

    @property
    def data_sha256(self) -> str:
        return data_hash(self.prepared.scans)

    def as_measured(self, data: Data) -> Data:
        """The spectra as splitters see them: without any incomplete channels that the chain crops away."""
        return measured(data, self.recipe.steps)

    def divide(self, seed: int | None = None) -> Division:
        """The calibration and test rows, by the recipe's `split`. Another `seed` gives another draw."""
        recipe = self.recipe if seed is None else attrs.evolve(self.recipe, seed=seed)
        return divide(recipe, self.datasets)

    def validation_folds(self, data: Data, division: Division) -> Sequence[Split]:
        """The recipe's folds of the calibration rows. What would fail any fit is refused here."""
        recipe, calibration = self.recipe, data.rows(division.calibration)
        require_spread(calibration, _FEWEST_ROWS, one_class_is_enough=recipe.one_class_is_enough)
        for_fitting(calibration, recipe.target_transform)
        needed_by(data, recipe.steps).rows(np.union1d(division.calibration, division.test)).require_finite()
        return division.folds or self.folds_of(data, division.calibration)

    def folds_of(self, data: Data, rows: Ints) -> list[Split]:
        """The folds that the recipe's `validate` makes of these rows."""
        with at("validate"):
            return split_rows(self.recipe.validate, self.as_measured(data), rows, self.recipe.seed)

    def screen(self, data: Data) -> Screen:
        """A function that takes any outliers out of the training rows of folds, as the recipe asks."""
        return screen_of(self.recipe, data)

    def plan(self, data: Data, folds: Sequence[Split], place: str = _VALIDATION_FOLD) -> Plan:
        """The recipe's chain in these folds. `place` is what an error calls a fold."""
        return Plan(
            chain=Chain(self.recipe.steps),
            data=data,
            folds=self.screen(data)(folds),
            seed=self.recipe.seed,
            target_transform=self.recipe.target_transform,
            place=place,
        )

    def with_batches(self, plan: Plan, rows: Ints) -> Validated:
        """The plan for these calibration rows; or one that holds out whole batches, if they have an effect.

        Folds that the user wrote down stay as they are. The answer has the `plan`, the `check` that decided,
        and the plan's `outcome` if it had to be run for that.
        """
        if self.recipe.validate.as_written:
            return Validated(plan)
        found: list[Validated] = []
        screen = self.screen(plan.data)
        for batches in self.sample_table.possible_batches:
            batch = self.prepared.batch_of_rows(batches)
            if len(np.unique(batch[rows])) >= FEWEST_BATCHES:
                within = next(
                    (tried.outcome for tried in found if tried.plan is plan and tried.outcome), None
                )
                found.append(validated(plan, rows, batch, batches, self.workers, screen, within))
            elif isinstance(self.recipe.batch, str):
                too_few = Message(
                    "The column {column!r} has fewer than 3 batches, which is too few to hold out whole "
                    "batches.",
                    code="too_few_batches",
                    column=self.recipe.batch,
                )
                warn(too_few.at("batch"))
            if found and found[-1].plan is not plan:  # a finer division would leave this effect in
                return found[-1]
        return max(found, key=lambda tried: tried.outcome is not None, default=Validated(plan))

    def with_choice(self, plan: Plan, rows: Ints) -> Plan:
        """The plan's folds, each with the candidate of the recipe's `chosen_from` that wins without it."""
        with at("chosen_from"):
            return plan_of_choosing(self.recipe.chosen_from, plan, rows, self.workers, self.screen(plan.data))

    def run(self, plans: Sequence[Plan], *, tolerate_failures: bool = False) -> list[Outcome]:
        """Fit every fold of these plans on the workers. A tolerated error becomes an outcome's `failure`."""
        return run_plans(plans, self.workers, tolerate_failures=tolerate_failures)

    def try_chains(self, chains: Sequence[Steps], plan: Plan, division: Division) -> Trials:
        """Each chain in the plan's folds and on the division, with the nested error of choosing the best."""
        raw = self.as_measured(plan.data)
        return try_chains(chains, plan, raw, division, self.workers, self.screen(plan.data))
