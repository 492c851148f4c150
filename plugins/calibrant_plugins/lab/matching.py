"""Finding the result that each row of a reference table belongs to. A doubtful row is never assigned."""

import collections
import functools
import re
import sqlite3
from collections.abc import Sequence

import attrs
import numpy as np

import calibrant as cb
from calibrant.io import as_ids, as_numbers, ids_of_scans, readings_of
from calibrant.samples import ids_in
from calibrant_plugins.lab.entries import WITHDRAWN
from calibrant_plugins.lab.products import Product, current_products
from calibrant_plugins.lab.times import as_text, in_brief

_REUSED_SHARE = 0.1  # if a larger share of the ids of one form occur on several days, they are reused
_RUNNING_DIGITS = 3  # an id that is a number of up to this many digits will probably be used again


@attrs.frozen
class Candidate:
    result_id: int
    sample: str
    time: str
    status: str

    def __str__(self) -> str:
        return cb.Message(
            "{result_id} ({sample}, {time})",
            result_id=self.result_id,
            sample=self.sample,
            time=in_brief(self.time),
        )


Match = Candidate | cb.Message
"""The result of a row, or the reason that it has none."""


@attrs.frozen
class Matcher:
    """The results of one product.

    Attributes:
        reused_forms: the forms of id that recur from day to day, such as `A#` for A1 to A12. The date of such
            a row must be the day of the scan. For another id, it may be that of sampling or of the analysis.
        other_products: the names of the laboratory's other products, in lower case.
    """

    product: Product
    by_id: dict[int, Candidate]
    by_sample: dict[str, list[Candidate]]
    reused_forms: set[str]
    other_products: set[str]

    @classmethod
    def of(cls, connection: sqlite3.Connection, product: Product) -> "Matcher":
        rows = connection.execute(
            "SELECT result_id, sample, time, status FROM current_results WHERE product = ? ORDER BY time",
            [product.name],
        )
        by_id = {row[0]: Candidate(*row) for row in rows}
        by_sample = collections.defaultdict(list)
        for result in by_id.values():
            by_sample[result.sample].append(result)
        n_ids = collections.Counter(map(_form_of, by_sample))
        n_recurring = collections.Counter(
            _form_of(sample) for sample, results in by_sample.items() if _n_days(results) > 1
        )
        reused = {form for form, count in n_recurring.items() if count > _REUSED_SHARE * n_ids[form]}
        others = {name.casefold() for name in current_products(connection) if name != product.name}
        return cls(product, by_id, dict(by_sample), reused, others)

    @functools.cached_property
    def samples(self) -> cb.Texts:
        return np.array(list(self.by_sample), dtype=str)

    def match(self, ids: cb.Texts, result_ids: cb.Texts, dates: Sequence[cb.Texts]) -> list[Match]:
        """Match rows by their `result_ids` where they have one, and otherwise by their `ids` and a date.

        Each column of `dates` is read in the ways that match most rows. All of these must agree.
        """
        samples = [self._as_stored(name) for name in as_ids(ids, self.samples).tolist()]
        # The row for S12 fits the results S12_1 and S12_2.
        by_stem: dict[str, list[Candidate]] = collections.defaultdict(list)
        if not set(samples) <= {"", *self.by_sample}:
            stems = ids_of_scans(self.samples, np.array(samples, dtype=str)).tolist()
            for sample, stem in zip(self.by_sample, stems, strict=True):
                by_stem[stem] += self.by_sample[sample]

        def attempt(times: Sequence[str | None]) -> list[Match]:
            return [
                self._by_result_id(result_id, sample)
                if result_id
                else self._by_sample(sample, self.by_sample.get(sample) or by_stem[sample], time)
                for sample, result_id, time in zip(samples, result_ids.tolist(), times, strict=True)
            ]

        best = []
        for column in dates:
            attempts = [attempt(times) for times in _readings(column)]
            counts = [sum(isinstance(match, Candidate) for match in matches) for matches in attempts]
            best += [matches for matches, count in zip(attempts, counts, strict=True) if count == max(counts)]
        return [_agreed(of_row) for of_row in zip(*best or [attempt([""] * len(ids))], strict=True)]

    def _as_stored(self, name: str) -> str:
        """A row may have a scan's full name, or the number 7 written as 7.0."""
        pattern = self.product.options.get("id_pattern")
        spellings = (name, name.removesuffix(".0"), *filter(None, ids_in([name], pattern) if pattern else ()))
        return next((spelling for spelling in spellings if spelling in self.by_sample), name)

    @functools.cached_property
    def _by_loose_spelling(self) -> dict[str, str]:
        return {_loosely(sample): sample for sample in self.by_sample}

    def _by_result_id(self, text: str, sample: str) -> Match:
        [number] = as_numbers(np.array([text]))
        result = self.by_id.get(int(number)) if number.is_integer() else None
        if result is None:
            return cb.Message("this product has no result {result_id}", code="unknown_result", result_id=text)
        if sample and sample not in (
            result.sample,
            *ids_of_scans(np.array([result.sample]), np.array([sample])),
        ):
            return cb.Message(
                "result {result_id} is of the sample {sample!r}",
                code="sample_and_result_differ",
                result_id=result.result_id,
                sample=result.sample,
            )
        return _if_usable(result)

    def _by_sample(self, sample: str, results: list[Candidate], time: str | None) -> Match:
        """`time` is empty if the row has none, and None if it cannot be read."""
        if not sample:
            return cb.Message("the row has no sample id", code="no_id")
        if not results and (similar := self._by_loose_spelling.get(_loosely(sample))):
            return cb.Message(
                "no result has this id, but one has {sample!r}", code="no_result", sample=similar
            )
        if not results:
            return cb.Message("no result has this id", code="no_result")
        is_running_number = sample.isdigit() and len(sample) <= _RUNNING_DIGITS
        recurs = is_running_number or _n_days(results) > 1 or _form_of(sample) in self.reused_forms
        if time != "" and (recurs or len(_usable(results)) > 1):
            if time is None:
                return cb.Message("the date cannot be read", code="not_a_date")
            of_day = [result for result in results if result.time[:10] == time[:10]]
            if not of_day and recurs:
                return cb.Message(
                    "no result with this id is from {date}. Give the date of the scan, or one of these as "
                    "`result_id`: {results}",
                    code="no_result_on_date",
                    date=time[:10],
                    results=cb.listing(reversed(results), 3),
                )
            of_minute = [result for result in of_day if result.time[:16] == time[:16]]
            results = (of_minute if not time.endswith("00:00:00") else []) or of_day or results
        if _n_days(results) == 1:  # a scan that failed was repeated that day
            results = _usable(results) or results[-1:]
        if len(results) > 1:
            return cb.Message(
                "it fits several results. Add a column with the date of the scan, or with one of these as "
                "`result_id`: {results}",
                code="several_results",
                results=cb.listing(reversed(results), 3),
            )
        return _if_usable(results[0])


def _form_of(sample: str) -> str:
    return re.sub(r"\d+", "#", sample)


def _loosely(sample: str) -> str:
    """Without letter case, punctuation and leading zeros."""
    return re.sub(r"[\W_]|(?<!\d)0+(?=\d)", "", sample.casefold())


def _n_days(results: list[Candidate]) -> int:
    return len({result.time[:10] for result in results})


def _usable(results: list[Candidate]) -> list[Candidate]:
    return [result for result in results if isinstance(_if_usable(result), Candidate)]


def _if_usable(result: Candidate) -> Match:
    if result.status == WITHDRAWN:
        return cb.Message(
            "result {result_id} was withdrawn", code="result_withdrawn", result_id=result.result_id
        )
    if result.status == "unreadable":
        return cb.Message(
            "the scan of result {result_id} could not be used",
            code="unusable_scan",
            result_id=result.result_id,
        )
    return result


def _readings(column: cb.Texts) -> list[list[str | None]]:
    readings = readings_of(column, is_titled_as_dates=True)
    return [
        [time or (None if label else "") for time, label in zip(as_text(hours), column.tolist(), strict=True)]
        for hours in readings
        if np.isfinite(hours).any()
    ]


def _agreed(matches: Sequence[Match]) -> Match:
    if all(match == matches[0] for match in matches) or not any(
        isinstance(match, Candidate) for match in matches
    ):
        return matches[0]
    return cb.Message(
        "the date is ambiguous. Write it as 2025-01-31, or name the column with the day of the scan with "
        "{remedy}",
        code="ambiguous_date",
        remedy=cb.Remedy("time"),
    )
