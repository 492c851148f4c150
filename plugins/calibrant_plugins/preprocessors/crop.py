"""Keeping or dropping parts of the spectrum."""

import attrs
import numpy as np

import calibrant as cb
from calibrant_plugins.ranges import Ranges, inside


@attrs.frozen(kw_only=True)
class Crop(cb.Rowwise):
    """Keep or drop ranges of wavelengths.

    At the head of a chain, it may drop channels that have missing values.

    Attributes:
        keep: a list of [from, to] in the axis's unit, ends included, in either order. By default, everything.
        drop: the same, for what to take out of that.
        relative: the ranges are shares of the axis, from 0 at its first channel to 1 at its last.
    """

    name = "crop"
    only_drops_channels = True
    keep: Ranges = ()
    drop: Ranges = ()
    relative: bool = False

    @property
    def names_wavelengths(self) -> bool:
        return not self.relative and bool(self.keep or self.drop)

    def transform(self, data: cb.Data) -> cb.Data:
        axis = cb.Axis(np.linspace(0, 1, len(data.wavelength))) if self.relative else data.axis
        kept = ~inside(self.drop, axis, may_be_empty=True)
        return data.columns(kept & inside(self.keep, axis) if self.keep else kept)
