"""`HeldOut`: predictions of rows that their model never saw. Every metric, interval and limit comes of it."""

import functools
import math
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from calibrant.base.arrays import Floats, Ints, Texts
from calibrant.base.columns import find_column
from calibrant.base.errors import CalibrantError, listing
from calibrant.data.data import Data, TargetTransform
from calibrant.data.targets import decided, reference_values
from calibrant.steps.fitted import Prediction


@attrs.frozen(kw_only=True, eq=False)
class HeldOut:
    """Out-of-fold predictions beside their reference values. A row held out several times appears as often.

    Attributes:
        data: all the rows that the folds divided.
        rows: the row of `data` that each prediction is for.
        folds: the number of the fold that held it out, from 0.
        prediction: what the models gave: class scores, or the targets before any transform is undone.
        target_transform: the function of the target that the models were fitted to.
    """

    data: Data
    rows: Ints
    folds: Ints
    prediction: Prediction
    target_transform: TargetTransform | None = None

    @classmethod
    def of(
        cls, data: Data, rows: Ints, prediction: Prediction, transform: TargetTransform | None = None
    ) -> Self:
        """The predictions of one model, as if of a single fold."""
        folds = np.zeros(len(rows), dtype=np.intp)
        return cls(data=data, rows=rows, folds=folds, prediction=prediction, target_transform=transform)

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, index: Any) -> Self:
        """Some of the predictions, by position or by mask."""
        prediction = self.prediction.rows(index)
        return attrs.evolve(self, rows=self.rows[index], folds=self.folds[index], prediction=prediction)

    def for_target(self, name: str) -> Self:
        """One of several targets that were fitted together."""
        if len(self.data.targets) == 1:
            return self
        column = self.data.targets.index(name := find_column(name, self.data.targets))
        data = attrs.evolve(self.data, y=self.data.y[:, [column]], targets=(name,))
        return attrs.evolve(self, data=data, prediction=self.prediction.column(column))

    @property
    def target(self) -> str:
        if len(self.data.targets) > 1:
            raise CalibrantError(f"pick one of {listing(self.data.targets)} with for_target")
        return self.data.targets[0]

    @property
    def samples(self) -> Texts:
        """The id of each prediction's row."""
        return self.data.samples[self.rows]

    @property
    def specimen(self) -> Ints:
        """A number for each prediction, which those of one sample's scans share."""
        return self.data.specimen[self.rows]

    @property
    def n_samples(self) -> int:
        return len(np.unique(self.specimen))

    @functools.cached_property
    def reference(self) -> NDArray[Any]:
        """The laboratory value, or the true class, for each prediction."""
        return np.asarray(reference_values(self.data)[self.rows, self.data.targets.index(self.target)])

    @functools.cached_property
    def predicted(self) -> NDArray[Any]:
        """Numbers in the original units, or class labels; empty for a row that the classifier rejected."""
        values, rejected = self.prediction.values, self.prediction.rejected
        every = decided(values, self.data.classes, self.target_transform, rejected)
        return every[:, self.data.targets.index(self.target)]

    @property
    def errors(self) -> Floats:
        """Predicted - reference."""
        return np.asarray(self.predicted - self.reference)

    @property
    def losses(self) -> Floats:
        """Squared errors, or for classes 1 where the label is wrong."""
        return (
            np.asarray(self.predicted != self.reference, dtype=float) if self.data.classes else self.errors**2
        )

    def rmse(self) -> float | None:
        """The root of the mean squared error. Like every metric, it is None where it is undefined."""
        return math.sqrt(self.losses.mean()) if len(self) else None

    def r2(self) -> float | None:
        """1 - SSE / total sum of squares: not a squared correlation, so bias counts against it."""
        varies = len(self) > 1 and np.ptp(self.reference) and self.reference.var()
        return float(1 - self.losses.mean() / self.reference.var()) if varies else None

    def accuracy(self) -> float | None:
        return 1 - float(self.losses.mean()) if len(self) else None

    def confusion(self) -> Ints:
        """Counts (true class, predicted class). A rejected row is in no column."""
        labels = np.array(self.data.classes)[:, None]
        return np.asarray((labels == self.reference).astype(np.intp) @ (labels == self.predicted).T)
