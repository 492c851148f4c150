"""Importing the routines of an app workspace of format 1. Its files stay where they are.

    routine/NAME/model.calibrant   the model, with its settings in app.yaml
    routine/NAME/scans/DAY/        the files of one results sheet; DAY is 2025-01-31, 2025-01-31-2, ...
    routine/NAME/laboratory/       tables of reference values

Each of these is noted in the history once it is imported, so an interrupted migration continues.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import attrs
import pandas as pd
import python_calamine

import calibrant as cb
from calibrant.catalogue import parse_yaml
from calibrant.io import is_hidden, natural_order, read_text
from calibrant.messages import joined
from calibrant_plugins.lab.database import RecordError
from calibrant_plugins.lab.lots import read_lot
from calibrant_plugins.lab.measuring import store_lot
from calibrant_plugins.lab.products import Product, find_product, product_named, set_product
from calibrant_plugins.lab.record import Record
from calibrant_plugins.lab.references import add_references
from calibrant_plugins.lab.rejected import keep_rejected
from calibrant_plugins.lab.results import find_results, table_of
from calibrant_plugins.lab.times import parsed

_MAX_SETTINGS = 2**20  # bytes


def migrate(record: Record) -> None:
    for model_file in sorted(record.folder.glob("routine/*/model.calibrant")):
        try:
            _Routine(record, model_file.parent).migrate()
        except cb.CalibrantError as error:
            cb.warn(
                "The routine {name} could not be imported: {error}",
                code="routine_not_imported",
                name=model_file.parent.name,
                error=error,
            )


@attrs.frozen
class _Routine:
    record: Record
    folder: Path

    def migrate(self) -> None:
        if not any(self._remaining()):
            return
        with self.record.lock("migrating"):
            for path, step in self._remaining():
                with cb.collect_warnings() as warnings:
                    try:
                        step(path)
                    except cb.CalibrantError as error:
                        if isinstance(error, RecordError) or path == self.folder:
                            raise
                        warnings.append(error.message)
                name = self._name(path)
                description = joined([cb.Message("{folder} was imported.", folder=name), *warnings])
                with self.record.changing() as change:
                    change.add_event(self.product.name, "migrate", description, path=name)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.record.folder).as_posix()

    def _remaining(self) -> Iterator[tuple[Path, Callable[[Path], None]]]:
        steps: list[tuple[Path, Callable[[Path], None]]] = [(self.folder, self._add_product)]
        steps += [(day, self._add_day) for day in sorted(self.folder.glob("scans/*/"), key=natural_order)]
        steps += [(table, self._add_table) for table in _files_in(self.folder / "laboratory")]
        with self.record.reading() as connection:
            done = {path for [path] in connection.execute("SELECT path FROM events WHERE action = 'migrate'")}
        return ((path, step) for path, step in steps if self._name(path) not in done)

    @property
    def settings(self) -> dict[str, Any]:
        file = self.folder / "app.yaml"
        return dict(parse_yaml(read_text(file, _MAX_SETTINGS)) or {}) if file.is_file() else {}

    @property
    def product(self) -> Product:
        with self.record.reading() as connection:
            return product_named(connection, self.folder.name)

    def _add_product(self, folder: Path) -> None:
        settings, sha256 = self.settings, self.record.keep_model(folder / "model.calibrant")
        with self.record.reading() as connection:
            other = find_product(connection, folder.name)
        if other and other.model_sha256 != sha256:
            raise cb.CalibrantError(
                "another product has this name. Rename the folder {folder}",
                code="product_exists",
                folder=folder,
            )
        options = {"resample": settings.get("resample"), **settings.get("data", {}), "join": None}
        set_product(self.record, folder.name, sha256, check=settings.get("check"), options=options)

    def _add_day(self, folder: Path) -> None:
        product = self.product
        folders = list(dict.fromkeys(path.parent for path in _files_in(folder)))
        if not folders:
            return
        lot = read_lot(
            self.record, product, folders, parsed(folder.name, folder.name[:10]), as_in_a_folder=True
        )
        for path, problem in lot.rejected.items():
            if path.is_file():
                keep_rejected(self.record, product.name, path, problem)
        store_lot(self.record, lot)
        with self.record.reading() as connection:  # an interrupted migration may have stored them before
            digests = [new.digest for _, scans in lot.samples for new in scans]
            query = (
                "SELECT result_id FROM scans JOIN result_scans USING (scan_id) JOIN results USING (entry_id) "
                "WHERE digest = ?"
            )
            result_ids = [row[0] for digest in digests for row in connection.execute(query, [digest])]
            results = table_of(connection, find_results(connection, result_ids=result_ids), [product])
        _compare_with_sheet(self.folder / "results" / folder.name / "results.xlsx", results)
        # The earlier app took columns of the scans as reference values.
        own = {name: results[f"{name}_2"] for name in product.decimals if f"{name}_2" in results}
        if own and len(results):
            add_references(self.record, product, pd.DataFrame({"result_id": results["result_id"], **own}))

    def _add_table(self, path: Path) -> None:
        add_references(self.record, self.product, path, **self.settings.get("references", {}))


def _compare_with_sheet(path: Path, results: pd.DataFrame) -> None:
    """The results are computed again, and scans may now be grouped differently from the old sheet."""
    if not path.is_file():
        return
    try:
        with python_calamine.CalamineWorkbook.from_path(path) as workbook:
            _, *rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
    except python_calamine.CalamineError:
        return
    values = results.iloc[:, list(results).index("n_scans") + 1]
    stored = set(zip(results["sample"], values, strict=True))
    if others := [sample for sample, n_scans, value, *_ in rows if n_scans and (sample, value) not in stored]:
        cb.warn(
            "These rows of the old results sheet differ from the imported results: {samples}.",
            code="sheet_differs",
            samples=cb.listing(others),
        )


def _files_in(folder: Path) -> list[Path]:
    return sorted(
        (path for path in folder.rglob("*") if path.is_file() and not is_hidden(path)), key=natural_order
    )
