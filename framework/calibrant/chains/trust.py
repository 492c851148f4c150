"""What a run learned about how far its model can be trusted."""

import hashlib
import math

import attrs
import numpy as np

from calibrant.base.arrays import Floats, Texts
from calibrant.chains.domain import Domain

COVERAGE = 0.95


@attrs.frozen(kw_only=True, eq=False)
class Trust:
    """Arrays have a column for each numeric target, and none for classes.

    Attributes:
        domain: judges spectra as they are before any selector.
        residuals: out-of-fold predicted - reference, before any transform of the target is undone.
        reach: half the width of the interval, on that same scale.
        span: the lowest and the highest reference value.
        fingerprints: of the calibration spectra, by which a validation knows them again.
        figures: each target's figures from the calibration rows.
    """

    domain: Domain
    residuals: Floats
    reach: Floats
    span: Floats
    fingerprints: Texts
    figures: dict[str, dict[str, float | None]]


def conformal_reach(residuals: Floats, n_samples: int) -> Floats:
    """The error that a new sample's stays within, from those of `n_samples` that were held out.

    It is the residual of rank 0.95 (n + 1). Under 19 samples there is none, so Student's t extends it.
    """
    from scipy.special import stdtrit

    ordered, rank = np.sort(np.abs(residuals), axis=0), math.ceil(round(COVERAGE * (n_samples + 1), 9))
    if rank <= n_samples:
        return np.asarray(ordered[math.ceil(rank * len(ordered) / n_samples) - 1])
    normal = stdtrit(max(n_samples - 1, 1), (1 + COVERAGE) / 2) * np.sqrt(np.mean(ordered**2, axis=0))
    return np.asarray(np.maximum(ordered[-1], normal))


def thinned(values: Floats, most: int = 2000) -> Floats:
    """Evenly spaced quantiles of each column, which keep its distribution."""
    count = min(most, len(values))
    return np.sort(values, axis=0)[((np.arange(count) + 0.5) * len(values) / count).astype(np.intp)]


def fingerprints(x: Floats) -> Texts:
    """One for each spectrum. Single precision lets it survive a trip through a spreadsheet."""
    with np.errstate(over="ignore"):
        rounded = (row.astype("<f4") + 0 for row in x)
        return np.array(
            [hashlib.blake2b(row.tobytes(), digest_size=8).hexdigest() for row in rounded], dtype=str
        )
