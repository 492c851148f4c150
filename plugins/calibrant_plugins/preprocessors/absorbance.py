"""From reflectance or transmittance to absorbance."""

import attrs
import numpy as np

import calibrant as cb


@attrs.frozen(kw_only=True)
class Absorbance(cb.Rowwise):
    """Absorbance from reflectance or transmittance: -log10.

    Attributes:
        percent: the values run to 100, not to 1.
    """

    name = "absorbance"
    percent: bool = False

    def transform(self, data: cb.Data) -> cb.Data:
        return data.with_x(-np.log10(data.x / 100 if self.percent else data.x))
