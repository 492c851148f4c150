"""The uncertainty of an RMSE: how far a model's true error may lie from the measured error."""

import math

import attrs
import numpy as np

from calibrant.base.arrays import Floats, Ints
from calibrant.base.messages import Message
from calibrant.fitting.held_out import HeldOut

# The width of the 90% range on a log scale. The first number is the distance down, in standard errors. The
# second, divided by n_samples ** 0.4, is the distance up. They were set on public data, where the textbook's
# 1.645 standard errors cover only 65%, because folds share their training rows (Bates, Hastie and Tibshirani
# 2023) and errors have long tails. A rare large error shows in the standard error only if the set happens to
# contain one, so the upper limit does not use it.
_CV_WIDTHS = (3.0, 2.0)
_TEST_SET_WIDTHS = (1.8, 2.0)
_MAX_TAIL_WEIGHT = 1.5
_MIN_TO_ESTIMATE_SPREAD = 10  # observations
_NARROW_RANGE = 0.1  # a range narrower than this share of its value is shown with a third digit
_MIN_DECIMALS, _MAX_DECIMALS = -5, 8  # outside these, a number is written in the general format


@attrs.frozen
class ErrorRange:
    """An RMSE, and a 90% range for the error on new samples of the same population."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return with_range(self.value, self.low, self.high)


def error_range(held_out: HeldOut) -> ErrorRange | None:
    """Compute an RMSE with its 90% range. Each sample counts as one observation.

    Args:
        held_out: the predictions of a cross-validation or of a test set.

    Returns:
        The RMSE and its range, or None if there are no predictions.
    """
    rmse = held_out.rmse()
    if rmse is None:
        return None
    down, up = _CV_WIDTHS if held_out.folds.any() else _TEST_SET_WIDTHS
    if held_out.folds.any():
        up += _tail_weight(held_out.data.y[held_out.rows])
    below = down * _standard_error(held_out.losses, held_out.specimen)
    above = up / held_out.n_samples**0.4
    if rmse and not held_out.folds.any():
        # Large errors that a test set lacks would add to the scatter. They would not multiply its bias.
        bias_share = (float(held_out.errors.mean()) / rmse) ** 2
        above = math.log1p((1 - bias_share) * math.expm1(2 * above)) / 2 + bias_share * below
    data = held_out.data
    groups = (data.groups if data.batch is None else data.batch)[held_out.rows]
    if 1 < len(np.unique(groups)) < held_out.n_samples:  # whole batches may be easy or hard
        of_groups = down * _standard_error(held_out.losses, groups)
        below, above = max(below, of_groups), max(above, of_groups)
    return ErrorRange(rmse, rmse * math.exp(-below), rmse * math.exp(above))


def _tail_weight(reference: Floats) -> float:
    """The logarithm of the kurtosis over that of a normal distribution, if it is higher.

    If the reference values have a long tail, new samples lie beyond the calibration range more often and
    further, and those cause the largest errors.
    """
    if not np.ptp(reference):
        return 0.0
    squares = ((reference - reference.mean()) / np.ptp(reference)) ** 2
    return float(np.log(np.mean(squares**2) / squares.mean() ** 2 / 3).clip(0, _MAX_TAIL_WEIGHT))


def _standard_error(losses: Floats, observation: Ints) -> float:
    """The standard error of the logarithm of an RMSE, from the spread of the squared errors."""
    of_row = np.unique(observation, return_inverse=True)[1]
    sums, sizes = np.bincount(of_row, losses), np.bincount(of_row)
    count = len(sums)
    excess = sums / (sums.sum() or 1.0) - sizes / sizes.sum()
    measured = math.sqrt(np.sum(excess**2) * count / max(count - 1, 1)) / 2
    # A few observations cannot show their spread, so they get at least the spread of normal errors.
    return max(measured, 1 / math.sqrt(2 * count)) if count < _MIN_TO_ESTIMATE_SPREAD else measured


def rmse_metrics(name: str, held_out: HeldOut) -> dict[str, float | None]:
    """Compute an RMSE and its 90% range as named statistics.

    Args:
        name: the name of the statistic, such as `rmsecv`.
        held_out: the predictions.

    Returns:
        The RMSE under `name`, and its limits under the same name with `_low` and `_high`. All three are None
        if there are no predictions.
    """
    found = error_range(held_out)
    values = attrs.astuple(found) if found else (None, None, None)
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))


def rounded(value: float, like: float | None = None, digits: int = 2) -> str:
    """Format a number to the precision that it supports.

    Args:
        value: the number.
        like: a number, such as the error of `value`, whose significant digits set the decimal place. The
            default is `value` itself.
        digits: the number of significant digits.

    Returns:
        The number as text.
    """
    size = abs(value if like is None else like)
    if not size or not math.isfinite(size):
        return f"{value:.{digits + 2}g}"
    decimals = digits - 1 - math.floor(math.log10(float(f"{size:.{digits - 1}e}")))
    if not _MIN_DECIMALS <= decimals <= _MAX_DECIMALS:
        return f"{value:.{digits}g}"
    return f"{round(value, decimals) + 0.0:.{max(decimals, 0)}f}"


def with_range(value: float, low: float | None, high: float | None) -> str:
    """Format an error as 0.52 (0.41 to 0.66), with a third digit if the range is narrow."""
    if low is None or high is None:
        return rounded(value)
    digits = 3 if high - low < _NARROW_RANGE * value else 2
    middle, lower, upper = (rounded(number, value, digits) for number in (value, low, high))
    return Message("{value} ({low} to {high})", value=middle, low=lower, high=upper)
