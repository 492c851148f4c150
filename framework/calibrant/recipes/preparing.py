"""Getting spectra ready for a recipe: exclusions, targets and groups."""

from collections.abc import Sequence

import attrs
import numpy as np

from calibrant.base.columns import as_labels
from calibrant.base.errors import CalibrantError, at, unknown
from calibrant.chains.chain import cropped
from calibrant.chains.targets import data_of, target_names, with_targets
from calibrant.recipes.recipe import Group, Recipe
from calibrant.spectra.container import Spectra
from calibrant.steps.data import Data
from calibrant.steps.groups import find_groups
from calibrant.steps.kinds import Link


def excluded_ids(recipe: Recipe) -> list[str]:
    given = recipe.exclude if isinstance(recipe.exclude, tuple) else [recipe.exclude]
    return [label for label in dict.fromkeys(as_labels(given).tolist()) if label]


def without(data: Data, ids: Sequence[str]) -> Data:
    present = set(data.samples.tolist()) if ids else set()
    for sample in ids:
        if sample not in present:
            with at("exclude"):
                raise unknown("sample", sample, data.samples.tolist())
    if ids and present == set(ids):
        raise CalibrantError("exclude: no sample is left")
    return data.rows(~np.isin(data.samples, ids)) if ids else data


def measured(data: Data, steps: Sequence[Link]) -> Data:
    """The raw spectra, as splitters see them: without any incomplete channels that the chain crops away."""
    needed = cropped(data, steps)
    if needed is data:
        return data
    return data.columns(np.isfinite(data.x).all(axis=0) | np.isin(data.channel, needed.channel))


def grouped(data: Data, group: Group, steps: Sequence[Link] = ()) -> Data:
    # Spectra count as identical if the chain cannot tell them apart.
    return attrs.evolve(data, groups=find_groups(cropped(data, steps), group))


def prepare(recipe: Recipe, spectra: Spectra) -> list[Data]:
    """The same rows for each chain of the recipe, with its targets; `y` is NaN where a row lacks one."""
    data = grouped(without(data_of(spectra), excluded_ids(recipe)), recipe.group, recipe.steps)
    names = target_names(data, recipe.target)
    together = [names] if recipe.joint or not names else [(name,) for name in names]
    return [with_targets(data, targets, recipe.implied_task) for targets in together]
