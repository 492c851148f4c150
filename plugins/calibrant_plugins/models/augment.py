"""Calibrating on spectra with simulated differences between instruments."""

from typing import Annotated

import attrs
import numpy as np

import calibrant as cb

# The default sizes, as shares of the median wavelength.
_SHIFT, _BROADENING = 5e-4, 2e-3
_MIN_CHANNELS = 3  # a shorter range has no band shape to change

Size = Annotated[float, cb.Bounds(0)]


@attrs.frozen(kw_only=True)
class Augment(cb.Estimator):
    """Make a model less sensitive to small differences between instruments.

    The chain is fitted on copies of the calibration spectra with random changes of wavelength, bandwidth,
    gain and baseline. Each change varies linearly along the spectrum, and each copy is paired with one that
    has the opposite changes. The copies of a sample stay together in any cross-validation.

    Attributes:
        chain: the preprocessing and the model.
        shift: the SD of the wavelength error, in the unit of the axis. The default is 0.05% of the median
            wavelength.
        broadening: the SD of the Gaussian by which bands are typically widened or narrowed, in the unit of
            the axis. The default is 0.2% of the median wavelength.
        gain: the SD of the relative change in gain, and of the baseline relative to the SD of a spectrum.
        n_pairs: the number of pairs of copies of each spectrum.
    """

    name = "augment"
    display_name = cb.Message("Calibration with simulated instrument changes")
    task = None
    chain: cb.Chain = attrs.Factory(lambda: cb.Chain([{"one_of": ["pls", "plsda"]}]))
    shift: Size | None = None
    broadening: Size | None = None
    gain: Annotated[float, cb.Bounds(0, 1)] = 0.02
    n_pairs: Annotated[int, cb.Bounds(1, 20)] = 2

    def check(self) -> None:
        self.chain.require_model()

    def title_of_member(self, title: str) -> str:
        return cb.Message("{model}, with simulated instrument changes", model=title)

    def fit(self, data: cb.Data, rng: np.random.Generator) -> cb.FittedChain:
        effects = self._effects(data)
        position = np.linspace(-1, 1, data.x.shape[1])
        copies = []
        for _ in range(self.n_pairs):
            # The factor makes the mean square of each profile 1.
            levels, tilts = rng.standard_normal((2, len(effects), len(data), 1)) * np.sqrt(3 / 4)
            change = np.sum((levels + tilts * position) * effects, axis=0)
            copies += [data.x + change, data.x - change]
        copied = data.rows(np.tile(np.arange(len(data)), len(copies))).with_x(np.vstack(copies))
        fitted = cb.fit_chain(self.chain, copied, rng)
        for warning in fitted.warnings:
            cb.warn(warning)
        return fitted

    def _effects(self, data: cb.Data) -> cb.Floats:
        """What one SD of each kind of change adds to each spectrum, as (kind, sample, wavelength)."""
        from scipy.ndimage import gaussian_filter1d

        middle = np.median(np.abs(data.wavelength))
        shift = _SHIFT * middle if self.shift is None else self.shift
        broadening = _BROADENING * middle if self.broadening is None else self.broadening
        shifted, broadened = np.zeros((2, *data.x.shape))
        for columns in data.stretches():
            if len(columns) < _MIN_CHANNELS:
                continue
            x, wavelength = data.x[:, columns], data.wavelength[columns]
            step = np.ptp(wavelength) / (len(columns) - 1)
            # A Gaussian narrower than a channel cannot be sampled, so the effect of a wider one is scaled.
            width = np.clip(broadening / step, 1, len(columns))
            smooth = gaussian_filter1d(x, width, axis=1, mode="nearest")
            broadened[:, columns] = (smooth - x) * min(broadening / step, 1) ** 2
            shifted[:, columns] = shift * np.gradient(smooth, wavelength, axis=1)
        baseline = np.broadcast_to(data.x.std(axis=1, keepdims=True), data.x.shape)
        return np.array([shifted, broadened, self.gain * data.x, self.gain * baseline])
