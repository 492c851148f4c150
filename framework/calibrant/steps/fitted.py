"""What `fit` returns: frozen attrs classes of arrays, numbers and text, which a model file can hold."""

from typing import Any, Protocol, runtime_checkable

import attrs
import numpy as np

from calibrant.base.arrays import Floats, Mask
from calibrant.steps.data import Data


def dims(*names: str) -> dict[str, Any]:
    """Field metadata that puts a value in `model.details`: `attrs.field(metadata=dims("wavelength"))`.

    The dimensions `wavelength`, `sample` and `target` get the data's labels. Any other is numbered from 1,
    unless a field of its own name labels it. A value of None is left out.
    """
    return {"dims": names}


@runtime_checkable
class Transformer(Protocol):
    def transform(self, data: Data) -> Data: ...


@runtime_checkable
class Predictor(Protocol):
    def predict(self, data: Data) -> Floats:
        """An array (sample, target)."""


@runtime_checkable
class Corrector(Protocol):
    def correct(self, outputs: Floats) -> Floats:
        """A model's outputs (sample, target), corrected for the instrument."""


@attrs.frozen(kw_only=True, eq=False)
class Selection:
    """A choice of wavelengths. The larger the magnitude of its `score`, the better a wavelength."""

    selected: Mask = attrs.field(metadata=dims("wavelength"))
    score: Floats = attrs.field(metadata=dims("wavelength"))

    def candidates(self, data: Data) -> Data:
        """The spectra whose columns `selected` and `score` describe."""
        return data

    def transform(self, data: Data) -> Data:
        chosen = self.candidates(data).columns(self.selected)
        return attrs.evolve(chosen, before_selection=data.before_selection or data)


@attrs.frozen(kw_only=True, eq=False)
class LinearModel:
    """prediction = x @ coef + intercept, in the units of the data."""

    coef: Floats = attrs.field(metadata=dims("wavelength", "target"))
    intercept: Floats = attrs.field(metadata=dims("target"))

    def predict(self, data: Data) -> Floats:
        # Not BLAS, whose last digits would depend on which other spectra are in the batch.
        return np.asarray(np.einsum("ij,kj->ik", data.x, np.ascontiguousarray(self.coef.T)) + self.intercept)
