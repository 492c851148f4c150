"""One target's part of a model: the spectra that it takes, its fitted chain, and its limits."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from calibrant.base.arrays import Floats, Ints, Mask
from calibrant.base.axis import Axis, conform
from calibrant.base.errors import at, warn
from calibrant.base.messages import Message
from calibrant.data.data import Data, Ends, Standards, TargetTransform
from calibrant.data.quantity import Quantity
from calibrant.data.target_label import TargetLabel
from calibrant.data.targets import decided, within
from calibrant.fitting.fitted_chain import FittedChain
from calibrant.model.domains import seen_by
from calibrant.model.limits import Limits, fingerprints
from calibrant.model.status import status_and_reason
from calibrant.steps.fitted import Prediction
from calibrant.steps.guards import correct_step, fit_transfer, map_step, step_rng
from calibrant.steps.kinds import Transfer

COLUMNS = ("predicted", "lower", "upper", "t2", "q", "outlier")

Columns = dict[str, NDArray[Any]]
"""Predictions by name, each (sample, target): the `COLUMNS`, the status, and whatever the model adds."""
Metrics = dict[str, dict[str, float | None]]
"""By target, and then by name."""


@attrs.frozen(eq=False)
class FittedTransfer:
    """A calibration transfer from another instrument, with that instrument's `axis` and its errors.

    Attributes:
        coef: (wavelength, target) for a correction that also depends on the spectrum. The preprocessed
            spectra, as `Calibration.in_domain` gives them, times these are added to the corrected outputs.
    """

    step: Transfer
    fitted: Any
    axis: Axis
    metrics: Metrics
    coef: Floats | None = None

    @classmethod
    def of(cls, step: Transfer, standards: Standards, seed: int) -> Self:
        """Fit a transfer on standards. Its axis is theirs, and it has no metrics yet."""
        return cls(step, fit_transfer(step, standards, step_rng(seed, step.name)), standards.source.axis, {})

    def transform(self, data: Data) -> Data:
        """Map spectra of the other instrument to what the model's own instrument would have measured."""
        return map_step(self.step, self.fitted, data)

    def correct(self, outputs: Floats) -> Floats:
        """The model's outputs for such spectra, corrected."""
        return correct_step(self.step, self.fitted, outputs)


@attrs.frozen(eq=False)
class Measured:
    """Everything that is computed from the spectra themselves. Intervals and flags are derived from it.

    Attributes:
        distances: T² and Q, if the model has limits.
        class_distance: how far each spectrum is from the class that it was given, if the limits check that.
    """

    prediction: Prediction
    distances: Floats | None = None
    class_distance: Floats | None = None

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The rows of one after those of another."""

        def joined(arrays: list[Any]) -> Floats | None:
            return None if arrays[0] is None else np.concatenate(arrays)

        return cls(
            Prediction.stacked([part.prediction for part in parts], parts[0].prediction.values.shape[1]),
            joined([part.distances for part in parts]),
            joined([part.class_distance for part in parts]),
        )


@attrs.frozen(kw_only=True, eq=False)
class Calibration:
    """A fitted chain for one target, or for several together, with everything that is needed to use it.

    Attributes:
        axis: the wavelengths that the chain needs.
        channel: the position of each of those wavelengths in the calibration spectra. A jump marks a gap.
        classes: the class of each of the chain's outputs; empty for numeric targets.
        bounds: the physically possible range of each target, by its name.
        labels: the names and units that the recipe gave to the targets. `label` completes them.
        n_samples: the number of calibration samples. Replicate scans count as one sample.
        ranges: the lowest and the highest reference value (2, target); None for classes.
        check_digits: a check digit of each calibration row's reference values; None in formats 1 and 2.
        sketches: a few weighted sums by which a spectrum is recognised when the `limits` hold no scores for
            it. They cover all calibration spectra if there are no limits, and otherwise the spectra that were
            used for adjustments.
        metrics: its performance statistics, if it was validated.
        limits: its prediction intervals and outlier limits, if it was validated.
        transfers: the calibration transfers to other instruments, in order. The last instrument is in use.
    """

    axis: Axis
    channel: Ints
    quantity: Quantity
    chain: FittedChain
    targets: tuple[str, ...]
    classes: tuple[str, ...]
    target_transform: TargetTransform | None
    bounds: Mapping[str, Ends]
    labels: Mapping[str, TargetLabel] = attrs.Factory(dict)
    n_samples: int
    ranges: Floats | None
    check_digits: Ints | None = None
    sketches: Floats | None = None
    metrics: Metrics = attrs.Factory(dict)
    limits: Limits | None = None
    transfers: tuple[FittedTransfer, ...] = ()

    @classmethod
    def of(cls, chain: FittedChain, data: Data, transform: TargetTransform | None) -> Self:
        """From a chain and the rows that it was fitted on, whose targets are not transformed."""
        data = data.without_absent_classes()
        needed = np.isin(data.wavelength, chain.input_wavelength)
        return cls(
            axis=Axis(data.wavelength[needed], data.axis.unit),
            channel=data.channel[needed],
            quantity=data.quantity,
            chain=attrs.evolve(chain, n_outputs=data.y.shape[1], absent_classes=()),
            targets=data.targets,
            classes=data.classes,
            target_transform=transform,
            bounds={name: ends for name, ends in data.bounds.items() if name in data.targets},
            labels={name: label for name, label in data.labels.items() if name in data.targets},
            n_samples=data.n_samples,
            ranges=None if data.classes else np.array([data.y.min(axis=0), data.y.max(axis=0)]),
            check_digits=check_digits(data, data.classes),
            sketches=sketches(data.x if needed.all() else data.x[:, needed]) if data.targets else None,
        )

    def label(self, target: str) -> TargetLabel:
        """The name and the unit by which reports refer to one of its targets."""
        return TargetLabel.of(target, self.labels.get(target))

    @property
    def error_name(self) -> str:
        """What to call the `rmsecv` of its metrics, which a transfer or an adjustment replaces."""
        return Message("Expected RMSEP") if self.transfers else "RMSECV"

    @property
    def input_axis(self) -> Axis:
        return self.transfers[-1].axis if self.transfers else self.axis

    def accept(self, data: Data, *, resample: bool = False) -> Data:
        """The spectra as the chain needs them: checked, on its axis, in its quantity, and transferred."""
        accepted = self.conformed(data, resample=resample)
        earlier = [self.axis, *(transfer.axis for transfer in self.transfers)]
        for transfer, axis in reversed(list(zip(self.transfers, earlier, strict=False))):
            x = conform(accepted.x, transfer.axis, axis, resample=True)
            accepted = transfer.transform(Data(x=x, axis=axis, samples=data.samples))
        return attrs.evolve(accepted, channel=self.channel, quantity=self.quantity)

    def conformed(self, data: Data, *, resample: bool) -> Data:
        """The spectra on the input axis, complete, and in the quantity of the calibration."""
        x = conform(data.x, data.axis, self.input_axis, resample=resample)
        ours = Data(
            x=x, axis=self.input_axis, samples=data.samples, groups=data.groups, quantity=self.quantity
        )
        ours.require_finite(Message("Correct the value or exclude that sample"))
        mismatch = Message(
            "the model needs {needed}, but the spectra are {given}",
            needed=self.quantity.noun,
            given=data.quantity.noun,
        )
        with at(mismatch):
            if not data.quantity.needs_converting_to(self.quantity):
                return ours
        warn(
            "The spectra were converted from {given} to {needed}, which the model was calibrated on.",
            code="quantity_converted",
            given=data.quantity,
            needed=self.quantity,
        )
        converted = ours.with_x(data.quantity.convert(x, self.quantity))
        converted.require_finite(
            Message("A transmittance of 0 or less cannot be converted to absorbance, so exclude that sample")
        )
        return converted

    def preprocess(self, data: Data, *, resample: bool = False) -> Data:
        return self.chain.preprocess(self.accept(data, resample=resample))

    def in_domain(self, preprocessed: Data, member: int = 0) -> Floats:
        """Preprocessed spectra as the outlier limits' PCA for this member of an ensemble takes them."""
        return seen_by(self.chain, member, preprocessed).x

    def remembering(self, used: Sequence[Data]) -> Self:
        """A copy that also recognises the spectra of an adjustment, so that no validation counts them."""
        if self.limits is None:
            return self
        spectra = [self.accept(data, resample=True).x for data in used]
        known = [sketch for sketch in (self.sketches, *map(sketches, spectra)) if sketch is not None]
        new = np.setdiff1d([digest for x in spectra for digest in fingerprints(x)], self.limits.fingerprints)
        limits = attrs.evolve(
            self.limits,
            fingerprints=np.concatenate([self.limits.fingerprints, new.astype(str)]),
            n_adjusted_on=self.limits.n_adjusted_on + len(new),
        )
        return attrs.evolve(
            self, limits=limits, sketches=np.unique(np.vstack(known), axis=0) if known else None
        )

    def forgetting(self) -> Self:
        """A copy that recognises only its calibration spectra."""
        limits = self.limits
        if limits is None or not limits.n_adjusted_on:
            return self
        original = attrs.evolve(
            limits, fingerprints=limits.fingerprints[: -limits.n_adjusted_on], n_adjusted_on=0
        )
        return attrs.evolve(self, limits=original, sketches=None)

    def predict_preprocessed(self, preprocessed: Data) -> Prediction:
        return self.corrected(self.chain.predict_preprocessed(preprocessed), preprocessed)

    def corrected(self, prediction: Prediction, preprocessed: Data | None = None) -> Prediction:
        """The chain's prediction after the corrections of any transfers, which may need the spectra."""
        for transfer in self.transfers:
            sd = _propagated_sd(prediction.sd, prediction.values, transfer.correct)
            values = transfer.correct(prediction.values)
            if transfer.coef is not None:
                assert preprocessed is not None
                # Not BLAS, whose last digits would depend on which other spectra are in the batch.
                values = values + np.einsum("ij,kj->ik", self.in_domain(preprocessed), transfer.coef.T.copy())
            prediction = attrs.evolve(prediction, values=values, sd=sd)
        return prediction

    def outputs(self, data: Data) -> Floats:
        """What the model gives: class scores, or targets before any transform is undone."""
        return self.predict_preprocessed(self.preprocess(data)).values

    def decide(self, outputs: Floats, rejected: Mask | None = None) -> NDArray[Any]:
        """Outputs as users know them: labels, or numbers in the original units and within their bounds."""
        return within(
            decided(outputs, self.classes, self.target_transform, rejected), self.targets, self.bounds
        )

    def assess(
        self, data: Data, *, resample: bool = False, in_words: bool = True
    ) -> tuple[Prediction, Columns]:
        """The model's raw prediction, and the columns for users with its interval, flags and status."""
        measured = self.measure(self.accept(data, resample=resample))
        return measured.prediction, self.columns(measured, in_words=in_words)

    def measure(self, accepted: Data) -> Measured:
        preprocessed = self.chain.preprocess(accepted)
        found = self.predict_preprocessed(preprocessed)
        if not self.limits:
            return Measured(found)
        distances = self.limits.distances(self.chain, preprocessed)
        identity = self.limits.identity
        if not identity:
            return Measured(found, distances)
        return Measured(found, distances, identity.distances(self.in_domain(preprocessed), found.values))

    def columns(self, measured: Measured, *, in_words: bool) -> Columns:
        found = measured.prediction
        columns = {"predicted": self.decide(found.values, found.rejected)}
        if self.limits:
            columns |= self._against_limits(self.limits, measured, columns["predicted"])
        if found.sd is not None and not self.classes:
            columns["sd"] = np.asarray(_propagated_sd(found.sd, found.values, self.decide))
        if found.rejected is not None:
            columns["rejected"] = found.rejected
        columns |= found.extras
        for name, values in columns.items():
            if values.ndim == 1:  # it describes the spectrum, so it applies to every target
                columns[name] = np.repeat(values[:, None], len(self.targets), axis=1)
        if in_words:
            columns |= status_and_reason(found, columns, self.limits, self.classes, self.ranges)
        first = (*COLUMNS, "out_of_range", "status", "reason")
        return {name: columns[name] for name in first if name in columns} | columns

    def _against_limits(self, limits: Limits, measured: Measured, predicted: NDArray[Any]) -> Columns:
        found = measured.prediction
        distances = measured.distances
        assert distances is not None
        columns: Columns = {
            "t2": distances[:, 0],
            "q": distances[:, 1],
            "outlier": limits.is_outlier(distances),
        }
        if measured.class_distance is not None:
            columns["class_distance"] = measured.class_distance
        if self.ranges is None:
            blank = np.full(predicted.shape, np.nan)
            return columns | {"lower": blank, "upper": blank, "out_of_range": np.zeros(blank.shape, bool)}
        half_widths = limits.half_widths(found, distances)
        return columns | {
            "lower": self.decide(found.values - half_widths),
            "upper": self.decide(found.values + half_widths),
            "out_of_range": (predicted < self.ranges[0]) | (predicted > self.ranges[1]),
        }


def check_digits(data: Data, classes: Sequence[str]) -> Ints:
    """(row, target): the first three digits of each value, or its place among the `classes`, modulo 3.

    Over a set of samples, they show whether the reference values are the same, without revealing any value.
    """
    if classes:
        places = np.array([classes.index(name) if name in classes else -1 for name in data.classes])
        return np.asarray(places[data.y.argmax(axis=1), None] % 3, dtype=np.intp)
    sizes = np.abs(np.nan_to_num(data.y))
    with np.errstate(divide="ignore", invalid="ignore"):
        digits = np.nan_to_num(sizes / 10 ** (np.floor(np.log10(sizes)) - 2), posinf=0)
    return np.asarray(np.floor(digits + 0.500001), dtype=np.intp) % 3


def sketches(x: Floats) -> Floats:
    """Six sums over each spectrum, with irregular weights. No spectrum can be rebuilt from them."""
    return np.asarray(x @ _sketch_weights(x.shape[1]))


@functools.lru_cache(8)
def _sketch_weights(n_channels: int) -> Floats:
    return np.asarray(np.cos(np.arange(n_channels)[:, None] ** 2 * np.sqrt([2, 3, 5, 7, 11, 13])))


def _propagated_sd(sd: Floats | None, values: Floats, function: Callable[[Floats], Floats]) -> Floats | None:
    """The SD of a function of the values."""
    return None if sd is None else np.abs(function(values + sd) - function(values - sd)) / 2


def joined_columns(
    calibrations: Sequence[Calibration], measured: Sequence[Measured], *, in_words: bool = True
) -> Columns:
    """The predictions for all targets, side by side. Classifiers add a `score` for each class."""
    parts = [
        calibration.columns(measurement, in_words=in_words)
        for calibration, measurement in zip(calibrations, measured, strict=True)
    ]
    joined = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        blank = False if name == "rejected" else np.nan  # a search may give each target another model
        joined[name] = np.hstack([part.get(name, np.full(part["predicted"].shape, blank)) for part in parts])
    if all(calibration.classes for calibration in calibrations):
        joined["score"] = np.hstack([measurement.prediction.values for measurement in measured])
    return joined
