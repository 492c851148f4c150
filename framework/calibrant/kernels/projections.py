"""Successive projections, and least squares on every prefix of the chains that they build."""

from collections.abc import Iterable

import numpy as np

from calibrant.base.arrays import EPS, Floats, Ints, Mask, mask_of
from calibrant.kernels.compiling import compiled
from calibrant.kernels.scaling import Centred
from calibrant.steps.kinds import Split

_BATCH_BYTES = 2 * 2**20


def projection_chains(x: Floats, starts: Ints, length: int, *, scale: bool = False) -> Ints:
    """From each start, keep adding the centred column that is longest orthogonal to those chosen.

    Returns (start, position); -1 fills a chain that ran out of independent columns.
    """
    centred = Centred.of(x, scale=scale)
    xt = centred.t
    if xt.shape[1] > len(xt):  # lengths and angles survive a rotation, and it shortens tall columns
        xt = np.ascontiguousarray(np.transpose(np.linalg.qr(xt.T, mode="r")))
    squares = np.einsum("ij,ij->i", xt, xt)
    # Lengths are updated by subtraction, which leaves an error of this size.
    floor = 256 * EPS * squares + centred.floor**2
    chains = np.full((len(starts), length), -1, dtype=np.intp)
    chains[:, 0] = starts
    size = max(32, _BATCH_BYTES // (8 * (len(xt) + length * xt.shape[1])))
    for first in range(0, len(starts), size):
        _extend(xt, squares, floor, chains[first : first + size])
    return chains


@compiled
def _extend(xt: Floats, squares: Floats, floor: Floats, chains: Ints) -> None:
    (p, n), (n_chains, length) = xt.shape, chains.shape
    basis, newest = np.zeros((n_chains, length, n)), np.zeros((n_chains, n))
    left, overlap = np.empty((n_chains, p)), np.empty((n_chains, p))
    for c in range(n_chains):
        for j in range(p):
            left[c, j] = squares[j]
    for a in range(length - 1):
        for c in range(n_chains):
            if chains[c, a] >= 0:
                _append_unit_vector(basis[c], a, xt[chains[c, a]])
                left[c, chains[c, a]] = 0.0
                for i in range(n):
                    newest[c, i] = basis[c, a, i]
        np.dot(newest, xt.T, overlap)
        for c in range(n_chains):
            if chains[c, a] >= 0:
                for j in range(p):
                    left[c, j] -= overlap[c, j] ** 2
                to_beat = 0.0
                for j in range(p):
                    if left[c, j] > to_beat and left[c, j] > floor[j]:
                        chains[c, a + 1], to_beat = j, left[c, j] * (1 + 1e-12)


@compiled
def _append_unit_vector(basis: Floats, a: int, column: Floats) -> float:
    """Make `basis[a]` the part of `column` orthogonal to the vectors before it; return its length."""
    new = basis[a]
    for i in range(len(new)):
        new[i] = column[i]
    for _ in range(2):
        for b in range(a):
            share = 0.0
            for i in range(len(new)):
                share += new[i] * basis[b, i]
            for i in range(len(new)):
                new[i] -= share * basis[b, i]
    squares = 0.0
    for i in range(len(new)):
        squares += new[i] ** 2
    length = np.sqrt(squares)
    if length > 0:
        for i in range(len(new)):
            new[i] *= 1 / length
    return float(length)


def prefix_press(x: Floats, y: Floats, chains: Ints, splits: Iterable[Split]) -> tuple[Floats, int]:
    """Validate least squares with an intercept on every prefix of every chain of columns.

    Returns the sums of squared held-out errors (chain, prefix length - 1) as shares of the total sum of
    squares of `y`, infinite where a fit is impossible; and the number of rows that were predicted.
    """
    spectra, targets = Centred.of(x), Centred.of(y)
    left_out, tested = [], []
    for split in splits:
        left_out.append(np.flatnonzero(~mask_of(split.train, len(x))))
        tested.append(mask_of(split.test, len(x))[left_out[-1]])
    bounds = np.cumsum([0, *map(len, left_out)])
    is_tested = np.concatenate(tested)
    chains = np.ascontiguousarray(chains)
    press = _press(spectra.t, targets.t, chains, np.concatenate(left_out), is_tested, bounds, spectra.floor)
    return press / (np.sum(targets.t**2) or 1.0), int(is_tested.sum())


@compiled
def _press(
    xt: Floats, yt: Floats, chains: Ints, left_out: Ints, tested: Mask, bounds: Ints, floor: float
) -> Floats:
    n, k, length = xt.shape[1], len(yt), chains.shape[1]
    press = np.full(chains.shape, np.inf)
    basis = np.full((length + 1, n), 1 / np.sqrt(n))
    residual, errors = np.empty((k, n)), np.empty((k, len(left_out)))
    directions, spread = np.empty((length + 1, len(left_out))), np.empty(len(left_out))
    for c in range(len(chains)):
        for j in range(k):
            for i in range(n):
                residual[j, i] = yt[j, i]
        for a in range(length + 1):
            if a > 0 and (
                chains[c, a - 1] < 0 or _append_unit_vector(basis, a, xt[chains[c, a - 1]]) <= floor
            ):
                break
            for j in range(k):
                share = 0.0
                for i in range(n):
                    share += residual[j, i] * basis[a, i]
                for i in range(n):
                    residual[j, i] -= share * basis[a, i]
            if not _leave_out(basis[a], residual, left_out, bounds, a, directions, spread, errors):
                break
            if a > 0:
                total = 0.0
                for j in range(k):
                    for i in range(len(left_out)):
                        total += errors[j, i] ** 2 * tested[i]
                press[c, a - 1] = total
    return press


@compiled
def _leave_out(
    vector: Floats, residual: Floats, rows: Ints, bounds: Ints,
    a: int, directions: Floats, spread: Floats, errors: Floats,
) -> bool:  # fmt: skip
    """Each fold's held-out errors, without refitting: (I - H)^-1 r on its rows, H being the hat matrix.

    That inverse is I plus z z' for each basis vector so far; this adds z number `a` to `directions`.
    For a fold of one row it is a number, kept in `spread`. False if some fold cannot be fitted.
    """
    for fold in range(len(bounds) - 1):
        start, stop = bounds[fold], bounds[fold + 1]
        if stop - start == 1:
            spread[start] = (spread[start] if a else 1.0) - vector[rows[start]] ** 2
            if spread[start] < 1e-10:
                return False
            for j in range(len(residual)):
                errors[j, start] = residual[j, rows[start]] / spread[start]
            continue
        new, remaining = directions[a], 1.0
        for i in range(start, stop):
            new[i] = spread[i] = vector[rows[i]]
        _add_projections(directions[:a], spread, new, start, stop)
        for i in range(start, stop):
            remaining -= new[i] * spread[i]
        if remaining < 1e-10:
            return False
        for i in range(start, stop):
            new[i] /= np.sqrt(remaining)
        for j in range(len(residual)):
            for i in range(start, stop):
                errors[j, i] = spread[i] = residual[j, rows[i]]
            _add_projections(directions[: a + 1], spread, errors[j], start, stop)
    return True


@compiled
def _add_projections(directions: Floats, values: Floats, total: Floats, start: int, stop: int) -> None:
    for b in range(len(directions)):
        share = 0.0
        for i in range(start, stop):
            share += directions[b, i] * values[i]
        for i in range(start, stop):
            total[i] += share * directions[b, i]
