"""Metrics of held-out predictions. One that the data leaves undefined is None, never NaN."""

import warnings
from typing import Any

import attrs
import numpy as np

from calibrant.base.arrays import Floats
from calibrant.data.data import Data
from calibrant.data.laboratory import pooled_sd
from calibrant.fitting.held_out import HeldOut


def _ratio(top: Any, bottom: Any) -> float | None:
    return float(top / bottom) if bottom else None


def prediction_metrics(test: HeldOut) -> dict[str, float | None]:
    metrics = dict.fromkeys(["r2p", "bias", "sep", "slope", "rpd", "rpiq"])
    if len(test):
        metrics |= {"r2p": test.r2(), "bias": float(test.errors.mean())}
    if len(test) > 1:
        covariance = np.cov(test.predicted, test.reference)
        low, high = np.percentile(test.reference, [25, 75])
        metrics |= {
            "sep": float(test.errors.std(ddof=1)),
            "slope": _ratio(covariance[0, 1], covariance[0, 0]) if np.ptp(test.predicted) else None,
            "rpd": _ratio(test.reference.std(ddof=1), test.rmse()),
            "rpiq": _ratio(high - low, test.rmse()),
        }
    return metrics


def repeatability(held_out: HeldOut) -> float | None:
    """The pooled SD of the predictions within a sample. None without replicates; mere copies are none."""
    rows, of_prediction = np.unique(held_out.rows, return_inverse=True)
    predicted = np.bincount(of_prediction, held_out.predicted) / np.bincount(of_prediction)
    sd = pooled_sd(predicted, held_out.data.specimen[rows])
    return sd if sd and sd > 1e-9 * np.ptp(predicted) else None


def class_metrics(held_out: HeldOut) -> dict[str, Any]:
    counts, classes = held_out.confusion(), held_out.data.classes
    actual = (np.array(classes)[:, None] == held_out.reference).sum(axis=1)
    hits, called = counts.diagonal(), counts.sum(axis=0)
    others = len(held_out) - actual
    sensitivity = {name: _ratio(hits[i], actual[i]) for i, name in enumerate(classes)}
    specificity = {name: _ratio(others[i] - called[i] + hits[i], others[i]) for i, name in enumerate(classes)}
    present = [value for value in sensitivity.values() if value is not None]
    return {
        "accuracy": held_out.accuracy(),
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


def paired(ours: HeldOut, their_losses: Floats) -> Comparison:
    """Against another model's losses on the same rows. The rows of a group count as one observation."""
    from scipy.special import stdtrit

    is_ratio, group = not ours.data.classes, np.unique(ours.data.groups[ours.rows], return_inverse=True)[1]
    a, b, sizes = (np.bincount(group, weights) for weights in (ours.losses, their_losses, None))
    # The whole, then the whole without each group: a jackknife, which notices if a few samples decide it.
    a, b, sizes = (np.r_[each.sum(), each.sum() - each] for each in (a, b, sizes))
    tiny = (a[0] + b[0]) * 1e-15 or 1.0  # a perfect model must not divide by zero
    estimates = np.log((a + tiny) / (b + tiny)) / 2 if is_ratio else (a - b) / sizes.clip(1)
    centre, freedom = estimates[0], max(len(estimates) - 2, 1)
    half_width = stdtrit(freedom, 0.975) * np.sqrt(freedom) * estimates[1:].std()
    ends = np.array([centre, centre - half_width, centre + half_width])
    value, low, high = (np.exp(ends) if is_ratio else ends).tolist()
    return Comparison(value, low, high, is_ratio)


@attrs.frozen
class KolmogorovSmirnov:
    statistic: float
    pvalue: float

    def __str__(self) -> str:
        return f"Kolmogorov-Smirnov D = {self.statistic:.2f}, p = {self.pvalue:.2g}"


def kolmogorov_smirnov(first: Data, second: Data, column: int = 0) -> KolmogorovSmirnov:
    """Whether two sets differ in their distribution of a target. A sample's scans count as one."""
    from scipy.stats import ks_2samp

    values = (each.y[np.unique(each.specimen, return_index=True)[1], column] for each in (first, second))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of an asymptotic p-value
        test = ks_2samp(*values)
    return KolmogorovSmirnov(float(test.statistic), float(test.pvalue))
