"""`cb.outliers`: samples worth a second look. Nothing here ever drops one."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import attrs
import numpy as np
import xarray as xr

from calibrant import kernels
from calibrant.base.arrays import Floats, Mask
from calibrant.base.errors import CalibrantError, warn
from calibrant.base.settings import Bounds, Count, Settings, build
from calibrant.data.data import Data
from calibrant.data.reading.files import Readable
from calibrant.data.replicates.finding import Group
from calibrant.data.replicates.odd_scans import odd_scans
from calibrant.data.targets import require_spread, rows_with_targets
from calibrant.fitting.fitted_chain import fit_in_sequence
from calibrant.recipes.recipe import Seed
from calibrant.steps.guards import splits
from calibrant.steps.kinds import Preprocessor, Splitter, Step
from calibrant.workflows.split import as_data

GROSS = 5  # times the distance that three quarters of the spectra stay within


@attrs.frozen(kw_only=True)
class _Screen(Settings):
    steps: tuple[Preprocessor, ...]
    n_components: Count | None
    pls_components: Count | None
    alpha: Annotated[float, Bounds(0, 0.5, exclusive=True)]
    cv: Splitter
    seed: Seed


def outliers(
    spectra: Readable,
    target: str | None = None,
    *,
    steps: Sequence[str | Mapping[str, Any] | Step] = (),
    n_components: int | None = None,
    pls_components: int | None = None,
    alpha: float = 0.01,
    cv: str | Mapping[str, Any] | Splitter | None = None,
    seed: int = 0,
    group: Group = None,
) -> xr.Dataset:
    """Each sample's PCA distances `t2` and `q`, and with a target its Monte Carlo residuals, with limits.

    `suspect` and `reason` sum them up. `steps` preprocess the spectra first; `alpha` is the share of
    ordinary samples that each limit is meant to flag; `cv` makes the splits, by default 500 random ones.
    """
    settings = {
        "steps": steps,
        "n_components": n_components,
        "pls_components": pls_components,
        "alpha": alpha,
    }
    screen = build(_Screen, settings | {"cv": cv or {"monte_carlo": {"n_splits": 500}}, "seed": seed})
    data = as_data(spectra, target, group)
    if data.n_samples < 5:
        raise CalibrantError(
            f"too few samples to tell outliers from the rest: {data.n_samples}, where 5 are needed"
        )
    is_odd = odd_scans(data)
    chain = fit_in_sequence(screen.steps, data.spectra_only(), screen.seed)
    data = chain.transform(data).with_labels_of(data)
    found = _pca_distances(data.x, data.n_samples, screen)
    reasons = {"T2 (Mahalanobis distance)": "t2", "Q residual": "q"}
    if data.classes or len(data.targets) > 1:
        warn("Monte Carlo residuals need one numeric target, so only the spectra were screened.")
    elif data.targets:
        found |= _monte_carlo(data, screen)
        reasons |= {"mean residual": "abs_mean_residual", "residual SD": "residual_sd"}
    gross = gross_outliers(data.x)
    reason = [
        "; ".join(
            ["far from all other spectra"] * int(gross[row])
            + ["far from the other scans of its sample"] * int(is_odd[row])
            + [
                f"{words} {found[key][row]:.3g} > {found[f'{key}_limit']:.3g}"
                for words, key in reasons.items()
                if found[key][row] > found[f"{key}_limit"]
            ]
        )
        for row in range(len(data))
    ]
    found |= {"suspect": np.array(reason) != "", "reason": np.array(reason)}
    variables = {key: ("sample", value) if np.ndim(value) else value for key, value in found.items()}
    variables["eigenvalues"] = ("component", found["eigenvalues"])
    return xr.Dataset(variables, coords={"sample": data.samples})


def _usual_components(pca: "kernels.PCA") -> int:
    return min(pca.explaining(0.99), 10, len(pca.directions) // 3)


def _pca_distances(x: Floats, n_samples: int, screen: _Screen) -> dict[str, Any]:
    pca = kernels.PCA.of(x)
    most = min(pca.rank, n_samples - 1)
    count = min(screen.n_components or min(_usual_components(pca), n_samples // 3), most)
    if not count:
        raise CalibrantError("all spectra are the same")
    if count < (screen.n_components or 0):
        warn(f"n_components was capped at {count}, the rank of the spectra.")
    variances = pca.lengths**2 / (len(x) - 1)
    # The scores are scaled by the SD of the rows, which replicates make smaller than that of the samples.
    by_rows = (1 - 1 / len(x)) / (1 - 1 / n_samples)
    return {
        "t2": (len(x) - 1) * np.sum(pca.directions[:, :count] ** 2, axis=1),
        "q": np.sum(pca.scores[:, count:] ** 2, axis=1),
        "t2_limit": by_rows * _t2_limit(count, n_samples, screen.alpha),
        "q_limit": _jackson_mudholkar(variances[count:], screen.alpha),
        "eigenvalues": variances[:count],
    }


def _t2_limit(n_components: int, n: int, alpha: float) -> float:
    """For a sample that is in the PCA, T2 follows a Beta distribution (Tracy, Young and Mason 1992)."""
    from scipy.special import betaincinv

    highest, spare = (n - 1) ** 2 / n, n - n_components - 1
    # With a component for every sample, all have the highest T2 that there is, but for rounding.
    return float(highest * (betaincinv(n_components / 2, spare / 2, 1 - alpha) if spare else 1 + 1e-9))


def _jackson_mudholkar(variances: Floats, alpha: float) -> float:
    from scipy.special import ndtri

    if not variances.size:
        return 0.0
    first, second, third = (np.sum((variances / variances[0]) ** power) for power in (1, 2, 3))
    h = max(1 - 2 * first * third / (3 * second**2), 0.001)
    base = ndtri(1 - alpha) * h * np.sqrt(2 * second) / first + 1 + second * h * (h - 1) / first**2
    return float(variances[0] * first * base ** (1 / h))


def _monte_carlo(data: Data, screen: _Screen) -> dict[str, Any]:
    """A wrong reference value shifts a sample's held-out residuals, and an odd spectrum scatters them."""
    from scipy.special import ndtri

    rows = rows_with_targets(data)
    known, rng = data.rows(rows), np.random.default_rng(screen.seed)
    require_spread(known, 5)
    problem, parts = kernels.PLSProblem.of(known.x, known.y), list(splits(screen.cv, known, rng))
    count = screen.pls_components or problem.cross_validate(parts, 20).within_one_sigma(
        len(known) / known.n_samples
    )
    held_out, errors = (
        np.concatenate(each) for each in zip(*problem.held_out_errors(parts, count), strict=True)
    )
    held_out, errors = rows[held_out], errors[:, -1, 0]
    with np.errstate(invalid="ignore", divide="ignore"):  # a row that was never held out gets NaN
        times = np.bincount(held_out, minlength=len(data))
        mean = np.bincount(held_out, errors, len(data)) / times
        squares = np.bincount(held_out, (errors - mean[held_out]) ** 2, len(data))
        sd = np.where(times > 1, np.sqrt(squares / (times - 1)), np.nan)
    rounding = 1e-8 * known.y.std()
    logs = np.log(sd[sd > rounding]) if (sd > rounding).any() else np.log([rounding])
    return {
        "abs_mean_residual": np.abs(mean),
        "residual_sd": sd,
        "abs_mean_residual_limit": max(ndtri(1 - screen.alpha / 2) * _robust_sd(mean[times > 0]), rounding),
        "residual_sd_limit": np.exp(
            np.median(logs) + ndtri(1 - screen.alpha) * _robust_sd(logs - np.median(logs))
        ),
        "pls_components": count,
    }


def _robust_sd(deviations: Floats) -> float:
    return float(1.4826 * np.median(np.abs(deviations)))


def gross_outliers(x: Floats) -> Mask:
    """Spectra far beyond the others, by a PCA of the most central ones, which they cannot distort."""
    x = x - np.median(x, axis=0)
    x /= np.abs(x).max() or 1
    central = np.argsort(np.linalg.norm(x, axis=1), kind="stable")[: max(int(0.9 * len(x)), 2)]
    pca = kernels.PCA.of(x[central[:: len(central) // 300 + 1]])
    count = _usual_components(pca)
    scores = (x - pca.mean) @ pca.loadings[:, :count]
    within = np.linalg.norm(scores / pca.lengths[:count], axis=1)
    away = np.linalg.norm(x - pca.mean - scores @ pca.loadings[:, :count].T, axis=1)
    usual = np.quantile([within, away], 0.75, axis=1, method="lower")
    return np.asarray((within > GROSS * usual[0]) | (away > GROSS * usual[1] + 1e-6))
