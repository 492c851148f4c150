"""Conformal prediction intervals that widen where errors grow: with the level, and for atypical spectra.

Each held-out error is divided by its expected size, and a quantile of those ratios gives the interval.
"""

import math
from typing import Self

import attrs
import numpy as np

from calibrant.base.arrays import Floats, Ints

COVERAGE = 0.95

# The typical weight of each feature of the error model on public sets, and the SD of that weight among them.
# With a few dozen samples the fitted weights stay near these priors. With hundreds, the data decides.
_PRIOR_WEIGHTS = {
    "level": (0.07, 0.1),
    "distance from the mean level": (0.1, 0.1),
    "log T²": (0.2, 0.08),
    "log Q": (0.2, 0.08),
    "log of the model's own SD": (0.5, 0.5),
}
_PER_SKEWNESS = 0.15  # added to the level's weight, as errors grow in the long tail of a skewed target
_LOG_RANGE = (-1.5, 12)  # about the median; a spectrum at the very centre is not free of error
_FOLDS = 5
_TOP_COVERAGE = 0.94  # the coverage that is required in the top fifth of the levels
_MIN_SAMPLES_TO_TILT = 100  # samples, so that the top fifth has twenty


@attrs.frozen(kw_only=True, eq=False)
class Scale:
    """The expected size of a prediction's error, as a multiple of the size for an ordinary sample.

    Attributes:
        levels: the lowest, the mean and the highest held-out prediction.
        level_sd: the SD of the held-out predictions.
        medians: the median T² and Q over their limits, and the model's median SD; 0 for any that it lacks.
        weights: the logarithm of the scale is the sum of these times the `features`.
    """

    levels: Floats
    level_sd: float
    medians: Floats
    weights: Floats

    def features(self, level: Floats, atypicality: Floats) -> Floats:
        """The features of the error model (sample, feature). `atypicality` has the columns T², Q and SD."""
        lowest, mean, highest = self.levels
        # Like a standard score, but a few very high levels cannot set the weight for all.
        standard = 1.2 * np.arcsinh((level.clip(lowest, highest) - mean) / (self.level_sd or 1.0))
        logs = [
            np.log((values / median).clip(*np.exp(_LOG_RANGE))) if median > 0 else np.zeros(len(values))
            for values, median in zip(atypicality.T, self.medians, strict=True)
        ]
        # Each is about 0 on average. They are stored column by column, which is far quicker for images.
        return np.array([standard, np.abs(standard) - 0.8, *logs]).T

    def of(self, level: Floats, atypicality: Floats) -> Floats:
        return np.asarray(np.exp(np.sum(self.features(level, atypicality) * self.weights, axis=1)))


@attrs.frozen(kw_only=True, eq=False)
class Interval:
    """One target's 95% prediction interval, on the scale on which the chain predicts.

    Attributes:
        half_width: the half-width for an ordinary sample.
        scale: how it changes from sample to sample; None if it does not.
        added: what a transfer added to every half-width, in quadrature; only in a model of format 2.
        residuals: quantiles of the held-out predicted - reference.
    """

    half_width: float
    scale: Scale | None
    added: float = 0.0
    residuals: Floats

    @classmethod
    def of(cls, predicted: Floats, reference: Floats, atypicality: Floats, sample: Ints) -> Self:
        """Fit it to held-out predictions, their `atypicality` as for `Scale`, and the `sample` of each."""
        residuals = predicted - reference
        row_weights = _row_weights(sample)
        scale = Scale(
            levels=np.array([predicted.min(), predicted.mean(), predicted.max()]),
            level_sd=float(predicted.std()),
            medians=np.median(atypicality, axis=0),
            weights=np.zeros(len(_PRIOR_WEIGHTS)),
        )
        features = np.ascontiguousarray(scale.features(predicted, atypicality))
        skewness = _skewness(reference)
        weights = _weights(features, residuals, row_weights, skewness)
        # A scale would fit its own errors too well, so each error is scaled by weights from the other folds.
        fold = np.unique(sample, return_inverse=True)[1] % _FOLDS
        centre = features.mean(axis=0)
        expected = np.empty(len(residuals))
        for in_fold in (fold == number for number in np.unique(fold)):
            others = _weights(features[~in_fold], residuals[~in_fold], row_weights[~in_fold], skewness)
            expected[in_fold] = np.exp((features[in_fold] - centre) @ others + centre @ weights)
        ratios = np.abs(residuals) / expected
        if row_weights.sum() >= _MIN_SAMPLES_TO_TILT:
            tilt = _tilt(ratios, features[:, 0], sample)
            weights[0] += tilt
            ratios = ratios / np.exp(tilt * features[:, 0])
        return cls(
            half_width=conformal_half_width(ratios, sample),
            scale=attrs.evolve(scale, weights=weights),
            residuals=thinned(residuals),
        )

    @property
    def usual_half_width(self) -> float:
        return math.hypot(self.half_width, self.added)

    def half_widths(self, level: Floats, atypicality: Floats | None = None) -> Floats:
        """The half-widths at these levels. Without `atypicality`, they are for ordinary spectra."""
        multiples = np.ones(len(level))
        if self.scale:
            atypicality = np.tile(self.scale.medians, (len(level), 1)) if atypicality is None else atypicality
            multiples = self.scale.of(level, atypicality)
        widths = self.half_width * multiples
        return np.asarray(np.hypot(widths, self.added)) if self.added else widths

    def with_ordinary(self, atypicality: Floats) -> Self:
        """A copy that gives its usual half-width to the median of these spectra."""
        if self.scale is None:
            return self
        return attrs.evolve(self, scale=attrs.evolve(self.scale, medians=np.median(atypicality, axis=0)))

    def times(self, factor: float) -> Self:
        """A copy for errors that are `factor` times as large."""
        scaled = {key: getattr(self, key) * factor for key in ("half_width", "added", "residuals")}
        return attrs.evolve(self, **scaled)

    def widened(self, differences: Floats, n_samples: int) -> Self:
        """A copy for a model of `n_samples` samples whose predictions get these additional errors."""
        sums = (self.residuals[:, None] + differences).ravel()
        before, after = (
            conformal_half_width(errors, np.arange(len(errors)), n_samples)
            for errors in (self.residuals, sums)
        )
        half_width = math.sqrt(self.half_width**2 + max(after**2 - before**2, 0))
        return attrs.evolve(self, half_width=half_width, residuals=thinned(sums))


def _row_weights(sample: Ints) -> Floats:
    """Each sample has a weight of 1, which its scans share."""
    _, of_row, n_scans = np.unique(sample, return_inverse=True, return_counts=True)
    return np.asarray(1 / n_scans[of_row])


def _skewness(values: Floats) -> float:
    standard = (values - values.mean()) / (values.std() or 1.0)
    return float(np.clip(np.mean(standard**3), -1.5, 1.5))


def _weights(features: Floats, residuals: Floats, row_weights: Floats, skewness: float) -> Floats:
    """Regress |residual| on the features by a Gamma model with a log link and `_PRIOR_WEIGHTS`."""
    prior, sd = np.array([(0, np.inf), *_PRIOR_WEIGHTS.values()]).T  # the first is the intercept
    prior[1] += _PER_SKEWNESS * skewness
    weights = prior.copy()
    if residuals.any():
        sizes = np.abs(residuals) / np.abs(residuals).mean()
        x = np.insert(features, 0, 1, axis=1)
        information = x.T @ (row_weights[:, None] * x) + np.diag(sd**-2)
        for _ in range(20):  # Fisher scoring, in shortened steps
            surprise = (sizes / np.exp(x @ weights)).clip(max=4) - 1  # clipped, to resist outliers
            weights += 0.8 * np.linalg.solve(
                information, x.T @ (row_weights * surprise) - (weights - prior) / sd**2
            )
    weights[3:] = weights[3:].clip(0)  # a more atypical spectrum never gets a narrower interval
    return np.asarray(weights[1:])


def _tilt(ratios: Floats, level: Floats, sample: Ints) -> float:
    """The extra weight of the level that covers the top fifth, as the weights fit means and not tails."""
    top = level >= np.quantile(level, 0.8)
    for tilt in np.arange(0, 0.31, 0.03):
        tilted = ratios / np.exp(tilt * level)
        if np.mean(tilted[top] <= conformal_half_width(tilted, sample)) >= _TOP_COVERAGE:
            break
    return float(tilt)


def conformal_half_width(residuals: Floats, sample: Ints, n_samples: int | None = None) -> float:
    """The half-width that covers a new sample's error, from held-out residuals and the `sample` of each.

    It is the residual of rank 0.95 (n + 1) among n samples. Under 19 samples there is no such rank, so
    Student's t extends it.
    """
    from scipy.special import stdtrit

    sizes = np.abs(residuals)
    row_weights = _row_weights(sample)
    n_samples = n_samples or round(row_weights.sum())
    row_weights *= n_samples / row_weights.sum()
    rank = math.ceil(round(COVERAGE * (n_samples + 1), 9))
    order = np.argsort(sizes)
    at_rank = float(sizes[order[np.searchsorted(row_weights[order].cumsum(), min(rank, n_samples) - 1e-6)]])
    if rank <= n_samples:
        return at_rank
    rms = math.sqrt(row_weights @ sizes**2 / n_samples)
    return max(at_rank, float(stdtrit(max(n_samples - 1, 1), (1 + COVERAGE) / 2)) * rms)


def thinned(values: Floats, most: int = 2000) -> Floats:
    """Evenly spaced quantiles, which keep the distribution."""
    count = min(most, len(values))
    return np.sort(values)[((np.arange(count) + 0.5) * len(values) / count).astype(np.intp)]
