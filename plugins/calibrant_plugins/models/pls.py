"""Partial least squares."""

import functools
from collections.abc import Iterator, Sequence
from typing import Literal, Self

import attrs
import numpy as np
import xarray as xr

import calibrant as cb
from calibrant import kernels
from calibrant_plugins.models.grids import component_limits
from calibrant_plugins.models.tuning import least_squared_error, rmsecv_by_latent_variables
from calibrant_plugins.splitters import tuning_folds

_F_TEST_ALPHA = 0.25  # the level of Haaland and Thomas (1988)
_MOST_BY_F_TEST = 20  # latent variables; published models rarely have more
_SAMPLES_PER_COMPONENT = 3  # with the F-test; fewer would invite overfitting
_ALWAYS_ALLOWED = 3  # latent variables; a few standards of two or three components need them
# A fit is practically exact if its RMSEC is below both of these shares. The RMSECV alone would not do,
# because one outlier can inflate it.
_EXACT_OF_RMSECV, _EXACT_OF_SD = 0.1, 0.01


def _vip(model: "PLSModel") -> cb.Floats:
    """Each wavelength's squared weights, averaged by the variance of the target that each LV explains."""
    explained = np.sum((model.y_loadings * np.linalg.norm(model.scores, axis=0)) ** 2, axis=0)
    return np.asarray(np.sqrt(len(model.weights) * model.weights**2 @ explained / (explained.sum() or 1)))


@attrs.frozen(kw_only=True, eq=False)
class PLSModel(cb.LinearModel):
    n_components: int = attrs.field(metadata=cb.dims())
    rmsecv: cb.Floats | None = attrs.field(metadata=cb.dims("component", "target"))
    scores: cb.Floats = attrs.field(metadata=cb.dims("sample", "factor") | cb.holds("scores"))
    weights: cb.Floats = attrs.field(metadata=cb.dims("wavelength", "factor"))
    loadings: cb.Floats = attrs.field(metadata=cb.dims("wavelength", "factor") | cb.holds("loadings"))
    y_loadings: cb.Floats = attrs.field(metadata=cb.dims("target", "factor"))
    vip: cb.Floats = attrs.field(metadata=cb.dims("wavelength"), default=attrs.Factory(_vip, takes_self=True))


def _fewest_by_f_test(rmsecv: cb.Floats, n_samples: int) -> int:
    """The fewest latent variables whose PRESS is not significantly larger than the lowest PRESS."""
    from scipy.special import fdtri

    critical_ratio = fdtri(n_samples, n_samples, 1 - _F_TEST_ALPHA)
    return int(np.argmax(rmsecv <= np.sqrt(critical_ratio) * rmsecv.min())) + 1


def _until_exact(fit: "kernels.PLSFit", errors: "kernels.PLSErrors", y: cb.Floats) -> int:
    """The number of latent variables at which the fit becomes practically exact, or else all of them.

    Further ones hardly change the predictions, so a minimum of the RMSECV among them is a matter of chance.
    """
    fitted = np.cumsum(fit.scores[:, None, :] * fit.y_loadings, axis=2)
    centred = y - y.mean(axis=0)
    residuals = centred[:, :, None] - fitted
    rmsec = np.sqrt(np.mean(residuals**2, axis=(0, 1)))
    is_exact = rmsec < np.minimum(
        _EXACT_OF_RMSECV * errors.up_to(fit.n_components), _EXACT_OF_SD * centred.std()
    )
    return int(is_exact.argmax()) + 1 if is_exact.any() else fit.n_components


def warn_if_reduced(parameter: str, requested: int | None, possible: int) -> None:
    if requested and possible < requested:
        cb.warn(
            "`{parameter}` was reduced from {requested} to {limit}, the most that the data support.",
            code="parameter_capped",
            parameter=parameter,
            limit=possible,
            requested=requested,
        )


@attrs.frozen(kw_only=True)
class PLS(cb.Estimator):
    """Partial least squares (PLS) regression.

    Wold, Sjostrom and Eriksson (2001), Chemometrics and Intelligent Laboratory Systems 58, 109-130. The model
    is the same as that of the NIPALS algorithm. Several targets are centred but not scaled.

    Attributes:
        n_components: the number of latent variables. By default it is chosen by cross-validation.
        max_components: the maximum number of latent variables to try. With `f_test` the default is 20, but at
            most a third of the samples. Otherwise it is 20, which is raised for as long as the largest number
            is the best. By default the model has at most half as many as there are spectra, and none is
            added once it fits them almost exactly.
        cv: the cross-validation that chooses the number of latent variables.
        rule: `min` selects the minimum RMSECV. `one_sigma` selects the fewest latent variables within one
            standard error of the minimum. `f_test` selects the fewest that are not significantly worse than
            the minimum, at a level of 0.25; see Haaland and Thomas (1988), Analytical Chemistry 60,
            1193-1202.
        scale: divide each wavelength by its SD.
    """

    name = "pls"
    display_name = "PLS"
    n_components: cb.Count | None = None
    max_components: cb.Count | None = None
    cv: cb.Splitter = tuning_folds()
    rule: Literal["min", "one_sigma", "f_test"] = "min"
    scale: bool = False

    def full_title(self) -> str:
        if self.n_components is None:
            return super().full_title()
        count = cb.Message.plural("{n} LV", "{n} LVs", n=self.n_components)
        return self.title_with([count], described=["n_components"])

    def fit(self, data: cb.Data, rng: np.random.Generator) -> PLSModel:
        problem = kernels.PLSProblem.of(data.x, data.y, scale=self.scale)
        if self.n_components:
            fit, rmsecv = problem.fit(self.n_components), None
            warn_if_reduced("n_components", self.n_components, fit.n_components)
        else:
            errors, fit = self._tune(problem, data, rng)
            rmsecv = errors.rmse[1 : len(errors.pooled) + 1]
        return PLSModel(**attrs.asdict(fit, recurse=False), n_components=fit.n_components, rmsecv=rmsecv)

    def _limits(self, data: cb.Data) -> Iterator[int]:
        """The numbers of latent variables to try up to. The next is used only if the last one is the best."""
        given = self.n_components or self.max_components
        if given or self.rule != "f_test":
            return component_limits(given)
        most = min(data.n_samples // _SAMPLES_PER_COMPONENT, _MOST_BY_F_TEST)
        # It takes one latent variable less than there are classes to separate them all.
        return iter([max(most, len(data.classes) - 1, 1)])

    def _choose(self, errors: "kernels.PLSErrors", data: cb.Data) -> int:
        if self.rule == "min":
            return errors.lowest()
        if self.rule == "f_test":
            return _fewest_by_f_test(errors.pooled, data.n_samples)
        return errors.within_one_sigma(len(data) / data.n_samples)

    def _tune(
        self, problem: "kernels.PLSProblem", data: cb.Data, rng: np.random.Generator
    ) -> tuple["kernels.PLSErrors", "kernels.PLSFit"]:
        choose = functools.partial(self._choose, data=data)
        # The splits may be too many to store, so the generator is reset to give a wider search the same ones.
        start = rng.bit_generator.state
        for limit in self._limits(data):
            rng.bit_generator.state = start
            errors, fit = problem.tune(cb.splits(self.cv, data, rng), limit, choose)
            if choose(errors) < limit:
                break
        if self.max_components:
            warn_if_reduced("max_components", self.max_components, errors.rank)
            return errors, fit
        if fit.n_components == limit < min(data.x.shape[1], _MOST_BY_F_TEST):
            cb.warn(
                "The error was still falling at {n} latent variables, which is the limit for {n_samples} "
                "samples. Add samples, or raise `max_components`.",
                code="component_limit_reached",
                n=limit,
                n_samples=data.n_samples,
            )
        # With more latent variables than half the spectra, even a poor model fits almost exactly.
        most = min(_until_exact(fit, errors, data.y), max(len(data) // 2, len(data.classes), _ALWAYS_ALLOWED))
        if most < fit.n_components:
            fit = problem.fit(choose(attrs.evolve(errors, rank=most)))
        return errors, fit

    @classmethod
    def sweep(
        cls, variants: Sequence[Self], data: cb.Data, splits: Sequence[cb.Split]
    ) -> list[cb.Floats] | None:
        if len({step.scale for step in variants}) > 1 or any(step.rule == "one_sigma" for step in variants):
            return None
        problem = kernels.PLSProblem.of(data.x, data.y, scale=variants[0].scale)
        # One pass up to this number usually serves all variants.
        shared = max(next(step._limits(data)) for step in variants)

        @functools.cache
        def errors_up_to(limit: int) -> cb.Floats:
            batches = problem.held_out_errors(splits, limit)
            return np.concatenate([errors for _, errors in batches]).swapaxes(0, 1)

        swept = []
        for step in variants:
            for limit in step._limits(data):
                errors = errors_up_to(max(limit, shared))
                counts = np.arange(step.n_components or 1, limit + 1).clip(max=len(errors) - 1)
                tried = errors[np.unique(counts)]
                if least_squared_error(tried) + 1 < limit:
                    break
            if step.rule == "f_test":
                rmsecv = np.sqrt(np.mean(tried**2, axis=(1, 2)))
                tried = tried[[_fewest_by_f_test(rmsecv, data.n_samples) - 1]]
            swept.append(tried)
        return swept

    def plot(self, details: xr.Dataset) -> Iterator[cb.Figure]:
        yield from rmsecv_by_latent_variables(details)
        yield from super().plot(details)


@attrs.frozen(kw_only=True)
class PLSDA(PLS):
    """PLS discriminant analysis (PLS-DA).

    PLS is fitted to a column of 0 and 1 for each class, and a spectrum is assigned to the class with the
    highest score. The number of latent variables is chosen by the RMSECV of these scores.
    """

    name = "plsda"
    display_name = "PLS-DA"
    task = "classification"
