"""Cutting folds into batches, each in the basis that makes it cheapest. PLS is the same in all of them."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

import attrs
import numpy as np

from calibrant.base.arrays import Floats, Ints, Mask, mask_of
from calibrant.kernels import pls_loops
from calibrant.kernels.scaling import Centred
from calibrant.steps.kinds import Split

BATCH_BYTES = 12 * 2**20
_FEW_ROWS = 8
_SINGULAR_BATCH = 8  # folds; their scores then stay in the cache
_TRUSTED_SCORE = 1e3  # taking away a row whose unit score is s costs a factor of s^2 in precision

Rotation = Callable[[Floats], Floats]
"""From rows of coordinates to rows on the wavelengths. Cross-validation never needs it, so it is lazy."""


@attrs.frozen(eq=False)
class Batch:
    """Fitted folds, as `pls_loops.advance` returns them, with what is needed to read them.

    `test` marks the cells to score, `rows` says which row each sample is, and `rotation` leads from the
    basis of `weights` back to the wavelengths.
    """

    scores: Floats
    y_loadings: Floats
    weights: Floats
    triangle: Floats
    rank: Ints
    yt: Floats
    test: Mask
    rows: Ints
    rotation: Rotation | None = None

    def errors(self) -> Floats:
        return pls_loops.held_out_errors(self.scores, self.y_loadings, self.yt, self.test)

    def coefficients(self, folds: slice = slice(None), most: int | None = None) -> Floats:
        """(fold, target, wavelength), with at `most` this many components."""
        rank = self.rank[folds] if most is None else self.rank[folds].clip(max=most)
        coef = pls_loops.coefficients(self.y_loadings[folds], self.weights[folds], self.triangle[folds], rank)
        if self.rotation is None:
            return coef
        return self.rotation(coef.reshape(-1, coef.shape[2])).reshape(*coef.shape[:2], -1)


def masks(splits: Sequence[Split], n_rows: int) -> tuple[Floats, Mask]:
    train = np.zeros((len(splits), n_rows))
    test = np.zeros(train.shape, dtype=bool)
    for fold, split in enumerate(splits):
        train[fold][split.train] = 1
        test[fold][split.test] = True
    return train, test


@attrs.frozen(eq=False)
class RowBasis:
    """The rows as they are, or turned to a triangle by the `rotation` of a QR decomposition."""

    xt: Floats
    yt: Floats
    scale: bool
    floor: float
    rotation: Rotation | None = None

    def compressed(self) -> Self:
        from scipy.linalg import lapack

        p, size = len(self.xt), min(self.xt.shape)
        factored, blocks, _ = lapack.dgeqrt(min(32, size), self.xt)
        triangle = np.triu(factored[:size])

        def rotation(rows: Floats) -> Floats:
            padded = np.zeros((len(rows), p))
            padded[:, :size] = rows
            return np.asarray(lapack.dgemqrt(factored[:, :size], blocks, padded.T, overwrite_c=True)[0].T)

        return attrs.evolve(self, xt=np.ascontiguousarray(triangle), rotation=rotation)

    def fit(self, train: Floats, test: Mask, count: int) -> Batch:
        n = train.shape[1]
        fitted = pls_loops.advance(
            np.empty(0), self.xt, self.yt, np.ones(n), train, count, self.scale, self.floor
        )
        return Batch(*fitted, self.yt, test, np.arange(n), self.rotation)


@attrs.frozen(eq=False)
class SingularBasis:
    """X = U S V'. All rows together are then just S, so a fold that lacks a few costs O(rank), not O(np).

    `outside` holds the constant and the targets in coordinates: those of U, then those of what U misses.
    """

    rows: RowBasis
    u: Floats
    s: Floats
    rotation: Rotation
    outside: Floats

    @classmethod
    def of(cls, rows: RowBasis) -> Self:
        from scipy.linalg import svd

        v, s, ut = svd(rows.xt, full_matrices=False, check_finite=False)
        rank = max(np.count_nonzero(s > rows.floor), 1)
        u, others = np.ascontiguousarray(ut[:rank].T), np.vstack([np.ones(ut.shape[1]), rows.yt]).T
        inside = u.T @ others
        outside = np.vstack([inside, np.linalg.qr(others - u @ inside, mode="r")]).T
        directions = functools.cache(lambda: rows.rotation(v.T[:rank]) if rows.rotation else v.T[:rank])
        return cls(rows, u, s[:rank], lambda coordinates: coordinates @ directions(), outside)

    def fit(self, splits: Sequence[Split], count: int) -> Batch:
        n, size = len(self.u), self.outside.shape[1]
        left_out = [np.flatnonzero(~mask_of(split.train, n)) for split in splits]
        rows, fold = (
            np.concatenate(left_out),
            np.repeat(np.arange(len(splits)), [len(each) for each in left_out]),
        )
        is_own = fold == np.arange(len(splits))[:, None]
        train = np.hstack([np.ones((len(splits), size)), -1.0 * is_own])
        test = np.zeros(train.shape, dtype=bool)
        test[:, size:] = is_own & np.array([mask_of(split.test, n)[rows] for split in splits])
        xt = np.hstack([np.zeros((len(self.s), size - len(self.s))), (self.u[rows] * self.s).T])
        yt, ones = (
            np.hstack([self.outside[1:], self.rows.yt[:, rows]]),
            np.r_[self.outside[0], np.ones(len(rows))],
        )
        xt, yt, possible = np.ascontiguousarray(xt), np.ascontiguousarray(yt), min(count, len(self.s))
        fitted = pls_loops.advance(self.s, xt, yt, ones, train, count, False, self.rows.floor)
        batch = Batch(*fitted, yt, test, np.r_[np.full(size, -1), rows], self.rotation)
        # Subtracting a row that dwarfs the rest, or that alone holds a direction, would leave only rounding.
        if batch.rank.min() < possible or np.abs(batch.scores[:, :, size:]).max(initial=0) > _TRUSTED_SCORE:
            return self.rows.fit(*masks(splits, n), count)
        return batch


def batch_size(x: Centred, count: int) -> int:
    return int(np.clip(BATCH_BYTES // (8 * (count + 4) * sum(x.t.shape)), 48, 256))


def is_worth_compressing(rows: RowBasis, n_folds: int, count: int) -> bool:
    p, n = rows.xt.shape
    if p > 1.5 * n:
        return not rows.scale and n_folds * count > 3 * n
    # Nearly square spectra gain only by the zeros of the triangle.
    return not rows.scale and p > max(0.7 * n, 400) and n_folds * count > 8 * p


def fitted_batches(rows: RowBasis, splits: Iterable[Split], count: int, size: int) -> Iterator[Batch]:
    """Fit the folds, at most `size` at a time, so that memory does not grow with their number."""
    (p, n), remaining = rows.xt.shape, iter(splits)
    first = list(itertools.islice(remaining, 300))
    most_left_out = n - min(len(split.train) for split in first)
    n_folds = len(first) if len(first) < 300 else max(500, n // max(most_left_out, 1))
    if is_worth_compressing(rows, n_folds, count):
        rows = rows.compressed()
    remaining, rank = itertools.chain(first, remaining), min(n, p)
    # An SVD costs about as much as 9 rank^2 / n + 1.5 rank components of one fold.
    if (
        not rows.scale
        and n >= 200
        and most_left_out <= _FEW_ROWS
        and n_folds * count > 9 * rank**2 / n + 1.5 * rank
    ):
        singular = SingularBasis.of(rows)
        while some := list(itertools.islice(remaining, _SINGULAR_BATCH)):
            yield singular.fit(some, count)
    while some := list(itertools.islice(remaining, size)):
        yield rows.fit(*masks(some, n), count)
