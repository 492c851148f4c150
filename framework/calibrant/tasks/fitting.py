"""`cb.fit`: a chain fitted to all rows, without validation."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from calibrant.base.errors import warn
from calibrant.base.threads import one_thread
from calibrant.chains.model import Model
from calibrant.chains.search import fit_best
from calibrant.chains.targets import TargetTransform, require_spread, rows_with_targets
from calibrant.recipes.preparing import prepare
from calibrant.recipes.recipe import Recipe
from calibrant.replicates.finding import Group
from calibrant.spectra.reading import Readable, read
from calibrant.steps.kinds import Step, Task

StepLike = str | Mapping[str, Any] | Step


def fit(
    steps: StepLike | Sequence[StepLike],
    spectra: Readable,
    target: str | Sequence[str] | None = None,
    seed: int = 0,
    group: Group = None,
    *,
    task: Task | None = None,
    target_transform: TargetTransform | None = None,
    joint: bool = False,
    replicates: Literal["keep", "mean"] = "keep",
) -> Model:
    """Fit a chain to every row that has the target. The arguments mean what they do in a recipe.

    Nothing is validated, so no error figure in the model's `details` is one to quote: use `run` for that.
    """
    spectra = read(spectra)
    recipe = Recipe.load(
        {
            "steps": steps if isinstance(steps, list | tuple) else [steps],
            "target": target,
            "seed": seed,
            "group": group,
            "task": task,
            "target_transform": target_transform,
            "joint": joint,
            "replicates": replicates,
        }
    )
    chains = []
    for data in prepare(recipe, spectra).datasets:
        rows = rows_with_targets(data)
        calibration = data if len(rows) == len(data) else data.rows(rows)
        require_spread(calibration, 3 if data.targets else 1)
        with one_thread():
            chains.append(fit_best(recipe.steps, calibration, recipe.seed, recipe.target_transform))
    model = Model(tuple(chains))
    for remark in model.warnings:
        warn(remark)
    return model
