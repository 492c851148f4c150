"""From labelled spectra and the names of targets to the `Data` that steps are given."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from calibrant.base.arrays import Floats, Ints, Mask, Texts, varying
from calibrant.base.columns import as_labels, as_numbers, find_column
from calibrant.base.errors import CalibrantError, at, warn
from calibrant.base.messages import AND, OR, Message, Remedy, joined, listing
from calibrant.data.data import Data, Ends, TargetTransform
from calibrant.data.laboratory import missing_codes, tidy_classes
from calibrant.data.target_label import TargetLabel

Task = Literal["regression", "classification"]
Names = str | tuple[str, ...] | None

MAX_CLASSES = 100
LEARNED_FROM = "learned_from"  # marks preprocessed spectra whose preprocessing was fitted to a target

# The transform, its inverse and its domain. Clipping keeps the inverse of an extreme logarithm finite, and
# the inverse of a negative root at 0.
_TRANSFORMS: dict[str, tuple[Any, Any, str]] = {
    "log": (np.log, lambda log: np.exp(log.clip(max=300)), Message("above 0")),
    "log1p": (np.log1p, lambda log: np.expm1(log.clip(max=300)), Message("above -1")),
    "sqrt": (np.sqrt, lambda root: root.clip(0) ** 2, Message("of 0 or more")),
}


def find_target(name: str, data: Data) -> str:
    """Return the column of this name. The unit in a title such as `protein (%)` may be left out."""
    wanted = name.strip().casefold()
    if all(column.casefold() != wanted for column in data.properties):
        with_unit = [column for column in data.properties if str(TargetLabel.of(column)).casefold() == wanted]
        if len(with_unit) == 1:
            return with_unit[0]
    return find_column(name, data.properties)


def target_names(data: Data, target: str | Sequence[str] | None) -> tuple[str, ...]:
    """Return the names of the columns that `target` refers to, as they are spelled in the data."""
    with at("target"):
        given = (target,) if isinstance(target, str) else target or ()
        return tuple(dict.fromkeys(find_target(name, data) for name in given))


def with_targets(data: Data, names: Sequence[str], task: Task | None, known: Sequence[str] = ()) -> Data:
    """`data` with these columns as `y`, which is NaN where a row lacks one. Text means classes.

    Classes are spelled as in `known`, where they are among those.
    """
    if not names:
        return data
    columns = [data.properties[name] for name in names]
    tasks = {task or _task_of(column) for column in columns}
    if tasks == {"regression"}:
        y = np.column_stack([_numbers(data, name) for name in names])
        return attrs.evolve(data, y=y, targets=tuple(names), classes=())
    if len(names) > 1:
        raise CalibrantError(
            "a classification target cannot be modelled together with other targets ({targets}). Build a "
            "separate model for it",
            code="mixed_targets",
            targets=listing(names),
        )
    labels = tidy_classes(names[0], as_labels(columns[0]), known)
    if columns[0].dtype.kind == "U":
        data = attrs.evolve(data, properties={**data.properties, names[0]: labels})
    classes = _in_order(np.unique(labels[labels != ""]))
    if len(classes) > MAX_CLASSES:
        raise CalibrantError(
            "target {target!r} has {n_classes} different values, but at most {limit} classes are supported",
            code="too_many_classes",
            target=names[0],
            n_classes=len(classes),
            limit=MAX_CLASSES,
        )
    y = np.where((labels == "")[:, None], np.nan, labels[:, None] == classes)
    return attrs.evolve(data, y=y, targets=tuple(names), classes=tuple(classes.tolist()))


def _task_of(column: NDArray[Any]) -> Task:
    # A few words among numbers are typing errors that must be reported. They do not make the column classes.
    if column.dtype.kind != "U":
        return "regression"
    distinct, counts = np.unique(column[column != ""], return_counts=True)
    numbers = as_numbers(distinct)
    numbers = numbers[np.isfinite(numbers)]
    if len(np.unique(numbers)) < len(numbers) and counts.min() > 1:  # codes such as 1.1 and 1.10
        return "classification"
    return "regression" if 2 * len(numbers) >= len(distinct) else "classification"


def _in_order(classes: Texts) -> Texts:
    return classes[np.argsort(as_numbers(classes), kind="stable")]


def _numbers(data: Data, name: str) -> Floats:
    column = data.properties[name]
    values = as_numbers(column)
    wrong = np.isinf(values)
    if column.dtype.kind == "U":
        wrong |= np.isnan(values) & (column != "")
    if wrong.any():
        row = wrong.argmax()
        raise CalibrantError(
            "target {target!r}: sample {sample!r} has the value {value!r}, which is not a finite number. "
            'Correct the value, or declare it with {remedy} if it means "not measured". If the target holds '
            "classes, use a classifier such as `plsda`",
            code="not_a_number",
            target=name,
            sample=data.samples[row],
            value=str(column[row]),
            remedy=Remedy("missing", str(column[row])),
        )
    codes = missing_codes(values)
    if codes.any():
        value = str(as_labels(values[codes])[0])
        others = values[~codes]
        raise CalibrantError(
            "target {target!r}: the value {value} of {samples} lies far outside the range of the other "
            'samples ({low:g} to {high:g}). If it is a code for "not measured", declare it with {remedy}',
            code="missing_value_code",
            target=name,
            samples=listing(data.samples[codes], 5),
            value=value,
            low=np.nanmin(others),
            high=np.nanmax(others),
            remedy=Remedy("missing", value),
        )
    return values


def rows_with_targets(data: Data) -> Ints:
    """Find the rows that have a reference value for every target. A warning counts the other rows.

    Args:
        data: spectra with their targets.

    Returns:
        The positions of those rows.

    Raises:
        CalibrantError: if no row has all the reference values.
    """
    rows = np.flatnonzero(~np.isnan(data.y).any(axis=1))
    if data.targets and not (rows.size and data.y.size):
        raise CalibrantError(
            "no row has a reference value for {targets}",
            code="no_reference_values",
            targets=joined(data.targets, AND),
        )
    if len(rows) < len(data):
        warn(
            Message.plural(
                "{n_lacking} of {n_rows} rows has no reference value for {targets} and was excluded.",
                "{n_lacking} of {n_rows} rows have no reference value for {targets} and were excluded.",
                n=len(data) - len(rows),
                code="missing_reference_values",
                n_lacking=len(data) - len(rows),
                n_rows=len(data),
                targets=joined(data.targets, OR),
            )
        )
    return rows


def require_untreated(spectra: Data) -> None:
    """Refuse to estimate an error on spectra whose preprocessing was fitted to their reference values."""
    marks = as_labels(spectra.properties.get(LEARNED_FROM, []))
    if (marks != "").any():
        raise CalibrantError(
            "these spectra were preprocessed by steps that were fitted to their own reference values of "
            "{target} (see the column {column}), so any error estimate would be optimistically biased. Use "
            "the raw spectra, and put the preprocessing steps in the recipe",
            code="target_leakage",
            target=marks[marks != ""][0],
            column=LEARNED_FROM,
        )


def with_bounds(data: Data, bounds: Mapping[str, Ends]) -> Data:
    """Attach the physical limits of the targets. A reference value outside these limits is an error."""
    if data.classes:
        with at("bounds"):
            raise CalibrantError(
                "a classification target cannot have bounds. Remove this setting", code="not_for_classes"
            )
    beyond = np.abs(within(data.y, data.targets, bounds) - data.y) > 0
    for name, values, rows in zip(data.targets, data.y.T, beyond.T, strict=True):
        if rows.any():
            named = (
                f"{sample} ({value:g})"
                for sample, value in zip(data.samples[rows], values[rows], strict=True)
            )
            with at("bounds"):
                raise CalibrantError(
                    "the reference value of {target} is outside the bounds for {samples}. Correct the "
                    "values, exclude the samples, or widen the bounds",
                    code="outside_bounds",
                    target=name,
                    samples=listing(named, 5),
                )
    return attrs.evolve(data, bounds=bounds)


def within(values: Floats, targets: Sequence[str], bounds: Mapping[str, Ends]) -> Floats:
    """Clip values (sample, target) to the bounds of their targets."""
    if not bounds:
        return values
    low, high = np.array([bounds.get(name, (None, None)) for name in targets], dtype=float).T
    return np.where(values < low, low, np.where(values > high, high, values))  # None becomes NaN: no limit


def require_spread(data: Data, least_rows: int, *, one_class_is_enough: bool = False) -> None:
    """Refuse calibration rows from which nothing can be learned."""
    if len(data) < least_rows:
        raise CalibrantError(
            "the calibration set is too small: at least {fewest} rows are needed, but it has {n_rows}",
            code="too_few_samples",
            n_rows=len(data),
            fewest=least_rows,
        )
    if data.classes and one_class_is_enough:
        return
    for column, name in enumerate(data.targets):
        if not varying(data.y if data.classes else data.y[:, [column]]).any():
            problem = Message(
                "target {target!r} is constant: every calibration sample has the value {value}",
                code="constant_target",
                target=name,
                value=reference_values(data)[0, column],
            )
            if data.classes:
                raise CalibrantError(
                    "{problem}. To model a single class, use `simca` or `spectral_match`",
                    code=problem.code,
                    problem=problem,
                )
            raise CalibrantError(problem)


def reference_values(data: Data) -> NDArray[Any]:
    """Return the reference values, (sample, target), as numbers or as class labels."""
    return np.array(data.classes)[data.y.argmax(axis=1), None] if data.classes else data.y


def for_fitting(data: Data, transform: TargetTransform | None) -> Data:
    """Transform the targets to the scale on which the model is fitted."""
    if not transform:
        return data
    if data.classes:
        with at("target_transform"):
            raise CalibrantError(
                "a classification target cannot be transformed. Remove this setting", code="not_for_classes"
            )
    y = transformed(data.y, transform)
    if not np.isfinite(y).all():
        row, column = np.argwhere(~np.isfinite(y))[0]
        with at("target_transform"):
            raise CalibrantError(
                "the {transform} transform needs values {allowed}, but sample {sample!r} has {target} = "
                "{value:g}",
                code="outside_transform_domain",
                transform=transform,
                allowed=_TRANSFORMS[transform][2],
                sample=data.samples[row],
                target=data.targets[column],
                value=data.y[row, column],
            )
    return attrs.evolve(data, y=y, target_transform=transform)


def transformed(y: Floats, transform: TargetTransform | None) -> Floats:
    """Apply a `target_transform` to reference values or predictions.

    Args:
        y: the values in their original units, of any shape.
        transform: `log`, `log1p`, `sqrt`, or None for no transform.

    Returns:
        The transformed values. A value outside the domain of the transform becomes NaN or infinite.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(_TRANSFORMS[transform][0](y)) if transform else y


def in_original_units(predicted: Floats, transform: TargetTransform | None) -> Floats:
    return np.asarray(_TRANSFORMS[transform][1](predicted)) if transform else predicted


def decided(
    outputs: Floats, classes: Sequence[str], transform: TargetTransform | None, rejected: Mask | None = None
) -> NDArray[Any]:
    """Convert model outputs to original units or class labels, (sample, target). Rejected rows get ""."""
    if not classes:
        return in_original_units(outputs, transform)
    labels = np.array(classes)[outputs.argmax(axis=1), None]
    return labels if rejected is None else np.where(rejected[:, None], "", labels)
