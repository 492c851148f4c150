"""PCR and ridge: least squares on principal components, each shrunk by a factor."""

from collections.abc import Callable, Iterable, Iterator
from typing import Self

import attrs
import numpy as np
import xarray as xr

import calibrant as cb
from calibrant import kernels
from calibrant_plugins.models.grids import component_limits
from calibrant_plugins.models.pls import warn_if_reduced
from calibrant_plugins.models.tuning import (
    Penalised,
    Tuned,
    column_factors,
    linear_model,
    linear_rmsecv,
    rmsecv_by_components,
)

Shrinkage = Callable[[cb.Floats], cb.Floats]
"""From the singular values to the factors (candidate, component)."""


@attrs.frozen(eq=False)
class _Regression:
    """The least squares fit (component, target) of the targets on all principal components.

    `rotation` (wavelength, component) gives the scores of centred spectra in their original units.
    """

    rotation: cb.Floats
    lengths: cb.Floats
    slopes: cb.Floats

    @classmethod
    def of(cls, data: cb.Data, scale: bool) -> Self:
        factors = column_factors(data.x, scale=scale)
        pca = kernels.PCA.of(data.x * factors)
        slopes = pca.directions.T @ (data.y - data.y.mean(axis=0)) / pca.lengths[:, None]
        return cls(pca.loadings * factors[:, None], pca.lengths, slopes)

    def coefficients(self, shrinkage: Shrinkage) -> cb.Floats:
        """(wavelength, target), for a single candidate."""
        return np.asarray(self.rotation @ (shrinkage(self.lengths).T * self.slopes))


def _rmsecv(step: Tuned, data: cb.Data, shrinkage: Shrinkage, splits: Iterable[cb.Split]) -> cb.Floats:
    def predict(train: cb.Data, x: cb.Floats) -> cb.Floats:
        fit = _Regression.of(train, step.scale)
        by_component = (x @ fit.rotation).T[:, :, None] * fit.slopes[:, None]
        return np.tensordot(shrinkage(fit.lengths), by_component, 1)

    return linear_rmsecv(data, splits, predict)


@attrs.frozen(kw_only=True, eq=False)
class PCRModel(cb.LinearModel):
    n_components: int = attrs.field(metadata=cb.dims())
    rmsecv: cb.Floats | None = attrs.field(metadata=cb.dims("component"))


@attrs.frozen(kw_only=True)
class PCR(Tuned):
    """Principal component regression (PCR).

    Attributes:
        n_components: the number of principal components. By default it is chosen by cross-validation.
        max_components: the maximum number of principal components to try. The default is 20, which is raised
            for as long as the largest number is the best.
    """

    name = "pcr"
    display_name = "PCR"
    n_components: cb.Count | None = None
    max_components: cb.Count | None = None

    def full_title(self) -> str:
        if self.n_components is None:
            return super().full_title()
        count = cb.Message.plural("{n} PC", "{n} PCs", n=self.n_components)
        return self.title_with([count], described=["n_components"])

    def fit(self, data: cb.Data, rng: np.random.Generator) -> PCRModel:
        fit = _Regression.of(data, self.scale)
        rank = len(fit.lengths)
        if requested := self.n_components or self.max_components:
            warn_if_reduced("n_components" if self.n_components else "max_components", requested, rank)
        count = min(self.n_components or rank, rank)
        rmsecv = None
        if self.n_components is None and rank:
            counts = np.arange(1, rank + 1)[: self.max_components]
            curve = _rmsecv(self, data, _first(counts), cb.splits(self.cv, data, rng))
            for limit in component_limits(self.max_components):
                rmsecv = curve[:limit]
                count = kernels.first_minimum(rmsecv) + 1
                if count < limit:
                    break
        coef = fit.coefficients(_first(np.array([count])))
        return PCRModel(**linear_model(data, coef), n_components=count, rmsecv=rmsecv)

    def plot(self, details: xr.Dataset) -> Iterator[cb.Figure]:
        yield from rmsecv_by_components(
            details,
            cb.Message("RMSECV by number of principal components"),
            cb.Message("Number of principal components"),
        )
        yield from super().plot(details)


def _first(counts: cb.Ints) -> Shrinkage:
    return lambda lengths: (np.arange(len(lengths)) < counts[:, None]).astype(float)


@attrs.frozen(kw_only=True)
class Ridge(Tuned):
    """Ridge regression: least squares with an L2 penalty on the regression coefficients.

    It minimises |error|^2 + alpha |b|^2.

    Attributes:
        alpha: the penalty. By default it is chosen by cross-validation.
    """

    name = "ridge"
    display_name = cb.Message("Ridge regression")
    alpha: cb.Positive | None = None

    def fit(self, data: cb.Data, rng: np.random.Generator) -> Penalised:
        alpha = self.alpha
        penalties, rmsecv = None, None
        if alpha is None:
            total = len(data) * (data.x * column_factors(data.x, scale=self.scale)).var(axis=0).sum()
            penalties = (total or 1.0) * np.logspace(1, -13, 57)
            rmsecv = _rmsecv(self, data, _penalised(penalties), cb.splits(self.cv, data, rng))
            alpha = float(penalties[kernels.first_minimum(rmsecv)])
        coef = _Regression.of(data, self.scale).coefficients(_penalised(np.array([alpha])))
        return Penalised(**linear_model(data, coef), alpha=alpha, penalty=penalties, rmsecv=rmsecv)


def _penalised(alphas: cb.Floats) -> Shrinkage:
    return lambda lengths: lengths**2 / (lengths**2 + alphas[:, None])
