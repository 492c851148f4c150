"""A sequence of steps, fitted to some rows. This is the one place where fitting happens."""

import collections
import itertools
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from calibrant.arrays import Floats, Ints, Mask, Texts
from calibrant.axis import Axis, conform
from calibrant.data import Data
from calibrant.errors import CalibrantError, collect_warnings
from calibrant.guards import fit_step, predict_step, transform_step
from calibrant.registry import UNPACKAGED, registry
from calibrant.settings import build, coerce, plain, plain_fields
from calibrant.steps import Estimator, Link, Preprocessor, Rowwise, Selector
from calibrant.targets import TargetTransform, for_fitting, in_original_units
from calibrant.trust import Trust


@attrs.frozen(eq=False)
class Stage:
    """A step, what it learned, and the wavelengths that reached it, with the gaps between them."""

    step: Link
    fitted: Any
    wavelength: Floats
    gaps: Mask

    def to_plain(self) -> dict[str, Any]:
        entry, name = registry().entry_of(type(self.step)), self.step.name
        if entry is None:
            raise CalibrantError(
                f"the step {name!r} is not registered, so no file could name it: use cb.register"
            )
        if self.fitted is not self.step and type(self.fitted) is not self.step.fitted_class():
            raise CalibrantError(
                f"the step {name!r} from {entry.package} cannot be saved: annotate its fit as returning "
                f"{type(self.fitted).__name__}, which must be an attrs class"
            )
        learned = None if self.fitted is self.step else plain_fields(self.fitted)
        return {
            "step": plain(self.step),
            "package": entry.package,
            "fitted": learned,
            "wavelength": self.wavelength,
            "gaps": self.gaps,
        }

    @classmethod
    def from_plain(cls, saved: dict[str, Any]) -> "Stage":
        name = saved["step"] if isinstance(saved["step"], str) else next(iter(saved["step"]))
        if not any(entry.name == name for entry in registry().entries):
            package = saved["package"]
            remedy = (
                "give its class to cb.register" if package == UNPACKAGED else f"install the package {package}"
            )
            needs = f"the model uses the step {name!r}; {remedy} to load it"
            raise CalibrantError(". ".join([needs, *registry().broken]))
        step = Link.from_plain(saved["step"])
        fitted = step if saved["fitted"] is None else build(step.fitted_class(), saved["fitted"], "field")
        return cls(step, fitted, coerce(Floats, saved["wavelength"]), coerce(Mask, saved["gaps"]))


@attrs.frozen(kw_only=True, eq=False)
class Chain:
    """Fitted steps for one target, or for several together.

    `axis` and `channel` describe the channels that it needs: those that a leading crop leaves.
    `selected` are the wavelengths that reach the model, or that come out if there is none.
    Only a chain that was validated has `trust`.
    """

    stages: tuple[Stage, ...]
    axis: Axis
    channel: Ints
    selected: Floats
    samples: Texts
    targets: tuple[str, ...]
    classes: tuple[str, ...]
    target_transform: TargetTransform | None
    warnings: tuple[str, ...]
    trust: Trust | None = None

    @property
    def steps(self) -> list[Link]:
        return [stage.step for stage in self.stages]

    def accept(self, data: Data, *, resample: bool = False) -> Data:
        """The channels of `data` that the chain needs, after checking its axis and values."""
        x = conform(data.x, data.axis, self.axis, resample=resample)
        accepted = Data(x=x, axis=self.axis, samples=data.samples, channel=self.channel)
        accepted.require_finite("Mend the value or leave that sample out")
        return accepted

    def preprocess(self, accepted: Data) -> Data:
        """The spectra as they are before any selector: the form in which they are judged."""
        return _through(
            self.stages[count_leading_crops(self.steps) : count_preprocessors(self.steps)], accepted
        )

    def select(self, preprocessed: Data) -> Data:
        """The rest of the way, up to the model."""
        return _through(self.stages[count_preprocessors(self.steps) :], preprocessed)

    def transform(self, accepted: Data) -> Data:
        return self.select(self.preprocess(accepted))

    def outputs(self, preprocessed: Data) -> Floats:
        """What the model gives: class scores, or targets before any transform is undone."""
        last = self.stages[-1]
        if not isinstance(last.step, Estimator):
            raise CalibrantError("this chain has no model to predict with; end it with one, such as pls")
        return predict_step(
            last.step, last.fitted, self.select(preprocessed), len(self.classes or self.targets)
        )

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


def check_order(steps: Sequence[Link]) -> None:
    if not steps:
        raise CalibrantError("steps: give at least one step")
    for place, step in enumerate(steps[:-1]):
        if isinstance(step, Estimator):
            raise CalibrantError(f"steps: item {place + 1}: the model {step.name!r} must be the last step")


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
        # Seeded by name, so that adding or removing one step leaves the draws of the others alone.
        rng = np.random.default_rng([seed, zlib.crc32(label.encode())])
        with collect_warnings() as said:
            fitted = fit_step(step, data, rng)
            stages.append(Stage(step, fitted, data.wavelength, data.gaps()))
            if not isinstance(step, Estimator):
                data = transform_step(step, fitted, data.spectra_only()).with_labels_of(data)
        remarks += [f"{label}: {remark}" for remark in said]
    return Chain(
        stages=tuple(stages),
        axis=needed.axis,
        channel=needed.channel,
        selected=data.wavelength,
        samples=data.samples,
        targets=data.targets,
        classes=data.classes,
        target_transform=transform,
        warnings=tuple(remarks),
    )
