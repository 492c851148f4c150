"""What a run learned about how far its model can be trusted."""

import hashlib
import math
from collections.abc import Sequence

import attrs
import numpy as np

from calibrant.base.arrays import Floats, Ints, Texts
from calibrant.chains.domain import Domain

COVERAGE = 0.95


@attrs.frozen(kw_only=True, eq=False)
class Trust:
    """Arrays have a column for each numeric target, and none for classes.

    Attributes:
        domain: judges spectra as they are before any selector.
        other_domains: the same for the members of an average that preprocess in another way, by their places.
        residuals: out-of-fold predicted - reference, before any transform of the target is undone.
        reach: half the width of the interval, on that same scale.
        span: the lowest and the highest reference value.
        fingerprints: of the calibration spectra, by which a validation knows them again.
        figures: each target's figures from the calibration rows.
    """

    domain: Domain
    other_domains: tuple[tuple[int, Domain], ...] = ()
    residuals: Floats
    reach: Floats
    span: Floats
    fingerprints: Texts
    figures: dict[str, dict[str, float | None]]

    @property
    def domains(self) -> dict[int, Domain]:
        """Every domain, by the place of its chain among the members."""
        return {0: self.domain, **dict(self.other_domains)}

    @property
    def held_out(self) -> Floats:
        """T2 and Q of each calibration row, when it was held out."""
        return self.worst([each.held_out for each in self.domains.values()])

    def worst(self, distances: Sequence[Floats]) -> Floats:
        """Of a spectrum's T2 and Q in each domain, those nearest their limits, on the first one's scale."""
        pairs = zip(self.domains.values(), distances, strict=True)
        return np.asarray(np.max([domain.on_scale_of(self.domain, each) for domain, each in pairs], axis=0))


def conformal_reach(residuals: Floats, sample: Ints, n_samples: int | None = None) -> Floats:
    """The error that a new sample's stays within, from held-out residuals and the `sample` of each.

    It is the residual of rank 0.95 (n + 1) among n samples, each of which shares one vote among its scans.
    Under 19 samples there is no such rank, so Student's t extends it.
    """
    from scipy.special import stdtrit

    _, of_row, n_scans = np.unique(sample, return_inverse=True, return_counts=True)
    n_samples, sizes = n_samples or len(n_scans), np.abs(residuals)
    votes = n_samples / len(n_scans) / n_scans[of_row]
    rank = math.ceil(round(COVERAGE * (n_samples + 1), 9))
    reach = np.empty(sizes.shape[1])
    for column, order in enumerate(np.argsort(sizes, axis=0).T):
        place = np.searchsorted(votes[order].cumsum(), min(rank, n_samples) - 1e-6)
        reach[column] = sizes[order[place], column]
    if rank <= n_samples:
        return reach
    rms = np.sqrt(votes @ sizes**2 / n_samples)
    return np.asarray(np.maximum(reach, stdtrit(max(n_samples - 1, 1), (1 + COVERAGE) / 2) * rms))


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
