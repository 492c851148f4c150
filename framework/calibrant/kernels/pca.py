"""Principal components."""

from typing import Self

import attrs
import numpy as np

from calibrant.base.arrays import Floats
from calibrant.kernels.scaling import Centred


@attrs.frozen(eq=False)
class PCA:
    """x - mean = directions * lengths @ loadings.T, without the components that are only rounding.

    `directions` (sample, component) and `loadings` (wavelength, component) have unit columns.
    """

    mean: Floats
    directions: Floats
    lengths: Floats
    loadings: Floats

    @classmethod
    def of(cls, x: Floats) -> Self:
        centred = Centred.of(x)
        loadings, lengths, directions = np.linalg.svd(centred.t, full_matrices=False)
        rank = min(np.count_nonzero(lengths > centred.floor), len(x) - 1)
        return cls(centred.mean, directions[:rank].T, lengths[:rank] * centred.unit[0], loadings[:, :rank])

    @property
    def rank(self) -> int:
        return len(self.lengths)

    @property
    def scores(self) -> Floats:
        return self.directions * self.lengths

    def explaining(self, share: float) -> int:
        """The fewest components that hold this share of the variance."""
        if not self.rank:
            return 0
        variance = np.cumsum((self.lengths / self.lengths[0]) ** 2)
        return int(np.searchsorted(variance, share * variance[-1])) + 1
