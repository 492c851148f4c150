"""Two passes through a cube: the contrast of each pixel, and the mean spectrum of each object."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant import Floats, Ints
from calibrant.io import Pixels

Plane = NDArray[Any]
"""A value for each pixel: (row, column)."""

_MAX_BORDER_ROWS = 100


@attrs.frozen(eq=False)
class Scene(Pixels):
    """A cube that is read one strip at a time. `advance` is called with the fraction of the work done."""

    advance: Callable[[float], None] = attrs.field(kw_only=True)

    def contrast(self) -> Plane:
        """Each pixel's RMS difference from the background's spectrum; NaN for a dead pixel."""
        background = self._background()
        contrast = np.empty(self.cube.shape[:2], np.float32)
        for rows, values in self.strips():
            self.advance(rows.start / len(self.cube) / 2)
            distance = np.sqrt(_mean_of_finite((values - background) ** 2))
            contrast[rows] = np.where(self.is_dead(values), np.nan, distance)
        return contrast

    def means(self, labels: Plane) -> tuple[Floats, Ints, Plane]:
        """Return the mean spectrum and the number of usable pixels for each label, and a brightness image."""
        totals = np.zeros((int(labels.max()) + 1, len(self.bands)))
        counts = np.zeros(len(totals), np.intp)
        brightness = np.empty(labels.shape, np.float32)
        for rows, values in self.strips():
            self.advance(0.5 + rows.start / len(self.cube) / 2)
            brightness[rows] = _mean_of_finite(values)
            is_inside = labels[rows] > 0
            pixels, owners = values[is_inside], labels[rows][is_inside]
            is_usable = self.is_usable(pixels)
            sums = pd.DataFrame(pixels[is_usable], dtype=float).groupby(owners[is_usable]).sum()
            totals[sums.index] += sums.to_numpy()
            counts += np.bincount(owners[is_usable], minlength=len(counts))
        return totals[1:] / counts[1:, None].clip(1), counts[1:], brightness

    def _background(self) -> Floats:
        """The median spectrum of the image's border; zero if the background has been blanked out."""
        values = self.cube.variable
        step = len(self.cube) // _MAX_BORDER_ROWS + 1
        sides = [values[row].to_numpy()[[0, -1]] for row in range(0, len(values), step)]
        ends = [values[row].to_numpy()[::step] for row in (0, -1)]
        border = pd.DataFrame(np.vstack([*sides, *ends])[:, self.bands].astype(float)).replace(np.inf, np.nan)
        if 2 * np.sum(border.count(axis=1) == 0) > len(border):
            return np.zeros(len(self.bands))
        return np.asarray(border.median())


def _mean_of_finite(values: NDArray[Any]) -> Plane:
    """Each pixel's mean over its finite bands. Masking is slow, so only incomplete pixels are masked."""
    means = np.einsum("ijk->ij", values, dtype=float) / values.shape[2]
    is_incomplete = ~np.isfinite(means)
    pixels = values[is_incomplete]
    is_finite = np.isfinite(pixels)
    counts = is_finite.sum(axis=1)
    means[is_incomplete] = pixels.sum(axis=1, where=is_finite, dtype=float) / np.where(counts, counts, np.nan)
    return np.asarray(means)
