"""`cb.Lab`: a laboratory that keeps every scan, result, reference value and model version."""

import getpass
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import calibrant as cb
from calibrant.arguments import PathLike, Readable, checked
from calibrant.messages import at, joined, using_language
from calibrant_plugins.lab import audit, checks, corrections, references, rejected, results, times
from calibrant_plugins.lab.lots import read_lot
from calibrant_plugins.lab.measuring import store_lot
from calibrant_plugins.lab.migration import migrate
from calibrant_plugins.lab.products import Product, current_products, product_named, set_product
from calibrant_plugins.lab.record import Record
from calibrant_plugins.lab.reference_tables import Tables
from calibrant_plugins.lab.times import When

_MAX_LISTED = 5


class Lab:
    """A laboratory: a folder with a database, the models and the scans. It is created on first use.

    Entries are only ever added. Several programs can use the same laboratory at once.

    Args:
        folder: the laboratory's folder, on a local disk.
        user: the name that the history gives for changes. The default is the login name.

    Raises:
        CalibrantError: if the folder cannot be written, or its database is damaged or from a later release.

    Examples:
        >>> meat = cb.read("tecator")
        >>> model = cb.run({"steps": ["snv", "pls"], "target": "fat"}, meat.isel(sample=slice(150))).model
        >>> lab = cb.Lab("laboratory")
        >>> version = lab.add_product("mince", model, specifications={"fat": (None, 30)})
        >>> results = lab.measure("mince", meat.isel(sample=slice(150, 160)))
    """

    def __init__(self, folder: PathLike, user: str | None = None) -> None:
        self._record = Record.open(Path(folder).expanduser().absolute(), user or _login_name())
        migrate(self._record)

    def __repr__(self) -> str:
        return f"<Lab in {self.folder}; products: {cb.listing(self.products).render()}>"

    @property
    def folder(self) -> Path:
        return self._record.folder

    @property
    def products(self) -> dict[str, Product]:
        """Each product's `model_version`, `model_sha256`, `specifications`, `options` and `check`."""
        with self._record.reading() as connection:
            return current_products(connection)

    @property
    def last_change(self) -> int:
        """A number that rises with every change, by which a program can follow the laboratory cheaply."""
        with self._record.reading() as connection:
            return int(connection.execute("SELECT coalesce(max(event_id), 0) FROM events").fetchone()[0])

    def _product(self, name: str) -> Product:
        with self._record.reading() as connection:
            return product_named(connection, name)

    def _table(self, product: str | None, **conditions: Any) -> pd.DataFrame:
        with self._record.reading() as connection:
            named = None if product is None else product_named(connection, product)
            rows = results.find_results(connection, named.name if named else None, **conditions)
            products = [named] if named else [] if rows else current_products(connection).values()
            return results.table_of(connection, rows, products)

    def add_product(
        self,
        product: str,
        model: cb.Model | PathLike | None = None,
        specifications: Mapping[str, Any] | None = None,
        *,
        check: str | None = None,
        reason: str = "",
        **options: Any,
    ) -> int:
        """Add a product, or change it. Settings that are not given stay as they are.

        Args:
            product: its name.
            model: a model, or the path of its file. Another model becomes the next version.
            specifications: for each target, `(low, high)` with None for an open end, or the allowed classes.
            check: the id of a check sample, which is one material that is measured repeatedly.
            reason: why the change was made, for the history.
            **options: the reading options of `cb.read` for its scans. None removes an option.

        Returns:
            The version of the product's model.

        Raises:
            CalibrantError: if the name cannot be that of a folder, or the model or a setting is invalid.
        """
        sha256 = None if model is None else self._record.keep_model(model)
        settings = set_product(
            self._record,
            product,
            sha256,
            specifications=specifications,
            check=check,
            options=options,
            reason=reason,
        )
        return settings.model_version

    def model(self, product: str, version: int | None = None) -> cb.Model:
        """Load a product's model.

        Args:
            product: the name of the product.
            version: the version of the model. The default is the one in use.

        Returns:
            The model. Its `path` is the laboratory's copy of the file.

        Raises:
            CalibrantError: if there is no such product or version.
        """
        current = self._product(product)
        query = "SELECT model_sha256 FROM products WHERE product = ? AND model_version = ?"
        wanted = current.model_version if version is None else checked("version", version, cb.Count)
        with self._record.reading() as connection:
            row = connection.execute(query, [current.name, wanted]).fetchone()
        if row is None:
            raise cb.CalibrantError(
                "{product} has no model version {version}",
                code="unknown_version",
                product=current.name,
                version=version,
            )
        return self._record.model(row[0])

    def measure(self, product: str, files: Readable, time: When | None = None) -> pd.DataFrame:
        """Predict new scans with the product's model, and store them with their results.

        A scan that was measured before gives no second result. A file that cannot be used is named in a
        warning, and a copy of it is kept in `rejected`.

        Args:
            product: the name of the product.
            files: the scans, in any form that `cb.read` accepts.
            time: when they were scanned, for scans without a time of their own. The default is now.

        Returns:
            The new results, as from `results`.

        Raises:
            CalibrantError: if there is no such product, a file does not exist, or no file can be used.
        """
        record, settings = self._record, self._product(product)
        lot = read_lot(record, settings, files, times.now() if time is None else times.parsed("time", time))
        paths = {new.scan.file.path for _, scans in lot.samples for new in scans}
        retried = [path for path in paths if path and rejected.is_copy(record, settings.name, path)]
        result_ids = store_lot(record, lot, for_outbox=bool(retried))  # they may have come from the inbox
        for path in retried:
            rejected.remove(path)
        for path, problem in lot.rejected.items():
            if path.is_file():
                rejected.keep_rejected(record, settings.name, path, problem)
        problems = cb.listing((problem.at(path) for path, problem in lot.rejected.items()), _MAX_LISTED)
        if not lot.samples:
            raise cb.CalibrantError(
                "nothing could be predicted:\n  {problems}", code="nothing_predicted", problems=problems
            )
        if lot.rejected:
            cb.warn(
                cb.Message.plural(
                    "{n} file was rejected: {problems}.",
                    "{n} files were rejected: {problems}.",
                    code="file_rejected",
                    n=len(lot.rejected),
                    problems=problems,
                )
            )
        return self._table(settings.name, result_ids=result_ids)

    def rejected(self, product: str) -> dict[Path, cb.Message]:
        """List the files that were rejected. One that is measured successfully from there is removed.

        Args:
            product: the name of the product.

        Returns:
            The reason for each file, by the path of its copy.
        """
        return rejected.rejected_files(self._record, self._product(product).name)

    def add_references(
        self,
        product: str,
        table: Tables,
        *,
        columns: Mapping[str, str] | None = None,
        replace: str | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Store reference values with the results that they belong to.

        Rows are matched by a column `result_id`, or by sample id and, where ids recur, the date of the scan.
        A further value for a result is a duplicate determination, unless the same value is already stored.

        Args:
            product: the name of the product.
            table: a DataFrame, or one or several files, with a column for any of the targets.
            columns: the title of a target's column, if that is not the name of the target.
            replace: a reason. The values then replace those that are stored for the same results.
            **options: reading options, such as `sheet`, `id_column`, `decimal` and `missing`. `time` names
                the column with the day of the scan.

        Returns:
            The rows of the table, each with its `result_id` or the `reason` that it has none. A row with a
            value that could not be used has both.

        Raises:
            CalibrantError: if the table cannot be read, or has no ids or no column of any target.
        """
        reason = None if replace is None else corrections.required_reason(replace)
        return references.add_references(
            self._record, self._product(product), table, reason, columns, **options
        )

    def results(
        self,
        product: str | None = None,
        sample: str | None = None,
        since: When | None = None,
        until: When | None = None,
        *,
        search: str | None = None,
        last: int | None = None,
    ) -> pd.DataFrame:
        """Find stored results.

        Args:
            product: the name of a product. By default, all are searched.
            sample: a sample id.
            since: the earliest date or time.
            until: the latest date or time. A date includes its whole day.
            search: text that the sample id must contain. The case of Latin letters is ignored.
            last: give only this many of the latest results.

        Returns:
            The latest revision of each result, in time order. The columns are `result_id`, `time`, `product`,
            `sample` and `n_scans`; each target with its `_lower`, `_upper` and `_reference`; `status`,
            `reason`, `specification`, `model_version`, `model_sha256`, `source_file` and `revision`; and the
            scans' own columns.

        Raises:
            CalibrantError: if there is no such product, or a date cannot be read.
        """
        last = checked("last", last, cb.Count | None)
        return self._table(product, sample=sample, search=search, since=since, until=until, last=last)

    def workbook(self, table: pd.DataFrame, language: str = "en") -> bytes:
        """Make an Excel workbook of results, with a second sheet for their models and limits.

        Args:
            table: a table from `results` or `measure`.
            language: the language of the reasons and of the second sheet, `en` or `zh`.

        Returns:
            The content of an .xlsx file.
        """
        with self._record.reading() as connection, using_language(language):
            return results.workbook_of(connection, table)

    def withdraw(self, result_id: int, reason: str, *, target: str | None = None) -> None:
        """Withdraw a result, or its reference values. Both stay in the history.

        Args:
            result_id: the result.
            reason: why it is withdrawn.
            target: withdraw only its reference values of this target.

        Raises:
            CalibrantError: if there is no such result, or no reason.
        """
        reason = corrections.required_reason(reason)
        if target is None:
            corrections.withdraw_result(self._record, result_id, reason)
        else:
            corrections.withdraw_references(self._record, result_id, target, reason)

    def correct(
        self, result_id: int, reason: str, *, sample: str | None = None, time: When | None = None
    ) -> None:
        """Correct the sample id or the time of a result, by adding a revision.

        With another id or another day, its reference values are withdrawn, as they were for the old one.

        Args:
            result_id: the result.
            reason: why it is corrected.
            sample: the right sample id.
            time: the right time.

        Raises:
            CalibrantError: if there is no such result, no reason, or nothing would change.
        """
        reason, new_time = (
            corrections.required_reason(reason),
            None if time is None else times.parsed("time", time),
        )
        corrections.correct_result(
            self._record, result_id, reason, None if sample is None else str(sample), new_time
        )

    def combine(self, result_ids: Sequence[int], reason: str, *, sample: str | None = None) -> None:
        """Average results that are replicate scans of one sample. The first is revised, the others withdrawn.

        Args:
            result_ids: the results.
            reason: why they are combined.
            sample: the id of the sample. The default is the common part of their ids.

        Raises:
            CalibrantError: if there is no reason, or the results are not of one product and model version.
        """
        corrections.combine_results(self._record, result_ids, corrections.required_reason(reason), sample)

    def undo(self, result_id: int, reason: str) -> None:
        """Reverse the last `withdraw`, `correct` or `combine` of a result, by adding further revisions.

        Args:
            result_id: the result, or any of those that were combined.
            reason: why the change is reversed.

        Raises:
            CalibrantError: if there is no reason, or no such change is the last one of its results.
        """
        corrections.undo(self._record, result_id, corrections.required_reason(reason))

    def spectra(self, product: str, since: When | None = None, until: When | None = None) -> cb.Spectra:
        """Give the stored scans with their reference values, as for a new calibration.

        Args:
            product: the name of the product.
            since: the earliest date or time. By default, there is no limit.
            until: the latest date or time.

        Returns:
            The scans on the axis of the current model, without the check sample and withdrawn results.

        Raises:
            CalibrantError: if there are no results in this span.
        """
        settings = self._product(product)
        rows = self._samples(settings, "1970-01-01" if since is None else since, until)
        return checks.spectra_of(self._record, settings, rows, checks.labels_of(rows))

    def _samples(self, product: Product, since: When | None, until: When | None) -> checks.Rows:
        return checks.without_checks(product, checks.results_in(self._record, product, since, until))

    def monitor(self, product: str, since: When | None = None, until: When | None = None) -> cb.Result:
        """Draw control charts of a product's results and its check sample, as `cb.monitor` does.

        Args:
            product: the name of the product.
            since: the earliest date or time. Without dates, the last 1,000 results of the current model
                version are used. Each version in a span gets its own charts.
            until: the latest date or time.

        Returns:
            A result whose `table` has a row for each stored result, with `result_id`, `alarm` and `reason`.

        Raises:
            CalibrantError: if there are fewer than 5 results, or the model was not validated.
        """
        settings = self._product(product)
        return checks.control_charts(
            self._record, settings, checks.results_in(self._record, settings, since, until)
        )

    def adjust(
        self,
        product: str,
        since: When | None = None,
        until: When | None = None,
        *,
        reason: str = "",
        report: PathLike | None = None,
        language: str = "en",
    ) -> int:
        """Adjust the product's model as `cb.adjust` does, and use it from now on as the next version.

        Args:
            product: the name of the product.
            since: the earliest date or time. The default is the onset of the active alarm. If there is none,
                all results that `monitor` charts are used.
            until: the latest date or time.
            reason: why the model is adjusted, for the history.
            report: an HTML file to write, which shows the correction, or an existing folder for it.
            language: the language of the report, `en` or `zh`.

        Returns:
            The version that is now in use. It is not new if the samples show that nothing needs correcting.

        Raises:
            CalibrantError: if fewer than 5 of these results have a usable reference value.
        """
        record, settings = self._record, self._product(product)
        rows = checks.results_in(record, settings, since, until)
        if since is None:
            rows = checks.since_the_alarm(record, settings, rows)
        first, last = times.in_brief(rows[0]["time"]), times.in_brief(rows[-1]["time"])
        span = cb.Message("the results from {first} to {last}", first=first, last=last)
        with at(span):
            spectra = checks.as_results(record, settings, checks.without_checks(settings, rows))
            model = cb.adjust(record.model(settings.model_sha256), spectra, report=report, language=language)
        if checks.is_unchanged(record.model(settings.model_sha256), model):
            cb.warn("No correction is justified, so the model version stays in use.", code="not_adjusted")
            return settings.model_version
        words = joined(
            [cb.Message("It was adjusted with {results}.", results=span), model.provenance.history[-1].words]
        )
        adjusted = set_product(
            record, settings.name, record.keep_model(model), reason=reason, adjusts=(settings, words)
        )
        return adjusted.model_version

    def validate(
        self, product: str, since: When | None = None, until: When | None = None, **settings: Any
    ) -> cb.Result:
        """Validate the product's current model on the results that have reference values.

        Args:
            product: the name of the product.
            since: the earliest date or time. Without dates, the results that `monitor` charts are used.
            until: the latest date or time.
            **settings: `accept`, `target` or `diagnostics`, as in `cb.validate`.

        Returns:
            The result of `cb.validate`.

        Raises:
            CalibrantError: if none of these results has a reference value.
        """
        current = self._product(product)
        spectra = checks.as_results(self._record, current, self._samples(current, since, until))
        return cb.validate(self._record.model(current.model_sha256), spectra, **settings)

    def suggest(
        self, product: str, n: int = 15, since: When | None = None, until: When | None = None
    ) -> pd.DataFrame:
        """Select the most useful results for reference analysis, as `cb.suggest` does.

        Args:
            product: the name of the product.
            n: the number of results to select, among those without a reference value.
            since: the earliest date or time. Without dates, the results that `monitor` charts are used.
            until: the latest date or time.

        Returns:
            A table with `result_id`, `time`, `sample` and an empty column for each target, to be filled in
            and given to `add_references`.

        Raises:
            CalibrantError: if there are fewer than `n` such results.
        """
        settings = self._product(product)
        return checks.suggestions(self._record, settings, self._samples(settings, since, until), n)

    def history(self, product: str | None = None, result_id: int | None = None) -> pd.DataFrame:
        """List who changed what, when and why.

        Args:
            product: the name of a product. By default, all are listed.
            result_id: list every revision and reference value of this result instead.

        Returns:
            A table with `time`, `user`, `product`, `action`, `model_version`, `model_sha256`, `description`
            and `reason`, oldest first.

        Raises:
            CalibrantError: if there is no such product or result.
        """
        name = None if product is None else self._product(product).name
        with self._record.reading() as connection:
            return audit.history_of(connection, name, checked("result_id", result_id, cb.Count | None))

    def verify(self) -> pd.DataFrame:
        """Recompute all results from the stored scans and models, and check the copies of the files.

        Returns:
            The results that are not reproduced, with `result_id` and `reason`. It is empty if all is well.
        """
        return audit.unreproduced(self._record)

    def backup(self, folder: PathLike) -> None:
        """Copy the database, the models and the files, even while the laboratory is in use.

        Args:
            folder: where to put the copy, which is itself a laboratory. An earlier backup is brought up to
                date.

        Raises:
            CalibrantError: if the folder holds another laboratory, or cannot be written.
        """
        self._record.back_up(Path(folder).expanduser())

    def watch(
        self,
        inbox: PathLike | None = None,
        outbox: PathLike | None = None,
        *,
        wait: float = 5,
        keep: bool = False,
        once: bool = False,
        stop: threading.Event | None = None,
        log: Callable[[str], None] = print,
    ) -> None:
        """Measure the files that appear in `inbox/PRODUCT`, and write their results to `outbox` as CSV.

        Args:
            inbox: the watched folder, which may be on a network share. The default is in the laboratory.
            outbox: the folder for the results, likewise.
            wait: the seconds without a change after which a file is removed from the inbox, and rejected if
                it cannot be read.
            keep: leave the files in the inbox, as an instrument needs that adds rows to one file.
            once: return when all files have been measured.
            stop: return when this event is set.
            log: a function that receives a message for each result and each problem.

        Raises:
            CalibrantError: if another program is watching this laboratory, or the inbox would include the
                outbox or the laboratory.
        """
        from calibrant_plugins.lab.watching import Watcher

        watched = Path(inbox or self.folder / "inbox").absolute()
        written = Path(outbox or self.folder / "outbox").absolute()
        if any(folder.resolve().is_relative_to(watched.resolve()) for folder in (written, self.folder)):
            raise cb.CalibrantError(
                "the inbox must not contain the outbox or the laboratory's folder", code="inbox_too_wide"
            )
        watcher = Watcher(self._record, watched, written, checked("wait", wait, cb.Positive), keep, log)
        watcher.run(stop or threading.Event(), once=once)


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):  # a service may have no name
        return ""


@cb.hookimpl
def calibrant_workflows() -> list[Callable[..., object]]:
    return [Lab]
