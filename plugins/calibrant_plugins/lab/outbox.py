"""Writing results for a LIMS, each exactly once, even if the program is killed or the LIMS removes files.

A file is written under a hidden name, then noted in the database, and only then given its name. So a hidden
file that is noted still has to be renamed, and one that is not noted is written again.
"""

import datetime
import os
import sqlite3
from pathlib import Path

from calibrant.io import csv_file
from calibrant_plugins.lab.database import insert
from calibrant_plugins.lab.products import current_products
from calibrant_plugins.lab.record import Record, own_files
from calibrant_plugins.lab.results import as_printed, table_of


def deliver(record: Record, outbox: Path) -> None:
    """Write a CSV file for each product with results from the inbox that are new or revised."""
    with own_files():
        with record.reading() as connection:
            [laboratory] = connection.execute("SELECT id FROM laboratory").fetchone()
            last = connection.execute("SELECT * FROM deliveries ORDER BY delivery_id DESC LIMIT 1").fetchone()
            tables = [
                (product.name, max(row["entry_id"] for row in rows), table_of(connection, rows, [product]))
                for product in current_products(connection).values()
                if (rows := _waiting(connection, product.name))
            ]

        def hidden(delivery_id: int) -> Path:
            return outbox / f".{laboratory}-{delivery_id}.part"

        if last and hidden(last["delivery_id"]).exists():
            hidden(last["delivery_id"]).replace(outbox / last["name"])
        first_id = last["delivery_id"] + 1 if last else 1
        for delivery_id, (product, last_entry_id, table) in enumerate(tables, first_id):
            outbox.mkdir(parents=True, exist_ok=True)
            write_to_disk(hidden(delivery_id), csv_file(*as_printed(table)))
            name = f"{datetime.datetime.now():%Y%m%d-%H%M%S}-{delivery_id:06}-{product}.csv"
            with record.changing() as change:
                insert(
                    change.connection,
                    "deliveries",
                    delivery_id=delivery_id,
                    product=product,
                    last_entry_id=last_entry_id,
                    name=name,
                )
            hidden(delivery_id).replace(outbox / name)


def write_to_disk(path: Path, content: bytes) -> None:
    """Unlike `write_files`, this leaves the renaming to the caller, who must note the file first."""
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _waiting(connection: sqlite3.Connection, product: str) -> list[sqlite3.Row]:
    return connection.execute(
        "SELECT * FROM current_results WHERE for_outbox AND product = :product AND entry_id > "
        "(SELECT coalesce(max(last_entry_id), 0) FROM deliveries WHERE product = :product) ORDER BY entry_id",
        {"product": product},
    ).fetchall()
