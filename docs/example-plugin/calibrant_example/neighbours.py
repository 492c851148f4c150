from collections.abc import Iterator

import attrs
import numpy as np
import xarray as xr
from scipy.spatial.distance import cdist

import calibrant as cb


@attrs.frozen(kw_only=True, eq=False)
class Library:
    x: cb.Floats = attrs.field(metadata=cb.dims("sample", "wavelength"))
    y: cb.Floats
    k: int

    def predict(self, data: cb.Data) -> cb.Floats:
        nearest = np.argsort(cdist(data.x, self.x), axis=1, kind="stable")[:, : self.k]
        return np.asarray(self.y[nearest].mean(axis=1))


@attrs.frozen(kw_only=True)
class Neighbours(cb.Estimator):
    """Predict the mean target of the nearest calibration spectra.

    Attributes:
        k: how many.
    """

    name = "neighbours"
    k: cb.Count = 3

    def fit(self, data: cb.Data, rng: np.random.Generator) -> Library:
        return Library(x=data.x, y=data.y, k=self.k)

    def plot(self, details: xr.Dataset) -> Iterator[cb.Figure]:
        yield cb.lines(details["x"].std("sample"), "What sets the distances", y="SD")
