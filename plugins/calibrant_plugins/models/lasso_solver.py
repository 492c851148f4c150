"""The exact path of the lasso, by the homotopy method of Osborne, Presnell and Turlach (2000), or LARS.

Between two knots, the coefficients and the correlations with the residual are linear in the penalty. Both
lines are calculated anew from a QR decomposition of the active wavelengths, so errors do not accumulate.
"""

import numpy as np

import calibrant as cb
from calibrant.kernels import compiled

_COLLINEAR = 1e-9  # a wavelength cannot enter if the active ones leave less than this share of its length
_STEPS_PER_ROW = 100  # far more than any path takes; rounding could make one go round in a circle


def path(xt: cb.Floats, y: cb.Floats, penalties: cb.Floats) -> cb.Floats:
    """Minimise |error|^2 / 2 + penalty |b|_1 for centred spectra (wavelength, sample) and one target.

    The `penalties` must be descending. The coefficients have the shape (penalty, wavelength).
    """
    (p, n), most = xt.shape, min(xt.shape)
    coef = np.zeros((len(penalties), p))
    q, r = np.zeros((most + 1, n)), np.zeros((most + 1, most + 1))
    _follow(np.ascontiguousarray(xt), np.ascontiguousarray(y), penalties, q, r, coef)
    return coef


@compiled
def _follow(
    xt: cb.Floats, y: cb.Floats, penalties: cb.Floats, q: cb.Floats, r: cb.Floats, coef: cb.Floats
) -> None:
    """The active wavelengths are r @ q, where r is lower triangular and the rows of q are orthonormal."""
    p, n = xt.shape
    active, signs, is_free = np.zeros(len(q), np.intp), np.zeros(len(q)), np.ones(p)
    fitted, shrinkage, residual, direction = np.zeros(len(q)), np.zeros(len(q)), np.zeros(n), np.zeros(n)
    size = done = 0
    penalty = np.inf
    for _ in range(_STEPS_PER_ROW * (n + 10)):
        # The coefficients are fitted - penalty * shrinkage, which leaves residual + penalty * direction.
        for i in range(n):
            residual[i], direction[i] = y[i], 0.0
        for k in range(size):
            fitted[k] = _dot(q[k], residual, n)
            shrinkage[k] = (signs[k] - _dot(r[k], shrinkage, k)) / r[k, k]
            _add(residual, -fitted[k], q[k], n)
            _add(direction, shrinkage[k], q[k], n)
        for k in range(size - 1, -1, -1):
            fitted[k], shrinkage[k] = fitted[k] / r[k, k], shrinkage[k] / r[k, k]
            _add(fitted, -fitted[k], r[k], k)
            _add(shrinkage, -shrinkage[k], r[k], k)

        knot, entering, leaving, sign = 0.0, -1, -1, 0.0
        for j in range(p if size < len(q) - 1 else 0):
            at_zero, slope = _dot(xt[j], residual, n), _dot(xt[j], direction, n)
            side = 1.0 if at_zero > 0 else -1.0
            if is_free[j] and 1 - side * slope > 0 and side * at_zero / (1 - side * slope) > knot:
                knot, entering, sign = side * at_zero / (1 - side * slope), j, side
        for k in range(size):
            if signs[k] * shrinkage[k] < 0 and fitted[k] / shrinkage[k] > knot:
                knot, leaving = fitted[k] / shrinkage[k], k
        penalty = min(knot, penalty)
        while done < len(penalties) and penalties[done] >= penalty:
            for k in range(size):
                coef[done, active[k]] = fitted[k] - penalties[done] * shrinkage[k]
            done += 1
        if done == len(penalties):
            return

        if leaving >= 0:
            size -= 1
            _remove(q, r, leaving, size)
            for k in range(leaving, size):
                active[k], signs[k] = active[k + 1], signs[k + 1]
            for j in range(p):
                is_free[j] = 1
            for k in range(size):
                is_free[active[k]] = 0
        else:
            active[size], signs[size], is_free[entering] = entering, sign, 0
            size += _append(q, r, xt[entering], size)
    for later in range(done, len(penalties)):
        for j in range(p):
            coef[later, j] = coef[done - 1, j]


@compiled
def _append(q: cb.Floats, r: cb.Floats, x: cb.Floats, size: int) -> bool:
    """Add a row to the decomposition by Gram-Schmidt, applied twice, unless it is collinear."""
    n, new = len(x), q[size]
    for i in range(n):
        new[i] = x[i]
    for repeat in range(2):
        for k in range(size):
            share = _dot(q[k], new, n)
            r[size, k] = repeat * r[size, k] + share
            _add(new, -share, q[k], n)
    length = r[size, size] = np.sqrt(_dot(new, new, n))
    if length <= _COLLINEAR * np.sqrt(_dot(x, x, n)):
        return False
    for i in range(n):
        new[i] /= length
    return True


@compiled
def _remove(q: cb.Floats, r: cb.Floats, row: int, size: int) -> None:
    """Take a row out of the decomposition, which leaves `size`. Givens rotations restore the triangle."""
    for k in range(row, size):
        for column in range(k + 2):
            r[k, column] = r[k + 1, column]
    for k in range(row, size):
        length = np.hypot(r[k, k], r[k, k + 1])
        cos, sin = r[k, k] / length, r[k, k + 1] / length
        for i in range(k, size):
            r[i, k], r[i, k + 1] = cos * r[i, k] + sin * r[i, k + 1], cos * r[i, k + 1] - sin * r[i, k]
        first, second = q[k], q[k + 1]
        for i in range(len(first)):
            first[i], second[i] = cos * first[i] + sin * second[i], cos * second[i] - sin * first[i]


@compiled
def _dot(a: cb.Floats, b: cb.Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@compiled
def _add(to: cb.Floats, factor: float, values: cb.Floats, size: int) -> None:
    for i in range(size):
        to[i] += factor * values[i]
