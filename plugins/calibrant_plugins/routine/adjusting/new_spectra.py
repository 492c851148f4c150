"""The spectra of an adjustment: which are like the reference samples, and their features."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from calibrant import (
    Calibration,
    Data,
    Floats,
    Groups,
    HeldOut,
    Ints,
    Message,
    listing,
    warn,
    without_bad_spectra,
)
from calibrant.kernels import PCA
from calibrant.metrics import Limits

# A spectrum without a reference value is taken to be another material beyond this multiple of the limits that
# the reference samples give.
_FOREIGN = 2
# The same for a spectrum with a reference value, and the limits that the nearer half of the samples give.
_FOREIGN_REFERENCE = 20
_ROUNDS = 2  # a few reference samples may give limits so narrow that one round misses ordinary spectra
_MAX_FLAGGED = 0.15  # the limits are moved if they flag a larger share of the new spectra
_USUAL_QUANTILE = 0.8  # or if the median T² or Q is above this quantile of the calibration's
_MAX_OTHERS = 2000  # spectra without a reference value; more would not change the limits
_RESIDUAL_COMPONENTS = 30
_MEAN_Q = 0.25  # about the mean Q residual, as a share of its limit


@attrs.frozen(eq=False)
class NewSpectra:
    """The new spectra that a calibration can process.

    Attributes:
        preprocessed: all of them, after the chain's preprocessing.
        place: the row of `preprocessed` for each row of the data that has a reference value.
        used: the rows whose reference values are used.
        alike: the rows that are like those, with or without a reference value.
        limits: the limits, moved to the spectra that are alike; None if the old ones suit them.
    """

    preprocessed: Data
    place: Ints
    used: Ints
    alike: Ints
    limits: Limits | None

    @classmethod
    def of(cls, calibration: Calibration, data: Data, referenced: Ints, tests: Sequence[HeldOut]) -> Self:
        """From all the data, its rows that have reference values, and the usable predictions of those."""
        others = np.setdiff1d(np.arange(len(data)), referenced)
        rows, preprocessed = without_bad_spectra(
            lambda rows: calibration.preprocess(data.rows(rows), resample=True),
            np.union1d(referenced, others[:: len(others) // _MAX_OTHERS + 1]),
        )
        assert preprocessed is not None
        place = np.searchsorted(rows, referenced)
        specimen = np.arange(len(rows)) + len(data)
        specimen[place] = tests[0].data.specimen
        preprocessed = attrs.evolve(preprocessed, specimen=specimen)
        used = place[np.unique(np.concatenate([test.rows for test in tests]))]
        if calibration.limits is None:
            return cls(preprocessed, place, used, used, None)
        limits, alike = _moved_limits(calibration, preprocessed, used)
        if limits and len(alike) < len(rows):
            unlike = np.delete(preprocessed.samples, alike)
            warn(
                Message.plural(
                    "{n} spectrum is unlike the reference samples, and remains an outlier: {scans}.",
                    "{n} spectra are unlike the reference samples, and remain outliers: {scans}.",
                    code="unlike_reference_samples",
                    n=len(unlike),
                    scans=listing(unlike, 5),
                )
            )
        return cls(preprocessed, place, used, alike, limits)

    def of_test(self, test: HeldOut) -> Data:
        return self.preprocessed.rows(self.place[test.rows])


def _moved_limits(
    calibration: Calibration, preprocessed: Data, referenced: Ints
) -> tuple[Limits | None, Ints]:
    """Move the outlier limits to the new spectra, unless they already suit them.

    Args:
        calibration: a calibration that has limits.
        preprocessed: all usable new spectra, with their samples in `specimen`.
        referenced: the rows that have a reference value, which shows that they are the right material.

    Returns:
        The new limits or None, and the rows that are like the reference samples.
    """
    old, chain = calibration.limits, calibration.chain
    assert old is not None

    def within(multiple: float, limits: Limits, rows: Ints) -> Ints:
        return rows[~limits.is_outlier(limits.distances(chain, preprocessed.rows(rows)) / multiple)]

    x = calibration.in_domain(preprocessed.rows(referenced))
    samples = Groups.by(preprocessed.specimen[referenced])
    apart = samples.means(np.linalg.norm(x - np.median(x, axis=0), axis=1))
    central = referenced[(apart <= np.median(apart))[samples.of_row]]
    alike = within(_FOREIGN_REFERENCE, old.moved(chain, preprocessed.rows(central)), referenced)
    others = np.setdiff1d(np.arange(len(preprocessed)), referenced)
    for _ in range(_ROUNDS if others.size else 0):
        alike = np.union1d(alike, within(_FOREIGN, old.moved(chain, preprocessed.rows(alike)), others))
    distances = old.distances(chain, preprocessed.rows(alike))
    usual = np.quantile(old.of_single_scans(calibration.n_samples), _USUAL_QUANTILE, axis=0)
    is_far = np.median(distances, axis=0) > np.maximum(usual, _MEAN_Q * old.t2_and_q)
    if old.is_outlier(distances).mean() <= _MAX_FLAGGED and not is_far.any():
        return None, alike
    return old.moved(chain, preprocessed.rows(alike)), alike


@attrs.frozen(eq=False)
class Coordinates:
    """Features for a correction: the standardised scores, and the residuals that the scores leave.

    A model is least certain in the directions in which its calibration spectra varied little, so each score
    counts equally, and all of them count as much as the residuals.
    """

    centre: Floats
    directions: Floats

    @classmethod
    def of(cls, calibration: Calibration, spectra: NewSpectra) -> Self:
        everything = calibration.in_domain(spectra.preprocessed)
        x, referenced = everything[spectra.alike], everything[spectra.used]
        centre = x.mean(axis=0)
        if calibration.limits is None:
            return cls(centre, np.empty((len(centre), 0)))
        domain = calibration.limits.domains[0]

        def residuals(rows: Floats) -> Floats:
            return np.asarray(rows - centre - (rows - centre) @ domain.loadings @ domain.loadings.T)

        # New spectra that hardly differ must not be magnified, so the calibration's spread is the least.
        scores = domain.loadings / domain.sd
        t2 = max(np.sum(((x - centre) @ scores) ** 2) / len(x), len(domain.sd), 1)
        q = max(np.sum(residuals(x) ** 2) / len(x), _MEAN_Q * domain.limits[1]) or 1.0
        others = PCA.of(residuals(referenced), _RESIDUAL_COMPONENTS).loadings
        others = others - domain.loadings @ (domain.loadings.T @ others)  # they may be rounding errors
        return cls(centre, np.hstack([scores / np.sqrt(2 * t2), others / np.sqrt(2 * q)]))

    def features(self, x: Floats) -> Floats:
        return np.asarray((x - self.centre) @ self.directions)
