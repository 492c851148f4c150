"""`cb.pca`: the principal component analysis that `explore`, `outliers` and the app share."""

import functools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import xarray as xr

from calibrant import (
    Calibration,
    Chain,
    Data,
    Figure,
    FittedChain,
    Floats,
    Message,
    kernels,
    read,
)
from calibrant.arguments import ChainLike, Group, Readable, checked
from calibrant.kernels import one_thread
from calibrant.plots import chosen_components, colouring, component_with_share, loadings_plot, scores_plot
from calibrant.report import Table, as_notebook_html, as_plain_text
from calibrant.samples import pca_distances, table_of
from calibrant_plugins.explore import plots
from calibrant_plugins.explore.columns import Column
from calibrant_plugins.explore.limit_plot import Limited, limit_plot
from calibrant_plugins.explore.preprocess import fitted_steps, preprocessing_steps
from calibrant_plugins.preprocessors.pca import CountOrShare, leading_components

_LOADINGS_SHOWN = 3
_ALPHA = 0.01  # of the limits in the influence plot


def pca(
    spectra: Readable,
    n_components: float | None = None,
    steps: ChainLike = (),
    *,
    target: str | None = None,
    group: Group = None,
    seed: int = 0,
    **reading: Any,
) -> "PrincipalComponents":
    """Compute the principal components of spectra. The spectra are centred but not scaled.

    Args:
        spectra: the spectra, as for `cb.read`.
        n_components: the number of components, or the share of the variance that they must explain. The
            default is ten components, but at most a third of the samples.
        steps: preprocessing to apply first. End it with `autoscale` to scale the wavelengths.
        target: a column of reference values, for steps that need them.
        group: the column that identifies the scans of one sample, which count once in the limits. By default
            replicate scans are detected automatically. False treats every scan as a sample.
        seed: the seed of all random choices.
        **reading: options of `cb.read`.

    Returns:
        The scores, loadings, explained variance, T² and Q as labelled arrays, and their plots.

    Raises:
        CalibrantError: if a value is missing, all spectra are identical, or the steps include a model.

    Examples:
        >>> components = cb.pca("tecator", 3, steps=["snv"])
        >>> figure = components.plot.scores(color="fat")
    """
    n_components = checked("n_components", n_components, CountOrShare | None)
    links = preprocessing_steps(steps) if steps else ()
    given = read(spectra, **reading)
    data = given.to_data(target)
    needed = Chain(links).needs(data) if links else data
    needed.require_finite()
    data = table_of(given, [needed], group).label(data)
    with one_thread():
        if links:
            chain = fitted_steps(data, links, seed)
        else:
            chain = FittedChain(
                stages=(), output_wavelength=data.wavelength, samples=data.samples, n_outputs=0
            )
        preprocessed = chain.transform(data).with_labels_of(data)
        found = leading_components(preprocessed, n_components)
    return PrincipalComponents(preprocessed, found, Calibration.of(chain, data.spectra_only(), None))


@attrs.frozen(eq=False, repr=False)
class PrincipalComponents:
    """What `cb.pca` returns. The components are numbered from 1, along the dimension `component`.

    The sign of each component is such that its largest loading is positive.

    Attributes:
        data: the spectra after any preprocessing.
    """

    data: Data
    _pca: "kernels.PCA"
    _preprocessing: Calibration | None = None

    @property
    def n_components(self) -> int:
        return self._pca.rank

    @property
    def scores(self) -> xr.DataArray:
        """The scores (sample, component), with the columns of the spectra as coordinates."""
        return self._labelled("scores", self._pca.scores, self.data)

    @property
    def loadings(self) -> xr.DataArray:
        """The loadings (wavelength, component), each of length 1."""
        wavelength = ("wavelength", self.data.wavelength, {"units": self.data.axis.unit})
        coords = {"wavelength": wavelength, "component": self._numbers}
        return xr.DataArray(self._pca.loadings.copy(), coords, ("wavelength", "component"), "loadings")

    @property
    def explained_variance_ratio(self) -> xr.DataArray:
        """Each component's share of the total variance."""
        shares = self._pca.shares_of(self.data.x)
        return xr.DataArray(shares, {"component": self._numbers}, "component", "explained_variance_ratio")

    @property
    def t2(self) -> xr.DataArray:
        """Hotelling's T² of each scan: the sum of its squared scores, each divided by their variance."""
        return self._labelled("t2", self._distances()[:, 0], self.data)

    @property
    def q(self) -> xr.DataArray:
        """The Q residual of each scan: the sum of squares that the components leave unexplained."""
        return self._labelled("q", self._distances()[:, 1], self.data)

    @property
    def plot(self) -> "PCAPlots":
        """The plots, as in `plot.scores(color="fat")`."""
        return PCAPlots(self)

    def transform(self, spectra: Readable) -> xr.DataArray:
        """Project other spectra onto the components, after the same preprocessing.

        Args:
            spectra: the spectra, as for `cb.read`.

        Returns:
            Their scores (sample, component).

        Raises:
            CalibrantError: if their wavelengths or their quantity do not match, or a value is missing.
        """
        assert self._preprocessing
        given = read(spectra).to_data()
        x = self._preprocessing.chain.transform(self._preprocessing.accept(given)).x
        return self._labelled("scores", (x - self._pca.mean) @ self._pca.loadings, given)

    @property
    def _numbers(self) -> Any:
        return np.arange(1, self.n_components + 1)

    def _distances(self) -> Floats:
        sd = self._pca.lengths / np.sqrt(len(self.data) - 1)
        return kernels.t2_and_q(self.data.x, self._pca.mean, self._pca.loadings, sd)

    @functools.cached_property
    def _distances_with_limits(self) -> dict[str, Any]:
        """The limit of Q needs all components, which take longer than the first few."""
        with one_thread():
            return pca_distances(kernels.PCA.of(self.data.x), self.data.n_samples, self.n_components, _ALPHA)

    def _labelled(self, name: str, values: Floats, rows: Data) -> xr.DataArray:
        dims = ("sample", "component")[: values.ndim]
        coords: dict[str, Any] = {column: ("sample", cells) for column, cells in rows.properties.items()}
        coords["sample"] = rows.samples
        if values.ndim > 1:
            coords["component"] = self._numbers
        return xr.DataArray(values, coords, dims, name)

    def _summary(self) -> list[Table]:
        shares = self.explained_variance_ratio.to_numpy()
        rows = [
            [f"PC{number}", f"{share:.2%}", f"{total:.2%}"]
            for number, share, total in zip(self._numbers, shares, shares.cumsum(), strict=True)
        ]
        header = [Message("Component"), Message("Explained variance"), Message("Cumulative")]
        caption = Message("PCA of {n} scans; {axis}", n=len(self.data), axis=self.data.axis)
        return [Table(header, rows, caption)]

    def __repr__(self) -> str:
        return as_plain_text(self._summary()).strip()

    def _repr_html_(self) -> str:
        return as_notebook_html(self._summary())


@attrs.frozen(eq=False, repr=False)
class PCAPlots:
    """The plots of a PCA. Each method gives a plotly figure."""

    _of: PrincipalComponents

    def __call__(self, color: Any = None) -> Figure:
        """The score plot."""
        return self.scores(color)

    def scores(self, color: Any = None, *, components: Sequence[int] | None = None) -> Figure:
        """The scores on two components, by default 1 and 2, coloured by any column or array."""
        data = self._of.data
        numbers = chosen_components(components, self._of.n_components, 2, most=2)
        scores = self._of.scores.sel(component=numbers).to_numpy()
        title, by = Message("PCA scores"), colouring(color, data)
        if by:
            column = Column.of(*by)  # a few words among numbers do not make them classes
            by = column.name, column.labels if column.numbers is None else column.numbers
            title = Message("PCA scores by {column}", column=column.name) if column.name else title
        return scores_plot(scores, self._titles(numbers), data.samples, title, by, n_samples=data.n_samples)

    def loadings(self, *, components: Sequence[int] | None = None) -> Figure:
        """The loadings of some components, by default 1 to 3."""
        numbers = chosen_components(components, self._of.n_components, _LOADINGS_SHOWN)
        loadings = self._of.loadings.sel(component=numbers)
        return loadings_plot(loadings, self._titles(numbers), Message("PCA loadings"))

    def variance(self) -> Figure:
        """The variance that each component explains."""
        return plots.variance_plot(self._of.explained_variance_ratio.to_numpy())

    def influence(self) -> Figure:
        """Q residuals against Hotelling's T², with their theoretical 99% limits."""
        data, n_components = self._of.data, self._of.n_components
        found = self._of._distances_with_limits
        caption = Message(
            "The dashed lines are the theoretical 99% limits, which real spectra often exceed. To test for "
            "outliers, use `cb.outliers`."
        )
        return limit_plot(
            Limited(Message("Hotelling's T²"), found["t2"], found["t2_limit"]),
            Limited(Message("Q residual"), found["q"], found["q_limit"]),
            data.samples,
            plots.influence_title(n_components),
            caption,
        )

    def _titles(self, numbers: Sequence[int]) -> list[str]:
        shares = self._of.explained_variance_ratio.to_numpy()
        return [component_with_share(f"PC{number}", shares[number - 1]) for number in numbers]

    def __repr__(self) -> str:
        return "<plots: scores, loadings, variance, influence>"
