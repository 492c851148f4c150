"""The domain of the calibration spectra: principal components, with limits of T² and Q from held-out rows."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from calibrant.base.arrays import Floats, Ints
from calibrant.data.data import Data
from calibrant.data.groups import Groups
from calibrant.data.samples.batches import FEWEST_BATCHES
from calibrant.fitting.chain import Chain
from calibrant.fitting.cross_validation import Plan, run_plans
from calibrant.fitting.fitted_chain import FittedChain, count_preprocessors
from calibrant.fitting.workers import Workers
from calibrant.kernels.pca import PCA, t2_and_q
from calibrant.steps.fitted import Prediction
from calibrant.steps.kinds import Estimator, Link, Split

ALPHA = 0.01  # the share of ordinary spectra that exceeds each outlier limit
MAX_COMPONENTS = 10
_FOLDS = 10
# Distances over this many times the upper quartile are ignored, as one would widen a limit for all spectra.
_GROSS_FACTOR = 20
_FEW_SAMPLES = 3  # limits from n new samples are widened by this over n, as a few samples miss the tail


@attrs.frozen(kw_only=True, eq=False)
class Domain:
    """The principal components of the preprocessed calibration spectra, with their outlier limits.

    Attributes:
        member: the position, among the chain's branches, of the member whose preprocessing this is.
        sd: the SD of the scores on each of the `loadings`.
        held_out: T² and Q of each calibration row when it was held out.
        limits: the limits of T² and Q.
    """

    member: int
    mean: Floats
    loadings: Floats
    sd: Floats
    held_out: Floats
    limits: Floats

    def distances(self, x: Floats) -> Floats:
        return t2_and_q(x, self.mean, self.loadings, self.sd)

    def scores(self, x: Floats) -> Floats:
        return np.asarray((x - self.mean) @ self.loadings)

    def over_limits(self, distances: Floats) -> Floats:
        """T² and Q as multiples of their limits."""
        return np.array(
            [
                values / limit if limit > 0 else np.zeros(len(values))
                for values, limit in zip(distances.T, self.limits, strict=True)
            ]
        ).T

    def with_limits(self, distances: Floats, n_samples: int, alpha: float) -> Self:
        """Set limits that a share `alpha` of ordinary spectra exceeds, from `n_samples` samples."""
        limits = [chi_square_limit(values, n_samples, alpha) for values in distances.T]
        rounding = 1e-12 * np.sum(self.sd**2) + 1e-28 * np.sum(self.mean**2)
        return attrs.evolve(self, limits=np.maximum(limits, [0, rounding]))

    def transferred(self, source: Floats, moved: Floats, n_samples: int, alpha: float) -> Self:
        """Centred on the `moved` standards, with limits that allow for what a transfer adds to T² and Q."""
        difference = moved - source
        n = len(source)
        shift = difference.mean(axis=0)
        unseen = source + (difference - shift) * n / (n - 1)  # as if each were left out of the mean
        added = (self.distances(unseen) - self.distances(source)).clip(0)
        pooled = (self.held_out[:, None] + added).reshape(-1, 2)
        held_out = self.held_out + np.resize(added, self.held_out.shape)
        return attrs.evolve(self, mean=self.mean + shift, held_out=held_out).with_limits(
            pooled, n_samples, alpha
        )

    def moved(self, x: Floats, sample: Ints, alpha: float) -> Self:
        """Centred on new spectra of several samples, with limits that suit them and are no narrower."""
        samples = Groups.by(sample)
        n = len(samples)
        mean = np.average(x, axis=0, weights=1 / samples.sizes[samples.of_row])
        centred = attrs.evolve(self, mean=mean)
        distances = centred.distances(mean + (x - mean) * n / max(n - 1, 1))  # as if left out of the mean
        limits = centred.with_limits(distances, n, alpha).limits * (1 + _FEW_SAMPLES / n)
        usual = np.median(self.held_out, axis=0)
        factors = np.divide(np.median(distances, axis=0), usual, out=np.ones(2), where=usual > 0).clip(1)
        return attrs.evolve(centred, held_out=self.held_out * factors, limits=np.maximum(limits, self.limits))


def seen_by(chain: FittedChain, member: int, preprocessed: Data) -> Data:
    """Spectra that a chain has preprocessed, after the further preprocessing of one of its members."""
    for inner in list(chain.branches())[member]:
        preprocessed = inner.preprocess(preprocessed)
    return preprocessed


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
    """T² and Q as a model's extras, so that they are held out like any prediction."""

    name = "distances"
    n_components: int | None = None

    def fit(self, data: Data, rng: np.random.Generator | None = None) -> _Components:
        n = data.n_samples
        pca = PCA.of(data.x, self.n_components or max(1, min(MAX_COMPONENTS, n // 5, data.x.shape[1] // 2)))
        sd = pca.lengths * np.sqrt(n / max(n - 1, 1) / len(data))  # a sample's scans count as one
        return _Components(pca.mean, pca.loadings, sd, data.y.shape[1])


def chain_domains(chain: FittedChain, validation: Plan, rows: Ints) -> tuple[tuple[Domain, ...], Floats]:
    """Build one domain for each preprocessing among the chain's members, as each one hides other faults.

    The second result is T² and Q as multiples of their limits, for each scan of the plan when it was held
    out. It is NaN for a test scan.
    """
    preprocessings = [
        [step for inner in (chain, *branch) for step in inner.steps[: count_preprocessors(inner.steps)]]
        for branch in chain.branches()
    ]
    members = [
        member
        for member, preprocessing in enumerate(preprocessings)
        if preprocessings.index(preprocessing) == member
    ]
    calibration = validation.data.rows(rows)
    preprocessed = chain.preprocess(calibration)
    folds = [Split(rows[fold.train], rows[fold.test]) for fold in _folds(calibration, validation.seed)]
    domains = []
    n_scans = len(validation.scans[0] if validation.scans else validation.data)
    worst = np.full((n_scans, 2), np.nan)
    for member in members:
        seen = seen_by(chain, member, preprocessed).with_labels_of(calibration)
        alpha = ALPHA / len(members)  # so that several domains flag no more spectra than one would
        plan = attrs.evolve(validation, folds=folds)
        domain, scans, distances = _domain(member, seen, None, preprocessings[member], plan, alpha)
        domains.append(domain)
        worst[scans] = np.fmax(worst[scans], domain.over_limits(distances))
    return tuple(domains), worst


def class_domain(preprocessed: Data, seed: int, alpha: float) -> Domain:
    """The domain of one class. It has more components for its size, to tell similar classes apart."""
    count = max(1, min(MAX_COMPONENTS, preprocessed.n_samples // 3, preprocessed.x.shape[1] // 2))
    plan = Plan(chain=Chain([_Distances()]), data=preprocessed, folds=_folds(preprocessed, seed), seed=seed)
    return _domain(0, preprocessed, count, [], plan, alpha)[0]


def _folds(data: Data, seed: int) -> list[Split]:
    groups = Groups.of(data)
    if data.batch is not None and len(np.unique(data.batch)) >= FEWEST_BATCHES:
        groups = Groups.by(data.batch)
    dealt = groups.dealt(_FOLDS, np.random.default_rng([seed, 2]))
    return [Split(np.flatnonzero(~fold), np.flatnonzero(fold)) for fold in dealt]


def _domain(
    member: int, seen: Data, n_components: int | None, steps: Sequence[Link], plan: Plan, alpha: float
) -> tuple[Domain, Ints, Floats]:
    """Build a domain, and return it with the rows of the held-out scans and their distances.

    T² and Q are far lower for the rows of a PCA than for new ones, so the limits come from the plan's folds.
    """
    found = _Distances(n_components=n_components).fit(seen)
    chain = Chain([*steps, _Distances(n_components=len(found.sd) or None)])
    [outcome] = run_plans([attrs.evolve(plan, chain=chain)], Workers())
    of_rows, of_scans = (
        np.column_stack([*held_out.prediction.extras.values()])
        for held_out in (outcome.held_out, outcome.of_scans)
    )
    domain = Domain(
        member=member,
        mean=found.mean,
        loadings=found.loadings,
        sd=found.sd,
        held_out=of_rows[np.argsort(outcome.held_out.rows)],
        limits=np.zeros(2),
    )
    return domain.with_limits(of_scans, seen.n_samples, alpha), outcome.of_scans.rows, of_scans


def chi_square_limit(values: Floats, n_samples: int, alpha: float) -> float:
    """The upper quantile of a scaled chi-square distribution with the mean and variance of the values."""
    from scipy.special import chdtri

    quartile = np.quantile(values, 0.75, method="lower")
    if not quartile:
        return float(values.max())
    values = values[values <= _GROSS_FACTOR * quartile] / quartile
    variance = values.var() * n_samples / max(n_samples - 1, 1)
    freedom = 2 * values.mean() ** 2 / max(variance, 1e-12)
    return float(quartile * values.mean() * chdtri(freedom, alpha) / freedom)
