"""Interpreting names: the sample id in a scan's name, and whether a column holds reference values."""

import collections
import re
from collections.abc import Container, Iterable, Iterator, Sequence

import numpy as np

from calibrant.base.arrays import Floats, Mask, Texts

_SCAN = (
    r"(?:rep(?:licate|eat)?|(?:re)?scan|run|spec(?:trum)?|dup(?:licate)?|meas|pos|spot|trial|take|r|s|t|重复)"
)
_SCAN_MARKS = [
    rf"[\s_.#/-]+{_SCAN}?[\s_.-]*\d+",  # S12_2, S12-rep2, S12.001
    r"[\s_-]*[(\[\uff08]\d+[)\]\uff09]",  # S12 (2)
    rf"(?:[\s_.-]+|(?<=\d))(?:[a-z]|{_SCAN}[\s_-]*\d*)",  # S12b, S12r2, S12_dup
]
_SCAN_NAME = re.compile(rf"(.+?)(?:{'|'.join(_SCAN_MARKS)})(?:\.[a-z]{{2,4}})?", re.I)
_RUNNING_NUMBER = re.compile(r"[^\W\d_]*\d+")  # the most frequent kind of name, which is quick to rule out
_LETTER_FOR_DIGIT = re.compile(r".{0,200}\d[OoIil](?![^\W_])")
_WORD_OR_NUMBER = re.compile(r"\d+|[^\W\d_]+")
_LONGEST_NAME = 200
_MISTYPED_SHARE = 0.25  # a letter after more of the ids than this is no typing error
MOST_SCANS = 12  # the most scans that one sample may have, unless reference values confirm more

GENERIC_NAME = (
    r"(?:sample|spectrum|spec|scan|meas(?:urement)?|row|col(?:umn)?|no|nr|untitled|unknown|样品|样本)"
)
"""What instruments call a spectrum that nobody has named."""

_CIRCUMSTANCE = re.compile(
    r"(?<![a-z])(temp|time|date|day|hour|humid|replic|repeat|scan|order|index|position|operator|analys|technician"
    r"|remark|comment|note|(rep|run|id|no|nr|row|column)(?![a-z]))|温度|湿度|时间|日期|重复|序号|编号|次数|备注",
    re.I,
)


def stem_of(name: str) -> str:
    """Remove the scan number from a name, if it has one: S12_2, S12b and S12 (2) all give S12."""
    if len(name) > _LONGEST_NAME or _RUNNING_NUMBER.fullmatch(name):
        return name
    match = _SCAN_NAME.fullmatch(name)
    return match[1] if match else name


def shorter_names(name: str, whole: Container[str] = ()) -> Iterator[str]:
    """Yield the stem of a name, then the stem of that stem, and so on. Any of them may be the sample id.

    A name in `whole` is not shortened further.
    """
    while name not in whole and (stem := stem_of(name)) != name:
        yield stem
        name = stem


def mistyped_ids(names: Iterable[str]) -> set[str]:
    """S1O and S1l are S10 and S11 mistyped, and no replicates of S1.

    The letter does mark a scan if S1N or S1k comes before it, or if many ids have it, as with left and right.
    """
    known = set(names)
    doubtful = {match[0] for match in map(_LETTER_FOR_DIGIT.match, known) if match}
    if not doubtful:
        return doubtful
    starts = {name[:length] for length in set(map(len, doubtful)) for name in known}
    n_ids = len({[name, *shorter_names(name)][-1] for name in known})
    uses = collections.Counter(name[-1] for name in doubtful)
    return {
        name
        for name in doubtful
        if name[:-1] + chr(ord(name[-1]) - 1) not in starts
        and uses[name[-1]] <= max(2, n_ids * _MISTYPED_SHARE)
    }


def are_scans_of(sample: str, names: Sequence[str]) -> Mask:
    """Which names are the sample's id followed by a scan mark: S1_2 and S1b for S1, but not S10 or S1O."""
    mistyped = mistyped_ids(names)
    return np.array([sample in shorter_names(name, mistyped) for name in names], dtype=bool)


def stems_of(names: Sequence[str]) -> list[str]:
    """Remove the scan number from each name: S12_2, S12b and S12 (2) all give S12.

    A first scan often has no number. If S_12_2 is among the names, S_12 therefore stays as it is.

    Args:
        names: the names of the scans.

    Returns:
        The stem of each name.
    """
    stems = [stem_of(name) for name in names]
    marked = {name: stem for name, stem in zip(names, stems, strict=True) if stem != name}
    mistyped = mistyped_ids(names)
    whole = mistyped | {stem for name, stem in marked.items() if name not in mistyped}
    return [name if name in whole else stem for name, stem in zip(names, stems, strict=True)]


def shared_name(scans: Texts) -> str:
    """Return the common part of the names, or "": S12 for S12_1 and S12b, or for S12_Back and S12_Top."""
    names: list[str] = list(dict.fromkeys(scans.tolist()))
    if len(names) == 1:
        return names[0]
    first, *others = ([name, *shorter_names(name), *starts_of(name)] for name in names)
    return next((name for name in first if all(name in candidates for candidates in others)), "")


def sample_name(scans: Texts) -> str:
    """Name a sample after its scans.

    Args:
        scans: the names of the sample's scans, (n_scans,).

    Returns:
        The common part of the names, such as S12 for S12_1 and S12_2. If there is none, the first name.
    """
    return shared_name(scans) or str(scans[0])


def starts_of(name: str) -> list[str]:
    """The name up to each of its separators, the longest first."""
    return [name[: separator.start()] for separator in re.finditer(r"[\s_-]", name[:_LONGEST_NAME])][::-1]


def parts_of(names: Sequence[str]) -> list[list[str]]:
    """The words and numbers of each name. A mistyped id is one part, so that it matches no other id."""
    mistyped = mistyped_ids(names)
    starts = (_LETTER_FOR_DIGIT.match(name) if mistyped else None for name in names)
    return [
        [start[0]] if start and start[0] in mistyped else _WORD_OR_NUMBER.findall(name)
        for name, start in zip(names, starts, strict=True)
    ]


def names_a_circumstance(title: str) -> bool:
    """Whether a column tells when or how something was measured, rather than what the sample holds."""
    return bool(_CIRCUMSTANCE.search(title))


def are_whole(values: Floats) -> bool:
    return bool((values == values.round()).all())


def is_counter(values: Floats) -> bool:
    """Whether the values are running numbers from 0 or 1, in any order and with any repeats."""
    distinct = np.unique(values[~np.isnan(values)])
    return bool(len(distinct) and distinct[0] in (0, 1) and (np.diff(distinct) == 1).all())


def are_kinds(labels: Texts) -> bool:
    """Whether the labels are a few categories, such as wheat and barley, and therefore not ids."""
    values, counts = np.unique(labels[labels != ""], return_counts=True)
    if not 0 < len(values) <= MOST_SCANS or counts.max() == 1:
        return False
    are_words = all(len(value) > 1 and not any(map(str.isdigit, value)) for value in values.tolist())
    return bool(are_words or np.median(counts) > MOST_SCANS)


def distinct_ids(ids: Texts) -> list[str]:
    """Tell apart the scans that share an id, as the recipe keys `exclude` and `corrections` name them.

    Args:
        ids: the id of each scan.

    Returns:
        For each scan, its id, or a name such as `S12 (scan 2 of 3)`.
    """
    totals, seen = collections.Counter(ids.tolist()), collections.Counter[str]()
    names = []
    for name in ids.tolist():
        seen[name] += 1
        names.append(f"{name} (scan {seen[name]} of {totals[name]})" if totals[name] > 1 else name)
    return names
