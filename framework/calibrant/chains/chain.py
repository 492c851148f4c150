"""A sequence of steps, fitted to some rows. This is the one place where fitting happens."""

import collections
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from calibrant.base.arrays import Floats, Ints, Mask, Texts
from calibrant.base.axis import Axis, conform
from calibrant.base.errors import CalibrantError, at, collect_warnings, warn
from calibrant.base.quantity import Quantity
from calibrant.base.settings import coerce
from calibrant.chains.bridge import Bridge
from calibrant.chains.standings import Standings
from calibrant.chains.targets import TargetTransform, for_fitting, in_original_units
from calibrant.chains.trust import Trust
from calibrant.steps.data import Data
from calibrant.steps.guards import fit_step, predict_step, step_rng, transform_step
from calibrant.steps.kinds import Estimator, Link, Preprocessor, Rowwise, Selector
from calibrant.steps.storing import restored, stored


@attrs.frozen(eq=False)
class Stage:
    """A step, what it learned, and the wavelengths that reached it, with the gaps between them."""

    step: Link
    fitted: Any
    wavelength: Floats
    gaps: Mask

    def to_plain(self) -> dict[str, Any]:
        return stored(self.step, self.fitted) | {"wavelength": self.wavelength, "gaps": self.gaps}

    @classmethod
    def from_plain(cls, saved: dict[str, Any]) -> "Stage":
        return cls(*restored(Link, saved), coerce(Floats, saved["wavelength"]), coerce(Mask, saved["gaps"]))


@attrs.frozen(kw_only=True, eq=False)
class Chain:
    """Fitted steps for one target, or for several together.

    `axis` and `channel` describe the channels that it needs: those that its first `n_crops` steps leave.
    `selected` are the wavelengths that reach the model, or that come out if there is none.
    `samples` has the id of each row that it was fitted on, and `n_samples` counts replicate scans as one.
    Only a chain that was validated has `trust`, and only one that won a search has `standings`.
    Its outputs are averaged with those of any `companions`.
    `bridges` lead to other instruments, one after another; the last is the one in use.
    """

    stages: tuple[Stage, ...]
    axis: Axis
    quantity: Quantity = Quantity()
    channel: Ints
    n_crops: int
    selected: Floats
    samples: Texts
    n_samples: int = attrs.Factory(lambda self: len(set(self.samples.tolist())), takes_self=True)
    targets: tuple[str, ...]
    classes: tuple[str, ...]
    target_transform: TargetTransform | None
    warnings: tuple[str, ...]
    trust: Trust | None = None
    standings: Standings | None = None
    companions: tuple["Chain", ...] = ()
    bridges: tuple[Bridge, ...] = ()

    def __str__(self) -> str:
        steps = " > ".join(labels_of(self.steps))
        return f"a mean of {len(self.members)} chains, led by {steps}" if self.companions else steps

    @property
    def steps(self) -> list[Link]:
        return [stage.step for stage in self.stages]

    @property
    def members(self) -> list["Chain"]:
        return [self, *self.companions]

    @property
    def used(self) -> Floats:
        """The wavelengths that reach any member's model."""
        return np.unique(np.concatenate([member.selected for member in self.members]))

    @property
    def input_axis(self) -> Axis:
        return self.bridges[-1].axis if self.bridges else self.axis

    def accept(self, data: Data, *, resample: bool = False) -> Data:
        """The channels of `data` that the steps need, checked, and after any transfer."""
        x = conform(data.x, data.axis, self.input_axis, resample=resample)
        accepted = self.in_own_quantity(
            Data(x=x, axis=self.input_axis, samples=data.samples, quantity=data.quantity)
        )
        earlier = [self.axis, *(bridge.axis for bridge in self.bridges)]
        for bridge, axis in reversed(list(zip(self.bridges, earlier, strict=False))):
            accepted = bridge.carry(accepted, axis)
        return attrs.evolve(accepted, channel=self.channel, quantity=self.quantity)

    def in_own_quantity(self, data: Data) -> Data:
        """Spectra in the quantity of the calibration, and complete."""
        data.require_finite("Mend the value or leave that sample out")
        with at(f"the model is of {self.quantity.name}, but the spectra are of {data.quantity.name}"):
            if not data.quantity.needs_converting_to(self.quantity):
                return attrs.evolve(data, quantity=self.quantity)
        warn(f"The spectra are {data.quantity}, and were converted to the model's {self.quantity}.")
        converted = attrs.evolve(data, x=data.quantity.convert(data.x, self.quantity), quantity=self.quantity)
        converted.require_finite("A transmittance of 0 or less has no absorbance; leave that sample out")
        return converted

    def preprocess(self, accepted: Data) -> Data:
        """The spectra as they are before any selector: the form in which they are judged."""
        if self.companions and self.n_crops:  # it accepted their channels too
            accepted = accepted.columns(np.isin(accepted.wavelength, self.stages[self.n_crops].wavelength))
        return _through(self.stages[self.n_crops : count_preprocessors(self.steps)], accepted)

    def select(self, preprocessed: Data) -> Data:
        """The rest of the way, up to the model."""
        return _through(self.stages[count_preprocessors(self.steps) :], preprocessed)

    def transform(self, accepted: Data) -> Data:
        return self.select(self.preprocess(accepted))

    def preprocess_each(self, accepted: Data) -> list[Data]:
        """The spectra as each member has them before any selector."""
        return [
            self.preprocess(accepted),
            *(other.preprocess(other.accept(accepted)) for other in self.companions),
        ]

    def outputs(self, preprocessed: Sequence[Data]) -> Floats:
        """What the model gives: class scores, or targets before any transform is undone."""
        own = [member._own_outputs(each) for member, each in zip(self.members, preprocessed, strict=True)]
        outputs = sum(own[1:], own[0]) / len(own)
        for bridge in self.bridges:
            outputs = bridge.correct(outputs)
        return outputs

    def _own_outputs(self, preprocessed: Data) -> Floats:
        last = self.stages[-1]
        if not isinstance(last.step, Estimator):
            raise CalibrantError("this chain has no model to predict with; end it with one, such as pls")
        return predict_step(
            last.step, last.fitted, self.select(preprocessed), len(self.classes or self.targets)
        )

    def outputs_for(self, data: Data) -> Floats:
        return self.outputs(self.preprocess_each(self.accept(data)))

    def decide(self, outputs: Floats) -> NDArray[Any]:
        """Predictions (sample, target): numbers in the original units, or class labels."""
        if self.classes:
            return np.array(self.classes)[outputs.argmax(axis=1), None]
        return in_original_units(outputs, self.target_transform)

    @property
    def kept(self) -> Floats:
        """The wavelengths that the last selector let through; all of them if there is none."""
        places = [place for place, step in enumerate(self.steps) if isinstance(step, Selector)]
        return [*(stage.wavelength for stage in self.stages), self.selected][places[-1] + 1 if places else -1]

    def first_selector(self) -> Stage | None:
        """The stage whose wavelengths `kept` was chosen from."""
        selectors = (stage for stage in self.stages if isinstance(stage.step, Selector))
        return next((stage for stage in selectors if np.isin(self.kept, stage.wavelength).all()), None)


def _through(stages: Iterable[Stage], data: Data) -> Data:
    for stage in stages:
        if not isinstance(stage.step, Estimator):
            data = transform_step(stage.step, stage.fitted, data)
    return data


def count_preprocessors(steps: Iterable[Link]) -> int:
    """How many steps come before the first selector or the model."""
    return sum(1 for _ in itertools.takewhile(lambda step: isinstance(step, Preprocessor), steps))


def count_leading_crops(steps: Iterable[Link]) -> int:
    crops = itertools.takewhile(lambda step: isinstance(step, Rowwise) and step.only_drops_channels, steps)
    return sum(1 for _ in crops)


def cropped(data: Data, steps: Sequence[Link]) -> Data:
    """`data` after the leading crops, which is where missing values stop being allowed."""
    for step in steps[: count_leading_crops(steps)]:
        assert isinstance(step, Rowwise)
        data = transform_step(step, step, data)
    return data


def labels_of(steps: Iterable[Link]) -> list[str]:
    """A name for each step: savgol, savgol_2, and so on."""
    seen: collections.Counter[str] = collections.Counter()
    labels = []
    for step in steps:
        seen[step.name] += 1
        labels.append(step.name if seen[step.name] == 1 else f"{step.name}_{seen[step.name]}")
    return labels


def fit_chain(
    steps: Sequence[Link], data: Data, seed: int, transform: TargetTransform | None = None
) -> Chain:
    """Fit every step on `data` and on nothing else."""
    data = for_fitting(data, transform)
    needed = cropped(data, steps)
    needed.require_finite()
    stages, remarks = [], []
    for step, label in zip(steps, labels_of(steps), strict=True):
        with collect_warnings() as said:
            fitted = fit_step(step, data, step_rng(seed, label))
            stages.append(Stage(step, fitted, data.wavelength, data.gaps()))
            if not isinstance(step, Estimator):
                data = transform_step(step, fitted, data.spectra_only()).with_labels_of(data)
        remarks += [f"{label}: {remark}" for remark in said]
    return Chain(
        stages=tuple(stages),
        axis=needed.axis,
        quantity=needed.quantity,
        channel=needed.channel,
        n_crops=count_leading_crops(steps),
        selected=data.wavelength,
        samples=data.samples,
        n_samples=data.n_samples,
        targets=data.targets,
        classes=data.classes,
        target_transform=transform,
        warnings=tuple(remarks),
    )
