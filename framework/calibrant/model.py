"""A fitted model, with labels on what goes in and what comes out."""

import functools
from pathlib import Path

import attrs
import numpy as np
import xarray as xr

from calibrant.arrays import Floats
from calibrant.axis import Axis
from calibrant.chain import Chain, labels_of
from calibrant.columns import find_column
from calibrant.details import details_by_target, details_of
from calibrant.errors import CalibrantError, at, listing
from calibrant.files import PathLike, write_files
from calibrant.modelfile import pack, unpack
from calibrant.reading import Readable, read
from calibrant.spectra import Spectra
from calibrant.targets import data_of


@attrs.frozen(eq=False, repr=False)
class Model:
    """One fitted chain for each target, or one for all of them. `model["fat"]` picks one out."""

    chains: tuple[Chain, ...]

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(name for chain in self.chains for name in chain.targets)

    @property
    def axis(self) -> Axis:
        """The wavelengths that a spectrum must have to be predicted."""
        return self.chains[0].axis

    @property
    def selected(self) -> Floats:
        """The wavelengths that reach the last step, of any target's chain."""
        return np.unique(np.concatenate([chain.selected for chain in self.chains]))

    @functools.cached_property
    def details(self) -> dict[str, xr.Dataset]:
        """What each step learned, by its name; a second savgol is `savgol_2`."""
        return details_of(self.chains[0]) if len(self.chains) == 1 else details_by_target(self.chains)

    @property
    def warnings(self) -> list[str]:
        if len(self.chains) == 1:
            return list(self.chains[0].warnings)
        return [f"{chain.targets[0]}: {remark}" for chain in self.chains for remark in chain.warnings]

    def __getitem__(self, target: str) -> "Model":
        name = find_column(str(target), self.targets)
        return attrs.evolve(self, chains=tuple(chain for chain in self.chains if name in chain.targets))

    def transform(self, spectra: Readable, *, resample: bool = False) -> Spectra:
        """The spectra after the preprocessors and selectors."""
        if len(self.chains) > 1:
            raise CalibrantError(f"each target has its own chain; pick one, as in model[{self.targets[0]!r}]")
        given, [chain] = data_of(read(spectra)), self.chains
        data = chain.transform(chain.accept(given, resample=resample))
        return Spectra.from_arrays(data.x, data.wavelength, data.axis.unit, data.samples, given.properties)

    def predict(self, spectra: Readable, *, resample: bool = False) -> xr.Dataset:
        """`predicted` (sample, target). Spectra on another axis are refused, unless `resample` is set."""
        data = data_of(read(spectra))
        outputs = [chain.outputs(chain.accept(data, resample=resample)) for chain in self.chains]
        parts = [chain.decide(each) for chain, each in zip(self.chains, outputs, strict=True)]
        predictions = xr.Dataset(
            {"predicted": (("sample", "target"), np.hstack(parts))},
            coords={"sample": data.samples, "target": list(self.targets)},
        )
        if len(self.chains) == 1 and (classes := self.chains[0].classes):
            predictions["score"] = xr.DataArray(outputs[0], {"class": list(classes)}, ("sample", "class"))
        return predictions

    def save(self, path: PathLike) -> None:
        write_files({Path(path): pack(self)})

    def __repr__(self) -> str:
        steps = " > ".join(labels_of(self.chains[0].steps))
        return f"<Model for {listing(self.targets)}: {steps}; needs {self.axis}; uses {len(self.selected)}>"


def load(path: PathLike) -> Model:
    """A model that `Model.save` or `calibrant run` wrote."""
    with at(path):
        model: Model = unpack(Model, Path(path))
        return model
