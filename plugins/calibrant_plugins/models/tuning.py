"""Choosing a model's hyperparameters by cross-validation."""

from collections.abc import Callable, Iterable, Iterator

import attrs
import numpy as np
import xarray as xr

import calibrant as cb
from calibrant import kernels
from calibrant_plugins.splitters import tuning_folds


@attrs.frozen(kw_only=True)
class Tuned(cb.Estimator):
    """A model that tunes whichever of its hyperparameters are not given.

    Attributes:
        cv: the cross-validation that chooses any hyperparameters that are not given.
        scale: divide each wavelength by its SD.
    """

    cv: cb.Splitter = tuning_folds()
    scale: bool = False

    def plot(self, details: xr.Dataset) -> Iterator[cb.Figure]:
        if "penalty" in details.dims:
            yield cb.lines(
                details["rmsecv"],
                cb.Message("RMSECV by penalty"),
                y=cb.Message("Inner RMSECV"),
                log="x",
                at_x=[details["alpha"]],
                caption=cb.Message("The dashed line marks the selected penalty."),
            )
        yield from super().plot(details)


def rmsecv_by_latent_variables(details: xr.Dataset) -> Iterator[cb.Figure]:
    return rmsecv_by_components(
        details, cb.Message("RMSECV by number of latent variables"), cb.Message("Latent variables")
    )


def rmsecv_by_components(details: xr.Dataset, title: str, x: str) -> Iterator[cb.Figure]:
    if "rmsecv" in details:
        yield cb.lines(
            details["rmsecv"],
            title,
            x=x,
            y=cb.Message("Inner RMSECV"),
            at_x=[details["n_components"]],
            caption=cb.Message(
                "The dashed line marks the selected number. Do not report this RMSECV: it is "
                "optimistically biased, because any earlier steps were fitted to all calibration samples."
            ),
        )


def column_factors(x: cb.Floats, *, scale: bool) -> cb.Floats:
    """What each wavelength is multiplied by: 1, or 1 / SD; 0 for one that is constant."""
    centred = kernels.Centred.of(x, scale=scale)
    return np.asarray(centred.varies / centred.unit if scale else centred.varies, dtype=float)


def pooled_rmse(splits: Iterable[cb.Split], errors: Callable[[cb.Split], cb.Floats]) -> cb.Floats:
    """Each candidate's RMSECV, from each split's errors (candidate, held-out row, target)."""
    losses = np.hstack([np.mean(errors(split) ** 2, axis=2) for split in splits])
    return np.asarray(np.sqrt(losses.mean(axis=1)))


def linear_rmsecv(
    data: cb.Data, splits: Iterable[cb.Split], predict: Callable[[cb.Data, cb.Floats], cb.Floats]
) -> cb.Floats:
    """The RMSECV of linear models.

    `predict(train, x)` gives the centred predictions (candidate, row, target) of the centred spectra `x`.
    """

    def errors(split: cb.Split) -> cb.Floats:
        train = data.rows(split.train)
        predicted = predict(train, data.x[split.test] - train.x.mean(axis=0)) + train.y.mean(axis=0)
        return np.asarray(predicted - data.y[split.test])

    return pooled_rmse(splits, errors)


def first_within_one_sigma(rmsecv: cb.Floats, n_samples: int) -> int:
    """The index of the first RMSECV within one standard error, RMSECV / sqrt(n), of the minimum."""
    return int(np.argmax(rmsecv * (1 - 1 / np.sqrt(n_samples)) <= rmsecv.min()))


def linear_model(data: cb.Data, coef: cb.Floats) -> dict[str, cb.Floats]:
    """The fields of a `LinearModel` whose coefficients were found on centred data."""
    return {"coef": coef, "intercept": data.y.mean(axis=0) - data.x.mean(axis=0) @ coef}


@attrs.frozen(kw_only=True, eq=False)
class Penalised(cb.LinearModel):
    alpha: float = attrs.field(metadata=cb.dims())
    penalty: cb.Floats | None = attrs.field(default=None, metadata=cb.dims("penalty"))
    rmsecv: cb.Floats | None = attrs.field(default=None, metadata=cb.dims("penalty"))


def least_squared_error(errors: cb.Floats) -> int:
    """The best setting, from errors (setting, held-out row, target)."""
    return kernels.first_minimum(np.mean(errors**2, axis=(1, 2)))


def pls_rotation(x: cb.Floats, y: cb.Floats, n_components: int) -> cb.Floats:
    """The matrix (column, component) that turns centred x into PLS scores with an SD of 1, up to the rank."""
    fit = kernels.PLSProblem.of(x, y).fit(n_components)
    rotation = np.linalg.solve(fit.weights.T @ fit.loadings, fit.weights.T).T
    return np.asarray(rotation / fit.scores.std(axis=0))


def softmax(values: cb.Floats) -> cb.Floats:
    """Convert log odds to probabilities that sum to 1 along the last axis."""
    powers = np.exp(values - values.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))
