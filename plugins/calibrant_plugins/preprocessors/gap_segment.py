"""Gap-segment derivatives."""

import math
from typing import Annotated

import attrs
import numpy as np

import calibrant as cb
from calibrant import kernels
from calibrant_plugins.preprocessors.savgol import derivative_title, long_stretches


@attrs.frozen(kw_only=True)
class GapSegment(cb.Rowwise):
    """Gap-segment (Norris-Williams) derivative, per unit of the axis. Channels at the ends are removed.

    Attributes:
        deriv: the order of the derivative.
        gap: the number of points between two segments.
        segment: the number of points averaged in each segment.
    """

    name = "gap_segment"
    display_name = cb.Message("Gap-segment derivative")
    deriv: Annotated[int, cb.Bounds(1, 4)] = 1
    gap: Annotated[int, cb.Bounds(0)] = 5
    segment: cb.Count = 3

    def short_title(self) -> str:
        return cb.Message("Gap-segment {derivative}", derivative=derivative_title(self.deriv))

    def full_title(self) -> str:
        sizes = cb.Message("gap {gap}, segment {segment}", gap=self.gap, segment=self.segment)
        return self.title_with([sizes], described=["deriv", "gap", "segment"])

    def transform(self, data: cb.Data) -> cb.Data:
        window = self.segment + self.deriv * (self.gap + self.segment)
        stretches = long_stretches(data, window)
        x = np.hstack([self._derivative(data.x[:, part], data.wavelength[part]) for part in stretches])
        starts = np.concatenate([np.arange(part.start, part.stop - window + 1) for part in stretches])
        centres = (data.wavelength[starts + (window - 1) // 2] + data.wavelength[starts + window // 2]) / 2
        shortened = data.columns(kernels.mask_of(starts, len(data.wavelength)))
        return attrs.evolve(shortened, x=x, axis=cb.Axis(centres, data.axis.unit))

    def _derivative(self, x: cb.Floats, wavelength: cb.Floats) -> cb.Floats:
        # Powers of the axis are summed and differenced like the spectra. They supply the divisors, so the
        # result is also correct on an unevenly spaced axis.
        powers = [(wavelength - wavelength.mean()) ** k / math.factorial(k) for k in range(1, self.deriv + 1)]
        stacked = np.vstack([*powers, x])
        n_segments = stacked.shape[1] - self.segment + 1
        rows = np.asarray(sum(stacked[:, start : start + n_segments] for start in range(self.segment)))
        for _ in range(self.deriv):
            differences = rows[:, self.gap + self.segment :] - rows[:, : -self.gap - self.segment]
            rows = differences[1:] / differences[0]
        return np.asarray(rows)
