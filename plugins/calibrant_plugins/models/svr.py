"""Support vector regression."""

import itertools
from typing import Annotated

import attrs
import numpy as np

import calibrant as cb
from calibrant_plugins.models.grids import Setting, best_on_open_grid
from calibrant_plugins.models.kernel import RBF, KernelModel, gamma_bounds
from calibrant_plugins.models.svr_solver import solve
from calibrant_plugins.models.tuning import pooled_rmse
from calibrant_plugins.splitters import tuning_folds

_TUNING_TOLERANCE = 1e-4
_FINAL_TOLERANCE = 1e-12
_NEGLIGIBLE = 1e-9  # times the largest dual coefficient; a row with less is not a support vector


@attrs.frozen(kw_only=True, eq=False)
class SVRModel(KernelModel):
    C: float = attrs.field(metadata=cb.dims())
    epsilon: float = attrs.field(metadata=cb.dims())


@attrs.frozen(kw_only=True)
class SVR(RBF):
    """Support vector regression (SVR) with an RBF kernel.

    Attributes:
        C: the cost of an error, in the unit of the target. By default it is chosen by cross-validation.
        epsilon: the largest error that has no cost, in the unit of the target. By default it is chosen by
            cross-validation, after the other hyperparameters.
    """

    name = "svr"
    display_name = "SVR"
    cv: cb.Splitter = tuning_folds(5)
    C: cb.Positive | None = None
    epsilon: Annotated[float, cb.Bounds(0)] | None = None

    def fit(self, data: cb.Data, rng: np.random.Generator) -> SVRModel:
        arrays, squared, gammas = self.prepare(data, np.logspace(-2.5, 0.5, 4))
        mean, sd = data.y.mean(axis=0), float(np.sqrt(data.y.var(axis=0).mean())) or 1.0
        y = (data.y - mean) / sd
        costs = [self.C / sd] if self.C else np.logspace(0.5, 6.5, 5).tolist()
        margins = [0.03, 0.1, 0.01] if self.epsilon is None else [self.epsilon / sd]
        splits = list(cb.splits(self.cv, data, rng)) if len(gammas) * len(costs) * len(margins) > 1 else []

        def rmsecv(grid: list[Setting]) -> cb.Floats:
            def errors(split: cb.Split) -> cb.Floats:
                predicted = []
                for gamma, settings in itertools.groupby(grid, key=lambda setting: setting[0]):
                    kernel = np.exp(-gamma * squared[:, split.train])
                    for _, cost, margin in settings:
                        dual, intercept = _svr(
                            kernel[split.train], y[split.train], cost, margin, _TUNING_TOLERANCE
                        )
                        predicted.append(kernel[split.test] @ dual + intercept)
                return np.asarray(np.array(predicted) - y[split.test])

            return pooled_rmse(splits, errors) if splits else np.zeros(1)

        bounds = [gamma_bounds(squared), (1e-2, 1e7), (3e-3, 0.5)]
        gamma, cost, margin = best_on_open_grid([gammas, costs, margins[:1]], bounds, rmsecv)
        # The grids are coarse, so the best setting is refined.
        if splits:
            finer = [_around(gamma, gammas), _around(cost, costs), [margin]]
            gamma, cost, margin = best_on_open_grid(finer, bounds, rmsecv)
        if len(margins) > 1:
            gamma, cost, margin = best_on_open_grid([[gamma], [cost], margins], bounds, rmsecv)
        dual, intercept = _svr(np.exp(-gamma * squared), y, cost, margin, _FINAL_TOLERANCE)
        used = np.abs(dual).max(axis=1) > _NEGLIGIBLE * np.abs(dual).max()
        arrays["support"] = arrays["support"][used]
        return SVRModel(
            **arrays,
            dual=dual[used] * sd,
            intercept=intercept * sd + mean,
            gamma=gamma,
            C=cost * sd,
            epsilon=margin * sd,
        )


def _around(best: float, grid: list[float]) -> list[float]:
    return [best, best / 10**0.5, best * 10**0.5] if len(grid) > 1 else grid


def _svr(
    kernel: cb.Floats, y: cb.Floats, cost: float, margin: float, tolerance: float
) -> tuple[cb.Floats, cb.Floats]:
    """Dual coefficients (row, target) and intercepts."""
    duals, intercepts = zip(*(solve(kernel, target, cost, margin, tolerance) for target in y.T), strict=True)
    return np.array(duals).T, np.array(intercepts)
