"""Support vector classification."""

import itertools
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

import calibrant as cb
from calibrant import kernels
from calibrant_plugins.models.kernel import RBF, KernelModel
from calibrant_plugins.models.tuning import least_squared_error, softmax
from calibrant_plugins.splitters import tuning_folds

_WIDTHS = np.array([0.05, 1.0])
_COSTS = np.logspace(0, 4, 5)
_SHARPNESSES = (0.25, 0.7, 1.2, 2.0, 3.0)
# The tolerance on the margin and the maximum iterations per row, for tuning and for the final fit.
_ROUGH, _EXACT = (0.3, 4), (1e-4, 2000)


@attrs.frozen(kw_only=True, eq=False)
class SVCModel(KernelModel):
    C: float = attrs.field(metadata=cb.dims())
    sharpness: float = attrs.field(metadata=cb.dims())

    def predict(self, data: cb.Data) -> cb.Floats:
        return softmax(self.sharpness * self.predict_with_distance(data)[0])


@attrs.frozen(kw_only=True)
class SVC(RBF):
    """Support vector classification (SVC) with an RBF kernel, one class against the rest.

    Cortes and Vapnik (1995), Machine Learning 20, 273-297. The scores are the softmax of the decision values
    times `sharpness`. They lie between 0 and 1, and sum to 1.

    Attributes:
        C: the cost of a margin violation. By default it is chosen by cross-validation.
        sharpness: the factor that scales the decision values before they become scores. It does not change
            the predicted class. By default it is chosen by cross-validation.
    """

    name = "svc"
    display_name = "SVC"
    task = "classification"
    cv: cb.Splitter = tuning_folds(5)
    C: cb.Positive | None = None
    sharpness: cb.Positive | None = None

    def fit(self, data: cb.Data, rng: np.random.Generator) -> SVCModel:
        arrays, squared, gammas = self.prepare(data, _WIDTHS)
        settings = list(itertools.product(self._sharpnesses, gammas, self._costs.tolist()))
        best = 0
        if len(settings) > 1:
            splits = list(cb.splits(self.cv, data, rng))
            best = least_squared_error(self._errors(data.y, squared, gammas, splits))
        sharpness, gamma, cost = settings[best]
        kernel = np.exp(-gamma * squared)
        [dual], [decisions] = _machines(kernel, data.y, np.arange(len(data)), np.array([cost]), *_EXACT)
        used = dual.any(axis=1)
        arrays["support"] = arrays["support"][used]
        intercept = decisions[0] - kernel[0] @ dual
        return SVCModel(
            **arrays, dual=dual[used], intercept=intercept, gamma=gamma, C=cost, sharpness=sharpness
        )

    @classmethod
    def sweep(cls, variants: Sequence[Self], data: cb.Data, splits: Sequence[cb.Split]) -> list[cb.Floats]:
        return [step._errors(data.y, *step.prepare(data, _WIDTHS)[1:], splits) for step in variants]

    @property
    def _costs(self) -> cb.Floats:
        return np.array([self.C]) if self.C else _COSTS

    @property
    def _sharpnesses(self) -> tuple[float, ...]:
        return (self.sharpness,) if self.sharpness else _SHARPNESSES

    def _errors(
        self, y: cb.Floats, squared: cb.Floats, gammas: list[float], splits: Sequence[cb.Split]
    ) -> cb.Floats:
        """(setting, held-out row, class), with the settings by sharpness, then gamma, then cost."""
        by_gamma = []
        for gamma in gammas:
            kernel = np.exp(-gamma * squared)
            folds = [
                _machines(kernel, y, split.train, self._costs, *_ROUGH)[1][:, split.test] for split in splits
            ]
            by_gamma.append(np.hstack(folds))
        decisions = np.vstack(by_gamma)
        held_out = np.concatenate([split.test for split in splits])
        return np.vstack([softmax(sharpness * decisions) - y[held_out] for sharpness in self._sharpnesses])


def _machines(
    kernel: cb.Floats, y: cb.Floats, train: cb.Ints, costs: cb.Floats, tolerance: float, steps: int
) -> tuple[cb.Floats, cb.Floats]:
    """Dual coefficients and decision values (cost, row, class) of all rows, fitted on those of `train`."""
    from calibrant_plugins.models.svc_solver import cost_path

    duals, decisions = np.zeros((2, len(costs), *y.shape))
    is_training = kernels.mask_of(train, len(y))
    present = y[train].any(axis=0)
    decisions[:, :, ~present] = -1e3  # a class that these rows lack never wins
    columns = np.flatnonzero(present)
    for column in columns if len(columns) > 2 else columns[1:]:
        sign = (2 * y[:, column] - 1) * is_training
        duals[..., column], decisions[..., column] = cost_path(kernel, sign, costs, tolerance, steps * len(y))
    if len(columns) == 2:  # two classes need only one machine
        first, second = columns
        duals[..., first], decisions[..., first] = -duals[..., second], -decisions[..., second]
    return duals, decisions
