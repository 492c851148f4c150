"""The lasso."""

import functools
from typing import Literal

import attrs
import numpy as np

import calibrant as cb
from calibrant import kernels
from calibrant_plugins.models.tuning import (
    Penalised,
    Tuned,
    column_factors,
    first_within_one_sigma,
    linear_model,
    linear_rmsecv,
)


@attrs.frozen(kw_only=True)
class Lasso(Tuned):
    """LASSO regression: an L1 penalty sets most regression coefficients to 0.

    It minimises |error|^2 / 2n + alpha |b|_1. The exact path is calculated (LARS), because coordinate
    descent does not converge on collinear spectra.

    Attributes:
        alpha: the penalty. By default it is chosen by cross-validation.
        rule: `min` selects the penalty with the minimum RMSECV. `one_sigma` selects the largest penalty
            within one standard error of the minimum.
    """

    name = "lasso"
    display_name = "LASSO"
    alpha: cb.Positive | None = None
    rule: Literal["min", "one_sigma"] = "min"

    def fit(self, data: cb.Data, rng: np.random.Generator) -> Penalised:
        alpha, penalties, rmsecv = (self.alpha, None, None) if self.alpha else self._tune(data, rng)
        [coef] = self._path(data.x, data.y, np.array([alpha]))
        return Penalised(**linear_model(data, coef), alpha=alpha, penalty=penalties, rmsecv=rmsecv)

    def _tune(self, data: cb.Data, rng: np.random.Generator) -> tuple[float, cb.Floats, cb.Floats]:
        """Return the best penalty, all penalties that were tried, and their RMSECV."""
        x = (data.x - data.x.mean(axis=0)) * column_factors(data.x, scale=self.scale)
        highest = np.abs(x.T @ (data.y - data.y.mean(axis=0))).max() / len(x)
        splits = list(cb.splits(self.cv, data, rng))
        # The wider range is tried only if the smallest penalty of the first range is the best.
        for decades in (5, 8):
            penalties = (highest or 1.0) * np.logspace(0, -decades, 10 * decades + 1)
            rmsecv = linear_rmsecv(data, splits, functools.partial(self._predict, alphas=penalties))
            if self.rule == "min":
                best = kernels.first_minimum(rmsecv)
            else:
                best = first_within_one_sigma(rmsecv, data.n_samples)
            if best < len(penalties) - 1:
                break
        return float(penalties[best]), penalties, rmsecv

    def _predict(self, train: cb.Data, x: cb.Floats, alphas: cb.Floats) -> cb.Floats:
        return x @ self._path(train.x, train.y, alphas)

    def _path(self, x: cb.Floats, y: cb.Floats, alphas: cb.Floats) -> cb.Floats:
        """Coefficients (alpha, wavelength, target), in original units."""
        from calibrant_plugins.models.lasso_solver import path

        spectra, targets = kernels.Centred.of(x, scale=self.scale), kernels.Centred.of(y)
        penalties = len(x) * alphas / targets.unit[0] / (1.0 if self.scale else spectra.unit[0])
        coef = np.stack([path(spectra.t, target, penalties) for target in targets.t], axis=2)
        return np.asarray(coef * (targets.unit[0] * spectra.varies / spectra.unit)[:, None])
