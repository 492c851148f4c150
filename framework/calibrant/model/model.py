"""A fitted model, with labels on what goes in and what comes out."""

import contextlib
import functools
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import xarray as xr

from calibrant.base.arrays import Floats, Mask
from calibrant.base.axis import Axis
from calibrant.base.columns import find_column
from calibrant.base.errors import CalibrantError, at, warn
from calibrant.base.files import PathLike, read_bytes
from calibrant.base.markup import facts_html
from calibrant.base.messages import SEMICOLONS, Message, joined, listing
from calibrant.base.outputs import write_keeping
from calibrant.base.writing import write_files
from calibrant.data.data import Data
from calibrant.data.quantity import Quantity
from calibrant.data.reading.files import Readable, read_resampled
from calibrant.data.spectra import Spectra
from calibrant.data.target_label import TargetLabel
from calibrant.fitting.error_range import rounded
from calibrant.model.calibration import Calibration, joined_columns
from calibrant.model.details import details_by_target, details_of
from calibrant.model.file import MAX_BYTES, model_format, pack, unpack
from calibrant.model.images import is_image, predict_image
from calibrant.model.linear import raw_coefficients
from calibrant.model.provenance import Change, Provenance
from calibrant.model.recognition import copies

_MIN_OUTLIERS_TO_WARN = 3  # `predict` warns if most spectra are outliers, and there are at least this many


@attrs.frozen(eq=False, repr=False)
class Model:
    """A calibration model, with one fitted chain for each target or one for all targets.

    `model["fat"]` gives the model of a single target.
    """

    calibrations: tuple[Calibration, ...]
    provenance: Provenance
    # A model that is derived from this one inherits neither of these fields.
    path: Path | None = attrs.field(default=None, init=False)
    """The file that it was loaded from."""
    _file_sha256: str | None = attrs.field(default=None, init=False)

    @functools.cached_property
    def sha256(self) -> str | None:
        """The hash of its file, or of the file that it would make; None if it cannot be saved."""
        with contextlib.suppress(CalibrantError):
            return self._file_sha256 or hashlib.sha256(pack(self.calibrations, self.provenance)).hexdigest()
        return None

    def changed(self, calibrations: Iterable[Calibration], action: str, words: str) -> "Model":
        """Make a new model with other calibrations, and record the change in its history.

        Args:
            calibrations: the calibrations of the new model.
            action: the kind of change: `transfer`, `adjust` or `recalibrate`.
            words: a description of what was done, and of its result.

        Returns:
            The new model. This model is not modified.
        """
        history = (*self.provenance.history, Change(action=action, words=words, parent_sha256=self.sha256))
        return Model(tuple(calibrations), attrs.evolve(self.provenance, history=history))

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(name for calibration in self.calibrations for name in calibration.targets)

    @property
    def labels(self) -> dict[str, TargetLabel]:
        """The `name` and the `unit` of each target."""
        return {
            name: calibration.label(name) for calibration in self.calibrations for name in calibration.targets
        }

    @property
    def axis(self) -> Axis:
        """The wavelengths that a spectrum must have to be predicted."""
        values = np.unique(
            np.concatenate([calibration.input_axis.values for calibration in self.calibrations])
        )
        return Axis(values, self.calibrations[0].input_axis.unit)

    @property
    def quantity(self) -> Quantity:
        """The quantity of the calibration spectra, such as absorbance. Others are converted or refused."""
        return self.calibrations[0].quantity

    @property
    def has_limits(self) -> bool:
        """Whether predictions have prediction intervals and outlier flags, as with a model from `run`."""
        return self.calibrations[0].limits is not None

    @property
    def selected(self) -> Floats:
        """The wavelengths that reach the last step, of any target's chain."""
        return np.unique(np.concatenate([calibration.chain.selected for calibration in self.calibrations]))

    @functools.cached_property
    def details(self) -> dict[str, xr.Dataset]:
        """What each step learned, by its name; a second savgol is `savgol_2`."""
        return (
            details_of(self.calibrations[0])
            if len(self.calibrations) == 1
            else details_by_target(self.calibrations)
        )

    @property
    def warnings(self) -> list[str]:
        if len(self.calibrations) == 1:
            return list(self.calibrations[0].chain.warnings)
        return [
            Message.of(warning).at(calibration.targets[0])
            for calibration in self.calibrations
            for warning in calibration.chain.warnings
        ]

    def __getitem__(self, target: str) -> "Model":
        name = find_column(str(target), self.targets)
        return attrs.evolve(
            self,
            calibrations=tuple(
                calibration for calibration in self.calibrations if name in calibration.targets
            ),
        )

    def __contains__(self, target: object) -> bool:
        return str(target).strip().casefold() in (name.casefold() for name in self.targets)

    def __iter__(self) -> Iterator[str]:
        return iter(self.targets)

    def transform(self, spectra: Readable, *, resample: bool = False) -> Spectra:
        """Apply the model's preprocessing and wavelength selection to spectra.

        Args:
            spectra: the spectra, or anything that `cb.read` accepts.
            resample: interpolate the spectra if their wavelengths differ from the model's.

        Returns:
            The spectra after the preprocessors and selectors.

        Raises:
            CalibrantError: if each target has its own chain, or the spectra do not suit the model.
        """
        if len(self.calibrations) > 1:
            raise CalibrantError(
                "each target has its own preprocessing. Choose one target, as in `model[{target!r}]`",
                code="ambiguous_target",
                target=self.targets[0],
            )
        given = read_resampled(spectra, resample=resample).to_data()
        [calibration] = self.calibrations
        data = calibration.chain.lead.transform(calibration.accept(given, resample=resample))
        return Spectra.from_arrays(
            data.x,
            data.wavelength,
            data.axis.unit,
            data.samples,
            given.properties,
            quantity=data.quantity.option,
        )

    def predict(
        self,
        spectra: Readable,
        *,
        resample: bool = False,
        saturation: float | None = None,
        jobs: int = 1,
    ) -> xr.Dataset:
        """Predict the targets of spectra, or of the pixels of an image.

        Args:
            spectra: the spectra, or anything that `cb.read` accepts. A DataArray with other dimensions than
                `sample` and `wavelength` is an image.
            resample: interpolate the spectra if their wavelengths differ from the model's. Otherwise such
                spectra are refused.
            saturation: for an image, the detector's limit. By default it is guessed.
            jobs: for an image that is not backed by Dask, the number of threads; -1 means one per core.

        Returns:
            A dataset with `predicted` (sample, target). `status` says whether each prediction can be used,
            and `reason` says why not. A model from `run` adds the 95% prediction interval from `lower` to
            `upper`, the distances `t2` and `q`, and the flags `outlier` and `out_of_range`. A classifier adds
            each class's `score`, and `class_distance`. A model that has its own `sd`, `rejected` rows or
            extras adds those. An image gives maps over its other dimensions, which are lazy if it is backed
            by Dask. Dead and saturated pixels are `masked`.

        Raises:
            CalibrantError: if the wavelengths or the quantity of the spectra do not suit the model, or a
                value is missing.

        Examples:
            >>> model = cb.fit(["snv", "pls"], "tecator", "fat")
            >>> model.predict("tecator")["predicted"]
        """
        if is_image(spectra):
            assert isinstance(spectra, xr.DataArray)
            return predict_image(
                self.calibrations, spectra, resample=resample, saturation=saturation, jobs=jobs
            )
        data = read_resampled(spectra, resample=resample).to_data()
        measured = [
            calibration.measure(calibration.accept(data, resample=resample))
            for calibration in self.calibrations
        ]
        found = joined_columns(self.calibrations, measured)
        variables = {
            # Without `fastpath`, xarray would turn the reasons into plain strings.
            name: xr.Variable(("sample", "class" if name == "score" else "target"), values, fastpath=True)
            for name, values in found.items()
        }
        predictions = xr.Dataset(variables, coords={"sample": data.samples, "target": list(self.targets)})
        if "score" in found:
            is_single = len(self.calibrations) == 1
            predictions.coords["class"] = [
                name if is_single else f"{calibration.targets[0]}_{name}"
                for calibration in self.calibrations
                for name in calibration.classes
            ]
        flagged = found["outlier"].any(axis=1).sum() if self.has_limits else 0
        if flagged >= _MIN_OUTLIERS_TO_WARN and 2 * flagged > len(data):
            warn(
                "{n_outliers} of {n_spectra} spectra are outliers relative to the calibration set, so their "
                "predictions and prediction intervals are unreliable. If they come from another instrument, "
                "see `calibrant transfer`.",
                code="many_outliers",
                n_outliers=flagged,
                n_spectra=len(data),
            )
        return predictions

    def recognise(self, data: Data, *, resample: bool = False) -> Mask:
        """Find the rows that the model was calibrated on.

        Args:
            data: the spectra, as `cb.as_data` gives them.
            resample: interpolate the spectra if their wavelengths differ from the model's.

        Returns:
            True for each row that is a copy of a calibration spectrum of every chain, and for the other scans
            of that row's sample.

        Raises:
            CalibrantError: if the spectra do not suit the model.
        """
        return np.asarray(
            np.all(
                [copies(calibration, data, resample=resample) for calibration in self.calibrations], axis=0
            )
        )

    def coefficients(self) -> xr.Dataset:
        """Express a linear model as regression coefficients for the raw spectra.

        Returns:
            `coef` (wavelength, target) and `intercept` (target,), such that prediction = raw spectrum @ coef
            + intercept. For a classifier, they give the score of each class.

        Raises:
            CalibrantError: if the model, its preprocessing or its target transform is not linear.
        """
        axis = self.axis
        coef, intercept = zip(
            *(raw_coefficients(calibration, axis) for calibration in self.calibrations), strict=True
        )
        return xr.Dataset(
            {
                "coef": (("wavelength", "target"), np.hstack(coef)),
                "intercept": ("target", np.hstack(intercept)),
            },
            coords={
                "wavelength": ("wavelength", axis.values, {"units": axis.unit}),
                "target": [
                    name
                    for calibration in self.calibrations
                    for name in calibration.classes or calibration.targets
                ],
            },
        )

    def save(self, path: PathLike, *, keep_earlier: bool = False) -> None:
        """Write the model to a file.

        Args:
            path: the file, usually with the suffix `.calibrant`.
            keep_earlier: keep a copy of any different file that is replaced, in the folder `earlier`.

        Raises:
            CalibrantError: if a step cannot be saved, or the file cannot be written.
        """
        write = write_keeping if keep_earlier else write_files
        write({Path(path): pack(self.calibrations, self.provenance)})

    def __repr__(self) -> str:
        sizes = f"needs {self.axis}; uses {len(self.selected)}"
        return f"<Model for {listing(self.targets).render()}: {self.calibrations[0].chain}; {sizes}>"

    def _repr_html_(self) -> str:
        facts: list[tuple[str, str]] = [(Message("Wavelength range"), str(self.axis))]
        for calibration in self.calibrations:
            chain = Message.plural(
                "{chain} ({n_samples} samples, {n} wavelength)",
                "{chain} ({n_samples} samples, {n} wavelengths)",
                chain=calibration.chain.title,
                n_samples=calibration.n_samples,
                n=len(calibration.chain.selected),
            )
            for name in calibration.targets:
                facts.append(
                    (
                        calibration.label(name).title,
                        joined([chain, *_in_brief(calibration, name)], SEMICOLONS),
                    )
                )
        limits = Message("yes") if self.has_limits else Message("no (use cb.run to get them)")
        return facts_html(
            Message("Model"), [*facts, (Message("Prediction intervals and outlier flags"), limits)]
        )


def _in_brief(calibration: Calibration, target: str) -> Iterator[str]:
    """The size of a target's model, and its error if it was validated."""
    if count := getattr(calibration.chain.stages[-1].fitted, "n_components", 0):
        yield Message.plural("{n} LV", "{n} LVs", n=count)
    metrics = calibration.metrics.get(target, {})
    if rmsecv := metrics.get("rmsecv"):
        yield joined([calibration.error_name, calibration.label(target).amount(rounded(rmsecv))], " ")
    if accuracy := metrics.get("accuracy_cv"):
        yield joined([Message("Accuracy (CV)"), f"{accuracy:.0%}"], " ")


def load(path: PathLike | Model) -> Model:
    """Load a model that `Model.save` or `calibrant run` wrote.

    Args:
        path: the model file. A model that is already loaded is returned unchanged.

    Returns:
        The model.

    Raises:
        CalibrantError: if the file cannot be read, is damaged, has a newer format, or uses a step that is not
            installed.

    Examples:
        >>> model = cb.load("results/model.calibrant")  # doctest: +SKIP
        >>> model.predict("tecator")  # doctest: +SKIP
    """
    if isinstance(path, Model):
        return path
    with at(path):
        if Path(path, "model.calibrant").is_file():
            raise CalibrantError(
                "this is a folder of results. Give its model file, {file}",
                code="results_folder",
                file=Path(path, "model.calibrant"),
            )
        content = read_bytes(Path(path), MAX_BYTES)
        model = Model(*unpack(content))
    object.__setattr__(model, "path", Path(path))
    object.__setattr__(model, "_file_sha256", hashlib.sha256(content).hexdigest())
    return model


def is_model(given: Any) -> bool:
    """Tell a model from a recipe.

    Args:
        given: a path, or any other object.

    Returns:
        True for a `Model`, a model file, a path with the suffix `.calibrant`, or a folder of results.
    """
    if not isinstance(given, str | Path):
        return isinstance(given, Model)
    path = Path(given)
    is_results_folder = (path / "model.calibrant").is_file() and (path.suffix or len(path.parts) > 1)
    return bool(path.suffix.lower() == ".calibrant" or is_results_folder or model_format(path))
