"""Ensembles of whole chains: stacking and bagging."""

import attrs
import numpy as np

import calibrant as cb
from calibrant_plugins.splitters import tuning_folds

# The correlations between the members' errors are shrunk, which makes their weights more equal. Classes get
# more shrinkage, because the error of a class score is only a rough guide to the misclassification rate.
_SHRINKAGE = {"regression": 0.5, "classification": 6.0}
# The logarithm of the ratio of two cross-validated errors on n samples has an SD of about `_LOG_SD` / √n. It
# favours members that made many choices by about `_OPTIMISM` / n.
_LOG_SD, _OPTIMISM = 2.0, 6.0
_FEW_SAMPLES = 40  # with more, the weight of the fallback fades
_FEW_BATCHES = 20  # errors on a few batches are a poor guide, so equal weights count as this many batches
_MIN_FALLBACK_WEIGHT = 0.02
_OUTLIER_DISTANCE = 3  # the guard excludes spectra beyond this multiple of the limit for gross outliers
_MAX_OUTLIER_FRACTION = 0.03  # a larger fraction is taken to be a distinct type of sample, and is kept
_BLANK_CONTRAST = 0.01  # a spectrum whose SD is below this fraction of the median SD is a blank scan
# With fewer samples or channels than these, the guard does not look for outliers.
_MIN_SAMPLES = 10
_MIN_CHANNELS = 3


@attrs.frozen(kw_only=True, eq=False)
class Stacked:
    """A fitted stack.

    `error` is each member's out-of-fold RMSE (of the scores, for classes), from which the weights were
    calculated. `ends` has the lowest and highest predictions that the guard allows, if there is a guard.
    """

    members: tuple[cb.FittedChain, ...]
    member: cb.Texts = attrs.field(metadata=cb.dims("member"))
    weight: cb.Floats = attrs.field(metadata=cb.dims("member"))
    error: cb.Floats = attrs.field(metadata=cb.dims("member"))
    ends: cb.Floats | None

    def predict(self, data: cb.Data) -> cb.Prediction:
        used = np.flatnonzero(self.weight)
        mean = cb.Prediction.mean([self.members[index].predict(data) for index in used], self.weight[used])
        return mean if self.ends is None else attrs.evolve(mean, values=mean.values.clip(*self.ends))


@attrs.frozen(kw_only=True)
class Stack(cb.Estimator):
    """Stacking: a weighted mean of several models, with weights from their cross-validated predictions.

    Breiman (1996), Machine Learning 24, 49-64. The weights are non-negative and sum to 1. A member that was
    cross-validated during its own search or tuning reuses those predictions. Any other member is
    cross-validated with `cv`. Members that do not suit the type of target or the number of samples are
    skipped.

    Attributes:
        chains: the members, each a list of steps that ends with a model. The details and plots show the first
            member.
        fallback: a simple chain, such as `[pls]`, which is also a member. Its weight is the probability that
            it is no worse than the others together, and fades beyond 40 samples.
        cv: the cross-validation for members that have no cross-validated predictions of their own.
        guard: exclude a few extreme spectral outliers from fitting, although they still count in every
            validation. Also limit predictions to the calibration range, extended on each side by its own
            width.
    """

    name = "stack"
    display_name = cb.Message("Stacked ensemble")
    task = None
    chains: tuple[cb.Chain, ...]
    fallback: cb.Chain | None = None
    cv: cb.Splitter = tuning_folds(5)
    guard: bool = False

    @property
    def _candidates(self) -> tuple[cb.Chain, ...]:
        return self.chains if self.fallback is None else (*self.chains, self.fallback)

    def check(self) -> None:
        if not self.chains or not all(chain.tasks for chain in self._candidates):
            raise cb.CalibrantError(
                "`chains` needs at least one list of steps, and each list must end with a model such as "
                "`pls`",
                code="no_model",
            )

    def fit(self, data: cb.Data, rng: np.random.Generator) -> Stacked:
        task = data.task
        chains = [chain for chain in self._candidates if task in chain.tasks and _suits(chain, data)]
        data = _without_outliers(data) if self.guard else data
        members, errors, has_fallback = [], [], False
        for chain in chains:
            try:
                member = cb.fit_chain(chain, data, rng)
                errors.append(self._out_of_fold(chain, member, data, rng) - data.y)
                members.append(member)
                has_fallback = chain is self.fallback and len(members) > 1
            except cb.CalibrantError as error:
                # The first member is essential, and the others are optional.
                if not members:
                    raise
                cb.warn(
                    "A member of the ensemble could not be fitted and was skipped: {error}",
                    code="member_failed",
                    error=error,
                )
        if not members:
            raise cb.CalibrantError(
                "no member of the ensemble is suitable for {task} with {n_samples} samples",
                code="no_model_for_task",
                task=cb.Message("classification") if data.classes else cb.Message("regression"),
                n_samples=data.n_samples,
            )
        for warning in members[0].warnings:
            cb.warn(warning)
        residuals = np.array([member_errors.ravel() for member_errors in errors]).T
        weights = _weights(residuals[:, :-1] if has_fallback else residuals, _SHRINKAGE[task])
        if data.batch is not None:
            n_batches = len(np.unique(data.batch))
            weights = (n_batches * weights + _FEW_BATCHES / len(weights)) / (n_batches + _FEW_BATCHES)
        if has_fallback:
            weights = _with_fallback(weights, residuals, data.n_samples)
        return Stacked(
            members=tuple(members),
            member=np.array([str(member) for member in members]),
            weight=weights,
            error=np.sqrt(np.nanmean(residuals**2, axis=0)),
            ends=_prediction_limits(data.y) if self.guard and not data.classes else None,
        )

    def _out_of_fold(
        self, chain: cb.Chain, member: cb.FittedChain, data: cb.Data, rng: np.random.Generator
    ) -> cb.Floats:
        if member.out_of_fold is not None:
            return member.out_of_fold
        held_out = cb.cross_predict(chain, data, self.cv, rng)
        predicted = np.full(data.y.shape, np.nan)
        predicted[held_out.rows] = held_out.prediction.values
        return predicted


def _suits(chain: cb.Chain, data: cb.Data) -> bool:
    last = chain.steps[-1]
    return not isinstance(last, cb.Estimator) or last.suits(data)


def _prediction_limits(y: cb.Floats) -> cb.Floats:
    return np.array([y.min(axis=0) - np.ptp(y, axis=0), y.max(axis=0) + np.ptp(y, axis=0)])


def _weights(residuals: cb.Floats, shrinkage: float) -> cb.Floats:
    """The weights that minimise the squared error, from out-of-fold residuals (row, member) with NaN gaps."""
    from scipy.optimize import nnls

    # Large residuals are scaled down, so that a single outlier cannot determine the weights.
    limit = 2.5 * np.nanquantile(np.abs(residuals), 0.9) or 1.0
    residuals = residuals / np.fmax.reduce(np.abs(residuals), axis=1, keepdims=True, initial=limit)
    # In a large set each member holds out only some rows. The correlations use the rows that all held out.
    shared = residuals[np.isfinite(residuals).all(axis=1)]
    shared /= np.linalg.norm(shared, axis=0) + 1e-300
    correlations = shared.T @ shared
    np.fill_diagonal(correlations, 1 + shrinkage)
    size = np.sqrt(np.nanmean(residuals**2, axis=0)) + 1e-10
    root = size[:, None] * np.linalg.cholesky(correlations)
    weights = nnls(root.T, np.linalg.solve(root, np.ones(len(root))))[0]
    return np.asarray(weights / weights.sum())


def _with_fallback(weights: cb.Floats, residuals: cb.Floats, n_samples: int) -> cb.Floats:
    """Add a weight for the fallback, whose residuals are the last column."""
    from scipy.special import ndtr

    simple, combined = (np.nanmean(errors**2) for errors in (residuals[:, -1], residuals[:, :-1] @ weights))
    gain = np.log((simple + 1e-300) / (combined + 1e-300)) / 2 - _OPTIMISM / n_samples
    share = ndtr(-gain * np.sqrt(n_samples) / _LOG_SD) * min(_FEW_SAMPLES / n_samples, 1)
    share = share if share >= _MIN_FALLBACK_WEIGHT else 0.0
    return np.append((1 - share) * weights, share)


def _without_outliers(data: cb.Data) -> cb.Data:
    from calibrant.samples import grossness

    if data.n_samples < _MIN_SAMPLES or data.x.shape[1] < _MIN_CHANNELS:
        return data
    # A spike is small beside the differences between samples, until a derivative is taken.
    distance = np.maximum(grossness(data.x), grossness(np.diff(data.x, axis=1)))
    contrast = data.x.std(axis=1)
    is_blank = contrast < _BLANK_CONTRAST * np.median(contrast)  # the distance may not reveal a blank scan
    is_outlier = (distance > _OUTLIER_DISTANCE) | is_blank
    rest = data.rows(~is_outlier)
    if (
        not is_outlier.any()
        or is_outlier.sum() > max(2, _MAX_OUTLIER_FRACTION * len(data))
        or rest.absent_classes
    ):
        return data
    cb.warn(
        "Spectra that are extreme outliers were excluded from fitting: {samples}.",
        code="outliers_excluded",
        samples=cb.listing(data.samples[is_outlier]),
    )
    return rest


@attrs.frozen(kw_only=True, eq=False)
class Bag:
    members: tuple[cb.FittedChain, ...]

    def predict(self, data: cb.Data) -> cb.Prediction:
        predictions = [member.predict(data) for member in self.members]
        return attrs.evolve(
            cb.Prediction.mean(predictions),
            sd=np.std([prediction.values for prediction in predictions], axis=0, ddof=1),
        )


@attrs.frozen(kw_only=True)
class Bagging(cb.Estimator):
    """Bagging: the mean and SD of the predictions of models fitted to bootstrap samples.

    Breiman (1996), Machine Learning 24, 123-140. Bagging stabilises a wavelength selection or a neural
    network. A sample is drawn together with all its replicate scans.

    Attributes:
        chain: the steps to fit, ending with a model.
        n_bags: the number of bootstrap samples.
    """

    name = "bagging"
    display_name = cb.Message("Bagged ensemble")
    task = None
    chain: cb.Chain = attrs.Factory(lambda: cb.Chain([{"one_of": ["pls", "plsda"]}]))
    n_bags: cb.Plural = 20

    def check(self) -> None:
        if not self.chain.tasks:
            raise cb.CalibrantError("`chain` must end with a model such as `pls`", code="no_model")

    def fit(self, data: cb.Data, rng: np.random.Generator) -> Bag:
        members = []
        samples = cb.Groups.of(data).members()
        for _ in range(self.n_bags):
            # Copies of a sample stay in one group, so that no inner fold separates them.
            rows = np.concatenate([samples[drawn] for drawn in rng.integers(len(samples), size=len(samples))])
            members.append(cb.fit_chain(self.chain, data.rows(rows), rng))
        return Bag(members=tuple(members))
