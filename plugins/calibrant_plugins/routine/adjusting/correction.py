"""Estimating a correction from a few reference values, by Bayesian model averaging.

The residuals are explained by a bias, a slope, a linear function of the spectrum, and noise. Each part may be
absent, small or large. The correction is the mean over these possibilities, weighted by their evidence, so a
part that a few samples support only weakly is shrunk towards zero.
"""

import functools
import itertools
from typing import Self

import attrs
import numpy as np

from calibrant import Floats, Mask

PARTS = ("bias", "slope", "spectrum")
_MAX_FOLDS = 20
ROUNDING_ERROR = 1e-9  # relative to the largest reference value
MAD_TO_SD = 1.4826  # for a normal distribution

# The prior SD of each part, with its probability. The slope's is absolute, and the others are multiples of
# the noise. The noise is a multiple of the model's own error.
_BIAS = {0: 0.1, 1: 0.3, 3: 0.3, 20: 0.25, 1e4: 0.05}
_SLOPE = {0: 0.5, 0.1: 0.25, 0.3: 0.25}
_SPECTRUM = {0: 0.1, 0.5: 0.3, 1: 0.45, 2: 0.12, 5: 0.02, 12: 0.01}
_SPECTRUM_IF_ORDINARY = {0: 0.6, 0.5: 0.2, 1: 0.15, 2: 0.05}
_NOISE = {0.35: 0.08, 0.5: 0.14, 0.7: 0.2, 1: 0.22, 1.4: 0.15, 2: 0.1, 3: 0.05, 5: 0.03, 10: 0.02, 30: 0.01}
_MIN_PROBABILITY = 0.3  # a less probable part is left out
_UNCHANGED = 0.04  # with ordinary spectra, nothing is corrected if it is more probable that nothing changed
_OUTLYING = 2.5  # robust SDs; a sample with a larger residual gets less weight
_ATYPICALITY = (0.3, 30)  # the range of a squared distance from the centre, over the median, that counts


@attrs.frozen(eq=False)
class Samples:
    """What is known about the new samples, each with one value or one row.

    Attributes:
        predicted: the predictions, on the scale on which the chain predicts.
        reference: the reference values, on the same scale.
        features: coordinates of the spectra, centred, and with a mean squared length of about 1.
        are_ordinary: whether the spectra are like those of the calibration, which makes a change less likely.
        model_error: the model's own error on that scale, or 0 if it is unknown.
    """

    predicted: Floats
    reference: Floats
    features: Floats
    are_ordinary: bool
    model_error: float

    def __len__(self) -> int:
        return len(self.predicted)

    def rows(self, kept: Mask) -> Self:
        return attrs.evolve(
            self, predicted=self.predicted[kept], reference=self.reference[kept], features=self.features[kept]
        )


@attrs.frozen(eq=False)
class Correction:
    """Corrected = slope * predicted + intercept + features @ weights. `parts` names those that it has."""

    parts: tuple[str, ...] = ()
    slope: float = 1.0
    intercept: float = 0.0
    weights: Floats | None = None

    @classmethod
    def of(cls, samples: Samples) -> Self:
        residuals = samples.reference - samples.predicted
        rounding = ROUNDING_ERROR * np.abs(samples.reference).max()
        if np.abs(residuals).max() <= rounding:
            return cls()
        unit = max(samples.model_error or residuals.std(), rounding)
        centre = samples.predicted.mean()
        design = np.column_stack(
            [np.ones(len(samples)), (samples.predicted - centre) / unit, samples.features]
        )
        variances = _atypicality(samples.features) ** 0.5
        _, coef = _averaged(design, residuals / unit, variances, samples.are_ordinary)
        left = np.abs(residuals / unit - design @ coef) / np.sqrt(variances)
        variances *= (left / (_OUTLYING * max(MAD_TO_SD * np.median(left), 1))).clip(1) ** 2
        has_part, coef = _averaged(design, residuals / unit, variances, samples.are_ordinary)
        parts = tuple(itertools.compress(PARTS, has_part))
        if not parts:
            return cls()
        weights = unit * coef[2:] if "spectrum" in parts else None
        return cls(parts, float(1 + coef[1]), float(unit * coef[0] - coef[1] * centre), weights)

    def applied(self, predicted: Floats, features: Floats) -> Floats:
        corrected = self.slope * predicted + self.intercept
        return corrected if self.weights is None else corrected + features @ self.weights


def _atypicality(features: Floats) -> Floats:
    squares = np.vecdot(features, features)
    return (
        np.asarray((squares / np.median(squares)).clip(*_ATYPICALITY)) if np.median(squares) else squares + 1
    )


@functools.cache
def _priors(are_ordinary: bool) -> tuple[Floats, Floats]:
    """Every combination of the four SDs (combination, SD), and the logarithm of its probability."""
    spectrum = _SPECTRUM_IF_ORDINARY if are_ordinary else _SPECTRUM
    combinations = np.array([*itertools.product(*(sds.items() for sds in (_BIAS, _SLOPE, spectrum, _NOISE)))])
    return combinations[:, :, 0], np.log(combinations[:, :, 1]).sum(axis=1)


def _averaged(
    design: Floats, residuals: Floats, variances: Floats, are_ordinary: bool
) -> tuple[Mask, Floats]:
    """Which of the `PARTS` the evidence supports, and the posterior mean of the coefficients."""
    sds, log_prior = _priors(are_ordinary)
    bias, slope, spectrum, noise = sds.T
    x, y = design / np.sqrt(variances)[:, None], residuals / np.sqrt(variances)
    coef, misfit, log_determinant = _ridge_fits(x, y, np.column_stack([bias, slope / noise]), spectrum)
    log_posterior = log_prior - len(y) * np.log(noise) - (misfit / noise**2 + log_determinant) / 2

    def probabilities(among: Mask) -> Floats:
        weights = np.exp(np.where(among, log_posterior - log_posterior[among].max(), -np.inf))
        return np.asarray(weights / weights.sum())

    uses = (sds[:, :3] > 0) & [True, True, x.shape[1] > 2]
    posterior = probabilities(np.ones(len(sds), dtype=bool))
    has_part = posterior @ uses > _MIN_PROBABILITY
    if are_ordinary and posterior @ ~uses.any(axis=1) > _UNCHANGED:
        has_part[:] = False
    return has_part, probabilities(uses @ ~has_part == 0) @ coef


def _ridge_fits(x: Floats, y: Floats, line_sds: Floats, feature_sd: Floats) -> tuple[Floats, Floats, Floats]:
    """For each prior: the coefficients, their penalised sum of squares, and the log determinant.

    The first two columns of `x` have the prior SDs `line_sds` (prior, 2), and the others `feature_sd`
    (prior). The others are rotated to be orthogonal and then eliminated, which leaves two equations.
    """
    line = x[:, :2]
    squares, rotation = np.linalg.eigh(x[:, 2:].T @ x[:, 2:])
    features = x[:, 2:] @ rotation
    precision = 1 + feature_sd[:, None] ** 2 * squares.clip(0)
    shrinkage = feature_sd[:, None] ** 2 / precision
    known = np.column_stack([line, y])
    overlap = features.T @ known
    left = line.T @ known - np.tensordot(shrinkage, overlap[:, :2, None] * overlap[:, None], 1)
    line_precision = np.eye(2) + line_sds[:, :, None] * left[:, :, :2] * line_sds[:, None]
    standard = np.linalg.solve(line_precision, (line_sds * left[:, :, 2])[:, :, None])[:, :, 0]
    line_coef = line_sds * standard
    unexplained = overlap[:, 2] - line_coef @ overlap[:, :2].T
    coef = np.hstack([line_coef, (shrinkage * unexplained) @ rotation.T])
    residuals = y - coef @ x.T
    penalty = np.vecdot(standard, standard) + np.vecdot(shrinkage / precision, unexplained**2)
    log_determinant = np.linalg.slogdet(line_precision)[1] + np.log(precision).sum(axis=1)
    return coef, np.vecdot(residuals, residuals) + penalty, log_determinant


def held_out_corrections(samples: Samples) -> list[Correction]:
    """For each sample, the correction that is chosen and estimated from the other samples."""
    folds = np.arange(len(samples)) % _MAX_FOLDS
    of_folds = [Correction.of(samples.rows(folds != fold)) for fold in np.unique(folds)]
    return [of_folds[fold] for fold in folds]
