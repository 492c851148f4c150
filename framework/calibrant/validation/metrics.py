"""Error figures. One that the data leaves undefined is None, never NaN."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from calibrant.base.arrays import Floats, Ints
from calibrant.base.laboratory import pooled_sd


@attrs.frozen(eq=False)
class Scored:
    """Predictions of one target beside their references. A row held out several times appears as often."""

    rows: Ints
    reference: NDArray[Any]
    predicted: NDArray[Any]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def errors(self) -> Floats:
        return np.asarray(self.predicted - self.reference)

    @property
    def losses(self) -> Floats:
        """Squared errors, or for classes 1 where the label is wrong."""
        is_labels = self.reference.dtype.kind == "U"
        return np.asarray(self.predicted != self.reference, dtype=float) if is_labels else self.errors**2

    def rmse(self) -> float | None:
        return math.sqrt(self.losses.mean()) if len(self) else None

    def explained(self) -> float | None:
        """1 - SSE / total sum of squares: not a squared correlation, so bias counts against it."""
        share = _ratio(self.losses.mean(), self.reference.var()) if self.varies else None
        return None if share is None else 1 - share

    @property
    def varies(self) -> bool:
        return len(self) > 1 and bool(np.ptp(self.reference))

    def accuracy(self) -> float | None:
        return 1 - float(self.losses.mean()) if len(self) else None

    def confusion(self, classes: Sequence[str]) -> Ints:
        """Counts (reference class, predicted class)."""
        labels = np.array(classes)[:, None]
        return np.asarray((labels == self.reference).astype(np.intp) @ (labels == self.predicted).T)


def _ratio(top: Any, bottom: Any) -> float | None:
    return float(top / bottom) if bottom else None


def prediction_figures(test: Scored) -> dict[str, float | None]:
    figures = dict.fromkeys(["r2p", "bias", "sep", "slope", "rpd", "rpiq"])
    if len(test):
        figures |= {"r2p": test.explained(), "bias": float(test.errors.mean())}
    if len(test) > 1:
        covariance = np.cov(test.predicted, test.reference)
        low, high = np.percentile(test.reference, [25, 75])
        figures |= {
            "sep": float(test.errors.std(ddof=1)),
            "slope": _ratio(covariance[0, 1], covariance[0, 0]) if np.ptp(test.predicted) else None,
            "rpd": _ratio(test.reference.std(ddof=1), test.rmse()),
            "rpiq": _ratio(high - low, test.rmse()),
        }
    return figures


def repeatability(held_out: Scored, specimen: Ints) -> float | None:
    """The pooled SD of the predictions within a sample. None without replicates; mere copies are none."""
    rows, of_prediction = np.unique(held_out.rows, return_inverse=True)
    predicted = np.bincount(of_prediction, held_out.predicted) / np.bincount(of_prediction)
    sd = pooled_sd(predicted, specimen[rows])
    return sd if sd and sd > 1e-9 * np.ptp(predicted) else None


def class_figures(scored: Scored, classes: Sequence[str]) -> dict[str, Any]:
    counts = scored.confusion(classes)
    hits, actual, called = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    others = len(scored) - actual
    sensitivity = {name: _ratio(hits[i], actual[i]) for i, name in enumerate(classes)}
    specificity = {name: _ratio(others[i] - called[i] + hits[i], others[i]) for i, name in enumerate(classes)}
    present = [value for value in sensitivity.values() if value is not None]
    return {
        "accuracy": scored.accuracy(),
        "balanced_accuracy": _ratio(sum(present), len(present)),
        "sensitivity": sensitivity if present else None,
        "specificity": specificity if present else None,
    }


@attrs.frozen
class Comparison:
    """One model's error against another's on the same rows, with a 95% interval.

    For numbers it is the ratio of their RMSEs; for classes, the difference of their error rates.
    """

    value: float
    low: float
    high: float
    is_ratio: bool

    @property
    def verdict(self) -> str:
        even = 1 if self.is_ratio else 0
        return "better" if self.high < even else "worse" if self.low > even else "no clear difference"


def compare(ours: Scored, theirs: Scored, groups: Ints) -> Comparison:
    """A paired comparison. Rows of one group, and repeats of one row, count as one observation."""
    from scipy.special import stdtrit

    is_ratio, group = ours.reference.dtype.kind != "U", np.unique(groups[ours.rows], return_inverse=True)[1]
    a, b, sizes = (np.bincount(group, weights) for weights in (ours.losses, theirs.losses, None))
    # The whole, then the whole without each group: a jackknife, which notices if a few samples decide it.
    a, b, sizes = (np.r_[each.sum(), each.sum() - each] for each in (a, b, sizes))
    tiny = (a[0] + b[0]) * 1e-15 or 1.0  # a perfect model must not divide by zero
    estimates = np.log((a + tiny) / (b + tiny)) / 2 if is_ratio else (a - b) / sizes.clip(1)
    centre, freedom = estimates[0], max(len(estimates) - 2, 1)
    reach = stdtrit(freedom, 0.975) * np.sqrt(freedom) * estimates[1:].std()
    ends = np.array([centre, centre - reach, centre + reach])
    value, low, high = (np.exp(ends) if is_ratio else ends).tolist()
    return Comparison(value, low, high, is_ratio)
