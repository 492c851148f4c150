"""What several selectors share."""

import attrs
import numpy as np

import calibrant as cb
from calibrant_plugins.models.pls import PLS, PLSModel


def usable_columns(data: cb.Data) -> cb.Ints:
    columns = np.flatnonzero(cb.varying(data.x))
    if not columns.size:
        raise cb.CalibrantError("every wavelength is constant, so there is nothing to select")
    return columns


def pooled(scores: cb.Floats) -> cb.Floats:
    """One score for each wavelength from (wavelength, target): the root mean square, if there are several."""
    if scores.shape[1] == 1:
        return scores[:, 0]
    return np.asarray(np.hypot.reduce(scores, axis=1) / np.sqrt(scores.shape[1]))


@attrs.frozen(kw_only=True, slots=False)
class OnPLS(cb.Selector):
    """A selector that judges wavelengths by a PLS model of all of them.

    Attributes:
        n_components: the components of that model; by default the fewest within a standard error of the
            lowest error in 10 folds, as further ones give noise a coefficient.
        scale: divide each wavelength by its SD.
    """

    n_components: cb.Count | None = None
    scale: bool = False

    def full_model(self, data: cb.Data, rng: np.random.Generator) -> PLSModel:
        return PLS(n_components=self.n_components, scale=self.scale, rule="one_sigma").fit(data, rng)
