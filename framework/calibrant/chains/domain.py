"""Whether a spectrum is like those that a model was calibrated on."""

from typing import Self

import attrs
import numpy as np

from calibrant.base.arrays import Floats, Mask

MAX_COMPONENTS = 10
ALPHA = 0.01
_MAX_ROWS = 1000  # enough to settle ten components
_GROSS = 20  # times the upper quartile; one such calibration spectrum would widen a limit for all


@attrs.frozen(kw_only=True, eq=False)
class Subspace:
    """The leading principal components of some spectra: their `loadings` and the `sd` of their scores."""

    mean: Floats
    loadings: Floats
    sd: Floats

    @classmethod
    def of(cls, x: Floats, n_components: int | None = None, n_samples: int | None = None) -> Self:
        """By default with ten components, or one for every five samples or two wavelengths if fewer."""
        from scipy.linalg import eigh

        n_samples = n_samples or len(x)
        count = n_components or max(1, min(MAX_COMPONENTS, n_samples // 5, x.shape[1] // 2))
        mean = x.mean(axis=0)
        centred = x[:: (len(x) - 1) // _MAX_ROWS + 1] - mean
        unit = np.abs(centred).max() or 1.0
        centred /= unit
        is_wide = centred.shape[1] > len(centred)
        products = centred @ centred.T if is_wide else centred.T @ centred
        squares, vectors = eigh(products, subset_by_index=[max(len(products) - count, 0), len(products) - 1])
        real = np.flatnonzero(squares > 1e-12 * squares[-1])[::-1]
        loadings = centred.T @ vectors[:, real] / np.sqrt(squares[real]) if is_wide else vectors[:, real]
        sd = unit * np.sqrt(squares[real] / len(centred) * n_samples / max(n_samples - 1, 1))
        return cls(mean=mean, loadings=np.ascontiguousarray(loadings), sd=sd)

    def scores(self, x: Floats) -> Floats:
        return (x - self.mean) @ self.loadings

    def distances(self, x: Floats) -> Floats:
        """(sample, 2): Hotelling's T2 within the subspace, and Q, the squared distance from it."""
        residual = x - self.mean
        scores = residual @ self.loadings
        residual -= scores @ self.loadings.T
        return np.column_stack(
            [np.sum((scores / self.sd) ** 2, axis=1), np.einsum("ij,ij->i", residual, residual)]
        )


@attrs.frozen(kw_only=True, eq=False)
class Domain:
    """A subspace, the T2 and Q of spectra that were `held_out` of it, and the `limits` that they give."""

    subspace: Subspace
    held_out: Floats
    limits: Floats

    @classmethod
    def of(
        cls, subspace: Subspace, held_out: Floats, pooled: Floats, n_samples: int, alpha: float = ALPHA
    ) -> Self:
        """The limits are fitted to the distances in `pooled`, which rest on this many samples."""
        limits = np.array([_limit(values, n_samples, alpha) for values in pooled.T])
        rounding = 1e-12 * np.sum(subspace.sd**2) + 1e-28 * np.sum(subspace.mean**2)
        return cls(subspace=subspace, held_out=held_out, limits=np.maximum(limits, [0, rounding]))

    def is_outlier(self, distances: Floats) -> Mask:
        return np.asarray(~(distances <= self.limits).all(axis=1))

    def on_scale_of(self, other: "Domain", distances: Floats) -> Floats:
        """Distances in this domain, as the same multiples of the other's limits."""
        return np.asarray(
            distances * np.divide(other.limits, self.limits, out=np.ones(2), where=self.limits > 0)
        )


def _limit(values: Floats, n_samples: int, alpha: float) -> float:
    """The upper quantile of the scaled chi-square distribution that has their mean and variance."""
    from scipy.special import chdtri

    usual = np.quantile(values, 0.75, method="lower")
    if not usual:
        return float(values.max())
    values = values[values <= _GROSS * usual] / usual
    variance = values.var() * n_samples / max(n_samples - 1, 1)
    freedom = 2 * values.mean() ** 2 / max(variance, 1e-12)
    return float(usual * values.mean() * chdtri(freedom, alpha) / freedom)
