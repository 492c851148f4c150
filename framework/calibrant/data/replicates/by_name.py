"""Finding replicate scans by names such as S12_1 and S12_2. Other evidence must confirm the names."""

import re
from collections.abc import Iterator

import numpy as np

from calibrant.base.arrays import Ints
from calibrant.data.groups import Groups, divided, first_equal, group_sizes, is_first_row, n_distinct
from calibrant.data.names import MOST_SCANS, parts_of, shared_name, stems_of
from calibrant.data.replicates.evidence import (
    USUAL_SCANS,
    Evidence,
    chance_of_a_tie,
    has_replicates,
    is_beyond_chance,
    probes,
    replicate_pairs,
)
from calibrant.data.replicates.likeness import Likeness, spread_between, spread_within

_MOST_PARTS = 8
_AGREEING_SHARE = 0.8  # this share of the rows must support the names, which allows for a few errors
_MOST_VALUES_PER_STEM = 1.3  # with more reference values per stem on average, the stems are not samples
_SIGNIFICANCE = 0.05  # the significance level at which equal values confirm the names
_FEW_PAIRS = 0.1  # if a smaller share of the pairs has two values, each sample's value was written once
_FEWEST_ROWS = 8  # replicate scans that are needed to confirm the names by nearest neighbours alone
_SMALL_STEP = 0.5  # values within a sample differ by at most this fraction of the step between samples
_PURE_SHARE = 0.9  # the share of replicate pairs that must have the same class
_BATCH_SIZE = 4  # a stem with more than this multiple of the usual number of scans is a class or a batch
_SAYS_SCAN = re.compile(r"(rep(licate|eat)?|scan|dup(licate)?|重复)[\s_.-]*\d*$")
_DATE = re.compile(r"(?<!\d)((19|20)\d\d[-_.]?|\d\d[-_.]?)(0[1-9]|1[0-2])[-_.]?([0-2]\d|3[01])$")


def by_names(evidence: Evidence, known: Ints, batch: Ints) -> Ints | None:
    """Return the sample of each row, or None. `known` groups the rows that are already known replicates."""
    groupings = list(_groupings(evidence, known))
    if not groupings:
        return None
    confirmed = [stem for stem in groupings if _shares_values(evidence, stem)]
    if confirmed:  # the coarsest, as S12_a_1 and S12_b_1 may be two packings of one sample
        return _with_typos_corrected(evidence, min(confirmed, key=n_distinct))
    finest = _unconfirmed(evidence, groupings, known)
    if finest is None or evidence.is_numeric:
        return finest
    return _coarsest_related(evidence, finest, groupings, batch)


def confirmed_names(evidence: Evidence, stem: Ints, source: Ints) -> Ints:
    """Keep the groups of `stem` that reference values or spectra confirm, so that they can be averaged."""
    alone = np.arange(len(stem))
    if evidence.is_numeric or _shares_values(evidence, stem):
        return stem
    if source.any() and (stem == source).all():  # the rows of files without ids
        return alone
    finest = divided(stem, _numbered(stems_of(evidence.names), evidence))
    # The scans must be similar both at one position on a sample and between its positions.
    between_places = replicate_pairs(stem, among=is_first_row(finest))
    if not Likeness.of(evidence.shapes, *between_places, stem, evidence.label).is_close:
        stem = finest
    if not Likeness.within(evidence.shapes, stem, evidence.label).is_close:
        return alone
    # wheat_1 and wheat_2 are two samples of one material, and 20250301_1 and _2 are two of one day.
    samples = Groups.by(stem)
    names = np.array(evidence.names)
    shared = [shared_name(names[rows]) for rows in samples.members()]
    is_no_id = np.array([not re.search(r"\d", name) or bool(_DATE.search(name)) for name in shared])[
        samples.of_row
    ]
    is_scattered = spread_within(evidence.shapes, stem) > spread_between(evidence.shapes, stem) / 2
    is_large = group_sizes(stem) > _usual_size(stem)
    return np.where(is_no_id | (is_large & is_scattered), alone, stem)


def _coarsest_related(evidence: Evidence, stem: Ints, groupings: list[Ints], batch: Ints) -> Ints:
    """Merge positions on one specimen (Cotton_C01_Back, Cotton_C01_Front) if their spectra are related."""
    for coarser in sorted(groupings, key=n_distinct):
        is_coarser = n_distinct(coarser) < n_distinct(stem) and (coarser[stem] == coarser).all()
        is_plausible = evidence.label.any() or _usual_size(coarser) <= MOST_SCANS
        if not (is_coarser and is_plausible and _divides_classes(evidence, coarser, per_class=3)):
            continue
        first, second = replicate_pairs(coarser, among=is_first_row(stem))
        if evidence.are_batches(coarser, batch) or evidence.tells_apart(first, second):
            continue
        if Likeness.of(evidence.shapes, first, second, coarser, evidence.label).is_related:
            return coarser
    return stem


def _unconfirmed(evidence: Evidence, groupings: list[Ints], known: Ints) -> Ints | None:
    """Return the finest grouping that the names suggest, when no equal reference values confirm them."""
    stem = _numbered(stems_of(evidence.names), evidence)
    if _joins_further_rows(stem, known) and _usual_size(stem) <= USUAL_SCANS:
        if evidence.is_numeric:
            return stem if _is_confirmed_otherwise(evidence, stem, known) else None
        says_scans = np.mean([bool(_SAYS_SCAN.search(name)) for name in evidence.names]) > 0.5
        is_contradicted = not evidence.label.any() and (
            evidence.tells_apart(*replicate_pairs(stem))
            or (not says_scans and Likeness.within(evidence.shapes, stem).is_unrelated())
        )
        if _divides_classes(evidence, stem) and not is_contradicted:
            return _without_batches(stem)
    confirmed = [grouping for grouping in groupings if _spectra_agree(evidence, grouping, known)]
    return _without_batches(max(confirmed, key=n_distinct)) if confirmed else None


def _numbered(names: list[str], evidence: Evidence) -> Ints:
    """For each name, the first row that has it. An empty name is shared with none."""
    first: dict[str, int] = {}
    stem = np.array([first.setdefault(name, row) if name else row for row, name in enumerate(names)], np.intp)
    return stem if evidence.scope is None else divided(stem, evidence.scope)


def _joins_further_rows(stem: Ints, known: Ints) -> bool:
    """Whether `stem` gives several samples, and joins rows that `known` keeps apart."""
    return bool(stem.any() and (known != known[stem]).any())


def _groupings(evidence: Evidence, known: Ints) -> Iterator[Ints]:
    """Yield the groupings by each part of the names that could be the sample id: stem, start or end."""
    names = evidence.names
    parts = parts_of(names)
    most = max(map(len, parts))
    if most < 2:
        return
    stems = stems_of(names)
    candidates = [stems, stems_of(stems)] if stems != names else []
    for count in range(1, min(most, _MOST_PARTS)):
        candidates += [
            [" ".join(words[:count]) for words in parts],
            [" ".join(words[count:]) for words in parts],
        ]
    groupings = (_numbered(candidate, evidence) for candidate in candidates)
    yield from (stem for stem in groupings if _joins_further_rows(stem, known))


def _shares_values(evidence: Evidence, stem: Ints) -> bool:
    """Whether rows with the same stem share a reference value far more often than other rows do."""
    if not evidence.is_numeric and _usual_size(stem) > MOST_SCANS:
        return False  # a year or a batch
    value = evidence.value
    stem, value = stem[value >= 0], value[value >= 0]
    n_stems, n_values = n_distinct(stem), n_distinct(stem * len(evidence) + value)
    n_pairs, n_equal = len(stem) - n_stems, len(stem) - n_values
    if not n_pairs or n_equal < _AGREEING_SHARE * n_pairs or n_values > _MOST_VALUES_PER_STEM * n_stems:
        return False
    # In a sorted file neighbours tie anyway.
    next_is_other = stem[1:] != stem[:-1]
    by_order = np.mean((value[1:] == value[:-1])[next_is_other]) if next_is_other.any() else 1.0
    firsts = np.unique(stem, return_index=True)[1]
    chance = max(chance_of_a_tie(value[firsts]), by_order, 1 / n_stems)
    return is_beyond_chance(n_equal, n_pairs, chance, rare=_SIGNIFICANCE)


def _with_typos_corrected(evidence: Evidence, stem: Ints) -> Ints:
    """Assign a scan with a mistyped name to the sample that has the same reference value."""
    value, stem = evidence.value, stem.copy()
    first, second = replicate_pairs(stem, among=value >= 0)
    for row in np.flatnonzero(np.isin(stem, stem[first[value[first] != value[second]]])):
        others = np.setdiff1d(np.flatnonzero(value == value[row]), row)
        if value[row] >= 0 and others.size and stem[row] not in stem[others]:
            stem[row] = stem[others[np.abs(others - row).argmin()]]
    return stem


def _is_confirmed_otherwise(evidence: Evidence, stem: Ints, known: Ints) -> bool:
    """Confirm names without equal values: only the first scan may have a value, or each has its own."""
    first, second = replicate_pairs(stem, among=evidence.value >= 0)
    if len(first) < _FEW_PAIRS * len(replicate_pairs(stem)[0]):
        return n_distinct(stem[evidence.value >= 0]) > _AGREEING_SHARE * n_distinct(stem)
    rows = probes(np.flatnonzero(has_replicates(stem)))
    if (
        len(rows) >= _FEWEST_ROWS
        and np.mean(stem[evidence.nearest(rows, known)] == stem[rows]) > _AGREEING_SHARE
    ):
        return True
    # In a sorted file, each value is close to the next whatever the names.
    steps, is_within = np.abs(np.diff(evidence.level)), stem[1:] == stem[:-1]
    within, between = (steps[selected & ~np.isnan(steps)] for selected in (is_within, ~is_within))
    if within.size and between.size and within.mean() > _SMALL_STEP * np.median(between):
        return False
    return evidence.has_close_values(first, second) and _nearest_share_stems(evidence, stem, known)


def _usual_size(stem: Ints) -> float:
    sizes = np.bincount(stem)
    return float(np.median(sizes[sizes > 1]))


def _divides_classes(evidence: Evidence, stem: Ints, per_class: float = 1.5) -> bool:
    """Whether each stem lies within a class, and a class has several: apple_1 to apple_5 are five apples."""
    label = evidence.label
    first, second = replicate_pairs(stem, among=label >= 0)
    is_pure = len(first) > 0 and np.mean(label[first] == label[second]) >= _PURE_SHARE
    return bool(is_pure) and n_distinct(stem) >= per_class * n_distinct(label)


def _spectra_agree(evidence: Evidence, stem: Ints, known: Ints) -> bool:
    """Confirm names by the spectra, if a sample has many scans or the scan number is not last in a name."""
    has_classes = evidence.label.any()
    return (
        not evidence.is_numeric
        and has_replicates(stem).mean() > 0.5
        and (has_classes or _usual_size(stem) <= MOST_SCANS)
        and _divides_classes(evidence, stem, per_class=4)
        and not evidence.tells_apart(*replicate_pairs(stem))
        and _nearest_share_stems(evidence, stem, known)
    )


def _nearest_share_stems(evidence: Evidence, stem: Ints, known: Ints) -> bool:
    rows = probes(np.flatnonzero(has_replicates(stem)))
    label = evidence.label + 1
    hits = np.sum(stem[evidence.nearest(rows, known)] == stem[rows])
    # The nearest spectrum is mostly of the same class anyway.
    chance = np.mean((group_sizes(stem)[rows] - 1) / (group_sizes(label)[rows] - 1).clip(1))
    # Two rows are often each other's nearest, and then count as one.
    return bool(hits > 2 * chance * len(rows)) and is_beyond_chance(hits // 2, len(rows) // 2, chance)


def _without_batches(stem: Ints) -> Ints:
    """Dissolve the groups that are far larger than usual, because their stem names a class or a batch."""
    is_too_large = group_sizes(stem) > _BATCH_SIZE * _usual_size(stem)
    return first_equal(np.where(is_too_large, len(stem) + np.arange(len(stem)), stem))
