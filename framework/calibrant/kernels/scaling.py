"""Centring data and bringing it to a size at which nothing overflows."""

from typing import Self

import attrs
import numpy as np

from calibrant.base.arrays import EPS, Floats, Ints, Mask, read_only, varying
from calibrant.kernels.compiling import compiled


@attrs.frozen(eq=False)
class Centred:
    """x = t.T * unit + mean. `t` is (column, row), so that picking wavelengths copies whole lines.

    A column that does not vary is exactly 0. `noise` is the squared rounding error of each column of `t`.
    """

    t: Floats
    mean: Floats
    unit: Floats
    varies: Mask
    noise: Floats

    @classmethod
    def of(cls, x: Floats, *, scale: bool = False) -> Self:
        """With `scale`, each column gets an SD of 1; otherwise all share one unit."""
        x = read_only(np.ascontiguousarray(x, dtype=np.float64))
        high, low, mean = _extremes_and_mean(x)
        varies = varying(np.array([high, low]))
        # A power of two, so that dividing by it rounds nothing.
        unit = np.full(
            len(mean), np.ldexp(1.0, np.frexp(np.max(np.maximum(high - mean, mean - low) * varies))[1])
        )
        t = np.empty(x.shape[::-1])
        _transpose(x, mean, varies / unit, t)
        squares = np.einsum("ij,ij->i", t, t)
        if scale:
            sd = np.where(varies, np.sqrt(squares / max(len(x) - 1, 1)), 1.0)
            t /= sd[:, None]
            unit, squares = unit * sd, squares / sd**2
        # An offset costs digits before the data reaches us; the arithmetic here costs a few more.
        offset = np.where(varies, mean, 0) / unit
        return cls(t, mean, unit, varies, EPS**2 * (4 * len(x) * offset**2 + 1e3 * squares))

    @property
    def n_rows(self) -> int:
        return int(self.t.shape[1])

    @property
    def floor(self) -> float:
        """The size below which a direction in `t` is only rounding."""
        return float(np.sqrt(self.noise.sum()))

    def columns(self, kept: Ints) -> Self:
        return type(self)(self.t[kept], self.mean[kept], self.unit[kept], self.varies[kept], self.noise[kept])


@compiled
def _extremes_and_mean(x: Floats) -> tuple[Floats, Floats, Floats]:
    high, low, total = np.full(x.shape[1], -np.inf), np.full(x.shape[1], np.inf), np.zeros(x.shape[1])
    for i in range(len(x)):
        for j in range(x.shape[1]):
            high[j], low[j] = max(high[j], x[i, j]), min(low[j], x[i, j])
            total[j] += x[i, j]
    return high, low, total / len(x)


@compiled
def _transpose(x: Floats, mean: Floats, factor: Floats, t: Floats) -> None:
    """t = ((x - mean) * factor).T, a strip of rows at a time so that both sides stay in the cache."""
    for start in range(0, len(x), 32):
        strip = x[start : start + 32]
        for j in range(len(t)):
            line = t[j, start : start + 32]
            for i in range(len(line)):
                line[i] = (strip[i, j] - mean[j]) * factor[j]
