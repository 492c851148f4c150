"""One result for each sample, from the predictions of its scans."""

import collections
import decimal
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.base.arrays import Floats, Mask
from calibrant.base.messages import COMMAS, Message, joined, listing
from calibrant.data.targets import transformed
from calibrant.model.calibration import Calibration
from calibrant.model.model import Model
from calibrant.model.status import STATUSES, as_one_reason, outside_range, reasons_in

_MAJORITY = 0.5  # a sample keeps its result if more than this share of its scans can be used

# A status, the target (None for all targets), and the reason.
Finding = tuple[str, str | None, Message]


@attrs.frozen(eq=False)
class Target:
    """What is needed to report one target.

    Attributes:
        range: the lowest and the highest reference value of the calibration; None for classes.
        bounds: the lowest and the highest value that is physically possible.
        decimals: the number of decimals that the error justifies; -1 rounds to tens.
    """

    name: str
    range: tuple[float, float] | None
    bounds: tuple[float | None, float | None]
    decimals: int

    def rounded(self, value: float, rounding: str) -> float:
        if not math.isfinite(value):
            return value
        steps = decimal.Decimal(f"{value:.15g}").scaleb(self.decimals).to_integral_value(rounding)
        low, high = self.bounds
        number = float(steps.scaleb(-self.decimals)) + 0.0  # -0.0 + 0.0 is 0.0
        return min(max(number, -math.inf if low is None else low), math.inf if high is None else high)


def targets_of(model: Model) -> list[Target]:
    """Describe how the targets of a model are reported.

    Args:
        model: the model.

    Returns:
        For each target, its `name`, its calibration `range`, its `bounds` and the number of `decimals`.
    """
    targets = []
    for calibration in model.calibrations:
        ranges = calibration.ranges
        for column, name in enumerate(calibration.targets):
            ends = None if ranges is None else (ranges[0, column], ranges[1, column])
            bounds = calibration.bounds.get(name, (None, None))
            targets.append(Target(name, ends, bounds, _decimals(calibration, column)))
    return targets


def with_decimals(table: pd.DataFrame) -> pd.DataFrame:
    """Write rounded results as text, so that 12.50 keeps its last zero.

    Args:
        table: results, with the number of decimals of each rounded column in `attrs["decimals"]`.

    Returns:
        A copy with those columns as text. Missing values stay missing.
    """
    printed = table.copy()
    for title, decimals in table.attrs.get("decimals", {}).items():
        printed[title] = table[title].map(f"{{:.{max(decimals, 0)}f}}".format, na_action="ignore")
    return printed


def _decimals(calibration: Calibration, column: int) -> int:
    """Round to the second significant digit of the RMSECV, or of 1% of the range if there is no RMSECV."""
    if calibration.ranges is None:
        return 0
    low, high = calibration.ranges[:, column]
    error = calibration.metrics.get(calibration.targets[column], {}).get("rmsecv") or (high - low) / 100 or 1
    if calibration.target_transform:  # errors grow with the level, so low results need more decimals
        ends = transformed(calibration.ranges, calibration.target_transform)
        step = (ends[1] - ends[0]) / 100
        if calibration.limits:
            step = np.array([interval.usual_half_width / 2 for interval in calibration.limits.intervals])
        error_at_lowest = calibration.decide(ends[:1] + step)[0, column] - low
        error = min(error, max(error_at_lowest, error / 1000))
    return 1 - math.floor(math.log10(float(f"{error:.1e}")))


def summarise(
    targets: Sequence[Target],
    found: Mapping[str, NDArray[Any]],
    names: NDArray[Any],
    is_atypical: Mask,
    unreadable: Sequence[str],
) -> list[Any]:
    """`n_scans`, each target's value and interval, `status` and `reason` for one sample.

    `found` has the predictions (scan, target) of the scans with these `names`. `is_atypical` marks spectra
    that are far from the other replicates, and the `unreadable` scans could not be predicted.
    """
    used, findings = _scans_to_use(targets, found, names, is_atypical)
    findings += [
        ("ok", None, Message("{scan} could not be used", code="unusable_scan", scan=name))
        for name in unreadable
    ]
    cells: list[Any] = []
    for column, target in enumerate(targets):
        of_target = {key: values[used, column] for key, values in found.items()}
        findings += _of_scans(target, of_target, names[used])
        if target.range is None:
            cells += [_vote(of_target["predicted"].tolist()), np.nan, np.nan]
            findings += _of_labels(target, of_target["predicted"], names[used])
            continue
        # Replicates share the errors of the model and the reference method, so the interval is not narrowed.
        mean, lower, upper = (
            float(of_target[key].astype(float).mean()) for key in ("predicted", "lower", "upper")
        )
        cells += [
            target.rounded(mean, decimal.ROUND_HALF_EVEN),
            target.rounded(lower, decimal.ROUND_FLOOR),
            target.rounded(upper, decimal.ROUND_CEILING),
        ]
        low, high = target.range
        if (of_target["status"] != "ok").any() and not low <= mean <= high:
            findings.append(("out_of_range", target.name, outside_range(low, high, is_below=mean < low)))
    return [int(used.sum()), *cells, *_status_and_reason(findings, len(targets))]


def _scans_to_use(
    targets: Sequence[Target], found: Mapping[str, NDArray[Any]], names: NDArray[Any], is_atypical: Mask
) -> tuple[Mask, list[Finding]]:
    """Faulty scans are left out of the mean. The sample is still good if most of its scans remain."""
    is_outlier = (found["status"] == "outlier").any(axis=1)
    used = np.ones(len(names), bool) if is_outlier.all() else ~is_outlier
    findings: list[Finding] = []
    if not used.all():
        words = Message(
            "excluded as spectral outliers: {scans}",
            code="outlying_scans_excluded",
            scans=listing(names[~used], 5),
        )
        findings.append(("ok" if used.mean() > _MAJORITY else "outlier", None, words))

    numeric = [column for column, target in enumerate(targets) if target.range]
    value, lower, upper = (
        found[key][used][:, numeric].astype(float) for key in ("predicted", "lower", "upper")
    )
    is_discordant = np.zeros(len(names), bool)
    if np.isnan(lower).any():  # without intervals, only the spectra can tell
        is_discordant = is_atypical & used
    else:
        is_discordant[used] = _disagreeing(value, np.maximum(upper - value, value - lower))
    if is_discordant.any() and (used & ~is_discordant).mean() > _MAJORITY:
        used &= ~is_discordant
        words = Message(
            "excluded for disagreeing with the other replicates: {scans}",
            code="stray_scans_excluded",
            scans=listing(names[is_discordant], 5),
        )
        findings.append(("ok", None, words))
    elif is_discordant.any():
        words = Message(
            "the replicate scans disagree ({scans}), so check their ids or scan the sample again",
            code="scans_disagree",
            scans=listing(names[used], 5),
        )
        findings.append(("ambiguous", None, words))
    atypical_used = is_atypical & used & ~is_discordant
    if atypical_used.any() and used.sum() > 1:
        words = Message(
            "atypical among the replicates, but included: {scans}",
            code="atypical_scans_used",
            scans=listing(names[atypical_used], 5),
        )
        findings.append(("ok", None, words))
    return used, findings


def _disagreeing(values: Floats, half_widths: Floats) -> Mask:
    """The scans that differ from most of the others by more than two independent errors would."""
    n_against = [
        (np.abs(values - value) > np.hypot(half_widths, half_width)).any(axis=1).sum()
        for value, half_width in zip(values, half_widths, strict=True)
    ]
    return np.array(n_against) > (len(values) - 1) / 2


def _of_scans(
    target: Target, of_target: Mapping[str, NDArray[Any]], names: NDArray[Any]
) -> Iterator[Finding]:
    """The model's findings on the scans, except for the calibration range, which applies to their mean."""
    for status in STATUSES:
        rows = np.flatnonzero(of_target["status"] == status)
        for reason in reasons_in(of_target["reason"][rows[0]]) if rows.size else ():
            if reason.code == "outside_calibrated_range":
                continue
            if len(rows) < len(names):
                scans = listing(names[rows], 5)
                reason = Message("{reason}, in {scans}", code=reason.code, reason=reason, scans=scans)
            yield status, target.name, reason


def _vote(labels: Sequence[str]) -> str:
    """The class that most scans were given; none in a tie."""
    (first, count), *others = collections.Counter(labels).most_common()
    return "" if others and others[0][1] == count else first


def _of_labels(target: Target, labels: NDArray[Any], names: NDArray[Any]) -> Iterator[Finding]:
    classes = [label for label in dict.fromkeys(labels.tolist()) if label]
    if len(classes) > 1:
        votes = [
            Message("{label} ({scans})", label=label, scans=listing(names[labels == label], 3))
            for label in classes
        ]
        words = Message(
            "the replicate scans disagree: {votes}", code="scans_disagree", votes=joined(votes, COMMAS)
        )
        yield "ambiguous", target.name, words


def _status_and_reason(findings: Sequence[Finding], n_targets: int) -> tuple[str, Message]:
    """The most severe status and all reasons. A reason names its targets, unless it applies to all."""
    findings = sorted(findings, key=lambda finding: STATUSES.index(finding[0]))
    concerned: dict[Message, list[str]] = {words: [] for *_, words in findings}
    for _, target, words in findings:
        if target:
            concerned[words].append(target)
    reasons = [
        words.at(joined(names, COMMAS)) if 0 < len(names) < n_targets else words
        for words, names in concerned.items()
    ]
    return findings[0][0] if findings else "ok", as_one_reason(reasons)
