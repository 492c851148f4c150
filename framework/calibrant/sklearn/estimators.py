"""Chains of steps as scikit-learn estimators."""

import contextlib
from typing import Any, Self

import attrs
import numpy as np
import xarray as xr
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from calibrant.base.arrays import Floats
from calibrant.base.columns import as_labels
from calibrant.base.errors import CalibrantError, unknown
from calibrant.base.messages import Message
from calibrant.base.settings import build
from calibrant.data.spectra import Spectra
from calibrant.data.targets import Task
from calibrant.fitting.candidates import models_in
from calibrant.fitting.choices import OneOf, parse_steps
from calibrant.fitting.fitted_chain import labels_of, makes_features
from calibrant.runs.run import fit
from calibrant.sklearn.inputs import InputError, as_value_errors, labelled, wavelengths_of
from calibrant.steps.kinds import Link, nested_steps


class _Chain(BaseEstimator):  # type: ignore[misc]
    def __init__(self, steps: Any, wavelength: Any, seed: int) -> None:
        self.steps, self.wavelength, self.seed = steps, wavelength, seed

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Each step's parameters appear by its name, as in `pls__n_components`."""
        params: dict[str, Any] = super().get_params(deep=False)
        with contextlib.suppress(CalibrantError):  # invalid steps are refused by `fit`, not here
            for label, step in self._named().items() if deep else ():
                fields = {} if isinstance(step, OneOf) else attrs.asdict(step, recurse=False)
                params |= {f"{label}__{name}": value for name, value in fields.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        nested = {key: params.pop(key) for key in list(params) if "__" in key}
        super().set_params(**params)
        with as_value_errors():
            steps = self._named() if nested else {}
            changes: dict[str, dict[str, Any]] = {label: {} for label in steps}
            for key, value in nested.items():
                label, _, name = key.partition("__")
                if label not in steps:
                    raise unknown(Message("step"), label, steps)
                if attrs.asdict(steps[label], recurse=False).get(name, self) is not value:
                    changes[label][name] = value
            if any(changes.values()):
                self.steps = [
                    build(type(step), attrs.asdict(step, recurse=False) | changes[label])
                    for label, step in steps.items()
                ]
        return self

    def _named(self) -> dict[str, Link]:
        steps = parse_steps(self.steps if isinstance(self.steps, list | tuple) else [self.steps])
        return dict(zip(labels_of(steps), steps, strict=True))

    def _fit(self, given: Any, x: Floats, y: Any, groups: Any, task: Task | None, *, has_model: bool) -> Self:
        labels = wavelengths_of(given)
        self._labels = labels
        self._axis = labels if self.wavelength is None else np.asarray(self.wavelength)
        with as_value_errors():
            steps = list(self._named().values())
            if has_model and not models_in(steps):
                raise CalibrantError(
                    "the last step of a {estimator} must be a model",
                    code="no_model",
                    estimator=type(self).__name__,
                )
            if models_in(steps) and not has_model:
                raise CalibrantError(
                    "the steps of a {estimator} must not include a model",
                    code="unexpected_model",
                    estimator=type(self).__name__,
                )
            named = [step.name for step in nested_steps(tuple(steps)) if step.names_wavelengths]
            if named and self._axis is None:
                raise CalibrantError(
                    "`{step}` refers to wavelengths, but the columns of `X` are not labelled with "
                    "wavelengths. This happens after another step of a pipeline. Call the pipeline's "
                    '`set_output(transform="pandas")`, or give `wavelength` here, or put both steps in one '
                    "Transformer",
                    code="no_wavelengths",
                    step=named[0],
                )
            spectra, names = labelled(x, self._axis, y, groups, given)
            self.model_ = fit(steps, spectra, seed=self.seed, task=task, joint=not has_model, **names)
        return self

    @property
    def _columns_of_input(self) -> Floats:
        """The wavelength of each column of X, or its number."""
        return np.arange(1.0, self.n_features_in_ + 1) if self._axis is None else self._axis

    def _spectra(self, x: Any) -> Spectra:
        check_is_fitted(self)
        values = validate_data(self, x, reset=False, dtype=np.float64)
        labels = wavelengths_of(x)
        expected = self._axis if self._labels is None else self._labels
        if (
            labels is not None
            and expected is not None
            and not np.allclose(labels, expected, rtol=1e-6, atol=0)
        ):
            raise InputError(
                "the columns of `X` must be the wavelengths that the estimator was fitted on, in the same "
                "order",
                code="axes_differ",
            )
        return labelled(values, self._axis, given=x if self._labels is not None else None)[0]


class Transformer(TransformerMixin, _Chain):  # type: ignore[misc]
    """Preprocessing and wavelength selection as a scikit-learn transformer.

    The output columns are sorted by wavelength, in descending order if the input was. After fitting, `model_`
    is a `calibrant.Model`.

    Args:
        steps: one step or a list of steps, as a recipe writes them.
        wavelength: the wavelengths of the columns, if X is not labelled with them.
        seed: the seed of every random choice.
        task: whole numbers in `y` are taken as amounts, unless this is "classification".
    """

    def __init__(
        self, steps: Any = "center", wavelength: Any = None, seed: int = 0, task: Task | None = None
    ) -> None:
        super().__init__(steps, wavelength, seed)
        self.task = task

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        x = validate_data(self, X, dtype=np.float64, ensure_min_samples=1 if y is None else 3)
        return self._fit(X, x, y, groups, self.task, has_model=False)

    def transform(self, X: Any) -> Floats:
        spectra = self._spectra(X)
        with as_value_errors():
            return self.model_.transform(spectra).data.to_numpy()[:, self._direction]

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        chain = self.model_.calibrations[0].chain
        names = as_labels(chain.output_wavelength[self._direction])
        if self._makes_features:
            return np.strings.add("component ", names).astype(object)
        # The number of a column must not pass for a wavelength in the next step.
        return (np.strings.add("column ", names) if self._axis is None else names).astype(object)

    def get_support(self, indices: bool = False) -> Any:
        """Mark the columns of X that the steps keep, as a selector of scikit-learn does.

        Args:
            indices: return their positions, and not a mask.
        """
        check_is_fitted(self)
        if not np.isin(self.model_.selected, self._columns_of_input).all():
            raise InputError(
                "these steps make new wavelengths, so their output is not a selection of the columns of `X`",
                code="not_a_selection",
            )
        is_kept = np.isin(self._columns_of_input, self.model_.selected)
        return np.flatnonzero(is_kept) if indices else is_kept

    @property
    def _makes_features(self) -> bool:
        return any(map(makes_features, self.model_.calibrations[0].chain.steps))

    @property
    def _direction(self) -> slice:
        descends = self._axis is not None and self._axis[0] > self._axis[-1]
        return slice(None, None, -1 if descends and not self._makes_features else 1)


class _Model(_Chain):
    """Steps that end in a model. An attribute that the model does not have raises AttributeError."""

    @property
    def n_components_(self) -> Any:
        """The number of latent variables; a list of them for several targets."""
        check_is_fitted(self)
        counts = [each.chain.lead.stages[-1].fitted.n_components for each in self.model_.calibrations]
        return counts[0] if len(counts) == 1 else counts

    def _linear_form(self) -> tuple[Floats, Floats]:
        """The coefficients (output, column of X) and the intercepts (output,)."""
        check_is_fitted(self)
        try:
            found = self.model_.coefficients()
        except CalibrantError as error:
            raise AttributeError(*error.args) from error
        coef = found["coef"].reindex(wavelength=self._columns_of_input, fill_value=0.0)
        return coef.to_numpy().T, found["intercept"].to_numpy()


class Regressor(RegressorMixin, _Model):  # type: ignore[misc]
    """A scikit-learn regressor from steps that end in a model. It is fitted to each column of `y`.

    `steps`, `wavelength`, `seed` and `model_` are as in `Transformer`.
    """

    def __init__(self, steps: Any = "pls", wavelength: Any = None, seed: int = 0) -> None:
        super().__init__(steps, wavelength, seed)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        x, y = validate_data(
            self, X, y, dtype=np.float64, y_numeric=True, multi_output=True, ensure_min_samples=3
        )
        self._shape = y.shape[1:]
        return self._fit(X, x, y, groups, "regression", has_model=True)

    def predict(self, X: Any) -> Floats:
        spectra = self._spectra(X)
        with as_value_errors():
            return self.model_.predict(spectra)["predicted"].to_numpy().reshape(-1, *self._shape)

    @property
    def coef_(self) -> Floats:
        """The coefficients for the columns of X, if all steps are linear. Several targets get a row each."""
        return self._linear_form()[0].reshape(*self._shape, -1)

    @property
    def intercept_(self) -> Any:
        """What is added to `X @ coef_.T`."""
        return self._linear_form()[1].reshape(self._shape)[()]


class Classifier(ClassifierMixin, _Model):  # type: ignore[misc]
    """A scikit-learn classifier from steps that end in a classification model.

    `steps`, `wavelength`, `seed` and `model_` are as in `Transformer`. A spectrum that the model rejects is
    predicted as "" if the classes are text, and otherwise as -1.
    """

    def __init__(self, steps: Any = "plsda", wavelength: Any = None, seed: int = 0) -> None:
        super().__init__(steps, wavelength, seed)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        x, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=3)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        with as_value_errors():
            steps = nested_steps(tuple(self._named().values()))
            is_class_model = any(getattr(step, "models_each_class", False) for step in steps)
        if len(self.classes_) < 2 and not is_class_model:
            raise InputError("`y` has only one class, but at least two are needed", code="constant_target")
        # A class model refers to its `classes` by name. Any other model gets numbers, so that labels with
        # similar spellings are not merged.
        labels = as_labels(self.classes_ if is_class_model else np.arange(len(self.classes_)))
        self._fit(X, x, labels[numbers], groups, "classification", has_model=True)
        known = self.model_.calibrations[0].classes
        if set(known) != set(labels):
            raise InputError(
                "`y` has class labels that are empty, or that differ only in their spelling",
                code="ambiguous_classes",
            )
        self._columns = [known.index(label) for label in labels]
        return self

    def decision_function(self, X: Any) -> Floats:
        """Each class's score; for two classes, the second's lead over the first."""
        scores = self._decision(self._predictions(X)["score"].to_numpy().T).T
        return scores[:, 0] if len(self.classes_) == 2 else scores

    @property
    def coef_(self) -> Floats:
        """The coefficients of the `decision_function`, if all steps are linear: (n_scores, n_features)."""
        return self._decision(self._linear_form()[0])

    @property
    def intercept_(self) -> Floats:
        """What is added to `X @ coef_.T`."""
        return self._decision(self._linear_form()[1])

    def _decision(self, by_class: Floats) -> Floats:
        """Put the first axis into the order of `classes_`. For two classes, only their difference remains."""
        ordered = by_class[self._columns]
        return np.diff(ordered, axis=0) if len(ordered) == 2 else ordered

    def predict(self, X: Any) -> Any:
        predictions = self._predictions(X)
        best = self.classes_[predictions["score"].to_numpy()[:, self._columns].argmax(axis=1)]
        rejected = predictions["predicted"].to_numpy()[:, 0] == ""
        if not rejected.any():
            return best
        if isinstance(self.classes_[0], str):
            return np.where(rejected, "", best)
        if -1 in self.classes_.tolist():
            raise InputError(
                "-1 marks a rejected spectrum, so it cannot be a class. Use another label in `y`",
                code="reserved_class",
            )
        return np.where(rejected, -1, best.astype(np.int64))

    def _predictions(self, x: Any) -> xr.Dataset:
        spectra = self._spectra(x)
        with as_value_errors():
            return self.model_.predict(spectra)
