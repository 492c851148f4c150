"""`one_of`: the choices that a recipe leaves open, and how they are written."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NoReturn, get_args

import attrs
import numpy as np

from calibrant.base.errors import CalibrantError, UnknownNameError, at, unknown
from calibrant.base.messages import Message
from calibrant.base.registry import STEP_KINDS, registry
from calibrant.base.settings import Bounds, Count, field_types, plain, plain_fields
from calibrant.data.data import Data
from calibrant.steps.foreign import as_step, is_foreign
from calibrant.steps.kinds import Link, Splitter, Step, name_and_parameters

MAX_CANDIDATES = 10_000
KEY = "one_of"
DEFAULT_CV = {"kfold": {"order": "stratified"}}

Steps = tuple[Link, ...]


@attrs.frozen(kw_only=True, eq=False)
class OneOf(Link):
    """Alternative steps, one of which is chosen by cross-validation. Put the simplest option first.

    Attributes:
        margin: the first option is kept unless another is better by this many standard errors.
        shortlist: try the other options only on this many of the best candidates that use the first option.
        average: average the predictions of this many of the best candidates. It applies to the whole search.
        cv: the cross-validation of the whole search. The default is ten stratified folds.
        max_rows: compare the candidates on a random subset of at most about this many rows. It applies to the
            whole search.
    """

    name = KEY
    options: tuple[Steps, ...]
    margin: Annotated[float, Bounds(0, 100)] = 0.0
    shortlist: Count | None = None
    average: Annotated[int, Bounds(1, 100)] = 1
    cv: Splitter | None = None
    max_rows: Annotated[int, Bounds(10)] | None = None
    written: Any = None
    """The step as the recipe had it, if the choice was among its parameters."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OneOf) and self.to_plain() == other.to_plain()

    def __hash__(self) -> int:
        return len(self.options)

    def fit(self, data: Data, rng: np.random.Generator) -> NoReturn:
        raise CalibrantError(
            "`one_of` cannot be fitted alone. Pass the whole list of steps to `cb.fit_chain`",
            code="misplaced_choice",
        )

    def to_plain(self) -> Any:
        options = [plain(option[0] if len(option) == 1 else option or None) for option in self.options]
        settings = {
            name: plain(getattr(self, name))
            for name in SETTINGS
            if getattr(self, name) != getattr(attrs.fields(OneOf), name).default
        }
        return self.written or {KEY: options, **settings}


SETTINGS = ("margin", "shortlist", "average", "cv", "max_rows")


@attrs.frozen(kw_only=True)
class Unusable(Link):
    """An option whose settings are out of range or contradict each other. It fails when it is tried."""

    name = "unusable"
    written: Any
    reason: str

    def fit(self, data: Data, rng: np.random.Generator) -> NoReturn:
        raise CalibrantError(self.reason)

    def to_plain(self) -> Any:
        return self.written


def parse_steps(specs: Any) -> Any:
    """Parse a recipe's `steps`, in which `one_of` may replace a step or a parameter's value."""
    if not isinstance(specs, list | tuple):
        return specs  # the type check will refuse it
    with at("steps"):
        count = _count_written(specs)
        if count > MAX_CANDIDATES:
            raise CalibrantError(
                "the search has {n_candidates:,} candidates, but the limit is {limit:,}. Give fewer options",
                code="too_many_candidates",
                n_candidates=count,
                limit=MAX_CANDIDATES,
            )
        return _flat(specs, _parse, is_last=True)


def _count_written(spec: Any) -> int:
    if isinstance(spec, OneOf):
        return sum(map(_count_written, spec.options))
    if isinstance(spec, Mapping) and KEY in spec:
        return sum(map(_count_written, _offered(spec)))
    if isinstance(spec, Mapping):
        return _count_written([_without_chains(name, value) for name, value in spec.items()])
    return math.prod(map(_count_written, spec)) if isinstance(spec, list | tuple) else 1


def _without_chains(name: str, parameters: Any) -> Any:
    """Drop the parameters that are chains, because a chain counts its own candidates."""
    if not isinstance(parameters, Mapping) or not registry().named(name, *STEP_KINDS):
        return parameters
    return {key: value for key, value in parameters.items() if not _takes_chains(name, key)}


def _offered(choice: Mapping[str, Any]) -> list[Any]:
    options = choice[KEY]
    if not isinstance(options, list | tuple | range | np.ndarray) or not len(options):
        raise CalibrantError(
            "`one_of` needs a list of at least one option, got {value}",
            code="no_options",
            value=repr(options)[:100],
        )
    return list(options)


def _parse(spec: Any, is_last: bool) -> Steps:
    if is_foreign(spec):
        return (as_step(spec, is_last=is_last),)
    if isinstance(spec, Mapping) and KEY in spec:
        settings = {key: value for key, value in spec.items() if key != KEY}
        for key in settings.keys() - set(SETTINGS):
            raise unknown(Message("key beside one_of"), key, SETTINGS)
        offered = []
        for number, option in enumerate(_offered(spec), 1):
            with at(Message("option {number}", number=number)):
                offered.append(_flat(option, _option, is_last=is_last))
        return (OneOf(options=_usable(tuple(offered)), **settings),)
    if not _has_choice(spec):
        return (Link.from_plain(spec),)
    name, parameters = name_and_parameters(spec)
    chains = {key: value for key, value in parameters.items() if _takes_chains(name, key)}
    others = {key: value for key, value in parameters.items() if key not in chains}
    if not _has_choice(others):
        return (Link.from_plain(spec),)
    options = _usable(tuple((_lenient({name: values | chains}),) for values in _values(others)))
    first = next(step for [step] in options if not isinstance(step, Unusable))
    return (OneOf(options=options, written={name: plain_fields(first) | plain(parameters)}),)


def _takes_chains(step: str, parameter: str) -> bool:
    kinds = [field_types(registry().find(step, Message("step"), *STEP_KINDS).item).get(parameter)]
    for kind in kinds:  # the list grows as unions and tuples are unpacked
        kinds += get_args(kind)
    return any(getattr(kind, "makes_own_choices", False) for kind in kinds)


def _flat(spec: Any, parse: Callable[[Any, bool], Steps], *, is_last: bool) -> Steps:
    """Parse steps, replacing a nested list or chain by its own steps."""
    if not isinstance(spec, list | tuple):
        return tuple(link for step in parse(spec, is_last) for link in step.links())
    steps: Steps = ()
    for number, item in enumerate(spec, 1):
        with at(Message("item {number}", number=number)):
            steps += _flat(item, parse, is_last=is_last and number == len(spec))
    return steps


def _option(spec: Any, is_last: bool) -> Steps:
    if _has_choice(spec) or is_foreign(spec):
        return _parse(spec, is_last)
    return () if spec is None else (_lenient(spec),)


def _lenient(spec: Any) -> Link:
    """Parse an option. A bad value fails only its candidate, but a wrong name or kind is an error at once."""
    if not isinstance(spec, Step):
        name_and_parameters(spec)
    try:
        step = Step.from_plain(spec)
    except UnknownNameError:
        raise
    except CalibrantError as error:
        return Unusable(written=plain(spec), reason=str(error))
    return Link.from_plain(step)


def _usable(options: tuple[Steps, ...]) -> tuple[Steps, ...]:
    faults = [next((step for step in option if isinstance(step, Unusable)), None) for option in options]
    if faults[0] and all(faults):
        raise CalibrantError(faults[0].reason)
    return options


def _has_choice(spec: Any) -> bool:
    if isinstance(spec, Mapping):
        return KEY in spec or _has_choice([*spec.values()])
    return isinstance(spec, list | tuple) and any(map(_has_choice, spec))


def _values(spec: Any) -> list[Any]:
    """Every value that `spec` can take."""
    if not _has_choice(spec):
        return [spec]
    if not isinstance(spec, Mapping):
        return [list(items) for items in itertools.product(*map(_values, spec))]
    if KEY not in spec:
        return [dict(zip(spec, items, strict=True)) for items in _values([*spec.values()])]
    if len(spec) > 1:
        raise CalibrantError(
            "when `one_of` is the value of a parameter, it cannot be combined with other keys",
            code="malformed_choice",
        )
    return [value for option in _offered(spec) for value in _values(option)]
