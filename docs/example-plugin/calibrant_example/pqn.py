import attrs
import numpy as np

import calibrant as cb


@attrs.frozen(kw_only=True, eq=False)
class Quotients:
    reference: cb.Floats = attrs.field(metadata=cb.dims("wavelength"))

    def transform(self, data: cb.Data) -> cb.Data:
        return data.with_x(data.x / np.median(data.x / self.reference, axis=1, keepdims=True))


@attrs.frozen(kw_only=True)
class PQN(cb.Preprocessor):
    """Divide each spectrum by the median of its quotients to the median spectrum."""

    name = "pqn"

    def fit(self, data: cb.Data, rng: np.random.Generator) -> Quotients:
        return Quotients(reference=np.median(data.x, axis=0))
