"""`SampleTable`: which scans belong to each sample, and their batches and times."""

import functools
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
import pandas as pd

from calibrant.base.arrays import Ints, Mask, Texts
from calibrant.base.errors import unknown
from calibrant.base.messages import SEMICOLONS, Message, Remedy, joined
from calibrant.data.data import Data
from calibrant.data.groups import Groups, divided, first_equal, group_sizes, n_distinct
from calibrant.data.names import are_scans_of, sample_name
from calibrant.data.replicates.evidence import USUAL_SCANS
from calibrant.data.samples.batches import Batches
from calibrant.data.samples.results import measurements, running_numbers, told_apart
from calibrant.data.samples.times import Times

Group = str | bool | None
"""A column whose equal values stay together; None to find the replicates; False for no groups."""

_AND_BY = Message("{sign} and by {next}", sign="", next="")
_ALSO = Message("{batches}; also {next}", batches="", next="")


@attrs.frozen(kw_only=True, eq=False)
class Replicates:
    """Which rows are scans of one physical sample. The arrays have a number for each row.

    Attributes:
        specimen: shared by the rows that may be one sample. They count as one observation.
        certain: shared by those of them that are not in doubt, and so may make one result.
        groups: shared by the rows that stay on one side of every split: one specimen, or several.
        signs: the evidence by which the replicate scans were identified, in words.
        is_inferred: whether that was more than ids, identical spectra or a column.
        has_reused_ids: whether equal ids were found to name different samples.
        column: the column that names the samples or the groups, whether it was named or found.
        is_stated: whether the results were given, as by `with_results`, and so are not divided further.
    """

    specimen: Ints
    certain: Ints
    groups: Ints
    signs: tuple[str, ...] = ()
    is_inferred: bool = False
    has_reused_ids: bool = False
    column: str | None = None
    is_stated: bool = False


@attrs.frozen(kw_only=True, eq=False, slots=False)
class SampleTable:
    """The samples, groups, batches and times of a set of scans. Every workflow reads them here.

    Attributes:
        scans: each scan's own name.
        ids: the id of its sample, from the column of samples if there is one.
        sources: the file or folder that it came from; empty if there was only one.
        classes: its class, if the target has classes; else empty.
        lots: its lot, tray or the like, from all columns of batches.
        possible_batches: each way in which the scans fall into batches, the coarsest first.
        group_labels: the values of the column of samples or groups.
        group: the recipe's key of that name.
    """

    scans: Texts
    ids: Texts
    sources: Texts
    classes: Texts
    replicates: Replicates
    times: Times
    lots: Texts
    possible_batches: list[Batches]
    group_labels: Texts | None = None
    group: Group = None

    @property
    def specimen(self) -> Ints:
        """A number for each scan, which those of one physical sample share."""
        return self.replicates.specimen

    @property
    def n_samples(self) -> int:
        """The number of independent observations."""
        return n_distinct(self.specimen)

    def label(self, data: Data) -> Data:
        """Return the same rows with their specimens and groups filled in."""
        return attrs.evolve(data, specimen=self.specimen, groups=self.replicates.groups)

    def scans_of(self, sample: str) -> Mask:
        """The scans with this id. QC stands for QC_1 and QC_2 too."""
        ids = self.ids.tolist()
        is_named: Mask = (self.ids == sample) | are_scans_of(sample, ids)
        if not is_named.any():
            raise unknown(Message("sample"), sample, list(dict.fromkeys(ids)))
        return is_named

    def measurements_in_series(self, is_own: Mask) -> Ints:
        """A number for each measurement of one material that is measured again and again, in these scans.

        If they have no time, many scans in a row are a series and not replicates.
        """
        if self.replicates.is_stated:
            return self.specimen
        rows = np.arange(len(is_own))
        order = self.times.order
        run = np.cumsum(np.diff(is_own[order], prepend=False))[np.argsort(order)]
        is_series = np.isnan(self.times.days) & (group_sizes(run) >= USUAL_SCANS)
        key = first_equal(np.where(is_own & ~is_series, -1, rows))
        return measurements(key, self.times, self.scans, self.sources, is_own, is_series=True)

    def measurements_of(self, key: Ints) -> Ints:
        """Divide the rows that share a `key` by their days and files."""
        if self.replicates.is_stated or n_distinct(key) == len(key):
            return first_equal(key)
        if (self.lots != "").all():  # cup 1 of another tray is another result
            key = divided(key, first_equal(self.lots))
        return measurements(
            key, self.times, self.scans, self.sources, running_numbers(self.ids, self.sources)
        )

    @functools.cached_property
    def results(self) -> Groups:
        """The scans that make each result."""
        return Groups.by(self.measurements_of(self.replicates.certain))

    @functools.cached_property
    def names(self) -> Texts:
        """The id of each of the `results`. Several may have the same."""
        if len(self.results) == len(self.ids):
            return self.ids
        return np.array([sample_name(self.ids[rows]) for rows in self.results.members()])

    @functools.cached_property
    def labels(self) -> Texts:
        """The `names`, with the day, the class or the file added to any id that several results share."""
        first = self.results.first
        details = [
            detail[first] for detail in (self.times.day_labels, self.classes, self.lots, self.times.labels)
        ]
        return np.array(told_apart(self.names.tolist(), self.sources[first], details))

    @property
    def label_of_scan(self) -> Texts:
        """For each scan, the label of its result."""
        return self.labels[self.results.of_row]

    @property
    def is_worth_mentioning(self) -> bool:
        """False if every scan is simply a sample of its own."""
        has_groups = n_distinct(self.replicates.groups) < len(self.scans)
        return has_groups or self.replicates.has_reused_ids or self.group is False

    def to_frame(self) -> pd.DataFrame:
        samples, batches = self.label_of_scan, self.possible_batches[0].labels
        frame = pd.DataFrame(
            {
                "scan": self.scans,
                "sample": samples,
                "group": self._group_labels(samples),
                "batch": pd.Series(batches, dtype=object).where(batches != "", None),
                "time": self.times.as_column(),
            }
        )
        frame.attrs["evidence"] = self.evidence()
        return frame

    def _group_labels(self, samples: Texts) -> Texts:
        """The value of the group's column; or the id that its scans share; or else its first sample."""
        groups = Groups.by(self.replicates.groups)
        written = self.ids if self.group_labels is None else self.group_labels
        names = np.array([sample_name(written[rows]) for rows in groups.members()])
        is_distinct = group_sizes(first_equal(names)) == 1
        return np.where(is_distinct & (names != ""), names, samples[groups.first])[groups.of_row]

    def evidence(self) -> dict[str, str]:
        """Describe how each column of the table was determined."""
        found = self.replicates
        n_results = len(self.results)
        if n_results < len(self.ids):
            signs = joined(found.signs, _AND_BY)
            sample = [
                Message.plural(
                    "{n} result, with replicate scans identified by {signs}",
                    "{n} results, with replicate scans identified by {signs}",
                    n=n_results,
                    signs=signs,
                )
            ]
        else:
            sample = [Message.plural("{n} result", "{n} results", n=n_results)]
        if n_results > n_distinct(found.certain):
            sample.append(
                Message("an id that was measured again on another day or occasion gives a separate result")
            )
        if n_distinct(found.certain) > self.n_samples:
            sample.append(Message("possible replicate scans that could not be confirmed are not averaged"))
        return {
            "sample": joined(sample, SEMICOLONS),
            "group": str(self),
            "batch": joined(self.possible_batches, _ALSO),
            "time": str(self.times),
        }

    def __str__(self) -> str:
        return Message("{summary}", code="sample_table", summary=joined(self._sentences()))

    def _sentences(self) -> Iterator[Message]:
        found = self.replicates
        n_scans = len(self.specimen)
        by_column, off = Remedy("group"), Remedy("group", False)
        if self.group is False:
            yield Message(
                "Each scan is treated as a separate sample ({n} in total), because {off} was given.",
                n=n_scans,
                off=off,
            )
            return
        if n_scans == self.n_samples:
            yield Message.plural(
                "{n} sample, with no replicate scans found.",
                "{n} samples, with no replicate scans found.",
                n=n_scans,
            )
        else:
            yield Message.plural(
                "{n_scans} scans of {n_samples} sample. Replicate scans were identified by {signs} and are "
                "kept together in validation.",
                "{n_scans} scans of {n_samples} samples. Replicate scans were identified by {signs} and are "
                "kept together in validation.",
                n=self.n_samples,
                n_scans=n_scans,
                n_samples=self.n_samples,
                signs=joined(found.signs, _AND_BY),
            )
        if found.has_reused_ids:
            yield Message("Some ids are used for several samples, whose classes or spectra differ.")
        n_groups = n_distinct(found.groups)
        if n_groups < self.n_samples:
            yield Message.plural(
                "Samples with the same {column!r} are kept together ({n} group).",
                "Samples with the same {column!r} are kept together ({n} groups).",
                n=n_groups,
                column=found.column or "sample",
            )
        if n_scans > self.n_samples:
            yield Message(
                "To change this, use {remedy} with a column name, or {off}.",
                remedy=by_column,
                off=off,
            )
        elif not found.column:
            yield Message(
                "If there are replicates, name the column of sample ids with {remedy}.", remedy=by_column
            )

    def to_dict(self) -> dict[str, Any]:
        return {
            "n_scans": len(self.specimen),
            "n_samples": self.n_samples,
            "n_groups": n_distinct(self.replicates.groups),
            "paired_by": list(self.replicates.signs),
            "summary": str(self),
        }
