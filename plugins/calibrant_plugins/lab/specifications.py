"""Specification limits, and the rule that decides whether a result meets them."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import calibrant as cb
from calibrant.io import find_column
from calibrant.messages import OR, SEMICOLONS, at, joined, unknown

Specifications = dict[str, list[Any]]
"""For a numeric target, its lower and upper limit, either of which may be None. Otherwise, its classes."""

Values = tuple[Any, float | None, float | None]
"""A result's value for one target, and the ends of its prediction interval."""


def checked_specifications(given: Mapping[str, Any], model: cb.Model) -> Specifications:
    specifications = {}
    with at("specifications"):
        if not isinstance(given, Mapping):
            raise cb.CalibrantError(
                "give the limits of each target, as in `{{'protein': (11, 14)}}`",
                code="invalid_specification",
            )
        for title, limits in given.items():
            target = find_column(str(title), model.targets)
            classes = model[target].calibrations[0].classes
            with at(target):
                specifications[target] = _classes(limits, classes) if classes else _limits(limits)
    return specifications


def _classes(given: Any, known: Sequence[str]) -> list[Any]:
    names = [str(name) for name in (given if isinstance(given, list | tuple | set) else [given])]
    for name in names or [""]:
        if name not in known:
            raise unknown(cb.Message("class"), name, known)
    return sorted(names)


def _limits(given: Any) -> list[Any]:
    is_pair = isinstance(given, list | tuple) and len(given) == 2
    if is_pair and all(end is None or isinstance(end, numbers.Real) for end in given):
        low = -math.inf if given[0] is None else float(given[0])
        high = math.inf if given[1] is None else float(given[1])
        if low < high and (math.isfinite(low) or math.isfinite(high)):
            return [end if math.isfinite(end) else None for end in (low, high)]
    raise cb.CalibrantError(
        "give a lower limit and a larger upper limit, of which one may be empty, not {value}",
        code="invalid_specification",
        value=given,
    )


def decision(specifications: Specifications, values: Mapping[str, Values], status: str) -> str:
    """`pass`, `fail` or `inconclusive`; empty if there are no specifications."""
    if not specifications:
        return ""
    if status in ("outlier", "no_match"):
        return "fail"
    if status in ("unreadable", "ambiguous"):  # the mean of scans that disagree describes no sample
        return "inconclusive"
    decisions = {_for_target(limits, *values[target]) for target, limits in specifications.items()}
    return next(name for name in ("fail", "inconclusive", "pass") if name in decisions)


def _for_target(limits: Sequence[Any], value: Any, lower: float | None, upper: float | None) -> str:
    if isinstance(value, str):
        return "pass" if value in limits else "fail"
    if lower is None or upper is None:
        return "inconclusive"
    low = -math.inf if limits[0] is None else limits[0]
    high = math.inf if limits[1] is None else limits[1]
    if low <= lower and upper <= high:
        return "pass"
    return "fail" if upper < low or lower > high else "inconclusive"


def in_words(specifications: Specifications) -> str:
    parts = [cb.Message.of(_limits_in_words(limits)).at(target) for target, limits in specifications.items()]
    return joined(parts, SEMICOLONS) or cb.Message("none")


def _limits_in_words(limits: Sequence[Any]) -> str:
    if isinstance(limits[0], str):
        return joined(limits, OR)
    low, high = ("" if end is None else f"{end:.12g}" for end in limits)
    if not high:
        return cb.Message("at least {low}", low=low)
    return (
        cb.Message("{low} to {high}", low=low, high=high) if low else cb.Message("at most {high}", high=high)
    )
