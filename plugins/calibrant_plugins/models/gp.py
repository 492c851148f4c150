"""Gaussian process regression that learns which preprocessing and which regions of a spectrum matter."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import attrs
import numpy as np
import xarray as xr

import calibrant as cb
from calibrant.catalogue import chain_title
from calibrant.messages import SEMICOLONS, joined
from calibrant_plugins.models.gp_kernel import Kernel, extra_noise, fit_dual, samples_in
from calibrant_plugins.models.gp_likelihood import Likelihood, LogWeights, with_jitter
from calibrant_plugins.models.gp_views import AS_MEASURED, View, label_of, regions_of, usual_views

_TUNING_ROWS = 500
# The normal priors of the logarithms: means and SDs for the three variances, and SDs for the weights.
_VARIANCES, _VARIANCES_SD = np.array([0.0, -3, -4]), np.array([2.0, 4, 4])
_VIEW_SD, _REGION_SD = 2.0, 4.5


@attrs.frozen(kw_only=True, eq=False)
class GPModel:
    """`support` holds calibration spectra, and `dual` the weight of each in a prediction.

    `held_out` has each row's prediction with its group left out, using the kernel that was fitted to all
    rows.
    """

    kernel: Kernel
    support: cb.Floats = attrs.field(metadata=cb.holds("spectra"))
    channel: cb.Ints
    dual: cb.Floats = attrs.field(metadata=cb.holds("reference_values"))
    support_noise: cb.Floats
    y_mean: cb.Floats
    y_sd: cb.Floats
    held_out: cb.Floats
    noise_sd: cb.Floats = attrs.field(metadata=cb.dims("target"))
    relevance: cb.Floats = attrs.field(metadata=cb.dims("wavelength"))
    view: cb.Texts = attrs.field(metadata=cb.dims("view"))
    view_share: cb.Floats = attrs.field(metadata=cb.dims("view"))

    @functools.cached_property
    def _cache(self) -> dict[str, Any]:
        """Arrays that are computed at the first prediction. They are too large to save in the model file."""
        return {}

    def predict(self, data: cb.Data) -> cb.Prediction:
        cache = self._cache
        if not cache:
            support = cb.Data(
                x=self.support, axis=data.axis, channel=self.channel, samples=np.full(len(self.support), "")
            )
            features = self.kernel.features(support)
            covariance = with_jitter(self.kernel.between(features, features) + np.diag(self.support_noise))
            # NumPy is used because importing SciPy would take longer than many predictions.
            root = np.linalg.inv(np.linalg.cholesky(covariance))
            cache |= {"features": features, "root": root}
        values, variances = [], []
        for rows in np.array_split(np.arange(len(data)), len(data) // 1024 + 1):
            features = self.kernel.features(data.rows(rows))
            covariances = self.kernel.between(features, cache["features"])
            values.append(covariances @ self.dual)
            variances.append(
                self.kernel.variances(features) - np.sum((covariances @ cache["root"].T) ** 2, axis=1)
            )
        function_variance = np.concatenate(variances).clip(0)[:, None] * self.y_sd**2
        return cb.Prediction(
            self.y_mean + self.y_sd * np.vstack(values), np.sqrt(function_variance + self.noise_sd**2)
        )


@attrs.frozen(kw_only=True)
class GP(cb.Estimator):
    """Gaussian process regression that weights several preprocessing methods and spectral regions itself.

    Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, chapters 2, 5 and 8. The kernel is
    the sum of a linear and a Matérn kernel. No separate preprocessing or wavelength selection is needed: each
    preprocessed version of the spectra (a view) and each region is weighted by marginal likelihood, using up
    to 500 spectra. Far from the calibration set, only the linear part remains. The model gives its own
    standard deviation (`sd`) for each prediction.

    Attributes:
        views: the preprocessing methods to use in addition to the raw spectra, each a list of steps. The
            default is SNV, and 1st and 2nd derivatives with four window sizes, alone and with SNV before or
            after.
        max_views: the maximum number of preprocessing methods that are kept.
        n_regions: the number of equal regions of the spectrum, each of which gets a weight.
        max_support: the maximum number of spectra stored in the model. Further spectra are projected onto
            these, so that the time grows only linearly with their number.
    """

    name = "gp"
    display_name = cb.Message("Gaussian process")
    is_nonlinear = True
    task = None  # for classification, each class is a column of 0 and 1
    views: tuple[cb.Chain, ...] | None = None
    max_views: cb.Count = 9
    n_regions: Annotated[int, cb.Bounds(1, 64)] = 16
    max_support: Annotated[int, cb.Bounds(10, 10_000)] = 1200

    def fit(self, data: cb.Data, rng: np.random.Generator) -> GPModel:
        y_mean, y_sd = data.y.mean(axis=0), np.where(cb.varying(data.y), data.y.std(axis=0), 1)
        data = attrs.evolve(data, y=(data.y - y_mean) / y_sd)
        if data.batch is not None:  # the samples of a batch share an error, and are held out together
            data = attrs.evolve(data, groups=data.batch)
        n_regions = min(self.n_regions, data.x.shape[1])
        tuning_data = data.rows(_subsample(data, _TUNING_ROWS, rng))
        views, weights = _learn(
            self._views(tuning_data, n_regions, rng), tuning_data, n_regions, self.max_views, rng
        )
        amplitude, noise, shared = np.exp(weights.variances).tolist()
        kernel = Kernel(views=tuple(views), weights=weights.of_blocks, amplitude=amplitude)
        support = _subsample(data, self.max_support, rng)
        if _larger_groups(data) is None:
            shared = 0.0
        dual, errors, row_noise = fit_dual(kernel, data, support, noise, shared)

        # The two kernels count equally, whatever their scale, unless one adds almost nothing to the variance.
        sizes = weights.of_blocks.sum(axis=(1, 2))
        counts = np.array([sizes[0], amplitude * min(sizes[1], 1)])
        shares = np.tensordot(counts / counts.sum() / sizes, weights.of_blocks, 1)
        region = regions_of(data.wavelength, data.wavelength, n_regions)
        return GPModel(
            kernel=kernel,
            support=data.x[support],
            channel=data.channel,
            dual=dual,
            support_noise=row_noise[support],
            y_mean=y_mean,
            y_sd=y_sd,
            held_out=y_mean + y_sd * (data.y + errors),
            noise_sd=y_sd * np.sqrt(noise),
            relevance=(shares.sum(axis=0) / np.bincount(region))[region],
            view=np.array([str(view) for view in views]),
            view_share=shares.sum(axis=1),
        )

    def _views(self, data: cb.Data, n_regions: int, rng: np.random.Generator) -> list[View]:
        if self.views is not None:
            return [
                View.of([], data, n_regions, rng),
                *(View.of(chain, data, n_regions, rng) for chain in self.views),
            ]
        views = []
        for steps in usual_views(data.x.shape[1]):
            with contextlib.suppress(cb.CalibrantError):  # such as a window that is wider than a cropped part
                views.append(View.of(steps, data, n_regions, rng))
        return views

    def _view_titles(self, n_channels: int) -> dict[str, str]:
        """The display name of each view, by the label that it has in the details."""
        titles: dict[str, str] = {AS_MEASURED: cb.Message("Raw spectra")}
        default_views = [cb.Chain(steps) for steps in usual_views(n_channels) if steps]
        for chain in self.views or default_views:
            titles[label_of(chain.steps)] = chain_title(chain.steps, full=True)
        return titles

    def plot(self, details: xr.Dataset) -> Iterator[cb.Figure]:
        titles = self._view_titles(details.sizes["wavelength"])
        shares = zip(details["view"].to_numpy(), details["view_share"].to_numpy(), strict=True)
        used = [
            cb.Message("{view}: {share:.0%}", view=titles.get(label, label), share=share)
            for label, share in sorted(shares, key=lambda pair: -pair[1])
        ]
        relevance = details["relevance"] * details.sizes["wavelength"]
        yield cb.lines(
            relevance,
            cb.Message("Weight of each region"),
            y=cb.Message("Relative weight (mean = 1)"),
            caption=cb.Message(
                "The model weights the preprocessing methods as follows. {views}.",
                views=joined(used, SEMICOLONS),
            ),
        )


def _subsample(data: cb.Data, max_rows: int, rng: np.random.Generator) -> cb.Ints:
    """At most `max_rows` rows, from as many different samples as possible."""
    if len(data) <= max_rows:
        return np.arange(len(data))
    return np.sort(np.lexsort([rng.random(len(data)), _series(data, rng)])[:max_rows])


def _series(data: cb.Data, rng: np.random.Generator) -> cb.Ints:
    """Each row's place among the scans of its sample, in a random order."""
    series = np.zeros(len(data), dtype=np.intp)
    for rows in samples_in(data).members():
        series[rows] = rng.permutation(len(rows))
    return series


def _larger_groups(data: cb.Data) -> cb.Ints | None:
    return data.groups if len(cb.Groups.of(data)) < len(samples_in(data)) else None


def _learn(
    views: Sequence[View], data: cb.Data, n_regions: int, max_views: int, rng: np.random.Generator
) -> tuple[list[View], LogWeights]:
    """Fit the weights of whole views, keep the best views, and then fit the weights of the regions too."""
    spectra = [view.x(data) for view in views]
    count = len(views)
    likelihood = Likelihood.of(data.y, _series(data, rng), _larger_groups(data)).over(spectra)
    even, view_sd = np.full(count, -np.log(count)), np.full(count, _VIEW_SD)
    prior = LogWeights(even, even - 3, np.zeros(1), _VARIANCES)
    # Several length scales are tried. With a long one only, strong curvature would be mistaken for noise.
    starts = [attrs.evolve(prior, curved=even + shift) for shift in (-3, -1, 1)]
    whole = likelihood.best(
        min(starts, key=lambda candidate: likelihood.at(candidate)[0]),
        prior,
        LogWeights(view_sd, view_sd, np.array([3.0]), _VARIANCES_SD),
    )
    linear, curved = whole.of_blocks[:, :, 0]
    best = np.argsort(-(linear / linear.sum() + curved / curved.sum()), kind="stable")[:max_views]

    blocks = [
        spectra[index][:, views[index].region == region] for index in best for region in range(n_regions)
    ]
    likelihood = likelihood.over(blocks)
    start = LogWeights(np.log(linear[best]), np.log(curved[best]), np.zeros(n_regions), whole.variances)
    prior = attrs.evolve(start, variances=_VARIANCES)
    prior_sd = LogWeights(view_sd[best], view_sd[best], np.full(n_regions, _REGION_SD), _VARIANCES_SD)
    weights = likelihood.best(start, prior, prior_sd)
    precision = likelihood.at(weights)[2]
    extra = extra_noise(precision @ data.y, precision.diagonal())
    if extra.any():
        weights = attrs.evolve(likelihood, extra_noise=extra).best(weights, prior, prior_sd)
    return [views[index] for index in best], weights
