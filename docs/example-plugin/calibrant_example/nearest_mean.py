import attrs
import numpy as np
from scipy.spatial.distance import cdist

import calibrant as cb


@attrs.frozen(kw_only=True, eq=False)
class Means:
    means: cb.Floats = attrs.field(metadata=cb.dims("target", "wavelength"))
    limit: float

    def predict(self, data: cb.Data) -> cb.Prediction:
        distances = cdist(data.x, self.means)
        nearest = distances.min(axis=1)
        return cb.Prediction(-distances, rejected=nearest > self.limit, extras={"distance": nearest})


@attrs.frozen(kw_only=True)
class NearestMean(cb.Estimator):
    """Name the class whose mean spectrum is nearest, or none if all are far.

    Attributes:
        margin: how many times farther off than any calibration spectrum a new one may be.
    """

    name = "nearest_mean"
    task = "classification"
    margin: cb.Positive = 1.5

    def fit(self, data: cb.Data, rng: np.random.Generator) -> Means:
        means = data.y.T @ data.x / data.y.sum(axis=0)[:, None]
        farthest = np.linalg.norm(data.x - data.y @ means, axis=1).max()
        return Means(means=means, limit=float(self.margin * farthest))
