"""`result.plot`: the figures of the report, one at a time."""

from typing import Literal

import attrs
import numpy as np

from calibrant.base.columns import find_column
from calibrant.base.errors import CalibrantError, listing, unknown
from calibrant.plots.drawing import Figure
from calibrant.plots.spectra import spectra_figure
from calibrant.recipes.preparing import measured
from calibrant.report.figures import chains, errors, sets
from calibrant.steps.data import Data
from calibrant.validation.evaluation import Evaluation
from calibrant.validation.findings import Findings


@attrs.frozen(repr=False)
class ResultPlots:
    """Each method gives a plotly figure. `target` is needed only if there are several."""

    _result: Findings

    def __call__(self, target: str | None = None) -> Figure:
        """Predicted against reference, or the confusion matrix."""
        return self.confusion(target) if self._of(target).data.classes else self.predicted(target)

    def predicted(self, target: str | None = None) -> Figure:
        return errors.predicted_figure(self._of(target))

    def residuals(self, target: str | None = None) -> Figure:
        return errors.residuals_figure(self._of(target))

    def influence(self, target: str | None = None) -> Figure:
        """T2 against Q, with their limits."""
        return errors.influence_figure(self._of(target))

    def confusion(self, target: str | None = None) -> Figure:
        return errors.confusion_figure(self._of(target))

    def spectra(self, target: str | None = None) -> Figure:
        """As they were measured, coloured by the target."""
        evaluation = self._of(target, or_first=True)
        return self._spectra(evaluation, _in_use(evaluation), "Spectra as measured")

    def preprocessed(self, target: str | None = None) -> Figure:
        evaluation = self._of(target, or_first=True)
        title = f"Spectra after {chains.preprocessing_of(evaluation.chain) or 'no preprocessing'}"
        return self._spectra(evaluation, self._preprocessed(evaluation), title)

    def bands(self, target: str | None = None) -> Figure:
        """The selected wavelengths over the mean spectrum, with their frequency across the folds."""
        if (evaluation := self._of(target)).bands is None:
            raise CalibrantError("no wavelengths were selected here")
        return chains.bands_figure(evaluation.bands, self._preprocessed(evaluation))

    def distribution(self, target: str | None = None) -> Figure:
        """The target in the calibration set and the test set."""
        evaluation, checks = self._of(target), self._result.split_checks
        found = checks.targets.get(evaluation.name) if checks else None
        verdict = "differ" if found and found.ks_pvalue < 0.05 else "do not differ significantly"
        return sets.distribution_figure(evaluation, f"The two sets {verdict} ({found.ks})." if found else "")

    def coverage(self, method: Literal["pca", "tsne"] = "pca") -> Figure:
        if method not in ("pca", "tsne"):
            raise unknown("method", method, ["pca", "tsne"])
        recipe, division = self._result.recipe, self._result.division
        data = measured(self._of(None, or_first=True).data, recipe.steps if recipe else ())
        seed = (recipe.seed if recipe else 0) if method == "tsne" else None
        return sets.coverage_figure(data, division.calibration, division.test, tsne_seed=seed)

    def step(self, name: str, target: str | None = None) -> list[Figure]:
        """The figures that one step draws of itself; `name` is its key in `model.details`."""
        drawn = dict(chains.step_figures(self._of(target).chain))
        figures = drawn.get(name, unknown("step", name, drawn))
        if isinstance(figures, CalibrantError):
            raise figures
        return figures

    def __repr__(self) -> str:
        return f"<plots: {', '.join(name for name in vars(ResultPlots) if not name.startswith('_'))}>"

    def _of(self, target: str | None, *, or_first: bool = False) -> Evaluation:
        targets = self._result.targets
        if target is None and len(targets) > 1 and not or_first:
            raise CalibrantError(f"name the target to plot: {listing(targets)}")
        return targets[find_column(target, targets) if target else next(iter(targets))]

    def _preprocessed(self, evaluation: Evaluation) -> Data:
        # Whatever needed resampling has already been allowed it.
        return evaluation.chain.preprocess(evaluation.chain.accept(_in_use(evaluation), resample=True))

    def _spectra(self, evaluation: Evaluation, data: Data, title: str) -> Figure:
        values = np.concatenate([evaluation.calibration.reference, evaluation.test.reference])
        return spectra_figure(data.x, data.axis, data.samples, title, (evaluation.name, values))


def _in_use(evaluation: Evaluation) -> Data:
    return evaluation.data.rows(np.r_[evaluation.calibration.rows, evaluation.test.rows])
