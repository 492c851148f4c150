"""Recipes: what to calibrate, and how."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import attrs

from calibrant.base.columns import as_labels
from calibrant.base.errors import CalibrantError, at
from calibrant.base.files import PathLike, read_text
from calibrant.base.messages import Message, listing
from calibrant.base.registry import registry
from calibrant.base.settings import Bounds, Label, Settings, build, coerce, plain_fields
from calibrant.base.yamltext import format_yaml, parse_yaml
from calibrant.data.data import Ends, TargetTransform
from calibrant.data.reading.corrections import Correction
from calibrant.data.reading.source import Source
from calibrant.data.samples.batches import Batch
from calibrant.data.samples.table import Group
from calibrant.data.target_label import TargetLabel
from calibrant.data.targets import Names, Task
from calibrant.fitting.candidates import check_order, models_in
from calibrant.fitting.choices import parse_steps
from calibrant.recipes.request import Request
from calibrant.steps.kinds import Estimator, Link, Splitter, nested_steps
from calibrant.steps.upgrades import steps_from_format_2

FORMAT_VERSION = 3
MAX_BYTES = 2**20
_HOLD_STEPS = ("steps", "split", "validate")

Seed = Annotated[int, Bounds(0)]


def _steps_if_any(steps: Any) -> tuple[Link, ...]:
    return parse_steps(steps) if steps else ()


@attrs.frozen(kw_only=True)
class Recipe(Settings):
    """The description of a calibration: its data, its steps and its validation.

    Attributes:
        format_version: the version of the recipe format that this recipe follows.
        data: the spectra, as a path relative to the recipe file, or a mapping of `path` and reading options.
        references: a second table with the reference values, which is joined by sample id.
        corrections: changes to single ids or values, each with its `scan`, `column`, `old` and `new`.
        target: the column to predict, or a list of columns.
        labels: the `name` and the `unit` that reports use for each target, by its column.
        seed: the seed of every random choice.
        split: how the test set is chosen. Without it, all samples are in the calibration set.
        steps: the preprocessing and wavelength selection, followed by a model. With `one_of`,
            cross-validation chooses among alternatives.
        validate: the cross-validation of the calibration set. All steps are refitted in each fold.
        group: a column that marks groups of rows, which are never split. Without it, replicate scans are
            found automatically. With false, even identical spectra may be separated.
        batch: the column of batches, such as days or lots. Whole batches are also held out. Without it, such
            a column is looked for automatically. With false, batches are ignored.
        replicates: `keep` each scan as a row, or calibrate on the `mean` of each sample's scans.
        exclude: the ids of samples to exclude, or a mapping of each id to a reason, which the report shows.
        remove_outliers: remove outliers from the training rows of every fit, by their `monte_carlo` residuals
            or by their `t2_q` distances. All held-out rows still count in the error.
        chosen_from: the alternatives, written with `one_of`, from which `steps` was chosen as the best. The
            reported error allows for that choice.
        target_transform: fit the model to this function of the target. Statistics stay in the original units.
        bounds: the physically possible range of the target, as `[low, high]`. Either limit may be null.
            Predictions and prediction intervals stay within it. For different ranges, give a mapping by
            target name.
        task: regression or classification. By default it follows from the model.
        joint: fit one model to all targets together (PLS2).
        diagnostics: checks to make in addition to the usual ones, such as `permutation`.
    """

    format_version: Literal[1, 2, 3] = 3
    data: Source | None = None
    references: Source | None = None
    corrections: tuple[Correction, ...] = ()
    target: Names = None
    labels: dict[str, TargetLabel] = attrs.Factory(dict)
    seed: Seed = 0
    split: Splitter | None = None
    steps: tuple[Link, ...] = attrs.field(converter=parse_steps)
    validate: Splitter = attrs.Factory(functools.partial(Splitter.from_plain, "kfold"))
    group: Group = None
    batch: Batch = None
    replicates: Literal["keep", "mean"] = "keep"
    exclude: Label | tuple[Label, ...] | dict[str, str] | None = ()
    remove_outliers: Literal["monte_carlo", "t2_q"] | None = None
    chosen_from: tuple[Link, ...] = attrs.field(default=(), converter=_steps_if_any)
    target_transform: TargetTransform | None = None
    bounds: Ends | dict[str, Ends] | None = None
    task: Task | None = None
    joint: bool = False
    diagnostics: tuple[Request, ...] = ()

    def check(self) -> None:
        check_order(self.steps)
        if self.chosen_from:
            with at("chosen_from"):
                check_order(self.chosen_from)
        if self.validate.by_distance:
            with at("validate"):
                raise CalibrantError(
                    "`{splitter}` selects samples by distance, so their error is optimistically biased. Use "
                    "it as `split`, and validate with `kfold`, `monte_carlo` or `leave_one_out`",
                    code="validation_by_distance",
                    splitter=self.validate.name,
                )
        if self.group is False and self.replicates == "mean":
            with at("replicates"):
                raise CalibrantError(
                    "with `group: false` there are no replicates to average", code="no_replicates"
                )
        for ends in self.bounds.values() if isinstance(self.bounds, dict) else [self.bounds or (None, None)]:
            if ends[0] is not None and ends[1] is not None and ends[0] >= ends[1]:
                with at("bounds"):
                    raise CalibrantError(
                        "give the lower bound first, not {bounds}", code="bounds_reversed", bounds=list(ends)
                    )
        models = models_in(self.steps)
        if self.task and models and all(self.task not in model.tasks for model in models):
            with at("task"):
                raise CalibrantError(
                    "the model {model!r} is for {tasks}, so it cannot be used for {task}",
                    code="wrong_task",
                    task=self.task,
                    model=models[0].name,
                    tasks=listing(models[0].tasks),
                )

    @property
    def implied_task(self) -> Task | None:
        tasks = {task for model in models_in(self.steps) for task in model.tasks}
        return tasks.pop() if len(tasks) == 1 else self.task

    @property
    def one_class_is_enough(self) -> bool:
        models = (step for step in nested_steps(self.steps) if isinstance(step, Estimator) and step.task)
        return any(model.models_each_class for model in (*models, *models_in(self.steps)))

    @classmethod
    def load(cls, recipe: "RecipeLike") -> "Recipe":
        """Load a recipe.

        Args:
            recipe: a YAML file, the name of a standard recipe, a dict of recipe keys, a list of steps, or
                a `Recipe`, which is returned unchanged.

        Returns:
            The recipe. The paths in a file are taken as relative to that file's folder.

        Raises:
            CalibrantError: if the recipe cannot be found or read, or has an unknown key or an invalid value.
        """
        if isinstance(recipe, Recipe):
            return recipe
        if isinstance(recipe, list | tuple):
            return _from_mapping({"steps": recipe})
        if not isinstance(recipe, str | Path):
            return _from_mapping(recipe)
        path = recipe_file(recipe)
        with at(recipe):
            loaded = _from_mapping(parse_yaml(read_text(path, MAX_BYTES)))
        return loaded.starting_from(path.parent)

    @property
    def excluded_ids(self) -> list[str]:
        given = list(self.exclude) if isinstance(self.exclude, tuple | dict) else [self.exclude]
        return [label for label in dict.fromkeys(as_labels(given).tolist()) if label]

    def replacing(self, **keys: Any) -> "Recipe":
        """Make a copy with some keys replaced.

        Args:
            **keys: the new values, by recipe key. A value of None leaves its key unchanged.

        Returns:
            The new recipe.

        Raises:
            CalibrantError: if a value is invalid.
        """
        return attrs.evolve(self, **{key: value for key, value in keys.items() if value is not None})

    def with_data(self, data: Any, references: Any = None, **options: Any) -> "Recipe":
        """Make a copy with other data files, other reading options, or both.

        Args:
            data: the new spectra, as under the key `data`, or None to keep the files. If they replace other
                files, the options that were written for those files are dropped.
            references: the new table of reference values, or None to keep the present one.
            **options: reading options, as for `cb.read`.

        Returns:
            The new recipe.
        """
        current = self.data or Source()
        given = coerce(Source, () if data is None else data)
        kept = {} if current.path and given.path else current.options
        source = Source(path=given.path or current.path, **kept | given.options | options)
        return attrs.evolve(self, data=source, references=references or self.references)

    def starting_from(self, folder: Path) -> "Recipe":
        """Make a copy whose relative paths are resolved from a folder.

        Args:
            folder: the folder that the paths are relative to.

        Returns:
            The new recipe, whose paths do not depend on the working directory.
        """
        data = self.data.starting_from(folder) if self.data else None
        references = self.references.starting_from(folder) if self.references else None
        return attrs.evolve(self, data=data, references=references)

    def without_folders(self) -> "Recipe":
        """Make a copy that names its data files without their folders.

        A model or a report holds this form, because it is passed on to people who do not have those folders.

        Returns:
            The new recipe.
        """
        data, references = (
            attrs.evolve(source, path=tuple(path.name for path in source.paths)) if source else None
            for source in (self.data, self.references)
        )
        return attrs.evolve(self, data=data, references=references)

    @property
    def inputs(self) -> list[Path]:
        return [path for source in (self.data, self.references) if source for path in source.paths]

    def to_yaml(self) -> str:
        """Write the recipe as YAML.

        Returns:
            The text of a recipe file, with every default filled in.
        """
        return format_yaml(plain_fields(self))


RecipeLike = Recipe | PathLike | Mapping[str, Any] | Sequence[Any]


def recipe_file(recipe: PathLike) -> Path:
    path = Path(recipe)
    if path.is_file() or path.suffix or len(path.parts) > 1:
        return path
    return Path(registry().find(str(recipe), Message("recipe"), "recipe").item)


def _from_mapping(keys: Any) -> Recipe:
    if not isinstance(keys, Mapping):
        raise CalibrantError(
            "a recipe must be a mapping of keys, such as `target:` and `steps:`", code="not_a_recipe"
        )
    version = keys.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise CalibrantError(
            "this recipe has format version {version}, which this release cannot read. Upgrade calibrant",
            code="newer_format",
            version=version,
        )
    if version in (1, 2):
        keys = {**keys} | {key: steps_from_format_2(keys[key]) for key in _HOLD_STEPS if key in keys}
    recipe: Recipe = build(Recipe, keys, Message("key"))
    return recipe
