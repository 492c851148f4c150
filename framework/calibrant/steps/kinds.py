"""The kinds of step. A step is a frozen attrs class of settings; `fit` returns what it learned."""

import abc
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import attrs
import numpy as np
import xarray as xr

from calibrant.base.arrays import Floats, Ints
from calibrant.base.errors import CalibrantError, UnknownNameError, at
from calibrant.base.manual import brief, changed_parameters
from calibrant.base.messages import COMMAS, Message, joined
from calibrant.base.registry import STEP_KINDS, registry
from calibrant.base.settings import Settings, build, plain_fields
from calibrant.data.data import Data, Standards
from calibrant.data.targets import Task
from calibrant.plotting.components import coefficients_plot, vip_plot
from calibrant.plotting.drawing import Figure
from calibrant.plotting.lines import lines
from calibrant.steps.fitted import Corrector, Predictor, Selection, Transformer

_KIND_NAMES = {
    "step": Message("step"),
    "splitter": Message("splitter"),
    "preprocessor": Message("preprocessor"),
    "selector": Message("selector"),
    "model": Message("model"),
    "chain": Message("chain"),
    "transfer": Message("transfer"),
    "preprocessor, selector or model": Message("preprocessor, selector or model"),
}


@attrs.frozen(kw_only=True)
class Step(Settings, abc.ABC):
    """Base of all steps. The docstring's `Attributes:` section documents the parameters."""

    kind: ClassVar[str] = "step"
    name: ClassVar[str]
    display_name: ClassVar[str] = ""
    """What tables, plots and forms call it, such as `LS-SVM`. By default they show its `name`."""
    why_unsavable: ClassVar[str] = ""
    """Set it on a step whose fitted state cannot be held as arrays, numbers and text."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" in vars(cls) and "display_name" not in vars(cls):
            cls.display_name = ""  # a new step must not be shown under the name of its base class

    @property
    def names_wavelengths(self) -> bool:
        """Whether a parameter is a wavelength, so that the step cannot be used on unlabelled columns."""
        return False

    def short_title(self) -> str:
        """Its display name. Override this where a parameter changes what the step is called."""
        return self.display_name or self.name

    def title_of_member(self, title: str) -> str:
        """What to call the model, if this step fitted a single chain that has this title."""
        return title

    def full_title(self) -> str:
        """Its `short_title` with the parameters that are not at their defaults, to tell variants apart."""
        return self.title_with()

    def title_with(self, phrases: Iterable[str] = (), *, described: Collection[str] = ()) -> str:
        """Write a `full_title` that gives some parameters in words.

        Args:
            phrases: parameters in words, such as "11 points".
            described: the names of the parameters that the short title or the phrases already give.

        Returns:
            The short title, followed in brackets by the phrases and any other changed parameters.
        """
        changed = changed_parameters(self).items()
        others = [f"{name}={value}" for name, value in changed if name not in described]
        settings = joined([*phrases, *others], COMMAS)
        if not settings:
            return self.short_title()
        return Message("{step} ({settings})", step=self.short_title(), settings=settings)

    @classmethod
    def from_plain(cls, spec: Any) -> Self:
        """The step that a recipe writes as `name` or `{name: {parameters}}`."""
        if isinstance(spec, Step):
            step = spec
        else:
            if isinstance(spec, Mapping) and "one_of" in spec:
                raise CalibrantError(
                    "`one_of` can be used only in `steps` and in the parameters of those steps",
                    code="misplaced_choice",
                )
            name, parameters = name_and_parameters(spec)
            if name in ("none", "None"):
                raise UnknownNameError(
                    "unknown step {name!r}. To use no step, write `null`", code="unknown_name", name=name
                )
            known = registry().named(name, *STEP_KINDS)
            kinds = STEP_KINDS if known or cls.kind not in STEP_KINDS else [cls.kind]
            step_class = registry().find(name, _KIND_NAMES["step"], *kinds).item
            with at(name):
                step = build(step_class, parameters)
        if not isinstance(step, cls):
            raise CalibrantError(
                "{step!r} is a {kind}, but a {needed} is needed here",
                code="wrong_step_kind",
                step=step.name,
                kind=_KIND_NAMES.get(step.kind, step.kind),
                needed=_KIND_NAMES.get(cls.kind, cls.kind),
            )
        return step

    def to_plain(self) -> Any:
        parameters = plain_fields(self)
        return {self.name: parameters} if parameters else self.name

    def __str__(self) -> str:
        return brief(self)


def nested_steps(value: Any) -> Iterator[Step]:
    """Find a step and all steps among its parameters, at any depth.

    Args:
        value: a step or a tuple of steps. Any other value holds no steps.

    Yields:
        Each step, followed by the steps within it.
    """
    if isinstance(value, Step):
        yield value
        value = attrs.astuple(value, recurse=False)
    if isinstance(value, tuple):
        for item in value:
            yield from nested_steps(item)


def require_instance(spec: Any) -> None:
    if isinstance(spec, type):
        raise CalibrantError(
            "give an instance instead of the class, as in `{type}()`",
            code="class_not_instance",
            type=spec.__name__,
        )


def name_and_parameters(spec: Any) -> tuple[str, Mapping[str, Any]]:
    """Split a step as a recipe writes it into its name and its parameters.

    Args:
        spec: `name` or `{name: {parameter: value}}`.

    Returns:
        The name, and the parameters by name.

    Raises:
        CalibrantError: if `spec` has neither form.
    """
    if isinstance(spec, str):
        return spec, {}
    require_instance(spec)
    if isinstance(spec, Mapping) and len(spec) == 1:
        [(name, parameters)] = spec.items()
        if parameters is None or isinstance(parameters, Mapping):
            return name, parameters or {}
        if isinstance(parameters, list):
            raise CalibrantError(
                "{name!r} is followed by a list instead of parameters. To choose among several steps, use "
                "`one_of`",
                code="malformed_step",
                name=name,
            )
    if isinstance(spec, Mapping) and len(spec) > 1:
        raise CalibrantError(
            "a step must be written as `name` or `{{name: {{parameter: value}}}}`, got {value}. Indent its "
            "parameters under its name",
            code="malformed_step",
            value=repr(spec)[:200],
        )
    raise CalibrantError(
        "a step must be written as `name` or `{{name: {{parameter: value}}}}`, got {value}",
        code="malformed_step",
        value=repr(spec)[:200],
    )


def _positions(rows: Any) -> Ints:
    positions = np.asarray(rows)
    if positions.ndim != 1 or (positions.size and positions.dtype.kind not in "iu"):
        raise TypeError("the parts of a Split must be lists of row positions")
    return positions.astype(np.intp, copy=False)


@attrs.frozen(eq=False)
class Split:
    """The row positions of a split, in the order chosen.

    Splits that share a `holdout` are folds without it.
    """

    train: Ints = attrs.field(converter=_positions)
    test: Ints = attrs.field(converter=_positions)
    holdout: Ints = attrs.field(converter=_positions, default=np.empty(0, dtype=np.intp))


@attrs.frozen(kw_only=True)
class Splitter(Step):
    """Divides rows into training and test rows, once or many times."""

    kind = "splitter"
    needs_target: ClassVar[bool] = False
    by_distance: ClassVar[bool] = False
    """It picks the test set by distance, so the test error is optimistically biased."""
    always_several: ClassVar[bool] = False
    """It makes several splits, so it can serve in cross-validation but cannot give a single test set."""
    as_written: ClassVar[bool] = False
    """It repeats a split that the user made, which is kept even if it divides a group."""

    @abc.abstractmethod
    def split(self, data: Data, rng: np.random.Generator) -> Iterable[Split]: ...

    def coordinates(self, data: Data) -> Floats:
        """The form of the spectra in which it measures distances."""
        return data.x


@attrs.frozen(kw_only=True)
class Link(Step):
    """A step of a chain: a preprocessor, a selector or a model."""

    kind = "preprocessor, selector or model"
    makes_own_choices: ClassVar[bool] = False
    """As another step's parameter, it keeps any `one_of` within it."""

    def links(self) -> tuple["Link", ...]:
        """The steps that replace it in a chain."""
        return (self,)

    @abc.abstractmethod
    def fit(self, data: Data, rng: np.random.Generator) -> Any: ...

    def plot(self, details: xr.Dataset) -> Iterable[Figure]:
        """Its own plots for the report, from its `details`: plotly figures, as `cb.lines` makes."""
        return ()

    def component_title(self, number: int) -> str:
        """What plots call a latent variable, if its details have `scores` and `loadings`. The first is 1."""
        return f"LV{number}"


@attrs.frozen(kw_only=True)
class Preprocessor(Link):
    """A preprocessing step that learns something from the calibration rows."""

    kind = "preprocessor"
    makes_features: ClassVar[bool] = False
    """Its output columns are not wavelengths, but components that it numbers from 1. Outliers are then
    detected, and spectra plotted, before this step."""

    @abc.abstractmethod
    def fit(self, data: Data, rng: np.random.Generator) -> Transformer: ...


@attrs.frozen(kw_only=True)
class Rowwise(Preprocessor):
    """A preprocessor that processes each spectrum separately, and so has nothing to learn."""

    only_drops_channels: ClassVar[bool] = False
    """It never reads a value, so at the head of a chain it may drop channels that are missing."""

    def fit(self, data: Data, rng: np.random.Generator) -> Self:
        return self

    @abc.abstractmethod
    def transform(self, data: Data) -> Data: ...


@attrs.frozen(kw_only=True)
class Selector(Link):
    """Chooses wavelengths."""

    kind = "selector"
    needs_target: ClassVar[bool] = True

    @abc.abstractmethod
    def fit(self, data: Data, rng: np.random.Generator) -> Selection: ...

    def plot(self, details: xr.Dataset) -> Iterable[Figure]:
        threshold = [details["threshold"]] if "threshold" in details else []
        mirrored = [-level for level in threshold] if (details["score"] < 0).any() else []
        caption = Message("A wavelength is more important the further its score is from 0.")
        if threshold:
            caption = joined([caption, Message("Dashed lines mark the threshold.")])
        yield lines(
            details["score"],
            Message("Scores"),
            y=Message("Score"),
            kept=details["selected"],
            at_y=threshold + mirrored,
            caption=caption,
        )


@attrs.frozen(kw_only=True)
class Estimator(Link):
    """A model: the last step of a chain. A classifier predicts a score for each class; the highest wins."""

    kind = "model"
    task: ClassVar[Task | None] = "regression"
    """None for a model that does both, or that combines chains and so does whatever their models do."""
    models_each_class: ClassVar[bool] = False
    """A classifier that says which classes have `accepted` a spectrum. One class is enough to fit it."""
    is_nonlinear: ClassVar[bool] = False
    """It can follow a curved relation, so a report of curved residuals does not suggest such a model."""

    @property
    def tasks(self) -> set[Task]:
        """What it can be used for."""
        if self.task:
            return {self.task}
        inner = (step for step in nested_steps(self) if isinstance(step, Estimator) and step is not self)
        return {task for model in inner for task in model.tasks} or {"regression", "classification"}

    def suits(self, data: Data) -> bool:
        """Whether it should be included in a stack for a data set of this size."""
        return True

    @abc.abstractmethod
    def fit(self, data: Data, rng: np.random.Generator) -> Predictor: ...

    def plot(self, details: xr.Dataset) -> Iterable[Figure]:
        if "coef" in details and details["coef"].dims[:1] == ("wavelength",):
            yield coefficients_plot(details["coef"])
        if "vip" in details:
            yield vip_plot(details["vip"])

    @classmethod
    def sweep(cls, variants: Sequence[Self], data: Data, splits: Sequence[Split]) -> Iterable[Floats] | None:
        """A short cut for searches, which otherwise call `fit` in every fold.

        For each variant, predicted - reference as (setting, held-out row, target): at every setting that
        `fit` would choose among, for the test rows of one split after another, each in ascending order.
        """
        return None

    def for_full_spectrum(self) -> "Estimator":
        """The model for the full-spectrum baseline.

        A model that cannot use all wavelengths names a substitute.
        """
        return self


@attrs.frozen(kw_only=True)
class Transfer(Step):
    """A calibration transfer, which makes a model usable on another instrument."""

    kind = "transfer"

    @abc.abstractmethod
    def fit(self, standards: Standards, rng: np.random.Generator) -> Transformer | Corrector:
        """An object that can `transform` the new instrument's spectra, `correct` the outputs, or both."""

    def variants(self) -> Iterable[Self]:
        """The settings that cross-validation over the standards chooses among, simplest first."""
        return [self]
