"""Removing the ranges of a spectrum that contain only noise."""

from collections.abc import Iterator

import attrs
import numpy as np
import xarray as xr

import calibrant as cb
from calibrant import kernels

_MAX_ROWS = 120  # enough spectra to estimate the noise
_MIN_SAMPLES = 8
_MIN_WIDTH = 41  # channels in a range that is kept besides the widest, so that a derivative's window fits
_N_COMPONENTS = 6  # principal components that are taken to be signal
_MAX_Z_SCORE = 4  # values are clipped here, so that an outlying spectrum has little influence
_MIN_ROUGHNESS = 0.25  # 1 for white noise, and near 0 for a band that the components do not explain
_MIN_CLEAN_FRACTION = 0.1  # with fewer clean channels, there is no noise level to compare with


@attrs.frozen(kw_only=True, eq=False)
class Quiet:
    """The channels that are kept. `noise` is the noise of each channel, relative to the clean channels."""

    kept: cb.Mask = attrs.field(metadata=cb.dims("wavelength"))
    noise: cb.Floats = attrs.field(metadata=cb.dims("wavelength"))

    def transform(self, data: cb.Data) -> cb.Data:
        return data if self.kept.all() else data.columns(self.kept)


def _is_rough(residuals: cb.Floats, part: slice, lag: int) -> bool:
    """Whether the residuals in this range are nearly uncorrelated with those `lag` channels away."""
    around = residuals[:, max(part.start - lag, 0) : part.stop + lag]
    changes = around[:, lag:] - around[:, :-lag]
    return bool(changes.var() > 2 * _MIN_ROUGHNESS * around.var())


@attrs.frozen(kw_only=True)
class DropNoise(cb.Preprocessor):
    """Remove ranges that are mostly noise, such as the ends of a detector's range or saturated water bands.

    The noise of a channel is its residual after six principal components of the autoscaled spectra. A range
    is removed only if its noise is a large fraction of its variance and is also far above the noise of the
    clean channels. A smooth residual is taken to be signal. The reference values are not used.

    Attributes:
        share: a channel is removed only if noise exceeds this fraction of its variance.
        ratio: a channel is removed only if its noise exceeds this multiple of the noise of the clean
            channels.
    """

    name = "drop_noise"
    display_name = cb.Message("Noisy range removal")
    share: cb.Share = 0.3
    ratio: cb.Positive = 4.0

    def fit(self, data: cb.Data, rng: np.random.Generator) -> Quiet:
        from scipy import ndimage

        x = data.x[:: (len(data) - 1) // _MAX_ROWS + 1]
        n_channels = x.shape[1]
        everything = Quiet(kept=np.ones(n_channels, dtype=bool), noise=np.ones(n_channels))
        centred = x - np.median(x, axis=0)
        sd = 1.4826 * np.median(np.abs(centred), axis=0)
        if data.n_samples < _MIN_SAMPLES or n_channels < _MIN_WIDTH or not sd.any():
            return everything
        scaled = np.divide(centred, sd, out=np.zeros(x.shape), where=sd > 0).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
        scaled -= scaled.mean(axis=0)
        loadings = kernels.PCA.of(scaled, min(_N_COMPONENTS, data.n_samples // 4)).loadings
        residuals = scaled - scaled @ loadings @ loadings.T
        residual_variance = residuals.var(axis=0)
        window = max(n_channels // 120 * 2 + 1, 5)
        share = ndimage.uniform_filter1d(residual_variance / scaled.var(axis=0).clip(1e-9), window)
        noise = ndimage.uniform_filter1d(np.sqrt(residual_variance) * sd, window)
        is_clean = (share < self.share / 3) & (sd > 0)
        if is_clean.mean() < _MIN_CLEAN_FRACTION:
            return everything
        clean_noise = np.median(noise[is_clean])
        if not clean_noise > 0:
            return everything
        is_noise = (share > self.share) & (noise > self.ratio * clean_noise)
        for [part] in ndimage.find_objects(ndimage.label(is_noise)[0]):
            is_noise[part] = _is_rough(residuals, part, window // 2)
        if not is_noise.any():
            return attrs.evolve(everything, noise=noise / clean_noise)
        parts, _ = ndimage.label(~is_noise)
        sizes = np.bincount(parts)
        kept = ~is_noise & (sizes[parts] >= min(_MIN_WIDTH, sizes[1:].max()))
        return Quiet(kept=kept, noise=noise / clean_noise)

    def plot(self, details: xr.Dataset) -> Iterator[cb.Figure]:
        if not details["kept"].all():
            noise = details["noise"].clip(min=1e-3)
            yield cb.lines(
                noise,
                cb.Message("Noise"),
                y=cb.Message("Noise relative to the clean channels"),
                kept=details["kept"],
                log="y",
            )
