"""The covariance of a Gaussian process over blocks of a spectrum, and its weights by marginal likelihood.

A block is one region of one view of the spectra. The notation is that of Rasmussen and Williams (2006).
"""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

import calibrant as cb

_MAX_ITERATIONS = 40
_PAIRS_IN_CACHE = 2048  # the products of so many pairs are read from memory once for both kernels


def matern(squared: cb.Floats) -> tuple[cb.Floats, cb.Floats]:
    """The Matérn 3/2 kernel of squared distances, and its derivative with respect to them."""
    distance = np.sqrt(3 * squared.clip(0))
    decay = np.exp(-distance)
    return (1 + distance) * decay, -1.5 * decay


def with_jitter(covariance: cb.Floats) -> cb.Floats:
    """A copy with a slightly larger diagonal, so that it stays positive definite despite rounding."""
    copy = np.array(covariance, order="C")
    copy[np.diag_indices(len(copy))] *= 1 + 1e-11
    return copy


def inverse(covariance: cb.Floats) -> tuple[cb.Floats, float]:
    """The inverse of a covariance matrix, from its lower triangle, and half its log determinant."""
    from scipy.linalg import lapack

    factor, failed = lapack.dpotrf(with_jitter(covariance).T, overwrite_a=True)
    if failed:
        raise cb.CalibrantError(
            "the kernel matrix cannot be inverted. Check the spectra for outliers with `calibrant outliers`",
            code="singular_kernel",
        )
    half_log_determinant = float(np.log(factor.diagonal()).sum())
    upper = lapack.dpotri(factor, overwrite_c=True)[0]
    whole = upper + upper.T
    whole[np.diag_indices(len(whole))] /= 2
    return whole, half_log_determinant


@attrs.frozen(eq=False)
class LogWeights:
    """The logarithms of the hyperparameters. A block's weight is its view's weight times its region's.

    Attributes:
        linear: the weight of each view in the linear kernel.
        curved: the weight of each view in the squared distance of the Matérn kernel.
        regions: the weight of each region in both kernels.
        variances: the variances of the Matérn part, the noise, and the error shared within a group.
    """

    linear: cb.Floats
    curved: cb.Floats
    regions: cb.Floats
    variances: cb.Floats

    @property
    def flat(self) -> cb.Floats:
        return np.concatenate(attrs.astuple(self))

    def like(self, flat: cb.Floats) -> Self:
        return type(self)(*np.split(flat, np.cumsum([len(part) for part in attrs.astuple(self)])[:-1]))

    @property
    def of_blocks(self) -> cb.Floats:
        """(kernel, view, region), with the linear kernel first."""
        return np.asarray(np.exp(np.array([self.linear, self.curved])[:, :, None] + self.regions))


@attrs.frozen(kw_only=True, eq=False)
class Likelihood:
    """The marginal likelihood of the reference values, as a function of the weights.

    Replicate scans have exactly the same reference value, which would suggest that there is no noise. The
    scans are therefore divided into series with one scan of each sample, and the series are treated as
    independent repeats of the experiment.

    Attributes:
        y: (row, target), with a mean of 0 and an SD of 1.
        first: with `second`, each pair of rows of one series, once; a row is also paired with itself.
        same_group: whether the rows of each pair are in one group. All false if every group is a single
            sample.
        share: the number of samples divided by the number of rows.
        extra_noise: the additional noise variance of each row.
        products: (block, pair), the inner products.
    """

    y: cb.Floats
    first: cb.Ints
    second: cb.Ints
    same_group: cb.Mask
    share: float
    extra_noise: cb.Floats
    products: cb.Floats

    @classmethod
    def of(cls, y: cb.Floats, series: cb.Ints, groups: cb.Ints | None) -> Self:
        first, second = np.nonzero(np.tril(series[:, None] == series))
        return cls(
            y=y,
            first=first,
            second=second,
            same_group=np.zeros(len(first), bool) if groups is None else groups[first] == groups[second],
            share=float(np.mean(series == 0)),
            extra_noise=np.zeros(len(y)),
            products=np.empty((0, len(first))),
        )

    def over(self, blocks: Sequence[cb.Floats]) -> Self:
        """For these blocks of spectra: the regions of the first view, then of the second, and so on."""
        products = np.empty((len(blocks), len(self.first)))
        pairs = self.first * len(self.y) + self.second
        for row, x in zip(products, blocks, strict=True):
            row[:] = (x @ x.T).take(pairs)
        return attrs.evolve(self, products=products)

    def best(self, start: LogWeights, prior: LogWeights, prior_sd: LogWeights) -> LogWeights:
        """The most probable weights, given a normal prior on each logarithm."""
        from scipy.optimize import minimize

        mean, sd = prior.flat, prior_sd.flat

        def loss(flat: cb.Floats) -> tuple[float, cb.Floats]:
            value, gradient, _ = self.at(start.like(flat))
            off = (flat - mean) / sd
            return value + float(off @ off) / 2, gradient + off / sd

        options = {"maxiter": _MAX_ITERATIONS, "ftol": 1e-4}
        bounds = [(-16, 12)] * len(mean)
        return start.like(
            minimize(loss, start.flat, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        )

    def at(self, weights: LogWeights) -> tuple[float, cb.Floats, cb.Floats]:
        """The negative log likelihood, its gradient by `weights.flat`, and the inverse of the covariance."""
        n = len(self.y)
        blocks = weights.of_blocks
        first, second = self.first, self.second
        pairs = first * n + second
        diagonal = np.flatnonzero(first == second)
        tiles = [slice(start, start + _PAIRS_IN_CACHE) for start in range(0, len(pairs), _PAIRS_IN_CACHE)]
        linear, inner = np.hstack([blocks.reshape(2, -1) @ self.products[:, tile] for tile in tiles])
        curved, slope = matern(inner[diagonal][first] + inner[diagonal][second] - 2 * inner)
        amplitude, noise, shared = np.exp(weights.variances)
        covariance = np.diag(noise + self.extra_noise)
        covariance.ravel()[pairs] += 1 + linear + amplitude * curved + shared * self.same_group
        precision, half_log_determinant = inverse(covariance)
        alpha = precision @ self.y
        n_targets = self.y.shape[1]
        value = self.share * (np.vdot(self.y, alpha) / 2 + n_targets * half_log_determinant)

        # The gradient with respect to each pair's covariance (equation 5.9). A pair of different rows occurs
        # twice in the matrix.
        by_covariance = self.share * (n_targets * precision - alpha @ alpha.T).take(pairs)
        by_covariance[diagonal] /= 2
        by_distance = by_covariance * amplitude * slope
        by_inner = -2 * by_distance
        by_inner[diagonal] += np.bincount(first, by_distance) + np.bincount(second, by_distance)
        by_kernels = np.array([by_covariance, by_inner])
        by_weights = sum(by_kernels[:, tile] @ self.products[:, tile].T for tile in tiles)
        by_blocks = np.reshape(by_weights, blocks.shape) * blocks
        by_variances = [
            amplitude * (by_covariance @ curved),
            noise * by_covariance[diagonal].sum(),
            shared * by_covariance[self.same_group].sum(),
        ]
        gradient = np.r_[by_blocks.sum(axis=2).ravel(), by_blocks.sum(axis=(0, 1)), by_variances]
        return float(value), gradient, precision
