"""Whether a test set can be trusted to represent the samples."""

import warnings
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from calibrant.base.arrays import Floats, Ints
from calibrant.base.errors import collect_warnings, listing
from calibrant.chains.targets import reference_values
from calibrant.steps.data import Data
from calibrant.steps.kinds import Splitter

FEW_TEST_SAMPLES = 20
FLAT_DISTANCES = 0.1


@attrs.frozen(kw_only=True)
class TargetChecks:
    """How one numeric target is spread over the two sets."""

    ks_statistic: float
    ks_pvalue: float
    calibration_range: list[float]
    test_range: list[float]
    n_outside: int

    @classmethod
    def of(cls, calibration: Floats, test: Floats) -> "TargetChecks":
        from scipy.stats import ks_2samp

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # it falls back on the asymptotic p-value
            ks = ks_2samp(calibration, test)
        low, high = float(calibration.min()), float(calibration.max())
        return cls(
            ks_statistic=float(ks.statistic),
            ks_pvalue=float(ks.pvalue),
            calibration_range=[low, high],
            test_range=[float(test.min()), float(test.max())],
            n_outside=int(np.sum((test < low) | (test > high))),
        )

    def findings(self, name: str) -> Iterator[str]:
        ranges = "calibration {:.4g} to {:.4g}, test {:.4g} to {:.4g}".format(
            *self.calibration_range, *self.test_range
        )
        if self.ks_pvalue < 0.05:
            yield f"The two sets differ in their distribution of {name} ({self.ks})."
        if self.n_outside:
            yield f"{self.n_outside} test sample(s) lie outside the calibration range of {name} ({ranges})."
        if np.ptp(self.calibration_range) < 0.8 * np.ptp(self.test_range):
            yield f"The calibration range of {name} is under 80% of the test range ({ranges})."

    @property
    def ks(self) -> str:
        return f"Kolmogorov-Smirnov D = {self.ks_statistic:.2f}, p = {self.ks_pvalue:.2g}"


@attrs.frozen(kw_only=True)
class SplitChecks:
    """`distance_cv` is the coefficient of variation of the distances, if the splitter chose by them."""

    n_test: int
    distance_cv: float | None
    targets: dict[str, TargetChecks]
    untested_classes: list[str]
    untrained_classes: list[str]

    def findings(self) -> Iterator[str]:
        for name, checks in self.targets.items():
            yield from checks.findings(name)
        if self.untrained_classes:
            yield f"No calibration sample is of class {listing(self.untrained_classes)}."
        if self.untested_classes:
            yield f"No test sample is of class {listing(self.untested_classes)}."
        if self.distance_cv is not None and self.distance_cv < FLAT_DISTANCES:
            yield (
                f"The distances are nearly flat (coefficient of variation {self.distance_cv:.2f}), "
                "so choosing by distance is pointless; split at random, or set n_pcs."
            )
        if self.n_test < FEW_TEST_SAMPLES:
            yield f"The test set has only {self.n_test} samples, fewer than 20, so its figures are rough."

    def to_dict(self) -> dict[str, Any]:
        return attrs.asdict(self)


def sizes_in_words(samples: tuple[int, int], scans: tuple[int, int]) -> str:
    """The sizes of a calibration set and a test set."""
    words = "{:,} calibration and {:,} test samples".format(*samples)
    if samples == scans:
        return words
    return f"{words} ({' and '.join(f'{count:,}' for count in scans if count)} scans)"


def check_split(
    splitter: Splitter, spectra: Data, targets: list[Data], train: Ints, test: Ints
) -> SplitChecks:
    """The checks on one division of `spectra`; `targets` hold the same rows, with NaN for a missing value."""
    by_target, untested, untrained = {}, [], []
    for data in targets:
        known = ~np.isnan(data.y)
        for column, name in enumerate(data.targets):
            ours, theirs = (_one_a_sample(data, rows[known[rows, column]], column) for rows in (train, test))
            if data.classes:
                untested += np.setdiff1d(ours, theirs).tolist()
                untrained += np.setdiff1d(theirs, ours).tolist()
            elif ours.size and theirs.size:
                by_target[name] = TargetChecks.of(ours, theirs)
    return SplitChecks(
        n_test=len(np.unique(spectra.specimen[test])),
        distance_cv=_distance_cv(splitter, spectra.rows(np.union1d(train, test)))
        if splitter.by_distance
        else None,
        targets=by_target,
        untested_classes=untested,
        untrained_classes=untrained,
    )


def _one_a_sample(data: Data, rows: Ints, column: int) -> NDArray[Any]:
    """The reference values of these rows, with a sample's scans as one."""
    first = np.unique(data.specimen[rows], return_index=True)[1]
    return np.asarray(reference_values(data)[rows[np.sort(first)], column])


def _distance_cv(splitter: Splitter, data: Data) -> float:
    from scipy.spatial.distance import pdist

    with collect_warnings():
        x = splitter.coordinates(data)
    x = x[:: len(x) // 500 + 1]  # a few hundred rows settle it
    distances = pdist(x / (np.abs(x).max() or 1))
    return float(distances.std() / distances.mean()) if distances.any() else 0.0
