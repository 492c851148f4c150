"""Cleaning reference values: codes for "not measured", duplicates, and different spellings of a class."""

import collections
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.base.arrays import Floats, Mask, Texts
from calibrant.base.columns import as_labels, as_numbers
from calibrant.base.errors import warn
from calibrant.base.messages import Message, listing

_CODE = re.compile(r"-10*|10{5,}|-?9+(\.9+)?|-?99+8|-?(777|888)[78]*|-?3276[78]|65535|-?[\d.]+e\+[3-9]\d")
_DISCREPANT = 8  # duplicates disagree beyond this multiple of their usual difference
_FEWEST_VALUES = 3  # distinct ordinary values that are needed to judge what lies outside their range
_NEGATIVE_CODE = -9  # among non-negative values, a code of this value or lower always counts
_NEGATIVE_GAP = 0.25  # a negative code lies at least this fraction of the range below non-negative values
_SMALL_SPREAD = 0.5  # duplicates agree if their range is below this multiple of the SD between samples
_LARGE_SPREAD = 1.5  # the corresponding limit if the usual difference between duplicates is not known
_FEW_SAMPLES = 5  # fewer samples than this may be similar by chance, so their SD is not reliable
_RELATIVE_SPREAD = 0.2  # with so few samples, the range must also exceed this fraction of the mean
PLACEHOLDERS = {"-", "--", "---", "\u2013", "\u2014", "?", "/", "."}
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1[ _]?)+")


def missing_codes(values: Floats) -> Mask:
    """Mark the values that look like a missing-value code, such as -999, and lie far outside all others.

    Args:
        values: reference values, of shape (n,).

    Returns:
        True for each probable code.
    """
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    is_code = np.zeros(len(distinct), dtype=bool)
    for place in {*range(min(3, len(distinct))), *range(len(distinct))[-3:]}:  # a code is an extreme value
        is_code[place] = bool(_CODE.fullmatch(f"{distinct[place]:.12g}"))
    others = distinct[~is_code]
    if len(others) < _FEWEST_VALUES:
        return np.zeros(len(values), dtype=bool)
    gap = np.maximum(others[0] - distinct, distinct - others[-1]) / np.ptp(others)
    # A smaller gap is enough if the code is negative among non-negative values, or if it occurs repeatedly.
    is_impossible = (others[0] >= 0) & (
        (distinct <= _NEGATIVE_CODE) | ((distinct < 0) & (gap > _NEGATIVE_GAP))
    )
    is_far = (gap > 2) | ((gap > 1) & (counts > 1))
    return np.isin(values, distinct[is_code & (is_impossible | is_far)])


def too_far_apart(spreads: Floats, means: Floats) -> Mask:
    """Mark the samples whose determinations differ about as much as samples do, and far more than usual.

    `spreads` are the ranges of each sample's determinations, and `means` their means.
    """
    spreads = np.nan_to_num(spreads)
    if not spreads.any():
        return spreads > 0
    between = np.nanstd(means)
    differing = spreads > 0
    relative = spreads / np.maximum(np.abs(np.nan_to_num(means)), 1e-9 * spreads.max())
    if differing.sum() > 2 and np.median(spreads[differing]) < _SMALL_SPREAD * between:
        usual, usual_relative = np.median(spreads[differing]), np.median(relative[differing])
        return np.asarray(
            (spreads > max(_DISCREPANT * usual, _SMALL_SPREAD * between))
            & (relative > _DISCREPANT * usual_relative)
        )
    # There are too few duplicates to know the usual difference, or all disagree, as when ids were reused.
    least = _RELATIVE_SPREAD if len(means) < _FEW_SAMPLES else 0
    return np.asarray((spreads > _LARGE_SPREAD * between) & (relative > least))


def pooled_sd(values: Floats, sample: NDArray[Any]) -> float | None:
    """Return the pooled SD within samples, or None if no sample has two values."""
    known = np.isfinite(values)
    values = values[known]
    _, of_value, counts = np.unique(sample[known], return_inverse=True, return_counts=True)
    deviations = values - (np.bincount(of_value, values) / counts)[of_value]
    degrees_of_freedom = len(values) - len(counts)
    return float(np.sqrt(np.sum(deviations**2) / degrees_of_freedom)) if degrees_of_freedom else None


def without_missing(column: NDArray[Any], codes: Sequence[Any]) -> NDArray[Any]:
    """Blank the `codes` in a column. If only numbers remain, the column becomes numeric."""
    words = as_labels(list(codes))
    labels, numbers = as_labels(column), as_numbers(as_labels(column))
    is_missing = np.isin(numbers, as_numbers(words)) | np.isin(_folded(labels), _folded(words))
    if not is_missing.any():
        return column
    if np.isnan(numbers[~is_missing & (labels != "")]).any():
        return np.where(is_missing, "", labels)
    return np.where(is_missing, np.nan, numbers)


def _folded(labels: Texts) -> Texts:
    return np.array([" ".join(label.split()).casefold() for label in labels.tolist()], dtype=str)


def class_key(label: str) -> str:
    """Return a key that all spellings of a class share. A genotype such as Aa or AaBb keeps its case."""
    spaced = " ".join(unicodedata.normalize("NFKC", label).split())  # full-width letters too
    return spaced if _GENOTYPE.fullmatch(spaced.casefold()) else spaced.casefold()


def tidy_classes(name: str, labels: Texts, known: Sequence[str] = ()) -> Texts:
    """Give each class one spelling: the one that is `known` to a model, or else the most frequent."""
    counts = collections.Counter(labels.tolist())
    spellings: dict[str, list[str]] = collections.defaultdict(list)
    for label, _ in counts.most_common():
        spellings[class_key(label)].append(label)
    known_by_key = {class_key(label): label for label in known}
    # A model may know the class 5% that is now read as the number 5.
    known_by_key |= {
        key.removesuffix("%"): label
        for key, label in known_by_key.items()
        if key.removesuffix("%") not in known_by_key
    }
    class_keys = [key for key in spellings if key and key not in PLACEHOLDERS]
    # A dash means "not known", unless it is the negative class beside a class such as "+".
    dash_is_class = len(class_keys) < 2 or any(re.fullmatch(r"[+±/-]+|\d\+", key) for key in class_keys)
    if len(class_keys) == 1 and len({label.strip() for label in spellings[class_keys[0]]}) > 1 and not known:
        return np.strings.strip(labels)  # R and r are the two classes
    standard_spelling: dict[str, str] = {}
    for key, written in spellings.items():
        if key in PLACEHOLDERS and key not in known_by_key and not (key in "-\u2013" and dash_is_class):
            warning = Message(
                "The label {label!r} was read as a missing class.",
                code="class_not_known",
                label=written[0],
            )
            warn(warning.at(name))
            standard_spelling |= dict.fromkeys(written, "")
            continue
        usual = known_by_key.get(key, " ".join(written[0].split()))
        standard_spelling |= {label: label if label in known else usual for label in written}
        if key and len(written) > 1:
            warning = Message(
                "The labels {spellings} were merged into one class, {label!r}.",
                code="classes_merged",
                spellings=listing(map(repr, written)),
                label=usual,
            )
            warn(warning.at(name))
    return np.array([standard_spelling[label] for label in labels.tolist()], dtype=str)
