"""Wavelength selection with scikit-learn's models."""

from collections.abc import Iterator
from typing import Literal

import attrs
import numpy as np
import xarray as xr

import calibrant as cb
from calibrant import kernels
from calibrant_plugins.models.lasso import Lasso
from calibrant_plugins.selectors.common import importance_plot, pooled
from calibrant_plugins.selectors.ranked import Ranked
from calibrant_plugins.splitters import tuning_folds

_ROUNDING = 1e-12  # relative to the largest score; a coefficient that left the path may not be exactly 0


@attrs.frozen(kw_only=True)
class ForestImportance(Ranked):
    """Select the wavelengths with the highest importance in a random forest.

    Attributes:
        n_estimators: the number of trees.
    """

    name = "forest_importance"
    display_name = cb.Message("Random forest importance")
    score_name = display_name
    n_estimators: cb.Count = 200

    def score(self, data: cb.Data, rng: np.random.Generator) -> cb.Floats:
        from sklearn.ensemble import RandomForestRegressor

        # Trees use single precision and absolute tolerances, so the spectra are autoscaled. The targets
        # become whole numbers, which add up exactly, so that rounding cannot break ties between splits.
        x, y = kernels.Centred.of(data.x, scale=True).t.T, kernels.Centred.of(data.y).t.T
        y = np.round(y / (y.std() or 1) * 2**14)
        forest = RandomForestRegressor(
            self.n_estimators, max_features="sqrt", random_state=rng.integers(2**31)
        )
        return np.asarray(forest.fit(x, y if y.shape[1] > 1 else y[:, 0]).feature_importances_)

    def rescore(self, data: cb.Data, rng: np.random.Generator) -> None:
        """Reuse the ranking from all rows. It is not tuned to PLS, so it hardly biases the RMSECV of PLS."""


@attrs.frozen(kw_only=True, eq=False)
class LassoSelection(cb.Selection):
    alpha: float = attrs.field(metadata=cb.dims())


@attrs.frozen(kw_only=True)
class LassoSelect(cb.Selector):
    """Select the wavelengths that have a non-zero LASSO coefficient.

    The score is the coefficient times the SD of the wavelength.

    Attributes:
        alpha: the penalty. By default it is chosen by cross-validation.
        rule: `min` selects the penalty with the minimum RMSECV. `one_sigma` selects the largest penalty
            within one standard error of the minimum, which keeps fewer wavelengths.
        cv: the cross-validation that chooses the penalty.
        scale: divide each wavelength by its SD.
    """

    name = "lasso_select"
    display_name = cb.Message("LASSO selection")
    alpha: cb.Positive | None = None
    rule: Literal["min", "one_sigma"] = "one_sigma"
    cv: cb.Splitter = tuning_folds(5)
    scale: bool = False

    def fit(self, data: cb.Data, rng: np.random.Generator) -> LassoSelection:
        model = Lasso(alpha=self.alpha, rule=self.rule, cv=self.cv, scale=self.scale).fit(data, rng)
        score = pooled(model.coef) * data.x.std(axis=0)
        selected = np.abs(score) > _ROUNDING * np.abs(score).max()
        # Rank the wavelengths by how early they would enter the model.
        if not selected.any():
            score = pooled(kernels.Centred.of(data.x, scale=self.scale).t @ kernels.Centred.of(data.y).t.T)
        return LassoSelection(selected=selected, score=score, alpha=model.alpha)

    def plot(self, details: xr.Dataset) -> Iterator[cb.Figure]:
        yield importance_plot(details, cb.Message("Standardised regression coefficient"))
