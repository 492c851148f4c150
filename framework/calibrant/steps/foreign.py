"""scikit-learn estimators as steps. They exist only in Python: no file can name one."""

from typing import Any

import attrs
import numpy as np

from calibrant.base.arrays import Floats
from calibrant.base.errors import CalibrantError
from calibrant.steps.data import Data
from calibrant.steps.fitted import Selection
from calibrant.steps.kinds import Estimator, Link, Preprocessor, Selector


def is_foreign(spec: object) -> bool:
    return hasattr(spec, "get_params") and hasattr(spec, "fit")


def as_step(estimator: Any) -> Link:
    from sklearn.base import is_classifier, is_regressor

    if isinstance(estimator, type):
        raise CalibrantError(f"give an instance, as in {estimator.__name__}()")
    if is_classifier(estimator):
        return _Classifier(estimator=estimator)
    if is_regressor(estimator):
        return _Regressor(estimator=estimator)
    if hasattr(estimator, "get_support"):
        return _Selector(estimator=estimator)
    if hasattr(estimator, "transform"):
        return _Transformer(estimator=estimator)
    raise CalibrantError(f"{type(estimator).__name__} is no regressor, classifier, selector or transformer")


@attrs.frozen(kw_only=True)
class _Foreign(Link):
    why_unsavable = "a scikit-learn estimator needs pickle, which a model file never holds"
    estimator: Any

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"sklearn_{type(self.estimator).__name__}"

    def to_plain(self) -> Any:
        return {self.name: {"estimator": " ".join(repr(self.estimator).split())}}

    def fitted_copy(self, data: Data, rng: np.random.Generator) -> Any:
        from sklearn.base import clone

        copy = clone(self.estimator)
        unseeded = [
            key for key, value in copy.get_params().items() if key.endswith("random_state") and value is None
        ]
        copy.set_params(**{key: int(rng.integers(2**31)) for key in unseeded})
        y = data.y.argmax(axis=1) if data.classes else data.y[:, 0] if len(data.targets) == 1 else data.y
        return copy.fit(data.x.copy(), y.copy() if data.targets else None)


@attrs.frozen
class _Predictor:
    estimator: Any
    n_classes: int

    def predict(self, data: Data) -> Floats:
        if not self.n_classes:
            return np.asarray(self.estimator.predict(data.x.copy()), dtype=float).reshape(len(data), -1)
        # Its own decision stands, which for an SVC is not always the most probable class.
        scores = np.eye(self.n_classes)[self.estimator.predict(data.x.copy())]
        if hasattr(self.estimator, "predict_proba"):
            chances = np.zeros(scores.shape)
            chances[:, self.estimator.classes_] = self.estimator.predict_proba(data.x.copy())
            agrees = chances.argmax(axis=1) == scores.argmax(axis=1)
            scores[agrees] = chances[agrees]
        return np.asarray(scores)


@attrs.frozen(kw_only=True)
class _Regressor(_Foreign, Estimator):
    def fit(self, data: Data, rng: np.random.Generator) -> _Predictor:
        return _Predictor(self.fitted_copy(data, rng), len(data.classes))


@attrs.frozen(kw_only=True)
class _Classifier(_Regressor):
    task = "classification"


@attrs.frozen(kw_only=True)
class _Selector(_Foreign, Selector):
    needs_target = False

    def fit(self, data: Data, rng: np.random.Generator) -> Selection:
        kept = self.fitted_copy(data, rng).get_support()
        return Selection(selected=kept, score=kept.astype(float))


@attrs.frozen
class _Transformed:
    estimator: Any

    def transform(self, data: Data) -> Data:
        x = np.asarray(self.estimator.transform(data.x.copy()), dtype=float)
        return data.with_x(x, None if x.shape == data.x.shape else np.arange(1.0, x.shape[1] + 1))


@attrs.frozen(kw_only=True)
class _Transformer(_Foreign, Preprocessor):
    def fit(self, data: Data, rng: np.random.Generator) -> _Transformed:
        return _Transformed(self.fitted_copy(data, rng))
