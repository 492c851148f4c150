"""Partial least squares for every component count and many folds at once."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Self

import attrs
import numpy as np

from calibrant.arrays import Floats, Ints, Mask, first_minimum
from calibrant.kernels import pls_loops
from calibrant.kernels.scaling import Centred
from calibrant.steps import Split

_BATCH_BYTES = 24 * 2**20


@attrs.frozen(eq=False)
class PLSFit:
    """One model, in the notation of NIPALS, for centred (and scaled) X. `coef` is in original units."""

    coef: Floats
    intercept: Floats
    weights: Floats
    scores: Floats
    loadings: Floats
    y_loadings: Floats

    @property
    def n_components(self) -> int:
        return int(self.scores.shape[1])


@attrs.frozen(eq=False)
class PLSErrors:
    """Held-out errors pooled over folds, (component, target), starting at 0 components: the mean.

    `rank` is the most components that any fold supported, and `count` the number of errors pooled.
    """

    rmse: Floats
    bias: Floats
    count: int
    rank: int

    @property
    def pooled(self) -> Floats:
        """The RMSE over all targets, from 1 component up to the rank."""
        return np.asarray(np.hypot.reduce(self._curves, axis=1) / np.sqrt(self.rmse.shape[1]))

    @property
    def _curves(self) -> Floats:
        return self.rmse[1 : max(self.rank, 1) + 1]

    def up_to(self, n_components: int) -> Floats:
        """`pooled` at exactly this length; past the rank, its last value is repeated."""
        pooled = self.pooled
        return pooled[np.minimum(np.arange(n_components), len(pooled) - 1)]

    def lowest(self) -> int:
        """The number of components with the lowest error."""
        return first_minimum(self.pooled) + 1

    def within_one_sigma(self) -> int:
        """The fewest components whose error is within its standard error of the lowest."""
        pooled = self.pooled
        unit = pooled.max() or 1.0
        variance = (pooled / unit) ** 2 - np.mean((self.bias[1 : len(pooled) + 1] / unit) ** 2, axis=1)
        standard_error = unit * np.sqrt(variance.clip(0) / max(self.count - 1, 1))
        return int(np.argmax(pooled - standard_error <= pooled.min())) + 1


@attrs.frozen(eq=False)
class PLSProblem:
    """X and Y made ready for PLS. Centring, and scaling if asked for, are redone inside every fold."""

    x: Centred
    y: Centred
    scale: bool

    @classmethod
    def of(cls, x: Floats, y: Floats, *, scale: bool = False) -> Self:
        return cls(Centred.of(x, scale=scale), Centred.of(y), scale)

    def columns(self, positions: Ints) -> Self:
        """The same problem on some of the wavelengths."""
        return type(self)(self.x.columns(positions), self.y, self.scale)

    def fit(self, n_components: int) -> PLSFit:
        """One model on all rows, with fewer components if the data supports no more."""
        everything = np.ones((1, self.x.n_rows))
        scores, y_loadings, weights, triangle, rank = self._advance(self.x.t, everything, n_components)
        coef = self._in_units(pls_loops.coefficients(y_loadings, weights, triangle, rank))[0].T
        used = slice(1, rank[0] + 1)
        lengths = np.diag(triangle[0])[used]
        x_unit = 1.0 if self.scale else self.x.unit[0]
        return PLSFit(
            coef=coef,
            intercept=self.y.mean - self.x.mean @ coef,
            weights=weights[0, used].T,
            scores=scores[0, used].T * lengths * x_unit,
            loadings=self.x.t @ scores[0, used].T / lengths,
            y_loadings=y_loadings[0, used].T / lengths / x_unit * self.y.unit[:, None],
        )

    def cross_validate(self, splits: Iterable[Split], max_components: int) -> PLSErrors:
        """The error of every component count up to `max_components`."""
        parts = ((errors, rank) for _, errors, rank in self._held_out(splits, max_components))
        return self._pool(parts)

    def held_out_errors(self, splits: Iterable[Split], n_components: int) -> Iterator[tuple[Ints, Floats]]:
        """Batches of held-out rows, with predicted - reference for each as (row, target)."""
        for test, errors, _ in self._held_out(splits, n_components):
            yield np.nonzero(test)[1], errors[:, -1] * self.y.unit

    def coefficients(self, splits: Iterable[Split], n_components: int) -> Iterator[Floats]:
        """Batches of coefficients (fold, target, wavelength), each fitted on a split's training rows."""
        for xt, rotation, train, _ in self._batches(splits, n_components):
            coef = pls_loops.coefficients(*self._advance(xt, train, n_components)[1:])
            if rotation is not None:
                coef = (coef.reshape(-1, len(xt)) @ rotation.T).reshape(len(coef), -1, len(rotation))
            yield self._in_units(coef)

    def masks(self, splits: Iterable[Split]) -> tuple[Floats, Mask]:
        """Splits as the arrays (fold, sample) that `probe` takes: training weights and test cells."""
        splits = list(splits)
        train = np.zeros((len(splits), self.x.n_rows))
        test = np.zeros(train.shape, dtype=bool)
        for fold, split in enumerate(splits):
            train[fold, split.train] = 1
            test[fold, split.test] = True
        return train, test

    def probe(self, train: Floats, test: Mask, max_components: int) -> tuple[PLSErrors, Floats]:
        """The errors on the `test` cells and the coefficients (wavelength, target) of the last fold.

        One pass gives both, for selectors that try many subsets on the same few folds.
        """
        scores, y_loadings, weights, triangle, rank = self._advance(self.x.t, train, max_components)
        errors = pls_loops.held_out_errors(scores, y_loadings, self.y.t, test)
        coef = pls_loops.coefficients(y_loadings[-1:], weights[-1:], triangle[-1:], rank[-1:])
        return self._pool([(errors, int(rank.max()))]), self._in_units(coef)[0].T

    def _advance(self, xt: Floats, train: Floats, count: int) -> tuple[Floats, Floats, Floats, Floats, Ints]:
        return pls_loops.advance(xt, self.y.t, train, self._possible(count), self.scale, self.x.floor)

    def _possible(self, n_components: int) -> int:
        return max(1, min(n_components, len(self.x.t), self.x.n_rows - 1))

    def _in_units(self, coef: Floats) -> Floats:
        return coef * (self.y.unit[:, None] * self.x.varies / self.x.unit)

    def _held_out(self, splits: Iterable[Split], count: int) -> Iterator[tuple[Mask, Floats, int]]:
        for xt, _, train, test in self._batches(splits, count):
            scores, y_loadings, _, _, rank = self._advance(xt, train, count)
            yield test, pls_loops.held_out_errors(scores, y_loadings, self.y.t, test), int(rank.max())

    def _pool(self, parts: Iterable[tuple[Floats, int]]) -> PLSErrors:
        squares = total = np.zeros(())
        count = rank = 0
        for errors, supported in parts:
            squares = squares + np.einsum("cak,cak->ak", errors, errors)
            total = total + errors.sum(axis=0)
            count, rank = count + len(errors), max(rank, supported)
        return PLSErrors(np.sqrt(squares / count) * self.y.unit, total / count * self.y.unit, count, rank)

    def _batches(
        self, splits: Iterable[Split], n_components: int
    ) -> Iterator[tuple[Floats, Floats | None, Floats, Mask]]:
        """Folds in batches that fit a memory budget, with the X to fit them on and its rotation."""
        (p, n), count = self.x.t.shape, self._possible(n_components)
        size = int(np.clip(_BATCH_BYTES // (8 * (count + 4) * (n + p)), 16, 256))
        remaining = iter(splits)
        batch = list(itertools.islice(remaining, size))
        xt, rotation = self.x.t, None
        # Rotating X leaves PLS unchanged, so wide spectra shrink to n x n; worth it for enough folds.
        if not self.scale and p > 1.5 * n and (len(batch) == size or len(batch) * count > 3 * n):
            rotation, triangle = np.linalg.qr(xt)
            xt = np.ascontiguousarray(triangle)
        while batch:
            yield xt, rotation, *self.masks(batch)
            batch = list(itertools.islice(remaining, size))
