"""How far a model can be trusted: its interval and its outlier limits, both from held-out rows."""

import hashlib
import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from calibrant.base.arrays import Floats, Ints, Mask, Texts
from calibrant.data.data import Data
from calibrant.data.groups import Groups
from calibrant.data.targets import transformed
from calibrant.fitting.chain import Chain
from calibrant.fitting.cross_validation import Plan, carry_out
from calibrant.fitting.fitted_chain import FittedChain, count_preprocessors
from calibrant.fitting.held_out import HeldOut
from calibrant.fitting.workers import Workers
from calibrant.kernels.pca import PCA, t2_and_q
from calibrant.steps.fitted import Prediction
from calibrant.steps.kinds import Estimator, Split

COVERAGE = 0.95
ALPHA = 0.01  # the share of ordinary spectra past each outlier limit
MAX_COMPONENTS = 10
_FOLDS = 10
_GROSS = 20  # times the upper quartile; one such calibration spectrum would widen a limit for all


@attrs.frozen(kw_only=True, eq=False)
class Domain:
    """The principal components of the preprocessed calibration spectra, and how far off spectra may lie.

    Attributes:
        member: whose preprocessing that is, as a place among the chain's branches.
        sd: that of the scores on each of the `loadings`.
        held_out: T2 and Q of each calibration row, when it was held out.
        limits: those of T2 and Q.
    """

    member: int
    mean: Floats
    loadings: Floats
    sd: Floats
    held_out: Floats
    limits: Floats

    def distances(self, x: Floats) -> Floats:
        return t2_and_q(x, self.mean, self.loadings, self.sd)

    def with_limits(self, distances: Floats, n_samples: int, n_domains: int) -> Self:
        """From distances that rest on this many samples. Several domains flag no more than one would."""
        limits = [_chi_square_limit(values, n_samples, ALPHA / n_domains) for values in distances.T]
        rounding = 1e-12 * np.sum(self.sd**2) + 1e-28 * np.sum(self.mean**2)
        return attrs.evolve(self, limits=np.maximum(limits, [0, rounding]))


@attrs.frozen(kw_only=True, eq=False)
class Limits:
    """Arrays have a column for each numeric target, and none for classes.

    Attributes:
        domains: one for each way in which the chain's members preprocess, as each is blind to other faults.
        residuals: out-of-fold predicted - reference, before any transform of the target is undone.
        half_width: that of the interval, on the same scale.
        fingerprints: of the calibration spectra, by which a validation knows them again.
    """

    domains: tuple[Domain, ...]
    residuals: Floats
    half_width: Floats
    fingerprints: Texts

    @property
    def t2_and_q(self) -> Floats:
        """The limits on whose scale all distances are given."""
        return self.domains[0].limits

    @property
    def held_out(self) -> Floats:
        """T2 and Q of each calibration row, when it was held out."""
        return self._worst([domain.held_out for domain in self.domains])

    def distances(self, chain: FittedChain, preprocessed: Data) -> Floats:
        """T2 and Q of spectra that the chain has preprocessed."""
        return self._worst(
            [each.distances(seen_by(chain, each.member, preprocessed).x) for each in self.domains]
        )

    def is_outlier(self, distances: Floats) -> Mask:
        return np.asarray(~(distances <= self.t2_and_q).all(axis=1))

    def _worst(self, distances: Sequence[Floats]) -> Floats:
        """Of a spectrum's distances in each domain, those nearest their limits."""
        scales = [
            np.divide(self.t2_and_q, each.limits, out=np.ones(2), where=each.limits > 0)
            for each in self.domains
        ]
        return np.asarray(
            np.max([each * scale for each, scale in zip(distances, scales, strict=True)], axis=0)
        )


def seen_by(chain: FittedChain, member: int, preprocessed: Data) -> Data:
    """Spectra that a chain has preprocessed, after the further preprocessing of one of its members."""
    for inner in list(chain.branches())[member]:
        preprocessed = inner.preprocess(preprocessed)
    return preprocessed


def find_limits(chain: FittedChain, validation: Plan, of_scans: HeldOut, calibration: Ints) -> Limits:
    """For a chain that was fitted on the `calibration` rows, from its validation and what that gave.

    A model predicts single scans, so those set its limits even if it was fitted on their means.
    """
    data = of_scans.data
    n_numeric = 0 if data.classes else len(data.targets)
    reference = transformed(data.y[of_scans.rows, :n_numeric], of_scans.target_transform)
    residuals = of_scans.prediction.values[:, :n_numeric] - reference
    seen = [validation.data.rows(calibration)]
    if validation.scans:
        seen.append(data.rows(np.isin(validation.scans[1], calibration)))
    needed = np.isin(data.wavelength, chain.input_wavelength)
    return Limits(
        domains=_domains(chain, validation, calibration),
        residuals=thinned(residuals),
        half_width=conformal_half_width(residuals, of_scans.specimen),
        fingerprints=np.concatenate([fingerprints(each.x[:, needed]) for each in seen]),
    )


def conformal_half_width(residuals: Floats, sample: Ints, n_samples: int | None = None) -> Floats:
    """The error that a new sample's stays within, from held-out residuals and the `sample` of each.

    It is the residual of rank 0.95 (n + 1) among n samples, each of which shares one vote among its scans.
    Under 19 samples there is no such rank, so Student's t extends it.
    """
    from scipy.special import stdtrit

    _, of_row, n_scans = np.unique(sample, return_inverse=True, return_counts=True)
    n_samples, sizes = n_samples or len(n_scans), np.abs(residuals)
    votes = n_samples / len(n_scans) / n_scans[of_row]
    rank = math.ceil(round(COVERAGE * (n_samples + 1), 9))
    half_width = np.empty(sizes.shape[1])
    for column, order in enumerate(np.argsort(sizes, axis=0).T):
        place = np.searchsorted(votes[order].cumsum(), min(rank, n_samples) - 1e-6)
        half_width[column] = sizes[order[place], column]
    if rank <= n_samples:
        return half_width
    rms = np.sqrt(votes @ sizes**2 / n_samples)
    return np.asarray(np.maximum(half_width, stdtrit(max(n_samples - 1, 1), (1 + COVERAGE) / 2) * rms))


@attrs.frozen(eq=False)
class _Components:
    mean: Floats
    loadings: Floats
    sd: Floats
    n_outputs: int

    def predict(self, data: Data) -> Prediction:
        t2, q = t2_and_q(data.x, self.mean, self.loadings, self.sd).T
        return Prediction(np.zeros((len(data), self.n_outputs)), extras={"within": t2, "away": q})


@attrs.frozen(kw_only=True)
class _Distances(Estimator):
    """T2 and Q as a model's extras, so that they are held out like any prediction."""

    name = "distances"
    n_components: int | None = None

    def fit(self, data: Data, rng: np.random.Generator | None = None) -> _Components:
        n = data.n_samples
        pca = PCA.of(data.x, self.n_components or max(1, min(MAX_COMPONENTS, n // 5, data.x.shape[1] // 2)))
        sd = pca.lengths * np.sqrt(n / max(n - 1, 1) / len(data))  # a sample's scans count as one
        return _Components(pca.mean, pca.loadings, sd, data.y.shape[1])


def _domains(chain: FittedChain, validation: Plan, rows: Ints) -> tuple[Domain, ...]:
    """T2 and Q are far lower for the rows of a PCA than for new ones, so the limits come from folds."""
    ways = [
        [step for each in (chain, *branch) for step in each.steps[: count_preprocessors(each.steps)]]
        for branch in chain.branches()
    ]
    members = [member for member, way in enumerate(ways) if ways.index(way) == member]
    calibration = validation.data.rows(rows)
    preprocessed = chain.preprocess(calibration)
    held_out = Groups.of(calibration).dealt(_FOLDS, np.random.default_rng([validation.seed, 2]))
    folds = [Split(rows[~fold], rows[fold]) for fold in held_out]
    domains = []
    for member in members:
        found = _Distances().fit(seen_by(chain, member, preprocessed).with_labels_of(calibration))
        steps = Chain([*ways[member], _Distances(n_components=len(found.sd) or None)])
        [outcome] = carry_out([attrs.evolve(validation, chain=steps, folds=folds)], Workers())
        of_rows, of_scans = (
            np.column_stack([*each.prediction.extras.values()])[np.argsort(each.rows)]
            for each in (outcome.held_out, outcome.of_scans)
        )
        domain = Domain(
            member=member,
            mean=found.mean,
            loadings=found.loadings,
            sd=found.sd,
            held_out=of_rows,
            limits=np.zeros(2),
        )
        domains.append(domain.with_limits(of_scans, calibration.n_samples, len(members)))
    return tuple(domains)


def _chi_square_limit(values: Floats, n_samples: int, alpha: float) -> float:
    """The upper quantile of the scaled chi-square distribution that has their mean and variance."""
    from scipy.special import chdtri

    usual = np.quantile(values, 0.75, method="lower")
    if not usual:
        return float(values.max())
    values = values[values <= _GROSS * usual] / usual
    variance = values.var() * n_samples / max(n_samples - 1, 1)
    freedom = 2 * values.mean() ** 2 / max(variance, 1e-12)
    return float(usual * values.mean() * chdtri(freedom, alpha) / freedom)


def thinned(values: Floats, most: int = 2000) -> Floats:
    """Evenly spaced quantiles of each column, which keep its distribution."""
    count = min(most, len(values))
    return np.sort(values, axis=0)[((np.arange(count) + 0.5) * len(values) / count).astype(np.intp)]


def fingerprints(x: Floats) -> Texts:
    """One for each spectrum. Single precision lets it survive a trip through a spreadsheet."""
    with np.errstate(over="ignore"):
        rounded = (row.astype("<f4") + 0 for row in x)
        return np.array(
            [hashlib.blake2b(row.tobytes(), digest_size=8).hexdigest() for row in rounded], dtype=str
        )
