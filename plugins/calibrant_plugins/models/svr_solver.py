"""The dual problem of support vector regression, solved by a primal-dual interior point method.

Spectra need large costs, for which libsvm stops far from the solution, at a point that depends on rounding.
The predictor-corrector method of Mehrotra (1992) takes about a dozen steps at any cost.
"""

import numpy as np

import calibrant as cb

_SIGNS = np.array([[1.0], [-1.0]])  # of a row's two coefficients, for errors on either side of the margin
_MAX_STEPS = 60
_STEP_SHARE = 0.995  # of the distance to the nearest bound
_JITTER = 1e-13  # for each row; it keeps the kernel matrix positive definite despite rounding


def solve(
    kernel: cb.Floats, y: cb.Floats, cost: float, margin: float, tolerance: float
) -> tuple[cb.Floats, float]:
    """Find the dual coefficients and the intercept.

    Args:
        kernel: the kernel matrix, with a diagonal of 1.
        y: the target, with a mean of 0 and an SD of about 1.
        cost: the upper bound of each coefficient.
        margin: the largest error that has no cost.
        tolerance: the duality gap at which to stop, as a share of the objective.
    """
    from scipy.linalg import lapack

    n = len(y)
    # The distance of each coefficient from its bounds, and the multiplier of each bound: (bound, sign, row).
    slack = np.full((2, 2, n), cost / 2)
    losses = margin - _SIGNS * y
    multiplier = np.array([losses.clip(0), (-losses).clip(0)]) + 1
    intercept = 0.0
    for _ in range(_MAX_STEPS):
        dual = slack[0, 0] - slack[0, 1]
        fitted = kernel @ dual
        gap = np.vdot(slack, multiplier)
        if gap < tolerance * (dual @ fitted / 2 + cost * multiplier[1].sum() + tolerance):
            break
        gradient = _SIGNS * (fitted + intercept - y) + margin
        curvature = np.sum(multiplier / slack, axis=0)
        matrix = kernel.copy()
        matrix.flat[:: n + 1] += 1 / np.sum(1 / curvature, axis=0) + _JITTER * n
        factor = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)[0]

        change, rise, _ = _newton_step(factor, gradient, curvature, slack, multiplier, np.zeros(slack.shape))
        length = _longest_step(slack, multiplier, change, rise)
        centring = (np.vdot(slack + length * change, multiplier + length * rise) / gap) ** 3
        products = centring * gap / slack.size - change * rise
        change, rise, shift = _newton_step(factor, gradient, curvature, slack, multiplier, products)
        length = _STEP_SHARE * _longest_step(slack, multiplier, change, rise)
        slack += length * change
        multiplier += length * rise
        intercept += length * shift
    return slack[0, 0] - slack[0, 1], intercept


def _newton_step(
    factor: cb.Floats,
    gradient: cb.Floats,
    curvature: cb.Floats,
    slack: cb.Floats,
    multiplier: cb.Floats,
    products: cb.Floats,
) -> tuple[cb.Floats, cb.Floats, float]:
    """The changes of the slacks, the multipliers and the intercept that aim at these `products`."""
    from scipy.linalg import lapack

    aimed = products / slack
    pull = aimed[0] - aimed[1] - gradient
    total = curvature[0] + curvature[1]
    right = np.array([(pull[0] * curvature[1] - pull[1] * curvature[0]) / total, np.ones(len(total))])
    free, by_intercept = lapack.dpotrs(factor, right.T)[0].T
    shift = free.sum() / by_intercept.sum()  # the dual coefficients must still sum to 0
    change = (pull[0] + pull[1] + _SIGNS * curvature[::-1] * (free - shift * by_intercept)) / total
    change = np.array([change, -change])
    return change, aimed - multiplier * (1 + change / slack), float(shift)


def _longest_step(slack: cb.Floats, multiplier: cb.Floats, change: cb.Floats, rise: cb.Floats) -> float:
    """The largest share of a step, up to all of it, that keeps the slacks and the multipliers positive."""
    return float(-1 / min((change / slack).min(), (rise / multiplier).min(), -1))
