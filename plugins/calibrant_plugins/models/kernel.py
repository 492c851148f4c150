"""Models with a radial basis function (RBF) kernel, exp(-gamma |x - x'|^2)."""

import itertools
import warnings
from typing import Annotated

import attrs
import numpy as np

import calibrant as cb
from calibrant_plugins.models.tuning import Tuned, column_factors, pooled_rmse
from calibrant_plugins.splitters import KFold

MAX_ROWS = 10_000


def _squared_distances(a: cb.Floats, b: cb.Floats) -> cb.Floats:
    return np.asarray(np.sum(a**2, axis=1)[:, None] + np.sum(b**2, axis=1) - 2 * a @ b.T).clip(0)


@attrs.frozen(kw_only=True, eq=False)
class KernelModel:
    mean: cb.Floats
    factors: cb.Floats
    support: cb.Floats
    dual: cb.Floats
    intercept: cb.Floats
    gamma: float = attrs.field(metadata=cb.dims())

    def predict(self, data: cb.Data) -> cb.Floats:
        x = (data.x - self.mean) * self.factors
        blocks = np.array_split(x, len(x) // 1024 + 1)
        kernels = (np.exp(-self.gamma * _squared_distances(block, self.support)) for block in blocks)
        return np.asarray(np.vstack([kernel @ self.dual for kernel in kernels]) + self.intercept)


@attrs.frozen(kw_only=True)
class RBF(Tuned):
    """A model with an RBF kernel.

    Attributes:
        gamma: how narrow the kernel is; chosen by cross-validation if not given.
    """

    gamma: cb.Positive | None = None

    def prepare(
        self, data: cb.Data, widths: cb.Floats
    ) -> tuple[dict[str, cb.Floats], cb.Floats, list[float]]:
        """The model's arrays, the squared distances, and the gammas to try: `widths` over their mean."""
        if len(data) > MAX_ROWS:
            raise cb.CalibrantError(
                f"a kernel model takes at most {MAX_ROWS:,} rows, not {len(data):,}; use pls"
            )
        mean, factors = data.x.mean(axis=0), column_factors(data.x, scale=self.scale)
        support = (data.x - mean) * factors
        squared = _squared_distances(support, support)
        gammas = [self.gamma] if self.gamma else (widths / (squared.mean() or 1.0)).tolist()
        return {"mean": mean, "factors": factors, "support": support}, squared, gammas


@attrs.frozen(kw_only=True, eq=False)
class KernelRidgeModel(KernelModel):
    alpha: float = attrs.field(metadata=cb.dims())


@attrs.frozen(kw_only=True)
class KernelRidge(RBF):
    """Kernel ridge regression on the centred target, for relations that are not linear.

    Attributes:
        alpha: the penalty; chosen by cross-validation if not given.
    """

    name = "kernel_ridge"
    alpha: cb.Positive | None = None

    def fit(self, data: cb.Data, rng: np.random.Generator) -> KernelRidgeModel:
        arrays, squared, gammas = self.prepare(data, np.logspace(-3, 0.5, 8))
        alphas = np.array([self.alpha]) if self.alpha else np.logspace(1, -10, 12)
        y = data.y - data.y.mean(axis=0)
        best = 0
        if len(gammas) * len(alphas) > 1:
            splits = list(cb.splits(self.cv, data, rng))
            best = cb.first_minimum(
                np.concatenate([_ridge_rmsecv(np.exp(-g * squared), y, alphas, splits) for g in gammas])
            )
        gamma, alpha = gammas[best // len(alphas)], float(alphas[best % len(alphas)])
        dual = np.linalg.solve(np.exp(-gamma * squared) + alpha * np.eye(len(y)), y)
        return KernelRidgeModel(**arrays, dual=dual, intercept=data.y.mean(axis=0), gamma=gamma, alpha=alpha)


def _ridge_rmsecv(kernel: cb.Floats, y: cb.Floats, alphas: cb.Floats, splits: list[cb.Split]) -> cb.Floats:
    """With H = (K + alpha I)^-1, rows G left out have the errors H[G, G]^-1 (H y)[G]."""
    values, vectors = np.linalg.eigh(kernel)
    inverse = 1 / (values.clip(0) + alphas[:, None])
    duals = vectors @ (inverse[:, :, None] * (vectors.T @ y))

    def errors(split: cb.Split) -> cb.Floats:
        out = np.flatnonzero(~cb.mask_of(split.train, len(y)))
        blocks = np.array([(vectors[out] * each) @ vectors[out].T for each in inverse])
        return np.asarray(np.linalg.solve(blocks, duals[:, out])[:, np.isin(out, split.test)])

    return pooled_rmse(splits, errors)


@attrs.frozen(kw_only=True, eq=False)
class SVRModel(KernelModel):
    C: float = attrs.field(metadata=cb.dims())
    epsilon: float = attrs.field(metadata=cb.dims())


@attrs.frozen(kw_only=True)
class SVR(RBF):
    """Support vector regression, through scikit-learn.

    Attributes:
        C: the cost of an error, in the target's units; chosen by cross-validation if not given.
        epsilon: the error that costs nothing, in the same units; chosen last, if not given.
    """

    name = "svr"
    cv: cb.Splitter = KFold(n_splits=5)
    C: cb.Positive | None = None
    epsilon: Annotated[float, cb.Bounds(0)] | None = None

    def fit(self, data: cb.Data, rng: np.random.Generator) -> SVRModel:
        arrays, squared, gammas = self.prepare(data, np.logspace(-2.5, 0.5, 4))
        mean, sd = data.y.mean(axis=0), float(np.sqrt(data.y.var(axis=0).mean())) or 1.0
        y = (data.y - mean) / sd
        costs = [self.C / sd] if self.C else [1.0, 10.0, 100.0, 1000.0]
        margins = [0.03, 0.1, 0.01] if self.epsilon is None else [self.epsilon / sd]
        splits = list(cb.splits(self.cv, data, rng)) if len(gammas) * len(costs) * len(margins) > 1 else []

        def best(grid: list[tuple[float, float, float]]) -> tuple[float, float, float]:
            def errors(split: cb.Split) -> cb.Floats:
                near, far = (
                    squared[np.ix_(split.train, split.train)],
                    squared[np.ix_(split.test, split.train)],
                )
                fits = [_svr(near, y[split.train], *each, max_iter=200 * len(y)) for each in grid]
                predicted = [
                    np.exp(-each[0] * far) @ dual + b for each, (dual, b) in zip(grid, fits, strict=True)
                ]
                return np.asarray(np.array(predicted) - y[split.test])

            return grid[cb.first_minimum(pooled_rmse(splits, errors)) if len(grid) > 1 else 0]

        gamma, cost, _ = best(list(itertools.product(gammas, costs, margins[:1])))
        gamma, cost, margin = best([(gamma, cost, margin) for margin in margins])
        dual, intercept = _svr(squared, y, gamma, cost, margin, max_iter=10_000 * len(y))
        used = dual.any(axis=1)
        arrays["support"] = arrays["support"][used]
        return SVRModel(
            **arrays,
            dual=dual[used] * sd,
            intercept=intercept * sd + mean,
            gamma=gamma,
            C=cost * sd,
            epsilon=margin * sd,
        )


def _svr(
    squared: cb.Floats, y: cb.Floats, gamma: float, cost: float, margin: float, max_iter: int
) -> tuple[cb.Floats, cb.Floats]:
    """Dual coefficients (row, target) and intercepts."""
    from sklearn import svm
    from sklearn.exceptions import ConvergenceWarning

    # The coefficients sum to 0, so taking 1 off changes nothing but saves libsvm's single precision.
    kernel, dual, intercept = np.expm1(-gamma * squared), np.zeros(y.shape), np.zeros(y.shape[1])
    for column, target in enumerate(y.T):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a setting that stalls loses on its errors
            fit = svm.SVR(kernel="precomputed", C=cost, epsilon=margin, max_iter=max_iter).fit(kernel, target)
        dual[fit.support_, column], intercept[column] = fit.dual_coef_[0], fit.intercept_[0]
    return dual, intercept
