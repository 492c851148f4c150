"""What a run, or the validation of a saved model, found."""

from typing import Any

import attrs
import numpy as np
import pandas as pd

from calibrant.chains.model import Model
from calibrant.chains.origin import versions
from calibrant.recipes.recipe import Recipe
from calibrant.recipes.splitting import Division
from calibrant.replicates.finding import Replicates
from calibrant.validation.evaluation import Evaluation
from calibrant.validation.split_checks import SplitChecks, sizes_in_words


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Findings:
    """`recipe` is None for the validation of a saved model. `files` maps each input to its SHA-256."""

    recipe: Recipe | None
    model: Model
    targets: dict[str, Evaluation]
    division: Division
    replicates: Replicates
    split_checks: SplitChecks | None
    excluded: list[str]
    data_sha256: str
    files: dict[str, str]
    warnings: list[str]

    @property
    def n_calibration(self) -> int:
        return len(self.division.calibration) or max(len(chain.samples) for chain in self.model.chains)

    @property
    def cautions(self) -> list[str]:
        """The warnings, for a view that tells of the replicates in a place of their own."""
        return [remark for remark in self.warnings if remark != str(self.replicates)]

    @property
    def sizes(self) -> str:
        """The two sets, in words."""
        data, division = next(iter(self.targets.values())).data, self.division
        n_calibration, n_test = (
            len(np.unique(data.specimen[rows])) for rows in (division.calibration, division.test)
        )
        n_calibration = n_calibration or max(chain.n_samples for chain in self.model.chains)
        return sizes_in_words((n_calibration, n_test), (self.n_calibration, len(division.test)))

    @property
    def predictions(self) -> pd.DataFrame:
        """A row for each sample and target, in the data's order.

        `predicted` comes from the final model, so for a calibration row it is a fit; `predicted_cv` is what
        the folds that held that row out made of it.
        """
        table = pd.concat([evaluation.predictions for evaluation in self.targets.values()])
        return table.sort_index(kind="stable").reset_index(drop=True)

    def to_dict(self) -> dict[str, Any]:
        """What result.json holds."""
        samples = next(iter(self.targets.values())).data.samples
        return {
            "validation": "internal" if self.recipe else "independent",
            "n_calibration": self.n_calibration,
            "n_test": len(self.division.test),
            "replicates": self.replicates.to_dict(),
            "test_samples": samples[self.division.test].tolist(),
            "excluded": list(self.excluded),
            "split_checks": self.split_checks and self.split_checks.to_dict(),
            "warnings": list(self.warnings),
            "data_sha256": self.data_sha256,
            "versions": versions(),
            "targets": {name: evaluation.to_dict() for name, evaluation in self.targets.items()},
        }
