"""Sample ids: which column holds them, and how those of two files are matched."""

import collections
import functools
import re
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from calibrant.base.arrays import Texts
from calibrant.base.columns import as_labels, as_numbers
from calibrant.base.errors import CalibrantError, guessed, unknown
from calibrant.base.messages import Message, Remedy
from calibrant.data.names import (
    are_kinds,
    are_whole,
    is_counter,
    mistyped_ids,
    shorter_names,
    starts_of,
    stem_of,
)
from calibrant.data.reading.titles import names_an_axis

_SAMPLE = r"samples?|specimen|probe|[eé]chantillon|muestra|amostra|campione|样品|样本|试样|file|文件"
_ID = r"ids?|names?|no|nr|number|code|identifier|#|nom|编号|名称|序号|号|名"
_MENTIONS_IDS = re.compile(
    rf"(?<![a-z])({_SAMPLE}|(lab)?id|name|lims|编号|名称)(?![a-z])|code|nummer|accession|(lab|prob)\w*\W*(no|nr|num)",
    re.I,
)
_COUNTS_ROWS = re.compile(r"\W*(no|nr|n°|#|index|row|line|item|s/?n|s\W*no|lfd\W*nr|序号|)\W*", re.I)

_MOST_CLASSES = 10  # a column with no more distinct values than this, some repeated, holds classes
_MOST_ROWS_PER_ID = 10  # so does a column with at least this many rows per distinct value
_MOST_ROWS_PER_OTHER_ID = 6  # the corresponding limit for a column that would replace a row counter
_MATCHING_SHARE = 0.8  # a column competes with a row counter if it has this share of its matches
_FEWEST_MATCHES = 3  # fewer matching ids than this may be a coincidence


def id_likeness(title: str) -> int:
    """Rate how strongly a column title suggests sample ids.

    Args:
        title: the title of a column.

    Returns:
        2 for a title such as `Sample ID`, 1 for a title such as `name`, and otherwise 0.
    """
    if re.fullmatch(rf"\W*({_SAMPLE})[\s_.-]*({_ID})?\.?\s*:?", title, re.I):
        return 2
    return int(bool(re.fullmatch(rf"\W*({_ID})\.?\s*:?", title, re.I)))


def mentions_ids(title: str) -> bool:
    """Whether a title refers to ids anywhere, as `barcodeID` and `Lab no` do."""
    return bool(id_likeness(title) or _MENTIONS_IDS.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title)))


def is_row_counter(title: str, column: Any) -> bool:
    """Whether a column just numbers the rows. Some may have been deleted since, or all sorted."""
    labels = as_labels(column)
    numbers = as_numbers(labels[labels != ""])
    if len(numbers) < 2 or not are_whole(numbers):
        return False
    steps = np.diff(numbers)
    counts_on = (steps > 0).all() and np.mean(steps == 1) >= 0.5
    if _COUNTS_ROWS.fullmatch(title):
        return bool(counts_on or is_counter(numbers))
    return bool(counts_on and numbers[0] <= 1)


def id_position(
    titles: Sequence[str], columns: Sequence[Any], id_column: str | None, samples: Texts | None = None
) -> int | None:
    """Find the column of sample ids among the non-spectral columns of a table.

    Args:
        titles: the title of each column.
        columns: the values of each column.
        id_column: the reading option of that name: a title, `none`, or None to find the column automatically.
        samples: for a table of reference values, the ids of the spectra that it will be joined to.

    Returns:
        The position of the column, or None if no column holds ids.

    Raises:
        CalibrantError: if `id_column` is not among the titles, or if the choice of column is ambiguous.
    """
    if id_column is not None:
        folded = [title.casefold() for title in titles]
        if id_column.casefold() in folded:
            return folded.index(id_column.casefold())
        if id_column == "none":
            return None
        raise unknown(Message("id column"), id_column, [*titles, "none"])
    labels = [as_labels(column) for column in columns]
    filled = [place for place, column in enumerate(labels) if (column != "").any()]
    if not filled:
        return None
    if samples is not None:
        return _best_match(titles, labels, filled, samples)
    place = max(filled, key=lambda place: id_likeness(titles[place]))
    if not id_likeness(titles[place]) and not _holds_ids(titles[place], labels[place]):
        return None
    if are_kinds(labels[place]):  # `Sample` = grain, flour beside a column `ID`
        others = [other for other in filled if id_likeness(titles[other]) and not are_kinds(labels[other])]
        place = next(iter(others), place)
    place = next(iter(_ids_beside_a_counter(place, titles, labels)), place)
    where = repr(titles[place]) if titles[place] else Message("the untitled column")
    guessed("the sample ids were read from {column}", "id_column", code="chosen_id_column", column=where)
    return place


def _is_text(labels: Texts) -> bool:
    return bool(np.isnan(as_numbers(labels[labels != ""])).mean() > 0.5)


def _is_text_or_whole(labels: Texts) -> bool:
    return _is_text(labels) or are_whole(as_numbers(labels))


def _holds_ids(title: str, labels: Texts) -> bool:
    """Whether a first column holds ids, although its title does not say so."""
    if title and not names_an_axis(title):
        # Ids repeat only as replicates do; a column with few values holds classes.
        distinct = len(set(labels))
        return _is_text(labels) and (
            distinct == len(labels) or distinct > max(_MOST_CLASSES, len(labels) / _MOST_ROWS_PER_ID)
        )
    return _is_text_or_whole(labels)


def _ids_beside_a_counter(place: int, titles: Sequence[str], labels: Sequence[Texts]) -> list[int]:
    """If the column at `place` only counts rows, list the other columns that look like ids, best first."""
    if not is_row_counter(titles[place], labels[place]):
        return []
    counter_likeness = id_likeness(titles[place])
    candidates = []
    for other, (title, column) in enumerate(zip(titles, labels, strict=True)):
        filled = column[column != ""]
        likeness = id_likeness(title)
        has_id_title = likeness == 2 or (counter_likeness < 2 and (likeness or _MENTIONS_IDS.search(title)))
        if (
            other == place
            or not has_id_title
            or len(set(filled)) < max(2, len(filled) / _MOST_ROWS_PER_OTHER_ID)
        ):
            continue
        is_no_better = is_row_counter(title, column) and likeness <= counter_likeness
        if _is_text_or_whole(filled) and not is_no_better:
            candidates.append(other)
    return sorted(candidates, key=lambda other: -id_likeness(titles[other]))


def _best_match(titles: Sequence[str], labels: Sequence[Texts], filled: list[int], samples: Texts) -> int:
    @functools.cache
    def matches(place: int) -> int:
        ids = as_ids(labels[place], samples)
        return len(set(ids_of_scans(samples, ids).tolist()) & set(ids.tolist()))

    named = [place for place in filled if id_likeness(titles[place])]
    named.sort(key=lambda place: -id_likeness(titles[place]))
    # Whole numbers may match the ids by chance, so only a column of text is chosen by its matches alone.
    text = [place for place in filled if np.isnan(as_numbers(labels[place][labels[place] != ""])).any()]
    best = max([*(named or filled[:1]), *text], key=matches)
    if not matches(best) or not is_row_counter(titles[best], labels[best]):
        return best
    return _instead_of_a_counter(best, titles, labels, matches)


def _instead_of_a_counter(
    counter: int, titles: Sequence[str], labels: Sequence[Texts], matches: Callable[[int], int]
) -> int:
    """The column to join by, when one that fits the ids may only be counting the rows."""
    candidates = _ids_beside_a_counter(counter, titles, labels)
    if candidates:
        best = max(candidates, key=matches)
        if matches(best):
            return best
    says_sample = re.fullmatch(_SAMPLE, titles[counter], re.I)  # then 1, 2, 3 may well be the ids
    for other, (title, column) in enumerate(zip(titles, labels, strict=True)):
        if matches(other) < max(_MATCHING_SHARE * matches(counter), _FEWEST_MATCHES) or is_row_counter(
            title, column
        ):
            continue
        if _MENTIONS_IDS.search(title) and not says_sample:
            return other
        if _MENTIONS_IDS.search(title) or id_likeness(titles[counter]) < 2:
            raise CalibrantError(
                "the columns {column!r} and {other!r} both match the ids of the spectra. Name the correct "
                "column, for example with {example}",
                code="ambiguous_id_column",
                column=titles[counter],
                other=title,
                example=_naming(title),
            )
    if candidates and not says_sample:
        raise CalibrantError(
            "no id in the column {column!r} matches a spectrum. The column {counter!r} matches, but it "
            "looks like row numbers and was not used. If it does hold the sample ids, use {example}",
            code="ambiguous_id_column",
            column=titles[candidates[0]],
            counter=titles[counter],
            example=_naming(titles[counter]),
        )
    return counter


def _naming(title: str) -> Message:
    return Message(
        "{remedy} \"{{path: FILE, id_column: '{column}'}}\"", remedy=Remedy("references"), column=title
    )


def as_ids(labels: Any, samples: Texts) -> Texts:
    """Convert the labels in a table to sample ids: `a.spc` becomes `a` if the spectra have that id.

    Args:
        labels: the table's column of ids or file names.
        samples: the ids of the spectra.

    Returns:
        The id for each label. A label that is not the file name of a sample stays as it is.
    """
    known, labels = set(samples.tolist()), as_labels(labels).tolist()
    stems = {label: PurePath(label).stem for label in set(labels) - known if _is_file_of(label, known)}
    uses = collections.Counter(stems.values())  # a.0 and a.1 are not both the one spectrum a
    return np.array(
        [stems[label] if label in stems and uses[stems[label]] == 1 else label for label in labels], str
    )


def _is_file_of(label: str, known: set[str]) -> bool:
    stem, _, suffix = label.rpartition(".")
    # 12.5 is a number, not a file of the sample 12.
    return stem in known and (suffix.isalpha() or not stem.isdigit())


def ids_of_scans(scans: Texts, ids: Texts) -> Texts:
    """Match the names of scans to the ids of a reference table: 100_1 and 100_2 both give 100.

    Args:
        scans: the name of each scan, (n_scans,).
        ids: the sample ids in the reference table.

    Returns:
        The sample id of each scan, (n_scans,). A scan without a match keeps its name.
    """
    known = set(ids.tolist()) - {""}
    # Where the laboratory lists 12 and 12b apart, 12a is a third sample.
    samples = known - {stem_of(sample) for sample in known if stem_of(sample) != sample}
    whole = known | mistyped_ids(scans.tolist())
    found = [
        next((stem for stem in shorter_names(name, whole) if stem in samples), name)
        for name in scans.tolist()
    ]
    if known.isdisjoint(found):  # perhaps every name starts with its id, as Cotton_C01_Back_05 does
        starts = [next((start for start in starts_of(name) if start in samples), name) for name in found]
        if len(samples.intersection(starts)) >= max(_FEWEST_MATCHES, len(samples) / 2):
            found = starts
    return np.array(found, dtype=str)


def names_of_files(paths: Sequence[PurePath]) -> list[str]:
    """Derive sample ids from the names of files that hold one spectrum each.

    Numbered extensions (a.0, a.1) are kept if they distinguish the files. If each sample has its own folder,
    the name of the folder is put in front.

    Args:
        paths: the files.

    Returns:
        An id for each file.
    """
    numbered = collections.Counter(
        stem for stem, _ in {(path.stem, path.name) for path in paths if _is_numbered(path)}
    )
    keeps_number = max(numbered.values(), default=0) > 1
    names = [path.name if keeps_number and _is_numbered(path) else path.stem for path in paths]
    # With a folder for each sample, the same few names recur. With one a day, the names are the samples.
    if len(set(names)) < len({path.parent for path in paths}):
        return [f"{path.parent.name}_{name}" for path, name in zip(paths, names, strict=True)]
    return names


def _is_numbered(path: PurePath) -> bool:
    return path.suffix[1:].isdigit()
