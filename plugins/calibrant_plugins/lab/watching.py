"""The watched folder: measuring each file that an instrument writes, once it is complete.

A file leaves the inbox only after its results and its copy are stored, and storing it again adds nothing. So
the watcher can be killed at any moment.
"""

import contextlib
import datetime
import os
import stat
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import attrs
import filelock
import numpy as np
import psutil
from watchdog.utils.dirsnapshot import DirectorySnapshot

import calibrant as cb
from calibrant.io import is_hidden, natural_order
from calibrant.messages import COMMAS, joined
from calibrant_plugins.lab.database import RecordError
from calibrant_plugins.lab.lots import read_lot
from calibrant_plugins.lab.measuring import store_lot
from calibrant_plugins.lab.outbox import deliver
from calibrant_plugins.lab.products import Product, current_products, product_named
from calibrant_plugins.lab.record import Original, Record, own_files, stored_name
from calibrant_plugins.lab.rejected import keep_rejected
from calibrant_plugins.lab.results import find_results
from calibrant_plugins.lab.times import now as local_time

_POLL = 0.1  # seconds between looks at the inbox; a network share does not report changes reliably
_SETTLED = 0.4  # seconds without a change, after which a file that looks complete is measured
_ROUND = 0.5  # seconds of work after which the results so far are delivered
_RETRY = 5  # seconds before the next attempt, if the laboratory or a share cannot be reached
_UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".crdownload", ".filepart")
_TAIL = 1024  # bytes that are examined at the end of a file

Stamp = tuple[int, int]


@attrs.define
class Arrival:
    """A file in the inbox, with the size and time of change that it has had `since`."""

    stamp: Stamp
    since: float
    was_tried: bool = False
    is_stored: bool = False
    not_before: float = 0


@attrs.define
class Watcher:
    """Watches one inbox.

    Attributes:
        wait: the seconds without a change after which a file is final. Only then is it removed from the
            inbox, or rejected if it cannot be read.
        keep: leave the files in the inbox.
        log: receives a message for each result and each problem.
    """

    record: Record
    inbox: Path
    outbox: Path
    wait: float
    keep: bool
    log: Callable[[str], None]
    _arrivals: dict[Path, Arrival] = attrs.Factory(dict)
    _problems: dict[Path, str] = attrs.Factory(dict)
    _prepared: set[str] = attrs.Factory(set)

    def run(self, stop: threading.Event, *, once: bool) -> None:
        """Watch until `stop` is set, or with `once` until nothing more can be done."""
        lock = self.record.lock("watching")
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise cb.CalibrantError(
                "another program is already watching this laboratory", code="already_watching"
            ) from None
        with contextlib.ExitStack() as stack:
            stack.callback(lock.release)
            # While a connection is open, SQLite does not rebuild its log file for each of the others.
            idle = stack.enter_context(self.record.reading())
            idle.execute("SELECT id FROM laboratory").fetchall()
            idle.commit()
            self.log(
                cb.Message("Watching {inbox}. Results go to {outbox}.", inbox=self.inbox, outbox=self.outbox)
            )
            while not stop.is_set():
                self._problems = {
                    path: text
                    for path, text in self._problems.items()
                    if path in (self.inbox, self.outbox) or path in self._arrivals
                }
                is_busy = False
                with self._reporting(self.inbox, strict=once):
                    is_busy = self._take_files()
                with self._reporting(self.outbox, strict=once):
                    deliver(self.record, self.outbox)
                if once and not is_busy:
                    return
                stop.wait(_POLL)

    @contextlib.contextmanager
    def _reporting(self, path: Path, *, strict: bool = False) -> Iterator[None]:
        """Report a problem once, however long it lasts, and carry on."""
        try:
            yield
        except (cb.CalibrantError, OSError) as error:
            if strict:
                raise
            if self._problems.get(path) != str(error):
                self.log(
                    cb.Message("This will be tried again later: {error}", code="watcher_waits", error=error)
                )
            self._problems[path] = str(error)
            if path in self._arrivals:
                self._arrivals[path].not_before = time.monotonic() + _RETRY
        else:
            self._problems.pop(path, None)

    def _take_files(self) -> bool:
        """Deal with the files that are due. Return whether any others will become due by waiting."""
        with self.record.reading() as connection:
            products = current_products(connection)
        self.inbox.mkdir(parents=True, exist_ok=True)
        for product in products.values():
            with own_files():
                (self.inbox / product.name).mkdir(parents=True, exist_ok=True)
            if product.model_sha256 not in self._prepared:
                self._prepared.add(product.model_sha256)
                self._prepare(product)
        self._look()
        start = time.monotonic()
        due = [path for path, arrival in self._arrivals.items() if self._is_due(arrival, start)]
        in_use = _open_for_writing(due)
        for path in sorted(due, key=lambda path: (self._arrivals[path].stamp[0], natural_order(path))):
            if path not in in_use and time.monotonic() < start + _ROUND:
                with self._reporting(path):
                    self._take(path, self._arrivals[path])
        waiting = (path for path, arrival in self._arrivals.items() if not self._is_done(arrival))
        return any(path not in in_use and path not in self._problems for path in waiting)

    def _prepare(self, product: Product) -> None:
        """Predict an artificial file, so that the first real one need not wait for code to be loaded."""
        # Any problem is reported when a real file meets it.
        with (
            contextlib.suppress(cb.CalibrantError),
            cb.collect_warnings(),
            tempfile.TemporaryDirectory() as folder,
        ):
            axis, file = self.record.model(product.model_sha256).axis, Path(folder, "scan.csv")
            cb.Spectra.from_arrays(np.linspace(0.2, 0.8, len(axis.values)), axis.values, axis.unit).to_csv(
                file
            )
            read_lot(self.record, attrs.evolve(product, options={}), file, local_time())

    def _look(self) -> None:
        snapshot = DirectorySnapshot(str(self.inbox))
        now, arrivals = time.monotonic(), {}
        for name in snapshot.paths:
            path, facts = Path(os.fsdecode(name)), snapshot.stat_info(name)
            if not stat.S_ISREG(facts.st_mode) or is_hidden(path) or path.suffix.lower() in _UNFINISHED:
                continue
            known = self._arrivals.get(path)
            arrivals[path] = known if known and known.stamp == _stamp(facts) else Arrival(_stamp(facts), now)
        self._arrivals = arrivals

    def _is_done(self, arrival: Arrival) -> bool:
        return self.keep and arrival.is_stored

    def _is_due(self, arrival: Arrival, now: float) -> bool:
        if self._is_done(arrival):
            return False
        return now >= max(
            arrival.since + (max(self.wait, _SETTLED) if arrival.was_tried else _SETTLED), arrival.not_before
        )

    def _take(self, path: Path, arrival: Arrival) -> None:
        is_final = time.monotonic() >= arrival.since + self.wait
        if not arrival.is_stored:
            arrival.was_tried = True
            arrival.is_stored = self._measure(path, arrival, self._product_of(path), is_final=is_final)
        if arrival.is_stored and is_final and not self.keep and _stamp(path.stat()) == arrival.stamp:
            path.unlink()
            del self._arrivals[path]

    def _product_of(self, path: Path) -> Product:
        *folders, _ = path.relative_to(self.inbox).parts
        if not folders:
            problem = cb.Message("put this file into the folder of its product", code="no_product_folder")
            raise cb.CalibrantError(problem.at(path))
        with self.record.reading() as connection:
            return product_named(connection, folders[0])

    def _measure(self, path: Path, arrival: Arrival, product: Product, *, is_final: bool) -> bool:
        """Store a file's results, or reject it. Return False if it may still be incomplete."""
        if not (is_final or _looks_complete(path)):
            return False
        if self.keep:  # after a restart, the inbox holds all earlier files
            with self.record.reading() as connection:
                original = Original.of(path)
                if stored_name(connection, product.name, "scans", original) == original.name:
                    return True
        written = datetime.datetime.fromtimestamp(min(arrival.stamp[0] / 1e9, time.time()))
        with cb.collect_warnings() as warnings:
            try:
                lot = read_lot(self.record, product, path, written.isoformat(" ", "seconds"))
                if lot.rejected:
                    raise cb.CalibrantError(lot.rejected[path])
                has_problems = any(new.scan.problem for _, scans in lot.samples for new in scans)
                if (has_problems and not is_final) or _stamp(path.stat()) != arrival.stamp:
                    return False
                result_ids = store_lot(self.record, lot, for_outbox=True)
            except (RecordError, OSError):
                raise
            except Exception as error:  # whatever one file causes must not stop the others
                problem = (
                    error.message if isinstance(error, cb.CalibrantError) else cb.Message.of(repr(error))
                )
                return is_final and self._reject(path, arrival, product, problem)
        for warning in warnings:
            if not (result_ids and warning.code == "already_measured"):  # a table that grows has old rows
                self.log(warning.at(path.name))
        with self.record.reading() as connection:
            for row in find_results(connection, result_ids=result_ids):
                result = joined([row["sample"], row["status"], row["specification"]], COMMAS)
                self.log(
                    cb.Message("result {result_id}: {result}", result_id=row["result_id"], result=result).at(
                        product.name
                    )
                )
        return True

    def _reject(self, path: Path, arrival: Arrival, product: Product, problem: cb.Message) -> bool:
        if _stamp(path.stat()) != arrival.stamp:
            return False
        keep_rejected(self.record, product.name, path, problem)
        self.log(
            cb.Message("{file} was rejected: {reason}", code="file_rejected", file=path.name, reason=problem)
        )
        return True


def _stamp(facts: os.stat_result) -> Stamp:
    return facts.st_mtime_ns, facts.st_size


def _looks_complete(path: Path) -> bool:
    """Text that ends within a line may be cut within a number, which would be read without an error."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL))
        tail = file.read()
    if tail.count(b"\0") > len(tail) // 3:  # UTF-16
        tail = tail.replace(b"\0", b"")
    is_text = not any(byte < 9 for byte in tail)
    return not is_text or tail.rstrip(b" \t\x1a").endswith((b"\n", b"\r")) or b"##END" in tail[-20:]


def _open_for_writing(paths: Iterable[Path]) -> set[Path]:
    """The files that a program is still writing, as far as the operating system tells."""
    if sys.platform == "win32":
        return {path for path in paths if not _can_be_renamed(path)}
    wanted = {str(path.resolve()): path for path in paths}
    found = set()
    for process in psutil.process_iter() if wanted else ():
        with contextlib.suppress(psutil.Error):
            files = process.open_files()
            found |= {
                wanted[file.path]
                for file in files
                if file.path in wanted and getattr(file, "mode", "w") != "r"
            }
    return found


def _can_be_renamed(path: Path) -> bool:
    """Windows refuses this while the file is open, also on another computer."""
    try:
        path.rename(path)
    except OSError:
        return False
    return True
